//! Blocks, `let`, `if` and `return`.

use super::classes::Class;
use super::ir::{Block, Kind, Pattern, Statement};
use super::types::Ty;
use super::{Checked, Checker};
use crate::error::{Fallible, Reported, Source, all};
use crate::parse::attributes;
use syn::{Attribute, ExprIf, ExprReturn, Pat, Stmt};

impl<'a> Checker<'a, '_> {
    pub(super) fn block(&mut self, block: &'a syn::Block) -> Fallible<(Block<'a>, Ty)> {
        let (statements, value) = match block.stmts.split_last() {
            Some((Stmt::Expr(value, None), statements)) => (statements, Some(value)),
            _ => (&block.stmts[..], None),
        };
        let scope = self.locals.enter();
        let mut ty = Ty::unit();
        let statements = all(statements.iter().map(|statement| self.statement(statement, &mut ty)));
        let value = value.map(|value| self.branch(value)).transpose();
        self.locals.leave(scope);
        let (value, ty) = value?.map_or((None, ty), |(value, ty)| (Some(Box::new(value)), ty));
        Ok((Block { statements: statements?, value }, ty))
    }

    /// A block that gives no value.
    pub(super) fn unit_block(&mut self, block: &'a syn::Block) -> Fallible<Block<'a>> {
        let (checked, ty) = self.block(block)?;
        if let Some(value) = &checked.value {
            self.expect(&ty, &Ty::unit(), value.source)?;
        }
        Ok(checked)
    }

    /// One that always returns gives its type to the `block`.
    fn statement(&mut self, statement: &'a Stmt, block: &mut Ty) -> Fallible<Statement<'a>> {
        match statement {
            Stmt::Local(local) => self.declaration(local),
            Stmt::Expr(expr, _) => {
                let (expr, ty) = self.branch(expr)?;
                if let Ty::Never = ty {
                    *block = ty;
                }
                Ok(Statement::Expr(expr))
            }
            Stmt::Item(item) => self.errors.refuse(item, "a body cannot contain an item", "move it out of the loop"),
            Stmt::Macro(call) => {
                let help = "call it in host code; a body has only `assert!`, `assert_eq!` and `assert_ne!`";
                self.errors.refuse(&call.mac, "a body cannot contain this macro", help)
            }
        }
    }

    /// Refuses attributes that would be ignored.
    pub(super) fn refuse_attributes(&mut self, attributes: &[Attribute]) -> Fallible<()> {
        let Some(attribute) = attributes.iter().find(|it| !attributes::is_inert(it)) else { return Ok(()) };
        let message = "this attribute cannot stand on a grid statement, in a body or on a point function";
        self.errors.refuse(attribute, message, "put it on the program, or on a block of host code")
    }

    fn declaration(&mut self, local: &'a syn::Local) -> Fallible<Statement<'a>> {
        let value = self.refuse_attributes(&local.attrs).and_then(|()| match &local.init {
            Some(init) if init.diverge.is_none() => self.expr(&init.expr),
            _ => {
                let help = "give it a value; `if` and `else` can choose one";
                self.errors.refuse(local, "a `let` in a body has the form `let name = value;`", help)
            }
        });
        let typed = value.as_ref().map(|(value, ty)| (ty, value.source)).map_err(|_| Reported);
        Ok(Statement::Let(self.bind_typed(&local.pat, typed)?, value?.0))
    }

    /// Declares the names of a pattern that may state a type, for a value of some type and source.
    pub(super) fn bind_typed(&mut self, pattern: &Pat, value: Fallible<(&Ty, Source)>) -> Fallible<Pattern> {
        let Pat::Type(typed) = pattern else { return self.bind(pattern, value.map(|(ty, _)| ty.clone())) };
        let expected = self.annotation(&typed.ty);
        let pattern = self.bind(&typed.pat, expected.clone());
        let (found, source) = value?;
        self.expect(found, &expected?, source).and(pattern)
    }

    pub(super) fn leave(&mut self, jump: &'a ExprReturn) -> Checked<'a> {
        let Some(expected) = self.result.clone() else {
            let message = "`return` cannot leave a `forall`, a `sweep` or a closure";
            return self.errors.refuse(jump, message, "use `if` and `else`, or move the work to a `#[point]` function");
        };
        let Some(value) = &jump.expr else {
            return self.errors.refuse(jump, "a point function must return a value", "write it after `return`");
        };
        Ok((Kind::Return(Box::new(self.expr_of(value, &expected)?)), Ty::Never))
    }

    pub(super) fn choice(&mut self, choice: &'a ExprIf) -> Checked<'a> {
        let condition = self.expr_in(&choice.cond, Class::BOOL).map(Box::new);
        let Some((_, otherwise)) = &choice.else_branch else {
            let then = self.unit_block(&choice.then_branch)?;
            return Ok((Kind::If { condition: condition?, then, otherwise: None }, Ty::unit()));
        };
        let (then, otherwise) = (self.block(&choice.then_branch), self.branch(otherwise));
        let ((then, ty), (otherwise, found)) = (then?, otherwise?);
        self.expect(&found, &ty, otherwise.source)?;
        let ty = self.types.common(&ty, &found);
        Ok((Kind::If { condition: condition?, then, otherwise: Some(Box::new(otherwise)) }, ty))
    }
}
