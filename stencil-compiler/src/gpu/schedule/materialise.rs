//! Stores some values of a stage in grids of their own, from which the stage then reads them.
//!
//! ```text
//! forall i in 0..n { v = f(u[i - 1]) + f(u[i + 1]); }      ->      forall i in 3..n + 5 { t = f(u[i - 4]); }
//!                                                                   forall i in 0..n { v = t[i + 3] + t[i + 5]; }
//! ```
//!
//! A value is defined outside the region too, so its grid has a margin. That is a multiple of four along the last axis,
//! which keeps accesses aligned. No operation changes, so no bit does.

use super::mincut::{Network, Side};
use crate::gpu::kernel;
use std::collections::{BTreeMap, BTreeSet};
use stencil_ir::{
    Assurance, Element, Graph, MAX_RANK, Node, NodeId, Nodes, Offset, Op, Read, Span, Stage, StageKind, Subscript,
    Update, Value, Version,
};

/// More than any cut costs.
const UNLIMITED: u64 = 1 << 40;

/// What a value costs the stage that needs it, in instructions.
pub(crate) struct Price {
    /// Beyond its operands.
    pub computed: u64,
    /// `None` if it must be computed.
    pub loaded: Option<u64>,
}

/// A stage that stores values, each in a grid of its own.
pub(crate) struct Producer {
    pub stage: Stage,
    /// For each of its axes: that of the stage which reads them, and the cells by which its region ends later.
    pub axes: Vec<(usize, i32)>,
}

/// About how many instructions the operation of `node` takes.
pub(crate) fn instructions(nodes: &Nodes, node: NodeId) -> u64 {
    let op = if let Node::Apply(op, _) = nodes[node] { op } else { Op::Add };
    kernel::instructions(op, nodes.ty(node))
}

/// The floats that `stage` had best load, and the instructions which that saves. It is a minimum cut between the
/// results, which are needed, and what is computed for them.
pub(crate) fn cheapest(nodes: &Nodes, stage: &Stage, price: impl Fn(NodeId) -> Price) -> (BTreeSet<NodeId>, u64) {
    // Bounds inference has to see where scattered points are.
    let has_points = nodes.gathers(stage.values()).any(|(gather, _)| matches!(gather.assurance, Assurance::Corner(_)));
    if has_points || stage.forall().is_none() {
        return (BTreeSet::new(), 0);
    }
    let all = Vec::from_iter(nodes.footprint(stage.values()).into_keys().filter(|&node| !nodes.is_uniform(node)));
    let prices = Vec::from_iter(all.iter().map(|&node| {
        let has_axes = (0..MAX_RANK).any(|axis| nodes.varies_along(node, axis));
        let is_storable = has_axes && nodes.ty(node).is_float() && !nodes[node].operands().is_empty();
        let Price { computed, loaded } = price(node);
        [loaded.filter(|_| is_storable).unwrap_or(UNLIMITED), computed]
    }));
    // Each node has a vertex for being needed, and the next for being computed.
    let needed = |element: &Element| all.binary_search(&element.node).ok().map(|position| 2 * position);
    let [source, sink] = [0, 1].map(|end| 2 * all.len() + end);
    let mut edges = Vec::from_iter(stage.values().filter_map(|root| Some((source, needed(&root)?, UNLIMITED))));
    for (own, (&node, &[loaded, computed])) in (0..).step_by(2).zip(all.iter().zip(&prices)) {
        edges.extend([(own, own + 1, loaded), (own + 1, sink, computed)]);
        edges.extend(nodes[node].operands().iter().filter_map(needed).map(|operand| (own + 1, operand, UNLIMITED)));
    }
    let is_spared = Network::new(sink + 1, edges).cut([source, sink], Side::Sink);
    let is_stored = |position: &usize| !is_spared[2 * position] && is_spared[2 * position + 1];
    let stored = Vec::from_iter((0..all.len()).filter(is_stored));
    let spared: u64 = (0..all.len()).filter(|position| is_spared[2 * position + 1]).map(|at| prices[at][1]).sum();
    let loads: u64 = stored.iter().map(|&position| prices[position][0]).sum();
    (stored.into_iter().map(|position| all[position]).collect(), spared.saturating_sub(loads))
}

