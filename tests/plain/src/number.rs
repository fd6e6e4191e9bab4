//! Numbers and cells of every type, and casts.

use std::any::{Any, TypeId};
use std::array;
use std::ops::{Add, Sub};

use crate::Expected;
use crate::float::{Float, Real};

/// What a cast starts from.
pub enum Source {
    Float(Float<f64>),
    Integer(i64),
}

pub trait Number: Copy + 'static + Add<Output = Self> + Sub<Output = Self> {
    fn source(self) -> Source;

    fn cast_from(source: Source) -> Self;

    /// As a cast to or from another type takes or gives it.
    fn converted(self) -> Self {
        self
    }

    /// In parentheses, or named by a `let`.
    fn closed(self) -> Self {
        self
    }

    /// As the value of the expression with this hash.
    fn named(self, _expression: u64) -> Self {
        self
    }

    fn expected(self) -> Expected {
        match self.source() {
            Source::Integer(n) => Expected { bits: n as u64, error: 0.0 },
            Source::Float(Float { value, error, .. }) => {
                Expected { bits: if value.is_nan() { f64::NAN } else { value }.to_bits(), error }
            }
        }
    }
}

/// `number as T`.
pub fn cast<T: Number>(number: impl Number) -> T {
    if Any::type_id(&number) == TypeId::of::<T>() {
        return T::cast_from(number.source());
    }
    T::cast_from(number.converted().source()).converted()
}

pub fn closed<T: Number>(number: T) -> T {
    number.closed()
}

/// A number, or nested arrays of them.
pub trait Cell: Copy {
    type Number: Number;
    const IS_FLOAT: bool;
    const COMPONENTS: usize = 1;

    /// From the next numbers, wrapped into the range of an integer type.
    fn take(numbers: &mut dyn Iterator<Item = f64>) -> Self;

    fn map(self, change: &mut dyn FnMut(Self::Number) -> Self::Number) -> Self;
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Number for $integer {
            fn source(self) -> Source {
                Source::Integer(self as i64)
            }

            fn cast_from(source: Source) -> Self {
                match source {
                    Source::Float(x) => x.decided(|x| x as $integer),
                    Source::Integer(n) => n as $integer,
                }
            }
        }

        impl Cell for $integer {
            type Number = Self;
            const IS_FLOAT: bool = false;

            fn take(numbers: &mut dyn Iterator<Item = f64>) -> Self {
                numbers.next().expect("enough were drawn") as i64 as $integer
            }

            fn map(self, change: &mut dyn FnMut(Self) -> Self) -> Self {
                change(self)
            }
        }
    )*};
}

integers!(i32, u32, i64, u16, u8);

impl<F: Real> Cell for Float<F> {
    type Number = Self;
    const IS_FLOAT: bool = true;

    fn take(numbers: &mut dyn Iterator<Item = f64>) -> Self {
        Float::of(F::nearest(numbers.next().expect("enough were drawn")))
    }

    fn map(self, change: &mut dyn FnMut(Self) -> Self) -> Self {
        change(self)
    }
}

impl<C: Cell, const LENGTH: usize> Cell for [C; LENGTH] {
    type Number = C::Number;
    const IS_FLOAT: bool = C::IS_FLOAT;
    const COMPONENTS: usize = LENGTH * C::COMPONENTS;

    fn take(numbers: &mut dyn Iterator<Item = f64>) -> Self {
        array::from_fn(|_| C::take(numbers))
    }

    fn map(self, change: &mut dyn FnMut(C::Number) -> C::Number) -> Self {
        array::from_fn(|position| self[position].map(change))
    }
}
