//! A stage with reductions.
//!
//! Each thread stays at one place along the axes that are kept, strides through the others, and leaves
//! a partial total. A second kernel then folds those, level by level, into the target. No order
//! depends on timing, so a sum repeats exactly.

use super::builder::{Lowered, Slot};
use super::context::Context;
use super::plain;
use crate::gpu::kernel::{Address, Coordinate, Operand, Variable};
use crate::gpu::schedule::{Area, ArgumentKind, Level, Pass, ScalarArgument};
use stencil_ir::{Frozen, Layout, Offset, Op, Reducer, Reduction, Target, Total, Type};

/// A [`Total`] in variables.
pub(super) struct Tally {
    reducer: Reducer,
    slots: Total<Slot>,
}

impl Tally {
    pub fn new(context: &mut Context, reduction: &Reduction) -> Tally {
        let start = reduction.reducer.start(&mut context.code, context.graph.nodes.ty(reduction.value.node));
        Tally { reducer: reduction.reducer, slots: start.map(|_, number| context.code.slot(number)) }
    }

    fn get(&self, context: &mut Context) -> Total<Operand> {
        self.slots.map(|_, slot| context.code.get(slot))
    }

    fn set(&self, context: &mut Context, total: Total<Operand>) {
        self.slots.parts().zip(total.parts()).for_each(|(slot, number)| context.code.set(slot, number));
    }

    /// Where the parts of the partial total at `index` lie.
    fn places(
        &self,
        context: &mut Context,
        (position, reduction): (usize, &Reduction),
        level: Level,
        index: Operand,
    ) -> Total<Address> {
        let ty = self.reducer.total_type(context.graph.nodes.ty(reduction.value.node));
        self.slots.map(|part, _| {
            let memory = context.code.buffer(ArgumentKind::Partials(level, 2 * position + part), ty);
            Address { memory, index, offset: 0 }
        })
    }

    pub fn add(&self, context: &mut Context, term: Operand) {
        let total = self.get(context);
        let total = self.reducer.add(&mut context.code, total, term);
        self.set(context, total);
    }

    /// Stores it as the partial total of `thread`.
    pub fn leave(&self, context: &mut Context, reduction: (usize, &Reduction), thread: Operand) {
        let (places, total) = (self.places(context, reduction, Level::Made, thread), self.get(context));
        places.parts().zip(total.parts()).for_each(|(place, number)| context.code.store(place, &[number]));
    }
}

/// A thread of a launch that has one for each partial total that it makes.
struct Thread {
    number: Operand,
    /// Its place along each axis, and the threads along that.
    places: Vec<[Operand; 2]>,
    exists: Operand,
}

impl Thread {
    fn new(context: &mut Context, rank: usize) -> Thread {
        let code = &mut context.code;
        let [thread, block, size] = [Coordinate::Thread, Coordinate::Block, Coordinate::BlockSize]
            .map(|coordinate| code.coordinate(coordinate, 0));
        let block = code.cast(Type::I64, block);
        let number = code.mul_add(block, size, thread);
        let mut places: Vec<[Operand; 2]> = (0..rank)
            .map(|axis| [number, code.number(ScalarArgument::Partials(Level::Made, axis), Type::I64)])
            .collect();
        for axis in (1..rank).rev() {
            let [rest, count] = places[axis];
            places[axis - 1][0] = code.index(Op::Div, rest, count);
            places[axis][0] = code.index(Op::Rem, rest, count);
        }
        Thread { number, exists: code.compare(Op::Lt, places[0][0], places[0][1]), places }
    }

    /// Runs `body` at each of the thread's points of a box.
    fn stride(
        &self,
        context: &mut Context,
        bounds: &[[Operand; 2]],
        unroll: u32,
        body: impl FnOnce(&mut Context, &[Operand]),
    ) {
        let mut loops: Vec<(Variable, [Operand; 3])> = Vec::new();
        for (&[start, end], &[place, step]) in bounds.iter().zip(&self.places) {
            let first = context.code.add(start, place);
            loops.push((context.code.open_loop(Type::I64), [first, end, step]));
        }
        body(context, &loops.iter().map(|&(counter, _)| Operand::Variable(counter)).collect::<Vec<_>>());
        for (counter, range) in loops.into_iter().rev() {
            context.code.close_loop(counter, range, if bounds.len() == 1 { unroll } else { 1 });
        }
    }
}

/// A kernel that folds for each of a stage's reductions.
pub(super) fn folds(graph: &Frozen, position: usize) -> impl Iterator<Item = Lowered> {
    graph.stages[position].reductions().iter().enumerate().map(move |reduction| fold(graph, position, reduction))
}

