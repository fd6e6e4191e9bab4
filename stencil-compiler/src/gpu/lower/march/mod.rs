//! One stage, with each grid function buffered as its plan says.
//!
//! `v = u[i - 1, j] + u[i + 1, j]` with a queue loads one cell for each row:
//! `for i in chunk { next = u[i + 1, j]; v[i, j] = last + next; (last, own) = (own, next); }`.
//!
//! A thread owns a few cells and walks along one axis. It finds a grid's neighbours in memory, in a
//! queue of registers or in planes of shared memory; see [`Strategy`]. Tiles compute no halo, but for that of
//! [computed planes](production).

mod at_once;
mod cells;
mod planes;
mod production;
mod rings;
mod walk;

pub(crate) use rings::{Planes, Production, Ring};
pub(crate) use walk::{NeededOffsets, Route, Walk};

use super::context::{Context, Reads};
use super::fold::{self, Team};
use super::inheritance::Inheritance;
use super::tally::Tally;
use crate::gpu::kernel::{Block, Coordinate, Dialect, Memory, Operand};
use crate::gpu::lower::builder::{Lowered, Slot};
use crate::gpu::schedule::{Area, March, Pass, Pipeline, Ranges, Shift, Strategy, Use, Work};
use std::collections::HashMap;
use stencil_ir::{Arithmetic, Element, Frozen, GridId, Layout, Offset, Op, Reduction, Type, Version};
use walk::one_row_on;

/// The most operations, over all the iterations that fill the queues, for which those are unrolled.
const MAX_UNROLLED_FILLING: usize = 300;

struct Marcher<'a> {
    context: Context<'a>,
    walk: &'a Walk<'a>,
    pipeline: &'a Pipeline,
    /// Threads along x and y.
    block: [u32; 2],
    stage: usize,
    /// A grid of the shape that is produced.
    grid: GridId,
    /// The block's first cell. Its entry for the axis that is walked along is not used.
    corner: Vec<Operand>,
    /// The thread's first cell, likewise.
    origin: Vec<Operand>,
    /// The same along x and y, relative to the block's.
    in_tile: [Operand; 2],
    /// The block's rows that lie in the region.
    rows: [Operand; 2],
    planes: &'a Planes<'a>,
    /// That of each of their rings.
    memories: Vec<Memory>,
    /// The row of the first iteration that has planes.
    first_row: Operand,
    tallies: Vec<Tally>,
    /// What holds wherever it loads cells.
    loads_when: Operand,
}

/// One iteration while its code is written.
struct Visit {
    row: Operand,
    /// For an iteration that only fills the queues, its negative distance from the first.
    early: Option<Operand>,
    values: HashMap<Use, Operand>,
}

/// The places that lead to what is held, in order; and the slots that hold that.
type Filling<'f> = (&'f [Use], &'f [(Use, Slot)]);

