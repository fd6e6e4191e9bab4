//! A stage with reductions, and the kernels that fold the parts of its totals; see [`partials`].
//!
//! `rows[i] += u[i, j]` becomes, for a thread of the team for `i`:
//!
//! ```text
//! for j in its batches { total takes u[i, j], u[i, j + workers], .. }
//! the team merges its totals
//! if it is the first { if the row has one team { rows[i] = total and rows[i], rounded } else { store the part } }
//! ```

use super::builder::{Builder, Lowered};
use super::context::Context;
use super::plain;
use super::tally::{Merging, Tally};
use crate::gpu::kernel::{Address, Coordinate, Operand};
use crate::gpu::schedule::partials::{self, SLOTS};
use crate::gpu::schedule::{Area, ArgumentKind, Count, Level, Pass, ScalarArgument};
use stencil_ir::{Arithmetic, Frozen, Layout, MAX_RANK, Offset, Op, Target, Type};

/// A long batch would be mostly empty on a short axis, which takes one of so many points instead.
const SHORT_BATCH: usize = 4;

/// A thread's place among the [`partials::Teams`].
struct Worker {
    /// The number of its total, and whether there is one with that.
    total: Operand,
    has_total: Operand,
    /// The number of its team among those of the total.
    part: Operand,
    /// Its own among the workers of the total.
    number: Operand,
    is_first: Operand,
    team: Merging,
}

fn count(code: &mut Builder, count: Count) -> Operand {
    let ty = if count == Count::Totals { Type::I64 } else { Type::I32 };
    code.number(ScalarArgument::Reducing(count), ty)
}

/// The quotient and the remainder.
fn divided(code: &mut Builder, number: Operand, divisor: Operand) -> [Operand; 2] {
    [Op::Div, Op::Rem].map(|op| code.index(op, number, divisor))
}

impl Worker {
    /// Neighbouring threads read neighbouring cells, which belong to one total or else to consecutive ones.
    fn new(code: &mut Builder, neighbours_share: bool) -> Worker {
        let [thread, block, threads] =
            [Coordinate::Thread, Coordinate::Block, Coordinate::BlockSize].map(|of| code.coordinate(of, 0));
        let [members, teams, groups, totals, rounds] =
            [Count::Members, Count::Teams, Count::Groups, Count::Totals, Count::TeamRounds].map(|it| count(code, it));
        let [slow, fast] = divided(code, thread, if neighbours_share { members } else { teams });
        let [team, member] = if neighbours_share { [slow, fast] } else { [fast, slow] };
        let [part, group] = divided(code, block, groups);
        let group = code.cast(Type::I64, group);
        let total = code.mul_add(group, teams, team);
        Worker {
            total,
            has_total: code.compare(Op::Lt, total, totals),
            part,
            number: code.mul_add(part, members, member),
            is_first: code.compare(Op::Eq, member, 0),
            team: Merging { place: code.mul_add(member, teams, team), threads, teams, rounds },
        }
    }

    /// The first point of the slab that has a term for its total.
    fn first_point(&self, context: &mut Context, rank: usize, kept: [bool; MAX_RANK]) -> Vec<Operand> {
        let slab = Vec::from_iter((0..rank).map(|axis| context.bounds(Area::Slab, axis)));
        let (axes, code) = (Vec::from_iter((0..rank).filter(|&axis| kept[axis])), &mut context.code);
        let lengths = Vec::from_iter(axes.iter().map(|&axis| code.index(Op::Sub, slab[axis][1], slab[axis][0])));
        let mut point = Vec::from_iter(slab.iter().map(|&[start, _]| start));
        for (&axis, place) in axes.iter().zip(code.unravelled(self.total, axes.len(), |_, axis| lengths[axis])) {
            point[axis] = code.add(point[axis], place);
        }
        point
    }

    /// Merges the totals of its team. If that `may_finish` and is the only one, it delivers, and else leaves a part.
    fn conclude(&self, context: &mut Context, stage: usize, tally: &Tally, may_finish: bool) {
        let code = &mut context.code;
        tally.merge_teams(code, self.team);
        let (holds_total, parts) = (code.all([self.is_first, self.has_total]), count(code, Count::Parts));
        code.open_if(holds_total);
        if may_finish {
            let is_last = code.compare(Op::Eq, parts, 1);
            code.open_if(is_last);
            self.deliver(context, stage, tally);
            context.code.open_else();
        }
        let code = &mut context.code;
        let number = code.mul_add(self.total, parts, self.part);
        let part = tally.part(code, Level::Made, number);
        tally.store(code, part, 1);
        (0..1 + usize::from(may_finish)).for_each(|_| code.close());
    }

