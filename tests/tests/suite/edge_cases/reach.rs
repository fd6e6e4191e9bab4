//! Reads that reach far, and grids that are small.

use super::assert_maps;
use crate::language::spelled;
use stencil_runtime::{Grid, Result, stencil};
use stencil_tests::on_every_device;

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
