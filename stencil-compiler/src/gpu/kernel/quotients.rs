//! Spares a kernel the branch that a device takes in each division and square root.
//!
//! ```text
//! q = a / b;   ->   q = multiply-adds on a and 1 / b;  if q is in doubt { q = a / b; }
//! ```
//!
//! The host knows the reciprocal ([`divisor`]), or the device estimates it ([`estimate`]).

use super::guesses::Appender;
use super::{Expression, Kernel, Operand, Target};
use stencil_ir::divisor::ReciprocalPart;
use stencil_ir::estimate::Estimate;
use stencil_ir::{Arithmetic, Op, divisor, estimate};

/// Given a parameter that is a divisor, adds those for its [`ReciprocalPart::ALL`] if the host can work them out.
type HostReciprocals<'a> = dyn FnMut(&mut Kernel, usize) -> Option<[Operand; 3]> + 'a;

impl Kernel {
    pub(crate) fn use_reciprocals(&mut self, target: Target, of_host: &mut HostReciprocals<'_>) {
        // The residuals may be subnormal, so they must not be flushed.
        self.flush(target);
        if !target.capabilities.has_subnormals {
            return;
        }
        let has_estimates = |code: &Appender<'_>, of: Operand| target.has_estimates(code.type_of(of));
        self.use_guesses(|op| matches!(op, Op::Div | Op::Sqrt), &mut |code, _, operands| match *operands {
            _ if !code.type_of(operands[0]).is_float() => None,
            // Compilers themselves multiply by its reciprocal.
            [_, Operand::Constant(divisor)] if divisor::is_power_of_two(divisor) => None,
            [dividend, divisor] => match reciprocals(code.kernel, divisor, of_host) {
                Some(reciprocals) => Some(divisor::quotient(code, [dividend, divisor], reciprocals)),
                None => has_estimates(code, divisor).then(|| {
                    estimate::quotient(code, [dividend, divisor], matches!(dividend, Operand::Variable(_)), estimated)
                }),
            },
            _ => has_estimates(code, operands[0]).then(|| estimate::root(code, operands[0], estimated)),
        });
    }
}

/// Those of a divisor that the host knows.
fn reciprocals(kernel: &mut Kernel, divisor: Operand, of_host: &mut HostReciprocals<'_>) -> Option<[Operand; 3]> {
    match divisor {
        Operand::Constant(value) => Some(ReciprocalPart::ALL.map(|part| Operand::Constant(part.of(value)))),
        Operand::Parameter(position) => of_host(kernel, position),
        Operand::Variable(_) => None,
    }
}

fn estimated(code: &mut Appender<'_>, estimate: Estimate, of: Operand) -> Operand {
    code.kernel.define(code.body, code.type_of(of), Expression::Estimate(estimate, of))
}
