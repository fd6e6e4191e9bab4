//! Operations on `f32`s, from a device's own, which may be a few ulps off or lose subnormal numbers.
//!
//! The operands are scaled to near one, where nothing overflows or underflows. One correction by the residual makes a
//! quotient or a root faithful. Its own residual is then exact, and tells on which side of a halfway point the true
//! result lies.

use crate::number::routine::Routine;
use crate::number::term::Term;
use crate::number::{Op, Type};

const ULP: f64 = f32::EPSILON as f64;
const INFINITY: f64 = f64::INFINITY;

/// `x / y`.
pub fn quotient() -> Routine<1> {
    Routine::record(&[Type::F32; 2], |arguments| {
        let (x, y) = (arguments[0], arguments[1]);
        let ((a, above), (b, below)) = (normalised(x), normalised(y));
        let (a, exponent) = (a.unless(a.lt(b), a + a), above - below - a.lt(b).cast(Type::I32));
        let reciprocal = b.like(1.0) / b;
        let rough = a * reciprocal;
        let faithful = (-b).fma(rough, a).fma(reciprocal, rough);
        // In quarters of an ulp. No quotient is exactly halfway.
        let (residual, whole) = ((-b).fma(faithful, a), (faithful * (4.0 / ULP)).cast(Type::I32));
        let distance = whole.like(1).unless(residual.abs().gt(b * (ULP / 2.0)), 3);
        let significand = whole.unless(residual.gt(0.0), whole + distance).unless(residual.lt(0.0), whole - distance);
        let bits = significand.rounded_at(exponent + x.bias()) | (x.bit_cast() ^ y.bit_cast()).sign();
        let inverse =
            y.unless(y.eq(0.0), y.like(INFINITY).copysign(y)).unless(y.abs().eq(INFINITY), y.like(0.0).copysign(y));
        [(x * inverse).unless(is_usual(x.abs()) & is_usual(y.abs()), bits.bit_cast())]
    })
}

/// `x.sqrt()`.
pub fn root() -> Routine<1> {
    Routine::record(&[Type::F32], |arguments| {
        let (x, (mantissa, exponent)) = (arguments[0], normalised(arguments[0]));
        let square = mantissa.unless((exponent & 1).eq(1), mantissa + mantissa);
        let rough = square.apply(Op::Sqrt, &[]);
        let faithful = (-rough).fma(rough, square).fma(x.like(0.5) / rough, rough);
        // Tuckerman's test.
        let [lower, upper] = [faithful - ULP, faithful + ULP];
        let [is_above_lower, is_nearer_upper] = [lower, upper].map(|other| (-faithful).fma(other, square).gt(0.0));
        let nearest = lower.unless(is_above_lower, faithful).unless(is_nearer_upper, upper);
        [x.unless(x.lt(0.0), f64::NAN).unless(is_usual(x), nearest.scaled_in_range(exponent >> 1))]
    })
}

/// The routine for a product, a minimum or a maximum that may meet subnormal numbers, on a device that has none.
pub fn keeping_subnormals(op: Op) -> Option<Routine<1>> {
    let types = &[Type::F32; 2];
    match op {
        Op::Mul => Some(Routine::record(types, |x| [product(x[0], x[1])])),
        Op::Min | Op::Max => {
            Some(Routine::record(types, |x| [x[0].bit_cast().extreme(op, x[1].bit_cast()).bit_cast()]))
        }
        _ => None,
    }
}

fn product<'r>(x: Term<'r>, y: Term<'r>) -> Term<'r> {
    let ((a, first), (b, second)) = (normalised(x), normalised(y));
    let ((nearest, carry), residual) = (normalised(a * b), a.fma(b, -(a * b)));
    let significand =
        (nearest * (4.0 / ULP)).cast(Type::I32) + residual.gt(0.0).cast(Type::I32) - residual.lt(0.0).cast(Type::I32);
    let size = significand.rounded_at(first + second + carry + x.bias());
    let [x_size, y_size] = [x, y].map(lifted);
    let size = (x_size * y_size).bit_cast().unless(is_usual(x_size) & is_usual(y_size), size);
    (size | (x.bit_cast() ^ y.bit_cast()).sign()).bit_cast()
}

