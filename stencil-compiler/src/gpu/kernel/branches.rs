//! Puts dear work that only one side of a choice needs behind a branch, so that cells which take the other skip it.
//!
//! ```text
//! y = exp(x) / z;  t = if done { t } else { y };   ->   y = 0;  if !done { y = exp(x) / z; }  t = if done { t } else { y };
//! ```
//!
//! A graph has no branches: it computes both sides, and selects. What is skipped is not selected, so no bit changes.

use super::{Expression, Kernel, Operand, Statement, Variable};
use std::collections::{HashMap, HashSet};
use stencil_ir::{Op, Type};

/// No work overlaps across a branch, so it must skip about so many instructions.
const LEAST_SKIPPED: u64 = 64;

/// That a `bool` has this value.
type Side = (Variable, bool);

/// What the pass knows of a kernel's variables.
#[derive(Default)]
struct Facts {
    uses: HashMap<Variable, usize>,
    /// Those that are assigned to. What reads them cannot move.
    changing: HashSet<Variable>,
    /// Those that follow from cells. The other conditions are masks, which nearly always hold.
    data: HashSet<Variable>,
    /// For a `Not`, its operand.
    opposites: HashMap<Variable, Variable>,
}

fn own_reads(statement: &mut Statement) -> Vec<Variable> {
    let variable = |operand: &mut Operand| if let Operand::Variable(it) = *operand { Some(it) } else { None };
    statement.operands_mut().into_iter().filter_map(variable).collect()
}

/// The variables that `statement` and those inside it read.
fn read_by(statement: &mut Statement) -> Vec<Variable> {
    let mut all = own_reads(statement);
    all.extend(statement.bodies_mut().into_iter().flatten().flat_map(read_by));
    all
}

impl Facts {
    fn learn(&mut self, kernel: &Kernel, body: &mut [Statement]) {
        for statement in body {
            let read = own_reads(statement);
            read.iter().for_each(|&variable| *self.uses.entry(variable).or_default() += 1);
            let is_data = |it: &Variable| kernel.variables[it.0].is_float() || self.data.contains(it);
            if matches!(statement, Statement::Load { .. }) || read.iter().any(is_data) {
                self.data.extend(statement.defined());
            }
            statement.bodies_mut().into_iter().for_each(|inner| self.learn(kernel, inner));
            match *statement {
                Statement::Declare(variable, _) => _ = self.changing.insert(variable),
                Statement::Define(variable, Expression::Apply(Op::Not, ref operands)) => {
                    if let Operand::Variable(opposite) = operands[0] {
                        self.opposites.insert(variable, opposite);
                    }
                }
                _ => {}
            }
        }
    }

    fn side(&self, condition: Operand, holds: bool) -> Option<Side> {
        let Operand::Variable(variable) = condition else { return None };
        match self.opposites.get(&variable) {
            Some(&opposite) => self.side(Operand::Variable(opposite), !holds),
            None => (self.data.contains(&variable) && !self.changing.contains(&variable)).then_some((variable, holds)),
        }
    }

    /// For each statement of `body`, the sides on which alone it is needed, the outermost first.
    fn sides(&self, body: &mut [Statement]) -> Vec<Vec<Side>> {
        let (mut needs, mut all) = (HashMap::<Operand, Vec<Side>>::new(), Vec::new());
        for statement in body.iter_mut().rev() {
            let read = read_by(statement);
            let (own, uses) = match *statement {
                Statement::Define(defined, Expression::Apply(op, ref operands))
                    if !read.iter().any(|it| self.changing.contains(it)) =>
                {
                    let side = |position: usize| {
                        self.side(operands[0], position == 1).filter(|_| op == Op::Select && position > 0)
                    };
                    let uses = operands.iter().enumerate().map(|(position, &operand)| (operand, side(position)));
                    (needs.remove(&Operand::Variable(defined)).unwrap_or_default(), Vec::from_iter(uses))
                }
                _ => (Vec::new(), read.into_iter().map(|variable| (Operand::Variable(variable), None)).collect()),
            };
            for (operand, side) in uses {
                let sides = Vec::from_iter(own.iter().copied().chain(side.filter(|side| !own.contains(side))));
                needs.entry(operand).and_modify(|known| known.retain(|it| sides.contains(it))).or_insert(sides);
            }
            all.push(own);
        }
        all.reverse();
        all
    }
}

