//! Boxes of cells in buffers, and copies of them.

use crate::transfer::Rows;
use std::ops::Range;
use stencil_ir::{Cells, Layout, MAX_RANK, Point};

/// Where the cells of a box lie in a buffer. Its rows are unbroken.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Addressing {
    /// The position of point zero, which may wrap.
    origin: usize,
    pub strides: [usize; MAX_RANK],
}

#[allow(dead_code, reason = "it is offered to layers that a build may leave out")]
impl Addressing {
    /// That in which `point` is at `position`.
    pub fn new(point: Point, position: usize, strides: [usize; MAX_RANK]) -> Addressing {
        Addressing { origin: position.wrapping_sub(Addressing { origin: 0, strides }.position(point)), strides }
    }

    /// That of a grid's own cells.
    pub fn in_grid(layout: &Layout) -> Addressing {
        let stride = |axis: usize| if axis < layout.shape().len() { layout.stride(axis) } else { 0 };
        Addressing { origin: 0, strides: std::array::from_fn(stride) }
    }

    /// That of `cells` in row-major order from position `first` on, with no gaps.
    pub fn packed(cells: &Cells, first: usize) -> Addressing {
        Addressing::new(cells.start, first, cells.dense_strides([true; MAX_RANK]))
    }

    pub fn position(&self, point: Point) -> usize {
        let moves = point.into_iter().zip(self.strides).map(|(index, stride)| (index as usize).wrapping_mul(stride));
        moves.fold(self.origin, usize::wrapping_add)
    }
}

/// A box that lies inside both buffers.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct BoxCopy {
    /// The bytes of a cell.
    pub size: usize,
    pub cells: Cells,
    pub from: Addressing,
    pub to: Addressing,
}

impl BoxCopy {
    pub fn on_host(&self, from: &[u8], to: &mut [u8]) {
        let BoxCopy { size, cells, .. } = *self;
        // Rows with no gaps between them in either buffer go as one.
        let (mut starts, mut width) = (cells, 1);
        for axis in (0..cells.rank()).rev() {
            if [self.from, self.to].iter().any(|place| place.strides[axis] != width) {
                break;
            }
            (width, starts.end[axis]) = (width * cells.length(axis), cells.start[axis] + 1);
        }
        for start in starts.points() {
            let [source, target] = [self.from, self.to].map(|place| place.position(start) * size);
            to[target..][..width * size].copy_from_slice(&from[source..][..width * size]);
        }
    }
}

/// Equally spaced positions in an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Line {
    pub start: usize,
    pub count: usize,
    pub stride: usize,
}

/// The positions, from `first` on, of the items of an array with these `lengths` and `strides`: in row-major order, and
/// in few lines.
pub(crate) fn lines(first: usize, lengths: &[usize], strides: &[usize]) -> impl Iterator<Item = Line> + use<> {
    // Length and stride, the fastest axis first.
    let mut axes: Vec<(usize, usize)> = Vec::new();
    for (&own, &stride) in lengths.iter().zip(strides).rev().filter(|&(&length, _)| length != 1) {
        match axes.last_mut() {
            Some((length, inner)) if *length * *inner == stride => *length *= own,
            _ => axes.push((own, stride)),
        }
    }
    let (count, stride) = if axes.is_empty() { (1, 1) } else { axes.remove(0) };
    (0..lengths.iter().product::<usize>().checked_div(count).unwrap_or(0)).map(move |mut number| {
        let mut start = first;
        for (length, stride) in &axes {
            start += number % length * stride;
            number /= length;
        }
        Line { start, count, stride }
    })
}

/// The transfers that move `cells` of a buffer, each with its bytes among the packed cells.
pub(crate) fn transfers(layout: &Layout, cells: &Cells) -> impl Iterator<Item = (Rows, Range<usize>)> + use<> {
    let (place, size, last) = (Addressing::in_grid(layout), layout.ty().size(), cells.rank() - 1);
    let (width, strides) = (cells.length(last) * size, place.strides.map(|stride| stride * size));
    let lines = lines(place.position(cells.start) * size, &cells.lengths()[..last], &strides[..last]);
    lines.enumerate().map(move |(number, Line { start, count, stride })| {
        // Rows with no gaps between them go as one, which needs no pitch.
        let rows = match count == 1 || stride == width {
            true => Rows { offset: start, ..Rows::first_bytes(count * width) },
            false => Rows { offset: start, width, pitch: stride, count },
        };
        (rows, number * count * width..(number + 1) * count * width)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_join_the_axes_that_leave_no_gap() {
        let of = |lengths: &[usize]| {
            Vec::from_iter(lines(5, lengths, &[40, 8, 1]).map(|line| (line.start, line.count, line.stride)))
        };
        assert_eq!(of(&[2, 5, 8]), [(5, 80, 1)]);
        assert_eq!(of(&[2, 3, 8]), [(5, 24, 1), (45, 24, 1)]);
        assert_eq!(of(&[2, 5, 1]), [(5, 10, 8)]);
        assert_eq!(of(&[2, 0, 8]), []);
    }
}
