//! How the threads of a launch share out the terms of a stage's reductions.
//!
//! The points with the same indices along the axes that are kept have one *total*. Several *workers* stride through
//! them. Those that are in one block are the *members* of a *team*, and merge what they have through shared memory. If a
//! total has several teams, each leaves a *part*, and the parts are folded in a [tree](super::trees).

use super::ranges::Ranges;
use crate::gpu::kernel::LANES;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use stencil_ir::sum::FloatSum;
use stencil_ir::{Accumulator, Cells, Graph, Layout, MAX_RANK, Nodes, Reduction, Stage, Type};

/// Enough threads to fill any GPU once, and several times over.
const THREADS: [usize; 2] = [1 << 16, 1 << 20];
/// Up to each of those, a thread should have this many terms, or merging its total costs more than they do.
const TERMS: [usize; 2] = [8, 32];
/// Past the first, it should have this many batches too, since terms that come in long ones are cheap.
const BATCHES_OF_A_THREAD: usize = 16;
/// Neighbouring threads along the last axis read one sector of memory together, if they get so many terms each.
const NEIGHBOURS: usize = 8;
const TERMS_OF_A_NEIGHBOUR: usize = 32;
/// Small blocks leave fewer registers of a multiprocessor unused.
const BLOCK_SIZE: u32 = 128;
/// The points of a batch, for stages of up to so many operations. A longer one spreads its fixed cost over more terms,
/// but takes more code and registers.
const BATCHES: [(usize, usize); 4] = [(3, 16), (13, 8), (25, 4), (49, 2)];

/// The totals that pass through shared memory at once.
pub(crate) const SLOTS: usize = BLOCK_SIZE as usize / 2;

/// A number of `Teams` that a kernel is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Count {
    /// The totals.
    Totals,
    /// The workers of a total along an axis that is not kept.
    Workers(usize),
    /// The threads of a team.
    Members,
    /// The teams of a block.
    Teams,
    /// The blocks that have a team for each total between them.
    Groups,
    /// One, unless the launch only folds parts.
    Visits,
    /// The rounds in which each team merges its totals.
    TeamRounds,
    /// Those in which a whole block does.
    BlockRounds,
}

/// The threads of one launch.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Teams {
    totals: usize,
    workers: [usize; MAX_RANK],
    members: usize,
    teams: usize,
    pub(super) parts: usize,
    pub(super) visits: bool,
}

impl Teams {
    /// Those of a kernel without tiles.
    pub fn of_terms(slab: &Cells, kept: [bool; MAX_RANK], batch: usize, max_block_size: u32) -> Teams {
        if slab.is_empty() {
            return Teams::of_blocks(1, 1);
        }
        let (last, mut workers) = (slab.rank() - 1, [1; MAX_RANK]);
        let totals: usize = (0..=last).filter(|&axis| kept[axis]).map(|axis| slab.length(axis)).product();
        let mut space = (Teams::threads(slab.count(), batch) / totals).max(1).next_power_of_two();
        if !kept[last] {
            space = space.max((slab.length(last) / TERMS_OF_A_NEIGHBOUR).next_power_of_two().min(NEIGHBOURS));
        }
        for (number, axis) in (0..=last).rev().filter(|&axis| !kept[axis]).enumerate() {
            // As many as share the axis evenly. Each warp along a long row starts on a new line of the cache.
            let visits = slab.length(axis).div_ceil(if number == 0 { batch } else { 1 });
            let even = visits.div_ceil(visits.div_ceil(space));
            workers[axis] =
                if axis == last && even > 4 * LANES as usize { even.next_multiple_of(LANES as usize) } else { even };
            space = (space / workers[axis]).max(1);
        }
        Teams::new(totals, workers, if kept[last] { LANES as usize } else { 1 }, max_block_size.min(BLOCK_SIZE))
    }

    /// About how many threads take so many terms, in batches of this length.
    pub fn threads(terms: usize, batch: usize) -> usize {
        let least = [TERMS[0], TERMS[1].max(BATCHES_OF_A_THREAD * batch)];
        [0, 1].map(|end| (terms / least[end]).clamp(1, THREADS[end])).into_iter().fold(1, usize::max)
    }

    /// Those of so many blocks, each of which is one team of the only total.
    pub(super) fn of_blocks(blocks: usize, members: usize) -> Teams {
        Teams { totals: 1, workers: [1; MAX_RANK], members, teams: 1, parts: blocks, visits: true }
    }

