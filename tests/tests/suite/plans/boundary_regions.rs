//! Steps are fused across rules, edges and points, and what the next round overwrites is not stored.

use super::draw::Trial;
use super::fused::{self, Draws, Fusion};
use fastrand::Rng;
use stencil_runtime::testing::force_plan;
use stencil_runtime::testing::plan::{Homes, Mapping, Plan, Stream, Timing};
use stencil_runtime::{Device, Grid, Points, Result, stencil};
use stencil_tests::on_every_device;

type Line = Grid<f64, 1>;
type Plane = Grid<f64, 2>;
type Solid = Grid<f64, 3>;

stencil! {
    /// The two names see one set of cells through other rules, and reach further to one side.
    fn images(
        #[boundary((mirror, constant(2.0)), periodic, (odd_mirror(0.3), clamp))] u: &mut Grid<f64, 3>,
        #[boundary(clamp, periodic, (reflect, odd_reflect(0.7)))] v: &mut Grid<f64, 3>,
        steps: usize,
    ) -> Result<()> {
        for _ in 0..steps {
            forall (i, j, k) in u { v = 0.3 * u[i - 1, j, k + 1] + 0.2 * u[i + 1, j - 1, k - 2] + 0.4 * v[i, j, k - 1] + 0.1 * v[i, j, k + 1]; }
            swap(u, v);
        }
        Ok(())
    }

    /// The same without a constant, which does not go with odd images in one kernel.
    fn only_images(
        #[boundary((mirror, odd_reflect(2.0)), (odd_mirror(0.3), clamp))] u: &mut Grid<f64, 2>,
        #[boundary((constant(0.5), clamp), reflect)] v: &mut Grid<f64, 2>,
        steps: usize,
    ) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u { v = 0.3 * u[i - 2, j + 2] + 0.2 * u[i + 1, j - 2] + 0.4 * v[i - 1, j - 1] + 0.1 * v[i + 2, j + 2]; }
            swap(u, v);
        }
        Ok(())
    }

    fn walls(u: &mut Grid<f64, 3>, column: usize, steps: usize) -> Result<()> {
        let [l, n, m] = u.shape();
        for t in 0..steps {
            forall (i, j, k) in u.interior(1) { u += 0.1 * laplace::<2>(u); }
            forall (j, k) in (0..n, 0..m) { u[0, j, k] = u[1, j, k]; }
            forall (i, j) in (1..l, 0..n) { u[i, j, column] = 0.5 * u[i - 1, j, column + 1] + t as f64; }
            forall (i, j) in (0..l, 0..n) { u[i, j, m - 1] = 2.0 * u[i, j, m - 2] - u[i, j, m - 3]; }
            forall (i, k) in (0..l, 0..m) { u[i, n - 1, k] = u[i, 1, k]; }
        }
        Ok(())
    }

    fn shot(
        u: &mut Grid<f64, 2>,
        next: &mut Grid<f64, 2>,
        sources: &Points<2>,
        receivers: &Points<2>,
        trace: &mut Grid<f64, 2>,
        sensor: &mut Grid<f64, 1>,
        steps: usize,
    ) -> Result<()> {
        let [n, m] = u.shape();
        for t in 0..steps {
            forall (i, j) in u.interior(1) { next = u + 0.2 * laplace::<2>(u); }
            swap(u, next);
            forall s in sources { u[sources[s]] += 1.0; }
            u[n / 2, t % m] += 0.5;
            forall r in receivers { trace[t, r] = u[receivers[r]]; }
            sensor[t] = u[t % n, m / 3];
        }
        Ok(())
    }

    fn shot_over_the_edges(
        #[boundary(periodic, reflect)] u: &mut Grid<f64, 2>,
        sources: &Points<2>,
        receivers: &Points<2>,
        trace: &mut Grid<f64, 2>,
        steps: usize,
    ) -> Result<()> {
        for t in 0..steps {
            forall (i, j) in u { u += 0.2 * laplace::<2>(u); }
            forall s in sources { u[sources[s]] += 1.0; }
            forall r in receivers { trace[t, r] = u[receivers[r] - [0.5, 0.0]]; }
        }
        Ok(())
    }

    /// A tile past the periodic edge stands in for the other side, where `k` and `j` are not what it would read.
    fn partly_periodic(#[boundary(mirror, periodic)] u: &mut Grid<f64, 2>, #[boundary(clamp)] k: &Grid<f64, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u {
                #[boundary(extend)]
                let flux = k * u + j as f64;
                u = 0.3 * (flux[i, j - 1] - flux[i + 1, j + 1]);
            }
        }
        Ok(())
    }

    /// `b` is made in a smaller region than that in which it is read.
    fn through_a_temporary(a: &mut Grid<f64, 1>, b: &mut Grid<f64, 1>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall i in a.interior(3) { b = 0.5 * (a[i - 1] + a[i + 1]); }
            forall i in a.interior(1) { a = 0.5 * (b[i - 1] + b[i + 1]); }
        }
        Ok(())
    }
}

fn noise<const RANK: usize>(device: &Device, trial: &Trial, seed: u64) -> Result<Grid<f64, RANK>> {
    let mut random = Rng::with_seed(seed);
    let cells = (0..trial.shape.iter().product()).map(|_| random.f64()).collect();
    Grid::from_vec(device, trial.shape[..].try_into().unwrap(), cells)
}

fn compare(sizes: [usize; 2], run: impl Fn(&Device, &Trial) -> Result<Vec<Vec<f64>>>) {
    compare_fused(sizes, Fusion::BoundaryRegion, run);
}

