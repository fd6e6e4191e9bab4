//! A graph whose rounding is final.

use super::{Gather, Graph, Node, NodeId, Nodes, SAME_AXES, Subscript, Version};
use crate::number::Op;
use serde::{Deserialize, Serialize};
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
    /// Declares the rounding of `graph` final. It must come from the reuse pass, or copy the operations of such a one.
    pub fn new(graph: Graph) -> Frozen {
        Frozen(graph)
    }

    /// `depth` steps as one. Its counter is that of the first of them.
    pub fn unrolled(&self, depth: usize) -> Frozen {
        let mut graph = self.0.clone();
        let per_step = self.last_version();
        for step in 1..depth {
            let before = graph.results.clone();
            let renamed = |version: Version| match version.number {
                0 => before[version.grid.0],
                number => Version { number: number + step * per_step, ..version },
            };
            for stage in &self.stages {
                let mut stage = stage.clone();
                stage.uniforms_mut().for_each(|node| *node = later(&mut graph.nodes, *node, step));
                stage.substitute(&mut graph.nodes, |nodes, leaf| match nodes[leaf].clone() {
                    Node::Read(mut read) => {
                        read.version = renamed(read.version);
                        let positions = read.subscripts.iter_mut().filter_map(Subscript::position_mut);
                        positions.for_each(|at| *at = later(nodes, *at, step));
                        Some(nodes.read(read, nodes.ty(leaf)))
                    }
                    Node::Gather(gather, subscripts) => {
                        let version = renamed(gather.version);
                        Some(nodes.gather(Gather { version, ..gather }, &subscripts, nodes.ty(leaf)))
                    }
                    _ => Some(later(nodes, leaf, step).into()),
                });
                stage.changes_mut().into_iter().flatten().for_each(|version| *version = renamed(*version));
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
        (nodes[leaf] == Node::Counter).then(|| nodes.with_constant(Op::Add, leaf.into(), steps as i64))
    };
    nodes.substitute(&[node.into()], SAME_AXES, advance)[0].node
}

impl std::borrow::Borrow<Graph> for Frozen {
    fn borrow(&self) -> &Graph {
        self
    }
}
