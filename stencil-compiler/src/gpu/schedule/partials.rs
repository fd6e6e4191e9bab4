//! How many partial totals a reduction has, level by level.

use stencil_ir::{Cells, MAX_RANK, Stage};

/// Enough threads to fill any GPU several times over.
const MAX_THREADS: usize = 1 << 20;
/// A thread should have this many terms, or its partial total costs more than they do.
const MIN_TERMS: usize = 8;
/// Neighbouring threads along the last axis read one sector of memory together.
const MIN_NEIGHBOURS: usize = 8;
/// The partial totals that one thread folds into one.
const FOLDED: usize = 48;

/// The partial totals along each axis.
pub(super) type Counts = Vec<usize>;

pub(super) fn kept_axes(stage: &Stage) -> [bool; MAX_RANK] {
    std::array::from_fn(|axis| stage.reductions().iter().any(|reduction| reduction.kept_axes()[axis]))
}

fn kept_cells(slab: &Cells, kept: [bool; MAX_RANK]) -> usize {
    (0..slab.rank()).filter(|&axis| kept[axis]).map(|axis| slab.length(axis)).product()
}

/// The threads of neighbouring rows then share their sectors.
fn has_short_rows(slab: &Cells) -> bool {
    slab.length(slab.rank() - 1) < 2 * MIN_NEIGHBOURS
}

/// Those that the stage's own kernel leaves for a slab that is not empty.
pub(super) fn first_level(slab: &Cells, kept: [bool; MAX_RANK]) -> Counts {
    let mut space = ((slab.count() / MIN_TERMS).min(MAX_THREADS) / kept_cells(slab, kept)).max(1);
    let mut counts: Counts = (0..slab.rank()).map(|axis| slab.length(axis)).collect();
    for (axis, count) in counts.iter_mut().enumerate().rev().filter(|&(axis, _)| !kept[axis]) {
        let most = if axis + 1 == slab.rank() && !has_short_rows(slab) { space.max(MIN_NEIGHBOURS) } else { space };
        // As many as share the axis evenly; a long axis starts each stride on a new line of the cache.
        let even = count.div_ceil(count.div_ceil(most));
        *count = if even < *count && even > 1024 { even / 32 * 32 } else { even };
        space = (space / *count).max(1);
    }
    counts
}

/// No slab within `slab` has more.
pub(super) fn most(slab: &Cells, kept: [bool; MAX_RANK]) -> usize {
    let neighbours = if has_short_rows(slab) { 1 } else { MIN_NEIGHBOURS };
    slab.count().min(MAX_THREADS.max(kept_cells(slab, kept).saturating_mul(neighbours)))
}

/// Those that one launch folds `counts` into.
pub(super) fn next_level(counts: &Counts, kept: [bool; MAX_RANK]) -> Counts {
    let mut left = FOLDED;
    let fold = |(axis, &count): (usize, &usize)| {
        let factor = if kept[axis] { 1 } else { count.clamp(1, left) };
        left /= factor;
        count.div_ceil(factor)
    };
    counts.iter().enumerate().map(fold).collect()
}
