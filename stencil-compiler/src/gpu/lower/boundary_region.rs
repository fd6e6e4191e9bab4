//! One stage on a few boxes, in one launch. Threads take a box's cells in turn, so a thin one keeps them all busy.

use super::builder::Lowered;
use super::context::{Context, Reads};
use super::plain;
use crate::gpu::kernel::{Coordinate, Operand};
use crate::gpu::schedule::{Area, Pass, ScalarArgument, box_count, box_layers};
use stencil_ir::{Element, Frozen, Layout, Op, Type};

/// The launch's blocks along y are its boxes. Each has few enough cells to count them in an `i32`.
pub(super) fn kernel(graph: &Frozen, layouts: &[Layout], pass: &Pass) -> Lowered {
    let (position, mut context) = (pass.stages.start, Context::untiled(graph, layouts, pass));
    let (rank, layers) = (graph.stages[position].rank(), box_layers(graph, &graph.stages[position]) as i32);
    let code = &mut context.code;
    let chosen = code.coordinate(Coordinate::Block, 1);
    let mut bound = |axis: usize, end: usize| {
        let first = code.number(ScalarArgument::Bound(Area::Box(0), axis, end), Type::I32);
        (1..box_count(rank)).fold(first, |earlier, number| {
            let own = code.number(ScalarArgument::Bound(Area::Box(number), axis, end), Type::I32);
            let is_chosen = code.compare(Op::Eq, chosen, number as i32);
            code.select(is_chosen, own, earlier)
        })
    };
    let bounds: Vec<[Operand; 2]> = (0..rank).map(|axis| [bound(axis, 0), bound(axis, 1)]).collect();
    let mut lengths: Vec<Operand> = bounds.iter().map(|&[start, end]| code.index(Op::Sub, end, start)).collect();
    let rounded_up = code.add(lengths[0], layers - 1);
    lengths[0] = code.index(Op::Div, rounded_up, layers);
    let count = lengths.iter().fold(1.into(), |count: Operand, &length| code.index(Op::Mul, count, length));
    let [first, step] = code.launch_stride(Type::I32, 0);

    let number = code.open_loop(Type::I32, [first, count, step], 1);
    let mut rest = code.cast(Type::U32, number);
    let mut cell = vec![rest; rank];
    for axis in (0..rank).rev() {
        let length = code.cast(Type::U32, lengths[axis]);
        let along = if axis > 0 { code.index(Op::Rem, rest, length) } else { rest };
        rest = code.index(Op::Div, rest, length);
        let along = code.cast(Type::I32, along);
        let index = code.mul_add(along, if axis == 0 { layers } else { 1 }, bounds[axis][0]);
        cell[axis] = code.cast(Type::I64, index);
    }
    match layers {
        1 => plain::visit(&mut context, position, &cell, &|_, _| {}),
        _ => visit_layers(&mut context, position, &cell, layers, bounds[0][1]),
    }
    context.code.close();
    context.code.finish()
}

/// Visits the `first` cell and those after it along axis 0, so many `layers` or up to the `end` of the box.
fn visit_layers(context: &mut Context, position: usize, first: &[Operand], layers: i32, end: Operand) {
    let (stage, in_layer) = (&context.graph.stages[position], |index| [&[index], &first[1..]].concat());
    let cells = Vec::from_iter((0..layers).map(|layer| in_layer(context.code.add(first[0], layer))));
    let last = &cells[cells.len() - 1];
    let mut tests = [first, last].map(|cell| context.tests_of_area(Area::Region(position), cell)).concat();
    tests.push(context.code.compare(Op::Lt, last[0], end));
    let is_whole = context.code.all(tests);

    context.code.open_if(is_whole);
    // Most warps have a cell at a border, so all follow the rules.
    let (roots, reads) = (Vec::<Element>::from_iter(stage.values()), Reads::Around(stage.updates()[0].version.grid));
    let values = Vec::from_iter(cells.iter().map(|cell| context.evaluate(&roots, cell, reads)));
    cells.iter().zip(values).for_each(|(cell, values)| plain::store(context, position, cell, &values));

    context.code.open_else();
    let beyond = context.code.add(first[0], layers);
    let (end, step) = (context.code.compare(Op::Min, beyond, end), context.code.cast(Type::I64, 1.into()));
    let index = context.code.open_loop(Type::I64, [first[0], end, step], 1);
    plain::visit(context, position, &in_layer(index), &|_, _| {});
    context.code.close();
    context.code.close();
}
