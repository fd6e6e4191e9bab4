//! The grids that a kernel with tiles loads row by row.
//!
//! In a loop over `(s, z, x)` those are `u[s, z, x]`, but also `m[z, x]` and `past[t, s, z, x]`.

use super::Axes;
use stencil_ir::{Cells, Graph, GridId, Layout, MAX_RANK, NodeId, Read, Rule, Subscript, Version};

/// A version as a loop sees it. Its methods take the loop's axes, of which it may lack some.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Source {
    pub version: Version,
    /// The name whose rules apply.
    pub name: GridId,
    subscripts: [Option<Subscript>; MAX_RANK],
}

impl Source {
    /// A version with the axes of a loop of this `rank`.
    pub fn aligned(version: Version, name: GridId, rank: usize) -> Source {
        Source { version, name, subscripts: std::array::from_fn(|axis| Subscript::aligned(rank).nth(axis)) }
    }

    /// That of `read`, if its rows are the loop's, and it changes as a block goes on. Else a thread loads it only once.
    pub fn of(graph: &Graph, read: &Read, axes: Axes) -> Option<Source> {
        let subscripts = std::array::from_fn(|own| read.subscripts.get(own).copied());
        let source = Source { version: read.version, name: read.grid, subscripts };
        let followed = Vec::from_iter(read.subscripts.iter().filter(|subscript| subscript.position().is_none()));
        let in_order = Subscript::aligned(axes.rank()).filter(|subscript| followed.contains(&subscript));
        let mut with_rules = read.subscripts.iter().zip(&graph.grids[read.grid.0].rules);
        let streams = in_order.eq(followed.iter().copied().copied())
            && source.own_axis(axes.x) == Some(read.subscripts.len() - 1)
            && axes.z.is_none_or(|z| source.own_axis(z).is_some())
            && with_rules.all(|(at, sides)| at.position().is_none() || !sides.iter().any(|it| it.changes_value()));
        streams.then_some(source)
    }

    /// One for each axis of its grid.
    pub fn subscripts(self) -> impl Iterator<Item = Subscript> {
        self.subscripts.into_iter().flatten()
    }

    /// The axis of its grid that follows `axis`.
    pub fn own_axis(self, axis: usize) -> Option<usize> {
        self.subscripts().position(|subscript| subscript == Subscript::Along { axis, offset: 0 })
    }

    pub fn rules(self, graph: &Graph, axis: usize) -> [Rule<NodeId>; 2] {
        self.own_axis(axis).map_or([Rule::None; 2], |own| graph.grids[self.name.0].rules[own])
    }

    /// It has no end along an axis that it lacks.
    pub fn length(self, layouts: &[Layout], axis: usize) -> usize {
        self.own_axis(axis).map_or(usize::MAX, |own| layouts[self.version.grid.0].shape()[own])
    }

    /// Those of `cells` at which it needs no rule.
    pub fn within(self, layouts: &[Layout], cells: &Cells) -> Cells {
        let all = (0..cells.rank()).map(|axis| 0..self.length(layouts, axis).try_into().unwrap_or(i64::MAX));
        cells.intersection(&all.collect())
    }

    /// Whether a loop over this `shape` reads each of its cells at many points, and so finds it in a cache.
    pub fn is_broadcast(self, shape: &[usize]) -> bool {
        shape.iter().enumerate().any(|(axis, &length)| length > 1 && self.own_axis(axis).is_none())
    }

    /// Whether it is all zero bits outside its grid along `axis`, as a load that is not made is.
    pub fn is_zero_outside(self, graph: &Graph, axis: usize) -> bool {
        let is_zero = |rule: &Rule<NodeId>| matches!(*rule, Rule::Constant(number) if graph.nodes.as_constant(number).is_some_and(|it| it.bits() == 0));
        let mut all = graph.grids[self.name.0].rules.iter().flatten();
        self.rules(graph, axis).iter().all(|rule| is_zero(rule) || *rule == Rule::None)
            && all.all(|rule| is_zero(rule) || !rule.changes_value())
    }

    /// Whether its rules along `x`, the last axis, treat all the cells of an aligned access of this length alike.
    pub fn keeps_accesses_whole(self, (graph, layouts): (&Graph, &[Layout]), x: usize, cells: usize) -> bool {
        self.length(layouts, x).is_multiple_of(cells)
            && (self.is_zero_outside(graph, x) || self.rules(graph, x)[0] == Rule::Periodic)
    }
}
