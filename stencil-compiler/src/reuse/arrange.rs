//! Puts a list of terms together again, in one of several ways.
//!
//! Each way only chooses the shape of a tree over the terms, and interning finds what that shares.
//! All end by taking the planes along axis 0 in turn, the order in which a streaming kernel meets them.

use super::pairs;
use crate::graph::{Element, MAX_RANK, Node, NodeId, Nodes, Offset};
use crate::number::Op;
use indexmap::IndexSet;
use std::collections::BTreeMap;

/// An element, and whether it is negated.
pub(super) type Signed = (bool, Element);

/// `weight * value`, or minus that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Addend {
    pub negative: bool,
    pub weight: Option<Element>,
    pub value: Element,
}

impl From<Signed> for Addend {
    fn from((negative, value): Signed) -> Addend {
        Addend { negative, weight: None, value }
    }
}

impl Addend {
    /// Whether its weight varies too.
    pub fn is_product(self, nodes: &Nodes) -> bool {
        self.weight.is_some_and(|weight| !nodes.is_uniform(weight.node))
    }
}

/// Which terms are combined before they are multiplied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Layout {
    /// None: one multiply-add after another.
    Chain,
    /// Those of equal weight in one plane, which pairs mirror images. A plane whose terms recur in
    /// another, with either sign, is summed once for both.
    Planes(Folding),
    /// All of equal weight.
    Classes(Folding),
}

/// How the terms of equal weight are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Folding {
    /// First by row and then the rows by plane, so that equal rows are one function.
    pub lines: Option<Order>,
    /// What is left then.
    pub rest: Order,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    LeftToRight,
    /// Recurring pairs first.
    Pairs,
}

impl Folding {
    /// The one that needs no search.
    pub const BY_ROWS: Folding = Folding { lines: Some(Order::LeftToRight), rest: Order::LeftToRight };
}

/// `a` and `b` combined by `op`, with the sign of `a`.
pub(super) fn combined(nodes: &mut Nodes, op: Op, (negative, a): Signed, (other, b): Signed) -> Signed {
    (negative, nodes.apply(if negative == other { op } else { Op::Sub }, &[a, b]))
}

pub(super) struct Arranger {
    pub nodes: Nodes,
    /// What is left of the search's budget.
    pub steps: usize,
    /// Whether products are fused with their additions.
    fuses: bool,
    /// For each node, the farthest plane along axis 0 that it reads.
    leads: Vec<Option<i32>>,
}

impl Arranger {
    pub fn new(nodes: Nodes, steps: usize, fuses: bool) -> Arranger {
        Arranger { nodes, steps, fuses, leads: Vec::new() }
    }

    /// At least one addend, combined by `op`. Only those of a sum have weights and signs.
    pub fn arrange(&mut self, op: Op, addends: &[Addend], layout: Layout) -> Element {
        let mut addends = match layout {
            Layout::Chain => addends.to_vec(),
            Layout::Planes(folding) => {
                let mut planes: BTreeMap<Option<i32>, Vec<Addend>> = BTreeMap::new();
                addends.iter().for_each(|&addend| planes.entry(self.plane(addend)).or_default().push(addend));
                let (leads, planes): (Vec<_>, Vec<_>) = planes.into_iter().unzip();
                let planes = self.factored(op, planes, folding);
                self.sum_recurring(leads.into_iter().zip(planes).collect())
            }
            Layout::Classes(folding) => self.factored(op, vec![addends.to_vec()], folding).concat(),
        };
        addends.sort_by_cached_key(|&addend| (self.plane(addend), addend.is_product(&self.nodes), addend.weight));
        if op != Op::Add {
            return self.fold(op, addends.iter().map(|addend| (false, addend.value))).1;
        }
        let sum = self.chain(addends);
        let (negative, value) = self.multiplied(sum);
        match (&self.nodes[value.node], self.nodes.operands(value).as_slice()) {
            // Unlike `-(a - b)`, this keeps the sign of a zero.
            (Node::Apply(Op::Sub, _), &[a, b]) if negative => self.nodes.apply(Op::Sub, &[b, a]),
            _ => self.negated_if(negative, value),
        }
    }

