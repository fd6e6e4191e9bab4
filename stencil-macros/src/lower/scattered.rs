//! Grids at scattered points.

use super::subscripts::Access;
use super::writes::Change;
use super::{Lowerer, Values};
use crate::check::ir::{Cell, Position};
use crate::error::{Fallible, all, line};
use std::rc::Rc;
use stencil_compiler::Builder;
use stencil_ir::{Element, GridId, NodeId, Op, Span, Subscript, Type, Value};

impl<'a> Lowerer<'a, '_> {
    pub(super) fn interpolate(&mut self, cell: &'a Cell<'a>, position: &'a Position<'a>) -> Fallible<Values> {
        let (points, source) = (self.point_set(&position.points), cell.source);
        let (which, shift) = (self.which(position), self.displacement(position));
        let (which, shift, grid) = (which?, shift?, self.grid(&cell.grid));
        self.note_read(Access { grid, subscripts: Vec::new(), source });
        self.components(&cell.grid).try_map(&mut |&grid| {
            self.spend(8 << shift.len(), source)?;
            Ok(self.checking_points(|builder| builder.interpolate(grid, &points, which, &shift)))
        })
    }

    /// Adds each value to its grid, and gives what is added.
    pub(super) fn spread(
        &mut self,
        pairs: &[(GridId, Element)],
        position: &'a Position<'a>,
        change: Change<'a>,
    ) -> Fallible<Vec<Element>> {
        let (points, span, shift) =
            (self.point_set(&position.points), self.spread_span(position), self.displacement(position));
        let (span, shift, when) = (span?, shift?, self.is_reached());
        let added = pairs.iter().map(|&(grid, value)| {
            self.spend(8 << shift.len(), change.left)?;
            let addend = self.addend(value, change).ok_or_else(|| {
                let message = "a scattered point lies between cells, so it can only be added to";
                self.errors.advise(change.left, message, "write `+=` or `-=`")
            })?;
            let nothing = self.nodes().ty(addend.node).of(0);
            let nothing = self.nodes().constant(nothing);
            let masked = self.masked(0, addend, nothing, change.right)?;
            let addend = if self.is_guarded() { masked } else { addend };
            let (points, shift, left) = (points.clone(), shift.clone(), change.left);
            let make = move |lowerer: &mut Lowerer<'a, '_>| {
                lowerer.builder.set_line(line(left));
                lowerer.checking_points(|builder| builder.spread(span, grid, (&points, &shift), when, addend));
                Ok(addend)
            };
            self.change(grid, Rc::new(make))?;
            self.check_on_device(masked, left).map(|()| addend)
        });
        added.collect()
    }

    /// Calls `build`, and checks the points that it uses only if the host's conditions lead here.
    fn checking_points<T>(&mut self, build: impl FnOnce(&mut Builder) -> T) -> T {
        let first = self.builder.graph().requirements.len();
        let built = build(&mut self.builder);
        if self.is_guarded() {
            let [no, yes] = [false, true].map(|truth| self.nodes().constant(Value::Bool(truth)));
            let is_skipped = self.where_reached(no, yes);
            self.builder.excuse_points(first, is_skipped);
        }
        built
    }

    /// The points that are added to.
    fn spread_span(&mut self, position: &'a Position<'a>) -> Fallible<Span> {
        match (self.which(position)?, &self.region()[..]) {
            (Subscript::Along { axis: 0, offset: 0 }, &[span]) => Ok(span),
            (Subscript::At(only), []) => Ok(self.builder.span_at(only)),
            _ => {
                let name = &position.points.place;
                let help = format!("write `forall s in {name} {{ u[{name}[s]] += x; }}`");
                self.errors.refuse(position.which.source, "on the left, the point is the loop's only index", help)
            }
        }
    }

    fn which(&mut self, position: &'a Position<'a>) -> Fallible<Subscript> {
        let (which, at) = self.coordinate(&position.which)?;
        self.plain_subscript((which, at))?.ok_or_else(|| {
            self.miss_constant(which);
            let message = "a subscript of scattered points is a loop index plus a constant, or a host value";
            self.errors.advise(at, message, "make `Points` of just those that are needed")
        })
    }

    /// What is added to each coordinate.
    fn displacement(&mut self, position: &'a Position<'a>) -> Fallible<Vec<NodeId>> {
        let mut total = vec![self.nodes().constant(Value::F64(0.0)); position.points.rank];
        for (op, expr) in &position.shifts {
            let shift = self.value(expr)?;
            total = all(total.iter().zip(shift.leaves()).map(|(&sum, &part)| {
                if !self.nodes().is_uniform(part.node) {
                    let message = "the points are checked before the loop, so all must move alike";
                    return self.errors.refuse(expr.source, message, "move them by constants or host values");
                }
                let part = self.nodes().apply(Op::Cast(Type::F64), &[part]);
                Ok(self.nodes().apply(*op, &[sum, part]))
            }))?;
        }
        Ok(total.iter().map(|sum| sum.node).collect())
    }
}
