//! Finds the computation that neighbouring cells share, and fixes the rounding.
//!
//! The computation overlap graph has an [`Element`] for each subexpression at each offset, and two
//! cells overlap where they need the same one. Nodes are interned up to translation, so equal
//! subtrees at a shift overlap already. This pass regroups sums, minima and maxima so that more do:
//! in a symmetric 3 x 3 filter, `p = a[j - 1] + a[j + 1]` serves three rows, and the weighted sum of
//! the row above is that of the row below, two rows earlier. Nine multiply-adds become six operations.
//!
//! It never regroups across [`Op::Group`], and leaves as written what feeds a decision.

mod regroup;
mod terms;

use crate::frozen::Frozen;
use crate::graph::{Element, Graph, Node, NodeId, Nodes, Stage};
use crate::number::Op;
use regroup::Regrouper;
use std::collections::{BTreeMap, BTreeSet};
use terms::Form;

/// The graph with its sums ordered and shared, and its multiply-adds fused.
pub fn freeze(written: &Graph) -> Frozen {
    let mut graph = written.clone();
    let roots: Vec<Element> = graph.stages.iter().flat_map(|stage| stage.values()).collect();
    let exact = match graph.is_strict {
        true => graph.nodes.ids().collect(),
        false => feeding_decisions(&graph.nodes, &roots),
    };

    let mut forms: BTreeMap<NodeId, Form> = BTreeMap::new();
    let mut open: BTreeSet<NodeId> = roots.iter().map(|root| root.node).collect();
    while let Some(node) = open.pop_last() {
        let form = Form::of(&written.nodes, node, &exact);
        open.extend(form.parts().iter().map(|part| part.node));
        forms.insert(node, form);
    }

    let mut regrouper = Regrouper::new(&mut graph.nodes);
    for (node, form) in forms {
        regrouper.build(node, &form);
    }
    for value in graph.stages.iter_mut().flat_map(Stage::values_mut) {
        *value = regrouper.built(*value);
    }
    Frozen::seal(graph)
}

/// The nodes whose last bit could change a comparison, a rounding or an integer.
fn feeding_decisions(nodes: &Nodes, roots: &[Element]) -> BTreeSet<NodeId> {
    let decides = |op: Op| match op {
        Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Signum => true,
        Op::Floor | Op::Ceil | Op::Round | Op::Trunc | Op::RoundTiesEven | Op::Copysign | Op::Rem | Op::RemEuclid => {
            true
        }
        Op::Cast(ty) => !ty.is_float(),
        _ => false,
    };
    let mut exact = BTreeSet::new();
    for node in nodes.footprint(roots.iter().copied()).into_keys().rev() {
        if exact.contains(&node) || matches!(nodes[node], Node::Apply(op, _) if decides(op)) {
            exact.extend(nodes[node].operands().iter().map(|operand| operand.node));
        }
    }
    // Integers give the same result in any order.
    exact.retain(|&node| nodes.ty(node).is_float());
    exact
}

/// The operations that a cell of `graph` costs when everything that cells share is computed once.
/// A fused multiply-add counts as one, and a change of sign as none.
pub fn operation_count(graph: &Graph) -> usize {
    let nodes = &graph.nodes;
    let costs = |node: &NodeId| {
        !nodes.is_uniform(*node) && matches!(nodes[*node], Node::Apply(op, _) if op != Op::Group && op != Op::Neg)
    };
    nodes.footprint(graph.stages.iter().flat_map(|stage| stage.values())).into_keys().filter(costs).count()
}

#[cfg(test)]
mod tests;
