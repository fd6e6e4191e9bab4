//! What a pass reads and writes, and whether it can work in place.

use crate::call::{Call, Cells, Layout, Uniforms};
use crate::frozen::Frozen;
use crate::graph::{Reach, Read, Stage, Subscript, Version};
use serde::{Deserialize, Serialize};
use std::cell::LazyCell;
use std::collections::BTreeSet;

/// A region is small if its grid has this many times its cells. Copying it twice then costs less than copying the rest.
const CELLS_PER_SMALL_REGION: u64 = 4;

/// What one pass over the grids reads from buffers and leaves in them.
#[derive(Clone, Debug, Default)]
pub struct Traffic {
    /// The versions that it reads.
    pub reads: BTreeSet<Version>,
    /// The versions that it stores, each with one that it may safely overwrite in place.
    pub writes: Vec<(Version, Option<Version>)>,
    /// The versions that it computes in a patch, each with the cells that this must hold.
    pub patches: Vec<(Version, usize)>,
    /// Whether it is one stage, and stores nothing outside the region unless it is told to copy.
    pub writes_only_region: bool,
}

/// What a stage reads. Finding that walks its whole graph, which takes longer than a short call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Footprint {
    reads: Vec<(Read, Reach)>,
    gathered: BTreeSet<Version>,
}

impl Footprint {
    /// That of `stage`.
    pub fn of(graph: &Frozen, stage: &Stage) -> Footprint {
        Footprint {
            reads: graph.nodes.reads(stage.values()).map(|(read, reach)| (read.clone(), reach)).collect(),
            gathered: graph.nodes.gathers(stage.values()).map(|(gather, _)| gather.version).collect(),
        }
    }

    /// The versions that it reads or gathers from.
    pub fn versions(&self) -> impl Iterator<Item = Version> {
        self.reads.iter().map(|(read, _)| read.version).chain(self.gathered.iter().copied())
    }

    /// The traffic of its stage, if that runs alone and reads all of a cell's operands before it writes that
    /// cell. A kernel that `stays_in_region` may work in place even if it reads cells outside the region.
    pub fn traffic(&self, graph: &Frozen, stage: &Stage, call: &Call, stays_in_region: bool) -> Traffic {
        let in_place = |previous: Version| {
            let mut own = self.reads.iter().filter(|(read, _)| read.version == previous);
            !self.gathered.contains(&previous)
                && own.all(|(read, reach)| {
                    read.is_own_cell(stage.rank(), *reach)
                        || (stays_in_region && misses_region(graph, stage, call, read, *reach))
                })
        };
        // Nothing reads what a reduction or a scatter replaces, so those are always in place.
        let writes =
            stage.changes().map(|(version, previous)| (version, Some(previous).filter(|&previous| in_place(previous))));
        let replaced = stage.changes().map(|(_, previous)| previous);
        Traffic { reads: self.versions().chain(replaced).collect(), writes: writes.collect(), ..Traffic::default() }
    }

    /// The versions that [`Traffic::of_stage`] computes in patches. `first` is of the call's first step.
    pub fn patched(&self, graph: &Frozen, stage: &Stage, call: &Call, first: &Uniforms<'_>) -> Vec<Version> {
        let cells = first.region(stage).count();
        match stage.updates.iter().any(|update| is_small(cells, &call.layouts[update.version.grid.0])) {
            true => self.traffic(graph, stage, call, true).worth_patching(graph, stage, call),
            false => Vec::new(),
        }
    }
}

impl Traffic {
    /// The traffic of a stage that runs alone, and writes only the cells of its region.
    pub fn of_stage(graph: &Frozen, stage: &Stage, call: &Call) -> Traffic {
        Footprint::of(graph, stage).traffic(graph, stage, call, true).patching(graph, stage, call)
    }

    /// The same traffic, of a pass that writes only the region of `stage`, and takes patches where they pay.
    pub fn patching(self, graph: &Frozen, stage: &Stage, call: &Call) -> Traffic {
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
    pub(crate) fn within_region(mut self, graph: &Frozen, stage: &Stage, call: &Call, patched: &[Version]) -> Traffic {
        let cells = LazyCell::new(|| most_cells(graph, stage, call));
        for ((version, overwritable), (_, previous)) in self.writes.iter_mut().zip(stage.changes()) {
            if patched.contains(version) {
                *overwritable = Some(previous);
                self.patches.push((*version, (*cells).min(call.layouts[version.grid.0].cell_count() as u64) as usize));
            }
        }
        Traffic { writes_only_region: true, ..self }
    }
}

/// Whether `read` stays clear of the cells that `stage` writes, at every step.
fn misses_region(graph: &Frozen, stage: &Stage, call: &Call, read: &Read, reach: Reach) -> bool {
    let extent = call.layouts[read.version.grid.0].cells();
    let apart = |region: &Cells, cells: &Cells, axis: usize| {
        let no_rule_applies = cells[axis].start >= 0 && cells[axis].end <= extent[axis].end;
        no_rule_applies && (cells[axis].end <= region[axis].start || region[axis].end <= cells[axis].start)
    };
    let mut positions = read.subscripts.iter().filter_map(Subscript::position);
    let moves = stage.region_moves(&graph.nodes) || positions.any(|node| graph.nodes.uses_counter(node));
    let mut uniforms = Uniforms::new(graph, call);
    call.steps.clone().take(if moves { usize::MAX } else { 1 }).all(|counter| {
        uniforms.go_to(counter);
        let region = uniforms.region(stage);
        region.is_empty() || {
            let cells = uniforms.cells_read(&region, read, reach);
            (0..stage.rank()).any(|axis| apart(&region, &cells, axis))
        }
    })
}

/// Whether so many cells are a small part of a grid.
pub(super) fn is_small(cells: u64, layout: &Layout) -> bool {
    cells <= layout.cell_count() as u64 / CELLS_PER_SMALL_REGION
}

/// The greatest that `count` gives at any step of `call`. Unless it `moves`, it is the same at all.
pub(super) fn greatest(graph: &Frozen, call: &Call, moves: bool, count: impl Fn(&Uniforms<'_>) -> u64) -> u64 {
    let mut uniforms = Uniforms::new(graph, call);
    let counts = call.steps.clone().take(if moves { usize::MAX } else { 1 }).map(|counter| {
        uniforms.go_to(counter);
        count(&uniforms)
    });
    counts.max().unwrap_or(0)
}

/// The most cells that the region of `stage` has at any step.
pub(super) fn most_cells(graph: &Frozen, stage: &Stage, call: &Call) -> u64 {
    greatest(graph, call, stage.region_moves(&graph.nodes), |uniforms| uniforms.region(stage).count())
}
