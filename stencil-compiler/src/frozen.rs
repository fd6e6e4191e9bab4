//! A graph whose rounding is final.

use crate::graph::{Element, Graph, Node, NodeId, Nodes, Reach, SAME_AXES, Span, Stage, Subscript, Version};
use crate::number::{Op, Value};
use serde::{Deserialize, Serialize};
use std::collections::HashSet;
use std::ops::Deref;

/// A graph after the reuse pass: every sum is ordered and every fused multiply-add placed.
///
/// Planners take only this type, and may move, repeat or share its operations but never alter one.
/// That is why every engine and plan gives the same bits.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Frozen(Graph);

impl Deref for Frozen {
    type Target = Graph;

    fn deref(&self) -> &Graph {
        &self.0
    }
}

impl Frozen {
    /// Seals `graph`, joining the stages that one visit to each cell can compute together.
    pub(crate) fn seal(mut graph: Graph) -> Frozen {
        let mut stages: Vec<Stage> = Vec::new();
        for stage in std::mem::take(&mut graph.stages) {
            match stages.last_mut() {
                Some(last) if can_join(&graph.nodes, last, &stage) => join(&mut graph.nodes, last, stage),
                _ => stages.push(stage),
            }
        }
        let mut needed: HashSet<Version> = graph.results.iter().copied().collect();
        for stage in stages.iter_mut().rev() {
            stage.updates.retain(|update| needed.contains(&update.version));
            needed.extend(stage.updates.iter().map(|update| update.previous));
            needed.extend(graph.nodes.reads(stage.values()).map(|(read, _)| read.version));
        }
        stages.retain(|stage| !stage.updates.is_empty());
        Frozen(Graph { stages, ..graph })
    }

    /// `depth` steps as one. Its counter is that of the first of them.
    pub fn unrolled(&self, depth: usize) -> Frozen {
        let mut graph = self.0.clone();
        let versions = self.stages.iter().flat_map(|stage| &stage.updates).map(|update| update.version.number);
        let per_step = versions.max().unwrap_or(0);
        for step in 1..depth {
            let before = graph.results.clone();
            let renamed = |version: Version| match version.number {
                0 => before[version.grid.0],
                number => Version { number: number + step * per_step, ..version },
            };
            for stage in &self.stages {
                let mut stage = stage.clone();
                for span in &mut stage.region {
                    let [start, end] = [span.start, span.end].map(|bound| later(&mut graph.nodes, bound, step));
                    *span = Span { start, end };
                }
                let values: Vec<Element> = stage.values().collect();
                let values = graph.nodes.substitute(&values, SAME_AXES, |nodes, leaf| match nodes[leaf].clone() {
                    Node::Read(mut read) => {
                        read.version = renamed(read.version);
                        for subscript in &mut read.subscripts {
                            if let Subscript::At(position) = subscript {
                                *position = later(nodes, *position, step);
                            }
                        }
                        Some(nodes.read(read, nodes.ty(leaf)))
                    }
                    _ => Some(later(nodes, leaf, step).into()),
                });
                for (update, value) in stage.updates.iter_mut().zip(values) {
                    update.version = renamed(update.version);
                    update.previous = renamed(update.previous);
                    update.value = value;
                }
                graph.stages.push(stage);
            }
            graph.results = self.results.iter().map(|&version| renamed(version)).collect();
        }
        Frozen(graph)
    }
}

/// What a node that reads no grid becomes `steps` steps later.
fn later(nodes: &mut Nodes, node: NodeId, steps: usize) -> NodeId {
    let advance = |nodes: &mut Nodes, leaf: NodeId| {
        (nodes[leaf] == Node::Counter).then(|| {
            let steps = nodes.constant(Value::I64(steps as i64));
            nodes.apply(Op::Add, &[leaf.into(), steps])
        })
    };
    nodes.substitute(&[node.into()], SAME_AXES, advance)[0].node
}

/// Whether `next` covers the same cells as `stage`, and reads what that makes only at the cell itself.
fn can_join(nodes: &Nodes, stage: &Stage, next: &Stage) -> bool {
    stage.region == next.region
        && nodes.reads(next.values()).all(|(read, reach)| {
            stage.updates.iter().all(|update| update.version != read.version)
                || (read.is_aligned(stage.rank()) && reach == Reach::default())
        })
}

fn join(nodes: &mut Nodes, stage: &mut Stage, next: Stage) {
    for mut update in next.updates {
        let made = |version: Version| stage.updates.iter().find(|earlier| earlier.version == version);
        update.value = nodes.substitute(&[update.value], SAME_AXES, |nodes, leaf| match &nodes[leaf] {
            Node::Read(read) => made(read.version).map(|earlier| earlier.value),
            _ => None,
        })[0];
        update.previous = made(update.previous).map_or(update.previous, |earlier| earlier.previous);
        stage.updates.push(update);
    }
}
