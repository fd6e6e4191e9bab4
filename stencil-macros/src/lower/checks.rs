//! What is checked while a segment runs: computed subscripts without a rule, divisors that vary, and assertions.
//!
//! A subscript or a divisor is checked at the cells whose values are written, so a condition can keep it from failing.

use super::Lowerer;
use crate::error::{Fallible, Source, line, text};
use stencil_ir::{
    Assurance, Cause, Element, Fault, MAX_FAULTS, Node, NodeId, Nodes, Op, Requirement, Rule, Stage, Value,
};

impl Lowerer<'_, '_> {
    pub(super) fn check_divisor(&mut self, op: Op, divisor: Element, at: Source) -> Fallible<()> {
        let ty = self.nodes().ty(divisor.node);
        if !divides(op) || !ty.is_integer() {
            return Ok(());
        }
        match self.known_integer(divisor) {
            Some(0) => return self.errors.refuse(at, "this divisor is zero", "guard the division with `if`"),
            Some(_) => {}
            None if self.nodes().is_uniform(divisor.node) => {
                let one = self.nodes().constant(ty.of(1));
                let value = self.where_reached(divisor, one).node;
                self.builder.require(Requirement::NonZero { value, text: text(at) });
            }
            None => {
                let divisor = without_abs(self.nodes(), divisor.node);
                self.divisors.insert(divisor, Fault { line: line(at), cause: Cause::ZeroDivisor(text(at)) });
                self.fallible += 1;
            }
        }
        Ok(())
    }

    /// Notes a read at computed subscripts.
    pub(super) fn note_gather(&mut self, gather: Element, at: Source) {
        if !self.axes_without_rules(gather.node).is_empty() {
            self.gathers.insert(gather.node, line(at));
            self.fallible += usize::from(self.is_unchecked(gather.node));
        }
    }

    fn axes_without_rules(&self, gather: NodeId) -> Vec<usize> {
        let graph = self.builder.graph();
        let Node::Gather(gather, _) = graph.nodes[gather] else { return Vec::new() };
        let rules = &graph.grids[gather.grid.0].rules;
        let lacks_rule = |&axis: &usize| gather.assurance == Assurance::Checked && rules[axis].contains(&Rule::None);
        (0..rules.len()).filter(lacks_rule).collect()
    }

    /// Whether the host cannot check a gather.
    fn is_unchecked(&self, gather: NodeId) -> bool {
        let nodes = &self.builder.graph().nodes;
        self.axes_without_rules(gather).into_iter().any(|axis| !nodes.is_affine(nodes[gather].operands()[axis].node))
    }

    /// Has the device check what `value` is computed from. It has just been written, with its masks.
    pub(super) fn check_on_device(&mut self, value: Element, at: Source) -> Fallible<()> {
        if self.gathers.is_empty() && self.divisors.is_empty() {
            return Ok(());
        }
        // A scaled assignment divides the loop's indices, after which a subscript may no longer be affine.
        let graph = self.builder.graph();
        let written = graph.stages.last().into_iter().flat_map(Stage::values).chain([value]);
        let checks_gathers = graph.nodes.gathers(written).any(|(_, node)| self.is_unchecked(node));
        let (gathers, divisors) = (&self.gathers, &self.divisors);
        let divisor = |nodes: &Nodes, node: NodeId| match &nodes[node] {
            Node::Apply(op, operands) if divides(*op) => divisors.get(&without_abs(nodes, operands[1].node)).cloned(),
            _ => None,
        };
        let is_wanted =
            |nodes: &Nodes, node| (checks_gathers && gathers.contains_key(&node)) || divisor(nodes, node).is_some();
        let used = self.builder.nodes().uses(&[value], is_wanted);
        let used: Vec<_> =
            used.into_iter().map(|(it, when)| (it, when, divisor(self.builder.nodes(), it.node))).collect();
        let mut codes = Vec::new();
        for (element, is_used, fault) in used {
            let operands = self.nodes().operands(element);
            if let Some(fault) = fault {
                let zero = self.nodes().ty(element.node).of(0);
                let (zero, no_index) = (self.nodes().constant(zero), self.integer(0));
                let is_zero = self.nodes().apply(Op::Eq, &[operands[1], zero]);
                codes.push(self.builder.code(fault, no_index, &[is_used, is_zero]));
            } else if let Node::Gather(gather, _) = self.nodes()[element.node] {
                let grid = self.builder.graph().grids[gather.grid.0].first_component;
                for axis in self.axes_without_rules(element.node) {
                    let fault = Fault { line: self.gathers[&element.node], cause: Cause::Outside(grid, axis) };
                    let is_outside = self.builder.is_outside(grid, axis, operands[axis]);
                    codes.push(self.builder.code(fault, operands[axis], &[is_used, is_outside]));
                }
            }
        }
        self.raise(codes, at)
    }

    pub(super) fn assertion(&mut self, holds: Element, message: &str, at: Source) -> Fallible<()> {
        let truth = self.nodes().constant(Value::Bool(true));
        let holds = self.unless_returned(holds, truth, at)?;
        let holds = self.masked(0, holds, truth, at)?;
        if self.known_integer(holds) == Some(1) {
            return Ok(());
        }
        if self.is_for_host {
            self.builder.require(Requirement::Holds { condition: holds.node, message: message.to_owned() });
            return Ok(());
        }
        self.check_on_device(holds, at)?;
        let (fails, no_index) = (self.nodes().apply(Op::Not, &[holds]), self.integer(0));
        let fault = Fault { line: line(at), cause: Cause::Assertion(message.to_owned()) };
        let code = self.builder.code(fault, no_index, &[fails]);
        self.raise(vec![code], at)
    }

    fn raise(&mut self, mut codes: Vec<Element>, at: Source) -> Fallible<()> {
        if self.builder.graph().faults.len() > MAX_FAULTS {
            let message = format!("a segment may have at most {MAX_FAULTS} checks on cells");
            return Err(self.give_up(at, &message, "split the work among segments"));
        }
        if let Some(looped) = &mut self.forall {
            codes.retain(|code| looped.codes.insert(*code));
            // A sweep keeps the terms of each reduction in a grid, so it makes only one, at its end.
            if looped.is_sweep {
                return Ok(());
            }
        }
        self.builder.set_line(line(at));
        self.raise_least(codes);
        Ok(())
    }

    pub(super) fn raise_least(&mut self, codes: impl IntoIterator<Item = Element>) {
        if let Some(least) = codes.into_iter().reduce(|a, b| self.nodes().apply(Op::Min, &[a, b])) {
            self.builder.raise(&self.region(), least);
        }
    }
}

fn divides(op: Op) -> bool {
    matches!(op, Op::Div | Op::Rem | Op::DivEuclid | Op::RemEuclid)
}

/// A quotient that rounds down is made from the size of its divisor.
fn without_abs(nodes: &Nodes, mut divisor: NodeId) -> NodeId {
    while let Node::Apply(Op::Abs, operands) = &nodes[divisor] {
        divisor = operands[0].node;
    }
    divisor
}
