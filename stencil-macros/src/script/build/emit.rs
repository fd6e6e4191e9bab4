//! Turns lifted steps into the statements of one variant of a script.

use super::variables::{Variables, resolved};
use crate::error::line;
use crate::host::Scalar;
use crate::lower::{Formulas, Passed, Reals};
use crate::parse::forms::Adapter;
use crate::script::draft::{self, Formula, Given, Lending, Range, Remainder, SlotId, Step};
use crate::script::types::Role;
use std::collections::HashMap;
use stencil_ir::script::{For, Host, If, Place, Run, Script, Statement, Variable};
use stencil_ir::{Graph, Mistake, Node, NodeId, Op, Requirement, Type, Violation};
use syn::{Expr, Stmt};

pub(super) struct Emitter<'a, 's> {
    script: Script<Graph>,
    reals: Reals,
    variables: &'a mut Variables<'s>,
    /// The position of each formula, by its address, and whether its value is a `usize` of any size.
    formulas: HashMap<*const Formula, (usize, bool)>,
    lowered: &'a Formulas,
    /// The script's node for each of those.
    nodes: Vec<NodeId>,
    /// The statements of the block that is being made.
    block: Vec<Statement>,
    own_count: usize,
    host_count: usize,
}

/// The steps of a loop, and its counter at step 0 with what each step adds.
struct Progression {
    steps: [NodeId; 2],
    counter: Option<[NodeId; 2]>,
}

