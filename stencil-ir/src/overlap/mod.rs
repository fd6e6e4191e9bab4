//! The computation overlap graph, which shows what neighbouring cells both compute.
//!
//! `(a[i - 1] * b[i - 1]) + (a[i] * b[i])` has the function `t = a * b` at the two offsets -1 and 0. A cell costs
//! three operations alone, and two if it takes `t[i - 1]` from its neighbour.

mod graphviz;

use crate::graph::{Element, Graph, Node, NodeId, Nodes, Offset, Stage};
use crate::number::Op;
use std::collections::{BTreeMap, BTreeSet};

/// What one cell computes, element by element.
///
/// An *element* is a grid function at an offset from the cell, and its edges lead to the elements
/// that it is computed from. A function that has elements at `a` and at `b` is an *overlap*: the
/// cell `a - b` further on needs the same number, so one computation can serve both. What the host
/// computes is left out.
#[derive(Clone, Debug)]
pub struct OverlapGraph<'a> {
    nodes: &'a Nodes,
    functions: BTreeMap<NodeId, Function>,
}

/// The elements of one grid function.
#[derive(Clone, Debug, Default)]
struct Function {
    shifts: BTreeSet<Offset>,
    /// How many edges lead to them, those from outside included.
    uses: usize,
    /// Whether it is computed elsewhere, so that its operands are no part of this graph.
    is_given: bool,
}

impl<'a> OverlapGraph<'a> {
    /// The graph of all statements and outputs of a segment.
    pub fn of(graph: &'a Graph) -> OverlapGraph<'a> {
        OverlapGraph::between(&graph.nodes, graph.stages.iter().flat_map(Stage::values), |_| false)
    }

    /// The graph from `roots` down to the functions that are given.
    pub fn between(
        nodes: &'a Nodes,
        roots: impl IntoIterator<Item = Element>,
        is_given: impl Fn(NodeId) -> bool,
    ) -> Self {
        let need = |open: &mut BTreeMap<NodeId, Function>, element: Element, shifts: &BTreeSet<Offset>| {
            if !nodes.is_uniform(element.node) {
                let function = open.entry(element.node).or_default();
                function.uses += shifts.len();
                function.shifts.extend(shifts.iter().map(|&shift| nodes.shifted(element, shift).shift));
            }
        };
        let (mut open, mut functions) = (BTreeMap::new(), BTreeMap::new());
        roots.into_iter().for_each(|root| need(&mut open, root, &BTreeSet::from([Offset::ZERO])));
        while let Some((node, mut function)) = open.pop_last() {
            function.is_given = is_given(node);
            if !function.is_given {
                nodes[node].operands().iter().for_each(|&operand| need(&mut open, operand, &function.shifts));
            }
            functions.insert(node, function);
        }
        OverlapGraph { nodes, functions }
    }

    /// The nodes that it is a graph of.
    pub fn nodes(&self) -> &'a Nodes {
        self.nodes
    }

    /// The grid functions, operands first.
    pub fn functions(&self) -> impl DoubleEndedIterator<Item = NodeId> {
        self.functions.keys().copied()
    }

    /// The elements of one of the [`functions`](Self::functions).
    pub fn elements_of(&self, node: NodeId) -> impl ExactSizeIterator<Item = Element> {
        self.functions[&node].shifts.iter().map(move |&shift| Element { node, shift })
    }

    /// Every element, operands first.
    pub fn elements(&self) -> impl Iterator<Item = Element> {
        self.functions().flat_map(|node| self.elements_of(node))
    }

    /// The elements that `element` is computed from.
    pub fn dependences(&self, element: Element) -> impl Iterator<Item = Element> {
        let operands = if self.functions[&element.node].is_given { &[] } else { self.nodes[element.node].operands() };
        let varying = operands.iter().filter(|operand| !self.nodes.is_uniform(operand.node));
        varying.map(move |&operand| self.nodes.shifted(operand, element.shift))
    }

    /// Whether other cells need an element of `node` that this one does.
    pub fn overlaps(&self, node: NodeId) -> bool {
        self.functions[&node].shifts.len() > 1
    }

    /// Whether `node` has one element, with one use.
    pub fn is_private(&self, node: NodeId) -> bool {
        self.functions[&node].uses == 1
    }

    /// The operation that this graph spends on `node`, if any. A change of sign is part of its user.
    pub fn operation(&self, node: NodeId) -> Option<Op> {
        match &self.nodes[node] {
            Node::Apply(op, _) if !matches!(op, Op::Group | Op::Neg) && !self.functions[&node].is_given => Some(*op),
            _ => None,
        }
    }

    /// The zero that a running sum starts from is not counted, as is usual.
    fn operations_of(&self, node: NodeId) -> usize {
        let is_zero = |operand: &Element| self.nodes.as_constant(operand.node).is_some_and(|x| x.as_f64() == 0.0);
        match (self.operation(node), self.nodes[node].operands()) {
            (Some(Op::Add), terms) => usize::from(!terms.iter().any(is_zero)),
            (Some(Op::Fma), [.., term]) => 1 + usize::from(!is_zero(term)),
            (op, _) => usize::from(op.is_some()),
        }
    }

    /// The operations for each cell of an endless grid, if every function is computed once for each.
    /// A fused multiply-add counts as two.
    pub fn operations(&self) -> usize {
        self.functions().map(|node| self.operations_of(node)).sum()
    }

    /// The same if each cell computes all of its elements.
    pub fn unshared_operations(&self) -> usize {
        self.functions.iter().map(|(&node, function)| self.operations_of(node) * function.shifts.len()).sum()
    }
}

/// The operations that a cell of `graph` costs, with all shared that may be; see [`OverlapGraph::operations`].
pub fn operations(graph: &Graph) -> usize {
    let overlaps = OverlapGraph::of(graph);
    if graph.is_reuse_off { overlaps.unshared_operations() } else { overlaps.operations() }
}
