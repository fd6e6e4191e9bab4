//! The arguments of one call of a random program.

use stencil_plain::{Draws, Kind};
use stencil_runtime::{Device, Grid, Points, Result};

use super::cells::Cell;

/// Every rank of a distributed device draws all cells.
pub(super) struct Inputs<'a> {
    device: &'a Device,
    draws: Draws,
}

impl Inputs<'_> {
    pub fn new(device: &Device, seed: u64, has_subnormals: bool) -> Inputs<'_> {
        Inputs { device, draws: Draws::new(seed, has_subnormals) }
    }

    pub fn grid<T: Cell, const RANK: usize>(&mut self, shape: [usize; RANK]) -> Result<Grid<T, RANK>> {
        Grid::from_vec(self.device, shape, self.cells(Kind::Cells, shape.iter().product()))
    }

    pub fn whole_grid<T: Cell, const RANK: usize>(&mut self, shape: [usize; RANK]) -> Result<Grid<T, RANK>> {
        Grid::from_vec(self.device, shape, self.cells(Kind::Whole, shape.iter().product()))
    }

    pub fn host<T: Cell>(&mut self) -> T {
        self.cells(Kind::Host, 1)[0]
    }

    pub fn flag(&mut self) -> bool {
        self.draws.flag()
    }

    pub fn points<const RANK: usize>(&mut self, shape: &[usize], shift: [f64; RANK]) -> Result<Points<RANK>> {
        Points::from_vec(self.device, self.draws.positions(shape, shift))
    }

    fn cells<T: Cell>(&mut self, kind: Kind, count: usize) -> Vec<T> {
        let mut numbers = self.draws.numbers(kind, T::IS_FLOAT, count * T::NUMBERS).into_iter();
        (0..count).map(|_| T::take(&mut || numbers.next().expect("enough were drawn"))).collect()
    }
}