pub(super) fn kernel(
    graph: &Frozen,
    layouts: &[Layout],
    pass: &Pass,
    pipeline: &Pipeline,
    plan: &March,
    dialect: Dialect,
) -> Lowered {
    let stage = pass.stages.start;
    let (axes, route) = (pipeline.axes, Route::new(pipeline));
    let (walk, block) = (Walk::new(&route, plan), plan.block_size(axes));
    let mut context = Context::new(graph, layouts, Some(Block { size: block, resident: plan.resident }));
    context.overwritable = uncached(graph, stage, &walk);
    context.ranges = Ranges::of(graph, layouts, &graph.stages[stage]);
    // Nothing should stand before the loads of a kernel without a loop, and its scalars may be about to change.
    let load_scalars = if plan.is_at_once() { Context::load_operands } else { Context::start_scalars };
    load_scalars(&mut context, &graph.stages[pass.stages.clone()]);
    let grid = pipeline.grid;

    let mut corner = if plan.is_at_once() && !pipeline.is_partial {
        // A division by a parameter would delay its loads.
        let tiles = axes.tiles(layouts[grid.0].shape(), plan.tile_size(axes), plan.chunk);
        let block = context.code.coordinate(Coordinate::Block, 0);
        context.code.unravelled(block, axes.rank(), |_, axis| (tiles[axis].max(1) as i32).into())
    } else {
        context.tile(pipeline)
    };
    let chunk = axes.z.map_or([0.into(), 1.into()], |z| {
        let extent = context.extent(grid, z);
        context.chunk(extent, corner[z])
    });
    let (mut origin, mut in_tile) = (corner.clone(), [0.into(); 2]);
    for (direction, (axis, size)) in [(Some(axes.x), walk.cells), (axes.y, walk.rows)].into_iter().enumerate() {
        if let Some(axis) = axis {
            let thread = context.code.coordinate(Coordinate::Thread, direction);
            corner[axis] = context.code.index(Op::Mul, corner[axis], block[direction] as i32 * size);
            in_tile[direction] = context.code.index(Op::Mul, thread, size);
            origin[axis] = context.code.add(in_tile[direction], corner[axis]);
        }
    }
    let tallies = Tally::all(&mut context, pass.stages.clone());
    let planes = Planes::new(&walk, &walk.iteration(), block);
    let shared = |ring: Ring| context.code.shared(pipeline.steps[ring.step].ty, ring.cells() as usize);
    let memories = planes.rings().map(shared).collect();
    let mut marcher = Marcher {
        context,
        walk: &walk,
        pipeline,
        block,
        stage,
        grid,
        corner,
        origin,
        in_tile,
        rows: chunk,
        planes: &planes,
        memories,
        first_row: chunk[0],
        tallies,
        loads_when: true.into(),
    };
    let (is_active, outside) = marcher.narrow_to_region(chunk);
    let threads = (block[0] * block[1]) as usize;
    let inherits = pass.inherits.clone().filter(|_| dialect.has_fences());
    let inheritance = inherits.map(|it| {
        let thread = marcher.thread();
        Inheritance::load(&mut marcher.context, it, thread, threads as i32)
    });
    let loaded = plan.is_at_once().then(|| marcher.load_chunk(is_active, plan.chunk));
    let goes_on = inheritance.map(|inheritance| inheritance.settle(&mut marcher.context));
    goes_on.inspect(|&goes_on| marcher.context.code.open_if(goes_on));
    marcher.copy_outside_region(outside);
    match loaded {
        Some(loaded) => marcher.compute_chunk(loaded, plan.chunk),
        None => marcher.march(is_active, plan.unroll),
    }

    let thread = marcher.thread();
    let Marcher { mut context, tallies, .. } = marcher;
    let team = Team::of_fixed_block(&mut context.code, thread, threads);
    fold::conclude(&mut context, pass, &tallies, dialect, team, None);
    goes_on.inspect(|_| context.code.close());
    context.code.finish()
}

/// The versions that do not come through the read-only cache: by their strategy, or because an
/// output may overwrite them.
fn uncached(graph: &Frozen, stage: usize, walk: &Walk) -> Vec<Version> {
    let route = walk.route;
    let loaded = |wanted: &dyn Fn(usize) -> bool| -> Vec<Version> {
        route.functions.iter().filter(|&&step| wanted(step)).map(|&step| route.pipeline.source(step).version).collect()
    };
    let spread = loaded(&|step| !route.is_pointwise(step));
    let replaced = graph.stages[stage].updates().iter().map(|update| update.previous);
    let plain = loaded(&|step| walk.strategies[step] == Strategy::Loads);
    replaced.filter(|version| !spread.contains(version)).chain(plain).collect()
}

