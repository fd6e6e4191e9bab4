//! Fused passes change no bit, whatever the tiles, the cuts, the threads and the vectors.

use super::{Program, outcome};
use fastrand::Rng;
use rayon::{ThreadPool, ThreadPoolBuilder};
use std::array::from_fn;
use stencil_optimised::{diffuse_and_sum, erode, wave};
use stencil_runtime::testing::{self, Blocking, Simd};
use stencil_runtime::{Device, Element, Grid, Report, Result, stencil};
use stencil_tests::random::programs;

stencil! {
    fn every_rule(
        #[boundary(periodic, (mirror, odd_reflect(1.0)))] u: &mut Grid<f32, 2>,
        #[boundary((constant(2.0), clamp), periodic)] v: &mut Grid<f32, 2>,
    ) -> Result<()> {
        for t in 0..7 {
            forall (i, j) in u { u = 0.5 * u[i - 2, j + 1] + 0.25 * v[i + 1, j - 1] - (t + i) as f32; }
            forall (i, j) in v { v = 0.5 * v + 0.125 * (u[i + 1, j] - u[i, j - 2]); }
            swap(u, v);
        }
        Ok(())
    }

    fn ghost_cells(u: &mut Grid<f64, 2>, v: &mut Grid<f64, 2>) -> Result<()> {
        let [n, m] = u.shape();
        for t in 0..6 {
            forall j in 0..m { u[0, j] = u[n - 2, j]; u[n - 1, j] = u[1, j]; }
            forall i in 0..n { u[i, 0] = u[i, 1]; }
            forall (i, j) in (1..n - 1, 1..m - 1 - t) { u = 0.25 * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + v[i, j + 1]); }
            v[t, 3] += u[t + 1, 2];
        }
        Ok(())
    }

    fn staggered(#[boundary(periodic)] u: &mut Grid<f64, 2>, v: &mut Grid<f64, 2>) -> Result<()> {
        let [n, m] = u.shape();
        #[boundary(reflect)]
        let mut faces: Grid<[f64; 2], 2> = Grid::zeros(u.device(), [n + 1, m + 2])?;
        for _ in 0..5 {
            forall (i, j) in faces { faces = [u[i, j] - u[i - 1, j], 0.5 * faces[i, j + 1][0] - u[i, j - 1]]; }
            forall (i, j) in u { u += 0.1 * (faces[i + 1, j][0] - faces[i, j - 1][1]) + v; }
        }
        Ok(())
    }

    fn shared_values(#[boundary(clamp, periodic, mirror)] u: &mut Grid<f32, 3>, v: &mut Grid<f32, 3>) -> Result<()> {
        for _ in 0..3 {
            forall (i, j, k) in u {
                let slope = (u[i, j, k + 1] - u) / (1.0 + u.abs().sqrt());
                let is_steep = slope.abs().sqrt() / 3.0 > (i % 3) as f32;
                let flux = (slope + slope[i, j - 1, k]) / (2.0 + slope[i + 1, j, k].abs().sqrt());
                v += 1.0;
                u += flux - flux[i, j, k - 1] + flux[i - 1, j, k] + (is_steep & is_steep[i, j + 1, k - 1]) as i32 as f32;
            }
        }
        Ok(())
    }

    fn transposed(u: &mut Grid<f64, 2>, v: &mut Grid<f64, 2>) -> Result<()> {
        for _ in 0..3 {
            forall (i, j) in u { u = 0.5 * u[j, i] + v; }
        }
        Ok(())
    }
}

fn pools() -> [ThreadPool; 4] {
    [1, 2, 3, 7].map(|threads| ThreadPoolBuilder::new().num_threads(threads).build().unwrap())
}

/// Tiles and cuts that are small enough to matter on a few cells.
pub fn random_device(random: &mut Rng) -> (Device, Blocking) {
    let tile = from_fn(|_| random.choice([1, 3, 4, 9, 20, usize::MAX]).unwrap());
    let blocking = Blocking { depth: random.usize(1..6), tile, cuts: from_fn(|_| random.usize(0..4)) };
    let simd = random.choice(Vec::from_iter(Simd::available())).unwrap();
    (testing::cpu(simd, Some(blocking)), blocking)
}

