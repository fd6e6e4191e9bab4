//! The operations for which Rust's own method leaves a case open, or panics.
//!
//! The interpreter and the generated row functions both call these.

/// The least and the greatest of two floats, with every case decided.
pub trait Extremes {
    /// The lesser operand. A NaN is ignored, and -0 is less than +0.
    fn least(self, other: Self) -> Self;

    /// The greater operand. A NaN is ignored, and +0 is greater than -0.
    fn greatest(self, other: Self) -> Self;
}

macro_rules! extremes {
    ($($float:ty),*) => {$(
        impl Extremes for $float {
            #[inline(always)]
            fn least(self, other: Self) -> Self {
                let keep = (self < other) | other.is_nan() | ((self == other) & self.is_sign_negative());
                if keep { self } else { other }
            }

            #[inline(always)]
            fn greatest(self, other: Self) -> Self {
                let keep = (self > other) | other.is_nan() | ((self == other) & self.is_sign_positive());
                if keep { self } else { other }
            }
        }
    )*};
}
extremes!(f32, f64);

/// Integer division that wraps, and gives zero for a divisor of zero.
pub trait Division {
    /// The quotient, rounded toward zero.
    fn quotient(self, divisor: Self) -> Self;

    /// The remainder, with the sign of `self`.
    fn remainder(self, divisor: Self) -> Self;

    /// The quotient whose remainder is not negative.
    fn whole_quotient(self, divisor: Self) -> Self;

    /// The remainder that is not negative.
    fn modulo(self, divisor: Self) -> Self;
}

macro_rules! division {
    ($($integer:ty),*) => {$(
        impl Division for $integer {
            #[inline(always)]
            fn quotient(self, divisor: Self) -> Self {
                if divisor == 0 { 0 } else { self.wrapping_div(divisor) }
            }

            #[inline(always)]
            fn remainder(self, divisor: Self) -> Self {
                if divisor == 0 { 0 } else { self.wrapping_rem(divisor) }
            }

            #[inline(always)]
            fn whole_quotient(self, divisor: Self) -> Self {
                if divisor == 0 { 0 } else { self.wrapping_div_euclid(divisor) }
            }

            #[inline(always)]
            fn modulo(self, divisor: Self) -> Self {
                if divisor == 0 { 0 } else { self.wrapping_rem_euclid(divisor) }
            }
        }
    )*};
}
division!(u8, u16, u32, i32, i64);