impl Marcher<'_> {
    /// The thread's number in its block.
    fn thread(&mut self) -> Operand {
        let [x, y] = [0, 1].map(|direction| self.context.code.coordinate(Coordinate::Thread, direction));
        if self.block[1] == 1 { x } else { self.context.code.mul_add(y, self.block[0] as i32, x) }
    }

    fn cell_in_row(&self, row: Operand) -> Vec<Operand> {
        let mut cell = self.origin.clone();
        self.pipeline.axes.z.inspect(|&z| cell[z] = row);
        cell
    }

    fn when(&mut self, condition: Operand, body: impl FnOnce(&mut Self)) {
        if condition == true.into() {
            return body(self);
        }
        self.context.code.open_if(condition);
        body(self);
        self.context.code.close();
    }

    /// Computes the rows in the region, if the thread `is_active`: if it has cells there.
    fn march(&mut self, is_active: Operand, unroll: u32) {
        let [first, last] = self.rows;
        let has_rows = self.context.code.compare(Op::Lt, first, last);
        let is_active = self.context.code.all([is_active, has_rows]);
        let iteration = self.walk.iteration();
        let held = self.walk.held(&iteration);
        let places = self.walk.filling_iteration(&held);
        let (filling, (order, _)) = (self.walk.filling_iterations(&places), self.walk.order(&places, false));
        let lead = self.planes.production.as_ref().map_or(0, |production| production.lead() + filling);
        self.first_row = self.context.code.add(first, -lead);
        self.start_planes(has_rows);
        // Threads with no cells still fill planes, and meet the others at the barrier.
        let [takes_part, computes] =
            if self.memories.is_empty() { [is_active, true.into()] } else { [true.into(), is_active] };
        self.when(takes_part, |marcher| {
            let zero = |place: &Use| Operand::Constant(marcher.pipeline.steps[place.step].ty.of(0));
            let slots: Vec<(Use, Slot)> =
                held.iter().map(|place| (*place, marcher.context.code.slot(zero(place)))).collect();
            match lead {
                0 => marcher.when(computes, |marcher| marcher.fill_queues((&order, &slots), filling)),
                _ => marcher.fill_planes((&order, &slots), [lead, filling], [has_rows, computes]),
            }
            marcher.prepare_masks();

            let row = marcher.context.code.open_loop(Type::I32, [first, last, 1.into()], unroll);
            marcher.advance_planes(row);
            marcher.when(computes, |marcher| marcher.iteration(&iteration, &slots, row));
            marcher.context.code.close();
        });
        self.finish_planes();
    }

    /// Takes so many `iterations` before the first.
    fn fill_queues(&mut self, filling: Filling, iterations: i32) {
        // Unrolled, their loads are all on their way at once.
        let unroll = if iterations as usize * filling.0.len() <= MAX_UNROLLED_FILLING { iterations.max(1) } else { 1 };
        let early = self.context.code.open_loop(Type::I32, [-iterations, 0, 1].map(Operand::from), unroll as u32);
        self.early_iteration(filling, early);
        self.context.code.close();
    }

    /// The same after those in which the block computes its first planes, if it `has_rows`. They are `lead` in all.
    fn fill_planes(&mut self, filling: Filling, [lead, iterations]: [i32; 2], [has_rows, computes]: [Operand; 2]) {
        let start = self.context.code.select(has_rows, (-lead).into(), 0.into());
        let early = self.context.code.open_loop(Type::I32, [start, 0.into(), 1.into()], 1);
        let row = self.context.code.add(self.rows[0], early);
        self.advance_planes(row);
        let has_planes = self.context.code.compare(Op::Le, -iterations, early);
        let computes = self.context.code.all([computes, has_planes]);
        self.when(computes, |marcher| marcher.early_iteration(filling, early));
        self.context.code.close();
    }

    fn early_iteration(&mut self, (order, slots): Filling, early: Operand) {
        let row = self.context.code.add(self.rows[0], early);
        let mut visit = self.visit(row, Some(early), slots);
        order.iter().for_each(|&place| _ = self.value(place, &mut visit));
        self.move_queues(slots, &visit);
    }

    fn visit(&mut self, row: Operand, early: Option<Operand>, slots: &[(Use, Slot)]) -> Visit {
        Visit { row, early, values: slots.iter().map(|&(place, slot)| (place, self.context.code.get(slot))).collect() }
    }

    fn move_queues(&mut self, slots: &[(Use, Slot)], visit: &Visit) {
        for &(place, slot) in slots {
            self.context.code.set(slot, visit.values[&Use { shift: one_row_on(place.shift), ..place }]);
        }
    }

    fn iteration(&mut self, places: &NeededOffsets, slots: &[(Use, Slot)], row: Operand) {
        let mut visit = self.visit(row, None, slots);
        // What is prefetched goes first, and so does what an output may overwrite.
        for &step in &self.walk.route.functions {
            let is_replaced = self.walk.route.is_replaced(&self.context.graph.stages[self.stage], step);
            for place in places[step].iter().map(|&shift| Use { step, shift }) {
                if is_replaced || (self.walk.is_prefetched[step] && self.walk.is_in_column(place)) {
                    self.value(place, &mut visit);
                }
            }
        }
        // A thread of one cell has no old cells to load around its stores, and so stores at once.
        let stores_at_once = self.walk.cells * self.walk.rows == 1;
        for place in self.walk.order(places, true).0 {
            self.value(place, &mut visit);
            if stores_at_once && let Some(&output) = self.pipeline.outputs.iter().find(|output| output.1 == place.step)
            {
                let cells = self.new_cells(output.1, &visit);
                self.store(output.0, row, &cells);
            }
        }
        if !stores_at_once {
            self.store_row(&visit);
        }
        for (position, terms) in self.terms(&visit, true.into()).into_iter().enumerate() {
            self.tallies[position].add(&mut self.context.code, &terms);
        }
        self.move_queues(slots, &visit);
    }

    fn store_row(&mut self, visit: &Visit) {
        let outputs =
            Vec::from_iter(self.pipeline.outputs.iter().map(|&output| (output.0, self.new_cells(output.1, visit))));
        outputs.iter().for_each(|(version, cells)| self.store(*version, visit.row, cells));
    }

    /// Whether the thread's cell at `shift` lies in the region, in a row where any does.
    fn in_region(&mut self, shift: Shift) -> Operand {
        let axes = self.pipeline.axes;
        let sides = [(Some(axes.x), shift.x, self.walk.cells), (axes.y, shift.y, self.walk.rows)];
        let mut tests = Vec::new();
        for (axis, distance, size) in sides {
            let Some(axis) = axis.filter(|_| size > 1) else { continue };
            let index = self.context.code.add(self.origin[axis], distance);
            tests.push(self.context.in_area(Area::Region(self.stage), axis, index));
        }
        self.context.code.all(tests)
    }

    /// Makes the tests that every iteration would repeat.
    fn prepare_masks(&mut self) {
        self.walk.own_cells().for_each(|shift| _ = self.in_region(shift));
    }

    /// For each reduction, the terms of the thread's cells. Only those in the region count, and only if it `has_row`.
    fn terms(&mut self, visit: &Visit, has_row: Operand) -> Vec<Vec<Operand>> {
        let (reductions, pipeline) = (self.context.graph.stages[self.stage].reductions(), self.pipeline);
        let of_reduction = |(reduction, &step): (&Reduction, &usize)| {
            let nothing = Operand::Constant(reduction.reducer.identity(pipeline.steps[step].ty));
            Vec::from_iter(self.walk.own_cells().map(|shift| {
                let in_region = self.in_region(shift);
                let counts = self.context.code.all([has_row, in_region]);
                self.context.code.select(counts, visit.values[&Use { step, shift }], nothing)
            }))
        };
        reductions.iter().zip(&pipeline.terms).map(of_reduction).collect()
    }

    /// The value at `place` of an `element` that needs no streamed grid.
    fn direct(&mut self, element: Element, place: Use, visit: &Visit) -> Operand {
        let offset = self.pipeline.axes.join(place.shift, self.pipeline.steps[place.step].batch);
        let (mut cell, context) = (self.cell_in_row(visit.row), &mut self.context);
        let is_own = self.walk.route.is_pointwise(place.step) && self.pipeline.steps[place.step].batch == Offset::ZERO;
        let Some(Ranges { region, .. }) = context.ranges.filter(|ranges| is_own && ranges.serves(element)) else {
            return context.evaluate(&[context.graph.nodes.shifted(element, offset)], &cell, Reads::Anywhere)[0];
        };
        // A cell outside the region has no use for its value, so it takes that of one inside.
        for (axis, index) in cell.iter_mut().enumerate() {
            let (moved, ends) = (context.code.add(*index, offset[axis]), [region.start[axis], region.end[axis] - 1]);
            *index = context.code.clamp(moved, ends.map(|end| (end as i32).into()));
        }
        context.evaluate(&[element], &cell, Reads::Around(self.grid))[0]
    }

    /// The value at `place`. Its operands are direct, or have been computed.
    fn value(&mut self, place: Use, visit: &mut Visit) -> Operand {
        if let Some(&known) = visit.values.get(&place) {
            return known;
        }
        let step = &self.pipeline.steps[place.step];
        let operands = Vec::from_iter(self.walk.operands(place).map(|operand| self.value(operand, visit)));
        let value = match step.work {
            _ if self.walk.computed.contains(&place.step) => self.read_plane(place, visit).expect("it has a ring"),
            Work::Direct(element) => self.direct(element, place, visit),
            Work::Load(..) => self.read_plane(place, visit).unwrap_or_else(|| self.load(place, visit)),
            Work::Gather(gather) => self.context.gather(gather, &operands),
            Work::Apply(op) => self.context.code.apply(op, &operands),
            Work::Keep(_) | Work::Bound(_) | Work::Column(_) => operands[0],
        };
        visit.values.insert(place, value);
        value
    }
}
