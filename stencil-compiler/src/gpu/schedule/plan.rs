//! How a segment is mapped to kernels. A plan is plain data, and never changes a result.

use super::pipeline::{Axes, Homes, Timing};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;
use stencil_ir::sweep::SweepPlan;

/// How a segment runs on a GPU.
///
/// Any numbers make a right plan: the last entry of a list serves for those that it lacks, and what
/// does not apply is ignored.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Plan {
    /// The time steps in one time tile of kernels.
    pub depth: u32,
    /// How each stage is cut into smaller ones, before time is unrolled.
    pub cuts: Vec<Cut>,
    /// Whether the first part, a streaming kernel, takes the interior of the grids through the whole time tile, and
    /// leaves their borders, edges and points to a boundary region that goes step by step.
    pub is_split: bool,
    /// The kernels of a time tile, in order.
    pub parts: Vec<Part>,
    /// The sizes of the sweeps that do not take their usual ones, by stage. They need no kernels of their own.
    pub sweeps: BTreeMap<usize, SweepPlan>,
}

impl Plan {
    /// The plan whose kernels `cargo build` generates.
    pub fn baseline() -> Plan {
        Plan::uniform(1, Mapping::Plain(Plain::USUAL))
    }

    /// The plans that differ from this one in what the model knows least about: the length of chunks,
    /// unrolling, prefetching and the timing of exchanges.
    pub fn neighbours(&self) -> Vec<Plan> {
        let changes: [fn(&mut Mapping); 5] = [
            |mapping| mapping.change_loop(|chunk, _| *chunk = chunk.div_ceil(2)),
            |mapping| mapping.change_loop(|chunk, _| *chunk = chunk.saturating_mul(2)),
            |mapping| mapping.change_loop(|_, unroll| *unroll = unroll.div_ceil(2)),
            |mapping| mapping.change_loop(|_, unroll| *unroll = (*unroll * 2).min(4)),
            |mapping| match mapping {
                Mapping::Plain(_) => {}
                Mapping::March(march) => march.prefetch ^= march.buffering.iter().any(|it| it.has_queue()),
                Mapping::Stream(Stream { timing, .. }) => {
                    *timing = if *timing == Timing::Deferred { Timing::Prompt } else { Timing::Deferred };
                }
            },
        ];
        let changed = changes.map(|change| {
            let mut plan = self.clone();
            plan.parts.iter_mut().for_each(|part| change(&mut part.mapping));
            plan
        });
        changed.into_iter().filter(|plan| plan != self).collect()
    }

    /// Whether it differs from `other` in nothing but the kernels of its parts.
    pub fn has_passes_of(&self, other: &Plan) -> bool {
        (self.depth, &self.cuts, self.is_split) == (other.depth, &other.cuts, other.is_split)
            && self.parts.iter().map(|part| part.stages).eq(other.parts.iter().map(|part| part.stages))
    }

    /// The plan that cuts no stage, and has one kind of kernel.
    pub fn uniform(depth: u32, mapping: Mapping) -> Plan {
        let parts = vec![Part { stages: u32::MAX, mapping }];
        Plan { depth, cuts: Vec::new(), is_split: false, parts, sweeps: BTreeMap::new() }
    }
}

/// The entry at `position`, or else the last.
pub(super) fn entry<T>(list: &[T], position: usize) -> Option<&T> {
    list.get(position).or(list.last())
}

/// How a stage is cut into several, which hand values on through memory or compute them again.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cut {
    /// For each grid that the stage reads at neighbours, the piece that does so. The list is repeated
    /// as often as it takes.
    pub pieces: Vec<u8>,
    /// The most outputs of the last piece that one kernel assigns.
    pub outputs: Option<u32>,
    /// Instead of those: values that neighbouring cells share are stored, where each byte spares so many instructions.
    pub stored: Option<u32>,
}

/// One kernel of a plan.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Part {
    /// The most stages that it covers. Only a streaming kernel covers more than one, up to an obstacle.
    pub stages: u32,
    /// Its kind. Edges, small regions and the like take a plain kernel instead.
    pub mapping: Mapping,
}

/// A kind of kernel, with its sizes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Mapping {
    Plain(Plain),
    March(March),
    Stream(Stream),
}

