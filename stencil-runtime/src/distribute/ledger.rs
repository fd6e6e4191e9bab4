//! Where a rank keeps its parts of sums of floats, unrounded, until the ranks add them up.
//!
//! One device rounds a target after each statement and each step. So a rank has an *entry* for each statement in the
//! *page* of each step, and the ranks' entries are later added to the target in that order. The ledger of a target follows
//! its cells, in a buffer that is longer along axis 0. When all pages are full they are settled, and used again.

use super::phases::Role;
use super::summary::MAX_DEPTH;
use super::task::Task;
use stencil_ir::sum::FloatSum;
use stencil_ir::{Reducer, Reduction};

/// A phase has as many pages as fit in so many bytes, and one at least.
const MOST_BYTES: usize = 4 << 20;

/// The ledger of one grid. Places in it are counted in words, which are as wide as the grid's cells.
pub(super) struct Ledger {
    pub sum: FloatSum,
    /// Where it starts in the buffer.
    pub start: usize,
    pub entries: Vec<Entry>,
    /// The size of a page.
    pub page: usize,
}

/// The totals of one reduction in one step.
pub(super) struct Entry {
    pub stage: usize,
    /// Its position among those of the stage.
    pub reduction: usize,
    /// Where they start in a page.
    pub offset: usize,
}

impl Ledger {
    /// Where the entry of a reduction is in the buffer, in the first step.
    pub fn first_word(&self, stage: usize, reduction: usize) -> Option<usize> {
        let entry = self.entries.iter().find(|entry| (entry.stage, entry.reduction) == (stage, reduction))?;
        Some(self.start + entry.offset)
    }
}

impl Task<'_> {
    /// That of `grid`, if it takes this rank's part of a sum of floats.
    pub fn ledger(&self, grid: usize) -> Option<Ledger> {
        let whole = &self.summary.homes[grid].whole;
        let sum = FloatSum::of(whole.ty()).filter(|_| self.phase.roles[grid] == Role::Accumulated(Reducer::Sum))?;
        let mut ledger = Ledger { sum, start: whole.shape()[0] * whole.stride(0), entries: Vec::new(), page: 0 };
        for &stage in self.phase.counted.keys() {
            let reductions = self.form.graph.stages[stage].reductions().iter().enumerate();
            for (reduction, own) in reductions.filter(|(_, Reduction { version, .. })| version.grid.0 == grid) {
                ledger.entries.push(Entry { stage, reduction, offset: ledger.page });
                ledger.page += own.ledger_axes().map(|axis| whole.shape()[axis]).product::<usize>() * sum.words();
            }
        }
        Some(ledger)
    }

    /// How many pages each ledger has, if there is any.
    pub fn pages(&self) -> Option<u64> {
        let ledgers = (0..self.phase.roles.len()).filter_map(|grid| self.ledger(grid));
        let bytes = ledgers.map(|ledger| ledger.page * ledger.sum.word_type().size()).reduce(|all, own| all + own)?;
        let steps = if self.summary.phases.len() > 1 { 1 } else { self.summary.steps.clamp(1, MAX_DEPTH) };
        Some(((MOST_BYTES / bytes.max(1)) as u64).clamp(1, steps))
    }

    /// After how many steps the ledgers are settled, if there are any. That is a whole number of time tiles.
    pub fn period(&self, depth: Option<u64>) -> Option<u64> {
        self.pages().map(|pages| pages - pages % depth.unwrap_or(1))
    }

    /// The layers along axis 0 that the ledger adds to the buffer of `grid`.
    pub fn ledger_layers(&self, grid: usize) -> usize {
        let words = self.ledger(grid).zip(self.pages()).map_or(0, |(ledger, pages)| ledger.page * pages as usize);
        words.div_ceil(self.summary.homes[grid].whole.stride(0).max(1))
    }
}
