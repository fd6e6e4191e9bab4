//! The heat equation on a small grid, against plain loops.

use std::hint::black_box;
use std::time::Instant;

use anyhow::ensure;
use stencil_runtime::{Device, Grid, Result, stencil};

stencil! {
    fn heat(u: &mut Grid<f64, 2>, alpha: f64, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u.interior(1) {
                u += alpha * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - 4.0 * u);
            }
        }
        Ok(())
    }
}

/// The seconds that the heat equation takes on a small grid.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct SmallHeat {
    /// As a `stencil!` program on the CPU.
    pub stencil_seconds: f64,
    /// As nested loops over slices of rows, which rustc vectorises.
    pub loops_seconds: f64,
}

impl SmallHeat {
    /// The medians of alternating runs of 10,000 steps on `side` x `side` cells, whose results must agree.
    pub fn measure(side: usize) -> anyhow::Result<SmallHeat> {
        const STEPS: usize = 10_000;
        const RUNS: usize = 9;
        const ALPHA: f64 = 0.2;
        ensure!(side > 2, "a grid of size {side} has no interior; it must be larger than 2");
        let (device, mut random) = (Device::open("cpu")?, fastrand::Rng::with_seed(1));
        let start: Vec<f64> = (0..side * side).map(|_| random.f64()).collect();
        let mut times = [const { Vec::new() }; 2];
        for _ in 0..RUNS {
            let (mut grid, cells) = (Grid::from_vec(&device, [side; 2], start.clone())?, start.clone());
            let clock = Instant::now();
            heat(&mut grid, ALPHA, STEPS)?;
            times[0].push(clock.elapsed().as_secs_f64());
            let clock = Instant::now();
            let cells = heat_by_loops(cells, side, black_box(ALPHA), STEPS);
            times[1].push(clock.elapsed().as_secs_f64());
            let agree = grid.to_vec()?.iter().zip(cells).all(|(got, wanted)| (got - wanted).abs() < 1e-10);
            ensure!(agree, "the program and the plain loops give different results");
        }
        let [stencil_seconds, loops_seconds] =
            times.map(|mut times| *times.select_nth_unstable_by(RUNS / 2, f64::total_cmp).1);
        Ok(SmallHeat { stencil_seconds, loops_seconds })
    }
}

fn heat_by_loops(mut u: Vec<f64>, side: usize, alpha: f64, steps: usize) -> Vec<f64> {
    let mut next = u.clone();
    for _ in 0..steps {
        for i in 1..side - 1 {
            let [above, row, below] = [i - 1, i, i + 1].map(|i| &u[i * side..][..side]);
            let new = &mut next[i * side..][..side];
            for j in 1..side - 1 {
                new[j] = row[j] + alpha * (above[j] + below[j] + row[j - 1] + row[j + 1] - 4.0 * row[j]);
            }
        }
        std::mem::swap(&mut u, &mut next);
    }
    u
}
