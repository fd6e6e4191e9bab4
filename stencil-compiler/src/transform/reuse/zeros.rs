//! Drops the zeros from sums of floats where that changes no finite result.
//!
//! A table of directions gives `rho + (0.0 + 0.0 * a + 1.0 * b)`, which may become `rho + 1.0 * b`.
//!
//! The inner sum is not always `b`: it is +0 if `b` is -0, and NaN if `a` is infinite. So a zero goes only if nothing
//! can tell the sign of the sum's zero, and `0.0 * a` only if an infinite `a` leaves none of the results that depend on
//! it finite in any case.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use stencil_ir::{Element, Graph, Node, NodeId, Nodes, Op, OverlapGraph, Stage};

/// The most elements times products by zero that are examined.
const MAX_STEPS: usize = 1 << 21;

/// `written`, without those zeros.
pub(super) fn dropped(written: &Graph) -> Graph {
    let (overlaps, nodes) = (OverlapGraph::of(written), &written.nodes);
    let roots: Vec<Element> = written.stages.iter().flat_map(Stage::values).collect();
    let signs = Signs::of(&overlaps, &roots);
    let products = idle_products(&overlaps, &roots);

    let mut graph = written.clone();
    let mut changed: HashMap<NodeId, Element> = HashMap::new();
    let new = |nodes: &Nodes, changed: &HashMap<NodeId, Element>, old: Element| {
        changed.get(&old.node).map_or(old, |&new| nodes.shifted(new, old.shift))
    };
    for node in overlaps.functions() {
        let old = nodes[node].operands();
        let operands: Vec<Element> = old.iter().map(|&operand| new(&graph.nodes, &changed, operand)).collect();
        let is_idle = |side: usize| is_zero(&graph.nodes, operands[side]) || products.contains(&old[side].node);
        let goes = |side: usize| is_idle(side) && !signs.is_seen_in(nodes, node, side);
        let replacement = match nodes[node] {
            Node::Apply(op @ (Op::Add | Op::Sub), _) if nodes.ty(node).is_float() => match (goes(0), goes(1)) {
                (true, true) => Some(graph.nodes.constant(nodes.ty(node).of(0))),
                (true, false) if op == Op::Sub => Some(graph.nodes.negated(operands[1])),
                (true, false) => Some(graph.nodes.computed(operands[1])),
                (false, true) => Some(graph.nodes.computed(operands[0])),
                (false, false) => None,
            },
            _ => None,
        };
        let replacement = replacement.or_else(|| (operands != old).then(|| graph.nodes.rebuild(node, &operands)));
        changed.extend(replacement.map(|replacement| (node, replacement)));
    }
    graph.stages.iter_mut().flat_map(Stage::values_mut).for_each(|value| *value = new(&graph.nodes, &changed, *value));
    graph
}

/// The functions of `written` for which -0 in place of +0 could change a result.
pub(super) fn with_telling_sign(written: &Graph, overlaps: &OverlapGraph<'_>) -> BTreeSet<NodeId> {
    Signs::of(overlaps, &Vec::from_iter(written.stages.iter().flat_map(Stage::values))).seen
}

fn is_zero(nodes: &Nodes, element: Element) -> bool {
    nodes.as_constant(element.node).is_some_and(|constant| constant.ty().is_float() && constant.as_f64() == 0.0)
}

/// What is known about the signs of zeros. A sum is -0 only if it adds -0 to -0.
#[derive(Default)]
struct Signs {
    /// The functions whose sign is never minus, such as squares.
    positive: BTreeSet<NodeId>,
    /// Those that are never -0.
    unsigned_zero: BTreeSet<NodeId>,
    /// Those for which -0 in place of +0 could change a result.
    seen: BTreeSet<NodeId>,
}

