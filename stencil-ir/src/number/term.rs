//! Numbers whose operators record a [`Routine`], so that a function reads as its formula.

use super::op::Op;
use super::routine::{Routine, Step};
use super::value::{Type, Value};
use std::cell::{Cell, RefCell};

/// The operations so far.
#[derive(Default)]
pub(super) struct Recorder {
    pub steps: RefCell<Vec<(Step, Type)>>,
    /// Whether [`Term::or_if_usual`] takes its shorter way.
    pub is_shortcut: bool,
    /// The `bool` under which that way is right.
    pub is_usual: Cell<Option<usize>>,
}

impl Recorder {
    pub fn push(&self, step: Step, ty: Type) -> Term<'_> {
        let mut steps = self.steps.borrow_mut();
        steps.push((step, ty));
        Term { recorder: self, step: steps.len() - 1, ty }
    }
}

impl<const N: usize> Routine<N> {
    /// What `formula` does with arguments of these `types`.
    pub(super) fn record(types: &[Type], formula: impl for<'r> FnOnce(&[Term<'r>]) -> [Term<'r>; N]) -> Self {
        let recorder = Recorder::default();
        let arguments = types.iter().enumerate().map(|(position, &ty)| recorder.push(Step::Argument(position), ty));
        let results = formula(&Vec::from_iter(arguments)).map(|result| result.step);
        Routine::new(recorder.steps.into_inner(), results)
    }
}

/// Numbers for each type of floats.
pub(super) struct Table {
    pub f32: &'static [f32],
    pub f64: &'static [f64],
}

/// A number of a routine.
#[derive(Clone, Copy)]
pub(super) struct Term<'r> {
    recorder: &'r Recorder,
    pub step: usize,
    pub ty: Type,
}

/// A [`Term`], or a constant that takes the type of the one that it meets.
pub(super) trait Operand<'r>: Copy {
    fn beside(self, other: Term<'r>) -> Term<'r>;
}

impl<'r> Operand<'r> for Term<'r> {
    fn beside(self, _: Term<'r>) -> Term<'r> {
        self
    }
}

impl<'r> Operand<'r> for f64 {
    fn beside(self, other: Term<'r>) -> Term<'r> {
        other.constant(Value::F64(self).cast(other.ty))
    }
}

impl<'r> Operand<'r> for i64 {
    fn beside(self, other: Term<'r>) -> Term<'r> {
        other.constant(other.ty.of(self))
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $op:ident),*) => {$(
        impl<'r, T: Operand<'r>> std::ops::$name<T> for Term<'r> {
            type Output = Term<'r>;

            fn $method(self, other: T) -> Term<'r> {
                self.apply(Op::$op, &[other.beside(self)])
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem);
operators!(BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl Shl, Shr shr Shr);

impl<'r> std::ops::Neg for Term<'r> {
    type Output = Term<'r>;

    fn neg(self) -> Term<'r> {
        self.apply(Op::Neg, &[])
    }
}

impl<'r> std::ops::Not for Term<'r> {
    type Output = Term<'r>;

