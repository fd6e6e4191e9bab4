//! Carries out an operation on numbers.

use super::exact::{Division, Extremes};
use super::{Immediate, Library, Op, Value};

impl Op {
    /// The result of the operation.
    ///
    /// # Panics
    /// If [`Op::result`] refuses the operands' types.
    pub fn evaluate(self, operands: &[Value]) -> Value {
        self.evaluate_inline(operands)
    }

    /// The same, for a loop that knows the operands' types.
    #[inline(always)]
    pub(super) fn evaluate_inline(self, operands: &[Value]) -> Value {
        let first = operands[0];
        match (self, first) {
            (Op::Group, _) => first,
            (Op::Cast(ty), _) => first.cast(ty),
            (Op::BitCast(ty), _) => Value::from_bits(ty, first.bits()),
            (Op::Call(function), _) => function.definition(first.ty()).evaluate(&mut Immediate, operands),
            (Op::Select, _) => operands[if first.is_true() { 1 } else { 2 }],
            (_, Value::Bool(a)) => Value::Bool(on_bool(self, a, operands)),
            (_, Value::U8(a)) => on_u8(self, a, operands),
            (_, Value::U16(a)) => on_u16(self, a, operands),
            (_, Value::U32(a)) => on_u32(self, a, operands),
            (_, Value::I32(a)) => on_i32(self, a, operands),
            (_, Value::I64(a)) => on_i64(self, a, operands),
            (_, Value::F32(a)) => on_f32(self, a, operands),
            (_, Value::F64(a)) => on_f64(self, a, operands),
        }
    }
}

fn compare<T: PartialOrd>(op: Op, a: T, b: T) -> bool {
    match op {
        Op::Eq => a == b,
        Op::Ne => a != b,
        Op::Lt => a < b,
        Op::Le => a <= b,
        _ => unreachable!("{op:?} does not take {}", std::any::type_name::<T>()),
    }
}

fn on_bool(op: Op, a: bool, operands: &[Value]) -> bool {
    let b = || operands[1].is_true();
    match op {
        Op::Not => !a,
        Op::And => a & b(),
        Op::Or => a | b(),
        Op::Xor => a ^ b(),
        _ => compare(op, a, b()),
    }
}

macro_rules! on_integer {
    ($name:ident, $integer:ty, $variant:ident) => {
        #[inline(always)]
        fn $name(op: Op, a: $integer, operands: &[Value]) -> Value {
            let b = || operands[1].bits() as $integer;
            Value::$variant(match op {
                Op::Neg => a.wrapping_neg(),
                Op::Not => !a,
                Op::Abs => i128::from(a).unsigned_abs() as $integer,
                Op::Signum => i128::from(a).signum() as $integer,
                Op::Add => a.wrapping_add(b()),
                Op::Sub => a.wrapping_sub(b()),
                Op::Mul => a.wrapping_mul(b()),
                Op::Div => a.quotient(b()),
                Op::Rem => a.remainder(b()),
                Op::DivEuclid => a.whole_quotient(b()),
                Op::RemEuclid => a.modulo(b()),
                Op::Min => a.min(b()),
                Op::Max => a.max(b()),
                Op::And => a & b(),
                Op::Or => a | b(),
                Op::Xor => a ^ b(),
                Op::Shl => a.wrapping_shl(b() as u32),
                Op::Shr => a.wrapping_shr(b() as u32),
                _ => return Value::Bool(compare(op, a, b())),
            })
        }
    };
}
on_integer!(on_u8, u8, U8);
on_integer!(on_u16, u16, U16);
on_integer!(on_u32, u32, U32);
on_integer!(on_i32, i32, I32);
on_integer!(on_i64, i64, I64);

macro_rules! on_float {
    ($name:ident, $float:ty, $variant:ident) => {
        #[inline(always)]
        fn $name(op: Op, a: $float, operands: &[Value]) -> Value {
            let operand = |n: usize| <$float>::from_bits(operands[n].bits() as _);
            let b = || operand(1);
            Value::$variant(match op {
                Op::Neg => -a,
                Op::Abs => a.abs(),
                Op::Signum => a.signum(),
                Op::Sqrt => a.sqrt(),
                Op::Floor => a.floor(),
                Op::Ceil => a.ceil(),
                Op::Round => a.round(),
                Op::Trunc => a.trunc(),
                Op::Add => a + b(),
                Op::Sub => a - b(),
                Op::Mul => a * b(),
                Op::Div => a / b(),
                Op::Rem => a % b(),
                Op::RemEuclid => a.rem_euclid(b()),
                Op::Min => a.least(b()),
                Op::Max => a.greatest(b()),
                Op::Fma => a.mul_add(b(), operand(2)),
                Op::RoundTiesEven => a.round_ties_even(),
                Op::Copysign => a.copysign(b()),
                Op::Library(Library::Exp) => a.exp(),
                Op::Library(Library::Ln) => a.ln(),
                Op::Library(Library::Sin) => a.sin(),
                _ => return Value::Bool(compare(op, a, b())),
            })
        }
    };
}
on_float!(on_f32, f32, F32);
on_float!(on_f64, f64, F64);
