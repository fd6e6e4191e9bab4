//! Builds a sum of floats in the order written, but for the stencil sums in it.
//!
//! A *stencil sum* is a run of adjacent terms that are one expression at distinct shifts, each with an optional weight
//! that is the same for all cells. Only those are regrouped: `x + a[-1] - 2 a[0] + a[1] + 1e-10` may become
//! `(x + ((a[-1] + a[1]) - 2 a[0])) + 1e-10`, in which `x` still comes first and the guard last.

use super::addend::Addend;
use super::opposites;
use super::search::Searcher;
use super::terms::{Increment, Term};
use std::collections::HashSet;
use stencil_ir::{Element, Node, Nodes, Op};

/// A term whose factors are built.
#[derive(Clone, Copy)]
struct Summand {
    addend: Addend,
    /// Whether it was written after a minus, whatever the signs of its factors.
    is_subtracted: bool,
    /// Whether it was written as a product, even by one.
    is_product: bool,
    may_fuse: bool,
}

impl Summand {
    /// Whether it is negated: as written, and with the signs of its factors taken out.
    fn signs(&self) -> [bool; 2] {
        [self.is_subtracted, self.addend.negative]
    }
}

/// Adjacent terms that are one expression at distinct shifts, or else a single term.
#[derive(Default)]
struct Run {
    summands: Vec<Summand>,
    expressions: HashSet<Element>,
    /// Whether some `+=` has several of its terms, so that Rust does not add them from left to right.
    is_nested: bool,
}

impl Run {
    /// The run of all `summands`, if they are one.
    fn of(nodes: &mut Nodes, summands: &[Summand]) -> Option<Run> {
        let mut run = Run { is_nested: summands.len() > 1, ..Run::default() };
        summands.iter().all(|&summand| run.join(Run::single(nodes, summand)).is_none()).then_some(run)
    }

    fn single(nodes: &mut Nodes, summand: Summand) -> Run {
        let expressions = HashSet::from([summand.addend.expression(nodes)]);
        Run { summands: vec![summand], expressions, is_nested: false }
    }

    /// Goes on with `next`, or gives it back.
    fn join(&mut self, next: Run) -> Option<Run> {
        let [own, other] = [&*self, &next].map(|run| run.expressions.iter().next().map(|element| element.node));
        if own.is_some_and(|own| Some(own) != other) || !self.expressions.is_disjoint(&next.expressions) {
            return Some(next);
        }
        self.summands.extend(next.summands);
        self.expressions.extend(next.expressions);
        self.is_nested |= next.is_nested;
        None
    }
}

impl Searcher {
    /// With `has_telling_sign`, it matters whether a sum of zero is +0 or -0.
    pub fn float_sum(&mut self, increments: &[Increment], has_telling_sign: bool) -> Element {
        let mut runs = self.runs(increments);
        let nodes = self.nodes_mut();
        if starts_from_zero(nodes, &runs) {
            runs.remove(0);
        }
        let mut summands: Vec<&mut Summand> = runs.iter_mut().flat_map(|run| &mut run.summands).collect();
        forbid_fusing(nodes, &mut summands);
        let is_difference = matches!(&summands[..], [a, b] if is_difference_of_products(a, b));
        // As minus `a - b`, the sum `-a + b` is shared with that one.
        let is_negated = !has_telling_sign && summands[0].addend.negative;
        summands.iter_mut().for_each(|summand| summand.addend.negative ^= is_negated);

        let mut sum = None;
        for run in &runs {
            sum = Some(match run.summands.len() == 1 || (is_difference && (sum.is_none() || !run.is_nested)) {
                true => self.in_order(sum, run),
                false => self.stencil_sum(sum, run),
            });
        }
        let sum = sum.expect("a sum has terms");
        Addend { negative: sum.negative ^ is_negated, ..sum }.element(self.nodes_mut())
    }

    fn runs(&mut self, increments: &[Increment]) -> Vec<Run> {
        let mut runs: Vec<Run> = Vec::new();
        for Increment { negative, terms } in increments {
            let summands: Vec<Summand> = terms.iter().map(|term| self.summand(*negative, term)).collect();
            let run = Run::of(self.nodes_mut(), &summands).unwrap_or_else(|| {
                let alone = |term: &Term| Increment { negative: false, terms: vec![term.clone()] };
                let sum = self.float_sum(&terms.iter().map(alone).collect::<Vec<_>>(), true);
                let addend = (*negative, sum).into();
                let summand = Summand { addend, is_subtracted: *negative, is_product: false, may_fuse: false };
                Run::single(self.nodes_mut(), summand)
            });
            let apart = match runs.last_mut() {
                Some(last) => last.join(run),
                None => Some(run),
            };
            runs.extend(apart);
        }
        runs
    }

