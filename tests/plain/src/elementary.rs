//! The elementary functions, from Rust's own in `f64`.

use crate::float::{Float, Real};

/// The two units in the last place that the manual allows, and as many for Rust's library.
const ULPS: f64 = 4.0;

impl<F: Real> Float<F> {
    /// The bound is twice what the ends of the operands' bounds show, since the function is nearly straight there.
    fn elementary(self, other: Self, name: &str, function: impl Fn(f64, f64) -> f64) -> Self {
        let value = function(self.wide(), other.wide());
        let corners = [-1.0, 1.0].map(|a| [-1.0, 1.0].map(|b| (a * self.error, b * other.error)));
        let moves = corners.as_flattened().iter().map(|(a, b)| function(self.wide() + a, other.wide() + b) - value);
        let moved = if self.error + other.error < 0.1 { moves.map(f64::abs).sum::<f64>() / 2.0 } else { f64::INFINITY };
        let error = moved + ULPS * (F::EPSILON * value.abs() + F::tiny());
        let operation = name.bytes().fold(0, |hash: u8, byte| hash.wrapping_mul(31).wrapping_add(byte));
        Float::rounded(F::nearest(value), error, operation, &[self, other])
    }

    pub fn sin_cos(self) -> (Self, Self) {
        (self.sin(), self.cos())
    }
}

macro_rules! functions {
    ($($library:ident::$name:ident($($other:ident)?)),*) => {
        impl<F: Real> Float<F> {$(
            pub fn $name(self $(, $other: Self)?) -> Self {
                let other = [$($other,)? Float::of(F::nearest(0.0))][0];
                self.elementary(other, stringify!($name), |x, _y| $library::$name(x $(, { let $other = _y; $other })?))
            }
        )*}
    };
}

functions!(f64::exp(), f64::exp2(), f64::exp_m1(), f64::sinh(), f64::cosh(), f64::tanh());
functions!(f64::ln(), f64::ln_1p(), f64::log2(), f64::log10(), libm::asinh(), libm::acosh(), libm::atanh());
functions!(f64::sin(), f64::cos(), f64::tan(), f64::asin(), f64::acos(), f64::atan(), f64::cbrt());
functions!(libm::erf(), libm::erfc(), f64::powf(y), f64::hypot(y), f64::atan2(y), f64::log(y));
