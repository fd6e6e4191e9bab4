//! Carries out the operations of a program that flushes subnormal numbers.
//!
//! NVIDIA has instructions for the sums and products of `f32`s. All else is made of plain operations:
//!
//! ```text
//! x = load; y = x + 1.0   ->   x = load; taken = |x| < least ? 0 : x;  y = taken + 1.0, flushed likewise
//! ```
//!
//! Only what comes from memory or from a reduction can be subnormal, so other operands are taken as they are.

use super::guesses::Appender;
use super::{Expression, Kernel, Operand, Statement, Target, Variable};
use std::collections::{HashMap, HashSet};
use stencil_ir::flush::{self, Underflow};
use stencil_ir::{Arithmetic, Op, Subnormals, Type, substitute};

impl Kernel {
    /// Makes a kernel that flushes one whose plain operations have the same results.
    pub(crate) fn flush(&mut self, target: Target) {
        if std::mem::take(&mut self.subnormals) == Subnormals::Keep {
            return;
        }
        self.subroutines.iter_mut().for_each(|subroutine| subroutine.code.flush(target));
        let loaded = self.loaded_floats();
        let is_native = |ty: Type| ty == Type::F32 && target.dialect.has_flushing_instructions();
        // What an operation takes for each of those; and for a change of sign, what an instruction can take.
        let (mut taken, mut unflushed) = (HashMap::new(), HashMap::new());
        let looked_up = |table: &HashMap<Operand, Operand>, operands: &[Operand]| {
            Vec::from_iter(operands.iter().map(|operand| *table.get(operand).unwrap_or(operand)))
        };
        self.rewrite(|kernel, mut statement, out| {
            for operand in statement.operands_mut() {
                if let Operand::Constant(value) = operand {
                    *value = Subnormals::Flush.admit(*value);
                }
            }
            let code = &mut Appender { kernel, body: out };
            if let &Statement::Define(variable, Expression::Keeping(op, ref operands)) = &statement {
                let is_lacking = target.capabilities.underflow(code.type_of(operands[0])) == Underflow::Unreliable;
                let result = match is_lacking.then(|| substitute::keeping_subnormals(op)).flatten() {
                    Some(routine) => routine.run(code, operands)[0],
                    None => code.apply(op, operands),
                };
                return code.name(variable, result);
            }
            let Some((variable, op, operands)) = code.kernel.affected(&statement) else {
                let defined = statement.defined();
                code.body.push(statement);
                for x in defined.into_iter().filter(|variable| loaded.contains(variable)).map(Operand::Variable) {
                    let ty = code.type_of(x);
                    let times_one = Expression::Flushing(Op::Mul, vec![x, Operand::Constant(ty.of(1))]);
                    let flushed = if is_native(ty) {
                        code.kernel.define(code.body, ty, times_one)
                    } else {
                        flush::operand(code, x)
                    };
                    taken.insert(x, flushed);
                }
                return;
            };
            let (ty, given) = (code.type_of(operands[0]), looked_up(&unflushed, operands));
            if is_native(ty) && matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Fma) {
                return code.body.push(Statement::Define(variable, Expression::Flushing(op, given)));
            }
            if is_native(ty) && matches!(op, Op::Neg | Op::Abs) {
                unflushed.insert(Operand::Variable(variable), code.apply(op, &given));
            }
            let underflow = target.capabilities.underflow(ty);
            let one = Operand::Constant(ty.of(1));
            let result = match (op, &looked_up(&taken, operands)[..]) {
                (Op::Mul, &([x, factor] | [factor, x])) if factor == one => x,
                // The instruction that flushes an operand drops the sign of a NaN.
                (Op::Copysign, &[size, _]) if is_native(ty) => code.apply(op, &[size, given[1]]),
                (_, taken) => flush::result(code, underflow, op, taken),
            };
            code.name(variable, result);
        });
    }

    /// The variable, the operation and the operands, if `statement` is one that flushing may change.
    fn affected<'s>(&self, statement: &'s Statement) -> Option<(Variable, Op, &'s [Operand])> {
        let Statement::Define(variable, Expression::Apply(op, operands)) = statement else { return None };
        Subnormals::Flush.affects(*op, self.type_of(operands[0])).then_some((*variable, *op, operands))
    }

    /// The floats that may be copies of cells, or of totals.
    fn loaded_floats(&mut self) -> HashSet<Variable> {
        let (mut open, mut copies) = (Vec::<Variable>::new(), HashMap::<Operand, Vec<Variable>>::new());
        self.rewrite(|_, statement, out| {
            let mut copied = |from: Operand, to: Variable| copies.entry(from).or_default().push(to);
            match &statement {
                Statement::Define(to, Expression::Apply(Op::Group | Op::Select, operands)) => {
                    operands.iter().for_each(|&from| copied(from, *to));
                }
                &(Statement::Declare(to, from) | Statement::Assign(to, from)) => copied(from, to),
                Statement::Shuffle(shifts) => shifts.iter().for_each(|shift| copied(shift.value, shift.into)),
                Statement::Load { into, .. } => open.extend(into),
                Statement::Define(total, Expression::Keeping(..)) => open.push(*total),
                _ => {}
            }
            out.push(statement);
        });
        let mut loaded = HashSet::new();
        while let Some(variable) = open.pop() {
            if self.variables[variable.0].is_float() && loaded.insert(variable) {
                open.extend(copies.get(&Operand::Variable(variable)).into_iter().flatten());
            }
        }
        loaded
    }
}
