//! The terms of several points along an axis, whose loads are on their way together.

use super::context::{Context, Reads};
use super::plain;
use crate::gpu::kernel::Operand;
use stencil_ir::Op;

/// The points that a worker has left along an axis: `first`, and each `step` further within a `length`.
pub(super) struct Line<'a> {
    pub first: &'a [Operand],
    pub axis: usize,
    pub step: Operand,
    pub length: Operand,
}

impl Line<'_> {
    /// Visits a `batch` of them, and gives each reduction's terms.
    pub fn terms(&self, context: &mut Context, stage: usize, batch: usize) -> Vec<Vec<Operand>> {
        let (nodes, own) = (&context.graph.nodes, &context.graph.stages[stage]);
        let nothing = own.reductions().iter().map(|it| Operand::Constant(it.reducer.identity(nodes.ty(it.value.node))));
        let (nothing, mut points) = (Vec::from_iter(nothing), Vec::new());
        let needs_branch = !own.updates().is_empty() || !plain::needs_no_rule(context, own, self.first).is_empty();
        for number in 0..batch as i32 {
            let (code, mut point) = (&mut context.code, self.first.to_vec());
            let distance = code.index(Op::Mul, self.step, number);
            let exists = if number == 0 { true.into() } else { code.compare(Op::Lt, distance, self.length) };
            let distance = if needs_branch { distance } else { code.select(exists, distance, 0.into()) };
            point[self.axis] = code.add(point[self.axis], distance);
            let terms = if needs_branch {
                let slots = Vec::from_iter(nothing.iter().map(|&nothing| code.slot(nothing)));
                code.open_if(exists);
                plain::visit(context, stage, &point, &|context, terms| {
                    slots.iter().zip(terms).for_each(|(&slot, &term)| context.code.set(slot, term));
                });
                context.code.close();
                Vec::from_iter(slots.into_iter().map(|slot| context.code.get(slot)))
            } else {
                let values = context.evaluate(own.values().as_slice(), &point, Reads::Inside).into_iter();
                values.zip(&nothing).map(|(term, &nothing)| context.code.select(exists, term, nothing)).collect()
            };
            points.push(terms);
        }
        (0..nothing.len()).map(|position| points.iter().map(|terms| terms[position]).collect()).collect()
    }
}
