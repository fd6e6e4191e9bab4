//! Operators, methods and types, against the same text compiled by Rust.

use super::{line, refusal};
use stencil_runtime::{Grid, Result, stencil};
use stencil_tests::on_every_device;

/// Tests that each expression of `$x` and `$y` gives in a body what it gives in Rust, for every pair of inputs.
macro_rules! agree_with_rust {
    ($test:ident, $ty:ident, $inputs:expr, $agree:expr, |$x:ident, $y:ident| [$($value:expr),* $(,)?]) => {
        #[test]
        fn $test() {
            stencil! {
                fn compute(results: &mut Grid<$ty, 3>, inputs: &Grid<$ty, 1>) -> Result<()> {
                    let [n] = inputs.shape();
                    forall (i, j) in (0..n, 0..n) {
                        let ($x, $y) = (inputs[i], inputs[j]);
                        let values = [$($value),*];
                        for k in 0..values.len() { results[k, i, j] = values[k]; }
                    }
                    Ok(())
                }
            }
            let (inputs, texts) = ($inputs, [$(stringify!($value)),*]);
            let n = inputs.len();
            on_every_device(|device| {
                let mut results = Grid::zeros(device, [texts.len(), n, n])?;
                compute(&mut results, &line(device, &inputs)?)?;
                for (cell, found) in results.to_vec()?.into_iter().enumerate() {
                    let (k, $x, $y): (usize, $ty, $ty) = (cell / (n * n), inputs[cell / n % n], inputs[cell % n]);
                    let expected = [$($value),*][k];
                    assert!($agree(found, expected), "{} at {:?}: {found:?}, not {expected:?}", texts[k], ($x, $y));
                }
                Ok(())
            });
        }
    };
}

macro_rules! floats_agree_with_rust {
    ($exact:ident, $near:ident, $ty:ident) => {
        agree_with_rust!(
            $exact,
            $ty,
            [-7.5, -0.0, 0.1, 2.5, 3.0, 1e10, $ty::INFINITY, $ty::NAN],
            |a: $ty, b: $ty| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan()),
            |x, y| [
                x + y,
                x - y,
                x * y,
                x / y,
                x % y,
                -x,
                (x * y) + 0.1,
                x.mul_add(y, 0.1),
                x.abs(),
                x.signum(),
                x.sqrt(),
                x.recip(),
                x.min(y),
                x.max(y),
                x.clamp(0.0, 2.75),
                x.rem_euclid(y),
                x.floor(),
                x.ceil(),
                x.round(),
                x.trunc(),
                x.fract(),
                x.to_radians(),
                x.to_degrees(),
                x as i32 as $ty,
                x as i64 as $ty,
                (x as f32 as f64 + 1e-9) as $ty,
                if x.is_nan() {
                    1.0
                } else if x.is_finite() {
                    2.0
                } else {
                    x.is_infinite() as i32 as $ty * 3.0
                },
                ((x < y) as i32 + 2 * (x <= y) as i32 + 4 * (x > y) as i32 + 8 * (x >= y) as i32) as $ty,
                ((x == y) as i32 + 2 * (x != y) as i32) as $ty,
            ]
        );
        agree_with_rust!(
            $near,
            $ty,
            [0.25, 1.0, 2.5],
            |a: $ty, b: $ty| (a - b).abs() <= 32.0 * $ty::EPSILON * b.abs(),
            |x, y| [
                x.exp(),
                x.ln(),
                x.sin(),
                x.cos(),
                x.tan(),
                x.tanh(),
                x.powf(y),
                x.atan2(y),
                x.powi(0),
                x.powi(1),
                x.powi(11),
                x.powi(-3),
            ]
        );
    };
}
floats_agree_with_rust!(f32_operations_are_rusts, f32_functions_are_near_rusts, f32);
floats_agree_with_rust!(f64_operations_are_rusts, f64_functions_are_near_rusts, f64);