    /// Combines a finished total into its cell of the target, or into the ledger.
    fn deliver(&self, context: &mut Context, stage: usize, tally: &Tally) {
        let (rank, reduction) =
            (context.graph.stages[stage].rank(), &context.graph.stages[stage].reductions()[tally.position]);
        let (grid, kept) = (reduction.version.grid, reduction.kept_axes());
        let point = self.first_point(context, rank, kept);
        let axes = (0..rank).filter(|&axis| kept[axis]);
        let tests = Vec::from_iter(axes.map(|axis| context.in_area(Area::Region(stage), axis, point[axis])));
        let in_region = context.code.all(tests);
        context.code.open_if(in_region);
        let index = |target: &Target| match *target {
            Target::Along { axis, scale, offset } => {
                let offset = context.uniform(offset);
                context.code.mul_add(point[axis], scale, offset)
            }
            Target::At(position) => context.uniform(position),
        };
        let cell: Vec<Operand> = reduction.target.iter().map(index).collect();
        if let Some(entry) = reduction.ledger.map(|node| context.uniform(node)) {
            let has_ledger = context.code.compare(Op::Ne, entry, 0);
            context.code.open_if(has_ledger);
            let number = reduction.ledger_axes().fold(0.into(), |number, axis| {
                let extent = context.extent(grid, axis);
                context.code.mul_add(number, extent, cell[axis])
            });
            let code = &mut context.code;
            let memory = code.buffer(ArgumentKind::Output(reduction.version), tally.accumulator.word_type());
            let index = code.mul_add(number, tally.accumulator.words() as i32, entry);
            tally.merge(code, Address { memory, index, offset: 0 }, 1);
            tally.store(code, Address { memory, index, offset: 0 }, 1);
            code.open_else();
        }
        // A sum of floats sees the buffer as words, since the ledger is in it too.
        let (ty, word) = (context.graph.grids[grid.0].ty, tally.accumulator.word_type());
        let memory = context.code.buffer(ArgumentKind::Output(reduction.version), word);
        let (address, code) = (context.address(memory, grid, &cell, Offset::ZERO), &mut context.code);
        let recast =
            |code: &mut Builder, to, number| if ty == word { number } else { code.apply(Op::BitCast(to), &[number]) };
        let (old, total) = (code.load_cell(address), tally.get(code));
        let new = code.keeping_subnormals(|code| {
            let old = recast(code, ty, old);
            let new = tally.accumulator.finish(code, &total, old);
            recast(code, word, new)
        });
        code.store(address, &[new]);
        (0..1 + usize::from(reduction.ledger.is_some())).for_each(|_| code.close());
    }
}

