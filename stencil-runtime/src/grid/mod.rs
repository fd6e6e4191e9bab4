//! Arrays of cells on a device.

mod any;
#[cfg(feature = "ndarray")]
mod array;
mod element;
pub(crate) mod part;

pub(crate) use any::AnyGrid;
pub use element::Element;
pub(crate) use element::{CellType, cell_type};

use crate::device::Device;
use crate::error::{Error, Result};
use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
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
        Ok(Grid { components: AnyGrid::components(device, (T::TYPE, T::COMPONENTS), &shape)?, element: PhantomData })
    }

    /// A grid whose cells are what `cell` gives for their indices, asked in row-major order. Each rank of a
    /// distributed device asks only for its [`Grid::share`].
    pub fn from_fn(device: &Device, shape: [usize; RANK], mut cell: impl FnMut([usize; RANK]) -> T) -> Result<Self> {
        let mut grid = Self::zeros(device, shape)?;
        let share = grid.share();
        let mut index = share.clone().map(|range| range.start);
        let mut next_cell = || {
            let value = cell(index);
            for axis in (0..RANK).rev() {
                index[axis] += 1;
                if index[axis] < share[axis].end {
                    break;
                }
                index[axis] = share[axis].start;
            }
            value
        };
        let (mut values, mut digests) = (Vec::new(), Vec::new());
        let mut chunks = part::chunks(&part::whole(grid.first().layout().shape()), part::CHUNK_BYTES / size_of::<T>());
        let outcome = chunks.try_for_each(|chunk| {
            values.clear();
            values.resize_with(part::cell_count(&chunk), &mut next_cell);
            digests.extend(grid.first().digest(bytemuck::cast_slice(&values)));
            part::write(&mut grid.components, &chunk, bytemuck::cast_slice(&values))
        });
        device.agree(("from_fn", digests), outcome).map(|()| grid)
    }

    /// A grid with these cells, in row-major order.
    pub fn from_vec(device: &Device, shape: [usize; RANK], values: Vec<T>) -> Result<Self> {
        if shape.iter().fold(1, |count: usize, &n| count.saturating_mul(n)) != values.len() {
            return Err(Error::Shape(format!("{} values do not make a grid of shape {shape:?}", values.len())));
        }
        let mut grid = Self::zeros(device, shape)?;
        grid.write_part(shape.map(|length| 0..length), &values).map(|()| grid)
    }

    /// The cells, in row-major order.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        self.read_part(self.shape().map(|length| 0..length))
    }

    /// One cell. Boundary rules do not apply here.
    pub fn get(&self, index: [usize; RANK]) -> Result<T> {
        let shape = self.shape();
        if index.iter().zip(shape).any(|(&i, extent)| i >= extent) {
            return Err(Error::OutOfBounds(format!("the cell {index:?} is outside a grid of shape {shape:?}")));
        }
        Ok(self.read_part(index.map(|i| i..i + 1))?[0])
    }

    /// The cells of a box, in row-major order. Only they leave the device.
    ///
    /// ```
    /// # use stencil_runtime::{Device, Grid};
    /// let mut grid = Grid::from_fn(&Device::open("cpu")?, [3, 4], |[i, j]| (10 * i + j) as i32)?;
    /// grid.write_part([0..3, 2..3], &[7, 8, 9])?;
    /// assert_eq!(grid.read_part([1..3, 1..3])?, [11, 8, 21, 9]);
    /// # Ok::<(), stencil_runtime::Error>(())
    /// ```
    pub fn read_part(&self, part: [Range<usize>; RANK]) -> Result<Vec<T>> {
        let count = count_inside(&part, &self.shape())?;
        let values = bytemuck::try_zeroed_vec(count)
            .map_err(|()| Error::OutOfMemory(format!("the host has no memory for a copy of the cells {part:?}")));
        #[cfg(feature = "mpi")]
        if let Some(cluster) = self.device().cluster() {
            return cluster.read(&self.components, &part, values);
        }
        let mut values = values?;
        part::read(&self.components, &part, bytemuck::cast_slice_mut(&mut values)).map(|()| values)
    }

    /// Replaces the cells of a box by `values`, in row-major order. Only they go to the device.
    pub fn write_part(&mut self, part: [Range<usize>; RANK], values: &[T]) -> Result<()> {
        let count = count_inside(&part, &self.shape())?;
        if count != values.len() {
            return Err(Error::Shape(format!("{} values do not fill the {count} cells {part:?}", values.len())));
        }
        #[cfg(feature = "mpi")]
        if let Some(cluster) = self.device().clone().cluster() {
            return cluster.write(&mut self.components, &part, bytemuck::cast_slice(values));
        }
        part::write(&mut self.components, &part, bytemuck::cast_slice(values))
    }

    /// A copy on the same device.
    pub fn try_clone(&self) -> Result<Self> {
        let components = self.components.iter().map(AnyGrid::try_clone).collect::<Result<_>>();
        Ok(Grid { components: self.device().agree("try_clone", components)?, element: PhantomData })
    }

    /// The length of each axis.
    pub fn shape(&self) -> [usize; RANK] {
        std::array::from_fn(|axis| self.first().axis(axis).0)
    }

    /// The box of cells that this process holds: all, unless the device is distributed.
    pub fn share(&self) -> [Range<usize>; RANK] {
        std::array::from_fn(|axis| self.first().axis(axis).1)
    }

    /// The device that holds the cells.
    pub fn device(&self) -> &Device {
        self.first().device()
    }

    /// All components have its layout and device.
    fn first(&self) -> &AnyGrid {
        &self.components[0]
    }
}

/// The number of cells in `part`, once it is known to be a box inside a grid of `shape`.
fn count_inside(part: &part::Part, shape: &[usize]) -> Result<usize> {
    match part.iter().zip(shape).all(|(range, &length)| range.start <= range.end && range.end <= length) {
        true => Ok(part::cell_count(part)),
        false => Err(Error::OutOfBounds(format!("the cells {part:?} are not a box inside a grid of shape {shape:?}"))),
    }
}

impl<T: Element, const RANK: usize> fmt::Debug for Grid<T, RANK> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Grid<{}, {RANK}> of shape {:?} on {}", type_name::<T>(), self.shape(), self.device().name())
    }
}
