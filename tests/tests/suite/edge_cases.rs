//! Small inputs, each aimed at a kind of fault that stencil systems are prone to.

use crate::language::{line, refusal, spelled};
use stencil_runtime::{Element, Grid, Result, stencil};
use stencil_tests::on_every_device;

/// Runs `program` from `u` into zeros of the same length, on every device.
#[track_caller]
fn assert_maps<T: Element + PartialEq + std::fmt::Debug>(
    program: impl Fn(&mut Grid<T, 1>, &Grid<T, 1>) -> Result<()>,
    u: &[T],
    expected: &[T],
) {
    on_every_device(|device| {
        let mut v = Grid::zeros(device, [u.len()])?;
        program(&mut v, &line(device, u)?)?;
        assert_eq!(v.to_vec()?, expected);
        Ok(())
    });
}

const SQUARES: [i32; 8] = [0, 1, 4, 9, 16, 25, 36, 49];

#[test]
fn reach_adds_up_through_nested_expressions() {
    stencil! {
        fn twice(v: &mut Grid<i32, 1>, #[boundary(constant(0))] u: &Grid<i32, 1>) -> Result<()> {
            forall i in v {
                let g = u[i + 1] - u[i - 1];
                v = g[i + 1] - g[i - 1];
            }
            Ok(())
        }
    }
    assert_maps(twice, &SQUARES, &[4, 7, 8, 8, 8, 8, -56, -73]);
}

#[test]
fn a_stored_grid_is_not_a_let() {
    stencil! {
        fn twice(v: &mut Grid<i32, 1>, #[boundary(constant(0))] u: &Grid<i32, 1>) -> Result<()> {
            #[boundary(constant(0))]
            let mut g = u.try_clone()?;
            forall i in v {
                g = u[i + 1] - u[i - 1];
                v = g[i + 1] - g[i - 1];
            }
            Ok(())
        }
    }
    assert_maps(twice, &SQUARES, &[4, 7, 8, 8, 8, 8, -56, -24]);
}

#[test]
fn two_updates_of_one_grid_both_count() {
    stencil! {
        fn add(u: &mut Grid<f64, 2>) -> Result<()> {
            forall (i, j) in u { u += 4.0; u += 8.0; }
            Ok(())
        }
    }
    on_every_device(|device| {
        let mut u = Grid::from_fn(device, [3, 5], |_| 1.0)?;
        add(&mut u)?;
        assert_eq!(u.to_vec()?, [13.0; 15]);
        Ok(())
    });
}

