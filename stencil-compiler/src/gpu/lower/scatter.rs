//! The kernel of scatters: each thread takes a cell, and makes the additions that the host has listed for it.
//!
//! [`Placement::lists`](crate::gpu::schedule::Placement::lists) describes the lists.

use super::builder::Lowered;
use super::context::Context;
use super::plain;
use crate::gpu::kernel::{Address, Coordinate, Operand};
use crate::gpu::schedule::{Area, ArgumentKind, Pass};
use stencil_ir::{Arithmetic, Frozen, Layout, Offset, Op, Scatter, Type};

/// The launch's blocks along y are its stages.
pub(super) fn kernel(graph: &Frozen, layouts: &[Layout], pass: &Pass) -> Lowered {
    let mut context = Context::new(graph, layouts, None);
    context.start_scalars(&graph.stages[pass.span.clone()]);
    let chosen = context.code.coordinate(Coordinate::Block, 1);
    for (number, position) in (0..).zip(pass.span.clone()) {
        let is_chosen = context.code.compare(Op::Eq, chosen, number);
        context.code.open_if(is_chosen);
        spread(&mut context, position);
        context.code.close();
    }
    context.code.finish()
}

fn spread(context: &mut Context, position: usize) {
    let scatter = context.graph.stages[position].scatter().expect("only scatters share a kernel");
    let [first_point, _] = context.bounds(Area::Region(position), 0);
    let memory = context.code.buffer(ArgumentKind::Additions(position), Type::I64);
    let code = &mut context.code;

    let [zero, one] = [0, 1].map(|number| code.cast(Type::I64, number.into()));
    let first_list = code.load_cell(Address { memory, index: zero, offset: 0 });
    let cells = code.index(Op::Sub, first_list, one);
    let [first_cell, threads] = code.launch_stride(Type::I64, 0);
    let cell = code.open_loop(Type::I64, [first_cell, cells, threads], 1);
    let [start, end] = [0, 1].map(|offset| code.load_cell(Address { memory, index: cell, offset }));

    let entry = code.open_loop(Type::I64, [start, end, one], 1);
    let number = code.load_cell(Address { memory, index: entry, offset: 0 });
    let [place, corner] = [Op::Div, Op::Rem].map(|op| code.index(op, number, scatter.additions.len() as i32));
    let point = code.add(first_point, place);
    plain::visit(context, position, &[point], &|context, values| add(context, scatter, corner, values));
    context.code.close();
    context.code.close();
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
    context.code.open_if(*when);
    let address = context.address(memory, scatter.version.grid, cell, Offset::ZERO);
    let old = context.code.load_cell(address);
    let new = context.code.apply(Op::Add, &[old, *amount]);
    context.code.store(address, &[new]);
    context.code.close();
}
