//! Quotients and square roots from a device's estimate, with the bits of IEEE arithmetic and with no branch.
//!
//! A rough result is refined, by its residual, to a lower and an upper bound. If both round to one float, that is the
//! IEEE result. They do not for about one result in a million, nor where something overflows or underflows.
//!
//! What spreads into a grid of zeros is tiny at its front, over many cells in `f32`. So there the residual of a quotient
//! is scaled up, and does not underflow.

use super::divisor::{exceeds, least_with_exact_residual};
use super::{Arithmetic, Op, Type, Value};

/// What a device estimates in one instruction. It takes subnormal numbers for zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Estimate {
    /// `1 / x`.
    Reciprocal,
    /// `1 / sqrt(x)`.
    ReciprocalRoot,
}

/// The relative error allowed in an estimate, four times that of NVIDIA's; and a bound on that of a correction.
fn errors(ty: Type) -> [f64; 2] {
    if ty == Type::F32 { [-21, -20] } else { [-17, -32] }.map(|exponent| 2.0_f64.powi(exponent))
}

impl Estimate {
    /// An estimate of `x` that is off by this `share`, from -1 to 1, of what it may be.
    pub fn evaluate(self, x: Value, share: f64) -> Value {
        let ty = x.ty();
        let flushed = |x: f64| if x.abs() < ty.least_normal() { 0.0_f64.copysign(x) } else { x };
        let x = flushed(x.as_f64());
        let exact = if self == Estimate::Reciprocal { x.recip() } else { x.sqrt().recip() };
        // An eighth is left for the rounding to `f32`.
        Value::F64(flushed(exact * (1.0 + 0.875 * share * errors(ty)[0]))).cast(ty)
    }
}

/// `dividend / divisor` if the second number is true. It takes fewer operations unless the dividend `may_be_tiny`.
pub fn quotient<A: Arithmetic>(
    arithmetic: &mut A,
    [dividend, divisor]: [A::Number; 2],
    may_be_tiny: bool,
    estimate: impl FnOnce(&mut A, Estimate, A::Number) -> A::Number,
) -> [A::Number; 2] {
    let reciprocal = estimate(arithmetic, Estimate::Reciprocal, divisor);
    let reciprocal = match arithmetic.type_of(divisor) {
        Type::F32 if may_be_tiny => return quotient_however_small(arithmetic, [dividend, divisor], reciprocal),
        Type::F32 => reciprocal,
        _ => refined(arithmetic, reciprocal, divisor, reciprocal),
    };
    let rough = arithmetic.apply(Op::Mul, &[dividend, reciprocal]);
    let [quotient, is_certain] = corrected(arithmetic, rough, [divisor, dividend], reciprocal, 1.0);
    let is_in_range = is_in_range(arithmetic, dividend, &[dividend, quotient]);
    [quotient, arithmetic.apply(Op::And, &[is_in_range, is_certain])]
}

fn quotient_however_small<A: Arithmetic>(
    arithmetic: &mut A,
    [dividend, divisor]: [A::Number; 2],
    reciprocal: A::Number,
) -> [A::Number; 2] {
    // A residual has twice the digits of the dividend.
    let scale = 4.0_f64.powi(f32::MANTISSA_DIGITS as i32);
    let [factor, minus_one, largest] = [scale, -1.0, f32::MAX.into()].map(|number| like(arithmetic, divisor, number));
    let rough = arithmetic.apply(Op::Mul, &[dividend, reciprocal]);
    let scaled = [divisor, dividend].map(|number| arithmetic.apply(Op::Mul, &[number, factor]));
    let [quotient, is_certain] = corrected(arithmetic, rough, scaled, reciprocal, scale.recip());
    // A subnormal quotient by a power of two is often halfway between two floats, but then the rough one is right.
    let (miss, zero) = (arithmetic.apply(Op::Fma, &[divisor, reciprocal, minus_one]), like(arithmetic, divisor, 0.0));
    let is_exact = arithmetic.apply(Op::Eq, &[miss, zero]);
    let is_certain = arithmetic.apply(Op::Or, &[is_certain, is_exact]);
    let magnitude = arithmetic.apply(Op::Abs, &[quotient]);
    let is_finite = arithmetic.apply(Op::Le, &[magnitude, largest]);
    [quotient, arithmetic.apply(Op::And, &[is_finite, is_certain])]
}

