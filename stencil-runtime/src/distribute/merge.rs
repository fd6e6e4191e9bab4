//! Combines the grids to which each rank has contributed a part: totals, and values at scattered points.

use super::phases::Role;
use super::time_tiles::TimeTiles;
use crate::execute::boxes;
use stencil_ir::{Call, Cells, Immediate, Reducer, Total, Type, Uniforms, Value};

/// A box of a grid, as it was before the steps.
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
            if let Role::Accumulated(reducer) = role {
                let held = self.schedule.subdomains[0].layouts[grid].cells();
                let mut nothing = vec![0; held.count() * whole.ty().size()];
                (0..held.count()).for_each(|cell| reducer.identity(whole.ty()).store(&mut nothing, cell));
                self.write(grid, &held, &nothing);
            }
            all.push(Before { grid, cells, bytes });
        }
        all
    }

    pub fn finish_merges(&mut self, all: Vec<Before>) {
        for Before { grid, cells, bytes: before } in all {
            let bytes = match self.task.phase.roles[grid] {
                Role::Accumulated(reducer) => {
                    let layout = &self.schedule.subdomains[0].layouts[grid];
                    let own = self.read(grid, &layout.cells());
                    self.combine((reducer, layout.ty()), &own, before)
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

    /// The old `cells` with the totals of all ranks. This rank's `own` are followed by their remainders, if any.
    fn combine(&self, (reducer, ty): (Reducer, Type), own: &[u8], mut cells: Vec<u8>) -> Vec<u8> {
        let (nothing, count) = (reducer.start(&mut Immediate, ty), cells.len() / ty.size());
        let (wide, parts) = (nothing.value.ty(), nothing.parts().count());
        let load = |bytes: &[u8], cell: usize| nothing.map(|part, _| Value::load(wide, bytes, cell * parts + part));
        let store = |total: Total<Value>, bytes: &mut [u8], cell: usize| {
            total.parts().enumerate().for_each(|(part, value)| value.store(bytes, cell * parts + part));
        };
        let mut totals = vec![0; count * parts * wide.size()];
        for cell in 0..count {
            let terms = own.chunks(cells.len()).map(|half| Value::load(ty, half, cell));
            store(terms.fold(nothing, |total, term| reducer.add(&mut Immediate, total, term)), &mut totals, cell);
        }
        self.link.reduce(&mut totals, |own, other| {
            (0..count)
                .for_each(|cell| store(reducer.merge(&mut Immediate, load(own, cell), load(other, cell)), own, cell));
        });
        (0..count).for_each(|cell| {
            reducer.finish(&mut Immediate, load(&totals, cell), Value::load(ty, &cells, cell)).store(&mut cells, cell)
        });
        cells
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
