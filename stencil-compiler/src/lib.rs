//! The graph, optimiser and kernel generator behind `stencil!`.
//!
//! The macro and the runtime share this library; it has no stable interface of its own.
//!
//! ```text
//! Graph -> reuse -> Frozen -+-> plan -> lower -> kernel IR -> emit -> CUDA C, OpenCL C
//!                           +-> emit -> Rust row functions
//! ```

#![forbid(unsafe_code)]
// Without `kernels`, the shared modules keep helpers that only the others use. They cost no machine code.
#![cfg_attr(not(feature = "kernels"), allow(dead_code, unused_imports))]

mod artifact;
pub mod boundary;
pub mod call;
pub mod distribute;
pub mod emit;
#[cfg(test)]
mod fixtures;
#[cfg(feature = "kernels")]
mod flow;
pub mod frozen;
#[cfg(feature = "kernels")]
pub mod fuse;
pub mod graph;
#[cfg(feature = "kernels")]
pub mod join;
pub mod kernel;
#[cfg(feature = "kernels")]
mod lower;
#[cfg(feature = "kernels")]
mod mincut;
#[cfg(feature = "kernels")]
pub mod model;
pub mod number;
#[cfg(feature = "kernels")]
pub mod plan;
#[cfg(feature = "kernels")]
pub mod rates;
pub mod reuse;
pub mod storage;
mod surround;
pub mod sweep;

pub use artifact::Artifact;