    /// The plane at which a streaming kernel can first compute `element`; `None` if at any.
    fn lead(&mut self, element: Element) -> Option<i32> {
        for node in (self.leads.len()..=element.node.0).map(NodeId) {
            let of_operand = |operand: &Element| Some(self.leads[operand.node.0]? + operand.shift[0]);
            self.leads.push(match &self.nodes[node] {
                Node::Read(_) if self.nodes.varies_along(node, 0) => Some(0),
                other => other.operands().iter().filter_map(of_operand).max(),
            });
        }
        Some(self.leads[element.node.0]? + element.shift[0])
    }

    fn plane(&mut self, addend: Addend) -> Option<i32> {
        self.lead(addend.value).max(addend.weight.and_then(|weight| self.lead(weight)))
    }

    /// Each group, with one addend for each of its uniform weights.
    fn factored(&mut self, op: Op, groups: Vec<Vec<Addend>>, folding: Folding) -> Vec<Vec<Addend>> {
        let mut classes: BTreeMap<(usize, Option<Element>), Vec<Signed>> = BTreeMap::new();
        let mut factored = vec![Vec::new(); groups.len()];
        for (group, addends) in groups.into_iter().enumerate() {
            for addend in addends {
                match addend.is_product(&self.nodes) {
                    true => factored[group].push(addend),
                    false => classes.entry((group, addend.weight)).or_default().push((addend.negative, addend.value)),
                }
            }
        }
        let (keys, lists): (Vec<_>, Vec<_>) = classes.into_iter().unzip();
        for ((group, weight), sum) in keys.into_iter().zip(self.fold_classes(op, lists, folding)) {
            factored[group].push(Addend { weight, ..sum.into() });
        }
        factored
    }

    /// The addends of all planes, with each plane that recurs as one.
    fn sum_recurring(&mut self, planes: Vec<(Option<i32>, Vec<Addend>)>) -> Vec<Addend> {
        let patterns: Vec<Vec<Addend>> = planes.iter().map(|(lead, addends)| self.pattern(*lead, addends)).collect();
        let mut addends = Vec::new();
        for ((_, mut own), pattern) in planes.into_iter().zip(&patterns) {
            if own.len() > 1 && patterns.iter().filter(|other| *other == pattern).nth(1).is_some() {
                own.sort_by_key(|addend| addend.is_product(&self.nodes));
                // Summed with its first sign taken out, so that opposite planes are one node too.
                let negative = own[0].negative;
                let sum = self.chain(own.into_iter().map(|own| Addend { negative: own.negative ^ negative, ..own }));
                addends.push(Addend { negative: sum.negative ^ negative, ..sum });
            } else {
                addends.extend(own);
            }
        }
        addends
    }

    /// A plane's addends, less their place along axis 0 and their common sign.
    fn pattern(&self, lead: Option<i32>, addends: &[Addend]) -> Vec<Addend> {
        let back = |element| self.nodes.shifted(element, Offset::along(0, -lead.unwrap_or(0)));
        let moved = |addend: &Addend| Addend {
            negative: addend.negative ^ addends[0].negative,
            weight: addend.weight.map(back),
            value: back(addend.value),
        };
        addends.iter().map(moved).collect()
    }

