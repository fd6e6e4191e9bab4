//! The weights of a stencil, as a list for plain loops and as a table for programs.

use std::array;

use crate::field::Real;

/// Which neighbours count, and how.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pattern {
    /// Those on the axes; random, positive weights that sum to one.
    Star,
    /// All of them; weights likewise.
    Box,
    /// A box that is the same under a mirror of any axis.
    SymmetricBox,
    /// One that is the same under an exchange of axes too.
    IsotropicBox,
    /// Those within the radius, weighted by their distance.
    Disc,
    /// All of them, with no weights: the cell becomes their least.
    Least,
    /// The star of the Laplacian to eighth order, under which a wave stays bounded.
    Laplacian,
}

pub(crate) struct Weights<T, const RANK: usize> {
    pub radius: usize,
    pub terms: Vec<([isize; RANK], T)>,
    /// The index in a table of the centre's weight, along each axis.
    centre: isize,
}

/// Every index of a grid, in row-major order.
pub(crate) fn indices<const RANK: usize>(shape: [usize; RANK]) -> impl Iterator<Item = [usize; RANK]> {
    (0..shape.iter().product())
        .map(move |flat: usize| array::from_fn(|axis| flat / shape[axis + 1..].iter().product::<usize>() % shape[axis]))
}

impl<T: Real, const RANK: usize> Weights<T, RANK> {
    pub fn new(pattern: Pattern, radius: usize) -> Self {
        let is_star = matches!(pattern, Pattern::Star | Pattern::Laplacian);
        let offsets: Vec<[isize; RANK]> = indices([2 * radius + 1; RANK])
            .map(|index| index.map(|index| index as isize - radius as isize))
            .filter(|offset| !is_star || offset.iter().filter(|&&step| step != 0).count() <= 1)
            .filter(|offset| pattern != Pattern::Disc || square(offset) <= radius * radius)
            .collect();
        let weight = |offset: &[isize; RANK]| match pattern {
            Pattern::Star | Pattern::Box => random_weight(*offset),
            Pattern::SymmetricBox => random_weight(offset.map(isize::abs)),
            Pattern::IsotropicBox => {
                let mut distances = offset.map(isize::abs);
                distances.sort_unstable();
                random_weight(distances)
            }
            Pattern::Disc => random_weight([square(offset) as isize]),
            Pattern::Least => 1.0,
            Pattern::Laplacian => {
                let distance = offset.iter().sum::<isize>().unsigned_abs();
                [-205.0 / 72.0 * RANK as f64, 8.0 / 5.0, -1.0 / 5.0, 8.0 / 315.0, -1.0 / 560.0][distance]
            }
        };
        let divisor =
            if matches!(pattern, Pattern::Laplacian | Pattern::Least) { 1.0 } else { offsets.iter().map(weight).sum() };
        Weights {
            radius,
            terms: offsets.iter().map(|offset| (*offset, T::nearest(weight(offset) / divisor))).collect(),
            centre: if matches!(pattern, Pattern::SymmetricBox | Pattern::IsotropicBox) { 0 } else { radius as isize },
        }
    }

    /// Nested arrays that hold the weights, and zero elsewhere.
    pub fn table<Nested: Table<T>>(&self) -> Nested {
        let mut table = Nested::zeros();
        for (offset, weight) in &self.terms {
            let index = offset.map(|step| step + self.centre);
            if index.iter().all(|&index| index >= 0) {
                table.set(&index, *weight);
            }
        }
        table
    }

    /// The weights by the square of their distance.
    pub fn by_square<const LENGTH: usize>(&self) -> [T; LENGTH] {
        let mut table = [T::nearest(0.0); LENGTH];
        self.terms.iter().for_each(|(offset, weight)| table[square(offset)] = *weight);
        table
    }
}

fn square(offset: &[isize]) -> usize {
    offset.iter().map(|step| step.unsigned_abs().pow(2)).sum()
}

fn random_weight<const RANK: usize>(offset: [isize; RANK]) -> f64 {
    let seed = offset.iter().fold(0, |seed, step| 64 * seed + (step + 32) as u64);
    0.5 + fastrand::Rng::with_seed(seed).f64()
}

/// A number, or nested arrays of numbers.
pub(crate) trait Table<T> {
    fn zeros() -> Self;

    fn set(&mut self, index: &[isize], value: T);
}

impl<T: Real> Table<T> for T {
    fn zeros() -> T {
        T::nearest(0.0)
    }

    fn set(&mut self, _: &[isize], value: T) {
        *self = value;
    }
}

macro_rules! nested_tables {
    ($($real:ty),*) => {$(
        impl<Inner: Table<$real>, const LENGTH: usize> Table<$real> for [Inner; LENGTH] {
            fn zeros() -> Self {
                array::from_fn(|_| Inner::zeros())
            }

            fn set(&mut self, index: &[isize], value: $real) {
                self[index[0] as usize].set(&index[1..], value);
            }
        }
    )*};
}
nested_tables!(f32, f64);
