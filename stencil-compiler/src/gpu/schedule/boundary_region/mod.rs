//! Fuses time steps across obstacles: the grids' interior at once, and the boundary region around it step by step.
//!
//! `u = f(u); u[0, j] = 0; u = f(u); u[0, j] = 0` becomes `u = f(f(u))` in one kernel, and then those four stages on
//! the first few rows alone.
//!
//! One streaming kernel runs the *interior stages*: the large stages, without the edges and points between them and
//! without the rules that it cannot follow. It is right wherever none of those reaches within the time tile. Then every
//! stage runs as it was written, but only on the boxes that it takes to put the other cells right.

mod interior;
mod roles;
mod slabs;

pub use slabs::Slabs;

use super::terms::with_stored_terms;
use super::tiling::{Tiling, intermediates};
use crate::gpu::schedule::fusion;
use crate::gpu::schedule::pipeline::Pipeline;
use interior::Interior;
use roles::{Role, Roles};
use std::collections::{BTreeMap, BTreeSet};
use stencil_ir::{Call, Frozen, Layout, MAX_RANK, Stage, Version};

/// How the stages of a split graph belong together. Its interior stages come first, and then those as written.
#[derive(Clone, Debug)]
pub(crate) struct BoundaryRegion {
    pub interior_stages: usize,
    /// The interior's twin of each grid's last version, layer and grid of terms. The boundary region finishes it in the
    /// same buffer.
    pub finished: BTreeMap<Version, Version>,
    roles: Roles,
    /// What stands for each version in the interior.
    twins: BTreeMap<Version, Version>,
    /// The versions that are made on boxes alone.
    confined: BTreeSet<Version>,
    /// The axes along which the interior's tiles continue around a periodic edge, though not all that they read does.
    partly_periodic: [bool; MAX_RANK],
}

impl BoundaryRegion {
    /// So many `steps` of `graph`, with interior stages before their own, unless they have none or an obstacle remains.
    /// The call has the layouts of their grids of terms too.
    pub(crate) fn new(graph: &Frozen, call: &Call, steps: usize) -> Option<(Frozen, Call, BoundaryRegion)> {
        let (step, call) = with_stored_terms(&Tiling::new(graph, call));
        let written = &step.unrolled(steps);
        crate::check::graph("storing terms and unrolling", written);
        let roles = Roles::of(&Tiling::new(written, &call))?;
        let Interior { mut graph, twins, .. } = Interior::new(written, &roles);
        let stored = written.results.iter().copied().chain(intermediates(&written.stages));
        let stored: BTreeSet<&Version> = stored.filter_map(|version| twins.get(&version)).collect();
        let (mut finished, mut confined) = (BTreeMap::new(), BTreeSet::new());
        for (stage, role) in written.stages.iter().zip(&roles.stages) {
            for (version, previous) in stage.changes() {
                let is_interior = *role != Role::BoundaryRegion;
                if is_interior && stored.contains(&twins[&version]) {
                    finished.insert(version, twins[&version]);
                }
                // What is finished is whole, and so is all that replaces it.
                if is_interior || (confined.contains(&previous) && !finished.contains_key(&previous)) {
                    confined.insert(version);
                }
            }
        }
        let interior_stages = graph.stages.len();
        graph.stages.extend(written.stages.iter().cloned());
        let graph = Frozen::new(graph);
        let partly_periodic = fusion::partly_periodic_axes(&graph, &call.layouts, &graph.stages[..interior_stages]);
        let boundary_region = BoundaryRegion { interior_stages, finished, roles, twins, confined, partly_periodic };
        (!boundary_region.finished.is_empty()).then_some((graph, call, boundary_region))
    }

    /// The pipeline of the interior of `graph`.
    pub(crate) fn pipeline(&self, graph: &Frozen, layouts: &[Layout], walk: Option<usize>) -> Pipeline {
        let outputs: Vec<Version> = self.finished.values().copied().collect();
        let transient = stencil_ir::transient_results(graph, self.interior_stages).into_iter();
        let transient = transient.filter_map(|(result, stage)| Some((*self.twins.get(&result)?, stage)));
        Pipeline::new((graph, layouts), 0..self.interior_stages, &outputs, outputs[0].grid, walk)
            .with_transient(transient)
            .aligned_to(layouts)
    }

    /// Whether one of the stages as written runs on boxes, and not on all of its region.
    pub fn confines(&self, stage: &Stage) -> bool {
        stage.scatter().is_none()
            && stage.reductions().is_empty()
            && stage.updates().iter().all(|update| self.confined.contains(&update.version))
    }
}
