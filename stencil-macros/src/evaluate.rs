//! Evaluates a constant, by the same steps that compile a body.

use crate::error::Errors;
use crate::host::{HostType, Scope};
use crate::tree::Tree;
use crate::{check, lower};
use stencil_ir::{Type, Value};
use syn::Expr;

/// The value of `expr` as a `ty`, if the macro can compute it. A `T: Real` stands for `real`.
pub fn constant(scope: &Scope, expr: &Expr, ty: &HostType, real: Type) -> Option<Tree<Value>> {
    // What the macro cannot evaluate is left to Rust, which also reports its mistakes.
    let body = check::constant(scope, expr, ty, &mut Errors::default()).ok()?;
    lower::constant(&body, real)
}
