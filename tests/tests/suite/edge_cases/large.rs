//! Grids with more cells than an `i32` can count. `tests/run` selects this module.

use stencil_optimised::{copy, count_equal, number};
use stencil_runtime::testing::limits;
use stencil_runtime::{Device, Grid, Result};
use stencil_tests::devices;

const SIDE: usize = 1300;

/// Leaves out `reference` and `emulator`, which interpret a cell at a time and would take hours, and OpenCL on a CPU,
/// which takes minutes.
fn is_fast(device: &Device) -> bool {
    let interprets = device.name().starts_with("reference") || device.name() == "emulator";
    !interprets && limits(device).is_none_or(|limits| limits.is_gpu)
}

#[test]
#[ignore = "needs 5 GB of memory"]
fn indices_and_counts_pass_31_bits() -> Result<()> {
    let devices: Vec<Device> = devices().into_iter().filter(is_fast).collect();
    assert!(!devices.is_empty(), "STENCIL_TEST_DEVICES names neither `cpu` nor a GPU");
    for device in devices {
        println!("on {}", device.name());
        let (mut u, mut v) = (Grid::zeros(&device, [SIDE; 3])?, Grid::zeros(&device, [SIDE; 3])?);
        number(&mut u)?;
        copy(&mut v, &u)?;
        assert_eq!(v.get([SIDE - 1; 3])?, 11);
        // Padding moves the place where an offset passes 31 bits, so every plane is sampled.
        for flat in (0..SIDE.pow(3)).step_by(SIDE * SIDE - 7).chain([(1 << 31) - 1, 1 << 31]) {
            let cell = [flat / SIDE / SIDE, flat / SIDE % SIDE, flat % SIDE];
            assert_eq!(usize::from(v.get(cell)?), flat % 251, "at {cell:?}");
        }
        assert_eq!(count_equal(&v, &u)?, 2_197_000_000);
    }
    Ok(())
}
