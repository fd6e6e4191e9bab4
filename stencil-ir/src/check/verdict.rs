//! Tells what a check on the device has found.

use super::{Mistake, Violation, outside};
use crate::graph::{Cause, Fault, Graph, GridId};

/// Whether a run of `graph` that left this `flag` passed its checks. `shape` gives that of a grid.
pub fn verdict<'a>(graph: &Graph, flag: i64, shape: impl Fn(GridId) -> &'a [usize]) -> Result<(), Violation> {
    let Some((Fault { line, cause }, indices)) = graph.fault(flag) else { return Ok(()) };
    let (mistake, problem) = match cause {
        Cause::Outside(grid, axis) => {
            let index = match indices.into_inner() {
                (i64::MIN, index) => format!("{index} or less"),
                (index, i64::MAX) => format!("{index} or more"),
                (index, _) => index.to_string(),
            };
            (Mistake::OutOfBounds, outside(&graph.grids[grid.0].name, shape(*grid), "read", index, *axis))
        }
        Cause::ZeroDivisor(text) => (Mistake::ZeroDivisor, format!("the divisor `{text}` is zero")),
        Cause::Assertion(message) => (Mistake::Assertion, message.clone()),
    };
    let message = format!("in `{}`, line {line}: {problem}; the grids may be partly updated", graph.program);
    Err(Violation { mistake, message })
}
