//! What a row function sees: one row of cells, and the arrays that it reads and writes around that row.
//!
//! The driver checks each array against its buffer, once for a subtile. A row function then stays within the halo that
//! its CPU schedule gives, with no check of its own. Addresses use wrapping arithmetic, which has no checks in any
//! profile to keep a loop from being vectorised.

use super::axes::{ALONG, Strides, position, relative};
use super::axis::from_bits;
use super::gather::Gather;
use super::simd::Simd;
use crate::execute::host::memory::HostMemory;
use bytemuck::Pod;
use std::array::from_fn;
use std::ops::Range;
use std::slice;
use stencil_ir::{Cells, MAX_RANK, Point};

/// The functions of one stage, in the order of its schedule. Each must be given the rows and arrays that this lists.
pub type RowFunctions = &'static [unsafe fn(&Row<'_>)];

/// Where the cells of a box are in memory.
#[derive(Clone, Copy)]
pub(super) struct Array {
    /// The address of point zero, which may be far outside the buffer.
    origin: *mut u8,
    /// In bytes.
    strides: Strides,
}

impl Array {
    pub const NOWHERE: Array = Array { origin: std::ptr::null_mut(), strides: [0; MAX_RANK] };

    /// The cells of `area`, which is not empty, from cell `first` of `memory` on.
    ///
    /// # Panics
    /// If they are not all inside it.
    pub fn new(memory: &HostMemory, cell_size: usize, first: usize, area: &Cells, strides: Strides) -> Array {
        let span = position(relative(area.end.map(|end| end - 1), area.start), strides) + 1;
        let corner = memory.address::<u8>(first * cell_size, span * cell_size);
        let strides = strides.map(|stride| stride * cell_size);
        Array { origin: corner.wrapping_sub(distance(area.start, strides)), strides }
    }

    /// One `cell` for every point.
    pub fn repeating(cell: &[u8]) -> Array {
        Array { origin: cell.as_ptr().cast_mut(), strides: [0; MAX_RANK] }
    }

    /// An array that has `point` where this one has, and other strides in bytes.
    pub fn restrided(&self, point: Point, strides: Strides) -> Array {
        Array { origin: self.address(point).wrapping_sub(distance(point, strides)), strides }
    }

    /// In bytes.
    pub fn stride(&self, axis: usize) -> usize {
        self.strides[axis]
    }

    #[inline]
    pub fn address(&self, point: Point) -> *mut u8 {
        self.origin.wrapping_add(distance(point, self.strides))
    }
}

#[inline]
fn distance([a, b, c, d]: Point, strides: Strides) -> usize {
    let along = |index: i64, axis: usize| (index as usize).wrapping_mul(strides[axis]);
    along(a, 0).wrapping_add(along(b, 1)).wrapping_add(along(c, 2)).wrapping_add(along(d, 3))
}

/// A row of cells to compute; or the first row of a jam.
pub struct Row<'a> {
    pub(super) start: Point,
    pub(super) width: usize,
    pub(super) runs: &'a [Columns],
    pub(super) arrays: &'a [Array],
    pub(super) uniforms: &'a [u64],
    pub(super) gathers: &'a [Gather<'a>],
    pub(super) simd: Simd,
}

impl<'a> Row<'a> {
    /// Runs `work`, compiled for the engine's vectors.
    #[inline]
    pub fn with_simd(&self, work: impl FnOnce()) {
        self.simd.run(work);
    }

    /// The same for a program that flushes: with the form for the processor's mode, and the one that needs none.
    #[inline]
    pub fn with_flushing_simd(&self, in_mode: impl FnOnce(), without_mode: impl FnOnce()) {
        self.simd.run_either(in_mode, without_mode);
    }

    /// A number that is the same at every cell.
    #[inline]
    pub fn uniform<T: Pod>(&self, number: usize) -> T {
        from_bits(self.uniforms[number])
    }

