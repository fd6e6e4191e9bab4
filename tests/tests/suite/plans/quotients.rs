//! Tiled kernels divide and take roots by multiplying, and still give the bits of IEEE arithmetic.

use super::pieces::marching;
use stencil_runtime::testing::kernel::{Dialect, Module};
use stencil_runtime::testing::plan::{Homes, Mapping, Plan, Strategy, Stream, Timing};
use stencil_runtime::testing::{emulator, force_plan};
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

stencil! {
    fn relax<T: Real>(#[boundary(clamp)] k: &Grid<T, 2>, u: &mut Grid<T, 2>, past: &mut Grid<T, 3>, steps: usize) -> Result<()> {
        for t in 0..steps {
            forall (i, j) in u.interior(1) {
                let flux = (u[i + 1, j] - u[i - 1, j + 1]) / k[i + 1, j];
                past[t, i, j] = flux;
                if (i + j) % 2 == 0 { u = (u + flux.abs().sqrt().min(2.0)) / 3.0 + (0.01 * k).exp(); }
            }
        }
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

#[test]
fn a_warp_that_has_doubts_in_the_interior_does_its_rows_again() {
    /// Few enough odd rows for a chunk to go back to the interior, and then too many.
    fn relaxed(device: &Device) -> Result<Vec<u64>> {
        let k = Grid::from_fn(device, [150, 140], |[i, j]| match i {
            17 | 40 | 77 | 86 | 95 | 104 | 113 | 124 if j % 30 == i % 7 => [0.0, 1e-310, -1e308][i % 3],
            _ => 1.0 + (i * 7 + j) as f64 / 999.0,
        })?;
        let mut u = Grid::from_fn(device, k.shape(), |[i, j]| ((i * i + 3 * j) % 17) as f64 / 7.0)?;
        let mut past = Grid::zeros(device, [2, 150, 140])?;
        relax(&k, &mut u, &mut past, 2)?;
        Ok(u.to_vec()?.into_iter().chain(past.to_vec()?).map(float_bits).collect())
    }
    let wanted = relaxed(&Device::open("reference").unwrap()).unwrap();
    let compare = |device: &Device| {
        for (depth, cells, unroll, ahead) in [(1, 1, 4, 4), (2, 2, 1, 3)] {
            let Mapping::Stream(stream) = tiled_plans()[0].parts[0].mapping else { unreachable!("the first streams") };
            force_plan(device, Some(Plan::uniform(depth, Mapping::Stream(Stream { cells, unroll, ahead, ..stream }))));
            assert!(relaxed(device)? == wanted, "at depth {depth} on {}", device.name());
        }
        Ok(())
    };
    on_every_device(compare);
    let votes = |module: &mut Module| assert!(module.source.contains("__any_sync"), "{}", module.source);
    compare(&emulator(Dialect::CudaBeforeAmpere, votes)).unwrap();
}
