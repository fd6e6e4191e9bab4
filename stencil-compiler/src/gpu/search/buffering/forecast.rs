//! Guesses the time of every choice from the few that have been predicted.
//!
//! It is a Gaussian process over the logarithm of the time. Two choices are taken to be alike if they give many
//! functions the same strategy, and above all if equally many of their blocks are resident.

use super::{Seat, Strategy};

/// How much of its uncertainty counts in a choice's favour.
const HOPE: f64 = 0.6;
/// The variance that is left unexplained in the best choice; more, in those that are slower by several times `NEAR`.
const NOISE: f64 = 3e-4;
const NEAR: f64 = 0.1;
/// The registers whose spilling changes the time about as much as another number of blocks does.
const TELLING_SPILL: f64 = 60.0;

pub(super) struct Forecast<'a> {
    guesses: Vec<Guess<'a>>,
    /// The logarithms of the first time that was learnt, from which the others count, and of the least.
    first_and_least: Option<[f64; 2]>,
}

#[derive(Clone)]
struct Guess<'a> {
    strategies: &'a [Strategy],
    has_planes: bool,
    seat: Seat,
    is_open: bool,
    mean: f64,
    variance: f64,
    /// Its row in the Cholesky factor of the covariances, with an entry for each time that was learnt.
    factors: Vec<f64>,
}

impl Guess<'_> {
    fn covariance(&self, other: &Guess<'_>) -> f64 {
        let shared = self.strategies.iter().zip(other.strategies).filter(|(a, b)| a == b).count();
        let likeness = 0.3 * shared as f64 / self.strategies.len() as f64;
        let is_kindred = self.has_planes == other.has_planes;
        let spills = (self.seat.spilled_registers * other.seat.spilled_registers).sqrt() / TELLING_SPILL;
        let is_seated_alike = is_kindred && self.seat.blocks == other.seat.blocks;
        f64::from(is_seated_alike) * (1.0 + likeness) + 0.5 * f64::from(is_kindred) + likeness + spills
    }
}

impl<'a> Forecast<'a> {
    pub fn new(choices: impl Iterator<Item = (&'a [Strategy], Seat)>) -> Forecast<'a> {
        let guess = |(strategies, seat): (&'a [Strategy], Seat)| {
            let (has_planes, is_open) = (strategies.iter().any(|strategy| strategy.has_planes()), seat.blocks > 0);
            let guess = Guess { strategies, has_planes, seat, is_open, mean: 0.0, variance: 0.0, factors: Vec::new() };
            Guess { variance: guess.covariance(&guess), ..guess }
        };
        Forecast { guesses: choices.map(guess).collect(), first_and_least: None }
    }

    pub fn learn(&mut self, choice: usize, seconds: f64) {
        self.guesses[choice].is_open = false;
        if !seconds.is_finite() {
            return;
        }
        let (learnt, time) = (self.guesses[choice].clone(), seconds.ln());
        let [first, least] = self.first_and_least.get_or_insert([time; 2]);
        *least = least.min(time);
        let deviation = (learnt.variance + NOISE * (1.0 + ((time - *least) / NEAR).powi(2))).sqrt();
        for guess in &mut self.guesses {
            let explained: f64 = guess.factors.iter().zip(&learnt.factors).map(|(a, b)| a * b).sum();
            let factor = (guess.covariance(&learnt) - explained) / deviation;
            guess.mean += factor * (time - *first - learnt.mean) / deviation;
            guess.variance = (guess.variance - factor * factor).max(0.0);
            guess.factors.push(factor);
        }
    }

    /// Of the choices that fit and have not been learnt.
    pub fn most_hopeful(&self) -> Option<usize> {
        let open = self.guesses.iter().enumerate().filter(|(_, guess)| guess.is_open);
        let hopes = open.map(|(choice, guess)| (guess.mean - HOPE * guess.variance.sqrt(), choice));
        hopes.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, choice)| choice)
    }
}
