//! Fills the next plane of each computed step, from the planes of the grids.
//!
//! The block's threads share out the tile and its halo. What they store is read after the next iteration's barrier.

use super::{Marcher, Production, Visit};
use crate::gpu::kernel::{Address, Operand};
use crate::gpu::schedule::{Shift, Use, pack_cells};
use std::mem::replace;
use stencil_ir::{Op, Type};

impl<'a> Marcher<'a> {
    /// Does so on the iteration for `row`.
    pub(super) fn produce(&mut self, production: &'a Production<'a>, row: Operand) {
        let (Production { walk, first, items: [across, down], .. }, axes) = (production, self.pipeline.axes);
        let (thread, threads, code) = (self.thread(), (self.block[0] * self.block[1]) as i32, &mut self.context.code);
        let item = code.open_loop(Type::I32, [thread, (across * down).into(), threads.into()], 1);
        let [y, x] = code.divided(item, (*across).into());
        let in_tile = [code.mul_add(x, walk.cells, first.x), code.add(y, first.y)];
        let mut origin = self.corner.clone();
        for (axis, distance) in [Some(axes.x), axes.y].into_iter().zip(in_tile) {
            axis.inspect(|&axis| origin[axis] = code.add(origin[axis], distance));
        }

        let own =
            (replace(&mut self.walk, walk), replace(&mut self.in_tile, in_tile), replace(&mut self.origin, origin));
        let mut visit = self.visit(row, None, &[]);
        walk.order(&production.places, true).0.into_iter().for_each(|place| _ = self.value(place, &mut visit));
        self.store_item(production, &visit);
        (self.walk, self.in_tile, self.origin) = own;
        self.context.code.close();
    }

    fn store_item(&mut self, production: &Production, visit: &Visit) {
        let (iteration, cells) = (self.context.code.index(Op::Sub, visit.row, self.first_row), self.walk.cells);
        for (position, &ring) in (self.planes.fetched.len()..).zip(&production.rings) {
            let mut tests = Vec::new();
            let sides = [
                (ring.first.x, ring.width, production.items[0] * cells),
                (ring.first.y, ring.height, production.items[1]),
            ];
            for (index, (first, length, _)) in
                self.in_tile.into_iter().zip(sides).filter(|(_, (_, own, all))| own < all)
            {
                tests.push(self.context.code.within(index, [first, first + length].map(Operand::from)));
            }
            let plane = self.context.code.add(iteration, ring.planes);
            let (slot, own, code) = (self.slot(ring, plane), self.own_position(ring), &mut self.context.code);
            let (index, is_inside, memory) = (code.add(own, slot), code.all(tests), self.memories[position]);
            let place = |x| Use { step: ring.step, shift: Shift { z: ring.first.z + ring.planes, y: 0, x } };
            let values = Vec::from_iter((0..cells).map(|x| visit.values[&place(x)]));
            let pack = pack_cells(self.pipeline.steps[ring.step].ty, cells as u32);
            self.when(is_inside, |Marcher { context, .. }| {
                for (x, values) in (-ring.first.x..).step_by(pack).zip(values.chunks(pack)) {
                    context.code.store(Address { memory, index, offset: x - ring.first.y * ring.width }, values);
                }
            });
        }
    }
}
