//! Finds whether a guarded access is outside its grid at any point where it counts.
//!
//! In `forall i in 0..8 { if i < 7 { v = u[i + 1]; } }`, with 8 cells in `u`, the box `0..8` reads outside. Halving
//! leaves `0..4`, `4..6` and `6..7`, which read inside, and `7..8`, where the guard is false. So the call may run.
//!
//! Only the boxes along the guard's edge are halved again.

use crate::call::Uniforms;
use crate::cells::Cells;
use crate::graph::{Assurance, Element, Gather, Graph, GridId, MAX_RANK, Node, NodeId, Nodes, Stage, Write};
use crate::number::{Interval, Op, Type, Value};
use std::collections::BTreeSet;
use std::ops::Range;

/// A read or a write, and the `bool` under which it counts.
#[derive(Clone, Debug)]
pub(super) struct Guarded {
    pub grid: GridId,
    /// Operands first. What depends on cells is entered only where it combines `bool`s.
    terms: Vec<Term>,
    when: usize,
    /// `None` for one that only the device can check.
    subscripts: Vec<Option<usize>>,
}

#[derive(Clone, Debug)]
struct Term {
    element: Element,
    /// Their positions, if it is computed from them.
    operands: Option<Vec<usize>>,
    /// The axes along which what the host knows of it changes.
    axes: [bool; MAX_RANK],
}

impl Guarded {
    pub fn new(nodes: &Nodes, grid: GridId, subscripts: &[Option<Element>], when: Element) -> Guarded {
        let is_logic = |node: NodeId| nodes[node].operands().iter().all(|operand| nodes.ty(operand.node) == Type::Bool);
        let is_entered =
            |it: &Element| !nodes.is_uniform(it.node) && (!nodes.reads_grids(it.node) || is_logic(it.node));
        let (mut open, mut elements) = (vec![when], BTreeSet::new());
        open.extend(subscripts.iter().flatten());
        while let Some(element) = open.pop() {
            if elements.insert(element) && is_entered(&element) {
                open.extend(nodes.operands(element));
            }
        }
        let elements: Vec<Element> = elements.into_iter().collect();
        let position = |element: Element| elements.binary_search(&element).expect("operands are listed");
        let mut terms: Vec<Term> = Vec::new();
        for &element in &elements {
            let is_computed = is_entered(&element) && matches!(nodes[element.node], Node::Apply(..));
            let operands: Option<Vec<usize>> =
                is_computed.then(|| nodes.operands(element).into_iter().map(position).collect());
            let axes = std::array::from_fn(|axis| {
                nodes[element.node] == Node::Index(axis) || operands.iter().flatten().any(|&at| terms[at].axes[axis])
            });
            terms.push(Term { element, operands, axes });
        }
        let subscripts = subscripts.iter().map(|subscript| subscript.map(position)).collect();
        Guarded { grid, terms, when: position(when), subscripts }
    }

    /// Each read of `stage` that the host checks, at each shift, and the graph's nodes with their conditions added.
    pub fn reads(graph: &Graph, stage: &Stage) -> (Nodes, Vec<Guarded>) {
        let mut extended = graph.nodes.clone();
        let nodes = &mut extended;
        let roots: Vec<Element> = match stage.sweep() {
            Some(sweep) => sweep.writes().map(|(made, write)| stored(nodes, graph, made.grid, write)).collect(),
            None => stage.values().collect(),
        };
        let is_checked = |nodes: &Nodes, node| {
            matches!(nodes[node], Node::Read(_) | Node::Gather(Gather { assurance: Assurance::Checked, .. }, _))
        };
        let guarded = nodes.uses(&roots, is_checked).into_iter().map(|(element, when)| {
            let (grid, subscripts): (_, Vec<_>) = match nodes[element.node].clone() {
                Node::Read(read) => {
                    let subscripts = read.subscripts_at(element.shift).into_iter();
                    (read.grid, subscripts.map(|subscript| Some(nodes.subscript(subscript))).collect())
                }
                Node::Gather(gather, _) => {
                    let affine = |subscript: Element| nodes.is_affine(subscript.node).then_some(subscript);
                    (gather.grid, nodes.operands(element).into_iter().map(affine).collect())
                }
                _ => unreachable!("only reads are asked for"),
            };
            Guarded::new(nodes, grid, &subscripts, when)
        });
        let guarded = guarded.collect();
        (extended, guarded)
    }

