//! Reads the files of a case, and compares results with them.

use std::path::PathBuf;
use std::{array, env};

use stencil_runtime::{Device, Element, Grid, Result};

/// The files of one case, and the device that it runs on.
pub struct Case<'a> {
    folder: PathBuf,
    device: &'a Device,
}

/// How far each cell may be off.
#[derive(Clone, Copy)]
pub enum Tolerance {
    Absolute(f64),
    Relative(f64),
}

/// What a file holds.
pub trait Number: Element + Into<f64> {}

impl Number for f32 {}

impl Number for f64 {}

impl Number for i32 {}

impl<'a> Case<'a> {
    pub fn open(name: &str, device: &'a Device) -> Case<'a> {
        let root = env::var_os("STENCIL_REFERENCE").expect("STENCIL_REFERENCE must name the folder of reference data");
        Case { folder: PathBuf::from(root).join(name), device }
    }

    pub fn read<T: Number, const RANK: usize>(&self, name: &str) -> ([usize; RANK], Vec<T>) {
        let path = self.folder.join(name).with_extension("npy");
        let grid = Grid::load_npy(self.device, path).unwrap();
        (grid.shape(), grid.to_vec().unwrap())
    }

    pub fn input<T: Number, const RANK: usize>(&self, name: &str) -> Result<Grid<T, RANK>> {
        let (shape, values) = self.read(&format!("in_{name}"));
        Grid::from_vec(self.device, shape, values)
    }

    /// A grid of arrays, from the inputs whose names are `stem` and a component's number.
    pub fn components<T: Number, const N: usize>(&self, stem: &str) -> Result<Grid<[T; N], 3>> {
        let files: [_; N] = array::from_fn(|component| self.read::<T, 3>(&format!("in_{stem}{component}")));
        let (shape, first) = &files[0];
        let cells = (0..first.len()).map(|cell| files.each_ref().map(|(_, values)| values[cell]));
        Grid::from_vec(self.device, *shape, cells.collect())
    }

    pub fn compare<T: Number, const RANK: usize>(
        &self,
        name: &str,
        grid: &Grid<T, RANK>,
        tolerance: Tolerance,
    ) -> Result<()> {
        self.compare_cells(name, grid.shape(), grid.to_vec()?, tolerance);
        Ok(())
    }

    /// Compares a grid of arrays with the outputs whose names are `stem` and a component's number.
    pub fn compare_components<T: Number, const N: usize>(
        &self,
        stem: &str,
        grid: &Grid<[T; N], 3>,
        tolerance: Tolerance,
    ) -> Result<()> {
        let cells = grid.to_vec()?;
        for component in 0..N {
            let values = cells.iter().map(|cell| cell[component]).collect();
            self.compare_cells(&format!("{stem}{component}"), grid.shape(), values, tolerance);
        }
        Ok(())
    }

    pub fn compare_cells<T: Number, const RANK: usize>(
        &self,
        name: &str,
        shape: [usize; RANK],
        cells: Vec<T>,
        tolerance: Tolerance,
    ) {
        let (expected_shape, expected) = self.read::<T, RANK>(&format!("out_{name}"));
        assert_eq!((shape, cells.len()), (expected_shape, expected.len()));
        for (cell, (got, wanted)) in cells.into_iter().zip(expected).enumerate() {
            let (got, wanted): (f64, f64) = (got.into(), wanted.into());
            let allowed = match tolerance {
                Tolerance::Absolute(difference) => difference,
                Tolerance::Relative(share) => share * wanted.abs(),
            };
            assert!((got - wanted).abs() <= allowed, "cell {cell} of {name} is {got}, not {wanted}");
        }
    }
}
