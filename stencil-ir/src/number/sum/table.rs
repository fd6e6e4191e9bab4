//! A total as a *table*, which has a row for every bin, so that totals merge by plain additions.
//!
//! A total adds each of its two bins to that bin's row, and joins its header to the table's. A bin that counts in the
//! end is among the two highest of every total that has it, so nothing is lost. Limbs are cut into *pieces*, which
//! leave so many spare bits that no addition needs a carry. GPUs can thus make them atomically.

use super::{FloatSum, int, kept_bins};
use crate::number::arithmetic::Arithmetic;
use crate::number::op::Op;
use crate::number::value::{Type, Value};

/// The pieces of the 1,024 threads of a block add up in an `i32`.
const PIECE_BITS: i64 = 21;

impl FloatSum {
    /// For each piece of a row: its limb, its lowest bit in that, and its bits. The last has a sign, and all that is left.
    fn pieces_of_a_row(self) -> impl Iterator<Item = (usize, i64, i64)> {
        (0..self.limbs).flat_map(move |limb| {
            let bits = if limb == 0 { self.fraction } else { self.digit };
            (0..bits).step_by(PIECE_BITS as usize).map(move |low| (limb, low, PIECE_BITS.min(bits - low)))
        })
    }

    /// The pieces in a row.
    pub fn row_length(self) -> usize {
        self.pieces_of_a_row().count()
    }

    /// The rows that bins have. Two more follow, which stay zeros, for a total of fewer than two bins.
    pub fn bins(self) -> usize {
        self.highest_bin() as usize + 1
    }

    /// The numbers in a table: the header, and then the rows.
    pub fn table_length(self) -> usize {
        1 + (self.bins() + 2) * self.row_length()
    }

    /// The rows for the two bins of a total with this header, as `i32`s.
    pub fn rows<A: Arithmetic>(self, a: &mut A, header: A::Number) -> [A::Number; 2] {
        let bins = op!(a, And, op!(a, Cast(Type::I32), header), int(a, (1 << self.bins()) - 1));
        let bins = op!(a, Or, bins, int(a, 3 << self.bins()));
        kept_bins(a, bins).map(|bit| {
            let bit = op!(a, Cast(self.word_type()), bit);
            op!(a, Cast(Type::I32), self.bit_number(a, bit))
        })
    }

    /// The pieces of the first or the second bin of `total`, as `i32`s.
    pub fn pieces<A: Arithmetic>(self, a: &mut A, total: &[A::Number], bin: usize) -> Vec<A::Number> {
        let piece = |(number, (limb, low, bits)): (usize, (usize, i64, i64))| {
            let rest = op!(a, Shr, total[1 + bin * self.limbs + limb], self.word(a, low));
            op!(a, Cast(Type::I32), if number + 1 == self.row_length() { rest } else { self.cut(a, rest, bits)[1] })
        };
        self.pieces_of_a_row().enumerate().map(piece).collect()
    }

    /// The limbs of a bin whose `row` has these `i64`s.
    pub fn limbs_of<A: Arithmetic>(self, a: &mut A, row: &[A::Number]) -> Vec<A::Number> {
        let wide = |a: &mut A, number: i64| a.constant(Value::I64(number));
        let mut carry = wide(a, 0);
        let mut limbs = vec![carry; self.limbs];
        for (number, (limb, low, bits)) in self.pieces_of_a_row().enumerate() {
            let sum = op!(a, Add, row[number], carry);
            carry = op!(a, Shr, sum, wide(a, bits));
            let piece = if number + 1 == row.len() { sum } else { op!(a, And, sum, wide(a, (1 << bits) - 1)) };
            limbs[limb] = op!(a, Or, limbs[limb], op!(a, Shl, piece, wide(a, low)));
        }
        limbs.into_iter().map(|limb| op!(a, Cast(self.word_type()), limb)).collect()
    }
}
