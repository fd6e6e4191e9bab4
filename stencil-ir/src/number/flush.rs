//! Arithmetic without subnormal numbers, from operations that have them or that cannot be trusted near them.
//!
//! An operation takes a subnormal operand for the zero of its sign. Its result is rounded as if exponents had no lower
//! bound, and becomes the zero of its sign if it is then below the least normal number. That is what the flush modes of
//! x86 and of NVIDIA do. A copy or a choice only moves bits.
//!
//! Flushing IEEE's result is not the same: `0.99999994 * f32::MIN_POSITIVE` is rounded up to a normal number there, and
//! is zero here. So the operation is done once more on larger numbers, where its rounding has all its digits.

use super::{Arithmetic, Immediate, Op, Type, Value};
use serde::{Deserialize, Serialize};

/// What a program does with subnormal numbers. As an [`Arithmetic`], it computes at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Subnormals {
    /// What IEEE 754 says.
    #[default]
    Keep,
    /// They count as zeros, and no operation gives one.
    Flush,
}

impl Subnormals {
    /// A constant or a host value, as the program sees it.
    #[inline]
    pub fn admit(self, value: Value) -> Value {
        let is_flushed = self == Subnormals::Flush && value.ty().is_float() && is_tiny(value);
        if is_flushed { operand(&mut Immediate, value) } else { value }
    }

    /// Whether it can change what `op` does, whose first operand is of type `first`.
    #[inline]
    pub fn affects(self, op: Op, first: Type) -> bool {
        self == Subnormals::Flush
            && match op {
                Op::Group | Op::Select => false,
                Op::Cast(to) | Op::BitCast(to) => to != first && (to.is_float() || first.is_float()),
                _ => first.is_float(),
            }
    }

    /// [`Op::evaluate`], in this mode.
    #[inline]
    pub fn evaluate(self, op: Op, operands: &[Value]) -> Value {
        if !self.affects(op, operands[0].ty()) {
            return op.evaluate(operands);
        }
        let flushed = [0, 1, 2].map(|position| self.admit(operands[position.min(operands.len() - 1)]));
        let flushed = &flushed[..operands.len()];
        if let Op::Call(function) = op {
            return function.definition(flushed[0].ty()).evaluate(&mut Subnormals::Flush, flushed);
        }
        match op.evaluate(flushed) {
            plain if plain.ty().is_float() && is_tiny(plain) || op == Op::RemEuclid => {
                result(&mut Immediate, Underflow::Gradual, op, flushed)
            }
            plain => plain,
        }
    }
}

impl Arithmetic for Subnormals {
    type Number = Value;

    fn constant(&mut self, value: Value) -> Value {
        self.admit(value)
    }

    fn apply(&mut self, op: Op, operands: &[Value]) -> Value {
        self.evaluate(op, operands)
    }

    fn type_of(&self, number: Value) -> Type {
        number.ty()
    }
}

/// Whether a float is neither zero nor above the least normal number.
#[inline]
fn is_tiny(value: Value) -> bool {
    value.as_f64() != 0.0 && value.as_f64().abs() <= value.ty().least_normal()
}

/// What a device's plain operations do below the least normal number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Underflow {
    /// What IEEE 754 says.
    Gradual,
    /// All that OpenCL allows: an operand, or a result before it is rounded, may become a zero of either sign.
    Unreliable,
}

/// A float, as an operation takes it.
pub fn operand<A: Arithmetic>(a: &mut A, x: A::Number) -> A::Number {
    flushed(a, x, &[x])
}

/// The result of `op` on `operands`, none of which is subnormal. An [`Op::Call`] must flush by itself.
pub fn result<A: Arithmetic>(a: &mut A, underflow: Underflow, op: Op, operands: &[A::Number]) -> A::Number {
    let (first, ty) = (operands[0], a.type_of(operands[0]));
    match op {
        Op::Cast(Type::F32) if ty == Type::F64 => return narrowed(a, first),
        Op::RemEuclid => {
            let (rest, zero) = (result(a, underflow, Op::Rem, operands), a.constant(ty.of(0)));
            let raised = [rest, a.apply(Op::Abs, &operands[1..])];
            let choice = [a.apply(Op::Lt, &[rest, zero]), result(a, underflow, Op::Add, &raised), rest];
            return a.apply(Op::Select, &choice);
        }
        _ => {}
    }
    let plain = a.apply(op, operands);
    match op {
        // These are exact wherever they are tiny.
        Op::Add | Op::Sub if underflow == Underflow::Gradual => operand(a, plain),
        Op::BitCast(to) if to.is_float() => operand(a, plain),
        Op::Rem => flushed(a, plain, &[first]),
        Op::Add | Op::Sub | Op::Mul | Op::Fma => checked_at_scale(a, underflow, (op, operands), plain),
        Op::Div => {
            // No quotient is so little below a power of two that it would be rounded up to it.
            let sizes = [first, operands[1]].map(|x| a.apply(Op::Abs, &[x]));
            let factors = [sizes[0], float(a, ty, ty.least_normal().recip())];
            let sides = [a.apply(Op::Mul, &factors), sizes[1]];
            let choice = [a.apply(Op::Lt, &sides), zero(a, operands), plain];
            a.apply(Op::Select, &choice)
        }
        _ => plain,
    }
}

