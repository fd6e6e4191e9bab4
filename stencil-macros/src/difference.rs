//! The weights of the finite differences, as exact fractions.
//!
//! For an order of `2m`, all follow from binomial coefficients (Fornberg, 1988, tabulates them).

use stencil_ir::{Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Difference {
    First,
    Second,
    Laplace,
    Forward,
    Backward,
}

impl Difference {
    pub fn named(name: &str) -> Option<Difference> {
        Some(match name {
            "d1" => Difference::First,
            "d2" => Difference::Second,
            "laplace" => Difference::Laplace,
            "d1_forward" => Difference::Forward,
            "d1_backward" => Difference::Backward,
            _ => return None,
        })
    }

    /// The weight of the point itself, for a difference along this many axes at once.
    pub fn centre(self, order: usize, axes: usize) -> Option<Fraction> {
        let squares = (1..=order as u128 / 2).map(|k| k * k);
        let denominator = squares.clone().fold(1, |multiple, square| multiple / gcd(multiple, square) * square);
        let numerator = 2 * axes as u128 * squares.map(|square| denominator / square).sum::<u128>();
        let weight = Fraction { is_negative: true, numerator, denominator, halvings: 0 };
        matches!(self, Difference::Second | Difference::Laplace).then_some(weight)
    }

    /// The other offsets with their weights: pairs from the inside out, the one ahead first.
    pub fn neighbours(self, order: usize) -> impl Iterator<Item = (i32, Fraction)> {
        let m = order as u128 / 2;
        (1..=m).flat_map(move |k| {
            let (middle, distance) = (binomial(2 * m, m), k as i32);
            let (numerator, denominator, halvings) = match self {
                Difference::First => (binomial(2 * m, m - k), k * middle, 0),
                Difference::Second | Difference::Laplace => (2 * binomial(2 * m, m - k), k * k * middle, 0),
                Difference::Forward | Difference::Backward => {
                    (m * middle * binomial(2 * m - 1, m - k), (2 * k - 1).pow(2), 4 * m as i32 - 3)
                }
            };
            let ahead = Fraction { is_negative: k % 2 == 0, numerator, denominator, halvings };
            let opposite = Fraction { is_negative: !ahead.is_negative, ..ahead };
            match self {
                Difference::First => [(distance, ahead), (-distance, opposite)],
                Difference::Second | Difference::Laplace => [(distance, ahead), (-distance, ahead)],
                Difference::Forward => [(distance, ahead), (1 - distance, opposite)],
                Difference::Backward => [(distance - 1, ahead), (-distance, opposite)],
            }
        })
    }
}

/// `numerator / denominator / 2^halvings`, which is not zero.
#[derive(Clone, Copy, Debug)]
pub struct Fraction {
    is_negative: bool,
    numerator: u128,
    denominator: u128,
    halvings: i32,
}

impl Fraction {
    /// The nearest float of type `ty`.
    pub fn rounded(self, ty: Type) -> Value {
        let Fraction { is_negative, numerator, denominator, mut halvings } = self;
        let (mut digits, mut rest) = (numerator / denominator, numerator % denominator);
        while digits < 1 << 64 {
            (digits, rest, halvings) = (2 * digits + 2 * rest / denominator, 2 * rest % denominator, halvings + 1);
        }
        // The last bit stands for all that follows, so the conversion is the only rounding.
        digits |= u128::from(rest != 0);
        let size = if ty == Type::F32 { f64::from(digits as f32) } else { digits as f64 };
        let scale = f64::from_bits(((1023 - halvings) as u64) << 52);
        Value::F64(if is_negative { -size * scale } else { size * scale }).cast(ty)
    }
}

fn binomial(n: u128, k: u128) -> u128 {
    (0..k).fold(1, |product, taken| product * (n - taken) / (taken + 1))
}

fn gcd(a: u128, b: u128) -> u128 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits;

    fn ahead(difference: Difference, order: usize, ty: Type) -> Vec<Value> {
        difference.neighbours(order).step_by(2).map(|(_, weight)| weight.rounded(ty)).collect()
    }

    #[test]
    fn weights_are_the_nearest_floats_to_the_known_fractions() {
        let second = [8.0 / 5.0, -1.0 / 5.0, 8.0 / 315.0, -1.0 / 560.0];
        assert_eq!(ahead(Difference::Second, 8, Type::F64), second.map(Value::F64));
        let staggered = [1225.0 / 1024.0, -245.0 / 3072.0, 49.0 / 5120.0, -5.0 / 7168.0];
        assert_eq!(ahead(Difference::Forward, 8, Type::F32), staggered.map(Value::F32));
        let centre = Difference::Laplace.centre(8, 3).map(|weight| weight.rounded(Type::F64));
        assert_eq!(centre, Some(Value::F64(-205.0 / 24.0)));
    }

    #[test]
    fn every_order_differentiates_a_parabola() {
        use Difference::*;
        for order in (2..=limits::ORDER).step_by(2) {
            for (difference, expected) in [(First, 1.0), (Second, 2.0), (Forward, 2.0), (Backward, 0.0)] {
                let centre = difference.centre(order, 1).map(|weight| (0, weight));
                let term = |(x, weight): (i32, Fraction)| weight.rounded(Type::F64).as_f64() * f64::from(x * x + x + 1);
                let found: f64 = difference.neighbours(order).chain(centre).map(term).sum();
                assert!((found - expected).abs() < 1e-13, "{difference:?} of order {order} gives {found}");
            }
        }
    }
}
