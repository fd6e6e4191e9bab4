//! How the CPU computes each stage: what the compiler tells the runtime about the functions that it has generated.

use crate::graph::{Element, GridId, MAX_RANK, NodeId, Reach, Version};
use crate::number::Type;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

/// How the CPU computes a stage.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(clippy::large_enum_variant, reason = "there is only one for each stage")]
pub enum StageSchedule {
    /// A `forall` or a scatter, row by row.
    Rows(Box<ForallSchedule>),
    /// A sweep, line by line.
    Sweep(Inputs),
}

/// How the CPU computes a `forall` or a scatter, one subtile of its region after another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ForallSchedule {
    /// What the functions read and write, by the numbers that they ask for.
    pub places: Vec<Location>,
    /// What they are given besides.
    pub inputs: Inputs,
    /// In order. The last gives the [`Stage::values`](crate::graph::Stage::values), and the others the shared values.
    pub layers: Vec<Layer>,
    /// For each update, whether its function finds the previous value of a cell where it puts the new one.
    pub revises: Vec<bool>,
    /// The lengths of a subtile whose scratch values stay in the cache, along four axes that end in the loop's.
    pub subtile: [usize; MAX_RANK],
    /// About how many instructions a cell would take without SIMD.
    pub cost: f64,
    /// A function can take this many of the last axes as one long row, if its arrays agree in their strides there.
    pub joinable_axes: usize,
    /// Whether its functions load every value for each cell, also indices and what is the same throughout a row.
    pub spans_rows: bool,
    /// A schedule that spans rows, if this one cannot join any. Its functions come after those of this one.
    pub for_short_rows: Option<Box<ForallSchedule>>,
}

/// An array of numbers, with one for each cell of a subtile and its halo.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Location {
    /// The values of a read, with the boundary rules applied.
    View(View),
    /// Scratch for a value that neighbours share.
    Shared {
        /// Its type.
        ty: Type,
        /// The layer that computes it.
        layer: usize,
    },
    /// Scratch that takes a value from one part of a layer to later ones.
    Carried {
        /// Its type.
        ty: Type,
        /// Values that are never needed at the same time share a workspace.
        workspace: usize,
    },
    /// Each cell's index along one of the loop's axes, an `i64`.
    Index(usize),
    /// Where the [stage's value](crate::graph::Stage::values) at this position goes, with a `bool` as a `u8`.
    Value(usize),
}

/// The values of one read over a subtile, and a halo around it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct View {
    /// A [`Node::Read`](crate::graph::Node::Read).
    pub node: NodeId,
    /// The halo.
    pub reach: Reach,
}

/// Values that are computed together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Layer {
    /// How far around a subtile later layers need them.
    pub halo: Reach,
    /// Its loops, in order.
    pub parts: Vec<Part>,
    /// How many workspaces its [`Location::Carried`] values take.
    pub workspaces: usize,
}

/// One loop. It has a function for a single row, and then one for its unroll-and-jam, if it has that.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Part {
    /// How many of its widest numbers fill a cache line, and so the widest vector.
    pub lanes: usize,
    /// The rows that are worth computing at once.
    pub jam: Option<UnrollAndJam>,
}

/// Neighbouring rows that are computed at once, so that what they have in common stays in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnrollAndJam {
    /// The loop's axis along which they are neighbours.
    pub axis: usize,
    /// How many there are.
    pub rows: usize,
}

impl Layer {
    /// How many functions it has.
    pub fn function_count(&self) -> usize {
        self.parts.iter().map(|part| 1 + usize::from(part.jam.is_some())).sum()
    }
}

impl ForallSchedule {
    /// The cells that it reads.
    pub fn views(&self) -> impl Iterator<Item = View> {
        self.places.iter().filter_map(|place| match place {
            Location::View(view) => Some(*view),
            _ => None,
        })
    }

    /// How many shared values it stores.
    pub fn shared_values(&self) -> usize {
        self.places.iter().filter(|place| matches!(place, Location::Shared { .. })).count()
    }
}

/// The lines that advance together: one AVX-512 register of `f64`.
pub const LANES: usize = 8;

/// What the functions of a stage are given, in order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inputs {
    /// The reads of a sweep. Those of other stages are [`Location`]s.
    pub reads: IndexSet<Element>,
    /// The versions that it gathers from, each with the grid whose rules apply.
    pub gathers: IndexSet<(Version, GridId)>,
    /// The numbers that the host computes for it.
    pub uniforms: IndexSet<NodeId>,
}
