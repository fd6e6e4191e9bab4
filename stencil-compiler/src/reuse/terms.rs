//! Flattens what may be regrouped into lists of terms.

use crate::graph::{Element, Node, NodeId, Nodes};
use crate::number::Op;
use std::collections::BTreeSet;

/// The most terms in one list. Shared subtrees could otherwise flatten to exponentially many.
const MAX_TERMS: usize = 1 << 14;

/// A product in a sum.
#[derive(Clone, Debug)]
pub(super) struct Term {
    pub negative: bool,
    /// The factors that the host can multiply.
    pub weights: Vec<Element>,
    /// The others, in the order written.
    pub factors: Vec<Element>,
}

/// How a node is built again.
#[derive(Clone, Debug)]
pub(super) enum Form {
    /// It is a leaf, or the host computes it.
    Same,
    /// The same operation, on its operands' new forms.
    AsWritten(Op, Vec<Element>),
    /// The same gather, at its subscripts' new forms.
    Gather(Vec<Element>),
    /// Two products, each multiplied as written, and then combined by this operation.
    Difference(Op, [Product; 2]),
    Sum(Vec<Term>),
    /// The least or the greatest of the elements.
    Extreme(Op, Vec<Element>),
}

/// A tree of multiplications and changes of sign, in postfix order.
pub(super) type Product = Vec<Step>;

#[derive(Clone, Copy, Debug)]
pub(super) enum Step {
    Factor(Element),
    Apply(Op),
}

impl Form {
    /// The form of `node`, given the nodes that must stay as written.
    pub fn of(nodes: &Nodes, node: NodeId, exact: &BTreeSet<NodeId>) -> Form {
        let (op, operands) = match &nodes[node] {
            Node::Apply(op, operands) => (op, operands),
            Node::Gather(_, subscripts) => return Form::Gather(subscripts.clone()),
            _ => return Form::Same,
        };
        let flattener = Flattener { nodes, exact };
        match op {
            _ if nodes.is_uniform(node) => Form::Same,
            _ if exact.contains(&node) => Form::AsWritten(*op, operands.clone()),
            Op::Add | Op::Sub | Op::Mul if nodes.ty(node).is_signed() => {
                let terms = flattener.sum(node.into());
                match (op, terms.as_slice()) {
                    (Op::Add | Op::Sub, [a, b]) if is_difference_of_products(nodes, a, b) => {
                        Form::Difference(*op, [0, 1].map(|side| flattener.as_written(operands[side])))
                    }
                    _ => Form::Sum(terms),
                }
            }
            Op::Min | Op::Max => {
                let leaves = flattener.leaves(node.into(), &[*op]);
                Form::Extreme(*op, leaves.into_iter().map(|(_, leaf)| leaf).collect())
            }
            _ => Form::AsWritten(*op, operands.clone()),
        }
    }

    /// The elements that must be built first.
    pub fn parts(&self) -> Vec<Element> {
        match self {
            Form::Same => Vec::new(),
            Form::AsWritten(_, parts) | Form::Gather(parts) | Form::Extreme(_, parts) => parts.clone(),
            Form::Difference(_, products) => (products.iter().flatten())
                .filter_map(|step| match *step {
                    Step::Factor(factor) => Some(factor),
                    Step::Apply(_) => None,
                })
                .collect(),
            Form::Sum(terms) => terms.iter().flat_map(|term| &term.factors).copied().collect(),
        }
    }
}

/// Fusing one product of `a * a - b * b` would leave its rounding error behind when `a == b`.
fn is_difference_of_products(nodes: &Nodes, a: &Term, b: &Term) -> bool {
    let is_product = |term: &Term| term.weights.len() + term.factors.len() > 1;
    let sign = |term: &Term| {
        let constants = term.weights.iter().filter_map(|weight| nodes.as_constant(weight.node));
        constants.fold(term.negative, |negative, constant| negative ^ (constant.as_f64() < 0.0))
    };
    // The host multiplies a product of host values, so it shows here as one weight.
    let is_host_product = |term: &Term| {
        term.factors.is_empty()
            && term.weights.iter().any(|weight| matches!(nodes[weight.node], Node::Apply(Op::Mul, _)))
    };
    let is_float = |term: &Term| term.weights.iter().chain(&term.factors).all(|part| nodes.ty(part.node).is_float());
    sign(a) != sign(b) && [a, b].into_iter().all(|term| is_float(term) && (is_product(term) || is_host_product(term)))
}

struct Flattener<'a> {
    nodes: &'a Nodes,
    exact: &'a BTreeSet<NodeId>,
}

impl Flattener<'_> {
    /// The operation of `element`, if it may be looked into.
    fn open(&self, element: Element) -> Option<Op> {
        match self.nodes[element.node] {
            Node::Apply(op, _) if !self.nodes.is_uniform(element.node) && !self.exact.contains(&element.node) => {
                Some(op)
            }
            _ => None,
        }
    }

    /// The operands of a tree of `ops`, from left to right, each with whether it is negated.
    fn leaves(&self, root: Element, ops: &[Op]) -> Vec<(bool, Element)> {
        let mut leaves = Vec::new();
        let mut open = vec![(false, root)];
        while let Some((negative, element)) = open.pop() {
            match self.open(element).filter(|op| ops.contains(op) && leaves.len() + open.len() < MAX_TERMS) {
                Some(op) => {
                    let negated = |position: usize| op == Op::Neg || (op == Op::Sub && position == 1);
                    let operands = self.nodes.operands(element).into_iter().enumerate().rev();
                    open.extend(operands.map(|(position, operand)| (negative ^ negated(position), operand)));
                }
                None => leaves.push((negative, element)),
            }
        }
        leaves
    }

    fn sum(&self, root: Element) -> Vec<Term> {
        let term = |(negative, product): (bool, Element)| {
            // Only the weights are taken out: the other factors keep their grouping, so that
            // repeated squaring stays what it is.
            let mut term = Term { negative, weights: Vec::new(), factors: Vec::new() };
            let mut open = vec![product];
            while let Some(element) = open.pop() {
                let operands = self.nodes.operands(element);
                match self.open(element) {
                    Some(Op::Neg) => {
                        term.negative ^= true;
                        open.extend(operands);
                    }
                    Some(Op::Mul)
                        if term.factors.is_empty() && open.iter().all(|rest| self.nodes.is_uniform(rest.node)) =>
                    {
                        open.extend(operands.into_iter().rev());
                    }
                    _ if self.nodes.is_uniform(element.node) => term.weights.push(element),
                    _ => term.factors.push(element),
                }
            }
            term
        };
        self.leaves(root, &[Op::Add, Op::Sub, Op::Neg]).into_iter().map(term).collect()
    }

    fn as_written(&self, root: Element) -> Product {
        let mut steps = Vec::new();
        let mut open = vec![root];
        while let Some(element) = open.pop() {
            match self.open(element).filter(|op| matches!(op, Op::Mul | Op::Neg) && steps.len() < MAX_TERMS) {
                Some(op) => {
                    steps.push(Step::Apply(op));
                    open.extend(self.nodes.operands(element));
                }
                None => steps.push(Step::Factor(element)),
            }
        }
        steps.reverse();
        steps
    }
}