/// The square root of `square` if the second number is true.
pub fn root<A: Arithmetic>(
    arithmetic: &mut A,
    square: A::Number,
    estimate: impl FnOnce(&mut A, Estimate, A::Number) -> A::Number,
) -> [A::Number; 2] {
    // This keeps the estimate finite at zero, and changes no other number in range.
    let least = like(arithmetic, square, arithmetic.type_of(square).least_normal());
    let positive = arithmetic.apply(Op::Add, &[square, least]);
    let mut reciprocal = estimate(arithmetic, Estimate::ReciprocalRoot, positive);
    if arithmetic.type_of(square) == Type::F64 {
        let half = like(arithmetic, square, 0.5);
        let [root, slope] = [positive, half].map(|factor| arithmetic.apply(Op::Mul, &[factor, reciprocal]));
        reciprocal = refined(arithmetic, reciprocal, root, slope);
    }
    let rough = arithmetic.apply(Op::Mul, &[square, reciprocal]);
    let [root, is_certain] = corrected(arithmetic, rough, [rough, square], reciprocal, 0.5);
    let is_in_range = is_in_range(arithmetic, square, &[square]);
    [root, arithmetic.apply(Op::And, &[is_in_range, is_certain])]
}

/// A constant of the type of `other`.
fn like<A: Arithmetic>(arithmetic: &mut A, other: A::Number, number: f64) -> A::Number {
    arithmetic.constant(Value::F64(number).cast(arithmetic.type_of(other)))
}

/// A step of Newton's towards the `reciprocal` of `number`, which doubles its digits.
fn refined<A: Arithmetic>(arithmetic: &mut A, reciprocal: A::Number, number: A::Number, slope: A::Number) -> A::Number {
    let (one, negated) = (like(arithmetic, number, 1.0), arithmetic.apply(Op::Neg, &[number]));
    let lack = arithmetic.apply(Op::Fma, &[negated, reciprocal, one]);
    arithmetic.apply(Op::Fma, &[slope, lack, reciprocal])
}

/// `rough - (rough * factor - product) * reciprocal * scale`, and whether its rounding is certain. It is the end
/// nearer to `rough`. An overflow of that leaves a NaN, which is not certain.
fn corrected<A: Arithmetic>(
    arithmetic: &mut A,
    rough: A::Number,
    [factor, product]: [A::Number; 2],
    reciprocal: A::Number,
    scale: f64,
) -> [A::Number; 2] {
    let (zero, negated) = (like(arithmetic, rough, 0.0), arithmetic.apply(Op::Neg, &[product]));
    let excess = arithmetic.apply(Op::Fma, &[factor, rough, negated]);
    // Adding zero makes a zero positive, and taking that away leaves the sign of a rough zero.
    let excess = arithmetic.apply(Op::Fma, &[excess, reciprocal, zero]);
    let margin = errors(arithmetic.type_of(rough))[1];
    let ends = [1.0 - margin, 1.0 + margin].map(|share| {
        let weight = like(arithmetic, rough, -scale * share);
        arithmetic.apply(Op::Fma, &[excess, weight, rough])
    });
    [ends[0], arithmetic.apply(Op::Eq, &ends)]
}

