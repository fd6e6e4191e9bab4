//! Several stages, and so several time steps, in one pass over memory.
//!
//! Two steps of `u = f(u[i - 1], u[i + 1])` become one loop, in which `a` and `b` never leave the registers:
//! `for i in chunk { a[i] = load(u[i]); b[i - 1] = f(a[i - 2], a[i]); store(f(b[i - 3], b[i - 1])); }`.
//!
//! A block owns a [`Tile`] and walks along one axis. A thread keeps its cells of each unfinished row in
//! registers; neighbours along x come by shuffle, and along y through shared memory, as do all if warps are abreast.
//! Rows near a border take a masked path, and the others test nothing.
//!
//! A small grid has too few rows to repay filling such a pipeline. A *flat* kernel has one iteration, and only the masked path.

mod borders;
mod demand;
mod exchange;
mod iteration;
mod loops;
mod rings;
mod totals;
mod transfer;

pub(crate) use demand::Demand;

use super::context::{Context, Reads};
use super::tally::Tally;
use crate::gpu::kernel::{Block, Coordinate, Dialect, LANES, Memory, Operand};
use crate::gpu::lower::builder::{Lowered, Slot};
use crate::gpu::schedule::{Colouring, Fate, Pass, Pipeline, Shift, Stream, Tile, Work};
use iteration::{Iteration, Site, Source, own_sites};
use rings::{Ring, Rings};
use std::collections::{BTreeMap, HashMap};
use stencil_ir::{Arithmetic, Frozen, Layout, MAX_RANK, Offset, Op, Type};

struct Streamer<'a> {
    context: Context<'a>,
    pipeline: &'a Pipeline,
    plan: Stream,
    tile: Tile,
    colouring: Option<Colouring>,
    /// The rows after which their colours repeat. Each loop starts at a multiple of it.
    period: i32,
    /// Whether the interior's loop only votes on its guesses; see [`loops`].
    speculates: bool,
    /// The lengths of the cells that tiles cover.
    hull: [i32; MAX_RANK],
    lane: Operand,
    warp: Operand,
    /// The tile's first cell, halo included. Its entry for the axis that is walked along is not used.
    corner: Vec<Operand>,
    /// The warp's first cell along x.
    warp_start: Operand,
    /// The thread's first cell, like the tile's.
    origin: Vec<Operand>,
    /// The rows that are stored.
    chunk: [Operand; 2],
    /// The first iteration, and the one after the last.
    iterations: [Operand; 2],
    tallies: Vec<Tally>,
    state: State,
}

/// What a block keeps from one iteration to the next.
#[derive(Default)]
struct State {
    /// For each load, the rows on their way; for each output of wide threads, the row on its way out.
    staging: HashMap<usize, Memory>,
    /// For each stage, one bit for each of the thread's cells that lies beside its region.
    masks: HashMap<usize, Operand>,
    /// For each type, the shared memory through which rows pass between warps.
    halos: BTreeMap<Type, Memory>,
    rings: Rings,
    slots: BTreeMap<Site, Slot>,
}

/// When an iteration comes.
#[derive(Clone, Copy)]
struct Moment {
    /// The row that it is for.
    z: Operand,
    /// In the interior, how many iterations of its trip come before it.
    turn: Option<Operand>,
}

/// One iteration while its code is written.
struct Visit {
    now: Moment,
    /// The remainder of `z` by the period.
    parity: i32,
    masked: bool,
    values: HashMap<Site, Operand>,
}

pub(super) fn kernel(
    graph: &Frozen,
    layouts: &[Layout],
    pass: &Pass,
    pipeline: &Pipeline,
    plan: Stream,
    dialect: Dialect,
) -> Lowered {
    let tile = Tile::new(pipeline, plan);
    let block = Block { size: [LANES, tile.warps as u32], resident: plan.resident };
    let mut context = Context::new(graph, layouts, Some(block));
    context.start_scalars(&graph.stages[pass.stages.clone()]);
    let mut streamer = Streamer::new(context, pipeline, plan, tile, dialect);
    streamer.walk();
    streamer.conclude(pass, dialect);
    streamer.context.code.finish()
}

