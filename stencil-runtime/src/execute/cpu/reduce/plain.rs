//! Totals of one number: minima, maxima and sums of integers. All of [`Reducer::combine`] is inlined with a known reducer
//! and type, so loops over it vectorise.

use super::{Partial, Reduction, Table};
use crate::execute::host::memory::HostMemory;
use bytemuck::Pod;
use num_traits::{One, Zero};
use std::any::Any;
use std::marker::PhantomData;
use stencil_ir::{Arithmetic, Cells, Op, Reducer, Type, Value};

/// A long run of terms is dealt out to this many totals, in a loop that vectorises. With fewer, LLVM
/// unrolls it first and leaves it scalar.
const STRANDS: usize = 64;

/// A type of terms.
trait Number: Pod + Send + PartialOrd + Zero + One {
    const TYPE: Type;
    fn of(value: Value) -> Self;
    /// An operation that gives a number.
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
                let Value::$variant(number) = value else { unreachable!("it is of this type") };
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
});
number!(f32: F32, f64: F64 => |a, b| {
    // Both orders agree but for the sign of a zero. A reducer sees to NaNs itself.
    Op::Min => Self::from_bits(if a < b { a } else { b }.to_bits() | if b < a { b } else { a }.to_bits()),
    Op::Max => Self::from_bits(if a > b { a } else { b }.to_bits() & if b > a { b } else { a }.to_bits()),
});

/// Holds every number as a `T`. A `bool` is 0 or 1.
struct Native<T>(PhantomData<T>);

impl<T: Number> Arithmetic for Native<T> {
    type Number = T;

    #[inline(always)]
    fn constant(&mut self, value: Value) -> T {
        T::of(value)
    }

    #[inline(always)]
    fn apply(&mut self, op: Op, operands: &[T]) -> T {
        match op {
            Op::Ne if operands[0] != operands[1] => T::one(),
            Op::Ne => T::zero(),
            Op::Select => operands[if operands[0].is_zero() { 2 } else { 1 }],
            _ => T::apply(op, operands[0], operands[1]),
        }
    }

    #[inline(always)]
    fn type_of(&self, _: T) -> Type {
        T::TYPE
    }
}

/// A [`Reducer`] that is known at compile time.
trait Known: Send + 'static {
    const REDUCER: Reducer;
}

macro_rules! known {
    ($($reducer:ident),*) => {$(
        struct $reducer;

        impl Known for $reducer {
            const REDUCER: Reducer = Reducer::$reducer;
        }
    )*};
}

known!(Sum, Min, Max);

/// The totals of `table`, with no terms yet.
pub(super) fn begin(table: Table, reducer: Reducer, ty: Type) -> Box<dyn Partial> {
    macro_rules! by_type {
        ($($reducer:ident: $($number:ident)*;)*) => {
            match (reducer, ty) {
                $($((Reducer::$reducer, $number::TYPE) => {
                    let values = vec![Totals::<$reducer, $number>::start(); table.area.count()];
                    Box::new(Totals::<$reducer, $number> { table, values, reducer: PhantomData })
                })*)*
                _ => unreachable!("no such total is one number"),
            }
        };
    }
    by_type! { Sum: u8 u16 u32 i32 i64; Min: u8 u16 u32 i32 i64 f32 f64; Max: u8 u16 u32 i32 i64 f32 f64; }
}

struct Totals<R, T> {
    table: Table,
    values: Vec<T>,
    reducer: PhantomData<R>,
}

impl<R: Known, T: Number> Totals<R, T> {
    #[inline(always)]
    fn start() -> T {
        T::of(R::REDUCER.identity(T::TYPE))
    }

    #[inline(always)]
    fn combine(total: T, term: T) -> T {
        R::REDUCER.combine(&mut Native(PhantomData), [total, term])
    }

    #[inline(always)]
    fn add_each(totals: &mut [T], terms: &[T]) {
        for (total, &term) in totals.iter_mut().zip(terms) {
            *total = Self::combine(*total, term);
        }
    }