fn compare_fused(sizes: [usize; 2], fusion: Fusion, run: impl Fn(&Device, &Trial) -> Result<Vec<Vec<f64>>>) {
    let bits = |grids: Vec<Vec<f64>>| Vec::from_iter(grids.into_iter().flatten().map(f64::to_bits));
    fused::compare(Draws::new(sizes), fusion, |device, trial| run(device, trial).map(bits));
}

#[test]
fn clamps_and_images() {
    compare([3, 1], |device, trial| {
        let [mut u, mut v]: [Solid; 2] = [noise(device, trial, 1)?, noise(device, trial, 2)?];
        images(&mut u, &mut v, trial.steps)?;
        Ok(vec![u.to_vec()?, v.to_vec()?])
    });
}

#[test]
fn clamps_and_images_as_selects() {
    compare_fused([2, 3], Fusion::OneKernel, |device, trial| {
        let [mut u, mut v]: [Plane; 2] = [noise(device, trial, 1)?, noise(device, trial, 2)?];
        only_images(&mut u, &mut v, trial.steps)?;
        Ok(vec![u.to_vec()?, v.to_vec()?])
    });
}

/// The second call meets a kernel that was made for another column.
#[test]
fn edges() {
    compare([3, 4], |device, trial| {
        let mut u: Solid = noise(device, trial, 1)?;
        walls(&mut u, 0, trial.steps)?;
        walls(&mut u, 2, trial.steps)?;
        Ok(vec![u.to_vec()?])
    });
}

#[test]
fn sources_and_receivers() {
    compare([2, 3], |device, trial| {
        let [mut u, mut next]: [Plane; 2] = [noise(device, trial, 1)?, noise(device, trial, 2)?];
        let at = |shares: [f64; 2]| std::array::from_fn(|axis| shares[axis] * (trial.shape[axis] - 1) as f64);
        let sources = Points::from_vec(device, vec![at([0.2, 0.7]), at([0.23, 0.72])])?;
        let receivers = Points::from_vec(device, vec![at([0.8, 0.1]), at([0.8, 0.4])])?;
        let (mut trace, mut sensor) = (Grid::zeros(device, [trial.steps, 2])?, Grid::zeros(device, [trial.steps])?);
        shot(&mut u, &mut next, &sources, &receivers, &mut trace, &mut sensor, trial.steps)?;
        Ok(vec![u.to_vec()?, next.to_vec()?, trace.to_vec()?, sensor.to_vec()?])
    });
}

#[test]
fn sources_and_receivers_outside_the_grid() {
    compare([2, 3], |device, trial| {
        let (mut u, [n, m]): (Plane, _) = (noise(device, trial, 1)?, [0, 1].map(|axis| trial.shape[axis] as f64));
        let sources = Points::from_vec(device, vec![[1.4 * n, -0.3 * m]])?;
        let receivers = Points::from_vec(device, vec![[-0.55 * n, 1.6 * m], [-0.5 * n, 1.7 * m]])?;
        let mut trace = Grid::zeros(device, [trial.steps, 2])?;
        shot_over_the_edges(&mut u, &sources, &receivers, &mut trace, trial.steps)?;
        Ok(vec![u.to_vec()?, trace.to_vec()?])
    });
}

#[test]
fn an_axis_that_is_periodic_for_some_reads() {
    compare([2, 1], |device, trial| {
        let mut u: Plane = noise(device, trial, 1)?;
        partly_periodic(&mut u, &noise(device, trial, 2)?, trial.steps)?;
        Ok(vec![u.to_vec()?])
    });
}

#[test]
fn a_temporary_is_whole_after_the_last_round() {
    compare([1, 1], |device, trial| {
        let [mut a, mut b]: [Line; 2] = [noise(device, trial, 1)?, noise(device, trial, 2)?];
        through_a_temporary(&mut a, &mut b, trial.steps)?;
        Ok(vec![a.to_vec()?, b.to_vec()?])
    });
}

stencil! {
    /// `memory` covers the last layers of `u`, like that of an absorbing slab.
    fn absorb(#[boundary(constant(0.5), clamp, periodic)] u: &mut Grid<f64, 3>, memory: &mut Grid<f64, 3>) -> Result<()> {
        let first = u.shape()[0] - memory.shape()[0];
        for _ in 0..4 {
            forall (i, j, k) in u { u += 0.1 * laplace::<2>(u); }
            forall (i, j, k) in memory {
                memory = 0.9 * memory + u[i + first + 1, j - 1, k + 1];
                u[i + first, j, k] -= 0.2 * memory;
            }
        }
        Ok(())
    }
}

/// It has an odd number of layers, which threads take in pairs.
#[test]
fn a_slab_with_a_grid_of_its_own() -> Result<()> {
    let run = |device: &Device| {
        let grid = |layers| Grid::from_fn(device, [layers, 30, 48], |[i, j, k]| ((7 * i + j * k) % 19) as f64);
        let (mut u, mut memory): (Solid, Solid) = (grid(12)?, grid(3)?);
        absorb(&mut u, &mut memory)?;
        Ok::<_, stencil_runtime::Error>([u.to_vec()?, memory.to_vec()?])
    };
    let (walk, timing, homes) = (Some(0), Timing::Prompt, Homes::USUAL);
    let stream =
        Stream { walk, cells: 1, rows: 2, warps: 4, resident: 1, ahead: 2, unroll: 1, chunk: 16, timing, homes };
    let wanted = run(&Device::open("reference")?)?;
    on_every_device(|device| {
        force_plan(device, Some(Plan { is_split: true, ..Plan::uniform(2, Mapping::Stream(stream)) }));
        assert!(run(device)? == wanted);
        let kernels = device.last_report().map_or(Vec::new(), |report| report.kernels().to_vec());
        assert!(kernels.iter().all(|kernel| !kernel.starts_with("plain")), "{kernels:?}");
        Ok(())
    });
    Ok(())
}
