//! A chunk of a few rows, with no loop: `load all rows; for each row { compute; store }`.
//!
//! On a grid that fills the device only once, a kernel takes as long as a thread waits for memory. This one waits once.

use super::{Marcher, Visit};
use crate::gpu::kernel::Operand;
use crate::gpu::schedule::{Shift, Use};
use std::collections::HashMap;
use stencil_ir::Op;

fn moved(place: Use, rows: i32) -> Use {
    Use { shift: place.shift + Shift { z: rows, ..Shift::default() }, ..place }
}

impl Marcher<'_> {
    fn row_count(&self, chunk: u32) -> i32 {
        self.pipeline.axes.z.map_or(1, |_| chunk as i32)
    }

    /// Loads what the rows in the region need, if the thread `is_active`: if it has cells there.
    pub(super) fn load_chunk(&mut self, is_active: Operand, chunk: u32) -> Visit {
        let has_rows = self.context.code.compare(Op::Lt, self.rows[0], self.rows[1]);
        self.loads_when = self.context.code.all([is_active, has_rows]);
        let (places, mut visit) =
            (self.walk.iteration(), Visit { row: self.rows[0], early: None, values: HashMap::new() });
        for row in 0..self.row_count(chunk) {
            for &step in &self.walk.route.functions {
                places[step].iter().for_each(|&shift| _ = self.value(moved(Use { step, shift }, row), &mut visit));
            }
        }
        visit
    }

    pub(super) fn compute_chunk(&mut self, mut visit: Visit, chunk: u32) {
        let (order, mut terms) =
            (self.walk.order(&self.walk.iteration(), true).0, vec![Vec::new(); self.tallies.len()]);
        for _ in 0..self.row_count(chunk) {
            let is_in_region = self.context.code.compare(Op::Lt, visit.row, self.rows[1]);
            let has_row = self.context.code.all([self.loads_when, is_in_region]);
            order.iter().for_each(|&place| _ = self.value(place, &mut visit));
            self.when(has_row, |marcher| marcher.store_row(&visit));
            terms.iter_mut().zip(self.terms(&visit, has_row)).for_each(|(all, own)| all.extend(own));
            visit.row = self.context.code.add(visit.row, 1);
            visit.values = visit.values.into_iter().map(|(place, value)| (moved(place, -1), value)).collect();
        }
        self.tallies.iter().zip(terms).for_each(|(tally, terms)| tally.add_all(&mut self.context.code, &terms));
    }
}
