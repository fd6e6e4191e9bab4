//! Builds each form again, in the way whose overlap graph is cheapest.
//!
//! A list in which no function overlaps has nothing to search for. Any other is arranged in each way
//! that could pay, the simplest first. What earlier lists have built is free to the later ones.

use super::addend::Addend;
use super::arrange::{Arranger, Folding, Layout, Order, applied};
use super::terms::{Form, Term};
use super::{Cost, rank_one, zeros};
use crate::gpu::schedule::Axes;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use stencil_ir::{Element, Graph, NodeId, Nodes, Op, OverlapGraph, Type};

/// The steps that it takes to arrange and price one term; looking at a pair takes one.
const STEPS_FOR_A_TERM: usize = 3;
/// The longest list in which pairs are sought in all directions at once.
const MAX_FREE_TERMS: usize = 64;

pub(super) struct Searcher {
    pub arranger: Arranger,
    cost: Cost,
    is_off: bool,
    /// Those of the loop that the current form is in.
    axes: Axes,
    /// The written nodes for which the sign of a zero matters.
    telling_signs: BTreeSet<NodeId>,
    built: HashMap<NodeId, Element>,
    /// The nodes of the forms that are built.
    chosen: HashSet<NodeId>,
}

impl Searcher {
    pub fn new(written: &Graph, overlaps: &OverlapGraph<'_>, cost: Cost, steps: usize) -> Searcher {
        Searcher {
            arranger: Arranger::new(written.nodes.clone(), steps, cost.fuses()),
            cost,
            is_off: written.is_reuse_off,
            axes: Axes::new(1, Some(0)),
            telling_signs: zeros::with_telling_sign(written, overlaps),
            built: HashMap::new(),
            chosen: HashSet::new(),
        }
    }

    /// The written nodes, followed by all that were tried.
    pub fn nodes(&self) -> &Nodes {
        &self.arranger.nodes
    }

    pub fn nodes_mut(&mut self) -> &mut Nodes {
        &mut self.arranger.nodes
    }

    pub fn is_exhausted(&self) -> bool {
        self.arranger.steps == 0
    }

    /// The new form of an element whose node is built.
    pub fn built(&self, element: Element) -> Element {
        self.nodes().shifted(self.built[&element.node], element.shift)
    }

    /// Builds `node`, after the parts of its form, for a loop over `rank` axes.
    pub fn build(&mut self, node: NodeId, form: &Form, rank: usize) {
        self.axes = Axes::new(rank.max(1), Some(0));
        let new = match form {
            Form::Same => node.into(),
            Form::AsWritten(Op::Group, operands) => self.built(operands[0]),
            Form::AsWritten(op, operands) => {
                let mut operands = self.all_built(operands);
                if let Op::Call(_) = op {
                    // Its routine may hand an argument on as it is.
                    operands.iter_mut().for_each(|operand| *operand = self.nodes_mut().computed(*operand));
                }
                applied(self.nodes_mut(), *op, &mut operands)
            }
            Form::Gather(subscripts) => {
                let subscripts = self.all_built(subscripts);
                self.nodes_mut().rebuild(node, &subscripts)
            }
            Form::Product(factors) => {
                self.addend(&Term { negative: false, factors: factors.to_vec() }).element(self.nodes_mut())
            }
            Form::FloatSum(increments) => self.float_sum(increments, self.telling_signs.contains(&node)),
            Form::IntegerSum(terms) => self.integer_sum(terms, self.nodes().ty(node)),
            Form::Extreme(op, elements) => {
                let mut values = self.all_built(elements);
                values.sort();
                values.dedup();
                self.cheapest(*op, values.into_iter().map(|value| (false, value).into()).collect()).value
            }
        };
        // All that is left of `1.0 * u` or `u.min(u)` is a copy.
        let computes = !matches!(form, Form::Same | Form::Gather(_) | Form::AsWritten(Op::Group | Op::Select, _));
        let new = if computes { self.nodes_mut().computed(new) } else { new };
        self.built.insert(node, new);
        self.choose(new);
    }

    fn all_built(&self, elements: &[Element]) -> Vec<Element> {
        elements.iter().map(|&element| self.built(element)).collect()
    }

    /// The new form of a term whose factors are built.
    pub fn addend(&mut self, term: &Term) -> Addend {
        let factors = self.all_built(&term.factors);
        Addend::of(self.nodes_mut(), term.negative, &factors)
    }

    /// Makes `root`, and all that it needs, free to what is built later.
    pub fn choose(&mut self, root: Element) {
        let mut open = vec![root];
        while let Some(Element { node, .. }) = open.pop() {
            if self.chosen.insert(node) {
                open.extend(self.nodes()[node].operands());
            }
        }
    }

