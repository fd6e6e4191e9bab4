//! Arithmetic on `f64`s that are held as the `i64`s with their bits: as much as the positions of scattered points need.

use crate::number::routine::Routine;
use crate::number::term::Term;
use crate::number::{Op, Type};

const FRACTION: i64 = (1 << 52) - 1;
const NAN: i64 = f64::NAN.to_bits().cast_signed();

/// The routine of an operation whose first operand is an `f64`, if there is one. That of `%` is a [`Remainder`].
pub fn on_f64_bits(op: Op) -> Option<Routine<1>> {
    let formula: for<'r> fn(&[Term<'r>]) -> Term<'r> = match op {
        Op::Group | Op::BitCast(_) => |x| x[0],
        Op::Abs => |x| x[0].magnitude(),
        Op::Copysign => |x| x[0].magnitude() | x[1].sign(),
        Op::Add => |x| sum(x[0], x[1]),
        Op::Sub => |x| sum(x[0], x[1] ^ i64::MIN),
        Op::Mul => |x| product(x[0], x[1]),
        Op::Floor => |x| floor(x[0]),
        Op::Eq => |x| are_ordered(x) & x[0].rank().eq(x[1].rank()),
        Op::Ne => |x| !(are_ordered(x) & x[0].rank().eq(x[1].rank())),
        Op::Lt => |x| are_ordered(x) & x[0].rank().lt(x[1].rank()),
        Op::Le => |x| are_ordered(x) & !x[1].rank().lt(x[0].rank()),
        Op::Min => |x| x[0].extreme(Op::Min, x[1]),
        Op::Max => |x| x[0].extreme(Op::Max, x[1]),
        Op::Cast(Type::I64) => |x| truncated(x[0]),
        Op::Cast(Type::F32) => |x| narrowed(x[0]),
        _ => return None,
    };
    Some(Routine::record(&[Type::I64; 2], |arguments| [formula(arguments)]))
}

/// `x % y` as a long division, which takes a step for each binary digit of the quotient.
pub struct Remainder {
    /// From `x` and `y`: the first rest, and the number of steps.
    pub start: Routine<2>,
    /// From `x`, `y` and a rest: the next.
    pub step: Routine<1>,
    /// From `x`, `y` and the last rest: the result.
    pub finish: Routine<1>,
}

impl Remainder {
    /// That of `f64`s that are held as `i64`s.
    pub fn of_f64_bits() -> Remainder {
        let types = &[Type::I64; 3];
        let finish = Routine::record(types, |arguments| {
            let (x, y, rest) = (arguments[0], arguments[1], arguments[2]);
            let exact = nearest((rest % significand(y)) << 10, exponent(y)) | x.sign();
            let is_undefined = !is_finite(x) | y.is_nan() | y.magnitude().eq(0);
            [exact.unless(x.magnitude().lt(y.magnitude()), x).unless(is_undefined, NAN)]
        });
        let start = Routine::record(types, |x| [significand(x[0]), exponent(x[0]) - exponent(x[1])]);
        Remainder { start, step: Routine::record(types, |x| [(x[2] % significand(x[1])) << 1]), finish }
    }
}

/// Biased. Subnormal numbers have that of the least normal one.
fn exponent(x: Term<'_>) -> Term<'_> {
    (x.magnitude() >> 52).max(1)
}

fn significand(x: Term<'_>) -> Term<'_> {
    x.magnitude() - ((exponent(x) - 1) << 52)
}

fn is_finite(x: Term<'_>) -> Term<'_> {
    x.magnitude().lt(x.infinity())
}

fn are_ordered<'r>(both: &[Term<'r>]) -> Term<'r> {
    !(both[0].is_nan() | both[1].is_nan())
}

/// `digits` with their leading one moved up to bit 62, and the `exponent` that makes up for that.
fn normalised<'r>(digits: Term<'r>, exponent: Term<'r>) -> (Term<'r>, Term<'r>) {
    [32, 16, 8, 4, 2, 1].into_iter().fold((digits, exponent), |(digits, exponent), count: i64| {
        let has_room = digits.lt(1_i64 << (63 - count));
        (digits.unless(has_room, digits << count), exponent.unless(has_room, exponent - count))
    })
}

/// The float nearest to `digits`, whose bit 62 is worth the power of two with this biased `exponent`.
fn nearest<'r>(digits: Term<'r>, exponent: Term<'r>) -> Term<'r> {
    let (full, exponent) = normalised(digits, exponent);
    full.shifted_with_sticky_bit(full.like(8)).rounded_at(exponent).unless(digits.eq(0), 0)
}

fn sum<'r>(x: Term<'r>, y: Term<'r>) -> Term<'r> {
    let is_less = x.magnitude().lt(y.magnitude());
    let (large, small, are_opposed) = (x.unless(is_less, y), y.unless(is_less, x), (x ^ y).lt(0));
    let aligned = (significand(small) << 9).shifted_with_sticky_bit(exponent(large) - exponent(small));
    let digits = (significand(large) << 9) + aligned.unless(are_opposed, -aligned);
    let finite = nearest(digits, exponent(large) + 1) | large.unless(digits.eq(0), x & y).sign();
    finite.unless(!is_finite(large), large.unless(are_opposed & !is_finite(small), NAN))
}

