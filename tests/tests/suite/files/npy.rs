//! NumPy's files.

use super::{assert_unreadable, sample};
use std::fs;
use stencil_runtime::{Complex, Device, Element, Grid, Result};
use stencil_tests::{devices, float_bits};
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
    assert!(load::<f64, 2>("empty.npy")?.is_empty());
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

/// Loads a line of numbers of NumPy's type `descr`.
fn converted<T: Element, const SIZE: usize>(descr: &str, numbers: &[[u8; SIZE]]) -> Result<Vec<T>> {
    let text = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({},), }}", numbers.len());
    Grid::<T, 1>::load_npy(&Device::open("cpu")?, file_with(&text, numbers.as_flattened()))?.to_vec()
}

#[test]
fn small_whole_numbers_load_from_every_type_into_every_grid() -> Result<()> {
    fn check<T: Element + From<u8> + PartialEq + std::fmt::Debug>() -> Result<()> {
        let numbers = [0_u8, 1, 5, 127];
        let loaded = [
            converted::<T, _>("|u1", &numbers.map(|n| [n]))?,
            converted("|i1", &numbers.map(|n| [n]))?,
            converted("<u2", &numbers.map(|n| u16::from(n).to_le_bytes()))?,
            converted(">i2", &numbers.map(|n| i16::from(n).to_be_bytes()))?,
            converted("<u4", &numbers.map(|n| u32::from(n).to_le_bytes()))?,
            converted("<i4", &numbers.map(|n| i32::from(n).to_le_bytes()))?,
            converted(">u8", &numbers.map(|n| u64::from(n).to_be_bytes()))?,
            converted("<i8", &numbers.map(|n| i64::from(n).to_le_bytes()))?,
            converted("<f2", &[0_u16, 0x3c00, 0x4500, 0x57f0].map(u16::to_le_bytes))?,
            converted("<f4", &numbers.map(|n| f32::from(n).to_le_bytes()))?,
            converted(">f8", &numbers.map(|n| f64::from(n).to_be_bytes()))?,
        ];
        loaded.iter().for_each(|cells| assert_eq!(*cells, numbers.map(T::from)));
        assert_eq!(converted::<T, _>("|b1", &[[0], [1]])?, [0, 1].map(T::from));
        Ok(())
    }
    [check::<u8>, check::<u16>, check::<u32>, check::<i32>, check::<i64>, check::<f32>, check::<f64>]
        .into_iter()
        .try_for_each(|check| check())
}

#[test]
fn integers_must_be_exact_and_the_first_that_is_not_is_named() -> Result<()> {
    let signed = [1 << 60, (1 << 24) + 1, (1 << 53) + 1, i64::MAX].map(i64::to_le_bytes);
    assert_eq!(converted::<f32, _>("<i8", &signed[..1])?, [2.0_f32.powi(60)]);
    assert_unreadable(converted::<f32, _>("<i8", &signed), &["int64 at [1] is 16777217", "load it as `f64`"]);
    assert_unreadable(converted::<f64, _>("<i8", &signed), &["at [2] is 9007199254740993", "load it as `i64`"]);
    assert_unreadable(converted::<f64, _>("<i8", &signed[3..]), &["is 9223372036854775807"]);
    assert_unreadable(converted::<i32, _>("<i8", &signed), &["at [0]", "`i32` cannot hold"]);
    let unsigned = [1 << 63, u64::MAX].map(u64::to_le_bytes);
    assert_unreadable(converted::<i64, _>("<u8", &unsigned), &["uint64 at [0] is 9223372036854775808"]);
    assert_unreadable(converted::<f64, _>("<u8", &unsigned), &["at [1] is 18446744073709551615"]);
    assert_unreadable(converted::<u8, _>("<i2", &[255, 256].map(i16::to_le_bytes)), &["at [1] is 256"]);
    for bad in [0.5, f64::NAN, f64::INFINITY, 2.0_f64.powi(63), -1e300] {
        let floats = [-0.0, -(2.0_f64.powi(63)), bad].map(f64::to_le_bytes);
        assert_unreadable(converted::<i64, _>("<f8", &floats), &[&format!("float64 at [2] is {bad:?}")]);
    }

    // The first in the grid's order is in the file's last chunk.
    let mut by_columns = vec![0; 2 * 2 * 3_000_000];
    (by_columns[2 + 1], by_columns[2 * 2 * 2_999_999 + 1]) = (1, 2);
    let file = file_with("{'descr': '<u2', 'fortran_order': True, 'shape': (2, 3000000), }", &by_columns);
    assert_unreadable(Grid::<u8, 2>::load_npy(&Device::open("cpu")?, &file), &["at [0, 2999999] is 512"]);
    Ok(())
}

#[test]
fn floats_round_to_the_nearest_and_must_not_overflow() -> Result<()> {
    let ulp = f64::from(f32::EPSILON);
    let doubles = [0.1, 1.0 + 0.5 * ulp, 1.0 + 0.51 * ulp, -1e-60, 3.402_823_5e38, f64::NEG_INFINITY, f64::NAN, -1e39];
    let singles = converted::<f32, _>("<f8", &doubles.map(f64::to_le_bytes)[..7])?;
    let expected = [0.1, 1.0, 1.0 + f32::EPSILON, -0.0, f32::MAX, f32::NEG_INFINITY, f32::NAN];
    assert!(singles.iter().copied().map(float_bits).eq(expected.map(float_bits)), "{singles:?}");
    let outcome = converted::<f32, _>("<f8", &doubles.map(f64::to_le_bytes));
    assert_unreadable(outcome, &["at [7] is -1e39, which overflows `f32`", "load it as `f64`"]);
    Ok(())
}

#[test]
fn a_file_that_does_not_suit_the_grid_names_the_cause() {
    assert_unreadable(load::<f64, 2>("f8.npy"), &["f8.npy", "rank 3", "[2, 3, 4]", "`Grid<f64, 2>`"]);
    assert_unreadable(load::<[f64; 3], 2>("f8.npy"), &["needs the shape [_, _, 3]"]);
    assert_unreadable(load::<u32, 3>("i1.npy"), &["int8 at [0, 0, 0] is -5", "`u32` cannot hold", "astype('uint32')"]);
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

#[test]
fn complex_numbers_have_numpys_type() -> Result<()> {
    assert_eq!(load::<Complex<f32>, 1>("complex.npy")?, [Complex::i()]);
    let (device, file) = (Device::open("cpu")?, NamedTempFile::new().unwrap());
    Grid::from_vec(&device, [1], vec![Complex::<f64>::i()])?.save_npy(&file)?;
    let [own, numpys] = [file.path(), &sample("complex.npy")].map(|path| fs::read(path).unwrap());
    assert_eq!(own, numpys);

    let numbers = Vec::from_iter((0..8).flat_map(|n| f64::from(n).to_be_bytes()));
    let columns = file_with("{'descr': '>c16', 'fortran_order': True, 'shape': (2, 2), }", &numbers);
    let cells = Grid::<Complex<f64>, 2>::load_npy(&device, &columns)?.to_vec()?;
    assert_eq!(cells, [0.0, 4.0, 2.0, 6.0].map(|re| Complex::new(re, re + 1.0)));
    Ok(())
}