    pub fn has_guard(&self, nodes: &Nodes) -> bool {
        nodes.is_guard(self.terms[self.when].element.node)
    }

    /// What it is computed from.
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.terms.iter().map(|term| term.element.node)
    }

    /// The first error that `check` gives for the indices at a point of `region` where the access may count.
    pub fn verify<E>(
        &self,
        nodes: &Nodes,
        uniforms: &Uniforms,
        region: &Cells,
        check: impl Fn(&[Option<Range<i64>>]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut open = vec![*region];
        while let Some(cells) = open.pop() {
            let intervals = self.evaluate(nodes, uniforms, &cells);
            let range = |at: usize| {
                let [low, high] = intervals[at].integers().expect("a subscript is an integer").map(|end| end as i64);
                low.min(i64::MAX - 1)..high.saturating_add(1)
            };
            let ranges: Vec<_> = self.subscripts.iter().map(|at| at.map(range)).collect();
            let (false, Err(error)) = (intervals[self.when] == Interval::Only(Value::Bool(false)), check(&ranges))
            else {
                continue;
            };
            // Halve first where that parts what is outside from what is inside.
            let straddles = |&(axis, at): &(usize, usize)| {
                let (range, extent) = (range(at), uniforms.extent(self.grid, axis));
                (range.start < 0 && range.end > 0) || (range.start < extent && range.end > extent)
            };
            let subscripts = self.subscripts.iter().enumerate().filter_map(|(axis, at)| Some((axis, (*at)?)));
            let straddling = subscripts.clone().filter(straddles).map(|(_, at)| at);
            let mut terms = straddling.chain([self.when]).chain(subscripts.map(|(_, at)| at));
            let axis = terms.find_map(|at| self.axis_to_halve(at, &intervals, &cells)).ok_or(error)?;
            let middle = cells.start[axis].midpoint(cells.end[axis]);
            open.extend([middle..cells.end[axis], cells.start[axis]..middle].map(|half| cells.with(axis, half)));
        }
        Ok(())
    }

    /// The longest axis along which a term may be known better in a half of `cells`.
    fn axis_to_halve(&self, term: usize, intervals: &[Interval], cells: &Cells) -> Option<usize> {
        let axes = (0..cells.rank()).filter(|&axis| self.terms[term].axes[axis] && cells.length(axis) > 1);
        axes.max_by_key(|&axis| cells.length(axis)).filter(|_| !matches!(intervals[term], Interval::Only(_)))
    }

    fn evaluate(&self, nodes: &Nodes, uniforms: &Uniforms, cells: &Cells) -> Vec<Interval> {
        let mut intervals: Vec<Interval> = Vec::with_capacity(self.terms.len());
        for Term { element, operands, .. } in &self.terms {
            let operands = || Some(operands.as_ref()?.iter().map(|&at| intervals[at]).collect());
            intervals.push(uniforms.interval(nodes, *element, cells, operands));
        }
        intervals
    }
}

/// The value of a write in a sweep. One that is dropped, as its cell is outside, uses nothing.
fn stored(nodes: &mut Nodes, graph: &Graph, grid: GridId, write: &Write) -> Element {
    let (grid, mut value) = (&graph.grids[grid.0], write.value);
    let [nothing, zero] = [grid.ty.of(0), Value::I64(0)].map(|number| nodes.constant(number));
    for (axis, &subscript) in write.subscripts.iter().enumerate().filter(|_| write.is_guarded) {
        let (index, extent) = (nodes.subscript(subscript), nodes.extent(grid.first_component, axis));
        for is_inside in [nodes.apply(Op::Le, &[zero, index]), nodes.apply(Op::Lt, &[index, extent])] {
            value = nodes.apply(Op::Select, &[is_inside, value, nothing]);
        }
    }
    value
}
