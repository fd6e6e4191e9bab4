//! What an overlap graph costs.

use crate::gpu::schedule::{Axes, Shift};
use std::collections::{BTreeMap, BTreeSet};
use stencil_ir::{Element, NodeId, OverlapGraph};

/// What the search minimises. Either way, shared work is charged once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Cost {
    /// Multiplications plus additions, as if holding and exchanging a value were free.
    Count,
    /// The time of a streaming kernel: a fused multiply-add is one operation, and a shared value must
    /// wait in a register or be handed to a neighbour.
    #[default]
    Time,
}

const OPERATION: u64 = 8;
/// The CPU and the baseline kernels compute every element.
const ELEMENT: u64 = 1;
/// For each cell of distance between a value's uses. A thread has several cells to spread that over.
const EXCHANGE: u64 = 4;
/// An exchange of a computed value stands between two operations, and may take a barrier.
const WAIT: u64 = 12;
/// For each row that a value waits: registers bound the steps that can be fused.
const HOLD: u64 = 8;
/// For each row after the first: a running sum stays where it is, and a queue moves.
const MOVE: u64 = 5;

impl Cost {
    /// The price of `graph`, in a loop over these axes.
    pub(super) fn of(self, graph: &OverlapGraph<'_>, axes: Axes) -> u64 {
        if self == Cost::Count {
            return OPERATION * graph.operations() as u64;
        }
        let computed = graph.functions().filter(|&node| graph.operation(node).is_some());
        let arithmetic: u64 = computed.map(|node| OPERATION + ELEMENT * graph.elements_of(node).len() as u64).sum();
        let edges = |node: NodeId| graph.dependences(node.into()).map(move |operand| Edge::new(node, operand, axes));
        let edges: Vec<Edge> = graph.functions().flat_map(edges).collect();
        arithmetic + exchanges(graph, &edges) + holds(&edges, earliest(&edges)).min(holds(&edges, latest(&edges)))
    }

    /// How much cheaper another form must be to replace a simpler one. Prices of time are rough.
    pub(super) fn margin(self) -> u64 {
        if self == Cost::Count { 1 } else { OPERATION / 2 }
    }

    /// Whether a product is cheaper fused with its addition than shared.
    pub(super) fn fuses(self) -> bool {
        self == Cost::Time
    }
}

/// A use of one function by another. Lists of them have the users in order, operands first.
struct Edge {
    user: NodeId,
    operand: NodeId,
    shift: Shift,
}

impl Edge {
    fn new(user: NodeId, operand: Element, axes: Axes) -> Edge {
        Edge { user, operand: operand.node, shift: axes.split(operand.shift).0 }
    }
}

/// A thread computes each function at the middle one of its places, and is handed the others.
fn exchanges(graph: &OverlapGraph<'_>, edges: &[Edge]) -> u64 {
    let mut places: BTreeMap<NodeId, BTreeSet<(i32, i32)>> = BTreeMap::new();
    for Edge { user, operand, shift } in edges.iter().rev() {
        let (y, x) = places.get(user).and_then(|places| places.iter().nth(places.len() / 2)).map_or((0, 0), |&at| at);
        places.entry(*operand).or_default().insert((y + shift.y, x + shift.x));
    }
    let price = |(&node, places): (&NodeId, &BTreeSet<(i32, i32)>)| {
        let spread = |along: fn(&(i32, i32)) -> i32| {
            places.iter().map(along).max().zip(places.iter().map(along).min()).map_or(0, |(a, b)| a.abs_diff(b))
        };
        let distance = u64::from(spread(|place| place.0)) + u64::from(spread(|place| place.1));
        EXCHANGE * distance + if distance > 0 && graph.operation(node).is_some() { WAIT } else { 0 }
    };
    places.iter().map(price).sum()
}

/// The iteration on which each function is computed; zero if it is not listed.
type Times = BTreeMap<NodeId, i64>;

fn time(times: &Times, node: NodeId) -> i64 {
    times.get(&node).copied().unwrap_or(0)
}

fn earliest(edges: &[Edge]) -> Times {
    let mut times = Times::new();
    for Edge { user, operand, shift } in edges {
        let ready = time(&times, *operand) + i64::from(shift.z);
        times.entry(*user).and_modify(|time| *time = ready.max(*time)).or_insert(ready);
    }
    times
}

fn latest(edges: &[Edge]) -> Times {
    let mut times = Times::new();
    for Edge { user, operand, shift } in edges.iter().rev() {
        let due = time(&times, *user) - i64::from(shift.z);
        times.entry(*operand).and_modify(|time| *time = due.min(*time)).or_insert(due);
    }
    times
}

/// The price of what waits between rows. The planner finds the best times, which these bound.
fn holds(edges: &[Edge], times: Times) -> u64 {
    let mut waits: BTreeMap<NodeId, u64> = BTreeMap::new();
    for Edge { user, operand, shift } in edges {
        let iterations = time(&times, *user) - i64::from(shift.z) - time(&times, *operand);
        let longest = waits.entry(*operand).or_default();
        *longest = iterations.unsigned_abs().max(*longest);
    }
    waits.into_values().map(|iterations| HOLD * iterations + MOVE * iterations.saturating_sub(1)).sum()
}
