//! The types of numbers, and their values.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::hash::{Hash, Hasher};

/// The type of a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Type {
    Bool,
    U8,
    U16,
    U32,
    I32,
    I64,
    F32,
    F64,
}

impl Type {
    /// Bytes that a value takes in memory.
    pub const fn size(self) -> usize {
        match self {
            Type::Bool | Type::U8 => 1,
            Type::U16 => 2,
            Type::U32 | Type::I32 | Type::F32 => 4,
            Type::I64 | Type::F64 => 8,
        }
    }

    /// The type of the cell that holds such a number.
    pub fn in_cells(self) -> Type {
        if self == Type::Bool { Type::I32 } else { self }
    }

    /// Whether this is `f32` or `f64`.
    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, Type::F32 | Type::F64)
    }

    /// Whether this is an integer type.
    pub fn is_integer(self) -> bool {
        self != Type::Bool && !self.is_float()
    }

    /// Whether this type has negative numbers.
    pub fn is_signed(self) -> bool {
        matches!(self, Type::I32 | Type::I64 | Type::F32 | Type::F64)
    }

    /// `n as Self`; for `bool`, `n != 0`.
    pub fn of(self, n: i64) -> Value {
        Value::I64(n).cast(self)
    }

    /// The type that a bit cast makes of this one: the signed integer as wide as a float, or the reverse.
    #[inline]
    pub fn bit_twin(self) -> Option<Type> {
        match self {
            Type::F32 => Some(Type::I32),
            Type::F64 => Some(Type::I64),
            Type::I32 => Some(Type::F32),
            Type::I64 => Some(Type::F64),
            _ => None,
        }
    }

    /// The least positive number of a float type that is not subnormal.
    pub(crate) fn least_normal(self) -> f64 {
        if self == Type::F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE }
    }
}

/// Prints the type as Rust spells it.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A typed number. Two are equal when their types and bits are.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Value {
    Bool(bool),
    U8(u8),
    U16(u16),
    U32(u32),
    I32(i32),
    I64(i64),
    F32(f32),
    F64(f64),
}

impl Value {
    /// The value's type.
    #[inline]
    pub fn ty(self) -> Type {
        match self {
            Value::Bool(_) => Type::Bool,
            Value::U8(_) => Type::U8,
            Value::U16(_) => Type::U16,
            Value::U32(_) => Type::U32,
            Value::I32(_) => Type::I32,
            Value::I64(_) => Type::I64,
            Value::F32(_) => Type::F32,
            Value::F64(_) => Type::F64,
        }
    }

    /// The value's bits, zero-extended.
    pub fn bits(self) -> u64 {
        match self {
            Value::Bool(x) => x.into(),
            Value::U8(x) => x.into(),
            Value::U16(x) => x.into(),
            Value::U32(x) => x.into(),
            Value::I32(x) => x.cast_unsigned().into(),
            Value::I64(x) => x.cast_unsigned(),
            Value::F32(x) => x.to_bits().into(),
            Value::F64(x) => x.to_bits(),
        }
    }

    /// The value of type `ty` that has these low bits.
    pub fn from_bits(ty: Type, bits: u64) -> Value {
        match ty {
            Type::Bool => Value::Bool(bits & 1 == 1),
            Type::U8 => Value::U8(bits as u8),
            Type::U16 => Value::U16(bits as u16),
            Type::U32 => Value::U32(bits as u32),
            Type::I32 => Value::I32(bits as i32),
            Type::I64 => Value::I64(bits as i64),
            Type::F32 => Value::F32(f32::from_bits(bits as u32)),
            Type::F64 => Value::F64(f64::from_bits(bits)),
        }
    }

    /// Cell `index` of an array of `ty` held in `bytes`.
    #[inline]
    pub fn load(ty: Type, bytes: &[u8], index: usize) -> Value {
        let mut bits = [0; 8];
        bits[..ty.size()].copy_from_slice(&bytes[index * ty.size()..][..ty.size()]);
        Value::from_bits(ty, u64::from_le_bytes(bits))
    }

    /// Writes cell `index` of an array of this value's type held in `bytes`.
    #[inline]
    pub fn store(self, bytes: &mut [u8], index: usize) {
        let size = self.ty().size();
        bytes[index * size..][..size].copy_from_slice(&self.bits().to_le_bytes()[..size]);
    }

    /// `self as ty`; to `bool`, `self != 0`.
    #[inline]
    pub fn cast(self, ty: Type) -> Value {
        macro_rules! convert {
            ($x:expr) => {
                match ty {
                    Type::Bool => Value::Bool($x as f64 != 0.0),
                    Type::U8 => Value::U8($x as u8),
                    Type::U16 => Value::U16($x as u16),
                    Type::U32 => Value::U32($x as u32),
                    Type::I32 => Value::I32($x as i32),
                    Type::I64 => Value::I64($x as i64),
                    Type::F32 => Value::F32($x as f32),
                    Type::F64 => Value::F64($x as f64),
                }
            };
        }
        match self {
            Value::Bool(x) => convert!(u8::from(x)),
            Value::U8(x) => convert!(x),
            Value::U16(x) => convert!(x),
            Value::U32(x) => convert!(x),
            Value::I32(x) => convert!(x),
            Value::I64(x) => convert!(x),
            Value::F32(x) => convert!(x),
            Value::F64(x) => convert!(x),
        }
    }

    /// `self as i64`.
    pub fn as_i64(self) -> i64 {
        self.cast(Type::I64).bits().cast_signed()
    }

    /// `self as f64`.
    pub fn as_f64(self) -> f64 {
        f64::from_bits(self.cast(Type::F64).bits())
    }

    /// Whether this is `true`.
    pub fn is_true(self) -> bool {
        matches!(self, Value::Bool(true))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        self.ty() == other.ty() && self.bits() == other.bits()
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.ty(), self.bits()).hash(state);
    }
}
