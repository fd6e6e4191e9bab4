//! Assignments, and what may stand on their left.

use super::Checker;
use super::ir::{Kind, Place};
use super::types::Ty;
use crate::error::{Fallible, Reported, all};
use crate::host::HostType;
use crate::parse::forms;
use syn::{Expr, ExprAssign, ExprBinary, ExprIndex, Ident};

impl<'a> Checker<'a, '_> {
    pub(super) fn assignment(&mut self, assignment: &'a ExprAssign) -> Fallible<(Kind<'a>, Ty)> {
        let value = self.expr(&assignment.right);
        let found = value.as_ref().ok().map(|(_, ty)| ty);
        let place = self.destination(&assignment.left, found, &assignment.right)?;
        Ok((Kind::Assign { place, operator: None, value: Box::new(value?.0) }, Ty::unit()))
    }

    pub(super) fn compound_assignment(&mut self, binary: &'a ExprBinary) -> Fallible<(Kind<'a>, Ty)> {
        let (place, value) = (self.place(&binary.left), self.expr(&binary.right));
        let ((place, left), (value, right)) = (place?, value?);
        let (operator, result) = self.operation(binary, &left, &right)?;
        self.expect(&result, &left, &binary.right)?;
        Ok((Kind::Assign { place, operator: Some(operator), value: Box::new(value) }, Ty::unit()))
    }

    /// The left of an `=`, which may take a value of type `found` apart.
    fn destination(&mut self, left: &'a Expr, found: Option<&Ty>, value: &Expr) -> Fallible<Place<'a>> {
        self.refuse_attributes(forms::statement_attributes(left))?;
        match forms::unwrapped(left) {
            Expr::Infer(_) => Ok(Place::Ignored),
            Expr::Tuple(syn::ExprTuple { elems, .. }) | Expr::Array(syn::ExprArray { elems, .. }) => {
                let types = found.map(|ty| self.parts(ty, elems.len(), left)).transpose()?;
                let parts = elems.iter().enumerate().map(|(position, part)| {
                    self.destination(part, types.as_ref().map(|types| &types[position]), value)
                });
                all(parts).map(Place::List)
            }
            _ => {
                let (place, expected) = self.place(left)?;
                self.expect(found.ok_or(Reported)?, &expected, value).map(|()| place)
            }
        }
    }

    fn place(&mut self, left: &'a Expr) -> Fallible<(Place<'a>, Ty)> {
        self.refuse_attributes(forms::statement_attributes(left))?;
        match (forms::unwrapped(left), forms::name(left)) {
            _ if self.is_grid(left) => self.written_cell(left, None, left),
            (_, Some(name)) => self.variable(name),
            (Expr::Index(index), _) if self.is_grid(&index.expr) => {
                self.written_cell(&index.expr, Some(forms::subscripts(index)), left)
            }
            (Expr::Index(index), _) => self.element(index),
            (Expr::Field(field), _) => {
                let (Place::Local(local, mut path), ty) = self.place(&field.base)? else {
                    return Err(self.errors.report(field, "a cell has no fields"));
                };
                let (position, ty) = self.member(&ty, &field.member)?;
                path.push(position);
                Ok((Place::Local(local, path), ty))
            }
            (Expr::Unary(unary), _) if matches!(unary.op, syn::UnOp::Deref(_)) => self.place(&unary.expr),
            _ => Err(self.errors.report(left, "a body assigns to grids, and to its own `let mut` variables")),
        }
    }

    fn written_cell(
        &mut self,
        name: &'a Expr,
        subscripts: Option<Vec<&'a Expr>>,
        left: &'a Expr,
    ) -> Fallible<(Place<'a>, Ty)> {
        let (cell, ty) = self.cell(name, subscripts, left)?;
        self.require_writable(&cell.grid)?;
        self.grid_statements += usize::from(self.rank.is_none());
        Ok((Place::Cell(cell), ty))
    }

    fn element(&mut self, index: &'a ExprIndex) -> Fallible<(Place<'a>, Ty)> {
        match self.place(&index.expr)? {
            (Place::Local(local, mut path), Ty::Array(element, _)) if !forms::has_subscript_list(index) => {
                path.push(self.index(&index.index)?);
                Ok((Place::Local(local, path), (*element).clone()))
            }
            _ => Err(self.errors.report(index, "only grids and arrays take subscripts on the left")),
        }
    }

    fn variable(&mut self, name: &Ident) -> Fallible<(Place<'a>, Ty)> {
        match self.locals.get(name).cloned() {
            Some(local) if local.in_forall != self.rank.is_some() => Err(self.refuse_reduction(name)),
            Some(local) if local.mutable => Ok((Place::Local(local.id, Vec::new()), local.ty?)),
            Some(local) if local.axis.is_some() => Err(self.errors.report(name, "cannot assign to a loop index")),
            Some(_) => {
                let message = format!("cannot assign to `{name}`, which is not mutable");
                Err(self.errors.advise(name, message, format!("declare it with `let mut {name}`")))
            }
            None if self.scope.values.get(name).is_none() => {
                Err(self.errors.report(name, format!("cannot find value `{name}` in this scope")))
            }
            None => match self.scope.type_of_name(name).referent() {
                HostType::Unknown => Err(self.refuse_host(name, &HostType::Unknown)),
                _ => Err(self.refuse_reduction(name)),
            },
        }
    }

    fn refuse_reduction(&mut self, name: &Ident) -> Reported {
        let message = format!("cannot assign to `{name}`, which is the host's: reductions are not supported yet");
        self.errors.advise(name, message, "write the terms to a grid, and read it with `to_vec`")
    }
}
