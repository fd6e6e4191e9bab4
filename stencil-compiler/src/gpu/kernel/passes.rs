//! Fits a kernel to a dialect, so that the printer has only to print.
//!
//! Plain OpenCL has no shuffles, so `y = shuffle(x, 1)` becomes `s[lane] = x; barrier; y = s[lane + 1]; barrier`.
//! It has no fetches, nor have older cards, and none has them for a byte or two. So `fetch(s, p); work; await`
//! becomes `v = *p; work; *s = v`.

use super::{
    Address, Coordinate, Expression, Kernel, LANES, LEAST_COPY_BYTES, LaneShift, Memory, Operand, Origin, Scope,
    Statement, Target, Variable,
};
use std::collections::BTreeMap;
use stencil_ir::{Op, Type};

impl Kernel {
    /// Removes dead code, and the operations that `target` lacks. Tells where each parameter comes from.
    pub(crate) fn fit(&mut self, target: Target) -> Vec<Origin> {
        self.flush(target);
        self.remove_dead_code();
        let mut body = std::mem::take(&mut self.body);
        self.split_fetches(&mut body, target.dialect.has_asynchronous_copies());
        self.body = body;
        if !target.dialect.has_shuffles() {
            self.shuffle_through_shared_memory();
            self.close_loops_with_barriers();
        }
        let origins = self.limit_parameters(target.max_direct_parameters());
        // Last, so that the numbers in a table are still of one type to the host.
        self.substitute(target.capabilities);
        origins
    }

    pub(crate) fn remove_dead_code(&mut self) {
        remove_unused(&mut self.body, &mut vec![false; self.variables.len()]);
    }

    pub(crate) fn variable(&mut self, ty: Type) -> Variable {
        self.variables.push(ty);
        Variable(self.variables.len() - 1)
    }

    pub(super) fn define(&mut self, out: &mut Vec<Statement>, ty: Type, expression: Expression) -> Operand {
        let variable = self.variable(ty);
        out.push(Statement::Define(variable, expression));
        Operand::Variable(variable)
    }

    /// Replaces each statement, at any depth, with what `rewrite` appends for it.
    pub(super) fn rewrite(&mut self, mut rewrite: impl FnMut(&mut Kernel, Statement, &mut Vec<Statement>)) {
        fn visit(body: &mut Vec<Statement>, rewrite: &mut dyn FnMut(Statement, &mut Vec<Statement>)) {
            for mut statement in std::mem::take(body) {
                statement.bodies_mut().into_iter().for_each(|inner| visit(inner, rewrite));
                rewrite(statement, body);
            }
        }
        let mut body = std::mem::take(&mut self.body);
        visit(&mut body, &mut |statement, out| rewrite(self, statement, out));
        self.body = body;
    }

    /// A fetch that the device cannot copy becomes a load, and a store as late as its body and the waits allow, so
    /// that the thread computes while the cells are on their way.
    fn split_fetches(&mut self, body: &mut Vec<Statement>, has_copies: bool) {
        // With the number of batches that have been closed since.
        let mut stores: Vec<(usize, Statement)> = Vec::new();
        for mut statement in std::mem::take(body) {
            statement.bodies_mut().into_iter().for_each(|inner| self.split_fetches(inner, has_copies));
            match statement {
                Statement::Fetch { from, to: to @ Address { memory: Memory::Shared(array), .. }, cells, when }
                    if !has_copies || cells * self.shared_arrays[array].0.size() < LEAST_COPY_BYTES =>
                {
                    let into: Vec<Variable> = (0..cells).map(|_| self.variable(self.shared_arrays[array].0)).collect();
                    let values = into.iter().copied().map(Operand::Variable).collect();
                    stores.push((0, Statement::Store { values, to }));
                    body.push(Statement::Load { into, from, when });
                }
                Statement::Commit => {
                    stores.iter_mut().for_each(|(age, _)| *age += 1);
                    body.extend(has_copies.then_some(statement));
                }
                Statement::Await(unfinished) => {
                    body.extend(stores.extract_if(.., |(age, _)| *age > unfinished).map(|(_, store)| store));
                    body.extend(has_copies.then_some(statement));
                }
                // A loop may wait for them.
                Statement::For { .. } => body.extend(stores.drain(..).map(|(_, store)| store).chain([statement])),
                other => body.push(other),
            }
        }
        body.extend(stores.into_iter().map(|(_, store)| store));
    }

