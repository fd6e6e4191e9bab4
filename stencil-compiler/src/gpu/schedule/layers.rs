//! States each snapshot as an assignment to a grid of its own, which can then share a kernel with the step.
//!
//! `past[t, i, j] = u[i, j]` is an edge of a grid with three axes. It becomes `layer[i, j] = u[i, j]`, with the two axes of
//! `u`, and only the stores know that `layer` lies in the buffer of `past`.
//!
//! Nothing reads that grid, and each step has another layer of it, so the order of those stores does not matter.

use super::stagger::{are_near, assigned};
use std::borrow::Cow;
use stencil_ir::{
    Call, Frozen, Graph, Layer, Layout, Node, NodeId, Nodes, Op, Span, Stage, StageKind, Subscript, Type, Update,
    Value, Version,
};

/// `graph` with its snapshots restated, and `call` with the layouts of their layers.
pub(crate) fn with_layers<'a>(graph: &'a Frozen, call: &'a Call) -> (Cow<'a, Frozen>, Cow<'a, Call>) {
    let axis_of = |(position, stage)| Some((position, axis_of_layers(graph, &call.layouts, stage)?));
    let snapshots = Vec::from_iter(graph.stages.iter().enumerate().filter_map(axis_of));
    if snapshots.is_empty() {
        return (Cow::Borrowed(graph), Cow::Borrowed(call));
    }
    let (mut graph, mut call) = (Graph::clone(graph), call.clone());
    for (position, axis) in snapshots {
        graph.stages[position] = restated(&mut graph, &mut call.layouts, position, axis);
    }
    (Cow::Owned(Frozen::new(graph)), Cow::Owned(call))
}

/// The axis along which `stage` takes one layer after another, if it is a snapshot of grids like those layers.
fn axis_of_layers(graph: &Graph, layouts: &[Layout], stage: &Stage) -> Option<usize> {
    let nodes = &graph.nodes;
    let mut thin = (0..stage.rank()).filter(|&axis| is_one_index(nodes, stage.region[axis]));
    let axis = thin.next().filter(|&axis| stage.is_edge() && axis < stage.rank() - 1 && thin.next().is_none())?;
    let is_only_written = |&Update { version, previous, .. }: &Update| {
        let mut read = graph.stages.iter().flat_map(|other| nodes.versions(other.values()));
        previous == Version::initial(version.grid)
            && graph.results[version.grid.0] == version
            && read.all(|other| other.grid != version.grid)
    };
    let has_company = |update: &Update| {
        let cells = layouts[update.version.grid.0].layer(axis).cells();
        assigned(&graph.stages).any(|grid| are_near(&layouts[grid.0].cells(), &cells))
    };
    let is_flat = |(node, reach): (NodeId, stencil_ir::Reach)| {
        let is_shifted =
            |at: &Subscript| matches!(*at, Subscript::Along { axis: own, offset } if own == axis && offset != 0);
        match &nodes[node] {
            _ if reach.moves_along(axis) => false,
            Node::Index(own) => *own != axis,
            Node::Read(read) => !read.subscripts.iter().any(is_shifted),
            _ => true,
        }
    };
    let is_snapshot = slope(nodes, stage.region[axis].start)? != 0
        && stage.reductions().is_empty()
        && stage.updates().iter().all(|update| is_only_written(update) && has_company(update))
        && nodes.footprint(stage.values()).into_iter().all(is_flat);
    is_snapshot.then_some(axis)
}

fn is_one_index(nodes: &Nodes, Span { start, end }: Span) -> bool {
    let Node::Apply(Op::Add, operands) = &nodes[end] else { return false };
    let is_one = |node| nodes.as_constant(node) == Some(Value::I64(1));
    [[0, 1], [1, 0]].into_iter().any(|[a, b]| operands[a].node == start && is_one(operands[b].node))
}

/// By how much a uniform integer grows in each step, if that is a constant.
fn slope(nodes: &Nodes, node: NodeId) -> Option<i32> {
    if !nodes.uses_counter(node) {
        return Some(0);
    }
    let Node::Apply(op, operands) = &nodes[node] else { return Some(1) };
    let of = |position: usize| slope(nodes, operands[position].node);
    let constant = |position: usize| nodes.as_constant(operands[position].node).map(Value::as_i64);
    let with_constant = || [0, 1].into_iter().find_map(|own| Some((of(own)?, constant(1 - own)?)));
    match op {
        _ if !matches!(nodes.ty(node), Type::I32 | Type::U32 | Type::I64) => None,
        Op::Add => of(0)?.checked_add(of(1)?),
        Op::Sub => of(0)?.checked_sub(of(1)?),
        Op::Neg => of(0)?.checked_neg(),
        Op::Group | Op::Cast(_) => of(0),
        Op::Mul => with_constant().and_then(|(slope, factor)| slope.checked_mul(factor.try_into().ok()?)),
        // A span saturates far outside any grid.
        Op::Min => with_constant().filter(|&(_, limit)| limit == i64::MAX - 1).map(|(slope, _)| slope),
        _ => None,
    }
}

/// The stage at `position` without its `axis`. Adds a grid for the layers of each that it assigns to.
fn restated(graph: &mut Graph, layouts: &mut Vec<Layout>, position: usize, axis: usize) -> Stage {
    let Stage { line, mut region, .. } = graph.stages[position].clone();
    let (index, mut updates) = (region.remove(axis).start, graph.stages[position].updates().to_vec());
    let axes = std::array::from_fn(|own| own - usize::from(own > axis));
    let rename = |nodes: &mut Nodes, leaf: NodeId| match nodes[leaf].clone() {
        Node::Index(own) => Some(nodes.index(axes[own])),
        Node::Read(mut read) => {
            for subscript in &mut read.subscripts {
                match subscript {
                    Subscript::Along { axis: own, .. } if *own == axis => *subscript = Subscript::At(index),
                    Subscript::Along { axis: own, .. } => *own = axes[*own],
                    Subscript::At(_) => {}
                }
            }
            Some(nodes.read(read, nodes.ty(leaf)))
        }
        _ => None,
    };
    let values = graph.nodes.substitute(graph.stages[position].values().as_slice(), axes, rename);
    for (update, value) in updates.iter_mut().zip(values) {
        let grid = update.version.grid;
        graph.results[grid.0] = update.previous;
        let version =
            Version { grid: graph.add_intermediate_grid(layouts[grid.0].ty(), region.len()), ..update.version };
        layouts.push(layouts[grid.0].layer(axis));
        *update = Update { layer: Some(Layer { grid, axis, index }), ..Update::intermediate(version, value) };
    }
    Stage { line, region, kind: StageKind::assigning(updates, false) }
}
