//! Routines for the operations that a device may lack. Each has the bits of IEEE arithmetic for all operands.

mod bits;
mod double;
mod single;

pub use double::{Remainder, on_f64_bits};
pub use single::{keeping_subnormals, quotient, root};
