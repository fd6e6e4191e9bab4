//! Moves rows between the grids and the registers.
//!
//! Loads run several iterations ahead, into a ring in shared memory. Neighbouring lanes always touch
//! neighbouring bytes of a grid, so a thread that is wider than one access swaps cells with the other
//! lanes of its warp on the way in and out.

use super::iteration::{Iteration, Site};
use super::{Moment, Streamer, Visit};
use crate::gpu::kernel::{Address, LANES, LEAST_COPY_BYTES, Memory, Operand, Scope, Statement};
use crate::gpu::schedule::{Area, Shift, Source, pack_cells};
use stencil_ir::{Arithmetic, GridId, Offset, Op, Rule, Type, Version};

/// One access of each lane to a row of the tile.
#[derive(Clone, Copy)]
struct Access {
    step: usize,
    y: i32,
    /// Where lane 0's access starts among the warp's cells.
    x: i32,
    cells: i32,
}

/// An access that is to be fetched.
#[derive(Clone, Copy)]
struct Request {
    access: Access,
    source: Source,
    row: Operand,
    to: Address,
    is_needed: Operand,
}

impl Streamer<'_> {
    fn pack(&self, step: usize) -> i32 {
        pack_cells(self.pipeline.steps[step].ty, self.plan.cells.min(self.pipeline.alignment)) as i32
    }

    fn accesses(&self, step: usize) -> Vec<Access> {
        let (cells, width) = (self.pack(step), self.tile.warp_width());
        let row = |y| (0..width).step_by((cells * LANES as i32) as usize).map(move |x| Access { step, y, x, cells });
        (0..self.tile.rows).flat_map(row).collect()
    }

    fn is_wide(&self, step: usize) -> bool {
        self.pack(step) < self.tile.cells
    }

    /// The place in a step's staging memory of the cell `x + lane * lane_cells` in row `y` of a warp.
    fn staged_at(
        &mut self,
        step: usize,
        slot: Operand,
        [warp, lane]: [Operand; 2],
        (lane_cells, x): (i32, i32),
        y: i32,
    ) -> Address {
        let (tile, code) = (self.tile, &mut self.context.code);
        let in_row = code.index(Op::Mul, lane, lane_cells);
        let in_slot = code.mul_add(warp, tile.rows * tile.warp_width(), in_row);
        let index = code.mul_add(slot, tile.size().iter().product::<i32>(), in_slot);
        Address { memory: self.state.staging[&step], index, offset: y * tile.warp_width() + x }
    }

    /// The same for the thread's own warp and lane.
    fn staged(&mut self, step: usize, slot: Operand, column: (i32, i32), y: i32) -> Address {
        self.staged_at(step, slot, [self.warp, self.lane], column, y)
    }

    /// The slot of the ring that serves the iteration so many `ahead` of `now`.
    fn slot(&mut self, now: Moment, ahead: i32) -> Operand {
        self.slot_of(self.plan.slots(self.pipeline.axes) as i32, now, -ahead)
    }

    pub(super) fn make_staging(&mut self) {
        let [width, height] = self.tile.size();
        let loads: Vec<usize> = self.pipeline.loads().collect();
        let wide_outputs: Vec<usize> = self.pipeline.stores().filter(|&step| self.is_wide(step)).collect();
        for (steps, slots) in [(&loads, self.plan.slots(self.pipeline.axes) as i32), (&wide_outputs, 1)] {
            for &step in steps {
                let memory = self.context.code.shared(self.pipeline.steps[step].ty, (slots * width * height) as usize);
                self.state.staging.insert(step, memory);
            }
        }
        if self.pipeline.axes.z.is_some() {
            self.follow_rules_sideways(&loads);
        }
    }

    /// Fetches the rows of the first iterations.
    pub(super) fn start_fetching(&mut self) {
        let loads: Vec<usize> = self.pipeline.loads().collect();
        if self.pipeline.axes.z.is_none() {
            return self.fetch(&loads, Moment { z: 0.into(), turn: None }, 0);
        }
        let last = self.context.code.add(self.iterations[0], self.plan.ahead as i32 - 1);
        let z = self.context.code.open_loop(Type::I32, [self.iterations[0], last, 1.into()], 1);
        self.fetch(&loads, Moment { z, turn: None }, 0);
        self.context.code.close();
    }

    /// Works out before the loops where the rules lead each access sideways. That may take a
    /// division, which device compilers would repeat on every iteration.
    fn follow_rules_sideways(&mut self, loads: &[usize]) {
        for &step in loads {
            let source = self.pipeline.source(step);
            for access in self.accesses(step) {
                for skipped in 0..access.cells {
                    let cell = self.first_cell(0.into(), Access { x: access.x + skipped, ..access });
                    self.redirected(source, cell);
                }
            }
        }
    }

    /// The cell that serves a read of `cell`, along the axes whose rules redirect.
    fn redirected(&mut self, source: Source, cell: Vec<Operand>) -> Vec<Operand> {
        let mut cell = self.wrapped(cell);
        for (axis, index) in cell.iter_mut().enumerate() {
            if self.is_redirected(source, axis) && !(self.pipeline.wrapped[axis] && self.is_as_long(source, axis)) {
                *index = self.context.fold_in(source, axis, *index).index;
            }
        }
        cell
    }

    /// Waits for this iteration's rows, and refills the slot that the last iteration used.
    pub(super) fn advance_fetching(&mut self, iteration: &Iteration, visit: &Visit) {
        let is_used = |step: &usize| iteration.phases.iter().flatten().any(|(site, _)| site.step == *step);
        let loads: Vec<usize> = self.pipeline.loads().filter(is_used).collect();
        let ahead = self.plan.ahead as usize;
        let is_wide = self.pipeline.loads().chain(self.pipeline.stores()).any(|step| self.is_wide(step));
        let (is_shared, walks) = (iteration.shares_loads || is_wide, self.pipeline.axes.z.is_some());
        if is_shared || !walks {
            self.context.code.push(Statement::Await(if walks { ahead - 2 } else { 0 }));
        }
        if iteration.starts_with_barrier() {
            self.context.code.push(Statement::Barrier(Scope::Block));
        } else if is_wide {
            self.context.code.push(Statement::Barrier(Scope::Warp));
        }
        if walks {
            self.fetch(&loads, visit.now, ahead as i32 - 1);
        }
        if walks && !is_shared {
            self.context.code.push(Statement::Await(ahead - 1));
        }
    }

    /// Starts the fetches of the iteration so many `ahead` of `now`.
    fn fetch(&mut self, loads: &[usize], now: Moment, ahead: i32) {
        let (slot, rows_needed) = (self.slot(now, ahead), self.pipeline.rows_needed());
        let (z, masked) = (self.context.code.add(now.z, ahead), now.turn.is_none());
        for &step in loads {
            let source = self.pipeline.source(step);
            let row = self.row(Site { step, lag: 0, y: 0, x: 0 }, z);
            let end = self.context.code.add(self.chunk[1], rows_needed[step][1]);
            let is_needed = match self.speculates && !masked {
                // A step that is past its last row would divide zeros.
                true => self.context.code.compare(Op::Lt, z, self.iterations[1]),
                false => self.context.code.compare(Op::Lt, row, end),
            };
            for access in self.accesses(step) {
                let to = self.staged(step, slot, (access.cells, access.x), access.y);
                if masked {
                    let is_only_kept = self.pipeline.is_only_kept(step);
                    let is_kept = if is_only_kept { self.leaves(Area::Interior, row, access) } else { true.into() };
                    let is_needed = self.context.code.all([is_needed, is_kept]);
                    self.fetch_by_rules(Request { access, source, row, to, is_needed });
                } else {
                    let memory = self.context.input(source.version);
                    let (cell, offset) = self.place_beside(now.z, ahead - self.pipeline.steps[step].delay, access);
                    let (from, cells) = (self.context.address_in(memory, source, &cell, offset), access.cells as usize);
                    self.context.code.push(Statement::Fetch { from, to, cells, when: is_needed });
                }
            }
        }
        self.context.code.push(Statement::Commit);
    }

    /// The first cell of the lane's access.
    fn first_cell(&mut self, row: Operand, access: Access) -> Vec<Operand> {
        let column = self.context.code.mul_add(self.lane, access.cells, self.warp_start);
        let column = self.context.code.add(column, access.x);
        self.cell_at(row, self.pipeline.steps[access.step].batch, access.y, column)
    }

    /// The same, as an offset from a cell that all the thread's accesses of this width share.
    fn place(&mut self, row: Operand, access: Access) -> (Vec<Operand>, Offset) {
        let (cell, axes) = (self.first_cell(row, Access { y: 0, x: 0, ..access }), self.pipeline.axes);
        (cell, axes.y.map_or(Offset::ZERO, |y| Offset::along(y, access.y)).with(axes.x, access.x))
    }

    /// That in the row at this `distance` from row `z`, so that all rows of an iteration share the cell too.
    fn place_beside(&mut self, z: Operand, distance: i32, access: Access) -> (Vec<Operand>, Offset) {
        let (cell, offset) = self.place(z, access);
        (cell, self.pipeline.axes.z.map_or(offset, |axis| offset.with(axis, distance)))
    }

    fn in_grid(&mut self, memory: Memory, source: Source, row: Operand, access: Access) -> Address {
        let (cell, offset) = self.place(row, access);
        self.context.address_in(memory, source, &cell, offset)
    }

    /// Whether a read outside the grid along `axis` is served by another cell.
    fn is_redirected(&self, source: Source, axis: usize) -> bool {
        let has_rule = source.rules(self.context.graph, axis).iter().any(|rule| rule.redirects());
        has_rule || self.pipeline.wrapped[axis] && source.own_axis(axis).is_some()
    }

    /// Whether an access past the end of a periodic row is another whole access.
    fn wraps_whole(&self, source: Source, access: Access) -> bool {
        let x = self.pipeline.axes.x;
        let is_periodic = self.pipeline.wrapped[x] || source.rules(self.context.graph, x)[0] == Rule::Periodic;
        is_periodic
            && self.is_as_long(source, x)
            && source.length(self.context.layouts, x).is_multiple_of(access.cells as usize)
    }

    fn is_as_long(&self, source: Source, axis: usize) -> bool {
        source.length(self.context.layouts, axis) == self.hull[axis] as usize
    }

    /// Fetches an access that may lie outside the grid: from the cells that the rules lead to, or not at all.
    fn fetch_by_rules(&mut self, request: Request) {
        let (Request { access, source, row, .. }, x) = (request, self.pipeline.axes.x);
        if !self.is_redirected(source, x) || self.wraps_whole(source, access) {
            return self.fetch_part(request, None);
        }
        // Such cells pass through registers, and a branch around them would have to wait for them.
        if self.pipeline.steps[access.step].ty.size() < LEAST_COPY_BYTES {
            return (0..access.cells).for_each(|cell| self.fetch_part(request, Some(cell)));
        }
        let first = self.first_cell(row, access)[x];
        let last = self.context.code.add(first, access.cells - 1);
        let [starts, ends] = [first, last].map(|index| self.context.in_source(source, x, index));
        let tests = [starts, ends, self.context.code.within(last, [0, self.hull[x]].map(Operand::from))];
        let is_whole = self.context.code.all(tests);
        self.context.code.open_if(is_whole);
        self.fetch_part(request, None);
        self.context.code.open_else();
        (0..access.cells).for_each(|cell| self.fetch_part(request, Some(cell)));
        self.context.code.close();
    }

    /// Fetches one cell of an access from wherever the rules lead; or all of them together.
    fn fetch_part(&mut self, Request { access, source, row, to, is_needed }: Request, only: Option<i32>) {
        let (x, memory) = (self.pipeline.axes.x, self.context.input(source.version));
        let skipped = only.unwrap_or(0);
        let unwrapped = self.first_cell(row, Access { x: access.x + skipped, ..access });
        let mut cell = self.redirected(source, unwrapped.clone());
        let mut tests = vec![is_needed];
        for (axis, index) in cell.iter_mut().enumerate() {
            if !self.is_redirected(source, axis) || (axis == x && only.is_none() && !self.wraps_whole(source, access)) {
                *index = unwrapped[axis];
                tests.push(self.context.in_source(source, axis, *index));
            }
        }
        let from = match cell == unwrapped {
            true => self.in_grid(memory, source, row, access),
            false => self.context.address_in(memory, source, &cell, Offset::ZERO),
        };
        let (to, when) = (Address { offset: to.offset + skipped, ..to }, self.context.code.all(tests));
        self.context.code.push(Statement::Fetch { from, to, cells: only.map_or(access.cells as usize, |_| 1), when });
    }

    /// A cell of the row that has arrived.
    pub(super) fn take(&mut self, site: Site, source: Source, visit: &Visit) -> Operand {
        let (pack, slot) = (self.pack(site.step), self.slot(visit.now, 0));
        let (own, distance) = site.owner(self.tile);
        let (thread, first) = (self.neighbour(distance), own.x - own.x % pack);
        let from = self.staged_at(site.step, slot, thread, (self.tile.cells, first), own.y);
        let found = self.context.code.load(from, pack as usize, true.into())[(own.x - first) as usize];
        if !visit.masked {
            return found;
        }
        let cell = self.cell(site, visit).into_iter().enumerate().filter(|&(axis, _)| source.own_axis(axis).is_some());
        let folds: Vec<_> = cell.map(|(axis, index)| self.context.fold_in(source, axis, index)).collect();
        self.context.finish(&folds, found)
    }

    /// Stores an output's finished row, less the halo.
    pub(super) fn store(&mut self, (version, step): (Version, usize), visit: &Visit) {
        let at = |y: i32, x: i32| visit.values[&Site { step, lag: 0, y, x }];
        let own = |y: i32, x: i32, cells: i32| Vec::from_iter((x..x + cells).map(|x| at(y, x)));
        let row = self.row(Site { step, lag: 0, y: 0, x: 0 }, visit.now.z);
        let (is_due, pack) = (self.context.code.within(row, self.chunk), self.pack(step));
        // On every iteration, due or not: PoCL miscompiles a branch that follows a barrier in another.
        let mut rows = Vec::new();
        if self.is_wide(step) {
            for Access { y, x, cells, .. } in self.accesses(step) {
                let x = x / LANES as i32;
                let to = self.staged(step, 0.into(), (self.tile.cells, x), y);
                self.context.code.store(to, &own(y, x, cells));
            }
            self.context.code.push(Statement::Barrier(Scope::Warp));
            for access in self.accesses(step) {
                let from = self.staged(step, 0.into(), (pack, access.x), access.y);
                rows.push(self.context.code.load(from, pack as usize, true.into()));
            }
        } else {
            rows.extend((0..self.tile.rows).map(|y| own(y, 0, pack)));
        }
        // Storing more of a transient version does no harm, and one test for all accesses spares registers.
        let is_transient = self.pipeline.is_transient(version);
        let is_any_read = (is_transient && !visit.masked).then(|| self.tile_leaves(Area::Overwritten, row));
        if let Some(is_any_read) = is_any_read {
            self.context.code.open_if(is_any_read);
        }
        for (access, values) in self.accesses(step).into_iter().zip(rows) {
            let is_stored = self.is_stored(version.grid, row, access, visit.masked);
            let is_read =
                if is_transient && visit.masked { self.leaves(Area::Overwritten, row, access) } else { true.into() };
            let is_stored = self.context.code.all([is_due, is_stored, is_read]);
            let (cell, offset) = self.place_beside(visit.now.z, -self.pipeline.steps[step].delay, access);
            let to = self.context.in_output(version, &cell, offset);
            self.context.code.open_if(is_stored);
            match visit.masked {
                true => self.context.store_access(version, (&cell, offset), to, &values),
                false => self.context.code.store(to, &values),
            }
            self.context.code.close();
        }
        if is_any_read.is_some() {
            self.context.code.close();
        }
    }

    /// Whether a cell of the lane's access lies outside `area`.
    fn leaves(&mut self, area: Area, row: Operand, access: Access) -> Operand {
        let (first, x) = (self.first_cell(row, access), self.pipeline.axes.x);
        let last = self.context.code.add(first[x], access.cells - 1);
        let ends = first.into_iter().enumerate().chain([(x, last)]);
        let tests: Vec<Operand> = ends.map(|(axis, index)| self.context.in_area(area, axis, index)).collect();
        let is_inside = self.context.code.all(tests);
        self.context.code.apply(Op::Not, &[is_inside])
    }

    /// Whether a cell of the tile's `row` lies outside `area`.
    fn tile_leaves(&mut self, area: Area, row: Operand) -> Operand {
        let (axes, [width, height], mut tests) = (self.pipeline.axes, self.tile.size(), Vec::new());
        let far = axes.join(Shift { z: 0, y: height - 1, x: width - 1 }, Offset::ZERO);
        for (axis, distance) in (0..axes.rank()).flat_map(|axis| [(axis, 0), (axis, far[axis])]) {
            let index = self.context.code.add(if Some(axis) == axes.z { row } else { self.corner[axis] }, distance);
            tests.push(self.context.in_area(area, axis, index));
        }
        let is_inside = self.context.code.all(tests);
        self.context.code.apply(Op::Not, &[is_inside])
    }

    /// The tests under which the cell `x + lane * lane_cells` of the thread's row `y` is not in the halo.
    pub(super) fn tests_of_halo(&mut self, (lane_cells, x): (i32, i32), y: i32) -> Vec<Operand> {
        let (axes, tile) = (self.pipeline.axes, self.tile);
        let in_warp = [self.context.code.mul_add(self.lane, lane_cells, x), y.into()];
        let in_tile = [0, 1].map(|way| self.context.code.mul_add(self.warp, tile.warp_distance()[way], in_warp[way]));
        let mut tests = Vec::new();
        for (direction, halo) in [Some(tile.halo_x), axes.y.map(|_| tile.halo_y)].into_iter().flatten().enumerate() {
            let useful = [halo[0], tile.size()[direction] - halo[1]].map(Operand::from);
            tests.push(self.context.code.within(in_tile[direction], useful));
        }
        tests
    }

    fn is_stored(&mut self, grid: GridId, row: Operand, access: Access, masked: bool) -> Operand {
        let (axes, cell) = (self.pipeline.axes, self.first_cell(row, access));
        let mut tests = self.tests_of_halo((access.cells, access.x), access.y);
        // Tiles pass the hull only sideways.
        for (axis, &length) in self.context.layouts[grid.0].shape().iter().enumerate().filter(|_| masked) {
            if axis == axes.x || Some(axis) == axes.y || (length as i32) < self.hull[axis] {
                tests.push(self.context.code.compare(Op::Lt, cell[axis], length as i32));
            }
        }
        self.context.code.all(tests)
    }
}
