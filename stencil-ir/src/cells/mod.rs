//! Boxes of cells, and sets of boxes.

mod boxes;

pub use boxes::Boxes;

use crate::graph::MAX_RANK;
use std::array::from_fn;
use std::fmt;
use std::ops::Range;

/// An index along each axis, and then zeros.
pub type Point = [i64; MAX_RANK];

/// A box of cells. Past its rank it has the one index 0 along each axis.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Cells {
    /// The first index along each axis.
    pub start: Point,
    /// One past the last.
    pub end: Point,
    rank: usize,
}

impl FromIterator<Range<i64>> for Cells {
    fn from_iter<I: IntoIterator<Item = Range<i64>>>(ranges: I) -> Cells {
        let point = Cells { start: [0; MAX_RANK], end: [1; MAX_RANK], rank: 0 };
        ranges.into_iter().fold(point, |cells, range| Cells { rank: cells.rank + 1, ..cells.with(cells.rank, range) })
    }
}

impl From<Range<i64>> for Cells {
    fn from(range: Range<i64>) -> Cells {
        Cells::from_iter([range])
    }
}

impl fmt::Debug for Cells {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.ranges()).finish()
    }
}

impl Cells {
    /// No cell, along four axes.
    pub const EMPTY: Cells = Cells::between([0; MAX_RANK], [0; MAX_RANK]);
    /// Every cell, along four axes.
    pub const EVERYWHERE: Cells = Cells::between([i64::MIN; MAX_RANK], [i64::MAX; MAX_RANK]);

    /// A box of four axes.
    pub const fn between(start: Point, end: Point) -> Cells {
        Cells { start, end, rank: MAX_RANK }
    }

    /// All cells of a grid of this shape.
    pub fn whole(shape: &[usize]) -> Cells {
        shape.iter().map(|&length| 0..length as i64).collect()
    }

