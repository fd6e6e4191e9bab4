//! Cuts a box into tiles.

use super::axes::{ALONG, Shape};
use std::array::from_fn;
use stencil_ir::{Cells, MAX_RANK};

/// Rows are cut at multiples of this many cells, where vectors are aligned.
const ALIGNMENT: usize = 16;

/// Rows that are cut any shorter would defeat the prefetcher.
pub(super) const SHORTEST_CUT_ROW: usize = 512;

/// Longer rows would push their neighbours out of the cache before those are read again.
const LONGEST_ROW: usize = 4096;

/// With fewer rows in a plane, most of what a tile reads is its halo.
const FEWEST_ROWS: usize = 8;

/// Large enough to repay setting a tile up; small enough that it is in the cache when its boundary region is done.
const TILE_CELLS: usize = 1 << 16;

/// From the fastest to the slowest. Successive tiles then find their halo's planes, or in two
/// dimensions its rows, still in the cache.
const AXES_IN_ORDER: [usize; MAX_RANK] = [1, 2, ALONG, 0];

#[derive(Clone, Copy, Debug)]
pub(super) struct Tiling {
    area: Cells,
    shape: Shape,
    counts: [usize; MAX_RANK],
    /// From the fastest to the slowest.
    order: [usize; MAX_RANK],
}

impl Tiling {
    pub fn whole(area: Cells) -> Tiling {
        Tiling { area, shape: area.lengths(), counts: [usize::from(!area.is_empty()); MAX_RANK], order: AXES_IN_ORDER }
    }

    /// Tiles of `shape`, except that a row is cut evenly, into the nearest number of parts.
    fn new(area: Cells, shape: Shape) -> Tiling {
        let mut tiling = Tiling::whole(area);
        for axis in (0..MAX_RANK).filter(|&axis| shape[axis] < area.length(axis) && !area.is_empty()) {
            let mut length = area.length(axis);
            tiling.shape[axis] = shape[axis];
            if axis == ALONG {
                length += tiling.misalignment();
                let count = (length + shape[axis] / 2) / shape[axis];
                tiling.shape[axis] = length.div_ceil(count).next_multiple_of(ALIGNMENT);
            }
            tiling.counts[axis] = length.div_ceil(tiling.shape[axis]);
        }
        tiling
    }

    fn misalignment(&self) -> usize {
        self.area.start[ALONG].rem_euclid(ALIGNMENT as i64) as usize
    }

    /// Tiles of about `wanted`, which grow along other axes where `area` is thinner than that.
    pub fn like(area: Cells, wanted: Shape) -> Tiling {
        let cells: usize = wanted.iter().product();
        if area.count() <= cells {
            return Tiling::whole(area);
        }
        let mut shape: Shape = from_fn(|axis| wanted[axis].min(area.length(axis)));
        for axis in (0..MAX_RANK).rev() {
            shape[axis] = area.length(axis).min(shape[axis] * (cells / shape.iter().product::<usize>()));
        }
        Tiling::new(area, shape)
    }

    /// Tiles whose planes hold about `plane` cells, with sides that are multiples of `unit`.
    pub fn for_cache(area: Cells, plane: usize, unit: Shape) -> Tiling {
        if area.count() <= plane.min(TILE_CELLS) {
            return Tiling::whole(area);
        }
        let width = area.length(ALONG).clamp(1, LONGEST_ROW);
        let rows = if area.length(1) > 1 { (plane / width).max(FEWEST_ROWS) } else { TILE_CELLS / width };
        let rows = rows.next_multiple_of(unit[2]);
        let depth = (TILE_CELLS / (width * rows)).max(1).next_multiple_of(unit[1]);
        Tiling::like(area, [unit[0], depth, rows, width])
    }

    /// At most `count` tiles in row-major order, with sides that are multiples of `unit`. The axes that are `kept` are
    /// cut first, so that few tiles have terms for the same cells of a reduction.
    pub fn shares(area: Cells, mut count: usize, mut unit: Shape, kept: [bool; MAX_RANK]) -> Tiling {
        let mut shape = area.lengths();
        unit[ALONG] = SHORTEST_CUT_ROW;
        let axes = |is_kept: bool| (0..MAX_RANK).filter(move |&axis| kept[axis] == is_kept);
        for axis in axes(true).chain(axes(false)).filter(|_| !area.is_empty()) {
            shape[axis] = area.length(axis).div_ceil(count).next_multiple_of(unit[axis]);
            count /= area.length(axis).div_ceil(shape[axis]);
        }
        Tiling { order: [ALONG, 2, 1, 0], ..Tiling::new(area, shape) }
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn count(&self) -> usize {
        self.counts.iter().product()
    }

    pub fn tile(&self, mut number: usize) -> Cells {
        let mut tile = self.area;
        for axis in self.order.into_iter().filter(|&axis| self.counts[axis] > 1) {
            let first = tile.start[axis] - if axis == ALONG { self.misalignment() as i64 } else { 0 };
            let start = first + (number % self.counts[axis] * self.shape[axis]) as i64;
            tile.start[axis] = tile.start[axis].max(start);
            tile.end[axis] = tile.end[axis].min(start + self.shape[axis] as i64);
            number /= self.counts[axis];
        }
        tile
    }

    pub fn tiles(self) -> impl Iterator<Item = Cells> {
        (0..self.count()).map(move |number| self.tile(number))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Threads write their tiles unsynchronised, so memory safety rests on this.
    #[test]
    fn tiles_hold_each_cell_once() {
        for end in [[1, 1, 1, 70_001], [1, 1, 37, 9001], [1, 19, 23, 301], [5, 7, 11, 130], [1, 1, 50_000, 2]] {
            let area = Cells::between([0, 0, 0, 1], end);
            let check = |tiling: Tiling, most_cells: usize| {
                let tiles: Vec<Cells> = tiling.tiles().collect();
                assert_eq!(tiles.iter().map(Cells::count).sum::<usize>(), area.count());
                for (number, tile) in tiles.iter().enumerate() {
                    assert!(area.contains(tile) && (1..most_cells).contains(&tile.count()), "{tile:?} of {area:?}");
                    assert!(tiles[..number].iter().all(|earlier| earlier.intersection(tile).is_empty()));
                }
            };
            for cells in [2000, 1 << 16] {
                check(Tiling::like(area, [1, 4, 4, cells / 16]), 3 * cells);
            }
            for kept in 0..1 << MAX_RANK {
                check(Tiling::shares(area, 24, [4; MAX_RANK], from_fn(|axis| kept >> axis & 1 == 1)), area.count() + 1);
            }
        }
    }
}
