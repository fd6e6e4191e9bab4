//! Reads at computed subscripts.

use super::axis::{Axis, from_bits, with_bits};
use super::flush_mode;
use super::pass::{Memory, Setting};
use crate::execute::host::memory::HostMemory;
use bytemuck::Pod;
use std::array::from_fn;
use std::slice;
use stencil_ir::{Cells, GridId, MAX_RANK, Subnormals, Type, Version};

/// How far past a side the transfers of multigrid reach. Farther cells take longer.
const USUAL_OVERHANG: i64 = 2;

/// A version that is gathered from, with the rules of one step.
#[derive(Clone)]
pub(super) struct GatherSource {
    pub buffer: usize,
    ty: Type,
    subnormals: Subnormals,
    axes: Vec<Axis>,
}

impl GatherSource {
    pub fn new(setting: &Setting<'_>, (version, grid): (Version, GridId)) -> GatherSource {
        let (layout, subnormals) = (&setting.call.layouts[version.grid.0], setting.uniforms.subnormals());
        let axis = |number: usize| {
            let rules = setting.uniforms.rules(grid, number);
            let mut axis = Axis::new(layout, number, rules, subnormals);
            axis.prepare(rules.map(|rule| if rule.redirects() { USUAL_OVERHANG } else { 0 }));
            axis
        };
        let axes = (0..layout.shape().len()).map(axis).collect();
        GatherSource { buffer: setting.storage.buffer(version), ty: layout.ty(), subnormals, axes }
    }

    pub fn extent(&self) -> Cells {
        Cells::from_iter(self.axes.iter().map(|axis| 0..axis.extent)).padded()
    }

    pub fn within<'a>(&'a self, memory: &Memory<'a>) -> Gather<'a> {
        let sides = from_fn(|own| self.axes.get(own).map_or((0, 0), |axis| (axis.extent as u64, axis.stride)));
        let span = self.axes.iter().map(|axis| (axis.extent.max(1) - 1) as usize * axis.stride).sum::<usize>() + 1;
        let memory = memory[self.buffer];
        Gather { source: self, memory, first: memory.address(0, span * self.ty.size()), sides }
    }
}

/// A grid that gives a value at any index.
#[derive(Clone, Copy)]
pub struct Gather<'a> {
    source: &'a GatherSource,
    memory: &'a HostMemory,
    first: *const u8,
    /// The extent and the stride of each axis, where the optimiser can keep them in registers.
    sides: [(u64, usize); MAX_RANK],
}

// SAFETY: `first` is only read through, as `memory` may be.
unsafe impl Sync for Gather<'_> {}

impl Gather<'_> {
    /// The value at `index`.
    ///
    /// # Safety
    /// The grid has cells of type `T`, and an axis for each index.
    #[inline]
    pub unsafe fn cell<T: Pod>(&self, index: &[i64]) -> T {
        let (mut position, mut is_inside) = (0_usize, true);
        for (&own, (extent, stride)) in index.iter().zip(self.sides) {
            is_inside &= own.cast_unsigned() < extent;
            position = position.wrapping_add((own as usize).wrapping_mul(stride));
        }
        if is_inside {
            // SAFETY: the buffer has every cell of the grid, and no other thread writes one that is read.
            return unsafe { self.first.cast::<T>().wrapping_add(position).read() };
        }
        let index = from_fn(|axis| index.get(axis).copied().unwrap_or(0));
        from_bits(self.source.bits_by_rules(self.memory, index))
    }
}

impl GatherSource {
    #[cold]
    #[allow(clippy::useless_conversion, reason = "only the widest cells are a `u64` already")]
    fn bits_by_rules(&self, memory: &HostMemory, index: [i64; MAX_RANK]) -> u64 {
        let follow = || with_bits!(self.ty, T => self.follow::<T>(memory, &self.axes, &index, 0).into());
        match self.subnormals {
            Subnormals::Keep => follow(),
            // SAFETY: this turns the mode off, since the rules are ordinary Rust, and may allocate.
            Subnormals::Flush => unsafe { flush_mode::with(false, follow) },
        }
    }

    /// Follows `index` along `axes`, from `position` in the buffer.
    fn follow<T: Pod + Into<u64>>(&self, memory: &HostMemory, axes: &[Axis], index: &[i64], mut position: usize) -> T {
        for (number, (axis, &own)) in axes.iter().zip(index).enumerate() {
            if !(0..axis.extent).contains(&own) {
                let (mut cell, later) = (T::zeroed(), number + 1);
                axis.landing(own).read(self.ty, slice::from_mut(&mut cell), |inside, to| {
                    to[0] = self.follow(memory, &axes[later..], &index[later..], position + inside * axis.stride);
                });
                return cell;
            }
            position += own as usize * axis.stride;
        }
        memory.cells(position, 1)[0]
    }
}
