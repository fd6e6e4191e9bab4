//! Rounds a total to the nearest float, with no branch.
//!
//! The sums of both bins are added in one long integer. Its three leading limbs, and whether any later bit is set, are
//! then added as floats, in a way that rounds only once.

use super::{DIGITS, FloatSum, HAS_MINUS_INFINITY, HAS_PLUS_INFINITY, HAS_PLUS_SIGN, kept_bins};
use crate::number::arithmetic::Arithmetic;
use crate::number::op::Op;

/// A second bin that lies farther below the first is put here. Either it only breaks a tie, or the first is zero.
const WIDEST_GAP: usize = 3;
const LIMBS_OF_A_GAP: usize = DIGITS - 1;
/// A fraction takes two limbs there, and the highest limb's spare bits one.
const MORE_LIMBS: usize = 2;
const MOST_LIMBS: usize = WIDEST_GAP * LIMBS_OF_A_GAP + FloatSum::F32.limbs + MORE_LIMBS;

impl FloatSum {
    /// The float nearest to a total that has a term.
    #[inline(always)]
    pub fn rounded<A: Arithmetic>(self, a: &mut A, total: &[A::Number]) -> A::Number {
        self.rounded_with::<A, WIDEST_GAP>(a, total)
    }

    /// Whether the sum of its second bin is zero, as it mostly is.
    pub fn is_in_one_bin<A: Arithmetic>(self, a: &mut A, total: &[A::Number]) -> A::Number {
        let zero = self.word(a, 0);
        let any = total[1 + self.limbs..self.words()].iter().fold(zero, |any, &limb| op!(a, Or, any, limb));
        op!(a, Eq, any, zero)
    }

    /// The same as [`FloatSum::rounded`] for such a total, in under half the operations.
    pub fn rounded_from_one_bin<A: Arithmetic>(self, a: &mut A, total: &[A::Number]) -> A::Number {
        self.rounded_with::<A, 0>(a, total)
    }

    /// The long integer has space for so many bins below the first.
    #[inline(always)]
    fn rounded_with<A: Arithmetic, const GAP: usize>(self, a: &mut A, total: &[A::Number]) -> A::Number {
        let below = GAP * LIMBS_OF_A_GAP;
        let (zero, kept) = (self.word(a, 0), kept_bins(a, total[0]));
        let from_top = [self.bit_number(a, kept[0]), self.bit_number(a, kept[1])];
        let gap = op!(a, Sub, from_top[1], from_top[0]);
        let narrowed = op!(a, Min, gap, self.word(a, GAP as i64));
        let (limbs, sign) = self.joined::<A, GAP>(a, total, narrowed);
        let (position, leading) = self.leading(a, &limbs[..below + self.limbs + MORE_LIMBS], sign);
        let near = self.added(a, leading);

        // The exponent of its unit, which is half that of the third leading limb.
        let is_far = op!(a, Lt, position, self.word(a, below as i64));
        let bins = op!(a, Add, from_top[0], op!(a, Select, is_far, op!(a, Sub, gap, narrowed), zero));
        let limbs = op!(a, Sub, position, op!(a, Mul, bins, self.word(a, LIMBS_OF_A_GAP as i64)));
        let top = self.highest_bin() * self.width() - self.offset - self.bias;
        let first = self.word(a, top - (below as i64 + 4) * self.digit - 1);
        let exponent = op!(a, Add, first, op!(a, Mul, limbs, self.word(a, self.digit)));
        // Only the second factor can overflow, or give a subnormal number. Such a sum is exact.
        let half = op!(a, Shr, exponent, self.word(a, 1));
        let scaled = op!(a, Mul, near, self.power_of_two(a, half));
        let other_half = op!(a, Sub, exponent, half);
        let mut result = op!(a, Mul, scaled, self.power_of_two(a, other_half));

        let (is_zero, infinity) = (op!(a, Lt, position, zero), (2 * self.bias + 1) << self.fraction);
        let signed_zero =
            op!(a, Select, self.has(a, total, HAS_PLUS_SIGN), self.float(a, 0), self.float(a, self.sign()));
        result = op!(a, Select, is_zero, signed_zero, result);
        for (flags, bits) in [
            (HAS_PLUS_INFINITY, infinity),
            (HAS_MINUS_INFINITY, infinity | self.sign()),
            (HAS_PLUS_INFINITY | HAS_MINUS_INFINITY, infinity | 1 << (self.fraction - 1)),
        ] {
            result = op!(a, Select, self.has(a, total, flags), self.float(a, bits), result);
        }
        result
    }

