//! The methods of numbers that a body may call.

use crate::check::Class;
use stencil_ir::number::Function;
use stencil_ir::number::Op;

/// How a method is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Plain(Op),
    /// By squaring, with a constant exponent.
    Power,
    Clamp,
    Recip,
    Fract,
    ToRadians,
    ToDegrees,
    IsNan,
    IsFinite,
    IsInfinite,
    IsPositive,
    IsNegative,
    IsSignPositive,
    IsSignNegative,
    Log,
    DivEuclid,
    AbsDiff,
    SaturatingAdd,
    SaturatingSub,
}

/// What a method takes.
pub struct Signature {
    pub method: Method,
    pub receiver: Class,
    /// How many arguments follow the receiver.
    pub arguments: usize,
}

impl Method {
    pub fn named(name: &str) -> Option<Signature> {
        use Method::*;
        let (method, receiver, arguments) = match name {
            "abs" => (Plain(Op::Abs), Class::SIGNED, 0),
            "signum" => (Plain(Op::Signum), Class::SIGNED, 0),
            "min" => (Plain(Op::Min), Class::NUMBER, 1),
            "max" => (Plain(Op::Max), Class::NUMBER, 1),
            "rem_euclid" => (Plain(Op::RemEuclid), Class::NUMBER, 1),
            "div_euclid" => (DivEuclid, Class::NUMBER, 1),
            "clamp" => (Clamp, Class::NUMBER, 2),
            "sqrt" => (Plain(Op::Sqrt), Class::FLOAT, 0),
            "floor" => (Plain(Op::Floor), Class::FLOAT, 0),
            "ceil" => (Plain(Op::Ceil), Class::FLOAT, 0),
            "round" => (Plain(Op::Round), Class::FLOAT, 0),
            "round_ties_even" => (Plain(Op::RoundTiesEven), Class::FLOAT, 0),
            "copysign" => (Plain(Op::Copysign), Class::FLOAT, 1),
            "log" => (Log, Class::FLOAT, 1),
            "trunc" => (Plain(Op::Trunc), Class::FLOAT, 0),
            "mul_add" => (Plain(Op::Fma), Class::FLOAT, 2),
            "powi" => (Power, Class::FLOAT, 1),
            "recip" => (Recip, Class::FLOAT, 0),
            "fract" => (Fract, Class::FLOAT, 0),
            "to_radians" => (ToRadians, Class::FLOAT, 0),
            "to_degrees" => (ToDegrees, Class::FLOAT, 0),
            "is_nan" => (IsNan, Class::FLOAT, 0),
            "is_finite" => (IsFinite, Class::FLOAT, 0),
            "is_infinite" => (IsInfinite, Class::FLOAT, 0),
            "is_sign_positive" => (IsSignPositive, Class::FLOAT, 0),
            "is_sign_negative" => (IsSignNegative, Class::FLOAT, 0),
            "abs_diff" => (AbsDiff, Class::UNSIGNED, 1),
            "saturating_add" => (SaturatingAdd, Class::NARROW_INTEGER, 1),
            "saturating_sub" => (SaturatingSub, Class::NARROW_INTEGER, 1),
            "pow" | "wrapping_pow" => (Power, Class::INTEGER, 1),
            "is_positive" => (IsPositive, Class::SIGNED_INTEGER, 0),
            "is_negative" => (IsNegative, Class::SIGNED_INTEGER, 0),
            "wrapping_neg" => (Plain(Op::Neg), Class::SIGNED_INTEGER, 0),
            "wrapping_abs" => (Plain(Op::Abs), Class::SIGNED_INTEGER, 0),
            "wrapping_add" => (Plain(Op::Add), Class::INTEGER, 1),
            "wrapping_sub" => (Plain(Op::Sub), Class::INTEGER, 1),
            "wrapping_mul" => (Plain(Op::Mul), Class::INTEGER, 1),
            "wrapping_shl" => (Plain(Op::Shl), Class::INTEGER, 1),
            "wrapping_shr" => (Plain(Op::Shr), Class::INTEGER, 1),
            _ => {
                let function = Function::ALL.iter().copied().find(|function| function.method() == name)?;
                (Plain(Op::Call(function)), Class::FLOAT, function.arity() - 1)
            }
        };
        Some(Signature { method, receiver, arguments })
    }

    /// Whether the result is a `bool`, and not of the receiver's type.
    pub fn is_test(self) -> bool {
        use Method::*;
        matches!(self, IsNan | IsFinite | IsInfinite | IsPositive | IsNegative | IsSignPositive | IsSignNegative)
    }

    /// Whether it would give another result for a `usize` than for the `i64` that a body makes of one.
    pub fn depends_on_range(self) -> bool {
        matches!(self, Method::AbsDiff | Method::SaturatingAdd | Method::SaturatingSub)
    }

    /// Whether the argument is an integer of any type, and not of the receiver's.
    pub fn takes_count(self) -> bool {
        matches!(self, Method::Power | Method::Plain(Op::Shl | Op::Shr))
    }
}
