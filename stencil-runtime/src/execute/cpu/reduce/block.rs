//! [`FloatSum`] on Rust's own numbers, in loops that vectorise: along the terms of one total, or across many totals.

use crate::execute::cpu::simd::Simd;
use bytemuck::{Pod, Zeroable};
use num_traits::{AsPrimitive, PrimInt, WrappingAdd, WrappingMul, WrappingShl, WrappingShr, WrappingSub, Zero};
use std::marker::PhantomData;
use std::ops::Range;
use stencil_ir::sum::FloatSum;
use stencil_ir::{Arithmetic, Op, Type, Value};

/// The totals of a block, and the terms that each takes at once.
pub(super) const LANES: usize = 64;
pub(super) const ROWS: usize = 8;
const WORDS: usize = FloatSum::MOST_WORDS;

/// `f32` or `f64`.
pub(super) trait Float: Pod + Send + num_traits::Float {
    const SUM: FloatSum;
    type Word: Pod
        + Send
        + PrimInt
        + AsPrimitive<i64>
        + WrappingAdd
        + WrappingSub
        + WrappingMul
        + WrappingShl
        + WrappingShr;

    /// The word with these low bits.
    fn word(bits: i64) -> Self::Word;
}

macro_rules! floats {
    ($($float:ty: $sum:ident in $word:ty),*) => {$(
        impl Float for $float {
            const SUM: FloatSum = FloatSum::$sum;
            type Word = $word;

            #[inline(always)]
            fn word(bits: i64) -> $word {
                bits as $word
            }
        }
    )*};
}

floats!(f32: F32 in i32, f64: F64 in i64);

/// An integer or a `bool`, which is held as a word, or else a float. An operation works on both fields, and the compiler
/// drops the one that is not used. A tag would be known only after loops are unrolled, and so keep them from that.
#[derive(Clone, Copy)]
struct Number<F: Float> {
    word: F::Word,
    float: F,
}

#[inline(always)]
fn word<F: Float>(word: F::Word) -> Number<F> {
    Number { word, float: Zeroable::zeroed() }
}

#[inline(always)]
fn float<F: Float>(float: F) -> Number<F> {
    Number { word: Zeroable::zeroed(), float }
}

/// Has what [`FloatSum`] uses: it compares only integers, and no `i32` of a sum of `f64` overflows.
struct Native<F>(PhantomData<F>);

impl<F: Float> Arithmetic for Native<F> {
    type Number = Number<F>;

    #[inline(always)]
    fn constant(&mut self, value: Value) -> Number<F> {
        word(F::word(match value {
            Value::I32(number) => number.into(),
            Value::I64(number) => number,
            _ => unreachable!("floats are made from their bits"),
        }))
    }

    #[inline(always)]
    fn apply(&mut self, op: Op, operands: &[Number<F>]) -> Number<F> {
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        word(match op {
            Op::Add => return Number { word: a.word.wrapping_add(&b.word), float: a.float + b.float },
            Op::Sub => return Number { word: a.word.wrapping_sub(&b.word), float: a.float - b.float },
            Op::Mul => return Number { word: a.word.wrapping_mul(&b.word), float: a.float * b.float },
            Op::Select => return if a.word.is_zero() { b } else { operands[1] },
            Op::BitCast(Type::F32 | Type::F64) => return float(bytemuck::cast(a.word)),
            Op::BitCast(_) => bytemuck::cast(a.float),
            Op::Cast(_) => a.word,
            Op::Neg => F::Word::zero().wrapping_sub(&a.word),
            Op::Min => a.word.min(b.word),
            Op::Max => a.word.max(b.word),
            Op::And => a.word & b.word,
            Op::Or => a.word | b.word,
            Op::Xor => a.word ^ b.word,
            Op::Shl => a.word.wrapping_shl(b.word.as_() as u32),
            Op::Shr => a.word.wrapping_shr(b.word.as_() as u32),
            Op::Eq => F::word((a.word == b.word).into()),
            Op::Ne => F::word((a.word != b.word).into()),
            Op::Lt => F::word((a.word < b.word).into()),
            Op::Le => F::word((a.word <= b.word).into()),
            _ => unreachable!("no sum takes this step"),
        })
    }

    fn type_of(&self, _: Number<F>) -> Type {
        unreachable!("a sum knows its types")
    }
}

/// Totals side by side: for each word, that of each lane.
#[derive(Clone)]
pub(super) struct Block<F: Float>(pub [[F::Word; LANES]; WORDS]);

impl<F: Float> Block<F> {
    /// With no terms.
    pub fn new() -> Self {
        Block([[F::Word::zero(); LANES]; WORDS])
    }

