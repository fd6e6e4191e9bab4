//! Assignments, and what may stand on their left.

use super::classes::Class;
use super::ir::{self, Assignable, Form, Kind, Operator, Part, Place};
use super::operators::overloaded_op;
use super::types::Ty;
use super::{Checked, Checker};
use crate::error::{Fallible, Reported, all, each, text};
use crate::host::{self, Known};
use crate::parse::forms;
use crate::scopes::Key;
use std::collections::{HashMap, HashSet};
use stencil_ir::Op;
use syn::{Expr, ExprAssign, ExprBinary, ExprIndex, Ident, Member};

/// Those among the `reads` that have a part in one of the `totals`.
pub fn uses_of<'p>(totals: &'p [host::Place], reads: &'p [host::Place]) -> impl Iterator<Item = &'p host::Place> {
    let mut members: HashMap<Key, HashSet<&[Member]>> = HashMap::new();
    for total in totals {
        members.entry(Key::of(&total.root)).or_default().insert(&total.members);
    }
    reads.iter().filter(move |read| {
        // One of the two is the other, or a part of it.
        let overlaps = |total: &&[Member]| total.iter().zip(&read.members).all(|(a, b)| a == b);
        members.get(&Key::of(&read.root)).is_some_and(|totals| totals.iter().any(overlaps))
    })
}

