//! Shortcuts that change a number.

use super::assert_maps;
use crate::language::line;
use stencil_runtime::{Grid, Result, stencil};
use stencil_tests::on_every_device;

#[test]
fn weights_keep_all_their_digits() {
    stencil! {
        const W: [f64; 5] = [-205.0 / 72.0, 8.0 / 5.0, -1.0 / 5.0, 8.0 / 315.0, -1.0 / 560.0];

        fn tabulated(v: &mut Grid<f64, 1>, #[boundary(periodic)] u: &Grid<f64, 1>) -> Result<()> {
            forall i in v {
                let mut sum = 0.0;
                for k in -4..=4 { sum += W[k.abs()] * u[i + k]; }
                v = sum;
            }
            Ok(())
        }

        fn derived(v: &mut Grid<f64, 1>, #[boundary(periodic)] u: &Grid<f64, 1>) -> Result<()> {
            forall i in v { v = d2::<8>(u, i); }
            Ok(())
        }
    }
    let response =
        |weights: &[f64]| (0..17usize).map(|i| *weights.get(i.abs_diff(8)).unwrap_or(&0.0)).collect::<Vec<_>>();
    assert_maps(derived, &response(&[1.0]), &response(&W));
    assert_maps(tabulated, &response(&[1.0]), &response(&W));
}

#[test]
fn each_float_type_keeps_its_precision() {
    stencil! {
        fn tenth(v: &mut Grid<f64, 1>, u: &Grid<f64, 1>) -> Result<()> {
            forall i in v { v = 0.1 * u; }
            Ok(())
        }

        fn absorb(v: &mut Grid<f32, 1>, u: &Grid<f32, 1>) -> Result<()> {
            forall i in v { v = (u + 1.0) - u; }
            Ok(())
        }
    }
    assert_maps(tenth, &[1.0], &[0.1]);
    assert_maps(absorb, &[16_777_216.0, 2.0], &[0.0, 1.0]);
}

#[test]
fn a_difference_of_products_and_a_division_are_as_written() {
    stencil! {
        fn leg(v: &mut Grid<f64, 1>, a: &Grid<f64, 1>, b: &Grid<f64, 1>) -> Result<()> {
            forall i in v { v = (a * a - b * b).sqrt(); }
            Ok(())
        }

        fn divide(v: &mut Grid<f64, 1>, u: &Grid<f64, 1>, d: f64) -> Result<()> {
            forall i in v { v = u / d; }
            Ok(())
        }
    }
    let irregular: Vec<f64> = (1..=100).map(|n| f64::from(n).sin()).collect();
    assert_maps(|v, u| leg(v, u, &u.try_clone()?), &irregular, &[0.0; 100]);
    assert_maps(|v, u| divide(v, u, 49.0), &[49.0], &[1.0]);
}

#[test]
fn negative_integers_divide_toward_zero() {
    stencil! {
        fn remainder(v: &mut Grid<i32, 1>, u: &Grid<i32, 1>) -> Result<()> {
            forall i in v { v = u % 4; }
            Ok(())
        }

        fn half(v: &mut Grid<i32, 1>, u: &Grid<i32, 1>) -> Result<()> {
            forall i in v { v = u / 2; }
            Ok(())
        }
    }
    let integers = [-3, -2, -1, 0, 1, 2];
    assert_maps(remainder, &integers, &integers);
    assert_maps(half, &integers, &[-1, -1, 0, 0, 0, 1]);
}

#[test]
fn min_ignores_one_nan_and_orders_the_zeros() {
    stencil! {
        fn least(a: &mut Grid<f64, 1>, b: &Grid<f64, 1>) -> Result<()> {
            forall i in a { a = a.min(b); }
            Ok(())
        }
    }
    on_every_device(|device| {
        let mut a = line(device, &[2.0, f64::NAN, f64::NAN, 0.0, -0.0])?;
        least(&mut a, &line(device, &[f64::NAN, 2.0, f64::NAN, -0.0, 0.0])?)?;
        assert_eq!(format!("{:?}", a.to_vec()?), "[2.0, 2.0, NaN, -0.0, -0.0]");
        Ok(())
    });
}