/// One stage, one cell for each thread. The sizes are given at launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Plain {
    /// Threads along the last axis and the one before it.
    pub block: [u32; 2],
}

impl Plain {
    /// A size that suits most grids.
    pub(crate) const USUAL: Plain = Plain { block: [64, 4] };
}

/// One stage, in tiles that do not overlap, with a buffering strategy for each grid that it reads.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct March {
    /// The axis that a thread walks along. A block has one cell along each other axis but the last two.
    pub walk: Option<usize>,
    /// A thread's cells along the last axis: 1, 2, 4, 8 or 16. They are loaded as vectors.
    pub cells: u32,
    /// A thread's rows along the axis before it, unless it walks along that.
    pub rows: u32,
    /// Threads along the last axis and the one before it. Without such rows, all lie along the last.
    pub block: [u32; 2],
    /// The blocks that should fit on a multiprocessor.
    pub resident: u32,
    /// The rows in one iteration of the compiled loop. With more than a chunk has, there may be no loop.
    pub unroll: u32,
    /// The rows along that axis which a block produces.
    pub chunk: u32,
    /// Whether a thread loads its own cells an iteration early: for its queues, and of grids read in one plane.
    pub prefetch: bool,
    /// Whether the block computes the dear values that its cells share into planes, and not each thread for itself. The
    /// grids that those come from then have planes too.
    pub computes_planes: bool,
    /// The strategy of each grid function. The list is repeated as often as it takes.
    pub buffering: Vec<Strategy>,
}

impl March {
    /// The most rows that a thread takes without a loop.
    pub(crate) const MOST_AT_ONCE: u32 = 8;

    /// Whether a thread first loads all that its chunk needs, and so waits for memory only once.
    pub(crate) fn is_at_once(&self) -> bool {
        let has_buffers = self.buffering.iter().any(|it| it.has_queue() || it.has_planes());
        let is_buffered = has_buffers || self.prefetch || self.computes_planes;
        self.chunk < self.unroll && self.chunk <= March::MOST_AT_ONCE && !is_buffered
    }

    pub(crate) fn block_size(&self, axes: Axes) -> [u32; 2] {
        if axes.y.is_some() { self.block } else { [self.block[0] * self.block[1], 1] }
    }

    pub(crate) fn thread_size(&self, axes: Axes) -> [u32; 2] {
        [self.cells, if axes.y.is_some() { self.rows } else { 1 }]
    }

    /// The cells of a block along the last axis and the one before it.
    pub(crate) fn tile_size(&self, axes: Axes) -> [u32; 2] {
        [0, 1].map(|direction| self.block_size(axes)[direction] * self.thread_size(axes)[direction])
    }
}

/// Where a marching kernel finds the cells of a grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Strategy {
    /// Each is loaded where it is used.
    Loads,
    /// The same, through the read-only cache, which lets the compiler load ahead of stores.
    ReadOnly,
    /// A thread's own column, or what is computed from it, waits in registers; the rest as `ReadOnly`.
    Queue,
    /// All planes that are read lie in shared memory.
    Planes,
    /// The column is in registers, and only planes that are read sideways lie in shared memory.
    PlaneAndQueue,
}

impl Strategy {
    /// All of them, the plainest first.
    pub const ALL: [Strategy; 5] =
        [Strategy::Loads, Strategy::ReadOnly, Strategy::Queue, Strategy::Planes, Strategy::PlaneAndQueue];

    pub(crate) fn has_queue(self) -> bool {
        matches!(self, Strategy::Queue | Strategy::PlaneAndQueue)
    }

    /// The nearest that takes shared memory.
    pub(crate) fn with_planes(self) -> Strategy {
        if self.has_queue() { Strategy::PlaneAndQueue } else { Strategy::Planes }
    }

    /// Whether it takes shared memory.
    pub fn has_planes(self) -> bool {
        matches!(self, Strategy::Planes | Strategy::PlaneAndQueue)
    }
}

