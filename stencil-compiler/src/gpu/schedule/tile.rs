//! The cells that a group covers.

use super::flow::{Flow, Homes, Margins, Work};
use super::plan::Stream;
use crate::gpu::kernel::LANES;
use std::collections::BTreeSet;
use stencil_ir::number::Type;

/// A group's share of a plane. Tiles overlap by their rims, which they compute and do not store.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tile {
    /// The cells of an item along x.
    pub cells: i32,
    /// The rows of an item along y.
    pub rows: i32,
    pub warps: i32,
    pub rim_x: Margins,
    pub rim_y: Margins,
    /// What its items hand to each other, rather than compute again.
    pub homes: Homes,
}

impl Tile {
    pub fn new(flow: &Flow, plan: Stream) -> Tile {
        let [rows, warps] = [plan.rows, plan.warps].map(|count| if flow.axes.y.is_some() { count as i32 } else { 1 });
        // Whole accesses, so that each is aligned.
        let loads = flow.steps.iter().filter(|step| matches!(step.work, Work::Load(..)));
        let moved = loads.chain(flow.outputs.iter().map(|&(_, step)| &flow.steps[step]));
        let pack = moved.map(|step| pack_cells(step.ty, plan.cells)).max().unwrap_or(1);
        let whole = |rim: Margins| rim.map(|cells| (cells as usize).next_multiple_of(pack) as i32);
        let (rim_x, rim_y) = (whole(flow.rim_around(None)), flow.rim_of_rows());
        let mut tile = Tile { cells: plan.cells as i32, rows, warps, rim_x, rim_y, homes: plan.homes };
        // A column takes its cells from beside it, and those may lie past the rim of a tile that only just has it.
        while let useful @ 1.. = tile.useful()[0] {
            let near = |index: i32| (index - tile.rim_x[1]).max(0) / useful..=(index + tile.rim_x[0]).max(0) / useful;
            let tiles: BTreeSet<i32> = flow.columns().into_iter().flat_map(near).collect();
            let rims = tiles.into_iter().map(|number| flow.rim_around(Some(number * useful..(number + 1) * useful)));
            let rim_x = whole(rims.fold(tile.rim_x, |a, b| [a[0].max(b[0]), a[1].max(b[1])]));
            if std::mem::replace(&mut tile.rim_x, rim_x) == rim_x {
                break;
            }
        }
        tile
    }

    /// Whether cell `x` of some item has this index along the last axis.
    pub fn may_hold(self, x: i32, index: i32) -> bool {
        let period = 1 << (self.cells | self.useful()[0]).trailing_zeros();
        (index + self.rim_x[0] - x) % period == 0
    }

    /// Its size along x and y.
    pub fn size(self) -> [i32; 2] {
        [LANES as i32 * self.cells, self.warps * self.rows]
    }

    /// Its size less the rims; not positive if they leave nothing.
    pub fn useful(self) -> [i32; 2] {
        let [width, height] = self.size();
        [width - self.rim_x[0] - self.rim_x[1], height - self.rim_y[0] - self.rim_y[1]]
    }
}

/// The cells in one access of an item that owns `cells` of them: up to 16 bytes, and four cells.
pub(crate) fn pack_cells(ty: Type, cells: u32) -> usize {
    (16 / ty.size()).min(4).min(cells as usize)
}
