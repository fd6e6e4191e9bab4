//! Refuses the reads and writes that are outside a grid whatever its shape. The runtime checks the rest, and
//! all that a condition on indices or host values guards.
//!
//! Without a rule on `u`, `forall i in u { v = u[i - 1]; }` is refused, and the same over `u.interior(1)` is not.

use super::Lowerer;
use super::regions::{Loop, Write};
use super::subscripts::Access;
use crate::error::{Fallible, Source, counted, each};
use crate::limits;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use stencil_ir::{Face, GridId, Reach, Read, Rule, Subscript};

const LOW: usize = 0;
const HIGH: usize = 1;

/// How far an access goes past the region, toward a side of its grid that no rule covers.
#[derive(Clone, Copy)]
struct Overhang<'a> {
    grid: GridId,
    /// The axis of the grid.
    position: usize,
    /// The axis of the loop.
    axis: usize,
    side: usize,
    cells: i64,
    /// The left of the assignment, if the access is a write.
    written: Option<Source<'a>>,
}

impl<'a> Lowerer<'a, '_> {
    pub(super) fn check_fixed_subscripts(&mut self, access: &Access, is_write: bool) -> Fallible<()> {
        if self.is_guarded() {
            return Ok(());
        }
        let grid = &self.builder.graph().grids[access.grid.0];
        for (subscript, rules) in access.subscripts.iter().zip(&grid.rules) {
            if let Some(Subscript::At(position)) = *subscript
                && let Some(index @ ..0) = self.known_integer(position.into())
                && (is_write || rules[LOW] == Rule::None)
            {
                let message = format!("index {index} is outside `{}`", self.name_of(access.grid));
                return self.errors.refuse(access.source, message, "the last cell of `n` is `n - 1`");
            }
        }
        Ok(())
    }

    pub(super) fn check_bounds(&mut self, looped: &Loop<'a>) -> Fallible<()> {
        let overhangs = self.overhangs(looped)?;
        let is_empty = looped.region.iter().any(|span| {
            let ends = [span.start, span.end].map(|end| self.known_integer(end.into()));
            matches!(ends, [Some(start), Some(end)] if start >= end)
        });
        let mut worst: BTreeMap<GridId, (i64, Overhang)> = BTreeMap::new();
        for overhang in overhangs.iter().filter(|_| !is_empty) {
            let outside = self.margin(looped, overhang).map_or(0, |margin| overhang.cells.saturating_sub(margin));
            if outside > worst.get(&overhang.grid).map_or(0, |(cells, _)| *cells) {
                worst.insert(overhang.grid, (outside, *overhang));
            }
        }
        let width = overhangs.iter().map(|overhang| overhang.cells).max().unwrap_or(0);
        each(worst.into_values().map(|(outside, overhang)| self.refuse_overhang(looped, &overhang, outside, width)))
    }

    fn overhangs(&mut self, looped: &Loop<'a>) -> Fallible<Vec<Overhang<'a>>> {
        let graph = self.builder.graph();
        let mut overhangs = Vec::new();
        for Write { access, values, is_guarded, .. } in &looped.writes {
            let values = || values.iter().copied();
            let access_of = |(read, reach): (&Read, Reach)| {
                let subscripts: Vec<_> = read.subscripts.iter().copied().map(Some).collect();
                (graph.grids[read.grid.0].first_component, subscripts, reach, None)
            };
            let write = (access.grid, access.subscripts.clone(), Reach::default(), Some(access.source));
            let mut everything = graph.nodes.reads(values()).map(access_of).chain([write.clone()]);
            let is_far = |(.., cells): (_, _, _, i64)| cells > limits::REACH;
            if everything.any(|(_, subscripts, reach, _)| distances(&subscripts, reach).any(is_far)) {
                let message = format!("this assignment reaches more than {} cells", limits::REACH);
                return self.errors.refuse(access.source, message, "pass a longer distance as a host value");
            }
            let is_lent = |(read, _): &(&Read, Reach)| self.builder.scratch().iter().all(|it| it.grid != read.grid);
            let reads = graph.nodes.unguarded_reads(values()).filter(is_lent).map(access_of);
            for (grid, subscripts, reach, written) in (!is_guarded).then_some(write).into_iter().chain(reads) {
                for (position, axis, side, cells) in distances(&subscripts, reach) {
                    if written.is_some() || graph.grids[grid.0].rules[position][side] == Rule::None {
                        overhangs.push(Overhang { grid, position, axis, side, cells, written });
                    }
                }
            }
        }
        Ok(overhangs)
    }

    /// The cells between the region and the side of the grid, if that is known.
    fn margin(&self, looped: &Loop, overhang: &Overhang) -> Option<i64> {
        let &Overhang { grid, position, axis, side, .. } = overhang;
        self.builder.graph().margin(looped.region[axis], Face { grid, axis: position, side })
    }

    fn refuse_overhang(&mut self, looped: &Loop, overhang: &Overhang, outside: i64, width: i64) -> Fallible<()> {
        let name = self.name_of(overhang.grid);
        let cells = counted(outside as usize, "cell", "cells");
        let place = format!("{cells} {} of `{name}`", ["before the start", "past the end"][overhang.side]);
        let narrower = match looped.same_shape.first() {
            Some(over) => format!("loop over `{}.interior({width})`", self.name_of(*over)),
            None => format!("start the range at {}", overhang.cells),
        };
        let axis = overhang.position;
        if let Some(left) = overhang.written {
            return self.errors.refuse(left, format!("this writes {place}, along axis {axis}"), narrower);
        }
        let mut help = format!("{narrower}, or give `{name}` a rule such as `#[boundary(clamp)]`");
        if let [over, others @ ..] = &looped.same_shape[..]
            && others.contains(&overhang.grid)
        {
            let (over, indices) = (self.name_of(*over), &looped.indices);
            help = format!(
                "a bare `{name}` has the shape of `{over}`: if it is larger, as on a staggered grid, write \
                 `{name}[{indices}]`; otherwise {help}"
            );
        }
        self.errors.refuse(farthest_read(looped, overhang), format!("this reads {place}, along axis {axis}"), help)
    }
}

/// For each side of each subscript that follows an index: its position, the loop's axis, the side and the distance.
fn distances(subscripts: &[Option<Subscript>], reach: Reach) -> impl Iterator<Item = (usize, usize, usize, i64)> {
    let along = subscripts.iter().enumerate().filter_map(|(position, subscript)| match *subscript {
        Some(Subscript::Along { axis, offset }) => Some((position, axis, offset)),
        _ => None,
    });
    along.flat_map(move |(position, axis, offset)| {
        [(LOW, -(reach.low[axis] + offset)), (HIGH, reach.high[axis] + offset)]
            .map(|(side, cells)| (position, axis, side, cells.into()))
    })
}

/// The read of the grid that, as written, goes farthest toward the overhang's side.
fn farthest_read<'a>(looped: &Loop<'a>, overhang: &Overhang) -> Source<'a> {
    let distance = |access: &&Access| match (*access.subscripts.get(overhang.position)?)? {
        Subscript::Along { offset, .. } => Some(if overhang.side == LOW { -offset } else { offset }),
        Subscript::At(_) => None,
    };
    let reads = looped.reads.iter().filter(|access| access.grid == overhang.grid);
    reads.min_by_key(|access| Reverse(distance(access))).unwrap_or(&looped.writes[0].access).source
}
