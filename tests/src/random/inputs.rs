//! The arguments of one call of a random program.

use std::array;

use fastrand::Rng;
use stencil_runtime::{Device, Grid, Points, Result};

use super::cells::Cell;

/// How many scattered points a set has, if the grid has room for any.
pub(super) const POINTS: usize = 12;

pub(super) struct Inputs<'a> {
    device: &'a Device,
    random: Rng,
}

impl Inputs<'_> {
    pub fn new(device: &Device, seed: u64) -> Inputs<'_> {
        Inputs { device, random: Rng::with_seed(seed) }
    }

    /// Floats from -1 to 1. Integers are mostly from -1000 to 1000, and now and then past 32 bits, before they wrap.
    pub fn grid<T: Cell, const RANK: usize>(&mut self, shape: [usize; RANK]) -> Result<Grid<T, RANK>> {
        let number = |random: &mut Rng, is_float| {
            let largest = if is_float { 1.0 } else { [1e3, 1e3, 1e3, 1e12][random.usize(..4)] };
            largest * (2.0 * random.f64() - 1.0)
        };
        self.drawn(shape, number)
    }

    /// Whole numbers from -1 to 1.
    pub fn whole_grid<T: Cell, const RANK: usize>(&mut self, shape: [usize; RANK]) -> Result<Grid<T, RANK>> {
        self.drawn(shape, |random, _| random.i32(-1..=1).into())
    }

    /// Every rank of a distributed device draws all cells.
    fn drawn<T: Cell, const RANK: usize>(
        &mut self,
        shape: [usize; RANK],
        number: fn(&mut Rng, bool) -> f64,
    ) -> Result<Grid<T, RANK>> {
        let cells = (0..shape.iter().product()).map(|_: usize| T::draw(&mut self.random, number));
        Grid::from_vec(self.device, shape, cells.collect())
    }

    /// Floats from 0.5 to 1, or integers from 1 to 9.
    pub fn host<T: Cell>(&mut self) -> T {
        T::draw(&mut self.random, |random, is_float| match is_float {
            true => 0.5 + 0.5 * random.f64(),
            false => random.i32(1..=9).into(),
        })
    }

    pub fn flag(&mut self) -> bool {
        self.random.bool()
    }

    /// Positions that lie in the grid with `shift` and without. They crowd: some coincide, some share only a few of
    /// their cells, some are on a cell, and the first is as far out as can be.
    pub fn points<const RANK: usize>(&mut self, shape: &[usize], shift: [f64; RANK]) -> Result<Points<RANK>> {
        let least = shift.map(|step| (-step).max(0.0));
        let greatest: [f64; RANK] = array::from_fn(|axis| shape[axis] as f64 - 1.0 - shift[axis].max(0.0));
        if (0..RANK).any(|axis| least[axis] > greatest[axis]) {
            return Points::from_vec(self.device, Vec::new());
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
        Points::from_vec(self.device, positions)
    }
}
