//! `forall` and `sweep` with their regions, and the `for` that is unrolled.

use super::Checker;
use super::classes::Class;
use super::ir::{For, Forall, Kind, Pattern, Range, Region};
use super::types::Ty;
use crate::error::{Fallible, Reported, all, counted};
use crate::host::Number;
use crate::parse::forms;
use crate::parse::forms::Adapter;
use crate::tree::Tree;
use std::rc::Rc;
use stencil_ir::{MAX_RANK, Type};
use syn::{Expr, ExprForLoop, ExprMethodCall, Pat};

impl<'a> Checker<'a, '_> {
    pub(super) fn any_loop(&mut self, looped: &'a ExprForLoop) -> Fallible<Kind<'a>> {
        let scope = self.locals.enter();
        let checked = match forms::grid_loop_keyword(looped) {
            Some(keyword) if self.rank.is_some() => {
                let help = "give one loop all the indices";
                self.errors.refuse(keyword, format!("a body cannot contain a `{keyword}`"), help)
            }
            Some(keyword) => self.in_language(|checker| checker.forall(looped, keyword == "sweep")),
            None => self.unrolled(looped),
        };
        self.locals.leave(scope);
        checked
    }

    fn forall(&mut self, looped: &'a ExprForLoop, is_sweep: bool) -> Fallible<Kind<'a>> {
        let names: Vec<&Pat> = match &*looped.pat {
            Pat::Tuple(tuple) => tuple.elems.iter().collect(),
            Pat::Paren(single) => vec![&single.pat],
            single => vec![single],
        };
        if !(1..=MAX_RANK).contains(&names.len()) {
            let help = "name one index for each axis of the region";
            return self.errors.refuse(&looped.pat, format!("a loop has 1 to {MAX_RANK} indices"), help);
        }
        // Without its region, what a body means is a guess.
        let region = self.region(&looped.expr)?;
        let sweep = self.directions(&looped.expr, is_sweep);
        let rank = match &region {
            Region::Interior(grid, _) => grid.ty.rank,
            Region::Box(ranges) => ranges.len(),
            Region::Points(_) => 1,
        };
        let has_generic_rank = matches!(&region, Region::Interior(grid, _) if grid.ty.has_generic_rank);
        let is_point = (rank > 1 || has_generic_rank) && matches!(*looped.pat, Pat::Ident(_) | Pat::Wild(_));
        if rank != names.len() && !is_point {
            let (axes, indices) = (counted(rank, "axis", "axes"), counted(names.len(), "index", "indices"));
            let message = format!("the region has {axes}, but the loop names {indices}");
            return self.errors.refuse(&looped.pat, message, "name one index for each axis, or `_`");
        }
        self.rank = Some(rank);
        let (reads, reduces) = (self.reads.len(), self.reduces.len());
        let body = self
            .indices(&names, is_point.then_some(rank))
            .and_then(|indices| Ok((indices, self.unit_block(&looped.body)?)));
        self.rank = None;
        self.grid_statements += 1;
        let (indices, body) = self.refuse_uses_of_totals(reads, reduces).and(body)?;
        Ok(Kind::Forall(Box::new(Forall { indices, pattern: &looped.pat, region, sweep: sweep?, body })))
    }

    /// One name may stand for a point of some `rank`.
    fn indices(&mut self, names: &[&Pat], rank: Option<usize>) -> Fallible<Pattern> {
        let mut indices = all(names.iter().enumerate().map(|(axis, pattern)| match pattern {
            Pat::Wild(_) => Ok(Tree::Leaf(None)),
            Pat::Ident(name) if self.locals.get(&name.ident).is_some_and(|earlier| earlier.axis.is_some()) => {
                self.errors.refuse(name, format!("two indices are named `{}`", name.ident), "rename one, or write `_`")
            }
            Pat::Ident(name) => {
                let ty = self.types.number(Number::Exact(Type::I64).into());
                let ty = if let Some(rank) = rank { Ty::Array(Rc::new(ty), rank) } else { ty };
                Ok(self.declare(name, Ok(ty), Some(axis)))
            }
            _ => self.errors.refuse(pattern, "expected the name of an index", "write `forall (i, j) in ..`"),
        }))?;
        Ok(if rank.is_some() { indices.remove(0) } else { Tree::list(indices) })
    }

    fn region(&mut self, region: &'a Expr) -> Fallible<Region<'a>> {
        if let Some(points) = self.points(region) {
            return Ok(Region::Points(points));
        }
        match forms::unwrapped(region) {
            Expr::Path(_) | Expr::Field(_) | Expr::Index(_) => Ok(Region::Interior(self.grid(region)?, None)),
            Expr::MethodCall(call) if call.method == "interior" && call.args.len() == 1 => self.interior(call),
            Expr::Tuple(ranges) => all(ranges.elems.iter().map(|range| self.span(range))).map(Region::Box),
            _ => Ok(Region::Box(vec![self.span(region)?])),
        }
    }

    /// Which of the ranges of a sweep's region are reversed.
    fn directions(&mut self, region: &Expr, is_sweep: bool) -> Fallible<Option<[bool; MAX_RANK]>> {
        let ranges = match forms::unwrapped(region) {
            Expr::Tuple(ranges) => ranges.elems.iter().collect(),
            single => vec![single],
        };
        let mut reversed = [false; MAX_RANK];
        for (range, reversed) in ranges.into_iter().zip(&mut reversed) {
            *reversed = forms::adapted(range).1.iter().filter(|it| matches!(it, Adapter::Rev)).count() % 2 == 1;
            if *reversed && !is_sweep {
                let message = "the points of a `forall` have no order to reverse";
                return self.errors.refuse(range, message, "remove `.rev()`, or write `sweep`");
            }
        }
        Ok(is_sweep.then_some(reversed))
    }

    fn interior(&mut self, call: &'a ExprMethodCall) -> Fallible<Region<'a>> {
        let (grid, width) = (self.grid(&call.receiver), self.hoisting(|checker| checker.expr(&call.args[0])));
        let (grid, (width, found)) = (grid?, width?);
        let integer = self.types.number(Class::WIDE_INTEGER);
        let expected = if let Ty::Array(..) = found { Ty::Array(Rc::new(integer), grid.ty.rank) } else { integer };
        self.expect(&found, &expected, width.source)?;
        Ok(Region::Interior(grid, Some(Box::new(width))))
    }

    fn span(&mut self, written: &'a Expr) -> Fallible<Range<'a>> {
        let (range, adapters) = forms::adapted(written);
        let Some(bounds) = forms::bounds(range) else {
            let help = "a region is a grid `u`, `u.interior(1)`, a range `1..n`, or a tuple of ranges";
            return self.errors.refuse(written, "expected a range with both of its ends", help);
        };
        if let Some(Adapter::StepBy(second)) = adapters.iter().filter(|it| matches!(it, Adapter::StepBy(_))).nth(1) {
            return self.errors.refuse(second, "a region's range takes one step", "multiply the two");
        }
        let (start, end) = (self.index(bounds.start), self.index(bounds.end));
        let adapters = all(adapters.into_iter().map(|adapter| adapter.try_map(|stride| self.index(stride))));
        Ok(Range { start: start?, end: end?, inclusive: bounds.inclusive, adapters: adapters? })
    }

    fn unrolled(&mut self, looped: &'a ExprForLoop) -> Fallible<Kind<'a>> {
        let ty = self.types.number(Class::WIDE_INTEGER);
        let counted = self.counted(&looped.expr, &ty);
        let counter = self.bind(&looped.pat, if counted.is_ok() { Ok(ty) } else { Err(Reported) });
        let before = self.grid_statements;
        let body = self.unit_block(&looped.body)?;
        let range = counted?;
        let repeats_grid_statements = self.grid_statements > before;
        let iterated = &looped.expr;
        Ok(Kind::For(Box::new(For { counter: counter?, range, iterated, body, repeats_grid_statements })))
    }

    fn counted(&mut self, iterated: &'a Expr, ty: &Ty) -> Fallible<Range<'a>> {
        let (range, adapters) = forms::adapted(iterated);
        let Some(bounds) = forms::bounds(range) else {
            let help = "write `for q in 0..9`, and index the array with `q`";
            return self.errors.refuse(range, "a `for` in a body goes over a constant range", help);
        };
        let (start, end) = (self.expr_of(bounds.start, ty), self.expr_of(bounds.end, ty));
        let adapters =
            all(adapters.into_iter().map(|adapter| adapter.try_map(|stride| self.expr_in(stride, Class::INDEX))));
        Ok(Range { start: start?, end: end?, inclusive: bounds.inclusive, adapters: adapters? })
    }
}
