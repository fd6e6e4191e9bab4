//! Corners of tiled kernels that random programs seldom reach.

use super::pieces::marching;
use stencil_runtime::testing::kernel::Dialect;
use stencil_runtime::testing::plan::{Mapping, March, Plain, Plan, Strategy};
use stencil_runtime::testing::{emulator, force_plan, limits};
use stencil_runtime::{Device, Grid, Report, Result, stencil};
use stencil_tests::on_every_device;

stencil! {
    fn pull_from_one_side(u: &mut Grid<f32, 2>, v: &mut Grid<f32, 2>) -> Result<()> {
        let [n, m] = u.shape();
        forall (i, j) in (2..n - 2, 1..m - 1) {
            (u, v) = (0.7 * u[i - 1, j] + 0.3 * v[i + 1, j], 0.7 * v[i + 2, j] + 0.3 * u[i - 2, j] * u[i - 1, j]);
        }
        Ok(())
    }

    fn restrict_and_prolong(fine: &mut Grid<f32, 2>, coarse: &mut Grid<f32, 2>, #[boundary(clamp)] other: &Grid<f32, 2>) -> Result<()> {
        forall (i, j) in coarse.interior(1) {
            coarse = fine[2 * i - 1, 2 * j + 1] + fine[2 * i + 1, 2 * j - 1] * other[3 * i, 2 * j];
        }
        forall (i, j) in fine.interior(1) { fine += coarse[i / 2, (j + 1) / 2] - coarse[(i + 1) / 2, j / 2]; }
        Ok(())
    }

    fn roughness(#[boundary(clamp)] u: &Grid<f64, 3>, v: &Grid<f32, 3>) -> Result<(f64, f32)> {
        let (mut sum, mut most): (f64, f32) = (0.0, -1.0);
        forall (i, j, k) in u.interior(1) {
            sum += (u[i - 2, j, k] - u[i, j + 1, k + 2]) * u;
            most = most.max(v[i + 1, j, k - 1] - v);
        }
        Ok((sum, most))
    }

    fn weigh(v: &mut Grid<f64, 1>, #[boundary(periodic)] u: &Grid<f64, 1>, w: [f64; 130]) -> Result<()> {
        forall i in v {
            let mut sum = 0.0;
            for d in 0..130 { sum += w[d] * u[i + d / 8] * (d as f64 + u); }
            v = sum;
        }
        Ok(())
    }
}

/// A thread's cells beside the region keep their values, though its queue ends before their row.
#[test]
fn a_grid_that_is_read_only_in_other_rows() {
    let pulled = |device: &Device| -> Result<[Vec<f32>; 2]> {
        let grid = |n: usize| Grid::from_fn(device, [11, 8], |[i, j]| (1 + n * i + j * j) as f32);
        let (mut u, mut v) = (grid(2)?, grid(5)?);
        pull_from_one_side(&mut u, &mut v)?;
        Ok([u.to_vec()?, v.to_vec()?])
    };
    on_every_device(|device| {
        for (strategy, prefetch) in [(Strategy::Queue, true), (Strategy::Queue, false), (Strategy::PlaneAndQueue, true)]
        {
            force_plan(device, Some(Plan::uniform(1, Mapping::March(March { prefetch, ..marching(strategy) }))));
            assert_eq!(pulled(device)?, pulled(&Device::open("reference")?)?, "{strategy:?}");
        }
        Ok(())
    });
}

#[test]
fn numbers_past_the_limit_of_parameters_come_from_a_table() -> Result<()> {
    let weighed = |device: &Device| {
        let (mut v, u) = (Grid::zeros(device, [40])?, Grid::from_fn(device, [40], |[i]| 0.1 * i as f64)?);
        weigh(&mut v, &u, std::array::from_fn(|d| 1.0 / (1 + d) as f64)).and_then(|()| v.to_vec())
    };
    let device = emulator(Dialect::OpenCl, |module| {
        assert!(module.entries[0].parameters.len() < 128);
    });
    for plan in [Plan::baseline(), Plan::uniform(1, Mapping::March(marching(Strategy::Planes)))] {
        force_plan(&device, Some(plan));
        assert_eq!(weighed(&device)?, weighed(&Device::open("reference")?)?);
    }
    Ok(())
}

/// Scaled reads are not kept inside their grid where the shapes show them to be, but only the region's cells may count.
#[test]
fn a_thread_with_cells_beside_the_region_gathers_inside_the_grid() {
    let cycled = |device: &Device| -> Result<Vec<f32>> {
        let grid = |shape| Grid::from_fn(device, shape, |[i, j]| (1 + 3 * i + j * j) as f32);
        let (mut fine, mut coarse) = (grid([13, 17])?, grid([7, 9])?);
        restrict_and_prolong(&mut fine, &mut coarse, &grid([13, 17])?).and_then(|()| fine.to_vec())
    };
    let looping = marching(Strategy::ReadOnly);
    let mappings = [March { unroll: 8, ..looping.clone() }, looping].map(Mapping::March);
    on_every_device(|device| {
        for mapping in mappings.iter().cloned().chain([Mapping::Plain(Plain { block: [4, 2] })]) {
            force_plan(device, Some(Plan::uniform(1, mapping.clone())));
            assert_eq!(cycled(device)?, cycled(&Device::open("reference")?)?, "{mapping:?}");
        }
        Ok(())
    });
}

/// With no grid that is assigned to, the tiles cover one that is read.
#[test]
fn a_stage_that_only_reduces_marches() {
    let measured = |device: &Device| {
        let u = Grid::from_fn(device, [7, 6, 18], |[i, j, k]| 0.1 * (i * j + k * k) as f64)?;
        roughness(&u, &Grid::from_fn(device, [7, 6, 18], |[i, j, k]| (i * i + j * k) as f32)?)
    };
    let at_once = March { unroll: 8, ..marching(Strategy::ReadOnly) };
    on_every_device(|device| {
        for march in [at_once.clone(), marching(Strategy::PlaneAndQueue)] {
            force_plan(device, Some(Plan::uniform(1, Mapping::March(march))));
            let (totals, report) = Report::of(|| measured(device));
            assert_eq!(totals?, measured(&Device::open("reference")?)?);
            assert_eq!(report.to_string().contains("marching"), limits(device).is_some(), "{report}");
        }
        Ok(())
    });
}
