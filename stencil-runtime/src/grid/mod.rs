//! Arrays of cells on a device.

mod any;
mod element;
mod picture;

pub(crate) use any::AnyGrid;
pub use element::Element;

use crate::backend::Rows;
use crate::device::Device;
use crate::error::{Error, Result};
use bytemuck::Zeroable;
use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use stencil_compiler::graph::MAX_RANK;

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
    /// One for each number in a cell, in row-major order.
    pub(crate) components: Vec<AnyGrid>,
    element: PhantomData<T>,
}

impl<T: Element, const RANK: usize> Grid<T, RANK> {
    /// A grid whose cells are all zero.
    pub fn zeros(device: &Device, shape: [usize; RANK]) -> Result<Self> {
        const { assert!(1 <= RANK && RANK <= MAX_RANK, "a grid has 1 to 4 axes") };
        const { assert!(T::COMPONENTS > 0, "a grid's cells cannot be empty arrays") };
        let components = (0..T::COMPONENTS).map(|_| AnyGrid::zeros(device, T::TYPE, &shape));
        Ok(Grid { components: components.collect::<Result<_>>()?, element: PhantomData })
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
        for rows in grid.first().pieces(T::COMPONENTS) {
            values.clear();
            values.resize_with(Self::cells_in(rows), &mut next_cell);
            grid.upload(&values, rows)?;
        }
        Ok(grid)
    }

    /// A grid with these cells, in row-major order.
    pub fn from_vec(device: &Device, shape: [usize; RANK], values: Vec<T>) -> Result<Self> {
        if shape.iter().fold(1, |count: usize, &n| count.saturating_mul(n)) != values.len() {
            return Err(Error::Shape(format!("{} values do not make a grid of shape {shape:?}", values.len())));
        }
        let mut grid = Self::zeros(device, shape)?;
        let mut rest = values.as_slice();
        for rows in grid.first().pieces(T::COMPONENTS) {
            grid.upload(rest.split_off(..Self::cells_in(rows)).expect("the pieces add up to the cells"), rows)?;
        }
        Ok(grid)
    }

    /// The cells, in row-major order.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = bytemuck::try_zeroed_vec(self.first().layout().cell_count()).map_err(|()| {
            Error::OutOfMemory(format!("the host has no memory for a copy of a grid of shape {:?}", self.shape()))
        })?;
        let mut rest = values.as_mut_slice();
        for rows in self.first().pieces(T::COMPONENTS) {
            self.download(rows, rest.split_off_mut(..Self::cells_in(rows)).expect("the pieces add up to the cells"))?;
        }
        Ok(values)
    }

    /// One cell. Boundary rules do not apply here.
    pub fn get(&self, index: [usize; RANK]) -> Result<T> {
        let shape = self.shape();
        if index.iter().zip(shape).any(|(&i, extent)| i >= extent) {
            return Err(Error::OutOfBounds(format!("the cell {index:?} is outside a grid of shape {shape:?}")));
        }
        let (mut value, size) = (T::zeroed(), T::TYPE.size());
        let cell = Rows { offset: self.first().layout().position(&index) * size, width: size, pitch: size, count: 1 };
        self.download(cell, std::slice::from_mut(&mut value))?;
        Ok(value)
    }

    /// A copy on the same device.
    pub fn try_clone(&self) -> Result<Self> {
        let components = self.components.iter().map(AnyGrid::try_clone).collect::<Result<_>>()?;
        Ok(Grid { components, element: PhantomData })
    }

    /// The length of each axis.
    pub fn shape(&self) -> [usize; RANK] {
        std::array::from_fn(|axis| self.first().layout().shape()[axis])
    }

    /// The device that holds the cells.
    pub fn device(&self) -> &Device {
        self.first().device()
    }

    /// All components have its layout and device.
    fn first(&self) -> &AnyGrid {
        &self.components[0]
    }

    fn cells_in(rows: Rows) -> usize {
        rows.width * rows.count / T::TYPE.size()
    }

    fn upload(&mut self, cells: &[T], rows: Rows) -> Result<()> {
        if let [only] = &mut self.components[..] {
            return only.upload(bytemuck::cast_slice(cells), rows);
        }
        let numbers: &[T::Component] = bytemuck::cast_slice(cells);
        self.components.iter_mut().enumerate().try_for_each(|(position, component)| {
            let own: Vec<T::Component> = numbers.iter().skip(position).step_by(T::COMPONENTS).copied().collect();
            component.upload(bytemuck::cast_slice(&own), rows)
        })
    }

    fn download(&self, rows: Rows, cells: &mut [T]) -> Result<()> {
        if let [only] = &self.components[..] {
            return only.download(rows, bytemuck::cast_slice_mut(cells));
        }
        let mut own = vec![T::Component::zeroed(); cells.len()];
        let numbers: &mut [T::Component] = bytemuck::cast_slice_mut(cells);
        for (position, component) in self.components.iter().enumerate() {
            component.download(rows, bytemuck::cast_slice_mut(&mut own))?;
            numbers.chunks_exact_mut(T::COMPONENTS).zip(&own).for_each(|(cell, &number)| cell[position] = number);
        }
        Ok(())
    }
}

impl<T: Element, const RANK: usize> fmt::Debug for Grid<T, RANK> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Grid<{}, {RANK}> of shape {:?} on {}", type_name::<T>(), self.shape(), self.device().name())
    }
}