/// All stages up to an obstacle, in overlapping tiles whose threads exchange their neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stream {
    /// The axis that a block walks along. With none it is *flat*: it has only its tile, and starts on all of that at once.
    pub walk: Option<usize>,
    /// A thread's cells along the last axis: 1, 2, 4, 8 or 16.
    pub cells: u32,
    /// A thread's rows along the axis before it, unless it walks along that. It has at most 32 cells in all.
    pub rows: u32,
    /// The warps in a block. Each has its own such rows; without those they are *abreast*, along the last axis.
    pub warps: u32,
    /// The blocks that should fit on a multiprocessor.
    pub resident: u32,
    /// The rows of each grid that are in shared memory or on their way there; at least 2.
    pub ahead: u32,
    /// The rows in one iteration of the compiled loop.
    pub unroll: u32,
    /// The rows along that axis which a block produces.
    pub chunk: u32,
    /// When neighbours are exchanged.
    pub timing: Timing,
    /// Which shared values are kept and handed on, and which are computed again.
    pub homes: Homes,
}

impl Stream {
    /// The rows of each grid that it has space for.
    pub(crate) fn slots(self, axes: Axes) -> u32 {
        if axes.z.is_some() { self.ahead } else { 1 }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, part) in self.parts.iter().enumerate() {
            let (kind, sizes) = part.mapping.words();
            match position {
                0 => write!(f, "{kind} depth={} {sizes}", self.depth)?,
                _ => write!(f, "; {kind} {sizes}")?,
            }
        }
        if self.is_split {
            write!(f, "; boundary region")?;
        }
        for (stage, cut) in self.cuts.iter().enumerate().filter(|(_, cut)| **cut != Default::default()) {
            write!(f, "; cut stage={stage}")?;
            if !cut.pieces.is_empty() {
                write!(f, " pieces={}", cut.pieces.iter().map(u8::to_string).collect::<Vec<_>>().join(","))?;
            }
            cut.outputs.iter().try_for_each(|outputs| write!(f, " outputs={outputs}"))?;
            cut.stored.iter().try_for_each(|price| write!(f, " stored={price}"))?;
        }
        for (stage, SweepPlan { steps, tile, threads, .. }) in &self.sweeps {
            write!(f, "; sweep stage={stage} steps={steps} tile={tile:?} threads={threads}")?;
        }
        Ok(())
    }
}

impl Mapping {
    /// Has `change` alter its chunk and its unrolling, if it has those.
    fn change_loop(&mut self, change: fn(&mut u32, &mut u32)) {
        if let Mapping::March(March { chunk, unroll, .. }) | Mapping::Stream(Stream { chunk, unroll, .. }) = self {
            change(chunk, unroll);
        }
    }

    fn words(&self) -> (&'static str, String) {
        match self {
            Mapping::Plain(Plain { block: [x, y] }) => ("plain", format!("block={x}x{y}")),
            Mapping::March(March {
                walk,
                cells,
                rows,
                block: [x, y],
                resident,
                unroll,
                chunk,
                prefetch,
                computes_planes,
                buffering,
            }) => {
                let sizes = format!(
                    "{}cells={cells} rows={rows} block={x}x{y} resident={resident} unroll={unroll}",
                    way(*walk)
                );
                let (buffering, computed) =
                    (strategies(buffering), if *computes_planes { " computed-planes" } else { "" });
                ("march", format!("{sizes} chunk={chunk} prefetch={prefetch} buffering={buffering}{computed}"))
            }
            Mapping::Stream(Stream { walk, cells, rows, warps, resident, ahead, unroll, chunk, timing, homes }) => {
                let sizes =
                    format!("{}cells={cells} rows={rows} warps={warps} resident={resident} ahead={ahead}", way(*walk));
                ("stream", format!("{sizes} unroll={unroll} chunk={chunk} timing={timing:?} homes={homes}"))
            }
        }
    }
}

/// Most kernels walk along axis 0, which goes without saying.
fn way(walk: Option<usize>) -> String {
    match walk {
        Some(0) => String::new(),
        Some(axis) => format!("walk={axis} "),
        None => "flat ".to_owned(),
    }
}

/// Such as `3*queue,planes`.
fn strategies(buffering: &[Strategy]) -> String {
    let run = |equal: &[Strategy]| {
        let name = ["loads", "read-only", "queue", "planes", "plane+queue"][equal[0] as usize];
        if equal.len() > 1 { format!("{}*{name}", equal.len()) } else { name.to_owned() }
    };
    buffering.chunk_by(Strategy::eq).map(run).collect::<Vec<_>>().join(",")
}
