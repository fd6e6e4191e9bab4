//! Exponentials and the hyperbolic functions: `exp(x) = 2^k exp(r)`, where `r = x - k ln(2)` is within 0.35 of zero.

use super::float::Whole;
use super::pair::Pair;
use super::tables::{COSH, EXP, EXP_M1, EXP2, LN_2, SINH, TANH};
use crate::number::term::Term;
use std::f64::consts;

/// Past this magnitude, a power of two overflows or is zero whatever multiplies it here.
fn greatest_exponent(x: Term<'_>) -> f64 {
    (x.bias() + x.fraction_bits() + 10) as f64
}

/// The same for a power of e.
pub(super) fn greatest_argument(x: Term<'_>) -> f64 {
    greatest_exponent(x) * consts::LN_2
}

/// Whether a power that doubles where `x` grows by `doubling` is surely normal.
pub(super) fn gives_normal(x: Term<'_>, doubling: f64) -> Term<'_> {
    x.abs().lt(((x.bias() - 2) as f64 * doubling).floor())
}

/// `m * 2^k`, for the `(m, k)` that `reduce` makes of `x`, which doubles the result by growing by `doubling`.
fn power<'r>(x: Term<'r>, doubling: f64, reduce: impl Fn(Term<'r>) -> (Term<'r>, Whole<'r>)) -> Term<'r> {
    let limit = greatest_exponent(x) * doubling;
    let ((mantissa, k), (usual_mantissa, usual_k)) = (reduce(x.at_least(-limit).at_most(limit)), reduce(x));
    mantissa.scaled(k.integer).or_if_usual(gives_normal(x, doubling), usual_mantissa.scaled_in_range(usual_k.integer))
}

fn mantissa_and_exponent(x: Term<'_>) -> (Term<'_>, Whole<'_>) {
    let (k, ln_2) = (x.nearest_to_product(consts::LOG2_E), x.pair(&LN_2));
    let r = k.float.fma(-ln_2.low, k.float.fma(-ln_2.high, x));
    (r.polynomial(&EXP).fma(r, 1.0).fma(r, 1.0), k)
}

pub(super) fn exp(x: Term<'_>) -> Term<'_> {
    power(x, consts::LN_2, mantissa_and_exponent)
}

/// `exp(x)`, where that is known to be normal.
pub(super) fn in_range(x: Term<'_>) -> Term<'_> {
    let (mantissa, k) = mantissa_and_exponent(x);
    mantissa.scaled_in_range(k.integer)
}

pub(super) fn exp2(x: Term<'_>) -> Term<'_> {
    power(x, 1.0, |x| {
        let k = x.nearest_to_product(1.0);
        let r = x - k.float;
        (r.polynomial(&EXP2).fma(r, 1.0), k)
    })
}

/// `r` and `k` for `x + small`.
fn reduced<'r>(x: Term<'r>, small: Option<Term<'r>>) -> (Pair<'r>, Whole<'r>) {
    let (k, ln_2) = (x.nearest_to_product(consts::LOG2_E), x.pair(&LN_2));
    let rest = small.map_or(k.float * -ln_2.low, |small| k.float.fma(-ln_2.low, small));
    (k.float.fma(-ln_2.high, x).plus_smaller(rest), k)
}

/// `(m, k)` with `exp(x + small) = m * 2^k`, to two more bits than a float has. `x` is within [`greatest_argument`].
pub(super) fn precisely<'r>(x: Term<'r>, small: Option<Term<'r>>) -> (Pair<'r>, Whole<'r>) {
    let (Pair { high: r, low }, k) = reduced(x, small);
    let sum = r.like(1.0).plus_smaller(r);
    (sum + (r * r).fma(r.polynomial(&EXP_M1), low * sum.high), k)
}

/// `2^(-k * times)`, or some other negligible number.
fn reciprocal_power(k: Term<'_>, times: f64) -> Term<'_> {
    k.at_most(60.0 / times).nearest_to_product(-times).integer.power_of_two()
}

pub(super) fn exp_m1(x: Term<'_>) -> Term<'_> {
    let (mantissa, k) = precisely(x.at_least(-40.0).at_most(greatest_argument(x)), None);
    (mantissa.high.plus(-reciprocal_power(k.float, 1.0)) + mantissa.low).rounded().scaled(k.integer).copysign(x)
}

/// `(exp(x) + sign * exp(-x)) / 2` for a positive `x`, with no division: from `cosh(r)` and `sinh(r)`.
fn half_sum(x: Term<'_>, sign: f64) -> Term<'_> {
    let (Pair { high: r, low }, k) = reduced(x.at_most(greatest_argument(x)), None);
    let (square, far) = (r * r, reciprocal_power(k.float, 2.0));
    let (Pair { high: of_cosh, low: lost }, of_sinh) = (x.like(1.0).plus_smaller(far * sign), far.fma(-sign, 1.0));
    let cosh_tail = square.fma(square.polynomial(&COSH), r * low);
    let sinh_tail = (r * square).fma(square.polynomial(&SINH), low);
    (of_cosh + of_sinh.fma(r, of_cosh.fma(cosh_tail, of_sinh.fma(sinh_tail, lost)))).scaled(k.integer - 1)
}

pub(super) fn sinh(x: Term<'_>) -> Term<'_> {
    half_sum(x.abs(), -1.0).odd_in(x)
}

pub(super) fn cosh(x: Term<'_>) -> Term<'_> {
    half_sum(x.abs(), 1.0)
}

/// `1 - 2 / (exp(2 x) + 1)`, or a polynomial where that would cancel.
pub(super) fn tanh(x: Term<'_>) -> Term<'_> {
    let (a, square) = (x.abs(), x * x);
    let large = (x.like(1.0) / (in_range(a.at_most(20.0) * 2.0) + 1.0)).fma(-2.0, 1.0).unless(!a.eq(a), a);
    large.unless(a.lt(0.625), (a * square).fma(square.polynomial(&TANH), a)).copysign(x)
}
