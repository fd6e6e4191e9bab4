//! Finite differences up to order 8, from the tables of Fornberg (1988), in the order that the manual gives.

use crate::float::{Float, Real};
use crate::number::Number;

#[derive(Clone, Copy)]
pub enum Difference {
    First,
    /// Along several axes, the Laplacian.
    Second,
    Forward,
    Backward,
}

type Fraction = (i64, i64);

const FIRST: [&[Fraction]; 4] =
    [&[(1, 2)], &[(2, 3), (-1, 12)], &[(3, 4), (-3, 20), (1, 60)], &[(4, 5), (-1, 5), (4, 105), (-1, 280)]];
const SECOND: [&[Fraction]; 4] =
    [&[(1, 1)], &[(4, 3), (-1, 12)], &[(3, 2), (-3, 20), (1, 90)], &[(8, 5), (-1, 5), (8, 315), (-1, 560)]];
const CENTRE: [Fraction; 4] = [(-2, 1), (-5, 2), (-49, 18), (-205, 72)];
const STAGGERED: [&[Fraction]; 4] = [
    &[(1, 1)],
    &[(9, 8), (-1, 24)],
    &[(75, 64), (-25, 384), (3, 640)],
    &[(1225, 1024), (-245, 3072), (49, 5120), (-5, 7168)],
];

impl Difference {
    /// Of a field that each of `axes` gives at a distance along one axis. They are those that it depends on.
    pub fn of<F: Real>(self, order: usize, axes: &[&dyn Fn(i64) -> Float<F>]) -> Float<F> {
        let (row, mut terms) = (order / 2 - 1, Vec::new());
        if let (Difference::Second, Some(field)) = (self, axes.first()) {
            terms.push(((axes.len() as i64 * CENTRE[row].0, CENTRE[row].1), field(0)));
        }
        let (weights, sign, [ahead, behind]) = match self {
            Difference::First => (FIRST[row], -1, [0, 0]),
            Difference::Second => (SECOND[row], 1, [0, 0]),
            Difference::Forward => (STAGGERED[row], -1, [0, 1]),
            Difference::Backward => (STAGGERED[row], -1, [-1, 0]),
        };
        for field in axes {
            for (k, &(above, below)) in (1..).zip(weights) {
                terms.extend([((above, below), field(ahead + k)), ((sign * above, below), field(behind - k))]);
            }
        }
        let term = |((above, below), value)| Float::of(F::of_integer(above) / F::of_integer(below)) * value;
        terms.into_iter().map(term).reduce(|sum, term| sum + term).unwrap_or(Float::of(F::nearest(0.0))).closed()
    }
}
