//! Grids with more cells than an `i32` can count. `tests/run` selects this module.

use stencil_optimised::{copy, count_equal, number};
use stencil_runtime::{Device, Grid, Result};
use stencil_tests::device_names;

const SIDE: usize = 1300;

/// Leaves out `reference` and `emulator`: they interpret a cell at a time, and would take hours.
#[test]
#[ignore = "needs 5 GB of memory"]
fn indices_and_counts_pass_31_bits() -> Result<()> {
    let mut names = device_names();
    names.retain(|name| !name.starts_with("reference") && name != "emulator");
    assert!(!names.is_empty(), "STENCIL_TEST_DEVICES names only interpreters");
    for name in names {
        println!("on {name}");
        let device = Device::open(&name)?;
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
