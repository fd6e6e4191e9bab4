//! The optimiser and code generator behind `stencil!`. [`compile()`] runs its passes in order.
//!
//! The macro and the runtime share this library; it has no stable interface of its own.

#![forbid(unsafe_code)]

mod builder;
mod check;
mod compile;
mod cpu;
#[cfg(test)]
mod fixtures;
pub mod gpu;
pub mod transform;

pub use builder::{Builder, OpenSweep, PointSet};
pub use compile::{compile, derive, on_device};
