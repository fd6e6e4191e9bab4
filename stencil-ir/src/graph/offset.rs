//! Displacements between cells.

use serde::{Deserialize, Serialize};
use std::array::from_fn;
use std::ops::{Add, Index, IndexMut, Neg, Sub};

/// The most axes that a grid or a loop has.
pub const MAX_RANK: usize = 4;

/// A displacement along each axis. Offsets sort by axis 0 first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Offset(pub [i32; MAX_RANK]);

impl Offset {
    /// No displacement.
    pub const ZERO: Offset = Offset([0; MAX_RANK]);

    /// A displacement along one axis.
    pub fn along(axis: usize, distance: i32) -> Offset {
        Offset::ZERO.with(axis, distance)
    }

    /// This displacement with one component replaced.
    pub fn with(mut self, axis: usize, distance: i32) -> Offset {
        self[axis] = distance;
        self
    }
}

impl Index<usize> for Offset {
    type Output = i32;

    fn index(&self, axis: usize) -> &i32 {
        &self.0[axis]
    }
}

impl IndexMut<usize> for Offset {
    fn index_mut(&mut self, axis: usize) -> &mut i32 {
        &mut self.0[axis]
    }
}

impl Add for Offset {
    type Output = Offset;

    fn add(self, other: Offset) -> Offset {
        Offset(from_fn(|axis| self[axis] + other[axis]))
    }
}

impl Neg for Offset {
    type Output = Offset;

    fn neg(self) -> Offset {
        Offset(self.0.map(Neg::neg))
    }
}

impl Sub for Offset {
    type Output = Offset;

    fn sub(self, other: Offset) -> Offset {
        self + -other
    }
}

/// The smallest box around some offsets, both ends included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reach {
    /// The least offset along each axis.
    pub low: Offset,
    /// The greatest offset along each axis.
    pub high: Offset,
}

impl Reach {
    /// The box of one offset.
    pub(crate) fn at(offset: Offset) -> Reach {
        Reach { low: offset, high: offset }
    }

    /// The box around both.
    pub fn union(self, other: Reach) -> Reach {
        Reach {
            low: Offset(from_fn(|axis| self.low[axis].min(other.low[axis]))),
            high: Offset(from_fn(|axis| self.high[axis].max(other.high[axis]))),
        }
    }

    /// The box moved by `offset`.
    pub fn shifted(self, offset: Offset) -> Reach {
        Reach { low: self.low + offset, high: self.high + offset }
    }

    /// Whether any offset leaves the cell along `axis`.
    pub fn moves_along(self, axis: usize) -> bool {
        self.low[axis] != 0 || self.high[axis] != 0
    }
}