pub(super) fn kernel(graph: &Frozen, layouts: &[Layout], pass: &Pass) -> Lowered {
    let (position, mut context) = (pass.stages.start, Context::untiled(graph, layouts, pass));
    let stage = &graph.stages[position];
    let thread = Thread::new(&mut context, stage.rank());
    context.code.open();
    let tallies: Vec<Tally> = stage.reductions().iter().map(|reduction| Tally::new(&mut context, reduction)).collect();
    let slab: Vec<[Operand; 2]> = (0..stage.rank()).map(|axis| context.bounds(Area::Slab, axis)).collect();
    let unroll = if graph.nodes.elements(stage.values()).len() < 32 { 4 } else { 1 };
    thread.stride(&mut context, &slab, unroll, |context, cell| {
        plain::visit(context, position, cell, &|context, terms| {
            tallies.iter().zip(terms).for_each(|(tally, &term)| tally.add(context, term));
        });
    });
    tallies
        .iter()
        .zip(stage.reductions().iter().enumerate())
        .for_each(|(tally, reduction)| tally.leave(&mut context, reduction, thread.number));
    context.code.close_if(thread.exists);
    context.code.finish()
}

fn fold(graph: &Frozen, stage: usize, reduction: (usize, &Reduction)) -> Lowered {
    let rank = graph.stages[stage].rank();
    let mut context = Context::new(graph, &[], None);
    let thread = Thread::new(&mut context, rank);
    context.code.open();
    let tally = Tally::new(&mut context, reduction.1);
    let zero = Operand::Constant(Type::I64.of(0));
    let taken: Vec<[Operand; 2]> = (0..rank)
        .map(|axis| [zero, context.code.number(ScalarArgument::Partials(Level::Taken, axis), Type::I64)])
        .collect();
    thread.stride(&mut context, &taken, 8, |context, point| {
        let index = point
            .iter()
            .zip(&taken)
            .fold(zero, |index, (&place, &[_, count])| context.code.mul_add(index, count, place));
        let partial = tally
            .places(context, reduction, Level::Taken, index)
            .map(|_, place| context.code.load(place, 1, true.into())[0]);
        let total = tally.get(context);
        let total = tally.reducer.merge(&mut context.code, total, partial);
        tally.set(context, total);
    });

    let is_last = context.code.number(ScalarArgument::IsLast, Type::Bool);
    context.code.open();
    deliver(&mut context, stage, reduction.1, &thread, &tally);
    let then = context.code.close();
    context.code.open();
    tally.leave(&mut context, reduction, thread.number);
    context.code.close_else(is_last, then);
    context.code.close_if(thread.exists);
    context.code.finish()
}

/// Combines a finished total into its cell of the target.
fn deliver(context: &mut Context, stage: usize, reduction: &Reduction, thread: &Thread, tally: &Tally) {
    let mut point: Vec<Operand> = Vec::new();
    let mut tests = Vec::new();
    for (axis, &[place, _]) in thread.places.iter().enumerate() {
        let [start, _] = context.bounds(Area::Slab, axis);
        point.push(context.code.add(start, place));
        if reduction.kept_axes()[axis] {
            tests.push(context.in_area(Area::Region(stage), axis, point[axis]));
        }
    }
    let in_region = context.code.all(tests);
    context.code.open();
    let index = |target: &Target| match *target {
        Target::Along { axis, scale, offset } => {
            let offset = context.uniform(offset);
            context.code.mul_add(point[axis], scale, offset)
        }
        Target::At(position) => context.uniform(position),
    };
    let mut cell: Vec<Operand> = reduction.target.iter().map(index).collect();
    let memory = context.output(reduction.version);
    let address = context.address(memory, reduction.version.grid, &cell, Offset::ZERO);
    let (old, total) = (context.code.load(address, 1, true.into())[0], tally.get(context));
    let mut new = tally.reducer.finish(&mut context.code, total, old);
    if let Some(distance) = reduction.remainder.map(|node| context.uniform(node)) {
        cell[0] = context.code.add(cell[0], distance);
        let (further, is_kept) = (
            context.address(memory, reduction.version.grid, &cell, Offset::ZERO),
            context.code.compare(Op::Ne, distance, 0),
        );
        let old_remainder = context.code.load(further, 1, is_kept)[0];
        let [rounded, remainder] = tally.reducer.finish_with_remainder(&mut context.code, total, [old, old_remainder]);
        context.code.open();
        context.code.store(further, &[remainder]);
        context.code.close_if(is_kept);
        new = context.code.select(is_kept, rounded, new);
    }
    context.code.store(address, &[new]);
    context.code.close_if(in_region);
}
