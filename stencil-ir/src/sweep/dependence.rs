//! Which points of a sweep must run before which, and a skew under which tiles respect that.
//!
//! Two points depend on each other if they use one cell and one of them writes it. Offsets are
//! constants, so the distances between such points are too. Boundary rules add a few more, but only
//! where a read really leaves its grid, which is why this is worked out for each call.

use super::{Array, Body, TIME, Vector};
use crate::boundary::Rule;
use crate::bounds::redirected;
use crate::call::Call;
use crate::cells::Cells;
use crate::graph::{MAX_RANK, Offset};
use std::collections::BTreeSet;

/// The offsets from a point, along the loop's axes, of the cells of an array that it may read.
pub(super) struct Reads {
    pub boxes: Vec<Cells>,
    /// Whether some lie across a periodic edge.
    pub wraps: bool,
}

impl Reads {
    pub fn new(body: &Body, array: &Array, call: &Call, region: &Cells) -> Reads {
        let mut reads = Reads { boxes: Vec::new(), wraps: false };
        for &read in &array.reads {
            let mut choices = vec![Vec::new(); body.rank()];
            for (axis, own) in array.axes() {
                let (offset, extent) = (i64::from(read[axis]), call.layouts[array.name.0].shape()[own] as i64);
                choices[axis].push(offset..offset + 1);
                let leaves = region.start[axis] + offset < 0 || region.end[axis] + offset > extent;
                // A read of a grid that is not swept has its rules applied in global memory.
                if let Some(write) = array.writes.first().filter(|_| leaves) {
                    let rules = body.graph.grids[array.name.0].rules[own];
                    choices[axis].extend(redirected(rules, write[axis].into(), offset, extent));
                    reads.wraps |= rules[0] == Rule::Periodic;
                }
            }
            reads.boxes.extend(combinations(&choices).into_iter().map(Cells::from_iter));
        }
        reads
    }
}

/// Each way to take one of the choices for each axis.
pub(super) fn combinations<T: Clone>(choices: &[Vec<T>]) -> Vec<Vec<T>> {
    choices.iter().fold(vec![Vec::new()], |starts, options| {
        let extended = |start: &Vec<T>, option: &T| start.iter().chain([option]).cloned().collect();
        starts.iter().flat_map(|start| options.iter().map(move |option| extended(start, option))).collect()
    })
}

/// The box of one offset.
pub(super) fn only(offset: Offset, rank: usize) -> Cells {
    offset.0[..rank].iter().map(|&distance| i64::from(distance)..i64::from(distance) + 1).collect()
}

/// Distances, either way, between points of one step that depend on each other. A box of them is
/// represented by its corners and by its cuts along each axis at -1, 0 and 1: what holds for those holds for all.
#[derive(Default)]
pub(super) struct Distances(BTreeSet<Vector>);

impl Distances {
    /// Adds those of `array`, but for the ones that are too long for a space of these `lengths`.
    pub fn add(&mut self, body: &Body, array: &Array, reads: &[Cells], lengths: Option<&Vector>) {
        let writes: Vec<Cells> = array.writes.iter().map(|&write| only(write, body.rank())).collect();
        for (write, other) in writes.iter().flat_map(|write| reads.iter().chain(&writes).map(move |all| (write, all))) {
            let along = |(dimension, axis): (usize, usize)| {
                let most = lengths.map_or(i64::MAX, |lengths| lengths[dimension] - 1);
                let [low, high] = [other.start[axis], other.end[axis] - 1].map(|end| end - write.start[axis]);
                let (low, high) = (low.max(-most), high.min(most));
                let cuts = BTreeSet::from([low, -1, 0, 1, high]).into_iter().filter(|cut| (low..=high).contains(cut));
                cuts.map(|cut| cut * i64::from(body.direction(axis))).collect()
            };
            let choices: Vec<Vec<i64>> = body.dimensions().map(along).collect();
            for distance in combinations(&choices) {
                let mut vector = Vector::default();
                vector[1..=body.rank()].copy_from_slice(&distance);
                self.0.extend([vector, vector.map(|part| -part)]);
            }
        }
    }

    /// The skew for tiles of one step, or for tiles that span several.
    pub fn skew(&self, spans_time: bool) -> Skew {
        let mut forwards: Vec<Vector> = self.0.iter().copied().filter(|&vector| vector > Vector::default()).collect();
        if spans_time {
            forwards.extend(self.0.iter().map(|&(mut vector)| {
                vector[TIME] = 1;
                vector
            }));
        }
        let mut skew = Skew::default();
        for dimension in 0..=MAX_RANK {
            // A distance that is negative here is positive along an earlier dimension, which can make up for it.
            for earlier in (0..dimension).rev() {
                let begin_there = forwards.iter().filter(|vector| vector.iter().position(|&n| n != 0) == Some(earlier));
                let needs = begin_there.map(|vector| -vector[dimension].div_euclid(vector[earlier]));
                let factor = needs.fold(0, i64::max);
                forwards.iter_mut().for_each(|vector| vector[dimension] += factor * vector[earlier]);
                skew.factors[dimension][earlier] = factor;
            }
            skew.lags[dimension] = forwards.iter().any(|vector| vector[dimension] > 0).into();
        }
        skew
    }
}

/// The skewed coordinate along dimension `k` is `y[k] = x[k] + sum(factors[k][m] * y[m] for m < k)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Skew {
    pub factors: [Vector; MAX_RANK + 1],
    /// One along each skewed dimension that has a dependence, and zero along the others.
    pub lags: Vector,
}

impl Skew {
    /// How far `dimension` is sheared at the skewed point `y`.
    pub fn shear(&self, dimension: usize, y: &Vector) -> i64 {
        self.factors[dimension].iter().zip(y).map(|(factor, coordinate)| factor * coordinate).sum()
    }

    /// The point whose skewed coordinates are `y`.
    pub fn undo(&self, y: &Vector) -> Vector {
        std::array::from_fn(|dimension| y[dimension] - self.shear(dimension, y))
    }

    /// The greatest factor by which `dimension` shears a later one.
    pub fn steepest(&self, dimension: usize) -> i64 {
        self.factors.iter().map(|row| row[dimension]).fold(0, i64::max)
    }
}
