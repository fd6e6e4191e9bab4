//! Makes a kernel do nothing once its program has stopped; see [`Graph::stop`](stencil_ir::Graph::stop).
//!
//! `x = load; store` becomes `s = stop[0]; x = load; if s == 0 { store }`. The first loads do not wait for the stop.

use super::builder::{Lowered, parameter};
use crate::gpu::kernel::{Address, Expression, Memory, Operand, Statement};
use stencil_ir::{GridId, Op, Type, Value};

/// Whether it changes no buffer, and is soon done. Compilers move loads into a branch unless a barrier is between.
fn is_harmless(statement: &mut Statement) -> bool {
    match statement {
        Statement::Define(..) | Statement::Declare(..) | Statement::Load { .. } | Statement::Barrier(_) => true,
        Statement::Store { to, .. } => matches!(to.memory, Memory::Shared(_)),
        Statement::If { .. } => statement.bodies_mut().into_iter().flatten().all(is_harmless),
        _ => false,
    }
}

impl Lowered {
    pub fn unless_stopped(mut self, stop: Option<GridId>) -> Lowered {
        let Some(stop) = stop else { return self };
        let (kernel, kind) = (&mut self.kernel, super::scalars::argument(stop));
        let memory = Memory::Global(parameter(kernel, &mut self.arguments, kind, Type::I64));
        let (cell, goes_on) = (kernel.variable(Type::I64), kernel.variable(Type::Bool));
        let from = Address { memory, index: 0.into(), offset: 0 };
        kernel.body.insert(0, Statement::Load { into: vec![cell], from, when: true.into() });

        let first_effect = kernel.body.iter_mut().position(|statement| !is_harmless(statement));
        let then = kernel.body.split_off(first_effect.unwrap_or(kernel.body.len()));
        let is_zero = Expression::Apply(Op::Eq, vec![Operand::Variable(cell), Operand::Constant(Value::I64(0))]);
        let guard = Statement::If { condition: Operand::Variable(goes_on), then, otherwise: Vec::new() };
        kernel.body.extend([Statement::Define(goes_on, is_zero), guard]);
        self
    }
}
