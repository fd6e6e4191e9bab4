//! The values of constant expressions.

use super::{HostType, Number, Scope};
use crate::tree::Tree;
use stencil_ir::{Type, Value};
use syn::{Expr, GenericArgument, Path};

pub fn number(scope: &Scope, expr: &Expr, ty: Number) -> Option<Value> {
    match (scope.evaluate)(scope, expr, &HostType::Number(ty), Type::F64)? {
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
