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
mod rings;
mod totals;
mod transfer;

pub(crate) use demand::Demand;

use super::context::{Context, Reads};
use super::tally::Tally;
use crate::gpu::kernel::{Block, Coordinate, Dialect, LANES, Memory, Operand};
use crate::gpu::lower::builder::{Lowered, Slot};
use crate::gpu::schedule::{Area, Colouring, Fate, Pass, Pipeline, Shift, Stream, Tile, Work};
use iteration::{Iteration, Site, Source, own_sites};
use rings::{Ring, Rings};
use std::collections::{BTreeMap, HashMap, HashSet};
use stencil_ir::{Arithmetic, Frozen, Layout, MAX_RANK, Offset, Op, Type};

struct Streamer<'a> {
    context: Context<'a>,
    pipeline: &'a Pipeline,
    plan: Stream,
    tile: Tile,
    colouring: Option<Colouring>,
    /// The rows after which their colours repeat. Each loop starts at a multiple of it.
    period: i32,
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
    let mut streamer = Streamer::new(context, pipeline, plan, tile);
    streamer.walk();
    streamer.conclude(pass, dialect);
    streamer.context.code.finish()
}

impl<'a> Streamer<'a> {
    fn new(mut context: Context<'a>, pipeline: &'a Pipeline, plan: Stream, tile: Tile) -> Streamer<'a> {
        let (axes, hull) = (pipeline.axes, pipeline.hull(context.layouts).lengths().map(|length| length as i32));
        let colouring = Colouring::of(context.graph, context.layouts, pipeline).filter(|it| tile.suits(it));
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
        let [before, after] = pipeline.extra_iterations();
        let mut iterations = [code.add(chunk[0], -before), code.add(chunk[1], after)];
        if period > 1 {
            iterations[0] = code.compare(Op::And, iterations[0], -period);
        }
        let (tallies, state) = (Tally::all(&mut context, pipeline.stages.clone()), State::default());
        Streamer {
            context,
            pipeline,
            plan,
            tile,
            colouring,
            period,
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
        self.start_fetching();
        for site in masked.held() {
            let zero = Operand::Constant(self.pipeline.steps[site.step].ty.of(0));
            self.state.slots.insert(site, self.context.code.slot(zero));
        }

        if is_flat {
            return self.iteration_loop(&masked, true, self.iterations);
        }

        // Masked iterations, interior iterations, and masked iterations again, with one copy of each loop.
        let ([start, end], [interior_start, interior_end]) = (self.iterations, self.interior_iterations());
        let code = &mut self.context.code;
        let half = code.open_loop(Type::I32, [0, 2, 1].map(Operand::from), 1);
        let is_first = code.compare(Op::Eq, half, 0);
        let [from, to, until] = [(start, interior_end), (interior_start, end), (interior_end, interior_start)]
            .map(|(a, b)| code.select(is_first, a, b));
        self.iteration_loop(&masked, true, [from, to]);
        self.iteration_loop(&interior, false, [interior_start, until]);
        // What only the border needs has gone stale, and should not take registers in the interior.
        let in_interior: HashSet<Site> = interior.held().collect();
        for (site, &slot) in self.state.slots.iter().filter(|(site, _)| !in_interior.contains(site)) {
            self.context.code.set(slot, Operand::Constant(self.pipeline.steps[site.step].ty.of(0)));
        }
        self.context.code.close();
    }

    /// The iterations in one trip of the interior's loop.
    fn unroll(&self) -> i32 {
        if self.pipeline.axes.z.is_some() { self.plan.unroll.next_multiple_of(self.period as u32) as i32 } else { 1 }
    }

    /// The iterations on which every cell that is touched, or will be affected, lies in the interior. They are
    /// whole trips, counted from the first iteration, so they may go past the last iteration, where nothing is fetched or stored. If there
    /// are none, the range is empty and after the last iteration.
    fn interior_iterations(&mut self) -> [Operand; 2] {
        let (axes, [start, end]) = (self.pipeline.axes, self.iterations);
        let [width, height] = self.tile.size();
        let batches = |axis: usize| self.pipeline.steps.iter().map(move |step| step.batch[axis]);
        let of_batch = |axis| (axis, [batches(axis).min(), batches(axis).max()].map(Option::unwrap_or_default));
        let spans = [(axes.x, [0, width - 1])].into_iter().chain(axes.y.map(|y| (y, [0, height - 1])));
        let mut tests = Vec::new();
        for (axis, ends) in Vec::from_iter(spans.chain(axes.batch().map(of_batch))) {
            for distance in ends {
                let index = self.context.code.add(self.corner[axis], distance);
                tests.push(self.context.in_area(Area::Interior, axis, index));
            }
        }
        let mut iterations = [start, end];
        if let Some(z) = axes.z {
            let delay = self.pipeline.steps.iter().map(|step| step.delay).max().unwrap_or(0);
            let reach = self.pipeline.rows_needed().iter().flatten().fold(0, |reach, &rows| rows.max(reach));
            let [first, last] = self.context.bounds(Area::Interior, z);
            let (unroll, code) = (self.unroll(), &mut self.context.code);
            let [first, last] = [code.add(first, delay), code.add(last, -2 * reach - self.plan.ahead as i32)];
            let (from, wanted) = (code.compare(Op::Max, start, first), code.add(end, unroll - 1));
            let early = code.index(Op::Sub, from, start);
            let early = code.add(early, unroll - 1);
            let early = code.index(Op::Div, early, unroll);
            let from = code.mul_add(early, unroll, start);
            let to = code.compare(Op::Min, wanted, last);
            let space = code.index(Op::Sub, to, from);
            let trips = code.index(Op::Div, space, unroll);
            iterations = [from, code.mul_add(trips, unroll, from)];
            tests.push(code.compare(Op::Lt, iterations[0], iterations[1]));
        }
        let has_interior = self.context.code.all(tests);
        iterations.map(|iteration| self.context.code.select(has_interior, iteration, end))
    }

    fn iteration_loop(&mut self, iteration: &Iteration, masked: bool, [from, to]: [Operand; 2]) {
        // A loop that the device's compiler unrolls has a remainder. NVIDIA's then doubts that the lanes
        // stay together, and guards each shuffle with copies, which costs a fifth of the speed.
        let period = self.period;
        let (unroll, code) = (if masked { period } else { self.unroll() }, &mut self.context.code);
        let trip = code.open_loop(Type::I32, [from, to, unroll.into()], 1);
        let inner = [0, unroll, period].map(Operand::from);
        let within = (unroll > period).then(|| code.open_loop(Type::I32, inner, (unroll / period) as u32));
        let first = code.add(trip, within.unwrap_or(0.into()));
        for parity in 0..period {
            let z = self.context.code.add(first, parity);
            let turn = (!masked).then(|| self.context.code.add(within.unwrap_or(0.into()), parity));
            self.iterate(iteration, Visit { now: Moment { z, turn }, parity, masked, values: HashMap::new() });
        }
        within.inspect(|_| self.context.code.close());
        self.context.code.close();
        self.settle_halos(iteration);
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