    /// From each word of the totals of so many `lanes`.
    pub fn of(lanes: usize, word_of: impl Fn(usize, usize) -> F::Word) -> Self {
        let mut block = Self::new();
        for (word, words) in block.0[..F::SUM.words()].iter_mut().enumerate() {
            words[..lanes].iter_mut().enumerate().for_each(|(lane, own)| *own = word_of(lane, word));
        }
        block
    }

    /// The reverse.
    pub fn for_each(&self, lanes: usize, mut take: impl FnMut(usize, usize, F::Word)) {
        for (word, words) in self.0[..F::SUM.words()].iter().enumerate() {
            words[..lanes].iter().enumerate().for_each(|(lane, &own)| take(lane, word, own));
        }
    }

    #[inline(always)]
    fn get(&self, lane: usize) -> [Number<F>; WORDS] {
        let mut total = [word(F::Word::zero()); WORDS];
        for (own, words) in total.iter_mut().zip(&self.0[..F::SUM.words()]) {
            *own = word(words[lane]);
        }
        total
    }

    #[inline(always)]
    fn set(&mut self, lane: usize, total: &[Number<F>; WORDS]) {
        for (own, words) in total.iter().zip(&mut self.0[..F::SUM.words()]) {
            words[lane] = own.word;
        }
    }

    /// Takes the terms of the highest bin out of `terms`, and tells whether the others may count.
    #[inline(always)]
    fn add_highest(&mut self, lane: usize, terms: &mut [F]) -> bool {
        let (a, sum) = (&mut Native(PhantomData), F::SUM);
        let mut peaks = sum.peaks(a, float(terms[0]));
        for &term in &*terms {
            peaks = sum.raise(a, peaks, float(term));
        }
        let (bin, mut digits) = (sum.bin(a, peaks), sum.digits(a, terms.len()));
        for term in terms {
            *term = sum.split(a, &bin, &mut digits, float(*term)).float;
        }
        let mut total = self.get(lane);
        sum.admit(a, &mut total, bin.header);
        sum.deposit(a, &mut total, &bin, &digits);
        sum.carry(a, &mut total);
        self.set(lane, &total);
        !sum.needs_lower(a, &total, &bin, &digits).word.is_zero()
    }

    /// Gives one total `terms`, which are no more than fit between carries, and are spoilt.
    pub fn add_run(&mut self, simd: Simd, lane: usize, terms: &mut [F]) {
        simd.run(
            #[inline(always)]
            || while self.add_highest(lane, terms) {},
        );
    }

    /// Gives the total of each of the `lanes` its column of `rows`, which are spoilt.
    pub fn add_columns(&mut self, simd: Simd, lanes: Range<usize>, rows: &mut [[F; LANES]; ROWS]) {
        simd.run(
            #[inline(always)]
            || while self.add_highest_of_columns(lanes.clone(), rows) {},
        );
    }

    #[inline(always)]
    fn add_highest_of_columns(&mut self, lanes: Range<usize>, rows: &mut [[F; LANES]; ROWS]) -> bool {
        let mut needs_lower = false;
        for lane in lanes.start..lanes.end.min(LANES) {
            let mut column = [F::zero(); ROWS];
            for (term, row) in column.iter_mut().zip(&*rows) {
                *term = row[lane];
            }
            needs_lower |= self.add_highest(lane, &mut column);
            for (term, row) in column.iter().zip(&mut *rows) {
                row[lane] = *term;
            }
        }
        needs_lower
    }

    /// Gives the totals of so many `lanes` the terms of those of `other` too.
    pub fn merge(&mut self, simd: Simd, lanes: usize, other: &Self) {
        simd.run(
            #[inline(always)]
            || self.merge_lanes(lanes, other),
        );
    }

    #[inline(always)]
    fn merge_lanes(&mut self, lanes: usize, other: &Self) {
        for lane in 0..lanes.min(LANES) {
            let mut total = self.get(lane);
            F::SUM.merge(&mut Native(PhantomData), &mut total, &other.get(lane));
            self.set(lane, &total);
        }
    }

    /// Adds the first totals to `cells`.
    pub fn finish(&self, simd: Simd, cells: &mut [F]) {
        simd.run(
            #[inline(always)]
            || self.finish_lanes(cells),
        );
    }

    #[inline(always)]
    fn finish_lanes(&self, cells: &mut [F]) {
        for lane in 0..cells.len().min(LANES) {
            cells[lane] = F::SUM.finish(&mut Native(PhantomData), &self.get(lane), float(cells[lane])).float;
        }
    }
}
