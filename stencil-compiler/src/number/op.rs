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
    Neg,
    Not,
    Abs,
    Signum,
    Sqrt,
    Floor,
    Ceil,
    Round,
    Trunc,
    Add,
    Sub,
    Mul,
    /// An integer divisor of zero is refused before a segment runs; here it gives zero.
    Div,
    Rem,
    RemEuclid,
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

/// A transcendental function. Its last bits follow the device's library.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Function {
    Exp,
    Ln,
    Sin,
    Cos,
    Tan,
    Tanh,
    Powf,
    Atan2,
}

impl Function {
    /// Every function.
    pub const ALL: [Function; 8] = {
        use Function::*;
        [Exp, Ln, Sin, Cos, Tan, Tanh, Powf, Atan2]
    };

    /// The name of the method in Rust.
    pub fn method(self) -> &'static str {
        match self {
            Function::Exp => "exp",
            Function::Ln => "ln",
            Function::Sin => "sin",
            Function::Cos => "cos",
            Function::Tan => "tan",
            Function::Tanh => "tanh",
            Function::Powf => "powf",
            Function::Atan2 => "atan2",
        }
    }

    /// The number of operands, the receiver included.
    pub fn arity(self) -> usize {
        if matches!(self, Function::Powf | Function::Atan2) { 2 } else { 1 }
    }
}

impl Op {
    /// The type of the result, or `None` if the operation does not take these operands.
    pub fn result(self, operands: &[Type]) -> Option<Type> {
        use Op::*;
        let (ty, allowed) = match (self, operands) {
            (Group, &[a]) => (a, true),
            (Cast(to), &[a]) => (to, to.is_integer() || a == to || (a != Type::Bool && to.is_float())),
            (Neg | Abs | Signum, &[a]) => (a, a != Type::Bool),
            (Not, &[a]) => (a, !a.is_float()),
            (Sqrt | Floor | Ceil | Round | Trunc, &[a]) => (a, a.is_float()),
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
    pub fn commutes(self) -> bool {
        use Op::*;
        matches!(self, Add | Mul | Min | Max | And | Or | Xor | Eq | Ne | Fma)
    }
}
