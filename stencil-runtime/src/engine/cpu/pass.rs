//! One stage's visit to its region, tile by tile.

use super::area::{ALONG, Area, Strides, padded, position};
use super::source::{Place, Source};
use super::tile::{Output, RowFunction, Tile, Window};
use super::tiling::Tiling;
use crate::engine::TimeLoop;
use crate::engine::host::HostMemory;
use bytemuck::Pod;
use rayon::prelude::*;
use std::cell::RefCell;
use std::fmt;
use stencil_compiler::call::{Call, Uniforms};
use stencil_compiler::emit::rust::{Inputs, LANES};
use stencil_compiler::graph::{Graph, MAX_RANK, Node, Stage};
use stencil_compiler::storage::Storage;

/// A region with fewer cells is done sooner than other threads wake.
const FEWEST_CELLS_FOR_THREADS: usize = 1 << 16;

/// Large enough to repay setting a tile up; small enough that it is in the cache when its frame is done.
const TILE_CELLS: std::ops::RangeInclusive<usize> = 1 << 13..=1 << 16;

/// Spare tiles let a thread that is ahead help one that is behind.
const TILES_PER_THREAD: usize = 4;

/// Copies of this many cells are still in the first-level cache when they are read.
const COPIED_CELLS: usize = 1 << 11;

/// Shorter rows are copied whole, which costs less than three pieces.
const NARROWEST_CORE: usize = 4 * LANES;

thread_local! {
    /// Room for each window that is a copy.
    static SCRATCH: RefCell<Vec<Vec<u64>>> = const { RefCell::new(Vec::new()) };
}

/// A stage with the numbers of one step.
pub(super) struct Pass {
    function: RowFunction,
    rank: usize,
    region: Area,
    /// Where no read needs a rule. The rest of the region is its frame.
    core: Area,
    tiling: Tiling,
    uniforms: Vec<u64>,
    sources: Vec<Source>,
    targets: Vec<Target>,
}

/// One update of a stage.
struct Target {
    buffer: usize,
    /// The buffer of the version that it replaces; the same one if the update is in place.
    previous: usize,
    cell_size: usize,
    strides: Strides,
    extent: Area,
}

/// What the passes of a call share.
pub(super) struct Setting<'a> {
    pub graph: &'a Graph,
    pub call: &'a Call,
    pub storage: &'a Storage,
    pub uniforms: Uniforms<'a>,
}

impl Pass {
    pub fn new(setting: &Setting<'_>, stage: &Stage, inputs: &Inputs, function: RowFunction) -> Pass {
        let Setting { graph, call, storage, uniforms } = setting;
        let (rank, region) = (stage.rank(), Area::new(&uniforms.region(stage)));
        let targets: Vec<Target> = (stage.updates.iter())
            .map(|update| {
                let layout = &call.layouts[update.version.grid.0];
                Target {
                    buffer: storage.buffer(update.version),
                    previous: storage.buffer(update.previous),
                    cell_size: layout.ty().size(),
                    strides: padded(0, (0..rank).map(|axis| layout.stride(axis))),
                    extent: Area::new(&layout.cells()),
                }
            })
            .collect();
        // Tiles are apart in memory only if they are inside the grid.
        assert!(region.is_empty() || targets.iter().all(|target| target.extent.contains(&region)));
        let sources: Vec<Source> = (inputs.windows().filter(|_| !region.is_empty()))
            .map(|window| {
                let Node::Read(read) = &graph.nodes[window.node] else { unreachable!("a window is of a read") };
                let buffer = storage.buffer(read.version);
                let is_overwritten = targets.iter().any(|target| target.buffer == buffer);
                let place = Place { rank, region, buffer, is_overwritten };
                Source::new(read, window.reach, &call.layouts[read.version.grid.0], uniforms, place)
            })
            .collect();
        let tile_cells = match region.count() {
            cells @ ..FEWEST_CELLS_FOR_THREADS => cells,
            cells => (cells / (TILES_PER_THREAD * rayon::current_num_threads()))
                .clamp(*TILE_CELLS.start(), *TILE_CELLS.end()),
        };
        let planes = sources.iter().map(Source::planes).sum::<usize>() + targets.len();
        Pass {
            function,
            rank,
            region,
            core: core(region, &sources),
            tiling: Tiling::new(region, tile_cells, planes),
            uniforms: inputs.uniforms().map(|node| uniforms.get(node).bits()).collect(),
            sources,
            targets,
        }
    }

    pub fn uses_threads(&self) -> bool {
        self.tiling.count() > 1
    }