    /// The same cells along four axes, of which its own are the last.
    pub fn padded(&self) -> Cells {
        let moved = |ends: Point| from_fn(|axis| ends[(axis + self.rank) % MAX_RANK]);
        if self.is_empty() { Cells::EMPTY } else { Cells::between(moved(self.start), moved(self.end)) }
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The indices along `axis`.
    #[inline(always)]
    pub fn range(&self, axis: usize) -> Range<i64> {
        self.start[axis]..self.end[axis]
    }

    /// The indices along each axis.
    pub fn ranges(self) -> impl DoubleEndedIterator<Item = Range<i64>> + ExactSizeIterator + Clone {
        (0..self.rank).map(move |axis| self.range(axis))
    }

    /// The number of cells along `axis`, saturating.
    #[inline(always)]
    pub fn length(&self, axis: usize) -> usize {
        self.end[axis].saturating_sub(self.start[axis]).max(0) as usize
    }

    /// The [`length`](Self::length) along each axis, and then ones.
    #[inline]
    pub fn lengths(&self) -> [usize; MAX_RANK] {
        from_fn(|axis| self.length(axis))
    }

    /// Whether the box has no cell.
    #[inline]
    pub fn is_empty(&self) -> bool {
        (0..MAX_RANK).any(|axis| self.end[axis] <= self.start[axis])
    }

    /// The number of cells, saturating.
    #[inline]
    pub fn count(&self) -> usize {
        (0..MAX_RANK).fold(1, |count, axis| count.saturating_mul(self.length(axis)))
    }

    /// The same box, with another range along `axis`.
    #[inline]
    pub fn with(mut self, axis: usize, range: Range<i64>) -> Cells {
        (self.start[axis], self.end[axis]) = (range.start, range.end);
        self
    }

    /// The box with the two ends that `ends` gives for each axis.
    #[inline(always)]
    fn with_ends(&self, ends: impl Fn(usize) -> [i64; 2]) -> Cells {
        Cells { start: from_fn(|axis| ends(axis)[0]), end: from_fn(|axis| ends(axis)[1]), rank: self.rank }
    }

    /// The cells that are in both boxes.
    #[inline]
    pub fn intersection(&self, other: &Cells) -> Cells {
        self.with_ends(|axis| [self.start[axis].max(other.start[axis]), self.end[axis].min(other.end[axis])])
    }

    /// The smallest box that holds the cells of both.
    #[inline]
    pub fn hull(&self, other: &Cells) -> Cells {
        match (self.is_empty(), other.is_empty()) {
            (true, _) => *other,
            (_, true) => *self,
            _ => self.with_ends(|axis| [self.start[axis].min(other.start[axis]), self.end[axis].max(other.end[axis])]),
        }
    }

    /// Whether no end of `other` lies outside it.
    #[inline]
    pub fn contains(&self, other: &Cells) -> bool {
        other.intersection(self) == *other
    }

    /// The cells that are at a shift between `low` and `high` from one of these.
    #[inline]
    pub fn with_halo(&self, [low, high]: [Point; 2]) -> Cells {
        self.with_ends(|axis| [self.start[axis] + low[axis], self.end[axis] + high[axis]])
    }

    /// Only the first layer of cells along each axis that is not `kept`.
    #[inline]
    pub fn flattened(&self, kept: [bool; MAX_RANK]) -> Cells {
        self.with_ends(|axis| [self.start[axis], if kept[axis] { self.end[axis] } else { self.start[axis] + 1 }])
    }

    /// The same, but without end on each side that it has in common with `whole`.
    #[inline]
    pub fn opened(&self, whole: &Cells) -> Cells {
        let open = |own: i64, other: i64, far: i64| if own == other { far } else { own };
        self.with_ends(|axis| {
            [open(self.start[axis], whole.start[axis], i64::MIN), open(self.end[axis], whole.end[axis], i64::MAX)]
        })
    }

    /// The strides of a row-major array that has just these cells; zero along the axes that `varies` leaves out.
    #[inline]
    pub fn dense_strides(&self, varies: [bool; MAX_RANK]) -> [usize; MAX_RANK] {
        let dense = |axis: usize| (axis + 1..MAX_RANK).map(|later| self.length(later)).product();
        from_fn(|axis| if varies[axis] { dense(axis) } else { 0 })
    }

    /// Its cells that are not in `hole`, as boxes that do not overlap and are not empty.
    #[inline]
    pub fn without(mut self, hole: &Cells) -> impl Iterator<Item = Cells> + use<> {
        let inner = Some(hole.intersection(&self)).filter(|inner| !inner.is_empty());
        let inner = inner.unwrap_or(self.with(0, self.end[0]..self.end[0]));
        let slabs = (0..self.rank).flat_map(move |axis| {
            let sides = [self.start[axis]..inner.start[axis], inner.end[axis]..self.end[axis]];
            let outer = self;
            self = outer.with(axis, inner.range(axis));
            sides.map(|side| outer.with(axis, side))
        });
        slabs.filter(|slab| !slab.is_empty())
    }

    /// Boxes of at most `most` cells, or of one, that follow each other in row-major order.
    pub fn chunks(self, most: usize) -> impl Iterator<Item = Cells> {
        let inner = self.dense_strides([true; MAX_RANK]);
        let sides: Point = from_fn(|axis| (most / inner[axis].max(1)).clamp(1, self.length(axis).max(1)) as i64);
        let counts = Cells::whole(&from_fn::<_, MAX_RANK, _>(|axis| self.length(axis).div_ceil(sides[axis] as usize)));
        let chunk =
            move |at: Point| self.with_ends(|axis| [0, 1].map(|end| self.start[axis] + (at[axis] + end) * sides[axis]));
        counts.points().map(move |at| chunk(at).intersection(&self))
    }

    /// The first cell of each row along the fourth axis, in row-major order.
    #[inline(always)]
    pub fn rows(self) -> impl Iterator<Item = Point> {
        let (Cells { start, end, .. }, mut next) = (self, self.start);
        let count = if self.length(3) == 0 { 0 } else { self.length(0) * self.length(1) * self.length(2) };
        (0..count).map(
            #[inline(always)]
            move |_| {
                let row = next;
                next = match row {
                    [a, b, c, d] if c + 1 < end[2] => [a, b, c + 1, d],
                    [a, b, _, d] if b + 1 < end[1] => [a, b + 1, start[2], d],
                    [a, _, _, d] => [a + 1, start[1], start[2], d],
                };
                row
            },
        )
    }

    /// Every cell, in row-major order.
    #[inline(always)]
    pub fn points(self) -> impl Iterator<Item = Point> {
        self.rows().flat_map(move |[a, b, c, _]| self.range(3).map(move |d| [a, b, c, d]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_box_less_a_hole_has_each_other_cell_once() {
        let cells = Cells::whole(&[5, 4, 3]);
        for (hole, lost) in [(Cells::from_iter([1..9, 1..3, 0..2]), 16), (Cells::from_iter([1..2, 7..9, 0..2]), 0)] {
            assert_eq!(cells.without(&hole).map(|slab| slab.count()).sum::<usize>(), cells.count() - lost);
            assert!(cells.without(&hole).all(|slab| slab.intersection(&hole).is_empty()));
        }
    }

    #[test]
    fn chunks_follow_each_other_and_stay_small() {
        let cells = Cells::from_iter([1..4, 0..5, 2..9]);
        for most in [0, 1, 3, 7, 20, 35, 80, 1000] {
            assert!(cells.chunks(most).flat_map(Cells::points).eq(cells.points()), "{most}");
            assert!(cells.chunks(most).all(|chunk| chunk.count() <= most.max(1)), "{most}");
        }
    }
}
