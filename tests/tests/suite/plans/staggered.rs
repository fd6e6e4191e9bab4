//! Grids of nearly one shape share a streaming kernel, whatever their rules are, and no bit changes.

use super::Trial;
use super::fused::{self, Draws, Fusion};
use fastrand::Rng;
use stencil_runtime::{Device, Grid, Result, stencil};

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

fn compare<const RANK: usize>(program: Program<RANK>, staggered: [bool; RANK], fusion: Fusion) {
    let draws = Draws { count: 16 / RANK, has_unequal_rows: true, ..Draws::new([RANK, 6]) };
    fused::compare(draws, fusion, |device, trial| cells(device, (program, staggered), trial));
}

#[test]
fn with_constants() {
    compare(constants, [true; 2], Fusion::OneKernel);
    compare(ensemble, [true; 3], Fusion::OneKernel);
}

#[test]
fn with_images() {
    compare(images, [true; 2], Fusion::OneKernel);
    compare(images, [true; 2], Fusion::BoundaryRegion);
}

#[test]
fn with_a_periodic_axis() {
    compare(channel, [true, false], Fusion::OneKernel);
    compare(channel, [true; 2], Fusion::Any);
}

#[test]
fn with_walls() {
    compare(walls, [true; 3], Fusion::BoundaryRegion);
}