/// The result of a sum or a product, from its `plain` one.
fn checked_at_scale<A: Arithmetic>(
    a: &mut A,
    underflow: Underflow,
    (op, operands): (Op, &[A::Number]),
    plain: A::Number,
) -> A::Number {
    // Half of the range. Nothing that cancels is still tiny at this scale, and an operand that overflows is too large
    // to have a tiny result.
    let ty = a.type_of(plain);
    let scale = 2.0_f64.powi(if ty == Type::F32 { 64 } else { 512 });
    let (factor, least) = (float(a, ty, scale), scale * ty.least_normal());
    let is_scaled = |position: usize| position != 1 || matches!(op, Op::Add | Op::Sub);
    let larger =
        operands.iter().zip(0..).map(|(&x, at)| if is_scaled(at) { a.apply(Op::Mul, &[x, factor]) } else { x });
    let larger: Vec<A::Number> = larger.collect();
    let scaled = a.apply(op, &larger);
    let is_zero = has_size(a, scaled, Op::Lt, least);
    if underflow == Underflow::Gradual {
        let nothing = zero(a, &[plain]);
        return a.apply(Op::Select, &[is_zero, nothing, plain]);
    }
    let edge = [float(a, ty, ty.least_normal()), scaled];
    let choice = [has_size(a, scaled, Op::Eq, least), a.apply(Op::Copysign, &edge), plain];
    let kept = a.apply(Op::Select, &choice);
    let nothing = zero(a, if op == Op::Mul { operands } else { std::slice::from_ref(&scaled) });
    if op != Op::Fma {
        return a.apply(Op::Select, &[is_zero, nothing, kept]);
    }
    // A lone product may still underflow, and lose its sign.
    let is_nil = [0, 1, 2].map(|at| has_size(a, operands[at], Op::Eq, 0.0));
    let choice = [is_nil[2], zero(a, &operands[..2]), nothing];
    let choice = [is_zero, a.apply(Op::Select, &choice), kept];
    let fused = a.apply(Op::Select, &choice);
    // Mesa's `fma` gets the sign of a sum of two zeros wrong.
    let terms = [a.apply(Op::Mul, &operands[..2]), operands[2]];
    let choice = [a.apply(Op::Or, &is_nil[..2]), a.apply(Op::Add, &terms), fused];
    a.apply(Op::Select, &choice)
}

/// An `f64` as an `f32`.
fn narrowed<A: Arithmetic>(a: &mut A, x: A::Number) -> A::Number {
    let least = Type::F32.least_normal();
    let edge = [float(a, Type::F64, least), x];
    let is_zero = has_size(a, x, Op::Lt, least * (1.0 - f64::from(f32::EPSILON) / 4.0));
    let choice = [is_zero, zero(a, &[x]), a.apply(Op::Copysign, &edge)];
    let choice = [has_size(a, x, Op::Lt, least), a.apply(Op::Select, &choice), x];
    let safe = a.apply(Op::Select, &choice);
    a.apply(Op::Cast(Type::F32), &[safe])
}

/// `x` if it is normal, and else the [`zero`] of `signs`.
fn flushed<A: Arithmetic>(a: &mut A, x: A::Number, signs: &[A::Number]) -> A::Number {
    let choice = [has_size(a, x, Op::Lt, a.type_of(x).least_normal()), zero(a, signs), x];
    a.apply(Op::Select, &choice)
}

/// The zero with the sign of the product of `signs`. It is made of integers, which no device flushes.
fn zero<A: Arithmetic>(a: &mut A, signs: &[A::Number]) -> A::Number {
    let ty = a.type_of(signs[0]);
    let twin = ty.bit_twin().expect("it is a float");
    let bits: Vec<A::Number> = signs.iter().map(|&x| a.apply(Op::BitCast(twin), &[x])).collect();
    let product = if let [only] = bits[..] { only } else { a.apply(Op::Xor, &bits) };
    let mask = a.constant(Value::from_bits(twin, 1 << (8 * twin.size() - 1)));
    let sign = a.apply(Op::And, &[product, mask]);
    a.apply(Op::BitCast(ty), &[sign])
}

/// Compares the magnitude of `x` with `size`.
fn has_size<A: Arithmetic>(a: &mut A, x: A::Number, comparison: Op, size: f64) -> A::Number {
    let sides = [a.apply(Op::Abs, &[x]), float(a, a.type_of(x), size)];
    a.apply(comparison, &sides)
}

fn float<A: Arithmetic>(a: &mut A, ty: Type, number: f64) -> A::Number {
    a.constant(Value::F64(number).cast(ty))
}

