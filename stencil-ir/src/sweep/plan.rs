//! The sizes that a sweep runs with. They are plain data, and never change a result.

use super::dependence::combinations;
use super::{Body, Kind, Schedule};
use crate::call::Call;
use crate::cells::Cells;
use crate::graph::MAX_RANK;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

/// How a sweep is cut into tiles. Every plan suits every sweep: a size is cut down to what can be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SweepPlan {
    /// The time steps of a tile, where the time loop can be skewed.
    pub steps: u32,
    /// The points of a tile along each of the loop's axes.
    pub tile: [u32; MAX_RANK],
    /// The threads of a block. Each takes a line of the tile, and all help to copy it.
    pub threads: u32,
    /// The most shared memory that a block may take.
    pub shared_bytes: u32,
}

/// What a GPU allows the kernel of a sweep.
#[derive(Clone, Copy, Debug)]
pub struct BlockLimits {
    /// The most threads in a block.
    pub max_block_size: u32,
    /// The most shared memory that a block can have.
    pub shared_bytes: usize,
}

/// What a test or a benchmark has a device do with its sweeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Steering {
    /// The plan of every sweep, instead of the usual one.
    pub plan: Option<SweepPlan>,
    /// The kernel that a GPU runs.
    pub variant: Variant,
}

/// The kernels that can run a sweep. The last two are compiled on demand, and serve to measure the first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Variant {
    /// The one that `cargo build` generates, which takes its sizes as arguments.
    #[default]
    Parametric,
    /// The same, with the sizes as constants.
    Constant,
    /// One launch for each diagonal of each step, with no tiles.
    Diagonals,
}

/// With this many columns, their loads alone keep the memory busy.
const MANY_COLUMNS: usize = 1 << 16;

impl SweepPlan {
    /// The plan for a device with these limits, or with `None` for the CPU.
    pub(super) fn usual(body: &Body, call: &Call, region: &Cells, limits: Option<&BlockLimits>) -> SweepPlan {
        let is_along_rows = body.line_axis() == body.inner_axis();
        let spans_time = body.spans_time && call.step_count() > 1;
        let shaped = |steps, across, along, threads| SweepPlan::shaped(body, region, [steps, across, along], threads);
        let Some(limits) = limits else {
            let plan = match body.kind {
                Kind::Columns if is_along_rows => shaped(1, 32, 4096, 1),
                Kind::Columns => shaped(1, 1024, 64, 1),
                Kind::Wavefronts if body.rank() == 1 => shaped(32, 1, 4096, 1),
                Kind::Wavefronts => shaped(8, if body.rank() == 2 { 32 } else { 128 }, 512, 1),
            };
            return SweepPlan { shared_bytes: 0, ..plan };
        };
        let columns = region.count() / region.length(body.line_axis()).max(1);
        let (plan, share) = match body.kind {
            Kind::Columns if !is_along_rows && columns >= MANY_COLUMNS => (shaped(1, 256, 4096, 256), 1),
            Kind::Columns if !is_along_rows => (shaped(1, 32, 4096, 32), 1),
            Kind::Columns if body.rank() == 1 => (shaped(1, 1, 2048, 128), 2),
            Kind::Columns if columns >= MANY_COLUMNS => (shaped(1, 64, 16, 128), 4),
            Kind::Columns => (shaped(1, 8, 128, 128), 4),
            Kind::Wavefronts if body.rank() == 1 => (shaped(32, 1, 2048, 128), 2),
            Kind::Wavefronts if spans_time && body.rank() == 2 => (shaped(16, 32, 128, 512), 2),
            Kind::Wavefronts if spans_time => (shaped(4, 256, 32, 1024), 1),
            Kind::Wavefronts if body.rank() == 2 => (shaped(1, 128, 128, 512), 1),
            Kind::Wavefronts => (shaped(1, 256, 32, 256), 2),
        };
        // A small shared memory is not worth sharing among blocks.
        let shared_bytes = (limits.shared_bytes / share).max(limits.shared_bytes.min(48 << 10)) as u32;
        SweepPlan { shared_bytes, ..plan }.shrunk_to_fit(body, call, region, limits)
    }

