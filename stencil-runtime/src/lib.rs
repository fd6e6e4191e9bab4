//! Stencil computations as plain mathematics.
//!
//! A [`Grid`] holds cells on a [`Device`]; programs written in `stencil!` update it there.

// Without `kernels`, the shared modules keep hooks that only the GPU engine and the tests use.
#![cfg_attr(not(feature = "kernels"), allow(dead_code, unused_imports))]

mod backend;
mod binding;
mod device;
#[cfg(feature = "mpi")]
mod distribute;
mod engine;
mod error;
mod grid;
mod host_loop;
mod integers;
mod io;
mod kernels;
mod memory;
mod points;
#[cfg(feature = "kernels")]
mod probe;
mod real;
mod report;
mod segment;
mod temporaries;
#[doc(hidden)]
#[cfg(feature = "kernels")]
pub mod testing;

#[cfg(feature = "cuda")]
pub use backend::cuda::CudaCells;
pub use device::Device;
#[cfg(feature = "mpi")]
pub use distribute::{Distribution, Traffic};
pub use error::{Error, Result};
pub use grid::{Element, Grid};
pub use kernels::{Kernels, Operations};
#[cfg(feature = "mpi")]
pub use mpi;
#[cfg(feature = "ndarray")]
pub use ndarray;
pub use points::Points;
pub use real::Real;
pub use report::{Report, SegmentReport, Trial};
pub use stencil_compiler::graph::Obstacle;

/// Compiles the programs, point functions and constants among its items. Every other item passes through.
///
/// ```
/// use stencil_runtime::{Device, Grid, Result, stencil};
///
/// stencil! {
///     fn smooth(#[boundary(periodic)] u: &mut Grid<f64, 1>, steps: usize) -> Result<()> {
///         for _ in 0..steps {
///             forall i in u { u = 0.5 * (u[i - 1] + u[i + 1]); }
///         }
///         Ok(())
///     }
/// }
///
/// let mut u = Grid::from_vec(&Device::open("cpu")?, [4], vec![8.0, 0.0, 0.0, 0.0])?;
/// smooth(&mut u, 1)?;
/// assert_eq!(u.to_vec()?, [0.0, 4.0, 0.0, 4.0]);
/// # Ok::<(), stencil_runtime::Error>(())
/// ```
///
/// The language is described in the repository's `docs/language.md`.
#[macro_export]
macro_rules! stencil {
    // Only a macro of this kind can name this crate, whatever the user calls it.
    ($($items:tt)*) => { $crate::__private::compile! { $crate {} $($items)* } };
}

/// What the expansion of `stencil!` calls. It is no stable interface.
#[doc(hidden)]
pub mod __private {
    pub use crate::binding::Binding;
    pub use crate::engine::cpu::{Line, Row, Run};
    pub use crate::host_loop::HostLoop;
    pub use crate::integers::{biased, index, unbiased, unsigned};
    pub use crate::kernels::kernels;
    pub use crate::points::point_value;
    pub use crate::real::{is_f32, real};
    pub use crate::segment::{Segment, run};
    pub use stencil_compiler::number::Value;
    pub use stencil_compiler::number::exact::{Division, Extremes};
    pub use stencil_macros::compile;
}
