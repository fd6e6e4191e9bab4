//! Passes from one program or graph to another, which are the same for all devices.

pub(crate) mod hoist;
pub(crate) mod interpolate;
mod merge;
pub mod partition;
pub mod reuse;
