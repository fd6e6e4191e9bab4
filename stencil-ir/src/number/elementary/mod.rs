//! The elementary functions, each written once for both types of floats.
//!
//! A function is recorded as a [`Routine`] of operations that IEEE 754 defines exactly, so it has the same bits on every
//! engine, and vectorises. The tests measure its error against MPFR.

mod circular;
mod error;
mod exponential;
mod float;
mod logarithm;
mod pair;
mod power;
mod quadrant;
#[rustfmt::skip]
mod tables;

use crate::number::arithmetic::Arithmetic;
use crate::number::op::{Function, Op};
use crate::number::routine::{Routine, Step};
use crate::number::term::{Recorder, Term};
use crate::number::value::{Type, Value};
use std::sync::OnceLock;

/// The ways to compute a [`Function`] in one type.
#[derive(Debug)]
pub struct Definition {
    /// Gives the result for any arguments.
    pub general: Routine<1>,
    /// A shorter way for usual arguments. It gives a result, and whether that is the function's.
    pub shortcut: Option<Routine<2>>,
}

impl Definition {
    /// Whether the general routine is so much longer than the shortcut that it should be kept out of loops.
    pub fn has_long_detour(&self) -> bool {
        let length = self.general.operations().count();
        self.shortcut.as_ref().is_some_and(|shortcut| length > 3 * shortcut.operations().count())
    }

    /// The operations that usual arguments take, each with the widest of its types.
    pub fn usual_operations(&self) -> Vec<(Op, Type)> {
        self.shortcut.as_ref().map_or_else(|| self.general.operations().collect(), |it| it.operations().collect())
    }

    /// The result, from an [`Arithmetic`] that computes at once.
    pub fn evaluate<A: Arithmetic<Number = Value>>(&self, a: &mut A, arguments: &[A::Number]) -> A::Number {
        let usual = self.shortcut.as_ref().map(|shortcut| shortcut.run(a, arguments));
        usual.filter(|[_, is_right]| is_right.is_true()).map_or_else(|| self.general.run(a, arguments)[0], |it| it[0])
    }
}

impl Function {
    /// How it is computed in the float type `ty`.
    pub fn definition(self, ty: Type) -> &'static Definition {
        const COUNT: usize = Function::ALL.len();
        static KNOWN: [[OnceLock<Definition>; 2]; COUNT] = [const { [const { OnceLock::new() }; 2] }; COUNT];
        KNOWN[self as usize][usize::from(ty == Type::F64)].get_or_init(|| {
            let [(steps, result, _), (fewer, usual, is_usual)] = [false, true].map(|is_shortcut| {
                let recorder = Recorder { is_shortcut, ..Recorder::default() };
                let result = self.of([0, 1].map(|position| recorder.push(Step::Argument(position), ty))).step;
                (recorder.steps.into_inner(), result, recorder.is_usual.get())
            });
            let shortcut = is_usual.map(|is_usual| Routine::new(fewer, [usual, is_usual]));
            Definition { general: Routine::new(steps, [result]), shortcut }
        })
    }

    fn of<'r>(self, [x, y]: [Term<'r>; 2]) -> Term<'r> {
        match self {
            Function::Exp => exponential::exp(x),
            Function::Exp2 => exponential::exp2(x),
            Function::ExpM1 => exponential::exp_m1(x),
            Function::Sinh => exponential::sinh(x),
            Function::Cosh => exponential::cosh(x),
            Function::Tanh => exponential::tanh(x),
            Function::Ln => logarithm::ln(x),
            Function::Ln1p => logarithm::ln_1p(x),
            Function::Log2 => logarithm::log2(x),
            Function::Log10 => logarithm::log10(x),
            Function::Log => logarithm::log(x, y),
            Function::Asinh => logarithm::asinh(x),
            Function::Acosh => logarithm::acosh(x),
            Function::Atanh => logarithm::atanh(x),
            Function::Sin => circular::sin(x),
            Function::Cos => circular::cos(x),
            Function::Tan => circular::tan(x),
            Function::Asin => circular::asin(x),
            Function::Acos => circular::acos(x),
            Function::Atan => circular::atan(x),
            Function::Atan2 => circular::atan2(x, y),
            Function::Powf => power::powf(x, y),
            Function::Cbrt => power::cbrt(x),
            Function::Hypot => power::hypot(x, y),
            Function::Erf => error::erf(x),
            Function::Erfc => error::erfc(x),
        }
    }
}
