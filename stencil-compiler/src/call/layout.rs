//! Where a grid's cells lie in memory.

use super::Cells;
use crate::graph::MAX_RANK;
use crate::number::Type;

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
