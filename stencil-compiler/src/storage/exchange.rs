//! Keeps only those cells of an old version that are still to be read.
//!
//! In `let held = u[p, j]; u[p, j] = u[q, j]; u[q, j] = held;`, the last statement reads `u` as it was before the first.
//! So the two versions need a buffer each. Rows `p` and `q` are copied to the spare, which then stands for the old
//! version, and the new one is made in the buffer that has all the other rows.

use super::traffic::{greatest, is_small, most_cells};
use crate::boundary::Rule;
use crate::call::{Call, Cells, Uniforms};
use crate::frozen::Frozen;
use crate::graph::{Element, Graph, GridId, Node, NodeId, Nodes, Reach, Read, Update, Version};
use crate::number::{Interval, Type};
use std::collections::HashMap;
use std::ops::Range;

/// What is done before a stage: [`Exchange::boxes`] are copied from the first buffer to the second, and then the two
/// exchange their numbers.
#[derive(Clone, Debug)]
pub struct Exchange {
    /// The position of the stage.
    pub stage: usize,
    /// The version that it makes.
    pub version: Version,
    /// Those of the version that it replaces, and of the one that it makes.
    pub buffers: [usize; 2],
    /// The reads of the former from the stage on, each with the position of its own and the grid whose rules apply.
    reads: Vec<(usize, GridId, Reading)>,
}

impl Exchange {
    /// The one before `update`, if its region and all that is still read of the version that it replaces are small.
    pub(super) fn new(graph: &Frozen, call: &Call, update: &Update, buffers: [usize; 2]) -> Option<Exchange> {
        let Update { version, previous, .. } = *update;
        let first = graph.stages.iter().position(|stage| stage.changes().any(|(made, _)| made == version))?;
        let (nodes, layout, later) = (&graph.nodes, &call.layouts[version.grid.0], &graph.stages[first..]);
        let successors = later.iter().flat_map(|stage| stage.changes()).filter(|&(_, replaced)| replaced == previous);
        let is_needed_whole = successors.count() > 1 || graph.results.contains(&previous);
        if is_needed_whole || previous == version || !is_small(most_cells(graph, &later[0], call), layout) {
            return None;
        }
        let (mut reads, mut moves) = (Vec::new(), false);
        for (position, stage) in (first..).zip(later) {
            for (node, reach) in nodes.footprint(stage.values()) {
                match &nodes[node] {
                    Node::Read(read) if read.version == previous => {
                        reads.push((position, read.grid, Reading::Shifted(read.clone(), reach)));
                    }
                    Node::Gather(gather, _) if gather.version == previous => {
                        reads.push((position, gather.grid, Reading::Computed(node, reach)));
                    }
                    _ => continue,
                }
                moves |= stage.region_moves(nodes) || nodes.uses_counter(node);
            }
        }
        let exchange = Exchange { stage: first, version, buffers, reads };
        let count = |uniforms: &Uniforms<'_>| exchange.boxes(graph, call, uniforms).iter().map(Cells::count).sum();
        is_small(greatest(graph, call, moves, count), layout).then_some(exchange)
    }

    /// The cells that are still to be read at the step of `uniforms`. They are inside the grid, and none is empty.
    pub fn boxes(&self, graph: &Graph, call: &Call, uniforms: &Uniforms<'_>) -> Vec<Cells> {
        let whole = call.layouts[self.version.grid.0].cells();
        let mut boxes = Vec::new();
        for (stage, name, reading) in &self.reads {
            let region = uniforms.region(&graph.stages[*stage]);
            if region.is_empty() {
                continue;
            }
            let aimed = match *reading {
                Reading::Shifted(ref read, reach) => uniforms.cells_read(&region, read, reach),
                Reading::Computed(node, Reach { low, high }) => {
                    let points: Cells = (region.iter().enumerate())
                        .map(|(axis, own)| own.start + i64::from(low[axis])..own.end + i64::from(high[axis]))
                        .collect();
                    let subscripts = graph.nodes[node].operands().iter().zip(whole.iter());
                    let along = |(&index, all): (&Element, &Range<i64>)| {
                        let [least, greatest] = bounds(&graph.nodes, uniforms, index, &points);
                        // From farther out, a rule may lead anywhere.
                        let is_near = least >= -i128::from(all.end) && greatest < 2 * i128::from(all.end);
                        if is_near { least as i64..greatest as i64 + 1 } else { all.clone() }
                    };
                    subscripts.map(along).collect()
                }
            };
            boxes.extend(aimed.folded(&whole, |axis| graph.grids[name.0].rules[axis][0] == Rule::Periodic));
        }
        boxes.retain(|cells| !cells.is_empty());
        boxes
    }
}

/// No value of `subscript` at these `points` is less than the first, or greater than the second.
fn bounds(nodes: &Nodes, uniforms: &Uniforms<'_>, subscript: Element, points: &Cells) -> [i128; 2] {
    let mut known: HashMap<Element, Interval> = HashMap::new();
    for element @ Element { node, shift } in nodes.elements([subscript]) {
        let operands = || Vec::from_iter(nodes.operands(element).iter().map(|operand| known[operand]));
        let interval = match nodes[node] {
            _ if nodes.is_uniform(node) => Interval::Only(uniforms.get(node)),
            Node::Index(axis) => {
                let ends = [points[axis].start, points[axis].end - 1];
                Interval::between(Type::I64, ends.map(|end| i128::from(end) + i128::from(shift[axis])))
            }
            Node::Apply(op, _) => Interval::apply(op, nodes.ty(node), &operands()),
            _ => Interval::all(nodes.ty(node)),
        };
        known.insert(element, interval);
    }
    known[&subscript].integers().expect("a subscript is an integer")
}

/// A read or a gather, with the shifts at which it is made.
#[derive(Clone, Debug)]
enum Reading {
    Shifted(Read, Reach),
    Computed(NodeId, Reach),
}
