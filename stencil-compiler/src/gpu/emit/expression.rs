//! Numbers and operations in C, with the meaning that Rust gives them.

use super::dialect::{Spelling, fill};
use stencil_ir::{Library, Op, Type, Value};

impl Spelling {
    pub(super) fn literal(&self, value: Value) -> String {
        let text = match value {
            Value::Bool(truth) => truth.to_string(),
            // The least integer has no literal: its magnitude does not fit.
            Value::I32(i32::MIN) => format!("{} - 1", -i32::MAX),
            Value::I64(i64::MIN) => format!("{}{} - 1", -i64::MAX, self.i64_suffix),
            Value::U32(n) => format!("{n}u"),
            Value::U8(_) | Value::U16(_) => format!("(({}){})", self.scalar(value.ty()), value.bits()),
            Value::I32(n) => n.to_string(),
            Value::I64(n) => format!("{n}{}", self.i64_suffix),
            Value::F32(x) if x.is_finite() => format!("{x:?}f"),
            Value::F64(x) if x.is_finite() => format!("{x:?}"),
            Value::F32(_) => fill(self.from_bits[0], &[self.literal(Value::from_bits(Type::I32, value.bits()))]),
            Value::F64(_) => fill(self.from_bits[1], &[self.literal(Value::from_bits(Type::I64, value.bits()))]),
        };
        if text.starts_with('-') { format!("({text})") } else { text }
    }

    /// `op` on `operands`, which are names or literals; `ty` is the type of the first.
    pub(super) fn operation(&self, op: Op, ty: Type, operands: &[String]) -> String {
        let template = match op {
            Op::Group => "$0".to_owned(),
            Op::Call(_) => return self.call(op, ty, operands),
            Op::Cast(to) if ty.is_float() && to.is_integer() => {
                let greatest = (1_u32 << (8 * to.size().min(2))) - 1;
                match to {
                    Type::U8 | Type::U16 => format!("$0 >= {greatest} ? {greatest} : $0 > 0 ? (int)$0 : 0"),
                    _ => format!("$0 != $0 ? 0 : {}", self.to_integer[to as usize - Type::U32 as usize]),
                }
            }
            Op::Cast(to) => format!("({})$0", self.scalar(to)),
            Op::BitCast(to) if to.is_float() => self.from_bits[to.size() / 8].to_owned(),
            Op::BitCast(to) => self.to_bits[to.size() / 8].to_owned(),
            Op::Select => "$0 ? $1 : $2".to_owned(),
            Op::Not if ty == Type::Bool => "!$0".to_owned(),
            Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::And | Op::Or | Op::Xor => format!("$0 {} $1", symbol(op)),
            _ if ty.is_float() => self.on_floats(op),
            _ if !ty.is_signed() => on_unsigned(op, ty),
            _ => on_integers(op, ty),
        };
        let suffix = if ty == Type::F32 { self.f32_suffix } else { "" };
        fill(&template.replace("$f", suffix).replace("$t", self.scalar(ty)), operands)
    }

    pub(super) fn subroutine_name(&self, op: Op, ty: Type) -> String {
        let name = match op {
            Op::Call(function) => function.method(),
            Op::Div => "quotient",
            _ => "root",
        };
        format!("{name}_{}", self.scalar(ty))
    }

    /// The same as [`Spelling::operation`], by a subroutine.
    pub(super) fn call(&self, op: Op, ty: Type, operands: &[String]) -> String {
        format!("{}({})", self.subroutine_name(op, ty), operands.join(", "))
    }

