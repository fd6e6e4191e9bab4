//! Reductions over NaNs, negative numbers and nothing.

use crate::language::line;
use stencil_runtime::{Grid, Result, stencil};
use stencil_tests::on_every_device;

stencil! {
    /// The least cell, the greatest and their sum.
    fn summary(u: &Grid<f64, 1>) -> Result<[f64; 3]> {
        let mut least: f64 = f64::INFINITY;
        let mut greatest: f64 = f64::NEG_INFINITY;
        let mut total: f64 = 0.0;
        forall i in u {
            least = least.min(u);
            greatest = greatest.max(u);
            total += u;
        }
        Ok([least, greatest, total])
    }
}

#[test]
fn a_nan_anywhere_makes_a_reduction_nan() {
    on_every_device(|device| {
        // The longer line has the NaN at the ends of vectors, warps and groups.
        for (length, places) in [(3, &[0, 1, 2][..]), (1030, &[0, 7, 31, 32, 255, 256, 1023, 1029])] {
            let mut cells = vec![2.0; length];
            cells[..2].copy_from_slice(&[f64::NAN, 5.0]);
            for &place in places {
                let mut rotated = cells.clone();
                rotated.rotate_right(place);
                let results = summary(&line(device, &rotated)?)?;
                assert!(results.iter().all(|result| result.is_nan()), "{results:?} with NaN at {place} of {length}");
            }
        }
        Ok(())
    });
}

#[test]
fn a_reduction_does_not_start_from_zero() {
    on_every_device(|device| {
        assert_eq!(summary(&line(device, &[-9.0, -4.0, -2.5, -7.0, -3.0])?)?, [-9.0, -2.5, -25.5]);
        assert_eq!(summary(&line(device, &[9.0, 4.0, 2.5, 7.0, 3.0])?)?, [2.5, 9.0, 25.5]);
        assert_eq!(summary(&line(device, &[])?)?, [f64::INFINITY, f64::NEG_INFINITY, 0.0]);
        Ok(())
    });
}

#[test]
fn an_empty_region_sums_to_zero() {
    stencil! {
        fn drain(u: &mut Grid<f64, 2>) -> Result<f64> {
            let mut total: f64 = 0.0;
            forall (i, j) in u.interior(1) { total += u; u = 0.0; }
            Ok(total)
        }
    }
    on_every_device(|device| {
        for rows in [2, 0] {
            let mut u = Grid::from_fn(device, [rows, 5], |_| 7.0)?;
            assert_eq!(drain(&mut u)?, 0.0);
            assert_eq!(u.to_vec()?, vec![7.0; rows * 5]);
        }
        assert_eq!(drain(&mut Grid::from_fn(device, [3, 5], |_| 7.0)?)?, 21.0);
        Ok(())
    });
}
