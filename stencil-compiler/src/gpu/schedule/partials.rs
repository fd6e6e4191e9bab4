//! How many partial totals a reduction has, level by level.

use stencil_ir::cells::Cells;
use stencil_ir::graph::{MAX_RANK, Stage};

/// Enough items to fill any GPU several times over.
const MAX_ITEMS: usize = 1 << 20;
/// An item should have this many terms, or its partial total costs more than they do.
const MIN_TERMS: usize = 8;
/// Neighbouring items along the last axis read one sector of memory together.
const MIN_NEIGHBOURS: usize = 8;
/// The partial totals that one item folds into one.
const FOLDED: usize = 48;

/// The partial totals along each axis.
pub(super) type Counts = Vec<usize>;

pub(super) fn kept_axes(stage: &Stage) -> [bool; MAX_RANK] {
    std::array::from_fn(|axis| stage.reductions().iter().any(|reduction| reduction.kept_axes()[axis]))
}

fn kept_cells(window: &Cells, kept: [bool; MAX_RANK]) -> usize {
    (0..window.rank()).filter(|&axis| kept[axis]).map(|axis| window.length(axis)).product()
}

/// The items of neighbouring rows then share their sectors.
fn has_short_rows(window: &Cells) -> bool {
    window.length(window.rank() - 1) < 2 * MIN_NEIGHBOURS
}

/// Those that the stage's own kernel leaves for a window that is not empty.
pub(super) fn first_level(window: &Cells, kept: [bool; MAX_RANK]) -> Counts {
    let mut room = ((window.count() / MIN_TERMS).min(MAX_ITEMS) / kept_cells(window, kept)).max(1);
    let mut counts: Counts = (0..window.rank()).map(|axis| window.length(axis)).collect();
    for (axis, count) in counts.iter_mut().enumerate().rev().filter(|&(axis, _)| !kept[axis]) {
        let most = if axis + 1 == window.rank() && !has_short_rows(window) { room.max(MIN_NEIGHBOURS) } else { room };
        // As many as share the axis evenly; a long axis starts each stride on a new line of the cache.
        let even = count.div_ceil(count.div_ceil(most));
        *count = if even < *count && even > 1024 { even / 32 * 32 } else { even };
        room = (room / *count).max(1);
    }
    counts
}

/// No window within `window` has more.
pub(super) fn most(window: &Cells, kept: [bool; MAX_RANK]) -> usize {
    let neighbours = if has_short_rows(window) { 1 } else { MIN_NEIGHBOURS };
    window.count().min(MAX_ITEMS.max(kept_cells(window, kept).saturating_mul(neighbours)))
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
