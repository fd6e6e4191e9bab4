//! Complex numbers, against num-complex.

use super::{assert_twins, line};
use stencil_runtime::{Complex, Grid, Result, stencil};
use stencil_tests::{float_bits, on_every_device};

type Complex64 = Complex<f64>;

/// Defines a strict program, and a Rust function, that give these complex numbers of `a`, `b` and the real `x`.
macro_rules! compared {
    ($program:ident, $plain:ident, $count:literal, |$a:ident, $b:ident, $x:ident| $($value:expr),*) => {
        stencil! {
            #[strict]
            fn $program(out: &mut Grid<[Complex64; $count], 1>, $a: &Grid<Complex<f64>, 1>, $b: Complex64, $x: f64) -> Result<()> {
                forall i in out { out = [$($value),*]; }
                Ok(())
            }
        }

        fn $plain($a: Complex64, $b: Complex64, $x: f64) -> [Complex64; $count] {
            [$($value),*]
        }
    };
}

compared!(
    arithmetic,
    plain_arithmetic,
    19,
    |a, b, x| a + b,
    a - b,
    a * b,
    a / b,
    -a,
    a + x,
    a - x,
    a * x,
    a / x,
    x + a,
    x - a,
    x * a,
    x / a,
    a.conj(),
    a.inv(),
    a.scale(x),
    a.unscale(x),
    Complex::new(a.norm_sqr(), a.l1_norm()),
    Complex64::i() * (a * b - 2.0)
);
compared!(
    functions,
    plain_functions,
    5,
    |a, b, x| a.exp(),
    (a + b).ln(),
    Complex::cis(x),
    Complex64::from_polar(x, b.im),
    Complex::new(a.norm(), a.to_polar().1)
);

const B: Complex64 = Complex::new(0.3, -1.7);

fn samples() -> Vec<Complex64> {
    let parts = [0.1, -2.3, 0.0, -0.0, 800.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
    parts.into_iter().flat_map(|re| parts.map(|im| Complex::new(re, im))).collect()
}

#[test]
fn arithmetic_has_the_bits_of_num_complex() {
    let (samples, bits) = (samples(), |z: Complex64| [z.re, z.im].map(float_bits));
    on_every_device(|device| {
        let mut out = Grid::zeros(device, [samples.len()])?;
        arithmetic(&mut out, &line(device, &samples)?, B, 0.7)?;
        for (found, &a) in out.to_vec()?.into_iter().zip(&samples) {
            assert_eq!(found.map(bits), plain_arithmetic(a, B, 0.7).map(bits), "{a}");
        }
        Ok(())
    });
}

#[test]
fn functions_agree_with_it_to_rounding() {
    let is_near = |a: f64, b: f64| a == b || (a - b).abs() <= 1e-15 * b.abs() || (a.is_nan() && b.is_nan());
    let samples = samples();
    on_every_device(|device| {
        let mut out = Grid::zeros(device, [samples.len()])?;
        functions(&mut out, &line(device, &samples)?, B, 0.7)?;
        for (found, &a) in out.to_vec()?.into_iter().zip(&samples) {
            for (own, theirs) in found.into_iter().zip(plain_functions(a, B, 0.7)) {
                assert!(is_near(own.re, theirs.re) && is_near(own.im, theirs.im), "{own} is not {theirs} for {a}");
            }
        }
        Ok(())
    });
}

stencil! {
    fn overlap(a: &Grid<Complex<f32>, 1>, b: &mut Grid<Complex<f32>, 1>, turn: f32) -> Result<Complex<f32>> {
        let mut total: Complex<f32> = Complex::new(0.0, 0.0);
        let rotation = Complex::new(0.0, turn);
        forall i in a {
            b *= rotation;
            total += a.conj() * b;
        }
        Ok(total)
    }

    #[kernels(COMPLEX)]
    fn diffuse(#[boundary(constant(0.0))] z: &mut Grid<Complex<f32>, 1>, r: f32) -> Result<()> {
        forall i in z { z += r * (z[i - 1] - 2.0 * z + z[i + 1]) + laplace::<4>(z); }
        Ok(())
    }

    #[kernels(PAIRS)]
    fn diffuse_pairs(#[boundary(constant(0.0))] z: &mut Grid<[f32; 2], 1>, r: f32) -> Result<()> {
        forall i in z { z += r * (z[i - 1] - 2.0 * z + z[i + 1]) + laplace::<4>(z); }
        Ok(())
    }
}

#[test]
fn a_total_may_be_complex() {
    on_every_device(|device| {
        let a = line(device, &[Complex::new(1.0, 2.0), Complex::new(3.0, 0.0)])?;
        assert_eq!(overlap(&a, &mut a.try_clone()?, 2.0)?, Complex::new(0.0, 28.0));
        Ok(())
    });
}

#[test]
fn sums_of_neighbours_are_those_of_the_parts() {
    assert_twins(&COMPLEX, &PAIRS);
    on_every_device(|device| {
        let (mut z, mut pairs) = (line(device, &[Complex::new(1.0, 2.0)])?, line(device, &[[1.0, 2.0]])?);
        diffuse(&mut z, 0.25).and(diffuse_pairs(&mut pairs, 0.25))?;
        assert_eq!((z.get([0])?, pairs.get([0])?), (Complex::new(-2.0, -4.0), [-2.0, -4.0]));
        Ok(())
    });
}
