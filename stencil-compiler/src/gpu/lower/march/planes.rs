//! Planes of a grid in shared memory.
//!
//! A block keeps a ring of them, each the size of its tile and a halo, with the boundary rules applied.
//! While an iteration computes, the next plane is on its way into the slot that the last iteration left.

use super::{Marcher, Ring, Visit};
use crate::gpu::kernel::{Address, Operand, Scope, Statement};
use crate::gpu::schedule::{Shift, Use, pack_cells};
use stencil_ir::{Folded, Offset, Op, Type};

/// A thread's share of the copy of a plane.
struct Share {
    /// Its place in the plane.
    position: Operand,
    cells: i32,
    exists: Operand,
    /// Where it comes from, but for the row.
    cell: Vec<Operand>,
    folds: Vec<Folded<Operand>>,
    is_inside: Operand,
}

/// The rules that a cell's indices have met so far, and the tests that they need along axes with no rule.
type Trail = (Vec<Folded<Operand>>, Vec<Operand>);

impl Marcher<'_> {
    /// Fetches the planes of the first iteration, if the block `has_rows`.
    pub(super) fn start_planes(&mut self, has_rows: Operand) {
        for (position, &ring) in self.planes.fetched.iter().enumerate() {
            // A rule may take a division, which device compilers would repeat on every iteration.
            self.shares(ring);
            let planes = self.context.code.select(has_rows, ring.planes.into(), 0.into());
            let plane = self.context.code.open_loop(Type::I32, [0.into(), planes, 1.into()], 1);
            self.fetch_plane(position, plane);
            self.context.code.close();
        }
        if !self.memories.is_empty() {
            self.context.code.push(Statement::Commit);
        }
    }

    /// Waits for the planes of the iteration for `row`, and starts on those of the next.
    pub(super) fn advance_planes(&mut self, row: Operand) {
        if self.memories.is_empty() {
            return;
        }
        self.context.code.push(Statement::Await(0));
        self.context.code.push(Statement::Barrier(Scope::Block));
        let iteration = self.context.code.index(Op::Sub, row, self.first_row);
        for (position, ring) in self.planes.fetched.iter().enumerate() {
            let plane = self.context.code.add(iteration, ring.planes);
            self.fetch_plane(position, plane);
        }
        self.context.code.push(Statement::Commit);
        self.planes.production.iter().for_each(|production| self.produce(production, row));
    }

    pub(super) fn finish_planes(&mut self) {
        if !self.memories.is_empty() {
            self.context.code.push(Statement::Await(0));
        }
    }

    /// Where the slot for a ring's `plane`, counted from the first, starts.
    pub(super) fn slot(&mut self, ring: Ring, plane: Operand) -> Operand {
        let (slots, code) = (ring.planes + 1, &mut self.context.code);
        let slot = match (slots as u32).is_power_of_two() {
            true => code.compare(Op::And, plane, slots - 1),
            false => code.index(Op::Rem, plane, slots),
        };
        code.index(Op::Mul, slot, ring.height * ring.width)
    }

    /// The thread's first place in a plane of `ring`, were there no halo.
    pub(super) fn own_position(&mut self, ring: Ring) -> Operand {
        self.context.code.mul_add(self.in_tile[1], ring.width, self.in_tile[0])
    }

    /// The cells in each of the thread's copies to a plane, and for each its place and whether it has one.
    fn positions(&mut self, ring @ Ring { step, .. }: Ring) -> (i32, Vec<[Operand; 2]>) {
        let (source, x) = (self.pipeline.source(step), self.pipeline.axes.x);
        // Such a grid may be overwritten in place, and then no thread may read another's cells.
        if self.walk.route.is_pointwise(step) && !self.follows_rule(step, x) {
            let (own, cells) =
                (self.own_position(ring), pack_cells(self.pipeline.steps[step].ty, self.walk.cells as u32));
            let place = |shift: Shift| [self.context.code.add(own, shift.y * ring.width + shift.x), true.into()];
            return (cells as i32, self.walk.own_cells().step_by(cells).map(place).collect());
        }
        let stays_whole =
            source.keeps_accesses_whole((self.context.graph, self.context.layouts), x, ring.pack as usize);
        let cells = if self.follows_rule(step, x) && !stays_whole { 1 } else { ring.pack };
        let (thread, threads, area) = (self.thread(), (self.block[0] * self.block[1]) as i32, ring.height * ring.width);
        let place = |skipped: i32| {
            let position = self.context.code.mul_add(thread, cells, skipped);
            let is_last = skipped + threads * cells > area;
            [position, if is_last { self.context.code.compare(Op::Lt, position, area) } else { true.into() }]
        };
        (cells, (0..area).step_by((threads * cells) as usize).map(place).collect())
    }

    fn shares(&mut self, ring @ Ring { step, .. }: Ring) -> Vec<Share> {
        let (axes, (cells, positions)) = (self.pipeline.axes, self.positions(ring));
        let first = axes.join(ring.first, self.pipeline.steps[step].batch);
        let share = |[position, exists]: [Operand; 2]| {
            let code = &mut self.context.code;
            let mut cell = self.corner.clone();
            let within = [(Some(axes.x), Op::Rem), (axes.y, Op::Div)];
            for (axis, op) in within.into_iter().filter_map(|(axis, op)| Some((axis?, op))) {
                let distance = code.index(op, position, ring.width);
                cell[axis] = code.add(cell[axis], distance);
            }
            let mut trail = Trail::default();
            for axis in (0..axes.rank()).filter(|&axis| Some(axis) != axes.z) {
                let index = self.context.code.add(cell[axis], first[axis]);
                cell[axis] = self.follow(step, axis, index, &mut trail);
            }
            let (folds, tests) = trail;
            Share { position, cells, exists, cell, folds, is_inside: self.context.code.all(tests) }
        };
        positions.into_iter().map(share).collect()
    }

    /// The index that serves `index`: where a rule leads, or itself if a test finds it inside the grid.
    fn follow(&mut self, step: usize, axis: usize, index: Operand, (folds, tests): &mut Trail) -> Operand {
        let source = self.pipeline.source(step);
        if !self.follows_rule(step, axis) || source.is_zero_outside(self.context.graph, axis) {
            tests.push(self.context.in_source(source, axis, index));
            return index;
        }
        folds.push(self.context.fold_in(source, axis, index));
        folds[folds.len() - 1].index
    }

    /// Fetches a `plane` of the ring at this `position`.
    fn fetch_plane(&mut self, position: usize, plane: Operand) {
        let ring @ Ring { step, .. } = self.planes.fetched[position];
        let (shared, source) = (self.memories[position], self.pipeline.source(step));
        let (slot, memory) = (self.slot(ring, plane), self.context.input(source.version));
        let first = self.context.code.add(self.first_row, ring.first.z);
        let mut row = self.context.code.add(first, plane);
        let mut trail = (Vec::new(), vec![self.is_row_needed(step, row)]);
        // The iterations that lead up to a chunk start with rows that it has no use for, and that others may be writing.
        if self.planes.production.is_some() && self.walk.route.is_pointwise(step) {
            trail.1.push(self.context.code.compare(Op::Le, self.rows[0], row));
        }
        self.pipeline.axes.z.inspect(|&z| row = self.follow(step, z, row, &mut trail));
        let (row_folds, tests) = trail;
        let has_row = self.context.code.all(tests);

        for Share { position, cells, exists, mut cell, folds, is_inside } in self.shares(ring) {
            self.pipeline.axes.z.inspect(|&z| cell[z] = row);
            let folds: Vec<_> = row_folds.iter().cloned().chain(folds).collect();
            let from = self.context.address_in(memory, source, &cell, Offset::ZERO);
            let to = Address { memory: shared, index: self.context.code.add(slot, position), offset: 0 };
            let (cells, when) = (cells as usize, self.context.code.all([has_row, is_inside]));
            self.when(exists, |Marcher { context, .. }| {
                if folds.iter().all(Folded::is_plain) {
                    return context.code.push(Statement::Fetch { from, to, cells, when });
                }
                let found = context.code.load(from, cells, when);
                let values: Vec<Operand> = found.into_iter().map(|cell| context.finish(&folds, cell)).collect();
                context.code.store(to, &values);
            });
        }
    }

    /// The cell at `place`, if it is in shared memory.
    pub(super) fn read_plane(&mut self, place: Use, visit: &Visit) -> Option<Operand> {
        let has_started = visit.early.is_none() || self.planes.production.is_some();
        let (ring, &memory) =
            self.planes.rings().zip(&self.memories).find(|(ring, _)| has_started && ring.holds(place))?;
        let Shift { z, y, x } = place.shift - ring.first;
        let iteration = self.context.code.index(Op::Sub, visit.row, self.first_row);
        let plane = self.context.code.add(iteration, z);
        let (slot, own, code) = (self.slot(ring, plane), self.own_position(ring), &mut self.context.code);
        let pack = pack_cells(self.pipeline.steps[place.step].ty, self.walk.cells as u32) as i32;
        let address = Address { memory, index: code.add(own, slot), offset: y * ring.width + x - x % pack };
        Some(code.load(address, pack as usize, true.into())[(x % pack) as usize])
    }
}
