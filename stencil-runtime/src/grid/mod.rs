//! Arrays of cells on a device.

mod any;
mod picture;

pub(crate) use any::AnyGrid;

use crate::backend::Rows;
use crate::device::Device;
use crate::error::{Error, Result};
use std::fmt;
use std::marker::PhantomData;
use stencil_compiler::graph::MAX_RANK;
use stencil_compiler::number::Type;

/// A type that a grid's cells can have: `f32`, `f64` or `i32`.
pub trait Element: sealed::Sealed {}

mod sealed {
    pub trait Sealed: bytemuck::Pod + Into<f64> + Send + Sync {
        const TYPE: super::Type;
    }
}

macro_rules! elements {
    ($($number:ty: $ty:ident),*) => {$(
        impl Element for $number {}

        impl sealed::Sealed for $number {
            const TYPE: Type = Type::$ty;
        }
    )*};
}
elements!(f32: F32, f64: F64, i32: I32);

/// A row-major array of 1 to 4 axes, on one [`Device`].
///
/// ```
/// use stencil_runtime::{Device, Grid};
///
/// let device = Device::open("cpu")?;
/// let grid = Grid::from_fn(&device, [2, 3], |[i, j]| (10 * i + j) as f64)?;
/// assert_eq!(grid.get([1, 2])?, 12.0);
/// assert_eq!(grid.to_vec()?, [0.0, 1.0, 2.0, 10.0, 11.0, 12.0]);
/// # Ok::<(), stencil_runtime::Error>(())
/// ```
pub struct Grid<T, const RANK: usize> {
    pub(crate) any: AnyGrid,
    element: PhantomData<T>,
}

impl<T: Element, const RANK: usize> Grid<T, RANK> {
    /// A grid whose cells are all zero.
    pub fn zeros(device: &Device, shape: [usize; RANK]) -> Result<Self> {
        const { assert!(1 <= RANK && RANK <= MAX_RANK, "a grid has 1 to 4 axes") };
        Ok(Grid { any: AnyGrid::zeros(device, T::TYPE, &shape)?, element: PhantomData })
    }

    /// A grid whose cells are what `cell` gives for their indices, asked in row-major order.
    pub fn from_fn(device: &Device, shape: [usize; RANK], mut cell: impl FnMut([usize; RANK]) -> T) -> Result<Self> {
        let mut grid = Self::zeros(device, shape)?;
        let mut index = [0; RANK];
        let mut next_cell = || {
            let value = cell(index);
            for axis in (0..RANK).rev() {
                index[axis] += 1;
                if index[axis] < shape[axis] {
                    break;
                }
                index[axis] = 0;
            }
            value
        };
        let mut values = Vec::new();
        for rows in grid.any.pieces() {
            values.clear();
            values.resize_with(rows.width * rows.count / size_of::<T>(), &mut next_cell);
            grid.any.upload(bytemuck::cast_slice(&values), rows)?;
        }
        Ok(grid)
    }

    /// A grid with these cells, in row-major order.
    pub fn from_vec(device: &Device, shape: [usize; RANK], values: Vec<T>) -> Result<Self> {
        if shape.iter().fold(1, |count: usize, &n| count.saturating_mul(n)) != values.len() {
            return Err(Error::Shape(format!("{} values do not make a grid of shape {shape:?}", values.len())));
        }
        let mut grid = Self::zeros(device, shape)?;
        let mut rest: &[u8] = bytemuck::cast_slice(&values);
        for rows in grid.any.pieces() {
            let piece = rest.split_off(..rows.width * rows.count).expect("the pieces add up to the cells");
            grid.any.upload(piece, rows)?;
        }
        Ok(grid)
    }

    /// The cells, in row-major order.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = bytemuck::try_zeroed_vec(self.any.layout().cell_count()).map_err(|()| {
            Error::OutOfMemory(format!("the host has no memory for a copy of a grid of shape {:?}", self.shape()))
        })?;
        let mut rest: &mut [u8] = bytemuck::cast_slice_mut(&mut values);
        for rows in self.any.pieces() {
            let piece = rest.split_off_mut(..rows.width * rows.count).expect("the pieces add up to the cells");
            self.any.download(rows, piece)?;
        }
        Ok(values)
    }

    /// One cell. Boundary rules do not apply here.
    pub fn get(&self, index: [usize; RANK]) -> Result<T> {
        let shape = self.shape();
        if index.iter().zip(shape).any(|(&i, extent)| i >= extent) {
            return Err(Error::OutOfBounds(format!("the cell {index:?} is outside a grid of shape {shape:?}")));
        }
        let (mut value, size) = (T::zeroed(), size_of::<T>());
        let cell = Rows { offset: self.any.layout().position(&index) * size, width: size, pitch: size, count: 1 };
        self.any.download(cell, bytemuck::bytes_of_mut(&mut value))?;
        Ok(value)
    }

    /// A copy on the same device.
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Grid { any: self.any.try_clone()?, element: PhantomData })
    }

    /// The length of each axis.
    pub fn shape(&self) -> [usize; RANK] {
        std::array::from_fn(|axis| self.any.layout().shape()[axis])
    }

    /// The device that holds the cells.
    pub fn device(&self) -> &Device {
        self.any.device()
    }
}

impl<T: Element, const RANK: usize> fmt::Debug for Grid<T, RANK> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Grid<{}, {RANK}> of shape {:?} on {}", T::TYPE, self.shape(), self.device().name())
    }
}
