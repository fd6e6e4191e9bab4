//! Positions between the cells of a grid.

use super::Grid;
use crate::device::{AnyGrid, Device};
use crate::error::{Error, Result};
use std::fmt;
use stencil_ir::{MAX_RANK, Value};

/// Positions, in cells, at which programs interpolate grids of `RANK` axes or spread onto them.
///
/// ```
/// use stencil_runtime::{Device, Points};
///
/// let receivers = Points::from_vec(&Device::open("cpu")?, vec![[3.5, 7.25], [0.0, 1.0]])?;
/// assert_eq!(receivers.len(), 2);
/// # Ok::<(), stencil_runtime::Error>(())
/// ```
pub struct Points<const RANK: usize> {
    /// The coordinates along each axis.
    pub(crate) lines: Vec<AnyGrid>,
    /// The least and the greatest coordinate along each axis.
    bounds: [[f64; 2]; RANK],
    /// By which the engine knows them.
    serial: i64,
    device: Device,
}

impl<const RANK: usize> Points<RANK> {
    /// These positions, which must be finite. A segment checks them against the grids that it uses them on, and
    /// their boundary rules.
    pub fn from_vec(device: &Device, positions: Vec<[f64; RANK]>) -> Result<Self> {
        const { assert!(1 <= RANK && RANK <= MAX_RANK, "a position has 1 to 4 coordinates") };
        if let Some(point) = positions.iter().position(|position| !position.iter().all(|x| x.is_finite())) {
            return Err(Error::Argument(format!("point {point} is at {:?}, which is not finite", positions[point])));
        }
        let bounds = std::array::from_fn(|axis| {
            let widen = |[least, greatest]: [f64; 2], at: &[f64; RANK]| [least.min(at[axis]), greatest.max(at[axis])];
            positions.iter().fold([f64::INFINITY, f64::NEG_INFINITY], widen)
        });
        let lines = Grid::from_vec(&device.replicated(), [positions.len()], positions.clone())?.components;
        let serial = device.next_serial();
        device.engine().keep_points(serial, positions.into_flattened(), RANK);
        Ok(Points { lines, bounds, serial, device: device.clone() })
    }

    /// The number of points.
    pub fn len(&self) -> usize {
        self.lines[0].layout().cell_count()
    }

    /// Whether there are no points.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The device that holds the positions.
    pub fn device(&self) -> &Device {
        &self.device
    }
}

impl<const RANK: usize> Drop for Points<RANK> {
    fn drop(&mut self) {
        self.device.engine().forget_points(self.serial);
    }
}

impl<const RANK: usize> fmt::Debug for Points<RANK> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Points<{RANK}> of length {} on {}", self.len(), self.device().name())
    }
}

/// One of the `2 * RANK + 1` host values of `points`: each axis's bounds, then their serial number.
pub fn point_value<const RANK: usize>(points: &Points<RANK>, position: usize) -> Value {
    points.bounds.as_flattened().get(position).map_or(Value::I64(points.serial), |&bound| Value::F64(bound))
}
