//! A float as the integer that has its bits.

use crate::number::Op;
use crate::number::term::Term;

impl<'r> Term<'r> {
    pub(super) fn infinity(self) -> i64 {
        (2 * self.bias() + 1) << self.fraction_bits()
    }

    pub(super) fn magnitude(self) -> Term<'r> {
        self & self.by_type(i32::MAX.into(), i64::MAX)
    }

    pub(super) fn sign(self) -> Term<'r> {
        self ^ self.magnitude()
    }

    pub(super) fn is_nan(self) -> Term<'r> {
        self.magnitude().gt(self.infinity())
    }

    /// An integer that compares as the float does.
    pub(super) fn rank(self) -> Term<'r> {
        self.unless(self.lt(0), -self.magnitude())
    }

    /// [`Op::Min`] or [`Op::Max`] of the floats.
    pub(super) fn extreme(self, op: Op, other: Term<'r>) -> Term<'r> {
        // With -0 before +0.
        let [own, its] = [self, other].map(|x| x.rank().unless(x.lt(0), x.rank() - 1));
        other.unless(other.is_nan() | !self.is_nan() & own.apply(op, &[its]).eq(own), self)
    }

    /// `self >> count`, with the last bit set if any is lost. The number is not negative.
    pub(super) fn shifted_with_sticky_bit(self, count: Term<'r>) -> Term<'r> {
        let count = count.min(self.by_type(31, 63));
        let kept = self >> count;
        (kept | 1).unless((kept << count).eq(self), kept)
    }

    /// The bits of the float nearest to this significand, which has two more digits than one, at a biased `exponent`.
    /// That may be so low that it is subnormal or zero, or so high that it is infinite.
    pub(super) fn rounded_at(self, exponent: Term<'r>) -> Term<'r> {
        let aligned = self.shifted_with_sticky_bit((-exponent + 1).max(0));
        let nearest = (aligned + 1 + (aligned >> 2 & 1)) >> 2;
        // The leading one, and a carry out of the rounding, add to the exponent.
        let bits = ((exponent.max(1) - 1) << self.fraction_bits()) + nearest;
        bits.unless(exponent.gt(2 * self.bias()), self.infinity())
    }
}
