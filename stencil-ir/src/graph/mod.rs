//! A segment as written: a graph of grid functions.
//!
//! A *value* ([`Node`]) is defined everywhere, and shifting it applies no rule. A [`Version`] of a
//! grid has an extent, and a read of it carries the rules of the name that it was read by.

mod append;
mod faults;
mod frozen;
mod guards;
mod nodes;
mod offset;
mod stage;
mod sweep;
mod walk;

pub use append::{Renaming, RulesDiffer};
pub use faults::{Cause, Fault, MAX_FAULTS, NO_FAULT};
pub use frozen::Frozen;
pub use guards::Face;
pub use nodes::{Assurance, Element, Gather, Interpolation, Node, NodeId, Nodes, Read, Site, Subscript};
pub use offset::{MAX_RANK, Offset, Reach};
pub use stage::{Addition, Forall, Layer, Reduction, Scatter, Stage, StageKind, Target, Update};
pub use sweep::{Sweep, Swept, Write};
pub use walk::SAME_AXES;

use crate::boundary::Rule;
use crate::number::Type;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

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
    /// Of a grid of arrays, the component that stands for all where only the shape matters; of any other, itself.
    pub first_component: GridId,
    /// The rules of the low and the high side of each axis. Their numbers are uniform nodes.
    pub rules: Vec<[Rule<NodeId>; 2]>,
    /// Whether the segment assigns to it or swaps it.
    pub written: bool,
    /// Whether its cells are those of scattered points along one axis, which no program reads as numbers.
    pub holds_coordinates: bool,
    /// Whether only this graph reads it, so that the cells which each step overwrites unread need never be stored.
    pub is_scratch: bool,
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
    /// Zero for what the grid holds when a step begins. The others only tell the grid's versions apart.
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
    /// Scattered points lie inside a grid along one axis, or where its rules reach.
    PointsInside {
        /// A uniform `bool`.
        condition: NodeId,
        /// The user's name for the points.
        name: String,
        /// The grid.
        grid: GridId,
        /// Its axis.
        axis: usize,
        /// Their least and greatest position along it, as uniform `f64`s.
        bounds: [NodeId; 2],
    },
    /// A guarded write is inside its grid wherever it is made.
    WrittenInside {
        /// The points of the loop.
        region: Vec<Span>,
        /// The grid.
        grid: GridId,
        /// An `i64` for each of its axes.
        subscripts: Vec<Element>,
        /// The `bool` under which it is made.
        when: Element,
    },
    /// A uniform `bool` is true.
    Holds {
        /// The condition.
        condition: NodeId,
        /// What is wrong if it is false.
        message: String,
    },
}

/// A grid that the user's program has no name for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scratch {
    /// The grid.
    pub grid: GridId,
    /// A uniform `i64` for each axis, the same at every step. One below zero counts as zero.
    pub shape: Vec<NodeId>,
    /// A grid that it should be divided among ranks like.
    pub like: Option<GridId>,
}

/// What keeps time steps from being fused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Obstacle {
    /// The line in the user's source.
    pub line: u32,
    /// Why, in words for people.
    pub reason: String,
}

/// One step of a segment: a function from the grids' initial versions to their results.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Graph {
    /// The name of the program, for errors.
    pub program: String,
    /// Whether everything is computed as written.
    pub is_strict: bool,
    /// Whether each cell computes all of its formula by itself.
    pub is_reuse_off: bool,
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
    /// The faces without a rule that a read may pass where its value is not used. A frozen graph has rules there.
    pub guarded_faces: Vec<Face>,
    /// What the device checks while the segment runs.
    pub faults: Vec<Fault>,
    /// The grid of one `i64` that tells which of those it found first.
    pub flag: Option<GridId>,
    /// What the user's loop counts, if that is not the [`Node::Counter`]: a uniform `i64`, for errors.
    pub counter: Option<NodeId>,
    /// The grids of one axis and one cell that hold a program's numbers on the device. Each stays in its buffer.
    pub scalars: BTreeSet<GridId>,
    /// One of those, an `i64`. A stage that begins while it is not zero changes no cell of any buffer.
    pub stop: Option<GridId>,
}

impl Graph {
    /// Whether `stage` assigns to [`Graph::scalars`]. It then has one point, and reads and writes no other grids.
    pub fn is_scalar(&self, stage: &Stage) -> bool {
        stage.updates().iter().any(|update| self.scalars.contains(&update.version.grid))
    }

    /// Whether `stage` assigns to the [`Graph::stop`].
    pub fn may_stop(&self, stage: &Stage) -> bool {
        stage.updates().iter().any(|update| self.stop == Some(update.version.grid))
    }

    /// Whether the program may stop between the start of the step and the stage at `position`. Whoever waits for the
    /// stop cannot tell whether that stage has run, so it must work in place if it can.
    pub fn follows_stop(&self, position: usize) -> bool {
        self.stop.is_some() && self.stages[..position].iter().any(|stage| self.may_stop(stage))
    }

    /// Adds a grid that has only [intermediate](Update::is_intermediate) versions, and so no result.
    pub fn add_intermediate_grid(&mut self, ty: Type, rank: usize) -> GridId {
        let first_component = GridId(self.grids.len());
        self.grids.push(GridInfo {
            name: "a stored value".to_owned(),
            ty,
            first_component,
            rules: vec![[Rule::None; 2]; rank],
            written: true,
            holds_coordinates: false,
            is_scratch: false,
        });
        first_component
    }

    /// The greatest number of any version.
    pub fn last_version(&self) -> usize {
        self.stages.iter().flat_map(Stage::changes).map(|(version, _)| version.number).max().unwrap_or(0)
    }

    /// The position and the type of each host value that it uses.
    pub fn hosts(&self) -> impl Iterator<Item = (usize, Type)> {
        self.nodes.ids().filter_map(|id| {
            if let Node::Host(position) = self.nodes[id] { Some((position, self.nodes.ty(id))) } else { None }
        })
    }

    /// The first position that no host value of it has.
    pub fn host_count(&self) -> usize {
        self.hosts().map(|(position, _)| position + 1).max().unwrap_or(0)
    }
}