    /// The sum of both bins in two's complement, in limbs of one width; and its sign, which is 0 or -1.
    #[inline(always)]
    fn joined<A: Arithmetic, const GAP: usize>(
        self,
        a: &mut A,
        total: &[A::Number],
        gap: A::Number,
    ) -> ([A::Number; MOST_LIMBS], A::Number) {
        let (zero, below) = (self.word(a, 0), GAP * LIMBS_OF_A_GAP);
        let mut limbs = [zero; MOST_LIMBS];
        let (first, second) = (self.evened(a, &total[1..]), self.evened(a, &total[1 + self.limbs..]));
        limbs[below..=below + self.limbs].copy_from_slice(&first[..=self.limbs]);
        for bins in 1..GAP + 1 {
            let (is_there, lowest) = (op!(a, Eq, gap, self.word(a, bins as i64)), below - bins * LIMBS_OF_A_GAP);
            for own in 0..self.limbs + 1 {
                limbs[lowest + own] = op!(a, Add, limbs[lowest + own], op!(a, Select, is_there, second[own], zero));
            }
        }
        let mut carry = zero;
        for limb in &mut limbs[..below + self.limbs + MORE_LIMBS] {
            let sum = op!(a, Add, *limb, carry);
            [carry, *limb] = self.cut(a, sum, self.digit);
        }
        (limbs, carry)
    }

    /// The limbs of a bin, with its fraction as two.
    #[inline(always)]
    fn evened<A: Arithmetic>(self, a: &mut A, bin: &[A::Number]) -> [A::Number; FloatSum::F32.limbs + 1] {
        let [high, low] = self.cut(a, bin[0], self.fraction - self.digit);
        let mut limbs = [high; FloatSum::F32.limbs + 1];
        limbs[0] = op!(a, Shl, low, self.word(a, 2 * self.digit - self.fraction));
        limbs[2..=self.limbs].copy_from_slice(&bin[1..self.limbs]);
        limbs
    }

    /// The position of the highest limb that is more than a sign, or -1. Then that limb with the sign, the next, and
    /// twice the third plus 1 if any later bit is set.
    #[inline(always)]
    fn leading<A: Arithmetic>(self, a: &mut A, limbs: &[A::Number], sign: A::Number) -> (A::Number, [A::Number; 3]) {
        let (zero, fill) = (self.word(a, 0), self.cut(a, sign, self.digit)[1]);
        let (mut position, mut window, mut found) = (self.word(a, -1), [zero; 4], [zero; 4]);
        for (own, &limb) in limbs.iter().enumerate() {
            window = [limb, window[0], window[1], op!(a, Or, window[2], window[3])];
            let counts = op!(a, Ne, limb, fill);
            position = op!(a, Select, counts, self.word(a, own as i64), position);
            for place in 0..found.len() {
                found[place] = op!(a, Select, counts, window[place], found[place]);
            }
        }
        let high = op!(a, Or, found[0], op!(a, Xor, sign, fill));
        let sticky = op!(a, Cast(self.word_type()), op!(a, Ne, found[3], zero));
        (position, [high, found[1], op!(a, Add, op!(a, Add, found[2], found[2]), sticky)])
    }

    /// The float nearest to the number with these leading limbs.
    #[inline(always)]
    fn added<A: Arithmetic>(self, a: &mut A, [high, middle, low]: [A::Number; 3]) -> A::Number {
        let (high, middle) = (self.scaled(a, high, 2 * self.digit + 1), self.scaled(a, middle, self.digit + 1));
        let sum = op!(a, Add, high, middle);
        let lost = op!(a, Sub, middle, op!(a, Sub, sum, high));
        // If that sum was rounded, the third limb can only break a tie, which half a unit of the second does as well.
        let (zero, half) = (self.word(a, 0), self.word(a, 1 << self.digit));
        let is_rounded = op!(a, Ne, op!(a, BitCast(self.word_type()), lost), zero);
        let low = op!(a, Select, op!(a, And, is_rounded, op!(a, Ne, low, zero)), half, low);
        op!(a, Add, sum, op!(a, Add, lost, self.scaled(a, low, 0)))
    }

    /// The float `number * 2^place`, for a number of fewer bits than a fraction. Few vectors convert long integers.
    #[inline(always)]
    fn scaled<A: Arithmetic>(self, a: &mut A, number: A::Number, place: i64) -> A::Number {
        let bits = op!(a, Add, number, self.word(a, self.rounder(place)));
        op!(a, Sub, op!(a, BitCast(self.ty), bits), self.float(a, self.rounder(place)))
    }

    /// The logarithm of a power of two.
    #[inline(always)]
    pub(super) fn bit_number<A: Arithmetic>(self, a: &mut A, bit: A::Number) -> A::Number {
        let bits = op!(a, BitCast(self.word_type()), self.scaled(a, bit, 0));
        op!(a, Sub, op!(a, Shr, bits, self.word(a, self.fraction)), self.word(a, self.bias))
    }

    /// Whether the header of `total` has all these `flags`.
    #[inline(always)]
    fn has<A: Arithmetic>(self, a: &mut A, total: &[A::Number], flags: i64) -> A::Number {
        let flags = self.word(a, flags);
        op!(a, Eq, op!(a, And, total[0], flags), flags)
    }
}
