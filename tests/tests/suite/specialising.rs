//! Which kernels a GPU is given when nobody forces a plan.

use stencil_runtime::testing::emulator;
use stencil_runtime::testing::kernel::Dialect;
use stencil_runtime::{Device, Grid, Result, stencil};

stencil! {
    fn heat(u: &mut Grid<f64, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u.interior(1) { u += 0.2 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - 4.0 * u); }
        }
        Ok(())
    }

    fn insulated(#[boundary(clamp)] u: &mut Grid<f64, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u { u += 0.2 * laplace::<2>(u); }
        }
        Ok(())
    }

    fn transposed(u: &mut Grid<f64, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u { u = 0.5 * (u[i, j] + u[j, i]); }
        }
        Ok(())
    }

    fn wave(u: &mut Grid<f64, 2>, v: &mut Grid<f64, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u.interior(1) { v += 0.1 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - 4.0 * u); }
            forall (i, j) in u.interior(1) { u += v; }
        }
        Ok(())
    }
}

const SHAPE: [usize; 2] = [64, 64];
const BYTES: usize = 32 << 10;

/// An emulator whose kernels do nothing, so that long jobs take no time.
fn idle_gpu() -> Device {
    emulator(Dialect::Cuda, |module| module.kernels.iter_mut().for_each(|kernel| kernel.body.clear()))
}

fn plan(device: &Device) -> String {
    device.last_report().unwrap().plan().to_owned()
}

#[test]
fn a_short_job_runs_the_baseline_and_a_long_one_fuses_in_one_temporary_buffer() -> Result<()> {
    let device = idle_gpu();
    let mut u = Grid::zeros(&device, SHAPE)?;
    heat(&mut u, 3)?;
    assert!(plan(&device).starts_with("plain depth=1"), "{}", plan(&device));
    for steps in [4001, 131] {
        heat(&mut u, steps)?;
        assert!(plan(&device).starts_with("stream") && !plan(&device).contains("stream depth=1 "), "{}", plan(&device));
    }
    assert_eq!(device.peak_memory(), 2 * BYTES);
    Ok(())
}

#[test]
fn where_launches_are_slow_a_small_clamped_grid_fuses_its_steps_in_one_kernel() -> Result<()> {
    let device = emulator(Dialect::OpenCl, |module| module.kernels.iter_mut().for_each(|kernel| kernel.body.clear()));
    insulated(&mut Grid::zeros(&device, SHAPE)?, 2520)?;
    let (plan, report) = (plan(&device), device.last_report().unwrap());
    assert!(plan.starts_with("stream") && !plan.contains("boundary") && report.obstacle().is_none(), "{report}");
    Ok(())
}

#[test]
fn rows_are_loaded_far_ahead_only_with_asynchronous_copies() -> Result<()> {
    for (dialect, ahead) in [(Dialect::Cuda, "ahead=4"), (Dialect::CudaBeforeAmpere, "ahead=2")] {
        let device = emulator(dialect, |module| module.kernels.iter_mut().for_each(|kernel| kernel.body.clear()));
        heat(&mut Grid::zeros(&device, [2048; 2])?, 2520)?;
        assert!(plan(&device).contains(ahead), "{}", plan(&device));
    }
    Ok(())
}

#[test]
fn short_calls_are_specialised_once_they_add_up() -> Result<()> {
    let device = idle_gpu();
    let mut u = Grid::zeros(&device, SHAPE)?;
    let mut plans = (0..2000).map(|_| heat(&mut u, 8).map(|()| plan(&device))).collect::<Result<Vec<_>>>()?;
    assert_eq!(plans[0], plans[10]);
    plans.dedup();
    assert!(plans.len() == 2 && plans[1].starts_with("stream"), "{plans:?}");
    let report = device.last_report().unwrap();
    assert!(report.compile_time().is_zero() && report.predicted_time().is_some(), "{report}");
    assert!(report.kernels()[0].contains("bound by"), "{report}");
    Ok(())
}

#[test]
fn tiny_single_steps_are_planned_once_and_only_after_many_calls() -> Result<()> {
    let device = idle_gpu();
    let mut u = Grid::zeros(&device, [4, 4])?;
    let mut compiling = Vec::new();
    for call in 0..5000 {
        heat(&mut u, 1)?;
        compiling.extend((!device.last_report().unwrap().compile_time().is_zero()).then_some(call));
    }
    assert!(matches!(compiling[..], [0, 100..2000]), "{compiling:?}");
    Ok(())
}

#[test]
fn an_obstacle_leaves_one_step_to_a_kernel() -> Result<()> {
    let device = idle_gpu();
    transposed(&mut Grid::zeros(&device, SHAPE)?, 4000)?;
    assert!(plan(&device).contains("depth=1 ") && !plan(&device).contains("then"), "{}", plan(&device));
    Ok(())
}

#[test]
fn steps_are_not_fused_when_memory_is_short() -> Result<()> {
    let device = idle_gpu();
    let (mut u, mut v) = (Grid::zeros(&device, SHAPE)?, Grid::zeros(&device, SHAPE)?);
    wave(&mut u, &mut v, 4000)?;
    assert!(plan(&device).starts_with("stream"), "{}", plan(&device));
    device.set_memory_limit(3 * BYTES);
    wave(&mut u, &mut v, 4000)?;
    assert!(!plan(&device).starts_with("stream"), "{}", plan(&device));
    Ok(())
}
