//! The code generator for GPUs. Each folder uses only those above it.
//!
//! | folder | its job |
//! |---|---|
//! | `kernel` | the kernel IR, which knows nothing of stencils |
//! | `schedule` | plans, and what a plan makes of a graph: passes, tiles and launches |
//! | `lower` | a pass as kernel IR |
//! | `emit` | kernel IR as CUDA C or OpenCL C |
//! | `cost` | how long a pass takes |
//! | `search` | the plans that are worth compiling |

pub mod cost;
mod emit;
#[cfg(feature = "testing")]
pub mod emulator;
#[cfg(test)]
mod fixtures;
pub(crate) mod generate;
pub mod kernel;
mod lower;
mod parallel;
pub mod schedule;
pub mod search;

pub use generate::Generated;
pub use search::Search;

/// A hash of the sources in this folder. What a plan means, and which one is chosen, changes only with it.
pub const DIGEST: &str = env!("STENCIL_GPU_DIGEST");
