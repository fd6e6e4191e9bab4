//! Grids of nearly one shape, as on the faces and in the middles of cells. One set of tiles covers them all.
//!
//! ```text
//! u | . . . . .      Their first cells coincide, so only the far ends differ.
//! p | . . . .        Tiles cover the hull, and each grid is loaded, bounded and stored within its own cells.
//! ```

use stencil_ir::{Cells, GridId, Layout, Stage};

/// Cells past the end of any grid take the masked path, so they must be few.
const MOST_OVERHANG: usize = 8;

pub(crate) fn are_near(a: &Cells, b: &Cells) -> bool {
    a.rank() == b.rank() && (0..a.rank()).all(|axis| a.length(axis).abs_diff(b.length(axis)) <= MOST_OVERHANG)
}

/// The grids that `stages` assign to.
pub(crate) fn assigned(stages: &[Stage]) -> impl Iterator<Item = GridId> {
    stages.iter().flat_map(Stage::updates).map(|update| update.version.grid)
}

/// The cells of some grids of one rank.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stagger {
    /// Those that any has.
    pub hull: Cells,
    common: Cells,
}

impl Stagger {
    /// `None` for no grids, or for no layouts.
    pub fn of(layouts: &[Layout], grids: impl Iterator<Item = GridId>) -> Option<Stagger> {
        let shapes = Vec::from_iter(grids.filter_map(|grid| Some(layouts.get(grid.0)?.shape())));
        let rank = shapes.first()?.len();
        let cells = |pick: fn(usize, usize) -> usize| {
            let length = |axis: usize| shapes.iter().map(|shape| shape[axis]).fold(shapes[0][axis], pick);
            Cells::whole(&Vec::from_iter((0..rank).map(length)))
        };
        Some(Stagger { hull: cells(usize::max), common: cells(usize::min) })
    }

    /// Whether their lengths differ along `axis`. No tile can then continue around a periodic edge of it.
    pub fn is_along(&self, axis: usize) -> bool {
        self.hull.end[axis] != self.common.end[axis]
    }

    /// The cells by which the hull passes the end of a grid of this `shape`.
    pub fn overhang(&self, shape: &[usize], axis: usize) -> i32 {
        (self.hull.end[axis] - shape[axis] as i64).max(0) as i32
    }
}
