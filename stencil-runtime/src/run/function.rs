//! Lets host code call a point function.

use std::sync::OnceLock;
use stencil_ir::{Formula, Value};

/// One that the macro has embedded.
pub struct PointFunction {
    bytes: &'static [u8],
    formula: OnceLock<Formula>,
}

impl PointFunction {
    /// It is decoded at its first call.
    pub const fn new(bytes: &'static [u8]) -> PointFunction {
        PointFunction { bytes, formula: OnceLock::new() }
    }

    /// The numbers of its value.
    ///
    /// # Panics
    /// Where the function would as plain Rust, as at an assertion or at a divisor of zero.
    #[track_caller]
    pub fn call<const N: usize>(&self, arguments: &[Value]) -> [Value; N] {
        match self.formula.get_or_init(|| Formula::from_bytes(self.bytes)).evaluate(arguments) {
            Ok(numbers) => numbers,
            Err(problem) => panic!("{problem}"),
        }
    }
}
