//! The types of cells.

use std::fmt;

use super::plain::either;

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    F32,
    F64,
    /// The parameter of a program that is generic over `T: Real`.
    Real,
    I32,
    U32,
    I64,
    U16,
    U8,
}

impl Type {
    pub const INTEGERS: [Type; 5] = [Type::I32, Type::U32, Type::I64, Type::U16, Type::U8];

    pub fn is_float(self) -> bool {
        !Type::INTEGERS.contains(&self)
    }

    pub fn is_signed(self) -> bool {
        !matches!(self, Type::U32 | Type::U16 | Type::U8)
    }

    /// A whole number, as a body writes it.
    pub fn literal(self, value: u32) -> String {
        if self.is_float() { format!("{value}.0") } else { value.to_string() }
    }

    /// A literal, as host code writes it.
    pub fn on_host(self, literal: &str) -> String {
        if self == Type::Real { either(format!("T::of({literal})"), literal) } else { literal.into() }
    }

    /// What follows the name of a function that uses this type.
    pub fn generics(self) -> &'static str {
        if self == Type::Real { "<T: Real>" } else { "" }
    }

    /// The type of nested arrays, outermost length first.
    pub fn nested(self, lengths: &[i64]) -> String {
        lengths.iter().rev().fold(self.to_string(), |inner, length| format!("[{inner}; {length}]"))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Type::F32 => "f32",
            Type::F64 => "f64",
            Type::Real => "T",
            Type::I32 => "i32",
            Type::U32 => "u32",
            Type::I64 => "i64",
            Type::U16 => "u16",
            Type::U8 => "u8",
        })
    }
}
