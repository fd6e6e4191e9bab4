//! Rust's floats, each with a running bound on how far `stencil!` may be from it.
//!
//! Only `sums` and [`summed`] make a bound out of nothing. All else passes on those of its operands.

use std::cell::Cell;
use std::cmp::Ordering;
use std::ops::{Add, Div, Mul, Neg, Rem, Sub};

use crate::number::{Number, Source};
use crate::sums::Open;

thread_local! {
    /// Whether a rounding may have changed a `bool` or an integer since the last cell was written.
    pub static IS_IN_DOUBT: Cell<bool> = const { Cell::new(false) };
    /// Whether the program flushes subnormal numbers. Here Rust's result is flushed, which differs from the language's
    /// rule for one in millions of those that underflow.
    pub static FLUSHES: Cell<bool> = const { Cell::new(false) };
}

/// The expression of what is the same for all cells.
pub const UNIFORM: u64 = 0;
/// That of any `if`, and of any integer, since only the value of those is known here.
const OPAQUE: u64 = 1;

/// `f32` or `f64`.
pub trait Real:
    Copy + 'static + Into<f64> + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    const EPSILON: f64;

    /// The least result that is not zero.
    fn tiny() -> f64;
    fn flushed(self) -> Self;
    fn nearest(x: f64) -> Self;
    fn of_integer(n: i64) -> Self;
    fn mul_add(self, a: Self, b: Self) -> Self;
    fn powi(self, n: i32) -> Self;
    fn rem_euclid(self, divisor: Self) -> Self;
    fn sqrt(self) -> Self;
}

macro_rules! reals {
    ($($real:ident),*) => {$(
        impl Real for $real {
            const EPSILON: f64 = $real::EPSILON as f64;

            fn tiny() -> f64 {
                if FLUSHES.get() { $real::MIN_POSITIVE } else { $real::from_bits(1) }.into()
            }

            fn flushed(self) -> Self {
                if self.is_subnormal() && FLUSHES.get() { $real::copysign(0.0, self) } else { self }
            }

            fn nearest(x: f64) -> Self { x as $real }
            fn of_integer(n: i64) -> Self { n as $real }
            fn mul_add(self, a: Self, b: Self) -> Self { self.mul_add(a, b) }
            fn powi(self, n: i32) -> Self { self.powi(n) }
            fn rem_euclid(self, divisor: Self) -> Self { self.rem_euclid(divisor) }
            fn sqrt(self) -> Self { self.sqrt() }
        }
    )*};
}

reals!(f32, f64);

#[derive(Clone, Copy)]
pub struct Float<F> {
    pub value: F,
    /// Zero if `stencil!` must give the same bits, and infinite if it may give anything.
    pub error: f64,
    /// A hash of what it was computed by, less the shifts and the factors that are the same for all cells.
    pub expression: u64,
    pub open: Open,
}

/// The hash of an operation on these expressions.
pub fn hashed(operation: u64, operands: &[u64]) -> u64 {
    let scramble = |x: u64| (x ^ x >> 29).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    match operands.iter().fold(0, |sum: u64, &operand| sum.wrapping_add(scramble(operand))) {
        UNIFORM => UNIFORM,
        sum => scramble(sum ^ operation),
    }
}

/// The value of an `if`.
pub fn chosen<T: Number>(number: T) -> T {
    number.named(OPAQUE)
}

/// The target of a reduction, with one more term. This rounds each time, and `stencil!` only after the last.
pub fn summed<F: Real>(total: Float<F>, term: Float<F>) -> Float<F> {
    let (value, error) = (total.value + term.taken(), total.error + term.error);
    let is_exact = total.value.into() == 0.0 || term.size() == 0.0;
    let rounding = if is_exact { 0.0 } else { F::EPSILON * value.into().abs() };
    Float { value, ..Float::rounded(value, error + rounding, b'+', &[]) }.named(OPAQUE)
}

impl<F> Float<F> {
    /// A literal, or a value of the host.
    pub const fn of(value: F) -> Self {
        Float { value, error: 0.0, expression: UNIFORM, open: Open::No }
    }
}

impl<F: Real> Float<F> {
    /// What an operation takes it for.
    pub fn taken(self) -> F {
        self.value.flushed()
    }

    pub fn wide(self) -> f64 {
        self.taken().into()
    }

    pub fn size(self) -> f64 {
        self.wide().abs()
    }

    /// The result of an operation that rounds. Before that, it was off by at most `error`.
    pub fn rounded(value: F, error: f64, operation: u8, operands: &[Self]) -> Self {
        let is_exact = error == 0.0 && operands.iter().all(|operand| operand.error == 0.0);
        let error = if is_exact { 0.0 } else { error + F::EPSILON * (value.into().abs() + error) + F::tiny() };
        Float::unrounded(value.flushed(), error, operation, operands)
    }

    fn unrounded(value: F, error: f64, operation: u8, operands: &[Self]) -> Self {
        let expressions = [0, 1, 2].map(|position| operands.get(position).map_or(UNIFORM, |x| x.expression));
        let error = if error.is_nan() { f64::INFINITY } else { error };
        Float { value, error, expression: hashed(operation.into(), &expressions), open: Open::No }
    }

    /// How much a product with `other` is off on account of this factor.
    fn error_times(self, other: Self) -> f64 {
        if self.error == 0.0 { 0.0 } else { self.error * (other.size() + other.error) }
    }

    /// Whether `step`, which never falls, has another value within the bound.
    fn is_near_a_step<T: PartialEq>(self, step: impl Fn(f64) -> T) -> bool {
        let [low, high] = [self.wide() - self.error, self.wide() + self.error];
        self.error > 0.0 && (!self.error.is_finite() || step(low) != step(high))
    }

