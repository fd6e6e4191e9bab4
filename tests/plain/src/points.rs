//! Reads and additions between the cells.

use std::array;

use crate::float::{Float, IS_IN_DOUBT, Real};
use crate::grid::{Grid, region};
use crate::number::{Cell, Number};

pub fn moved<const RANK: usize>(position: [f64; RANK], shift: [Float<f64>; RANK]) -> [f64; RANK] {
    array::from_fn(|axis| position[axis] + shift[axis].value)
}

/// The cells around a position in row-major order, with their weights. One of no weight is not touched.
fn corners<F: Real, const RANK: usize>(position: [f64; RANK]) -> impl Iterator<Item = (Option<[i64; RANK]>, Float<F>)> {
    region([(); RANK].map(|()| vec![0, 1])).into_iter().zip(2..).map(move |(sides, expression)| {
        let past = position.map(|x| x - x.floor());
        let weight = (0..RANK).map(|axis| if sides[axis] == 0 { 1.0 - past[axis] } else { past[axis] }).product();
        let counts = (0..RANK).all(|axis| sides[axis] == 0 || past[axis] != 0.0);
        let cell = counts.then(|| array::from_fn(|axis| position[axis].floor() as i64 + sides[axis]));
        (cell, Float::of(F::nearest(weight)).named(expression))
    })
}

impl<F: Real, C: Cell<Number = Float<F>>, const RANK: usize> Grid<C, RANK> {
    pub fn interpolate(&self, position: [f64; RANK], component: fn(&mut C) -> &mut Float<F>) -> Float<F> {
        let terms = corners(position).map(|(cell, weight)| {
            weight * cell.map_or(Float::of(F::nearest(0.0)), |cell| *component(&mut self.get(cell)))
        });
        terms.reduce(|sum, term| sum + term).expect("a position has a cell").closed()
    }

    pub fn spread(&mut self, position: [f64; RANK], component: fn(&mut C) -> &mut Float<F>, amount: Float<F>) {
        let is_in_doubt = IS_IN_DOUBT.take();
        for (cell, weight) in corners(position).filter_map(|(cell, weight)| Some((cell?, weight))) {
            IS_IN_DOUBT.set(is_in_doubt);
            self.update(cell, true, &|cell| *component(cell) += weight * amount);
        }
    }
}
