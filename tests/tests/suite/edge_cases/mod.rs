//! Small inputs, each aimed at a kind of fault that stencil systems are prone to.

mod arithmetic;
mod large;
mod names;
mod order;
mod points;
mod reach;
mod reductions;
mod rounding;

use crate::language::line;
use stencil_runtime::{Element, Grid, Result};
use stencil_tests::on_every_device;

/// Runs `program` from `u` into zeros of the same length, on every device.
#[track_caller]
fn assert_maps<T: Element + PartialEq + std::fmt::Debug>(
    program: impl Fn(&mut Grid<T, 1>, &Grid<T, 1>) -> Result<()>,
    u: &[T],
    expected: &[T],
) {
    on_every_device(|device| {
        let mut v = Grid::zeros(device, [u.len()])?;
        program(&mut v, &line(device, u)?)?;
        assert_eq!(v.to_vec()?, expected);
        Ok(())
    });
}
