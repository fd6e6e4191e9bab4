//! Gives each grid function of a marching kernel a strategy, the most efficient change first.
//!
//! That alone misses the choices that share out registers and shared memory so that both are just full, since no path
//! of single savings leads to them. So the remaining predictions go to the choices that a [`Forecast`] hopes most of.
//! Of `b^N` choices for `N` functions and `b` strategies, it predicts at most `(b - 1) N (N + 1) / 2`.

mod forecast;

use crate::gpu::schedule::Strategy;
use forecast::Forecast;
use indexmap::IndexMap;
use std::ops::Range;

/// A change is charged at least this part of what the kernel takes already.
const LEAST_SHARE: f64 = 0.05;
/// No more queues are given out once the kernel takes this many times as long as it did with fewer.
const PAST_THE_BEST: f64 = 1.1;
/// The most functions whose choices are all weighed at once.
const WINDOW: usize = 6;

/// The registers of a thread, and the bytes of shared memory of a block.
pub(super) type Needs = [f64; 2];

/// What a kernel takes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cost {
    /// Infinite if it does not fit the device.
    pub seconds: f64,
    pub needs: Needs,
}

/// How a kernel with some [`Needs`] sits on a multiprocessor.
#[derive(Clone, Copy, Debug)]
pub(super) struct Seat {
    /// None, if it does not fit.
    pub blocks: u32,
    pub spilled_registers: f64,
    /// A block's share of the registers or of the shared memory, whichever is greater.
    pub share: f64,
}

/// One strategy for each function. `options` lists those that each can have: the read-only cache, which is never
/// slower than plain loads, planes, and perhaps those with a queue.
pub(super) fn choose(
    options: &[&[Strategy]],
    predict: impl FnMut(&[Strategy]) -> Cost,
    seat: impl Fn(Needs) -> Seat,
) -> Vec<Strategy> {
    let (count, windows) = (options.len(), options.len().div_ceil(WINDOW));
    let mut search = Search { options, predict, seat: &seat, budget: most_predictions(count), known: IndexMap::new() };
    let share = |cost: Cost| seat(cost.needs).share;
    search.give_out_queues(Strategy::ReadOnly, |now, new| {
        (now.seconds - new.seconds) / (share(new) - share(now)).max(LEAST_SHARE * share(now))
    });
    // No one window leads from the cache to planes for most functions.
    if windows > 1 {
        search.give_out_queues(Strategy::Planes, |_, new| -share(new));
    }
    for window in 0..windows {
        let spent = search.known.len();
        search.budget = spent + ((most_predictions(count) - spent) / (windows - window)).min(most_predictions(WINDOW));
        search.explore(window * count / windows..(window + 1) * count / windows);
    }
    search.best()
}

fn most_predictions(functions: usize) -> usize {
    (Strategy::ALL.len() - 1) * functions * (functions + 1) / 2
}

/// `strategy` for each function, or the nearest that it can have.
pub(super) fn alike(options: &[&[Strategy]], strategy: Strategy) -> Vec<Strategy> {
    let simpler = if strategy.has_planes() { Strategy::Planes } else { Strategy::ReadOnly };
    options.iter().map(|own| if own.contains(&strategy) { strategy } else { simpler }).collect()
}

/// Its methods give `None` when the budget is spent.
struct Search<'a, P> {
    options: &'a [&'a [Strategy]],
    predict: P,
    seat: &'a dyn Fn(Needs) -> Seat,
    budget: usize,
    known: IndexMap<Vec<Strategy>, Cost>,
}

fn changed(strategies: &[Strategy], function: usize, strategy: Strategy) -> Vec<Strategy> {
    let mut strategies = strategies.to_vec();
    strategies[function] = strategy;
    strategies
}

impl<P: FnMut(&[Strategy]) -> Cost> Search<'_, P> {
    fn cost(&mut self, strategies: Vec<Strategy>) -> Option<Cost> {
        if self.known.len() >= self.budget {
            return self.known.get(&strategies).copied();
        }
        Some(*self.known.entry(strategies).or_insert_with_key(|strategies| (self.predict)(strategies)))
    }

    fn best(&self) -> Vec<Strategy> {
        self.known.iter().min_by(|a, b| a.1.seconds.total_cmp(&b.1.seconds)).map_or(Vec::new(), |best| best.0.clone())
    }

    /// From `start` for all, moves one function after another to a queue, by the `merit` of moving it alone.
    fn give_out_queues(&mut self, start: Strategy, merit: impl Fn(Cost, Cost) -> f64) -> Option<()> {
        let mut strategies = alike(self.options, start);
        let (now, mut changes) = (self.cost(strategies.clone())?, Vec::new());
        for (function, strategy) in alike(self.options, Strategy::Queue).into_iter().enumerate() {
            changes.push((merit(now, self.cost(changed(&strategies, function, strategy))?), function, strategy));
        }
        changes.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut least = f64::INFINITY;
        for (_, function, strategy) in changes {
            strategies[function] = strategy;
            let seconds = self.cost(strategies.clone())?.seconds;
            if seconds > PAST_THE_BEST * least {
                break;
            }
            least = least.min(seconds);
        }
        Some(())
    }

    /// Every choice for the functions of `window`, beside the best so far for the others. What a change needs is
    /// taken to be the same whatever else changes.
    fn choices(&mut self, window: Range<usize>) -> Option<Vec<(Vec<Strategy>, Needs)>> {
        let mut start = self.best();
        start[window.clone()].copy_from_slice(&alike(self.options, Strategy::Queue)[window.clone()]);
        let before = self.cost(start.clone())?.needs;
        let mut choices = vec![(start.clone(), before)];
        for function in window {
            let earlier = std::mem::take(&mut choices);
            for &strategy in self.options[function] {
                let after = self.cost(changed(&start, function, strategy))?.needs;
                choices.extend(earlier.iter().map(|(choice, needs)| {
                    (changed(choice, function, strategy), [0, 1].map(|kind| needs[kind] + after[kind] - before[kind]))
                }));
            }
        }
        Some(choices)
    }

    fn explore(&mut self, window: Range<usize>) -> Option<()> {
        let choices = self.choices(window.clone())?;
        let mut forecast =
            Forecast::new(choices.iter().map(|(choice, needs)| (&choice[window.clone()], (self.seat)(*needs))));
        let known =
            choices.iter().enumerate().filter_map(|(at, (choice, _))| Some((at, self.known.get(choice)?.seconds)));
        let mut known: Vec<(usize, f64)> = known.collect();
        known.sort_by(|a, b| a.1.total_cmp(&b.1));
        known.into_iter().for_each(|(at, seconds)| forecast.learn(at, seconds));
        while let Some(at) = forecast.most_hopeful() {
            forecast.learn(at, self.cost(choices[at].0.clone())?.seconds);
        }
        Some(())
    }
}
