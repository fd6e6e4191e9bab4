//! NumPy's types of numbers, and their exact conversion to a grid's.

use crate::io::invalid;
use std::{fmt, io};
use stencil_compiler::number::{Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Bool,
    Unsigned,
    Signed,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Number {
    kind: Kind,
    pub size: usize,
    is_big_endian: bool,
}

impl Number {
    pub fn of(ty: Type) -> Number {
        let kind = match ty {
            Type::Bool => Kind::Bool,
            Type::U8 | Type::U16 | Type::U32 => Kind::Unsigned,
            Type::I32 | Type::I64 => Kind::Signed,
            Type::F32 | Type::F64 => Kind::Float,
        };
        Number { kind, size: ty.size(), is_big_endian: false }
    }

    /// `descr` is a byte order, a kind and a size, as in `<f8`.
    pub fn parse(descr: &str) -> io::Result<Number> {
        let (kind, size) = match descr.trim_start_matches(['<', '>', '|', '=']).as_bytes() {
            b"b1" => (Kind::Bool, b'1'),
            &[b'u', size @ (b'1' | b'2' | b'4' | b'8')] => (Kind::Unsigned, size),
            &[b'i', size @ (b'1' | b'2' | b'4' | b'8')] => (Kind::Signed, size),
            &[b'f', size @ (b'2' | b'4' | b'8')] => (Kind::Float, size),
            [b'c', ..] => {
                return Err(invalid("it holds complex numbers; save `numpy.stack([z.real, z.imag], axis=-1)`"));
            }
            _ => return Err(invalid(format!("its type {descr:?} is no `bool`, integer or float of up to 64 bits"))),
        };
        Ok(Number { kind, size: usize::from(size - b'0'), is_big_endian: descr.starts_with('>') })
    }

    pub fn descr(self) -> String {
        let order = if self.is_big_endian { '>' } else { '<' };
        let letter = self.to_string().remove(0);
        format!("{}{letter}{}", if self.size == 1 { '|' } else { order }, self.size)
    }

    /// The binary digits that every number of this type fits in.
    fn digits(self) -> usize {
        match (self.kind, self.size) {
            (Kind::Bool, _) => 1,
            (Kind::Unsigned, size) => 8 * size,
            (Kind::Signed, size) => 8 * size - 1,
            (Kind::Float, 2) => 11,
            (Kind::Float, 4) => f32::MANTISSA_DIGITS as usize,
            (Kind::Float, _) => f64::MANTISSA_DIGITS as usize,
        }
    }

    /// Whether `ty` has every number of this type.
    pub fn fits(self, ty: Type) -> bool {
        let has_kind = match self.kind {
            Kind::Bool | Kind::Unsigned => true,
            Kind::Signed => ty.is_signed(),
            Kind::Float => ty.is_float(),
        };
        has_kind && self.digits() <= Number::of(ty).digits()
    }

    /// The same numbers as `ty`, which they [fit](Number::fits).
    pub fn convert(self, mut numbers: Vec<u8>, ty: Type) -> Vec<u8> {
        if self.is_big_endian {
            numbers.chunks_exact_mut(self.size).for_each(<[u8]>::reverse);
        }
        if (Number { is_big_endian: false, ..self }) == Number::of(ty) {
            return numbers;
        }
        let mut converted = vec![0; numbers.len() / self.size * ty.size()];
        for (position, bytes) in numbers.chunks_exact(self.size).enumerate() {
            let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
            let unused = 64 - 8 * self.size;
            let value = match (self.kind, self.size) {
                (Kind::Bool, _) => Value::Bool(bits != 0),
                (Kind::Unsigned, _) => Value::I64(bits.cast_signed()),
                (Kind::Signed, _) => Value::I64((bits << unused).cast_signed() >> unused),
                (Kind::Float, 2) => Value::F64(half_precision(bits as u16)),
                (Kind::Float, _) => Value::from_bits(Type::F32, bits),
            };
            value.cast(ty).store(&mut converted, position);
        }
        converted
    }
}

/// As NumPy names it.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Bool => write!(f, "bool"),
            Kind::Unsigned => write!(f, "uint{}", 8 * self.size),
            Kind::Signed => write!(f, "int{}", 8 * self.size),
            Kind::Float => write!(f, "float{}", 8 * self.size),
        }
    }
}

/// An IEEE float of 16 bits: a sign, 5 bits of exponent and 10 of fraction.
fn half_precision(bits: u16) -> f64 {
    let (exponent, fraction) = (bits >> 10 & 31, f64::from(bits & 1023));
    let magnitude = match exponent {
        0 => fraction / f64::from(1 << 24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (1024.0 + fraction) * f64::from(1 << exponent) / f64::from(1 << 25),
    };
    if bits >> 15 == 1 { -magnitude } else { magnitude }
}
