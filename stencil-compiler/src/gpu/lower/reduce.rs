//! A stage with reductions, in a kernel without tiles; see [`partials`].
//!
//! `rows[i] += u[i, j]` becomes, for a thread of the team for `i`:
//!
//! ```text
//! for j in its batches { total takes u[i, j], u[i, j + workers], .. }
//! the totals are folded
//! ```

use super::builder::{Builder, Lowered};
use super::context::Context;
use super::fold::{self, Team};
use super::line::Line;
use super::tally::{Merging, Tally};
use crate::gpu::kernel::{Coordinate, Dialect, Operand};
use crate::gpu::schedule::{Area, Count, Pass, ScalarArgument, partials};
use stencil_ir::{Frozen, Layout, MAX_RANK, Op, Type};

/// A long batch would be mostly empty on a short axis, which takes one of so many points instead.
const SHORT_BATCH: usize = 4;

fn count(code: &mut Builder, count: Count) -> Operand {
    let ty = if count == Count::Totals { Type::I64 } else { Type::I32 };
    code.number(ScalarArgument::Reducing(count), ty)
}

/// Neighbouring threads read neighbouring cells, which belong to one total or else to consecutive ones.
fn team(code: &mut Builder, neighbours_share: bool) -> Team {
    let [thread, block, threads] =
        [Coordinate::Thread, Coordinate::Block, Coordinate::BlockSize].map(|of| code.coordinate(of, 0));
    let [members, teams, groups, totals, rounds] =
        [Count::Members, Count::Teams, Count::Groups, Count::Totals, Count::TeamRounds].map(|it| count(code, it));
    let [slow, fast] = code.divided(thread, if neighbours_share { members } else { teams });
    let [team, member] = if neighbours_share { [slow, fast] } else { [fast, slow] };
    let [part, group] = code.divided(block, groups);
    let group = code.cast(Type::I64, group);
    let total = code.mul_add(group, teams, team);
    let merging = Merging { place: code.mul_add(member, teams, team), threads, teams, rounds };
    Team {
        total,
        totals,
        has_total: code.compare(Op::Lt, total, totals),
        group,
        groups,
        part,
        member,
        members,
        merging,
    }
}

/// The first point of the slab that has a term for the `total` with this number.
fn first_point(context: &mut Context, total: Operand, rank: usize, kept: [bool; MAX_RANK]) -> Vec<Operand> {
    let slab = Vec::from_iter((0..rank).map(|axis| context.bounds(Area::Slab, axis)));
    let (axes, code) = (Vec::from_iter((0..rank).filter(|&axis| kept[axis])), &mut context.code);
    // An empty slab has no lengths to divide by.
    let lengths = axes.iter().map(|&axis| code.index(Op::Sub, slab[axis][1], slab[axis][0])).collect::<Vec<_>>();
    let mut point = Vec::from_iter(slab.iter().map(|&[start, _]| start));
    let places = code.unravelled(total, axes.len(), |code, axis| code.compare(Op::Max, lengths[axis], 1));
    for (&axis, place) in axes.iter().zip(places) {
        point[axis] = code.add(point[axis], place);
    }
    point
}

/// Its threads visit so many points in a `batch`.
pub(super) fn kernel(graph: &Frozen, layouts: &[Layout], pass: &Pass, batch: usize, dialect: Dialect) -> Lowered {
    let (position, mut context) = (pass.stages.start, Context::untiled(graph, layouts, pass));
    let stage = &graph.stages[position];
    let (rank, kept) = (stage.rank(), partials::kept_axes(stage));
    let code = &mut context.code;
    let [thread, threads] = [Coordinate::Thread, Coordinate::BlockSize].map(|of| code.coordinate(of, 0));
    let rounds = count(code, Count::BlockRounds);
    let block = Team::of_block(code, thread, threads, rounds);
    let team = if kept.contains(&true) { team(code, !kept[rank - 1]) } else { block };
    let (worker, visits) = (code.mul_add(team.part, team.members, team.member), count(code, Count::Visits));
    let visits = code.compare(Op::Ne, visits, 0);
    let tallies = Tally::all(&mut context, pass.stages.clone());
    let locate = |context: &mut Context| first_point(context, team.total, rank, kept);

    let axes = Vec::from_iter((0..rank).filter(|&axis| !kept[axis]));
    let steps = Vec::from_iter(axes.iter().map(|&axis| count(&mut context.code, Count::Workers(axis))));
    let places = context.code.unravelled(worker, axes.len(), |_, axis| steps[axis]);
    let has_place = context.code.compare(Op::Lt, places[0], steps[0]);
    let has_terms = context.code.all([visits, team.has_total, has_place]);
    context.code.open_if(has_terms);
    let (mut point, along) = (locate(&mut context), axes[axes.len() - 1]);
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
    let visit = |context: &mut Context, batch: usize| {
        let terms = line.terms(context, position, batch);
        tallies.iter().zip(terms).for_each(|(tally, terms)| tally.add(&mut context.code, &terms));
    };
    if batch > 2 * SHORT_BATCH {
        let reach = context.code.index(Op::Mul, step, SHORT_BATCH as i32);
        let is_short = context.code.compare(Op::Le, line.length, reach);
        context.code.open_if(is_short);
        visit(&mut context, SHORT_BATCH);
        context.code.open_else();
        visit(&mut context, batch);
        context.code.close();
    } else {
        visit(&mut context, batch);
    }
    (0..=axes.len()).for_each(|_| context.code.close());

    fold::conclude(&mut context, pass, &tallies, dialect, block, Some((team, &locate)));
    context.code.finish()
}
