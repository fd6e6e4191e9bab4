//! Builds flattened sums again, in the order that shares most.
//!
//! Terms are taken plane by plane along axis 0, the order in which a streaming kernel meets them.
//! Within a plane, terms of equal weight are added before they are multiplied, last axis first,
//! which pairs mirror images. A plane whose terms recur in another is summed once for both.

use super::terms::{Form, Product, Step, Term};
use crate::graph::{Element, MAX_RANK, Node, NodeId, Nodes, Offset};
use crate::number::{Op, Type};
use std::collections::{BTreeMap, HashMap};

/// An element with its sign.
type Signed = (bool, Element);

/// `weight * value`, or minus that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Addend {
    negative: bool,
    weight: Option<Element>,
    value: Element,
}

impl From<Signed> for Addend {
    fn from((negative, value): Signed) -> Addend {
        Addend { negative, weight: None, value }
    }
}

/// The terms of one plane.
#[derive(Default)]
struct Plane {
    /// Values by their uniform weight.
    classes: BTreeMap<Option<Element>, Vec<Signed>>,
    /// Products of two values that vary.
    products: Vec<Addend>,
}

pub(super) struct Regrouper<'a> {
    nodes: &'a mut Nodes,
    built: HashMap<NodeId, Element>,
    /// For each node, the farthest plane along axis 0 that it reads.
    leads: Vec<Option<i32>>,
}

