//! Terms as a sign, a weight and a value. Taking out a sign or a factor of one changes no bit.

use stencil_ir::{Element, Node, Nodes, Op};

/// How deep in a product of host values a sign is sought.
const MAX_DEPTH: usize = 6;

/// An element, and whether it is negated.
pub(super) type Signed = (bool, Element);

/// `weight * value`, or minus that. If either is the same for all cells, the weight is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Addend {
    pub negative: bool,
    pub weight: Option<Element>,
    pub value: Element,
}

impl From<Signed> for Addend {
    fn from((negative, value): Signed) -> Addend {
        Addend { negative, weight: None, value }
    }
}

impl Addend {
    /// The product of one or two factors, or minus that.
    pub fn of(nodes: &mut Nodes, mut negative: bool, factors: &[Element]) -> Addend {
        let mut sizes = Vec::new();
        for &factor in factors {
            let (own, size) = signed(nodes, factor, MAX_DEPTH);
            negative ^= own;
            sizes.push(size);
        }
        sizes.sort_by_key(|size| (!nodes.is_uniform(size.node), !is_one(nodes, *size)));
        match sizes[..] {
            [weight, value] if !is_one(nodes, weight) => Addend { negative, weight: Some(weight), value },
            _ => (negative, sizes[sizes.len() - 1]).into(),
        }
    }

    /// The same with no weight, so that its product is not fused.
    pub fn rounded(self, nodes: &mut Nodes) -> Addend {
        (self.negative, self.weight.map_or(self.value, |weight| nodes.apply(Op::Mul, &[weight, self.value]))).into()
    }

    /// The same with no weight that varies from cell to cell.
    pub fn with_uniform_weight(self, nodes: &mut Nodes) -> Addend {
        if self.all_factors_vary(nodes) { self.rounded(nodes) } else { self }
    }

    pub fn all_factors_vary(self, nodes: &Nodes) -> bool {
        !nodes.is_uniform(self.weight.unwrap_or(self.value).node)
    }

    /// What it is a multiple of, by factors that are the same for all cells.
    pub fn expression(self, nodes: &mut Nodes) -> Element {
        let mut value = self.with_uniform_weight(nodes).value;
        while let Some([_, inner]) = weighted(nodes, value) {
            value = inner;
        }
        value
    }

    /// Its value. A weight that is the same for all cells takes the sign, since that costs a cell nothing.
    pub fn element(self, nodes: &mut Nodes) -> Element {
        match self.weight {
            Some(weight) if nodes.is_uniform(weight.node) => {
                let weight = negated_if(nodes, self.negative, weight);
                nodes.apply(Op::Mul, &[weight, self.value])
            }
            _ => {
                let size = self.rounded(nodes).value;
                negated_if(nodes, self.negative, size)
            }
        }
    }
}

pub(super) fn negated_if(nodes: &mut Nodes, negative: bool, value: Element) -> Element {
    if negative { nodes.negated(value) } else { value }
}

fn is_one(nodes: &Nodes, element: Element) -> bool {
    nodes.as_constant(element.node).is_some_and(|constant| constant.as_f64() == 1.0)
}

/// The weight and the value of a product of what is the same for all cells and what is not.
fn weighted(nodes: &Nodes, product: Element) -> Option<[Element; 2]> {
    let Node::Apply(Op::Mul, _) = nodes[product.node] else { return None };
    let (weights, values): (Vec<_>, Vec<_>) =
        nodes.operands(product).into_iter().partition(|factor| nodes.is_uniform(factor.node));
    Some([*weights.first()?, *values.first()?])
}

/// `element` with its sign taken out, so that `-0.5 * h` and `0.5 * h` are one weight.
fn signed(nodes: &mut Nodes, element: Element, depth: usize) -> Signed {
    let (mut operands, is_uniform) = (nodes.operands(element), nodes.is_uniform(element.node));
    match nodes[element.node] {
        Node::Const(value) if value.as_f64() < 0.0 => (true, nodes.negated(element)),
        _ if depth == 0 => (false, element),
        Node::Apply(Op::Neg, _) => {
            let (negative, size) = signed(nodes, operands[0], depth - 1);
            (!negative, size)
        }
        Node::Apply(op @ (Op::Group | Op::Mul | Op::Div), _)
            if nodes.ty(element.node).is_float() && (is_uniform || op == Op::Mul) =>
        {
            let mut negative = false;
            for operand in &mut operands {
                if nodes.is_uniform(operand.node) {
                    let (own, size) = signed(nodes, *operand, depth - 1);
                    (negative, *operand) = (negative ^ own, size);
                }
            }
            (negative, nodes.apply(op, &operands))
        }
        _ => (false, element),
    }
}
