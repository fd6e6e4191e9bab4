//! The kernel of a scatter: each thread takes a cell, and makes the additions that the host has listed for it.
//!
//! [`Placement::lists`](crate::gpu::schedule::Placement::lists) describes the lists.

use super::builder::Lowered;
use super::context::Context;
use super::plain;
use crate::gpu::kernel::{Address, Operand};
use crate::gpu::schedule::{Area, ArgumentKind, Pass};
use stencil_ir::{Arithmetic, Frozen, Layout, Offset, Op, Scatter, Type};

pub(super) fn kernel(graph: &Frozen, layouts: &[Layout], pass: &Pass, scatter: &Scatter) -> Lowered {
    let (position, mut context) = (pass.stages.start, Context::untiled(graph, layouts, pass));
    let [first_point, _] = context.bounds(Area::Region(position), 0);
    let memory = context.code.buffer(ArgumentKind::Additions(position), Type::I64);
    let number_at =
        |context: &mut Context, index, offset| context.code.load(Address { memory, index, offset }, 1, true.into())[0];

    let [zero, one] = [0, 1].map(|number| context.code.cast(Type::I64, number.into()));
    let first_list = number_at(&mut context, zero, 0);
    let cells = context.code.index(Op::Sub, first_list, one);
    let [first_cell, threads] = plain::stride(&mut context.code, 0);
    let cell = context.code.open_loop(Type::I64);
    let [start, end] = [0, 1].map(|offset| number_at(&mut context, Operand::Variable(cell), offset));

    let entry = context.code.open_loop(Type::I64);
    let (number, corners) = (number_at(&mut context, Operand::Variable(entry), 0), scatter.additions.len() as i32);
    let [place, corner] = [Op::Div, Op::Rem].map(|op| context.code.index(op, number, corners));
    let point = context.code.add(first_point, place);
    plain::visit(&mut context, position, &[point], &|context, values| add(context, scatter, corner, values));
    context.code.close_loop(entry, [start, end, one], 1);

    context.code.close_loop(cell, [first_cell, cells, threads], 1);
    context.code.finish()
}

/// Makes the addition of one `corner`, of those that a point's `values` describe.
fn add(context: &mut Context, scatter: &Scatter, corner: Operand, values: &[Operand]) {
    let mut additions = values.chunks(values.len() / scatter.additions.len());
    let mut chosen = additions.next().expect("a point has a corner").to_vec();
    for (number, addition) in (1..).zip(additions) {
        let is_due = context.code.compare(Op::Eq, corner, number);
        chosen.iter_mut().zip(addition).for_each(|(value, &own)| *value = context.code.select(is_due, own, *value));
    }
    let [when, cell @ .., amount] = &chosen[..] else { unreachable!("an addition has a condition and an amount") };
    let memory = context.output(scatter.version);
    context.code.open();
    let address = context.address(memory, scatter.version.grid, cell, Offset::ZERO);
    let old = context.code.load(address, 1, true.into())[0];
    let new = context.code.apply(Op::Add, &[old, *amount]);
    context.code.store(address, &[new]);
    context.code.close_if(*when);
}