    #[inline(always)]
    fn add_all(total: &mut T, terms: &[T]) {
        if terms.len() < STRANDS {
            return terms.iter().for_each(|&term| *total = Self::combine(*total, term));
        }
        let mut strands = [Self::start(); STRANDS];
        for chunk in terms.chunks(STRANDS) {
            Self::add_each(&mut strands, chunk);
        }
        for half in (0..STRANDS.ilog2()).rev().map(|power| 1 << power) {
            let (strands, others) = strands.split_at_mut(half);
            Self::add_each(strands, others);
        }
        *total = Self::combine(*total, strands[0]);
    }

    /// Deals `terms` out to a few totals, again and again.
    #[inline(always)]
    fn add_in_turn(totals: &mut [T], terms: &[T]) {
        let mut strands = [Self::start(); 4 * STRANDS];
        // Whole passes in whole vectors.
        let used = strands.len() - strands.len() % (totals.len() * 8);
        terms.chunks(used).for_each(|chunk| Self::add_each(&mut strands, chunk));
        for first in (0..used.min(terms.len())).step_by(totals.len()) {
            Self::add_each(totals, &strands[first..]);
        }
    }

    /// Gives each total a short row of `terms`, a column at a time.
    #[inline(always)]
    fn add_rows(totals: &mut [T], terms: &[T], width: usize) {
        let mut column = [terms[0]; STRANDS];
        for (first, rows) in (0..).step_by(STRANDS).zip(terms.chunks(STRANDS * width)) {
            let column = &mut column[..rows.len() / width];
            for place in 0..width {
                column.iter_mut().zip(rows.chunks_exact(width)).for_each(|(term, row)| *term = row[place]);
                Self::add_each(&mut totals[first..], column);
            }
        }
    }
}

impl<R: Known, T: Number> Partial for Totals<R, T> {
    fn table(&self) -> &Table {
        &self.table
    }

    fn add(&mut self, subtile: Cells, terms: &HostMemory) {
        // A run is all consecutive terms of one total, or one term for each of consecutive totals.
        let Table { reduction: Reduction { kept, simd, .. }, strides, .. } = self.table;
        let (mut blocks, mut run) = (subtile, 1);
        let mut axes = (0..kept.len()).rev().filter(|&axis| subtile.length(axis) > 1).peekable();
        let is_kept = axes.peek().is_some_and(|&axis| kept[axis]);
        while let Some(axis) = axes.next_if(|&axis| strides[axis] == if is_kept { run } else { 0 }) {
            run *= subtile.length(axis);
            blocks.end[axis] = subtile.start[axis] + 1;
        }
        // Short runs go many at a time, if the next axis does the opposite.
        let across = axes.next().filter(|&axis| run < STRANDS / 2 && strides[axis] == usize::from(!is_kept));
        across.inspect(|&axis| blocks.end[axis] = subtile.start[axis] + 1);
        let terms = terms.cells::<T>(0, subtile.count()).chunks(subtile.count() / blocks.count());
        simd.run(
            #[inline(always)]
            || {
                for (start, terms) in blocks.points().zip(terms) {
                    let totals = &mut self.values[self.table.number(start)..];
                    match (is_kept, across) {
                        (true, None) => Self::add_each(totals, terms),
                        (true, Some(_)) => Self::add_in_turn(&mut totals[..run], terms),
                        (false, None) => Self::add_all(&mut totals[0], terms),
                        (false, Some(_)) => Self::add_rows(totals, terms, run),
                    }
                }
            },
        );
    }

    fn merge(&mut self, other: &dyn Any) {
        let other: &Self = other.downcast_ref().expect("the totals are of one reduction");
        Self::add_each(&mut self.values, &other.values);
    }

    unsafe fn finish(&self, target: &HostMemory) {
        let (starts, run) = self.table.runs(1);
        for (position, values) in starts.zip(self.values.chunks(run)) {
            // SAFETY: the caller reserves these cells, which lie side by side.
            let cells = unsafe { target.cells_to_write::<T>(position, run) };
            cells.iter().zip(values).for_each(|(cell, &value)| cell.set(Self::combine(value, cell.get())));
        }
    }
}