    fn integer_sum(&mut self, terms: &[Term], ty: Type) -> Element {
        let zero = self.nodes_mut().constant(ty.of(0));
        let (mut uniform, mut addends) = (Vec::new(), Vec::new());
        for term in terms {
            let addend = self.addend(term).with_uniform_weight(self.nodes_mut());
            if addend.weight.unwrap_or(addend.value) != zero {
                if self.nodes().is_uniform(addend.value.node) { &mut uniform } else { &mut addends }.push(addend);
            }
        }
        if !uniform.is_empty() {
            addends.insert(0, self.arranger.chain(uniform));
        }
        if addends.is_empty() { zero } else { self.cheapest(Op::Add, addends).element(self.nodes_mut()) }
    }

    /// `usual`, unless `other` is clearly cheaper.
    pub fn cheaper(&mut self, usual: Addend, other: Addend) -> Addend {
        if !self.is_off && self.price(other) + self.cost.margin() <= self.price(usual) { other } else { usual }
    }

    /// The cheapest way to combine `addends`, in any order. Their weights are the same for all cells.
    pub fn cheapest(&mut self, op: Op, addends: Vec<Addend>) -> Addend {
        let simplest = match op {
            _ if self.is_off => return self.arranger.arrange(op, &addends, Layout::Chain),
            Op::Add => Layout::Planes(Folding::BY_ROWS),
            _ => Layout::Classes(Folding::BY_ROWS),
        };
        let mut best = self.arranger.arrange(op, &addends, simplest);
        let terms = OverlapGraph::between(self.nodes(), addends.iter().map(|addend| addend.value), |_| true);
        if addends.len() < 3 || self.is_exhausted() || !terms.functions().any(|node| terms.overlaps(node)) {
            return best;
        }
        let mut lists = vec![addends];
        if op == Op::Add {
            for axis in (1..self.axes.rank()).rev() {
                let split = self.in_products(&lists[lists.len() - 1], axis);
                lists.extend(split);
            }
        }

        let (mut least, mut seen) = (self.price(best), HashSet::from([best]));
        for (number, addends) in lists.iter().enumerate() {
            for layout in layouts(op, addends).filter(|&layout| number > 0 || layout != simplest) {
                if self.is_exhausted() {
                    return best;
                }
                self.arranger.steps = self.arranger.steps.saturating_sub(STEPS_FOR_A_TERM * addends.len());
                let candidate = self.arranger.arrange(op, addends, layout);
                let price = if seen.insert(candidate) { self.price(candidate) } else { continue };
                if price + self.cost.margin() <= least {
                    (best, least) = (candidate, price);
                }
            }
        }
        best
    }

    fn price(&mut self, root: Addend) -> u64 {
        let root = root.element(self.nodes_mut());
        let graph = OverlapGraph::between(self.nodes(), [root], |node| self.chosen.contains(&node));
        self.cost.of(&graph, self.axes)
    }

    /// `addends` with each outer product along the axes from `axis` on as one function, if there is any.
    fn in_products(&mut self, addends: &[Addend], axis: usize) -> Option<Vec<Addend>> {
        let (products, mut rest) = rank_one::split(&mut self.arranger.nodes, addends, axis);
        if products.is_empty() {
            return None;
        }
        for product in products {
            let sum = self.cheapest(Op::Add, product.pattern).element(self.nodes_mut());
            let row = |(negative, weight, shift)| Addend { negative, weight, value: self.nodes().shifted(sum, shift) };
            rest.extend(product.rows.into_iter().map(row));
        }
        Some(rest)
    }
}

/// The layouts that could suit `addends`, the simplest first.
fn layouts(op: Op, addends: &[Addend]) -> impl Iterator<Item = Layout> + use<> {
    use Order::{LeftToRight, Pairs};
    let (mut of_classes, mut of_planes) = (BTreeMap::new(), BTreeMap::new());
    for addend in addends {
        *of_classes.entry(addend.weight).or_insert(0) += 1;
        *of_planes.entry((addend.weight, addend.value.shift[0])).or_insert(0) += 1;
    }
    let is_short = addends.len() <= MAX_FREE_TERMS;
    // A pair takes four terms to recur in one list.
    let foldings = move |longest: Option<usize>| {
        let paired = [(Some(LeftToRight), Pairs), (Some(Pairs), LeftToRight), (Some(Pairs), Pairs), (None, Pairs)];
        let paired = paired.into_iter().filter(move |(lines, _)| longest >= Some(4) && (lines.is_some() || is_short));
        [Folding::BY_ROWS].into_iter().chain(paired.map(|(lines, rest)| Folding { lines, rest }))
    };
    let planes = foldings(of_planes.into_values().max()).map(Layout::Planes).filter(move |_| op == Op::Add);
    planes.chain([Layout::Chain]).chain(foldings(of_classes.into_values().max()).map(Layout::Classes))
}
