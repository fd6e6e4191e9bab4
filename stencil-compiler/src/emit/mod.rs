//! Printers of source code.

#[cfg(feature = "kernels")]
pub mod c;
pub mod rust;
pub mod rust_sweep;
