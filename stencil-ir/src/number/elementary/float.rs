//! Takes floats apart and puts them together.

use crate::number::term::Term;
use crate::number::value::Type;

/// A whole number, in both forms.
#[derive(Clone, Copy)]
pub(in crate::number) struct Whole<'r> {
    pub float: Term<'r>,
    /// As wide as the float.
    pub integer: Term<'r>,
}

/// The least mantissa, near the root of a half. Its low bits are zeros, so a GPU needs only one word of an `f64`.
const LEAST_MANTISSA: f64 = 0.70703125;

impl<'r> Term<'r> {
    /// How many bits of a float follow its exponent.
    pub fn fraction_bits(self) -> i64 {
        self.by_type(23, 52)
    }

    /// The greatest exponent, which is also their bias.
    pub fn bias(self) -> i64 {
        self.by_type(127, 1023)
    }

    /// By its bits, since a GPU has more units for integers than for `f64`.
    pub fn is_positive_and_normal(self) -> Term<'r> {
        let [least, infinity] = [self.ty.least_normal(), f64::INFINITY].map(|end| self.like(end).bit_cast());
        !self.bit_cast().lt(least) & self.bit_cast().lt(infinity)
    }

    /// The whole number nearest to `self * factor`, which must be far below 2^`fraction_bits`. Adding a number whose
    /// last bit is worth one rounds it, and leaves it in the low bits.
    pub fn nearest_to_product(self, factor: f64) -> Whole<'r> {
        let shifter = self.like(1.5 * two_to(self.fraction_bits()));
        let shifted = self.fma(factor, shifter);
        Whole { float: shifted - shifter, integer: shifted.bit_cast() - shifter.bit_cast() }
    }

    /// The normal float that is 2 to the power of this integer.
    pub fn power_of_two(self) -> Term<'r> {
        ((self + self.bias()) << self.fraction_bits()).bit_cast()
    }

    /// `self * 2^exponent`, where both that and `self` are normal.
    pub fn scaled_in_range(self, exponent: Term<'r>) -> Term<'r> {
        (self.bit_cast() + (exponent << self.fraction_bits())).bit_cast()
    }

    /// `self * 2^exponent`, rounded once, for a number near one. It may overflow or underflow.
    pub fn scaled(self, exponent: Term<'r>) -> Term<'r> {
        let half = exponent >> 1;
        self * half.power_of_two() * (exponent - half).power_of_two()
    }

    /// The mantissa and the exponent of `self / 2^lift`.
    fn split_lifted(self, lift: Term<'r>) -> (Term<'r>, Term<'r>) {
        let exponent = (self.bit_cast() - self.like(LEAST_MANTISSA).bit_cast()) >> self.fraction_bits();
        let mantissa = (self.bit_cast() - (exponent << self.fraction_bits())).bit_cast();
        (mantissa, (exponent.cast(Type::I32) - lift).cast(self.ty))
    }

    /// `(m, e)` with `self = m * 2^e` and `m` from 0.707 to 1.415, for a number that is positive and normal.
    pub fn split_normal(self) -> (Term<'r>, Term<'r>) {
        self.split_lifted(self.constant(Type::I32.of(0)))
    }

    /// The same for one that may be subnormal.
    pub fn split(self) -> (Term<'r>, Term<'r>) {
        let (is_subnormal, lift) = (self.lt(self.ty.least_normal()), self.fraction_bits());
        let lifted = self.unless(is_subnormal, self * two_to(lift));
        lifted.split_lifted(self.constant(Type::I32.of(0)).unless(is_subnormal, lift))
    }

    /// The value of an odd function of slope one at `x`, from this one at its magnitude. Near zero that is `x`.
    pub fn odd_in(self, x: Term<'r>) -> Term<'r> {
        self.copysign(x).unless(x.abs().lt(two_to(-x.fraction_bits() / 2 - 2)), x)
    }
}

pub(super) fn two_to(exponent: i64) -> f64 {
    f64::from_bits((1023 + exponent).cast_unsigned() << 52)
}
