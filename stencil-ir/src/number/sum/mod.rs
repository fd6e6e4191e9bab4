//! Sums of floats that do not depend on the order of their terms.
//!
//! The exponents are cut into fixed *bins*, of 63 in `f32` and 126 in `f64`, and each term belongs to the bin of its own.
//! A total holds the exact sum of the terms in each of the two highest bins that have any, and leaves out the others.
//! Which terms those are depends on no order, and only the result is rounded. So `1 + 1e100 + 1 - 1e100` is 2, and what
//! is left out is less than the greatest term by the width of a bin at least.
//!
//! A total is a *header*, with a bit for each bin that has a term, and then the sum of each of the two bins. Such a sum
//! is a long integer, in *limbs* that have spare bits. All zeros stand for no terms.
//!
//! Terms come in batches, since a total costs more to change than a term does to take apart:
//!
//! ```text
//! repeat {
//!     bin = that of the greatest term                       peaks, raise, bin
//!     digits = the sum of the terms in that bin             digits, split
//!     the total makes room for the bin, and takes those     admit, deposit
//! } with the lower terms, if they may count                 needs_lower
//! ```
//!
//! Terms are cut into digits by adding and subtracting large numbers, as in Demmel and Nguyen's reproducible sums. They
//! are scaled first, so that no intermediate result overflows or is subnormal. Only floats of the terms' type are used.

/// An operation, whose operands may use the arithmetic too.
macro_rules! op {
    ($a:ident, $op:ident $(($ty:expr))?, $($operand:expr),*) => {{
        let operands = [$($operand),*];
        $a.apply(Op::$op $(($ty))?, &operands)
    }};
}

mod compensated;
mod round;
mod table;
#[cfg(test)]
mod tests;

pub use compensated::Compensated;

use super::arithmetic::Arithmetic;
use super::op::Op;
use super::value::{Type, Value};

/// A term is cut into its fraction, counted in the last bit of its bin's least number, and three more digits.
const DIGITS: usize = 4;

/// The bits of a header above those of the bins. The highest bin has the lowest bit. A NaN counts as both infinities.
const HAS_PLUS_SIGN: i64 = 1 << 17;
const HAS_PLUS_INFINITY: i64 = 1 << 18;
const HAS_MINUS_INFINITY: i64 = 1 << 19;

/// The format of the sums of one type of float.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatSum {
    ty: Type,
    /// The bits of a float's fraction, and of the lowest limb.
    fraction: i64,
    /// That of a float's exponent.
    bias: i64,
    /// The bits of each other limb but the highest. A bin is three times as wide.
    digit: i64,
    /// How far below the least exponent the lowest bin starts. It puts most data in one bin: from 1e-12 to 8e6 in
    /// `f32`, and from 1e-24 to 7e13 in `f64`.
    offset: i64,
    /// Those of one bin: the digits, and the ones that only take carries.
    limbs: usize,
}

/// The greatest of some terms' leading 32 bits, as they are and with the other sign.
pub type Peaks<N> = [N; 2];

/// The bin of the greatest term of a batch.
#[derive(Clone, Copy, Debug)]
pub struct Bin<N> {
    /// Its bit in a header.
    pub bit: N,
    /// The header of a total that has only the batch's terms of this bin.
    pub header: N,
    /// The leading 32 bits of its least number.
    pub floor: N,
    /// The power of two that takes its terms to the middle of the exponents.
    pub scale: N,
}

/// What has been taken from the terms of a batch.
#[derive(Clone, Copy, Debug)]
pub struct Digits<N> {
    /// The sums of the digits of those in one bin, the lowest first.
    pub sums: [N; DIGITS],
    /// Not zero if any of the others is not.
    pub lower: N,
}

impl FloatSum {
    /// That of `f32`.
    pub const F32: FloatSum = FloatSum { ty: Type::F32, fraction: 23, bias: 127, digit: 21, offset: 39, limbs: 6 };
    /// That of `f64`.
    pub const F64: FloatSum = FloatSum { ty: Type::F64, fraction: 52, bias: 1023, digit: 42, offset: 65, limbs: 5 };
    /// The words of the longest total.
    pub const MOST_WORDS: usize = FloatSum::F32.words();
    /// The highest limb holds the carries of so many terms.
    pub const MOST_TERMS: u64 = 1 << 51;

    /// That of `ty`, if it is a float.
    pub fn of(ty: Type) -> Option<FloatSum> {
        [FloatSum::F32, FloatSum::F64].into_iter().find(|sum| sum.ty == ty)
    }