agree_with_rust!(integer_operations_are_rusts, i32, [-9, -1, 0, 2, 37], |a, b| a == b, |x, y| [
    x + y,
    x - y,
    x * y,
    x / 4,
    x % -4,
    x.rem_euclid(4),
    -x,
    !x,
    x & y,
    x | y,
    x ^ y,
    x << 3,
    x >> 1,
    x.abs(),
    x.signum(),
    x.min(y),
    x.max(y),
    x.clamp(-2, 5),
    x.pow(3),
    x.wrapping_mul(i32::MAX),
    x.max(-2147483648),
    (x.is_positive() && !y.is_negative() || (x == y) ^ (x > 0)) as i32,
    ((x as i64 * 3_000_000_000) >> 20) as i32,
]);

stencil! {
    fn wrap(u: &mut Grid<i32, 1>, count: i64) -> Result<()> {
        u[0] += 1;
        u[1] <<= count;
        u[2] /= -1;
        Ok(())
    }

    fn divide(u: &mut Grid<i32, 1>, guarded: i32, divisor: i32) -> Result<()> {
        forall i in u {
            if guarded != 0 { u %= guarded; }
            u /= divisor;
        }
        Ok(())
    }

    fn limit(u: &mut Grid<f32, 1>, low: f32, high: f32) -> Result<()> {
        forall i in u { u = u.clamp(low, high); }
        Ok(())
    }

    fn literals(u: &mut Grid<f32, 1>) -> Result<()> {
        let host = 0.1;
        forall i in 0..1 {
            // Just above the midpoint of two f32s; rounding it to f64 first would land on the midpoint.
            let awkward = 1.000000059604644775390626;
            let mut sum = 0.0;
            sum += awkward;
            u[i] = sum;
        }
        u[1] = host;
        u[2] = 1.000000059604644775390626 as f32;
        Ok(())
    }

    fn groups(u: &mut Grid<f64, 1>, big: f64) -> Result<()> {
        forall i in 0..1 {
            let lost = u + big;
            let mut also_lost = u;
            also_lost += big;
            u[i + 1] = (u + big) - big;
            u[i + 2] = lost - big;
            u[i + 3] = also_lost - big;
            u[i + 4] = add(u, big) - big;
        }
        Ok(())
    }

    #[point]
    fn add(a: f64, b: f64) -> f64 { a + b }
}

#[test]
fn integers_wrap() {
    on_every_device(|device| {
        let mut u = line(device, &[i32::MAX, 3, i32::MIN])?;
        wrap(&mut u, 33)?;
        assert_eq!(u.to_vec()?, [i32::MIN, 6, i32::MIN]);
        Ok(())
    });
}

#[test]
fn a_zero_divisor_is_refused_unless_the_host_guards_it() {
    on_every_device(|device| {
        let mut u = line(device, &[17, -9])?;
        assert!(refusal(divide(&mut u, 5, 0)).contains("divisor"));
        divide(&mut u, 0, 2)?;
        assert_eq!(u.to_vec()?, [8, -4]);
        Ok(())
    });
}

#[test]
fn clamp_refuses_host_bounds_that_are_out_of_order() {
    on_every_device(|device| {
        let mut u = line(device, &[-1.0, 3.0])?;
        assert!(refusal(limit(&mut u, 2.0, 1.0)).contains("clamp"));
        limit(&mut u, 0.0, 1.0)?;
        assert_eq!(u.to_vec()?, [0.0, 1.0]);
        Ok(())
    });
}

#[test]
fn a_literal_takes_the_type_of_its_use() {
    on_every_device(|device| {
        let mut u = Grid::zeros(device, [3])?;
        literals(&mut u)?;
        assert_eq!(u.to_vec()?, [1.0 + f32::EPSILON, 0.1, 1.0 + f32::EPSILON]);
        Ok(())
    });
}

#[test]
fn nothing_is_regrouped_across_parentheses_lets_or_calls() {
    on_every_device(|device| {
        let mut u = line(device, &[1.0; 5])?;
        groups(&mut u, 1e30)?;
        assert_eq!(u.to_vec()?, [1.0, 0.0, 0.0, 0.0, 0.0]);
        Ok(())
    });
}
