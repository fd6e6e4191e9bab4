//! NumPy's files.

use super::{assert_unreadable, sample};
use std::fs;
use stencil_runtime::{Device, Element, Grid, Result};
use stencil_tests::devices;
use tempfile::NamedTempFile;

fn load<T: Element, const RANK: usize>(name: &str) -> Result<Vec<T>> {
    Grid::<T, RANK>::load_npy(&Device::open("cpu")?, sample(name))?.to_vec()
}

/// What `cell` gives for the number of each cell of a sample.
fn each<T>(cell: impl Fn(u8) -> T) -> Vec<T> {
    (0..24).map(cell).collect()
}

/// A file with this header's text, and then `numbers`.
fn file_with(text: &str, numbers: &[u8]) -> NamedTempFile {
    let (file, length) = (NamedTempFile::new().unwrap(), (text.len() as u16).to_le_bytes());
    fs::write(&file, [b"\x93NUMPY\x01\x00", &length[..], text.as_bytes(), numbers].concat()).unwrap();
    file
}

#[test]
fn every_order_format_and_narrower_type_gives_the_same_grid() -> Result<()> {
    let expected = each(|n| f64::from(n) - 5.0);
    for device in devices() {
        for name in ["f8", "fortran", "big_endian", "format_2", "format_3", "f4", "f2", "i1", "fortran_big_i2", "i4"] {
            let path = sample(&format!("{name}.npy"));
            let grid = Grid::<f64, 3>::load_npy(&device, &path)?;
            assert_eq!((grid.shape(), grid.to_vec()?), ([2, 3, 4], expected.clone()), "{name} on {device:?}");
            let cells = Grid::<[[f64; 4]; 3], 1>::load_npy(&device, &path)?.to_vec()?;
            assert_eq!(cells.as_flattened().as_flattened(), expected, "{name} as arrays on {device:?}");
        }
    }
    assert_eq!(load::<i32, 3>("i1.npy")?, each(|n| i32::from(n) - 5));
    assert_eq!(load::<f32, 3>("u1.npy")?, each(|n| f32::from(11 * n)));
    assert_eq!(load::<u8, 3>("bool.npy")?, each(|n| n % 2));
    assert_eq!(load::<f32, 1>("f2_extremes.npy")?, [65504.0, 1.0 / 16_777_216.0, 0.333_251_95, f32::NEG_INFINITY]);
    assert_eq!(load::<f64, 2>("empty.npy")?, []);
    Ok(())
}

#[test]
fn what_is_saved_is_byte_for_byte_what_numpy_saves() -> Result<()> {
    fn resave<T: Element, const RANK: usize>(name: &str) -> Result<()> {
        let copy = NamedTempFile::new().unwrap();
        for device in devices() {
            Grid::<T, RANK>::load_npy(&device, sample(name))?.save_npy(&copy)?;
            assert!(fs::read(&copy).unwrap() == fs::read(sample(name)).unwrap(), "{name} on {device:?}");
        }
        Ok(())
    }
    resave::<f64, 3>("f8.npy")?;
    resave::<[f32; 4], 2>("f4.npy")?;
    resave::<[[i32; 4]; 3], 1>("i4.npy")?;
    resave::<u8, 3>("u1.npy")?;
    resave::<i64, 1>("i8.npy")?;
    resave::<f64, 2>("empty.npy")
}

#[test]
fn files_of_several_chunks_are_read_and_written_in_either_order() -> Result<()> {
    let (device, [rows, columns]) = (Device::open("cpu")?, [701_i64, 1003]);
    let by_columns: Vec<u8> = (0..rows * columns).flat_map(|n| (n % rows * columns + n / rows).to_le_bytes()).collect();
    let file = file_with("{'descr': '<i8', 'fortran_order': True, 'shape': (701, 1003), }", &by_columns);
    Grid::<i64, 2>::load_npy(&device, &file)?.save_npy(&file)?;
    assert!(Grid::<i64, 2>::load_npy(&device, &file)?.to_vec()?.into_iter().eq(0..rows * columns));
    Ok(())
}

#[test]
fn a_file_that_does_not_suit_the_grid_names_the_cause() {
    assert_unreadable(load::<f64, 2>("f8.npy"), &["f8.npy", "rank 3", "[2, 3, 4]", "`Grid<f64, 2>`"]);
    assert_unreadable(load::<[f64; 3], 2>("f8.npy"), &["needs the shape [_, _, 3]"]);
    assert_unreadable(load::<f32, 3>("f8.npy"), &["float64", "`f32` cannot hold", "load it as `f64`"]);
    assert_unreadable(load::<f32, 3>("i4.npy"), &["int32", "astype('float32')"]);
    assert_unreadable(load::<f64, 1>("i8.npy"), &["int64", "load it as `i64`"]);
    assert_unreadable(load::<u32, 3>("i1.npy"), &["int8", "`u32` cannot hold"]);
    assert_unreadable(load::<i64, 3>("f2.npy"), &["float16", "`i64` cannot hold"]);
    assert_unreadable(load::<f64, 1>("complex.npy"), &["complex numbers"]);
    assert_unreadable(load::<f64, 1>("records.npy"), &["named fields"]);
    assert_unreadable(load::<f64, 1>("archive.npz"), &["zip archive"]);
    assert_unreadable(load::<f64, 1>("grey.png"), &["no .npy file"]);
    assert_unreadable(load::<f64, 1>("missing.npy"), &["missing.npy"]);
}

#[test]
fn a_truncated_file_or_a_boasting_header_takes_no_memory() -> Result<()> {
    let (device, file) = (Device::open("cpu")?, NamedTempFile::new().unwrap());
    let whole = fs::read(sample("f8.npy")).unwrap();
    for length in 6..whole.len() {
        fs::write(&file, &whole[..length]).unwrap();
        assert_unreadable(Grid::<f64, 3>::load_npy(&device, &file), &["truncated"]);
    }
    let huge = format!("{0}, {0}, {0}", u64::MAX);
    for (shape, cause) in
        [("50000, 50000, 50000", "1000000000000000 bytes"), (&huge, "only 8"), ("1, -1, 1", "`shape`")]
    {
        let file = file_with(&format!("{{'descr': '<f8', 'fortran_order': False, 'shape': ({shape}), }}"), &[0; 8]);
        assert_unreadable(Grid::<f64, 3>::load_npy(&device, &file), &[cause]);
    }
    assert_eq!(device.peak_memory(), 0);
    Ok(())
}
