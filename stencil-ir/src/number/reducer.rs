//! How the terms of a reduction are combined, stated once over any [`Arithmetic`]. No result depends on their order.

use super::sum::FloatSum;
use super::{Arithmetic, Op, Type, Value};
use serde::{Deserialize, Serialize};

/// The operation of a reduction. Each gives NaN if any term is NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs)]
pub enum Reducer {
    Sum,
    Min,
    Max,
}

impl Reducer {
    /// The term of type `ty` that changes no total.
    #[inline(always)]
    pub fn identity(self, ty: Type) -> Value {
        match self {
            Reducer::Sum => Value::F64(-0.0),
            Reducer::Min => Value::F64(f64::INFINITY),
            Reducer::Max => Value::F64(f64::NEG_INFINITY),
        }
        .cast(ty)
    }

    /// How it holds a total of terms of `ty`.
    pub fn accumulator(self, ty: Type) -> Accumulator {
        match FloatSum::of(ty).filter(|_| self == Reducer::Sum) {
            Some(sum) => Accumulator::Binned(sum),
            None => Accumulator::Plain(self, ty),
        }
    }

    /// Two terms as one, for an [`Accumulator::Plain`].
    #[inline(always)]
    pub fn combine<A: Arithmetic>(self, a: &mut A, terms: [A::Number; 2]) -> A::Number {
        let mut value = a.apply([Op::Add, Op::Min, Op::Max][self as usize], &terms);
        if a.type_of(value).is_float() {
            for term in terms {
                let is_nan = a.apply(Op::Ne, &[term, term]);
                value = a.apply(Op::Select, &[is_nan, term, value]);
            }
        }
        value
    }
}

/// How a *total*, which stands for some terms, is held in *words*.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accumulator {
    /// In one number of the terms' type, since nothing is rounded.
    Plain(Reducer, Type),
    /// In the bins of a sum of floats.
    Binned(FloatSum),
}

impl Accumulator {
    /// How many words a total has.
    pub fn words(self) -> usize {
        match self {
            Accumulator::Plain(..) => 1,
            Accumulator::Binned(sum) => sum.words(),
        }
    }

    /// Their type, which is as wide as that of the terms.
    pub fn word_type(self) -> Type {
        match self {
            Accumulator::Plain(_, ty) => ty,
            Accumulator::Binned(sum) => sum.word_type(),
        }
    }

    /// The size of a total.
    pub fn bytes(self) -> usize {
        self.words() * self.word_type().size()
    }

    /// The total of no terms.
    pub fn start(self) -> Vec<Value> {
        match self {
            Accumulator::Plain(reducer, ty) => vec![reducer.identity(ty)],
            Accumulator::Binned(sum) => vec![sum.word_type().of(0); sum.words()],
        }
    }

    /// Gives `total` one more term.
    pub fn add<A: Arithmetic>(self, a: &mut A, total: &mut [A::Number], term: A::Number) {
        match self {
            Accumulator::Plain(reducer, _) => total[0] = reducer.combine(a, [total[0], term]),
            Accumulator::Binned(sum) => sum.add(a, total, term),
        }
    }

    /// Gives `total` the terms of `other` too.
    pub fn merge<A: Arithmetic>(self, a: &mut A, total: &mut [A::Number], other: &[A::Number]) {
        match self {
            Accumulator::Plain(..) => self.add(a, total, other[0]),
            Accumulator::Binned(sum) => sum.merge(a, total, other),
        }
    }

    /// What a cell that holds `old` becomes.
    pub fn finish<A: Arithmetic>(self, a: &mut A, total: &[A::Number], old: A::Number) -> A::Number {
        match self {
            Accumulator::Plain(reducer, _) => reducer.combine(a, [total[0], old]),
            Accumulator::Binned(sum) => sum.finish(a, total, old),
        }
    }
}
