//! A point function of plain numbers, as host code calls it.

use crate::graph::{Node, NodeId, Nodes};
use crate::number::Value;
use serde::{Deserialize, Serialize};

/// Numbers that follow from host values alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Formula {
    /// Constants, host values and operations.
    pub nodes: Nodes,
    /// The numbers that it gives.
    pub results: Vec<NodeId>,
    /// Conditions that must hold, each with what is wrong where it does not.
    pub checks: Vec<(NodeId, String)>,
}

impl Formula {
    /// The bytes to embed.
    #[inline]
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("a formula is plain data")
    }

    /// The formula that [`Formula::to_bytes`] of this same version encoded.
    pub fn from_bytes(bytes: &[u8]) -> Formula {
        postcard::from_bytes(bytes).expect("the macro and the runtime are of one version")
    }

    /// Its `N` results for these host values, or the first thing that is wrong.
    pub fn evaluate<const N: usize>(&self, hosts: &[Value]) -> Result<[Value; N], &str> {
        let mut values: Vec<Value> = Vec::with_capacity(self.nodes.ids().len());
        for node in self.nodes.ids() {
            values.push(match &self.nodes[node] {
                Node::Const(value) => *value,
                Node::Host(position) => hosts[*position],
                Node::Apply(op, operands) => {
                    let given = [0, 1, 2].map(|position| values[operands[position.min(operands.len() - 1)].node.0]);
                    op.evaluate(&given[..operands.len()])
                }
                _ => unreachable!("a formula has no grids"),
            });
        }
        match self.checks.iter().find(|(holds, _)| !values[holds.0].is_true()) {
            Some((_, problem)) => Err(problem),
            None => Ok(std::array::from_fn(|position| values[self.results[position].0])),
        }
    }
}
