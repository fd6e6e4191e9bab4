//! The operations whose results depend on an integer's width and sign, such as `!`, `<<` and `wrapping_sub`.
//!
//! A body holds every integer of the host that is no type of cells as an `i64`. That is right for arithmetic which does not
//! overflow. These operations overflow on purpose, so they make a `usize` one without a sign, and refuse an integer whose
//! type only Rust knows.

use super::Checker;
use super::types::{Origin, Ty, Var};
use crate::error::{Fallible, Source, all, text};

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
        all(std::mem::take(&mut self.wrapping).into_iter().map(|Wrapping { ty, at, is_in_host_code, is_in_index }| {
            let is_unknown = match self.types.origin(ty) {
                Origin::Unknown => true,
                // An index is an `i64` by the language's rule, but Rust would decide by uses that the macro does not see.
                Origin::Open => {
                    self.types.falls_back_to_index(ty) && (is_in_host_code || (self.types.is_hosts(ty) && !is_in_index))
                }
                Origin::Signed | Origin::Size => false,
            };
            if !is_unknown {
                return Ok(());
            }
            let message =
                format!("the result of `{}` depends on the integer's type, which the macro cannot tell", text(at));
            let help = "convert the integer first, as in `x as usize`, or give it a typed `let` before the loop";
            Err(self.errors.advise(at, message, help))
        }))
        .map(drop)
    }
}