    /// Plans worth timing, the usual one first. None of them needs another kernel.
    pub fn candidates(body: &Body, call: &Call, region: &Cells, limits: &BlockLimits) -> Vec<SweepPlan> {
        let mut plans = IndexSet::from([SweepPlan::usual(body, call, region, Some(limits))]);
        let steps: &[u32] = if body.spans_time && call.step_count() > 1 { &[4, 8, 16, 32] } else { &[1] };
        let widths: &[u32] = if body.rank() == 1 { &[1] } else { &[8, 16, 32, 64, 128, 256, 512] };
        let (lengths, helpers): (&[u32], &[u32]) = match body.stageable {
            0 if body.kind == Kind::Columns => (&[4096], &[1]),
            _ if body.rank() == 1 => (&[128, 512, 2048, 8192], &[4]),
            _ => (&[16, 32, 64, 128, 256], &[1, 2, 4]),
        };
        for sizes in combinations(&[steps, widths, lengths, helpers].map(<[u32]>::to_vec)) {
            let threads = (sizes[0] * sizes[1] * sizes[3]).max(32);
            let plan = SweepPlan::shaped(body, region, [sizes[0], sizes[1], sizes[2]], threads);
            if threads <= limits.max_block_size && plan.fits(body, call, region, limits) {
                plans.insert(plan);
            }
        }
        // A search may run out of time, so tiles of about the usual volume come first.
        let points =
            |plan: &SweepPlan| plan.tile.iter().map(|&size| u64::from(size)).product::<u64>() * u64::from(plan.steps);
        let usual = points(&plans[0]);
        plans.sort_by_cached_key(|plan| points(plan).ilog2().abs_diff(usual.ilog2()));
        plans.into_iter().collect()
    }

    /// The plan whose tiles have about `across` lines in each of their `steps`, each `along` points long.
    fn shaped(body: &Body, region: &Cells, [steps, mut across, along]: [u32; 3], threads: u32) -> SweepPlan {
        let mut tile = [1; MAX_RANK];
        tile[body.line_axis()] = along;
        let others = body.memory_order.iter().filter(|&&axis| axis != body.line_axis());
        for (left, &axis) in others.enumerate().collect::<Vec<_>>().into_iter().rev() {
            // Columns take neighbours in memory. A wavefront's tile has the least halo if it is a cube.
            let wanted =
                if body.kind == Kind::Columns { across } else { 1 << across.ilog2().div_ceil(left as u32 + 1) };
            tile[axis] = region.length(axis).next_power_of_two().min(wanted as usize) as u32;
            across /= tile[axis];
        }
        SweepPlan { steps, tile, threads, shared_bytes: u32::MAX }
    }

    fn fits(self, body: &Body, call: &Call, region: &Cells, limits: &BlockLimits) -> bool {
        Schedule::admits_all(body, call, region, self.within(limits))
    }

    /// Halves the longest side until every array that can be in shared memory is.
    fn shrunk_to_fit(self, body: &Body, call: &Call, region: &Cells, limits: &BlockLimits) -> SweepPlan {
        let smaller = std::iter::successors(Some(self), |&(mut plan)| {
            let longest = plan.tile.iter_mut().rev().max().filter(|size| **size > 8)?;
            *longest /= 2;
            Some(plan)
        });
        smaller.into_iter().find(|plan| plan.fits(body, call, region, limits)).unwrap_or(self)
    }

    /// The plan with no more than the device has.
    pub(crate) fn within(self, limits: &BlockLimits) -> SweepPlan {
        // Some OpenCL compilers take a few bytes for themselves.
        let shared_bytes = (self.shared_bytes as usize).min(limits.shared_bytes.saturating_sub(256)) as u32;
        SweepPlan { threads: self.threads.min(limits.max_block_size), shared_bytes, ..self }
    }
}