    /// A block has teams for so many `neighbours` among the totals, if there are that many.
    fn new(totals: usize, workers: [usize; MAX_RANK], neighbours: usize, max_block_size: u32) -> Teams {
        let (size, all) = (1_usize << max_block_size.ilog2(), workers.iter().product::<usize>());
        let members = all.next_power_of_two().min(size / neighbours.min(totals.next_power_of_two()).min(size));
        let teams = (size / members).min(totals.next_power_of_two());
        Teams { totals, workers, members, teams, parts: all.div_ceil(members), visits: true }
    }

    /// The same threads, for a reduction that keeps no axis: each block is one team.
    pub(super) fn whole(self) -> Teams {
        Teams::of_blocks(self.blocks(), self.block_size())
    }

    pub(super) fn blocks(self) -> usize {
        self.count(Count::Groups) * self.parts
    }

    pub(super) fn block_size(self) -> usize {
        self.members * self.teams
    }

    pub(super) fn count(self, count: Count) -> usize {
        match count {
            Count::Totals => self.totals,
            Count::Workers(axis) => self.workers[axis],
            Count::Members => self.members,
            Count::Teams => self.teams,
            Count::Groups => self.totals.div_ceil(self.teams),
            Count::Visits => self.visits.into(),
            Count::TeamRounds => rounds(self.block_size(), self.teams),
            Count::BlockRounds => rounds(self.block_size(), 1),
        }
    }
}

/// How often so many `threads` hand on half of their totals, or as many as there are [`SLOTS`], until `left` have all.
pub(crate) fn rounds(threads: usize, left: usize) -> usize {
    let counts = std::iter::successors(Some(threads), |&count| Some(count - SLOTS.min(count / 2)));
    counts.take_while(|&count| count > left).count()
}

/// Those of a kernel for `stages`, which tells them by their positions in this list.
pub(crate) fn reductions(stages: &[Stage]) -> impl Iterator<Item = &Reduction> {
    stages.iter().flat_map(Stage::reductions)
}

pub(crate) fn kept_axes(stage: &Stage) -> [bool; MAX_RANK] {
    std::array::from_fn(|axis| stage.reductions().iter().any(|reduction| reduction.kept_axes()[axis]))
}

/// The terms of each total of `stage`, if they are few and one thread has them all, in every call with these `layouts`.
/// That thread may then take them twice, so the stage must assign to nothing.
pub(crate) fn short_sums(graph: &Graph, layouts: &[Layout], stage: &Stage) -> Option<usize> {
    let (region, kept) = (Ranges::of(graph, layouts, stage)?.region, kept_axes(stage));
    let teams = Teams::of_terms(&region, kept, batch(&graph.nodes, stage), BLOCK_SIZE);
    let is_apart = |own: &Reduction| {
        matches!(own.accumulator(&graph.nodes), Accumulator::Binned(_))
            && own.kept_axes() == kept
            && own.ledger.is_none()
            && stage.reductions().iter().all(|other| other.version != own.previous)
    };
    let is_alone = kept.contains(&true) && teams.workers == [1; MAX_RANK];
    let terms = region.count() / teams.totals;
    (is_alone && stage.updates().is_empty() && stage.reductions().iter().all(is_apart))
        .then_some(terms)
        .filter(|terms| (1..=FloatSum::MOST_COMPENSATED).contains(terms))
}

/// How many points a worker visits before it adds their terms. They lie along the last axis that is not kept.
pub(crate) fn batch(nodes: &Nodes, stage: &Stage) -> usize {
    let is_wide = |it: &Reduction| it.accumulator(nodes) == Accumulator::Binned(FloatSum::F64);
    let size = nodes.elements(stage.values()).len() + stage.reductions().len();
    // Each point that stores has a branch of its own, so more of them would only take longer to compile.
    let longest = if !stage.updates().is_empty() {
        4
    } else if stage.reductions().iter().any(is_wide) {
        8
    } else {
        16
    };
    BATCHES.into_iter().find(|&(most, _)| size <= most).map_or(1, |(_, batch)| batch.min(longest))
}

/// The words of each type that a slot in shared memory has. The reductions of `stages` take turns in it.
pub(crate) fn slot_words(nodes: &Nodes, stages: &[Stage]) -> BTreeMap<Type, usize> {
    let mut words = BTreeMap::new();
    for accumulator in reductions(stages).map(|reduction| reduction.accumulator(nodes)) {
        let most = words.entry(accumulator.word_type()).or_default();
        *most = accumulator.words().max(*most);
    }
    words
}
