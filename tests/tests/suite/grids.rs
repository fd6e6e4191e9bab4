//! Cells go into a grid and come out again.

use std::array::from_fn;
use std::fmt::Debug;
use stencil_runtime::ndarray::{Array2, Axis, ShapeBuilder, Slice};
use stencil_runtime::{Device, Element, Error, Grid, Points, Result};
use stencil_tests::devices;

fn round_trip<const RANK: usize>(device: &Device, shape: [usize; RANK]) -> Result<()> {
    let flat = |index: [usize; RANK]| index.iter().zip(shape).fold(0, |flat, (i, extent)| flat * extent + i) as i32;
    let counted: Vec<i32> = (0..shape.iter().product::<usize>() as i32).collect();
    let grid = Grid::from_fn(device, shape, flat)?;
    assert_eq!(grid.shape(), shape);
    assert!(grid.to_vec()? == counted, "{grid:?}");
    assert!(grid.try_clone()?.to_vec()? == counted, "a clone of {grid:?}");
    if let Some(&last) = counted.last() {
        assert_eq!(grid.get(shape.map(|extent| extent - 1))?, last, "{grid:?}");
    }

    let halves: Vec<f64> = counted.iter().map(|&n| f64::from(n) / 2.0).collect();
    assert!(Grid::from_vec(device, shape, halves.clone())?.to_vec()? == halves, "{shape:?} on {device:?}");
    assert!(Grid::<f32, RANK>::zeros(device, shape)?.to_vec()? == vec![0.0; counted.len()], "{shape:?} on {device:?}");
    Ok(())
}

#[test]
fn odd_and_empty_shapes_survive_a_round_trip() -> Result<()> {
    for device in devices() {
        [[0], [1], [33]].into_iter().try_for_each(|shape| round_trip(&device, shape))?;
        [[0, 5], [5, 0], [1, 1], [7, 32], [3, 65]].into_iter().try_for_each(|shape| round_trip(&device, shape))?;
        [[2, 0, 3], [3, 5, 7]].into_iter().try_for_each(|shape| round_trip(&device, shape))?;
        round_trip(&device, [2, 3, 1, 17])?;
    }
    Ok(())
}

#[test]
fn grids_larger_than_one_transfer_survive_a_round_trip() -> Result<()> {
    for device in devices() {
        round_trip(&device, [2, 530_001])?;
        round_trip(&device, [1100, 1001])?;
    }
    Ok(())
}

fn cells_survive<T: Element + PartialEq + Debug>(shape: [usize; 2], cell: impl Fn(usize) -> T) -> Result<()> {
    let cells: Vec<T> = (0..shape[0] * shape[1]).map(&cell).collect();
    for device in devices() {
        let grid = Grid::from_fn(&device, shape, |[i, j]| cell(i * shape[1] + j))?;
        assert!(grid.try_clone()?.to_vec()? == cells, "{grid:?}");
        assert_eq!(Grid::from_vec(&device, shape, cells.clone())?.get([1, 2])?, cells[shape[1] + 2], "{grid:?}");
    }
    Ok(())
}

#[test]
fn every_type_of_cell_survives_a_round_trip() -> Result<()> {
    cells_survive([3, 131], |n| n as u8)?;
    cells_survive([3, 67], |n| 300 * n as u16)?;
    cells_survive([3, 5], |n| u32::MAX - n as u32)?;
    cells_survive([3, 5], |n| i64::MIN + n as i64)?;
    cells_survive([3, 5], |n| -> [[u8; 3]; 2] { from_fn(|a| from_fn(|b| (6 * n + 3 * a + b) as u8)) })?;
    cells_survive([2, 270_001], |n| [n as f64, -(n as f64)])
}

#[test]
fn points_must_be_finite() -> Result<()> {
    for device in devices() {
        let points = Points::from_vec(&device, vec![[0.5, -1e300], [0.5, 2.0]])?;
        assert_eq!((points.len(), points.device()), (2, &device));
        assert!(Points::<3>::from_vec(&device, Vec::new())?.is_empty());
        for bad in [f64::NAN, f64::INFINITY] {
            let error = Points::from_vec(&device, vec![[0.0, 0.0], [1.0, bad]]).unwrap_err();
            assert!(matches!(&error, Error::Argument(text) if text.starts_with("point 1 is at [1.0, ")), "{error}");
        }
    }
    Ok(())
}