impl<'a> Regrouper<'a> {
    pub fn new(nodes: &'a mut Nodes) -> Regrouper<'a> {
        Regrouper { nodes, built: HashMap::new(), leads: Vec::new() }
    }

    /// The new form of an element whose node is built.
    pub fn built(&self, element: Element) -> Element {
        self.nodes.shifted(self.built[&element.node], element.shift)
    }

    /// Builds `node`, after the parts of its form.
    pub fn build(&mut self, node: NodeId, form: &Form) {
        let new = match form {
            Form::Same => node.into(),
            Form::AsWritten(Op::Group, operands) => self.built(operands[0]),
            Form::AsWritten(_, operands) | Form::Gather(operands) => {
                let operands: Vec<Element> = operands.iter().map(|&operand| self.built(operand)).collect();
                self.nodes.rebuild(node, &operands)
            }
            Form::Difference(op, products) => {
                let products = products.each_ref().map(|product| self.product_as_written(product));
                self.nodes.apply(*op, &products)
            }
            Form::Sum(terms) => self.sum(terms, self.nodes.ty(node)),
            Form::Extreme(op, elements) => {
                let values: Vec<Signed> = elements.iter().map(|&element| (false, self.built(element))).collect();
                self.combine(*op, values).1
            }
        };
        self.built.insert(node, new);
    }

    fn product_as_written(&mut self, steps: &Product) -> Element {
        let mut stack: Vec<Element> = Vec::new();
        for step in steps {
            let result = match *step {
                Step::Factor(factor) => self.built(factor),
                Step::Apply(op) => {
                    let operands = stack.split_off(stack.len() - if op == Op::Neg { 1 } else { 2 });
                    self.nodes.apply(op, &operands)
                }
            };
            stack.push(result);
        }
        stack[0]
    }

    /// The plane at which a streaming kernel can first compute `element`; `None` if at any.
    fn lead(&mut self, element: Element) -> Option<i32> {
        for node in (self.leads.len()..self.nodes.ids().len()).map(NodeId) {
            let of_operand = |operand: &Element| Some(self.leads[operand.node.0]? + operand.shift[0]);
            self.leads.push(match &self.nodes[node] {
                Node::Read(_) if self.nodes.varies_along(node, 0) => Some(0),
                other => other.operands().iter().filter_map(of_operand).max(),
            });
        }
        Some(self.leads[element.node.0]? + element.shift[0])
    }

    fn sum(&mut self, terms: &[Term], ty: Type) -> Element {
        let mut planes: BTreeMap<Option<i32>, Plane> = BTreeMap::new();
        let mut uniform: Option<Addend> = None;
        for term in terms {
            let Some((negative, weight)) = self.weight(term, ty) else { continue };
            let factors: Vec<Element> = term.factors.iter().map(|&factor| self.built(factor)).collect();
            if let (None, &[a, b]) = (weight, factors.as_slice()) {
                let lead = self.lead(a).max(self.lead(b));
                planes.entry(lead).or_default().products.push(Addend { negative, weight: Some(a), value: b });
            } else if let Some(value) = self.product(&factors) {
                let lead = self.lead(value);
                planes.entry(lead).or_default().classes.entry(weight).or_default().push((negative, value));
            } else {
                let value = weight.unwrap_or_else(|| self.nodes.constant(ty.of(1)));
                uniform = self.chain(uniform.into_iter().chain([(negative, value).into()]));
            }
        }

        let planes: Vec<(Option<i32>, Vec<Addend>)> =
            planes.into_iter().map(|(lead, plane)| (lead, self.addends(plane))).collect();
        let patterns: Vec<Vec<Addend>> = planes.iter().map(|(lead, addends)| self.pattern(*lead, addends)).collect();
        let mut addends: Vec<Addend> = uniform.into_iter().collect();
        for ((_, own), pattern) in planes.into_iter().zip(&patterns) {
            if own.len() > 1 && patterns.iter().filter(|other| *other == pattern).count() > 1 {
                // Summed with its first sign taken out, so that opposite planes are one node too.
                let negative = own[0].negative;
                let turned = own.into_iter().map(|addend| Addend { negative: addend.negative ^ negative, ..addend });
                addends.extend(self.chain(turned).map(|sum| Addend { negative: sum.negative ^ negative, ..sum }));
            } else {
                addends.extend(own);
            }
        }
        match self.chain(addends) {
            Some(sum) => {
                let (negative, value) = self.multiplied(sum);
                self.negated_if(negative, value)
            }
            None => self.nodes.constant(ty.of(0)),
        }
    }

    /// A term's sign and its weight, unless that is one; `None` if the weight is the constant zero.
    fn weight(&mut self, term: &Term, ty: Type) -> Option<(bool, Option<Element>)> {
        let mut negative = term.negative;
        let mut weights = Vec::new();
        for &(mut weight) in &term.weights {
            let constant = self.nodes.as_constant(weight.node);
            if constant.is_some_and(|constant| constant.as_f64() == 0.0) {
                return None;
            }
            if constant.is_some_and(|constant| constant.as_f64() < 0.0) {
                negative ^= true;
                weight = self.nodes.apply(Op::Neg, &[weight]);
            } else if let Node::Apply(Op::Neg, operands) = &self.nodes[weight.node] {
                negative ^= true;
                weight = operands[0];
            }
            if self.nodes.as_constant(weight.node) != Some(ty.of(1)) {
                weights.push(weight);
            }
        }
        weights.sort();
        Some((negative, self.product(&weights)))
    }

    fn product(&mut self, factors: &[Element]) -> Option<Element> {
        factors.iter().copied().reduce(|product, factor| self.nodes.apply(Op::Mul, &[product, factor]))
    }

    fn addends(&mut self, plane: Plane) -> Vec<Addend> {
        let classes = plane.classes.into_iter();
        let mut addends: Vec<Addend> =
            classes.map(|(weight, values)| Addend { weight, ..self.combine(Op::Add, values).into() }).collect();
        addends.extend(plane.products);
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

    /// Combines values by row, then rows by plane, and so on, so that equal rows are one node.
    fn combine(&mut self, op: Op, mut values: Vec<Signed>) -> Signed {
        values.sort_by_key(|&(_, value)| value);
        let mut groups: Vec<(Element, Signed)> = values.into_iter().map(|value| (value.1, value)).collect();
        for axis in (1..MAX_RANK).rev() {
            let place = |element: Element| Element { shift: element.shift.with(axis, 0), ..element };
            groups = (groups.chunk_by(|a, b| place(a.0) == place(b.0)))
                .map(|group| (place(group[0].0), self.fold(op, group.iter().map(|member| member.1))))
                .collect();
        }
        let mut planes: Vec<Signed> = groups.into_iter().map(|(_, plane)| plane).collect();
        planes.sort_by_cached_key(|&(_, plane)| self.lead(plane));
        self.fold(op, planes)
    }

    /// Combines at least one value, from left to right. The result has the sign of the first.
    fn fold(&mut self, op: Op, values: impl IntoIterator<Item = Signed>) -> Signed {
        let step = |(negative, a): Signed, (other, b): Signed| {
            (negative, self.nodes.apply(if negative == other { op } else { Op::Sub }, &[a, b]))
        };
        values.into_iter().reduce(step).expect("a group has a member")
    }

    /// Adds from left to right, fusing each product with its addition.
    fn chain(&mut self, addends: impl IntoIterator<Item = Addend>) -> Option<Addend> {
        addends.into_iter().reduce(|sum, next| {
            let (sum, next) = if next.weight.is_none() && sum.weight.is_some() { (next, sum) } else { (sum, next) };
            let (negative, sum) = self.multiplied(sum);
            match next.weight {
                Some(weight) if self.nodes.ty(sum.node).is_float() => {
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
        })
    }

    fn multiplied(&mut self, addend: Addend) -> Signed {
        let Some(weight) = addend.weight else { return (addend.negative, addend.value) };
        let weight = self.negated_if(addend.negative, weight);
        (false, self.nodes.apply(Op::Mul, &[weight, addend.value]))
    }

    fn negated_if(&mut self, negative: bool, value: Element) -> Element {
        if negative { self.nodes.apply(Op::Neg, &[value]) } else { value }
    }
}
