//! Passes from one program or graph to another, which know of no device.

pub(crate) mod hoist;
pub(crate) mod interpolate;
mod merge;
pub mod partition;
pub mod reuse;