#[test]
fn a_cell_outside_the_grid_is_an_error() -> Result<()> {
    let error = Grid::<f32, 2>::zeros(&Device::open("cpu")?, [2, 3])?.get([0, 3]).unwrap_err();
    assert!(matches!(error, Error::OutOfBounds(_)));
    assert_eq!(error.to_string(), "the cell [0, 3] is outside a grid of shape [2, 3]");
    Ok(())
}

#[test]
fn too_few_values_are_an_error() -> Result<()> {
    let error = Grid::from_vec(&Device::open("cpu")?, [2, 3], vec![0.0_f32; 5]).unwrap_err();
    assert!(matches!(error, Error::Shape(_)));
    assert_eq!(error.to_string(), "5 values do not make a grid of shape [2, 3]");
    Ok(())
}

#[test]
fn impossible_shapes_are_errors() {
    for device in devices() {
        for shape in [[usize::MAX, 2], [2, usize::MAX], [1 << 32, 1 << 32]] {
            assert!(matches!(Grid::<f64, 2>::zeros(&device, shape), Err(Error::Shape(_))), "{shape:?}");
        }
        let error = Grid::<f64, 2>::zeros(&device, [1 << 29, 1 << 29]).unwrap_err();
        assert!(matches!(error, Error::OutOfMemory(_)), "{error}");
        assert_eq!(device.memory_in_use(), 0);
    }
}

#[test]
fn parts_of_a_grid_are_read_and_written_alone() -> Result<()> {
    let cell = |[i, j, k]: [usize; 3]| [(100 * i + 10 * j + k) as u16, k as u16];
    let parts = [[0..4, 0..5, 0..6], [1..3, 0..5, 0..6], [0..4, 2..3, 0..6], [0..4, 0..5, 5..6], [1..4, 1..3, 2..5]];
    for device in devices() {
        for part in parts.iter().chain(&[[2..2, 0..5, 0..6], [0..4, 0..5, 6..6]]) {
            let is_inside = |index: [usize; 3]| index.iter().zip(part).all(|(i, range)| range.contains(i));
            let indices = (0..120).map(|n| [n / 30, n / 6 % 5, n % 6]);
            let cells = Grid::from_fn(&device, [4, 5, 6], cell)?.read_part(part.clone())?;
            assert_eq!(cells, indices.clone().filter(|&index| is_inside(index)).map(cell).collect::<Vec<_>>());

            let mut grid = Grid::zeros(&device, [4, 5, 6])?;
            grid.write_part(part.clone(), &cells)?;
            let expected: Vec<_> = indices.map(|index| if is_inside(index) { cell(index) } else { [0; 2] }).collect();
            assert_eq!(grid.to_vec()?, expected, "{part:?} on {device:?}");
        }
    }
    Ok(())
}

#[test]
fn a_part_must_be_inside_and_be_filled() -> Result<()> {
    let mut grid = Grid::<f32, 2>::zeros(&Device::open("cpu")?, [2, 3])?;
    let error = grid.read_part([0..2, 1..4]).unwrap_err();
    assert_eq!(error.to_string(), "the cells [0..2, 1..4] are not a box inside a grid of shape [2, 3]");
    assert!(matches!(grid.write_part([0..2, std::ops::Range { start: 2, end: 1 }], &[]), Err(Error::OutOfBounds(_))));
    assert!(matches!(grid.write_part([0..2, 0..2], &[1.0; 3]), Err(Error::Shape(_))));
    assert_eq!(grid.to_vec()?, [0.0; 6]);
    Ok(())
}

#[test]
fn views_of_any_layout_give_their_row_major_copy() -> Result<()> {
    let rows = Array2::from_shape_fn([4, 6], |(i, j)| (10 * i + j) as f64);
    let columns = Array2::from_shape_fn([4, 6].f(), |(i, j)| (10 * i + j) as f64);
    let [strided, reversed] = [2, -1].map(|step| rows.slice_each_axis(|_| Slice::new(1, None, step)));
    let (line, empty) = (rows.row(1), rows.slice_axis(Axis(0), Slice::from(..0)));
    for device in devices() {
        for view in [rows.view(), columns.view(), rows.t(), strided, reversed, line.broadcast([3, 6]).unwrap(), empty] {
            let grid: Grid<f64, 2> = Grid::from_array(&device, view)?;
            assert_eq!(grid.to_vec()?, view.iter().copied().collect::<Vec<_>>(), "{view:?}");
            assert_eq!(grid.to_array()?, view);
        }
        assert_eq!(Grid::<f64, 2>::from_array(&device, &columns.clone().into_dyn())?.to_array()?, rows);
        assert!(matches!(Grid::<f64, 3>::from_array(&device, &rows), Err(Error::Shape(_))));
    }
    Ok(())
}