fn is_subnormal(x: Term<'_>) -> Term<'_> {
    x.bit_cast().magnitude().lt(1_i64 << x.fraction_bits())
}

/// `|x|`; if that is subnormal, in units of the least such number.
fn lifted(x: Term<'_>) -> Term<'_> {
    x.abs().unless(is_subnormal(x), x.bit_cast().magnitude().cast(Type::F32))
}

fn is_usual(x: Term<'_>) -> Term<'_> {
    x.gt(0.0) & x.lt(INFINITY)
}

/// `(m, e)` with `|x| = m * 2^e` and `m` from 1 to below 2, if `x` is finite and not zero.
fn normalised(x: Term<'_>) -> (Term<'_>, Term<'_>) {
    let size = lifted(x);
    let exponent = (size.bit_cast() >> x.fraction_bits()) - x.bias();
    (size.scaled_in_range(-exponent), exponent.unless(is_subnormal(x), exponent - (x.bias() + x.fraction_bits() - 1)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::number::divisor::tests::hard_number;
    use crate::number::flush::Underflow;
    use crate::number::{Arithmetic, Value};

    /// Its quotients and roots are off by so many ulps.
    struct Sloppy(i32);

    impl Arithmetic for Sloppy {
        type Number = Value;

        fn constant(&mut self, value: Value) -> Value {
            value
        }

        fn apply(&mut self, op: Op, operands: &[Value]) -> Value {
            match (op, op.evaluate(operands)) {
                (Op::Div | Op::Sqrt, Value::F32(x)) => {
                    Value::F32(f32::from_bits(x.to_bits().wrapping_add_signed(self.0)))
                }
                (_, exact) => exact,
            }
        }

        fn type_of(&self, number: Value) -> Type {
            number.ty()
        }
    }

    fn assert_ieee(device: &mut impl Arithmetic<Number = Value>, routine: &Routine<1>, op: Op, operands: &[Value]) {
        let ([got], wanted) = (routine.run(device, operands), op.evaluate(operands));
        let are_nans = got.as_f64().is_nan() && wanted.as_f64().is_nan();
        assert!(got == wanted || are_nans, "{op:?} of {operands:?} is {got:?}");
    }

    #[test]
    fn quotients_and_roots_are_those_of_ieee() {
        let (quotient, root, mut random) = (quotient(), root(), fastrand::Rng::with_seed(1));
        for _ in 0..200_000 {
            let ([x, y], ulps) = ([0; 2].map(|_| hard_number(&mut random, Type::F32)), random.i32(-4..=4));
            // As near to halfway between two floats as a dividend gets, which for subnormal ones is on it.
            let halfway = x.as_f64().midpoint(Value::from_bits(Type::F32, x.bits() + 1).as_f64());
            let [dividend, square] = [y.as_f64(), halfway].map(|by| Value::F64(halfway * by).cast(Type::F32));
            [[x, y], [dividend, y]]
                .iter()
                .for_each(|operands| assert_ieee(&mut Sloppy(ulps), &quotient, Op::Div, operands));
            [[x], [square]].iter().for_each(|operands| assert_ieee(&mut Sloppy(ulps), &root, Op::Sqrt, operands));
        }
    }

    #[test]
    fn a_device_without_subnormals_can_keep_them() {
        let mut random = fastrand::Rng::with_seed(1);
        for (op, routine) in [Op::Mul, Op::Min, Op::Max].map(|op| (op, keeping_subnormals(op).unwrap())) {
            for _ in 0..100_000 {
                assert_ieee(
                    &mut Underflow::Unreliable,
                    &routine,
                    op,
                    &[0; 2].map(|_| hard_number(&mut random, Type::F32)),
                );
            }
        }
    }

    #[test]
    #[ignore = "takes a minute"]
    fn every_mantissa_has_its_root() {
        let root = root();
        for bits in 1.0_f32.to_bits()..4.0_f32.to_bits() {
            [-4, 4]
                .into_iter()
                .for_each(|ulps| assert_ieee(&mut Sloppy(ulps), &root, Op::Sqrt, &[Value::F32(f32::from_bits(bits))]));
        }
    }
}
