//! Which buffer holds each version.
//!
//! A round (one step, or several fused) runs as a list of passes. Buffers are numbered: first the
//! grids' own, by [`GridId`], then the spares. A buffer is free once no later pass reads its version.

use crate::call::{Call, Cells, Layout, Uniforms};
use crate::frozen::Frozen;
use crate::graph::{GridId, Reach, Read, Stage, Subscript, Version};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashMap};

/// What one pass over the grids reads from buffers and leaves in them.
#[derive(Clone, Debug, Default)]
pub struct Traffic {
    /// The versions that it reads.
    pub reads: BTreeSet<Version>,
    /// The versions that it stores, each with one that it may safely overwrite in place.
    pub writes: Vec<(Version, Option<Version>)>,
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
        Traffic { reads: self.versions().chain(replaced).collect(), writes: writes.collect() }
    }
}

impl Traffic {
    /// The traffic of a stage that runs alone, and writes only the cells of its region.
    pub fn of_stage(graph: &Frozen, stage: &Stage, call: &Call) -> Traffic {
        Footprint::of(graph, stage).traffic(graph, stage, call, true)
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

/// The results of the stages from `first` on that the next round assigns to before it reads them, each with a stage
/// in whose region it does so.
pub(crate) fn transient_results(graph: &Frozen, first: usize) -> Vec<(Version, usize)> {
    let stages = || graph.stages.iter().enumerate().skip(first);
    let read: BTreeSet<Version> = graph.nodes.versions(stages().flat_map(|(_, stage)| stage.values())).collect();
    let overwriter = |grid: GridId| {
        let (mut version, mut found) = (Version::initial(grid), None);
        while !read.contains(&version) && !graph.results.contains(&version) {
            let mut changes = stages().flat_map(|(at, stage)| stage.changes().map(move |change| (at, stage, change)));
            let mut successors = std::iter::from_fn(|| changes.find(|(.., (_, previous))| *previous == version));
            let (Some((position, stage, (next, _))), None) = (successors.next(), successors.next()) else { break };
            if !stage.updates.iter().any(|update| update.version == next) {
                break;
            }
            let moves = stage.region_moves(&graph.nodes);
            found = found.or((!moves && !stage.is_edge).then_some(position));
            version = next;
        }
        found
    };
    graph.results.iter().enumerate().filter_map(|(grid, &result)| Some((result, overwriter(GridId(grid))?))).collect()
}

/// The buffers of one round.
#[derive(Clone, Debug)]
pub struct Storage {
    buffer_of: HashMap<Version, usize>,
    /// For each buffer number at the start of the next round, its number in this one.
    renumbering: Vec<usize>,
}

impl Storage {
    /// Places the versions of `passes`. `spares` lists the layouts of the spare buffers; those that
    /// it has are used first, so that the rounds of one call share them, and more are added.
    pub fn assign(graph: &Frozen, passes: &[Traffic], layouts: &[Layout], spares: &mut Vec<Layout>) -> Storage {
        let mut last_use: HashMap<Version, usize> = HashMap::new();
        for (position, pass) in passes.iter().enumerate() {
            last_use.extend(pass.reads.iter().map(|&version| (version, position)));
        }
        last_use.extend(graph.results.iter().map(|&version| (version, usize::MAX)));

        let initial = (0..layouts.len()).map(|grid| Some(Version::initial(GridId(grid))));
        let mut holds: Vec<Option<Version>> = initial.chain(spares.iter().map(|_| None)).collect();
        let mut buffer_of: HashMap<Version, usize> = holds.iter().flatten().copied().zip(0..).collect();
        for (position, pass) in passes.iter().enumerate() {
            for &(version, overwritable) in &pass.writes {
                let layout = &layouts[version.grid.0];
                let in_place = overwritable
                    .filter(|old| last_use[old] == position && holds[buffer_of[old]] == Some(*old))
                    .map(|old| buffer_of[&old]);
                let free =
                    || layouts.iter().chain(&*spares).zip(&holds).position(|(l, held)| l == layout && held.is_none());
                let buffer = in_place.or_else(free).unwrap_or_else(|| {
                    spares.push(layout.clone());
                    holds.push(None);
                    holds.len() - 1
                });
                holds[buffer] = Some(version);
                buffer_of.insert(version, buffer);
            }
            for held in &mut holds {
                held.take_if(|version| last_use.get(version).is_none_or(|&last| last <= position));
            }
        }

        let all: Vec<&Layout> = layouts.iter().chain(&*spares).collect();
        let mut free: Vec<usize> = (0..holds.len()).filter(|&buffer| holds[buffer].is_none()).collect();
        let mut renumbering: Vec<usize> = graph.results.iter().map(|version| buffer_of[version]).collect();
        for layout in &*spares {
            let position = free.iter().position(|&buffer| all[buffer] == layout);
            renumbering.push(free.remove(position.expect("a round frees as many buffers as it takes")));
        }
        Storage { buffer_of, renumbering }
    }

    /// The number of the buffer that holds `version`.
    pub fn buffer(&self, version: Version) -> usize {
        self.buffer_of[&version]
    }

    /// Reorders `buffers` after a round, so that each grid's result is under that grid's number.
    /// The buffer of a grid that is only read stays where it is.
    pub fn renumber<T: Copy>(&self, buffers: &mut [T]) {
        let before = buffers.to_vec();
        for (buffer, &old) in buffers.iter_mut().zip(&self.renumbering) {
            *buffer = before[old];
        }
    }
}
