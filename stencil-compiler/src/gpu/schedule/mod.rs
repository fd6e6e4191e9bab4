//! Plans, and what a plan makes of a graph: its passes, their tiles and their launches.

mod additions;
mod arguments;
pub(super) mod fission;
pub(crate) mod flow;
pub(super) mod frame;
mod fusion;
mod join;
pub(super) mod launch;
mod mincut;
mod partials;
pub(super) mod plan;
pub(super) mod round;
pub(super) mod tile;
pub(super) mod tiling;

pub use additions::Placement;
pub use arguments::{Area, KernelArgument, Level, Meaning, Quantity};
pub use flow::{Homes, Timing};
pub use frame::Windows;
pub use fusion::obstacle;
pub use join::Joining;
pub use launch::Launch;
pub use plan::{Cut, Mapping, March, Part, Plain, Plan, Strategy, Stream};
pub use round::{Pass, Round, Unfit};
