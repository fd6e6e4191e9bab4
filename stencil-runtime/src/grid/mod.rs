//! Arrays of cells on a device.

#[cfg(feature = "ndarray")]
mod array;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
pub(crate) mod element;
pub(crate) mod points;
pub(crate) mod real;

pub use element::Element;
pub(crate) use element::{CellType, cell_type};

use crate::device::{AnyGrid, Device, part};
use crate::error::{Error, Result};
use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use stencil_ir::{Cells, MAX_RANK, Point};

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

    /// A grid of zeros with this one's shape, on its device.
    pub fn zeros_like(&self) -> Result<Self> {
        Self::zeros(self.device(), self.shape())
    }

    /// A grid whose cells are what `cell` gives for their indices, asked in row-major order. Each rank of a
    /// distributed device asks only for its [`Grid::share`].
    pub fn from_fn(device: &Device, shape: [usize; RANK], mut cell: impl FnMut([usize; RANK]) -> T) -> Result<Self> {
        let mut grid = Self::zeros(device, shape)?;
        let (mut values, mut digests, mut chunks) =
            (Vec::new(), Vec::new(), grid.first().layout().cells().chunks(part::CHUNK_BYTES / size_of::<T>()));
        let origin = grid.first().cells().start;
        let outcome = chunks.try_for_each(|chunk| {
            values.clear();
            let index =
                |point: Point| std::array::from_fn(|axis| (origin[axis] + point[axis + MAX_RANK - RANK]) as usize);
            chunk.padded().points().for_each(|point| values.push(cell(index(point))));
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
        let cells = inside(&part, &self.shape())?;
        let mut values: Option<Vec<T>> = bytemuck::try_zeroed_vec(cells.count()).ok();
        let too_large = || Error::OutOfMemory(format!("the host has no memory for a copy of the cells {part:?}"));
        let zeros = values.as_deref_mut().map(bytemuck::cast_slice_mut).ok_or_else(too_large);
        match self.device().ranks() {
            Some(ranks) => ranks.read(&self.components, &cells, zeros)?,
            None => part::read(&self.components, &cells, zeros?)?,
        }
        Ok(values.unwrap_or_default())
    }

    /// Replaces the cells of a box by `values`, in row-major order. Only they go to the device.
    pub fn write_part(&mut self, part: [Range<usize>; RANK], values: &[T]) -> Result<()> {
        let cells = inside(&part, &self.shape())?;
        if cells.count() != values.len() {
            let (given, wanted) = (values.len(), cells.count());
            return Err(Error::Shape(format!("{given} values do not fill the {wanted} cells {part:?}")));
        }
        match self.device().clone().ranks() {
            Some(ranks) => ranks.write(&mut self.components, &cells, bytemuck::cast_slice(values)),
            None => part::write(&mut self.components, &cells, bytemuck::cast_slice(values)),
        }
    }

    /// A copy on the same device.
    pub fn try_clone(&self) -> Result<Self> {
        let components = self.components.iter().map(AnyGrid::try_clone).collect::<Result<_>>();
        Ok(Grid { components: self.device().agree("try_clone", components)?, element: PhantomData })
    }

    /// The length of each axis.
    pub fn shape(&self) -> [usize; RANK] {
        std::array::from_fn(|axis| self.first().shape()[axis])
    }

    /// The box of cells that this process holds: all, unless the device is distributed.
    pub fn share(&self) -> [Range<usize>; RANK] {
        let Cells { start, end, .. } = self.first().cells();
        std::array::from_fn(|axis| start[axis] as usize..end[axis] as usize)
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

/// `part`, once it is known to be a box inside a grid of `shape`.
fn inside(part: &[Range<usize>], shape: &[usize]) -> Result<Cells> {
    match part.iter().zip(shape).all(|(range, &length)| range.start <= range.end && range.end <= length) {
        true => Ok(part.iter().map(|range| range.start as i64..range.end as i64).collect()),
        false => Err(Error::OutOfBounds(format!("the cells {part:?} are not a box inside a grid of shape {shape:?}"))),
    }
}

impl<T: Element, const RANK: usize> fmt::Debug for Grid<T, RANK> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Grid<{}, {RANK}> of shape {:?} on {}", type_name::<T>(), self.shape(), self.device().name())
    }
}
