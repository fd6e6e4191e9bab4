//! Adds the checks that the device makes: `v = u[k[i]]` gains a reduction of a [`Fault`]'s code to the flag.

use super::Builder;
use stencil_ir::{Element, Fault, GridId, NO_FAULT, Op, Reducer, Rule, Span, Target, Type, Value};

impl Builder {
    /// The code of `fault` with an `i64` index where all the `conditions` hold, and else [`NO_FAULT`]. Each condition
    /// guards the later ones.
    pub fn code(&mut self, fault: Fault, index: Element, conditions: &[Element]) -> Element {
        let code = self.graph.code(fault, index);
        let none = self.nodes().constant(Value::I64(NO_FAULT));
        conditions.iter().rfold(code, |code, &condition| self.nodes().apply(Op::Select, &[condition, code, none]))
    }

    /// Whether the rules of `grid` give no value at `index` along `axis`.
    pub fn is_outside(&mut self, grid: GridId, axis: usize, index: Element) -> Element {
        let (rules, nodes) = (self.graph.grids[grid.0].rules[axis], self.nodes());
        let extent = nodes.extent(grid, axis);
        let (last, is_empty) = (nodes.with_constant(Op::Sub, extent, 1), nodes.with_constant(Op::Eq, extent, 0));
        let beyond = [nodes.negated(index), nodes.apply(Op::Sub, &[index, last])];
        let is_past = [nodes.with_constant(Op::Lt, index, 0), nodes.apply(Op::Lt, &[last, index])];
        let sides = [0, 1].map(|side| {
            let is_uncovered = match rules[side] {
                Rule::None => return is_past[side],
                Rule::Constant(_) => return nodes.constant(Value::Bool(false)),
                // Its image must not pass the other side.
                rule if rule.bounces() && rules[1 - side] == Rule::None => {
                    let images = if rule.is_mirror() { nodes.with_constant(Op::Max, last, 1) } else { extent };
                    let distance = beyond[side];
                    let tests = [nodes.apply(Op::Lt, &[images, distance]), nodes.with_constant(Op::Lt, distance, 0)];
                    let is_far = nodes.apply(Op::Or, &tests);
                    nodes.apply(Op::Or, &[is_far, is_empty])
                }
                _ => is_empty,
            };
            nodes.apply(Op::And, &[is_past[side], is_uncovered])
        });
        nodes.apply(Op::Or, &sides)
    }

    /// Leaves the least of the `codes` over `region` in the flag.
    pub fn raise(&mut self, region: &[Span], codes: Element) {
        let flag = self.graph.flag.unwrap_or_else(|| self.grid("the flag", Type::I64, vec![[Rule::None; 2]]));
        self.graph.flag = Some(flag);
        let [start, end] = [0, 1].map(|n| self.nodes().constant(Value::I64(n)).node);
        let once = [Span { start, end }];
        self.reduce(if region.is_empty() { &once } else { region }, flag, &[Target::At(start)], Reducer::Min, codes);
    }
}
