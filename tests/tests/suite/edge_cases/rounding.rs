//! Formulas that go wrong if their floats are computed in another order than Rust's.

use crate::language::line;
use stencil_runtime::{Device, Grid, Result, stencil};
use stencil_tests::{float_bits, on_every_device};

/// Compares formulas of the cells `a`, `b` and `c` and the host values `x` and `y` with the same tokens in Rust,
/// bit for bit: on every triple of some awkward numbers, and where `a` or `c` holds a product of the others.
macro_rules! assert_as_in_rust {
    (|$a:ident, $b:ident, $c:ident, $x:ident, $y:ident| $count:literal: $($formula:tt)*) => {
        stencil! {
            fn compute(out: &mut Grid<[f32; $count], 1>, cells: &Grid<[f32; 3], 1>, $x: f32, $y: f32) -> Result<()> {
                forall i in out {
                    let [$a, $b, $c] = cells;
                    out = $($formula)*;
                }
                Ok(())
            }
        }
        #[allow(unused_variables, clippy::all)]
        let in_rust = |[$a, $b, $c]: [f32; 3], [$x, $y]: [f32; 2]| -> [f32; $count] { $($formula)* };
        let cells = triples();
        on_every_device(|device| {
            for hosts in [[1.38e-23, 9.1e-31], [1e30, -1e20], [0.1, 0.1]] {
                let mut out = Grid::zeros(device, [cells.len()])?;
                compute(&mut out, &line(device, &cells)?, hosts[0], hosts[1])?;
                for (found, &cell) in out.to_vec()?.into_iter().zip(&cells) {
                    let wanted = in_rust(cell, hosts);
                    let are_equal = found.map(float_bits) == wanted.map(float_bits);
                    assert!(are_equal, "{cell:?} and {hosts:?} give {found:?}, not {wanted:?}");
                }
            }
            Ok(())
        });
    };
}

fn triples() -> Vec<[f32; 3]> {
    let numbers = [0.0, -0.0, 1.0, -1.0, 1e-8, 0.3, 1000.7, 1e30, -1e30, 1e-30, f32::INFINITY, f32::NAN];
    let all = numbers.into_iter().flat_map(|a| numbers.into_iter().flat_map(move |b| numbers.map(|c| [a, b, c])));
    let products = irregular().flat_map(|b| [[b * b, b, b], [b * (1.0 - b), b, 1.0 - b], [b, b, b * b], [b; 3]]);
    all.chain(products).collect()
}

fn irregular() -> impl Iterator<Item = f32> {
    (1..=100).map(|n| (n as f32).sin())
}

#[test]
fn sums_keep_their_order() {
    assert_as_in_rust!(|a, b, c, x, y| 9: [
        1.0 - a + 1e-10,
        a - b + x,
        a + 1e-10 - b,
        x + a - y + b - x,
        (a - b) / (c - a + 1e-10),
        a + b - a - b,
        { let t = a + b; t - a - b },
        { let mut t = a; t += b; t -= a; t += c - b; t },
        { let mut t = c; t -= a + b - c; t },
    ]);
}

#[test]
fn products_and_quotients_keep_their_order() {
    assert_as_in_rust!(|a, b, c, x, y| 7: [
        a * x * y,
        x * a * y * b,
        1e-30 * a * 1e-30,
        a * b * c * a,
        a / x * y / b,
        -a * -x * -1.0 * b,
        (a * 1e30 * 1e-30) + c,
    ]);
}

#[test]
fn a_difference_of_terms_that_all_vary_is_not_fused() {
    assert_as_in_rust!(|a, b, c, x, y| 11: [
        (a - b * b).sqrt(),
        { let (m2, minus) = (0.0 - a, -b); m2 - minus * c },
        a * b - c,
        -b * c + a,
        (-a) + b * c,
        a - b * b + 1e-10,
        a + 1e-10 - b * b,
        a * a - b * b + c,
        { let mut t = a; t -= b * c; t },
        x * a - y * b,
        x * y - a * b,
    ]);
}

#[test]
fn zeros_keep_their_signs() {
    assert_as_in_rust!(|a, b, c, _x, _y| 10: [
        0.0 - a * 2.0,
        0.0 + a,
        0.0 - a,
        -a - b,
        -a + b - c,
        -1.0 * a - 1.0 * b,
        a + 0.0 + b,
        { let mut sum = 0.0; sum += a; sum += b; sum },
        1.0 / (0.0 + a * 1.0),
        // The sign of a NaN is the device's to choose.
        if (a + b).is_nan() { a + b } else { 1f32.copysign(-a - b) },
    ]);
}

#[test]
fn a_weight_of_zero_hides_no_nan() {
    assert_as_in_rust!(|a, b, c, _x, _y| 5: [
        0.0 * a,
        b + 0.0 * a,
        c - a * 0.0 + 1.0,
        1.0 / (1.0 + a + 0.0 * a),
        if 0.0 * b + a > 0.0 { 1.0 } else { c },
    ]);
}

