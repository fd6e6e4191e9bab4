//! Corners of tiled kernels that random programs seldom reach.

use super::pieces::marching;
use stencil_runtime::testing::force_plan;
use stencil_runtime::testing::plan::{Homes, Mapping, March, Plan, Strategy, Stream, Timing};
use stencil_runtime::{Device, Grid, Real, Result, stencil};
use stencil_tests::on_every_device;

stencil! {
    fn pull_from_one_side(u: &mut Grid<f32, 2>, v: &mut Grid<f32, 2>) -> Result<()> {
        let [n, m] = u.shape();
        forall (i, j) in (2..n - 2, 1..m - 1) {
            (u, v) = (0.7 * u[i - 1, j] + 0.3 * v[i + 1, j], 0.7 * v[i + 2, j] + 0.3 * u[i - 2, j] * u[i - 1, j]);
        }
        Ok(())
    }

    fn divide<T: Real>(quotients: &mut Grid<[T; 4], 2>, x: &Grid<T, 2>, divisor: T) -> Result<()> {
        forall (i, j) in x { quotients = [x / divisor, x / 3.0, x / -0.1 / divisor, x / 8.0]; }
        Ok(())
    }
}

/// An item's cells beside the region keep their values, though its queue ends before their row.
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

fn assert_divides_exactly<T: Real>(device: &Device, magnitudes: &[T]) -> Result<()> {
    let numbers: Vec<T> = magnitudes.iter().flat_map(|&number| [number, -number]).collect();
    // Each row has one magnitude, so that a doubtful quotient does not have the others divided too.
    let x = Grid::from_fn(device, [numbers.len(), 8], |[i, j]| numbers[i] / T::of(1.0 + 0.37 * (j % 7) as f64))?;
    let mut quotients = Grid::zeros(device, x.shape())?;
    let bits = |grid: &Grid<[T; 4], 2>| -> Result<Vec<u64>> {
        let cells = grid.to_vec()?.into_iter().flatten().map(T::into);
        Ok(cells.map(|number: f64| if number.is_nan() { u64::MAX } else { number.to_bits() }).collect())
    };
    let interpreter = Device::open("reference")?;
    let (same_x, mut wanted) =
        (Grid::from_vec(&interpreter, x.shape(), x.to_vec()?)?, Grid::zeros(&interpreter, x.shape())?);
    for &divisor in &numbers {
        divide(&mut quotients, &x, divisor)?;
        divide(&mut wanted, &same_x, divisor)?;
        assert_eq!(bits(&quotients)?, bits(&wanted)?, "by {divisor:e}");
    }
    Ok(())
}

#[test]
fn division_by_a_host_value_or_a_constant_is_exact_at_the_ends_of_the_range() {
    let (timing, homes) = (Timing::Prompt, Homes::USUAL);
    let stream = Stream { cells: 2, rows: 1, warps: 1, resident: 1, ahead: 2, unroll: 1, chunk: 64, timing, homes };
    macro_rules! ends {
        ($float:ident) => {{
            let (least, step) = ($float::MIN_POSITIVE, $float::EPSILON);
            let small = [0.0, least * step, least / 3.0, least, 3.3 * least / step, 77.0 * least / step, least.sqrt()];
            [small, [0.7, 2.0 - step, 37.0, 0.3 / least, $float::MAX, $float::INFINITY, $float::NAN]].concat()
        }};
    }
    on_every_device(|device| {
        for mapping in [Mapping::Stream(stream), Mapping::March(marching(Strategy::ReadOnly))] {
            force_plan(device, Some(Plan::uniform(1, mapping)));
            assert_divides_exactly(device, &ends!(f32))?;
            assert_divides_exactly(device, &ends!(f64))?;
        }
        Ok(())
    });
}
