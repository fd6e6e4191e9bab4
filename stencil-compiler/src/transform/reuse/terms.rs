//! Takes sums, minima and maxima apart into lists of terms.

use std::collections::BTreeSet;
use stencil_ir::{Element, Node, NodeId, Nodes, Op, OverlapGraph};

/// The most terms in one list. Shared subtrees could otherwise flatten to exponentially many.
const MAX_TERMS: usize = 1 << 14;

/// One operand of a sum.
#[derive(Clone, Debug)]
pub(super) struct Term {
    pub negative: bool,
    /// The term itself, or the two operands of its last multiplication if that may be fused.
    pub factors: Vec<Element>,
}

/// What one `+` or `-` adds to the floats before it: a term, or all those of a `+=` on a local.
#[derive(Clone, Debug)]
pub(super) struct Increment {
    pub negative: bool,
    pub terms: Vec<Term>,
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
    /// The same multiplication, less its changes of sign and a factor of one.
    Product([Element; 2]),
    /// From left to right.
    FloatSum(Vec<Increment>),
    IntegerSum(Vec<Term>),
    /// The least or the greatest of the elements.
    Extreme(Op, Vec<Element>),
}

impl Form {
    /// The form of a node of `written`, given those whose rounding must stay as it is.
    pub fn of(written: &OverlapGraph<'_>, node: NodeId, exact: &BTreeSet<NodeId>) -> Form {
        let nodes = written.nodes();
        let (op, operands) = match &nodes[node] {
            Node::Apply(op, operands) => (op, operands),
            Node::Gather(_, subscripts) => return Form::Gather(subscripts.clone()),
            _ => return Form::Same,
        };
        let flattener = Flattener { nodes, written, exact };
        match op {
            _ if nodes.is_uniform(node) => Form::Same,
            Op::Min | Op::Max => {
                let leaves = flattener.leaves(node.into(), &[*op]);
                Form::Extreme(*op, leaves.into_iter().map(|(_, leaf)| leaf).collect())
            }
            _ if exact.contains(&node) => Form::AsWritten(*op, operands.clone()),
            Op::Mul => Form::Product([operands[0], operands[1]]),
            Op::Add | Op::Sub if nodes.ty(node).is_float() => Form::FloatSum(flattener.increments(node.into())),
            Op::Add | Op::Sub => {
                let leaves = flattener.leaves(node.into(), &[Op::Add, Op::Sub, Op::Neg]);
                Form::IntegerSum(leaves.into_iter().map(|leaf| flattener.term(leaf)).collect())
            }
            _ => Form::AsWritten(*op, operands.clone()),
        }
    }

    /// The elements that must be built first.
    pub fn parts(&self) -> Vec<Element> {
        let factors = |terms: &[Term]| terms.iter().flat_map(|term| &term.factors).copied().collect::<Vec<_>>();
        match self {
            Form::Same => Vec::new(),
            Form::AsWritten(_, parts) | Form::Gather(parts) | Form::Extreme(_, parts) => parts.clone(),
            Form::Product(parts) => parts.to_vec(),
            Form::FloatSum(increments) => increments.iter().flat_map(|increment| factors(&increment.terms)).collect(),
            Form::IntegerSum(terms) => factors(terms),
        }
    }
}

struct Flattener<'a> {
    nodes: &'a Nodes,
    written: &'a OverlapGraph<'a>,
    exact: &'a BTreeSet<NodeId>,
}

impl Flattener<'_> {
    /// The operation of `element`, if it may be looked into.
    fn open(&self, element: Element) -> Option<Op> {
        match self.nodes[element.node] {
            _ if self.nodes.is_uniform(element.node) => None,
            // These round nothing.
            Node::Apply(op @ (Op::Min | Op::Max | Op::Group), _) => Some(op),
            Node::Apply(op, _) if !self.exact.contains(&element.node) => Some(op),
            _ => None,
        }
    }

    /// The operands of a tree of `ops` that round nothing, each with whether it is negated.
    fn leaves(&self, root: Element, ops: &[Op]) -> Vec<(bool, Element)> {
        // No order changes a bit, so a group is no obstacle. One that is shared already stays.
        let enters = |op: Op, node| ops.contains(&op) || (op == Op::Group && self.written.is_private(node));
        let mut leaves = Vec::new();
        let mut open = vec![(false, root)];
        while let Some((negative, element)) = open.pop() {
            match self.open(element).filter(|&op| enters(op, element.node) && leaves.len() + open.len() < MAX_TERMS) {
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

    /// The operands of `a + b - c`, in the order written, each with whether it is subtracted.
    fn left_to_right(&self, mut sum: Element) -> Vec<(bool, Element)> {
        let mut operands = Vec::new();
        while let Some(op @ (Op::Add | Op::Sub)) = self.open(sum).filter(|_| operands.len() < MAX_TERMS) {
            let sides = self.nodes.operands(sum);
            operands.push((op == Op::Sub, sides[1]));
            sum = sides[0];
        }
        operands.push((false, sum));
        operands.reverse();
        operands
    }

    fn increments(&self, sum: Element) -> Vec<Increment> {
        let increment = |(negative, operand)| Increment {
            negative,
            terms: self.left_to_right(operand).into_iter().map(|term| self.term(term)).collect(),
        };
        self.left_to_right(sum).into_iter().map(increment).collect()
    }

    fn term(&self, (mut negative, mut element): (bool, Element)) -> Term {
        while self.open(element) == Some(Op::Neg) {
            (negative, element) = (!negative, self.nodes.operands(element)[0]);
        }
        let is_product = self.open(element) == Some(Op::Mul);
        Term { negative, factors: if is_product { self.nodes.operands(element) } else { vec![element] } }
    }
}
