//! Minimises a weighted sum of differences between times, under bounds on such differences.
//!
//! With `b >= a` and `c >= a + 2`, the times `(a, b, c) = (0, 0, 2)` become `(0, 2, 2)` if the wait from `b` to `c`
//! is charged: `b` is computed when it is needed, and takes no register meanwhile.
//!
//! From the earliest times that the bounds allow, it keeps delaying by one the set of events that
//! gains most, which is a minimum cut. The cost is convex, so that ends at the optimum.

use crate::gpu::schedule::mincut::{Network, Side};

#[derive(Default)]
pub(super) struct Retiming {
    /// What each event's being one later costs.
    weights: Vec<i64>,
    /// `(a, b, gap)`: `b` is at least `gap` after `a`.
    bounds: Vec<(usize, usize, i32)>,
}

impl Retiming {
    pub fn event(&mut self) -> usize {
        self.weights.push(0);
        self.weights.len() - 1
    }

    /// Requires `later` to be at least `gap` after `earlier`.
    pub fn order(&mut self, earlier: usize, later: usize, gap: i32) {
        self.bounds.push((earlier, later, gap));
    }

    /// Charges `price` for each unit of time from `earlier` to `later`, which must be ordered.
    pub fn charge(&mut self, earlier: usize, later: usize, price: i64) {
        self.weights[earlier] -= price;
        self.weights[later] += price;
    }

    /// Of the cheapest times that are at most zero, the latest.
    pub fn latest(self) -> Vec<i32> {
        let weights = self.weights.into_iter().map(|weight| -weight).collect();
        let bounds = self.bounds.into_iter().rev().map(|(a, b, gap)| (b, a, gap)).collect();
        Retiming { weights, bounds }.earliest().into_iter().map(|time| -time).collect()
    }

    /// Of the cheapest times that are at least zero, the earliest.
    pub fn earliest(self) -> Vec<i32> {
        let mut times = vec![0; self.weights.len()];
        while self.bounds.iter().any(|&(a, b, gap)| times[b] < times[a] + gap) {
            self.bounds.iter().for_each(|&(a, b, gap)| times[b] = times[b].max(times[a] + gap));
        }
        loop {
            let delayed = self.best_to_delay(&times);
            if delayed.is_empty() {
                return times;
            }
            delayed.into_iter().for_each(|event| times[event] += 1);
        }
    }

    /// The smallest of the sets whose delay gains most.
    fn best_to_delay(&self, times: &[i32]) -> Vec<usize> {
        let [source, sink] = [0, 1].map(|extra| times.len() + extra);
        let unlimited: u64 = self.weights.iter().map(|weight| weight.unsigned_abs()).sum::<u64>() + 1;
        let tight = self.bounds.iter().filter(|&&(a, b, gap)| times[b] == times[a] + gap);
        let priced = self.weights.iter().enumerate().filter(|(_, weight)| **weight != 0).map(|(event, &weight)| {
            if weight < 0 { (source, event, weight.unsigned_abs()) } else { (event, sink, weight.unsigned_abs()) }
        });
        let edges = tight.map(|&(a, b, _)| (a, b, unlimited)).chain(priced);
        let reached = Network::new(sink + 1, edges).cut([source, sink], Side::Source);
        (0..times.len()).filter(|&event| reached[event]).collect()
    }
}
