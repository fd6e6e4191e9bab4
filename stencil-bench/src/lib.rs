//! The benchmark of `stencil!`, whose programs use nothing but the public interface.
//!
//! ```no_run
//! use stencil_bench::{Bench, Suite};
//!
//! let mut bench = Bench::new(stencil_runtime::Device::auto()?, None);
//! for case in Suite::Steps.cases() {
//!     println!("{}: {}", case.name(), bench.measure(&case)?.gcells);
//! }
//! # anyhow::Ok(())
//! ```

mod apps;
#[path = "../../stencil-examples/examples/bssn/scheme/mod.rs"]
pub mod bssn;
mod cases;
mod check;
pub mod counts;
mod cpu;
mod field;
pub mod fit;
pub mod large;
mod math;
mod measure;
pub mod model;
mod problem;
pub mod programs;
mod real;
pub mod reuse;
pub mod small;
mod sweeps;
mod timer;
mod weights;
pub mod wide;

pub use cases::{Case, Suite};
pub use math::OverLibrary;
pub use measure::{Bench, Measurement};
pub use real::OverBaseline;
pub use sweeps::Comparison;
