//! The parallelism that is found, as the report tells it.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use stencil_runtime::testing::kernel::Dialect;
use stencil_runtime::testing::sweep::{Steering, SweepPlan};
use stencil_runtime::testing::{emulator, steer_sweeps};
use stencil_runtime::{Device, Grid, Result, SegmentReport, stencil};

stencil! {
    #[kernels(SMOOTH)]
    fn smooth(#[boundary(periodic)] u: &mut Grid<i32, 2>, w: &Grid<i32, 2>, border: usize, steps: usize) -> Result<()> {
        for _ in 0..steps {
            sweep (i, j) in u.interior(border) { u = w + u[i - 1, j + 1] + u[i, j - 1] + 3 * u[i + 1, j + 1]; }
        }
        Ok(())
    }

    fn down_and_across(#[boundary(clamp)] u: &mut Grid<i32, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            sweep (i, j) in u { u += u[i - 1, j]; }
            sweep (i, j) in u { u += u[i, j - 1]; }
        }
        Ok(())
    }
}

fn smoothed(device: &Device, shape: [usize; 2], border: usize, steps: usize) -> Result<(Vec<i32>, SegmentReport)> {
    let [mut u, w] = [7, 3].map(|factor| Grid::from_fn(device, shape, |[i, j]| (factor * i + j * j) as i32).unwrap());
    smooth(&mut u, &w, border, steps)?;
    Ok((u.to_vec()?, device.last_report().unwrap()))
}

fn force(device: &Device, steps: u32, [rows, columns]: [u32; 2], shared_bytes: u32) {
    let plan = SweepPlan { steps, tile: [rows, columns, 1, 1], threads: 32, shared_bytes };
    steer_sweeps(device, Steering { plan: Some(plan), ..Steering::default() });
}

fn tiling_devices() -> [Device; 2] {
    ["cpu", "emulator"].map(|name| Device::open(name).unwrap())
}

#[test]
fn dependences_along_one_axis_give_columns() -> Result<()> {
    for device in tiling_devices() {
        down_and_across(&mut Grid::zeros(&device, [5, 6])?, 2)?;
        let report = device.last_report().unwrap();
        assert!(
            ["axis 0", "axis 1"].iter().all(|axis| report.plan().contains(&format!("columns along {axis}"))),
            "{report}"
        );
        assert!(report.obstacle().is_some_and(|obstacle| obstacle.reason.contains("columns")), "{report}");
    }
    Ok(())
}

#[test]
fn the_time_loop_is_skewed_into_the_tiles() -> Result<()> {
    for device in tiling_devices() {
        force(&device, 2, [4, 4], u32::MAX);
        // More steps than one schedule spans.
        let (cells, report) = smoothed(&device, [7, 8], 1, 67)?;
        assert_eq!(cells, smoothed(&Device::open("reference")?, [7, 8], 1, 67)?.0);
        assert!(report.plan().contains("wavefronts steps=2 tile=4x4") && report.obstacle().is_none(), "{report}");
    }
    Ok(())
}

#[test]
fn a_periodic_edge_that_defeats_tiling_is_reported() -> Result<()> {
    for device in tiling_devices() {
        let (cells, report) = smoothed(&device, [4, 40], 0, 2)?;
        assert_eq!(cells, smoothed(&Device::open("reference")?, [4, 40], 0, 2)?.0);
        assert!(report.plan().contains("slow: `u` is read diagonally across a periodic edge"), "{report}");
        assert!(report.obstacle().is_some_and(|obstacle| obstacle.reason.contains("periodic")), "{report}");
    }
    Ok(())
}

#[test]
fn arrays_are_admitted_to_shared_memory_while_they_fit() -> Result<()> {
    let (device, wanted) = (Device::open("emulator")?, smoothed(&Device::open("reference")?, [20, 20], 1, 1)?.0);
    // The box of a tile has 10 rows of 17 cells.
    for (room, admitted) in [(600, 0), (1000, 1), (1500, 2)] {
        force(&device, 1, [8, 8], room);
        let (cells, report) = smoothed(&device, [20, 20], 1, 1)?;
        assert!(cells == wanted && report.plan().contains(&format!("shared={admitted}/2 arrays")), "{report}");
    }
    Ok(())
}

#[test]
fn a_call_reuses_only_the_schedules_that_hold_for_it() -> Result<()> {
    let (device, interpreter) = (Device::open("emulator")?, Device::open("reference")?);
    for (shape, border, steps) in
        [([9, 9], 1, 2), ([9, 9], 1, 2), ([9, 9], 2, 2), ([9, 9], 0, 2), ([9, 9], 1, 3), ([7, 40], 1, 3)]
    {
        assert_eq!(smoothed(&device, shape, border, steps)?.0, smoothed(&interpreter, shape, border, steps)?.0);
    }
    Ok(())
}

#[test]
fn the_tiles_of_a_wavefront_share_the_threads() -> Result<()> {
    let (device, shape) = (Device::open("cpu")?, [150, 140]);
    force(&device, 2, [16, 32], 0);
    assert_eq!(smoothed(&device, shape, 1, 3)?.0, smoothed(&Device::open("reference")?, shape, 1, 3)?.0);
    Ok(())
}

#[test]
fn a_search_over_a_hundred_tile_sizes_compiles_once() -> Result<()> {
    let compilations = Arc::new(AtomicUsize::new(0));
    let counter = compilations.clone();
    let device = emulator(Dialect::Cuda, move |module| {
        assert!(SMOOTH.cuda().contains(&module.source), "it is the kernel that `cargo build` generated");
        counter.fetch_add(1, Relaxed);
    });
    let wanted = smoothed(&Device::open("reference")?, [12, 12], 1, 2)?.0;
    for tile in (1..=10).flat_map(|rows| (1..=10).map(move |columns| [rows, columns])) {
        force(&device, 2, tile, u32::MAX);
        let (cells, report) = smoothed(&device, [12, 12], 1, 2)?;
        assert!(cells == wanted && report.plan().contains(&format!("tile={}x{} ", tile[0], tile[1])), "{report}");
    }
    assert_eq!(compilations.load(Relaxed), 1);
    Ok(())
}
