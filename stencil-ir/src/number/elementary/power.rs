//! Powers and roots.

use super::float::two_to;
use super::pair::Pair;
use super::tables::CBRT;
use super::{exponential, logarithm};
use crate::number::op::Op;
use crate::number::term::Term;

/// `exp(y ln(x))`.
pub(super) fn powf<'r>(x: Term<'r>, y: Term<'r>) -> Term<'r> {
    let Pair { high, low } = logarithm::precisely_of_parts(x.split_normal()) * y;
    let (mantissa, k) = exponential::precisely(high, Some(low));
    let is_usual = x.is_positive_and_normal() & exponential::gives_normal(high, std::f64::consts::LN_2);
    // Amounts such as a depth or a concentration are zero in much of their grids.
    let is_zero = x.bit_cast().eq(0) & y.gt(0.0);
    any_power(x, y).or_if_usual(is_usual | is_zero, mantissa.rounded().scaled_in_range(k.integer).unless(is_zero, 0.0))
}

/// The same, with the special cases of IEEE 754.
fn any_power<'r>(x: Term<'r>, y: Term<'r>) -> Term<'r> {
    let (Pair { high, low }, limit) = (logarithm::precisely(x.abs()) * y, exponential::greatest_argument(x));
    let small = low.unless(high.abs().gt(limit), 0.0);
    let (mantissa, k) = exponential::precisely(high.at_least(-limit).at_most(limit), Some(small));
    let magnitude = mantissa.rounded().scaled(k.integer).unless(x.abs().eq(1.0) & y.eq(y), 1.0);

    let is_whole = |number: Term<'r>| number.apply(Op::Trunc, &[]).eq(number);
    let signed = magnitude.unless(is_whole(y) & !is_whole(y * 0.5) & y.abs().gt(0.5), magnitude.copysign(x));
    let is_complex = x.lt(0.0) & x.gt(f64::NEG_INFINITY) & !is_whole(y);
    signed.unless(is_complex, f64::NAN).unless(y.eq(0.0) | x.eq(1.0), 1.0)
}

/// Newton's iteration on the reciprocal needs no division. The last step takes the root's exact residual.
pub(super) fn cbrt(x: Term<'_>) -> Term<'_> {
    let (mantissa, e) = x.abs().split();
    let third = e.nearest_to_product(1.0 / 3.0);
    let cube = mantissa.scaled_in_range(third.float.fma(-3.0, e).nearest_to_product(1.0).integer);
    let mut reciprocal = cube.polynomial(&CBRT);
    for _ in 0..x.by_type(1, 2) {
        // The series of `(1 - lack)^(-1/3)`, which triples the digits.
        let lack = (-(cube * reciprocal)).fma(reciprocal * reciprocal, 1.0);
        reciprocal = (reciprocal * lack).fma(lack.fma(2.0 / 9.0, 1.0 / 3.0), reciprocal);
    }
    let (slope, rough) = (reciprocal * reciprocal * (1.0 / 3.0), cube * (reciprocal * reciprocal));
    let square = rough.times(rough);
    let excess = square.low.fma(rough, square.high.fma(rough, -cube));
    let root = (-excess).fma(slope, rough).scaled_in_range(third.integer);
    root.copysign(x).unless(!(x.abs().gt(0.0) & x.abs().lt(f64::INFINITY)), x)
}

/// Sides whose squares would overflow or underflow are scaled first.
pub(super) fn hypot<'r>(x: Term<'r>, y: Term<'r>) -> Term<'r> {
    let (x, y) = (x.abs(), y.abs());
    let (long, short) = (x.unless(x.lt(y), y), y.unless(x.lt(y), x));
    let (limit, exponent) = (two_to(2 * x.bias() / 5), 3 * x.bias() / 4);
    let [scale, back] = [exponent, -exponent]
        .map(|up| x.like(1.0).unless(long.gt(limit), two_to(-up)).unless(long.lt(limit.recip()), two_to(up)));
    let [long, short] = [long, short].map(|side| side * scale);
    (long.fma(long, short * short).sqrt() * back).unless(x.eq(f64::INFINITY) | y.eq(f64::INFINITY), f64::INFINITY)
}

#[cfg(test)]
mod tests {
    use crate::number::{Function, Immediate, Type, Value};

    #[test]
    fn the_shortcut_serves_positive_powers_of_zero() {
        for ty in [Type::F32, Type::F64] {
            let definition = Function::Powf.definition(ty);
            for [x, y] in [0.0, -0.0].into_iter().flat_map(|x| [0.3, 3.0, f64::INFINITY, 0.0, -2.0].map(|y| [x, y])) {
                let arguments = [x, y].map(|number| Value::F64(number).cast(ty));
                let [power, is_right] = definition.shortcut.as_ref().unwrap().run(&mut Immediate, &arguments);
                assert_eq!(is_right.is_true(), x.is_sign_positive() && y > 0.0, "{x} to the {y}");
                assert!(!is_right.is_true() || power == definition.general.run(&mut Immediate, &arguments)[0]);
            }
        }
    }
}
