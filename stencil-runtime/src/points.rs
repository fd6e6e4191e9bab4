//! Positions between the cells of a grid.

use crate::device::Device;
use crate::error::{Error, Result};
use crate::grid::{AnyGrid, Grid};
use std::collections::HashMap;
use std::fmt;
use stencil_compiler::graph::MAX_RANK;
use stencil_compiler::number::Value;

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
    /// The coordinates along each axis, then the layers.
    pub(crate) lines: Vec<AnyGrid>,
    /// The least and the greatest coordinate along each axis.
    bounds: [[f64; 2]; RANK],
    layer_count: usize,
    device: Device,
}

impl<const RANK: usize> Points<RANK> {
    /// These positions, which must be finite. A segment checks them against the grids that it uses them on.
    pub fn from_vec(device: &Device, positions: Vec<[f64; RANK]>) -> Result<Self> {
        const { assert!(1 <= RANK && RANK <= MAX_RANK, "a position has 1 to 4 coordinates") };
        if let Some(point) = positions.iter().position(|position| !position.iter().all(|x| x.is_finite())) {
            return Err(Error::Argument(format!("point {point} is at {:?}, which is not finite", positions[point])));
        }
        let bounds = std::array::from_fn(|axis| {
            let widen = |[least, greatest]: [f64; 2], at: &[f64; RANK]| [least.min(at[axis]), greatest.max(at[axis])];
            positions.iter().fold([f64::INFINITY, f64::NEG_INFINITY], widen)
        });
        let (shape, (layers, layer_count)) = ([positions.len()], layers(&positions));
        let everywhere = &device.replicated();
        let mut lines = Grid::from_vec(everywhere, shape, positions)?.components;
        lines.extend(Grid::from_vec(everywhere, shape, layers)?.components);
        Ok(Points { lines, bounds, layer_count, device: device.clone() })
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

impl<const RANK: usize> fmt::Debug for Points<RANK> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Points<{RANK}> of length {} on {}", self.len(), self.device().name())
    }
}

/// One of the `2 * RANK + 1` host values of `points`: each axis's bounds, then the number of layers.
pub fn point_value<const RANK: usize>(points: &Points<RANK>, position: usize) -> Value {
    points.bounds.as_flattened().get(position).map_or(Value::I64(points.layer_count as i64), |&bound| Value::F64(bound))
}

/// The layer of each point, and how many there are. The cells of two points of one layer are at
/// least three apart along some axis, so the two may be spread at once however they are shifted.
fn layers<const RANK: usize>(positions: &[[f64; RANK]]) -> (Vec<i64>, usize) {
    let mut points_in: HashMap<[i64; RANK], usize> = HashMap::new();
    let mut numbers: HashMap<(usize, [i64; RANK]), i64> = HashMap::new();
    let layer = |position: &[f64; RANK]| {
        let cell = position.map(|x| x.floor() as i64);
        let place = *points_in.entry(cell).and_modify(|count| *count += 1).or_insert(1);
        let next = numbers.len() as i64;
        *numbers.entry((place, cell.map(|index| index.rem_euclid(3)))).or_insert(next)
    };
    (positions.iter().map(layer).collect(), numbers.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn points_of_one_layer_are_more_than_two_cells_apart() {
        let positions: Vec<[f64; 2]> =
            (0..400).map(|n| [f64::from(n * 37 % 101) / 8.0 - 3.0, f64::from(n * 53 % 89) / 8.0 - 3.0]).collect();
        let (layers, count) = layers(&positions);
        assert!(count < 100 && (0..count as i64).all(|layer| layers.contains(&layer)), "{count} layers");
        for (a, b) in (0..400).flat_map(|a| (0..a).map(move |b| (a, b))).filter(|&(a, b)| layers[a] == layers[b]) {
            assert!((0..2).any(|axis| (positions[a][axis] - positions[b][axis]).abs() > 2.0), "points {a} and {b}");
        }
    }
}
