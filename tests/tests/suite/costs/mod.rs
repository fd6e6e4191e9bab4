//! What a job costs, in counted bytes, follows its cells: not the grid around them, nor the length of their rows.

pub mod regions;
pub mod rows;

use stencil_runtime::Device;

/// The interpreter takes a fresh array for every version, and counts no copy.
pub fn devices_that_plan_storage() -> impl Iterator<Item = Device> {
    stencil_tests::devices().into_iter().filter(|device| !device.name().starts_with("reference"))
}
