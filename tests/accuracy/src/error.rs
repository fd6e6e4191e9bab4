//! How far a result is from that of MPFR.

use crate::{Float, Function};
use rug::ops::Pow;

const BITS: u32 = 100;

/// The result with the greatest error among some.
#[derive(Clone, Copy, Debug)]
pub struct Worst<T> {
    /// In units of the last place of the exact result. A wrong NaN, infinity or sign of zero makes it infinite.
    pub ulps: f64,
    /// What the function was given.
    pub arguments: [T; 2],
    /// What it gave.
    pub result: T,
}

impl<T: Float> Worst<T> {
    /// Of a function's `results` for these `arguments`.
    ///
    /// # Panics
    /// If there are none.
    pub fn of(function: Function, arguments: &[[T; 2]], results: &[T]) -> Worst<T> {
        let measured = |(&arguments, &result): (&[T; 2], &T)| Worst {
            ulps: ulps(result, exact(function, arguments.map(T::into))),
            arguments,
            result,
        };
        arguments.iter().zip(results).map(measured).reduce(Worst::max).expect("there are results")
    }

    /// The worse of two.
    pub fn max(self, other: Worst<T>) -> Worst<T> {
        if other.ulps > self.ulps { other } else { self }
    }
}

fn ulps<T: Float>(result: T, exact: rug::Float) -> f64 {
    let (rounded, got): (T, f64) = (T::of(exact.to_f64()), result.into());
    if result.is_nan() || rounded.is_nan() {
        return if result.is_nan() == rounded.is_nan() { 0.0 } else { f64::INFINITY };
    }
    if got.is_sign_negative() != exact.is_sign_negative() {
        return f64::INFINITY;
    }
    let Some(exponent) = exact.get_exp().filter(|_| !(rounded.is_infinite() && result == rounded)) else {
        return if result == rounded { 0.0 } else { f64::INFINITY };
    };
    // An overflow counts as the next power of two.
    let got = if got.is_infinite() { big(got.signum()) << (2 - T::LEAST_EXPONENT) } else { big(got) };
    ((got - exact) << (T::DIGITS - exponent.max(T::LEAST_EXPONENT + 1))).to_f64().abs()
}

fn big(x: f64) -> rug::Float {
    rug::Float::with_val(BITS, x)
}

fn exact(function: Function, [x, y]: [f64; 2]) -> rug::Float {
    let (x, y) = (big(x), big(y));
    match function {
        Function::Exp => x.exp(),
        Function::Exp2 => x.exp2(),
        Function::ExpM1 => x.exp_m1(),
        Function::Sinh => x.sinh(),
        Function::Cosh => x.cosh(),
        Function::Tanh => x.tanh(),
        Function::Ln => x.ln(),
        Function::Ln1p => x.ln_1p(),
        Function::Log2 => x.log2(),
        Function::Log10 => x.log10(),
        Function::Asinh => x.asinh(),
        Function::Acosh => x.acosh(),
        Function::Atanh => x.atanh(),
        Function::Sin => x.sin(),
        Function::Cos => x.cos(),
        Function::Tan => x.tan(),
        Function::Asin => x.asin(),
        Function::Acos => x.acos(),
        Function::Atan => x.atan(),
        Function::Cbrt => x.cbrt(),
        Function::Erf => x.erf(),
        Function::Erfc => x.erfc(),
        Function::Atan2 => x.atan2(&y),
        Function::Hypot => x.hypot(&y),
        Function::Powf => x.pow(y),
        Function::Log => x.ln() / y.ln(),
    }
}
