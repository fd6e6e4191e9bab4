//! Blocks, assignments and inlining.

use super::writes::Change;
use super::{Frame, Lowerer, Values};
use crate::check::Var;
use crate::check::ir::{Assignable, Block, Expr, LocalId, Pattern, Place, Statement};
use crate::error::{Fallible, Reported, Source, all, each};
use crate::tree::Tree;
use stencil_ir::Op;

impl<'a> Lowerer<'a, '_> {
    pub(super) fn block(&mut self, block: &'a Block<'a>) -> Fallible<Values> {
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

    pub(super) fn argument(&mut self, expr: &'a Expr<'a>) -> Fallible<Values> {
        let value = self.value(expr)?;
        self.grouped(&value, expr.source)
    }

    pub(super) fn inline(
        &mut self,
        function: usize,
        generics: &[Var],
        arguments: &'a [Expr<'a>],
        at: Source,
    ) -> Fallible<Values> {
        let arguments = all(arguments.iter().map(|argument| self.tracing(|lowerer| lowerer.argument(argument))))?;
        let Some(Ok(body)) = self.functions.get(function) else { return Err(Reported) };
        if self.calls.contains(&function) {
            let help = "use `for` over a constant range";
            return self.errors.refuse(at, "a point function cannot be recursive", help);
        }
        self.spend(body.local_count, at)?;
        let generics = generics.iter().map(|&generic| self.frame.scalar(generic)).collect();
        let caller = std::mem::replace(&mut self.frame, Frame { masks: self.masks.len(), ..Frame::of(body, generics) });
        self.calls.push(function);
        for (parameter, (argument, uses)) in body.parameters.iter().zip(arguments) {
            self.bind_using(parameter, argument, &uses);
        }
        let result = self.returned(&body.block, at);
        self.calls.pop();
        self.frame = caller;
        result
    }

    pub(super) fn assignment(&mut self, place: &'a Place<'a>, expr: &'a Expr<'a>) -> Fallible<()> {
        let store = |lowerer: &mut Self| lowerer.value(expr).and_then(|it| lowerer.store(place, &it, expr.source));
        self.tracing(store).map(drop)
    }

    fn store(&mut self, place: &'a Place<'a>, value: &Values, at: Source<'a>) -> Fallible<()> {
        match place {
            Place::Ignored => Ok(()),
            Place::List(parts) => each(parts.iter().zip(value.items()).map(|(part, item)| self.store(part, item, at))),
            Place::One(part, operator) => {
                let change = Change { path: &part.path, operator: *operator, left: part.source, right: at };
                match &part.whole {
                    Assignable::Cell(cell) => self.write(cell, value, change),
                    Assignable::Total(numbers) => self.reduce_to_host(numbers, value, change),
                    Assignable::Local(local) => self.update_local(*local, value, change),
                }
            }
        }
    }

    fn update_local(&mut self, local: LocalId, value: &Values, change: Change<'a>) -> Fallible<()> {
        let slot = self.frame.locals[local.0].clone().ok_or(Reported)?;
        let (masks, (path, old)) = (slot.masks, self.component_at(slot.value, change.path)?);
        let new = self.updated(&old, value, change)?;
        let new = new.try_zip(&old, &mut |&new, &old| self.masked(masks, new, old, change.right))?;
        let slot = self.frame.locals[local.0].as_mut().ok_or(Reported)?;
        slot.uses.add(&self.uses.clone().named());
        *slot.value.at_mut(&path).ok_or(Reported)? = new;
        Ok(())
    }

    /// What a local holds after an assignment. Successive `+=` and `-=` form one sum.
    fn updated(&mut self, old: &Values, value: &Values, change: Change) -> Fallible<Values> {
        match change.operator {
            None => self.grouped(value, change.right),
            Some(operator) if matches!(operator.op, Op::Add | Op::Sub) => self.operate(old, operator, value),
            Some(operator) => {
                let old = self.grouped(old, change.right)?;
                let new = self.operate(&old, operator, value)?;
                self.grouped(&new, change.right)
            }
        }
    }
}
