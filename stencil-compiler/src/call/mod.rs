//! A segment together with the shapes and numbers of one call.

mod affine;
mod cells;
mod check;
mod layout;
mod narrow;
mod verdict;

pub use affine::Affine;
pub use cells::Cells;
pub use check::{Checks, Mistake, Violation};
pub use layout::Layout;
pub use verdict::verdict;

use crate::boundary::Rule;
use crate::graph::{Graph, GridId, Node, NodeId, Nodes, Reach, Read, Reduction, Span, Stage, Subscript};
use crate::number::Value;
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
            Node::Host(position) => self.call.hosts[*position],
            Node::Counter => Value::I64(counter),
            Node::Extent(grid, axis) => Value::I64(self.call.layouts[grid.0].shape()[*axis] as i64),
            Node::Apply(op, operands) => {
                op.evaluate(&operands.iter().map(|operand| self.get(operand.node)).collect::<Vec<_>>())
            }
            Node::Index(_) | Node::Read(_) | Node::Gather(..) => unreachable!("only uniform nodes are computed"),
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
                op.evaluate(&operands.iter().map(|operand| self.of_extended(nodes, operand.node)).collect::<Vec<_>>())
            }
            _ => unreachable!("only operations and constants are added"),
        })
    }

    /// The cells that `stage` assigns to. The bounds of an empty region may be anything.
    pub fn region(&self, stage: &Stage) -> Cells {
        self.cells(&stage.region)
    }

    fn cells(&self, spans: &[Span]) -> Cells {
        spans.iter().map(|span| self.get(span.start).as_i64()..self.get(span.end).as_i64()).collect()
    }

    /// The indices around the positions between two uniform `f64`s, before any boundary rule. Far ones are brought nearer,
    /// though not near any grid.
    pub fn cells_around(&self, bounds: [NodeId; 2]) -> Range<i64> {
        let [least, greatest] = bounds.map(|bound| self.get(bound).as_f64());
        let [first, last] = [least.floor(), greatest.ceil()].map(|whole| (whole as i64).clamp(-1 << 61, 1 << 61));
        first..last + 1
    }

    /// How far the [`Reduction::remainder`]s lie from their totals in the buffer, if there are any.
    pub fn remainder_distance(&self, reduction: &Reduction) -> Option<usize> {
        let cells = self.get(reduction.remainder?).as_i64() as usize;
        (cells > 0).then(|| cells * self.call.layouts[reduction.version.grid.0].stride(0))
    }

    /// The rules of `grid` along `axis`.
    pub fn rules(&self, grid: GridId, axis: usize) -> [Rule<Value>; 2] {
        self.graph.grids[grid.0].rules[axis].map(|rule| rule.map(|number| self.get(number)))
    }

    /// The box, in the axes of the grid that is read, that `read` touches from a region that is
    /// not empty, before any boundary rule.
    pub(crate) fn cells_read(&self, region: &Cells, read: &Read, reach: Reach) -> Cells {
        let along = |subscript: &Subscript| match *subscript {
            Subscript::Along { axis, offset } => {
                let [low, high] = [reach.low, reach.high].map(|end| i64::from(end[axis] + offset));
                region[axis].start.saturating_add(low)..region[axis].end.saturating_add(high)
            }
            Subscript::At(position) => {
                let index = self.get(position).as_i64().min(i64::MAX - 1);
                index..index + 1
            }
        };
        read.subscripts.iter().map(along).collect()
    }
}
