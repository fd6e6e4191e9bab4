//! The baseline kernel: one stage, one cell for each thread, every operand from memory.
//!
//! It serves any shapes, any block size and any boundary rule.

use super::builder::{Builder, Lowered};
use super::context::{Context, Reads};
use crate::gpu::kernel::{Coordinate, Operand};
use crate::gpu::schedule::{Area, Pass, ScalarArgument};
use stencil_ir::{Element, Frozen, Layout, Offset, Op, Stage, Type};

pub(super) fn kernel(graph: &Frozen, layouts: &[Layout], pass: &Pass) -> Lowered {
    let (position, mut context) = (pass.stages.start, Context::untiled(graph, layouts, pass));
    let stage = &graph.stages[position];

    // The last three axes lie along the launch's z, y and x. Threads stride on where a launch is
    // too small for the slab.
    let mut loops = Vec::new();
    for axis in 0..stage.rank() {
        let [start, end] = context.bounds(Area::Slab, axis);
        let code = &mut context.code;
        let (first, step) = match stage.rank() - 1 - axis {
            direction @ 0..3 => {
                let [place, threads] = stride(code, direction);
                (code.add(start, place), threads)
            }
            _ => (start, code.cast(Type::I64, 1.into())),
        };
        loops.push((code.open_loop(Type::I64), [first, end, step]));
    }
    let cell: Vec<Operand> = loops.iter().map(|(counter, _)| Operand::Variable(*counter)).collect();

    visit(&mut context, position, &cell, &|_, _| {});

    for (counter, range) in loops.into_iter().rev() {
        context.code.close_loop(counter, range, 1);
    }
    context.code.finish()
}

/// A thread's place among all of the launch along x, y or z, and how many there are, as `i64`s.
pub(super) fn stride(code: &mut Builder, direction: usize) -> [Operand; 2] {
    let [thread, block, size, count] =
        [Coordinate::Thread, Coordinate::Block, Coordinate::BlockSize, Coordinate::BlockCount]
            .map(|coordinate| code.coordinate(coordinate, direction));
    let size = code.cast(Type::I64, size);
    [code.mul_add(block, size, thread), code.index(Op::Mul, count, size)]
}

/// Takes the values of a stage that are not those of its updates.
type Rest<'a> = &'a dyn Fn(&mut Context, &[Operand]);

/// Does what the stage at `position` does at a cell of the slab.
pub(super) fn visit(context: &mut Context, position: usize, cell: &[Operand], rest: Rest<'_>) {
    let stage = &context.graph.stages[position];
    // Only a copy makes the slab larger than the region.
    if stage.updates().is_empty() {
        return update(context, position, cell, rest);
    }
    let tests: Vec<Operand> =
        (0..stage.rank()).map(|axis| context.in_area(Area::Region(position), axis, cell[axis])).collect();
    let in_region = context.code.all(tests);
    context.code.open();
    update(context, position, cell, rest);
    let then = context.code.close();
    context.code.open();
    keep(context, stage, cell);
    context.code.close_else(in_region, then);
}

fn update(context: &mut Context, position: usize, cell: &[Operand], rest: Rest<'_>) {
    let stage = &context.graph.stages[position];
    let roots: Vec<Element> = stage.values().collect();
    let compute = |context: &mut Context, reads: Reads| {
        let values = context.evaluate(&roots, cell, reads);
        for (update, &value) in stage.updates().iter().zip(&values) {
            let address = context.destination(update.version, position, cell);
            context.code.store(address, &[value]);
        }
        rest(context, &values[stage.updates().len()..]);
    };

    // Along an axis with no rule, the checks before the launch have shown every read to be inside.
    let mut tests = Vec::new();
    for (read, reach) in context.graph.nodes.reads(stage.values()) {
        for corner in [reach.low, reach.high] {
            let (indices, offsets) = context.subscripts(read, cell, corner);
            for (axis, index) in indices.into_iter().enumerate() {
                if context.has_rule(read.grid, axis) {
                    let index = context.code.add(index, offsets[axis]);
                    tests.push(context.in_grid(read.version.grid, axis, index));
                }
            }
        }
    }
    if tests.is_empty() {
        return compute(context, Reads::Inside);
    }
    let is_inside = context.code.all(tests);
    context.code.open();
    compute(context, Reads::Inside);
    let then = context.code.close();
    context.code.open();
    compute(context, stage.updates().first().map_or(Reads::Anywhere, |update| Reads::Around(update.version.grid)));
    context.code.close_else(is_inside, then);
}

/// Copies a cell outside the region to each output that is not made in place.
fn keep(context: &mut Context, stage: &Stage, cell: &[Operand]) {
    for update in stage.updates() {
        let grid = update.version.grid;
        let mut tests = vec![context.code.number(ScalarArgument::Copies(update.version), Type::Bool)];
        tests.extend(cell.iter().enumerate().map(|(axis, &index)| context.in_grid(grid, axis, index)));
        let is_copied = context.code.all(tests);
        context.code.open();
        let [from, to] = [context.input(update.previous), context.output(update.version)]
            .map(|memory| context.address(memory, grid, cell, Offset::ZERO));
        let old = context.code.load(from, 1, true.into());
        context.code.store(to, &old);
        context.code.close_if(is_copied);
    }
}
