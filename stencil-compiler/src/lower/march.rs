//! One stage at the speed of memory.
//!
//! An item owns a few cells of a row and walks a short way along axis 0, with its own column in
//! registers. Its other neighbours come through the cache, so tiles have no rim and need no barrier.

use super::context::{Context, Reads, pack_cells};
use super::reduce::Tally;
use crate::call::Layout;
use crate::flow::{Flow, Margins, Shift, Use, Work};
use crate::frozen::Frozen;
use crate::graph::{GridId, Offset, Version};
use crate::kernel::{Area, Coordinate, Group, Kernel, Operand, Quantity, Slot};
use crate::number::{Arithmetic, Op, Type};
use crate::plan::March;
use std::collections::{BTreeMap, BTreeSet};

/// Steps at places relative to the first of the item's cells in the row being produced.
type Values = BTreeMap<Use, Operand>;

struct Marcher<'a> {
    context: Context<'a>,
    flow: &'a Flow,
    plan: March,
    stage: usize,
    /// A grid of the shape that is produced.
    grid: GridId,
    /// The item's first cell.
    origin: Vec<Operand>,
    /// The end of the rows that it computes.
    last: Operand,
    tallies: Vec<Tally>,
}

pub(super) fn kernel(graph: &Frozen, layouts: &[Layout], stage: usize, flow: &Flow, plan: March) -> Kernel {
    let axes = flow.axes;
    let size = plan.group_size(axes.rank());
    let mut context = Context::new(graph, layouts, Some(Group { size, resident: plan.resident }));
    context.overwritable = graph.stages[stage].updates.iter().map(|update| update.previous).collect();
    let grid = flow.outputs[0].0.grid;

    let mut origin = context.tile(axes.rank());
    for (direction, axis) in [Some(axes.x), axes.y].into_iter().enumerate() {
        if let Some(axis) = axis {
            let item = context.code.place(Coordinate::Item, direction);
            origin[axis] = context.code.mul_add(origin[axis], size[direction] as i32, item);
        }
    }
    origin[axes.x] = context.code.index(Op::Mul, origin[axes.x], plan.cells as i32);
    let [front, back] = axes.z.map_or([0.into(), 1.into()], |z| context.chunk(grid, origin[z]));

    let sideways = usize::from(axes.z.is_some())..axes.rank();
    let tests: Vec<Operand> = sideways.map(|axis| context.in_grid(grid, axis, origin[axis])).collect();
    let has_cells = context.code.all(tests);
    let reductions = &graph.stages[stage].reductions;
    let tallies = reductions.iter().map(|reduction| Tally::new(&mut context, reduction)).collect();
    context.code.open();
    let mut marcher = Marcher { context, flow, plan, stage, grid, origin, last: back, tallies };
    let mut first = front;
    if !marcher.context.is_whole(stage, grid) {
        [first, marcher.last] = marcher.rows_in_region([front, back]);
        marcher.copy([front, first]);
        marcher.copy([marcher.last, back]);
    }
    let last = marcher.last;
    let has_rows = marcher.context.code.compare(Op::Lt, first, last);
    marcher.context.code.open();
    marcher.walk([first, last]);
    marcher.context.code.close_if(has_rows);
    let Marcher { mut context, tallies, .. } = marcher;
    context.code.close_if(has_cells);

    let [x, y, group] = [(Coordinate::Item, 0), (Coordinate::Item, 1), (Coordinate::Group, 0)]
        .map(|(what, axis)| context.code.place(what, axis));
    let group = context.code.cast(Type::I64, group);
    let row = context.code.mul_add(group, size[1] as i32, y);
    let item = context.code.mul_add(row, size[0] as i32, x);
    tallies
        .iter()
        .zip(reductions.iter().enumerate())
        .for_each(|(tally, reduction)| tally.leave(&mut context, reduction, item));
    context.code.finish()
}

