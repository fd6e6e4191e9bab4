//! The table of a kernel's arguments: what the host passes for each of its parameters.

use super::{Count, Level};
use crate::gpu::kernel::{Parameter, ParameterKind};
use serde::{Deserialize, Serialize};
use stencil_ir::divisor::ReciprocalPart;
use stencil_ir::{GridId, NodeId, Type, Version, sweep};

/// One row of the table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelArgument {
    /// What is passed.
    pub kind: ArgumentKind,
    /// The type of its numbers; never `bool`.
    pub ty: Type,
}

impl KernelArgument {
    /// All that the kernel knows of it.
    pub(crate) fn parameter(&self) -> Parameter {
        let kind = match self.kind {
            ArgumentKind::Input(_) | ArgumentKind::Table(_) | ArgumentKind::List(_) | ArgumentKind::Additions(_) => {
                ParameterKind::Constant
            }
            ArgumentKind::Overwritable(_) => ParameterKind::Read,
            ArgumentKind::Output(_) | ArgumentKind::Patch(_) | ArgumentKind::Store(_) => ParameterKind::Write,
            ArgumentKind::Pack { is_written: true, .. } => ParameterKind::Write,
            ArgumentKind::Pack { is_written: false, .. } => ParameterKind::Constant,
            ArgumentKind::SharedMemory => ParameterKind::SharedMemory,
            ArgumentKind::Number(_) => ParameterKind::Number,
        };
        Parameter { kind, ty: self.ty }
    }
}

/// What the host passes for a [`Parameter`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ArgumentKind {
    /// The buffer of a version that is read, and that no output of the kernel overwrites.
    Input(Version),
    /// The buffer of a version that is read, and that an output may overwrite in place.
    Overwritable(Version),
    /// The buffer of a version that is made.
    Output(Version),
    /// The patch that takes the region of a version that is made.
    Patch(Version),
    /// A buffer of the numbers that did not fit among the parameters.
    Table(Vec<ScalarArgument>),
    /// A buffer that holds a copy of others, which did not fit among the parameters.
    Pack {
        /// Those, in order.
        members: Vec<ArgumentKind>,
        /// Whether they must be copied back after the launch.
        is_written: bool,
    },
    /// A buffer through which blocks merge their totals.
    Store(Store),
    /// A buffer that the inspector of a sweep has filled.
    List(sweep::List),
    /// A buffer that lists, cell by cell, the additions of the scatter at this position in the graph.
    Additions(usize),
    /// Shared memory of a size that is given at launch.
    SharedMemory,
    /// A number.
    Number(ScalarArgument),
}

impl ArgumentKind {
    /// The buffers of reductions that it is, or has copies of.
    pub fn stores(&self) -> impl Iterator<Item = Store> {
        let all = if let ArgumentKind::Pack { members, .. } = self { members } else { std::slice::from_ref(self) };
        all.iter().filter_map(|kind| if let ArgumentKind::Store(store) = kind { Some(*store) } else { None })
    }
}

/// A buffer through which blocks merge their totals. Reductions are told by their position among those of the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Store {
    /// The parts of a reduction's totals, level after level.
    Parts(usize),
    /// For each node of the tree with this number, how many of its blocks have arrived.
    Counters(usize),
    /// The table of a sum of floats, by the position of its kernel's first stage and its own.
    Table(usize, usize),
    /// How many blocks have read the tables that the kernel before has left.
    Readers,
}

impl Store {
    /// Whether kernels must find zeros in it. They leave it so, too.
    pub fn holds_zeros(self) -> bool {
        !matches!(self, Store::Parts(_))
    }
}

/// A number that the host computes for a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ScalarArgument {
    /// The value of a uniform node.
    Uniform(NodeId),
    /// What spares a division by one.
    ReciprocalPart(NodeId, ReciprocalPart),
    /// A grid's length along an axis.
    Extent(GridId, usize),
    /// The cells between a grid's neighbours along an axis.
    Stride(GridId, usize),
    /// One if an output is not made in place, so that the cells outside its region must be copied.
    Copies(Version),
    /// One end of a box along an axis: its start (0), or its end (1). An empty box has zeros.
    Bound(Area, usize, usize),
    /// How many rows a block walks through.
    Chunk,
    /// How many tiles there are along an axis.
    Tiles(usize),
    /// How many before those are left out.
    SkippedTiles(usize),
    /// The first cell of a buffer in its pack, by its position among the members of all the kernel's packs.
    Start(usize),
    /// How the threads share out the terms of reductions.
    Reducing(Count),
    /// Where a launch starts in the tree with this number.
    Folding(usize, Level),
    /// A number that the inspector of a sweep gives.
    Sweep(sweep::Number),
}

/// A box of cells that a kernel is told of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Area {
    /// The region of the stage at this position in the graph.
    Region(usize),
    /// The cells that the launch produces.
    Slab,
    /// The cells that lie in every region of the pass and in every grid that it streams.
    Interior,
    /// The cells of the transient outputs that the next time tile overwrites; none in the last.
    Overwritten,
    /// One of the boxes of a boundary region that the launch produces.
    Box(usize),
}
