//! Grids of nearly one shape share a streaming kernel, whatever their rules are, and no bit changes.

use super::{MOST_DRAWS, Trial, compiles_slowly};
use fastrand::Rng;
use stencil_runtime::testing::plan::{Mapping, Plan};
use stencil_runtime::testing::{force_plan, limits};
use stencil_runtime::{Device, Error, Grid, Result, stencil};
use stencil_tests::{devices, effort};

stencil! {
    /// Each is read past its end from the cells of a longer one, even without a shift.
    fn constants(
        #[boundary(constant(3))] a: &mut Grid<i32, 2>,
        #[boundary(constant(3))] b: &mut Grid<i32, 2>,
        #[boundary(constant(-8))] c: &mut Grid<i32, 2>,
        steps: usize,
    ) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in a { a += c[i, j] - 3 * b[i - 1, j]; }
            forall (i, j) in b.interior(1) { b += 5 * a[i, j + 1] - a[i + 1, j]; }
            forall (i, j) in c { c = 7 * c + b[i, j] - a[i, j - 1]; }
        }
        Ok(())
    }

    fn images(
        #[boundary(clamp, reflect)] a: &mut Grid<i32, 2>,
        #[boundary(odd_mirror(2), mirror)] b: &mut Grid<i32, 2>,
        #[boundary(reflect, odd_reflect(1))] c: &mut Grid<i32, 2>,
        steps: usize,
    ) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in a { a += c[i, j] - 3 * b[i - 1, j]; }
            forall (i, j) in b { b += 5 * a[i, j + 1] - a[i + 1, j]; }
            forall (i, j) in c { c = 7 * c + b[i, j] - a[i, j - 1]; }
        }
        Ok(())
    }

    fn channel(
        #[boundary(constant(1), periodic)] a: &mut Grid<i32, 2>,
        #[boundary(constant(2), periodic)] b: &mut Grid<i32, 2>,
        #[boundary(constant(3), periodic)] c: &mut Grid<i32, 2>,
        steps: usize,
    ) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in a { a += c[i, j] - 3 * b[i - 1, j]; }
            forall (i, j) in b { b += 5 * a[i, j + 1] - a[i + 1, j]; }
            forall (i, j) in c { c = 7 * c + b[i, j] - a[i, j - 1]; }
        }
        Ok(())
    }

    fn walls(
        #[boundary(constant(4), clamp, odd_mirror(3))] a: &mut Grid<i32, 3>,
        #[boundary(mirror, constant(5), reflect)] b: &mut Grid<i32, 3>,
        #[boundary(constant(6))] c: &mut Grid<i32, 3>,
        steps: usize,
    ) -> Result<()> {
        let [l, n, m] = c.shape();
        for t in 0..steps {
            forall (i, j, k) in a { a += c[i, j, k] - 3 * b[i - 1, j, k + 1]; }
            forall (i, j, k) in b { b += 5 * a[i, j + 1, k] - a[i, j, k - 1]; }
            forall (i, j, k) in c { c = 7 * c + b[i, j, k] - a[i + 1, j, k]; }
            forall (i, j) in (0..l, 0..n) { c[i, j, m - 1] = c[i, j, m - 2] + t as i32; }
            forall (j, k) in (0..n, 0..m) { c[l - 1, j, k] = a[0, j, k]; }
        }
        Ok(())
    }

    fn ensemble(
        #[boundary(constant(4))] a: &mut Grid<i32, 3>,
        #[boundary(constant(5))] b: &mut Grid<i32, 3>,
        #[boundary(constant(6))] c: &mut Grid<i32, 3>,
        steps: usize,
    ) -> Result<()> {
        for _ in 0..steps {
            forall (s, i, j) in a { a += c[s, i, j] - 3 * b[s, i - 1, j]; }
            forall (s, i, j) in b { b += 5 * a[s, i, j + 1]; }
            forall (s, i, j) in c { c = 7 * c + b[s, i, j] - a[s, i, j]; }
        }
        Ok(())
    }
}

