//! The baseline kernel: one stage, one cell for each thread, every operand from memory.
//!
//! `v = u[i - 1]` becomes `for i in the thread's cells { if i is in the region { v[i] = u[i - 1] } else { copy } }`.
//! It serves any shapes, any block size and any boundary rule.

use super::builder::Lowered;
use super::context::{Context, Reads};
use crate::gpu::kernel::Operand;
use crate::gpu::schedule::{Area, Pass, ScalarArgument};
use stencil_ir::{Element, Frozen, Layout, Offset, Stage, Type};

pub(super) fn kernel(graph: &Frozen, layouts: &[Layout], pass: &Pass) -> Lowered {
    let (position, mut context) = (pass.stages.start, Context::untiled(graph, layouts, pass));
    let stage = &graph.stages[position];

    // The last three axes lie along the launch's z, y and x. Threads stride on where a launch is
    // too small for the slab.
    let mut cell = Vec::new();
    for axis in 0..stage.rank() {
        let [start, end] = context.bounds(Area::Slab, axis);
        let code = &mut context.code;
        let (first, step) = match stage.rank() - 1 - axis {
            direction @ 0..3 => {
                let [place, threads] = code.launch_stride(Type::I64, direction);
                (code.add(start, place), threads)
            }
            _ => (start, code.cast(Type::I64, 1.into())),
        };
        cell.push(code.open_loop(Type::I64, [first, end, step], 1));
    }
    visit(&mut context, position, &cell, &|_, _| {});
    cell.iter().for_each(|_| context.code.close());
    context.code.finish()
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
    let tests = context.tests_of_area(Area::Region(position), cell);
    let in_region = context.code.all(tests);
    context.code.open_if(in_region);
    update(context, position, cell, rest);
    context.code.open_else();
    keep(context, stage, cell);
    context.code.close();
}

fn update(context: &mut Context, position: usize, cell: &[Operand], rest: Rest<'_>) {
    let stage = &context.graph.stages[position];
    let roots: Vec<Element> = stage.values().collect();
    let compute = |context: &mut Context, reads: Reads| {
        let values = context.evaluate(&roots, cell, reads);
        store(context, position, cell, &values);
        rest(context, &values[stage.updates().len()..]);
    };

    let tests = needs_no_rule(context, stage, cell);
    if tests.is_empty() {
        return compute(context, Reads::Inside);
    }
    let is_inside = context.code.all(tests);
    context.code.open_if(is_inside);
    compute(context, Reads::Inside);
    context.code.open_else();
    compute(context, stage.updates().first().map_or(Reads::Anywhere, |update| Reads::Around(update.version.grid)));
    context.code.close();
}

/// Stores the `values` of the updates of the stage at `position`.
pub(super) fn store(context: &mut Context, position: usize, cell: &[Operand], values: &[Operand]) {
    for (update, &value) in context.graph.stages[position].updates().iter().zip(values) {
        let address = context.destination(update.version, position, cell);
        context.code.store(address, &[value]);
    }
}

/// The tests under which no read from a `cell` of the region leaves its grid.
pub(super) fn needs_no_rule(context: &mut Context, stage: &Stage, cell: &[Operand]) -> Vec<Operand> {
    // Along an axis with no rule, the checks before the launch have shown every read to be inside.
    let mut tests = Vec::new();
    for (read, reach) in context.graph.nodes.reads(stage.values()) {
        for corner in [reach.low, reach.high] {
            let (indices, offsets) = context.subscripts(read, cell, corner);
            for (axis, index) in indices.into_iter().enumerate() {
                if context.has_rule(read.grid, axis)
                    && !context.ranges.is_some_and(|it| it.stays_inside(read, axis, corner))
                {
                    let index = context.code.add(index, offsets[axis]);
                    tests.push(context.in_grid(read.version.grid, axis, index));
                }
            }
        }
    }
    tests
}

/// Copies a cell outside the region to each output that is not made in place.
fn keep(context: &mut Context, stage: &Stage, cell: &[Operand]) {
    for update in stage.updates().iter().filter(|update| !update.is_intermediate()) {
        let grid = update.version.grid;
        let mut tests = vec![context.code.number(ScalarArgument::Copies(update.version), Type::Bool)];
        tests.extend(cell.iter().enumerate().map(|(axis, &index)| context.in_grid(grid, axis, index)));
        let is_copied = context.code.all(tests);
        context.code.open_if(is_copied);
        let [from, to] = [context.input(update.previous), context.output(update.version)]
            .map(|memory| context.address(memory, grid, cell, Offset::ZERO));
        let old = context.code.load(from, 1, true.into());
        context.code.store(to, &old);
        context.code.close();
    }
}
