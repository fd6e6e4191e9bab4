//! Values that are shifted across the seam of a periodic grid.

use super::Lowerer;
use super::regions::{Loop, Write};
use crate::error::{Fallible, Reported, line};
use std::collections::HashSet;
use stencil_ir::{Element, Face, Node, NodeId, Op, Reach, Requirement, Rule, Subscript};

impl<'a> Lowerer<'a, '_> {
    /// Refuses a value that uses an index as a number and is read across a periodic seam. At `i` = 0, `x[i - 1]`
    /// could be its formula at -1 or at `n - 1`.
    pub(super) fn check_seams(&mut self, looped: &Loop<'a>) -> Fallible<()> {
        if looped.shifts.is_empty() {
            return Ok(());
        }
        for Write { access, values, .. } in &looped.writes {
            let graph = self.builder.graph();
            let reads = graph.nodes.reads(values.iter().copied());
            let reads = reads.map(|(read, _)| (read.grid, read.subscripts.iter().copied().map(Some).collect()));
            let mut seams: Vec<(usize, Face)> = Vec::new();
            for (grid, subscripts) in reads.chain([(access.grid, access.subscripts.clone())]) {
                for (own, subscript) in subscripts.into_iter().enumerate() {
                    if let Some(Subscript::Along { axis, .. }) = subscript
                        && graph.grids[grid.0].rules[own][0] == Rule::Periodic
                        && seams.iter().all(|&(known, _)| known != axis)
                    {
                        seams.push((axis, Face { grid, axis: own, side: 0 }));
                    }
                }
            }
            seams.into_iter().try_for_each(|(axis, seam)| self.check_seam(looped, values, axis, seam))?;
        }
        Ok(())
    }

    /// The loop's `axis` follows the periodic axis of the face `seam`.
    fn check_seam(&mut self, looped: &Loop<'a>, values: &[Element], axis: usize, seam: Face) -> Fallible<()> {
        let (reach, span) = (self.reach_of_index(values, axis), looped.region[axis]);
        let sides = [-reach.low[axis], reach.high[axis]].into_iter().enumerate();
        for (side, cells) in sides.filter(|&(_, cells)| cells > 0) {
            let is_moved = |(moved, _): &&(Vec<Element>, _)| self.reach_of_index(moved, axis) != Reach::default();
            let &(_, at) = looped.shifts.iter().find(is_moved).or(looped.shifts.first()).ok_or(Reported)?;
            let name = self.name_of(seam.grid);
            let problem = format!("uses an index as a number, and is read across the periodic seam of `{name}`");
            let help =
                "give its `let` the rule `#[boundary(periodic)]`, or `#[boundary(extend)]` to count on past the seam";
            match self.builder.graph().margin(span, Face { side, ..seam }) {
                Some(margin) if margin >= cells.into() => {}
                Some(_) => return self.errors.refuse(at, format!("this value {problem}"), help),
                None => {
                    let (extent, cells) = (self.nodes().extent(seam.grid, seam.axis), self.integer(cells.into()));
                    let (nodes, start, end) = (self.nodes(), span.start.into(), span.end.into());
                    let margin = if side == 0 { start } else { nodes.apply(Op::Sub, &[extent, end]) };
                    let tests = [[cells, margin], [end, start]].map(|pair| nodes.apply(Op::Le, &pair));
                    let condition = nodes.apply(Op::Or, &tests).node;
                    let message = format!("the value on line {} {problem}; {help}", line(at));
                    self.builder.require(Requirement::Holds { condition, message });
                }
            }
        }
        Ok(())
    }

    /// The shifts at which `values` use the index of `axis` as a number, unless a condition on it guards them.
    fn reach_of_index(&self, values: &[Element], axis: usize) -> Reach {
        let nodes = &self.builder.graph().nodes;
        // A grid's own rules apply to a subscript, whatever is added to its index.
        let gathers = nodes.gathers(values.iter().copied());
        let (mut open, mut sums) = (Vec::from_iter(gathers.map(|(_, node)| node)), HashSet::new());
        while let Some(node) = open.pop() {
            if sums.insert(node) {
                let is_sum = |node: &NodeId| matches!(nodes[*node], Node::Apply(Op::Add | Op::Sub | Op::Group, _));
                open.extend(nodes[node].operands().iter().map(|operand| operand.node).filter(is_sum));
            }
        }
        let is_plain = |node: &NodeId| !self.extended.contains(node);
        let roots = values.iter().copied().filter(|it| is_plain(&it.node));
        let footprint = nodes.footprint_through(roots, |node, position| {
            let operand = nodes[node].operands()[position].node;
            let is_subscript = sums.contains(&node) && nodes.is_affine(operand);
            let is_guarded = nodes.guard_of(node, position).is_some_and(|guard| nodes.varies_along(guard, axis));
            is_plain(&operand) && !is_subscript && !is_guarded
        });
        let index = footprint.into_iter().find(|&(node, _)| nodes[node] == Node::Index(axis));
        index.map_or(Reach::default(), |(_, reach)| reach)
    }
}
