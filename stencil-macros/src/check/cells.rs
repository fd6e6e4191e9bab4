//! The cells of grids, and the positions between them.

use super::classes::Class;
use super::ir::{self, Cell, Grid, Kind, Location, Position};
use super::types::Ty;
use super::{Checked, Checker};
use crate::error::{Fallible, Reported, Source, all, counted};
use crate::host::{HostType, Known};
use crate::parse::forms;
use std::rc::Rc;
use stencil_ir::Op;
use syn::{BinOp, Expr, ExprBinary, ExprIndex};

impl<'a> Checker<'a, '_> {
    /// Whether the brackets give a point of a grid. In `f[q]`, where `f` holds arrays and has more
    /// than one axis, they give a component of the loop's cell.
    pub(super) fn is_cell(&self, index: &ExprIndex) -> bool {
        let Some(Known { ty, .. }) = self.place(&index.expr).filter(|_| self.is_grid(&index.expr)) else {
            return false;
        };
        let has_components =
            matches!(ty.referent(), HostType::Grid(ty) if ty.rank > 1 && matches!(*ty.cell, HostType::Array(..)));
        !has_components
            || self.rank.is_none()
            || forms::has_subscript_list(index)
            || self.is_moved_index(&index.index)
            || self.has_point(&index.index)
            || self.position_parts(&index.index).is_some()
    }

    pub(super) fn read(&mut self, cell: &'a Expr) -> Checked<'a> {
        self.cell(cell).map(|(cell, ty)| (Kind::Read(Box::new(cell)), ty))
    }

    /// The cell `u[i, j]`, or that of the loop's point for a bare `u`.
    pub(super) fn cell(&mut self, source: &'a Expr) -> Fallible<(Cell<'a>, Ty)> {
        let (grid, subscripts) = match forms::unwrapped(source) {
            Expr::Index(index) => (self.grid(&index.expr), Some(forms::subscripts(index))),
            _ => (self.grid(source), None),
        };
        let location = match subscripts.as_deref() {
            None => Ok(Location::Bare),
            Some(&[only]) if self.position_parts(only).is_some() => self.position(only).map(Location::Scattered),
            Some(&[only]) if self.has_point(only) => self.point(only, grid.clone()?.ty.rank),
            Some(list) => all(list.iter().map(|subscript| self.subscript(subscript))).map(Location::Subscripts),
        };
        let (grid, location) = (grid?, location?);
        self.check_location(&grid, &location, source)?;
        let ty = self.types.import(&grid.ty.cell).ok_or(Reported)?;
        if matches!(location, Location::Scattered(_)) && !grid.ty.scalar.is_float() {
            let message = format!("`{}` holds integers, which have no values between cells", grid.place);
            return self.errors.refuse(source, message, "use a grid of floats");
        }
        Ok((Cell { grid, location, source }, ty))
    }

    fn check_location(&mut self, grid: &Grid, location: &Location, at: Source) -> Fallible<()> {
        let mut help = "give one subscript for each axis";
        let but = match (location, self.rank) {
            (Location::Subscripts(given), _) if given.len() != grid.ty.rank => {
                format!("is given {}", counted(given.len(), "subscript", "subscripts"))
            }
            (Location::Scattered(position), _) if position.points.rank != grid.ty.rank => {
                help = "give the points one coordinate for each axis";
                format!(
                    "`{}` has {}",
                    position.points.place,
                    counted(position.points.rank, "coordinate", "coordinates")
                )
            }
            (Location::Bare, Some(rank)) if rank != grid.ty.rank => format!("the loop has {rank}"),
            (Location::Bare, None) => {
                return self.errors.refuse(at, "outside a `forall`, a grid needs subscripts", help);
            }
            _ => return Ok(()),
        };
        let axes = counted(grid.ty.rank, "axis", "axes");
        self.errors.refuse(at, format!("`{}` has {axes}, but {but}", grid.place), help)
    }

    /// Whether `expr` is a local array, or arithmetic on one.
    fn has_point(&self, expr: &Expr) -> bool {
        match forms::unwrapped(expr) {
            Expr::Binary(binary) => self.has_point(&binary.left) || self.has_point(&binary.right),
            other => forms::name(other)
                .and_then(|name| self.locals.get(name))
                .is_some_and(|it| matches!(it.ty, Ok(Ty::Array(..)))),
        }
    }

    fn point(&mut self, expr: &'a Expr, rank: usize) -> Fallible<Location<'a>> {
        let (outer, index) = (std::mem::replace(&mut self.rounds_down, true), self.types.number(Class::WIDE_INTEGER));
        let point = self.in_language(|checker| checker.expr_of(expr, &Ty::Array(Rc::new(index), rank)));
        self.rounds_down = outer;
        point.map(|point| Location::Point(Box::new(point)))
    }

    fn subscript(&mut self, expr: &'a Expr) -> Fallible<ir::Expr<'a>> {
        self.integer(expr, true)
    }

    /// `points[which]`, and the sums and differences around it from the outside in.
    fn position_parts<'e>(&self, mut expr: &'e Expr) -> Option<(&'e ExprIndex, Vec<&'e ExprBinary>)> {
        let mut shifts = Vec::new();
        loop {
            match forms::unwrapped(expr) {
                Expr::Binary(sum @ ExprBinary { op: BinOp::Add(_) | BinOp::Sub(_), .. }) => {
                    shifts.push(sum);
                    expr = &sum.left;
                }
                Expr::Index(point) => {
                    let ty = self.place(&point.expr)?.ty;
                    return matches!(ty.referent(), HostType::Points(_)).then_some((point, shifts));
                }
                _ => return None,
            }
        }
    }

    fn position(&mut self, expr: &'a Expr) -> Fallible<Box<Position<'a>>> {
        let (point, sums) = self.position_parts(expr).ok_or(Reported)?;
        let points = self.points(&point.expr).ok_or(Reported)?;
        let which = match forms::subscripts(point)[..] {
            [which] => self.subscript(which),
            _ => {
                let help = "write `u[points[s]]`, where `s` says which point";
                self.errors.refuse(point, "scattered points take one subscript", help)
            }
        };
        let shifts = all(sums.into_iter().rev().map(|sum| {
            let expected = Ty::Array(Rc::new(self.types.number(Class::FLOAT)), points.rank);
            let op = if matches!(sum.op, BinOp::Add(_)) { Op::Add } else { Op::Sub };
            self.expr_of(&sum.right, &expected).map(|shift| (op, shift))
        }));
        Ok(Box::new(Position { points, which: which?, shifts: shifts? }))
    }

    /// Whether `expr` is a sum that has a loop index as a term.
    pub(super) fn is_moved_index(&self, mut expr: &Expr) -> bool {
        while let Expr::Binary(ExprBinary { left, op: BinOp::Add(_) | BinOp::Sub(_), right, .. }) =
            forms::unwrapped(expr)
        {
            if self.is_moved_index(right) {
                return true;
            }
            expr = left;
        }
        forms::name(expr).and_then(|name| self.locals.get(name)).is_some_and(|local| local.axis.is_some())
    }
}
