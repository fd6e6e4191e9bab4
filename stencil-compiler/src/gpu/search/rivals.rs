//! The order in which plans are worth timing. The model errs alike on kernels that are alike, so those are spread out.

use super::{Choice, Choices, Search};
use crate::gpu::schedule::{Mapping, Plan};
use std::mem::discriminant;

/// A kernel counts as this much slower for each better one of its kind and walk, and again for each with its tile too.
const SAME_KIND: f64 = 0.03;
const SAME_TILE: f64 = 0.05;

impl Search {
    /// The plans that promise to take at most so many `times` as long as the best, the most promising first.
    pub fn rivals(&self, times: f64) -> Vec<Plan> {
        let mut plans = Vec::new();
        for candidate in &self.candidates {
            let passes = Vec::from_iter(candidate.passes.iter().map(spread));
            let count = passes.iter().map(Vec::len).max().unwrap_or(0);
            let kernels = |rank: usize| passes.iter().map(move |kernels| kernels[rank.min(kernels.len() - 1)]);
            plans.extend((0..count).map(|rank| self.of_call(candidate.plan(kernels(rank)))));
        }
        plans.sort_by(|a, b| a.1.total_cmp(&b.1));
        let most = plans.first().map_or(0.0, |(_, least)| times * least);
        plans.into_iter().take_while(|(_, seconds)| seconds.is_finite() && *seconds <= most).map(|it| it.0).collect()
    }
}

/// Its kernels in that order, each with the seconds that it counts for.
fn spread(pass: &Choices) -> Vec<(&Mapping, f64)> {
    let mut open = Vec::from_iter(pass.kernels.iter().map(|kernel| (kernel, 1.0)));
    let counted = |&(kernel, handicap): &(&Choice, f64)| kernel.seconds * handicap;
    let mut order = Vec::new();
    while let Some(next) = (0..open.len()).min_by(|&a, &b| counted(&open[a]).total_cmp(&counted(&open[b]))) {
        let taken = open.remove(next);
        open.iter_mut().for_each(|(kernel, handicap)| *handicap += likeness(&kernel.mapping, &taken.0.mapping));
        order.push((&taken.0.mapping, counted(&taken)));
    }
    order
}

fn likeness(a: &Mapping, b: &Mapping) -> f64 {
    let [own, other] = [a, b].map(|mapping| match mapping {
        Mapping::Plain(_) => ((None, false), (1, 1, false)),
        Mapping::March(it) => (
            (it.walk, it.computes_planes),
            (it.cells, it.rows, it.buffering.iter().any(|strategy| strategy.has_planes())),
        ),
        Mapping::Stream(it) => ((it.walk, false), (it.cells, it.rows, false)),
    });
    match (discriminant(a) == discriminant(b) && own.0 == other.0, own.1 == other.1) {
        (false, _) => 0.0,
        (true, false) => SAME_KIND,
        (true, true) => SAME_KIND + SAME_TILE,
    }
}