impl<'a> Checker<'a, '_> {
    pub(super) fn assignment(&mut self, assignment: &'a ExprAssign) -> Checked<'a> {
        if let Some((op, source, term)) = extreme(assignment) {
            let calls = self.host_calls.len();
            let (part, ty) = self.part(&assignment.left)?;
            // A local's `max` ignores a NaN, and a call in a subscript has to be made twice.
            if !matches!(part.whole, Assignable::Local(_)) && self.host_calls.len() == calls {
                self.require(&ty, Class::NUMBER, &assignment.left)?;
                let (value, found) = self.expr(term)?;
                self.expect(&found, &ty, term)?;
                let ty = self.types.common(&ty, &found).number().ok_or(Reported)?;
                let operator = Operator { op, form: Form::Plain, ty, source, right: term };
                return Ok((Kind::Assign(Place::One(Box::new(part), Some(operator)), Box::new(value)), Ty::unit()));
            }
        }
        let value = self.expr(&assignment.right);
        let found = value.as_ref().ok().map(|(_, ty)| ty);
        let place = self.destination(&assignment.left, found, &assignment.right)?;
        Ok((Kind::Assign(place, Box::new(value?.0)), Ty::unit()))
    }

    pub(super) fn compound_assignment(&mut self, binary: &'a ExprBinary) -> Checked<'a> {
        let calls = self.host_calls.len();
        let (part, is_repeatable) = (self.part(&binary.left), self.host_calls.len() == calls);
        let value = self.expr(&binary.right);
        let ((part, left), (value, right)) = (part?, value?);
        if let Some(op) = overloaded_op(binary, &left, &right) {
            if !is_repeatable || matches!(part.whole, Assignable::Total(_)) {
                let message = format!("here `{}` cannot be a point function", text(&binary.op));
                return self.errors.refuse(&binary.op, message, "apply it to each field");
            }
            let old = self.expr(&binary.left)?;
            let (kind, ty) = self.overloaded(op, vec![old, (value, right)], &binary.op)?;
            self.expect(&ty, &left, &binary.right)?;
            let new = ir::Expr { kind, source: &binary.right };
            return Ok((Kind::Assign(Place::One(Box::new(part), None), Box::new(new)), Ty::unit()));
        }
        let (operator, result) = self.operation(binary, &left, &right)?;
        if !matches!(operator.op, Op::Add | Op::Sub) {
            self.refuse_total(&part)?;
        }
        self.expect(&result, &left, &binary.right)?;
        Ok((Kind::Assign(Place::One(Box::new(part), Some(operator)), Box::new(value)), Ty::unit()))
    }

    /// Refuses a variable of the host on the left of what is no reduction.
    fn refuse_total(&mut self, part: &Part) -> Fallible<()> {
        let Assignable::Total(_) = part.whole else { return Ok(()) };
        // Its other uses in the body are then no second mistake.
        self.reduces.pop();
        let name = text(part.source);
        let help = format!("write `{name} += x`, `{name} = {name}.max(x)` or `{name} = {name}.min(x)`");
        self.errors.refuse(part.source, format!("`{name}` is the host's, so a body can only reduce to it"), help)
    }

    /// Refuses the uses of a variable in a body that reduces to it. The body's entries begin at these positions.
    pub(super) fn refuse_uses_of_totals(&mut self, reads: usize, reduces: usize) -> Fallible<()> {
        let uses = uses_of(&self.reduces[reduces..], &self.reads[reads..]);
        let help = "its total is known only after the loop; for its old value, copy it before the loop";
        let message = |name| format!("this loop reduces to `{name}`, so it cannot also use it");
        each(uses.map(|name| self.errors.refuse(name, message(name), help)))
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
                let (part, expected) = self.part(left)?;
                self.refuse_total(&part)?;
                self.expect(found.ok_or(Reported)?, &expected, value).map(|()| Place::One(Box::new(part), None))
            }
        }
    }

    fn part(&mut self, left: &'a Expr) -> Fallible<(Part<'a>, Ty)> {
        self.refuse_attributes(forms::statement_attributes(left))?;
        let (whole, ty) = match (forms::unwrapped(left), forms::name(left)) {
            _ if self.is_grid(left) => self.written_cell(left)?,
            _ if let Some(Known { place, ty, .. }) = self.place(left).filter(|_| self.rank.is_some()) => {
                let (numbers, ty) = self.capture(&place, &ty)?;
                self.require_writable(left)?;
                self.reduces.push(place);
                (Assignable::Total(numbers), ty)
            }
            (_, Some(name)) => self.variable(name)?,
            (Expr::Index(index), _) if self.is_cell(index) => self.written_cell(left)?,
            (Expr::Index(index), _) => return self.element(index),
            (Expr::Field(field), _) => {
                let (mut part, ty) = self.part(&field.base)?;
                let (position, ty) = self.member(&ty, &field.member)?;
                part.path.push(position);
                return Ok((Part { source: left, ..part }, ty));
            }
            (Expr::Unary(unary), _) if matches!(unary.op, syn::UnOp::Deref(_)) => return self.part(&unary.expr),
            _ => {
                let help = "put a name on the left, as in `u[i, j] = ..` or `x = ..`";
                return self.errors.refuse(left, "a body assigns to grids, and to `let mut` variables", help);
            }
        };
        Ok((Part { whole, path: Vec::new(), source: left }, ty))
    }

    fn written_cell(&mut self, left: &'a Expr) -> Fallible<(Assignable<'a>, Ty)> {
        let (cell, ty) = self.cell(left)?;
        self.require_writable(if let Expr::Index(index) = forms::unwrapped(left) { &index.expr } else { left })?;
        self.grid_statements += usize::from(self.rank.is_none());
        Ok((Assignable::Cell(cell), ty))
    }

    fn element(&mut self, index: &'a ExprIndex) -> Fallible<(Part<'a>, Ty)> {
        match self.part(&index.expr)? {
            (mut part, Ty::Array(element, _)) if !forms::has_subscript_list(index) => {
                part.path.push(self.index(&index.index)?);
                Ok((Part { source: index, ..part }, (*element).clone()))
            }
            _ => self.errors.refuse(
                index,
                "only grids and arrays take subscripts on the left",
                "an array takes one subscript in each pair of brackets; to change a neighbour, assign to a grid",
            ),
        }
    }

    fn variable(&mut self, name: &Ident) -> Fallible<(Assignable<'a>, Ty)> {
        match (self.locals.get(name).cloned(), self.scope.values.get(name)) {
            (Some(local), _) if local.in_forall != self.rank.is_some() => {
                let message = format!("`{name}` is reduced to, and starts anew in each step");
                self.errors.refuse(name, message, "declare it before the loop")
            }
            (Some(local), _) if local.mutable => Ok((Assignable::Local(local.id), local.ty?)),
            (Some(local), _) if local.axis.is_some() => {
                let help = format!("copy it, as in `let mut k = {name};`");
                self.errors.refuse(name, "cannot assign to a loop index", help)
            }
            (Some(_), _) => {
                let message = format!("cannot assign to `{name}`, which is not mutable");
                self.errors.refuse(name, message, format!("declare it with `let mut {name}`"))
            }
            (None, Some(_)) => {
                self.errors.refuse(name, format!("cannot assign to `{name}` here"), "assign to a grid or a `let mut`")
            }
            (None, None) => Err(self.refuse_unknown(name, "value")),
        }
    }
}

/// The operation, its name and the term of `x = x.max(term)`, or the like with `min`.
fn extreme(assignment: &ExprAssign) -> Option<(Op, &Ident, &Expr)> {
    let Expr::MethodCall(call) = forms::unwrapped(&assignment.right) else { return None };
    let (_, op) = [("max", Op::Max), ("min", Op::Min)].into_iter().find(|(name, _)| call.method == name)?;
    let argument = call.args.first().filter(|_| call.args.len() == 1)?;
    let orders = [(&*call.receiver, argument), (argument, &*call.receiver)];
    let (_, term) = orders.into_iter().find(|(target, _)| referent(target) == referent(&assignment.left))?;
    Some((op, &call.method, term))
}

/// A reference is dereferenced on the left, and need not be as a receiver.
fn referent(expr: &Expr) -> Key {
    Key::of(forms::dereferenced(expr))
}
