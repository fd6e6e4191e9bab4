//! Tiled kernels divide and take roots by multiplying, and still give the bits of IEEE arithmetic.

use super::pieces::marching;
use stencil_runtime::testing::force_plan;
use stencil_runtime::testing::plan::{Homes, Mapping, Plan, Strategy, Stream, Timing};
use stencil_runtime::{Device, Grid, Real, Result, stencil};
use stencil_tests::{float_bits, on_every_device};

stencil! {
    fn divide<T: Real>(quotients: &mut Grid<[T; 4], 2>, x: &Grid<T, 2>, divisor: T) -> Result<()> {
        forall (i, j) in x { quotients = [x / divisor, x / 3.0, x / -0.1 / divisor, x / 8.0]; }
        Ok(())
    }

    /// Each is on its own, since one doubtful result has those beside it done again too.
    fn divide_and_take_roots<T: Real>(quotients: &mut Grid<T, 2>, roots: &mut Grid<T, 2>, x: &Grid<T, 2>, y: &Grid<T, 2>) -> Result<()> {
        forall (i, j) in x { quotients = x / y; }
        forall (i, j) in roots { roots = x.sqrt(); }
        Ok(())
    }
}

/// Each stage in a streaming kernel, and each in a marching one.
pub fn tiled_plans() -> [Plan; 2] {
    let (timing, homes) = (Timing::Prompt, Homes::USUAL);
    let stream = Stream {
        walk: Some(0),
        cells: 2,
        rows: 1,
        warps: 1,
        resident: 1,
        ahead: 2,
        unroll: 1,
        chunk: 64,
        timing,
        homes,
    };
    [Mapping::Stream(stream), Mapping::March(marching(Strategy::ReadOnly))].map(|mapping| {
        let mut plan = Plan::uniform(1, mapping);
        plan.parts[0].stages = 1;
        plan
    })
}

/// A row has numbers of one magnitude, so that it is doubtful as a whole or not at all.
fn rows<T: Real>(device: &Device, numbers: &[T], spread: f64) -> Result<Grid<T, 2>> {
    Grid::from_fn(device, [numbers.len(), 8], |[i, j]| numbers[i] / T::of(1.0 + spread * (j % 7) as f64))
}

fn results<T: Real>(device: &Device, magnitudes: &[T]) -> Result<Vec<Vec<u64>>> {
    let numbers: Vec<T> = magnitudes.iter().flat_map(|&number| [number, -number]).collect();
    let x = rows(device, &numbers, 0.37)?;
    let mut by_host = Grid::zeros(device, x.shape())?;
    let (mut quotients, mut roots) = (Grid::zeros(device, x.shape())?, Grid::zeros(device, x.shape())?);
    let mut results = Vec::new();
    for &divisor in &numbers {
        divide(&mut by_host, &x, divisor)?;
        divide_and_take_roots(&mut quotients, &mut roots, &x, &rows(device, &vec![divisor; numbers.len()], 0.11)?)?;
        let grids = [by_host.to_vec()?.into_flattened(), quotients.to_vec()?, roots.to_vec()?];
        results.extend(grids.map(|cells| cells.into_iter().map(float_bits).collect()));
    }
    Ok(results)
}

#[test]
fn they_are_exact_at_the_ends_of_the_range() -> Result<()> {
    macro_rules! ends {
        ($float:ident) => {{
            let (least, step) = ($float::MIN_POSITIVE, $float::EPSILON);
            let small = [0.0, least * step, least / 3.0, least, 3.3 * least / step, 77.0 * least / step, least.sqrt()];
            [small, [0.7, 2.0 - step, 37.0, 0.3 / least, $float::MAX, $float::INFINITY, $float::NAN]].concat()
        }};
    }
    let all = |device: &Device| Ok([results(device, &ends!(f32))?, results(device, &ends!(f64))?].concat());
    let wanted: Vec<Vec<u64>> = Device::open("reference").and_then(|interpreter| all(&interpreter))?;
    on_every_device(|device| {
        for plan in tiled_plans() {
            force_plan(device, Some(plan));
            all(device)?.iter().zip(&wanted).for_each(|(got, wanted)| assert_eq!(got, wanted));
        }
        Ok(())
    });
    Ok(())
}
