//! Walks from some roots to all that they are computed from.

use super::{Element, Gather, Interpolation, MAX_RANK, Node, NodeId, Nodes, Offset, Reach, Read, Version};
use crate::number::Op;
use std::collections::{BTreeMap, BTreeSet};

impl Nodes {
    /// Whether an integer node is built from indices and uniform numbers by sums, products with a
    /// uniform, and a division by one. Its extremes over a box are then at the corners.
    pub fn is_affine(&self, id: NodeId) -> bool {
        let varies = |operand: &Element| !self.is_uniform(operand.node);
        let mut is_divided = false;
        let mut indices = BTreeSet::new();
        let is_linear =
            self.elements([id.into()]).into_iter().filter(varies).all(|element| match &self[element.node] {
                Node::Index(axis) => {
                    indices.insert(*axis);
                    true
                }
                Node::Apply(Op::Group | Op::Neg | Op::Add | Op::Sub, _) => true,
                Node::Apply(Op::Mul, operands) => !operands.iter().all(varies),
                Node::Apply(Op::DivEuclid | Op::Div, operands) => {
                    is_divided = true;
                    !varies(&operands[1])
                }
                _ => false,
            });
        // `i - 2 * (i / 2)` goes up and down; an index that occurs once cannot.
        is_linear && (!is_divided || self.paths_to_indices(id) == indices.len())
    }

    fn paths_to_indices(&self, id: NodeId) -> usize {
        let mut paths: BTreeMap<NodeId, usize> = BTreeMap::new();
        for node in self.footprint([id.into()]).into_keys().filter(|&node| !self.is_uniform(node)) {
            let below = self[node].operands().iter().filter_map(|operand| paths.get(&operand.node).copied());
            paths.insert(node, below.fold(0, usize::saturating_add).max(1));
        }
        paths.get(&id).copied().unwrap_or(0)
    }

    /// The nodes that `roots` are computed from, each with the box of shifts at which it is needed.
    /// Uniform nodes are listed, but not entered.
    pub fn footprint(&self, roots: impl IntoIterator<Item = Element>) -> BTreeMap<NodeId, Reach> {
        self.footprint_through(roots, |_, _| true)
    }

    /// The same, by way of just the operands that the walk `enters`, given a node and an operand's position.
    pub fn footprint_through(
        &self,
        roots: impl IntoIterator<Item = Element>,
        enters: impl Fn(NodeId, usize) -> bool,
    ) -> BTreeMap<NodeId, Reach> {
        let widen = |boxes: &mut BTreeMap<NodeId, Reach>, node: NodeId, mut reach: Reach| {
            for axis in (0..MAX_RANK).filter(|&axis| !self.varies_along(node, axis)) {
                (reach.low[axis], reach.high[axis]) = (0, 0);
            }
            boxes.entry(node).and_modify(|known| *known = known.union(reach)).or_insert(reach);
        };
        let (mut open, mut done) = (BTreeMap::new(), BTreeMap::new());
        for root in roots {
            widen(&mut open, root.node, Reach::at(root.shift));
        }
        while let Some((node, reach)) = open.pop_last() {
            done.insert(node, reach);
            if !self.is_uniform(node) {
                for (_, operand) in self[node].operands().iter().enumerate().filter(|&(at, _)| enters(node, at)) {
                    widen(&mut open, operand.node, reach.shifted(operand.shift));
                }
            }
        }
        done
    }

    /// The reads in the [`footprint`](Self::footprint) of `roots`.
    pub fn reads(&self, roots: impl IntoIterator<Item = Element>) -> impl Iterator<Item = (&Read, Reach)> {
        self.reads_in(self.footprint(roots))
    }

    pub(super) fn reads_in(&self, footprint: BTreeMap<NodeId, Reach>) -> impl Iterator<Item = (&Read, Reach)> {
        footprint.into_iter().filter_map(|(node, reach)| match &self[node] {
            Node::Read(read) => Some((read, reach)),
            _ => None,
        })
    }

