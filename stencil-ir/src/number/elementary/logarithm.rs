//! Logarithms and the inverse hyperbolic functions: `ln(x) = e ln(2) + ln(1 + f)`, where `x = (1 + f) 2^e`.

use super::float::two_to;
use super::pair::Pair;
use super::tables::{ATANH, LN, LN_2, LOG2_E, LOG10_2, LOG10_E, TWO_THIRDS};
use crate::number::term::Term;

/// What a logarithm gives for `x`, from what `of_parts` makes of `f` and `e`.
fn logarithm<'r>(x: Term<'r>, of_parts: impl Fn(Term<'r>, Term<'r>) -> Term<'r>) -> Term<'r> {
    let [any, usual] = [x.split(), x.split_normal()].map(|(mantissa, e)| of_parts(mantissa - 1.0, e));
    at_the_ends(x, any).or_if_usual(x.is_positive_and_normal(), usual)
}

/// The logarithm of any `x`, from `finite`, which is right for a positive and finite one.
fn at_the_ends<'r>(x: Term<'r>, finite: Term<'r>) -> Term<'r> {
    finite.unless(!x.lt(f64::INFINITY), x).unless(x.eq(0.0), f64::NEG_INFINITY).unless(x.lt(0.0), f64::NAN)
}

/// `e ln(2) + ln(1 + f) + small`.
fn natural<'r>(f: Term<'r>, e: Term<'r>, small: Option<Term<'r>>) -> Term<'r> {
    let ln_2 = f.pair(&LN_2);
    let small = small.map_or(e * ln_2.low, |small| e.fma(ln_2.low, small));
    e.fma(ln_2.high, f + (f * f).fma(f.polynomial(&LN), small))
}

/// `ln(1 + f) * factor + small`.
fn in_base<'r>(f: Term<'r>, factor: Pair<'r>, small: Term<'r>) -> Term<'r> {
    f.fma(factor.high, (f * f * f.polynomial(&LN)).fma(factor.high, f.fma(factor.low, small)))
}

pub(super) fn ln(x: Term<'_>) -> Term<'_> {
    logarithm(x, |f, e| natural(f, e, None))
}

pub(super) fn log2(x: Term<'_>) -> Term<'_> {
    logarithm(x, |f, e| e + in_base(f, x.pair(&LOG2_E), x.like(0.0)))
}

pub(super) fn log10(x: Term<'_>) -> Term<'_> {
    let of_two = x.pair(&LOG10_2);
    logarithm(x, |f, e| e.fma(of_two.high, in_base(f, x.pair(&LOG10_E), e * of_two.low)))
}

/// A plain quotient of two logarithms could be off by three units, and `125.log(5)` would not be 3.
pub(super) fn log<'r>(x: Term<'r>, base: Term<'r>) -> Term<'r> {
    let (dividend, divisor) = (precisely(x), precisely(base));
    let rough = dividend.high / divisor.high;
    let is_regular = rough.abs().gt(0.0) & rough.abs().lt(f64::INFINITY);
    rough.unless(is_regular, dividend.over(divisor).rounded())
}

/// The logarithm of `x * 2^doublings`, for an `x` that is not subnormal.
fn of_pair<'r>(x: Pair<'r>, doublings: Option<Term<'r>>) -> Term<'r> {
    let (mantissa, e) = x.high.split_normal();
    at_the_ends(x.high, natural(mantissa - 1.0, doublings.map_or(e, |more| e + more), Some(x.low / x.high)))
}

pub(super) fn ln_1p(x: Term<'_>) -> Term<'_> {
    of_pair(x.plus(1.0), None).unless(x.eq(0.0), x)
}

/// `ln(x + sqrt(x^2 + addend))`, which is `ln(2 x)` long before the square overflows.
fn area(x: Term<'_>, addend: f64) -> Term<'_> {
    let square = x.times(x);
    let root = (square.high.plus(addend) + square.low).normalised().sqrt();
    let is_large = x.gt(two_to(x.fraction_bits()));
    let sum = (x.plus(root.high) + root.low).unless(is_large, Pair { high: x, low: x.like(0.0) });
    of_pair(sum, Some(x.like(0.0).unless(is_large, 1.0)))
}

pub(super) fn asinh(x: Term<'_>) -> Term<'_> {
    area(x.abs(), 1.0).odd_in(x)
}

pub(super) fn acosh(x: Term<'_>) -> Term<'_> {
    area(x, -1.0).unless(x.lt(1.0), f64::NAN)
}

/// `ln(1 + 2 x / (1 - x)) / 2`.
pub(super) fn atanh(x: Term<'_>) -> Term<'_> {
    let a = x.abs();
    let ratio = Pair { high: a + a, low: x.like(0.0) }.over(x.like(1.0).plus_smaller(-a));
    (of_pair(ratio.high.plus(1.0) + ratio.low, None) * 0.5)
        .unless(a.eq(1.0), f64::INFINITY)
        .unless(a.gt(1.0), f64::NAN)
        .odd_in(x)
}

/// The logarithm, normalised, to ten more bits than a float has.
pub(super) fn precisely(x: Term<'_>) -> Pair<'_> {
    let Pair { high, low } = precisely_of_parts(x.split());
    Pair { high: at_the_ends(x, high), low }
}

/// The same for `mantissa * 2^e`. That of `1 + f` is `2 atanh(f / (2 + f))`.
pub(super) fn precisely_of_parts<'r>((mantissa, e): (Term<'r>, Term<'r>)) -> Pair<'r> {
    let f = mantissa - 1.0;
    let reciprocal = f.like(1.0) / (mantissa + 1.0);
    let s = f * reciprocal;
    let s = Pair { high: s, low: (-s).fma(f, s.fma(-2.0, f)) * reciprocal };
    let (square, two_thirds) = (s * s, f.pair(&TWO_THIRDS));
    let series = two_thirds.high.plus_smaller(square.high.fma(square.high.polynomial(&ATANH), two_thirds.low));
    let (tail, whole) = (square * s * series, f.pair(&LN_2) * e);
    let first = whole.high.plus_smaller(s.high + s.high);
    let sum = first.high.plus_smaller(tail.high) + s.low.fma(2.0, first.low + whole.low + tail.low);
    sum.normalised()
}
