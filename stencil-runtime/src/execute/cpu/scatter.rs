//! Additions to computed cells, which one thread makes in the order of the points.

use super::workspace::Workspace;
use crate::execute::host::memory::HostMemory;
use bytemuck::Pod;
use std::ops::Add;
use stencil_ir::{Layout, Type};

/// Makes the additions of `count` points to `grid`, from the stage's `values`.
///
/// # Safety
/// Nothing else uses `grid` meanwhile.
pub(super) unsafe fn add(grid: &HostMemory, layout: &Layout, count: usize, values: &[Workspace]) {
    // SAFETY: the caller reserves the grid.
    unsafe {
        match layout.ty() {
            Type::F32 => add_as::<f32>(grid, layout, count, values),
            Type::F64 => add_as::<f64>(grid, layout, count, values),
            _ => unreachable!("points are spread onto floats"),
        }
    }
}

/// # Safety
/// As for [`add`].
unsafe fn add_as<T: Pod + Add<Output = T>>(grid: &HostMemory, layout: &Layout, count: usize, values: &[Workspace]) {
    for point in 0..count {
        for addition in values.chunks(layout.shape().len() + 2) {
            let [when, cell @ .., amount] = addition else { unreachable!("an addition has these values") };
            if when.0.bytes()[point] != 0 {
                let index = cell.iter().map(|indices| indices.0.cells::<i64>(point, 1)[0] as usize);
                let position = index.enumerate().map(|(axis, index)| index * layout.stride(axis)).sum();
                // SAFETY: the caller reserves the grid.
                let cell = unsafe { &grid.cells_to_write::<T>(position, 1)[0] };
                cell.set(cell.get() + amount.0.cells::<T>(point, 1)[0]);
            }
        }
    }
}
