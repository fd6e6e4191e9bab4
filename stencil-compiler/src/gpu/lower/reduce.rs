//! A stage with reductions.
//!
//! Each thread stays at one place along the axes that are kept, strides through the others, and leaves
//! a partial total. A second kernel then folds those, level by level, into the target. No order
//! depends on timing, so a sum repeats exactly.

use super::builder::{Builder, Lowered, Slot};
use super::context::Context;
use super::plain;
use crate::gpu::kernel::{Address, Operand};
use crate::gpu::schedule::{Area, ArgumentKind, Level, Pass, ScalarArgument};
use stencil_ir::{Frozen, Layout, Offset, Op, Reducer, Reduction, Target, Total, Type};

/// A [`Total`] in variables.
pub(super) struct Tally {
    reducer: Reducer,
    slots: Total<Slot>,
    /// The type of each part.
    ty: Type,
    /// The position of its reduction among those of the stage.
    position: usize,
}

impl Tally {
    /// For the reduction at `position` among those of `stage`.
    pub fn new(context: &mut Context, stage: usize, position: usize) -> Tally {
        let Reduction { reducer, value, .. } = context.graph.stages[stage].reductions()[position];
        let ty = context.graph.nodes.ty(value.node);
        let slots = reducer.start(&mut context.code, ty).map(|_, number| context.code.slot(number));
        Tally { reducer, slots, ty: reducer.total_type(ty), position }
    }

    fn get(&self, context: &mut Context) -> Total<Operand> {
        self.slots.map(|_, slot| context.code.get(slot))
    }

    fn set(&self, context: &mut Context, total: Total<Operand>) {
        self.slots.parts().zip(total.parts()).for_each(|(slot, number)| context.code.set(slot, number));
    }

    /// Where the parts of the partial total at `index` lie.
    fn places(&self, context: &mut Context, level: Level, index: Operand) -> Total<Address> {
        self.slots.map(|part, _| {
            let memory = context.code.buffer(ArgumentKind::Partials(level, 2 * self.position + part), self.ty);
            Address { memory, index, offset: 0 }
        })
    }

    pub fn add(&self, context: &mut Context, term: Operand) {
        let total = self.get(context);
        let total = self.reducer.add(&mut context.code, total, term);
        self.set(context, total);
    }

    /// Stores it as the partial total of `thread`.
    pub fn leave(&self, context: &mut Context, thread: Operand) {
        let (places, total) = (self.places(context, Level::Made, thread), self.get(context));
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
        let number = code.thread_number();
        let place = |axis| [number, code.number(ScalarArgument::Partials(Level::Made, axis), Type::I64)];
        let mut places: Vec<[Operand; 2]> = (0..rank).map(place).collect();
        for axis in (1..rank).rev() {
            let [rest, count] = places[axis];
            places[axis - 1][0] = code.index(Op::Div, rest, count);
            places[axis][0] = code.index(Op::Rem, rest, count);
        }
        Thread { number, exists: code.compare(Op::Lt, places[0][0], places[0][1]), places }
    }

    /// Opens a loop for each axis, over the thread's points of a box, and gives the point.
    fn open_loops(&self, code: &mut Builder, bounds: &[[Operand; 2]], unroll: u32) -> Vec<Operand> {
        let open = |(&[start, end], &[place, step]): (&[Operand; 2], &[Operand; 2])| {
            let first = code.add(start, place);
            code.open_loop(Type::I64, [first, end, step], if bounds.len() == 1 { unroll } else { 1 })
        };
        bounds.iter().zip(&self.places).map(open).collect()
    }
}

/// A kernel that folds for each of a stage's reductions.
pub(super) fn folds(graph: &Frozen, position: usize) -> impl Iterator<Item = Lowered> {
    (0..graph.stages[position].reductions().len()).map(move |reduction| fold(graph, position, reduction))
}

