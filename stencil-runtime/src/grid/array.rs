//! Grids from and to `ndarray`.

use super::{Element, Grid};
use crate::device::Device;
use crate::error::{Error, Result};
use ndarray::{Array, AsArray, Dim, Dimension, IntoDimension};

impl<T: Element, const RANK: usize> Grid<T, RANK> {
    /// A copy of an `ndarray` array or view, of any strides. A dynamic one must have `RANK` axes.
    ///
    /// ```
    /// use stencil_runtime::ndarray::{array, s};
    /// use stencil_runtime::{Device, Grid};
    ///
    /// let data = array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]];
    /// let grid: Grid<f64, 2> = Grid::from_array(&Device::open("cpu")?, data.slice(s![..;-1, ..;2]))?;
    /// assert_eq!(grid.to_array()?, array![[4.0, 6.0], [1.0, 3.0]]);
    /// # Ok::<(), stencil_runtime::Error>(())
    /// ```
    pub fn from_array<'a, D: Dimension>(device: &Device, array: impl AsArray<'a, T, D>) -> Result<Self> {
        let view = array.into();
        let shape = view.shape().try_into().map_err(|_| {
            Error::Shape(format!("an array of shape {:?} does not make a grid of rank {RANK}", view.shape()))
        })?;
        match view.as_slice() {
            Some(cells) => {
                let mut grid = Self::zeros(device, shape)?;
                grid.write_part(shape.map(|length| 0..length), cells).map(|()| grid)
            }
            None => {
                let view = view.into_dyn();
                Self::from_fn(device, shape, |index| view[index.as_slice()])
            }
        }
    }

    /// The cells, as a row-major `ndarray` array.
    pub fn to_array(&self) -> Result<Array<T, Dim<[usize; RANK]>>>
    where
        [usize; RANK]: IntoDimension<Dim = Dim<[usize; RANK]>>,
        Dim<[usize; RANK]>: Dimension,
    {
        Ok(Array::from_shape_vec(self.shape(), self.to_vec()?).expect("a grid's shape can be addressed"))
    }
}
