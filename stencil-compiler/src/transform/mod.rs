//! Passes from one script or graph to another.

pub(crate) mod chain;
pub(crate) mod fuse;
pub(crate) mod hoist;
pub(crate) mod interpolate;
pub(crate) mod invariants;
pub(crate) mod locals;
mod merge;
pub mod partition;
pub(crate) mod resident;
pub mod reuse;
mod variables;
