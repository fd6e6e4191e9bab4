//! Additions to computed cells, which one thread makes in the order of the points.

use super::axis::from_bits;
use super::workspace::Workspace;
use crate::execute::host::memory::HostMemory;
use bytemuck::Pod;
use stencil_ir::{Layout, Op, Subnormals, Type, Value};

/// Makes the additions of `count` points to `grid`, from the stage's `values`.
///
/// # Safety
/// Nothing else uses `grid` meanwhile.
pub(super) unsafe fn add(
    subnormals: Subnormals,
    (grid, layout): (&HostMemory, &Layout),
    count: usize,
    values: &[Workspace],
) {
    let flushing = |terms: [Value; 2]| subnormals.evaluate(Op::Add, &terms).bits();
    // SAFETY: the caller reserves the grid.
    unsafe {
        match (layout.ty(), subnormals) {
            (Type::F32, Subnormals::Keep) => add_by(grid, layout, count, values, |[a, b]: [f32; 2]| a + b),
            (Type::F64, Subnormals::Keep) => add_by(grid, layout, count, values, |[a, b]: [f64; 2]| a + b),
            (Type::F32, _) => add_by(grid, layout, count, values, |terms| from_bits(flushing(terms.map(Value::F32)))),
            (Type::F64, _) => add_by(grid, layout, count, values, |terms| from_bits(flushing(terms.map(Value::F64)))),
            _ => unreachable!("points are spread onto floats"),
        }
    }
}

/// # Safety
/// As for [`add`].
unsafe fn add_by<T: Pod>(
    grid: &HostMemory,
    layout: &Layout,
    count: usize,
    values: &[Workspace],
    sum: impl Fn([T; 2]) -> T,
) {
    for point in 0..count {
        for addition in values.chunks(layout.shape().len() + 2) {
            let [when, cell @ .., amount] = addition else { unreachable!("an addition has these values") };
            if when.0.bytes()[point] != 0 {
                let index = cell.iter().map(|indices| indices.0.cells::<i64>(point, 1)[0] as usize);
                let position = index.enumerate().map(|(axis, index)| index * layout.stride(axis)).sum();
                // SAFETY: the caller reserves the grid.
                let cell = unsafe { &grid.cells_to_write::<T>(position, 1)[0] };
                cell.set(sum([cell.get(), amount.0.cells::<T>(point, 1)[0]]));
            }
        }
    }
}
