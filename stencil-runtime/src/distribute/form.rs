//! What distributing a segment takes that is the same in all its calls.

use crate::segment::Segment;
use stencil_compiler::Artifact;
use stencil_compiler::call::{Affine, Checks};
use stencil_compiler::distribute::{Relocatable, Samples, Tracks};
use stencil_compiler::graph::{Gather, Graph, Node, Nodes, Reach, Read, Stage};

pub(crate) struct Form {
    /// The frozen graph, in global indices.
    pub(super) graph: &'static Graph,
    pub(super) digest: String,
    pub(super) reads: Vec<Reads>,
    pub(super) relocatable: Relocatable,
    /// What engines run on a window.
    pub(super) local: &'static Segment,
    /// Kernels trust a call to stay inside its buffers, so each window is checked like a grid.
    pub(super) local_checks: Checks,
}

/// What one stage reads.
pub(super) struct Reads {
    pub plain: Vec<(Read, Reach)>,
    /// A subscript that is not affine is `None`.
    pub computed: Vec<(Gather, Vec<Option<Affine>>)>,
    pub samples: Samples,
    /// The farthest shift at which it uses an index as a number.
    pub index_reach: i64,
    /// Whether its region, or the cells that it reads, may differ from step to step.
    pub moves: bool,
}

impl Form {
    pub fn of(segment: &'static Segment) -> Form {
        let graph = &segment.artifact().frozen;
        let relocatable = Relocatable::new(graph).localised();
        let local = relocatable.frozen();
        Form {
            graph,
            digest: segment.digest(),
            reads: graph.stages.iter().map(|stage| Reads::of(&graph.nodes, stage)).collect(),
            relocatable,
            local_checks: Checks::new(&local),
            local: segment.with_artifact(Artifact::of_frozen(Graph::clone(&local), local)),
        }
    }

    pub(super) fn tracks(&self) -> &Tracks {
        self.relocatable.tracks()
    }
}

impl Reads {
    fn of(nodes: &Nodes, stage: &Stage) -> Reads {
        let computed = nodes.elements(stage.values()).into_iter().filter_map(|element| match nodes[element.node] {
            Node::Gather(gather, _) if !gather.is_vouched => {
                Some((gather, nodes.operands(element).into_iter().map(|index| Affine::new(nodes, index)).collect()))
            }
            _ => None,
        });
        let footprint = nodes.footprint(stage.values());
        let indices = footprint.iter().filter(|&(&node, _)| matches!(nodes[node], Node::Index(_)));
        let shifts = indices.flat_map(|(_, reach)| [reach.low.0, reach.high.0]).flatten();
        let mut accesses = footprint.keys().filter(|&&node| matches!(nodes[node], Node::Read(_) | Node::Gather(..)));
        Reads {
            moves: accesses.any(|&node| nodes.uses_counter(node))
                || stage.scatter.iter().flat_map(|scatter| &scatter.shift).any(|&node| nodes.uses_counter(node))
                || stage.region_moves(nodes),
            plain: nodes.reads(stage.values()).map(|(read, reach)| (read.clone(), reach)).collect(),
            computed: computed.collect(),
            samples: Samples::of(nodes, stage),
            index_reach: shifts.map(|shift| i64::from(shift).abs()).max().unwrap_or(0),
        }
    }
}
