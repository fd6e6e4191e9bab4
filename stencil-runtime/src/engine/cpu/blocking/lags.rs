//! How far each pass of a round must stay behind the first.

use crate::engine::cpu::area::{Area, Point};
use crate::engine::cpu::pass::Pass;
use std::array::from_fn;
use std::ops::Range;
use stencil_compiler::graph::MAX_RANK;

/// Where the cells that are read along an axis lie, as seen from the points that read them.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::engine::cpu) struct Distance {
    low: i64,
    high: i64,
    /// The length of the axis, if reads wrap around it.
    period: Option<i64>,
}

impl Distance {
    /// From any of `points` to any of `cells`.
    pub fn between(points: Range<i64>, cells: Range<i64>) -> Distance {
        let (low, high) = (cells.start.saturating_sub(points.end - 1), (cells.end - 1).saturating_sub(points.start));
        Distance { low, high, period: None }
    }

    /// From each of `points` to its neighbours between two `shifts`, along an axis of `extent` cells.
    pub fn shifted(points: Range<i64>, [low, high]: [i64; 2], extent: i64, is_periodic: bool) -> Distance {
        if points.start.saturating_add(low) >= 0 && points.end.saturating_add(high) <= extent {
            return Distance { low, high, period: None };
        }
        // No rule takes two indices farther apart, so a read lands no farther from a point in the grid than it aimed.
        let overhang = points.start.saturating_neg().max(points.end.saturating_sub(extent)).max(0);
        let radius = low.abs().max(high.abs()).saturating_add(overhang.saturating_mul(2));
        Distance { low: -radius, high: radius, period: is_periodic.then_some(extent) }
    }

    /// The greatest distance on a ring of `length` cells, and whether that is across its seam.
    fn on_ring(self, length: i64) -> (i64, bool) {
        let radius = |turn: i64| {
            self.low.saturating_add(turn).saturating_abs().max(self.high.saturating_add(turn).saturating_abs())
        };
        match self.period {
            Some(period) => (radius(0).saturating_add((length - period).saturating_abs().saturating_mul(2)), true),
            None => (radius(0), false).min((radius(length).min(radius(-length)), true)),
        }
    }
}

/// The buffers that a pass uses, by their positions among all.
#[derive(Clone, Debug)]
pub(super) struct Traffic {
    /// The points that it computes and the cells that it keeps.
    pub cells: Area,
    pub reads: Vec<(usize, [Distance; MAX_RANK])>,
    /// Each is written at the point itself.
    pub writes: Vec<usize>,
    pub totals: Vec<usize>,
}

impl Traffic {
    pub fn of(pass: &Pass<'_>, buffers: &[usize]) -> Traffic {
        let region = pass.region;
        let windows = pass.sources.iter().map(|source| (source.buffer, source.distances(&region)));
        let gathers = pass.gathers.iter().filter(|_| !region.is_empty()).map(|gather| {
            let cells = gather.extent();
            let along = |area: &Area, axis: usize| area.start[axis]..area.end[axis];
            (gather.buffer(), from_fn(|axis| Distance::between(along(&region, axis), along(&cells, axis))))
        });
        let replaced = pass.targets.iter().map(|target| (target.previous.buffer, Default::default()));
        let kept = pass.targets.iter().filter(|target| target.keeps);
        Traffic {
            cells: kept.fold(region, |cells, target| cells.hull(&target.extent)),
            reads: windows.chain(gathers).chain(replaced).map(|(buffer, far)| (buffers[buffer], far)).collect(),
            writes: pass.targets.iter().map(|target| buffers[target.new.buffer]).collect(),
            totals: pass.reductions.iter().map(|reduction| buffers[reduction.buffer]).collect(),
        }
    }

    /// Those that it reads or writes.
    pub fn buffers(&self) -> impl Iterator<Item = usize> {
        self.reads.iter().map(|&(buffer, _)| buffer).chain(self.writes.iter().copied())
    }
}

/// The first pass that uses a buffer which any reduces into. Totals are complete only when the round ends.
pub(super) fn reads_a_total(passes: &[Traffic]) -> Option<usize> {
    let mut totals: Vec<usize> = passes.iter().flat_map(|pass| pass.totals.iter().copied()).collect();
    totals.sort_unstable();
    passes.iter().position(|pass| pass.buffers().any(|buffer| totals.binary_search(&buffer).is_ok()))
}

/// If two passes use a buffer and either writes it, the later one's lag exceeds the other's by at least the distance
/// between their points that use the same cell.
#[derive(Clone, Debug)]
pub(super) struct Lags {
    /// The cells of all passes.
    pub hull: Area,
    /// For each pass in turn, along each axis.
    pub of_pass: Vec<Point>,
    /// The axes along which that holds only if the hull's two ends are neighbours.
    pub wraps: [bool; MAX_RANK],
}

impl Lags {
    pub fn of(passes: &[Traffic], buffers: usize) -> Lags {
        let hull = passes.iter().fold(Area::EMPTY, |hull, pass| hull.hull(&pass.cells));
        let mut lags = Lags { hull, of_pass: vec![[0; MAX_RANK]; passes.len()], wraps: [false; MAX_RANK] };
        let mut changes = vec![false; buffers];
        passes.iter().flat_map(|pass| &pass.writes).for_each(|&buffer| changes[buffer] = true);
        for axis in 0..MAX_RANK {
            let length = hull.end[axis].saturating_sub(hull.start[axis]);
            // For each buffer, the lag of its latest writer, and the least that its next one may have.
            let (mut written, mut free) = (vec![None::<i64>; buffers], vec![0_i64; buffers]);
            for (pass, lag) in passes.iter().zip(&mut lags.of_pass) {
                let reads = pass.reads.iter().filter(|&&(buffer, _)| changes[buffer]);
                let reads = reads.map(|&(buffer, distances)| (buffer, distances[axis].on_ring(length)));
                let after_writers =
                    reads.clone().filter_map(|(buffer, (radius, _))| Some(written[buffer]?.saturating_add(radius)));
                lag[axis] = after_writers.chain(pass.writes.iter().map(|&buffer| free[buffer])).max().unwrap_or(0);
                for (buffer, (radius, wraps)) in reads {
                    free[buffer] = free[buffer].max(lag[axis].saturating_add(radius));
                    lags.wraps[axis] |= wraps;
                }
                for &buffer in &pass.writes {
                    (written[buffer], free[buffer]) = (Some(lag[axis]), free[buffer].max(lag[axis]));
                }
            }
        }
        lags
    }

    /// The greatest of the first `passes`, along each axis.
    pub fn greatest(&self, passes: usize) -> [usize; MAX_RANK] {
        from_fn(|axis| self.of_pass[..passes].iter().map(|lag| lag[axis] as usize).max().unwrap_or(0))
    }

    /// The pass that falls farthest behind those before it.
    pub fn farthest_pass(&self) -> usize {
        let growth =
            |pass: usize| self.greatest(pass + 1).into_iter().zip(self.greatest(pass)).map(|(a, b)| a - b).max();
        (0..self.of_pass.len()).rev().max_by_key(|&pass| growth(pass)).unwrap_or(0)
    }
}