impl Marcher<'_> {
    fn cell_in_row(&self, row: Operand) -> Vec<Operand> {
        let mut cell = self.origin.clone();
        self.flow.axes.z.inspect(|&z| cell[z] = row);
        cell
    }

    /// The part of the item's rows in which it has cells of the region.
    fn rows_in_region(&mut self, [front, back]: [Operand; 2]) -> [Operand; 2] {
        let (axes, region) = (self.flow.axes, Area::Region(self.stage));
        let [left, right] = self.context.bounds(region, axes.x);
        let left = self.context.code.add(left, 1 - self.plan.cells as i32);
        let mut tests = vec![self.context.code.within(self.origin[axes.x], [left, right])];
        tests.extend(
            [axes.batch, axes.y]
                .into_iter()
                .flatten()
                .map(|axis| self.context.in_area(region, axis, self.origin[axis])),
        );
        let bounds = axes.z.map_or([front, back], |z| self.context.bounds(region, z));
        let code = &mut self.context.code;
        let is_beside = code.all(tests);
        bounds.map(|bound| {
            let bound = code.compare(Op::Max, bound, front);
            let bound = code.compare(Op::Min, bound, back);
            code.select(is_beside, bound, back)
        })
    }

    /// The first cell of each of the item's accesses to a grid of `ty`, and their length.
    fn packs(&self, ty: Type) -> impl Iterator<Item = (i32, usize)> + use<> {
        let pack = pack_cells(ty, self.plan.cells);
        (0..self.plan.cells as i32).step_by(pack).map(move |x| (x, pack))
    }

    fn own_cells(&mut self, version: Version, cell: &[Operand], when: Operand) -> Vec<Operand> {
        let memory = self.context.input(version);
        let mut cells = Vec::new();
        for (x, pack) in self.packs(self.context.graph.grids[version.grid.0].ty) {
            let address = self.context.address(memory, version.grid, cell, Offset::along(self.flow.axes.x, x));
            cells.extend(self.context.code.load(address, pack, when));
        }
        cells
    }

    fn store(&mut self, version: Version, cell: &[Operand], values: &[Operand]) {
        let memory = self.context.output(version);
        for (x, pack) in self.packs(self.context.graph.grids[version.grid.0].ty) {
            let address = self.context.address(memory, version.grid, cell, Offset::along(self.flow.axes.x, x));
            self.context.code.store(address, &values[x as usize..][..pack]);
        }
    }

    /// Copies rows outside the region to each output that is not made in place.
    fn copy(&mut self, [from, to]: [Operand; 2]) {
        for update in &self.context.graph.stages[self.stage].updates {
            let copies = self.context.code.number(Quantity::Copies(update.version), Type::Bool);
            self.context.code.open();
            let row = self.context.code.open_loop(Type::I32);
            let cell = self.cell_in_row(Operand::Variable(row));
            let old = self.own_cells(update.previous, &cell, true.into());
            self.store(update.version, &cell, &old);
            self.context.code.close_loop(row, [from, to, 1.into()], 1);
            self.context.code.close_if(copies);
        }
    }

    /// Whether an earlier turn computed `place` for this item.
    fn is_held(&self, place: Use) -> bool {
        let step = &self.flow.steps[place.step];
        let is_own = place.shift.y == 0 && (0..self.plan.cells as i32).contains(&place.shift.x);
        is_own && !step.is_direct() && place.shift.z < -step.delay
    }

    fn operands(&self, place: Use) -> impl Iterator<Item = Use> {
        let operands = self.flow.steps[place.step].core_operands();
        operands.iter().map(move |operand| Use { shift: operand.shift + place.shift, ..*operand })
    }

    /// All that `roots` need, and what takes the place of each held value on the next turn.
    fn closure(&self, roots: impl IntoIterator<Item = Use>, is_held: impl Fn(Use) -> bool) -> BTreeSet<Use> {
        let mut needed = BTreeSet::new();
        let mut open: Vec<Use> = roots.into_iter().collect();
        while let Some(place) = open.pop() {
            match needed.insert(place) {
                true if is_held(place) => open.push(one_row_on(place)),
                true => open.extend(self.operands(place)),
                false => {}
            }
        }
        needed
    }

    fn walk(&mut self, [first, last]: [Operand; 2]) {
        let own = |step: usize| (0..self.plan.cells as i32).map(move |x| Use { step, shift: Shift { z: 0, y: 0, x } });
        let results: Vec<Vec<Use>> = self.flow.ends().map(|step| own(step).collect()).collect();
        let needed = self.closure(results.iter().flatten().copied(), |place| self.is_held(place));
        let held: Vec<Use> = needed.iter().copied().filter(|&place| self.is_held(place)).collect();

        let start = self.cell_in_row(first);
        let initial = self.compute(self.closure(held.iter().copied(), |_| false), Values::new(), &start);
        let slots: Vec<(Use, Slot)> =
            held.iter().map(|&place| (place, self.context.code.slot(initial[&place]))).collect();

        let x = self.flow.axes.x;
        let in_region: Vec<Operand> = (0..self.plan.cells as i32)
            .map(|cell| {
                let index = self.context.code.add(self.origin[x], cell);
                match self.context.is_whole(self.stage, self.grid) {
                    true => true.into(),
                    false => self.context.in_area(Area::Region(self.stage), x, index),
                }
            })
            .collect();
        let is_whole = self.context.code.all([in_region[0], in_region[in_region.len() - 1]]);
        let is_partial = self.context.code.apply(Op::Not, &[is_whole]);

        let row = self.context.code.open_loop(Type::I32);
        let cell = self.cell_in_row(Operand::Variable(row));
        let waiting = slots.iter().map(|&(place, slot)| (place, self.context.code.get(slot))).collect();
        let values = self.compute(needed, waiting, &cell);
        self.add_terms(&results[self.flow.outputs.len()..], &values);
        let mut stores = Vec::new();
        for (&(version, keep), results) in self.flow.outputs.iter().zip(&results) {
            let step = self.flow.steps[keep].operands[1].step;
            let Work::Load(previous, _) = self.flow.steps[step].work else {
                unreachable!("one stage replaces what is in memory")
            };
            let at_hand: Option<Vec<Operand>> =
                results.iter().map(|&result| values.get(&Use { step, ..result }).copied()).collect();
            let old = at_hand.unwrap_or_else(|| self.own_cells(previous, &cell, is_partial));
            let cells = results.iter().zip(old).zip(&in_region);
            stores.push((
                version,
                cells.map(|((new, old), &is_in)| self.context.code.select(is_in, values[new], old)).collect::<Vec<_>>(),
            ));
        }
        stores.into_iter().for_each(|(version, cells)| self.store(version, &cell, &cells));
        slots.iter().for_each(|&(place, slot)| self.context.code.set(slot, values[&one_row_on(place)]));
        self.context.code.close_loop(row, [first, last, 1.into()], self.plan.unroll);
    }

    /// Adds the terms of the item's cells that lie in the region.
    fn add_terms(&mut self, terms: &[Vec<Use>], values: &Values) {
        let (x, context) = (self.flow.axes.x, &mut self.context);
        for ((tally, reduction), terms) in
            self.tallies.iter().zip(&context.graph.stages[self.stage].reductions).zip(terms)
        {
            for term in terms {
                let index = context.code.add(self.origin[x], term.shift.x);
                let counts = context.in_area(Area::Region(self.stage), x, index);
                let nothing = Operand::Constant(reduction.reducer.identity(self.flow.steps[term.step].ty));
                let term = context.code.select(counts, values[term], nothing);
                tally.add(context, term);
            }
        }
    }

    fn compute(&mut self, places: BTreeSet<Use>, mut values: Values, cell: &[Operand]) -> Values {
        let (rows, columns) = (self.flow.rows_needed(), self.flow.columns_needed());
        for place in places {
            if values.contains_key(&place) {
                continue;
            }
            let step = &self.flow.steps[place.step];
            let offset = self.flow.axes.join(place.shift, step.batch);
            let operands: Vec<Operand> = self.operands(place).map(|operand| values[&operand]).collect();
            let value = match step.work {
                Work::Direct(element) => {
                    let element = self.context.graph.nodes.shifted(element, offset);
                    self.context.evaluate(&[element], cell, Reads::Anywhere)[0]
                }
                Work::Load(version, name) => {
                    self.load((version, name), [rows[place.step], columns[place.step]], cell, offset)
                }
                Work::Gather(gather) => self.context.gather(gather, &operands),
                Work::Apply(op) => self.context.code.apply(op, &operands),
                Work::Keep(_) | Work::Bound(_) => operands[0],
            };
            values.insert(place, value);
        }
        values
    }

    /// The cell at `offset` from `cell`, taken from as wide an access as its rules allow.
    fn load(
        &mut self,
        (version, name): (Version, GridId),
        [rows, columns]: [Margins; 2],
        cell: &[Operand],
        mut offset: Offset,
    ) -> Operand {
        let (grid, axes, layouts) = (version.grid, self.flow.axes, self.context.layouts);
        let (cells, width) = (self.plan.cells as i32, layouts[self.grid.0].shape()[axes.x]);
        let is_own = (0..cells).contains(&offset[axes.x]) && layouts[grid.0].shape()[axes.x] >= width;
        // The item's own cells past the end of the row matter only as neighbours.
        let is_inside = is_own && (width.is_multiple_of(cells as usize) || columns[1] <= 0);

        let (mut cell, mut folds, mut tests) = (cell.to_vec(), Vec::new(), Vec::new());
        let (mut pack, mut lane) = (1, 0);
        for axis in 0..axes.rank() {
            let has_rule = self.context.has_rule(name, axis) && !(axis == axes.x && is_inside);
            if axis == axes.x && !has_rule {
                pack = pack_cells(self.context.graph.grids[grid.0].ty, self.plan.cells);
                lane = offset[axis].rem_euclid(pack as i32);
                offset[axis] -= lane;
            }
            // The checks before the launch cover what the region's cells read, and no more.
            let index = self.context.code.add(cell[axis], offset[axis]);
            if Some(axis) == axes.z && offset[axis] > rows[1] {
                let end = self.context.code.add(self.last, rows[1]);
                tests.push(self.context.code.compare(Op::Lt, index, end));
            }
            if has_rule {
                folds.push(self.context.fold(grid, name, axis, index));
                (cell[axis], offset[axis]) = (folds[folds.len() - 1].index, 0);
            } else if axis == axes.x && !is_own {
                tests.push(self.context.in_grid(grid, axis, index));
            }
        }
        let (memory, when) = (self.context.input(version), self.context.code.all(tests));
        let address = self.context.address(memory, grid, &cell, offset);
        let found = self.context.code.load(address, pack, when)[lane as usize];
        self.context.finish(&folds, found)
    }
}

fn one_row_on(place: Use) -> Use {
    Use { shift: Shift { z: place.shift.z + 1, ..place.shift }, ..place }
}