impl Signs {
    fn of(written: &OverlapGraph<'_>, roots: &[Element]) -> Signs {
        let (nodes, mut signs) = (written.nodes(), Signs::default());
        for node in written.functions() {
            let Node::Apply(op, operands) = &nodes[node] else { continue };
            let is_positive = |operand: &Element| match nodes.as_constant(operand.node) {
                Some(constant) => constant.as_f64().is_sign_positive(),
                None => signs.positive.contains(&operand.node),
            };
            let is_positive = match op {
                Op::Abs => true,
                Op::Mul if operands[0] == operands[1] => true,
                Op::Group | Op::Add | Op::Mul | Op::Div | Op::Sqrt => operands.iter().all(is_positive),
                _ => false,
            };
            let has_unsigned_zero = match op {
                Op::Group | Op::Add => operands.iter().any(|&operand| signs.has_unsigned_zero(nodes, operand)),
                Op::Sub => signs.has_unsigned_zero(nodes, operands[0]),
                _ => false,
            };
            signs.positive.extend(is_positive.then_some(node));
            signs.unsigned_zero.extend((is_positive || has_unsigned_zero).then_some(node));
        }
        signs.seen.extend(roots.iter().map(|root| root.node));
        for node in written.functions().rev() {
            for (side, operand) in nodes[node].operands().iter().enumerate() {
                if signs.is_seen_in(nodes, node, side) {
                    signs.seen.insert(operand.node);
                }
            }
        }
        signs
    }

    /// The constant zero does not count, since it may itself be dropped.
    fn has_unsigned_zero(&self, nodes: &Nodes, element: Element) -> bool {
        let is_not_zero = nodes.as_constant(element.node).is_some_and(|constant| constant.as_f64() != 0.0);
        is_not_zero || self.unsigned_zero.contains(&element.node)
    }

    /// Whether the sign of a zero in one operand of `user` could change a result.
    fn is_seen_in(&self, nodes: &Nodes, user: NodeId, side: usize) -> bool {
        let Node::Apply(op, operands) = &nodes[user] else { return true };
        match (op, side) {
            (Op::Abs | Op::Eq | Op::Ne | Op::Lt | Op::Le, _) => false,
            (Op::Mul, _) if operands[0] == operands[1] => false,
            (Op::Add, _) | (Op::Sub, 1) if self.has_unsigned_zero(nodes, operands[1 - side]) => false,
            (Op::Group | Op::Neg | Op::Add | Op::Sub | Op::Mul | Op::Select, _) | (Op::Div, 0) => {
                self.seen.contains(&user)
            }
            _ => true,
        }
    }
}

/// How a value as written compares with itself without the products by zero, when one of their factors is not finite.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Effect {
    Same,
    SameOrBothNotFinite,
    Unknown,
    BothNotFinite,
}

/// The products by the constant zero whose NaN no result needs.
fn idle_products(written: &OverlapGraph<'_>, roots: &[Element]) -> BTreeSet<NodeId> {
    let nodes = written.nodes();
    let is_by_zero = |node: NodeId| match &nodes[node] {
        Node::Apply(Op::Mul, factors) => factors.iter().any(|&factor| is_zero(nodes, factor)),
        _ => false,
    };
    let mut products: BTreeSet<NodeId> = written.functions().filter(|&node| is_by_zero(node)).collect();
    let factors: Vec<(NodeId, Element)> = (products.iter())
        .flat_map(|&node| written.elements_of(node))
        .flat_map(|product| written.dependences(product).map(move |factor| (product.node, factor)))
        .collect();
    if factors.len().saturating_mul(written.elements().count()) > MAX_STEPS {
        return BTreeSet::new();
    }
    for (product, factor) in factors {
        let mut effects = BTreeMap::from([(factor, Effect::BothNotFinite)]);
        for element in written.elements().filter(|element| element.node > factor.node) {
            let effect = |operand: &Element| effects.get(operand).copied().unwrap_or(Effect::Same);
            let operands: Vec<Effect> = nodes.operands(element).iter().map(effect).collect();
            let op = match nodes[element.node] {
                Node::Apply(op, _) if !is_by_zero(element.node) => Some(op),
                _ => None,
            };
            effects.insert(element, passed_on(op, &operands));
        }
        if roots.iter().any(|root| effects.get(root) == Some(&Effect::Unknown)) {
            products.remove(&product);
        }
    }
    products
}

fn passed_on(op: Option<Op>, operands: &[Effect]) -> Effect {
    use Effect::*;
    let worst = operands.iter().copied().max().unwrap_or(Same);
    match (op, operands) {
        _ if worst == Same => Same,
        (Some(Op::Group | Op::Neg | Op::Abs | Op::Sqrt | Op::Add | Op::Sub | Op::Mul | Op::Fma), _) => worst,
        (Some(Op::Div), [BothNotFinite, _] | [_, Same]) => operands[0],
        (Some(Op::Select), [_, BothNotFinite, BothNotFinite]) => BothNotFinite,
        (Some(Op::Select), [Same, ..]) if !operands.contains(&Unknown) => SameOrBothNotFinite,
        _ => Unknown,
    }
}
