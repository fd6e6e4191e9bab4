//! [`Reducer`] on Rust's own numbers. All of it is inlined with a known reducer and type, so loops over it vectorise.

use bytemuck::Pod;
use num_traits::{AsPrimitive, One, Zero};
use std::cell::Cell;
use std::marker::PhantomData;

use stencil_ir::{Arithmetic, Op, Reducer, Total, Type, Value};

/// A type of terms, or of totals.
pub(super) trait Number: Pod + Send + PartialOrd + Zero + One {
    const TYPE: Type;

    fn of(value: Value) -> Self;

    /// An operation that gives a number, and has at most these operands.
    fn apply(op: Op, a: Self, b: Self) -> Self;
}

macro_rules! number {
    ($($number:ident: $variant:ident),* => |$a:ident, $b:ident| $arms:tt) => {
        $(number!($number $variant $a $b $arms);)*
    };
    ($number:ident $variant:ident $a:ident $b:ident { $($op:pat => $result:expr,)* }) => {
        impl Number for $number {
            const TYPE: Type = Type::$variant;

            #[inline(always)]
            fn of(value: Value) -> $number {
                let Value::$variant(number) = value.cast(Type::$variant) else { unreachable!("it has been cast") };
                number
            }

            #[inline(always)]
            fn apply(op: Op, $a: $number, $b: $number) -> $number {
                match op {
                    $($op => $result,)*
                    _ => unreachable!("no reducer takes this step"),
                }
            }
        }
    };
}

number!(u8: U8, u16: U16, u32: U32, i32: I32, i64: I64 => |a, b| {
    Op::Add => a.wrapping_add(b),
    Op::Min => a.min(b),
    Op::Max => a.max(b),
    Op::Cast(_) => a,
});
number!(f32: F32, f64: F64 => |a, b| {
    Op::Add => a + b,
    Op::Sub => a - b,
    Op::Neg => -a,
    Op::Abs => a.abs(),
    // Both orders agree but for the sign of a zero. A reducer sees to NaNs itself.
    Op::Min => Self::from_bits(if a < b { a } else { b }.to_bits() | if b < a { b } else { a }.to_bits()),
    Op::Max => Self::from_bits(if a > b { a } else { b }.to_bits() & if b > a { b } else { a }.to_bits()),
    Op::Cast(Type::F32) => AsPrimitive::<f32>::as_(a).as_(),
    Op::Cast(_) => a,
});

/// Holds every number as a `W`, beside the type that it stands for. A `bool` is 0 or 1.
struct Native<W>(PhantomData<W>);

impl<W: Number> Arithmetic for Native<W> {
    type Number = (W, Type);

    #[inline(always)]
    fn constant(&mut self, value: Value) -> (W, Type) {
        (W::of(value), value.ty())
    }

    #[inline(always)]
    fn apply(&mut self, op: Op, operands: &[(W, Type)]) -> (W, Type) {
        let ((a, ty), (b, _)) = (operands[0], operands[operands.len() - 1]);
        let truth = |holds: bool| (if holds { W::one() } else { W::zero() }, Type::Bool);
        match op {
            Op::Ne => truth(a != b),
            Op::Lt => truth(a < b),
            Op::And => truth(!a.is_zero() & !b.is_zero()),
            Op::Select => (if a.is_zero() { b } else { operands[1].0 }, operands[1].1),
            Op::Cast(to) => (W::apply(op, a, b), to),
            _ => (W::apply(op, a, b), ty),
        }
    }

    #[inline(always)]
    fn type_of(&self, number: (W, Type)) -> Type {
        number.1
    }
}

/// One reducer on one type. A total is a value and its error, which are kept in separate arrays.
pub(super) trait Fold: 'static {
    const REDUCER: Reducer;
    const TYPE: Type;
    type Term: Pod + AsPrimitive<Self::Value>;
    type Value: Number + AsPrimitive<Self::Term>;
    /// An array of one value, or of none where the error is not kept.
    type Error: Copy + Send + Default + AsMut<[Self::Value]>;

    /// The value of no terms.
    #[inline(always)]
    fn start() -> Self::Value {
        Number::of(Self::REDUCER.identity(Self::TYPE))
    }

    #[inline(always)]
    fn add(value: &mut Self::Value, error: &mut Self::Error, term: Self::Term) {
        let total = Self::REDUCER.add(
            &mut Native(PhantomData),
            total::<Self>(*value, *error),
            (term.as_(), Self::REDUCER.total_type(Self::TYPE)),
        );
        keep::<Self>(total, value, error);
    }

    /// Adds another total.
    #[inline(always)]
    fn merge(value: &mut Self::Value, error: &mut Self::Error, other: (Self::Value, Self::Error)) {
        keep::<Self>(
            Self::REDUCER.merge(
                &mut Native(PhantomData),
                total::<Self>(*value, *error),
                total::<Self>(other.0, other.1),
            ),
            value,
            error,
        );
    }

    /// Combines a total into a cell, and into the cell that holds what that lacks.
    #[inline(always)]
    fn finish(value: Self::Value, error: Self::Error, cell: &Cell<Self::Term>, remainder: Option<&Cell<Self::Term>>) {
        let (native, total) = (&mut Native(PhantomData), total::<Self>(value, error));
        let old = |cell: &Cell<Self::Term>| (cell.get().as_(), Self::TYPE);
        match remainder {
            Some(remainder) if Self::REDUCER == Reducer::Sum && Self::TYPE.is_float() => {
                let [new, lacking] = Self::REDUCER.finish_with_remainder(native, total, [old(cell), old(remainder)]);
                cell.set(new.0.as_());
                remainder.set(lacking.0.as_());
            }
            _ => cell.set(Self::REDUCER.finish(native, total, old(cell)).0.as_()),
        }
    }
}

#[inline(always)]
fn total<F: Fold + ?Sized>(value: F::Value, mut error: F::Error) -> Total<(F::Value, Type)> {
    let ty = F::REDUCER.total_type(F::TYPE);
    Total { value: (value, ty), error: error.as_mut().first().map(|&error| (error, ty)) }
}

#[inline(always)]
fn keep<F: Fold + ?Sized>(total: Total<(F::Value, Type)>, value: &mut F::Value, error: &mut F::Error) {
    *value = total.value.0;
    if let Some((new, _)) = total.error {
        error.as_mut()[0] = new;
    }
}

/// The reducer with this number on terms of `T`. Its totals are of `W`, with so many `ERRORS`.
pub(super) struct Folding<const REDUCER: u8, T, W = T, const ERRORS: usize = 0>(PhantomData<(T, W)>);

impl<const REDUCER: u8, T, W, const ERRORS: usize> Fold for Folding<REDUCER, T, W, ERRORS>
where
    T: Number + AsPrimitive<W>,
    W: Number + AsPrimitive<T>,
    [W; ERRORS]: Default,
{
    const REDUCER: Reducer = [Reducer::Sum, Reducer::Min, Reducer::Max][REDUCER as usize];
    const TYPE: Type = T::TYPE;
    type Term = T;
    type Value = W;
    type Error = [W; ERRORS];
}
