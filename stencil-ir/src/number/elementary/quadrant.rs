//! Takes whole quarter turns out of an angle: `x = k pi / 2 + r`, where `r` is within `pi / 4` of zero.

use super::float::two_to;
use super::pair::Pair;
use super::tables::{HALF_PI, TWO_OVER_PI};
use crate::number::term::Term;
use crate::number::value::{Type, Value};

const DIGIT_BITS: i64 = 24;
const DIGIT: i64 = (1 << DIGIT_BITS) - 1;

/// `r`, and an integer whose last two bits are those of `k`, for an `x` that is not negative.
pub(super) fn reduced(x: Term<'_>) -> (Pair<'_>, Term<'_>) {
    let is_usual = !x.gt(two_to(x.by_type(17, 36)));
    let ((usual, usual_k), (huge, huge_k)) = (by_parts(x), by_digits(x));
    let [high, low, k] = [(huge.high, usual.high), (huge.low, usual.low), (huge_k, usual_k)]
        .map(|(huge, usual)| huge.unless(is_usual, usual).or_if_usual(is_usual, usual));
    (Pair { high, low }, k)
}

/// Cody and Waite's way, with three parts of `pi / 2`. The first subtraction is exact.
fn by_parts(x: Term<'_>) -> (Pair<'_>, Term<'_>) {
    let (k, parts) = (x.nearest_to_product(std::f64::consts::FRAC_2_PI), x.table(&HALF_PI));
    let rough = k.float.fma(-parts[0], x);
    let high = rough - k.float * parts[1];
    (Pair { high, low: k.float.fma(-parts[2], k.float.fma(-parts[1], rough - high)) }, k.integer)
}

/// Payne and Hanek's way, for an `x` of 2^16 or more: a long multiplication by just those digits of `2 / pi` that give
/// neither whole turns nor too little. No float is nearer to a quarter turn than 2^-30 in `f32`, or 2^-62 in `f64`.
fn by_digits(x: Term<'_>) -> (Pair<'_>, Term<'_>) {
    let (length, columns) = x.by_type((2, 5), (4, 8));
    let (bits, fraction_bits) = (x.bit_cast(), x.fraction_bits());
    let mantissa = (bits & ((1 << fraction_bits) - 1) | 1 << fraction_bits).cast(Type::I64);
    // `x` is `(mantissa << shift) * 2^(24 * (place - 1))`.
    let exponent = (bits >> fraction_bits).cast(Type::I32) + (DIGIT_BITS - x.bias() - fraction_bits);
    let (place, shift) = (exponent / DIGIT_BITS, exponent % DIGIT_BITS);
    let upper = mantissa >> (shift.like(DIGIT_BITS) - shift);
    let digits = [mantissa << shift].into_iter().chain((0..length as i64 - 1).map(|n| upper >> (n * DIGIT_BITS)));
    let digits = Vec::from_iter(digits.map(|digit| digit & DIGIT));
    let factors = window(place, (x.bias() + 1 + DIGIT_BITS - fraction_bits) / DIGIT_BITS, length + columns - 1);

    let column = |position: usize, carry| {
        digits
            .iter()
            .zip(&factors[position..])
            .fold(carry, |sum, (&digit, factor)| digit * factor.cast(Type::I64) + sum)
    };
    // Digits of either sign keep a small remainder small, and round `k` to the nearest. An infinity gives NaN.
    let (mut carry, mut turns) = (mantissa.like(0), Pair { high: x.like(0.0), low: x * 0.0 });
    for position in (1..columns).rev() {
        let sum = column(position, carry);
        carry = (sum + (DIGIT + 1) / 2) >> DIGIT_BITS;
        let digit = (sum - (carry << DIGIT_BITS)).cast(Type::I32).cast(x.ty) * two_to(-DIGIT_BITS * position as i64);
        turns = digit.plus_smaller(turns.high) + turns.low;
    }
    ((turns * x.pair(&HALF_PI)).normalised(), column(0, carry).cast(bits.ty))
}

/// `count` digits of `2 / pi`, from the one that is worth `2^(24 * (1 - place))` on. Each bit of `place`, which is at
/// most `greatest`, chooses between two halves of what is left, since a routine has no memory to look into.
fn window(place: Term<'_>, greatest: i64, count: usize) -> Vec<Term<'_>> {
    let all = [0, 0].into_iter().chain(TWO_OVER_PI).take(greatest as usize + count);
    let mut digits = Vec::from_iter(all.map(|digit| place.constant(Value::I32(digit))));
    for step in (0..=greatest.ilog2()).rev().map(|bit| 1_usize << bit) {
        let is_set = (place & step as i64).gt(0);
        let chosen = |n: usize| digits.get(n + step).map_or(digits[n], |&further| digits[n].unless(is_set, further));
        digits = (0..digits.len().min(count + step - 1)).map(chosen).collect();
    }
    digits
}
