//! Finite differences, and point functions that move their parameters.

use super::{line, spelled};
use std::f64::consts::TAU;
use stencil_runtime::{Device, Grid, Result, stencil};
use stencil_tests::on_every_device;

stencil! {
    #[point]
    fn upwind(f: Field<i32>, x: Axis, speed: i32) -> i32 {
        if speed > 0 { f - f.shift(x, -1) } else { f.shift(x, 1) - f }
    }

    #[point]
    fn divergence(v: Field<[i32; 2]>, axes: [Axis; 2]) -> i32 {
        let mut sum = 0;
        for d in 0..2 { sum += upwind(v[d], axes[d], 1); }
        sum
    }

    fn transport(out: &mut Grid<[i32; 2], 2>, u: &Grid<i32, 2>) -> Result<()> {
        forall (i, j) in u.interior(1) {
            out = [upwind(u * u, j, 11 - u), divergence([u, 100 * u], [j, i])];
        }
        Ok(())
    }

    const ORDER: usize = 4;

    #[point]
    fn curvature(f: Field<f64>) -> f64 { laplace::<ORDER>(f) }

    fn nested(out: &mut Grid<[f64; 4], 2>, u: &Grid<f64, 2>, depth: &Grid<f64, 1>) -> Result<()> {
        forall (i, j) in u.interior(2) {
            let flux = j as f64 * d1_forward::<2>(u, j);
            out = [d1::<2>(d1::<2>(u, i), j), d1_backward::<2>(flux, j), curvature(u), d2::<8>(depth[j], i)];
        }
        Ok(())
    }

    fn impulse_response(#[boundary(periodic)] u: &mut Grid<f32, 1>) -> Result<()> {
        forall i in u { u = d2::<8>(u, i); }
        Ok(())
    }

    fn differentiate(out: &mut Grid<[[f64; 5]; 4], 2>, #[boundary(periodic)] u: &Grid<f64, 2>) -> Result<()> {
        forall (i, j) in u {
            out = [
                [d1::<2>(u, j), d1_forward::<2>(u, j), d1_backward::<2>(u, i), d2::<2>(u, i), laplace::<2>(u)],
                [d1::<4>(u, j), d1_forward::<4>(u, j), d1_backward::<4>(u, i), d2::<4>(u, i), laplace::<4>(u)],
                [d1::<6>(u, j), d1_forward::<6>(u, j), d1_backward::<6>(u, i), d2::<6>(u, i), laplace::<6>(u)],
                [d1::<8>(u, j), d1_forward::<8>(u, j), d1_backward::<8>(u, i), d2::<8>(u, i), laplace::<8>(u)],
            ];
        }
        Ok(())
    }
}

#[test]
fn a_point_function_moves_its_fields_along_the_axes_that_it_is_given() {
    on_every_device(|device| {
        let mut out = Grid::zeros(device, [3, 4])?;
        transport(&mut out, &spelled(device, [3, 4])?)?;
        assert_eq!([out.get([1, 1])?, out.get([1, 2])?], [[144 - 121, 1001], [169 - 144, 1001]]);
        Ok(())
    });
}

#[test]
fn differences_nest_and_take_any_expression() {
    on_every_device(|device| {
        let u = Grid::from_fn(device, [5, 5], |[i, j]| (3 * i * j + j * j + 5 * i * i) as f64)?;
        let mut out = Grid::zeros(device, [5, 5])?;
        nested(&mut out, &u, &line(device, &[0.1; 5])?)?;
        let [mixed, weighted, curvature, across] = out.get([2, 2])?;
        assert_eq!([mixed, weighted, across], [3.0, 2.0 * 11.0 - 9.0, 0.0]);
        assert!((curvature - 12.0).abs() < 1e-12);
        Ok(())
    });
}

#[test]
fn weights_are_rounded_once() {
    on_every_device(|device| {
        let mut u = Grid::from_fn(device, [9], |[i]| f32::from(i == 0))?;
        impulse_response(&mut u)?;
        assert_eq!(u.to_vec()?[..5], [-205.0 / 72.0, 8.0 / 5.0, -1.0 / 5.0, 8.0 / 315.0, -1.0 / 560.0]);
        Ok(())
    });
}

/// The error of each difference of `sin(x + y)` at one point, with `n` cells to a period.
fn errors(device: &Device, n: usize) -> Result<[[f64; 5]; 4]> {
    let (h, x) = (TAU / n as f64, 0.7);
    let mut out = Grid::zeros(device, [n, n])?;
    differentiate(&mut out, &Grid::from_fn(device, [n, n], |[i, j]| (x + h * (i + j) as f64).sin())?)?;
    let firsts = [x, x + h / 2.0, x - h / 2.0].map(|x| h * x.cos());
    let exact = [firsts[0], firsts[1], firsts[2], -h * h * x.sin(), -2.0 * h * h * x.sin()];
    Ok(out.get([0, 0])?.map(|found| std::array::from_fn(|kind| (found[kind] / exact[kind] - 1.0).abs())))
}

#[test]
fn each_difference_converges_at_its_order() {
    on_every_device(|device| {
        let (coarse, fine) = (errors(device, 16)?, errors(device, 32)?);
        for (row, order) in [2.0, 4.0, 6.0, 8.0].into_iter().enumerate() {
            let observed = [0, 1, 2, 3, 4].map(|kind| (coarse[row][kind] / fine[row][kind]).log2());
            assert!(observed.iter().all(|observed| (observed - order).abs() < 0.1), "{order}: {observed:?}");
        }
        Ok(())
    });
}
