//! Snapshots and reductions watch the steps without keeping them from being fused.

use super::Trial;
use super::fused::{self, Draws, Fusion};
use fastrand::Rng;
use stencil_runtime::{Device, Grid, Points, Result, stencil};

stencil! {
    /// Cells outside the region of a snapshot keep their values.
    fn snapshots(#[boundary(periodic)] u: &mut Grid<f32, 2>, past: &mut Grid<f32, 3>, rates: &mut Grid<f32, 3>, steps: usize) -> Result<()> {
        for t in 0..steps {
            forall (i, j) in u { past[t, i, j] = u; }
            forall (i, j) in u.interior(2) { rates[i, steps - t, j] = laplace::<2>(u) + j as f32; }
            forall (i, j) in u { u += 0.1 * laplace::<2>(u); }
        }
        Ok(())
    }

    fn snapshots_of_a_line(u: &mut Grid<f32, 1>, past: &mut Grid<f32, 2>, weights: &Grid<f32, 2>, steps: usize) -> Result<()> {
        for t in 0..steps {
            forall i in u.interior(1) {
                u = 0.4 * (u[i - 1] + u[i + 1]);
                past[t, i] = u * weights[t, i];
            }
        }
        Ok(())
    }

    fn shots(
        #[boundary(constant(0.0), clamp, mirror)] u: &mut Grid<f32, 3>,
        past: &mut Grid<f32, 4>,
        image: &mut Grid<f32, 2>,
        sources: &Points<3>,
        steps: usize,
    ) -> Result<()> {
        for t in 0..steps {
            forall (s, z, x) in u {
                let curvature = d2::<2>(u, z) + d2::<4>(u, x);
                past[t, s, z, x] = curvature;
                u += 0.1 * curvature;
            }
            forall p in sources { u[sources[p]] += 0.5; }
            forall (s, z, x) in u { image[z, x] += u * u; }
        }
        Ok(())
    }

    /// The first has one layer for two steps, and the second is read.
    fn no_snapshots(#[boundary(clamp)] u: &mut Grid<f32, 2>, halves: &mut Grid<f32, 3>, sums: &mut Grid<f32, 3>, steps: usize) -> Result<()> {
        for t in 0..steps {
            forall (i, j) in u { u += 0.1 * laplace::<2>(u); }
            forall (i, j) in u { halves[t / 2, i, j] = u; }
            forall (i, j) in u { sums[t + 1, i, j] = sums[t, i, j] + u; }
        }
        Ok(())
    }

    fn monitors(#[boundary(periodic)] u: &mut Grid<f32, 2>, energy: &mut Grid<f32, 1>, steps: usize) -> Result<f32> {
        let mut peak: f32 = 0.0;
        for t in 0..steps {
            forall (i, j) in u.interior(1) { peak = peak.max(u[i, j + 1] - u[i - 1, j]); }
            forall (i, j) in u {
                u += 0.1 * laplace::<2>(u);
                energy[t] += u.powi(9);
            }
        }
        Ok(peak)
    }

    /// Each step rounds the same total again.
    fn total_of_all_steps(u: &mut Grid<f32, 3>, steps: usize) -> Result<f64> {
        let mut total: f64 = 0.0;
        for _ in 0..steps {
            forall (i, j, k) in u.interior(1) { u += 0.1 * laplace::<2>(u); }
            forall (i, j, k) in u { total += (u as f64) / 3.0; }
        }
        Ok(total)
    }

    fn monitors_at_walls(#[boundary(reflect)] u: &mut Grid<f32, 2>, energy: &mut Grid<f32, 1>, steps: usize) -> Result<f32> {
        let ([n, m], mut at_the_wall) = (u.shape(), 0.0_f32);
        for t in 0..steps {
            forall (i, j) in u {
                u += 0.1 * laplace::<2>(u);
                energy[t] += u * u;
            }
            forall j in 0..m { u[0, j] = 0.5 * u[1, j]; }
            forall i in 0..n { at_the_wall += u[i, m - 1]; }
        }
        Ok(at_the_wall)
    }
}