fn product<'r>(x: Term<'r>, y: Term<'r>) -> Term<'r> {
    const LOW: i64 = (1 << 26) - 1;
    let [(a, first), (b, second)] = [x, y].map(|x| normalised(significand(x) << 10, exponent(x)));
    let [[a_high, a_low], [b_high, b_low]] = [a, b].map(|digits| [digits >> 36, digits >> 10 & LOW]);
    let low = a_low * b_low;
    let middle = a_high * b_low + a_low * b_high + (low >> 26);
    let sticky = (low & LOW | middle & ((1_i64 << 18) - 1)).min(1);
    let digits = (((a_high * b_high) << 8) + (middle >> 18)) | sticky;
    let special = x.like(x.infinity()).unless(!are_ordered(&[x, y]) | digits.eq(0), NAN);
    special.unless(is_finite(x) & is_finite(y), nearest(digits, first + second + (2 - x.bias()))) | (x ^ y).sign()
}

fn floor(x: Term<'_>) -> Term<'_> {
    let (whole_digits, is_negative) = (exponent(x) - x.bias(), x.rank().lt(0));
    let fraction = x.like(FRACTION) >> whole_digits.max(0).min(52);
    let near_zero = x.sign().unless(is_negative, (-1.0_f64).to_bits().cast_signed());
    (x.unless(is_negative, x + fraction) & !fraction).unless(whole_digits.lt(0), near_zero)
}

/// `x as i64`.
fn truncated(x: Term<'_>) -> Term<'_> {
    let dropped = -exponent(x) + (x.bias() + 62);
    let size = (significand(x) << 10) >> dropped.max(0).min(63);
    size.unless(x.lt(0), -size).unless(dropped.lt(0), (x >> 63) ^ i64::MAX).unless(x.is_nan(), 0)
}

/// `x as f32`. A subnormal `f64` is so small that it need not be normalised.
fn narrowed(x: Term<'_>) -> Term<'_> {
    let digits = significand(x).shifted_with_sticky_bit(x.like(27)).cast(Type::I32);
    let size = digits.rounded_at((exponent(x) + (digits.bias() - x.bias())).cast(Type::I32));
    (size | (x >> 32).cast(Type::I32).sign()).bit_cast().unless(x.is_nan(), f64::NAN)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::number::divisor::tests::hard_number;
    use crate::number::{Immediate, Value};

    fn pairs(count: usize) -> impl Iterator<Item = [Value; 2]> {
        let mut random = fastrand::Rng::with_seed(1);
        (0..count).map(move |_| {
            let [x, y] = [0; 2].map(|_| hard_number(&mut random, Type::F64).bits());
            // Near each other, or near the range of an `i64` or of an `f32`.
            let mut near = |bits: u64, exponent: u64, spread: u64| {
                bits & !(0x7ff << 52) | ((exponent + random.u64(..2 * spread)).wrapping_sub(spread) & 0x7ff) << 52
            };
            let choices =
                [[x, y], [x, near(y, x >> 52, 2)], [near(x, 1023, 70), near(y, 1023, 70)], [near(x, 1023, 160), y]];
            choices[random.usize(..4)].map(|bits| Value::from_bits(Type::F64, bits))
        })
    }

    fn assert_same(got: Value, op: Op, operands: &[Value]) {
        let wanted = op.evaluate(operands);
        let got = Value::from_bits(wanted.ty(), got.bits());
        assert!(
            got == wanted || got.as_f64().is_nan() && wanted.as_f64().is_nan(),
            "{op:?} of {operands:?} is {got:?}"
        );
    }

    #[test]
    fn each_routine_has_the_bits_of_the_operation() {
        use Op::*;
        for op in [Abs, Copysign, Add, Sub, Mul, Floor, Eq, Ne, Lt, Le, Min, Max, Cast(Type::I64), Cast(Type::F32)] {
            let (routine, count) = (on_f64_bits(op).unwrap(), if op.result(&[Type::F64]).is_some() { 1 } else { 2 });
            for pair in pairs(60_000) {
                let [got] = routine.run(&mut Immediate, &pair.map(|x| Value::from_bits(Type::I64, x.bits())));
                assert_same(got, op, &pair[..count]);
            }
        }
    }

    #[test]
    fn so_has_the_remainder() {
        let Remainder { start, step, finish } = Remainder::of_f64_bits();
        for pair in pairs(10_000) {
            let [x, y] = pair.map(|x| Value::from_bits(Type::I64, x.bits()));
            let [first, steps] = start.run(&mut Immediate, &[x, y]);
            let rest = (0..steps.as_i64()).fold(first, |rest, _| step.run(&mut Immediate, &[x, y, rest])[0]);
            assert_same(finish.run(&mut Immediate, &[x, y, rest])[0], Op::Rem, &pair);
        }
    }
}
