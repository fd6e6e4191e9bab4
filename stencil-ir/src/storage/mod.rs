//! Which buffer holds each version.
//!
//! `u = 2.0 * u` works in place. `u = u[i - 1] + u[i + 1]` writes to a temporary, which then becomes `u`'s buffer.
//!
//! A time tile (one step, or several fused) runs as a list of passes. Buffers are numbered: first the
//! grids' own, by [`GridId`], then the temporaries. A buffer is free once no later pass reads its version.
//!
//! An update that cannot work in place writes to a temporary, and copies the cells outside its region there. A small
//! region avoids that copy:
//!
//! - If the stage reads cells that it writes, it computes its region into a *patch*, which is then copied back.
//! - If a later stage reads the old version, only the cells still to be read go to the temporary: an [`Exchange`].

mod exchange;
mod overwritten;
mod traffic;

pub use exchange::Exchange;
pub use overwritten::Overwritten;
pub use traffic::BufferUse;

use crate::call::{Call, Layout, Uniforms};
use crate::graph::{Frozen, GridId, Stage, Update, Version};
use std::collections::{BTreeSet, HashMap};

/// The results of the stages from `first` on that the next time tile assigns to before it reads them, each with a stage
/// in whose region it does so.
pub fn transient_results(graph: &Frozen, first: usize) -> Vec<(Version, usize)> {
    // There may be no next one.
    if graph.stages.iter().any(|stage| graph.may_stop(stage)) {
        return Vec::new();
    }
    let stages = || graph.stages.iter().enumerate().skip(first);
    let read: BTreeSet<Version> = graph.nodes.versions(stages().flat_map(|(_, stage)| stage.values())).collect();
    let overwriter = |grid: GridId| {
        let (mut version, mut found) = (Version::initial(grid), None);
        while !read.contains(&version) && !graph.results.contains(&version) {
            let mut changes = stages().flat_map(|(at, stage)| stage.changes().map(move |change| (at, stage, change)));
            let mut successors = std::iter::from_fn(|| changes.find(|(.., (_, previous))| *previous == version));
            let (Some((position, stage, (next, _))), None) = (successors.next(), successors.next()) else { break };
            if !stage.updates().iter().any(|update| update.version == next) {
                break;
            }
            let moves = stage.region_moves(&graph.nodes);
            found = found.or((!moves && !stage.is_edge()).then_some(position));
            version = next;
        }
        found
    };
    graph.results.iter().enumerate().filter_map(|(grid, &result)| Some((result, overwriter(GridId(grid))?))).collect()
}

/// The buffers of one time tile.
#[derive(Clone, Debug)]
pub struct Storage {
    buffer_of: HashMap<Version, usize>,
    /// For each buffer number at the start of the next time tile, its number in this one.
    renumbering: Vec<usize>,
    patches: HashMap<Version, Patch>,
    exchanges: Vec<Exchange>,
}

/// A buffer that takes the new cells of one region, in row-major order and with no padding. Nothing else uses it.
#[derive(Clone, Copy, Debug)]
pub struct Patch {
    /// Its number.
    pub buffer: usize,
    /// The cells that were asked for.
    pub cells: usize,
}

