//! A quick way to the same float, for one who has all the terms of a short sum.
//!
//! Each addition's rounding error is recovered by Knuth's two-sum, and those errors are added up too. The result is
//! taken only if it is certain: if that second sum was exact, or if both ends of its error bound round to one float.

use super::{FloatSum, int, magnitude};
use crate::number::arithmetic::Arithmetic;
use crate::number::op::Op;
use crate::number::value::Type;

/// A running sum, the sum of its errors, the sum of their magnitudes, and the leading bits of the greatest term and,
/// less one, of the least that is not zero.
pub type Compensated<N> = [N; 5];

impl FloatSum {
    /// With more terms, too few results are certain.
    pub const MOST_COMPENSATED: usize = 512;

    /// The compensated sum of no terms.
    pub fn compensated<A: Arithmetic>(self, a: &mut A) -> Compensated<A::Number> {
        let zero = self.float(a, 0);
        [self.float(a, self.sign()), zero, zero, int(a, 0), op!(a, Cast(Type::U32), int(a, -1))]
    }

    /// `sum`, with one more term.
    pub fn compensate<A: Arithmetic>(
        self,
        a: &mut A,
        [high, low, lost, greatest, least]: Compensated<A::Number>,
        term: A::Number,
    ) -> Compensated<A::Number> {
        let sum = op!(a, Add, high, term);
        let taken = op!(a, Sub, sum, high);
        let error = op!(a, Add, op!(a, Sub, high, op!(a, Sub, sum, taken)), op!(a, Sub, term, taken));
        let head = self.head(a, term);
        let size = magnitude(a, head);
        [
            sum,
            op!(a, Add, low, error),
            op!(a, Add, lost, op!(a, Abs, error)),
            op!(a, Max, greatest, size),
            // A zero wraps around.
            op!(a, Min, least, op!(a, Cast(Type::U32), op!(a, Sub, size, int(a, 1)))),
        ]
    }

    /// The result of a sum of at most `count` terms, and whether that is sure to be the one of [`FloatSum::rounded`].
    /// Additions must keep subnormal numbers.
    pub fn settled<A: Arithmetic>(
        self,
        a: &mut A,
        [high, low, lost, greatest, least]: Compensated<A::Number>,
        count: usize,
    ) -> [A::Number; 2] {
        let least = op!(a, Add, op!(a, Cast(Type::I32), least), int(a, 1));
        let [greatest, least] = [greatest, least].map(|head| self.with_head(a, head));
        let [of_errors, left_out] = [(lost, self.fraction - 1), (greatest, self.width() - 2)].map(|(size, bits)| {
            let share = self.word(a, -bits);
            op!(a, Mul, size, self.power_of_two(a, share))
        });
        // Every error is a multiple of the least term's last bit, so sums of them up to that term are exact.
        let is_exact = op!(a, And, op!(a, Le, lost, least), op!(a, Le, left_out, least));
        // Four times the bound, which leaves room for the roundings here.
        let bound = op!(a, Mul, op!(a, Add, of_errors, left_out), a.constant(self.ty.of(count as i64 + 2)));
        let zero = self.float(a, 0);
        let bound = op!(a, Select, is_exact, zero, bound);
        let below = op!(a, Add, high, op!(a, Sub, low, bound));
        let above = op!(a, Add, high, op!(a, Add, low, bound));
        // Adding a zero could change the sign of another. An infinity has left a NaN in `low`.
        [op!(a, Select, op!(a, Eq, low, zero), high, below), op!(a, Eq, below, above)]
    }

    /// The least float with these leading 32 bits.
    fn with_head<A: Arithmetic>(self, a: &mut A, head: A::Number) -> A::Number {
        let word = op!(a, Cast(self.word_type()), head);
        op!(a, BitCast(self.ty), op!(a, Shl, word, self.word(a, self.word_bits() - 32)))
    }
}
