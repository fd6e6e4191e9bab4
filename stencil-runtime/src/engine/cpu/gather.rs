//! Reads at computed subscripts.

use super::axis::{Axis, Bits, with_bits};
use super::pass::{Memory, Setting};
use super::tile::Block;
use crate::engine::host::HostMemory;
use bytemuck::Pod;
use std::slice;
use stencil_compiler::emit::rust::LANES;
use stencil_compiler::graph::{GridId, MAX_RANK, Version};
use stencil_compiler::number::Type;

/// How far past a side the transfers of multigrid reach. Farther cells take longer.
const USUAL_OVERHANG: i64 = 2;

/// A version that is gathered from, with the rules of one step.
pub(super) struct GatherSource {
    buffer: usize,
    ty: Type,
    axes: Vec<Axis>,
}

impl GatherSource {
    pub fn new(setting: &Setting<'_>, (version, grid): (Version, GridId)) -> GatherSource {
        let layout = &setting.call.layouts[version.grid.0];
        let axis = |number: usize| {
            let rules = setting.uniforms.rules(grid, number);
            let mut axis = Axis::new(layout, number, rules);
            axis.prepare(rules.map(|rule| if rule.redirects() { USUAL_OVERHANG } else { 0 }));
            axis
        };
        let axes = (0..layout.shape().len()).map(axis).collect();
        GatherSource { buffer: setting.storage.buffer(version), ty: layout.ty(), axes }
    }

    pub fn within<'a, 'm: 'a>(&'a self, memory: &Memory<'m>) -> Gather<'a> {
        Gather { ty: self.ty, axes: &self.axes, memory: memory(self.buffer) }
    }
}

/// One subscript of a gather, over a block.
#[derive(Clone, Copy)]
pub enum Subscript<'a> {
    /// The index of every lane.
    Same(i64),
    /// An index for each lane.
    Each(&'a [i64; LANES]),
}

impl Subscript<'_> {
    fn of_lane(self, lane: usize) -> i64 {
        match self {
            Subscript::Same(index) => index,
            Subscript::Each(indices) => indices[lane],
        }
    }
}

/// A grid that gives a value at any index.
pub struct Gather<'a> {
    ty: Type,
    axes: &'a [Axis],
    memory: &'a HostMemory,
}

impl Gather<'_> {
    /// The value at `index`.
    #[inline]
    pub fn cell<T: Pod>(&self, index: &[i64]) -> T {
        bytemuck::pod_read_unaligned(&self.bits_at(index).to_le_bytes()[..size_of::<T>()])
    }

    /// The value for each lane of `block`.
    #[inline]
    pub fn block<T: Pod>(&self, block: Block, subscripts: &[Subscript<'_>]) -> [T; LANES] {
        let mut cells = [T::zeroed(); LANES];
        self.fill_bytes(subscripts, bytemuck::cast_slice_mut(&mut cells[..block.lanes]));
        cells
    }

    fn bits_at(&self, index: &[i64]) -> u64 {
        with_bits!(self.ty, T => self.follow::<T>(self.axes, index, 0).widened())
    }

    fn fill_bytes(&self, subscripts: &[Subscript<'_>], to: &mut [u8]) {
        with_bits!(self.ty, T => self.fill::<T>(subscripts, bytemuck::cast_slice_mut(to)));
    }

    fn fill<T: Bits>(&self, subscripts: &[Subscript<'_>], to: &mut [T]) {
        let anywhere = |lane: usize| {
            let mut index = [0; MAX_RANK];
            index.iter_mut().zip(subscripts).for_each(|(index, subscript)| *index = subscript.of_lane(lane));
            self.follow(self.axes, &index, 0)
        };
        match self.one_row::<T>(subscripts) {
            Some((row, columns)) => {
                for (lane, (cell, &column)) in to.iter_mut().zip(columns).enumerate() {
                    *cell = usize::try_from(column)
                        .ok()
                        .and_then(|at| row.get(at).copied())
                        .unwrap_or_else(|| anywhere(lane));
                }
            }
            None => to.iter_mut().enumerate().for_each(|(lane, cell)| *cell = anywhere(lane)),
        }
    }

    /// The row of the grid that all lanes read, if there is one, and their columns.
    fn one_row<'s, T: Bits>(&self, subscripts: &[Subscript<'s>]) -> Option<(&[T], &'s [i64; LANES])> {
        let &[ref outer @ .., Subscript::Each(columns)] = subscripts else { return None };
        let start = outer.iter().zip(self.axes).try_fold(0, |start, (subscript, axis)| match *subscript {
            Subscript::Same(index) if (0..axis.extent).contains(&index) => Some(start + index as usize * axis.stride),
            _ => None,
        })?;
        Some((self.memory.cells(start, self.axes[outer.len()].extent as usize), columns))
    }

    /// Follows `index` along `axes`, from `position` in the buffer.
    fn follow<T: Bits>(&self, axes: &[Axis], index: &[i64], mut position: usize) -> T {
        for (number, (axis, &own)) in axes.iter().zip(index).enumerate() {
            if !(0..axis.extent).contains(&own) {
                let mut cell = T::zeroed();
                axis.landing(own).read(self.ty, slice::from_mut(&mut cell), |inside, to| {
                    to[0] = self.follow(&axes[number + 1..], &index[number + 1..], position + inside * axis.stride);
                });
                return cell;
            }
            position += own as usize * axis.stride;
        }
        self.memory.cells(position, 1)[0]
    }
}