#[test]
fn a_guard_is_added_last() {
    stencil! {
        fn ratio(v: &mut Grid<[f32; 2], 1>, #[boundary(periodic)] u: &Grid<f32, 1>) -> Result<()> {
            forall i in v { v = [(u - u[i - 1]) / (u[i + 1] - u + 1e-10), (1.0 - u + 1e-10).ln()]; }
            Ok(())
        }

        fn van_leer(#[boundary(periodic)] u: &mut Grid<f32, 1>, steps: usize) -> Result<()> {
            for _ in 0..steps {
                forall i in u {
                    let r = (u - u[i - 1]) / (u[i + 1] - u + 1e-10);
                    let flux = u + 0.25 * (r + r.abs()) / (1.0 + r.abs()) * (u[i + 1] - u);
                    u -= 0.5 * (flux - flux[i - 1]);
                }
            }
            Ok(())
        }
    }
    on_every_device(|device| {
        let mut v = Grid::zeros(device, [3])?;
        ratio(&mut v, &line(device, &[1.0; 3])?)?;
        assert!(v.to_vec()?.iter().all(|&[ratio, logarithm]| ratio == 0.0 && (logarithm + 23.025_85).abs() < 1e-4));
        let mut u = Grid::from_fn(device, [64], |[i]| if (8..24).contains(&i) { 2.0 } else { 1.0 })?;
        van_leer(&mut u, 20)?;
        let u = u.to_vec()?;
        assert!(u.iter().all(|cell| (0.9999..2.0001).contains(cell)) && u[26] > 1.99 && u[10] < 1.01, "{u:?}");
        Ok(())
    });
}

#[test]
fn a_large_field_does_not_swallow_a_small_one() {
    stencil! {
        fn divergence(out: &mut Grid<[f32; 4], 2>, u: &Grid<f32, 2>, v: &Grid<f32, 2>) -> Result<()> {
            forall (i, j) in out.interior(1) {
                out[0] = u[i + 1, j] - u[i - 1, j] + v[i, j + 1] - v[i, j - 1];
                out[1] = v[i, j + 1] - v[i, j - 1] + u[i + 1, j] - u[i - 1, j];
                out[2] = u[i + 1, j] - u[i - 1, j] - 3.0 * u[i, j + 1] + 3.0 * u[i, j - 1] + v[i, j + 1];
                out[3] = v[i, j + 1];
                out[3] += u[i + 1, j] - u[i - 1, j];
            }
            Ok(())
        }
    }
    on_every_device(|device| {
        let mut out = Grid::zeros(device, [3, 3])?;
        let v = Grid::from_fn(device, [3, 3], |[_, j]| 1e-5 * j as f32)?;
        divergence(&mut out, &Grid::from_fn(device, [3, 3], |_| 1000.0)?, &v)?;
        assert_eq!(out.get([1, 1])?, [2e-5; 4]);
        Ok(())
    });
}

#[test]
fn only_adjacent_terms_at_distinct_shifts_are_regrouped() {
    stencil! {
        fn sums(v: &mut Grid<[f32; 4], 1>, u: &Grid<f32, 1>, small: &Grid<f32, 1>) -> Result<()> {
            forall i in 0..1 {
                v[i][0] = u[i + 1] + small - u;
                v[i][1] = u + u[i + 2] - u;
                v[i][2] = u[i + 1] + 1e-10 - u;
                v[i][3] = u[i + 1] - u + u[i + 1] * small - u[i + 1] * small;
            }
            Ok(())
        }

        fn add_to_cell(u: &mut Grid<f32, 1>) -> Result<()> {
            forall i in 2..3 { u += u[i - 1] - u[i - 2]; }
            Ok(())
        }
    }
    on_every_device(|device| {
        let (mut v, mut u) = (Grid::zeros(device, [3])?, line(device, &[1.0, 1.0, 1e-8])?);
        sums(&mut v, &u, &line(device, &[1e-8; 3])?)?;
        add_to_cell(&mut u)?;
        assert_eq!((v.get([0])?, u.get([2])?), ([0.0; 4], 1e-8));
        Ok(())
    });
}

