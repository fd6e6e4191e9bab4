//! States clamps and images as selects, so that a streaming kernel can follow them in the steps that it fuses.
//!
//! With `u` clamped, `u[i - 1]` becomes `if i == 0 { u[i] } else { u[i - 1] }`, which needs no rule. Every cell then pays
//! for the select, where a boundary region pays for launches. So this suits small grids.

use super::fusion::{ObstacleKind, obstacle_kind};
use super::stagger::{Stagger, assigned};
use super::tiling::{Tiling, versions_made};
use std::collections::{BTreeMap, BTreeSet};
use stencil_ir::{
    Element, Frozen, Graph, GridId, GridInfo, Node, NodeId, Nodes, Offset, Op, Read, Rule, Stage, Value, fold,
};

/// The graph of `tiling` in a form that one streaming kernel can compute, if only such rules prevent that. No other
/// kernel may run it, since the reads that are not selected fall outside the grids.
pub(crate) fn with_selects(tiling: &Tiling) -> Option<Frozen> {
    let (frozen, layouts, stages) = (tiling.graph, &tiling.call.layouts, 0..tiling.graph.stages.len());
    if !stages.clone().all(|stage| tiling.suits(stage))
        || obstacle_kind(frozen, layouts, &frozen.stages)? != ObstacleKind::Rule
    {
        return None;
    }
    let (mut graph, made) = (Graph::clone(frozen), BTreeSet::from_iter(versions_made(&frozen.stages)));
    let stagger = Stagger::of(layouts, assigned(&frozen.stages))?;
    // Each name gets a twin without those rules.
    let bare = |grid: &GridInfo| {
        let rules = grid.rules.iter().map(|sides| sides.map(|rule| if rule.turns_back() { Rule::None } else { rule }));
        GridInfo { rules: rules.collect(), ..grid.clone() }
    };
    graph.grids.extend(frozen.grids.iter().map(bare));
    let Graph { nodes, stages: own, .. } = &mut graph;
    for stage in own {
        restate(nodes, stage, |nodes, read, shift| match made.contains(&read.version) {
            true => selected(nodes, frozen, (layouts[read.version.grid.0].shape(), stagger), read, shift),
            false => Some(Element { shift, ..nodes.read(read.clone(), frozen.grids[read.grid.0].ty) }),
        })?;
    }
    Some(Frozen::new(graph)).filter(|graph| Tiling::new(graph, tiling.call).streams(stages))
}

/// Builds the values of `stage` again, with what `read` gives for each read of the loop's own axes at each shift.
fn restate(
    nodes: &mut Nodes,
    stage: &mut Stage,
    read: impl Fn(&mut Nodes, &Read, Offset) -> Option<Element>,
) -> Option<()> {
    let mut built: BTreeMap<Element, Element> = BTreeMap::new();
    for element in nodes.elements(stage.values()) {
        let new = match nodes[element.node].clone() {
            Node::Read(own) if own.is_aligned(stage.rank()) => read(nodes, &own, element.shift)?,
            node if node.operands().is_empty() || nodes.is_uniform(element.node) => element,
            _ => nodes.rebuild(element.node, &Vec::from_iter(nodes.operands(element).iter().map(|it| built[it]))),
        };
        built.insert(element, new);
    }
    stage.values_mut().into_iter().for_each(|value| *value = built[value]);
    Some(())
}

fn selected(
    nodes: &mut Nodes,
    graph: &Graph,
    (shape, stagger): (&[usize], Stagger),
    read: &Read,
    shift: Offset,
) -> Option<Element> {
    let GridInfo { rules, ty, .. } = &graph.grids[read.grid.0];
    // A constant stays with the name, so it would act before an odd image of another axis, whatever their order.
    let changing = Vec::from_iter(rules.as_flattened().iter().filter(|rule| rule.changes_value()));
    let is_mixed = changing.iter().any(|rule| rule.turns_back()) && changing.iter().any(|rule| !rule.turns_back());
    // An image must not pass the other side.
    let is_short =
        |(axis, &cells): (usize, &usize)| cells <= (shift[axis].abs() + stagger.overhang(shape, axis)) as usize;
    if is_mixed || shape.iter().enumerate().any(is_short) {
        return None;
    }
    let cell = nodes.read(Read { grid: GridId(graph.grids.len() + read.grid.0), ..read.clone() }, *ty);
    Some(from_axis(nodes, (rules, shape, stagger), 0, Element { shift, ..cell }))
}

/// `cell` under the rules that turn back along the axes from `axis` on.
fn from_axis(
    nodes: &mut Nodes,
    grid: (&[[Rule<NodeId>; 2]], &[usize], Stagger),
    axis: usize,
    cell: Element,
) -> Element {
    let Some(&sides) = grid.0.get(axis) else { return cell };
    let (shift, extent) = (i64::from(cell.shift[axis]), grid.1[axis] as i64);
    let mut value = from_axis(nodes, grid, axis + 1, cell);
    let near_the_faces = [0..-shift, extent - shift..grid.2.hull.end[axis]].into_iter().zip(sides);
    for index in near_the_faces.filter(|(_, rule)| rule.turns_back()).flat_map(|(indices, _)| indices) {
        let [aim, extent] = [index + shift, extent].map(|number| nodes.constant(Value::I64(number)));
        let folded = fold(nodes, sides.map(|rule| rule.map(Element::from)), aim, extent);
        let landing = nodes.as_constant(folded.index.node).expect("it is made of constants").as_i64();
        let image = Element { shift: cell.shift.with(axis, (landing - index) as i32), ..cell };
        let (image, own) = (from_axis(nodes, grid, axis + 1, image), nodes.index(axis));
        let operands = [nodes.with_constant(Op::Eq, own, index), folded.finish(nodes, image), value];
        value = nodes.apply(Op::Select, &operands);
    }
    value
}
