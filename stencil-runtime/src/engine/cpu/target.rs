//! Where an update goes, and the cells that it takes over from the previous version.

use super::area::{ALONG, Area, Strides, padded, position};
use super::axis::with_bits;
use super::memory::HostMemory;
use super::pass::{Memory, Setting};
use super::row::Array;
use super::stores;
use bytemuck::Pod;
use stencil_compiler::graph::Update;
use stencil_compiler::number::Type;

/// One update of a stage.
#[derive(Clone)]
pub(super) struct Target {
    pub buffer: usize,
    /// The buffer of the version that it replaces.
    pub previous: usize,
    pub ty: Type,
    pub extent: Area,
    strides: Strides,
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

    /// Its cells of `area`, which is in the region and not empty.
    pub fn array(&self, area: &Area, memory: &Memory<'_>) -> Array {
        Array::new(memory[self.buffer], self.ty.size(), position(area.start, self.strides), area, self.strides)
    }

    /// Writes the cells of `area` past the caches.
    ///
    /// # Safety
    /// `from` has them all and is scratch, and no other thread uses them in the buffer meanwhile.
    pub unsafe fn stream(&self, from: &Array, area: &Area, memory: &Memory<'_>) {
        let (to, bytes) = (self.array(area, memory), area.length(ALONG) * self.ty.size());
        // SAFETY: each is a row of both arrays.
        unsafe { stores::stream(area.rows().map(|row| (from.address(row).cast_const(), to.address(row))), bytes) };
    }

    /// Unless the update is in place, gives it the previous values of the cells of `area` that are not in `hole`.
    ///
    /// # Safety
    /// No other thread uses those cells of its buffer meanwhile, or writes them in the previous one.
    pub unsafe fn keep(&self, area: &Area, hole: &Area, memory: &Memory<'_>) {
        if !self.is_in_place() {
            let (from, to) = (memory[self.previous], memory[self.buffer]);
            // SAFETY: the caller reserves these cells.
            let copy = |kept: Area| unsafe { with_bits!(self.ty, T => copy::<T>(kept, self.strides, from, to)) };
            area.intersection(&self.extent).around(hole, copy);
        }
    }
}

/// # Safety
/// The buffers differ. Nothing else uses the cells of `area` in `to`, or writes them in `from`.
unsafe fn copy<T: Pod>(area: Area, strides: Strides, from: &HostMemory, to: &HostMemory) {
    let (width, rows, pitch) = (area.length(ALONG), area.length(ALONG - 1), strides[ALONG - 1]);
    for plane in area.flattened([true, true, false, true]).rows() {
        let (first, span) = (position(plane, strides), (rows - 1) * pitch + width);
        let (from, to) = (from.address::<T>(first, span), to.address::<T>(first, span));
        // SAFETY: these cells are within the span, and the caller reserves them.
        unsafe {
            // A border is mostly short rows, for which a call of `memcpy` would be most of the time.
            if width <= 4 {
                for column in 0..width {
                    (0..rows).map(|row| row * pitch + column).for_each(|at| to.add(at).write(from.add(at).read()));
                }
            } else {
                (0..rows).for_each(|row| to.add(row * pitch).copy_from_nonoverlapping(from.add(row * pitch), width));
            }
        }
    }
}
