//! Fuses passes, of one step or of many, so that a tile goes through all of them while it is in the cache.
//!
//! The passes of a *time tile* run in the buffers that they would have had one by one, and compute each cell once. Each
//! *lags* behind those that it depends on, by as many cells as it reads from them or they read from what it overwrites
//! (`lags`). Tiles that lean by those lags can be taken one after another, and trapezoids that narrow by them can go to
//! different threads (`trapezoids`). So a pass does on a tile just what it does alone, under any boundary rule.
//!
//! In `u = u[i - 1] + u[i + 1]`, each step lags one cell behind the last. With tiles of 100 cells and three steps, the
//! second tile computes cells 100..200 of step 0, 99..199 of step 1 and 98..198 of step 2.

mod choice;
mod lags;
#[cfg(test)]
mod tests;
mod trapezoids;

pub use choice::Blocking;

use super::caches::Caches;
use super::pass::{LEAST_WORK_FOR_THREADS, Memory, Pass, Totals};
use super::stores::Stores;
use crate::execute::host::threads;
use choice::Workload;
use lags::{Lags, PassAccesses};
use std::fmt;
use stencil_ir::{Cells, MAX_RANK, Obstacle};
use trapezoids::Trapezoids;

/// Deeper time tiles save next to nothing.
pub(super) const MOST_STEPS: usize = 32;

/// The passes of one step, with the position among all buffers of each buffer that they number.
pub(super) struct Step<'a> {
    pub passes: &'a [Pass<'a>],
    pub buffers: Vec<usize>,
}

/// How some steps are run together.
pub(super) struct TimeTile {
    blocking: Blocking,
    lags: Lags,
    rank: usize,
}

/// Whether `passes` are enough work to be fused without being told to.
pub(super) fn is_large(passes: &[Pass<'_>]) -> bool {
    passes.iter().any(|pass| pass.work() >= LEAST_WORK_FOR_THREADS)
}

impl TimeTile {
    /// A time tile at the start of `steps`, with `left` still to run; or else the obstacle, if a stage is to blame.
    pub fn plan<'a>(
        steps: &'a [Step<'_>],
        left: usize,
        cell_sizes: &[usize],
        forced: Option<Blocking>,
    ) -> Result<TimeTile, Option<Obstacle>> {
        let passes = steps[0].passes;
        let of_step = |step: &'a Step<'_>| step.passes.iter().map(|pass| PassAccesses::of(pass, &step.buffers));
        let accesses: Vec<PassAccesses> = steps.iter().flat_map(of_step).collect();
        let blame = |pass: usize, reason: &str| {
            Some(Obstacle { line: passes[pass % passes.len()].stage.line, reason: reason.to_owned() })
        };
        if let Some(pass) = lags::reads_a_total(&accesses) {
            return Err(blame(pass, "a grid that is reduced into is also used"));
        }
        let lags = Lags::of(&accesses, cell_sizes.len());
        if lags.hull.is_empty() {
            return Err(None);
        }
        let heaviest = passes.iter().max_by(|a, b| a.work().total_cmp(&b.work())).expect("a step has a pass");
        let mut used: Vec<usize> = accesses.iter().flat_map(PassAccesses::buffers).collect();
        used.sort_unstable();
        used.dedup();
        let workload = Workload {
            lags: &lags,
            passes: passes.len(),
            left,
            work: passes.iter().map(Pass::work).sum(),
            cell_bytes: used.iter().map(|&buffer| cell_sizes[buffer]).sum(),
            unit: heaviest.unit(),
        };
        let blocking = match forced {
            Some(forced) => workload.legal(forced),
            None => {
                let too_far =
                    || blame(lags.farthest_pass(), "cells that were just assigned are read from too far away");
                workload.choose(rayon::current_num_threads(), Caches::of_this_machine()).ok_or_else(too_far)?
            }
        };
        Ok(TimeTile { blocking, lags, rank: passes.iter().map(|pass| pass.stage.rank()).max().unwrap_or(1) })
    }

    pub fn depth(&self) -> usize {
        self.blocking.depth
    }

    /// Runs the first [`TimeTile::depth`] of `steps`.
    ///
    /// # Safety
    /// The time tile was planned for `steps`, and nothing else uses the buffers of `all` that they write meanwhile.
    pub unsafe fn run(&self, steps: &[Step<'_>], all: &Memory<'_>) {
        let steps = &steps[..self.depth()];
        let memories: Vec<Vec<_>> = steps.iter().map(|step| step.buffers.iter().map(|&at| all[at]).collect()).collect();
        let levels: Vec<(&Pass<'_>, &Memory<'_>)> = (steps.iter().zip(&memories))
            .flat_map(|(step, memory)| step.passes.iter().map(move |pass| (pass, &memory[..])))
            .collect();
        let trapezoids = Trapezoids::new(&self.lags, levels.len(), &self.blocking);
        let mut totals: Vec<Totals> = levels.iter().map(|_| Vec::new()).collect();
        for phase in trapezoids.phases() {
            let run_trapezoid = |number: usize| {
                let mut totals: Vec<Totals> = levels.iter().map(|(pass, _)| pass.begin(pass.region)).collect();
                trapezoids.visit(phase[number], &mut |level: usize, tile: &Cells| {
                    let (pass, memory) = levels[level];
                    // SAFETY: by the lags, all that this tile depends on is done, and no other trapezoid of the phase
                    // uses a cell that it writes or writes one that it reads.
                    unsafe { pass.run_tile(&tile.opened(&self.lags.hull), memory, Stores::Cached, &mut totals[level]) };
                });
                totals
            };
            for of_trapezoid in threads::share_out(phase.len(), run_trapezoid) {
                totals.iter_mut().zip(of_trapezoid).for_each(|(all, more)| all.extend(more));
            }
        }
        for ((pass, memory), totals) in levels.into_iter().zip(totals) {
            // SAFETY: the other threads are done.
            unsafe { pass.finish(totals, memory) };
        }
    }
}

impl fmt::Display for TimeTile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Blocking { depth, tile, cuts } = self.blocking;
        let lengths = self.lags.hull.lengths();
        let tile: Vec<usize> = (MAX_RANK - self.rank..MAX_RANK).map(|axis| tile[axis].min(lengths[axis])).collect();
        let trapezoids: usize = cuts.iter().map(|&cuts| cuts.max(1)).product();
        let steps = if depth == 1 { "the stages of a step".to_owned() } else { format!("{depth} steps") };
        write!(f, "{steps} fused in tiles of {tile:?}, {trapezoids} at a time")
    }
}
