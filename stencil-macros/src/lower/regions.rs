//! `forall` and `sweep`, and the bounds of their regions.

use super::subscripts::Access;
use super::{Lowerer, Mask};
use crate::check::ir::{Expr, Forall, Grid, Range, Region};
use crate::error::{Fallible, Reported, Source, all, text};
use crate::parse::forms::Adapter;
use crate::tree::Tree;
use indexmap::IndexSet;
use stencil_ir::{Element, GridId, Op, Requirement, Span, Type};

/// The loop that is being lowered. It knows a grid by its first component.
#[derive(Default)]
pub(super) struct Loop<'a> {
    pub region: Vec<Span>,
    /// Its indices, as subscripts.
    pub indices: String,
    /// The grid that is looped over, then those known to have its shape. Empty for a box.
    pub same_shape: Vec<GridId>,
    /// The reads as they were written, for errors to point at.
    pub reads: Vec<Access<'a>>,
    pub writes: Vec<Write<'a>>,
    /// Each value that is shifted, after the shift.
    pub shifts: Vec<(Vec<Element>, Source<'a>)>,
    /// What the device is to check, each once.
    pub codes: IndexSet<Element>,
    pub is_sweep: bool,
    /// In a sweep, each shift of a `let`, with a grid that this depends on.
    pub shifted_lets: Vec<(GridId, Source<'a>)>,
}

pub(super) struct Write<'a> {
    pub access: Access<'a>,
    /// What is written to each component, or combined into it.
    pub values: Vec<Element>,
    pub is_reduction: bool,
    /// Whether it is checked only where a condition leads to it.
    pub is_guarded: bool,
}

impl<'a> Lowerer<'a, '_> {
    /// The region of the loop, which has no axes outside one.
    pub(super) fn region(&self) -> Vec<Span> {
        self.forall.as_ref().map_or(Vec::new(), |looped| looped.region.clone())
    }

    pub(super) fn extents(&mut self, grid: &Grid) -> Vec<Element> {
        let id = self.grid(grid);
        (0..grid.ty.rank).map(|axis| self.nodes().extent(id, axis)).collect()
    }

    pub(super) fn forall(&mut self, forall: &'a Forall<'a>) -> Fallible<()> {
        let mut strides = Vec::new();
        let (region, same_shape) = match &forall.region {
            Region::Interior(grid, width) => (self.interior(grid, width.as_deref())?, vec![self.grid(grid)]),
            Region::Box(ranges) => {
                let spans = ranges.iter().enumerate().map(|(axis, range)| self.span(range, axis, &mut strides));
                (all(spans)?, Vec::new())
            }
            Region::Points(points) => {
                let points = self.point_set(points);
                (vec![Span { start: self.integer(0).node, end: self.builder.point_count(&points).node }], Vec::new())
            }
        };
        let indices = (0..region.len()).map(|axis| Tree::Leaf(self.nodes().index(axis))).collect();
        self.bind(&forall.indices, Tree::list(indices));
        self.extended.clear();
        self.forall = Some(Loop {
            region,
            indices: text(forall.pattern).replace(['(', ')'], ""),
            same_shape,
            is_sweep: forall.sweep.is_some(),
            ..Loop::default()
        });
        if forall.sweep.is_some() {
            self.builder.open_sweep();
        }
        let outer = self.masks.len();
        self.masks.extend(strides);
        let body = self.block(&forall.body);
        self.masks.truncate(outer);
        if outer == 0 {
            self.made.clear();
        }
        if let Some(looped) = self.forall.as_ref().filter(|looped| looped.is_sweep) {
            self.raise_least(looped.codes.clone());
        }
        let (looped, sweep) = (self.forall.take().ok_or(Reported)?, self.builder.close_sweep());
        let checked = self.check_bounds(&looped).and(self.refuse_uses_of_targets(&looped)).and(body.map(drop));
        self.check_sweep(&looped).and(self.check_seams(&looped)).and(checked)?;
        if let Some((body, reversed)) = sweep.zip(forall.sweep) {
            self.builder.push_sweep(body, &looped.region, reversed);
        }
        Ok(())
    }

    fn interior(&mut self, grid: &Grid, width: Option<&'a Expr<'a>>) -> Fallible<Vec<Span>> {
        let at = width.map_or(&grid.place as Source, |width| width.source);
        let widths = match width {
            Some(width) => self.value(width)?,
            None => Tree::Leaf(self.integer(0)),
        };
        let extents = self.extents(grid).into_iter().enumerate();
        let spans = extents.map(|(axis, extent)| {
            let &Tree::Leaf(width) = widths.items().get(axis).unwrap_or(&widths) else { return Err(Reported) };
            let width = self.bound(width, at)?;
            let end = match self.known_integer(width) {
                Some(..0) => {
                    let help = "to go past a grid, loop over ranges";
                    return self.errors.refuse(at, "a border's width cannot be negative", help);
                }
                Some(0) => extent,
                _ => self.apply(Op::Sub, &[extent, width], at)?,
            };
            Ok(Span { start: width.node, end: end.node })
        });
        spans.collect()
    }

    /// From the first index of `range` to its last. If it leaves some out, a mask for the others joins `strides`.
    fn span(&mut self, range: &'a Range<'a>, axis: usize, strides: &mut Vec<Mask>) -> Fallible<Span> {
        let [start, end] = [&range.start, &range.end].map(|expr| {
            let bound = self.number(expr)?;
            self.bound(bound, expr.source)
        });
        let (mut start, end) = (start?, end?);
        let mut end = if range.inclusive { self.builder.span_at(end.node).end.into() } else { end };
        let (mut stride, mut is_reversed) = (self.integer(1), false);
        for adapter in &range.adapters {
            let Adapter::StepBy(step) = adapter else {
                is_reversed = !is_reversed;
                continue;
            };
            stride = self.step(step)?;
            let nodes = self.nodes();
            let length = nodes.apply(Op::Sub, &[end, start]);
            let distance = nodes.with_constant(Op::Sub, length, 1);
            let beyond = nodes.apply(Op::RemEuclid, &[distance, stride]);
            match is_reversed {
                true => start = nodes.apply(Op::Add, &[start, beyond]),
                false => end = nodes.apply(Op::Sub, &[end, beyond]),
            }
        }
        if self.known_integer(stride) != Some(1) {
            let nodes = self.nodes();
            let index = nodes.index(axis);
            let distance = nodes.apply(Op::Sub, &[index, start]);
            let rest = nodes.apply(Op::Rem, &[distance, stride]);
            strides.push(Mask { condition: nodes.with_constant(Op::Eq, rest, 0), holds: true });
        }
        Ok(Span { start: start.node, end: end.node })
    }

    fn step(&mut self, expr: &'a Expr<'a>) -> Fallible<Element> {
        let (step, problem) = (self.number(expr)?, "the step of a region must be positive");
        let (step, zero) = (self.bound(step, expr.source)?, self.integer(0));
        let condition = self.nodes().apply(Op::Lt, &[zero, step]);
        match self.known_integer(condition) {
            Some(0) => return self.errors.refuse(expr.source, problem, "to go down, sweep `(a..b).rev().step_by(n)`"),
            Some(_) => {}
            None => self.builder.require(Requirement::Holds { condition: condition.node, message: problem.into() }),
        }
        Ok(step)
    }

    fn bound(&mut self, bound: Element, at: Source) -> Fallible<Element> {
        if !self.nodes().is_uniform(bound.node) {
            let help = "read the cell with `get` first";
            return self.errors.refuse(at, "a region cannot depend on a grid's cells", help);
        }
        self.apply(Op::Cast(Type::I64), &[bound], at)
    }
}
