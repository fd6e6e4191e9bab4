//! How far each pass of a time tile must stay behind the first.

use crate::execute::cpu::pass::Pass;
use std::array::from_fn;
use stencil_ir::{Cells, Distance, MAX_RANK, Point};

/// The buffers that a pass uses, by their positions among all.
#[derive(Clone, Debug)]
pub(super) struct PassAccesses {
    /// The points that it computes and the cells that it keeps.
    pub cells: Cells,
    pub reads: Vec<(usize, [Distance; MAX_RANK])>,
    /// Each is written at the point itself.
    pub writes: Vec<usize>,
    pub totals: Vec<usize>,
}

impl PassAccesses {
    pub fn of(pass: &Pass<'_>, buffers: &[usize]) -> PassAccesses {
        let region = pass.region;
        let views = pass.sources.iter().map(|source| (source.buffer, source.distances(&region)));
        let gathers = pass.gathers.iter().filter(|_| !region.is_empty()).map(|gather| {
            let cells = gather.extent();
            (gather.buffer, from_fn(|axis| Distance::between(region.range(axis), cells.range(axis))))
        });
        let replaced = pass.targets.iter().map(|target| (target.previous.buffer, Default::default()));
        let kept = pass.targets.iter().filter(|target| target.keeps);
        PassAccesses {
            cells: kept.fold(region, |cells, target| cells.hull(&target.extent)),
            reads: views.chain(gathers).chain(replaced).map(|(buffer, far)| (buffers[buffer], far)).collect(),
            writes: pass.targets.iter().map(|target| buffers[target.new.buffer]).collect(),
            totals: pass.reductions.iter().map(|reduction| buffers[reduction.buffer]).collect(),
        }
    }

    /// Those that it reads or writes.
    pub fn buffers(&self) -> impl Iterator<Item = usize> {
        self.reads.iter().map(|&(buffer, _)| buffer).chain(self.writes.iter().copied())
    }
}

/// The first pass that uses a buffer which any reduces into. Totals are complete only when the time tile ends.
pub(super) fn reads_a_total(passes: &[PassAccesses]) -> Option<usize> {
    let mut totals: Vec<usize> = passes.iter().flat_map(|pass| pass.totals.iter().copied()).collect();
    totals.sort_unstable();
    passes.iter().position(|pass| pass.buffers().any(|buffer| totals.binary_search(&buffer).is_ok()))
}

/// If two passes use a buffer and either writes it, the later one's lag exceeds the other's by at least the distance
/// between their points that use the same cell.
#[derive(Clone, Debug)]
pub(super) struct Lags {
    /// The cells of all passes.
    pub hull: Cells,
    /// For each pass in turn, along each axis.
    pub of_pass: Vec<Point>,
    /// The axes along which that holds only if the hull's two ends are neighbours.
    pub wraps: [bool; MAX_RANK],
}

impl Lags {
    pub fn of(passes: &[PassAccesses], buffers: usize) -> Lags {
        let hull = passes.iter().fold(Cells::EMPTY, |hull, pass| hull.hull(&pass.cells));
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
