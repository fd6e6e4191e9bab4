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
    #[inline]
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

    /// Fills `cells` with the value for each lane of `block`.
    #[inline(never)]
    pub fn block<T: Pod, const RANK: usize>(
        &self,
        block: Block,
        subscripts: &[Subscript<'_>; RANK],
        cells: &mut [T; LANES],
    ) {
        let mut done = 0;
        if let Some((row, columns)) = self.one_row::<T>(subscripts) {
            // The usual case is a loop of fixed length with no call in it.
            while done < LANES
                && let Some(&cell) = usize::try_from(columns[done].cast_unsigned()).ok().and_then(|at| row.get(at))
            {
                cells[done] = cell;
                done += 1;
            }
        }
        for (lane, cell) in (done..block.lanes).zip(&mut cells[done..]) {
            let index = subscripts.map(|subscript| subscript.of_lane(lane));
            *cell = self.position(&index).map_or_else(|| self.cell(&index), |at| self.memory.cells(at, 1)[0]);
        }
    }

    fn bits_at(&self, index: &[i64]) -> u64 {
        with_bits!(self.ty, T => self.follow::<T>(self.axes, index, 0).widened())
    }

    /// Where the cells start whose first indices are `index`, if those are inside the grid.
    #[inline]
    fn position(&self, index: &[i64]) -> Option<usize> {
        let step = |(&own, axis): (&i64, &Axis)| (0..axis.extent).contains(&own).then(|| own as usize * axis.stride);
        index.iter().zip(&self.axes[..index.len()]).map(step).sum()
    }

    /// The row of the grid that all lanes read, if there is one, and their columns.
    #[inline]
    fn one_row<'s, T: Pod>(&self, subscripts: &[Subscript<'s>]) -> Option<(&[T], &'s [i64; LANES])> {
        let &[ref outer @ .., Subscript::Each(columns)] = subscripts else { return None };
        let mut index = [0; MAX_RANK];
        for (index, &subscript) in index.iter_mut().zip(outer) {
            let Subscript::Same(same) = subscript else { return None };
            *index = same;
        }
        let start = self.position(&index[..outer.len()])?;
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
