//! Blocks, assignments and inlining.

use super::writes::Change;
use super::{Frame, Lowerer};
use crate::check::Var;
use crate::check::ir::{Assignable, Block, Expr, LocalId, Operator, Part, Pattern, Place, Statement};
use crate::error::{Fallible, Reported, Source, all};
use crate::tree::Tree;
use stencil_ir::{Element, Op};

impl<'a> Lowerer<'a, '_> {
    pub(super) fn block(&mut self, block: &'a Block<'a>) -> Fallible<Tree<Element>> {
        let statements = all(block.statements.iter().map(|statement| match statement {
            Statement::Let(pattern, value) => self.declare(pattern, value),
            Statement::Expr(expr) => self.value(expr).map(drop),
        }));
        let value = block.value.as_ref().map_or(Ok(Tree::unit()), |value| self.value(value));
        statements.and(value)
    }

    fn declare(&mut self, pattern: &Pattern, expr: &'a Expr<'a>) -> Fallible<()> {
        let (value, uses) = self.tracing(|lowerer| lowerer.argument(expr))?;
        self.bind_using(pattern, value, &uses.named());
        Ok(())
    }

    pub(super) fn argument(&mut self, expr: &'a Expr<'a>) -> Fallible<Tree<Element>> {
        let value = self.value(expr)?;
        self.grouped(&value, expr.source)
    }

    pub(super) fn inline(
        &mut self,
        function: usize,
        generics: &[Var],
        arguments: &'a [Expr<'a>],
        at: Source,
    ) -> Fallible<Tree<Element>> {
        let arguments = all(arguments.iter().map(|argument| self.tracing(|lowerer| lowerer.argument(argument))))?;
        let Some(Ok(body)) = self.functions.get(function) else { return Err(Reported) };
        if self.calls.contains(&function) {
            return Err(self.errors.advise(
                at,
                "a point function cannot be recursive",
                "use `for` over a constant range",
            ));
        }
        self.spend(body.local_count, at)?;
        let generics = generics.iter().map(|&generic| self.frame.scalar(generic)).collect();
        let caller = std::mem::replace(&mut self.frame, Frame::of(body, generics));
        self.calls.push(function);
        for (parameter, (argument, uses)) in body.parameters.iter().zip(arguments) {
            self.bind_using(parameter, argument, &uses);
        }
        let result = self.block(&body.block);
        self.calls.pop();
        self.frame = caller;
        result
    }

    pub(super) fn assignment(
        &mut self,
        place: &'a Place<'a>,
        operator: Option<Operator<'a>>,
        expr: &'a Expr<'a>,
    ) -> Fallible<()> {
        let store = |lowerer: &mut Self| {
            lowerer.value(expr).and_then(|value| lowerer.store(place, operator, value, expr.source))
        };
        self.tracing(store).map(drop)
    }

    fn store(
        &mut self,
        place: &'a Place<'a>,
        operator: Option<Operator<'a>>,
        value: Tree<Element>,
        at: Source<'a>,
    ) -> Fallible<()> {
        match place {
            Place::Ignored => Ok(()),
            Place::List(parts) => {
                all(parts.iter().zip(value.items()).map(|(part, item)| self.store(part, None, item.clone(), at)))
                    .map(drop)
            }
            Place::One(Part { whole, path, source }) => {
                let change = Change { path, operator, value: &value, left: *source, right: at };
                match whole {
                    Assignable::Cell(cell) => self.write(cell, change),
                    Assignable::Total(numbers) => self.reduce_to_host(numbers, change),
                    Assignable::Local(local) => self.update_local(*local, change),
                }
            }
        }
    }

    fn update_local(&mut self, local: LocalId, change: Change<'a, '_>) -> Fallible<()> {
        let slot = self.frame.locals[local.0].clone().ok_or(Reported)?;
        let (masks, (path, old)) = (slot.masks, self.component_at(slot.value, change.path)?);
        let new = self.updated(&old, change.operator, change.value, change.right)?;
        let new = new.try_zip(&old, &mut |&new, &old| self.masked(masks, new, old, change.right))?;
        let slot = self.frame.locals[local.0].as_mut().ok_or(Reported)?;
        slot.uses.add(&self.uses.clone().named());
        *slot.value.at_mut(&path).ok_or(Reported)? = new;
        Ok(())
    }

    /// What a local holds after an assignment. Successive `+=` and `-=` form one sum.
    fn updated(
        &mut self,
        old: &Tree<Element>,
        operator: Option<Operator>,
        value: &Tree<Element>,
        at: Source,
    ) -> Fallible<Tree<Element>> {
        match operator {
            None => self.grouped(value, at),
            Some(operator) if matches!(operator.op, Op::Add | Op::Sub) => self.operate(old, operator, value, at),
            Some(operator) => {
                let old = self.grouped(old, at)?;
                let new = self.operate(&old, operator, value, at)?;
                self.grouped(&new, at)
            }
        }
    }
}