    /// How many words a total has.
    #[inline(always)]
    pub const fn words(self) -> usize {
        1 + 2 * self.limbs
    }

    /// The integers as wide as the terms.
    #[inline(always)]
    pub const fn word_type(self) -> Type {
        if self.is_single() { Type::I32 } else { Type::I64 }
    }

    /// How many terms may be deposited before the next [`FloatSum::carry`].
    #[inline(always)]
    pub const fn terms_between_carries(self) -> usize {
        1 << (self.word_bits() - 1 - self.fraction)
    }

    /// The peaks of one term.
    #[inline(always)]
    pub fn peaks<A: Arithmetic>(self, a: &mut A, term: A::Number) -> Peaks<A::Number> {
        let head = self.head(a, term);
        [head, op!(a, Xor, head, int(a, i32::MIN.into()))]
    }

    /// `peaks`, with one more term.
    #[inline(always)]
    pub fn raise<A: Arithmetic>(self, a: &mut A, peaks: Peaks<A::Number>, term: A::Number) -> Peaks<A::Number> {
        let own = self.peaks(a, term);
        [op!(a, Max, peaks[0], own[0]), op!(a, Max, peaks[1], own[1])]
    }

    /// The bin of the greatest term. Zeros are in the lowest, where they displace nothing. Once there is an infinity or
    /// a NaN, the header alone decides the result.
    #[inline(always)]
    pub fn bin<A: Arithmetic>(self, a: &mut A, [plus, minus]: Peaks<A::Number>) -> Bin<A::Number> {
        let (shift, word) = (self.fraction + 32 - self.word_bits(), self.word_type());
        let greatest = op!(a, Max, magnitude(a, plus), magnitude(a, minus));
        let exponent = op!(a, Add, op!(a, Shr, greatest, int(a, shift)), int(a, self.offset));
        // A division by the width, which vectors lack.
        let number = op!(a, Shr, op!(a, Mul, exponent, int(a, (1 << 20) / self.width() + 1)), int(a, 20));
        let start = op!(a, Mul, number, int(a, self.width()));
        let floor = op!(a, Shl, op!(a, Sub, start, int(a, self.offset)), int(a, shift));
        let scale = op!(a, Cast(word), op!(a, Sub, int(a, self.bias), start));

        let bit = op!(a, Shr, int(a, 1 << self.highest_bin()), number);
        let (none, infinity) = (int(a, 0), int(a, (2 * self.bias + 1) << shift));
        let mut header = bit;
        for (holds, flags) in [
            (op!(a, Le, none, plus), HAS_PLUS_SIGN),
            (op!(a, Le, infinity, plus), HAS_PLUS_INFINITY),
            (op!(a, Le, infinity, minus), HAS_MINUS_INFINITY),
            (op!(a, Lt, infinity, greatest), HAS_PLUS_INFINITY | HAS_MINUS_INFINITY),
        ] {
            header = op!(a, Or, header, op!(a, Select, holds, int(a, flags), none));
        }
        let scale = self.power_of_two(a, scale);
        Bin { bit: op!(a, Cast(word), bit), header: op!(a, Cast(word), header), floor, scale }
    }

    /// The start for `count` calls of [`FloatSum::split`], each of which adds a constant besides a digit.
    #[inline(always)]
    pub fn digits<A: Arithmetic>(self, a: &mut A, count: usize) -> Digits<A::Number> {
        let mut sums = [self.word(a, 0); DIGITS];
        for (digit, sum) in sums.iter_mut().enumerate() {
            *sum = self.word(a, self.rounder(self.place(digit)).wrapping_mul(-(count as i64)));
        }
        Digits { sums, lower: int(a, 0) }
    }

    /// Adds `term` to `digits` if it is in `bin`. Gives what is left of it: itself if it is lower, and otherwise -0.
    #[inline(always)]
    pub fn split<A: Arithmetic>(
        self,
        a: &mut A,
        bin: &Bin<A::Number>,
        digits: &mut Digits<A::Number>,
        term: A::Number,
    ) -> A::Number {
        let head = self.head(a, term);
        let size = magnitude(a, head);
        let is_lower = op!(a, Lt, size, bin.floor);
        let mut rest = op!(a, Mul, term, op!(a, Select, is_lower, self.float(a, 0), bin.scale));
        for digit in (0..DIGITS).rev() {
            let rounder = self.float(a, self.rounder(self.place(digit)));
            let rounded = op!(a, Add, rest, rounder);
            digits.sums[digit] = op!(a, Add, digits.sums[digit], op!(a, BitCast(self.word_type()), rounded));
            rest = op!(a, Sub, rest, op!(a, Sub, rounded, rounder));
        }
        digits.lower = op!(a, Or, digits.lower, op!(a, Select, is_lower, size, int(a, 0)));
        op!(a, Select, is_lower, term, self.float(a, self.sign()))
    }

