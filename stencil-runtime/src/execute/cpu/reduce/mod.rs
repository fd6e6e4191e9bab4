//! Combines the terms that a row function has written out.
//!
//! Each share of a region has its own totals, which are merged once all shares are done.

mod block;
pub(crate) mod entries;
mod plain;
mod sums;

use super::axes::{Strides, padded, position, relative};
use super::simd::Simd;
use crate::execute::host::memory::HostMemory;
use std::any::Any;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use stencil_ir::{Accumulator, Cells, Graph, MAX_RANK, Point, Storage, Target, Uniforms};

/// One reduction of a stage, with the numbers of one step.
#[derive(Clone, Copy)]
pub(super) struct Reduction {
    pub buffer: usize,
    /// The axes that tell the target's cells apart.
    pub kept: [bool; MAX_RANK],
    pub accumulator: Accumulator,
    simd: Simd,
    /// The position of the cell for point zero, which may be outside the buffer: these wrap.
    origin: i64,
    /// How far the position moves with each index.
    steps: [i64; MAX_RANK],
    /// Whether those are positions of unrounded totals.
    has_ledger: bool,
}

impl Reduction {
    /// For a `reduction` of a stage of this `rank`.
    pub fn new(
        (graph, storage, uniforms): (&Graph, &Storage, &Uniforms<'_>),
        reduction: &stencil_ir::Reduction,
        rank: usize,
        simd: Simd,
    ) -> Reduction {
        let buffer = storage.buffer(reduction.version);
        assert_eq!(buffer, storage.buffer(reduction.previous), "a reduction works in place");
        let (entry, strides) = uniforms.destination(reduction);
        let (mut origin, mut steps) = (entry as i64, [0; MAX_RANK]);
        for (target, stride) in reduction.target.iter().zip(strides.map(|stride| stride as i64)) {
            let (Target::Along { offset, .. } | Target::At(offset)) = *target;
            origin = origin.wrapping_add(uniforms.get(offset).as_i64().wrapping_mul(stride));
            if let Target::Along { axis, scale, .. } = *target {
                steps[axis + MAX_RANK - rank] += stride.wrapping_mul(scale.into());
            }
        }
        let kept = padded(false, reduction.kept_axes().into_iter().take(rank));
        let accumulator = reduction.accumulator(&graph.nodes);
        Reduction { buffer, kept, accumulator, simd, origin, steps, has_ledger: entry != 0 }
    }

    /// The totals of `share`, with no terms yet.
    pub fn begin(&self, share: Cells) -> Box<dyn Partial> {
        let area = share.flattened(self.kept);
        let table = Table { reduction: *self, area, strides: area.dense_strides(self.kept) };
        match self.accumulator {
            Accumulator::Plain(reducer, ty) => plain::begin(table, reducer, ty),
            Accumulator::Binned(sum) => sums::begin(table, sum),
        }
    }

    /// Whether a term of one and a term of `other` can go to one cell only if they are of points with one total.
    pub fn keeps_clear_of(&self, other: &Reduction) -> bool {
        self.buffer != other.buffer || (self.origin, self.steps, self.kept) == (other.origin, other.steps, other.kept)
    }

    /// Whether `share` has every term of the cells that it has any for.
    pub fn has_all_terms(&self, share: Cells, region: Cells) -> bool {
        (0..MAX_RANK).all(|axis| self.kept[axis] || share.length(axis) == region.length(axis))
    }

    fn position(&self, point: Point) -> usize {
        let moves = point.into_iter().zip(self.steps).map(|(index, step)| index.wrapping_mul(step));
        moves.fold(self.origin, i64::wrapping_add) as usize
    }
}

/// Which totals a share has terms for. They are numbered in row-major order.
#[derive(Clone, Copy)]
pub(super) struct Table {
    reduction: Reduction,
    /// A point for each total.
    area: Cells,
    strides: Strides,
}

impl Table {
    #[inline(always)]
    fn number(&self, point: Point) -> usize {
        position(relative(point, self.area.start), self.strides)
    }

    /// Where each run of totals starts that lie side by side in the target, taking so many `cells` each; and their length.
    fn runs(&self, cells: usize) -> (impl Iterator<Item = usize>, usize) {
        let (mut starts, mut run) = (self.area, 1);
        for axis in (0..MAX_RANK).rev().filter(|&axis| self.area.length(axis) > 1) {
            if self.reduction.steps[axis] != (run * cells) as i64 {
                break;
            }
            run *= starts.length(axis);
            starts.end[axis] = starts.start[axis] + 1;
        }
        (starts.points().map(|start| self.reduction.position(start)), run)
    }
}

/// The totals of the cells that one share has terms for.
pub(super) trait Partial: Any + Send {
    fn table(&self) -> &Table;

    /// Adds the terms of `subtile`, which lie in `terms` in row-major order.
    fn add(&mut self, subtile: Cells, terms: &HostMemory);

    /// Adds the totals of another share, for the same reduction and cells.
    fn merge(&mut self, other: &dyn Any);

    /// Combines the totals into the target.
    ///
    /// # Safety
    /// Nothing else uses their cells in `target` meanwhile.
    unsafe fn finish(&self, target: &HostMemory);
}

/// Merges the totals that are for the same cells. Each comes with its reduction's number.
pub(super) fn merge_in_order(all: Vec<(usize, Box<dyn Partial>)>) -> impl Iterator<Item = (usize, Box<dyn Partial>)> {
    let mut merged: BTreeMap<(usize, usize), Box<dyn Partial>> = BTreeMap::new();
    for (number, totals) in all {
        // Shares have terms for the same cells, or for none in common.
        let Table { reduction, area, .. } = totals.table();
        match merged.entry((number, reduction.position(area.start))) {
            Entry::Vacant(entry) => _ = entry.insert(totals),
            Entry::Occupied(mut entry) => entry.get_mut().merge(&*totals),
        }
    }
    merged.into_iter().map(|((number, _), totals)| (number, totals))
}
