//! Puts a list of terms together again, in one of several ways.
//!
//! Each way only chooses the shape of a tree over the terms, and interning finds what that shares.
//! All end by taking the planes along axis 0 in turn, the order in which a streaming kernel meets them.

use super::addend::{Addend, Signed, negated_if};
use super::pairs;
use indexmap::IndexSet;
use std::collections::BTreeMap;
use stencil_ir::{Element, MAX_RANK, Node, NodeId, Nodes, Offset, Op};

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
    (negative, applied(nodes, if negative == other { op } else { Op::Sub }, &mut [a, b]))
}

/// The result of `op`. The order of a sum's terms has been read by now, so `a + b` and `b + a` can be one node.
pub(super) fn applied(nodes: &mut Nodes, op: Op, operands: &mut [Element]) -> Element {
    if op == Op::Add {
        operands.sort();
    }
    nodes.apply(op, operands)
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

    /// At least one addend, combined by `op`. Only those of a sum have signs and weights, which are uniform.
    pub fn arrange(&mut self, op: Op, addends: &[Addend], layout: Layout) -> Addend {
        let mut addends = match layout {
            Layout::Chain => addends.to_vec(),
            Layout::Planes(folding) => {
                let mut planes: BTreeMap<Option<i32>, Vec<Addend>> = BTreeMap::new();
                addends.iter().for_each(|&addend| planes.entry(self.lead(addend.value)).or_default().push(addend));
                let (leads, planes): (Vec<_>, Vec<_>) = planes.into_iter().unzip();
                let planes = self.factored(op, planes, folding);
                self.sum_planes(leads.into_iter().zip(planes).collect())
            }
            Layout::Classes(folding) => self.factored(op, vec![addends.to_vec()], folding).concat(),
        };
        addends.sort_by_cached_key(|&addend| (self.lead(addend.value), addend.weight));
        if op != Op::Add {
            return self.fold(op, addends.iter().map(|addend| (false, addend.value))).into();
        }
        let sum = self.chain(addends);
        match (&self.nodes[sum.value.node], self.nodes.operands(sum.value).as_slice()) {
            // Unlike `-(a - b)`, this is +0 where the two are equal.
            (Node::Apply(Op::Sub, _), &[a, b]) if sum.negative => {
                Addend { negative: false, value: self.nodes.apply(Op::Sub, &[b, a]), ..sum }
            }
            _ => sum,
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

    /// Each group, with one addend for each of its weights.
    fn factored(&mut self, op: Op, groups: Vec<Vec<Addend>>, folding: Folding) -> Vec<Vec<Addend>> {
        let mut classes: BTreeMap<(usize, Option<Element>), Vec<Signed>> = BTreeMap::new();
        let mut factored = vec![Vec::new(); groups.len()];
        for (group, addends) in groups.into_iter().enumerate() {
            for addend in addends {
                classes.entry((group, addend.weight)).or_default().push((addend.negative, addend.value));
            }
        }
        let (keys, lists): (Vec<_>, Vec<_>) = classes.into_iter().unzip();
        for ((group, weight), sum) in keys.into_iter().zip(self.fold_classes(op, lists, folding)) {
            factored[group].push(Addend { weight, ..sum.into() });
        }
        factored
    }

    /// The addends of all planes, with each plane that recurs as one. So is one of constants that begins with no
    /// product: that costs nothing, and makes the 5- and the 7-point Laplacian of a flat field exactly zero.
    fn sum_planes(&mut self, planes: Vec<(Option<i32>, Vec<Addend>)>) -> Vec<Addend> {
        let patterns: Vec<Vec<Addend>> = planes.iter().map(|(lead, addends)| self.pattern(*lead, addends)).collect();
        let mut addends = Vec::new();
        for ((_, own), pattern) in planes.into_iter().zip(&patterns) {
            let mut weights = own.iter().filter_map(|addend| addend.weight);
            let is_free =
                own[0].weight.is_none() && weights.all(|weight| self.nodes.as_constant(weight.node).is_some());
            if own.len() > 1 && (is_free || patterns.iter().filter(|other| *other == pattern).nth(1).is_some()) {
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
        let sign = addends[0].negative;
        addends.iter().map(|it| Addend { negative: it.negative ^ sign, value: back(it.value), ..*it }).collect()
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
    fn fold(&mut self, op: Op, values: impl IntoIterator<Item = Signed>) -> Signed {
        values.into_iter().reduce(|a, b| combined(&mut self.nodes, op, a, b)).expect("a list has a member")
    }

    /// Adds at least one addend from left to right, fusing each product with its addition.
    pub fn chain(&mut self, addends: impl IntoIterator<Item = Addend>) -> Addend {
        addends.into_iter().reduce(|sum, next| self.add(sum, next).into()).expect("a sum has a term")
    }

    fn add(&mut self, sum: Addend, next: Addend) -> Signed {
        let (nodes, is_float) = (&mut self.nodes, |nodes: &Nodes| nodes.ty(sum.value.node).is_float());
        let (sum, next) = if next.weight.is_none() && sum.weight.is_some() { (next, sum) } else { (sum, next) };
        if let Some(weight) = next.weight.filter(|_| self.fuses && is_float(nodes)) {
            let operands = [negated_if(nodes, next.negative, weight), next.value, sum.element(nodes)];
            return (false, nodes.apply(Op::Fma, &operands));
        }
        // A product that is not fused may be shared with its opposite.
        let mut both = [sum, next].map(|addend| (addend.negative, addend.rounded(nodes).value));
        both.sort_by_key(|&(negative, _)| negative);
        // Where they cancel, `-a - b` is +0 and `-(a + b)` is not.
        if both[0].0 && is_float(nodes) {
            both[0] = (false, nodes.negated(both[0].1));
        }
        combined(nodes, Op::Add, both[0], both[1])
    }
}
