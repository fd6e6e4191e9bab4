//! Finds the work that a chequered condition leaves out, as in a red-black smoother.
//!
//! ```text
//! if (i + j) % 2 == 0 { u = f(u); }      ->      even cells: u = f(u)      odd cells: u = u
//! ```
//!
//! A cell's *colour* is the parity of its indices. If every thread of a tile starts on the same colour, and the loop takes
//! its rows in pairs, then each cell of the kernel's text has one colour, and such a condition is a constant.

use super::{Pipeline, Shift, Step, Use, Work};
use crate::gpu::schedule::ranges::Ranges;
use std::array;
use stencil_ir::{Element, Graph, Layout, Node, Op, Type, Value};

const COLOURS: usize = 8;

/// One bit for each of z, y and x.
fn colour(Shift { z, y, x }: Shift) -> usize {
    ((z & 1) << 2 | (y & 1) << 1 | x & 1) as usize
}

/// What becomes of a step at the cells of one colour.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fate {
    Unused,
    Constant(Value),
    Computed,
}

/// The fates of a pipeline's steps.
pub(crate) struct Colouring(Vec<[Fate; COLOURS]>);

impl Colouring {
    /// `None` unless it spares some work.
    pub fn of(graph: &Graph, layouts: &[Layout], pipeline: &Pipeline) -> Option<Colouring> {
        let (steps, mut known) = (&pipeline.steps, Vec::<[Option<Value>; COLOURS]>::new());
        let parities = Parities { graph, layouts, pipeline };
        for step in steps {
            let is_false =
                |own: usize, used: &Use| known[used.step][own ^ colour(used.shift)] == Some(Value::Bool(false));
            known.push(array::from_fn(|own| match step.work {
                Work::Direct(element) if step.ty == Type::Bool => parities.value(element, own, MOST_DEPTH),
                Work::Apply(Op::And) if step.operands.iter().any(|used| is_false(own, used)) => {
                    Some(Value::Bool(false))
                }
                _ => None,
            }));
        }
        if known.iter().all(|values| values.iter().all(|value| *value == values[0])) {
            return None;
        }

        let mut fates = vec![[Fate::Unused; COLOURS]; steps.len()];
        pipeline.ends().for_each(|step| fates[step].fill(Fate::Computed));
        for (position, Step { work, operands, .. }) in steps.iter().enumerate().rev() {
            for (own, value) in known[position].into_iter().enumerate() {
                match (fates[position][own], value) {
                    (Fate::Unused, _) => continue,
                    (_, Some(value)) => fates[position][own] = Fate::Constant(value),
                    (_, None) => {
                        let there = |used: &Use| own ^ colour(used.shift);
                        let choice =
                            (*work == Work::Apply(Op::Select)).then(|| known[operands[0].step][there(&operands[0])]);
                        let skipped = choice.flatten().map(|holds| if holds.is_true() { 2 } else { 1 });
                        let used = operands.iter().enumerate().filter(|&(number, _)| Some(number) != skipped);
                        used.for_each(|(_, used)| fates[used.step][there(used)] = Fate::Computed);
                    }
                }
            }
        }
        Some(Colouring(fates))
    }

    /// That of `step` at the cell with these indices, or with any of their parities.
    pub fn fate(&self, step: usize, cell: Shift) -> Fate {
        self.0[step][colour(cell)]
    }

    /// Whether any fate differs between two cells that are so far apart.
    pub fn changes_by(&self, shift: Shift) -> bool {
        self.0.iter().any(|fates| (0..COLOURS).any(|own| fates[own] != fates[own ^ colour(shift)]))
    }

    /// The rows after which all fates repeat.
    pub fn period(&self) -> i32 {
        1 + i32::from(self.changes_by(Shift { z: 1, y: 0, x: 0 }))
    }

    /// The share of the cells at which `step` is computed.
    pub fn share(&self, step: usize) -> f64 {
        self.0[step].iter().filter(|&&fate| fate == Fate::Computed).count() as f64 / COLOURS as f64
    }
}

/// A condition that is nested more deeply is left to the device.
const MOST_DEPTH: u32 = 10;

/// Evaluates what depends on nothing but the colour of a cell.
struct Parities<'a> {
    graph: &'a Graph,
    layouts: &'a [Layout],
    pipeline: &'a Pipeline,
}

impl Parities<'_> {
    fn value(&self, element: Element, own: usize, depth: u32) -> Option<Value> {
        let (nodes, depth) = (&self.graph.nodes, depth.checked_sub(1)?);
        let (op, ty) = match nodes[element.node] {
            Node::Const(value) => return Some(value),
            Node::Apply(op, _) if !nodes.ty(element.node).is_float() => (op, nodes.ty(element.node)),
            _ => return None,
        };
        let operands = nodes.operands(element);
        let is =
            |operand: Element, number: i64| ty != Type::Bool && nodes.as_constant(operand.node) == Some(ty.of(number));
        let whole = match (op, &operands[..]) {
            (Op::Rem | Op::RemEuclid, &[whole, two]) if is(two, 2) => whole,
            (Op::And, &[whole, one] | &[one, whole]) if is(one, 1) => whole,
            _ => {
                let values =
                    operands.iter().map(|&operand| self.value(operand, own, depth)).collect::<Option<Vec<_>>>()?;
                return Some(nodes.subnormals().evaluate(op, &values));
            }
        };
        let is_odd = self.is_odd(whole, own, depth)?;
        (op != Op::Rem || self.is_never_negative(element)).then(|| ty.of(is_odd.into()))
    }

    fn is_odd(&self, element: Element, own: usize, depth: u32) -> Option<bool> {
        let (nodes, Pipeline { axes, wrapped, grid, .. }) = (&self.graph.nodes, self.pipeline);
        let operands = nodes.operands(element);
        let odd = || operands.iter().map(|&operand| self.is_odd(operand, own, depth.checked_sub(1)?));
        match nodes[element.node] {
            _ if nodes.ty(element.node).is_float() || nodes.ty(element.node) == Type::Bool => None,
            Node::Const(value) => Some(value.as_i64() & 1 == 1),
            Node::Index(axis) => {
                let bit = [Some(axes.x), axes.y, axes.z].iter().position(|&it| it == Some(axis))?;
                // Across the seam of an odd axis, two neighbours have one colour.
                let alternates = !wrapped[axis] || self.layouts.get(grid.0)?.shape()[axis].is_multiple_of(2);
                alternates.then_some((own >> bit & 1 == 1) != (element.shift[axis] & 1 == 1))
            }
            Node::Apply(Op::Add | Op::Sub | Op::Xor | Op::Neg | Op::Group | Op::Cast(_), _) => {
                odd().try_fold(false, |all, own| Some(all != own?))
            }
            Node::Apply(Op::Mul, _) => odd().try_fold(true, |all, own| Some(all & own?)),
            _ => None,
        }
    }

    /// Of what a `remainder` divides, wherever a stage needs that. A negative number leaves -1.
    fn is_never_negative(&self, remainder: Element) -> bool {
        let nodes = &self.graph.nodes;
        self.graph.stages.iter().all(|stage| {
            let mut uses = nodes.elements(stage.values()).into_iter().filter(|used| used.node == remainder.node);
            let ranges = Ranges::of(self.graph, self.layouts, stage);
            uses.all(|used| ranges.is_some_and(|ranges| ranges.is_never_negative(nodes.operands(used)[0])))
        })
    }
}
