//! Each construct of the language, against plain Rust or known values, on every device.

mod arithmetic;
mod bodies;
mod boundaries;
mod branches;
mod cells;
mod checks;
mod conditional;
mod differences;
mod generics;
mod guards;
mod host_code;
mod let_rules;
mod names;
mod obstacles;
mod reductions;
mod regions;
mod scattered;
mod shared;
mod strict;
mod subscripts;
mod time_loops;
mod widths;

use stencil_runtime::{Device, Element, Grid, Result};

/// A grid of one axis.
pub fn line<T: Element>(device: &Device, cells: &[T]) -> Result<Grid<T, 1>> {
    Grid::from_vec(device, [cells.len()], cells.to_vec())
}

/// A grid whose cells spell their indices in decimal: `[1, 2, 3]` holds 123.
pub fn spelled<const RANK: usize>(device: &Device, shape: [usize; RANK]) -> Result<Grid<i32, RANK>> {
    Grid::from_fn(device, shape, |index| index.iter().fold(0, |number, &digit| 10 * number + digit as i32))
}

/// The message of a call that must fail.
#[track_caller]
pub fn refusal(outcome: Result<()>) -> String {
    outcome.expect_err("the call should be refused").to_string()
}
