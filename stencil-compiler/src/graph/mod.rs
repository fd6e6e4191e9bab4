//! A segment as written: a graph of grid functions.
//!
//! A *value* ([`Node`]) is defined everywhere, and shifting it applies no rule. A [`Version`] of a
//! grid has an extent, and a read of it carries the rules of the name that it was read by.

mod builder;
mod nodes;
mod offset;

pub use builder::Builder;
pub(crate) use nodes::SAME_AXES;
pub use nodes::{Element, Node, NodeId, Nodes, Read, Subscript};
pub use offset::{MAX_RANK, Offset, Reach};

use crate::boundary::Rule;
use crate::number::Type;
use serde::{Deserialize, Serialize};

/// A grid's position among those of its segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct GridId(pub usize);

/// A grid as a segment names it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GridInfo {
    /// The user's name for it. It appears in errors, never in a kernel.
    pub name: String,
    /// The type of its cells.
    pub ty: Type,
    /// The rules of the low and the high side of each axis. Their numbers are uniform nodes.
    pub rules: Vec<[Rule<NodeId>; 2]>,
    /// Whether the segment assigns to it or swaps it.
    pub written: bool,
}

impl GridInfo {
    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.rules.len()
    }
}

/// The cells of a grid at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version {
    /// The grid whose shape and type the cells have.
    pub grid: GridId,
    /// Zero for what the grid holds when a step begins; then one more for each assignment.
    pub number: usize,
}

impl Version {
    /// What `grid` holds when a step begins.
    pub fn initial(grid: GridId) -> Version {
        Version { grid, number: 0 }
    }
}

/// The half-open range of a region along one axis, as uniform `i64` nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Span {
    /// The first index.
    pub start: NodeId,
    /// One past the last.
    pub end: NodeId,
}

/// A new version of a grid: `value` inside a region, and `previous` outside it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Update {
    /// The version that is made.
    pub version: Version,
    /// The version that it replaces.
    pub previous: Version,
    /// The value of the cell at each point of the region.
    pub value: Element,
}

/// Updates that happen at once over one region. None reads a version that another makes.
///
/// The loop's axes are those of the grids written, whatever subscripts the user wrote them by.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stage {
    /// One span for each axis.
    pub region: Vec<Span>,
    /// Whether the region is one cell thick, because a host value was a subscript on the left.
    pub is_edge: bool,
    /// At least one.
    pub updates: Vec<Update>,
}

impl Stage {
    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.region.len()
    }

    /// The updates' values.
    pub fn values(&self) -> impl Iterator<Item = Element> + use<'_> {
        self.updates.iter().map(|update| update.value)
    }
}

/// What must hold for a segment to run, besides that its reads and writes are in bounds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Requirement {
    /// `grid` has the shape of `like`.
    SameShape {
        /// The grid that an error blames.
        grid: GridId,
        /// The grid that is looped over, or swapped with.
        like: GridId,
    },
    /// A uniform integer divisor is not zero.
    NonZero {
        /// The divisor.
        value: NodeId,
        /// The user's text for it.
        text: String,
    },
    /// A uniform `i64` is a valid subscript of a host array.
    Within {
        /// The subscript.
        index: NodeId,
        /// The array's length.
        length: usize,
        /// The user's name for the array.
        name: String,
    },
    /// A uniform `bool` is true.
    Holds {
        /// The condition.
        condition: NodeId,
        /// What is wrong if it is false.
        message: String,
    },
}

/// One step of a segment: a function from the grids' initial versions to their results.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Graph {
    /// The name of the program, for errors.
    pub program: String,
    /// The grids, by [`GridId`].
    pub grids: Vec<GridInfo>,
    /// The values.
    pub nodes: Nodes,
    /// The assignments, in order.
    pub stages: Vec<Stage>,
    /// The version that each grid holds after the step. A swap shows only here.
    pub results: Vec<Version>,
    /// What is checked before the segment runs.
    pub requirements: Vec<Requirement>,
}
