//! Finds the computation that neighbouring cells share, and fixes the rounding.
//!
//! `a[-1] + a[0] + a[1] + a[2]` can become `t[-1] + t[1]` with `t = a[0] + a[1]`: two additions for a cell, not three.
//!
//! The [`OverlapGraph`] has an element for each subexpression at each offset, and two cells overlap
//! where they need the same one. Nodes are interned up to translation, so equal subtrees at a shift
//! overlap already. This pass regroups stencil sums, minima and maxima so that more do: in a
//! symmetric 3 x 3 filter, `p = a[j - 1] + a[j + 1]` serves three rows, and the weighted sum of the
//! row above is that of the row below, two rows earlier. Nine multiply-adds become six operations.
//!
//! | file | its job |
//! |---|---|
//! | `zeros` | drops the zeros that change no finite result |
//! | `terms`, `addend` | take sums apart |
//! | `sums` | finds the stencil sums among floats, and the multiply-adds that may be fused |
//! | `opposites` | subtracts the terms of opposite weight |
//! | `arrange`, `pairs`, `rank_one` | the ways to put the rest together again |
//! | `cost` | prices the overlap graph of each way |
//! | `search` | tries them within a budget, and keeps the cheapest |
//!
//! It never moves a rounding across [`Op::Group`], and leaves as written what feeds a decision.

mod addend;
mod arrange;
mod cost;
mod opposites;
mod pairs;
mod rank_one;
mod search;
mod sums;
mod terms;
#[cfg(test)]
mod tests;
mod zeros;

pub use cost::Cost;

use search::Searcher;
use std::collections::{BTreeMap, BTreeSet};
use stencil_ir::{Element, Frozen, Graph, Node, NodeId, Nodes, Op, OverlapGraph, Stage};
use terms::Form;

/// The steps that the search of one graph may take: a few seconds of an unoptimised build.
const STEPS: usize = 200_000;

/// What a search found.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The cheapest graph.
    pub frozen: Frozen,
    /// Whether the budget ended the search. The sums after that have only their planes shared.
    #[cfg_attr(not(test), expect(dead_code))]
    is_exhausted: bool,
}

/// The graph with its sums ordered and shared, and its multiply-adds fused.
pub(crate) fn freeze(written: &Graph) -> Frozen {
    search(written, Cost::Time).frozen
}

/// The form of `written` that `cost` likes best, of those that a fixed number of steps finds.
pub fn search(written: &Graph, cost: Cost) -> Outcome {
    search_within(written, cost, STEPS)
}

fn search_within(written: &Graph, cost: Cost, steps: usize) -> Outcome {
    let written = &if written.is_strict { written.clone() } else { zeros::dropped(written) };
    let overlaps = OverlapGraph::of(written);
    let exact = match written.is_strict {
        true => written.nodes.ids().collect(),
        false => feeding_decisions(&overlaps),
    };

    // Each node with the rank of a stage that needs it.
    let mut forms: BTreeMap<NodeId, (Form, usize)> = BTreeMap::new();
    let roots = written.stages.iter().flat_map(|stage| stage.values().map(|root| (root.node, stage.rank())));
    let mut open: BTreeMap<NodeId, usize> = roots.collect();
    while let Some((node, rank)) = open.pop_last() {
        let form = Form::of(&overlaps, node, &exact);
        open.extend(form.parts().iter().map(|part| (part.node, rank)));
        forms.insert(node, (form, rank));
    }

    let mut searcher = Searcher::new(written, &overlaps, cost, steps);
    for (node, (form, rank)) in forms {
        searcher.build(node, &form, rank);
    }
    let mut graph = written.clone();
    let roots: Vec<Element> = graph.stages.iter().flat_map(Stage::values).map(|root| searcher.built(root)).collect();
    let roots = transplant(searcher.nodes(), &roots, &mut graph.nodes);
    graph.stages.iter_mut().flat_map(Stage::values_mut).zip(roots).for_each(|(value, root)| *value = root);
    graph.add_stand_in_rules();
    Outcome { frozen: Frozen::new(super::merge::stages(graph)), is_exhausted: searcher.is_exhausted() }
}

/// Copies `roots` to `to`, of which `from` is a longer copy. What the search rejected stays behind.
fn transplant(from: &Nodes, roots: &[Element], to: &mut Nodes) -> Vec<Element> {
    let common = to.ids().len();
    let mut needed = BTreeSet::new();
    let mut open = roots.to_vec();
    while let Some(Element { node, .. }) = open.pop() {
        if node.0 >= common && needed.insert(node) {
            open.extend(from[node].operands());
        }
    }
    let mut copies: BTreeMap<NodeId, Element> = BTreeMap::new();
    let copy_of = |to: &Nodes, copies: &BTreeMap<NodeId, Element>, element: &Element| {
        copies.get(&element.node).map_or(*element, |&copy| to.shifted(copy, element.shift))
    };
    for node in needed {
        let operands: Vec<Element> = from[node].operands().iter().map(|old| copy_of(to, &copies, old)).collect();
        let copy = match from[node] {
            Node::Const(value) => to.constant(value),
            Node::Apply(op, _) => to.apply(op, &operands),
            Node::Gather(gather, _) => to.gather(gather, &operands, from.ty(node)),
            _ => unreachable!("the search makes no new inputs"),
        };
        copies.insert(node, copy);
    }
    roots.iter().map(|root| copy_of(to, &copies, root)).collect()
}

/// The nodes whose last bit could change a comparison, a rounding or an integer.
fn feeding_decisions(written: &OverlapGraph<'_>) -> BTreeSet<NodeId> {
    let decides = |op: Op| match op {
        Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Signum | Op::Copysign | Op::Rem | Op::RemEuclid => true,
        Op::Floor | Op::Ceil | Op::Round | Op::Trunc | Op::RoundTiesEven => true,
        Op::Cast(ty) => !ty.is_float(),
        _ => false,
    };
    let (nodes, mut exact) = (written.nodes(), BTreeSet::new());
    for node in written.functions().rev() {
        if exact.contains(&node) || matches!(nodes[node], Node::Apply(op, _) if decides(op)) {
            exact.extend(nodes[node].operands().iter().map(|operand| operand.node));
        }
    }
    // Integers give the same result in any order.
    exact.retain(|&node| nodes.ty(node).is_float());
    exact
}
