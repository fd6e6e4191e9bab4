//! Where an update goes, and the cells outside the region that it keeps.

use super::area::{ALONG, Area, Strides, padded, position};
use super::axis::with_bits;
use super::pass::{Memory, Setting};
use super::tile::Output;
use crate::engine::host::HostMemory;
use bytemuck::Pod;
use stencil_compiler::graph::{MAX_RANK, Update};
use stencil_compiler::number::Type;

/// One update of a stage.
pub(super) struct Target {
    pub buffer: usize,
    /// The buffer of the version that it replaces.
    previous: usize,
    ty: Type,
    strides: Strides,
    extent: Area,
}

impl Target {
    pub fn new(Setting { call, storage, .. }: &Setting<'_>, update: &Update, region: Area) -> Target {
        let layout = &call.layouts[update.version.grid.0];
        let extent = Area::new(&layout.cells());
        // Tiles are apart in memory only if they are inside the grid.
        assert!(region.is_empty() || extent.contains(&region));
        Target {
            buffer: storage.buffer(update.version),
            previous: storage.buffer(update.previous),
            ty: layout.ty(),
            strides: padded(0, (0..layout.shape().len()).map(|axis| layout.stride(axis))),
            extent,
        }
    }

    pub fn is_in_place(&self) -> bool {
        self.buffer == self.previous
    }

    pub fn output<'a>(&self, memory: &Memory<'a>) -> Output<'a> {
        Output { memory: memory(self.buffer), cell_size: self.ty.size(), origin: [0; MAX_RANK], strides: self.strides }
    }

    /// Unless the update is in place, gives it its previous values outside the region. A tile at the
    /// region's side does so from there to the grid's; an empty region is one tile.
    ///
    /// # Safety
    /// Only this pass uses the buffer, and no other thread works on `tile`.
    pub unsafe fn keep_border(&self, tile: Area, region: Area, memory: &Memory<'_>) {
        if self.is_in_place() {
            return;
        }
        let mut share = self.extent;
        for axis in 0..MAX_RANK {
            if tile.start[axis] != region.start[axis] {
                share.start[axis] = tile.start[axis];
            }
            if tile.end[axis] != region.end[axis] {
                share.end[axis] = tile.end[axis];
            }
        }
        let (from, to) = (memory(self.previous), memory(self.buffer));
        // SAFETY: the pass writes `from` only inside the region, and never reads `to`.
        share.around(&region, |border| unsafe { with_bits!(self.ty, T => copy::<T>(border, self.strides, from, to)) });
    }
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