impl<'a, 's> Emitter<'a, 's> {
    pub fn new(
        program: &str,
        reals: Reals,
        variables: &'a mut Variables<'s>,
        (formulas, is_unsigned, lowered): (&[(&Formula, Role)], &[bool], &'a Formulas),
    ) -> Self {
        let formulas =
            formulas.iter().enumerate().map(|(at, &(it, _))| (std::ptr::from_ref(it), (at, is_unsigned[at]))).collect();
        let (script, (nodes, block, own_count, host_count)) = (Script::new(program), Default::default());
        let mut emitter = Emitter { script, reals, variables, formulas, lowered, nodes, block, own_count, host_count };
        for id in lowered.nodes.ids() {
            let node = match &lowered.nodes[id] {
                &Node::Host(position) => emitter.slot(emitter.variables.named(&lowered.hosts[position].0)),
                &Node::Const(value) => emitter.script.nodes.constant(value).node,
                Node::Apply(Op::Group, operands) => emitter.nodes[operands[0].node.0],
                Node::Apply(op, operands) => {
                    emitter.apply(*op, &Vec::from_iter(operands.iter().map(|it| emitter.nodes[it.node.0])))
                }
                _ => unreachable!("a formula has no grids"),
            };
            emitter.nodes.push(node);
        }
        emitter
    }

    pub fn script(mut self, steps: &[Step]) -> Option<Script<Graph>> {
        let body = self.block(steps)?;
        Some(Script { body, ..self.script })
    }

    fn read(&mut self, (variable, ty): (Variable, Scalar)) -> NodeId {
        self.script.nodes.host(variable.0, resolved(ty, self.reals)).node
    }

    fn slot(&mut self, slot: SlotId) -> NodeId {
        let variable = self.variables.of_slot(slot);
        self.read(variable)
    }

    /// A new `i64` variable, and the node that reads it.
    fn own(&mut self) -> (Variable, NodeId) {
        self.own_count += 1;
        let variable = self.variables.own(self.own_count);
        (variable.0, self.read(variable))
    }

    fn apply(&mut self, op: Op, operands: &[NodeId]) -> NodeId {
        self.script.nodes.apply(op, &Vec::from_iter(operands.iter().map(|&operand| operand.into()))).node
    }

    fn with(&mut self, op: Op, a: NodeId, b: i64) -> NodeId {
        self.script.nodes.with_constant(op, a.into(), b).node
    }

    fn fail_if(&mut self, condition: NodeId, line: u32, mistake: Mistake, problem: &str) {
        let message = format!("in `{}`, line {line}: {problem}", self.script.program);
        let (then, otherwise) = (vec![Statement::Fail(Violation { mistake, message })], Vec::new());
        if self.script.nodes.as_constant(condition).is_none_or(|known| known.is_true()) {
            self.block.push(Statement::If(If { line, condition: Some(condition), then, otherwise }));
        }
    }

    /// The numbers of `formula`, once the statements that check it have been added.
    fn numbers(&mut self, formula: &Formula) -> Vec<NodeId> {
        let (numbers, requirements) = &self.lowered.values[self.formulas[&std::ptr::from_ref(formula)].0];
        for requirement in requirements {
            let (fails, mistake, problem) = match *requirement {
                Requirement::NonZero { value, .. } => {
                    (self.with(Op::Eq, self.nodes[value.0], 0), Mistake::ZeroDivisor, "a divisor is zero")
                }
                Requirement::Within { index, length, .. } => {
                    let (index, last) = (self.nodes[index.0], self.script.integer(length as i64 - 1));
                    let tests = [self.with(Op::Lt, index, 0), self.apply(Op::Lt, &[last, index])];
                    (self.apply(Op::Or, &tests), Mistake::OutOfBounds, "a subscript is outside its array")
                }
                Requirement::Holds { condition, ref message } => {
                    (self.apply(Op::Not, &[self.nodes[condition.0]]), Mistake::Argument, &**message)
                }
                _ => unreachable!("a formula has no grids"),
            };
            self.fail_if(fails, formula.line, mistake, problem);
        }
        numbers.iter().map(|number| self.nodes[number.0]).collect()
    }

    fn block(&mut self, steps: &[Step]) -> Option<Vec<Statement>> {
        let outer = std::mem::take(&mut self.block);
        for step in steps {
            let statement = self.step(step)?;
            self.block.push(statement);
        }
        Some(std::mem::replace(&mut self.block, outer))
    }

    fn step(&mut self, step: &Step) -> Option<Statement> {
        Some(match step {
            Step::Run(run) => return self.run(run),
            Step::Assign(targets, formula) => {
                let values = self.numbers(formula);
                Statement::Assign(targets.iter().map(|&slot| self.variables.of_slot(slot).0).zip(values).collect())
            }
            Step::If(condition, [then, otherwise]) => {
                let (line, &[condition]) = (condition.line, &self.numbers(condition)[..]) else { return None };
                (self.script.nodes.ty(condition) == Type::Bool).then_some(())?;
                Statement::If(If {
                    line,
                    condition: Some(condition),
                    then: self.block(then)?,
                    otherwise: self.block(otherwise)?,
                })
            }
            Step::For(range, counter, body) => {
                let (Progression { steps, counter: adapted }, (index, mut value), (end, _)) =
                    (self.progression(range)?, self.own(), self.own());
                if let Some(numbers) = adapted {
                    // The body may change what these were computed from.
                    let kept = numbers.map(|_| self.own());
                    self.block.push(Statement::Assign(kept.iter().map(|it| it.0).zip(numbers).collect()));
                    let distance = self.apply(Op::Mul, &[kept[1].1, value]);
                    value = self.apply(Op::Add, &[kept[0].1, distance]);
                }
                let (counter, ty) = self.variables.of_slot(*counter);
                let counter = (counter, self.apply(Op::Cast(resolved(ty, self.reals)), &[value]));
                Statement::For(For {
                    line: range.start.line,
                    index,
                    end,
                    range: steps,
                    counter,
                    body: self.block(body)?,
                })
            }
            Step::Loop(body) => Statement::Loop(self.block(body)?),
            Step::Break(depth) => Statement::Break(*depth),
            Step::Continue(depth) => Statement::Continue(*depth),
            Step::Host(remainder) => self.host(remainder),
        })
    }

    fn host(&mut self, Remainder { statements, declared, .. }: &Remainder) -> Statement {
        let uses =
            declared.iter().flat_map(|it| it.slots.leaves()).map(|&slot| self.variables.of_slot(slot).0).collect();
        let jumps =
            matches!(statements.last(), Some(Stmt::Expr(Expr::Return(_) | Expr::Break(_) | Expr::Continue(_), _)));
        self.host_count += 1;
        Statement::Host(Host {
            line: statements.first().map_or(0, |first| line(first)),
            block: self.host_count - 1,
            uses,
            jumps,
        })
    }

    /// An integer as an `i64`. A `usize` that does not fit is an error, unless it `is_limit`.
    fn integer(&mut self, formula: &Formula, is_limit: bool) -> Option<NodeId> {
        let [number] = self.numbers(formula)[..] else { return None };
        let number = self.script.nodes.ty(number).is_integer().then(|| self.apply(Op::Cast(Type::I64), &[number]))?;
        if !self.formulas[&std::ptr::from_ref(formula)].1 {
            return Some(number);
        }
        let choice = [self.with(Op::Lt, number, 0), self.script.integer(i64::MAX), number];
        if !is_limit {
            self.fail_if(choice[0], formula.line, Mistake::Argument, "an end of the range does not fit an i64");
        }
        Some(self.apply(Op::Select, &choice))
    }

    fn progression(&mut self, Range { start, end, inclusive, adapters, .. }: &Range) -> Option<Progression> {
        let (line, counts_up) = (start.line, !adapters.iter().any(|adapter| matches!(adapter, Adapter::Rev)));
        let (mut first, mut past) = (self.integer(start, false)?, self.integer(end, counts_up)?);
        if *inclusive {
            let last = self.with(Op::Min, past, i64::MAX - 1);
            past = self.with(Op::Add, last, 1);
        }
        if adapters.is_empty() {
            return Some(Progression { steps: [first, past], counter: None });
        }
        let [zero, mut stride] = [0, 1].map(|n| self.script.integer(n));
        let ends = [self.apply(Op::Max, &[first, past]), first];
        let length = self.apply(Op::Sub, &ends);
        let overflows = self.with(Op::Lt, length, 0);
        self.fail_if(overflows, line, Mistake::Argument, "the length of the range does not fit an i64");
        let mut count = length;
        for adapter in adapters {
            let last = self.with(Op::Sub, count, 1);
            let Adapter::StepBy(by) = adapter else {
                let distance = self.apply(Op::Mul, &[last, stride]);
                (first, stride) = (self.apply(Op::Add, &[first, distance]), self.apply(Op::Neg, &[stride]));
                continue;
            };
            let by = self.integer(by, true)?;
            let is_zero = self.with(Op::Eq, by, 0);
            self.fail_if(is_zero, line, Mistake::Argument, "the step of `step_by` is zero");
            // It rounds down, so no steps stay none.
            let strides = self.apply(Op::DivEuclid, &[last, by]);
            (count, stride) = (self.with(Op::Add, strides, 1), self.apply(Op::Mul, &[stride, by]));
        }
        Some(Progression { steps: [zero, count], counter: Some([first, stride]) })
    }

    fn run(&mut self, draft::Run { variants, range }: &draft::Run) -> Option<Statement> {
        let suits = |own: &Reals| own.iter().zip(self.reals).all(|(own, chosen)| own.is_none() || *own == chosen);
        let variant = variants.iter().find(|variant| suits(&variant.reals))?;
        let (mut segment, mut after) = (variant.segment.clone(), Vec::new());
        let progression =
            range.as_deref().map(|range| self.progression(range)).map_or(Some(None), |it| it.map(Some))?;
        let types: HashMap<usize, Type> = segment.graph.hosts().collect();
        let mut hosts = Vec::new();
        for (position, given) in variant.hosts.iter().enumerate() {
            hosts.push(match given {
                Given::Progression(which) => progression.as_ref()?.counter?[*which],
                Given::OfPoints(place, which) => {
                    let variable = self.variables.of_points(place, *which, types[&position]);
                    self.read(variable)
                }
                Given::Number(slot, passed, text) => {
                    self.given((*slot, *passed, text), position, &mut segment.graph)?
                }
            });
        }
        let mut grids = vec![Place::Own; segment.graph.grids.len()];
        for lending in &variant.grids {
            match lending {
                Lending::Grids { place, ty, components } => {
                    let is_written = components.iter().any(|grid| segment.graph.grids[grid.0].written);
                    let first = self.variables.lend(place, ty, components.len(), is_written);
                    (first..).zip(components).for_each(|(position, grid)| grids[grid.0] = Place::Lent(position));
                }
                &Lending::Total { slot, passed, grid, .. } => {
                    let (mut variable, value) = (self.variables.of_slot(slot).0, self.slot(slot));
                    (self.script.nodes.ty(value) == segment.graph.grids[grid.0].ty).then_some(())?;
                    if passed == Passed::Unsigned {
                        // With its highest bit flipped, a `usize` sorts as an `i64`, and changes alike under addition.
                        let (biased, total) = self.own();
                        let [to, from] = [value, total].map(|number| self.with(Op::Xor, number, i64::MIN));
                        self.block.push(Statement::Assign(vec![(biased, to)]));
                        after.push((std::mem::replace(&mut variable, biased), from));
                    }
                    grids[grid.0] = Place::Total(variable);
                }
            }
        }
        let once = self.script.once(segment, grids, hosts);
        let run = Statement::Run(progression.map_or(once.clone(), |it| Run { steps: it.steps, repeats: true, ..once }));
        if after.is_empty() {
            return Some(run);
        }
        self.block.push(run);
        Some(Statement::Assign(after))
    }

    /// The host value at `position` of `graph`.
    fn given(
        &mut self,
        (slot, passed, text): (SlotId, Passed, &str),
        position: usize,
        graph: &mut Graph,
    ) -> Option<NodeId> {
        if let Some(input) = self.variables.unchanged(slot, passed) {
            return Some(self.read(input));
        }
        let (value, is_unsigned) = (self.slot(slot), self.variables.held(slot) == Passed::Unsigned);
        let wanted = if let Passed::As(scalar) = passed { resolved(scalar, self.reals) } else { Type::I64 };
        if is_unsigned && passed != Passed::Unsigned {
            let ends = [graph.nodes.constant(Type::I64.of(0)), graph.nodes.host(position, Type::I64)];
            let (condition, message) = (graph.nodes.apply(Op::Le, &ends).node, format!("`{text}` does not fit an i64"));
            graph.requirements.push(Requirement::Holds { condition, message });
        }
        let ty = self.script.nodes.ty(value);
        (ty == wanted || ty.is_integer() && wanted == Type::I64).then(|| self.apply(Op::Cast(wanted), &[value]))
    }
}
