//! Decides which statements form a segment, and compiles each.

use crate::error::{Errors, Fallible, Reported};
use crate::expand::{self, Compiled, Steps};
use crate::host::{Number, Scope};
use crate::lower::{self, Failure, Points};
use crate::parse::{attributes, forms};
use crate::{check, constants};
use stencil_compiler::number::Type;
use syn::{Block, Expr, ExprForLoop, Stmt};

/// What surrounds a segment.
pub struct Context<'a> {
    pub program: &'a str,
    pub scope: &'a Scope,
    pub points: &'a Points<'a>,
}

impl Context<'_> {
    pub fn is_grid_statement(&self, expr: &Expr) -> bool {
        match expr {
            Expr::ForLoop(looped) => forms::grid_loop_keyword(looped).is_some(),
            Expr::Call(call) => {
                forms::swapped(call).is_some_and(|both| both.iter().any(|one| self.scope.names_grid(one)))
            }
            Expr::Assign(assignment) => self.is_cell(&assignment.left),
            Expr::Binary(binary) => forms::is_compound_assignment(&binary.op) && self.is_cell(&binary.left),
            _ => false,
        }
    }

    fn is_cell(&self, left: &Expr) -> bool {
        match forms::unwrapped(left) {
            Expr::Index(index) => forms::has_subscript_list(index) || self.scope.names_grid(&index.expr),
            Expr::Tuple(tuple) => tuple.elems.iter().any(|part| self.is_cell(part)),
            _ => false,
        }
    }

    /// The grid statements at the start of `statements` that form one segment.
    pub fn leading<'s>(&self, statements: &'s [Stmt]) -> Vec<&'s Expr> {
        let joined = statements.iter().enumerate().map_while(|(position, statement)| match statement {
            Stmt::Expr(expr, _) if self.is_grid_statement(expr) && (position == 0 || !self.calls_host(expr)) => {
                Some(expr)
            }
            _ => None,
        });
        joined.collect()
    }

    /// Such a call must run after the statements before it, so it begins a segment.
    fn calls_host(&self, statement: &Expr) -> bool {
        check::statements(self.scope, &[statement], &mut Errors::default()).is_ok_and(|checked| checked.calls_host)
    }

    pub fn statements(&self, statements: &[&Expr], errors: &mut Errors) -> Fallible<Compiled> {
        let checked = check::statements(self.scope, statements, errors)?;
        let lowered = lower::segment(self.program, &checked, self.points, errors).map_err(|_| Reported)?;
        Ok(expand::segment(lowered, &checked.mentions, Steps::Once))
    }

    /// The loop `whole` as one segment, or `None` if it stays a Rust loop. Its statements are then
    /// compiled on their own, which also reports their mistakes.
    pub fn whole_loop(&self, whole: &Expr, errors: &mut Errors) -> Option<Fallible<Compiled>> {
        let Expr::ForLoop(looped) = whole else { return None };
        if !looped.attrs.iter().all(attributes::is_inert) || self.count_grid_statements(&looped.body)? == 0 {
            return None;
        }
        let checked =
            check::time_loop(self.scope, looped, &mut Errors::default()).ok().filter(|step| !step.calls_host)?;
        match lower::segment(self.program, &checked, self.points, &mut Errors::default()) {
            Ok(lowered) => {
                let steps = Steps::Range(forms::bounds(&looped.expr)?, checked.counter?);
                Some(Ok(expand::segment(lowered, &checked.mentions, steps)))
            }
            Err(Failure::CounterIsNotConstant) if self.has_constant_range(looped) => {
                Some(self.statements(&[whole], errors))
            }
            Err(_) => None,
        }
    }

    /// How many grid statements a loop's body has, if it has nothing that only the host can run.
    fn count_grid_statements(&self, body: &Block) -> Option<usize> {
        let counts = body.stmts.iter().map(|statement| match statement {
            Stmt::Local(_) => Some(0),
            Stmt::Expr(expr, _) if self.is_grid_statement(expr) => Some(1),
            Stmt::Expr(Expr::ForLoop(inner), _) => self.count_grid_statements(&inner.body),
            _ => None,
        });
        counts.sum()
    }

    fn has_constant_range(&self, looped: &ExprForLoop) -> bool {
        let mut iterated = forms::unwrapped(&looped.expr);
        while let Expr::MethodCall(adapter) = iterated {
            iterated = forms::unwrapped(&adapter.receiver);
        }
        let is_constant = |bound| {
            [Type::I64, Type::I32].iter().any(|&ty| constants::number(self.scope, bound, Number::Exact(ty)).is_some())
        };
        forms::bounds(iterated).is_some_and(|bounds| is_constant(bounds.start) && is_constant(bounds.end))
    }
}
