//! Rust's numbers as a script's, and back. `text` is how the user wrote one.

use crate::error::{Error, Result};
use std::fmt::Display;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
use stencil_ir::Value;

/// A host integer as an index.
pub fn index(value: impl TryInto<i64> + Display + Copy, program: &str, text: &str) -> Result<i64> {
    let too_large = |_| Error::Argument(format!("in `{program}`: `{text}` is {value}, which does not fit an i64"));
    value.try_into().map_err(too_large)
}

/// The bits of a host integer that is used as a `usize`.
pub fn unsigned(value: impl TryInto<i64> + TryInto<u64> + Display + Copy, program: &str, text: &str) -> Result<i64> {
    TryInto::<u64>::try_into(value).map_or_else(|_| index(value, program, text), |bits| Ok(bits.cast_signed()))
}

/// A host integer as the nearest `i64`.
pub fn limit<T: TryInto<i64> + PartialOrd + Default + Copy>(value: T) -> i64 {
    value.try_into().unwrap_or(if value > T::default() { i64::MAX } else { i64::MIN })
}

/// The first index of a `range`, and one past the last. Unless it `is_exact`, that may stand for any greater one.
pub fn ends<T>(range: &impl RangeBounds<T>, is_exact: bool, program: &str, texts: [&str; 2]) -> Result<[i64; 2]>
where
    T: TryInto<i64> + PartialOrd + Default + Display + Copy,
{
    let Bound::Included(&start) = range.start_bound() else { unreachable!("a loop's range has a start") };
    let end = |&end| if is_exact { index(end, program, texts[1]) } else { Ok(limit(end)) };
    let past = match range.end_bound() {
        Bound::Included(last) => end(last)?.saturating_add(1),
        Bound::Excluded(past) => end(past)?,
        Bound::Unbounded => i64::MAX,
    };
    Ok([index(start, program, texts[0])?, past])
}

/// A type that a script's variable can have in Rust.
pub trait Number {
    /// An integer is cut to its width.
    fn of_value(value: Value) -> Self;
}

/// What Rust's operators take for a number: one, or a reference to one.
pub trait Operand {
    /// The type of that number.
    type Number;

    /// The number.
    fn number(self) -> Self::Number;
}

macro_rules! numbers {
    ($($convert:ident: $($ty:ty)*;)*) => {$($(
        impl Number for $ty {
            #[inline]
            fn of_value(value: Value) -> $ty {
                value.$convert() as $ty
            }
        }

        impl Operand for $ty {
            type Number = $ty;

            #[inline]
            fn number(self) -> $ty {
                self
            }
        }
    )*)*};
}

numbers! {
    as_i64: u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize;
    as_f64: f32 f64;
    is_true: bool;
}

impl<T: Operand + Copy> Operand for &T {
    type Number = T::Number;

    fn number(self) -> T::Number {
        (*self).number()
    }
}

/// `value`, in the type that a witness stands for.
pub fn number<T: Number>(_witness: PhantomData<T>, value: Value) -> T {
    T::of_value(value)
}

/// What stands for the type of a number, which Rust may know only later.
pub fn witness<T>(_number: T) -> PhantomData<T> {
    PhantomData
}

/// Has Rust give a witness the type of a number.
pub fn testify<T>(_witness: PhantomData<T>, _number: T) {}

/// An assignment that no lint takes for the user's.
pub fn assign<T>(value: T, place: &mut T) {
    *place = value;
}
