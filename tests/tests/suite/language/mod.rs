//! Each construct of the language, against plain Rust or known values, on every device.

mod arithmetic;
mod bodies;
mod boundaries;
mod branches;
mod cells;
mod checks;
mod complex;
mod conditional;
mod control;
mod differences;
mod fields;
mod generics;
mod guards;
mod host_code;
mod instances;
mod let_rules;
mod names;
mod obstacles;
mod random;
mod reductions;
mod regions;
mod scattered;
mod shared;
mod strict;
mod strides;
mod structs;
mod subscripts;
mod time_loops;
mod widths;

use stencil_runtime::{Device, Element, Grid, Kernels, Result};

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

/// Two spellings of a program must give the same kernels.
#[track_caller]
pub fn assert_twins(a: &Kernels, b: &Kernels) {
    let code = |kernels: &Kernels| {
        Vec::from_iter(kernels.cuda().lines().filter(|it| !it.starts_with("//")).map(str::to_owned))
    };
    let (a, b) = (code(a), code(b));
    assert_eq!(a.iter().zip(&b).find(|(a, b)| a != b), None);
    assert_eq!(a.len(), b.len());
}
