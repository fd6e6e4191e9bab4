//! Evaluates constants, by the same steps that compile a body.

use crate::error::{Errors, text};
use crate::host::{Binding, HostType, Number, Scope};
use crate::tree::Tree;
use crate::{check, expand, lower};
use stencil_ir::number::Type;
use stencil_ir::number::Value;
use syn::visit::Visit;
use syn::{Attribute, Expr, GenericArgument, Item, ItemConst, Path, parse_quote};

/// The value of `expr` as a `ty`, if the macro can compute it. A `T: Real` stands for `real`.
fn evaluate(scope: &Scope, expr: &Expr, ty: &HostType, real: Type) -> Option<Tree<Value>> {
    // What the macro cannot evaluate is left to Rust, which also reports its mistakes.
    let body = check::constant(scope, expr, ty, &mut Errors::default()).ok()?;
    lower::constant(&body, real)
}

pub fn number(scope: &Scope, expr: &Expr, ty: Number) -> Option<Value> {
    generic_number(scope, expr, ty, Type::F64)
}

pub fn generic_number(scope: &Scope, expr: &Expr, ty: Number, real: Type) -> Option<Value> {
    match evaluate(scope, expr, &HostType::Number(ty), real)? {
        Tree::Leaf(value) => Some(value),
        Tree::List(_) => None,
    }
}

/// The value of a constant between angle brackets.
pub fn argument(scope: &Scope, argument: &GenericArgument) -> Option<usize> {
    match argument {
        GenericArgument::Const(expr) => length(scope, expr),
        // The parser cannot tell a constant's name from a type's.
        GenericArgument::Type(name) => length(scope, &syn::parse2(quote::quote!(#name)).ok()?),
        _ => None,
    }
}

/// The value of an array's length or a grid's rank.
pub fn length(scope: &Scope, expr: &Expr) -> Option<usize> {
    number(scope, expr, Number::Size)?.as_i64().try_into().ok()
}

/// Declares the constants, statics and type aliases among the items of one block.
pub fn declare(scope: &mut Scope, mut items: Vec<&mut Item>) {
    // An item shadows outer names in its whole block, also before it stands.
    for item in &items {
        match item {
            Item::Const(ItemConst { ident, .. }) | Item::Static(syn::ItemStatic { ident, .. }) => {
                scope.values.declare_item(ident, Binding::Variable(HostType::Unknown));
            }
            Item::Type(alias) => scope.aliases.declare_item(&alias.ident, HostType::Unknown),
            _ => {}
        }
    }
    for item in &mut items {
        match item {
            Item::Const(constant) => declare_constant(scope, constant),
            Item::Static(item) => scope.values.declare_item(&item.ident, Binding::Variable(scope.read_type(&item.ty))),
            Item::Type(alias) => {
                if alias.generics.params.is_empty() {
                    scope.aliases.declare_item(&alias.ident, scope.read_type(&alias.ty));
                }
                alias.attrs.push(used_by_bodies());
            }
            _ => {}
        }
    }
}

fn declare_constant(scope: &mut Scope, constant: &mut ItemConst) {
    let ty = scope.read_type(&constant.ty);
    // A `usize` past `i64::MAX` is passed like a variable, so that it is an error where it does not fit.
    let is_usize = text(&constant.ty).contains("usize");
    let fits = |value: &Tree<Value>| !is_usize || value.try_map(&mut |leaf| u64::try_from(leaf.as_i64())).is_ok();
    let value = evaluate(scope, &constant.expr, &ty, Type::F64).filter(fits);
    let Some(value) = value else { return scope.values.declare_item(&constant.ident, Binding::Variable(ty)) };

    let mut calls = CallsMethod(false);
    calls.visit_expr(&constant.expr);
    if calls.0 {
        // Rust evaluates few methods of floats in a constant.
        let (checks, value) = (expand::beliefs(scope, &constant.expr), expand::constant(&value, &ty));
        *constant.expr = Expr::Verbatim(quote::quote!({ #checks #value }));
    }
    constant.attrs.push(used_by_bodies());
    scope.values.declare_item(&constant.ident, Binding::Constant(ty, value));
}

/// Rust does not see the uses in a body.
fn used_by_bodies() -> Attribute {
    parse_quote!(#[allow(dead_code)])
}

struct CallsMethod(bool);

impl Visit<'_> for CallsMethod {
    fn visit_expr_method_call(&mut self, _: &syn::ExprMethodCall) {
        self.0 = true;
    }
}

/// The value and the type of a path such as `f64::MAX` or `std::f32::consts::PI`.
pub fn of_standard_library(path: &Path) -> Option<(Value, Number)> {
    macro_rules! lookup {
        ($name:expr, $variant:ident, $owner:ident: $($constant:ident)*) => {
            match $name {
                $(stringify!($constant) => Some(Value::$variant($owner::$constant)),)*
                _ => None,
            }
        };
    }
    macro_rules! of_float {
        ($segments:expr, $variant:ident, $float:ident) => {{
            use std::$float::consts;
            match $segments {
                [stringify!($float), name] => {
                    lookup!(name, $variant, $float: MIN MAX MIN_POSITIVE EPSILON INFINITY NEG_INFINITY NAN)
                }
                ["std" | "core", stringify!($float), "consts", name] => lookup!(name, $variant, consts:
                    PI TAU E SQRT_2 LN_2 LN_10 LOG2_E LOG2_10 LOG10_E LOG10_2 FRAC_PI_2 FRAC_PI_3 FRAC_PI_4
                    FRAC_PI_6 FRAC_PI_8 FRAC_1_PI FRAC_2_PI FRAC_2_SQRT_PI FRAC_1_SQRT_2),
                _ => None,
            }
        }};
    }
    let segments: Vec<String> = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
    let segments: Vec<&str> = segments.iter().map(String::as_str).collect();
    let value = match segments[..] {
        ["usize", "MIN"] => return Some((Value::I64(0), Number::Size)),
        ["usize", "MAX"] => return Some((Value::I64(-1), Number::WrappedSize)),
        ["u8", name] => lookup!(name, U8, u8: MIN MAX),
        ["u16", name] => lookup!(name, U16, u16: MIN MAX),
        ["u32", name] => lookup!(name, U32, u32: MIN MAX),
        ["i32", name] => lookup!(name, I32, i32: MIN MAX),
        ["i64", name] => lookup!(name, I64, i64: MIN MAX),
        _ => of_float!(segments[..], F32, f32).or(of_float!(segments[..], F64, f64)),
    };
    value.map(|value| (value, Number::Exact(value.ty())))
}
