//! How the terms of a reduction are combined, stated once over any [`Arithmetic`].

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

/// Some terms, combined. A sum of `f32` is kept as an `f64`, and one of `f64` with its rounding error.
#[derive(Clone, Copy, Debug)]
pub struct Total<N> {
    /// Of [`Reducer::total_type`].
    pub value: N,
    /// What `value` lacks, where that is kept.
    pub error: Option<N>,
}

impl<N: Copy> Total<N> {
    /// The value, and then the error if there is one.
    pub fn parts(self) -> impl Iterator<Item = N> {
        [self.value].into_iter().chain(self.error)
    }

    /// The total whose parts are made from these and their positions.
    pub fn map<M>(self, mut convert: impl FnMut(usize, N) -> M) -> Total<M> {
        Total { value: convert(0, self.value), error: self.error.map(|error| convert(1, error)) }
    }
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

    /// The type in which terms of `ty` are combined.
    #[inline(always)]
    pub fn total_type(self, ty: Type) -> Type {
        if self == Reducer::Sum && ty == Type::F32 { Type::F64 } else { ty }
    }

    /// The total of no terms of `ty`.
    pub fn start<A: Arithmetic>(self, a: &mut A, ty: Type) -> Total<A::Number> {
        let error = (self == Reducer::Sum && ty == Type::F64).then(|| a.constant(Value::F64(0.0)));
        Total { value: a.constant(self.identity(self.total_type(ty))), error }
    }

    /// `total`, with one more term.
    #[inline(always)]
    pub fn add<A: Arithmetic>(self, a: &mut A, total: Total<A::Number>, term: A::Number) -> Total<A::Number> {
        let ty = a.type_of(total.value);
        let terms = [total.value, a.apply(Op::Cast(ty), &[term])];
        let mut value = a.apply([Op::Add, Op::Min, Op::Max][self as usize], &terms);
        if self != Reducer::Sum && ty.is_float() {
            for term in terms {
                let is_nan = a.apply(Op::Ne, &[term, term]);
                value = a.apply(Op::Select, &[is_nan, term, value]);
            }
        }
        // Knuth's two-sum.
        let error = total.error.map(|error| {
            let second = a.apply(Op::Sub, &[value, terms[0]]);
            let first = a.apply(Op::Sub, &[value, second]);
            let lost = [a.apply(Op::Sub, &[terms[0], first]), a.apply(Op::Sub, &[terms[1], second])];
            let lost = a.apply(Op::Add, &lost);
            a.apply(Op::Add, &[error, lost])
        });
        Total { value, error }
    }

    /// The total of the terms of both.
    #[inline(always)]
    pub fn merge<A: Arithmetic>(
        self,
        a: &mut A,
        first: Total<A::Number>,
        second: Total<A::Number>,
    ) -> Total<A::Number> {
        let Total { value, error } = self.add(a, first, second.value);
        Total { value, error: error.zip(second.error).map(|(own, other)| a.apply(Op::Add, &[own, other])) }
    }

    /// What a cell that holds `old` becomes.
    #[inline(always)]
    pub fn finish<A: Arithmetic>(self, a: &mut A, total: Total<A::Number>, old: A::Number) -> A::Number {
        let Total { mut value, error } = self.add(a, total, old);
        if let Some(error) = error {
            // Past an infinity the error is NaN, and the plain sum is the answer. Adding no error
            // would lose the sign of a zero.
            let [size, zero] = [a.apply(Op::Abs, &[error]), a.constant(Value::F64(0.0))];
            let is_useful = a.apply(Op::Lt, &[zero, size]);
            let corrected = a.apply(Op::Add, &[value, error]);
            value = a.apply(Op::Select, &[is_useful, corrected, value]);
        }
        a.apply(Op::Cast(a.type_of(old)), &[value])
    }

    /// Like [`Reducer::finish`] for a sum of floats that is held in two cells: its rounded value, and what that lacks.
    #[inline(always)]
    pub fn finish_with_remainder<A: Arithmetic>(
        self,
        a: &mut A,
        total: Total<A::Number>,
        [old, old_remainder]: [A::Number; 2],
    ) -> [A::Number; 2] {
        let total = self.add(a, total, old_remainder);
        let new = self.finish(a, total, old);
        let (total, taken) = (self.add(a, total, old), a.apply(Op::Neg, &[new]));
        let remainder = self.finish(a, total, taken);
        // An infinity leaves none, and +0 would change the sign of a zero.
        let ty = a.type_of(old);
        let [nothing, infinity] = [a.constant(self.identity(ty)), a.constant(Value::F64(f64::INFINITY).cast(ty))];
        let size = a.apply(Op::Abs, &[remainder]);
        let tests = [a.apply(Op::Lt, &[nothing, size]), a.apply(Op::Lt, &[size, infinity])];
        let is_useful = a.apply(Op::And, &tests);
        [new, a.apply(Op::Select, &[is_useful, remainder, nothing])]
    }
}
