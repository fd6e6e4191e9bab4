//! The part that each axis of a loop plays in a kernel with tiles.

use std::ops::{Add, Sub};
use stencil_ir::{MAX_RANK, Offset};

/// Along any other, a *batch axis*, a block has one cell.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Axes {
    /// Walked along.
    pub z: Option<usize>,
    /// Spread over a block's warps.
    pub y: Option<usize>,
    /// Spread over a warp's lanes: the last axis.
    pub x: usize,
}

impl Axes {
    /// Those of a kernel that walks along this axis, unless that is the last or none of the loop's.
    pub fn new(rank: usize, walk: Option<usize>) -> Axes {
        let z = walk.filter(|&axis| axis < rank - 1);
        Axes { z, y: rank.checked_sub(2).filter(|&axis| Some(axis) != z), x: rank - 1 }
    }

    pub fn rank(self) -> usize {
        self.x + 1
    }

    pub fn batch(self) -> impl Iterator<Item = usize> {
        (0..self.x).filter(move |&axis| ![self.z, self.y].contains(&Some(axis)))
    }

    /// Whether a block walks, and has one row at a time.
    pub fn walks_by_rows(self) -> bool {
        self.z.is_some() && self.y.is_none()
    }

    /// The part of `shift` along the axis that a block's warps are spread over: y, or else x.
    pub fn across_warps(self, shift: Shift) -> i32 {
        if self.y.is_some() { shift.y } else { shift.x }
    }

    /// Whether a block has rows, and computes nothing but those.
    pub fn is_flat(self) -> bool {
        self.z.is_none() && self.y.is_some()
    }

    /// The cells along each axis of a tile of this size, with chunks of this length.
    pub fn sizes(self, [width, height]: [u32; 2], chunk: u32) -> [usize; MAX_RANK] {
        let size = Shift { z: chunk as i32, y: height as i32, x: width as i32 };
        self.join(size, Offset([1; MAX_RANK])).0.map(|cells| cells as usize)
    }

    /// How many such tiles cover `shape` along each axis.
    pub fn tiles(self, shape: &[usize], size: [u32; 2], chunk: u32) -> Vec<usize> {
        shape.iter().zip(self.sizes(size, chunk)).map(|(&extent, size)| extent.div_ceil(size)).collect()
    }

    /// An offset as a shift, and its part along the batch axes.
    pub fn split(self, offset: Offset) -> (Shift, Offset) {
        let along = |axis: Option<usize>| axis.map_or(0, |axis| offset[axis]);
        (Shift { z: along(self.z), y: along(self.y), x: offset[self.x] }, self.join(Shift::default(), offset))
    }

    /// The inverse of [`Axes::split`].
    pub fn join(self, shift: Shift, batch: Offset) -> Offset {
        let parts = [(self.z, shift.z), (self.y, shift.y), (Some(self.x), shift.x)];
        parts.into_iter().fold(batch, |offset, (axis, d)| axis.map_or(offset, |axis| offset.with(axis, d)))
    }
}

/// A displacement along the stream, across warps and across lanes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Shift {
    pub z: i32,
    pub y: i32,
    pub x: i32,
}

impl Shift {
    pub fn is_sideways(self) -> bool {
        self.y != 0 || self.x != 0
    }
}

impl Add for Shift {
    type Output = Shift;

    fn add(self, other: Shift) -> Shift {
        Shift { z: self.z + other.z, y: self.y + other.y, x: self.x + other.x }
    }
}

impl Sub for Shift {
    type Output = Shift;

    fn sub(self, other: Shift) -> Shift {
        Shift { z: self.z - other.z, y: self.y - other.y, x: self.x - other.x }
    }
}

/// The least and the greatest shift along each direction.
pub(crate) type Hull = [Shift; 2];

pub(crate) fn hull(places: impl IntoIterator<Item = Shift>) -> Option<Hull> {
    let each = |a: Shift, b: Shift, f: fn(i32, i32) -> i32| Shift { z: f(a.z, b.z), y: f(a.y, b.y), x: f(a.x, b.x) };
    let hulls = places.into_iter().map(|place| [place; 2]);
    hulls.reduce(|[low, high], [place, _]| [each(low, place, i32::min), each(high, place, i32::max)])
}
