//! Absorbing slabs share the kernel of the stage before them, and no bit changes.

use super::{MOST_DRAWS, Trial, compiles_slowly};
use fastrand::Rng;
use stencil_runtime::testing::{force_plan, limits};
use stencil_runtime::{Device, Error, Grid, Result, stencil};
use stencil_tests::{devices, effort};

stencil! {
    type Cells = Grid<i32, 3>;

    /// The slabs overlap in the corners, and where the grid is thin.
    fn sponge(u: &mut Cells, v: &mut Cells, _memory: &mut Cells, fade: &Grid<i32, 1>, w: usize, steps: usize) -> Result<()> {
        let [l, n, m] = u.shape();
        for _ in 0..steps {
            forall (i, j, k) in u.interior(1) { v = u[i - 1, j, k] + 3 * u[i, j + 1, k - 1] - v; }
            forall (i, j, k) in (0..w, 0..n, 0..m) { v *= fade[i]; u += v; }
            forall (i, j, k) in (l - w..l, 0..n, 0..m) { v = v * fade[l - 1 - i] + i as i32; }
            forall (i, j, k) in (0..l, 0..n, m - w..m) { v -= fade[k - (m - w)] * u; }
            swap(u, v);
        }
        Ok(())
    }

    /// The two faces keep their `memory` side by side, in a grid that is `2 * w` long.
    fn packed(u: &mut Cells, v: &mut Cells, memory: &mut Cells, fade: &Grid<i32, 1>, w: usize, steps: usize) -> Result<()> {
        let [l, n, m] = u.shape();
        for _ in 0..steps {
            forall (i, j, k) in u.interior(1) { v += u[i + 1, j, k] - u[i - 1, j, k + 1]; }
            for side in 0..2 {
                let z = side * (m - 2 * w);
                forall (i, j, k) in (0..l - 1, 0..n, side * w..side * w + w) {
                    memory = fade[k] * memory + u[i + 1, j, k + z] - u[i, j, k + z];
                    v[i, j, k + z] += 5 * memory;
                }
            }
            swap(u, v);
        }
        Ok(())
    }

    /// The `memory` has the shape of the others, and its slabs may overlap.
    fn full(u: &mut Cells, v: &mut Cells, memory: &mut Cells, fade: &Grid<i32, 1>, w: usize, steps: usize) -> Result<()> {
        let [l, n, m] = u.shape();
        for t in 0..steps {
            forall (i, j, k) in v { v += 3 * u; }
            forall (i, j, k) in (0..l, 0..w, 1..m) { memory = fade[j] * memory + u[i, j, k - 1]; v += memory; }
            forall (i, j, k) in (0..l, n - w..n, t % 2..m) { memory += v; v ^= memory; }
            swap(u, v);
        }
        Ok(())
    }

    /// The second slab takes the first one's `memory` from another cell, so neither may be done in passing.
    fn entangled(u: &mut Cells, v: &mut Cells, memory: &mut Cells, _fade: &Grid<i32, 1>, w: usize, steps: usize) -> Result<()> {
        let [l, n, m] = u.shape();
        for _ in 0..steps {
            forall (i, j, k) in v { v += 3 * u; }
            for side in 0..2 {
                let z = side * (m - w);
                forall (i, j, k) in (0..l, 0..n, 0..w) {
                    memory = 7 * memory + u[i, j, k + z];
                    v[i, j, k + z] += memory;
                }
            }
            swap(u, v);
        }
        Ok(())
    }
}

type Program = fn(&mut Cells, &mut Cells, &mut Cells, &Grid<i32, 1>, usize, usize) -> Result<()>;

/// Calls under one plan have slabs of each width in turn. A step should have so many `kernels`, unless it is cut.
fn compare(program: Program, is_packed: bool, kernels: impl Fn(usize) -> bool) {
    let run = |device: &Device, trial: &Trial| {
        let (mut random, shape) = (Rng::with_seed(trial.seed), [0, 1, 2].map(|axis| trial.shape[axis]));
        let mut grid = |shape: [usize; 3]| {
            Grid::from_vec(device, shape, (0..shape.iter().product()).map(|_| random.i32(..)).collect())
        };
        let [mut u, mut v] = [grid(shape)?, grid(shape)?];
        let mut memory = grid(if is_packed { [shape[0], shape[1], 8] } else { shape })?;
        let fade = Grid::from_fn(device, [8], |[i]| 2 * i as i32 + 3)?;
        [3, 0, 4].into_iter().try_for_each(|w| program(&mut u, &mut v, &mut memory, &fade, w, trial.steps))?;
        Result::Ok([u.to_vec()?, v.to_vec()?, memory.to_vec()?])
    };
    let (interpreter, mut random) = (Device::open("reference").unwrap(), Rng::with_seed(7));
    for device in devices().iter().filter(|device| limits(device).is_some()) {
        let mut left = effort() * if compiles_slowly(device) { 1 } else { 10 };
        let mut draws = 0..MOST_DRAWS * left;
        while left > 0 {
            assert!(draws.next().is_some(), "too few plans fit");
            let mut trial = Trial::draw(&mut random, 3, compiles_slowly(device));
            // Shorter rows would be joined.
            trial.shape =
                trial.shape.iter().zip([6, 6, 17]).map(|(&cells, least)| cells.clamp(least, 8 * least)).collect();
            (trial.plan.masked, trial.steps) = (u8::MAX, trial.plan.depth as usize);
            force_plan(device, Some(trial.plan.clone()));
            let found = match run(device, &trial) {
                Err(Error::Device(message)) if message.contains("does not fit") => continue,
                found => found.unwrap(),
            };
            assert!(found == run(&interpreter, &trial).unwrap(), "{trial:?} on {}", device.name());
            let (report, is_whole) =
                (device.last_report().unwrap(), trial.plan.cuts.is_empty() && !trial.plan.is_split);
            assert!(!is_whole || kernels(report.kernels().len().div_ceil(trial.steps)), "{trial:?}\n{report}");
            left -= 1;
        }
    }
}

#[test]
fn a_sponge_takes_no_kernel() {
    compare(sponge, false, |kernels| kernels == 1);
}

#[test]
fn nor_does_a_memory_that_only_the_slabs_have() {
    compare(packed, true, |kernels| kernels == 1);
    compare(full, false, |kernels| kernels == 1);
}

#[test]
fn slabs_that_share_cells_of_one_keep_their_order() {
    compare(entangled, true, |kernels| kernels > 1);
}
