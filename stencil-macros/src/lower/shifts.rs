//! Values at other points: shifts, and the finite differences that are made of them.

use super::{Lowerer, Values};
use crate::check::ir::{Derivative, Expr};
use crate::error::{Fallible, Source, all};
use stencil_ir::{Element, Node, Offset, Op};

impl<'a> Lowerer<'a, '_> {
    pub(super) fn axis(&mut self, expr: &'a Expr<'a>) -> Fallible<usize> {
        let index = self.number(expr)?;
        self.axis_of(index, expr.source)
    }

    /// One or an array of them, in the order of the loop's.
    fn axes(&mut self, expr: &'a Expr<'a>) -> Fallible<Vec<usize>> {
        let mut axes = all(self.value(expr)?.leaves().into_iter().map(|&index| self.axis_of(index, expr.source)))?;
        axes.sort_unstable();
        if axes.array_windows().any(|[a, b]| a == b) {
            return self.errors.refuse(expr.source, "an axis is named twice", "list each index once");
        }
        Ok(axes)
    }

    pub(super) fn axis_of(&mut self, index: Element, at: Source) -> Fallible<usize> {
        match self.nodes()[index.node] {
            Node::Index(axis) if index.shift == Offset::ZERO => Ok(axis),
            _ => {
                self.miss_constant(index);
                self.errors.refuse(at, "expected a loop index", "an axis is named by its index, such as `i`")
            }
        }
    }

    pub(super) fn moved(&mut self, value: &'a Expr<'a>, offset: Offset, at: Source<'a>) -> Fallible<Values> {
        self.travel(offset.0.iter().map(|cells| i64::from(cells.abs())).sum(), at)?;
        let (value, uses) = self.tracing(|lowerer| lowerer.value(value))?;
        let moved = value.try_map(&mut |&element| Ok(self.nodes().shifted(element, offset)))?;
        if offset != Offset::ZERO {
            self.note_shift(&moved, uses, at);
        }
        Ok(moved)
    }

    fn travel(&mut self, cells: i64, at: Source) -> Fallible<()> {
        self.travelled += cells;
        if self.travelled > i64::from(i32::MAX / 4) {
            let message = "the shifts of this segment add up to too many cells";
            return Err(self.give_up(at, message, "pass long distances as host values"));
        }
        Ok(())
    }

    pub(super) fn derivative(&mut self, derivative: &'a Derivative<'a>, at: Source<'a>) -> Fallible<Values> {
        let axes = match &derivative.axes {
            Some(axes) => self.axes(axes)?,
            None => (0..self.region().len()).collect(),
        };
        if axes.is_empty() {
            return self.errors.refuse(at, "`laplace` needs the axes of a loop", "use it in a `forall`");
        }
        self.travel(derivative.order as i64, at)?;
        let (value, uses) = self.tracing(|lowerer| lowerer.argument(&derivative.value))?;
        let sums = value.try_map(&mut |&value| self.weighted_sum(derivative, value, &axes, at))?;
        self.note_shift(&sums, uses, at);
        Ok(sums)
    }

    /// One flat sum, in which the reuse pass finds the terms of equal weight.
    fn weighted_sum(&mut self, of: &Derivative, value: Element, axes: &[usize], at: Source) -> Fallible<Element> {
        let Derivative { difference, order, .. } = *of;
        self.spend(2 * order * axes.len(), at)?;
        let nodes = self.nodes();
        let ty = nodes.ty(value.node);
        // Along an axis on which `value` is constant the difference is zero, which rounded weights would miss.
        let axes: Vec<usize> = axes.iter().copied().filter(|&axis| nodes.varies_along(value.node, axis)).collect();
        let centre = difference.centre(order, axes.len()).filter(|_| !axes.is_empty()).map(|it| (Offset::ZERO, it));
        let along =
            |axis| difference.neighbours(order).map(move |(cells, weight)| (Offset::along(axis, cells), weight));
        let mut sum = None;
        for (offset, weight) in centre.into_iter().chain(axes.into_iter().flat_map(along)) {
            let (weight, moved) = (weight.rounded(ty), nodes.shifted(value, offset));
            let term = match weight.as_f64() {
                1.0 => moved,
                -1.0 => nodes.apply(Op::Neg, &[moved]),
                _ => {
                    let weight = nodes.constant(weight);
                    nodes.apply(Op::Mul, &[weight, moved])
                }
            };
            sum = Some(sum.map_or(term, |sum| nodes.apply(Op::Add, &[sum, term])));
        }
        let sum = sum.unwrap_or_else(|| nodes.constant(ty.of(0)));
        Ok(nodes.apply(Op::Group, &[sum]))
    }
}