    /// Joins `header` to that of `total`, whose bins move down or drop out for any higher ones.
    #[inline(always)]
    pub fn admit<A: Arithmetic>(self, a: &mut A, total: &mut [A::Number], header: A::Number) {
        let (old, zero) = (kept_bins(a, total[0]), self.word(a, 0));
        total[0] = op!(a, Or, total[0], header);
        let new = kept_bins(a, total[0]);
        let (stays, sinks) = (op!(a, Eq, old[0], new[0]), op!(a, Eq, old[0], new[1]));
        let second_stays = op!(a, Eq, old[1], new[1]);
        for limb in 0..self.limbs {
            let (first, second) = (1 + limb, 1 + self.limbs + limb);
            total[second] = op!(a, Select, sinks, total[first], op!(a, Select, second_stays, total[second], zero));
            total[first] = op!(a, Select, stays, total[first], zero);
        }
    }

    /// Adds `digits` to `total`, which has admitted their `bin`.
    #[inline(always)]
    pub fn deposit<A: Arithmetic>(
        self,
        a: &mut A,
        total: &mut [A::Number],
        bin: &Bin<A::Number>,
        digits: &Digits<A::Number>,
    ) {
        let (kept, zero) = (kept_bins(a, total[0]), self.word(a, 0));
        for (first, bit) in [(1, kept[0]), (1 + self.limbs, kept[1])] {
            let is_own = op!(a, Eq, bit, bin.bit);
            for digit in 0..DIGITS {
                total[first + digit] =
                    op!(a, Add, total[first + digit], op!(a, Select, is_own, digits.sums[digit], zero));
            }
        }
    }

    /// Whether the terms that `digits` has left may count in `total`, which has admitted their `bin`.
    #[inline(always)]
    pub fn needs_lower<A: Arithmetic>(
        self,
        a: &mut A,
        total: &[A::Number],
        bin: &Bin<A::Number>,
        digits: &Digits<A::Number>,
    ) -> A::Number {
        let has_any = op!(a, Ne, digits.lower, int(a, 0));
        op!(a, And, has_any, op!(a, Eq, kept_bins(a, total[0])[0], bin.bit))
    }

    /// Empties the spare bits of each limb into the next. All but [`FloatSum::deposit`] take and leave totals so.
    #[inline(always)]
    pub fn carry<A: Arithmetic>(self, a: &mut A, total: &mut [A::Number]) {
        for limb in 0..self.limbs - 1 {
            let bits = if limb == 0 { self.fraction } else { self.digit };
            for own in [1 + limb, 1 + self.limbs + limb] {
                let [high, low] = self.cut(a, total[own], bits);
                (total[own], total[own + 1]) = (low, op!(a, Add, total[own + 1], high));
            }
        }
    }

    /// Gives `total` one more term.
    #[inline(always)]
    pub fn add<A: Arithmetic>(self, a: &mut A, total: &mut [A::Number], term: A::Number) {
        self.add_without_carry(a, total, term);
        self.carry(a, total);
    }

    /// Gives `total` the terms of `other` too.
    #[inline(always)]
    pub fn merge<A: Arithmetic>(self, a: &mut A, total: &mut [A::Number], other: &[A::Number]) {
        let mut other = self.copied(other);
        self.admit(a, total, other[0]);
        self.admit(a, &mut other, total[0]);
        for word in 1..self.words() {
            total[word] = op!(a, Add, total[word], other[word]);
        }
        self.carry(a, total);
    }

    /// The float nearest to the sum of `total` and `old`.
    #[inline(always)]
    pub fn finish<A: Arithmetic>(self, a: &mut A, total: &[A::Number], old: A::Number) -> A::Number {
        let mut total = self.copied(total);
        self.add_without_carry(a, &mut total, old);
        self.rounded(a, &total)
    }

    /// Gives `total` its last term, after which it can only be rounded.
    #[inline(always)]
    pub fn add_without_carry<A: Arithmetic>(self, a: &mut A, total: &mut [A::Number], term: A::Number) {
        let peaks = self.peaks(a, term);
        let (bin, mut digits) = (self.bin(a, peaks), self.digits(a, 1));
        self.split(a, &bin, &mut digits, term);
        self.admit(a, total, bin.header);
        self.deposit(a, total, &bin, &digits);
    }

