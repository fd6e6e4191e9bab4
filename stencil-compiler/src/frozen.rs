//! A graph whose rounding is final.

use crate::graph::{
    Element, Gather, Graph, Node, NodeId, Nodes, SAME_AXES, Span, Stage, Subscript, Sweep, Update, Version,
};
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
        graph.add_stand_in_rules();
        let mut stages: Vec<Stage> = Vec::new();
        let read: HashSet<Version> = graph.nodes.versions(graph.stages.iter().flat_map(Stage::values)).collect();
        for stage in std::mem::take(&mut graph.stages) {
            match stages.last_mut() {
                Some(last) if can_join(&graph.nodes, last, &stage, &read) => join(&mut graph.nodes, last, stage),
                _ => stages.push(stage),
            }
        }
        let mut needed: HashSet<Version> = graph.results.iter().copied().collect();
        let mut fresh = stages.iter().flat_map(Stage::changes).map(|(version, _)| version.number).max().unwrap_or(0);
        let mut kept = Vec::new();
        for mut stage in stages.into_iter().rev() {
            stage.updates.retain(|update| needed.contains(&update.version));
            stage.sweep.iter_mut().for_each(Sweep::drop_overwritten);
            needed.extend(graph.nodes.versions(stage.values()));
            // Reductions, scatters and sweeps work in place, so what is still to be read is copied for them.
            let mut copies = Vec::new();
            let in_place = stage.reductions.iter_mut().map(|reduction| &mut reduction.previous);
            let swept = stage.sweep.iter_mut().flat_map(|sweep| &mut sweep.grids).map(|grid| &mut grid.previous);
            for previous in in_place.chain(swept).chain(stage.scatter.iter_mut().map(|scatter| &mut scatter.previous)) {
                if needed.contains(previous) {
                    fresh += 1;
                    copies.push(copy(&mut graph, previous, fresh, stage.line));
                }
            }
            needed.extend(stage.changes().map(|(_, previous)| previous));
            kept.extend([stage].into_iter().chain(copies).filter(|stage| stage.changes().next().is_some()));
        }
        let stages = kept.into_iter().rev().collect();
        Frozen(Graph { stages, ..graph })
    }

    /// A graph that has the operations of a frozen one, in other stages.
    pub(crate) fn restaged(graph: Graph) -> Frozen {
        Frozen(graph)
    }

    /// `depth` steps as one. Its counter is that of the first of them.
    pub fn unrolled(&self, depth: usize) -> Frozen {
        let mut graph = self.0.clone();
        let versions = self.stages.iter().flat_map(Stage::changes).map(|(version, _)| version.number);
        let per_step = versions.max().unwrap_or(0);
        for step in 1..depth {
            let before = graph.results.clone();
            let renamed = |version: Version| match version.number {
                0 => before[version.grid.0],
                number => Version { number: number + step * per_step, ..version },
            };
            for stage in &self.stages {
                let mut stage = stage.clone();
                stage.uniforms_mut().for_each(|node| *node = later(&mut graph.nodes, *node, step));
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
                    Node::Gather(gather, subscripts) => Some(nodes.gather(
                        Gather { version: renamed(gather.version), ..gather },
                        &subscripts,
                        nodes.ty(leaf),
                    )),
                    _ => Some(later(nodes, leaf, step).into()),
                });
                stage.values_mut().zip(values).for_each(|(old, new)| *old = new);
                stage.versions_mut().for_each(|version| *version = renamed(*version));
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

/// A stage that makes a new version with the cells of `version`, which becomes that one.
fn copy(graph: &mut Graph, version: &mut Version, number: usize, line: u32) -> Stage {
    let (grid, previous) = (&graph.grids[version.grid.0], *version);
    let nowhere = graph.nodes.constant(Value::I64(0)).node;
    version.number = number;
    let updates = vec![Update { version: *version, previous, value: graph.nodes.constant(grid.ty.of(0)) }];
    Stage { line, region: vec![Span { start: nowhere, end: nowhere }; grid.rank()], updates, ..Stage::default() }
}

/// Whether `next` covers the same cells as `stage`, and reads what that makes only at the cell itself.
/// `read` has the versions that any value of the graph reads.
fn can_join(nodes: &Nodes, stage: &Stage, next: &Stage, read: &HashSet<Version>) -> bool {
    let is_updated = |version| stage.updates.iter().any(|update| update.version == version);
    let is_reduced = |version| stage.reductions.iter().any(|reduction| reduction.version == version);
    // One kernel has one way to share its cells among items.
    let kept = || {
        stage
            .reductions
            .iter()
            .chain(&next.reductions)
            .map(|reduction| reduction.kept_axes())
            .filter(|axes| axes.contains(&true))
    };
    stage.region == next.region
        && [stage, next].iter().all(|either| either.scatter.is_none() && either.sweep.is_none())
        && kept().zip(kept().skip(1)).all(|(a, b)| a == b)
        && next.reductions.iter().all(|reduction| !is_updated(reduction.previous))
        // A reduction may go on from another in place, unless something reads the total between them.
        && !next.reductions.iter().any(|reduction| is_reduced(reduction.previous) && read.contains(&reduction.previous))
        && !nodes.versions(next.values()).chain(next.updates.iter().map(|update| update.previous)).any(is_reduced)
        && !nodes.gathers(next.values()).any(|(gather, _)| is_updated(gather.version))
        && nodes.reads(next.values()).all(|(read, reach)| {
            !is_updated(read.version) || read.is_own_cell(stage.rank(), reach)
        })
}

fn join(nodes: &mut Nodes, stage: &mut Stage, mut next: Stage) {
    let made = |version: Version| stage.updates.iter().find(|earlier| earlier.version == version);
    for value in next.values_mut() {
        *value = nodes.substitute(&[*value], SAME_AXES, |nodes, leaf| match &nodes[leaf] {
            Node::Read(read) => made(read.version).map(|earlier| earlier.value),
            _ => None,
        })[0];
    }
    for update in &mut next.updates {
        update.previous = made(update.previous).map_or(update.previous, |earlier| earlier.previous);
    }
    stage.updates.append(&mut next.updates);
    stage.reductions.append(&mut next.reductions);
}
