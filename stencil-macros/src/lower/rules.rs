//! What a shifted `let` is outside the region: its formula, unless it has boundary rules.
//!
//! With `#[boundary(clamp)] let x = 2.0 * u;` over `0..n`, `x[i - 1]` at `i` = 0 is `x` at 0, and not `2.0 * u[-1]`.
//! Such a `let` is a temporary grid of the region's shape, which fusion need not store.

use super::regions::Write;
use super::subscripts::Access;
use super::{Lowerer, Values};
use crate::check::ir::Bounded;
use crate::error::{Fallible, Source, all, counted, line};
use crate::limits;
use stencil_ir::{Element, GridId, NodeId, Op, Scratch, Span, Target};

impl<'a> Lowerer<'a, '_> {
    pub(super) fn bounded(&mut self, bounded: &'a Bounded<'a>) -> Fallible<Values> {
        let (value, at) = (self.argument(&bounded.value)?, bounded.attribute);
        let Some(rules) = &bounded.rules else {
            self.extended.extend(value.leaves().into_iter().map(|element| element.node));
            return Ok(value);
        };
        if self.forall.as_ref().is_none_or(|looped| looped.is_sweep) {
            let message = "a `let` can have a boundary rule only in a `forall`";
            return self.errors.refuse(at, message, "keep the value in a grid that has the rule");
        }
        let region = self.region();
        if rules.len() != 1 && rules.len() != region.len() {
            let axes = counted(region.len(), "axis", "axes");
            let message = format!("the loop has {axes}, but there are rules for {}", rules.len());
            return self.errors.refuse(at, message, "give one rule for all axes, or one for each");
        }
        let numbers = all(bounded.numbers.iter().map(|number| {
            self.value(number)?.try_map(&mut |&leaf| self.steady(leaf, number.source, "the number of a rule"))
        }))?;
        let mut shape = Vec::new();
        for span in &region {
            let length = self.nodes().apply(Op::Sub, &[span.end.into(), span.start.into()]);
            self.steady(length, at, "the region of a `let` with a boundary rule")?;
            shape.push(length.node);
        }
        let mut component = 0;
        value.try_map(&mut |&element| {
            let number =
                |position: usize| **numbers[position].leaves().iter().cycle().nth(component).expect("there is one");
            let rules = rules
                .iter()
                .cycle()
                .take(region.len())
                .map(|sides| sides.each_ref().map(|side| side[component % side.len()].map(number)));
            let ty = self.nodes().ty(element.node);
            let grid = self.builder.grid(&bounded.name, ty, rules.collect());
            let like = self.forall.as_ref().and_then(|looped| looped.same_shape.first().copied());
            self.builder.make_scratch(Scratch { grid, shape: shape.clone(), like });
            component += 1;
            self.keep_in(grid, element, at)
        })
    }

    /// A number that is the same at every cell and step.
    fn steady(&mut self, number: Element, at: Source, what: &str) -> Fallible<NodeId> {
        if self.nodes().is_uniform(number.node) && !self.nodes().uses_counter(number.node) {
            return Ok(number.node);
        }
        let message = format!("{what} must be the same at every cell and step");
        self.errors.refuse(at, message, "use constants and host values")
    }

    /// Writes `value` to `grid` in all of the region, whatever the masks, and gives the read of it.
    fn keep_in(&mut self, grid: GridId, value: Element, at: Source<'a>) -> Fallible<Element> {
        self.spend(limits::EXPRESSIONS_IN_A_WRITE, at)?;
        let region = self.region();
        let along = |(axis, span): (usize, &Span)| Target::Along {
            axis,
            scale: 1,
            offset: self.builder.nodes().negated(span.start.into()).node,
        };
        let target: Vec<Target> = region.iter().enumerate().map(along).collect();
        self.builder.set_line(line(at));
        self.builder.assign(&region, grid, &target, value);
        self.check_on_device(value, at)?;
        let access = Access { grid, subscripts: Vec::new(), source: at };
        self.note_write(Write { access, values: vec![value], is_reduction: false, is_guarded: false });
        Ok(self.builder.cell(grid, &target))
    }
}
