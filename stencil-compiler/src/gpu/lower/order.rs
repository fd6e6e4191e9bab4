//! Orders the operations of a formula so that few values wait in registers at once.
//!
//! `a = u[0]; b = u[1]; c = u[2]; s = a + b; t = s + c` holds three values at once, and
//! `a = u[0]; b = u[1]; s = a + b; c = u[2]; t = s + c` only two.
//!
//! Device compilers move operations only a short way, so on a large formula they spill or not by the
//! order that they are given.

use std::collections::HashMap;
use stencil_ir::{Element, Node, Nodes, Version};

/// A value of a formula. Its operands come before it.
#[derive(Clone)]
pub(crate) struct Value {
    /// The 32-bit registers that it takes.
    pub words: usize,
    pub operands: Vec<usize>,
    /// If it is loaded, the number of its grid.
    pub source: Option<usize>,
    /// Whether it is in a register from the start, and whether it stays there to the end.
    pub is_at_hand: bool,
    pub is_kept: bool,
}

pub(crate) struct Order {
    /// The values that are not at hand, in the order in which they are computed.
    pub positions: Vec<usize>,
    /// The most words that are live at once.
    pub peak_words: usize,
}

/// The grids that a value is computed from.
#[derive(Clone, Copy, PartialEq)]
enum Support {
    Nothing,
    One(usize),
    Several,
}

struct ValueGraph {
    /// Their operands have no repeats, and the deepest come first.
    values: Vec<Value>,
    users: Vec<Vec<usize>>,
    roots: Vec<usize>,
    /// By source: the last values that are computed from it alone.
    digests: Vec<Vec<usize>>,
}

impl Order {
    /// The order that computes `roots`, one after another as far as that saves registers.
    pub fn new(values: Vec<Value>, roots: Vec<usize>) -> Order {
        let graph = ValueGraph::new(values, roots);
        let computed = (0..graph.values.len()).filter(|&position| graph.values[position].source.is_none());
        let orders = [
            Progress::new(&graph).finish(&graph.roots, false),
            // Where many derivatives of one grid are wanted far apart, it pays to take them all together.
            Progress::new(&graph).finish(&graph.roots, true),
            // The sums of neighbouring cells share their terms, if they advance side by side.
            Progress::new(&graph).finish(&computed.chain(graph.roots.clone()).collect::<Vec<_>>(), false),
            // So do the sums of one cell, such as the fluxes of its components.
            Progress::new(&graph).finish(&graph.spines(), false),
        ];
        orders.into_iter().min_by_key(|order| order.peak_words).expect("there are four")
    }

    /// The elements that `roots` need at one cell, in order, and the most words that are live at once.
    pub fn of_elements(nodes: &Nodes, roots: &[Element]) -> (Vec<Element>, usize) {
        let (mut uniform, varying): (Vec<Element>, Vec<Element>) =
            nodes.elements(roots.iter().copied()).into_iter().partition(|element| nodes.is_uniform(element.node));
        let position = |element: &Element| varying.binary_search(element).ok();
        let mut sources: HashMap<Version, usize> = HashMap::new();
        let value = |&element: &Element| Value {
            words: nodes.ty(element.node).size().div_ceil(4),
            operands: nodes.operands(element).iter().filter_map(position).collect(),
            source: match (&nodes[element.node], sources.len()) {
                (Node::Read(read), next) => Some(*sources.entry(read.version).or_insert(next)),
                _ => None,
            },
            is_at_hand: false,
            is_kept: roots.contains(&element),
        };
        let order = Order::new(varying.iter().map(value).collect(), roots.iter().filter_map(position).collect());
        uniform.extend(order.positions.into_iter().map(|position| varying[position]));
        (uniform, order.peak_words)
    }
}

