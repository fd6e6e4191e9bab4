//! Blocks, `let` and `if`.

use super::ir::{Block, Kind, LocalId, Pattern, Statement};
use super::types::{Class, Ty};
use super::{Checked, Checker, Local};
use crate::error::{Fallible, Reported, Source, all};
use crate::parse::attributes;
use crate::tree::Tree;
use syn::{Attribute, ExprIf, Pat, PatIdent, Stmt};

impl<'a> Checker<'a, '_> {
    pub(super) fn block(&mut self, block: &'a syn::Block) -> Fallible<(Block<'a>, Ty)> {
        let (statements, value) = match block.stmts.split_last() {
            Some((Stmt::Expr(value, None), statements)) => (statements, Some(value)),
            _ => (&block.stmts[..], None),
        };
        let scope = self.locals.enter();
        let statements = all(statements.iter().map(|statement| self.statement(statement)));
        let value = value.map(|value| self.expr(value)).transpose();
        self.locals.leave(scope);
        let (value, ty) = value?.map_or((None, Ty::unit()), |(value, ty)| (Some(Box::new(value)), ty));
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

    fn statement(&mut self, statement: &'a Stmt) -> Fallible<Statement<'a>> {
        match statement {
            Stmt::Local(local) => self.declaration(local),
            Stmt::Expr(expr, _) => Ok(Statement::Expr(self.expr(expr)?.0)),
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
        let Pat::Type(typed) = &local.pat else {
            let pattern = self.bind(&local.pat, value.as_ref().map(|(_, ty)| ty.clone()).map_err(|_| Reported));
            return Ok(Statement::Let(pattern?, value?.0));
        };
        let expected = self.annotation(&typed.ty);
        let pattern = self.bind(&typed.pat, expected.clone());
        let (value, found) = value?;
        self.expect(&found, &expected?, value.source)?;
        Ok(Statement::Let(pattern?, value))
    }

    /// Declares a pattern's names; also after a mistake, so that their uses raise no other.
    pub(super) fn bind(&mut self, pattern: &Pat, ty: Fallible<Ty>) -> Fallible<Pattern> {
        match pattern {
            Pat::Wild(_) => Ok(Tree::Leaf(None)),
            Pat::Paren(inner) => self.bind(&inner.pat, ty),
            Pat::Ident(name @ PatIdent { by_ref: None, subpat: None, .. }) => Ok(self.declare(name, ty, None)),
            Pat::Tuple(syn::PatTuple { elems, .. }) | Pat::Slice(syn::PatSlice { elems, .. }) => {
                let types = ty.and_then(|ty| self.parts(&ty, elems.len(), pattern));
                let part_type = |position: usize| Ok(types.as_ref().map_err(|_| Reported)?[position].clone());
                let parts = all(elems.iter().enumerate().map(|(position, part)| self.bind(part, part_type(position))));
                types.and(parts).map(Tree::list)
            }
            _ => {
                let help = "bind the whole value to a name";
                self.errors.refuse(pattern, "a body's patterns are names, `_`, tuples and arrays", help)
            }
        }
    }

    pub(super) fn declare(&mut self, name: &PatIdent, ty: Fallible<Ty>, axis: Option<usize>) -> Pattern {
        let id = LocalId(self.local_count);
        self.local_count += 1;
        let mutable = name.mutability.is_some() && axis.is_none();
        self.locals.declare_variable(&name.ident, Local { id, ty, mutable, axis, in_forall: self.rank.is_some() });
        Tree::Leaf(Some(id))
    }

    /// The types of the `count` parts that a value is taken apart into.
    pub(super) fn parts(&mut self, ty: &Ty, count: usize, at: Source) -> Fallible<Vec<Ty>> {
        match ty {
            Ty::Tuple(members) if members.len() == count => Ok(members.to_vec()),
            Ty::Array(element, length) if *length == count => Ok(vec![(**element).clone(); count]),
            _ => {
                let message = format!("cannot take {} apart into {count}", self.types.describe(ty));
                self.errors.refuse(at, message, "give the pattern one name or `_` for each component")
            }
        }
    }

    pub(super) fn choice(&mut self, choice: &'a ExprIf) -> Checked<'a> {
        let condition = self.expr_in(&choice.cond, Class::BOOL).map(Box::new);
        let Some((_, otherwise)) = &choice.else_branch else {
            let then = self.unit_block(&choice.then_branch)?;
            return Ok((Kind::If { condition: condition?, then, otherwise: None }, Ty::unit()));
        };
        let (then, otherwise) = (self.block(&choice.then_branch), self.expr(otherwise));
        let ((then, ty), (otherwise, found)) = (then?, otherwise?);
        self.expect(&found, &ty, otherwise.source)?;
        let ty = self.types.common(&ty, &found);
        Ok((Kind::If { condition: condition?, then, otherwise: Some(Box::new(otherwise)) }, ty))
    }
}
