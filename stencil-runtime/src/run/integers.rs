//! The host's integers, as the `i64`s that a segment holds them in. `text` is how the user wrote one.

use crate::error::{Error, Result};
use std::fmt::Display;

/// A host integer as an index.
pub fn index(value: impl TryInto<i64> + Display + Copy, program: &str, text: &str) -> Result<i64> {
    let too_large = |_| Error::Argument(format!("in `{program}`: `{text}` is {value}, which does not fit an i64"));
    value.try_into().map_err(too_large)
}

/// The bits of a host integer that is used as a `usize`.
pub fn unsigned(value: impl TryInto<i64> + TryInto<u64> + Display + Copy, program: &str, text: &str) -> Result<i64> {
    TryInto::<u64>::try_into(value).map_or_else(|_| index(value, program, text), |bits| Ok(bits.cast_signed()))
}

/// The `i64` that sorts as `total` does, and changes alike under addition.
pub fn biased(total: usize) -> i64 {
    (total as u64).cast_signed() ^ i64::MIN
}

/// The inverse of [`biased`].
pub fn unbiased(total: i64) -> usize {
    (total ^ i64::MIN) as usize
}