    fn on_floats(&self, op: Op) -> String {
        let unary = |name: &str| format!("{name}$f($0)");
        match op {
            Op::Neg => "-$0".to_owned(),
            Op::Abs => unary("fabs"),
            Op::Sqrt => unary("sqrt"),
            Op::Floor => unary("floor"),
            Op::Ceil => unary("ceil"),
            Op::Round => unary("round"),
            Op::Trunc => unary("trunc"),
            Op::Signum => "$0 != $0 ? $0 : copysign$f(($t)1, $0)".to_owned(),
            Op::Rem => "fmod$f($0, $1)".to_owned(),
            Op::RemEuclid => "fmod$f($0, $1) < 0 ? fmod$f($0, $1) + fabs$f($1) : fmod$f($0, $1)".to_owned(),
            Op::Min => self.extremes[0].to_owned(),
            Op::Max => self.extremes[1].to_owned(),
            Op::Fma => "fma$f($0, $1, $2)".to_owned(),
            Op::RoundTiesEven => unary("rint"),
            Op::Copysign => "copysign$f($0, $1)".to_owned(),

            Op::Library(Library::Exp) => unary("exp"),
            Op::Library(Library::Ln) => unary("log"),
            Op::Library(Library::Sin) => unary("sin"),
            _ => format!("$0 {} $1", symbol(op)),
        }
    }
}

/// C widens the narrow types to `int`, in which a product could overflow.
fn on_unsigned(op: Op, ty: Type) -> String {
    match op {
        Op::Div | Op::DivEuclid => "$1 == 0 ? 0 : $0 / $1".to_owned(),
        Op::Rem | Op::RemEuclid => "$1 == 0 ? 0 : $0 % $1".to_owned(),
        Op::Shl => format!("($t)((unsigned int)$0 << ((int)$1 & {}))", 8 * ty.size() - 1),
        Op::Add | Op::Sub | Op::Mul => format!("($t)((unsigned int)$0 {} (unsigned int)$1)", symbol(op)),
        _ => format!("($t)({})", on_integers(op, ty)),
    }
}

/// Overflow is undefined for C's signed integers, so what may wrap is done unsigned.
fn on_integers(op: Op, ty: Type) -> String {
    const NEGATED: &str = "($t)-(unsigned $t)$0";
    let count = format!("((int)$1 & {})", 8 * ty.size() - 1);
    match op {
        Op::Neg => NEGATED.to_owned(),
        Op::Not => "~$0".to_owned(),
        Op::Abs => format!("$0 < 0 ? {NEGATED} : $0"),
        Op::Signum => "($0 > 0) - ($0 < 0)".to_owned(),
        Op::Div => format!("$1 == 0 ? 0 : $1 == -1 ? {NEGATED} : $0 / $1"),
        Op::DivEuclid => format!("$1 == 0 ? 0 : $1 == -1 ? {NEGATED} : $0 / $1 - ($0 % $1 >= 0 ? 0 : $1 > 0 ? 1 : -1)"),
        Op::Rem => "$1 == 0 || $1 == -1 ? 0 : $0 % $1".to_owned(),
        // The first case spares periodic indices a division where they are inside already.
        Op::RemEuclid => "$0 >= 0 && $0 < $1 ? $0 : $1 == 0 || $1 == -1 ? 0 : $0 % $1 >= 0 ? $0 % $1 \
                          : $1 < 0 ? $0 % $1 - $1 : $0 % $1 + $1"
            .to_owned(),
        Op::Min => "$0 < $1 ? $0 : $1".to_owned(),
        Op::Max => "$0 < $1 ? $1 : $0".to_owned(),
        Op::Shl => format!("($t)((unsigned $t)$0 << {count})"),
        Op::Shr => format!("$0 >> {count}"),
        _ => format!("($t)((unsigned $t)$0 {} (unsigned $t)$1)", symbol(op)),
    }
}

/// The infix operator of C that does `op`, where nothing overflows.
pub(super) fn symbol(op: Op) -> &'static str {
    match op {
        Op::Add => "+",
        Op::Sub => "-",
        Op::Mul => "*",
        Op::Div => "/",
        Op::Rem => "%",
        Op::And => "&",
        Op::Or => "|",
        Op::Xor => "^",
        Op::Eq => "==",
        Op::Ne => "!=",
        Op::Lt => "<",
        Op::Le => "<=",
        _ => unreachable!("{op:?} is no infix operator"),
    }
}
