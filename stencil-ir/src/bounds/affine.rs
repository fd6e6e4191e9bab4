//! The indices that an affine subscript takes over a box.

use crate::cells::Cells;
use crate::graph::{Element, Node, NodeId, Nodes};
use crate::number::Op;
use crate::number::exact::Division;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// A subscript that [`Nodes::is_affine`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Affine {
    /// Operands first; the last is the subscript.
    terms: Vec<Term>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
enum Term {
    Uniform(NodeId),
    Index {
        axis: usize,
        shift: i32,
    },
    /// With the positions of its first and its last operand.
    Apply(Op, [usize; 2]),
}

impl Affine {
    /// `None` if `subscript` is not affine.
    pub(crate) fn new(nodes: &Nodes, subscript: Element) -> Option<Affine> {
        let elements: Vec<Element> = nodes.elements([subscript]).into_iter().collect();
        let position = |element: Element| elements.binary_search(&element).expect("operands are listed");
        let term = |&element: &Element| match nodes[element.node] {
            Node::Index(axis) => Term::Index { axis, shift: element.shift[axis] },
            Node::Apply(op, _) if !nodes.is_uniform(element.node) => {
                let operands = nodes.operands(element);
                Term::Apply(op, [operands[0], operands[operands.len() - 1]].map(position))
            }
            _ => Term::Uniform(element.node),
        };
        nodes.is_affine(subscript.node).then(|| Affine { terms: elements.iter().map(term).collect() })
    }

    /// The numbers that it depends on.
    pub fn uniforms(&self) -> impl Iterator<Item = NodeId> {
        self.terms.iter().filter_map(|term| match *term {
            Term::Uniform(node) => Some(node),
            _ => None,
        })
    }

    /// Its values over a `region` that is not empty; `None` if any term overflows.
    /// Every term has its extremes at the corners, so none can overflow only between them.
    pub fn range(&self, uniform: impl Fn(NodeId) -> i64, region: &Cells) -> Option<Range<i64>> {
        let (mut least, mut greatest) = (i64::MAX, i64::MIN);
        let mut values: Vec<i64> = Vec::with_capacity(self.terms.len());
        for corner in 0..1 << region.rank() {
            values.clear();
            for term in &self.terms {
                values.push(match *term {
                    Term::Uniform(node) => uniform(node),
                    Term::Index { axis, shift } => {
                        [region.start[axis], region.end[axis] - 1][corner >> axis & 1].checked_add(shift.into())?
                    }
                    Term::Apply(op, operands) => checked(op, operands.map(|operand| values[operand]))?,
                });
            }
            let index = values[values.len() - 1];
            (least, greatest) = (least.min(index), greatest.max(index));
        }
        Some(least..greatest.checked_add(1)?)
    }
}

fn checked(op: Op, [a, b]: [i64; 2]) -> Option<i64> {
    match op {
        Op::Group => Some(a),
        Op::Neg => a.checked_neg(),
        Op::Add => a.checked_add(b),
        Op::Sub => a.checked_sub(b),
        Op::Mul => a.checked_mul(b),
        Op::Div | Op::DivEuclid if (a, b) == (i64::MIN, -1) => None,
        Op::Div => Some(a.quotient(b)),
        Op::DivEuclid => Some(a.whole_quotient(b)),
        _ => unreachable!("{op:?} is not affine"),
    }
}