/// Whether `operand` is zero, or all the `numbers` are so large that no correction underflows.
fn is_in_range<A: Arithmetic>(arithmetic: &mut A, operand: A::Number, numbers: &[A::Number]) -> A::Number {
    let [zero, least] =
        [0.0, least_with_exact_residual(arithmetic.type_of(operand))].map(|number| like(arithmetic, operand, number));
    let mut are_large = arithmetic.constant(Value::Bool(true));
    for &number in numbers {
        let is_large = exceeds(arithmetic, number, least);
        are_large = arithmetic.apply(Op::And, &[are_large, is_large]);
    }
    let is_zero = arithmetic.apply(Op::Eq, &[operand, zero]);
    arithmetic.apply(Op::Or, &[are_large, is_zero])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::number::Immediate;
    use crate::number::divisor::tests::hard_number;

    /// Whether it vouched for the root of one operand or the quotient of two, which must then be right.
    fn vouches(operands: &[Value], share: f64) -> bool {
        let off = |_: &mut Immediate, estimate: Estimate, of| estimate.evaluate(of, share);
        let ways = [true, false].map(|may_be_tiny| {
            let (op, [got, is_right]) = match *operands {
                [dividend, divisor] => (Op::Div, quotient(&mut Immediate, [dividend, divisor], may_be_tiny, off)),
                _ => (Op::Sqrt, root(&mut Immediate, operands[0], off)),
            };
            assert!(!is_right.is_true() || got == op.evaluate(operands), "{op:?} of {operands:?}, off by {share}");
            is_right.is_true()
        });
        ways[0]
    }

    #[test]
    fn what_it_vouches_for_is_ieee_arithmetic() {
        let mut random = fastrand::Rng::with_seed(1);
        for (ty, count) in [(Type::F32, 1), (Type::F32, 2), (Type::F64, 1), (Type::F64, 2)] {
            let mut trial = || {
                let operands = [(); 2].map(|()| hard_number(&mut random, ty));
                vouches(&operands[..count], [-1.0, 0.0, 1.0, 2.0 * random.f64() - 1.0][random.usize(..4)])
            };
            let vouched = (0..300_000).filter(|_| trial()).count();
            assert!(vouched > 30_000, "{vouched}");
        }
    }

    /// With `m` halfway between two numbers, these make `m * divisor - dividend` or `m * m - square` tiny.
    #[test]
    fn it_is_not_misled_by_results_that_are_nearly_halfway() {
        let mut random = fastrand::Rng::with_seed(2);
        for (ty, digits) in [(Type::F32, f32::MANTISSA_DIGITS), (Type::F64, f64::MANTISSA_DIGITS)] {
            let (modulus, number) = (2_u128 << digits, |n: u128| Value::F64(n as f64).cast(ty));
            let mut doubts = [0; 2];
            for _ in 0..20_000 {
                let (divisor, share) = (random.u128(modulus / 4..modulus / 2) | 1, 2.0 * random.f64() - 1.0);
                let step = |x: u128, _| x.wrapping_mul(2_u128.wrapping_sub(divisor.wrapping_mul(x)));
                let miss = 2 * random.u128(..1 << random.clone().u32(..digits / 2)) + 1;
                let halfway = (0..6).fold(divisor, step).wrapping_mul(miss) % modulus;
                for halfway in [halfway, modulus - halfway] {
                    let dividend = (halfway * divisor + modulus / 2) / modulus;
                    doubts[0] += usize::from(!vouches(&[number(dividend), number(divisor)], share));
                }
                // The root of 1 + 2x is just below 1 + x.
                doubts[1] += usize::from(!vouches(&[number((modulus / 4 + miss) << (1 - digits % 2))], share));
            }
            assert!(doubts.iter().all(|&count| count > 1000), "{doubts:?}");
        }
    }

    #[test]
    fn it_vouches_for_tiny_quotients_in_single_precision() {
        let mut random = fastrand::Rng::with_seed(3);
        for (divisor, share) in [(1.0, 0.0), (-4.0, 0.0), (3.0, 1.0), (0.7, -1.0), (-1.3e9, 0.3)] {
            let mut tiny = || f32::from_bits(random.u32(..1 << random.clone().u32(..29)) | random.u32(..2) << 31);
            let doubts = (0..50_000).filter(|_| !vouches(&[tiny(), divisor].map(Value::F32), share)).count();
            assert!(doubts < 10, "{doubts} by {divisor}");
        }
    }

    #[test]
    fn it_vouches_for_usual_numbers_and_for_zeros() {
        for ty in [Type::F32, Type::F64] {
            let number = |x: f64| Value::F64(x).cast(ty);
            for operands in [[1.0, 3.0], [1e-20, 1e-6], [7e20, -0.1], [0.0, -12.0], [-0.0, 12.0], [0.0, 1.0]] {
                assert!(vouches(&operands.map(number), 1.0) && vouches(&[number(operands[0])], -1.0), "{operands:?}");
            }
        }
    }
}
