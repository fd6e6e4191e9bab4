//! Plans, and what a plan makes of a graph: its passes, their tiles and their launches.

mod additions;
mod arguments;
mod boundary_region;
mod carrying;
pub(super) mod fission;
mod fusion;
mod join;
mod launch;
mod mincut;
pub(super) mod partials;
mod pipeline;
mod plan;
mod ranges;
mod tile;
mod tiling;
mod time_tile;
pub(super) mod trees;

pub use additions::Placement;
pub use arguments::{Area, ArgumentKind, KernelArgument, ScalarArgument, Store};
pub(crate) use boundary_region::BoundaryRegion;
pub use boundary_region::Slabs;
pub(crate) use carrying::{has_last_thread, may_bequeath};
pub use fusion::obstacle;
pub use join::Joining;
pub use launch::Launch;
pub(crate) use launch::box_count;
pub use partials::Count;
pub(crate) use pipeline::{Axes, Hull, Pipeline, Shift, Step, Use, Work, hull};
pub use pipeline::{Homes, Timing};
pub use plan::{Cut, Mapping, March, Part, Plain, Plan, Strategy, Stream};
pub(crate) use ranges::Ranges;
pub(crate) use tile::{Tile, pack_cells};
pub(crate) use tiling::Tiling;
pub(crate) use time_tile::Shape;
pub use time_tile::{Pass, TimeTile, Unfit};
pub use trees::Level;
