//! Cells go into a grid and come out again.

use std::array::from_fn;
use std::fmt::Debug;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;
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

/// The width and the pixels of a picture, which has `N` bytes for each.
fn load<const N: usize>(path: &Path) -> (u32, Vec<[u8; N]>) {
    let mut reader = png::Decoder::new(BufReader::new(File::open(path).unwrap())).read_info().unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    let frame = reader.next_frame(&mut bytes).unwrap();
    assert_eq!(frame.color_type.samples(), N);
    (frame.width, bytes.as_chunks().0.to_vec())
}

#[test]
fn bytes_are_pixels_as_they_are() -> Result<()> {
    let (device, folder) = (Device::open("cpu")?, tempfile::tempdir().unwrap());
    let path = folder.path().join("grid.png");
    Grid::from_vec(&device, [1, 2], vec![7_u8, 9])?.save_png(&path)?;
    assert_eq!(load(&path), (2, vec![[7], [9]]));
    Grid::from_vec(&device, [1, 2], vec![[1_u8, 2, 3], [4, 5, 6]])?.save_png(&path)?;
    assert_eq!(load(&path), (2, vec![[1, 2, 3], [4, 5, 6]]));
    Grid::from_vec(&device, [1, 1], vec![[1_u8, 2, 3, 4]])?.save_png(&path)?;
    assert_eq!(load(&path), (1, vec![[1, 2, 3, 4]]));
    let error = Grid::<[f32; 3], 2>::zeros(&device, [1, 1])?.save_png(&path).unwrap_err();
    assert!(matches!(&error, Error::Shape(text) if text.contains("[f32; 3]")), "{error}");
    Ok(())
}

#[test]
fn a_picture_runs_from_the_least_finite_cell_to_the_greatest() -> Result<()> {
    const PURPLE: [u8; 3] = [68, 1, 84];
    const YELLOW: [u8; 3] = [253, 231, 37];
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("grid.png");
    for device in devices() {
        let cells = vec![f64::MIN, f64::MAX, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0];
        Grid::from_vec(&device, [2, 3], cells)?.save_png(&path)?;
        let (width, pixels) = load(&path);
        assert_eq!((width, &pixels[..5]), (3, &[PURPLE, YELLOW, [0; 3], YELLOW, PURPLE][..]));
        assert!(!pixels[..5].contains(&pixels[5]));

        Grid::from_vec(&device, [2, 1], vec![7, 7])?.save_png(&path)?;
        assert_eq!(load(&path), (1, vec![PURPLE; 2]));
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1, "a draft was left behind");
    Ok(())
}

#[test]
fn a_picture_that_cannot_be_written_leaves_nothing() -> Result<()> {
    let (device, folder) = (Device::open("cpu")?, tempfile::tempdir().unwrap());
    let error = Grid::<f32, 2>::zeros(&device, [0, 4])?.save_png(folder.path().join("empty.png")).unwrap_err();
    assert!(matches!(error, Error::Shape(_)), "{error}");
    let error = Grid::<f32, 2>::zeros(&device, [4, 4])?.save_png(folder.path().join("no/such.png")).unwrap_err();
    assert!(matches!(error, Error::Io { .. }) && error.to_string().contains("such.png"), "{error}");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    Ok(())
}