type Program<const RANK: usize> =
    fn(&mut Grid<i32, RANK>, &mut Grid<i32, RANK>, &mut Grid<i32, RANK>, usize) -> Result<()>;

/// What the steps of a program must have come to.
#[derive(Clone, Copy, PartialEq)]
enum Fusion {
    OneKernel,
    BoundaryRegion,
    Any,
}

/// The grids are up to three cells longer than the trial's shape, along the axes that are `staggered`.
fn cells<const RANK: usize>(
    device: &Device,
    (program, staggered): (Program<RANK>, [bool; RANK]),
    trial: &Trial,
) -> Result<[Vec<i32>; 3]> {
    let mut random = Rng::with_seed(trial.seed);
    let mut grid = || {
        let shape: [usize; RANK] =
            std::array::from_fn(|axis| trial.shape[axis] + usize::from(staggered[axis]) * random.usize(0..4));
        Grid::from_vec(device, shape, (0..shape.iter().product()).map(|_| random.i32(0..100)).collect())
    };
    let (mut a, mut b, mut c) = (grid()?, grid()?, grid()?);
    program(&mut a, &mut b, &mut c, trial.steps)?;
    Ok([a.to_vec()?, b.to_vec()?, c.to_vec()?])
}

fn compare<const RANK: usize>(program: Program<RANK>, staggered: [bool; RANK], fusion: Fusion) -> Result<()> {
    let (interpreter, mut random) = (Device::open("reference")?, Rng::with_seed(fusion as u64));
    for device in devices().iter().filter(|device| limits(device).is_some()) {
        let is_brief = compiles_slowly(device);
        let mut left = effort() * if is_brief { 1 } else { 16 / RANK };
        let mut draws = 0..MOST_DRAWS * left;
        while left > 0 {
            assert!(draws.next().is_some(), "too few plans fit");
            let mut trial = Trial::split(&mut random, RANK, is_brief);
            trial.shape.iter_mut().for_each(|cells| *cells = 6.max(*cells));
            if fusion != Fusion::BoundaryRegion {
                let mapping @ Mapping::Stream(_) = trial.plan.parts[0].mapping.clone() else {
                    unreachable!("it is split")
                };
                let is_split = fusion == Fusion::Any && random.bool();
                trial.plan = Plan { is_split, ..Plan::uniform(trial.plan.depth.max(2), mapping) };
                trial.steps = 2 * trial.plan.depth as usize;
            }
            force_plan(device, Some(trial.plan.clone()));
            let found = match cells(device, (program, staggered), &trial) {
                Err(Error::Device(message)) if message.contains("does not fit") => continue,
                found => found?,
            };
            assert!(found == cells(&interpreter, (program, staggered), &trial)?, "{trial:?} on {}", device.name());
            let report = device.last_report().unwrap();
            let is_fused = match fusion {
                Fusion::OneKernel => report.kernels().len() == 1,
                Fusion::BoundaryRegion => report.kernels().iter().any(|kernel| kernel.starts_with("boundary")),
                Fusion::Any => true,
            };
            // Only grids that end in equal axes are joined, and the others are then unlike them.
            assert!(is_fused || report.plan().contains("short rows joined"), "{report}");
            left -= 1;
        }
    }
    Ok(())
}

#[test]
fn with_constants() -> Result<()> {
    compare(constants, [true; 2], Fusion::OneKernel)?;
    compare(ensemble, [true; 3], Fusion::OneKernel)
}

#[test]
fn with_images() -> Result<()> {
    compare(images, [true; 2], Fusion::OneKernel)?;
    compare(images, [true; 2], Fusion::BoundaryRegion)
}

#[test]
fn with_a_periodic_axis() -> Result<()> {
    compare(channel, [true, false], Fusion::OneKernel)?;
    compare(channel, [true; 2], Fusion::Any)
}

#[test]
fn with_walls() -> Result<()> {
    compare(walls, [true; 3], Fusion::BoundaryRegion)
}
