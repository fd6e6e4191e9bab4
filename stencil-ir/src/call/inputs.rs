//! What of a call some values depend on, so that work which rests on them can be reused.
//!
//! The region of `forall i in 0..n { u *= dt; }` depends on `n`. Calls that differ only in `dt` have the same.

use super::Call;
use crate::graph::{Node, NodeId, Nodes};
use crate::number::Value;

/// The host values that some nodes are computed from, and whether the counter is among their inputs.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    hosts: Vec<usize>,
    /// Whether they may differ from step to step.
    pub has_counter: bool,
}

impl Inputs {
    /// Those of `roots`.
    pub fn of(nodes: &Nodes, roots: impl IntoIterator<Item = NodeId>) -> Inputs {
        let (mut inputs, mut open) = (Inputs::default(), Vec::from_iter(roots));
        let mut is_seen = vec![false; nodes.ids().len()];
        while let Some(node) = open.pop() {
            if !std::mem::replace(&mut is_seen[node.0], true) {
                inputs.has_counter |= nodes.uses_counter(node);
                inputs.hosts.extend(if let Node::Host(position) = nodes[node] { Some(position) } else { None });
                open.extend(nodes[node].operands().iter().map(|operand| operand.node));
            }
        }
        inputs
    }

    /// Whether two calls have the same of these host values.
    pub fn agree(&self, a: &[Value], b: &[Value]) -> bool {
        self.hosts.iter().all(|&position| a[position] == b[position])
    }

    /// Whether the nodes take the same values in two calls.
    pub fn are_equal(&self, a: &Call, b: &Call) -> bool {
        self.agree(&a.hosts, &b.hosts) && (!self.has_counter || a.steps == b.steps) && a.layouts == b.layouts
    }
}
