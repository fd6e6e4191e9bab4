//! Many numbers of one type, for an interpreter that carries out each operation on all of them at once.

use super::{Op, Subnormals, Type, Value};

/// Numbers of one type.
#[derive(Clone, Debug)]
pub struct Numbers {
    ty: Type,
    bits: Vec<u64>,
}

/// Evaluates `$work` with `$known` as a constant that equals `$ty`, so that its loop does not ask for each number.
macro_rules! with_type {
    ($ty:expr, $known:ident => $work:expr) => {
        with_type!($ty, $known => $work; Bool U8 U16 U32 I32 I64 F32 F64)
    };
    ($ty:expr, $known:ident => $work:expr; $($variant:ident)*) => {
        match $ty {
            $(Type::$variant => {
                const $known: Type = Type::$variant;
                $work
            })*
        }
    };
}

impl Numbers {
    /// `count` times one value.
    pub fn filled(value: Value, count: usize) -> Numbers {
        Numbers { ty: value.ty(), bits: vec![value.bits(); count] }
    }

    /// `count` consecutive `i64`s.
    pub fn counting(first: i64, count: usize) -> Numbers {
        let bits = (0..count as u64).map(|place| first.cast_unsigned().wrapping_add(place));
        Numbers { ty: Type::I64, bits: bits.collect() }
    }

    /// The `values`, which are of type `ty`.
    pub fn of(ty: Type, values: impl Iterator<Item = Value>) -> Numbers {
        Numbers { ty, bits: values.map(Value::bits).collect() }
    }

    /// `count` cells from `first` on, of an array of `ty` held in `bytes`.
    pub fn load(ty: Type, bytes: &[u8], first: usize, count: usize) -> Numbers {
        with_type!(ty, TY => Numbers::of(TY, (first..first + count).map(|index| Value::load(TY, bytes, index))))
    }

    /// Writes the cells from `first` on, of an array of their type held in `bytes`.
    pub fn store(&self, bytes: &mut [u8], first: usize) {
        let cells = (first..).zip(&self.bits);
        with_type!(self.ty, TY => cells.for_each(|(index, &bits)| Value::from_bits(TY, bits).store(bytes, index)));
    }

    /// The number at `place`.
    #[inline]
    pub fn get(&self, place: usize) -> Value {
        Value::from_bits(self.ty, self.bits[place])
    }

    /// [`Subnormals::evaluate`] at each place.
    pub fn apply(subnormals: Subnormals, op: Op, operands: &[&Numbers]) -> Numbers {
        let types: Vec<Type> = operands.iter().map(|operand| operand.ty).collect();
        let ty = op.result(&types).unwrap_or_else(|| panic!("{op:?} does not take {types:?}"));
        let is_plain = !subnormals.affects(op, types[0]);
        match *operands {
            [a] if is_plain => with_type!(a.ty, TY => {
                Numbers::of(ty, a.bits.iter().map(|&a| op.evaluate_inline(&[Value::from_bits(TY, a)])))
            }),
            [a, b] if is_plain && a.ty == b.ty => with_type!(a.ty, TY => {
                let pairs = a.bits.iter().zip(&b.bits);
                Numbers::of(ty, pairs.map(|(&a, &b)| op.evaluate_inline(&[Value::from_bits(TY, a), Value::from_bits(TY, b)])))
            }),
            _ => {
                let at = |place: usize| [0, 1, 2].map(|operand| operands[operand.min(operands.len() - 1)].get(place));
                Numbers::of(
                    ty,
                    (0..operands[0].bits.len()).map(|place| subnormals.evaluate(op, &at(place)[..operands.len()])),
                )
            }
        }
    }
}