fn noise<const RANK: usize>(device: &Device, shape: [usize; RANK]) -> Result<Grid<f32, RANK>> {
    let mut random = Rng::with_seed(RANK as u64);
    Grid::from_vec(device, shape, (0..shape.iter().product()).map(|_| random.f32()).collect())
}

fn shape<const RANK: usize>(trial: &Trial) -> [usize; RANK] {
    trial.shape[..].try_into().unwrap()
}

fn bits<const COUNT: usize>(results: [Vec<f32>; COUNT]) -> Result<Vec<u32>> {
    Ok(results.into_iter().flatten().map(f32::to_bits).collect())
}

/// Four steps of two totals are as many as one kernel holds.
fn compare<T: PartialEq>(sizes: [usize; 2], fusion: Fusion, run: impl Fn(&Device, &Trial) -> Result<T>) {
    fused::compare(Draws { count: 16 / sizes[0].max(2), deepest: 4, ..Draws::new(sizes) }, fusion, run);
}

#[test]
fn snapshots_share_the_kernel() {
    compare([2, 16], Fusion::OneKernel, |device, trial @ &Trial { steps, .. }| {
        let [n, m] = shape(trial);
        let (mut u, mut past) = (noise(device, [n, m])?, noise(device, [steps + 1, n, m])?);
        let mut rates = noise(device, [n, steps + 2, m])?;
        snapshots(&mut u, &mut past, &mut rates, steps)?;
        bits([u.to_vec()?, past.to_vec()?, rates.to_vec()?])
    });
    compare([1, 17], Fusion::OneKernel, |device, trial @ &Trial { steps, .. }| {
        let [n] = shape(trial);
        let (mut u, mut past) = (noise(device, [n])?, noise(device, [steps, n + 3])?);
        snapshots_of_a_line(&mut u, &mut past, &noise(device, [steps + 1, n])?, steps)?;
        bits([u.to_vec()?, past.to_vec()?])
    });
}

#[test]
fn a_boundary_region_mends_snapshots_and_terms() {
    compare([3, 5], Fusion::BoundaryRegion, |device, trial @ &Trial { steps, .. }| {
        let [l, n, m] = shape(trial);
        let (mut u, mut past) = (noise(device, [l, n, m])?, noise(device, [steps, l, n, m])?);
        let (mut image, sources) = (noise(device, [n, m])?, Points::from_vec(device, vec![[1.0, 2.5, 3.25]])?);
        shots(&mut u, &mut past, &mut image, &sources, steps)?;
        bits([u.to_vec()?, past.to_vec()?, image.to_vec()?])
    });
    compare([2, 3], Fusion::BoundaryRegion, |device, trial| {
        let (mut u, mut energy) = (noise(device, shape(trial))?, noise(device, [trial.steps])?);
        let at_the_wall = monitors_at_walls(&mut u, &mut energy, trial.steps)?;
        bits([u.to_vec()?, energy.to_vec()?, vec![at_the_wall]])
    });
}

#[test]
fn layers_that_meet_keep_their_order() {
    compare([2, 3], Fusion::Any, |device, trial @ &Trial { steps, .. }| {
        let ([n, m], mut u) = (shape(trial), noise(device, shape(trial))?);
        let (mut halves, mut sums) = (noise(device, [steps, n, m])?, noise(device, [steps + 1, n, m])?);
        no_snapshots(&mut u, &mut halves, &mut sums, steps)?;
        bits([u.to_vec()?, halves.to_vec()?, sums.to_vec()?])
    });
}

#[test]
fn totals_share_the_kernel() {
    compare([2, 3], Fusion::OneKernel, |device, trial| {
        let (mut u, mut energy) = (noise(device, shape(trial))?, noise(device, [trial.steps])?);
        let peak = monitors(&mut u, &mut energy, trial.steps)?;
        bits([u.to_vec()?, energy.to_vec()?, vec![peak]])
    });
    compare([3, 3], Fusion::OneKernel, |device, trial| {
        let mut u = noise(device, shape(trial))?;
        Ok((total_of_all_steps(&mut u, trial.steps)?.to_bits(), bits([u.to_vec()?])?))
    });
}
