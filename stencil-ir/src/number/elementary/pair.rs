//! Numbers of twice the precision, for the steps of a function at which one rounding would cost too much.

use crate::number::term::{Operand, Table, Term};
use std::ops::{Add, Mul, Neg};

/// The sum of two floats, of which the second is much the smaller.
#[derive(Clone, Copy)]
pub(in crate::number) struct Pair<'r> {
    pub high: Term<'r>,
    pub low: Term<'r>,
}

impl<'r> Term<'r> {
    /// The first two parts of a constant.
    pub fn pair(self, constant: &Table) -> Pair<'r> {
        let parts = self.table(constant);
        Pair { high: parts[0], low: parts[1] }
    }

    /// The exact sum, if this number is zero or its last bit is worth no less than that of the other (Dekker).
    pub fn plus_smaller(self, smaller: Term<'r>) -> Pair<'r> {
        let high = self + smaller;
        Pair { high, low: smaller - (high - self) }
    }

    /// The exact sum of any two (Knuth).
    pub fn plus(self, other: impl Operand<'r>) -> Pair<'r> {
        let other = self.like(other);
        let high = self + other;
        let taken = high - self;
        Pair { high, low: (self - (high - taken)) + (other - taken) }
    }

    /// The exact product.
    pub fn times(self, other: Term<'r>) -> Pair<'r> {
        let high = self * other;
        Pair { high, low: self.fma(other, -high) }
    }
}

impl<'r> Pair<'r> {
    pub fn rounded(self) -> Term<'r> {
        self.high + self.low
    }

    /// The same number, with a low part that is at most half of the high part's last bit.
    pub fn normalised(self) -> Pair<'r> {
        self.high.plus_smaller(self.low)
    }

    pub fn map(self, change: impl Fn(Term<'r>) -> Term<'r>) -> Pair<'r> {
        Pair { high: change(self.high), low: change(self.low) }
    }

    pub fn unless(self, condition: Term<'r>, then: Pair<'r>) -> Pair<'r> {
        Pair { high: self.high.unless(condition, then.high), low: self.low.unless(condition, then.low) }
    }

    /// The quotient. The divisor is normalised, and its reciprocal is normal.
    pub fn over(self, divisor: Pair<'r>) -> Pair<'r> {
        let reciprocal = divisor.high.like(1.0) / divisor.high;
        let high = self.rounded() * reciprocal;
        let rest = (-high).fma(divisor.low, (-high).fma(divisor.high, self.high) + self.low);
        Pair { high, low: rest * reciprocal }
    }

    /// The root of a normalised number.
    pub fn sqrt(self) -> Pair<'r> {
        let high = self.high.sqrt();
        let rest = (-high).fma(high, self.high) + self.low;
        Pair { high, low: rest / (high + high).at_least(high.ty.least_normal()) }
    }
}

/// Adds a number that is no larger than the low part.
impl<'r> Add<Term<'r>> for Pair<'r> {
    type Output = Pair<'r>;

    fn add(self, small: Term<'r>) -> Pair<'r> {
        Pair { low: self.low + small, ..self }
    }
}

/// Leaves out the product of the low parts.
impl<'r> Mul for Pair<'r> {
    type Output = Pair<'r>;

    fn mul(self, other: Pair<'r>) -> Pair<'r> {
        let Pair { high, low } = self.high.times(other.high);
        Pair { high, low: self.high.fma(other.low, self.low.fma(other.high, low)) }
    }
}

impl<'r> Mul<Term<'r>> for Pair<'r> {
    type Output = Pair<'r>;

    fn mul(self, factor: Term<'r>) -> Pair<'r> {
        let Pair { high, low } = self.high.times(factor);
        Pair { high, low: self.low.fma(factor, low) }
    }
}

impl<'r> Neg for Pair<'r> {
    type Output = Pair<'r>;

    fn neg(self) -> Pair<'r> {
        self.map(Neg::neg)
    }
}
