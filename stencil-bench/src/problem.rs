//! A timed program with its weights and grids, and one step of it in plain Rust.

use std::array;
use std::fmt::Display;

use anyhow::ensure;
use stencil_runtime::{Device, Grid, Result};

use crate::field::{Field, Real, noise};
use crate::weights::{Pattern, Weights};

/// Calls a program, for a number of steps.
pub(crate) type Program<T, const RANK: usize> = fn(&mut State<T, RANK>, &Weights<T, RANK>, usize) -> Result<()>;

pub(crate) struct Problem<T, const RANK: usize> {
    pub weights: Weights<T, RANK>,
    pattern: Pattern,
    program: Program<T, RANK>,
}

pub(crate) struct State<T, const RANK: usize> {
    pub u: Grid<T, RANK>,
    pub wave: Option<Wave<T, RANK>>,
}

/// The further grids of the wave equation.
pub(crate) struct Wave<T, const RANK: usize> {
    pub previous: Grid<T, RANK>,
    pub m: Grid<T, RANK>,
}

/// What a cell must become.
pub(crate) struct Expected {
    pub value: f64,
    /// The most that rounding can add, in any order of the terms.
    pub tolerance: f64,
}

impl Expected {
    /// The sum of `terms`, in a type with this `epsilon`.
    pub fn sum(terms: &[f64], epsilon: f64) -> Expected {
        let magnitude: f64 = terms.iter().map(|term| term.abs()).sum();
        Expected { value: terms.iter().sum(), tolerance: terms.len() as f64 * epsilon * magnitude }
    }

    pub fn compare(&self, what: impl Display, got: impl Into<f64>) -> anyhow::Result<()> {
        let (got, value) = (got.into(), self.value);
        ensure!((got - value).abs() <= self.tolerance, "{what} is {got}, but plain loops give {value}");
        Ok(())
    }
}

impl<T: Real, const RANK: usize> Problem<T, RANK>
where
    Grid<T, RANK>: Field,
{
    pub fn new(pattern: Pattern, radius: usize, program: Program<T, RANK>) -> Self {
        Problem { weights: Weights::new(pattern, radius), pattern, program }
    }

    /// The same random state every time.
    pub fn start(&self, device: &Device, shape: [usize; RANK]) -> Result<State<T, RANK>> {
        let noise = |seed, scale| noise(device, shape, seed, scale);
        let u = noise(1, 1.0)?;
        // The scheme is stable for `m` below 0.2.
        let is_wave = self.pattern == Pattern::Laplacian;
        let wave = if is_wave { Some(Wave { previous: u.try_clone()?, m: noise(2, 0.1)? }) } else { None };
        Ok(State { u, wave })
    }

    pub fn advance(&self, state: &mut State<T, RANK>, steps: usize) -> Result<()> {
        (self.program)(state, &self.weights, steps)
    }

    /// The value of `u` at `cell` after one more step.
    pub fn expected(&self, state: &State<T, RANK>, cell: [usize; RANK]) -> Result<Expected> {
        let read = |grid: &Grid<T, RANK>, cell| grid.get(cell).map(Into::<f64>::into);
        let radius = self.weights.radius;
        if cell.iter().zip(state.u.shape()).any(|(&index, length)| index < radius || index + radius >= length) {
            let kept = state.wave.as_ref().map_or(&state.u, |wave| &wave.previous);
            return Ok(Expected { value: read(kept, cell)?, tolerance: 0.0 });
        }
        let (mut terms, factor) = match &state.wave {
            Some(Wave { previous, m }) => (vec![2.0 * read(&state.u, cell)?, -read(previous, cell)?], read(m, cell)?),
            None => (Vec::new(), 1.0),
        };
        for &(offset, weight) in &self.weights.terms {
            let neighbour = array::from_fn(|axis| cell[axis].strict_add_signed(offset[axis]));
            terms.push(factor * weight.into() * read(&state.u, neighbour)?);
        }
        Ok(match self.pattern {
            Pattern::Least => Expected { value: terms.into_iter().fold(f64::INFINITY, f64::min), tolerance: 0.0 },
            _ => Expected::sum(&terms, T::EPSILON),
        })
    }
}