#[test]
fn random_programs_under_random_blockings() {
    let (interpreter, pools, mut random) = (Device::open("reference").unwrap(), pools(), Rng::with_seed(7));
    let mut fused = 0;
    for program in programs() {
        let longest = [150, 45, 20, 10][program.rank - 1];
        let shape: Vec<usize> = (0..program.rank).map(|_| random.usize(longest / 3..longest)).collect();
        let (steps, seed) = (random.usize(2..7), random.u64(..));
        let expected = (program.run)(&interpreter, &shape, steps, seed).unwrap();
        for pool in &pools {
            let (device, blocking) = random_device(&mut random);
            let (got, report) = pool.install(|| Report::of(|| (program.run)(&device, &shape, steps, seed).unwrap()));
            assert!(got == expected, "{} at {shape:?}, {steps} steps, {blocking:?}\n{}", program.name, program.source);
            fused += usize::from(report.segments().iter().any(|segment| segment.plan().contains("fused")));
        }
    }
    assert!(2 * fused >= pools.len() * programs().len(), "only {fused} runs were fused");
}

/// Gives the last plan.
#[track_caller]
fn assert_fused_alike<T, const RANK: usize>(program: Program<T, RANK>, shapes: &[[usize; RANK]]) -> String
where
    T: Element + From<i16> + Into<f64>,
{
    let (mut random, mut plan) = (Rng::with_seed(1), String::new());
    for &shape in shapes {
        let (expected, _) = outcome(&Device::open("reference").unwrap(), program, shape);
        for _ in 0..8 {
            let (device, blocking) = random_device(&mut random);
            let bits;
            (bits, plan) = outcome(&device, program, shape);
            assert!(bits == expected && plan.contains("fused"), "{shape:?}, {blocking:?}: {plan}");
        }
    }
    plan
}

#[test]
fn every_rule_with_swaps_and_the_counter() {
    assert_fused_alike(every_rule, &[[2, 3], [61, 47], [9, 300]]);
}

#[test]
fn edges_single_cells_and_a_region_that_moves() {
    assert_fused_alike(ghost_cells, &[[9, 8], [53, 44]]);
}

#[test]
fn grids_of_different_shapes() {
    assert_fused_alike(staggered, &[[3, 2], [67, 58]]);
}

#[test]
fn stored_values_that_are_computed_from_each_other() {
    let plan = assert_fused_alike(shared_values, &[[1, 2, 3], [13, 19, 21]]);
    assert!(plan.contains("shared values stored"), "{plan}");
}

#[test]
fn a_transposed_read_is_fused_only_by_force_and_is_blamed() {
    assert_fused_alike(transposed, &[[17, 17]]);
    let device = Device::open("cpu").unwrap();
    outcome(&device, transposed, [2100, 2100]);
    let report = device.last_report().unwrap();
    assert!(report.obstacle().is_some_and(|at| at.reason.contains("too far")), "{report}");
}

/// These programs are compiled with optimisation, so that they really use vectors. The engine chooses the blocking.
#[test]
fn the_bits_are_the_same_for_any_threads_and_vectors() {
    #[track_caller]
    fn check<T, const RANK: usize>(program: Program<T, RANK>, shape: [usize; RANK], oracle: &str, mark: &str)
    where
        T: Element + From<i16> + Into<f64>,
    {
        let (expected, _) = outcome(&Device::open(oracle).unwrap(), program, shape);
        for pool in pools() {
            for simd in Simd::available() {
                let (bits, plan) = pool.install(|| outcome(&testing::cpu(simd, None), program, shape));
                assert!(bits == expected, "{simd:?} on {} threads: {plan}", pool.current_num_threads());
                assert!(plan.contains(mark), "{plan}");
            }
        }
    }
    check(wave, [33, 29, 70], "reference", "steps fused");
    check(erode, [130, 256], "reference", "shared values stored");
    // The last bit of a sum of floats may differ from the interpreter's.
    check(diffuse_and_sum, [301, 256], "cpu", "steps fused");
}