    fn shuffle_through_shared_memory(&mut self) {
        /// The most values in transit at once, which bounds the memory taken.
        const BATCH: usize = 4;
        let Some(block) = self.block else { return };
        let threads = (block.size[0] * block.size[1]) as usize;
        let mut arrays: BTreeMap<Type, usize> = BTreeMap::new();
        self.rewrite(|kernel, statement, out| {
            let Statement::Shuffle(shifts) = statement else { return out.push(statement) };
            let mut define = |expression| kernel.define(out, Type::I32, expression);
            let [lane, warp] = [0, 1].map(|axis| define(Expression::Coordinate(Coordinate::Thread, axis)));
            let row = define(Expression::Index(Op::Mul, [warp, (LANES as i32).into()]));
            for batch in shifts.chunks(BATCH) {
                let mut loads = Vec::new();
                for (position, &LaneShift { into, value, distance }) in batch.iter().enumerate() {
                    let ty = kernel.variables[into.0];
                    let array = *arrays.entry(ty).or_insert_with(|| {
                        kernel.shared_arrays.push((ty, 0));
                        kernel.shared_arrays.len() - 1
                    });
                    let length = &mut kernel.shared_arrays[array].1;
                    *length = (*length).max((position + 1) * threads);
                    let mut define = |expression| kernel.define(out, Type::I32, expression);
                    let [to, from] = [0, distance].map(|distance| {
                        let moved = define(Expression::Index(Op::Add, [lane, distance.into()]));
                        let lane = define(Expression::Apply(Op::And, vec![moved, (LANES as i32 - 1).into()]));
                        let index = define(Expression::Index(Op::Add, [row, lane]));
                        Address { memory: Memory::Shared(array), index, offset: (position * threads) as i32 }
                    });
                    out.push(Statement::Store { values: vec![value], to });
                    loads.push(Statement::Load { into: vec![into], from, when: true.into() });
                }
                out.push(Statement::Barrier(Scope::Warp));
                out.extend(loads);
                out.push(Statement::Barrier(Scope::Warp));
            }
        });
    }

    /// In a loop with barriers, PoCL can take a branch after the last of them for every thread if it
    /// does for the first. A barrier at the end of the iteration keeps that branch apart from the loop's.
    fn close_loops_with_barriers(&mut self) {
        let is_barrier = |statement: &Statement| matches!(statement, Statement::Barrier(_));
        self.rewrite(|_, mut statement, out| {
            if let Statement::For { body, .. } = &mut statement
                && body.iter().any(is_barrier)
                && !matches!(body.last(), Some(Statement::Barrier(Scope::Block | Scope::Global)))
            {
                body.push(Statement::Barrier(Scope::Block));
            }
            out.push(statement);
        });
    }
}

/// Drops the definitions that nothing after them uses.
fn remove_unused(body: &mut Vec<Statement>, used: &mut [bool]) {
    let mut kept = Vec::new();
    for mut statement in std::mem::take(body).into_iter().rev() {
        statement.bodies_mut().into_iter().for_each(|inner| remove_unused(inner, used));
        let is_needed = match &mut statement {
            Statement::Define(variable, _) => used[variable.0],
            Statement::Load { into, .. } => into.iter().any(|variable| used[variable.0]),
            Statement::Shuffle(shifts) => {
                shifts.retain(|shift| used[shift.into.0]);
                !shifts.is_empty()
            }
            other => other.bodies_mut().is_empty() || other.bodies_mut().iter().any(|inner| !inner.is_empty()),
        };
        if is_needed {
            for operand in statement.operands_mut() {
                if let Operand::Variable(variable) = operand {
                    used[variable.0] = true;
                }
            }
            kept.push(statement);
        }
    }
    kept.reverse();
    *body = kept;
}
