//! NumPy's types of numbers, and their conversion to a grid's.

use crate::io::invalid;
use std::{fmt, io};
use stencil_ir::{Type, Value};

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
    /// In bytes; of a complex number, that of each part.
    pub size: usize,
    pub is_complex: bool,
    is_big_endian: bool,
}

impl Number {
    /// The same, or that of pairs of them.
    pub fn paired_if(self, is_complex: bool) -> Number {
        Number { is_complex, ..self }
    }

    pub fn of(ty: Type) -> Number {
        let kind = match ty {
            Type::Bool => Kind::Bool,
            Type::U8 | Type::U16 | Type::U32 => Kind::Unsigned,
            Type::I32 | Type::I64 => Kind::Signed,
            Type::F32 | Type::F64 => Kind::Float,
        };
        Number { kind, size: ty.size(), is_complex: false, is_big_endian: false }
    }

    /// `descr` is a byte order, a kind and a size, as in `<f8`.
    pub fn parse(descr: &str) -> io::Result<Number> {
        let (kind, size) = match descr.trim_start_matches(['<', '>', '|', '=']).as_bytes() {
            b"b1" => (Kind::Bool, b'1'),
            &[b'u', size @ (b'1' | b'2' | b'4' | b'8')] => (Kind::Unsigned, size),
            &[b'i', size @ (b'1' | b'2' | b'4' | b'8')] => (Kind::Signed, size),
            &[b'f', size @ (b'2' | b'4' | b'8')] => (Kind::Float, size),
            b"c8" => (Kind::Float, b'4'),
            b"c16" => (Kind::Float, b'8'),
            _ => {
                return Err(invalid(format!(
                    "its type {descr:?} is no `bool`, integer, float or complex number with parts of up to 64 bits"
                )));
            }
        };
        let (is_complex, is_big_endian) = (descr.contains('c'), descr.starts_with('>'));
        Ok(Number { kind, size: usize::from(size - b'0'), is_complex, is_big_endian })
    }

    pub fn descr(self) -> String {
        let order = if self.is_big_endian { '>' } else { '<' };
        let letter = self.to_string().remove(0);
        format!("{}{letter}{}", if self.size == 1 { '|' } else { order }, self.size << u8::from(self.is_complex))
    }

    /// The same numbers as `ty`, or the position of the first that `ty` cannot stand for, with that number.
    pub fn convert(self, mut numbers: Vec<u8>, ty: Type) -> Result<Vec<u8>, (usize, Stored)> {
        if self.is_big_endian {
            numbers.chunks_exact_mut(self.size).for_each(<[u8]>::reverse);
        }
        if (Number { is_complex: false, is_big_endian: false, ..self }) == Number::of(ty) {
            return Ok(numbers);
        }
        let mut converted = vec![0; numbers.len() / self.size * ty.size()];
        for (position, bytes) in numbers.chunks_exact(self.size).enumerate() {
            let stored = self.decode(bytes);
            stored.to(ty).ok_or((position, stored))?.store(&mut converted, position);
        }
        Ok(converted)
    }

    /// From little-endian `bytes`.
    fn decode(self, bytes: &[u8]) -> Stored {
        let bits = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let unused = 64 - 8 * self.size;
        match (self.kind, self.size) {
            (Kind::Bool, _) => Stored::Integer((bits != 0).into()),
            (Kind::Unsigned, _) => Stored::Integer(bits.into()),
            (Kind::Signed, _) => Stored::Integer(((bits << unused).cast_signed() >> unused).into()),
            (Kind::Float, 2) => Stored::Float(half_precision(bits as u16)),
            (Kind::Float, 4) => Stored::Float(f32::from_bits(bits as u32).into()),
            (Kind::Float, _) => Stored::Float(f64::from_bits(bits)),
        }
    }
}

/// A number of a file, exactly.
#[derive(Clone, Copy, Debug)]
pub(super) enum Stored {
    Integer(i128),
    Float(f64),
}

impl Stored {
    /// A float rounds to the nearest float, unless it overflows. Every other conversion must be exact.
    fn to(self, ty: Type) -> Option<Value> {
        match self {
            Stored::Float(x) if ty.is_float() => {
                Some(Value::F64(x).cast(ty)).filter(|rounded| rounded.as_f64().is_finite() == x.is_finite())
            }
            // The fraction of a NaN or an infinity is NaN, and what the cast clamps fits no grid.
            Stored::Float(x) => Stored::Integer(x as i128).to(ty).filter(|_| x.fract() == 0.0),
            Stored::Integer(n) if ty.is_float() => {
                Some(Value::F64(n as f64).cast(ty)).filter(|value| value.as_f64() as i128 == n)
            }
            Stored::Integer(n) => Some(ty.of(n as i64)).filter(|value| i128::from(value.as_i64()) == n),
        }
    }

    /// Why `ty` cannot stand for it, and the way out.
    pub fn problem(self, ty: Type) -> String {
        let wider = [Type::I64, Type::F64].into_iter().filter(|&wider| self.to(wider).is_some());
        let wider = wider.min_by_key(|wider| wider.is_float() != ty.is_float());
        let wider = wider.map(|ty| format!("load it as `{ty}`, or ")).unwrap_or_default();
        let problem = match self {
            Stored::Float(x) if ty.is_float() => format!("{x:?}, which overflows `{ty}`"),
            Stored::Float(x) => format!("{x:?}, which `{ty}` cannot hold exactly"),
            Stored::Integer(n) => format!("{n}, which `{ty}` cannot hold exactly"),
        };
        format!("{problem}; {wider}convert it with `array.astype('{}')`", Number::of(ty))
    }
}

/// As NumPy names it.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::Bool => write!(f, "bool"),
            Kind::Unsigned => write!(f, "uint{}", 8 * self.size),
            Kind::Signed => write!(f, "int{}", 8 * self.size),
            Kind::Float if self.is_complex => write!(f, "complex{}", 16 * self.size),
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
