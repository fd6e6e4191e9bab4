//! How many buffers a program takes, and what happens when there is no room for them.

use crate::costs::devices_that_plan_storage;
use stencil_runtime::{Device, Error, Grid, Result, stencil};
use stencil_tests::devices;

stencil! {
    pub fn heat(u: &mut Grid<f64, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u.interior(1) {
                u += 0.2 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - 4.0 * u);
            }
        }
        Ok(())
    }

    fn scale_and_copy_edge(u: &mut Grid<f64, 2>) -> Result<()> {
        let [_, m] = u.shape();
        forall (i, j) in u { u *= 2.0; }
        forall j in 0..m { u[0, j] = u[1, j]; }
        Ok(())
    }

    fn raise_then_shift(u: &mut Grid<f64, 2>, v: &mut Grid<f64, 2>) -> Result<()> {
        forall (i, j) in v { v += 1.0; }
        forall (i, j) in u.interior(1) { u = u[i - 1, j]; }
        Ok(())
    }
}

const GRID_BYTES: usize = 24 * 32 * size_of::<f64>();

fn ramp(device: &Device) -> Result<Grid<f64, 2>> {
    Grid::from_fn(device, [24, 32], |[i, j]| (i * i + j) as f64)
}

#[test]
fn heat_takes_one_temporary_buffer_whatever_the_step_count() -> Result<()> {
    for device in devices_that_plan_storage() {
        let mut u = ramp(&device)?;
        for steps in [1, 2, 3, 8, 37] {
            heat(&mut u, steps)?;
            assert_eq!(device.peak_memory(), 2 * GRID_BYTES, "{steps} steps on {device:?}");
        }
    }
    Ok(())
}

#[test]
fn pointwise_and_edge_updates_take_no_temporary_buffer() -> Result<()> {
    for device in devices_that_plan_storage() {
        let mut u = ramp(&device)?;
        scale_and_copy_edge(&mut u)?;
        assert_eq!((u.get([0, 3])?, device.peak_memory()), (8.0, GRID_BYTES), "{device:?}");
    }
    Ok(())
}

#[test]
fn a_temporary_buffer_goes_with_the_last_grid_of_its_size() -> Result<()> {
    for device in devices_that_plan_storage() {
        let (mut u, v) = (ramp(&device)?, ramp(&device)?);
        heat(&mut u, 1)?;
        drop(u);
        assert_eq!(device.memory_in_use(), 2 * GRID_BYTES, "{device:?}");
        drop(v);
        assert_eq!(device.memory_in_use(), 0, "{device:?}");
    }
    Ok(())
}

#[test]
fn a_temporary_buffer_makes_room_for_a_grid_of_zeros() -> Result<()> {
    for device in devices_that_plan_storage() {
        device.set_memory_limit(2 * GRID_BYTES);
        let mut u = ramp(&device)?;
        heat(&mut u, 3)?;
        assert_eq!(Grid::<f64, 2>::zeros(&device, [24, 32])?.to_vec()?, [0.0; 24 * 32], "{device:?}");
    }
    Ok(())
}

#[test]
fn too_little_memory_is_an_error_before_the_first_write() -> Result<()> {
    for device in devices() {
        let (mut u, mut v) = (ramp(&device)?, ramp(&device)?);
        let before = u.to_vec()?;
        device.set_memory_limit(3 * GRID_BYTES - 1);
        let error = raise_then_shift(&mut u, &mut v).unwrap_err();
        assert!(matches!(error, Error::OutOfMemory(_)), "{error}");
        for part in ["`raise_then_shift`", "[24, 32]", "needs 6144 bytes", "12288 bytes in use", "a limit of 18431"] {
            assert!(error.to_string().contains(part), "{error}");
        }
        assert!(u.to_vec()? == before && v.to_vec()? == before, "{device:?}");
        assert_eq!(device.memory_in_use(), 2 * GRID_BYTES, "{device:?}");

        device.set_memory_limit(usize::MAX);
        raise_then_shift(&mut u, &mut v)?;
        assert_eq!((u.get([3, 1])?, v.get([3, 1])?), (5.0, 11.0), "{device:?}");
    }
    Ok(())
}
