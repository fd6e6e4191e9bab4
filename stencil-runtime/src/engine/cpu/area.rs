//! Boxes of cells, without allocation.

use std::array::from_fn;
use std::ops::Range;
use stencil_compiler::graph::{MAX_RANK, Reach};

/// The axis along a row. The driver always has four axes: those of a loop or a grid of lower rank
/// are the last ones, and the others have the one index 0.
pub(super) const ALONG: usize = MAX_RANK - 1;

pub(super) type Point = [i64; MAX_RANK];

/// Cells between neighbours along each axis.
pub(super) type Strides = [usize; MAX_RANK];

/// The length along each axis.
pub(super) type Shape = [usize; MAX_RANK];

/// The least and the greatest shift along each axis.
pub(super) type Rim = [Point; 2];

pub(super) fn rim(reach: Reach, rank: usize) -> Rim {
    [reach.low, reach.high].map(|end| padded(0, end.0[..rank].iter().map(|&shift| i64::from(shift))))
}

/// `values` as the last of four, after as many of `filler` as it takes.
pub(super) fn padded<T: Copy>(filler: T, values: impl ExactSizeIterator<Item = T>) -> [T; MAX_RANK] {
    let mut all = [filler; MAX_RANK];
    all[MAX_RANK - values.len()..].iter_mut().zip(values).for_each(|(slot, value)| *slot = value);
    all
}

/// Where `point` is in a buffer.
#[inline(always)]
pub(super) fn position(point: Point, strides: Strides) -> usize {
    let [a, b, c, d] = point;
    a as usize * strides[0] + b as usize * strides[1] + c as usize * strides[2] + d as usize * strides[3]
}

/// `point`, as seen from `origin`.
#[inline(always)]
pub(super) fn relative([a, b, c, d]: Point, origin: Point) -> Point {
    [a - origin[0], b - origin[1], c - origin[2], d - origin[3]]
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Area {
    pub start: Point,
    pub end: Point,
}

impl Area {
    pub const EMPTY: Area = Area { start: [0; MAX_RANK], end: [0; MAX_RANK] };

    pub const EVERYWHERE: Area = Area { start: [i64::MIN; MAX_RANK], end: [i64::MAX; MAX_RANK] };

    pub fn new(ranges: &[Range<i64>]) -> Area {
        let area =
            Area { start: padded(0, ranges.iter().map(|r| r.start)), end: padded(1, ranges.iter().map(|r| r.end)) };
        if area.is_empty() { Area::EMPTY } else { area }
    }

    #[inline(always)]
    pub fn length(&self, axis: usize) -> usize {
        self.end[axis].saturating_sub(self.start[axis]).max(0) as usize
    }

    pub fn is_empty(&self) -> bool {
        (0..MAX_RANK).any(|axis| self.end[axis] <= self.start[axis])
    }

    pub fn count(&self) -> usize {
        (0..MAX_RANK).fold(1, |count, axis| count.saturating_mul(self.length(axis)))
    }

    /// Those of an array that has just these cells; zero along the axes that `varies` leaves out.
    pub fn dense_strides(&self, varies: [bool; MAX_RANK]) -> Strides {
        let dense = |axis: usize| (axis + 1..MAX_RANK).map(|later| self.length(later)).product();
        from_fn(|axis| if varies[axis] { dense(axis) } else { 0 })
    }

    /// Only the first layer of cells along each axis that is not `kept`.
    pub fn flattened(&self, kept: [bool; MAX_RANK]) -> Area {
        Area { start: self.start, end: from_fn(|axis| if kept[axis] { self.end[axis] } else { self.start[axis] + 1 }) }
    }

    /// The same, with another range along `axis`.
    pub fn with(mut self, axis: usize, range: Range<i64>) -> Area {
        (self.start[axis], self.end[axis]) = (range.start, range.end);
        self
    }

    /// The same, but without end on each side that it has in common with `whole`.
    pub fn opened(&self, whole: &Area) -> Area {
        Area {
            start: from_fn(|axis| if self.start[axis] == whole.start[axis] { i64::MIN } else { self.start[axis] }),
            end: from_fn(|axis| if self.end[axis] == whole.end[axis] { i64::MAX } else { self.end[axis] }),
        }
    }

    pub fn intersection(&self, other: &Area) -> Area {
        Area {
            start: from_fn(|axis| self.start[axis].max(other.start[axis])),
            end: from_fn(|axis| self.end[axis].min(other.end[axis])),
        }
    }

    /// The smallest box that holds the cells of both.
    pub fn hull(&self, other: &Area) -> Area {
        match (self.is_empty(), other.is_empty()) {
            (true, _) => *other,
            (_, true) => *self,
            _ => Area {
                start: from_fn(|axis| self.start[axis].min(other.start[axis])),
                end: from_fn(|axis| self.end[axis].max(other.end[axis])),
            },
        }
    }

    /// The cells that are at a shift within `rim` from one of these.
    pub fn with_rim(&self, [low, high]: Rim) -> Area {
        Area { start: from_fn(|axis| self.start[axis] + low[axis]), end: from_fn(|axis| self.end[axis] + high[axis]) }
    }

    pub fn lengths(&self) -> Shape {
        from_fn(|axis| self.length(axis))
    }

    pub fn contains(&self, other: &Area) -> bool {
        other.intersection(self) == *other
    }

    /// Visits boxes that together hold each cell of `self` that is not in `hole` once.
    pub fn around(mut self, hole: &Area, mut visit: impl FnMut(Area)) {
        let hole = hole.intersection(&self);
        if hole.is_empty() {
            return Some(self).filter(|all| !all.is_empty()).into_iter().for_each(visit);
        }
        for axis in 0..MAX_RANK {
            let (mut before, mut after) = (self, self);
            (before.end[axis], after.start[axis]) = (hole.start[axis], hole.end[axis]);
            [before, after].into_iter().filter(|slab| slab.length(axis) > 0).for_each(&mut visit);
            (self.start[axis], self.end[axis]) = (hole.start[axis], hole.end[axis]);
        }
    }

    /// The first cell of each row, in row-major order.
    #[inline(always)]
    pub fn rows(self) -> RowStarts {
        RowStarts { area: self, next: self.start, left: if self.length(ALONG) == 0 { 0 } else { self.row_count() } }
    }

    /// Every cell, in row-major order.
    #[inline(always)]
    pub fn points(self) -> impl Iterator<Item = Point> {
        self.rows().flat_map(move |[a, b, c, first]| (first..self.end[ALONG]).map(move |d| [a, b, c, d]))
    }

    #[inline(always)]
    fn row_count(&self) -> usize {
        self.length(0) * self.length(1) * self.length(2)
    }
}

pub(super) struct RowStarts {
    area: Area,
    next: Point,
    left: usize,
}

impl Iterator for RowStarts {
    type Item = Point;

    #[inline(always)]
    fn next(&mut self) -> Option<Point> {
        self.left = self.left.checked_sub(1)?;
        let (row, Area { start, end }) = (self.next, self.area);
        self.next = match row {
            [a, b, c, d] if c + 1 < end[2] => [a, b, c + 1, d],
            [a, b, _, d] if b + 1 < end[1] => [a, b + 1, start[2], d],
            [a, _, _, d] => [a + 1, start[1], start[2], d],
        };
        Some(row)
    }
}
