//! Finds the parallelism of a `sweep`, and cuts it into tiles whose sizes are chosen at run time.
//!
//! ```text
//! stage -> Body -+-> one kernel, and one Rust function                      (cargo build)
//!                +-> dependences -> skew -> tiles, shared memory: Schedule   (each call)
//! ```
//!
//! The points lie in a space of *dimensions*: time, and then the loop's axes, each counted in the
//! direction of the sweep. Skewing shears that space until no dependence points backwards along any
//! dimension, so that it can be cut into boxes. A tile is a set of *lines* along the last
//! dimension, each of which lags one point behind the lines that it depends on.

mod body;
mod dependence;
mod inspector;
mod plan;
mod schedule;
mod staging;
mod tiling;

pub use body::{Array, Body, Kind};
pub use inspector::{Findings, Inspector};
pub use plan::{BlockLimits, Steering, SweepPlan, Variant};
pub use schedule::{List, Number, Schedule, Sizes};
pub use staging::coordinate_bits;

use crate::graph::MAX_RANK;

/// The dimension of the time steps. Those of the axes follow, in the order of [`Body::axes`].
pub const TIME: usize = 0;

/// A number for each dimension.
pub type Vector = [i64; MAX_RANK + 1];
