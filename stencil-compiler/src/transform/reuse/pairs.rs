//! Replaces pairs of operands that recur at one displacement, under a beam.
//!
//! In `a[-1] + a[0] + a[1] + a[2]`, both halves are one sum at two offsets. With `t = a[0] + a[1]` it
//! becomes `t[-1] + t[1]`. Done again and again, that doubles a window: 2, 4, 8 terms.

use super::addend::Signed;
use super::arrange::combined;
use std::cmp::Reverse;
use stencil_ir::{Element, NodeId, Nodes, Offset, Op};

/// How many states are kept, and how many pairs are tried on each.
const BEAM: usize = 3;
/// With more pairs than this to look at, only the best is followed.
const MAX_BEAM_PAIRS: usize = 600;
/// An operand is paired with only so many of those after it, so that long lists stay affordable.
const PARTNERS: usize = 24;
/// The most pairs that one search looks at.
const MAX_STEPS: usize = 20_000;

/// Lists that are each to be combined into one value, after some pairs were replaced.
#[derive(Clone)]
struct State {
    lists: Vec<Vec<Signed>>,
    /// The operations that the replacements have saved.
    saved: usize,
    /// The sum of their displacements' lengths; near neighbours are cheaper to reach.
    distance: u64,
}

/// What two pairs have in common if they are one function at two shifts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    displacement: Offset,
    functions: [NodeId; 2],
    is_difference: bool,
}

/// The pairs of one kind, as a list and two positions in it. No two have an operand in common.
struct Recurrence {
    pairs: Vec<(usize, [usize; 2])>,
    distance: u64,
}

/// `lists`, with their recurring pairs combined by `op`. Each pair that is looked at takes one of `steps`.
pub(super) fn replace(nodes: &mut Nodes, op: Op, lists: Vec<Vec<Signed>>, steps: &mut usize) -> Vec<Vec<Signed>> {
    let mut best = State { lists, saved: 0, distance: 0 };
    let width = if best.pairs().count() > MAX_BEAM_PAIRS { 1 } else { BEAM };
    let floor = steps.saturating_sub(MAX_STEPS);
    let mut beam = vec![best.clone()];
    while !beam.is_empty() && *steps > floor {
        let mut next: Vec<State> = Vec::new();
        for state in &beam {
            *steps = steps.saturating_sub(state.pairs().count());
            next.extend(state.recurrences().iter().take(width).map(|pairs| state.replaced(nodes, op, pairs)));
        }
        next.sort_by_key(State::rank);
        next.dedup_by(|a, b| a.lists == b.lists);
        next.truncate(width);
        if let Some(first) = next.first().filter(|first| first.rank() < best.rank()) {
            best = first.clone();
        }
        beam = next;
    }
    best.lists
}

impl State {
    fn rank(&self) -> (Reverse<usize>, u64) {
        (Reverse(self.saved), self.distance)
    }

    fn pairs(&self) -> impl Iterator<Item = (usize, [usize; 2])> {
        self.lists.iter().enumerate().flat_map(|(list, operands)| {
            let partners = move |a: usize| (a + 1..operands.len()).take(PARTNERS).map(move |b| (list, [a, b]));
            (0..operands.len()).flat_map(partners)
        })
    }

    /// The kinds of pair that occur more than once, the most frequent first.
    fn recurrences(&self) -> Vec<Recurrence> {
        let kind = |&(list, positions): &(usize, [usize; 2])| {
            let [(a_sign, a), (b_sign, b)] = positions.map(|position| self.lists[list][position]);
            Kind { displacement: b.shift - a.shift, functions: [a.node, b.node], is_difference: a_sign != b_sign }
        };
        let mut all: Vec<(Kind, (usize, [usize; 2]))> = self.pairs().map(|pair| (kind(&pair), pair)).collect();
        all.sort_by_key(|&(kind, _)| kind);
        let disjoint = |alike: &[(Kind, (usize, [usize; 2]))]| {
            let mut pairs: Vec<(usize, [usize; 2])> = Vec::new();
            for &(_, (list, [a, b])) in alike {
                let mut near = pairs.iter().rev().take(PARTNERS).take_while(|taken| taken.0 == list);
                if !near.any(|(_, taken)| taken.contains(&a) || taken.contains(&b)) {
                    pairs.push((list, [a, b]));
                }
            }
            let distance = alike[0].0.displacement.0.iter().map(|d| u64::from(d.unsigned_abs())).sum();
            Recurrence { pairs, distance }
        };
        let repeated = all.chunk_by(|a, b| a.0 == b.0).filter(|alike| alike.len() > 1);
        let mut recurrences: Vec<Recurrence> = repeated.map(disjoint).filter(|found| found.pairs.len() > 1).collect();
        recurrences.sort_by_key(|found| (Reverse(found.pairs.len()), found.distance));
        recurrences
    }

    fn replaced(&self, nodes: &mut Nodes, op: Op, recurrence: &Recurrence) -> State {
        let mut slots: Vec<Vec<Option<Signed>>> =
            self.lists.iter().map(|list| list.iter().copied().map(Some).collect()).collect();
        for &(list, positions) in &recurrence.pairs {
            let [a, b] = positions.map(|position| slots[list][position].take().expect("the pairs are disjoint"));
            slots[list].push(Some(combined(nodes, op, a, b)));
        }
        let lists = slots.into_iter().map(|list| sorted(list.into_iter().flatten().collect())).collect();
        State { lists, saved: self.saved + recurrence.pairs.len() - 1, distance: self.distance + recurrence.distance }
    }
}

/// `list` in an order that no shift and no change of sign alters.
pub(super) fn sorted(mut list: Vec<Signed>) -> Vec<Signed> {
    list.sort_by_key(|&(_, value): &(bool, Element)| value);
    list
}