impl<'a> Streamer<'a> {
    fn new(
        mut context: Context<'a>,
        pipeline: &'a Pipeline,
        plan: Stream,
        tile: Tile,
        dialect: Dialect,
    ) -> Streamer<'a> {
        let (axes, hull) = (pipeline.axes, pipeline.hull(context.layouts).lengths().map(|length| length as i32));
        let colouring = Colouring::of(context.graph, context.layouts, pipeline).filter(|it| tile.suits(it));
        let speculates = tile.speculates(pipeline, dialect);
        let period = colouring.as_ref().map_or(1, Colouring::period);
        let mut corner = match axes.walks_by_rows() && !pipeline.is_partial {
            true => context.tile_with_borders_first(axes.rank()),
            false => context.tile(pipeline),
        };
        let chunk = axes.z.map_or([0.into(), 1.into()], |z| context.chunk(hull[z].into(), corner[z]));
        let code = &mut context.code;
        let lane = code.coordinate(Coordinate::Thread, 0);
        let warp = if tile.warps > 1 { code.coordinate(Coordinate::Thread, 1) } else { 0.into() };

        let mut origin = corner.clone();
        for (direction, (axis, halo)) in [(Some(axes.x), tile.halo_x), (axes.y, tile.halo_y)].into_iter().enumerate() {
            if let Some(axis) = axis {
                corner[axis] = code.mul_add(corner[axis], tile.useful()[direction], -halo[0]);
                origin[axis] = code.mul_add(warp, tile.warp_distance()[direction], corner[axis]);
            }
        }
        let warp_start = origin[axes.x];
        origin[axes.x] = code.mul_add(lane, tile.cells, warp_start);
        let iterations = [
            loops::first_iteration(code, pipeline, chunk[0], period),
            code.add(chunk[1], pipeline.extra_iterations()[1]),
        ];
        let (tallies, state) = (Tally::all(&mut context, pipeline.stages.clone()), State::default());
        Streamer {
            context,
            pipeline,
            plan,
            tile,
            colouring,
            period,
            speculates,
            hull,
            lane,
            warp,
            corner,
            warp_start,
            origin,
            chunk,
            iterations,
            tallies,
            state,
        }
    }

    fn walk(&mut self) {
        let is_flat = self.pipeline.axes.is_flat();
        let [masked, interior] = [true, is_flat].map(|masked| Iteration::new(self.pipeline, self.tile, masked));
        for (ty, length) in exchange::halo_lengths(self.pipeline, self.tile, [&masked, &interior]) {
            self.state.halos.insert(ty, self.context.code.shared(ty, length as usize));
        }
        for (step, ring) in Ring::all(self.pipeline, self.tile, &masked) {
            let memory = self.context.code.shared(ring.ty, ring.length());
            self.state.rings.insert(step, (ring, memory));
        }
        self.prepare_masks();
        self.make_staging();
        if !self.speculates {
            self.start_fetching();
        }
        for site in masked.held() {
            let zero = Operand::Constant(self.pipeline.steps[site.step].ty.of(0));
            self.state.slots.insert(site, self.context.code.slot(zero));
        }

        if is_flat {
            return self.masked_loop(&masked, self.iterations);
        }

        self.alternate([&masked, &interior]);
    }

    fn iterate(&mut self, iteration: &Iteration, mut visit: Visit) {
        self.advance_fetching(iteration, &visit);
        for (phase, sites) in iteration.phases.iter().enumerate() {
            let places = self.publish(iteration, phase, &visit);
            for (site, source) in sites {
                let value = match (self.fate(*site, &visit), source) {
                    (Fate::Unused, _) => Operand::Constant(self.pipeline.steps[site.step].ty.of(0)),
                    (Fate::Constant(value), _) => Operand::Constant(value),
                    (_, Source::Held) => self.context.code.get(self.state.slots[site]),
                    (_, Source::Lane(from, lanes)) => self.context.code.shuffle(visit.values[from], *lanes),
                    (_, &Source::Neighbour(from, distance)) => self.receive(from, distance, places[&from]),
                    (_, &Source::Ring(from, distance)) => {
                        let place = self.in_ring(from, &visit);
                        self.receive(from, distance, place)
                    }
                    (_, Source::Computed(operands)) => self.compute(*site, operands, &visit),
                };
                visit.values.insert(*site, value);
                self.hand_over(site.step, &visit);
            }
        }
        for &output in self.pipeline.outputs.iter().filter(|&&(_, step)| !self.pipeline.is_observation(step)) {
            self.store(output, &visit);
        }
        self.fill_rings(iteration, &visit);
        let code = &mut self.context.code;
        iteration.held().for_each(|site| code.set(self.state.slots[&site], visit.values[&site.successor()]));
    }

    /// Stores an observation, or adds its terms, as soon as the thread has all its cells of that `step`.
    fn hand_over(&mut self, step: usize, visit: &Visit) {
        if !self.pipeline.is_observation(step) || !own_sites(self.tile, step).all(|it| visit.values.contains_key(&it)) {
            return;
        }
        if let Some(position) = self.pipeline.terms.iter().position(|&term| term == step) {
            self.add_terms(position, visit);
        }
        if let Some(&output) = self.pipeline.outputs.iter().find(|output| output.1 == step) {
            self.store(output, visit);
        }
    }

    fn fate(&self, site: Site, visit: &Visit) -> Fate {
        let z = visit.parity - self.pipeline.steps[site.step].delay - site.lag;
        let cell = Shift { z, y: site.y - self.tile.halo_y[0], x: site.x - self.tile.halo_x[0] };
        self.colouring.as_ref().map_or(Fate::Computed, |colouring| colouring.fate(site.step, cell))
    }

    /// The row of `site` on the iteration for row `z`.
    fn row(&mut self, site: Site, z: Operand) -> Operand {
        self.context.code.add(z, -self.pipeline.steps[site.step].delay - site.lag)
    }

    /// The indices of a site's cell. On the masked path they are taken around the periodic edges.
    fn cell(&mut self, site: Site, visit: &Visit) -> Vec<Operand> {
        let cell = self.unwrapped_cell(site, visit);
        if visit.masked { self.wrapped(cell) } else { cell }
    }

    fn unwrapped_cell(&mut self, site: Site, visit: &Visit) -> Vec<Operand> {
        let row = self.row(site, visit.now.z);
        let column = self.context.code.add(self.origin[self.pipeline.axes.x], site.x);
        self.cell_at(row, self.pipeline.steps[site.step].batch, site.y, column)
    }

    fn cell_at(&mut self, row: Operand, batch: Offset, y: i32, column: Operand) -> Vec<Operand> {
        let axes = self.pipeline.axes;
        let mut cell = self.origin.clone();
        cell[axes.x] = column;
        axes.z.inspect(|&z| cell[z] = row);
        for (axis, distance) in axes.batch().map(|axis| (axis, batch[axis])).chain(axes.y.map(|axis| (axis, y))) {
            cell[axis] = self.context.code.add(cell[axis], distance);
        }
        cell
    }

    fn compute(&mut self, site: Site, operands: &[Site], visit: &Visit) -> Operand {
        let operands: Vec<Operand> = operands.iter().map(|operand| visit.values[operand]).collect();
        let nodes = &self.context.graph.nodes;
        match self.pipeline.steps[site.step].work {
            Work::Direct(element) if nodes.is_uniform(element.node) => self.context.uniform(element.node),
            Work::Direct(element) => {
                let cell = self.cell(site, visit);
                self.context.evaluate(&[element], &cell, Reads::Anywhere)[0]
            }
            Work::Load(source) => self.take(site, source, visit),
            Work::Gather(gather) => self.context.gather(gather, &operands),
            Work::Apply(op) => self.context.code.apply(op, &operands),
            Work::Bound(_) | Work::Keep(_) if !visit.masked => operands[0],
            Work::Column(index) => operands.get(1).map_or(operands[0], |&there| {
                let column = self.context.code.add(self.origin[self.pipeline.axes.x], site.x);
                let is_there = self.context.code.compare(Op::Eq, column, index);
                self.context.code.select(is_there, there, operands[0])
            }),
            Work::Bound(source) => self.bounded(site, source, operands[0], visit),
            Work::Keep(stage) => {
                let is_inside = self.in_region(site, stage, visit);
                self.context.code.select(is_inside, operands[0], operands[1])
            }
        }
    }
}