    /// # Safety
    /// The pass was made for the storage of this round of `buffers`, and nothing else uses the
    /// buffers that it writes meanwhile.
    pub unsafe fn run(&self, buffers: &TimeLoop<'_, '_>) {
        let memory = |number: usize| buffers.numbered(number).get::<HostMemory>();
        let run_tile = |tile: Area| {
            let core = tile.intersection(&self.core);
            // SAFETY: the tiles are apart, and so are the parts of the grids around them.
            unsafe {
                self.compute(core, &memory);
                tile.around(&core, |frame| self.compute(frame, &memory));
                self.keep_border(tile, &memory);
            }
        };
        match self.tiling.count() {
            0 | 1 => run_tile(self.region),
            count => (0..count).into_par_iter().for_each(|number| run_tile(self.tiling.tile(number))),
        }
    }

    /// # Safety
    /// As for [`Pass::run`]; `area` is in the region, and no other thread works on it.
    unsafe fn compute<'a>(&self, area: Area, memory: &impl Fn(usize) -> &'a HostMemory) {
        if area.is_empty() {
            return;
        }
        let outputs: Vec<Output<'_>> = (self.targets.iter())
            .map(|target| Output {
                memory: memory(target.buffer),
                cell_size: target.cell_size,
                strides: target.strides,
            })
            .collect();
        let copies = self.sources.iter().any(|source| source.is_copied(&area));
        SCRATCH.with_borrow_mut(|scratch| {
            scratch.resize_with(scratch.len().max(self.sources.len()), Vec::new);
            for piece in Tiling::new(area, if copies { COPIED_CELLS } else { usize::MAX }, 1).tiles() {
                let windows: Vec<Window<'_, u8>> = (self.sources.iter().zip(&mut *scratch))
                    .map(|(source, scratch)| source.window(&piece, memory(source.buffer), scratch))
                    .collect();
                // SAFETY: a window on a buffer that is written is a copy, and is complete by now. The
                // storage shares a buffer only where a cell reads itself or cells outside the region,
                // so no other thread's copy takes in this piece.
                (self.function)(&unsafe { Tile::new(piece, &self.uniforms, &windows, &outputs) });
            }
        });
    }

    /// Gives the updates that are not in place their previous values outside the region. A tile at
    /// the region's side does so from there to the grid's; an empty region is one tile.
    ///
    /// # Safety
    /// As for [`Pass::run`]; no other thread works on `tile`.
    unsafe fn keep_border<'a>(&self, tile: Area, memory: &impl Fn(usize) -> &'a HostMemory) {
        for target in self.targets.iter().filter(|target| target.buffer != target.previous) {
            let mut share = target.extent;
            for axis in 0..MAX_RANK {
                if tile.start[axis] != self.region.start[axis] {
                    share.start[axis] = tile.start[axis];
                }
                if tile.end[axis] != self.region.end[axis] {
                    share.end[axis] = tile.end[axis];
                }
            }
            let copy = if target.cell_size == 4 { copy::<u32> } else { copy::<u64> };
            let (from, to) = (memory(target.previous), memory(target.buffer));
            // SAFETY: the pass writes `from` only inside the region, and never reads `to`.
            share.around(&self.region, |border| unsafe { copy(border, target.strides, from, to) });
        }
    }
}

/// The part of `region` that needs no rule, with a whole block or nothing left at each end of a row.
fn core(region: Area, sources: &[Source]) -> Area {
    let mut core = sources.iter().fold(region, |core, source| core.intersection(&source.inside));
    if core.is_empty() {
        return Area::EMPTY;
    }
    if core.start[ALONG] > region.start[ALONG] {
        core.start[ALONG] = core.start[ALONG].max(region.start[ALONG] + LANES as i64);
    }
    if core.end[ALONG] < region.end[ALONG] {
        core.end[ALONG] = core.end[ALONG].min(region.end[ALONG] - LANES as i64);
    }
    if core.length(ALONG) < NARROWEST_CORE.min(region.length(ALONG)) { Area::EMPTY } else { core }
}

/// # Safety
/// Nothing else uses the cells of `area` in `to`, or writes them in `from`.
unsafe fn copy<T: Pod>(area: Area, strides: Strides, from: &HostMemory, to: &HostMemory) {
    let width = area.length(ALONG);
    for start in area.rows().map(|row| position(row, strides)) {
        // SAFETY: the caller reserves these cells.
        let row = unsafe { to.cells_to_write::<T>(start, width) };
        row.iter().zip(from.cells::<T>(start, width)).for_each(|(cell, &value)| cell.set(value));
    }
}

impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.tiling.count() {
            0 | 1 => f.write_str("one thread")?,
            count => {
                let (shape, threads) = (self.tiling.shape(), rayon::current_num_threads());
                write!(f, "{count} tiles of {:?} on a pool of {threads}", &shape[MAX_RANK - self.rank..])?;
            }
        }
        let in_place = self.targets.iter().all(|target| target.buffer == target.previous);
        f.write_str(if in_place { ", in place" } else { "" })
    }
}
