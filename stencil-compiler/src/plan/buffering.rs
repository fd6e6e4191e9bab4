//! Gives each grid function of a marching kernel a strategy, the most efficient change first.
//!
//! Good choices are of two kinds, with no path of single savings between them: queues for some functions and the
//! read-only cache for the rest, or registers and local memory shared out among all. So the search gives out queues
//! from two starts, and then looks around the best of each kind. Of `b^N` choices for `N` functions and `b`
//! strategies, it predicts at most `(b - 1) N (N + 1) / 2`.

use super::Strategy;
use indexmap::IndexMap;

/// A change is charged at least this part of what the kernel takes already.
const LEAST_SHARE: f64 = 0.05;
/// No more queues are given out once the kernel takes this many times as long as it did with fewer.
const PAST_THE_BEST: f64 = 1.1;
/// A choice of the other kind than the best is still explored if it takes less than this many times as long.
const RIVAL: f64 = 1.15;
/// Of the untried neighbours, the one that is most like so many of the best choices comes first.
const GUIDES: usize = 3;

/// What a kernel takes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cost {
    /// Infinite if it does not fit the device.
    pub seconds: f64,
    /// A group's share of a multiprocessor's registers or of its local memory, whichever is greater.
    pub share: f64,
}

/// One strategy for each function. `options` lists those that each can have: the read-only cache, which is never
/// slower than plain loads, planes, and perhaps those with a queue.
pub(super) fn choose(options: &[&[Strategy]], predict: impl FnMut(&[Strategy]) -> Cost) -> Vec<Strategy> {
    let count = options.len();
    let budget = (Strategy::ALL.len() - 1) * count * (count + 1) / 2;
    let mut search = Search { options, predict, budget, known: IndexMap::new() };
    let efficiency =
        |now: Cost, new: Cost| (now.seconds - new.seconds) / (new.share - now.share).max(LEAST_SHARE * now.share);
    search
        .cost(alike(options, Strategy::Queue))
        .and_then(|_| search.give_out_queues(Strategy::Planes, |_, new| -new.share))
        .and_then(|()| search.give_out_queues(Strategy::ReadOnly, efficiency))
        .and_then(|()| search.around_the_best());
    search.ranked().first().map_or(Vec::new(), |&best| best.clone())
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
    budget: usize,
    known: IndexMap<Vec<Strategy>, Cost>,
}

fn changed(strategies: &[Strategy], changes: &[(usize, Strategy)]) -> Vec<Strategy> {
    let mut strategies = strategies.to_vec();
    changes.iter().for_each(|&(function, strategy)| strategies[function] = strategy);
    strategies
}

impl<P: FnMut(&[Strategy]) -> Cost> Search<'_, P> {
    fn cost(&mut self, strategies: Vec<Strategy>) -> Option<Cost> {
        if self.known.len() >= self.budget {
            return self.known.get(&strategies).copied();
        }
        Some(*self.known.entry(strategies).or_insert_with_key(|strategies| (self.predict)(strategies)))
    }

    /// All that has been predicted, the fastest first.
    fn ranked(&self) -> Vec<&Vec<Strategy>> {
        let mut known: Vec<_> = self.known.iter().collect();
        known.sort_by(|a, b| a.1.seconds.total_cmp(&b.1.seconds));
        known.into_iter().map(|(strategies, _)| strategies).collect()
    }

    /// From `start` for all, moves one function after another to a queue, in the order of the `merit` of moving it alone.
    fn give_out_queues(&mut self, start: Strategy, merit: impl Fn(Cost, Cost) -> f64) -> Option<()> {
        let mut strategies = alike(self.options, start);
        let (now, mut changes) = (self.cost(strategies.clone())?, Vec::new());
        for change in alike(self.options, Strategy::Queue).into_iter().enumerate() {
            changes.push((merit(now, self.cost(changed(&strategies, &[change]))?), change));
        }
        changes.sort_by(|a, b| b.0.total_cmp(&a.0));
        let mut least = f64::INFINITY;
        for (_, (function, strategy)) in changes {
            strategies[function] = strategy;
            let seconds = self.cost(strategies.clone())?.seconds;
            if seconds > PAST_THE_BEST * least {
                break;
            }
            least = least.min(seconds);
        }
        Some(())
    }

    /// Tries a neighbour of the best choice that has any left. Every third time, that is the best of the other kind.
    fn around_the_best(&mut self) -> Option<()> {
        let kind = |choice: &[Strategy]| choice.contains(&Strategy::ReadOnly);
        [false, false, true].into_iter().cycle().try_for_each(|is_rivals_turn| {
            let (ranked, seconds) = (self.ranked(), |choice: &Vec<Strategy>| self.known[choice].seconds);
            let is_rival =
                |other: &&&Vec<Strategy>| kind(other) != kind(ranked[0]) && seconds(other) < RIVAL * seconds(ranked[0]);
            let bases: Vec<_> = ranked.iter().filter(|_| is_rivals_turn).filter(is_rival).chain(&ranked).collect();
            let differences = |choice: &Vec<Strategy>| {
                bases.iter().take(GUIDES).flat_map(|guide| guide.iter().zip(choice)).filter(|(a, b)| a != b).count()
            };
            let untried = bases.iter().find_map(|base| {
                neighbours(self.options, base).filter(|choice| !self.known.contains_key(choice)).min_by_key(differences)
            })?;
            self.cost(untried).map(drop)
        })
    }
}

/// `base` with two strategies exchanged, or with one changed.
fn neighbours<'a>(options: &'a [&[Strategy]], base: &'a [Strategy]) -> impl Iterator<Item = Vec<Strategy>> + 'a {
    let pairs = (0..base.len()).flat_map(|a| (0..a).map(move |b| (a, b))).filter(|&(a, b)| options[a] == options[b]);
    let order = [Strategy::Queue, Strategy::Planes, Strategy::ReadOnly, Strategy::PlaneAndQueue];
    let changes = order.into_iter().flat_map(|to| (0..base.len()).map(move |function| (function, to)));
    let single =
        changes.filter(|(function, to)| options[*function].contains(to)).map(|change| changed(base, &[change]));
    pairs.map(|(a, b)| changed(base, &[(a, base[b]), (b, base[a])])).chain(single)
}