impl Underflow {
    /// The worst that a device with such `f32`s may make of `op`. Every zero that it makes up has the wrong sign.
    pub fn evaluate(self, op: Op, operands: &[Value]) -> Value {
        let plain = op.evaluate(operands);
        let moves_bits = matches!(op, Op::BitCast(_)) || !Subnormals::Flush.affects(op, operands[0].ty());
        if self == Underflow::Gradual || moves_bits {
            return plain;
        }
        let lost = |x: Value| Value::F64(0.0_f64.copysign(-x.as_f64())).cast(x.ty());
        let taken = |&x: &Value| if x.ty() != Type::F32 || Subnormals::Flush.admit(x) == x { x } else { lost(x) };
        let operands: Vec<Value> = operands.iter().map(taken).collect();
        let adds_nothing = op == Op::Fma && operands[2].ty() == Type::F32 && operands[2].as_f64() == 0.0;
        let plain = if adds_nothing { Op::Mul.evaluate(&operands[..2]) } else { op.evaluate(&operands) };
        if plain.ty() != Type::F32
            || !matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Fma | Op::Rem | Op::Cast(_))
        {
            return plain;
        }
        let wide: Vec<Value> = operands.iter().map(|x| x.cast(Type::F64)).collect();
        let unrounded = if let Op::Cast(_) = op { wide[0] } else { op.evaluate(&wide) }.as_f64();
        if unrounded != 0.0 && unrounded.abs() < Type::F32.least_normal() { lost(plain) } else { plain }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::number::Function;
    use crate::number::divisor::tests::hard_number;

    impl Arithmetic for Underflow {
        type Number = Value;

        fn constant(&mut self, value: Value) -> Value {
            value
        }

        fn apply(&mut self, op: Op, operands: &[Value]) -> Value {
            self.evaluate(op, operands)
        }

        fn type_of(&self, number: Value) -> Type {
            number.ty()
        }
    }

    #[test]
    fn a_result_is_rounded_before_it_is_flushed() {
        let [least, below, above] = [f32::MIN_POSITIVE, 1.0_f32.next_down(), 1.0_f32.next_up()];
        let product = |x: f32, y: f32| Subnormals::Flush.evaluate(Op::Mul, &[x, y].map(Value::F32));
        assert_eq!((below * least, product(-below, least)), (least, Value::F32(-0.0)));
        assert_eq!(product(below.next_down(), above * least), Value::F32(least));
    }

    /// Engines take a function's shortcut or its general routine as they please.
    #[test]
    fn elementary_functions_lose_no_accuracy() {
        let mut random = fastrand::Rng::with_seed(1);
        for (&function, ty) in Function::ALL.iter().flat_map(|function| [(function, Type::F32), (function, Type::F64)])
        {
            let op = Op::Call(function);
            for _ in 0..3000 {
                let mut argument = |_| {
                    let usual = Value::F64((random.f64() - 0.5) * [4.0, 20.0, 60.0, 300.0, 2200.0][random.usize(..5)]);
                    Subnormals::Flush.admit(if random.bool() { usual.cast(ty) } else { hard_number(&mut random, ty) })
                };
                let arguments = Vec::from_iter((0..function.arity()).map(&mut argument));
                let (got, ieee) = (Subnormals::Flush.evaluate(op, &arguments), op.evaluate(&arguments));
                let [general] = function.definition(ty).general.run(&mut Subnormals::Flush, &arguments);
                if !(got.as_f64().is_nan() && ieee.as_f64().is_nan()) {
                    assert_eq!(got, general, "{function:?} of {arguments:?}");
                    assert_eq!(got, Subnormals::Flush.admit(ieee), "{function:?} of {arguments:?}");
                }
            }
        }
    }

    #[test]
    fn a_device_without_subnormals_gets_the_same_bits() {
        use Op::*;
        let (mut random, mut mended) = (fastrand::Rng::with_seed(1), 0);
        let ops = [(Add, 2), (Sub, 2), (Mul, 2), (Div, 2), (Fma, 3), (Rem, 2), (RemEuclid, 2), (Cast(Type::F32), 1)];
        for (op, count) in ops.into_iter().cycle().take(800_000) {
            let mut operands = Vec::from_iter((0..count).map(|_| hard_number(&mut random, Type::F32)));
            if count == 1 {
                operands[0] = Value::F64(operands[0].as_f64() * (1.0 - random.f64() * f64::from(f32::EPSILON)));
            } else if random.u32(..4) == 0 {
                operands[1] = Op::Div.evaluate(&[Value::F32(f32::MIN_POSITIVE), operands[0]]);
            }
            let (wanted, mut device) = (Subnormals::Flush.evaluate(op, &operands), Underflow::Unreliable);
            let taken: Vec<Value> = operands.iter().map(|&x| operand(&mut device, x)).collect();
            let got = result(&mut device, Underflow::Unreliable, op, &taken);
            assert!(got == wanted || got.as_f64().is_nan() && wanted.as_f64().is_nan(), "{op:?} of {operands:?}");
            mended += usize::from(wanted.as_f64() != 0.0 && device.evaluate(op, &taken).as_f64() == 0.0);
        }
        assert!(mended > 100, "only {mended} results were rounded up to the least normal number");
    }
}
