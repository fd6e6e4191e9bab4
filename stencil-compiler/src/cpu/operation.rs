//! Numbers and operations, spelt in Rust.

use stencil_ir::{Op, Type, Value};

pub(super) fn literal(value: Value) -> String {
    match value {
        Value::Bool(x) => x.to_string(),
        Value::U8(_) | Value::U16(_) | Value::U32(_) => value.bits().to_string(),
        Value::I32(x) => x.to_string(),
        Value::I64(x) => x.to_string(),
        Value::F32(x) => format!("f32::from_bits({:#x}) /* {x:?} */", x.to_bits()),
        Value::F64(x) => format!("f64::from_bits({:#x}) /* {x:?} */", x.to_bits()),
    }
}

/// What [`Op::evaluate`] computes, on the variables `operands`, of which the first has type `ty`.
pub(super) fn operation(op: Op, ty: Type, operands: &[String]) -> String {
    let a = &operands[0];
    let method = |name: &str| format!("{a}.{name}({})", operands[1..].join(", "));
    let exact = |path: &str| format!("rt::{path}({})", operands.join(", "));
    let infix = |symbol: &str| format!("{a} {symbol} {}", operands[1]);
    match (op, ty.is_integer()) {
        (Op::Group, _) => a.to_owned(),
        (Op::Cast(to), _) => format!("{a} as {to}"),
        (Op::BitCast(to), true) => format!("{to}::from_bits({a}.cast_unsigned())"),
        (Op::BitCast(_), false) => format!("{a}.to_bits().cast_signed()"),
        (Op::Select, _) => format!("if {a} {{ {} }} else {{ {} }}", operands[1], operands[2]),
        (Op::Not, _) => format!("!{a}"),
        (Op::And, _) => infix("&"),
        (Op::Or, _) => infix("|"),
        (Op::Xor, _) => infix("^"),
        (Op::Eq, _) => infix("=="),
        (Op::Ne, _) => infix("!="),
        (Op::Lt, _) => infix("<"),
        (Op::Le, _) => infix("<="),
        (Op::Shl, _) => format!("{a}.wrapping_shl({} as u32)", operands[1]),
        (Op::Shr, _) => format!("{a}.wrapping_shr({} as u32)", operands[1]),
        (Op::Signum, _) => method("signum"),
        (Op::Sqrt, _) => method("sqrt"),
        (Op::Floor, _) => method("floor"),
        (Op::Ceil, _) => method("ceil"),
        (Op::Round, _) => method("round"),
        (Op::Trunc, _) => method("trunc"),
        (Op::RoundTiesEven, _) => method("round_ties_even"),
        (Op::Copysign, _) => method("copysign"),
        (Op::DivEuclid, _) => exact("Division::whole_quotient"),
        (Op::Fma, _) => method("mul_add"),
        (Op::Call(_), _) => unreachable!("calls have been expanded"),
        (Op::Library(function), _) => method(&format!("{function:?}").to_lowercase()),

        (Op::Neg, true) => method("wrapping_neg"),
        (Op::Abs, true) => method("wrapping_abs"),
        (Op::Add, true) => method("wrapping_add"),
        (Op::Sub, true) => method("wrapping_sub"),
        (Op::Mul, true) => method("wrapping_mul"),
        (Op::Div, true) => exact("Division::quotient"),
        (Op::Rem, true) => exact("Division::remainder"),
        (Op::RemEuclid, true) => exact("Division::modulo"),
        (Op::Min, true) => method("min"),
        (Op::Max, true) => method("max"),

        (Op::Neg, false) => format!("-{a}"),
        (Op::Abs, false) => method("abs"),
        (Op::Add, false) => infix("+"),
        (Op::Sub, false) => infix("-"),
        (Op::Mul, false) => infix("*"),
        (Op::Div, false) => infix("/"),
        (Op::Rem, false) => infix("%"),
        (Op::RemEuclid, false) => method("rem_euclid"),
        (Op::Min, false) => exact("Extremes::least"),
        (Op::Max, false) => exact("Extremes::greatest"),
    }
}
