//! A segment's graph as it is rewritten for distribution, once for all its calls.

use crate::execute::executable::Executable;
use stencil_compiler::transform::partition::{Relocatable, Tracks};
use stencil_ir::{Artifact, Footprint, Graph, Node, Stage};

pub(super) struct Form {
    /// The frozen graph, in global indices, and what each of its stages reads.
    pub graph: Graph,
    pub reads: Vec<Footprint>,
    pub digest: String,
    /// The farthest shift at which it uses an index as a number.
    pub index_reach: i64,
    pub relocatable: Relocatable,
    /// What engines run on a window. Kernels trust a call to stay inside its buffers, so each is checked like a grid.
    pub local: Executable,
}

impl Form {
    pub fn of(segment: &Executable) -> Form {
        let Artifact { frozen, schedules, partitioned, .. } = &segment.artifact;
        let relocatable = Relocatable::new(frozen).localised();
        let (local, schedules) = (relocatable.frozen(), partitioned.as_ref().unwrap_or(schedules).clone());
        let artifact = Artifact { schedules, ..stencil_compiler::derive(Graph::clone(&local), local) };
        let footprint = frozen.nodes.footprint(frozen.stages.iter().flat_map(Stage::values));
        let indices = footprint.iter().filter(|&(&node, _)| matches!(frozen.nodes[node], Node::Index(_)));
        let shifts = indices.flat_map(|(_, reach)| [reach.low.0, reach.high.0]).flatten();
        Form {
            graph: Graph::clone(frozen),
            reads: segment.footprints.clone(),
            digest: segment.digest(),
            index_reach: shifts.map(|shift| i64::from(shift).abs()).max().unwrap_or(0),
            relocatable,
            local: Executable::new(artifact, [segment.code[usize::from(partitioned.is_some())]; 2]),
        }
    }

    pub fn tracks(&self) -> &Tracks {
        self.relocatable.tracks()
    }

    /// Whether `grid` is swapped with any other.
    pub fn is_swapped(&self, grid: usize) -> bool {
        let group = &self.tracks().group;
        group.iter().filter(|&&other| other == group[grid]).count() > 1
    }

    /// Whether the cells that a stage writes or reads may differ from step to step.
    pub fn moves(&self, position: usize) -> bool {
        let (nodes, stage) = (&self.graph.nodes, &self.graph.stages[position]);
        let shift = stage.scatter().into_iter().flat_map(|scatter| &scatter.site.shift);
        stage.region_moves(nodes)
            || shift.copied().any(|node| nodes.uses_counter(node))
            || self.reads[position].accesses.iter().any(|it| it.moves(nodes))
    }
}
