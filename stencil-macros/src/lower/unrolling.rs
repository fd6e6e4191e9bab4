//! The `for` loops of bodies, which are unrolled.
//!
//! `for q in 0..3 { s += u[i + q]; }` becomes `s += u[i]; s += u[i + 1]; s += u[i + 2];`.

use super::Lowerer;
use crate::check::ir::For;
use crate::error::Fallible;
use crate::limits;
use crate::parse::forms::Adapter;
use crate::tree::Tree;
use stencil_ir::Element;

impl<'a> Lowerer<'a, '_> {
    pub(super) fn unroll(&mut self, looped: &'a For<'a>) -> Fallible<()> {
        let start = self.number(&looped.range.start)?;
        let ty = self.nodes().ty(start.node);
        let Counters { first, step, count } = self.counters(looped, start)?;
        let outer_copies = self.copies_left;
        let mut outcome = Ok(());
        let mut passes = count;
        if !looped.repeats_grid_statements {
            self.spend(count.try_into().unwrap_or(usize::MAX), looped.iterated)?;
        } else if count > outer_copies.into() {
            let most = limits::COPIES_IN_A_STEP;
            let message = match self.is_time_step {
                true => &format!("inner loops repeat a grid statement more than {most} times in a step"),
                false => "this loop must be unrolled, as a counter is used as a constant, but it is too long",
            };
            let help = format!("a grid statement may be repeated {} times", limits::COPIES_IN_A_SEGMENT);
            outcome = self.errors.refuse(looped.iterated, message, help);
            // Two passes still show whether the time loop around it has to be unrolled.
            passes = count.min(2);
        } else {
            self.copies_left /= count.max(1) as u64;
        }
        let passes = (0..passes).try_for_each(|pass| {
            let counter = self.nodes().constant(ty.of((first + pass * step) as i64));
            self.bind(&looped.counter, Tree::Leaf(counter));
            self.block(&looped.body).map(drop)
        });
        self.copies_left = outer_copies;
        outcome.and(passes)
    }

    fn counters(&mut self, looped: &'a For<'a>, start: Element) -> Fallible<Counters> {
        let (range, what) = (&looped.range, "the range of a `for` in a body");
        let counter_was_missed = self.counter_is_not_constant;
        let bounds = self
            .require_constant(start, range.start.source, what)
            .and_then(|start| Ok((i128::from(start), i128::from(self.constant_integer(&range.end, what)?))));
        if looped.repeats_grid_statements {
            // Rust can run the outer loop instead, and this one becomes the time loop.
            self.counter_is_not_constant = counter_was_missed;
        }
        let (first, end) = bounds?;
        let mut counters = Counters { first, step: 1, count: (end + i128::from(range.inclusive) - first).max(0) };
        for adapter in &range.adapters {
            let Counters { first, step, count } = counters;
            counters = match adapter {
                Adapter::Rev => Counters { first: first + (count - 1).max(0) * step, step: -step, count },
                Adapter::StepBy(stride) => match i128::from(self.constant_integer(stride, "a step")?) {
                    ..=0 => {
                        let help = "to count down, write `(a..b).rev().step_by(n)`";
                        return self.errors.refuse(stride.source, "a step must be positive", help);
                    }
                    stride if stride >= count => Counters { first, step, count: count.min(1) },
                    stride => Counters { first, step: step * stride, count: (count + stride - 1) / stride },
                },
            };
        }
        Ok(counters)
    }
}

/// The values of an unrolled loop's counter.
struct Counters {
    first: i128,
    step: i128,
    count: i128,
}
