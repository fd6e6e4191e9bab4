//! Cuts a box into tiles.

use super::area::{ALONG, Area};
use std::array::from_fn;
use stencil_compiler::emit::rust::LANES;
use stencil_compiler::graph::MAX_RANK;

/// Longer rows would push their neighbours out of the cache before those are read again.
const LONGEST_ROW: usize = 4096;

/// Shorter pieces of rows would defeat the prefetcher.
const SHORTEST_CUT_ROW: usize = 32 * LANES;

/// The cells that the planes in use should hold together: half of a small L2 cache, in `f64`.
const CELLS_IN_CACHE: usize = 48 << 10;

/// With fewer rows in a plane, most of what a tile reads is its rim.
const FEWEST_ROWS: usize = 8;

/// From the fastest to the slowest. Successive tiles then find their rim's planes, or in two
/// dimensions its rows, still in the cache.
const AXES_IN_ORDER: [usize; MAX_RANK] = [1, 2, ALONG, 0];

#[derive(Clone, Copy, Debug)]
pub(super) struct Tiling {
    area: Area,
    shape: [usize; MAX_RANK],
    counts: [usize; MAX_RANK],
}

impl Tiling {
    /// Tiles of about `cells` cells, for a stage that has `planes` planes in use at once.
    pub fn new(area: Area, cells: usize, planes: usize) -> Tiling {
        let length: [usize; MAX_RANK] = from_fn(|axis| area.length(axis).max(1));
        if area.count() <= cells {
            return Tiling { area, shape: length, counts: [usize::from(!area.is_empty()); MAX_RANK] };
        }
        let evenly = |axis: usize, most: usize| length[axis].div_ceil(length[axis].div_ceil(most.max(1)));
        let longest = LONGEST_ROW.max(cells / (length[0] * length[1] * length[2])).min(cells);
        let width = evenly(ALONG, longest).next_multiple_of(LANES).min(length[ALONG]);
        let in_cache = if length[1] > 1 { (CELLS_IN_CACHE / (planes * width)).max(FEWEST_ROWS) } else { usize::MAX };
        let rows = evenly(2, in_cache.min(cells / width));
        let depth = evenly(1, cells / (width * rows));
        let shape = [evenly(0, cells / (width * rows * depth)), depth, rows, width];
        Tiling { area, shape, counts: from_fn(|axis| length[axis].div_ceil(shape[axis])) }
    }

    /// At most `count` tiles. The axes that are `kept` are cut first, so that few tiles have terms for
    /// the same cells of a reduction.
    pub fn for_reductions(area: Area, mut count: usize, kept: [bool; MAX_RANK]) -> Tiling {
        let mut tiling = Tiling::new(area, usize::MAX, 1);
        let axes = |is_kept: bool| (0..MAX_RANK).filter(move |&axis| kept[axis] == is_kept);
        for axis in axes(true).chain(axes(false)).filter(|_| !area.is_empty()) {
            let (length, unit) = (area.length(axis), if axis == ALONG { SHORTEST_CUT_ROW } else { 1 });
            tiling.shape[axis] = length.div_ceil(count).next_multiple_of(unit).min(length);
            tiling.counts[axis] = length.div_ceil(tiling.shape[axis]);
            count /= tiling.counts[axis];
        }
        tiling
    }

    pub fn shape(&self) -> [usize; MAX_RANK] {
        self.shape
    }

    pub fn count(&self) -> usize {
        self.counts.iter().product()
    }

    pub fn tile(&self, mut number: usize) -> Area {
        let mut tile = self.area;
        for axis in AXES_IN_ORDER.into_iter().filter(|&axis| self.counts[axis] > 1) {
            tile.start[axis] += (number % self.counts[axis] * self.shape[axis]) as i64;
            tile.end[axis] = tile.end[axis].min(tile.start[axis] + self.shape[axis] as i64);
            number /= self.counts[axis];
        }
        tile
    }

    pub fn tiles(self) -> impl Iterator<Item = Area> {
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
            let area = Area { start: [0, 0, 0, 1], end };
            let check = |tiling: Tiling, most_cells: usize| {
                let tiles: Vec<Area> = tiling.tiles().collect();
                assert_eq!(tiles.iter().map(Area::count).sum::<usize>(), area.count());
                for (number, tile) in tiles.iter().enumerate() {
                    assert!(area.contains(tile) && (1..most_cells).contains(&tile.count()), "{tile:?} of {area:?}");
                    assert!(tiles[..number].iter().all(|earlier| earlier.intersection(tile).is_empty()));
                }
            };
            for cells in [2000, 1 << 16] {
                check(Tiling::new(area, cells, 4), 2 * cells);
            }
            for kept in 0..1 << MAX_RANK {
                check(Tiling::for_reductions(area, 24, from_fn(|axis| kept >> axis & 1 == 1)), area.count());
            }
        }
    }
}