/// The stage's own kernel, whose threads visit so many points in a `batch`.
pub(super) fn kernel(graph: &Frozen, layouts: &[Layout], pass: &Pass, batch: usize) -> Lowered {
    let (position, mut context) = (pass.stages.start, Context::untiled(graph, layouts, pass));
    let stage = &graph.stages[position];
    let (rank, kept) = (stage.rank(), partials::kept_axes(stage));
    let worker = Worker::new(&mut context.code, !kept[rank - 1]);
    let tallies = Tally::all(&mut context, position, 0..stage.reductions().len(), SLOTS);

    let axes = Vec::from_iter((0..rank).filter(|&axis| !kept[axis]));
    let steps = Vec::from_iter(axes.iter().map(|&axis| count(&mut context.code, Count::Workers(axis))));
    let places = context.code.unravelled(worker.number, axes.len(), |_, axis| steps[axis]);
    let has_place = context.code.compare(Op::Lt, places[0], steps[0]);
    let has_terms = context.code.all([worker.has_total, has_place]);
    context.code.open_if(has_terms);
    let (mut point, along) = (worker.first_point(&mut context, rank, kept), axes[axes.len() - 1]);
    for ((&axis, &step), place) in axes.iter().zip(&steps).zip(places) {
        let ([_, end], code) = (context.bounds(Area::Slab, axis), &mut context.code);
        let (first, step) =
            (code.add(point[axis], place), code.index(Op::Mul, step, if axis == along { batch as i32 } else { 1 }));
        point[axis] = code.open_loop(Type::I64, [first, end, step], 1);
    }
    let ([_, end], step) = (context.bounds(Area::Slab, along), steps[steps.len() - 1]);
    let left = context.code.index(Op::Sub, end, point[along]);
    let left = context.code.compare(Op::Min, left, i32::MAX);
    let line = Line { first: &point, axis: along, step, length: context.code.cast(Type::I32, left) };
    if batch > 2 * SHORT_BATCH {
        let reach = context.code.index(Op::Mul, step, SHORT_BATCH as i32);
        let is_short = context.code.compare(Op::Le, line.length, reach);
        context.code.open_if(is_short);
        line.visit(&mut context, position, &tallies, SHORT_BATCH);
        context.code.open_else();
        line.visit(&mut context, position, &tallies, batch);
        context.code.close();
    } else {
        line.visit(&mut context, position, &tallies, batch);
    }
    (0..=axes.len()).for_each(|_| context.code.close());

    for (tally, reduction) in tallies.iter().zip(stage.reductions()) {
        tally.end_terms(&mut context.code);
        if reduction.kept_axes().contains(&true) {
            worker.conclude(&mut context, position, tally, partials::may_finish_early(stage, tally.position));
            continue;
        }
        let code = &mut context.code;
        let (place, rounds) = (code.coordinate(Coordinate::Thread, 0), count(code, Count::BlockRounds));
        tally.leave_for_block(code, Merging { place, teams: 1.into(), rounds, ..worker.team });
    }
    context.code.finish()
}

/// The points that a worker has left along an axis: `first`, and each `step` further within a `length`.
struct Line<'a> {
    first: &'a [Operand],
    axis: usize,
    step: Operand,
    length: Operand,
}

impl Line<'_> {
    /// Visits a `batch` of them, and then adds their terms, so that their loads are on their way together.
    fn visit(&self, context: &mut Context, stage: usize, tallies: &[Tally], batch: usize) {
        let (nodes, reductions) = (&context.graph.nodes, context.graph.stages[stage].reductions());
        let mut terms = vec![Vec::new(); reductions.len()];
        for number in 0..batch as i32 {
            let code = &mut context.code;
            let nothing = reductions.iter().map(|it| Operand::Constant(it.reducer.identity(nodes.ty(it.value.node))));
            let slots = Vec::from_iter(nothing.map(|nothing| code.slot(nothing)));
            let (distance, mut point) = (code.index(Op::Mul, self.step, number), self.first.to_vec());
            let exists = if number == 0 { true.into() } else { code.compare(Op::Lt, distance, self.length) };
            code.open_if(exists);
            point[self.axis] = code.add(point[self.axis], distance);
            plain::visit(context, stage, &point, &|context, terms| {
                slots.iter().zip(terms).for_each(|(&slot, &term)| context.code.set(slot, term));
            });
            context.code.close();
            terms.iter_mut().zip(slots).for_each(|(terms, slot)| terms.push(context.code.get(slot)));
        }
        tallies.iter().zip(terms).for_each(|(tally, terms)| tally.add(&mut context.code, &terms));
    }
}

/// A kernel that folds for each of a stage's reductions.
pub(super) fn folds(graph: &Frozen, position: usize) -> impl Iterator<Item = Lowered> {
    (0..graph.stages[position].reductions().len()).map(move |reduction| fold(graph, position, reduction))
}

fn fold(graph: &Frozen, stage: usize, reduction: usize) -> Lowered {
    let mut context = Context::new(graph, &[], None);
    let tally = Tally::all(&mut context, stage, reduction..reduction + 1, SLOTS).remove(0);
    let code = &mut context.code;
    let worker = Worker::new(code, true);
    let [taken, parts, members] = [Count::Taken, Count::Parts, Count::Members].map(|it| count(code, it));
    let (end, step) = (code.select(worker.has_total, taken, 0.into()), code.index(Op::Mul, parts, members));
    let part = code.open_loop(Type::I32, [worker.number, end, step], 1);
    let number = code.mul_add(worker.total, taken, part);
    let first = tally.part(code, Level::Taken, number);
    tally.merge(code, first, 1);
    code.close();
    worker.conclude(&mut context, stage, &tally, true);
    context.code.finish()
}
