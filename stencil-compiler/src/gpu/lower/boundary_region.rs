//! One stage on a few boxes, in one launch. Threads take a box's cells in turn, so a thin one keeps them all busy.

use super::builder::Lowered;
use super::context::Context;
use super::plain;
use crate::gpu::kernel::{Coordinate, Operand};
use crate::gpu::schedule::{Area, Pass, ScalarArgument, box_count};
use stencil_ir::{Frozen, Layout, Op, Type};

/// The launch's blocks along y are its boxes. Each has few enough cells to count them in an `i32`.
pub(super) fn kernel(graph: &Frozen, layouts: &[Layout], pass: &Pass) -> Lowered {
    let (position, mut context) = (pass.stages.start, Context::untiled(graph, layouts, pass));
    let rank = graph.stages[position].rank();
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
    let lengths: Vec<Operand> = bounds.iter().map(|&[start, end]| code.index(Op::Sub, end, start)).collect();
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
        let index = code.add(bounds[axis][0], along);
        cell[axis] = code.cast(Type::I64, index);
    }
    plain::visit(&mut context, position, &cell, &|_, _| {});
    context.code.close();
    context.code.finish()
}