/// Writes a body anew. What may be skipped waits until something else needs it.
struct Writer<'a> {
    kernel: &'a mut Kernel,
    facts: &'a Facts,
    written: Vec<Statement>,
    /// None of these groups reads what another defines.
    waiting: HashMap<Side, Vec<Statement>>,
    sides: HashMap<Variable, Side>,
    /// The variables of the body that are still to be written.
    missing: HashSet<Variable>,
}

impl Kernel {
    pub(crate) fn branch_around_dear_work(&mut self) {
        let (mut body, mut facts) = (std::mem::take(&mut self.body), Facts::default());
        facts.learn(self, &mut body);
        self.branch_in(&mut body, &facts);
        self.body = body;
    }

    fn instructions(&self, statement: &Statement) -> u64 {
        let Statement::Define(_, Expression::Apply(op, operands)) = statement else { return 0 };
        instructions(*op, self.type_of(operands[operands.len() - 1]))
    }

    fn branch_in(&mut self, body: &mut Vec<Statement>, facts: &Facts) {
        let (sides, mut skipped) = (facts.sides(body), HashMap::<Side, u64>::new());
        for (statement, sides) in body.iter().zip(&sides) {
            sides.iter().for_each(|&side| *skipped.entry(side).or_default() += self.instructions(statement));
        }
        let (missing, (written, waiting, homes)) =
            (body.iter().flat_map(Statement::defined).collect(), Default::default());
        let mut writer = Writer { kernel: self, facts, written, waiting, sides: homes, missing };
        for (mut statement, sides) in std::mem::take(body).into_iter().zip(sides) {
            let side = sides.into_iter().find(|side| skipped[side] >= LEAST_SKIPPED);
            read_by(&mut statement).into_iter().for_each(|variable| writer.supply(variable, side));
            statement.bodies_mut().into_iter().for_each(|inner| writer.kernel.branch_in(inner, facts));
            match side {
                Some(side) => {
                    writer.sides.extend(statement.defined().into_iter().map(|variable| (variable, side)));
                    writer.waiting.entry(side).or_default().push(statement);
                }
                None => writer.write(statement),
            }
        }
        *body = writer.written;
    }
}

impl Writer<'_> {
    fn write(&mut self, statement: Statement) {
        statement.defined().iter().for_each(|variable| _ = self.missing.remove(variable));
        self.written.push(statement);
    }

    /// Writes the group that `variable` waits in, unless that is the `user`'s own.
    fn supply(&mut self, variable: Variable, user: Option<Side>) {
        let Some(&side @ (condition, holds)) = self.sides.get(&variable).filter(|&&side| Some(side) != user) else {
            return;
        };
        let mut group = self.waiting.remove(&side).unwrap_or_default();
        group.iter().flat_map(Statement::defined).for_each(|variable| _ = self.sides.remove(&variable));
        self.supply(condition, None);
        let skipped: u64 = group.iter().map(|statement| self.kernel.instructions(statement)).sum();
        if skipped < LEAST_SKIPPED || self.missing.contains(&condition) {
            return group.into_iter().for_each(|statement| self.write(statement));
        }
        let (mut inner_uses, mut inner) = (HashMap::<Variable, usize>::new(), Vec::new());
        group.iter_mut().flat_map(read_by).for_each(|variable| *inner_uses.entry(variable).or_default() += 1);
        for statement in group {
            let Statement::Define(variable, expression) = statement else { unreachable!("only those wait") };
            let ty = self.kernel.variables[variable.0];
            self.missing.remove(&variable);
            if self.facts.uses.get(&variable) == inner_uses.get(&variable) {
                inner.push(Statement::Define(variable, expression));
            } else {
                self.written.push(Statement::Declare(variable, Operand::Constant(ty.of(0))));
                let value = self.kernel.define(&mut inner, ty, expression);
                inner.push(Statement::Assign(variable, value));
            }
        }
        let (then, otherwise) = if holds { (inner, Vec::new()) } else { (Vec::new(), inner) };
        self.written.push(Statement::If { condition: Operand::Variable(condition), then, otherwise });
    }
}

/// About how many instructions `op` takes on numbers of type `ty`.
pub(crate) fn instructions(op: Op, ty: Type) -> u64 {
    let operations = match op {
        Op::Group | Op::Neg | Op::Abs => 0,
        Op::Call(function) => function.definition(ty).usual_operations().len(),
        Op::Div | Op::Sqrt | Op::Rem | Op::RemEuclid => 10,
        _ => 1,
    };
    (operations * ty.size().div_ceil(4)) as u64
}
