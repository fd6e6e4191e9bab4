//! `return` in a point function.
//!
//! `if c { return a; } b` becomes `select(c, a, b)`. What follows a `return` is checked only where that was not taken.

use super::{Lowerer, Mask, Values};
use crate::check::ir::{Block, Expr};
use crate::error::{Fallible, Reported, Source};
use stencil_ir::Element;

/// A `return` that has been passed, in one of the calls that are being inlined.
#[derive(Clone)]
pub(super) struct Return {
    /// Those that lead to it from the start of its function.
    pub masks: Vec<Mask>,
    value: Values,
}

impl<'a> Lowerer<'a, '_> {
    /// It fails with no mistake, so that nothing more is lowered up to the end of its [`branch`](Self::branch).
    pub(super) fn leave(&mut self, value: &'a Expr<'a>) -> Fallible<Values> {
        let value = self.argument(value)?;
        self.returns.push(Return { masks: self.masks[self.frame.masks..].to_vec(), value });
        self.has_left = true;
        Err(Reported)
    }

    /// What `lower` gives; or `None` if every way through it returns.
    pub(super) fn branch<T>(&mut self, lower: impl FnOnce(&mut Self) -> Fallible<T>) -> Fallible<Option<T>> {
        let mistakes = self.errors.count();
        let lowered = lower(self);
        if std::mem::take(&mut self.has_left) && self.errors.count() == mistakes { Ok(None) } else { lowered.map(Some) }
    }

    /// The value of a function with this `body`.
    pub(super) fn returned(&mut self, body: &'a Block<'a>, at: Source) -> Fallible<Values> {
        let first = self.returns.len();
        let last = self.branch(|lowerer| lowerer.block(body));
        let mut returns = self.returns.split_off(first);
        let last = last?.or_else(|| returns.pop().map(|last| last.value)).ok_or(Reported)?;
        returns.iter().try_rfold(last, |later, Return { masks, value }| {
            value.try_zip(&later, &mut |&value, &later| self.selected(masks, value, later, at))
        })
    }

    /// `value`, but `harmless` where a `return` has been taken.
    pub(super) fn unless_returned(&mut self, value: Element, harmless: Element, at: Source) -> Fallible<Element> {
        self.returns.clone().iter().try_rfold(value, |later, taken| self.selected(&taken.masks, harmless, later, at))
    }
}
