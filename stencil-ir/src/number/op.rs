//! The operations and their types.

use super::value::Type;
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
    /// Our own, with the same bits everywhere.
    Call(Function),
    /// The device's own, which only the benchmark can name, to time ours against it.
    Library(Library),
}

macro_rules! functions {
    ($($function:ident: $method:ident($($other:ident)?),)*) => {
        /// An elementary function.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[allow(missing_docs)]
        pub enum Function {
            $($function,)*
        }

        impl Function {
            /// Every function.
            pub const ALL: &[Function] = &[$(Function::$function),*];

            /// The name of the method.
            pub fn method(self) -> &'static str {
                [$(stringify!($method)),*][self as usize]
            }

            /// The number of operands, the receiver included.
            pub fn arity(self) -> usize {
                [$(["self", $(stringify!($other))?].len()),*][self as usize]
            }
        }
    };
}

functions! {
    Exp: exp(), Exp2: exp2(), ExpM1: exp_m1(), Sinh: sinh(), Cosh: cosh(), Tanh: tanh(),
    Ln: ln(), Ln1p: ln_1p(), Log2: log2(), Log10: log10(), Log: log(base), Asinh: asinh(), Acosh: acosh(), Atanh: atanh(),
    Sin: sin(), Cos: cos(), Tan: tan(), Asin: asin(), Acos: acos(), Atan: atan(), Atan2: atan2(x),
    Powf: powf(exponent), Cbrt: cbrt(), Hypot: hypot(y), Erf: erf(), Erfc: erfc(),
}

/// A function of a device's library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Library {
    Exp,
    Ln,
    Sin,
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
            (Sqrt | Floor | Ceil | Round | Trunc | RoundTiesEven | Library(_), &[a]) => (a, a.is_float()),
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
