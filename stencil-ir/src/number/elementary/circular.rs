//! The sine, the cosine and the tangent, and their inverses.

use super::pair::Pair;
use super::quadrant::reduced;
use super::tables::{ASIN, ATAN, COS, HALF_PI, SIN};
use crate::number::term::{Table, Term};

/// The sine and the cosine of an angle within `pi / 4` of zero. The cosine's high part is already the rounded one.
fn near_zero(Pair { high: r, low }: Pair<'_>) -> [Pair<'_>; 2] {
    let square = r * r;
    let sine = Pair { high: r, low: (r * square).fma(square.polynomial(&SIN), low) };
    let slope = r.fma(square.polynomial(&COS), -low);
    let cosine = r.fma(slope, 1.0);
    [sine, Pair { high: cosine, low: r.fma(slope, r.like(1.0) - cosine) }]
}

fn is_odd(integer: Term<'_>) -> Term<'_> {
    !(integer & 1).eq(0)
}

/// `number`, negated if the integer `sign` is negative.
fn with_sign<'r>(number: Term<'r>, sign: Term<'r>) -> Term<'r> {
    (number.bit_cast() ^ (sign & number.like(-0.0).bit_cast())).bit_cast()
}

/// The integer whose sign bit is this one's bit `position`.
fn bit_as_sign(integer: Term<'_>, position: i64) -> Term<'_> {
    integer << (integer.by_type(31, 63) - position)
}

pub(super) fn sin(x: Term<'_>) -> Term<'_> {
    let (r, k) = reduced(x.abs());
    let [sine, cosine] = near_zero(r);
    with_sign(sine.rounded().unless(is_odd(k), cosine.high), bit_as_sign(k, 1) ^ x.bit_cast())
}

pub(super) fn cos(x: Term<'_>) -> Term<'_> {
    let (r, k) = reduced(x.abs());
    let [sine, cosine] = near_zero(r);
    with_sign(cosine.high.unless(is_odd(k), sine.rounded()), bit_as_sign(k + 1, 1))
}

pub(super) fn tan(x: Term<'_>) -> Term<'_> {
    let (r, k) = reduced(x.abs());
    let [sine, cosine] = near_zero(r);
    let (sine, is_odd) = (sine.normalised(), is_odd(k));
    let ratio = sine.unless(is_odd, cosine).over(cosine.unless(is_odd, sine));
    with_sign(ratio.rounded(), bit_as_sign(k, 0) ^ x.bit_cast())
}

/// `x + x^3 p(x^2)`.
fn odd_series<'r>(x: Term<'r>, square: Term<'r>, coefficients: &Table) -> Pair<'r> {
    Pair { high: x, low: x * square * square.polynomial(coefficients) }
}

/// `quarters * pi / 2 + times * angle`, where both factors are 0, 1 or 2 in magnitude.
fn turned<'r>(quarters: Term<'r>, times: Term<'r>, angle: Pair<'r>) -> Term<'r> {
    let whole = quarters.pair(&HALF_PI);
    let sum = (whole.high * quarters).plus_smaller(angle.high * times);
    sum.high + angle.low.fma(times, whole.low.fma(quarters, sum.low))
}

/// Whether `|x|` is over a half. If so, half of its arccosine; and otherwise its arcsine.
fn small_arc(x: Term<'_>) -> (Term<'_>, Pair<'_>) {
    let (a, is_large) = (x.abs(), x.abs().gt(0.5));
    let square = (a * a).unless(is_large, a.fma(-0.5, 0.5));
    (is_large, odd_series(a.unless(is_large, square.sqrt()), square, &ASIN))
}

pub(super) fn asin(x: Term<'_>) -> Term<'_> {
    let (is_large, arc) = small_arc(x);
    turned(x.like(0.0).unless(is_large, 1.0), x.like(1.0).unless(is_large, -2.0), arc).copysign(x)
}

pub(super) fn acos(x: Term<'_>) -> Term<'_> {
    let ((is_large, arc), sign) = (small_arc(x), x.like(1.0).copysign(x));
    turned(x.like(1.0).unless(is_large, x.like(1.0) - sign), (-sign).unless(is_large, sign + sign), arc)
}

pub(super) fn atan(x: Term<'_>) -> Term<'_> {
    let (a, is_steep) = (x.abs(), x.abs().gt(1.0));
    let slope = a.unless(is_steep, x.like(1.0) / a.at_least(1.0));
    let arc = odd_series(slope, slope * slope, &ATAN);
    turned(x.like(0.0).unless(is_steep, 1.0), x.like(1.0).unless(is_steep, -1.0), arc).copysign(x)
}

pub(super) fn atan2<'r>(y: Term<'r>, x: Term<'r>) -> Term<'r> {
    let (rise, run, sign) = (y.abs(), x.abs(), x.like(1.0).copysign(x));
    let is_steep = rise.gt(run);
    // Two infinities are on the diagonal, and two zeros on the axis. Those are common, and a GPU divides them slowly.
    let slope = rise.unless(is_steep, run) / run.unless(is_steep, rise).unless(rise.eq(run), 1.0);
    let slope = slope.unless(rise.eq(run) & run.gt(0.0), 1.0);
    let arc = odd_series(slope, slope * slope, &ATAN);
    turned((x.like(1.0) - sign).unless(is_steep, 1.0), sign.unless(is_steep, -sign), arc).copysign(y)
}
