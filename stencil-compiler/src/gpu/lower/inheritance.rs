//! The start of a kernel that finishes the sums of the one before it, and that one's scalar stages.
//!
//! ```text
//! load the tables and the scalars;  load the cells
//! one thread rounds the sums and runs the stages, while another arrives at a counter
//! the last block to arrive clears the tables, and stores the scalars
//! ```

use super::context::Context;
use super::fold::{self, Arrival};
use super::table::{self, Tables, at};
use super::tally::Tally;
use crate::gpu::kernel::{Coordinate, Operand};
use crate::gpu::schedule::{ArgumentKind, Store};
use std::ops::Range;
use stencil_ir::{Op, Type};

/// What a thread has loaded of it.
pub(super) struct Inheritance {
    stage: usize,
    span: Range<usize>,
    thread: Operand,
    threads: i32,
    tallies: Vec<Tally>,
    /// For each table, the thread's numbers: each with its index, and whether there is one there.
    numbers: Vec<Vec<[Operand; 3]>>,
}

impl Inheritance {
    /// The `stage` with the sums lies in a `span` of scalar stages.
    pub fn load(context: &mut Context, (stage, span): (usize, Range<usize>), thread: Operand, threads: i32) -> Self {
        context.load_scalars(&context.graph.stages[span.clone()]);
        let (tallies, code) = (Tally::all(context, stage..stage + 1), &mut context.code);
        let mut numbers = Vec::new();
        for (_, sum, table) in Tables::new(code, stage, &Vec::from_iter(&tallies), [thread, threads.into()]).sums {
            let length = sum.table_length() as i32;
            let load = |skipped: i32| {
                let index = code.add(thread, skipped);
                let exists = code.compare(Op::Lt, index, length);
                [code.load(at(table, index, 0), 1, exists)[0], index, exists]
            };
            numbers.push((0..length).step_by(threads as usize).map(load).collect());
        }
        Inheritance { stage, span, thread, threads, tallies, numbers }
    }

    /// Gives every thread the new scalars, and tells whether the program goes on.
    pub fn settle(self, context: &mut Context) -> Operand {
        let Inheritance { stage, span, thread, threads, tallies, numbers } = self;
        let (stages, tallies, code) =
            (&context.graph.stages[span.clone()], Vec::from_iter(&tallies), &mut context.code);
        let tables = Tables::new(code, stage, &tallies, [thread, threads.into()]);
        let copies = Vec::from_iter(tables.sums.iter().map(|(_, sum, _)| code.shared(Type::I64, sum.table_length())));
        for (&copy, numbers) in copies.iter().zip(numbers) {
            for [number, index, exists] in numbers {
                code.open_if(exists);
                code.store(at(copy, index, 0), &[number]);
                code.close();
            }
        }
        let [is_first, is_chosen] = [0, threads - 1].map(|number| code.compare(Op::Eq, thread, number));
        let counter = at(code.buffer(ArgumentKind::Store(Store::Readers), Type::I32), 0, 0);
        let blocks = code.coordinate(Coordinate::BlockCount, 0);
        let arrival = Arrival::start(code, is_chosen, counter, blocks);

        code.open_if(is_first);
        tables.sums.iter().zip(copies).for_each(|(&(tally, sum, _), copy)| table::read(code, tally, sum, copy));
        fold::finish_with_scalars(context, (stage, span), &tallies);
        let mut changed = Vec::new();
        for grid in context.scalars_changed(stages) {
            let place = at(context.code.shared(context.graph.grids[grid.0].ty, 1), 0, 0);
            context.code.store(place, &[context.scalars[&grid]]);
            changed.push((grid, place));
        }
        context.code.close();
        let is_last = arrival.was_last(&mut context.code);
        context.scalars.extend(changed.into_iter().map(|(grid, place)| (grid, context.code.load_cell(place))));

        let (code, zero) = (&mut context.code, Operand::Constant(Type::I64.of(0)));
        code.open_if(is_last);
        for &(_, sum, table) in &tables.sums {
            tables.for_each(code, sum.table_length(), |code, index| code.store(at(table, index, 0), &[zero]));
        }
        code.open_if(is_first);
        context.store_scalars(stages);
        context.code.close();
        context.code.close();
        context.goes_on(stages)
    }
}
