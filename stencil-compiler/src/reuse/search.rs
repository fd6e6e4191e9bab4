//! Builds each form again, in the way whose overlap graph is cheapest.
//!
//! A list in which no function overlaps has nothing to search for. Any other is arranged in each way
//! that could pay, the simplest first. What earlier lists have built is free to the later ones.

use super::arrange::{Addend, Arranger, Folding, Layout, Order};
use super::terms::{Form, Product, Step, Term};
use super::{Cost, OverlapGraph, rank_one};
use crate::flow::Axes;
use crate::graph::{Element, Graph, Node, NodeId, Nodes};
use crate::number::{Op, Type};
use std::collections::{BTreeMap, HashMap, HashSet};

/// The steps that it takes to arrange and price one term; looking at a pair takes one.
const STEPS_FOR_A_TERM: usize = 3;
/// The longest list in which pairs are sought in all directions at once.
const MAX_FREE_TERMS: usize = 64;

pub(super) struct Searcher {
    arranger: Arranger,
    cost: Cost,
    is_off: bool,
    /// Those of the loop that the current form is in.
    axes: Axes,
    built: HashMap<NodeId, Element>,
    /// The nodes of the forms that are built.
    chosen: HashSet<NodeId>,
}

impl Searcher {
    pub fn new(written: &Graph, cost: Cost, steps: usize) -> Searcher {
        Searcher {
            arranger: Arranger::new(written.nodes.clone(), steps, cost.fuses()),
            cost,
            is_off: written.is_reuse_off,
            axes: Axes::of_rank(1),
            built: HashMap::new(),
            chosen: HashSet::new(),
        }
    }

    /// The written nodes, followed by all that were tried.
    pub fn nodes(&self) -> &Nodes {
        &self.arranger.nodes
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
        self.axes = Axes::of_rank(rank.max(1));
        let new = match form {
            Form::Same => node.into(),
            Form::AsWritten(Op::Group, operands) => self.built(operands[0]),
            Form::AsWritten(_, operands) | Form::Gather(operands) => {
                let operands: Vec<Element> = operands.iter().map(|&operand| self.built(operand)).collect();
                self.arranger.nodes.rebuild(node, &operands)
            }
            Form::Difference(op, products) => {
                let products = products.each_ref().map(|product| self.product_as_written(product));
                self.arranger.nodes.apply(*op, &products)
            }
            Form::Sum(terms) => self.sum(terms, self.nodes().ty(node)),
            Form::Extreme(op, elements) => {
                let mut values: Vec<Element> = elements.iter().map(|&element| self.built(element)).collect();
                values.sort();
                values.dedup();
                self.unweighted(*op, values)
            }
        };
        self.built.insert(node, new);
        let mut open = vec![new];
        while let Some(Element { node, .. }) = open.pop() {
            if self.chosen.insert(node) {
                open.extend(self.nodes()[node].operands());
            }
        }
    }

    fn product_as_written(&mut self, steps: &Product) -> Element {
        let mut stack: Vec<Element> = Vec::new();
        for step in steps {
            let result = match *step {
                Step::Factor(factor) => self.built(factor),
                Step::Apply(op) => {
                    let operands = stack.split_off(stack.len() - if op == Op::Neg { 1 } else { 2 });
                    self.arranger.nodes.apply(op, &operands)
                }
            };
            stack.push(result);
        }
        stack[0]
    }

    fn unweighted(&mut self, op: Op, values: Vec<Element>) -> Element {
        self.cheapest(op, vec![values.into_iter().map(|value| (false, value).into()).collect()])
    }

    fn sum(&mut self, terms: &[Term], ty: Type) -> Element {
        let (mut uniform, mut addends) = (Vec::new(), Vec::new());
        for term in terms {
            let Some((negative, weight)) = self.weight(term, ty) else { continue };
            let mut factors: Vec<Element> = term.factors.iter().map(|&factor| self.built(factor)).collect();
            if term.is_window() {
                factors = vec![self.unweighted(Op::Mul, factors)];
            }
            // With no weight, the last multiplication can be fused.
            let weight = weight.or_else(|| factors.pop_if(|_| term.factors.len() > 1 && !term.is_window()));
            match self.product(&factors) {
                Some(value) => addends.push(Addend { negative, weight, value }),
                None => {
                    uniform.push((negative, weight.unwrap_or_else(|| self.arranger.nodes.constant(ty.of(1)))).into())
                }
            }
        }
        if !uniform.is_empty() {
            addends.insert(0, self.arranger.chain(uniform));
        }
        if addends.is_empty() {
            return self.arranger.nodes.constant(ty.of(0));
        }
        let mut lists = vec![addends];
        if !self.is_off {
            let unfused = self.with_shared_products(&lists[0]);
            lists.extend(unfused);
        }
        self.cheapest(Op::Add, lists)
    }

