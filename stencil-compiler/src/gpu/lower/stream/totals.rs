//! The reductions of fused stages. A thread has a total for each, of the cells that it would store.

use super::iteration::own_sites;
use super::{Streamer, Visit};
use crate::gpu::kernel::{Dialect, LANES, Operand};
use crate::gpu::lower::fold::{self, Team};
use crate::gpu::schedule::{Area, Pass};

impl Streamer<'_> {
    /// Adds the finished row of terms to the tally at this `position`, less the halo.
    pub(super) fn add_terms(&mut self, position: usize, visit: &Visit) {
        let (step, stage) = (self.pipeline.terms[position], self.tallies[position].stage);
        let reducer = self.tallies[position].reduction.reducer;
        let nothing = Operand::Constant(reducer.identity(self.pipeline.steps[step].ty));
        let mut terms = Vec::new();
        for site in own_sites(self.tile, step) {
            let row = self.row(site, visit.now.z);
            let mut tests = self.tests_of_halo((self.tile.cells, site.x), site.y);
            tests.push(self.context.code.within(row, self.chunk));
            if visit.masked {
                // Not taken around a periodic edge: the cells there are another tile's.
                let cell = self.unwrapped_cell(site, visit);
                tests.extend(self.context.tests_of_area(Area::Region(stage), &cell));
            }
            let counts = self.context.code.all(tests);
            terms.push(self.context.code.select(counts, visit.values[&site], nothing));
        }
        self.tallies[position].add(&mut self.context.code, &terms);
    }

    /// Merges the totals of all threads, and delivers them.
    pub(super) fn conclude(&mut self, pass: &Pass, dialect: Dialect) {
        if self.tallies.is_empty() {
            return;
        }
        let (code, threads) = (&mut self.context.code, self.tile.threads() as usize);
        let thread = code.mul_add(self.warp, LANES as i32, self.lane);
        let team = Team::of_fixed_block(code, thread, threads);
        fold::conclude(&mut self.context, pass, &self.tallies, dialect, team, None);
    }
}
