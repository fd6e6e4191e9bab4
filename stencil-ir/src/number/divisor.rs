//! Division by a number that is known beforehand, in three operations and with the bits of IEEE division.
//!
//! With `y` the rounded reciprocal of `d`, the product `q = x * y` is corrected by its exact residual, in two fused
//! multiply-adds: `q - (d * q - x) * y`. That is the correctly rounded quotient unless something overflows or
//! underflows (Brisebarre, Muller and Raina, IEEE Transactions on Computers, 2004), which two comparisons tell.

use super::{Arithmetic, Op, Type, Value};
use serde::{Deserialize, Serialize};

/// A number that is worked out once for a divisor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ReciprocalPart {
    /// The rounded reciprocal.
    Reciprocal,
    /// The least magnitude of a quotient whose residual is exact; NaN if the divisor or its reciprocal is not normal.
    LeastQuotient,
    /// Zero if a dividend of zero gets the right sign, and otherwise NaN.
    Zero,
}

impl ReciprocalPart {
    /// In the order in which a kernel takes them.
    pub const ALL: [ReciprocalPart; 3] =
        [ReciprocalPart::Reciprocal, ReciprocalPart::LeastQuotient, ReciprocalPart::Zero];

    /// Its value for a float `divisor`.
    pub fn of(self, divisor: Value) -> Value {
        let (least, magnitude) = (divisor.ty().least_normal(), divisor.as_f64().abs());
        let is_normal = (least..=least.recip()).contains(&magnitude);
        let number = match self {
            ReciprocalPart::Reciprocal => return Op::Div.evaluate(&[divisor.ty().of(1), divisor]),
            ReciprocalPart::LeastQuotient if is_normal => least_with_exact_residual(divisor.ty()) / magnitude.min(1.0),
            ReciprocalPart::Zero if is_normal && divisor.as_f64() > 0.0 => 0.0,
            _ => f64::NAN,
        };
        Value::F64(number).cast(divisor.ty())
    }
}

/// Whether a float has no fraction as an `f64`: it is plus or minus a power of two, or else zero or infinite.
pub fn is_power_of_two(divisor: Value) -> bool {
    divisor.as_f64().to_bits().trailing_zeros() + 1 >= f64::MANTISSA_DIGITS
}

/// From here up no residual or correction underflows, though each has twice the digits of a dividend or a quotient.
pub(super) fn least_with_exact_residual(ty: Type) -> f64 {
    ty.least_normal() * (8_u64 << if ty == Type::F32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS }) as f64
}

/// Whether the magnitude of `number` is surely more than `least`. A NaN's is not.
///
/// Of an `f64` it takes the leading bits for an `f32`, since a GPU has far fewer units for the former.
pub(super) fn exceeds<A: Arithmetic>(arithmetic: &mut A, number: A::Number, least: A::Number) -> A::Number {
    let [number, least] = [number, least].map(|own| {
        if arithmetic.type_of(own) == Type::F32 {
            return own;
        }
        let (bits, half) = (arithmetic.apply(Op::BitCast(Type::I64), &[own]), arithmetic.constant(Value::I64(32)));
        let high = arithmetic.apply(Op::Shr, &[bits, half]);
        let high = arithmetic.apply(Op::Cast(Type::I32), &[high]);
        arithmetic.apply(Op::BitCast(Type::F32), &[high])
    });
    let magnitude = arithmetic.apply(Op::Abs, &[number]);
    arithmetic.apply(Op::Lt, &[least, magnitude])
}

/// `dividend / divisor` if the second number is true, from the divisor's parts in the order of [`ReciprocalPart::ALL`].
pub fn quotient<A: Arithmetic>(
    arithmetic: &mut A,
    [dividend, divisor]: [A::Number; 2],
    [reciprocal, least, zero]: [A::Number; 3],
) -> [A::Number; 2] {
    let mut apply = |op, operands: &[A::Number]| arithmetic.apply(op, operands);
    let (rough, negated) = (apply(Op::Mul, &[dividend, reciprocal]), apply(Op::Neg, &[dividend]));
    let excess = apply(Op::Fma, &[divisor, rough, negated]);
    let residual = apply(Op::Neg, &[excess]);
    let quotient = apply(Op::Fma, &[residual, reciprocal, rough]);
    // An overflow leaves a NaN, which fails the comparison.
    let cases = [apply(Op::Eq, &[dividend, zero]), exceeds(arithmetic, quotient, least)];
    [quotient, arithmetic.apply(Op::Or, &cases)]
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::number::Immediate;

    /// Whether it vouched for its result, which must then be right.
    fn vouches(dividend: Value, divisor: Value) -> bool {
        let [got, is_right] =
            quotient(&mut Immediate, [dividend, divisor], ReciprocalPart::ALL.map(|part| part.of(divisor)));
        assert!(!is_right.is_true() || got == Op::Div.evaluate(&[dividend, divisor]), "{dividend:?} / {divisor:?}");
        is_right.is_true()
    }

    /// Runs of equal bits are the hard cases, and so are the ends of the range.
    pub(crate) fn hard_number(random: &mut fastrand::Rng, ty: Type) -> Value {
        let (fraction, exponent) = if ty == Type::F32 { (23, 8) } else { (52, 11) };
        let mut field = |bits: u32| {
            let (all, short) = ((1_u64 << bits) - 1, random.u32(0..bits));
            let few = random.u64(..) & ((1 << short) - 1);
            [few, all - few, all >> short, random.u64(..=all)][random.usize(..4)]
        };
        Value::from_bits(ty, (field(2) & 1) << (exponent + fraction) | field(exponent) << fraction | field(fraction))
    }

    #[test]
    fn what_it_vouches_for_is_ieee_division() {
        let mut random = fastrand::Rng::with_seed(1);
        for ty in [Type::F32, Type::F64] {
            let vouched =
                (0..500_000).filter(|_| vouches(hard_number(&mut random, ty), hard_number(&mut random, ty))).count();
            assert!(vouched > 100_000, "{vouched}");
        }
    }

    #[test]
    fn it_vouches_for_usual_numbers_and_for_zeros() {
        for ty in [Type::F32, Type::F64] {
            for (dividend, divisor) in [(1.0, 3.0), (-1e-20, 1e-6), (7e20, -0.1), (0.0, 12.0), (-0.0, 12.0)] {
                assert!(vouches(Value::F64(dividend).cast(ty), Value::F64(divisor).cast(ty)), "{dividend} / {divisor}");
            }
        }
    }
}