    /// The header that `total` has once it has taken a `zero` of either sign, which changes none of its limbs.
    pub fn header_with_zero<A: Arithmetic>(self, a: &mut A, total: &[A::Number], zero: A::Number) -> A::Number {
        let peaks = self.peaks(a, zero);
        op!(a, Or, total[0], self.bin(a, peaks).header)
    }

    #[inline(always)]
    fn copied<N: Copy>(self, total: &[N]) -> [N; FloatSum::MOST_WORDS] {
        let mut copy = [total[0]; FloatSum::MOST_WORDS];
        copy[..self.words()].copy_from_slice(&total[..self.words()]);
        copy
    }

    #[inline(always)]
    const fn is_single(self) -> bool {
        matches!(self.ty, Type::F32)
    }

    #[inline(always)]
    const fn word_bits(self) -> i64 {
        if self.is_single() { 32 } else { 64 }
    }

    /// The sign bit of a word.
    #[inline(always)]
    fn sign(self) -> i64 {
        -1 << (self.word_bits() - 1)
    }

    /// The exponents in a bin.
    #[inline(always)]
    fn width(self) -> i64 {
        (DIGITS as i64 - 1) * self.digit
    }

    #[inline(always)]
    fn highest_bin(self) -> i64 {
        (2 * self.bias + 1 + self.offset) / self.width()
    }

    /// The exponent of a digit's unit, in a term that has been scaled.
    #[inline(always)]
    fn place(self, digit: usize) -> i64 {
        if digit == 0 { -self.offset - self.fraction } else { -self.offset + (digit as i64 - 1) * self.digit }
    }

    /// The bits of the float in the middle of those whose last bit is worth `2^place`. Adding it to a small number
    /// rounds that to a multiple of this, and adds their count to its bits.
    #[inline(always)]
    fn rounder(self, place: i64) -> i64 {
        (self.bias + self.fraction + place) << self.fraction | 1 << (self.fraction - 1)
    }

    #[inline(always)]
    fn word<A: Arithmetic>(self, a: &mut A, bits: i64) -> A::Number {
        a.constant(if self.is_single() { Value::I32(bits as i32) } else { Value::I64(bits) })
    }

    #[inline(always)]
    fn float<A: Arithmetic>(self, a: &mut A, bits: i64) -> A::Number {
        op!(a, BitCast(self.ty), self.word(a, bits))
    }

    #[inline(always)]
    fn power_of_two<A: Arithmetic>(self, a: &mut A, exponent: A::Number) -> A::Number {
        let biased = op!(a, Add, exponent, self.word(a, self.bias));
        op!(a, BitCast(self.ty), op!(a, Shl, biased, self.word(a, self.fraction)))
    }

    /// The part of a word above so many `bits`, with its sign, and those bits.
    #[inline(always)]
    fn cut<A: Arithmetic>(self, a: &mut A, word: A::Number, bits: i64) -> [A::Number; 2] {
        [op!(a, Shr, word, self.word(a, bits)), op!(a, And, word, self.word(a, (1 << bits) - 1))]
    }

    /// The leading 32 bits of a term. The last is set if any later one is, which tells a NaN from an infinity.
    #[inline(always)]
    fn head<A: Arithmetic>(self, a: &mut A, term: A::Number) -> A::Number {
        let bits = op!(a, BitCast(self.word_type()), term);
        if self.is_single() {
            return bits;
        }
        let [high, low] = self.cut(a, bits, 32);
        op!(a, Or, op!(a, Cast(Type::I32), high), op!(a, Cast(Type::I32), op!(a, Ne, low, self.word(a, 0))))
    }
}

#[inline(always)]
fn int<A: Arithmetic>(a: &mut A, number: i64) -> A::Number {
    a.constant(Value::I32(number as i32))
}

#[inline(always)]
fn magnitude<A: Arithmetic>(a: &mut A, head: A::Number) -> A::Number {
    op!(a, And, head, int(a, i32::MAX.into()))
}

/// The two lowest bits of a header. The limbs for one that is no bin's are zeros.
#[inline(always)]
fn kept_bins<A: Arithmetic>(a: &mut A, header: A::Number) -> [A::Number; 2] {
    let first = op!(a, And, header, op!(a, Neg, header));
    let others = op!(a, Xor, header, first);
    [first, op!(a, And, others, op!(a, Neg, others))]
}
