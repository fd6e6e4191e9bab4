//! Fuses time steps across barriers: the core of the grids at once, and the frame around it step by step.
//!
//! One streaming kernel runs the *core stages*: the large stages, without the edges and points between them and
//! without the rules that it cannot follow. It is right wherever none of those reaches within the round. Then every
//! stage runs as it was written, but only on the boxes that it takes to put the other cells right.

mod core;
mod roles;
mod windows;

pub use windows::Windows;

use super::tiling::Tiling;
use crate::gpu::schedule::flow::Flow;
use crate::gpu::schedule::fusion;
use core::Core;
use roles::{Role, Roles};
use std::collections::{BTreeMap, BTreeSet};
use stencil_ir::call::Layout;
use stencil_ir::graph::{Frozen, MAX_RANK, Stage, Version};
use stencil_ir::storage;

/// How the stages of a framed graph belong together. Its core stages come first, and then those as written.
#[derive(Clone, Debug)]
pub(crate) struct Frame {
    pub core_stages: usize,
    /// For each grid's last version that the core has a twin of, that twin. The frame finishes it in the same buffer.
    pub finished: BTreeMap<Version, Version>,
    roles: Roles,
    /// What stands for each version in the core.
    twins: BTreeMap<Version, Version>,
    /// The versions that are made on boxes alone.
    confined: BTreeSet<Version>,
    /// The axes along which the core's tiles continue around a periodic edge, though not all that they read does.
    partly_periodic: [bool; MAX_RANK],
}

impl Frame {
    /// The graph of `tiling` with core stages before its own, unless it has none or a barrier that no frame lifts.
    pub(crate) fn new(tiling: &Tiling) -> Option<(Frozen, Frame)> {
        let (written, roles) = (tiling.graph, Roles::of(tiling)?);
        let Core { mut graph, twins, .. } = Core::new(written, &roles);
        let results: BTreeSet<&Version> = written.results.iter().filter_map(|result| twins.get(result)).collect();
        let (mut finished, mut confined) = (BTreeMap::new(), BTreeSet::new());
        for (stage, role) in written.stages.iter().zip(&roles.stages) {
            for (version, previous) in stage.changes() {
                if *role != Role::Frame && results.contains(&twins[&version]) {
                    finished.insert(version, twins[&version]);
                }
                // What is finished is whole, and so is all that replaces it.
                if *role != Role::Frame || (confined.contains(&previous) && !finished.contains_key(&previous)) {
                    confined.insert(version);
                }
            }
        }
        let core_stages = graph.stages.len();
        graph.stages.extend(written.stages.iter().cloned());
        let graph = Frozen::new(graph);
        let partly_periodic = fusion::partly_periodic_axes(&graph, &tiling.call.layouts, &graph.stages[..core_stages]);
        let frame = Frame { core_stages, finished, roles, twins, confined, partly_periodic };
        (!frame.finished.is_empty()).then_some((graph, frame))
    }

    /// The flow of the core of `graph`.
    pub(crate) fn flow(&self, graph: &Frozen, layouts: &[Layout]) -> Flow {
        let outputs: Vec<Version> = self.finished.values().copied().collect();
        let transient = storage::transient_results(graph, self.core_stages).into_iter();
        let transient = transient.filter_map(|(result, stage)| Some((*self.twins.get(&result)?, stage)));
        Flow::new(graph, 0..self.core_stages, &outputs).with_transient(transient).aligned_to(layouts)
    }

    /// Whether one of the stages as written runs on boxes, and not on all of its region.
    pub fn confines(&self, stage: &Stage) -> bool {
        stage.scatter().is_none() && stage.updates().iter().all(|update| self.confined.contains(&update.version))
    }
}
