//! Conditions on indices, counters and host values, which keep reads and writes inside their grids.
//!
//! In `if k < n - 1 { v = q[k + 1]; }` the read is *guarded*: the host can tell, before the loop, the cells at which
//! its value is used, and checks only those. Engines compute both branches everywhere, so `q` gets `constant(0)` as a
//! stand-in for its missing rule. A guarded write has its region cut down to the grid.

use super::{Element, Graph, GridId, Node, NodeId, Nodes, Reach, Read, Requirement, Span, Subscript};
use crate::boundary::Rule;
use crate::number::{Op, Type, Value};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// One end of an axis of a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Face {
    pub grid: GridId,
    pub axis: usize,
    /// 0 for the low side, and 1 for the high one.
    pub side: usize,
}

impl Nodes {
    /// Whether the host may know a `bool` at some cells without any grid's data.
    pub fn is_guard(&self, condition: NodeId) -> bool {
        let (mut open, mut seen) = (vec![condition], BTreeSet::new());
        while let Some(node) = open.pop() {
            if self.ty(node) == Type::Bool && seen.insert(node) {
                if !self.reads_grids(node) {
                    return self.as_constant(condition).is_none();
                }
                open.extend(self[node].operands().iter().map(|operand| operand.node));
            }
        }
        false
    }

    /// The guard that chooses whether `node` uses its operand at `position`.
    pub fn guard_of(&self, node: NodeId, position: usize) -> Option<NodeId> {
        match &self[node] {
            Node::Apply(Op::Select, operands) if position > 0 => Some(operands[0].node).filter(|&it| self.is_guard(it)),
            _ => None,
        }
    }

    /// The [`reads`](Self::reads) of `roots`, at those of their shifts that no guard can turn off.
    pub fn unguarded_reads(&self, roots: impl IntoIterator<Item = Element>) -> impl Iterator<Item = (&Read, Reach)> {
        self.reads_in(self.footprint_through(roots, |node, position| self.guard_of(node, position).is_none()))
    }

    /// Each element of `roots` whose node `is_wanted`, with a `bool` that says at which cells its value is used.
    pub fn uses(&mut self, roots: &[Element], is_wanted: impl Fn(&Nodes, NodeId) -> bool) -> Vec<(Element, Element)> {
        let mut leading = BTreeSet::new();
        for node in self.footprint(roots.iter().copied()).into_keys().filter(|&node| !self.is_uniform(node)) {
            if is_wanted(self, node) || self[node].operands().iter().any(|operand| leading.contains(&operand.node)) {
                leading.insert(node);
            }
        }
        let [never, always] = [false, true].map(|truth| self.constant(Value::Bool(truth)));
        let leads = |element: &Element| leading.contains(&element.node);
        let mut open: BTreeMap<Element, Element> =
            roots.iter().copied().filter(leads).map(|root| (root, always)).collect();
        let mut found = Vec::new();
        while let Some((element, is_used)) = open.pop_last() {
            found.extend(is_wanted(self, element.node).then_some((element, is_used)));
            let (operands, chooses) =
                (self.operands(element), matches!(self[element.node], Node::Apply(Op::Select, _)));
            for (position, &operand) in operands.iter().enumerate().filter(|(_, operand)| leads(operand)) {
                // Choices and not `&`, so that the reads in a condition stay guarded by those before it.
                let is_taken = match position {
                    1 if chooses => self.apply(Op::Select, &[is_used, operands[0], never]),
                    2 if chooses => {
                        let fails = self.apply(Op::Not, &[operands[0]]);
                        self.apply(Op::Select, &[is_used, fails, never])
                    }
                    _ => is_used,
                };
                let known = *open.get(&operand).unwrap_or(&never);
                let is_known = known == is_taken || is_taken == always;
                let either = if is_known { is_taken } else { self.apply(Op::Select, &[known, always, is_taken]) };
                open.insert(operand, either);
            }
        }
        found.reverse();
        found
    }

    /// An extent, and what a uniform `i64` is short of it.
    fn short_of_extent(&self, node: NodeId) -> Option<(GridId, usize, i64)> {
        let (whole, short) = match &self[node] {
            Node::Apply(Op::Sub, operands) => (operands[0].node, self.as_constant(operands[1].node)?.as_i64()),
            _ => (node, 0),
        };
        if let Node::Extent(grid, axis) = self[whole] { Some((grid, axis, short)) } else { None }
    }
}

impl Graph {
    /// The cells between a region's `span` and a `face`, if they are the same in every call.
    pub fn margin(&self, span: Span, face: Face) -> Option<i64> {
        if face.side == 0 {
            return self.nodes.as_constant(span.start).map(Value::as_i64);
        }
        let (over, axis, margin) = self.nodes.short_of_extent(span.end)?;
        let [grid, like] = [face.grid, over].map(|grid| self.grids[grid.0].first_component);
        let is_alike = grid == like || self.requirements.contains(&Requirement::SameShape { grid, like });
        (axis == face.axis && is_alike).then_some(margin)
    }

    /// The faces without a rule that a guarded read may pass.
    pub fn faces_passed(&self) -> Vec<Face> {
        let mut faces = BTreeSet::new();
        for stage in &self.stages {
            // What is always checked shows what else is inside.
            let mut checked: HashMap<(Face, Subscript), i32> = HashMap::new();
            let own: Vec<Subscript> = Subscript::aligned(stage.rank()).collect();
            let written =
                stage.updates().iter().flat_map(|update| approaches(update.version.grid, &own, Reach::default()));
            let read = |(read, reach): (&Read, Reach)| approaches(read.grid, &read.subscripts, reach);
            for (way, cells) in self.nodes.unguarded_reads(stage.values()).flat_map(read).chain(written) {
                checked.entry(way).and_modify(|known| *known = cells.max(*known)).or_insert(cells);
            }
            for (way @ (face, from), cells) in self.nodes.reads(stage.values()).flat_map(read) {
                let margin = match from {
                    Subscript::Along { axis, .. } => self.margin(stage.region[axis], face),
                    Subscript::At(_) => None,
                };
                let is_inside = checked.get(&way) >= Some(&cells) || margin >= Some(cells.into());
                if !is_inside && self.grids[face.grid.0].rules[face.axis][face.side] == Rule::None {
                    faces.insert(face);
                }
            }
        }
        faces.into_iter().collect()
    }

    /// Gives each of the [`Graph::guarded_faces`] a rule. What that gives is never used.
    pub fn add_stand_in_rules(&mut self) {
        for Face { grid, axis, side } in std::mem::take(&mut self.guarded_faces) {
            let zero = self.nodes.constant(self.grids[grid.0].ty.of(0));
            self.grids[grid.0].rules[axis][side] = Rule::Constant(zero.node);
        }
    }
}

/// For each face of a grid: the index or the position that an access starts from, and how far it goes toward that face.
pub(super) fn approaches(grid: GridId, subscripts: &[Subscript], reach: Reach) -> Vec<((Face, Subscript), i32)> {
    let of_axis = |(own, &subscript): (usize, &Subscript)| {
        let (from, cells) = match subscript {
            Subscript::Along { axis, offset } => {
                (Subscript::Along { axis, offset: 0 }, [-(reach.low[axis] + offset), reach.high[axis] + offset])
            }
            Subscript::At(_) => (subscript, [0; 2]),
        };
        [0, 1].map(|side| ((Face { grid, axis: own, side }, from), cells[side]))
    };
    subscripts.iter().enumerate().flat_map(of_axis).collect()
}
