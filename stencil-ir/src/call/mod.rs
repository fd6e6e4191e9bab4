//! A segment together with the shapes and numbers of one call.

mod inputs;
mod layout;

pub use inputs::Inputs;
pub use layout::Layout;

use crate::boundary::Rule;
use crate::cells::Cells;
use crate::graph::{Element, Graph, GridId, MAX_RANK, Node, NodeId, Nodes, Reduction, Span, Stage};
use crate::number::{Interval, Subnormals, Value};
use std::ops::Range;

/// What the host passes to a segment, besides the grids' cells.
#[derive(Clone, Debug)]
pub struct Call {
    /// The layout of each grid, by [`GridId`].
    pub layouts: Vec<Layout>,
    /// The host's numbers, by the position in [`Node::Host`].
    pub hosts: Vec<Value>,
    /// The values that the counter takes; `0..1` where there is no time loop.
    pub steps: Range<i64>,
}

impl Call {
    /// How many steps there are.
    pub fn step_count(&self) -> u64 {
        if self.steps.is_empty() { 0 } else { self.steps.end.abs_diff(self.steps.start) }
    }
}

/// The values of a graph's uniform nodes at one step of a call.
#[derive(Clone, Debug)]
pub struct Uniforms<'a> {
    graph: &'a Graph,
    call: &'a Call,
    values: Vec<Value>,
    timed: Vec<NodeId>,
}

impl<'a> Uniforms<'a> {
    /// The values at the first step.
    pub fn new(graph: &'a Graph, call: &'a Call) -> Uniforms<'a> {
        let nodes = &graph.nodes;
        let uniform = || nodes.ids().filter(|&node| nodes.is_uniform(node));
        let timed = uniform().filter(|&node| nodes.uses_counter(node)).collect();
        let mut uniforms = Uniforms { graph, call, values: vec![Value::Bool(false); nodes.ids().len()], timed };
        uniform().for_each(|node| uniforms.compute(node, call.steps.start));
        uniforms
    }

    /// Whether any value differs from step to step.
    pub fn change_with_time(&self) -> bool {
        !self.timed.is_empty()
    }

    /// Moves to the step whose counter is `counter`.
    pub fn go_to(&mut self, counter: i64) {
        for position in 0..self.timed.len() {
            self.compute(self.timed[position], counter);
        }
    }

    fn compute(&mut self, node: NodeId, counter: i64) {
        self.values[node.0] = match &self.graph.nodes[node] {
            Node::Const(value) => *value,
            Node::Host(position) => self.subnormals().admit(self.call.hosts[*position]),
            Node::Counter => Value::I64(counter),
            Node::Extent(grid, axis) => Value::I64(self.extent(*grid, *axis)),
            Node::Apply(op, operands) => {
                let values = [0, 1, 2].map(|position| self.get(operands[position.min(operands.len() - 1)].node));
                self.subnormals().evaluate(*op, &values[..operands.len()])
            }
            _ => unreachable!("only uniform nodes are computed"),
        };
    }

    /// The value of a uniform node.
    pub fn get(&self, node: NodeId) -> Value {
        self.values[node.0]
    }

    /// The value of a uniform node of a copy of the graph's `nodes` to which operations have been added.
    fn of_extended(&self, nodes: &Nodes, node: NodeId) -> Value {
        self.values.get(node.0).copied().unwrap_or_else(|| match &nodes[node] {
            Node::Const(value) => *value,
            Node::Apply(op, operands) => {
                let values = operands.iter().map(|operand| self.of_extended(nodes, operand.node));
                self.subnormals().evaluate(*op, &values.collect::<Vec<_>>())
            }
            _ => unreachable!("only operations and constants are added"),
        })
    }

    /// The cells that `stage` assigns to. The bounds of an empty region may be anything.
    pub fn region(&self, stage: &Stage) -> Cells {
        self.cells(&stage.region)
    }

    /// The box of these spans.
    pub(crate) fn cells(&self, spans: &[Span]) -> Cells {
        spans.iter().map(|span| self.get(span.start).as_i64()..self.get(span.end).as_i64()).collect()
    }

    /// The indices around the positions between two uniform `f64`s, before any boundary rule. Huge ones are clamped,
    /// but stay far outside any grid.
    pub fn cells_around(&self, bounds: [NodeId; 2]) -> Range<i64> {
        let [least, greatest] = bounds.map(|bound| self.get(bound).as_f64());
        let [first, last] = [least.floor(), greatest.ceil()].map(|whole| (whole as i64).clamp(-1 << 61, 1 << 61));
        first..last + 1
    }

    /// Where the totals of `reduction` go in its target's buffer, counted in cells or words: the position for the
    /// subscripts zero, and the stride of each. The position is not zero just if they go to the [`Reduction::ledger`].
    pub fn destination(&self, reduction: &Reduction) -> (usize, [usize; MAX_RANK]) {
        let (layout, mut strides) = (&self.call.layouts[reduction.version.grid.0], [0; MAX_RANK]);
        let entry = reduction.ledger.map_or(0, |node| self.get(node).as_i64() as usize);
        if entry == 0 {
            (0..reduction.target.len()).for_each(|axis| strides[axis] = layout.stride(axis));
        } else {
            let mut words = reduction.accumulator(&self.graph.nodes).words();
            for axis in reduction.ledger_axes().rev() {
                (strides[axis], words) = (words, words * layout.shape()[axis]);
            }
        }
        (entry, strides)
    }

    /// The rules of `grid` along `axis`.
    pub fn rules(&self, grid: GridId, axis: usize) -> [Rule<Value>; 2] {
        self.graph.grids[grid.0].rules[axis].map(|rule| rule.map(|number| self.get(number)))
    }

    /// What the graph's operations do with subnormal numbers.
    pub fn subnormals(&self) -> Subnormals {
        self.graph.nodes.subnormals()
    }

    /// The graph's nodes.
    pub(crate) fn nodes(&self) -> &'a Nodes {
        &self.graph.nodes
    }

    /// The layouts of the call's grids.
    pub fn layouts(&self) -> &'a [Layout] {
        &self.call.layouts
    }

    /// The length of `grid` along `axis`.
    pub fn extent(&self, grid: GridId, axis: usize) -> i64 {
        self.call.layouts[grid.0].shape()[axis] as i64
    }

    /// The values of `element` over a box, from those of its `operands` if known. `nodes` may extend the graph's.
    pub(crate) fn interval(
        &self,
        nodes: &Nodes,
        Element { node, shift }: Element,
        cells: &Cells,
        operands: impl FnOnce() -> Option<Vec<Interval>>,
    ) -> Interval {
        let ty = nodes.ty(node);
        match nodes[node] {
            _ if nodes.is_uniform(node) => Interval::Only(self.of_extended(nodes, node)),
            Node::Index(axis) => {
                let ends = [cells.start[axis], cells.end[axis] - 1];
                Interval::between(ty, ends.map(|end| i128::from(end) + i128::from(shift[axis])))
            }
            Node::Apply(op, _) => {
                operands().map_or(Interval::all(ty), |operands| Interval::apply(self.subnormals(), op, ty, &operands))
            }
            _ => Interval::all(ty),
        }
    }

    /// What `of_step` gives at each step of the call; or only at the first, unless it `moves`.
    pub fn at_each_step<T>(mut self, moves: bool, mut of_step: impl FnMut(&Self) -> T) -> impl Iterator<Item = T> {
        self.call.steps.clone().take(if moves { usize::MAX } else { 1 }).map(move |counter| {
            self.go_to(counter);
            of_step(&self)
        })
    }
}
