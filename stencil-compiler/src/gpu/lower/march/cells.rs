//! A thread's own accesses to the grids.

use super::{Marcher, Visit};
use crate::gpu::kernel::Operand;
use crate::gpu::lower::context::Context;
use crate::gpu::schedule::{Area, ScalarArgument, Shift, Use, pack_cells};
use stencil_ir::{Arithmetic, MAX_RANK, Offset, Op, Rule, Type, Version};

/// Whether a thread has cells, and the two runs of rows in which it has none of the region.
pub(super) type Outside = (Operand, [[Operand; 2]; 2]);

impl Marcher<'_> {
    /// Narrows the block's rows from `chunk` to the region, and tells whether the thread has cells of the region in those.
    pub(super) fn narrow_to_region(&mut self, [front, back]: [Operand; 2]) -> (Operand, Option<Outside>) {
        let (axes, region) = (self.pipeline.axes, Area::Region(self.stage));
        let sideways = [(axes.x, self.walk.cells)].into_iter().chain(axes.y.map(|y| (y, self.walk.rows)));
        let sideways = Vec::from_iter(sideways.chain(axes.batch().map(|axis| (axis, 1))));
        let tests: Vec<Operand> =
            sideways.iter().map(|&(axis, _)| self.context.in_grid(self.grid, axis, self.origin[axis])).collect();
        let has_cells = self.context.code.all(tests);
        if self.context.is_whole(self.stage, self.grid) {
            return (has_cells, None);
        }
        let mut is_beside = has_cells;
        for (axis, size) in sideways {
            let [start, end] = self.context.bounds(region, axis);
            let start = self.context.code.add(start, 1 - size);
            let overlaps = self.context.code.within(self.origin[axis], [start, end]);
            is_beside = self.context.code.all([is_beside, overlaps]);
        }
        let bounds = axes.z.map_or([front, back], |z| self.context.bounds(region, z));
        self.rows = bounds.map(|bound| self.context.code.clamp(bound, [front, back]));
        let [first, last] = self.rows.map(|bound| self.context.code.select(is_beside, bound, back));
        (is_beside, Some((has_cells, [[front, first], [last, back]])))
    }

    pub(super) fn copy_outside_region(&mut self, outside: Option<Outside>) {
        if let Some((has_cells, runs)) = outside {
            self.when(has_cells, |marcher| runs.into_iter().for_each(|rows| marcher.copy(rows)));
        }
    }

    /// Copies rows to each output that is not made in place.
    fn copy(&mut self, [from, to]: [Operand; 2]) {
        for update in self.context.graph.stages[self.stage].updates().iter().filter(|update| !update.is_intermediate())
        {
            let copies = self.context.code.number(ScalarArgument::Copies(update.version), Type::Bool);
            self.when(copies, |marcher| {
                let row = marcher.context.code.open_loop(Type::I32, [from, to, 1.into()], 1);
                let old = marcher.own_cells(update.previous, row, true.into());
                marcher.store(update.version, row, &old);
                marcher.context.code.close();
            });
        }
    }

    /// The first cell of each of the thread's accesses to `version`, and their length.
    fn packs(&self, version: Version) -> impl Iterator<Item = (Shift, usize)> + use<> {
        let pack = pack_cells(self.context.graph.grids[version.grid.0].ty, self.walk.cells as u32);
        self.walk.own_cells().step_by(pack).map(move |shift| (shift, pack))
    }

    /// Whether the thread's row `y` lies in the grid that is produced.
    fn has_row(&mut self, y: i32) -> Operand {
        match self.pipeline.axes.y {
            Some(axis) if y > 0 && !self.length(axis).is_multiple_of(self.walk.rows as usize) => {
                let index = self.context.code.add(self.origin[axis], y);
                self.context.in_grid(self.grid, axis, index)
            }
            _ => true.into(),
        }
    }

    /// The length along `axis` of the grid that is produced.
    pub(super) fn length(&self, axis: usize) -> usize {
        self.context.layouts[self.grid.0].shape()[axis]
    }

    fn own_cells(&mut self, version: Version, row: Operand, when: Operand) -> Vec<Operand> {
        let (memory, cell) = (self.context.input(version), self.cell_in_row(row));
        let mut cells = Vec::new();
        for (shift, pack) in self.packs(version) {
            let address =
                self.context.address(memory, version.grid, &cell, self.pipeline.axes.join(shift, Offset::ZERO));
            let has_row = self.has_row(shift.y);
            let when = self.context.code.all([when, has_row]);
            cells.extend(self.context.code.load(address, pack, when));
        }
        cells
    }

    pub(super) fn store(&mut self, version: Version, row: Operand, values: &[Operand]) {
        let cell = self.cell_in_row(row);
        for (position, (shift, pack)) in self.packs(version).enumerate() {
            let (offset, values) = (self.pipeline.axes.join(shift, Offset::ZERO), &values[position * pack..][..pack]);
            let (to, has_row) = (self.context.in_output(version, &cell, offset), self.has_row(shift.y));
            self.when(has_row, |marcher| marcher.context.store_access(version, (&cell, offset), to, values));
        }
    }

    /// The thread's cells of an output: new inside the region, and as they were outside it.
    pub(super) fn new_cells(&mut self, keep: usize, visit: &Visit) -> Vec<Operand> {
        let shifts: Vec<Shift> = self.walk.own_cells().collect();
        let at = |step: usize| -> Option<Vec<Operand>> {
            shifts.iter().map(|&shift| visit.values.get(&Use { step, shift }).copied()).collect()
        };
        let new = at(keep).expect("an iteration computes its outputs");
        // An intermediate replaces nothing.
        let Some(&Use { step, .. }) = self.pipeline.steps[keep].operands.get(1) else { return new };
        let previous = self.pipeline.source(step).version;
        if shifts.len() == 1 || self.context.is_whole(self.stage, self.grid) {
            return new;
        }
        let in_region: Vec<Operand> = shifts.iter().map(|&shift| self.in_region(shift)).collect();
        let is_whole = self.context.code.all([in_region[0], in_region[in_region.len() - 1]]);
        let is_partial = self.context.code.apply(Op::Not, &[is_whole]);
        // A queue has no rows before or after those that are read.
        let has_own_row = self.walk.route.hulls[step].is_some_and(|[low, high]| (low.z..=high.z).contains(&0));
        let old = at(step).filter(|_| has_own_row).unwrap_or_else(|| self.own_cells(previous, visit.row, is_partial));
        (0..new.len()).map(|cell| self.context.code.select(in_region[cell], new[cell], old[cell])).collect()
    }

    /// The least and the greatest offset at which one cell reads the grid that `step` loads.
    pub(super) fn reach(&self, step: usize) -> [Offset; 2] {
        let hull = self.walk.route.hulls[step].expect("the step is needed");
        hull.map(|shift| self.pipeline.axes.join(shift, self.pipeline.steps[step].batch))
    }

    /// Whether what `step` loads can be needed outside its grid along `axis`, from a rule.
    pub(super) fn follows_rule(&self, step: usize, axis: usize) -> bool {
        let source = self.pipeline.source(step);
        let is_shorter = source.length(self.context.layouts, axis) < self.length(axis);
        source.rules(self.context.graph, axis) != [Rule::None; 2]
            && (is_shorter || self.reach(step).iter().any(|end| end[axis] != 0))
    }

    /// Whether a row of `step` is needed at all. A queue runs ahead of the last, maybe out of the grid.
    pub(super) fn is_row_needed(&mut self, step: usize, row: Operand) -> Operand {
        let ahead = self.walk.route.hulls[step].map_or(0, |[_, high]| high.z);
        let end = self.context.code.add(self.rows[1], ahead);
        self.context.code.compare(Op::Lt, row, end)
    }

    /// The cell at `place`, taken from as wide an access as its rules allow.
    pub(super) fn load(&mut self, place: Use, visit: &Visit) -> Operand {
        let (source, axes, [low, high]) =
            (self.pipeline.source(place.step), self.pipeline.axes, self.reach(place.step));
        let Context { graph, layouts, .. } = self.context;
        let (mut cell, mut offset) =
            (self.cell_in_row(visit.row), axes.join(place.shift, self.pipeline.steps[place.step].batch));
        let sizes = axes.join(Shift { z: 1, y: self.walk.rows, x: self.walk.cells }, Offset([1; MAX_RANK]));

        let (mut folds, mut tests, mut pack, mut lane) = (Vec::new(), vec![self.loads_when], 1, 0);
        if let (Some(iteration), Some(z)) = (visit.early, axes.z) {
            tests.push(self.context.code.compare(Op::Le, low[z] - offset[z], iteration));
        }
        for axis in (0..axes.rank()).filter(|&axis| source.own_axis(axis).is_some()) {
            let (size, is_as_long) = (sizes[axis], source.length(layouts, axis) >= self.length(axis));
            let is_early = Some(axis) == axes.z && visit.early.is_some();
            let is_own = is_as_long && !is_early && (0..size).contains(&offset[axis]);
            let is_inside =
                is_own && (offset[axis] == 0 && axis != axes.x || self.length(axis).is_multiple_of(size as usize));
            // The thread's own cells past the end of the grid matter only as neighbours.
            let meets_rule = self.follows_rule(place.step, axis) && !is_inside && !(is_own && high[axis] <= 0);
            let (mut width, widest) = (1, pack_cells(self.pipeline.steps[place.step].ty, self.walk.cells as u32));
            if axis == axes.x && (!meets_rule || source.keeps_accesses_whole((graph, layouts), axis, widest)) {
                pack = widest;
                (width, lane) = (pack as i32, offset[axis].rem_euclid(pack as i32));
                offset[axis] -= lane;
            }
            let index = self.context.code.add(cell[axis], offset[axis]);
            // The checks before the launch cover what the region's cells read, and any one of the
            // thread's may be the only one in the region.
            let is_checked = offset[axis] + width > low[axis] + size - 1 && offset[axis] <= high[axis];
            if Some(axis) == axes.z && offset[axis] > high[axis] {
                tests.push(self.is_row_needed(place.step, index));
            } else if !(meets_rule || is_inside || is_checked || (is_own && axis == axes.x)) {
                tests.push(self.context.in_source(source, axis, index));
            }
            if meets_rule && source.is_zero_outside(graph, axis) {
                tests.push(self.context.in_source(source, axis, index));
            } else if meets_rule {
                folds.push(self.context.fold_in(source, axis, index));
                (cell[axis], offset[axis]) = (folds[folds.len() - 1].index, 0);
            }
        }
        let (memory, when) = (self.context.input(source.version), self.context.code.all(tests));
        let address = self.context.address_in(memory, source, &cell, offset);
        let found = self.context.code.load(address, pack, when)[lane as usize];
        self.context.finish(&folds, found)
    }
}