    pub fn decided<T: PartialEq>(self, step: impl Fn(f64) -> T) -> T {
        IS_IN_DOUBT.set(IS_IN_DOUBT.get() || self.is_near_a_step(&step));
        step(self.wide())
    }

    fn stepped(self, step: fn(f64) -> f64) -> Self {
        let error = if self.is_near_a_step(|x| step(x).to_bits()) { f64::INFINITY } else { 0.0 };
        Float::unrounded(F::nearest(step(self.wide())), error, b'[', &[self])
    }

    pub fn floor(self) -> Self {
        self.stepped(f64::floor)
    }

    pub fn ceil(self) -> Self {
        self.stepped(f64::ceil)
    }

    pub fn round(self) -> Self {
        self.stepped(f64::round)
    }

    pub fn trunc(self) -> Self {
        self.stepped(f64::trunc)
    }

    pub fn signum(self) -> Self {
        self.stepped(f64::signum)
    }

    pub fn abs(self) -> Self {
        Float::unrounded(F::nearest(self.size()), self.error, b'|', &[self])
    }

    pub fn min(self, other: Self) -> Self {
        self.extreme(other, Ordering::Less)
    }

    pub fn max(self, other: Self) -> Self {
        self.extreme(other, Ordering::Greater)
    }

    /// Rust leaves open which of two zeros it gives.
    fn extreme(self, other: Self, wanted: Ordering) -> Self {
        let is_own = other.wide().is_nan() || (!self.wide().is_nan() && self.wide().total_cmp(&other.wide()) == wanted);
        Float::unrounded(if is_own { self } else { other }.taken(), self.error.max(other.error), b'<', &[self, other])
    }

    pub fn clamp(self, low: Self, high: Self) -> Self {
        let clamped = self.wide().clamp(low.wide(), high.wide());
        Float::unrounded(
            if clamped == self.wide() { self.value } else { F::nearest(clamped) },
            self.error,
            b'<',
            &[self],
        )
    }

    pub fn sqrt(self) -> Self {
        let error = if self.error == 0.0 { 0.0 } else { self.error / (self.wide() - self.error).sqrt() };
        Float::rounded(self.taken().sqrt(), error, b'r', &[self])
    }

    pub fn mul_add(self, a: Self, b: Self) -> Self {
        let error = self.error_times(a) + a.error_times(self) + b.error;
        Float::rounded(self.taken().mul_add(a.taken(), b.taken()), error, b'f', &[self, a, b])
    }

    pub fn powi(self, n: i32) -> Self {
        Float { value: self.taken().powi(n).flushed(), ..(1..n).fold(self, |power, _| power * self).closed() }
    }

    pub fn rem_euclid(self, divisor: Self) -> Self {
        self.remainder(self.taken().rem_euclid(divisor.taken()), divisor)
    }

    fn remainder(self, value: F, divisor: Self) -> Self {
        let may_jump = self.is_near_a_step(|x| x.div_euclid(divisor.wide())) || divisor.error > 0.0;
        Float::rounded(value, if may_jump { f64::INFINITY } else { self.error }, b'%', &[self, divisor])
    }
}

impl<F: Real> Number for Float<F> {
    fn source(self) -> Source {
        let value = self.value.into();
        Source::Float(Float { value, error: self.error, expression: self.expression, open: Open::No })
    }

    fn cast_from(source: Source) -> Self {
        match source {
            Source::Float(Float { value, error, expression, .. }) => {
                let value = F::nearest(value);
                Float { value, ..Float::rounded(value, error, b'a', &[]) }.named(expression)
            }
            Source::Integer(n) => Float::of(F::of_integer(n)).named(OPAQUE),
        }
    }

    fn converted(self) -> Self {
        Float { value: self.taken(), ..self }
    }

    fn closed(self) -> Self {
        Float { open: Open::No, ..self }
    }

    fn named(self, expression: u64) -> Self {
        Float { expression, ..self.closed() }
    }
}

impl<F: Real> Mul for Float<F> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let error = self.error_times(other) + other.error_times(self);
        let product = Float::rounded(self.taken() * other.taken(), error, b'*', &[self, other]);
        let all_vary = self.all_factors_vary() && other.all_factors_vary();
        let open =
            Open::Product { all_vary, rounds: self.size() != 0.0 && other.size() != 0.0 || product.error != 0.0 };
        match (self.expression, other.expression) {
            (UNIFORM, UNIFORM) => product,
            (UNIFORM, expression) | (expression, UNIFORM) => Float { expression, open, ..product },
            _ => Float { open, ..product },
        }
    }
}

impl<F: Real> Neg for Float<F> {
    type Output = Self;

    /// A product by -1.
    fn neg(self) -> Self {
        let open = Open::Product { all_vary: false, rounds: matches!(self.open, Open::Product { .. }) };
        Float { value: F::nearest(-self.wide()), open, ..self }
    }
}

impl<F: Real> Div for Float<F> {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let value = self.taken() / other.taken();
        let error = match self.error + other.error == 0.0 {
            true => 0.0,
            false => (self.error + other.error * value.into().abs()) / (other.size() - other.error).max(0.0),
        };
        Float::rounded(value, error, b'/', &[self, other])
    }
}

impl<F: Real> Rem for Float<F> {
    type Output = Self;

    fn rem(self, divisor: Self) -> Self {
        self.remainder(F::nearest(self.wide() % divisor.wide()), divisor)
    }
}

impl<F: Real> PartialEq for Float<F> {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl<F: Real> PartialOrd for Float<F> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Float { error: self.error + other.error, ..*self }.decided(|x| x.partial_cmp(&other.wide()))
    }
}
