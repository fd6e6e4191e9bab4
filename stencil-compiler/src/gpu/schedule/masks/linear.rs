//! Integers as sums of multiples, so that `(i - x) + x` is seen to be `i` whatever the host's `x` is.

use std::collections::BTreeMap;
use stencil_ir::{Element, Node, NodeId, Nodes, Op, Value};

/// An `i64`. Its arithmetic wraps, as that of a graph does, so what cancels here cancels there.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Linear {
    /// None has the factor zero. An index has no shift.
    terms: BTreeMap<Element, i64>,
    constant: i64,
}

impl Linear {
    pub fn of(nodes: &Nodes, value: Element) -> Linear {
        Linear::with(nodes, value, &mut BTreeMap::new())
    }

    fn with(nodes: &Nodes, value: Element, known: &mut BTreeMap<Element, Linear>) -> Linear {
        if let Some(form) = known.get(&value) {
            return form.clone();
        }
        let term = |term: Element, constant: i64| Linear { terms: BTreeMap::from([(term, 1)]), constant };
        let form = match nodes[value.node] {
            Node::Const(number) => Some(Linear { constant: number.as_i64(), ..Linear::default() }),
            Node::Index(axis) => Some(term(value.node.into(), value.shift[axis].into())),
            Node::Apply(op @ (Op::Group | Op::Neg | Op::Add | Op::Sub | Op::Mul | Op::DivEuclid), _) => {
                let operands =
                    Vec::from_iter(nodes.operands(value).into_iter().map(|it| Linear::with(nodes, it, known)));
                match (op, &operands[..]) {
                    (Op::Group, [a]) => Some(a.clone()),
                    (Op::Neg, [a]) => Some(a.times(-1)),
                    (Op::Add, [a, b]) => Some(a.plus(b)),
                    (Op::Sub, [a, b]) => Some(a.minus(b)),
                    (Op::Mul, [a, b]) => {
                        b.as_constant().map(|b| a.times(b)).or_else(|| Some(b.times(a.as_constant()?)))
                    }
                    (_, [a, b]) => (b.as_constant() == Some(1)).then(|| a.clone()),
                    _ => None,
                }
            }
            _ => None,
        };
        known.entry(value).or_insert(form.unwrap_or_else(|| term(value, 0))).clone()
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn plus(&self, other: &Linear) -> Linear {
        let mut terms = self.terms.clone();
        for (&term, &factor) in &other.terms {
            terms.entry(term).and_modify(|own| *own = own.wrapping_add(factor)).or_insert(factor);
        }
        terms.retain(|_, factor| *factor != 0);
        Linear { terms, constant: self.constant.wrapping_add(other.constant) }
    }

    pub fn minus(&self, other: &Linear) -> Linear {
        self.plus(&other.times(-1))
    }

    fn times(&self, factor: i64) -> Linear {
        let terms = self.terms.iter().map(|(&term, own)| (term, own.wrapping_mul(factor)));
        Linear { terms: terms.filter(|(_, own)| *own != 0).collect(), constant: self.constant.wrapping_mul(factor) }
    }

    /// The axis and the distance, if it is an index plus what the host knows.
    pub fn along(&self, nodes: &Nodes) -> Option<(usize, Linear)> {
        let mut distance = self.clone();
        let varying = Vec::from_iter(distance.terms.extract_if(.., |term, _| !nodes.is_uniform(term.node)));
        match varying[..] {
            [(term, 1)] if let Node::Index(axis) = nodes[term.node] => Some((axis, distance)),
            _ => None,
        }
    }

    /// The node of one that the host knows.
    pub fn node(&self, nodes: &mut Nodes) -> NodeId {
        let mut sum = nodes.constant(Value::I64(self.constant));
        for (&term, &factor) in &self.terms {
            let multiple = nodes.with_constant(Op::Mul, term, factor);
            sum = nodes.apply(Op::Add, &[sum, multiple]);
        }
        sum.node
    }
}