impl Storage {
    /// Places the versions of `passes`. `temporaries` lists the layouts of the temporary buffers; those that
    /// it has are used first, so that the time tiles of one call share them, and more are added.
    pub fn assign(graph: &Frozen, passes: &[BufferUse], call: &Call, temporaries: &mut Vec<Layout>) -> Storage {
        // The grids after those with a result have only intermediates, and no buffers of their own.
        let (layouts, mut exchanges) = (&call.layouts[..graph.results.len()], Vec::new());
        let updates = || graph.stages.iter().flat_map(|stage| stage.updates());
        let mut last_use: HashMap<Version, usize> = HashMap::new();
        for (position, pass) in passes.iter().enumerate() {
            last_use.extend(pass.reads.iter().map(|&version| (version, position)));
        }
        last_use.extend(graph.results.iter().map(|&version| (version, usize::MAX)));

        let initial = (0..layouts.len()).map(|grid| Some(Version::initial(GridId(grid))));
        let mut holds: Vec<Option<Version>> = initial.chain(temporaries.iter().map(|_| None)).collect();
        let mut buffer_of: HashMap<Version, usize> = holds.iter().flatten().copied().zip(0..).collect();
        for (position, pass) in passes.iter().enumerate() {
            for &(version, overwritable) in &pass.writes {
                let layout = &call.layouts[version.grid.0];
                let in_place = overwritable
                    .filter(|old| last_use[old] == position && holds[buffer_of[old]] == Some(*old))
                    .map(|old| buffer_of[&old]);
                let free = || {
                    layouts.iter().chain(&*temporaries).zip(&holds).position(|(l, held)| l == layout && held.is_none())
                };
                let buffer = in_place.or_else(free).unwrap_or_else(|| {
                    temporaries.push(layout.clone());
                    holds.push(None);
                    holds.len() - 1
                });
                holds[buffer] = Some(version);
                buffer_of.insert(version, buffer);
                if in_place.is_none()
                    && pass.writes_only_region
                    && let Some(update) = updates().find(|update| update.version == version)
                    && last_use[&update.previous] > position
                {
                    exchanges.extend(Exchange::new(graph, call, update, [buffer_of[&update.previous], buffer]));
                }
            }
            for held in &mut holds {
                held.take_if(|version| last_use.get(version).is_none_or(|&last| last <= position));
            }
        }

        let all: Vec<&Layout> = layouts.iter().chain(&*temporaries).collect();
        let mut free: Vec<usize> = (0..holds.len()).filter(|&buffer| holds[buffer].is_none()).collect();
        let mut renumbering: Vec<usize> = graph.results.iter().map(|version| buffer_of[version]).collect();
        for layout in &*temporaries {
            let position = free.iter().position(|&buffer| all[buffer] == layout);
            renumbering.push(free.remove(position.expect("a time tile frees as many buffers as it takes")));
        }
        let mut storage = Storage { buffer_of, renumbering, patches: HashMap::new(), exchanges };
        for &(version, cells) in passes.iter().flat_map(|pass| &pass.patches) {
            storage.add_patch(version, cells, layouts, temporaries);
        }
        storage
    }

    fn add_patch(&mut self, version: Version, cells: usize, layouts: &[Layout], temporaries: &mut Vec<Layout>) {
        // Few sizes, so that later calls find the buffer in the pool.
        let layout = Layout::new(layouts[version.grid.0].ty(), &[cells.next_power_of_two()]).expect("its grid fits");
        let used: Vec<usize> =
            self.buffer_of.values().copied().chain(self.patches.values().map(|patch| patch.buffer)).collect();
        let unused =
            (layouts.len()..).zip(&*temporaries).find(|&(buffer, own)| *own == layout && !used.contains(&buffer));
        let buffer = unused.map(|(buffer, _)| buffer).unwrap_or_else(|| {
            temporaries.push(layout);
            layouts.len() + temporaries.len() - 1
        });
        self.patches.insert(version, Patch { buffer, cells });
    }

    /// The patch in which the region of `version` is computed, if there is one.
    pub fn patch(&self, version: Version) -> Option<Patch> {
        self.patches.get(&version).copied()
    }

    /// The exchanges of the time tile, in order.
    pub fn exchanges(&self) -> &[Exchange] {
        &self.exchanges
    }

    /// Whether the cells outside the region of `update` have to be copied to its buffer.
    pub fn copies(&self, update: &Update) -> bool {
        !update.is_intermediate()
            && self.buffer(update.version) != self.buffer(update.previous)
            && self.exchanges.iter().all(|exchange| exchange.version != update.version)
    }

    /// The bytes that are read and written only to copy cells for `stage`, at the step of `uniforms`.
    pub fn copied_bytes(&self, graph: &Frozen, stage: &Stage, call: &Call, uniforms: &Uniforms<'_>) -> u64 {
        let region = uniforms.region(stage).count();
        let of_update = |update: &Update| {
            let layout = &call.layouts[update.version.grid.0];
            let kept = if self.copies(update) { layout.cell_count().saturating_sub(region) } else { 0 };
            let exchanges = self.exchanges.iter().filter(|exchange| exchange.version == update.version);
            let saved: usize = exchanges.flat_map(|it| it.boxes(graph, uniforms)).map(|it| it.count()).sum();
            (2 * (kept + saved + self.patch(update.version).map_or(0, |_| region)) * layout.ty().size()) as u64
        };
        stage.updates().iter().map(of_update).sum()
    }

    /// The number of the buffer that holds `version`.
    pub fn buffer(&self, version: Version) -> usize {
        self.buffer_of[&version]
    }

    /// Reorders `buffers` after a time tile, so that each grid's result is under that grid's number.
    /// The buffer of a grid that is only read stays where it is.
    pub fn renumber<T: Copy>(&self, buffers: &mut [T]) {
        let before = buffers.to_vec();
        for (buffer, &old) in buffers.iter_mut().zip(&self.renumbering) {
            *buffer = before[old];
        }
    }
}
