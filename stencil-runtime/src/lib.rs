//! Stencil computations as plain mathematics.
//!
//! A [`Grid`] holds cells on a [`Device`]; programs written in `stencil!` update it there.

mod backend;
mod device;
mod engine;
mod error;
mod grid;
mod kernels;
mod memory;
mod segment;
#[doc(hidden)]
pub mod testing;

pub use device::{Device, Report};
pub use error::{Error, Result};
pub use grid::{Element, Grid};
pub use kernels::Kernels;
pub use stencil_macros::stencil;

/// What the expansion of `stencil!` calls. It is no stable interface.
#[doc(hidden)]
pub mod __private {
    pub use crate::engine::cpu::{RowFunction, Tile, with_simd};
    pub use crate::kernels::kernels;
    pub use crate::segment::{Binding, Segment, index, run};
    pub use stencil_compiler::number::Value;
    pub use stencil_compiler::number::exact::{Division, Extremes};
}
