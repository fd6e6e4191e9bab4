//! Fits a time tile's depth, tiles and cuts to the caches and the threads.

use super::lags::Lags;
use crate::execute::cpu::axes::{ALONG, Shape};
use crate::execute::cpu::caches::Caches;
use crate::execute::cpu::pass::{LEAST_WORK_OF_A_SHARE, SHARES_PER_THREAD};
use crate::execute::cpu::tiling::SHORTEST_CUT_ROW;
use std::array::from_fn;
use stencil_ir::MAX_RANK;

/// A tile is this many times as long as a step's lag, or each step would find much of it outside the cache. Along the
/// axis of its walk the tile before has just left those cells, so half as much will do.
const SIDE_PER_LAG: usize = 4;

/// Rows of this many cells repay their calls, their ends and the prefetcher's start.
const LONG_ROW: usize = 2048;

/// How passes are fused. Grids of lower rank have the last of the four axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blocking {
    /// The steps in a time tile.
    pub depth: usize,
    /// The lengths of a tile.
    pub tile: [usize; MAX_RANK],
    /// How many times each axis is cut for the threads, as a ring.
    pub cuts: [usize; MAX_RANK],
}

/// What a blocking is chosen for.
pub(super) struct Workload<'a> {
    /// Those of as many steps as a time tile may have.
    pub lags: &'a Lags,
    /// In one step.
    pub passes: usize,
    /// The steps that are still to run.
    pub left: usize,
    /// Of one step, in a CPU schedule's instructions.
    pub work: f64,
    /// Of all buffers together.
    pub cell_bytes: usize,
    /// What the sides of a tile should be multiples of.
    pub unit: Shape,
}

impl Workload<'_> {
    fn most_steps(&self) -> usize {
        self.lags.of_pass.len() / self.passes
    }

    /// The most cuts along each axis whose widening spans do not meet.
    fn most_cuts(&self, depth: usize) -> [usize; MAX_RANK] {
        let lag = self.lags.greatest(depth * self.passes);
        from_fn(|axis| self.lags.hull.length(axis) / lag[axis].saturating_mul(2).max(1))
    }

    /// The nearest to `wanted` that gives the right results.
    pub fn legal(&self, wanted: Blocking) -> Blocking {
        let depth = wanted.depth.clamp(1, self.most_steps());
        let (mut blocking, most) = (Blocking { depth, ..wanted }, self.most_cuts(depth));
        for (axis, (tile, cuts)) in blocking.tile.iter_mut().zip(&mut blocking.cuts).enumerate() {
            let is_tiled = *tile < self.lags.hull.length(axis);
            *cuts = most[axis].min(usize::from(is_tiled && self.lags.wraps[axis]).max(*cuts));
            // Tiles that lean farther than the axis is long would mostly be empty.
            let leans_far = self.lags.greatest(depth * self.passes)[axis] / SIDE_PER_LAG > self.lags.hull.length(axis);
            *tile = if leans_far || (self.lags.wraps[axis] && *cuts == 0) { usize::MAX } else { (*tile).max(1) };
        }
        blocking
    }

    /// The deepest blocking whose tiles fit the caches and that gives all threads work, if there is one.
    pub fn choose(&self, threads: usize, caches: Caches) -> Option<Blocking> {
        let (tile, lengths) = (self.tile(caches), self.lags.hull.lengths());
        let fits = |blocking: &Blocking| {
            let cells = (0..MAX_RANK).map(|axis| blocking.tile[axis].min(lengths[axis]) as f64).product::<f64>();
            cells * self.cell_bytes as f64 <= caches.far as f64
        };
        // A single pass has nothing to be fused with.
        let depths = (if self.passes == 1 { 2 } else { 1 }..=self.most_steps()).rev();
        // Time tiles of equal depth, and not a shallow one at the end.
        let depths = depths.filter(|&depth| self.left.div_ceil(self.left.div_ceil(depth)) == depth);
        let with = |trapezoids_per_thread: usize| {
            depths.clone().find_map(|depth| {
                let worthwhile = (self.work * depth as f64 / LEAST_WORK_OF_A_SHARE) as usize;
                let trapezoids = if threads == 1 { 1 } else { (threads * trapezoids_per_thread).min(worthwhile) };
                Some(self.legal(Blocking { depth, tile, cuts: self.cuts(depth, trapezoids)? })).filter(fits)
            })
        };
        (1..=SHARES_PER_THREAD).rev().find_map(with)
    }

    /// Cuts that make at least `trapezoids` in each phase, along the outermost axes that have room for them.
    fn cuts(&self, depth: usize, mut trapezoids: usize) -> Option<[usize; MAX_RANK]> {
        let (most, mut cuts) = (self.most_cuts(depth), [0; MAX_RANK]);
        for axis in 0..MAX_RANK {
            let shortest = if axis == ALONG { SHORTEST_CUT_ROW } else { self.unit[axis] };
            let most = most[axis].min(self.lags.hull.length(axis) / shortest);
            if trapezoids > 1 && most > 1 {
                let later = trapezoids.div_ceil(most);
                (cuts[axis], trapezoids) = (trapezoids.div_ceil(later), later);
            }
        }
        (trapezoids <= 1).then_some(cuts)
    }

    /// The least that the lags allow, grown until it fills the second-level cache.
    fn tile(&self, caches: Caches) -> Shape {
        let (lengths, steps) = (self.lags.hull.lengths(), self.most_steps());
        let all = self.lags.greatest(steps * self.passes);
        let lag = all.map(|all| all.div_ceil((steps - 1).max(1)));
        let walk = (0..ALONG).find(|&axis| lengths[axis] > 1).unwrap_or(ALONG);
        let mut tile: Shape = from_fn(|axis| {
            let least = lag[axis].saturating_mul(if axis == walk { SIDE_PER_LAG / 2 } else { SIDE_PER_LAG });
            let unit = if axis == ALONG { SHORTEST_CUT_ROW } else { self.unit[axis] };
            least.clamp(1, lengths[axis]).next_multiple_of(unit).min(lengths[axis])
        });
        let capacity = caches.near / self.cell_bytes.max(1);
        let has_room = |tile: &Shape| tile.iter().fold(2_usize, |cells, &side| cells.saturating_mul(side)) <= capacity;
        while tile[ALONG] < LONG_ROW.min(lengths[ALONG]) && has_room(&tile) && walk + 1 >= ALONG {
            tile[ALONG] *= 2;
        }
        // The side that lets the most cells in from memory grows first.
        let inflow = |tile: &Shape, axis: usize| {
            lag[axis].max(1) as f64 / tile[axis] as f64 / if axis == walk { 2.0 } else { 1.0 }
        };
        while has_room(&tile) {
            let short = (0..MAX_RANK).filter(|&axis| tile[axis] < lengths[axis]);
            let Some(axis) = short.max_by(|&a, &b| inflow(&tile, a).total_cmp(&inflow(&tile, b))) else { break };
            tile[axis] *= 2;
        }
        // A row that is barely longer than a tile's is not worth cutting.
        if tile[ALONG] + tile[ALONG] / 2 >= lengths[ALONG] {
            tile[ALONG] = lengths[ALONG];
        }
        tile
    }
}
