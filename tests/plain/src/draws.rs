//! The arguments of one call, as numbers. A program and its plain form draw the same.

use std::array;

use fastrand::Rng;

use crate::grid::Grid;
use crate::number::Cell;

/// How many scattered points a set has, if the grid has room for any.
pub const POINTS: usize = 12;

/// What the cells of a call's grids are like.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Terrain {
    /// Each is drawn by itself.
    Rough,
    /// Nearly half have one value, and some are zero.
    Flat,
    /// Floats vary little about a level, which is tiny in some grids.
    Offset,
}

impl Terrain {
    /// A seed that draws it. All but a few draw [`Terrain::Rough`].
    pub fn seed(self, is_odd: bool) -> u64 {
        (1 << 40) + 2 * self as u64 + u64::from(is_odd)
    }
}

/// What some numbers are for.
#[derive(Clone, Copy)]
pub enum Kind {
    /// Floats from -1 to 1. Integers are mostly from -1000 to 1000, and now and then past 32 bits, before they wrap.
    Cells,
    /// Whole numbers from -1 to 1.
    Whole,
    /// Floats from 0.5 to 1, or integers from 1 to 9.
    Host,
}

/// A seeded source of arguments.
pub struct Draws {
    random: Rng,
    terrain: Terrain,
    has_subnormals: bool,
    grids: u64,
}

impl Draws {
    /// The source with this seed. If it `has_subnormals`, most rough floats lie about the least normal number of a type.
    pub fn new(seed: u64, has_subnormals: bool) -> Draws {
        let special = [Terrain::Flat, Terrain::Offset].into_iter().find(|terrain| terrain.seed(true) == seed | 1);
        let terrain = special.unwrap_or(Terrain::Rough);
        Draws { random: Rng::with_seed(seed), terrain, has_subnormals, grids: 0 }
    }

    /// The next `count` numbers.
    pub fn numbers(&mut self, kind: Kind, is_float: bool, count: usize) -> Vec<f64> {
        let random = &mut self.random;
        let number = |_| match (kind, is_float) {
            (Kind::Cells, true) => 2.0 * random.f64() - 1.0,
            (Kind::Cells, false) => [1e3, 1e3, 1e3, 1e12][random.usize(..4)] * (2.0 * random.f64() - 1.0),
            (Kind::Whole, _) => random.i32(-1..=1).into(),
            (Kind::Host, true) => 0.5 + 0.5 * random.f64(),
            (Kind::Host, false) => random.i32(1..=9).into(),
        };
        let mut numbers: Vec<f64> = (0..count).map(number).collect();
        match (kind, self.terrain, numbers.first()) {
            (Kind::Cells, Terrain::Flat, Some(&level)) => {
                numbers[..count * 3 / 7].fill(level);
                numbers[count * 5 / 7..].fill(0.0);
            }
            (Kind::Cells, Terrain::Offset, Some(&level)) if is_float => {
                let scale = [0.9, 0.9, 1e-8][random.usize(..3)];
                numbers.iter_mut().for_each(|number| *number = scale * (level + 1e-5 * *number));
            }
            (Kind::Cells, Terrain::Rough, _) if is_float && self.has_subnormals => {
                let scales = [f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE];
                for (stretch, least) in numbers.chunks_mut((count * 2).div_ceil(5).max(1)).zip(scales) {
                    stretch.iter_mut().for_each(|number| *number *= least * [2.0, 8.0, 32.0][random.usize(..3)]);
                }
            }
            _ => {}
        }
        numbers
    }

    /// True or false.
    pub fn flag(&mut self) -> bool {
        self.random.bool()
    }

    /// Positions that lie in the grid with `shift` and without. They crowd: some coincide, some share only a few of
    /// their cells, some are on a cell, and the first is as far out as can be.
    pub fn positions<const RANK: usize>(&mut self, shape: &[usize], shift: [f64; RANK]) -> Vec<[f64; RANK]> {
        let least = shift.map(|step| (-step).max(0.0));
        let greatest: [f64; RANK] = array::from_fn(|axis| shape[axis] as f64 - 1.0 - shift[axis].max(0.0));
        if (0..RANK).any(|axis| least[axis] > greatest[axis]) {
            return Vec::new();
        }
        let mut positions = vec![greatest];
        while positions.len() < POINTS {
            let (earlier, kind) = (positions[self.random.usize(..positions.len())], self.random.u32(..5));
            positions.push(array::from_fn(|axis| {
                let anywhere = self.random.f64() * shape[axis] as f64;
                let position = match kind {
                    0 => earlier[axis],
                    1 => earlier[axis] + 3.0 * self.random.f64() - 1.5,
                    2 => [0.0, anywhere.floor(), greatest[axis]][self.random.usize(..3)],
                    _ => anywhere,
                };
                position.clamp(least[axis], greatest[axis])
            }));
        }
        positions
    }

    pub(crate) fn grid<C: Cell, const RANK: usize>(&mut self, shape: [usize; RANK]) -> Grid<C, RANK> {
        self.drawn(Kind::Cells, shape)
    }

    pub(crate) fn whole_grid<C: Cell, const RANK: usize>(&mut self, shape: [usize; RANK]) -> Grid<C, RANK> {
        self.drawn(Kind::Whole, shape)
    }

    pub(crate) fn host<C: Cell>(&mut self) -> C {
        self.cells(Kind::Host, 1)[0]
    }

    fn drawn<C: Cell, const RANK: usize>(&mut self, kind: Kind, shape: [usize; RANK]) -> Grid<C, RANK> {
        self.grids += 1;
        Grid::new(self.grids, shape, self.cells(kind, shape.iter().product()))
    }

    fn cells<C: Cell>(&mut self, kind: Kind, count: usize) -> Vec<C> {
        let mut numbers = self.numbers(kind, C::IS_FLOAT, count * C::COMPONENTS).into_iter();
        (0..count).map(|_| C::take(&mut numbers)).collect()
    }
}
