//! Many sums of a few terms each, such as a mean over an ensemble; see [`partials::short_sums`].
//!
//! ```text
//! for each of the thread's terms { a compensated sum takes it }
//! if that is in doubt { for each of them again { a total takes it } }
//! ```

use super::builder::{Builder, Lowered};
use super::context::Context;
use super::fold::target_cell;
use super::line::Line;
use super::tally::{Tally, get_all, update};
use crate::gpu::kernel::Operand;
use crate::gpu::schedule::{ArgumentKind, Pass, partials};
use stencil_ir::sum::{Compensated, FloatSum};
use stencil_ir::{Arithmetic, Cells, Frozen, Layout, Offset, Op, Type, Value};

/// The second visit is rare, and a longer batch would take the first one's registers.
const SECOND_BATCH: usize = 4;

fn index(number: i64) -> Operand {
    Operand::Constant(Value::I64(number))
}

fn compensated(numbers: &[Operand]) -> Compensated<Operand> {
    numbers.try_into().expect("each has a variable")
}

/// Each total has so many `terms`.
pub(super) fn kernel(graph: &Frozen, layouts: &[Layout], pass: &Pass, terms: usize) -> Lowered {
    let (position, mut context) = (pass.stages.start, Context::untiled(graph, layouts, pass));
    let (stage, region) = (&graph.stages[position], context.ranges.expect("its region is known").region);
    let kept = partials::kept_axes(stage);
    let (kept, summed): (Vec<usize>, _) = (0..stage.rank()).partition(|&axis| kept[axis]);

    let (code, totals) = (&mut context.code, region.count() / terms);
    // Divisions are cheaper so. The last block must not overflow either.
    let ty = if totals < 1 << 30 { Type::I32 } else { Type::I64 };
    let [total, _] = code.launch_stride(ty, 0);
    let length = |_: &mut Builder, axis: usize| Operand::Constant(ty.of(region.length(kept[axis]) as i64));
    let mut first = Vec::from_iter(region.ranges().map(|range| index(range.start)));
    for (&axis, place) in kept.iter().zip(code.unravelled(total, kept.len(), length)) {
        first[axis] = code.add(first[axis], place);
    }
    let has_total = code.compare(Op::Lt, total, Operand::Constant(ty.of(totals as i64)));
    code.open_if(has_total);

    let mut sums = Vec::new();
    for reduction in stage.reductions() {
        let (ty, cell) = (graph.nodes.ty(reduction.value.node), target_cell(&mut context, reduction, &first));
        let memory = context.code.buffer(ArgumentKind::Output(reduction.version), ty);
        let address = context.address(memory, reduction.version.grid, &cell, Offset::ZERO);
        let (sum, code) = (FloatSum::of(ty).expect("it is a sum of floats"), &mut context.code);
        let (old, none) = (code.load_cell(address), sum.compensated(code));
        let slots = code.keeping_subnormals(|code| sum.compensate(code, none, old)).map(|it| code.slot(it));
        sums.push((sum, slots, address, old));
    }
    let points = Points { stage: position, region, first, summed };
    points.visit(&mut context, partials::batch(&graph.nodes, stage), |code, number, terms| {
        let (sum, slots, ..) = &sums[number];
        let add = |code: &mut Builder, state: &mut [Operand]| {
            let new = terms.iter().fold(compensated(state), |state, &term| sum.compensate(code, state, term));
            state.copy_from_slice(&new);
        };
        code.keeping_subnormals(|code| update(code, slots, add));
    });

    let code = &mut context.code;
    let settled = Vec::from_iter(sums.iter().map(|(sum, slots, ..)| {
        let state = compensated(&get_all(code, slots));
        code.keeping_subnormals(|code| sum.settled(code, state, terms + 1))
    }));
    let is_certain = code.all(settled.iter().map(|[_, is_certain]| *is_certain));
    code.open_if(is_certain);
    sums.iter().zip(&settled).for_each(|(&(.., address, _), &[result, _])| code.store(address, &[result]));
    code.open_else();
    let tallies = Tally::all(&mut context, pass.stages.clone());
    points.visit(&mut context, SECOND_BATCH, |code, number, terms| tallies[number].add(code, terms));
    for (tally, &(.., address, old)) in tallies.iter().zip(&sums) {
        tally.end_terms(&mut context.code);
        let result = tally.finish(&mut context.code, old, false);
        context.code.store(address, &[result]);
    }
    (0..2).for_each(|_| context.code.close());
    context.code.finish()
}

/// Those of a thread: from the `first` on, all of the region along the axes that are `summed`.
struct Points {
    stage: usize,
    region: Cells,
    first: Vec<Operand>,
    summed: Vec<usize>,
}

impl Points {
    /// Gives `add` the terms of each reduction, by its position, in batches of at `most` so many.
    fn visit(&self, context: &mut Context, most: usize, add: impl Fn(&mut Builder, usize, &[Operand])) {
        let (along, mut point) = (self.summed[self.summed.len() - 1], self.first.clone());
        let length = self.region.length(along);
        let batch = length.div_ceil(length.div_ceil(most));
        for &axis in &self.summed {
            let step = if axis == along { batch as i64 } else { 1 };
            let bounds = [self.region.start[axis], self.region.end[axis], step].map(index);
            point[axis] = context.code.open_loop(Type::I64, bounds, 1);
        }
        let left = context.code.index(Op::Sub, index(self.region.end[along]), point[along]);
        let left = if length.is_multiple_of(batch) { index(batch as i64) } else { left };
        let length = context.code.apply(Op::Cast(Type::I32), &[left]);
        let line = Line { first: &point, axis: along, step: 1.into(), length };
        for (number, terms) in line.terms(context, self.stage, batch).into_iter().enumerate() {
            add(&mut context.code, number, &terms);
        }
        self.summed.iter().for_each(|_| context.code.close());
    }
}
