//! The error function and its complement.

use super::exponential;
use super::pair::Pair;
use super::tables::{ERF, ERFC};
use super::term::Term;

/// Below this magnitude `erf` has its own polynomial, and from it up `erfc` has.
const SMALL: f64 = 0.5;

/// `erf(x) / x - 1`, for a small `x`.
fn near_zero(x: Term<'_>) -> Term<'_> {
    (x * x).polynomial(&ERF)
}

/// `erfc(|x|)`, for an `x` that is not small. What is left without `exp(-x^2) / (1 + 2 x)` is nearly constant, as
/// Shepherd and Laframboise found (Mathematics of Computation, 1981).
fn tail(x: Term<'_>) -> Term<'_> {
    let a = x.abs().at_most(x.by_type(10.5, 27.5));
    let Pair { high, low } = -a.times(a);
    let (gaussian, k) = exponential::precisely(high, Some(low));
    let rest = a.like(1.0).plus_smaller(((a.like(3.0) - a) / (a + 3.0)).polynomial(&ERFC));
    (gaussian * rest).over((a + a).plus_smaller(a.like(1.0))).rounded().scaled(k.integer)
}

pub(super) fn erf(x: Term<'_>) -> Term<'_> {
    (x.like(1.0) - tail(x)).copysign(x).unless(x.abs().lt(SMALL), x.fma(near_zero(x), x))
}

pub(super) fn erfc(x: Term<'_>) -> Term<'_> {
    let (tail, Pair { high, low }) = (tail(x), x.like(1.0).plus_smaller(-x));
    tail.unless(x.lt(0.0), x.like(2.0) - tail).unless(x.abs().lt(SMALL), high + (-x).fma(near_zero(x), low))
}
