//! Cuts a skewed space into boxes.

use super::dependence::Skew;
use super::{Body, SweepPlan, TIME, Vector};
use crate::graph::MAX_RANK;

/// A tile is one point thick along a dimension that shears another by more.
pub(super) const MAX_SHEAR: i64 = 32;

/// These keep a tile's own coordinates well within 32 bits.
const MAX_SIDE: i64 = 1 << 16;
const MAX_LINES: i64 = 1 << 20;
pub(super) const MAX_STEPS: u32 = 256;

/// The shape of a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Tiling {
    pub skew: Skew,
    pub sizes: Vector,
}

impl Tiling {
    pub fn new(body: &Body, skew: Skew, lengths: &Vector, plan: SweepPlan) -> Tiling {
        let mut wanted = [i64::from(plan.steps.min(MAX_STEPS)); MAX_RANK + 1];
        body.dimensions().for_each(|(dimension, axis)| wanted[dimension] = plan.tile[axis].into());
        let (mut last, mut sizes, mut lines) = (Vector::default(), [1; MAX_RANK + 1], 1);
        for dimension in 0..=body.rank() {
            last[dimension] = lengths[dimension] - 1 + skew.shear(dimension, &last);
            let most = if dimension == body.rank() { MAX_SIDE } else { MAX_SIDE.min(MAX_LINES / lines) };
            if skew.steepest(dimension) <= MAX_SHEAR {
                sizes[dimension] = wanted[dimension].min(last[dimension] + 1).clamp(1, most);
            }
            lines *= sizes[dimension];
        }
        Tiling { skew, sizes }
    }

    /// The skewed start of each line of a tile, from its corner, in an order in which they may run.
    pub fn lines(&self, rank: usize) -> impl Iterator<Item = Vector> {
        (0..self.sizes[..rank].iter().product::<i64>()).map(move |mut number| {
            let mut y = Vector::default();
            for dimension in (0..rank).rev() {
                (y[dimension], number) = (number % self.sizes[dimension], number / self.sizes[dimension]);
            }
            y
        })
    }

    /// A skewed displacement along the loop's axes.
    pub fn displacement(&self, body: &Body, y: &Vector) -> [i64; MAX_RANK] {
        let (x, mut moved) = (self.skew.undo(y), [0; MAX_RANK]);
        body.dimensions().for_each(|(dimension, axis)| moved[axis] = x[dimension] * i64::from(body.direction(axis)));
        moved
    }

    /// From a line's point to that of the next line in the same iteration.
    pub fn between_lines(&self, body: &Body) -> [i64; MAX_RANK] {
        let (mut y, across) = (Vector::default(), body.rank() - 1);
        (y[across], y[body.rank()]) = (1, -self.skew.lags[across]);
        self.displacement(body, &y)
    }
}

/// The tiles that may have a point.
#[derive(Default)]
pub(super) struct Tiles {
    /// The first point of each, counted from that of the space.
    pub origins: Vec<Vector>,
    /// A tile depends only on tiles with lesser numbers here.
    pub wavefronts: Vec<i64>,
}

impl Tiles {
    /// Covers a space of these `lengths`. The first tile begins `phases` before its first point.
    pub fn list(tiling: &Tiling, lengths: &[i64], phases: &Vector) -> Tiles {
        let mut tiles = Tiles::default();
        tiles.extend(tiling, (lengths, phases), TIME, Slab::default());
        tiles
    }

    fn extend(&mut self, tiling: &Tiling, (lengths, phases): (&[i64], &Vector), dimension: usize, mut slab: Slab) {
        let (skew, size, phase) = (&tiling.skew, tiling.sizes[dimension], phases[dimension]);
        let [low, high, shear] = [&slab.ends[0], &slab.ends[1], &slab.corner].map(|y| skew.shear(dimension, y));
        let (high, wavefront) = (high + lengths[dimension] - 1, slab.wavefront);
        for number in (low + phase) / size..(high + phase) / size + 1 {
            let start = number * size - phase;
            (slab.origin[dimension], slab.wavefront) = (start - shear, wavefront + skew.lags[dimension] * number);
            if dimension + 1 == lengths.len() {
                self.origins.push(slab.origin);
                self.wavefronts.push(slab.wavefront);
            } else {
                slab.corner[dimension] = start;
                (slab.ends[0][dimension], slab.ends[1][dimension]) = (low.max(start), high.min(start + size - 1));
                self.extend(tiling, (lengths, phases), dimension + 1, slab);
            }
        }
    }
}

/// What tiles share that have the same place along the first dimensions.
#[derive(Clone, Copy, Default)]
struct Slab {
    /// Their first point, skewed and not.
    corner: Vector,
    origin: Vector,
    /// The least and the greatest skewed coordinates of their points.
    ends: [Vector; 2],
    wavefront: i64,
}