stencil! {
    const ODD: [f64; 5] = [0.3, -0.7, 0.0, 0.7, -0.3];
    const SOBEL: [[f64; 3]; 3] = [[-0.1, -0.2, -0.1], [0.0, 0.0, 0.0], [0.1, 0.2, 0.1]];

    #[point]
    fn firsts(f: Field<f64>, x: Axis) -> [[f64; 5]; 3] {
        [
            [d1::<2>(f, x), d1::<4>(f, x), d1::<6>(f, x), d1::<8>(f, x), d1::<22>(f, x)],
            [d1_forward::<2>(f, x), d1_forward::<4>(f, x), d1_forward::<6>(f, x), d1_forward::<8>(f, x), d2::<2>(f, x)],
            [d1_backward::<2>(f, x), d1_backward::<4>(f, x), d1_backward::<6>(f, x), d1_backward::<16>(f, x), 0.0],
        ]
    }

    fn differences(out: &mut Grid<[[[f64; 5]; 3]; 2], 2>, #[boundary(clamp)] u: &Grid<f64, 2>) -> Result<()> {
        forall (i, j) in out { out = [firsts(u, i), firsts(u * u, j)]; }
        Ok(())
    }

    fn tables(out: &mut Grid<[f64; 4], 2>, #[boundary(clamp)] u: &Grid<f64, 2>, per_h: f64) -> Result<()> {
        forall (i, j) in out {
            let (mut odd, mut sobel) = (0.0, 0.0);
            for d in -2..=2 { odd += ODD[d + 2] * per_h * u[i + d, j]; }
            for di in -1..=1 {
                for dj in -1..=1 { sobel += SOBEL[di + 1][dj + 1] * u[i + di, j + dj]; }
            }
            let mut begun = -0.3 * u[i - 2, j];
            begun += 0.7 * u[i - 1, j] - 0.7 * u[i + 1, j];
            begun += 0.3 * u[i + 2, j];
            out = [odd, sobel, begun, u[i - 1, j] - u[i + 1, j] + u[i - 2, j] - u[i + 2, j]];
        }
        Ok(())
    }
}

/// A large field that is flat along axis 0.
fn layers(device: &Device) -> Result<Grid<f64, 2>> {
    Grid::from_fn(device, [5, 40], |[_, j]| 101_325.7 + 1e3 * (j as f64).sin())
}

#[test]
fn first_differences_of_a_flat_field_are_exactly_zero() {
    on_every_device(|device| {
        let mut out = Grid::zeros(device, [3, 3])?;
        for level in [101_325.7, -0.1, 3e-120] {
            differences(&mut out, &Grid::from_fn(device, [3, 3], |_| level)?)?;
            let cell = out.get([1, 1])?;
            assert!(cell.as_flattened().as_flattened().iter().all(|zero| zero.to_bits() == 0), "{level}: {cell:?}");
        }
        Ok(())
    });
}

#[test]
fn opposite_weights_cancel_along_a_flat_axis() {
    on_every_device(|device| {
        let mut out = Grid::zeros(device, [5, 40])?;
        tables(&mut out, &layers(device)?, 1.0 / 3.0)?;
        let cells = out.to_vec()?;
        assert!(cells.as_flattened().iter().all(|zero| zero.to_bits() == 0), "{cells:?}");
        Ok(())
    });
}

#[test]
fn a_weight_of_zero_in_a_stencil_sum_passes_a_nan_on() {
    on_every_device(|device| {
        let mut out = Grid::zeros(device, [5, 5])?;
        tables(&mut out, &Grid::from_fn(device, [5, 5], |at| if at == [2, 2] { f64::INFINITY } else { 1.0 })?, 1.0)?;
        assert_eq!(out.get([2, 2])?.map(f64::is_nan), [true, true, false, false]);
        Ok(())
    });
}

#[test]
fn the_usual_laplacians_of_a_flat_field_are_exactly_zero() {
    stencil! {
        fn flat(out: &mut Grid<[f32; 2], 3>, u: &Grid<f32, 3>) -> Result<()> {
            forall (i, j, k) in u.interior(1) { out[0] = laplace::<2>(u); }
            forall (j, k) in (1..2, 1..2) { out[1, j, k][1] = laplace::<2>(u[1, j, k]); }
            Ok(())
        }
    }
    on_every_device(|device| {
        for level in irregular().take(12) {
            let mut out = Grid::zeros(device, [3; 3])?;
            flat(&mut out, &Grid::from_fn(device, [3; 3], |_| level)?)?;
            assert_eq!(out.get([1; 3])?, [0.0; 2], "{level}");
        }
        Ok(())
    });
}

#[test]
fn sweeps_scaled_writes_and_reductions_follow_the_same_rules() {
    stencil! {
        fn elsewhere(u: &mut Grid<f64, 2>, wide: &mut Grid<f64, 2>) -> Result<[f64; 2]> {
            let mut tops: [f64; 2] = [0.0; 2];
            forall (i, j) in (2..3, 0..40) {
                wide[2 * i, j] = d1::<4>(u, i);
                tops[0] = tops[0].max(d1::<4>(u, i).abs());
                tops[1] += u[i + 1, j] - u + 1e-30;
            }
            sweep (i, j) in (2..3, 0..40) { u += 1e9 * d1::<4>(u, i) + (u[i + 1, j] - u) / (u - u[i - 1, j] + 1e-30); }
            Ok(tops)
        }
    }
    on_every_device(|device| {
        let (mut u, mut wide) = (layers(device)?, Grid::zeros(device, [5, 40])?);
        let [steepest, guards] = elsewhere(&mut u, &mut wide)?;
        assert!(steepest == 0.0 && (guards / 4e-29 - 1.0).abs() < 1e-14, "{steepest}, {guards}");
        assert_eq!((u.to_vec()?, wide.to_vec()?), (layers(device)?.to_vec()?, vec![0.0; 200]));
        Ok(())
    });
}