impl ValueGraph {
    fn new(mut values: Vec<Value>, roots: Vec<usize>) -> ValueGraph {
        let mut users = vec![Vec::new(); values.len()];
        let (mut depths, mut supports): (Vec<usize>, Vec<Support>) = Default::default();
        for (user, Value { operands, source, .. }) in values.iter_mut().enumerate() {
            operands.sort_by_key(|&operand| (std::cmp::Reverse(depths[operand]), operand));
            operands.dedup();
            operands.iter().for_each(|&operand| users[operand].push(user));
            depths.push(operands.first().map_or(0, |&deepest| depths[deepest] + 1));
            let own = source.map_or(Support::Nothing, Support::One);
            supports.push(operands.iter().fold(own, |all, &operand| match (all, supports[operand]) {
                (Support::Nothing, other) | (other, Support::Nothing) => other,
                (a, b) if a == b => a,
                _ => Support::Several,
            }));
        }
        let mut digests =
            vec![Vec::new(); values.iter().filter_map(|value| value.source).max().map_or(0, |last| last + 1)];
        for (position, value) in values.iter().enumerate().filter(|(_, value)| value.source.is_none()) {
            let is_last = value.is_kept || users[position].iter().any(|&user| supports[user] == Support::Several);
            if let (Support::One(source), true) = (supports[position], is_last) {
                digests[source].push(position);
            }
        }
        ValueGraph { values, users, roots, digests }
    }

    /// The longest chain that leads to each root, interleaved so that all end together.
    fn spines(&self) -> Vec<usize> {
        let deepest = |&position: &usize| self.values[position].operands.first().copied();
        let earlier =
            |level: &Vec<usize>| Some(Vec::from_iter(level.iter().filter_map(deepest))).filter(|it| !it.is_empty());
        Vec::from_iter(std::iter::successors(Some(self.roots.clone()), earlier)).into_iter().rev().flatten().collect()
    }
}

struct Progress<'a> {
    graph: &'a ValueGraph,
    is_done: Vec<bool>,
    users_left: Vec<usize>,
    live_words: usize,
    order: Order,
}

impl<'a> Progress<'a> {
    fn new(graph: &'a ValueGraph) -> Progress<'a> {
        let live_words = graph.values.iter().filter(|value| value.is_at_hand).map(|value| value.words).sum();
        let uses = |(users, value): (&Vec<usize>, &Value)| users.len() + usize::from(value.is_kept);
        Progress {
            graph,
            is_done: graph.values.iter().map(|value| value.is_at_hand).collect(),
            users_left: graph.users.iter().zip(&graph.values).map(uses).collect(),
            live_words,
            order: Order { positions: Vec::new(), peak_words: live_words },
        }
    }

    /// Computes each root depth first.
    fn finish(mut self, roots: &[usize], digests: bool) -> Order {
        let graph = self.graph;
        let mut is_digested = vec![!digests; graph.digests.len()];
        let mut wanted: Vec<usize> = roots.iter().rev().copied().collect();
        while let Some(&position) = wanted.last() {
            let Value { source, ref operands, .. } = graph.values[position];
            if self.is_done[position] {
                wanted.pop();
            } else if let Some(source) = source
                && !std::mem::replace(&mut is_digested[source], true)
            {
                wanted.extend(graph.digests[source].iter().rev());
            } else if let Some(&missing) = operands.iter().find(|&&operand| !self.is_done[operand]) {
                wanted.push(missing);
            } else {
                self.compute(position);
            }
        }
        self.order
    }

    /// Computes `first`, and then whatever frees as many registers as it takes.
    fn compute(&mut self, first: usize) {
        let graph = self.graph;
        let mut candidates = vec![first];
        while let Some(position) = candidates.pop() {
            let operands = &graph.values[position].operands;
            if self.is_done[position] || operands.iter().any(|&operand| !self.is_done[operand]) {
                continue;
            }
            let last_uses = operands.iter().filter(|&&operand| self.users_left[operand] == 1);
            let freed: usize = last_uses.map(|&operand| graph.values[operand].words).sum();
            if position != first && freed < graph.values[position].words {
                continue;
            }
            self.is_done[position] = true;
            self.live_words = self.live_words + graph.values[position].words - freed;
            self.order.peak_words = self.order.peak_words.max(self.live_words);
            self.order.positions.push(position);
            if self.users_left[position] == 0 {
                self.live_words -= graph.values[position].words;
            }
            for &operand in operands {
                self.users_left[operand] -= 1;
                if self.users_left[operand] == 1 {
                    candidates.extend(&graph.users[operand]);
                }
            }
            candidates.extend(graph.users[position].iter().rev());
        }
    }
}
