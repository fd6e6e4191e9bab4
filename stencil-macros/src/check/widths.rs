//! The operations whose results depend on an integer's width and sign, such as `!`, `<<` and `wrapping_sub`.
//!
//! A body holds each host integer that is no type of cells as an `i64`, which is right until it overflows. These
//! operations overflow on purpose, so they treat a `usize` as unsigned, and refuse a type that only Rust knows.

use super::Checker;
use super::classes::Origin;
use super::types::{Ty, Var};
use crate::error::{Fallible, Source, each, text};
use crate::host::Scalar;
use stencil_ir::Type;

/// One such operation.
pub(super) struct Wrapping<'a> {
    ty: Var,
    at: Source<'a>,
    is_in_host_code: bool,
    is_in_index: bool,
}

impl<'a> Checker<'a, '_> {
    /// Notes such an operation on a value of type `ty`.
    pub(super) fn wrap(&mut self, ty: &Ty, at: Source<'a>) {
        let Some(ty) = ty.number() else { return };
        self.types.wrap(ty);
        self.wrapping.push(Wrapping { ty, at, is_in_host_code: self.is_host_code, is_in_index: self.may_hoist });
    }

    /// Checks grid statements, regions and subscripts, which are not Rust.
    pub(super) fn in_language<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.is_host_code, false);
        let checked = check(self);
        self.is_host_code = outer;
        checked
    }

    pub(super) fn refuse_unknown_widths(&mut self) -> Fallible<()> {
        let mut unknown = std::mem::take(&mut self.wrapping);
        unknown.retain(|&Wrapping { ty, is_in_host_code, is_in_index, .. }| match self.types.origin(ty) {
            Origin::Unknown => true,
            // An index is an `i64` by the language's rule, but Rust would decide by uses that the macro does not see.
            Origin::Open => {
                let class = self.types.class(ty);
                class.fallback() == Some(Scalar::Exact(Type::I64))
                    && (is_in_host_code || (class.is_hosts && !is_in_index))
            }
            Origin::Signed | Origin::Size => false,
        });
        let message = |op| format!("the result of `{op}` depends on the integer's type, which the macro cannot tell");
        let help = "convert the integer first, as in `x as usize`, or give it a typed `let` before the loop";
        each(unknown.iter().map(|it| self.errors.refuse(it.at, message(text(it.at)), help)))
    }
}