/// Has `stage` read these `values` from new grids of `graph`: from the versions with this `number`. Gives the stages that
/// make those, as intermediates.
pub(crate) fn materialise(
    graph: &mut Graph,
    stage: &mut Stage,
    values: &BTreeSet<NodeId>,
    number: usize,
) -> Vec<Producer> {
    let last = stage.rank() - 1;
    let reaches = graph.nodes.footprint_through(stage.values(), |user, _| !values.contains(&user));
    let (mut groups, mut reads) = (BTreeMap::<Vec<(usize, [i32; 2])>, Vec<Update>>::new(), BTreeMap::new());
    for (&node, reach) in reaches.iter().filter(|(node, _)| values.contains(node)) {
        let axes = Vec::from_iter((0..=last).filter(|&axis| graph.nodes.varies_along(node, axis)));
        let mut margin = Offset::ZERO;
        for &axis in &axes {
            let (middle, step) = (reach.low[axis].midpoint(reach.high[axis]), if axis == last { 4 } else { 1 });
            margin[axis] = (middle - reach.low[axis] + step - 1) / step * step - middle;
        }
        let ty = graph.nodes.ty(node);
        let (grid, nodes) = (graph.add_intermediate_grid(ty, axes.len()), &mut graph.nodes);
        let version = Version { grid, number };
        let subscripts = axes.iter().map(|&axis| Subscript::Along { axis, offset: margin[axis] }).collect();
        reads.insert(node, nodes.read(Read { version, grid, subscripts }, ty));
        let ends = axes.iter().map(|&axis| (axis, [reach.low, reach.high].map(|end| end[axis] + margin[axis])));
        let value = along(nodes, Element { node, shift: -margin }, &axes);
        groups.entry(ends.collect()).or_default().push(Update::intermediate(version, value));
    }
    let nodes = &mut graph.nodes;
    let rebuilt = nodes.replaced(stage.values().as_slice(), reads);
    stage.values_mut().into_iter().zip(rebuilt).for_each(|(old, new)| *old = new);

    // Nothing has been checked of the reads around an empty region.
    let [always, zero] = [Value::Bool(true), Value::I64(0)].map(|value| nodes.constant(value));
    let has_cells = stage.region.iter().fold(always, |all, span| {
        let has_length = nodes.apply(Op::Lt, &[span.start.into(), span.end.into()]);
        nodes.apply(Op::And, &[all, has_length])
    });
    let mut bound = |node: NodeId, distance: i32| {
        let moved = nodes.with_constant(Op::Add, node.into(), distance.into());
        nodes.apply(Op::Select, &[has_cells, moved, zero]).node
    };
    let producer = |(ends, updates): (Vec<(usize, [i32; 2])>, Vec<Update>)| {
        let spans = ends.iter().map(|&(axis, [low, high])| {
            let Span { start, end } = stage.region[axis];
            Span { start: bound(start, low), end: bound(end, high) }
        });
        let stage = Stage { line: stage.line, region: spans.collect(), kind: StageKind::assigning(updates, false) };
        Producer { stage, axes: ends.into_iter().map(|(axis, [_, high])| (axis, high)).collect() }
    };
    groups.into_iter().map(producer).collect()
}

/// `value` in a loop that has only these of its `axes`.
fn along(nodes: &mut Nodes, value: Element, axes: &[usize]) -> Element {
    let places = std::array::from_fn(|axis| axes.iter().position(|&own| own == axis).unwrap_or(0));
    let renamed = |nodes: &mut Nodes, leaf: NodeId| match nodes[leaf].clone() {
        Node::Index(axis) => Some(nodes.index(places[axis])),
        Node::Read(mut read) => {
            for subscript in &mut read.subscripts {
                if let Subscript::Along { axis, .. } = subscript {
                    *axis = places[*axis];
                }
            }
            Some(nodes.read(read, nodes.ty(leaf)))
        }
        _ => None,
    };
    nodes.substitute(&[value], places, renamed)[0]
}