    fn not(self) -> Term<'r> {
        self.apply(Op::Not, &[])
    }
}

/// A longer polynomial runs as two chains, which a processor overlaps.
const LONGEST_CHAIN: usize = 12;

impl<'r> Term<'r> {
    pub fn apply(self, op: Op, others: &[Term<'r>]) -> Term<'r> {
        let operands = || [&self].into_iter().chain(others);
        let types = Vec::from_iter(operands().map(|operand| operand.ty));
        let ty = op.result(&types).unwrap_or_else(|| panic!("{op:?} does not take {types:?}"));
        self.recorder.push(Step::Apply(op, operands().map(|operand| operand.step).collect()), ty)
    }

    pub fn constant(self, value: Value) -> Term<'r> {
        self.recorder.push(Step::Constant(value), value.ty())
    }

    /// A number of this one's type.
    pub fn like(self, number: impl Operand<'r>) -> Term<'r> {
        number.beside(self)
    }

    /// The first for an `f32`, and the second for an `f64`.
    pub fn by_type<T>(self, single: T, double: T) -> T {
        if self.ty.size() == 4 { single } else { double }
    }

    pub fn table(self, table: &Table) -> Vec<Term<'r>> {
        let numbers = self.by_type(table.f32.iter().copied().map(f64::from).collect(), table.f64.to_vec());
        numbers.into_iter().map(|number| self.like(number)).collect()
    }

    /// This number, or in a shortcut the cheaper `usual`. The two must have the same bits where `is_usual` holds.
    pub fn or_if_usual(self, is_usual: Term<'r>, usual: Term<'r>) -> Term<'r> {
        let earlier = self.recorder.is_usual.replace(Some(is_usual.step));
        assert!(earlier.is_none_or(|step| step == is_usual.step), "a function has one test for its shortcut");
        if self.recorder.is_shortcut { usual } else { self }
    }

    /// `self * factor + addend`, rounded once.
    pub fn fma(self, factor: impl Operand<'r>, addend: impl Operand<'r>) -> Term<'r> {
        self.apply(Op::Fma, &[factor.beside(self), addend.beside(self)])
    }

    pub fn abs(self) -> Term<'r> {
        self.apply(Op::Abs, &[])
    }

    pub fn sqrt(self) -> Term<'r> {
        self.apply(Op::Sqrt, &[])
    }

    pub fn min(self, other: impl Operand<'r>) -> Term<'r> {
        self.apply(Op::Min, &[other.beside(self)])
    }

    pub fn max(self, other: impl Operand<'r>) -> Term<'r> {
        self.apply(Op::Max, &[other.beside(self)])
    }

    pub fn copysign(self, sign: Term<'r>) -> Term<'r> {
        self.apply(Op::Copysign, &[sign])
    }

    pub fn cast(self, ty: Type) -> Term<'r> {
        self.apply(Op::Cast(ty), &[])
    }

    /// The integer with a float's bits, or the float with an integer's.
    pub fn bit_cast(self) -> Term<'r> {
        self.apply(Op::BitCast(self.ty.bit_twin().expect("it is as wide as a float")), &[])
    }

    pub fn lt(self, other: impl Operand<'r>) -> Term<'r> {
        self.apply(Op::Lt, &[other.beside(self)])
    }

    pub fn gt(self, other: impl Operand<'r>) -> Term<'r> {
        other.beside(self).lt(self)
    }

    pub fn eq(self, other: impl Operand<'r>) -> Term<'r> {
        self.apply(Op::Eq, &[other.beside(self)])
    }

    /// `if condition { then } else { self }`.
    pub fn unless(self, condition: Term<'r>, then: impl Operand<'r>) -> Term<'r> {
        condition.apply(Op::Select, &[then.beside(self), self])
    }

    /// A NaN stays one, unlike in [`Op::Min`].
    pub fn at_most(self, limit: f64) -> Term<'r> {
        self.unless(self.gt(limit), limit)
    }

    pub fn at_least(self, limit: f64) -> Term<'r> {
        self.unless(self.lt(limit), limit)
    }

    pub fn polynomial(self, coefficients: &Table) -> Term<'r> {
        let horner = |x: Term<'r>, highest_first: &mut dyn Iterator<Item = Term<'r>>| {
            highest_first.reduce(|sum, coefficient| sum.fma(x, coefficient)).expect("there are coefficients")
        };
        let mut coefficients = self.table(coefficients);
        if coefficients.len() > LONGEST_CHAIN {
            // The last steps decide the rounding error, so they stay Horner's.
            let (high, square) = (coefficients.split_off(3), self * self);
            let [even, odd] = [0, 1].map(|first| horner(square, &mut high[first..].iter().copied().step_by(2).rev()));
            coefficients.push(odd.fma(self, even));
        }
        horner(self, &mut coefficients.into_iter().rev())
    }
}
