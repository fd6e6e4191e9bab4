//! The steps of [`Reducer`](stencil_ir::number::Reducer) on plain numbers, which vectorise.

use bytemuck::Pod;
use std::marker::PhantomData;
use stencil_ir::number::exact::Extremes;

/// One reducer on one type. A total is a value and what that lacks.
pub(super) trait Fold: 'static {
    type Term: Pod;
    type Value: Copy + Send + From<Self::Term>;
    /// `()` where the value is exact, or wide enough.
    type Error: Copy + Send + Default;

    /// The value of no terms.
    const START: Self::Value;

    fn add(value: &mut Self::Value, error: &mut Self::Error, term: Self::Value);

    /// Adds another total.
    #[inline(always)]
    fn merge(value: &mut Self::Value, error: &mut Self::Error, other: (Self::Value, Self::Error)) {
        Self::add(value, error, other.0);
    }

    fn result(value: Self::Value, error: Self::Error) -> Self::Term;

    /// What the result lacks.
    fn remainder(_value: Self::Value, _error: Self::Error) -> Self::Term {
        unreachable!("only a sum of floats is rounded")
    }
}

pub(super) struct Sum<T>(PhantomData<T>);
pub(super) struct Min<T>(PhantomData<T>);
pub(super) struct Max<T>(PhantomData<T>);

macro_rules! without_error {
    ($fold:ident<$term:ty> in $value:ty, $start:expr, $combine:expr $(, $more:item)?) => {
        impl Fold for $fold<$term> {
            type Term = $term;
            type Value = $value;
            type Error = ();

            const START: $value = $start;

            #[inline(always)]
            fn add(value: &mut $value, (): &mut (), term: $value) {
                *value = $combine(*value, term);
            }

            fn result(value: $value, (): ()) -> $term {
                value as $term
            }

            $($more)?
        }
    };
}

macro_rules! on_integers {
    ($($integer:ty),*) => {$(
        without_error!(Sum<$integer> in $integer, 0, <$integer>::wrapping_add);
        without_error!(Min<$integer> in $integer, <$integer>::MAX, Ord::min);
        without_error!(Max<$integer> in $integer, <$integer>::MIN, Ord::max);
    )*};
}
on_integers!(u8, u16, u32, i32, i64);

macro_rules! on_floats {
    ($($float:ty),*) => {$(
        without_error!(Min<$float> in $float, <$float>::INFINITY, |a: $float, b: $float| {
            if a.is_nan() | b.is_nan() { <$float>::NAN } else { a.least(b) }
        });
        without_error!(Max<$float> in $float, <$float>::NEG_INFINITY, |a: $float, b: $float| {
            if a.is_nan() | b.is_nan() { <$float>::NAN } else { a.greatest(b) }
        });
    )*};
}
on_floats!(f32, f64);
without_error!(Sum<f32> in f64, -0.0, std::ops::Add::add, fn remainder(value: f64, (): ()) -> f32 {
    if_useful(value - f64::from(value as f32)) as f32
});

/// An infinity leaves no remainder, and +0 would change the sign of a zero.
fn if_useful(remainder: f64) -> f64 {
    if remainder.is_finite() && remainder != 0.0 { remainder } else { -0.0 }
}

impl Fold for Sum<f64> {
    type Term = f64;
    type Value = f64;
    type Error = f64;

    const START: f64 = -0.0;

    /// Knuth's two-sum.
    #[inline(always)]
    fn add(value: &mut f64, error: &mut f64, term: f64) {
        let sum = *value + term;
        let second = sum - *value;
        *error += (*value - (sum - second)) + (term - second);
        *value = sum;
    }

    #[inline(always)]
    fn merge(value: &mut f64, error: &mut f64, other: (f64, f64)) {
        Self::add(value, error, other.0);
        *error += other.1;
    }

    /// Past an infinity the error is NaN, and adding no error would lose the sign of a zero.
    fn result(value: f64, error: f64) -> f64 {
        if error.abs() > 0.0 { value + error } else { value }
    }

    fn remainder(mut value: f64, mut error: f64) -> f64 {
        let result = Self::result(value, error);
        Self::add(&mut value, &mut error, -result);
        if_useful(value + error)
    }
}
