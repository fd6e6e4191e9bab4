//! The four axes that the driver always has.

use stencil_ir::{MAX_RANK, Point, Reach};

/// The axis along a row. The driver always has four axes: those of a loop or a grid of lower rank
/// are the last ones, and the others have the one index 0.
pub(super) const ALONG: usize = MAX_RANK - 1;

/// Cells between neighbours along each axis.
pub(super) type Strides = [usize; MAX_RANK];

/// The length along each axis.
pub(super) type Shape = [usize; MAX_RANK];

/// The least and the greatest shift along each axis.
pub(super) type Halo = [Point; 2];

pub(super) fn halo(reach: Reach, rank: usize) -> Halo {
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
