//! The error function and its complement.

use super::exponential;
use super::pair::Pair;
use super::tables::{ERF, ERFC, LN_ERFC};
use crate::number::term::Term;

/// `erf(x) / x - 1`, for an `x` below 0.875.
fn near_zero(x: Term<'_>) -> Term<'_> {
    (x * x).polynomial(&ERF)
}

/// `erfc(|x|)`, from 0.5 on. What is left without `exp(-x^2) / (1 + 2 x)` is nearly constant, as
/// Shepherd and Laframboise found (Mathematics of Computation, 1981).
fn tail(x: Term<'_>) -> Term<'_> {
    let a = x.abs().at_most(x.by_type(10.5, 27.5));
    let Pair { high, low } = -a.times(a);
    let (gaussian, k) = exponential::precisely(high, Some(low));
    let rest = a.like(1.0).plus_smaller(((a.like(3.0) - a) / (a + 3.0)).polynomial(&ERFC));
    (gaussian * rest).over((a + a).plus_smaller(a.like(1.0))).rounded().scaled(k.integer)
}

pub(super) fn erf(x: Term<'_>) -> Term<'_> {
    let (a, end) = (x.abs(), x.by_type(4.0, 6.0));
    let large = x.like(1.0) - exponential::in_range(a.at_most(end).polynomial(&LN_ERFC));
    large.copysign(x).unless(!a.gt(0.875), x.fma(near_zero(x), x))
}

pub(super) fn erfc(x: Term<'_>) -> Term<'_> {
    let (tail, Pair { high, low }) = (tail(x), x.like(1.0).plus_smaller(-x));
    tail.unless(x.lt(0.0), x.like(2.0) - tail).unless(x.abs().lt(0.5), high + (-x).fma(near_zero(x), low))
}
