//! Seeded arguments: of every magnitude, and crowded where a function changes its formula or cancels.

use crate::Function;
use fastrand::Rng;
use std::f64::consts::{FRAC_PI_2, LN_2, SQRT_2};
use stencil_runtime::Real;

/// A float type whose bits can be drawn.
pub trait Float: Real {
    /// The bits of precision.
    const DIGITS: i32;
    /// The exponent of the least normal number.
    const LEAST_EXPONENT: i32;
    /// The float that is nearest to a multiple of a quarter turn.
    const NEAREST_TO_A_QUADRANT: Self;

    /// The number whose bits are greater by `steps`.
    fn stepped(self, steps: i64) -> Self;
}

macro_rules! float {
    ($($float:ident: $nearest:expr),*) => {$(
        impl Float for $float {
            const DIGITS: i32 = $float::MANTISSA_DIGITS as i32;
            const LEAST_EXPONENT: i32 = $float::MIN_EXP - 1;
            const NEAREST_TO_A_QUADRANT: $float = $nearest;

            fn stepped(self, steps: i64) -> $float {
                $float::from_bits(self.to_bits().wrapping_add(steps as _))
            }
        }
    )*};
}

float!(f32: 16_367_173.0 * (1_u128 << 72) as f32, f64: 6_381_956_970_095_103.0 * f64::from_bits((1023 + 797) << 52));

/// Every pair of special numbers, and `count` that are drawn.
pub fn arguments<T: Float>(function: Function, count: usize, seed: u64) -> Vec<[T; 2]> {
    let ends = [T::zero().stepped(1), T::min_positive_value(), T::max_value(), T::NEAREST_TO_A_QUADRANT];
    let magnitudes = [0.0, 0.5, 1.0, 2.0, 3.0, 1e22, f64::INFINITY, f64::NAN].map(T::of).into_iter().chain(ends);
    let special = Vec::from_iter(magnitudes.flat_map(|x| [x, -x]));
    let seconds = &special[..if function.is_binary() { special.len() } else { 1 }];
    let pairs = special.iter().flat_map(|&x| seconds.iter().map(move |&y| [x, y]));
    let mut random = Rng::with_seed(seed);
    pairs.chain((0..count).map(|_| pair(function, &mut random))).collect()
}

fn pair<T: Float>(function: Function, random: &mut Rng) -> [T; 2] {
    let (x, y): (T, T) = (number(random), number(random));
    let greatest_logarithm = -f64::from(T::LEAST_EXPONENT - T::DIGITS) * LN_2;
    match (function, random.u32(..4)) {
        (Function::Powf, 0) => [x, T::of(random.i32(-40..40).into())],
        // Powers all over the range, whose logarithms must be the most precise.
        (Function::Powf, 1 | 2) => [x.abs(), T::of(between(random, -1.0, 1.0) * greatest_logarithm) / x.abs().ln()],
        (Function::Log, 1..) => [x.abs(), y.abs()],
        (Function::Atan2 | Function::Hypot, 0 | 1) => [x, x * T::of(between(random, -4.0, 4.0))],
        _ => [x, y],
    }
}

fn number<T: Float>(random: &mut Rng) -> T {
    let near = |random: &mut Rng, x: f64| {
        let reach = 1 << random.i32(0..T::DIGITS);
        T::of(x).stepped(random.i64(-reach..=reach))
    };
    let magnitude = match random.u32(..10) {
        0 | 1 => T::zero().stepped(random.i64(..)),
        2 => T::of(between(random, -f64::from(T::DIGITS) - 4.0, 40.0).exp2()),
        3 | 4 => T::of(between(random, 0.0, 1.5)),
        5 => T::of(between(random, 0.0, 30.0)),
        6 => T::of(between(random, 0.0, -1.1 * f64::from(T::LEAST_EXPONENT - T::DIGITS))),
        7 => T::of(FRAC_PI_2 * between(random, 0.0, 40.0).exp2().floor()).stepped(random.i64(-1..=1)),
        8 => {
            let places = [0.5, 1.0, SQRT_2, SQRT_2 / 2.0, LN_2 / 2.0, FRAC_PI_2 / 2.0, 1.5 * FRAC_PI_2];
            let place = random.choice(places).expect("there are some");
            near(random, place)
        }
        _ => {
            let (least, greatest): (f64, f64) = (T::min_positive_value().into(), T::max_value().into());
            let ends = [least, -least.ln(), greatest.ln(), greatest.ln() + LN_2, (-least.ln()).sqrt()];
            let end = random.choice(ends).expect("there are some");
            near(random, end)
        }
    };
    if random.bool() { magnitude } else { -magnitude }
}

fn between(random: &mut Rng, low: f64, high: f64) -> f64 {
    low + (high - low) * random.f64()
}