pub(super) fn kernel(graph: &Frozen, layouts: &[Layout], pass: &Pass) -> Lowered {
    let (position, mut context) = (pass.stages.start, Context::untiled(graph, layouts, pass));
    let stage = &graph.stages[position];
    let thread = Thread::new(&mut context, stage.rank());
    context.code.open_if(thread.exists);
    let tallies = Vec::from_iter((0..stage.reductions().len()).map(|own| Tally::new(&mut context, position, own)));
    let slab: Vec<[Operand; 2]> = (0..stage.rank()).map(|axis| context.bounds(Area::Slab, axis)).collect();
    let unroll = if graph.nodes.elements(stage.values()).len() < 32 { 4 } else { 1 };
    let cell = thread.open_loops(&mut context.code, &slab, unroll);
    plain::visit(&mut context, position, &cell, &|context, terms| {
        tallies.iter().zip(terms).for_each(|(tally, &term)| tally.add(context, term));
    });
    cell.iter().for_each(|_| context.code.close());
    tallies.iter().for_each(|tally| tally.leave(&mut context, thread.number));
    context.code.close();
    context.code.finish()
}

fn fold(graph: &Frozen, stage: usize, reduction: usize) -> Lowered {
    let rank = graph.stages[stage].rank();
    let mut context = Context::new(graph, &[], None);
    let thread = Thread::new(&mut context, rank);
    context.code.open_if(thread.exists);
    let tally = Tally::new(&mut context, stage, reduction);
    let (zero, code) = (Operand::Constant(Type::I64.of(0)), &mut context.code);
    let bounds = |axis| [zero, code.number(ScalarArgument::Partials(Level::Taken, axis), Type::I64)];
    let taken: Vec<[Operand; 2]> = (0..rank).map(bounds).collect();
    let point = thread.open_loops(code, &taken, 8);
    let index = point.iter().zip(&taken).fold(zero, |index, (&place, &[_, count])| code.mul_add(index, count, place));
    let partial = tally.places(&mut context, Level::Taken, index).map(|_, place| context.code.load_cell(place));
    let total = tally.get(&mut context);
    let total = tally.reducer.merge(&mut context.code, total, partial);
    tally.set(&mut context, total);
    point.iter().for_each(|_| context.code.close());

    let is_last = context.code.number(ScalarArgument::IsLast, Type::Bool);
    context.code.open_if(is_last);
    deliver(&mut context, stage, &thread, &tally);
    context.code.open_else();
    tally.leave(&mut context, thread.number);
    context.code.close();
    context.code.close();
    context.code.finish()
}

/// Combines a finished total into its cell of the target.
fn deliver(context: &mut Context, stage: usize, thread: &Thread, tally: &Tally) {
    let reduction = &context.graph.stages[stage].reductions()[tally.position];
    let (mut point, mut tests) = (Vec::new(), Vec::new());
    for (axis, &[place, _]) in thread.places.iter().enumerate() {
        let [start, _] = context.bounds(Area::Slab, axis);
        point.push(context.code.add(start, place));
        if reduction.kept_axes()[axis] {
            tests.push(context.in_area(Area::Region(stage), axis, point[axis]));
        }
    }
    let in_region = context.code.all(tests);
    context.code.open_if(in_region);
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
    let (old, total) = (context.code.load_cell(address), tally.get(context));
    let mut new = tally.reducer.finish(&mut context.code, total, old);
    if let Some(distance) = reduction.remainder.map(|node| context.uniform(node)) {
        cell[0] = context.code.add(cell[0], distance);
        let further = context.address(memory, reduction.version.grid, &cell, Offset::ZERO);
        let is_kept = context.code.compare(Op::Ne, distance, 0);
        let old_remainder = context.code.load(further, 1, is_kept)[0];
        let [rounded, remainder] = tally.reducer.finish_with_remainder(&mut context.code, total, [old, old_remainder]);
        context.code.open_if(is_kept);
        context.code.store(further, &[remainder]);
        context.code.close();
        new = context.code.select(is_kept, rounded, new);
    }
    context.code.store(address, &[new]);
    context.code.close();
}
