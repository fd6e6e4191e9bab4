//! Plans, and what a plan makes of a graph: its passes, their tiles and their launches.

mod additions;
mod arguments;
pub(super) mod boundary_region;
pub(super) mod fission;
mod fusion;
mod join;
pub(super) mod launch;
mod mincut;
mod partials;
pub(crate) mod pipeline;
pub(super) mod plan;
pub(super) mod tile;
pub(super) mod tiling;
pub(super) mod time_tile;

pub use additions::Placement;
pub use arguments::{Area, ArgumentKind, KernelArgument, Level, ScalarArgument};
pub use boundary_region::Slabs;
pub use fusion::obstacle;
pub use join::Joining;
pub use launch::Launch;
pub use pipeline::{Homes, Timing};
pub use plan::{Cut, Mapping, March, Part, Plain, Plan, Strategy, Stream};
pub use time_tile::{Pass, TimeTile, Unfit};
