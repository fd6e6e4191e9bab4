//! The masked path: regions, constants outside the grid, and periodic edges.

use super::iteration::{Site, own_sites};
use super::{Streamer, Visit};
use crate::gpu::kernel::Operand;
use crate::gpu::schedule::{Area, Source, Work};
use stencil_ir::{Arithmetic, Offset, Op, Rule};

impl Streamer<'_> {
    /// The cell inside the grid that `cell` stands for.
    pub(super) fn wrapped(&mut self, mut cell: Vec<Operand>) -> Vec<Operand> {
        for (axis, index) in cell.iter_mut().enumerate().filter(|&(axis, _)| self.pipeline.wrapped[axis]) {
            *index = self.context.code.apply(Op::RemEuclid, &[*index, self.hull[axis].into()]);
        }
        cell
    }

    /// Whether a stage's region holds `index` along `axis`. Nothing uses a version's cells outside the
    /// grid, so a region that spans the whole grid holds every index.
    fn region_holds(&mut self, stage: usize, axis: usize, index: Operand) -> Operand {
        let mut updates = self.context.graph.stages[stage].updates().iter();
        let is_whole = updates.all(|update| self.context.is_whole(stage, update.version.grid));
        if is_whole { true.into() } else { self.context.in_area(Area::Region(stage), axis, index) }
    }

    fn bit(&self, site: Site) -> Operand {
        (1 << (site.y * self.tile.cells + site.x)).into()
    }

    /// Works out, once, which of the thread's cells lie beside each region.
    pub(super) fn prepare_masks(&mut self) {
        let axes = self.pipeline.axes;
        for step in &self.pipeline.steps {
            let Work::Keep(stage) = step.work else { continue };
            let mut mask = 0.into();
            for site in own_sites(self.tile, 0) {
                let column = self.context.code.add(self.origin[axes.x], site.x);
                let cell = self.cell_at(0.into(), Offset::ZERO, site.y, column);
                let cell = self.wrapped(cell);
                let sideways = [axes.y, Some(axes.x)].into_iter().flatten();
                let tests: Vec<Operand> = sideways.map(|axis| self.region_holds(stage, axis, cell[axis])).collect();
                let (bit, code) = (self.bit(site), &mut self.context.code);
                let is_beside = code.all(tests);
                let bit = code.select(is_beside, bit, 0.into());
                mask = code.apply(Op::Or, &[mask, bit]);
            }
            self.state.masks.insert(stage, mask);
        }
    }

    /// Whether one of the thread's own cells lies in a stage's region.
    pub(super) fn in_region(&mut self, site: Site, stage: usize, visit: &Visit) -> Operand {
        let cell = self.cell(site, visit);
        let outer = self.pipeline.axes.z.into_iter().chain(self.pipeline.axes.batch());
        let tests: Vec<Operand> = outer.map(|axis| self.region_holds(stage, axis, cell[axis])).collect();
        let (bit, code) = (self.bit(site), &mut self.context.code);
        let has_row = code.all(tests);
        let mask = code.select(has_row, self.state.masks[&stage], 0.into());
        let masked = code.apply(Op::And, &[mask, bit]);
        code.apply(Op::Ne, &[masked, 0.into()])
    }

    /// `value`, or outside the grid the constant of a rule of `source`.
    pub(super) fn bounded(&mut self, site: Site, source: Source, mut value: Operand, visit: &Visit) -> Operand {
        let cell = self.cell(site, visit);
        for (axis, rules) in self.context.graph.grids[source.name.0].rules.iter().enumerate().rev() {
            let extent = self.context.extent(source.version.grid, axis);
            for (rule, (op, a, b)) in rules.iter().zip([(Op::Le, 0.into(), cell[axis]), (Op::Lt, cell[axis], extent)]) {
                if let Rule::Constant(number) = *rule {
                    let (is_inside, constant) = (self.context.code.compare(op, a, b), self.context.uniform(number));
                    value = self.context.code.select(is_inside, value, constant);
                }
            }
        }
        value
    }
}