    /// A grid that is read at computed subscripts.
    #[inline]
    pub fn gather(&self, number: usize) -> Gather<'a> {
        self.gathers[number]
    }

    /// The row's index along one of the first three axes, plus `shift`.
    #[inline]
    pub fn index(&self, axis: usize, shift: i64) -> i64 {
        self.start[axis].wrapping_add(shift)
    }

    /// The index of a cell along the row, plus `shift`.
    #[inline]
    pub fn index_along(&self, column: usize, shift: i64) -> i64 {
        self.index(ALONG, shift).wrapping_add(column as i64)
    }

    /// The row of an array that is `offset` rows away.
    #[inline]
    pub fn line<T>(&self, array: usize, [a, b, c]: [i64; 3]) -> Line<T> {
        let array = &self.arrays[array];
        Line(array.address(self.start).wrapping_add(distance([a, b, c, 0], array.strides)).cast())
    }

    /// The same for writing.
    ///
    /// # Safety
    /// The function's CPU schedule has it write that row of that array, as a `T`, and it asks only once.
    #[inline]
    pub unsafe fn output<T>(&self, array: usize, offset: [i64; 3]) -> &'a mut [T] {
        // SAFETY: the driver reserves these cells for this call.
        unsafe { slice::from_raw_parts_mut(self.line(array, offset).0, self.width) }
    }

    /// Runs of columns that cover the row, in the order in which to compute them.
    #[inline]
    pub fn runs(&self) -> &'a [Columns] {
        self.runs
    }
}

/// A row of an array, from the first column of a [`Row`] on.
#[derive(Clone, Copy)]
pub struct Line<T>(*mut T);

impl<T: Copy> Line<T> {
    /// A [`Row::output`].
    #[inline]
    pub fn of(cells: &mut [T]) -> Line<T> {
        Line(cells.as_mut_ptr())
    }

    /// # Safety
    /// The column is in the row, and the line and `shift` are within the array's halo.
    #[inline]
    pub unsafe fn get(self, column: usize, shift: isize) -> T {
        // SAFETY: the driver has checked the array, and nothing else writes it meanwhile.
        unsafe { self.0.wrapping_add(column).wrapping_offset(shift).read() }
    }

    /// # Safety
    /// The line is an output, and the column is in the row.
    #[inline]
    pub unsafe fn set(self, column: usize, value: T) {
        // SAFETY: it is a cell of the output's slice.
        unsafe { self.0.wrapping_add(column).write(value) }
    }
}

/// Neighbouring columns of a row.
#[derive(Clone)]
pub struct Columns {
    range: Range<usize>,
    /// The first of a block of columns that holds those which this run has in common with another.
    overlap: Option<usize>,
}

impl Columns {
    /// Runs of whole blocks of `lanes` cells, for a row of `width` cells from index `first` on. The long one starts on
    /// a cache line. One block at each end overlaps it, which costs less than a scalar loop there.
    pub(super) fn covering(first: i64, width: usize, lanes: usize) -> ([Columns; 3], usize) {
        let mut runs = from_fn(|_| Columns { range: 0..width, overlap: None });
        if width < lanes {
            return (runs, 1);
        }
        let head = Some((first as usize).wrapping_neg() % lanes).filter(|head| head + lanes <= width).unwrap_or(0);
        let end = width - (width - head) % lanes;
        let all = [
            (head > 0).then_some(Columns { range: 0..lanes, overlap: Some(head) }),
            Some(Columns { range: head..end, overlap: None }),
            (end < width).then_some(Columns { range: width - lanes..width, overlap: Some(end - lanes) }),
        ];
        let count = runs.iter_mut().zip(all.into_iter().flatten()).map(|(slot, run)| *slot = run).count();
        (runs, count)
    }

    /// Each column in turn.
    #[inline]
    pub fn columns(&self) -> Range<usize> {
        self.range.clone()
    }

    /// The cells that belong to another run. A function that revises cells in place must not do so twice.
    ///
    /// # Safety
    /// `output` is of the same row, and `LANES` is the part's.
    #[inline]
    pub unsafe fn save<T: Copy, const LANES: usize>(&self, output: Line<T>) -> Option<[T; LANES]> {
        // SAFETY: the block is in the row.
        self.overlap.map(|first| unsafe { output.0.wrapping_add(first).cast::<[T; LANES]>().read() })
    }

    /// Puts back what [`Columns::save`] gave.
    ///
    /// # Safety
    /// The same.
    #[inline]
    pub unsafe fn restore<T: Copy, const LANES: usize>(&self, output: Line<T>, saved: Option<[T; LANES]>) {
        if let (Some(first), Some(cells)) = (self.overlap, saved) {
            // SAFETY: the block is in the row.
            unsafe { output.0.wrapping_add(first).cast::<[T; LANES]>().write(cells) }
        }
    }
}
