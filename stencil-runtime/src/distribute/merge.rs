//! Combines the grids to which each rank has contributed a part: totals, and values at scattered points.

use super::ledger::Ledger;
use super::phases::Role;
use super::time_tiles::TimeTiles;
use crate::execute::boxes::{self, Addressing, BoxCopy};
use crate::execute::cpu::Entries;
use crate::transfer::Rows;
use std::ops::Range;
use stencil_ir::{Call, Cells, Immediate, Reducer, Target, Type, Uniforms, Value};

/// A box of a grid as it was before the steps, with the sums of floats that have been settled since.
pub(super) struct Before {
    grid: usize,
    cells: Cells,
    bytes: Vec<u8>,
}

impl TimeTiles<'_> {
    /// Keeps what the merged grids hold, and starts each total from nothing. `call` is on the whole grids.
    pub fn begin_merges(&mut self, call: &Call) -> Vec<Before> {
        let mut all = Vec::new();
        for (grid, role) in self.task.phase.roles.iter().enumerate().filter(|(_, role)| role.is_merged()) {
            let whole = &self.task.summary.homes[grid].whole;
            let cells = if let Role::Sampled { .. } = role { self.assigned(grid, call) } else { whole.cells() };
            let bytes = self.read(grid, &cells);
            if let Some(ledger) = self.task.ledger(grid) {
                self.clear(grid, &ledger, self.task.pages().unwrap_or(0));
            } else if let Role::Accumulated(reducer) = role {
                let mut nothing = bytes.clone();
                (0..cells.count()).for_each(|cell| reducer.identity(whole.ty()).store(&mut nothing, cell));
                self.write(grid, &cells, &nothing);
            }
            all.push(Before { grid, cells, bytes });
        }
        all
    }

    pub fn finish_merges(&mut self, all: Vec<Before>) {
        for Before { grid, cells, bytes: before } in all {
            let bytes = match self.task.phase.roles[grid] {
                _ if self.task.ledger(grid).is_some() => before,
                Role::Accumulated(reducer) => {
                    let (ty, mut totals) = (self.task.summary.homes[grid].whole.ty(), self.read(grid, &cells));
                    self.link.reduce(&mut totals, |own, other| combine(reducer, ty, own, other));
                    combine(reducer, ty, &mut totals, &before);
                    totals
                }
                // One rank at most has changed a cell, so the bits that it changed are all that any has.
                _ => {
                    let flip = |bytes: &mut [u8]| bytes.iter_mut().zip(&before).for_each(|(byte, old)| *byte ^= old);
                    let mut bytes = self.read(grid, &cells);
                    flip(&mut bytes);
                    self.link.xor(&mut bytes);
                    flip(&mut bytes);
                    bytes
                }
            };
            self.write(grid, &cells, &bytes);
        }
    }

    /// Adds up what all ranks have entered in their ledgers in these `steps` of `call`, and empties those pages.
    pub fn settle(&mut self, all: &mut [Before], call: &Call, steps: Range<i64>) {
        let (graph, pages) = (&self.task.form.graph, steps.end.abs_diff(steps.start));
        for Before { grid, cells: whole, bytes } in all {
            let Some(ledger) = self.task.ledger(*grid) else { continue };
            let (rows, entries, size) = (rows(&ledger, pages), Entries::of(ledger.sum), ledger.sum.word_type().size());
            let (mut totals, buffer) = (vec![0; rows.width], self.schedule.subdomains[0].buffers[*grid]);
            self.attempt(|this| this.device.engine().download(this.buffers[buffer].get(), rows, &mut totals));
            if steps.end < call.steps.end {
                self.clear(*grid, &ledger, pages);
            }
            self.link.reduce(&mut totals, entries.merge);

            let mut uniforms = Uniforms::new(graph, call);
            for (counter, page) in steps.clone().zip(totals.chunks(ledger.page * size)) {
                uniforms.go_to(counter);
                for entry in ledger.entries.iter().filter(|it| !uniforms.region(&graph.stages[it.stage]).is_empty()) {
                    let range = |(target, all): (&Target, Range<i64>)| match *target {
                        Target::Along { .. } => all,
                        Target::At(index) => uniforms.get(index).as_i64()..uniforms.get(index).as_i64() + 1,
                    };
                    let target = &graph.stages[entry.stage].reductions()[entry.reduction].target;
                    let cells: Cells = target.iter().zip(whole.ranges()).map(range).collect();
                    let (from, to) = (Addressing::packed(whole, 0), Addressing::packed(&cells, 0));
                    let mut part = vec![0; cells.count() * size];
                    BoxCopy { size, cells, from, to }.on_host(bytes, &mut part);
                    (entries.finish)(&page[entry.offset * size..][..part.len() * ledger.sum.words()], &mut part);
                    BoxCopy { size, cells, from: to, to: from }.on_host(&part, bytes);
                }
            }
        }
    }

    /// Empties the first `pages` of a ledger.
    fn clear(&mut self, grid: usize, ledger: &Ledger, pages: u64) {
        let (rows, buffer) = (rows(ledger, pages), self.schedule.subdomains[0].buffers[grid]);
        self.attempt(|this| this.device.engine().upload(&vec![0; rows.width], this.buffers[buffer].get_mut(), rows));
    }

    /// Holds the cells of `grid` that the steps assign to.
    fn assigned(&self, grid: usize, call: &Call) -> Cells {
        let graph = &self.task.form.graph;
        let stages = graph.stages[self.task.phase.stages.clone()].iter();
        let stages: Vec<_> =
            stages.filter(|stage| stage.updates().iter().any(|update| update.version.grid.0 == grid)).collect();
        let hull = |all: Cells, cells: Cells| if cells.is_empty() { all } else { all.hull(&cells) };
        let none = Cells::whole(&vec![0; graph.grids[grid].rank()]);
        let of_step = |uniforms: &Uniforms<'_>| stages.iter().map(|stage| uniforms.region(stage)).fold(none, hull);
        Uniforms::new(graph, call).at_each_step(true, of_step).fold(none, hull)
    }

    fn read(&mut self, grid: usize, cells: &Cells) -> Vec<u8> {
        let main = &self.schedule.subdomains[0];
        let mut bytes = vec![0; cells.count() * main.layouts[grid].ty().size()];
        self.attempt(|this| {
            let (engine, buffer) = (this.device.engine(), this.buffers[main.buffers[grid]].get());
            boxes::transfers(&main.layouts[grid], cells)
                .try_for_each(|(rows, range)| engine.download(buffer, rows, &mut bytes[range]))
        });
        bytes
    }

    fn write(&mut self, grid: usize, cells: &Cells, bytes: &[u8]) {
        let main = &self.schedule.subdomains[0];
        self.attempt(|this| {
            let (engine, buffer) = (this.device.engine(), this.buffers[main.buffers[grid]].get_mut());
            boxes::transfers(&main.layouts[grid], cells)
                .try_for_each(|(rows, range)| engine.upload(&bytes[range], buffer, rows))
        });
    }
}

/// The bytes of the first `pages` of a ledger.
fn rows(ledger: &Ledger, pages: u64) -> Rows {
    let size = ledger.sum.word_type().size();
    Rows { offset: ledger.start * size, ..Rows::first_bytes(pages as usize * ledger.page * size) }
}

/// Combines each cell of `other` into its like in `own`.
fn combine(reducer: Reducer, ty: Type, own: &mut [u8], other: &[u8]) {
    for cell in 0..own.len() / ty.size() {
        reducer.combine(&mut Immediate, [&*own, other].map(|bytes| Value::load(ty, bytes, cell))).store(own, cell);
    }
}
