//! Where a grid's cells lie in memory, and boxes of cells.

use crate::graph::MAX_RANK;
use crate::number::Type;
use std::ops::{Deref, Range};

/// Rows start on multiples of this many bytes, so that wide loads and stores are aligned.
const ROW_ALIGNMENT: usize = 128;

/// Rows or planes that are a multiple of this many bytes apart fall into few sets of a CPU's caches.
const ALIASING_STRIDE: usize = 2048;

/// Three eighths of a way of a second-level cache.
const MOST_STAGGER: usize = 24 << 10;

/// The shape of a grid and the place of its cells in a buffer: row-major, with padded rows.
/// Kernels may read and write the padding, which holds nothing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    ty: Type,
    shape: Vec<usize>,
    pitch: usize,
    /// The cells that are left out after each index along each axis, besides the padding of rows.
    gaps: [usize; MAX_RANK],
    bytes: usize,
}

impl Layout {
    /// The layout of a grid of at least one axis, or `None` if its size overflows.
    pub fn new(ty: Type, shape: &[usize]) -> Option<Layout> {
        let (&width, outer) = shape.split_last()?;
        let pitch = width.checked_next_multiple_of(ROW_ALIGNMENT / ty.size())?;
        // An empty axis counts as one cell here, so that every stride fits too.
        let bound =
            outer.iter().try_fold(pitch.max(1).checked_mul(ty.size())?, |bytes, &n| bytes.checked_mul(n.max(1)))?;
        isize::try_from(bound).ok()?;
        let bytes = if shape.contains(&0) { (pitch * ty.size()).max(ROW_ALIGNMENT) } else { bound };
        Some(Layout { ty, shape: shape.to_vec(), pitch, gaps: [0; MAX_RANK], bytes })
    }

    /// The same, with gaps after rows and planes whose neighbours would otherwise evict each other from a CPU's caches.
    pub fn staggered(ty: Type, shape: &[usize]) -> Option<Layout> {
        let mut layout = Layout::new(ty, shape)?;
        for axis in (0..shape.len() - 1).rev().filter(|&axis| shape[axis] > 1 && !shape.contains(&0)) {
            let bytes = layout.stride(axis) * ty.size();
            if bytes.is_multiple_of(ALIASING_STRIDE) {
                let gap = (((bytes / 32).min(MOST_STAGGER) / ROW_ALIGNMENT).saturating_sub(1) | 1) * ROW_ALIGNMENT;
                layout.gaps[axis] = gap / ty.size();
                layout.bytes += gap * shape[..=axis].iter().product::<usize>();
            }
        }
        isize::try_from(layout.bytes).is_ok().then_some(layout)
    }

    /// The type of the cells.
    pub fn ty(&self) -> Type {
        self.ty
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of cells.
    pub fn cell_count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The box of all cells.
    pub fn cells(&self) -> Cells {
        self.shape.iter().map(|&n| 0..n as i64).collect()
    }

    /// Cells from the start of one row to the start of the next.
    pub fn pitch(&self) -> usize {
        self.pitch + self.shape.len().checked_sub(2).map_or(0, |rows| self.gaps[rows])
    }

    /// Cells between neighbours along `axis`. In an empty grid every stride but the last is zero,
    /// so that an index clamped along each axis stays inside the buffer.
    pub fn stride(&self, axis: usize) -> usize {
        match self.shape.len() - 1 {
            last if axis == last => 1,
            _ if self.shape.contains(&0) => 0,
            last if axis + 1 == last => self.pitch(),
            _ => self.stride(axis + 1) * self.shape[axis + 1] + self.gaps[axis],
        }
    }

    /// The position in the buffer, in cells, of the cell at `index`.
    pub fn position(&self, index: &[usize]) -> usize {
        index.iter().enumerate().map(|(axis, i)| i * self.stride(axis)).sum()
    }

    /// The size of the buffer, which is never zero.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

/// A box of cells: a range for each axis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cells(Vec<Range<i64>>);

impl Deref for Cells {
    type Target = [Range<i64>];

    fn deref(&self) -> &[Range<i64>] {
        &self.0
    }
}

impl FromIterator<Range<i64>> for Cells {
    fn from_iter<I: IntoIterator<Item = Range<i64>>>(ranges: I) -> Cells {
        Cells(ranges.into_iter().collect())
    }
}

impl Cells {
    /// Whether the box has no cell.
    pub fn is_empty(&self) -> bool {
        self.iter().any(Range::is_empty)
    }

    /// The number of cells along `axis`.
    pub fn length(&self, axis: usize) -> u64 {
        if self[axis].is_empty() { 0 } else { self[axis].end.abs_diff(self[axis].start) }
    }

    /// The number of cells, saturating.
    pub fn count(&self) -> u64 {
        (0..self.len()).fold(1, |count, axis| count.saturating_mul(self.length(axis)))
    }

    /// The cells that are in both boxes.
    pub fn intersection(&self, other: &Cells) -> Cells {
        self.iter().zip(other.iter()).map(|(a, b)| a.start.max(b.start)..a.end.min(b.end)).collect()
    }

    /// The smallest box that holds the cells of both.
    pub fn hull(&self, other: &Cells) -> Cells {
        match (self.is_empty(), other.is_empty()) {
            (true, _) => other.clone(),
            (_, true) => self.clone(),
            _ => self.iter().zip(other.iter()).map(|(a, b)| a.start.min(b.start)..a.end.max(b.end)).collect(),
        }
    }

    /// Its cells that are not in `hole`, as boxes that do not overlap.
    pub fn without(self, hole: &Cells) -> Vec<Cells> {
        let inner = self.intersection(hole);
        if inner.is_empty() {
            return vec![self];
        }
        let slabs = (0..self.len()).flat_map(|axis| {
            [self[axis].start..inner[axis].start, inner[axis].end..self[axis].end]
                .map(|side| [&inner[..axis], &[side], &self[axis + 1..]].concat())
        });
        slabs.map(Cells::from_iter).filter(|slab| !slab.is_empty()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_box_less_a_hole_has_each_other_cell_once() {
        let (cells, hole) = (Cells::from_iter([0..5, 0..4, 0..3]), Cells::from_iter([1..9, 1..3, 0..2]));
        let rest = cells.clone().without(&hole);
        assert_eq!(rest.iter().map(Cells::count).sum::<u64>(), cells.count() - 16);
        assert!(rest.iter().all(|slab| slab.intersection(&hole).is_empty()));
    }
}
