//! Stencil computations as plain mathematics.
//!
//! A [`Grid`] holds cells on a [`Device`]; programs written in `stencil!` update it there.

mod backend;
mod binding;
mod device;
mod engine;
mod error;
mod grid;
mod io;
mod kernels;
mod memory;
mod points;
mod probe;
mod real;
mod report;
mod segment;
#[doc(hidden)]
pub mod testing;

#[cfg(feature = "cuda")]
pub use backend::cuda::CudaCells;
pub use device::Device;
pub use error::{Error, Result};
pub use grid::{Element, Grid};
pub use kernels::{Kernels, Operations};
#[cfg(feature = "ndarray")]
pub use ndarray;
pub use points::Points;
pub use real::Real;
pub use report::{Report, SegmentReport, Trial};
pub use stencil_compiler::graph::Obstacle;
pub use stencil_macros::stencil;

/// What the expansion of `stencil!` calls. It is no stable interface.
#[doc(hidden)]
pub mod __private {
    pub use crate::binding::Binding;
    pub use crate::engine::cpu::{Run, Subscript, Tile, with_simd, with_simd_apart};
    pub use crate::kernels::kernels;
    pub use crate::points::point_value;
    pub use crate::real::{is_f32, real};
    pub use crate::segment::{Segment, index, run};
    pub use stencil_compiler::number::Value;
    pub use stencil_compiler::number::exact::{Division, Extremes};
}