    /// Combines each class into one value.
    fn fold_classes(&mut self, op: Op, classes: Vec<Vec<Signed>>, folding: Folding) -> Vec<Signed> {
        // Each value with its class, and the place of the terms that it stands for.
        let mut values: Vec<(usize, Element, Signed)> = (classes.into_iter().enumerate())
            .flat_map(|(class, list)| pairs::sorted(list).into_iter().map(move |value| (class, value.1, value)))
            .collect();
        if let Some(order) = folding.lines {
            for axis in (1..MAX_RANK).rev() {
                values.iter_mut().for_each(|(_, place, _)| place.shift[axis] = 0);
                let lines: Vec<_> = values.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).collect();
                let lists = lines.iter().map(|line| line.iter().map(|member| member.2).collect()).collect();
                let sums = self.fold_each(op, lists, order);
                values = lines.iter().zip(sums).map(|(line, sum)| (line[0].0, line[0].1, sum)).collect();
            }
        }
        let rest = values.chunk_by(|a, b| a.0 == b.0).map(|class| class.iter().map(|member| member.2).collect());
        self.fold_each(op, rest.collect(), folding.rest)
    }

    /// Combines each list into one value, plane by plane.
    fn fold_each(&mut self, op: Op, lists: Vec<Vec<Signed>>, order: Order) -> Vec<Signed> {
        let fold = |arranger: &mut Arranger, mut list: Vec<Signed>| {
            list.sort_by_cached_key(|&(_, value)| arranger.lead(value));
            arranger.fold(op, list)
        };
        if order == Order::LeftToRight {
            return lists.into_iter().map(|list| fold(self, list)).collect();
        }
        // Lists that differ only in place and sign are one function, whose pairs count once.
        let mut patterns: IndexSet<Vec<Signed>> = IndexSet::new();
        let mut places = Vec::new();
        for list in lists.into_iter().map(pairs::sorted) {
            let (negative, Element { shift, .. }) = list[0];
            let pattern = list.iter().map(|&(own, value)| (own ^ negative, self.nodes.shifted(value, -shift)));
            places.push((patterns.insert_full(pattern.collect()).0, negative, shift));
        }
        let paired = pairs::replace(&mut self.nodes, op, patterns.into_iter().collect(), &mut self.steps);
        let sums: Vec<Signed> = paired.into_iter().map(|list| fold(self, list)).collect();
        let placed = |(pattern, negative, shift): (usize, bool, Offset)| {
            (sums[pattern].0 ^ negative, self.nodes.shifted(sums[pattern].1, shift))
        };
        places.into_iter().map(placed).collect()
    }

    /// Combines at least one value, from left to right.
    pub fn fold(&mut self, op: Op, values: impl IntoIterator<Item = Signed>) -> Signed {
        values.into_iter().reduce(|a, b| combined(&mut self.nodes, op, a, b)).expect("a list has a member")
    }

    /// Adds at least one addend from left to right, fusing each product with its addition.
    pub fn chain(&mut self, addends: impl IntoIterator<Item = Addend>) -> Addend {
        let add = |sum: Addend, next: Addend| {
            let (sum, next) = if next.weight.is_none() && sum.weight.is_some() { (next, sum) } else { (sum, next) };
            let (negative, sum) = self.multiplied(sum);
            match next.weight {
                Some(weight) if self.fuses && self.nodes.ty(sum.node).is_float() => {
                    let weight = self.negated_if(next.negative, weight);
                    let sum = self.negated_if(negative, sum);
                    (false, self.nodes.apply(Op::Fma, &[weight, next.value, sum])).into()
                }
                _ => {
                    let mut both = [(negative, sum), self.multiplied(next)];
                    both.sort_by_key(|&(negative, _)| negative);
                    self.fold(Op::Add, both).into()
                }
            }
        };
        addends.into_iter().reduce(add).expect("a sum has a term")
    }

    fn multiplied(&mut self, addend: Addend) -> Signed {
        let Some(weight) = addend.weight else { return (addend.negative, addend.value) };
        // A product that is not fused may be shared with its opposite.
        let absorbs = addend.negative && self.fuses && self.nodes.ty(weight.node).is_float();
        let weight = self.negated_if(absorbs, weight);
        (addend.negative && !absorbs, self.nodes.apply(Op::Mul, &[weight, addend.value]))
    }

    fn negated_if(&mut self, negative: bool, value: Element) -> Element {
        if negative { self.nodes.negated(value) } else { value }
    }
}
