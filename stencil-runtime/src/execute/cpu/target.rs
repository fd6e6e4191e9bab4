//! Where an update goes, and the cells that it takes over from the previous version.

use super::axes::{ALONG, Strides, padded, position, relative};
use super::copy::copy;
use super::pass::{Memory, Setting};
use super::row::Array;
use super::stores;
use stencil_ir::{Cells, Layout, MAX_RANK, Point, Type, Update};

/// One update of a stage.
#[derive(Clone)]
pub(super) struct Target {
    pub new: Home,
    /// That of the version that it replaces.
    pub previous: Home,
    pub ty: Type,
    /// The cells that both have.
    pub extent: Cells,
    /// Whether those outside the region have to be copied.
    pub keeps: bool,
}

/// Where the cells of a version are.
#[derive(Clone, Copy)]
pub(super) struct Home {
    pub buffer: usize,
    /// The point that is at position `first` in the buffer.
    corner: Point,
    first: usize,
    strides: Strides,
}

impl Home {
    fn of_grid(buffer: usize, layout: &Layout) -> Home {
        let strides = padded(0, (0..layout.shape().len()).map(|axis| layout.stride(axis)));
        Home { buffer, corner: [0; MAX_RANK], first: 0, strides }
    }

    fn array(&self, area: &Cells, ty: Type, strides: Strides, memory: &Memory<'_>) -> Array {
        let first = self.first + position(relative(area.start, self.corner), self.strides);
        Array::new(memory[self.buffer], ty.size(), first, area, strides)
    }
}

impl Target {
    /// Where the stage writes; and if that is a patch, the target that then takes it over.
    pub fn new(setting: &Setting<'_>, update: &Update, region: Cells, moves: bool) -> (Target, Option<Target>) {
        let Setting { call, storage, .. } = *setting;
        let layout = &call.layouts[update.version.grid.0];
        let [new, previous] = [update.version, update.previous].map(|it| Home::of_grid(storage.buffer(it), layout));
        let target = Target { keeps: storage.copies(update), ..Target::copying(layout, [previous.buffer, new.buffer]) };
        // Tiles are apart in memory only if they are inside the grid.
        assert!(region.is_empty() || target.extent.contains(&region));
        let Some(patch) = storage.patch(update.version).filter(|_| new.buffer == previous.buffer) else {
            return (target, None);
        };
        let first = if moves { setting.step % setting.slots * (patch.cells / setting.slots) } else { 0 };
        let strides = region.dense_strides([true; MAX_RANK]);
        let patch = Home { buffer: patch.buffer, corner: region.start, first, strides };
        let pasted = Target { previous: patch, extent: region, keeps: true, ..target };
        (Target { new: patch, keeps: false, ..pasted }, Some(pasted))
    }

    /// One that takes the cells of a grid from one buffer to another.
    pub fn copying(layout: &Layout, buffers: [usize; 2]) -> Target {
        let [previous, new] = buffers.map(|buffer| Home::of_grid(buffer, layout));
        Target { new, previous, ty: layout.ty(), extent: layout.cells().padded(), keeps: true }
    }

    pub fn strides(&self) -> Strides {
        self.new.strides
    }

    /// Its cells of `area`, which is in the region and not empty. `strides` may differ from its own only along axes
    /// on which `area` has one cell.
    pub fn array(&self, area: &Cells, strides: Strides, memory: &Memory<'_>) -> Array {
        self.new.array(area, self.ty, strides, memory)
    }

    /// Writes the cells of `area`, past the caches if that `streams`.
    ///
    /// # Safety
    /// `from` has them all and is a workspace, and no other thread uses them in the buffer meanwhile.
    pub unsafe fn store(&self, from: &Array, area: &Cells, streams: bool, memory: &Memory<'_>) {
        let (to, size) = (self.array(area, self.strides(), memory), self.ty.size());
        let rows = area.rows().map(|row| (from.address(row).cast_const(), to.address(row)));
        // SAFETY: both arrays have these cells.
        unsafe { if streams { stores::stream(rows, area.length(ALONG) * size) } else { copy(from, &to, area, size) } }
    }

    /// Gives `to` the previous values of the cells of `area`, which is not empty.
    ///
    /// # Safety
    /// `to` has those cells elsewhere. No other thread uses them there meanwhile, or writes the previous ones.
    pub unsafe fn recall(&self, to: &Array, area: &Cells, memory: &Memory<'_>) {
        let from = self.previous.array(area, self.ty, self.previous.strides, memory);
        // SAFETY: the caller reserves these cells.
        unsafe { copy(&from, to, area, self.ty.size()) };
    }

    /// If it keeps any, gives it the previous values of the cells of `area` that are not in `hole`.
    ///
    /// # Safety
    /// No other thread uses those cells of its buffer meanwhile, or writes them in the previous one.
    pub unsafe fn keep(&self, area: &Cells, hole: &Cells, memory: &Memory<'_>) {
        if self.keeps {
            // SAFETY: the buffers differ, and the caller reserves these cells.
            let copy = |kept: Cells| unsafe { self.recall(&self.array(&kept, self.strides(), memory), &kept, memory) };
            area.intersection(&self.extent).without(hole).for_each(copy);
        }
    }
}
