//! A sweep with no tiles: each launch runs one diagonal. Tiles are measured against it.

use super::point::{Access, Point};
use super::{Lowering, wide};
use crate::gpu::lower::builder::Lowered;
use crate::gpu::lower::context::Reads;
use stencil_ir::sweep::{Body, Number};
use stencil_ir::{Op, Type};

/// The launch has a thread for each line of the region, which runs its point on the diagonal if it has one.
pub(crate) fn diagonal_kernel(body: &Body) -> Lowered {
    let mut lowering = Lowering::new(body, None);
    let mut rest = lowering.wide(Number::First);
    let [mut line, _] = lowering.context.code.launch_stride(Type::I64, 0);

    let (mut cell, mut tests) = (vec![wide(0); body.rank()], Vec::new());
    let across = body.axes[..body.rank() - 1].iter().rev();
    for &axis in across.chain([&body.line_axis()]) {
        let ([start, end], weight) = (lowering.region(axis), lowering.wide(Number::Weight(axis)));
        let code = &mut lowering.context.code;
        let (length, mut place) = (code.index(Op::Sub, end, start), rest);
        if axis != body.line_axis() {
            (place, line) = (code.index(Op::Rem, line, length), code.index(Op::Div, line, length));
            let diagonals = code.index(Op::Mul, place, weight);
            rest = code.index(Op::Sub, rest, diagonals);
        }
        let first = if body.sweep.reversed[axis] { code.add(end, -1) } else { start };
        cell[axis] = code.mul_add(place, body.direction(axis), first);
        tests.push(code.within(cell[axis], [start, end]));
    }
    tests.push(lowering.context.code.compare(Op::Eq, line, 0));
    let exists = lowering.context.code.all(tests);

    let mut reads = body.graph.nodes.reads(body.stage.values());
    let has_rules =
        reads.any(|(read, _)| (0..read.subscripts.len()).any(|own| lowering.context.has_rule(read.grid, own)));
    let access = Access::Global(if has_rules { Reads::Anywhere } else { Reads::Inside });
    lowering.context.code.open_if(exists);
    lowering.visit(&Point { cell, shared: 0.into() }, &[], access);
    lowering.context.code.close();
    lowering.context.code.finish()
}
