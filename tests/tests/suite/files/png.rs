//! Pictures.

use super::{assert_unreadable, sample};
use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;
use stencil_runtime::{Device, Element, Error, Grid, Result};
use stencil_tests::devices;

fn pixels<T: Element>(name: &str) -> Result<Vec<T>> {
    let grid = Grid::load_png(&Device::open("cpu")?, sample(name))?;
    assert_eq!(grid.shape(), [5, 9], "{name}");
    grid.to_vec()
}

/// What `pixel` gives for the number of each pixel of a sample.
fn each<T>(pixel: impl Fn(u8) -> T) -> Vec<T> {
    (0..45).map(pixel).collect()
}

#[test]
fn every_kind_of_picture_loads() -> Result<()> {
    let colour = |n: u8| [5 * n, 255 - n, n % 2 * 200];
    let with_alpha = |n: u8| [5 * n, 255 - n, n % 2 * 200, 3 * n];
    assert_eq!(pixels::<u8>("grey.png")?, each(|n| 5 * n));
    assert_eq!(pixels::<u8>("grey_2_bits.png")?, each(|n| n % 4 * 85));
    assert_eq!(pixels::<u16>("grey_16_bits.png")?, each(|n| 1001 * u16::from(n)));
    assert_eq!(pixels::<[u8; 2]>("grey_alpha.png")?, each(|n| [5 * n, 3 * n]));
    for name in ["rgb.png", "palette.png", "interlaced.png"] {
        assert_eq!(pixels::<[u8; 3]>(name)?, each(colour), "{name}");
    }
    for name in ["rgba.png", "palette_alpha.png", "rgba_16_bits.png"] {
        assert_eq!(pixels::<[u8; 4]>(name)?, each(with_alpha), "{name}");
    }
    Ok(())
}

#[test]
fn the_cells_choose_the_channels_and_the_scale() -> Result<()> {
    assert_eq!(pixels::<[u8; 4]>("grey.png")?, each(|n| [5 * n, 5 * n, 5 * n, 255]));
    assert_eq!(pixels::<u16>("grey.png")?, each(|n| 5 * 257 * u16::from(n)));
    assert_eq!(pixels::<f64>("grey_16_bits.png")?, each(|n| 1001.0 * f64::from(n) / 65535.0));
    assert_eq!(pixels::<[f32; 3]>("rgba.png")?[0], [0.0, 1.0, 0.0]);
    // Pillow's greys for these colours.
    assert_eq!(pixels::<u8>("rgba.png")?[..4], [150, 173, 152, 175]);
    assert_unreadable(pixels::<i32>("grey.png"), &["not `i32`"]);
    Ok(())
}

#[test]
fn a_file_that_is_no_whole_picture_is_an_error() -> Result<()> {
    assert_unreadable(pixels::<u8>("f8.npy"), &["f8.npy", "no PNG file"]);
    let (whole, file) = (fs::read(sample("rgb.png")).unwrap(), tempfile::NamedTempFile::new().unwrap());
    for length in [0, 20, whole.len() / 2] {
        fs::write(&file, &whole[..length]).unwrap();
        assert_unreadable(Grid::<u8, 2>::load_png(&Device::open("cpu")?, &file), &["cut short"]);
    }
    Ok(())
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
    let error = Grid::<[i32; 3], 2>::zeros(&device, [1, 1])?.save_png(&path).unwrap_err();
    assert!(error.to_string().contains("not `[i32; 3]`"), "{error}");
    Ok(())
}

#[test]
fn a_picture_loads_as_the_cells_that_it_was_saved_from() -> Result<()> {
    fn check<T: Element + PartialEq + std::fmt::Debug>(cell: impl Fn(u16) -> T) -> Result<()> {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cells = [0, 1, 255, 256, 40_000, u16::MAX].map(cell);
        for device in devices() {
            Grid::from_vec(&device, [2, 3], cells.to_vec())?.save_png(&file)?;
            assert_eq!(Grid::<T, 2>::load_png(&device, &file)?.to_vec()?, cells);
        }
        Ok(())
    }
    let share = |n: u16| f64::from(n) / 65_535.0;
    check(|n| n)?;
    check(|n| [n, !n])?;
    check(|n| [n, 7, !n])?;
    check(|n| [[n, 7], [!n, n / 3]])?;
    check(|n| [n as u8, (n >> 8) as u8])?;
    check(|n| [n, !n].map(share))?;
    check(|n| [n, 7, !n].map(|n| share(n) as f32))?;
    check(|n| [n, 7, !n, n / 3].map(share))
}

#[test]
fn three_floats_are_red_green_and_blue_from_zero_to_one() -> Result<()> {
    let (device, file) = (Device::open("cpu")?, tempfile::NamedTempFile::new().unwrap());
    Grid::from_vec(&device, [1, 2], vec![[1.0, 0.2, 0.0], [7.0, -1.0, f32::NAN]])?.save_png(&file)?;
    assert_eq!(Grid::<[u8; 4], 2>::load_png(&device, &file)?.to_vec()?, [[255, 51, 0, 255], [255, 0, 0, 255]]);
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
    assert!(error.to_string().contains("the grid has [0, 4]"), "{error}");
    let error = Grid::<f32, 2>::zeros(&device, [4, 4])?.save_png(folder.path().join("no/such.png")).unwrap_err();
    assert!(matches!(error, Error::Write { .. }) && error.to_string().contains("such.png"), "{error}");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    Ok(())
}
