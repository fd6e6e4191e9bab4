//! Where a grid's cells lie in memory.

use crate::cells::Cells;
use crate::graph::MAX_RANK;
use crate::number::Type;

/// Long rows start on multiples of this many bytes, so that wide loads and stores are aligned.
const ROW_ALIGNMENT: usize = 128;

/// Rows of fewer cells have no padding, so that engines can take many of them as one.
const SHORT_ROW: usize = 16;

/// Padding and gaps take at most one part in so many of the cells' own memory.
const CELLS_PER_PADDING: usize = 4;

/// Rows or planes that are a multiple of this many bytes apart fall into few sets of a CPU's caches.
const ALIASING_STRIDE: usize = 2048;

/// Three eighths of a way of a second-level cache.
const MOST_STAGGER: usize = 24 << 10;

/// The shape of a grid and the place of its cells in a buffer: row-major, with rows padded as far as that is cheap.
/// Kernels may read and write the padding, which holds nothing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    ty: Type,
    rank: usize,
    /// Zeros past the rank. It is no `Vec`, since each run of a graph copies the layouts of its grids.
    lengths: [usize; MAX_RANK],
    pitch: usize,
    /// The cells that are left out after each index along each axis, besides the padding of rows.
    gaps: [usize; MAX_RANK],
    bytes: usize,
}

impl Layout {
    /// The layout of a grid of 1 to [`MAX_RANK`] axes, or `None` if its size overflows.
    pub fn new(ty: Type, shape: &[usize]) -> Option<Layout> {
        let (&width, outer) = shape.split_last()?;
        let line = ROW_ALIGNMENT / ty.size();
        let pitch = if outer.is_empty() { width.checked_next_multiple_of(line)? } else { pitch(width, line) };
        // An empty axis counts as one cell here, so that every stride fits too.
        let bound =
            outer.iter().try_fold(pitch.max(1).checked_mul(ty.size())?, |bytes, &n| bytes.checked_mul(n.max(1)))?;
        isize::try_from(bound.checked_next_multiple_of(ROW_ALIGNMENT)?).ok()?;
        let bytes = if shape.contains(&0) { pitch.max(1) * ty.size() } else { bound }.next_multiple_of(ROW_ALIGNMENT);
        Some(Layout { ty, rank: shape.len(), lengths: lengths(shape), pitch, gaps: [0; MAX_RANK], bytes })
    }

    /// The same, with gaps after rows and planes whose neighbours would otherwise evict each other from a CPU's caches.
    pub fn staggered(ty: Type, shape: &[usize]) -> Option<Layout> {
        let mut layout = Layout::new(ty, shape)?;
        for axis in (0..shape.len() - 1).rev().filter(|&axis| shape[axis] > 1 && !shape.contains(&0)) {
            let bytes = layout.stride(axis) * ty.size();
            if bytes.is_multiple_of(ALIASING_STRIDE) {
                let gap = (((bytes / 32).min(MOST_STAGGER) / ROW_ALIGNMENT).saturating_sub(1) | 1) * ROW_ALIGNMENT;
                let (own, total) = (layout.cell_count() * ty.size(), gap * shape[..=axis].iter().product::<usize>());
                if layout.bytes - own + total <= own / CELLS_PER_PADDING {
                    layout.gaps[axis] = gap / ty.size();
                    layout.bytes += total;
                }
            }
        }
        isize::try_from(layout.bytes).is_ok().then_some(layout)
    }

    /// Whether it has rows, and they are so short that they have no padding.
    pub fn has_short_rows(&self) -> bool {
        matches!(*self.shape(), [.., _, width] if width < SHORT_ROW)
    }

    /// The same buffer, with the last two axes as one. It has short rows, and no gaps.
    pub fn joined(&self) -> Layout {
        assert!(self.has_short_rows() && self.gaps == [0; MAX_RANK]);
        let (outer, both) = self.shape().split_at(self.rank - 2);
        let width = both[0] * both[1];
        let pitch = if outer.is_empty() { self.bytes / self.ty.size() } else { width };
        Layout { rank: self.rank - 1, lengths: lengths(&[outer, &[width]].concat()), pitch, ..*self }
    }

    /// The shape and the rows of the cells at one index along an `axis` that is not the last. They have no buffer of
    /// their own, so strides and bytes are to be taken from this layout.
    pub fn layer(&self, axis: usize) -> Layout {
        let shape = [&self.shape()[..axis], &self.shape()[axis + 1..]].concat();
        Layout { rank: self.rank - 1, lengths: lengths(&shape), ..*self }
    }

    /// The type of the cells.
    pub fn ty(&self) -> Type {
        self.ty
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.lengths[..self.rank]
    }

    /// The number of cells.
    pub fn cell_count(&self) -> usize {
        self.shape().iter().product()
    }

    /// The box of all cells.
    pub fn cells(&self) -> Cells {
        Cells::whole(self.shape())
    }

    /// Cells from the start of one row to the start of the next.
    pub fn pitch(&self) -> usize {
        self.pitch + self.rank.checked_sub(2).map_or(0, |rows| self.gaps[rows])
    }

    /// Every row starts at a multiple of this many cells, a power of two up to 16.
    pub fn alignment(&self) -> u32 {
        1 << (self.pitch | 16).trailing_zeros()
    }

    /// Cells between neighbours along `axis`. In an empty grid every stride but the last is zero,
    /// so that an index clamped along each axis stays inside the buffer.
    pub fn stride(&self, axis: usize) -> usize {
        match self.rank - 1 {
            last if axis == last => 1,
            _ if self.shape().contains(&0) => 0,
            last if axis + 1 == last => self.pitch(),
            _ => self.stride(axis + 1) * self.lengths[axis + 1] + self.gaps[axis],
        }
    }

    /// The position in the buffer, in cells, of the cell at `index`.
    pub fn position(&self, index: &[usize]) -> usize {
        index.iter().enumerate().map(|(axis, i)| i * self.stride(axis)).sum()
    }

    /// The size of the buffer, a positive multiple of 128.
    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

fn lengths(shape: &[usize]) -> [usize; MAX_RANK] {
    let mut lengths = [0; MAX_RANK];
    lengths[..shape.len()].copy_from_slice(shape);
    lengths
}

/// `width`, rounded up to a multiple of the greatest power of two, up to `line`, that wastes little.
fn pitch(width: usize, line: usize) -> usize {
    let padded = (0..=line.ilog2()).rev().filter_map(|power| width.checked_next_multiple_of(1 << power));
    padded.filter(|_| width >= SHORT_ROW).find(|pitch| pitch - width <= width / CELLS_PER_PADDING).unwrap_or(width)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_of_any_length_take_at_most_a_quarter_more() {
        for (ty, width) in [Type::U8, Type::F32, Type::F64].into_iter().flat_map(|ty| (1..700).map(move |n| (ty, n))) {
            let layout = Layout::staggered(ty, &[8, 16, 128, width]).unwrap();
            assert!(4 * layout.bytes() <= 5 * layout.cell_count() * ty.size(), "{layout:?}");
            assert!(if width < SHORT_ROW { layout.pitch() == width } else { layout.alignment() >= 4 }, "{layout:?}");
            assert!(width * ty.size() < 512 || (layout.pitch() * ty.size()).is_multiple_of(128), "{layout:?}");
        }
    }
}