    fn summand(&mut self, negative: bool, term: &Term) -> Summand {
        let addend = self.addend(term);
        // The host multiplies a product of host values, so it shows here as one factor.
        let nodes = self.nodes();
        let is_of_host =
            nodes.is_uniform(addend.value.node) && matches!(nodes[addend.value.node], Node::Apply(Op::Mul, _));
        let addend = Addend { negative: addend.negative ^ negative, ..addend };
        let is_product = term.factors.len() > 1 || is_of_host;
        Summand { addend, is_subtracted: negative ^ term.negative, is_product, may_fuse: true }
    }

    /// `sum`, and then each term of `run`.
    fn in_order(&mut self, sum: Option<Addend>, run: &Run) -> Addend {
        let nodes = self.nodes_mut();
        let addend = |summand: &Summand| if summand.may_fuse { summand.addend } else { summand.addend.rounded(nodes) };
        let addends: Vec<Addend> = sum.into_iter().chain(run.summands.iter().map(addend)).collect();
        self.arranger.chain(addends)
    }

    /// `sum` and all of `run`, in the cheapest way.
    fn stencil_sum(&mut self, sum: Option<Addend>, run: &Run) -> Addend {
        let nodes = self.nodes_mut();
        let addends: Vec<Addend> = run.summands.iter().map(|term| term.addend.with_uniform_weight(nodes)).collect();
        let has_products = run.summands.iter().zip(&addends).any(|(summand, addend)| summand.addend != *addend);
        let addends = opposites::subtracted(nodes, &addends);
        let has_opposites = addends.len() < run.summands.len();

        sum.iter().for_each(|sum| self.choose(sum.value));
        let own = self.cheapest(Op::Add, addends);
        let regrouped = self.arranger.chain(sum.into_iter().chain([own]));
        // Only the order written fuses each product, the first with what comes before the run. Two terms gain little.
        let may_stay = sum.is_some() || has_products || run.summands.len() == 2;
        if has_opposites || (run.is_nested && sum.is_some()) || !may_stay {
            return regrouped;
        }
        let written = self.in_order(sum, run);
        self.cheaper(written, regrouped)
    }
}

/// Whether a stencil sum follows a zero. It takes that zero in, unless all its terms are subtracted and could give -0.
fn starts_from_zero(nodes: &Nodes, runs: &[Run]) -> bool {
    let [first, second, ..] = runs else { return false };
    nodes.as_constant(first.summands[0].addend.value.node).is_some_and(|constant| constant.as_f64() == 0.0)
        && second.summands.len() > 1
        && second.summands.iter().any(|summand| !summand.addend.negative)
}

fn is_difference_of_products(a: &Summand, b: &Summand) -> bool {
    a.is_product && b.is_product && a.signs() != b.signs()
}

/// Marks the terms that may cancel. Fusing `m2 - m * m` would leave the rounding error of `m2` behind.
fn forbid_fusing(nodes: &Nodes, summands: &mut [&mut Summand]) {
    if let [a, b, ..] = summands
        && is_difference_of_products(a, b)
    {
        (a.may_fuse, b.may_fuse) = (false, false);
    }
    // A guard between two terms does not keep them from cancelling.
    let mut varying: Vec<_> = summands.iter_mut().filter(|term| !nodes.is_uniform(term.addend.value.node)).collect();
    for position in 1..varying.len() {
        let mut signs = varying[position - 1].signs().into_iter().zip(varying[position].signs());
        // In `x - y + a * b`, the product is added to a difference and is no side of one.
        let is_difference = signs.any(|(first, second)| first != second && (second || position == 1));
        let (a, b) = (varying[position - 1].addend, varying[position].addend);
        let are_opposite = a.weight.is_some() && a.weight == b.weight && a.negative != b.negative;
        if are_opposite || (is_difference && a.all_factors_vary(nodes) && b.all_factors_vary(nodes)) {
            varying[position - 1..=position].iter_mut().for_each(|summand| summand.may_fuse = false);
        }
    }
}