    /// The gathers in the [`footprint`](Self::footprint) of `roots`, each with its node.
    pub fn gathers(&self, roots: impl IntoIterator<Item = Element>) -> impl Iterator<Item = (Gather, NodeId)> {
        self.footprint(roots).into_keys().filter_map(|node| match self[node] {
            Node::Gather(gather, _) => Some((gather, node)),
            _ => None,
        })
    }

    /// The versions that `roots` read in any way.
    pub fn versions(&self, roots: impl IntoIterator<Item = Element>) -> impl Iterator<Item = Version> {
        self.footprint(roots).into_keys().filter_map(|node| match self[node] {
            Node::Read(Read { version, .. })
            | Node::Gather(Gather { version, .. }, _)
            | Node::Interpolate(Interpolation { version, .. }, _) => Some(version),
            _ => None,
        })
    }

    /// Every element that one cell of `roots` needs, operands first. Uniform nodes are listed,
    /// but not entered.
    pub fn elements(&self, roots: impl IntoIterator<Item = Element>) -> BTreeSet<Element> {
        let mut open: Vec<Element> = roots.into_iter().collect();
        let mut done = BTreeSet::new();
        while let Some(element) = open.pop() {
            if done.insert(element) && !self.is_uniform(element.node) {
                open.extend(self.operands(element));
            }
        }
        done
    }

    /// The operands of `element`, as seen from the current cell.
    pub fn operands(&self, element: Element) -> Vec<Element> {
        self[element.node].operands().iter().map(|&operand| self.shifted(operand, element.shift)).collect()
    }

    /// Builds `roots` again. `leaf` may replace each leaf, and each gather or interpolation once that is rebuilt. A
    /// shift along axis `a` becomes one along `axes[a]`.
    pub fn substitute(
        &mut self,
        roots: &[Element],
        axes: [usize; MAX_RANK],
        leaf: impl FnMut(&mut Nodes, NodeId) -> Option<Element>,
    ) -> Vec<Element> {
        self.build_again(roots, axes, BTreeMap::new(), leaf)
    }

    /// Builds `roots` again, with these elements in the place of some nodes.
    pub fn replaced(&mut self, roots: &[Element], replacements: BTreeMap<NodeId, Element>) -> Vec<Element> {
        self.build_again(roots, SAME_AXES, replacements, |_, _| None)
    }

    fn build_again(
        &mut self,
        roots: &[Element],
        axes: [usize; MAX_RANK],
        mut built: BTreeMap<NodeId, Element>,
        mut leaf: impl FnMut(&mut Nodes, NodeId) -> Option<Element>,
    ) -> Vec<Element> {
        let mut needed: BTreeSet<NodeId> = BTreeSet::new();
        let mut open: Vec<NodeId> = roots.iter().map(|root| root.node).collect();
        while let Some(node) = open.pop() {
            if !built.contains_key(&node) && needed.insert(node) {
                open.extend(self[node].operands().iter().map(|operand| operand.node));
            }
        }

        let moved = |nodes: &Nodes, built: &BTreeMap<NodeId, Element>, old: &Element| {
            let turned = (0..MAX_RANK).map(|axis| Offset::along(axes[axis], old.shift[axis]));
            nodes.shifted(built[&old.node], turned.fold(Offset::ZERO, |sum, part| sum + part))
        };
        for node in needed {
            let operands: Vec<Element> = self[node].operands().iter().map(|old| moved(self, &built, old)).collect();
            let mut new = self.rebuild(node, &operands);
            if !matches!(self[node], Node::Apply(..)) {
                new = leaf(self, new.node).map_or(new, |other| self.shifted(other, new.shift));
            }
            built.insert(node, new);
        }
        roots.iter().map(|root| moved(self, &built, root)).collect()
    }
}

/// The argument of [`Nodes::substitute`] that leaves the axes as they are.
pub const SAME_AXES: [usize; MAX_RANK] = [0, 1, 2, 3];