#[test]
fn weights_keep_all_their_digits() {
    stencil! {
        const W: [f64; 5] = [-205.0 / 72.0, 8.0 / 5.0, -1.0 / 5.0, 8.0 / 315.0, -1.0 / 560.0];

        fn second_derivative(v: &mut Grid<f64, 1>, #[boundary(periodic)] u: &Grid<f64, 1>) -> Result<()> {
            forall i in v {
                let mut sum = 0.0;
                for k in -4..=4 { sum += W[k.abs()] * u[i + k]; }
                v = sum;
            }
            Ok(())
        }
    }
    let response =
        |weights: &[f64]| (0..17usize).map(|i| *weights.get(i.abs_diff(8)).unwrap_or(&0.0)).collect::<Vec<_>>();
    assert_maps(second_derivative, &response(&[1.0]), &response(&W));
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

#[test]
fn an_empty_region_does_nothing() {
    stencil! {
        fn zero(u: &mut Grid<f64, 2>) -> Result<()> {
            forall (i, j) in u.interior(1) { u = 0.0; }
            Ok(())
        }

        fn reach_three(v: &mut Grid<i32, 1>, u: &Grid<i32, 1>) -> Result<()> {
            forall i in v.interior(3) { v = u[i - 3] + u[i + 3]; }
            Ok(())
        }
    }
    on_every_device(|device| {
        for rows in [2, 0] {
            let mut u = Grid::from_fn(device, [rows, 5], |_| 7.0)?;
            zero(&mut u)?;
            assert_eq!(u.to_vec()?, vec![7.0; rows * 5]);
        }
        Ok(())
    });
    assert_maps(reach_three, &[1; 5], &[0; 5]);
}

#[test]
fn periodic_reads_wrap_on_a_small_grid() {
    stencil! {
        fn far(v: &mut Grid<i32, 1>, #[boundary(periodic)] u: &Grid<i32, 1>) -> Result<()> {
            forall i in v { v = u[i - 4] + 10 * u[i + 4]; }
            Ok(())
        }

        fn filter(v: &mut Grid<i32, 1>, #[boundary(periodic)] u: &Grid<i32, 1>) -> Result<()> {
            forall i in v { v = u[i - 2] + 2 * u[i - 1] + 3 * u + 2 * u[i + 1] + u[i + 2]; }
            Ok(())
        }
    }
    assert_maps(far, &[1, 2, 3, 4, 5, 6], &[53, 64, 15, 26, 31, 42]);
    assert_maps(filter, &[1, 2, 3, 4, 5, 6], &[27, 24, 27, 36, 39, 36]);
}

#[test]
fn a_grid_may_be_smaller_than_a_tile_or_a_vector() {
    stencil! {
        fn three(v: &mut Grid<f32, 1>, #[boundary(clamp)] u: &Grid<f32, 1>) -> Result<()> {
            forall i in v { v = u[i - 1] + u + u[i + 1]; }
            Ok(())
        }
    }
    assert_maps(three, &[1.0, 2.0, 3.0, 4.0, 5.0], &[4.0, 6.0, 9.0, 12.0, 14.0]);
    for length in [1, 7, 9, 63, 65] {
        assert_maps(three, &vec![1.0; length], &vec![3.0; length]);
    }
}

#[test]
fn corners_follow_both_rules() {
    stencil! {
        fn diagonal(v: &mut Grid<i32, 2>, #[boundary(periodic, clamp)] u: &Grid<i32, 2>) -> Result<()> {
            forall (i, j) in v { v = u[i - 1, j - 1]; }
            Ok(())
        }
    }
    on_every_device(|device| {
        let mut v = Grid::zeros(device, [3, 3])?;
        diagonal(&mut v, &spelled(device, [3, 3])?)?;
        assert_eq!(v.to_vec()?, [20, 20, 21, 0, 0, 1, 10, 10, 11]);
        Ok(())
    });
}

#[test]
fn a_grid_that_is_read_and_written_has_no_race() {
    stencil! {
        fn neighbours(#[boundary(periodic)] u: &mut Grid<i32, 1>) -> Result<()> {
            forall i in u { u = u[i - 1] + u[i + 1]; }
            Ok(())
        }
    }
    on_every_device(|device| {
        let mut u = line(device, &[1, 2, 3, 4])?;
        neighbours(&mut u)?;
        assert_eq!(u.to_vec()?, [6, 4, 6, 4]);
        Ok(())
    });
}

#[test]
fn an_intermediate_grid_has_its_halo() {
    stencil! {
        fn twice(#[boundary(periodic)] p: &mut Grid<f64, 1>, #[boundary(periodic)] g: &mut Grid<f64, 1>) -> Result<()> {
            for _ in 0..2 {
                forall i in p { g = p[i + 1] - p; p = g - g[i - 1]; }
            }
            Ok(())
        }
    }
    on_every_device(|device| {
        let mut p = Grid::from_fn(device, [8], |[i]| f64::from(i == 3))?;
        twice(&mut p, &mut Grid::zeros(device, [8])?)?;
        assert_eq!(p.to_vec()?, [0.0, 1.0, -4.0, 6.0, -4.0, 1.0, 0.0, 0.0]);
        Ok(())
    });
}

#[test]
fn the_interior_may_be_one_cell() {
    stencil! {
        fn add(u: &mut Grid<i32, 2>) -> Result<()> {
            for _ in 0..3 {
                forall (i, j) in u.interior(1) { u += 2; }
            }
            Ok(())
        }
    }
    on_every_device(|device| {
        let mut u = Grid::zeros(device, [3, 3])?;
        add(&mut u)?;
        assert_eq!(u.to_vec()?, [0, 0, 0, 0, 6, 0, 0, 0, 0]);
        Ok(())
    });
}

#[test]
fn the_last_step_is_recorded_and_run() {
    stencil! {
        fn record(history: &mut Grid<f64, 3>, u: &mut Grid<f64, 2>) -> Result<()> {
            for t in 0..4 {
                forall (i, j) in u { history[t, i, j] = u; u += 2.0; }
            }
            Ok(())
        }
    }
    on_every_device(|device| {
        let (mut history, mut u) = (Grid::zeros(device, [4, 2, 3])?, Grid::from_fn(device, [2, 3], |_| 10.0)?);
        record(&mut history, &mut u)?;
        assert_eq!(history.to_vec()?, [10.0, 12.0, 14.0, 16.0].map(|level| [level; 6]).as_flattened());
        assert_eq!(u.to_vec()?, [18.0; 6]);
        Ok(())
    });
}

#[test]
fn users_names_stay_out_of_generated_code() {
    stencil! {
        #[allow(non_snake_case)]
        fn sum(int: &mut Grid<i32, 1>, terms: [&Grid<i32, 1>; 7]) -> Result<()> {
            let [kernel, double, global, idx, threadIdx, r#type, größe] = terms;
            forall i in int { int = kernel + double + global + idx + threadIdx + r#type + größe; }
            Ok(())
        }
    }
    assert_maps(|v, u| sum(v, [u; 7]), &[1, 2], &[7, 14]);
}

#[test]
fn two_programs_of_one_name_have_kernels_of_their_own() {
    stencil! {
        mod narrow {
            use stencil_runtime::{Grid, Result};

            pub fn copy(v: &mut Grid<f64, 1>, u: &Grid<f64, 1>) -> Result<()> {
                forall i in v { v = u as f32 as f64; }
                Ok(())
            }
        }

        fn copy(v: &mut Grid<f64, 1>, u: &Grid<f64, 1>) -> Result<()> {
            forall i in v { v = u; }
            Ok(())
        }
    }
    assert_maps(narrow::copy, &[16_777_217.0], &[16_777_216.0]);
    assert_maps(copy, &[16_777_217.0], &[16_777_217.0]);
}

#[test]
fn mismatched_shapes_are_named() {
    stencil! {
        fn scale(v: &mut Grid<i32, 2>, c: &Grid<i32, 2>, u: &Grid<i32, 2>) -> Result<()> {
            forall (i, j) in v { v = c * u; }
            Ok(())
        }
    }
    on_every_device(|device| {
        let (mut v, u) = (spelled(device, [8, 8])?, spelled(device, [8, 8])?);
        let message = refusal(scale(&mut v, &spelled(device, [3, 3])?, &u));
        assert!(["`scale`", "`c`", "[3, 3]", "[8, 8]"].iter().all(|part| message.contains(part)), "{message}");
        assert_eq!(v.to_vec()?, u.to_vec()?);
        Ok(())
    });
}
