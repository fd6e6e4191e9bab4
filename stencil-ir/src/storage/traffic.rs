//! What a pass reads and writes, and whether it can work in place.

use crate::bounds::{Access, Footprint};
use crate::call::{Call, Layout, Uniforms};
use crate::graph::{Frozen, Stage, Version};
use std::cell::LazyCell;
use std::collections::BTreeSet;

/// A region is small if its grid has this many times its cells. Copying it twice then costs less than copying the rest.
const CELLS_PER_SMALL_REGION: usize = 4;

/// What one pass over the grids reads from buffers and leaves in them.
#[derive(Clone, Debug, Default)]
pub struct BufferUse {
    /// The versions that it reads.
    pub reads: BTreeSet<Version>,
    /// The versions that it stores, each with one that it may safely overwrite in place.
    pub writes: Vec<(Version, Option<Version>)>,
    /// The versions that it computes in a patch, each with the cells that this must hold.
    pub patches: Vec<(Version, usize)>,
    /// Whether it is one stage, and stores nothing outside the region unless it is told to copy.
    pub writes_only_region: bool,
}

impl Footprint {
    /// The traffic of its stage, if that runs alone and reads all of a cell's operands before it writes that
    /// cell. A kernel that `stays_in_region` may work in place even if it reads cells outside the region.
    pub fn traffic(&self, graph: &Frozen, stage: &Stage, call: &Call, stays_in_region: bool) -> BufferUse {
        let in_place = |previous: Version| {
            let mut own = self.accesses.iter().filter(|access| access.version == previous);
            own.all(|access| {
                access.is_own_cell(stage.rank())
                    || (stays_in_region && access.is_plain() && misses_region(graph, stage, call, access))
            })
        };
        // Nothing reads what a reduction or a scatter replaces, so those are always in place.
        let writes =
            stage.changes().map(|(version, previous)| (version, Some(previous).filter(|&previous| in_place(previous))));
        let replaced = stage.changes().map(|(_, previous)| previous);
        BufferUse { reads: self.versions().chain(replaced).collect(), writes: writes.collect(), ..BufferUse::default() }
    }

    /// The versions that [`BufferUse::of_stage`] computes in patches. `first` is of the call's first step.
    pub fn patched(&self, graph: &Frozen, stage: &Stage, call: &Call, first: &Uniforms<'_>) -> Vec<Version> {
        let cells = first.region(stage).count();
        match stage.updates().iter().any(|update| is_small(cells, &call.layouts[update.version.grid.0])) {
            true => self.traffic(graph, stage, call, true).worth_patching(graph, stage, call),
            false => Vec::new(),
        }
    }
}

impl BufferUse {
    /// The traffic of a stage that runs alone, and writes only the cells of its region.
    pub fn of_stage(graph: &Frozen, stage: &Stage, call: &Call) -> BufferUse {
        Footprint::of(graph, stage).traffic(graph, stage, call, true).patching(graph, stage, call)
    }

    /// The same traffic, of a pass that writes only the region of `stage`, and takes patches where they pay.
    pub fn patching(self, graph: &Frozen, stage: &Stage, call: &Call) -> BufferUse {
        let patched = self.worth_patching(graph, stage, call);
        self.within_region(graph, stage, call, &patched)
    }

    /// The versions that `stage` cannot make in place, though its region is small at every step.
    fn worth_patching(&self, graph: &Frozen, stage: &Stage, call: &Call) -> Vec<Version> {
        let cells = LazyCell::new(|| most_cells(graph, stage, call));
        let displaced = self.writes.iter().filter(|(_, overwritable)| overwritable.is_none());
        displaced.map(|&(version, _)| version).filter(|made| is_small(*cells, &call.layouts[made.grid.0])).collect()
    }

    /// The same traffic, of a pass that writes only the region of `stage`, and makes the `patched` versions in patches.
    pub fn within_region(mut self, graph: &Frozen, stage: &Stage, call: &Call, patched: &[Version]) -> BufferUse {
        let cells = LazyCell::new(|| most_cells(graph, stage, call));
        for ((version, overwritable), (_, previous)) in self.writes.iter_mut().zip(stage.changes()) {
            if patched.contains(version) {
                *overwritable = Some(previous);
                self.patches.push((*version, (*cells).min(call.layouts[version.grid.0].cell_count())));
            }
        }
        BufferUse { writes_only_region: true, ..self }
    }
}

/// Whether `access` stays clear of the cells that `stage` writes, at every step.
fn misses_region(graph: &Frozen, stage: &Stage, call: &Call, access: &Access) -> bool {
    let misses = |uniforms: &Uniforms<'_>| {
        let region = uniforms.region(stage);
        region.is_empty() || {
            let (cells, whole) = (access.aimed(uniforms, &region), call.layouts[access.grid.0].cells());
            let needs_no_rule = |axis: usize| cells.start[axis] >= 0 && cells.end[axis] <= whole.end[axis];
            (0..stage.rank()).any(|axis| needs_no_rule(axis) && cells.intersection(&region).length(axis) == 0)
        }
    };
    let moves = stage.region_moves(&graph.nodes) || access.moves(&graph.nodes);
    Uniforms::new(graph, call).at_each_step(moves, misses).all(|misses| misses)
}

/// Whether so many cells are a small part of a grid.
pub(super) fn is_small(cells: usize, layout: &Layout) -> bool {
    cells <= layout.cell_count() / CELLS_PER_SMALL_REGION
}

/// The most cells that the region of `stage` has at any step.
pub(super) fn most_cells(graph: &Frozen, stage: &Stage, call: &Call) -> usize {
    let moves = stage.region_moves(&graph.nodes);
    Uniforms::new(graph, call).at_each_step(moves, |step| step.region(stage).count()).max().unwrap_or(0)
}
