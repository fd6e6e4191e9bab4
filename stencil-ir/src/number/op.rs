//! The operations and their types.

use super::Type;
use serde::{Deserialize, Serialize};

/// An operation on numbers. Each means what it does in Rust, and integers wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Op {
    /// Parentheses or a `let`: the identity, which nothing may be regrouped across.
    Group,
    Cast(Type),
    /// The number of this type that has the same bits: between `f32` and `i32`, or `f64` and `i64`.
    BitCast(Type),
    Neg,
    Not,
    Abs,
    Signum,
    Sqrt,
    Floor,
    Ceil,
    Round,
    Trunc,
    RoundTiesEven,
    Add,
    Sub,
    Mul,
    /// An integer divisor of zero gives zero here; the host or the device reports it.
    Div,
    Rem,
    /// Only on integers.
    DivEuclid,
    RemEuclid,
    /// The magnitude of the first operand, with the sign of the second.
    Copysign,
    /// Ignores a NaN, and takes -0 to be less than +0.
    Min,
    Max,
    And,
    Or,
    Xor,
    /// `wrapping_shl`; the count may be of any integer type.
    Shl,
    Shr,
    Eq,
    Ne,
    Lt,
    Le,
    /// `if a { b } else { c }`.
    Select,
    /// `a * b + c`, rounded once.
    Fma,
    Call(Function),
}

macro_rules! functions {
    ($($function:ident: $method:ident($($other:ident)?) = $c_name:literal,)*) => {
        /// A transcendental function. Its last bits follow the device's library.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[allow(missing_docs)]
        pub enum Function {
            $($function,)*
        }

        impl Function {
            /// Every function.
            pub const ALL: &[Function] = &[$(Function::$function),*];

            /// The name of the method in Rust.
            pub fn method(self) -> &'static str {
                [$(stringify!($method)),*][self as usize]
            }

            /// The name of the function on `double` in C.
            pub fn c_name(self) -> &'static str {
                [$($c_name),*][self as usize]
            }

            /// The number of operands, the receiver included.
            pub fn arity(self) -> usize {
                [$(["self", $(stringify!($other))?].len()),*][self as usize]
            }

            pub(super) fn on_f32(self, x: f32, second: impl Fn() -> f32) -> f32 {
                match self {
                    $(Function::$function => x.$method($({ let $other = second(); $other })?),)*
                }
            }

            pub(super) fn on_f64(self, x: f64, second: impl Fn() -> f64) -> f64 {
                match self {
                    $(Function::$function => x.$method($({ let $other = second(); $other })?),)*
                }
            }
        }
    };
}

functions! {
    Exp: exp() = "exp",
    Exp2: exp2() = "exp2",
    ExpM1: exp_m1() = "expm1",
    Ln: ln() = "log",
    Ln1p: ln_1p() = "log1p",
    Log2: log2() = "log2",
    Log10: log10() = "log10",
    Cbrt: cbrt() = "cbrt",
    Sin: sin() = "sin",
    Cos: cos() = "cos",
    Tan: tan() = "tan",
    Asin: asin() = "asin",
    Acos: acos() = "acos",
    Atan: atan() = "atan",
    Sinh: sinh() = "sinh",
    Cosh: cosh() = "cosh",
    Tanh: tanh() = "tanh",
    Asinh: asinh() = "asinh",
    Acosh: acosh() = "acosh",
    Atanh: atanh() = "atanh",
    Powf: powf(exponent) = "pow",
    Atan2: atan2(x) = "atan2",
    Hypot: hypot(y) = "hypot",
}

impl Op {
    /// The type of the result, or `None` if the operation does not take these operands.
    pub fn result(self, operands: &[Type]) -> Option<Type> {
        use Op::*;
        let (ty, allowed) = match (self, operands) {
            (Group, &[a]) => (a, true),
            (Cast(to), &[a]) => (to, to.is_integer() || a == to || (a != Type::Bool && to.is_float())),
            (BitCast(to), &[a]) => (to, a.bit_twin() == Some(to)),
            (Neg | Abs | Signum, &[a]) => (a, a.is_signed()),
            (DivEuclid, &[a, b]) => (a, a == b && a.is_integer()),
            (Copysign, &[a, b]) => (a, a == b && a.is_float()),
            (Not, &[a]) => (a, !a.is_float()),
            (Sqrt | Floor | Ceil | Round | Trunc | RoundTiesEven, &[a]) => (a, a.is_float()),
            (Add | Sub | Mul | Div | Rem | RemEuclid | Min | Max, &[a, b]) => (a, a == b && a != Type::Bool),
            (And | Or | Xor, &[a, b]) => (a, a == b && !a.is_float()),
            (Shl | Shr, &[a, b]) => (a, a.is_integer() && b.is_integer()),
            (Eq | Ne | Lt | Le, &[a, b]) => (Type::Bool, a == b),
            (Select, &[condition, a, b]) => (a, condition == Type::Bool && a == b),
            (Fma, &[a, b, c]) => (a, a.is_float() && a == b && a == c),
            (Call(function), &[a, ..]) => {
                (a, a.is_float() && operands.len() == function.arity() && operands.iter().all(|&b| b == a))
            }
            _ => return None,
        };
        allowed.then_some(ty)
    }

    /// Whether exchanging the first two operands leaves the result as it is.
    pub(crate) fn commutes(self) -> bool {
        use Op::*;
        matches!(self, Add | Mul | Min | Max | And | Or | Xor | Eq | Ne | Fma)
    }
}
