//! Additions, and what the rules of arithmetic allow in them.
//!
//! A fused multiply-add leaves out the rounding of its product. A stencil sum of `n` terms in any order, with weights
//! taken out, rounds each term fewer than `n + 3` times, and so does Rust's order. No other addition may differ.

use std::cell::Cell;
use std::ops::{Add, AddAssign, Sub, SubAssign};

use crate::float::{Float, Real, UNIFORM};

thread_local! {
    pub static IS_STRICT: Cell<bool> = const { Cell::new(false) };
}

/// What the next addition may look into.
#[derive(Clone, Copy)]
pub enum Open {
    No,
    Product { all_vary: bool, rounds: bool },
    Sum(Run),
}

/// The last terms of a sum, which are all one expression.
#[derive(Clone, Copy)]
pub struct Run {
    expression: u64,
    terms: u32,
    /// Whether other terms come before them. Their sum counts in the next two.
    follows: bool,
    /// The sum of their sizes.
    size: f64,
    /// That of their errors.
    error: f64,
}

impl<F: Real> Float<F> {
    pub fn all_factors_vary(self) -> bool {
        self.expression != UNIFORM && !matches!(self.open, Open::Product { all_vary: false, .. })
    }

    fn as_term(self) -> Run {
        Run { expression: self.expression, terms: 1, follows: false, size: self.size(), error: self.error }
    }

    /// The run that `self + other` ends in.
    fn run_with(self, other: Self) -> Run {
        let next = match other.open {
            Open::Sum(run) if !run.follows => run,
            _ => other.as_term(),
        };
        let own = if let Open::Sum(run) = self.open { run } else { self.as_term() };
        match own.expression == next.expression && own.expression != UNIFORM {
            true => {
                Run { terms: own.terms + next.terms, size: own.size + next.size, error: own.error + next.error, ..own }
            }
            false => Run { follows: true, size: self.size() + next.size, error: self.error + next.error, ..next },
        }
    }

    /// The sum or difference whose result in Rust is `value`.
    fn sum(self, other: Self, value: F, is_difference: bool) -> Self {
        let (run, sides) = (self.run_with(other), [self, other]);
        let is_exempt =
            is_difference && sides.iter().all(|side| side.all_factors_vary() && !matches!(side.open, Open::Sum(_)));
        // In a stencil sum, a weight may be taken out of a product that rounds nothing.
        let may_change = |side: &&Self| matches!(side.open, Open::Product { rounds, .. } if rounds || run.terms > 1);
        let products = sides.iter().filter(|side| side.expression != UNIFORM && !is_exempt).filter(may_change);
        let fused = products.map(|product| product.size()).reduce(|a, b| a + b);
        let error = match (run.terms, run.follows, fused) {
            _ if IS_STRICT.get() => self.error + other.error,
            (1, _, None) | (2, false, None) => self.error + other.error,
            (1, _, Some(products)) => self.error + other.error + F::EPSILON * products + F::tiny(),
            (terms, ..) => run.error + f64::from(terms + 3) * (F::EPSILON * (run.size + run.error) + F::tiny()),
        };
        Float { open: Open::Sum(run), ..Float::rounded(value, error, b'+', &sides) }
    }
}

impl<F: Real> Add for Float<F> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.sum(other, self.taken() + other.taken(), false)
    }
}

impl<F: Real> Sub for Float<F> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.sum(other, self.taken() - other.taken(), true)
    }
}

impl<F: Real> AddAssign for Float<F> {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl<F: Real> SubAssign for Float<F> {
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}