    /// A term's sign and its weight, unless that is one; `None` if the weight is the constant zero.
    fn weight(&mut self, term: &Term, ty: Type) -> Option<(bool, Option<Element>)> {
        let (nodes, mut negative) = (&mut self.arranger.nodes, term.negative);
        let mut weights = Vec::new();
        for &(mut weight) in &term.weights {
            let constant = nodes.as_constant(weight.node);
            if constant.is_some_and(|constant| constant.as_f64() == 0.0) {
                return None;
            }
            if constant.is_some_and(|constant| constant.as_f64() < 0.0) {
                negative ^= true;
                weight = nodes.apply(Op::Neg, &[weight]);
            } else if let Node::Apply(Op::Neg, operands) = &nodes[weight.node] {
                negative ^= true;
                weight = operands[0];
            }
            if nodes.as_constant(weight.node) != Some(ty.of(1)) {
                weights.push(weight);
            }
        }
        weights.sort();
        Some((negative, self.product(&weights)))
    }

    fn product(&mut self, factors: &[Element]) -> Option<Element> {
        factors.iter().copied().reduce(|product, factor| self.arranger.nodes.apply(Op::Mul, &[product, factor]))
    }

    /// `addends` with each product that overlaps as a value of its own, if there is any.
    fn with_shared_products(&mut self, addends: &[Addend]) -> Option<Vec<Addend>> {
        let nodes = &mut self.arranger.nodes;
        let mut product = |addend: &Addend| {
            let weight = addend.weight.filter(|_| addend.is_product(nodes))?;
            Some(nodes.apply(Op::Mul, &[weight, addend.value]))
        };
        let products: Vec<Option<Element>> = addends.iter().map(&mut product).collect();
        let graph = OverlapGraph::between(nodes, products.iter().flatten().copied(), |_| true);
        let shared = |(addend, product): (&Addend, Option<Element>)| {
            product
                .filter(|product| graph.overlaps(product.node))
                .map_or(*addend, |value| (addend.negative, value).into())
        };
        let unfused: Vec<Addend> = addends.iter().zip(products).map(shared).collect();
        (unfused != addends).then_some(unfused)
    }

    /// The cheapest way to combine any of `lists`, which all have one value.
    fn cheapest(&mut self, op: Op, mut lists: Vec<Vec<Addend>>) -> Element {
        let simplest = match op {
            _ if self.is_off => return self.arranger.arrange(op, &lists[0], Layout::Chain),
            Op::Add => Layout::Planes(Folding::BY_ROWS),
            _ => Layout::Classes(Folding::BY_ROWS),
        };
        let mut best = self.arranger.arrange(op, &lists[0], simplest);
        let values = lists[lists.len() - 1].iter().map(|addend| addend.value);
        let terms = OverlapGraph::between(self.nodes(), values, |_| true);
        if lists[0].len() < 3 || self.is_exhausted() || !terms.functions().any(|node| terms.overlaps(node)) {
            return best;
        }
        if op == Op::Add {
            for axis in (1..self.axes.rank()).rev() {
                let split = self.in_passes(&lists[lists.len() - 1], axis);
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

    fn price(&self, root: Element) -> u64 {
        let graph = OverlapGraph::between(self.nodes(), [root], |node| self.chosen.contains(&node));
        self.cost.of(&graph, self.axes)
    }

    /// `addends` with each pass along the axes from `axis` on as one function, if there is any.
    fn in_passes(&mut self, addends: &[Addend], axis: usize) -> Option<Vec<Addend>> {
        let (passes, mut rest) = rank_one::split(&mut self.arranger.nodes, addends, axis);
        if passes.is_empty() {
            return None;
        }
        for pass in passes {
            let sum = self.cheapest(Op::Add, vec![pass.pattern]);
            let row = |(negative, weight, shift)| Addend { negative, weight, value: self.nodes().shifted(sum, shift) };
            rest.extend(pass.rows.into_iter().map(row));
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
