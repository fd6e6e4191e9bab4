//! The intermediate representation of `stencil!`, and the analyses of it that every engine needs.
//!
//! The compiler makes and transforms what is defined here, and the runtime runs it. It has no stable interface.

#![forbid(unsafe_code)]

mod artifact;
pub mod boundary;
pub mod bounds;
pub mod call;
pub mod cells;
pub mod check;
pub mod cpu;
pub mod graph;
pub mod number;
pub mod overlap;
mod program;
pub mod storage;
pub mod surround;
pub mod sweep;

mod validate;

pub use artifact::{Artifact, Embedded, Sources};
pub use program::Program;
pub use validate::{Invalid, Phase};
