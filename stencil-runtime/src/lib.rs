//! Stencil computations as plain mathematics.
//!
//! A [`Grid`] holds cells on a [`Device`]; programs written in `stencil!` update it there.

// Each module uses only those above it.
mod error;

mod transfer;

#[cfg(feature = "gpu")]
mod background;

#[cfg(feature = "gpu")]
mod backend;
mod report;

mod execute;

mod device;

mod grid;

mod io;
mod run;

#[cfg(feature = "mpi")]
mod distribute;
mod kernels;

#[doc(hidden)]
#[cfg(feature = "testing")]
pub mod testing;

pub use device::Device;
#[cfg(feature = "mpi")]
pub use distribute::{Distribution, Traffic};
pub use error::{Error, Result};
#[cfg(feature = "cuda")]
pub use grid::cuda::CudaCells;
pub use grid::points::Points;
pub use grid::real::Real;
pub use grid::{Element, Grid};
pub use kernels::{Kernels, Operations};
#[cfg(feature = "mpi")]
pub use mpi;
#[cfg(feature = "ndarray")]
pub use ndarray;
pub use num_complex::Complex;
pub use report::{KernelReport, Progress, Report, SegmentReport, Trial, Wait};
pub use stencil_ir::Obstacle;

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
    pub use crate::device::outermost::{ProgramCall, never};
    pub use crate::execute::cpu::{Functions, Line, Row, Run, opaque};
    pub use crate::grid::element::{field, packed, sealed::Sealed};
    pub use crate::grid::points::point_value;
    pub use crate::grid::real::{is_f32, of_real, real};
    pub use crate::kernels::kernels;
    pub use crate::report::HostLoop;
    pub use crate::run::numbers::{Number, Operand, assign, ends, index, limit, number, testify, unsigned, witness};
    pub use crate::run::{Binding, Cursor, Embedded, Exit, PointFunction};
    pub use bytemuck::{Pod, Zeroable};
    pub use stencil_ir::exact::{Division, Extremes};
    pub use stencil_ir::{Type, Value};
    pub use stencil_macros::compile;
}
