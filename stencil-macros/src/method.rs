//! The methods of numbers that a body may call, the functions that give random ones, and the operators of structs.

use stencil_ir::{Function, Op};

/// The operators that a struct may have, each with its trait.
pub const OPERATOR_TRAITS: [(Op, &str); 6] =
    [(Op::Add, "Add"), (Op::Sub, "Sub"), (Op::Mul, "Mul"), (Op::Div, "Div"), (Op::Rem, "Rem"), (Op::Neg, "Neg")];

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
    SinCos,
    DivEuclid,
    AbsDiff,
    SaturatingAdd,
    SaturatingSub,
}

/// What a method takes.
pub struct Signature {
    pub method: Method,
    pub receiver: Receiver,
    /// How many arguments follow the receiver.
    pub arguments: usize,
}

/// The numbers that have a method.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Receiver {
    Number,
    Signed,
    Float,
    Integer,
    SignedInteger,
    Unsigned,
    NarrowInteger,
}

impl Method {
    pub fn named(name: &str) -> Option<Signature> {
        use Method::*;
        let (method, receiver, arguments) = match name {
            "abs" => (Plain(Op::Abs), Receiver::Signed, 0),
            "signum" => (Plain(Op::Signum), Receiver::Signed, 0),
            "min" => (Plain(Op::Min), Receiver::Number, 1),
            "max" => (Plain(Op::Max), Receiver::Number, 1),
            "rem_euclid" => (Plain(Op::RemEuclid), Receiver::Number, 1),
            "div_euclid" => (DivEuclid, Receiver::Number, 1),
            "clamp" => (Clamp, Receiver::Number, 2),
            "sqrt" => (Plain(Op::Sqrt), Receiver::Float, 0),
            "floor" => (Plain(Op::Floor), Receiver::Float, 0),
            "ceil" => (Plain(Op::Ceil), Receiver::Float, 0),
            "round" => (Plain(Op::Round), Receiver::Float, 0),
            "round_ties_even" => (Plain(Op::RoundTiesEven), Receiver::Float, 0),
            "copysign" => (Plain(Op::Copysign), Receiver::Float, 1),
            "sin_cos" => (SinCos, Receiver::Float, 0),
            "trunc" => (Plain(Op::Trunc), Receiver::Float, 0),
            "mul_add" => (Plain(Op::Fma), Receiver::Float, 2),
            "powi" => (Power, Receiver::Float, 1),
            "recip" => (Recip, Receiver::Float, 0),
            "fract" => (Fract, Receiver::Float, 0),
            "to_radians" => (ToRadians, Receiver::Float, 0),
            "to_degrees" => (ToDegrees, Receiver::Float, 0),
            "is_nan" => (IsNan, Receiver::Float, 0),
            "is_finite" => (IsFinite, Receiver::Float, 0),
            "is_infinite" => (IsInfinite, Receiver::Float, 0),
            "is_sign_positive" => (IsSignPositive, Receiver::Float, 0),
            "is_sign_negative" => (IsSignNegative, Receiver::Float, 0),
            "abs_diff" => (AbsDiff, Receiver::Unsigned, 1),
            "saturating_add" => (SaturatingAdd, Receiver::NarrowInteger, 1),
            "saturating_sub" => (SaturatingSub, Receiver::NarrowInteger, 1),
            "pow" | "wrapping_pow" => (Power, Receiver::Integer, 1),
            "is_positive" => (IsPositive, Receiver::SignedInteger, 0),
            "is_negative" => (IsNegative, Receiver::SignedInteger, 0),
            "wrapping_neg" => (Plain(Op::Neg), Receiver::SignedInteger, 0),
            "wrapping_abs" => (Plain(Op::Abs), Receiver::SignedInteger, 0),
            "wrapping_add" => (Plain(Op::Add), Receiver::Integer, 1),
            "wrapping_sub" => (Plain(Op::Sub), Receiver::Integer, 1),
            "wrapping_mul" => (Plain(Op::Mul), Receiver::Integer, 1),
            "wrapping_shl" => (Plain(Op::Shl), Receiver::Integer, 1),
            "wrapping_shr" => (Plain(Op::Shr), Receiver::Integer, 1),
            #[cfg(feature = "testing")]
            "library_exp" => (Plain(Op::Library(stencil_ir::Library::Exp)), Receiver::Float, 0),
            #[cfg(feature = "testing")]
            "library_ln" => (Plain(Op::Library(stencil_ir::Library::Ln)), Receiver::Float, 0),
            #[cfg(feature = "testing")]
            "library_sin" => (Plain(Op::Library(stencil_ir::Library::Sin)), Receiver::Float, 0),
            _ => {
                let function = Function::ALL.iter().copied().find(|function| function.method() == name)?;
                (Plain(Op::Call(function)), Receiver::Float, function.arity() - 1)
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

/// What a function of random numbers gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Distribution {
    Bits,
    Uniform,
    Normal,
}

impl Distribution {
    pub fn named(name: &str) -> Option<Distribution> {
        match name {
            "random_bits" => Some(Distribution::Bits),
            "random_uniform" => Some(Distribution::Uniform),
            "random_normal" => Some(Distribution::Normal),
            _ => None,
        }
    }
}
