//! Grids whose last axis is short.

use super::devices_that_plan_storage;
use crate::cpu::random_device;
use crate::plans::{Trial, compiles_slowly};
use fastrand::Rng;
use stencil_runtime::testing::force_plan;
use stencil_runtime::{Device, Element, Error, Grid, Report, Result, stencil};
use stencil_tests::random::programs;
use stencil_tests::{effort, float_bits, on_every_device};

stencil! {
    fn blur(#[boundary(clamp)] u: &mut Grid<u8, 3>) -> Result<()> {
        forall (i, j, c) in u { u = u[i - 1, j, c] / 2 + u[i, j + 1, c] / 2; }
        Ok(())
    }

    fn diffuse(u: &mut Grid<f32, 3>) -> Result<()> {
        forall (i, j, k) in u.interior(1) { u += 0.125 * laplace::<2>(u); }
        Ok(())
    }

    fn weigh(u: &mut Grid<f64, 2>, mass: &Grid<f64, 1>) -> Result<()> {
        forall (i, c) in u { u = u * mass[i] + c as f64; }
        Ok(())
    }

    fn images(
        #[boundary(clamp, (mirror, odd_reflect(1.5)), (odd_mirror(2.0), reflect))] u: &mut Grid<f32, 3>,
        #[boundary(periodic, clamp, (constant(3.0), clamp))] v: &mut Grid<f32, 3>,
        steps: usize,
    ) -> Result<()> {
        for _ in 0..steps {
            forall (i, j, k) in u {
                let flux = u[i, j + 1, k - 1] * v[i - 1, j - 1, k + 1] + k as f32;
                u = flux - flux[i + 1, j - 1, k - 2] + u[i, j + 2, k + 3];
            }
            swap(u, v);
        }
        Ok(())
    }

    fn constants(#[boundary(constant(0.5))] u: &mut Grid<f32, 3>, v: &mut Grid<f32, 3>, steps: usize) -> Result<()> {
        let [n, m, l] = u.shape();
        for t in 0..steps {
            forall (i, j, k) in u { u = u[i - 1, j + 1, k + 1] - u[i, j - 1, k - 1] + v; }
            forall (i, j, k) in (0..n, 1..m, t..l - 1) { v = v[i, j - 1, k + 1] + (j + t) as f32; }
            u[1, 1, l - 1] += 1.0;
        }
        Ok(())
    }

    fn around(#[boundary(periodic)] u: &mut Grid<f32, 3>, v: &mut Grid<f32, 3>, steps: usize) -> Result<()> {
        let mut top: f32 = 0.0;
        for _ in 0..steps {
            forall (i, j, k) in u { u = 0.5 * laplace::<2>(u) + u[i, j - 2, k + 2]; }
        }
        forall (i, j, k) in v.interior([0, 1, 1]) {
            v = u + v[i, j + 1, k - 1];
            top = top.max(v);
        }
        v[0, 0, 0] = top;
        Ok(())
    }

    fn walls(#[boundary(clamp)] u: &mut Grid<f32, 3>, v: &mut Grid<f32, 3>, steps: usize) -> Result<()> {
        let [n, m, l] = u.shape();
        for _ in 0..steps {
            forall (i, j, k) in u.interior(1) { u += 0.125 * laplace::<2>(u); }
            forall (i, j) in (0..n, 0..m) { u[i, j, 0] = u[i, j - 1, 1] + v[i, j, l - 1]; }
            forall (i, j) in (1..n, 1..m) { u[i, j, l - 1] = u[i - 1, j, l - 2] - u[i, j + 1, 0]; }
            forall (i, j, k) in (0..n, 0..m, 0..l / 3) { v = 0.5 * (v + u[i, j, k + 1]); }
        }
        Ok(())
    }

    fn mixed(u: &mut Grid<f32, 3>, #[boundary(reflect, periodic, odd_mirror(1.0))] v: &mut Grid<f32, 3>, steps: usize) -> Result<()> {
        let [n, m, l] = u.shape();
        #[boundary(clamp)]
        let mut plane: Grid<f32, 2> = Grid::zeros(u.device(), [n, m])?;
        let mut weights: Grid<f32, 1> = Grid::zeros(u.device(), [l])?;
        for _ in 0..steps {
            forall (i, j) in plane { plane = u[i, j, l - 1] - v[i, j - 1, -1]; }
            forall k in weights { weights = u[0, 1, k] + 1.0; }
            forall (i, j, k) in u { u = plane[i - 1, j + 1] * weights[k] + v[i, k, j] + v[j, u as i64 % 50, k]; }
        }
        Ok(())
    }
}

fn assert_compact<T: Element, const RANK: usize>(device: &Device, shape: [usize; RANK]) -> Result<()> {
    let (_grid, own) = (Grid::<T, RANK>::zeros(device, shape)?, shape.iter().product::<usize>() * size_of::<T>());
    assert!(4 * device.memory_in_use() <= 5 * own, "{} bytes for {shape:?}", device.memory_in_use());
    Ok(())
}

#[test]
fn a_grid_takes_at_most_a_quarter_more_than_its_cells() {
    on_every_device(|device| {
        assert_compact::<u8, 3>(device, [300, 400, 3])?;
        assert_compact::<[f32; 2], 3>(device, [64, 64, 10])?;
        assert_compact::<u16, 4>(device, [30, 3, 3, 3])?;
        (1..140).try_for_each(|width| {
            assert_compact::<u8, 2>(device, [1000, width]).and(assert_compact::<f64, 2>(device, [100, width]))
        })
    });
}

#[test]
fn many_short_rows_are_taken_as_one() -> Result<()> {
    for device in &Vec::from_iter(devices_that_plan_storage()) {
        let is_joined = |run: Result<()>| run.map(|()| device.last_report().unwrap().plan().contains("rows joined"));
        for (rows, width, expected) in [(2100, 1, true), (700, 3, true), (210, 10, true), (7, 300, false)] {
            let mut u = Grid::zeros(device, [rows, width])?;
            assert_eq!(is_joined(weigh(&mut u, &Grid::zeros(device, [rows])?))?, expected, "{width} on {device:?}");
            assert_eq!(
                is_joined(blur(&mut Grid::zeros(device, [2, rows, width])?))?,
                expected,
                "{width} on {device:?}"
            );
            let mut slab = Grid::zeros(device, [3, rows, width + 3])?;
            assert_eq!(is_joined(diffuse(&mut slab))?, expected, "{width} on {device:?}");
            let thick = || Grid::zeros(device, [8, rows, width + 3]);
            let run = walls(&mut thick()?, &mut thick()?, 1);
            // The CPU also joins the faces of long rows.
            assert!(is_joined(run)? || !expected, "{width} on {device:?}");
        }
    }
    Ok(())
}

/// A last axis that is too short to be padded or just long enough, in a grid that is large enough for its rows to be joined.
fn short_shape(random: &mut Rng, rank: usize) -> Vec<usize> {
    let width = random.choice([1, 2, 3, 3, 4, 7, 7, 10, 10, 12, 15, 17]).unwrap();
    let mut shape: Vec<usize> = (2..rank).map(|_| random.usize(5..10)).collect();
    shape.extend([random.usize(2..9), width]);
    let long = if random.usize(..4) == 0 { 0 } else { rank - 2 };
    shape[long] *= 2048_usize.div_ceil(shape.iter().product());
    shape
}

/// Runs a program on every device, some under a random plan or blocking.
fn compare(
    random: &mut Rng,
    rank: usize,
    name: &str,
    run: impl Fn(&Device, &[usize], usize) -> Result<Vec<u64>>,
) -> Result<()> {
    let (shape, steps) = (short_shape(random, rank), random.usize(1..4));
    let expected = run(&Device::open("reference")?, &shape, steps)?;
    for device in devices_that_plan_storage().chain([random_device(random).0]) {
        if compiles_slowly(&device) && random.usize(..12) > 0 {
            continue;
        }
        force_plan(&device, random.bool().then(|| Trial::draw(random, rank - 1, true).plan));
        let (bits, report) = Report::of(|| run(&device, &shape, steps));
        match bits {
            Err(Error::Device(message)) if message.contains("does not fit") => {}
            bits => assert!(bits? == expected, "{shape:?}, {steps} steps: {report}\n{name}"),
        }
    }
    Ok(())
}

#[test]
fn random_programs_on_short_rows() -> Result<()> {
    let mut random = Rng::with_seed(3);
    for program in programs().iter().filter(|program| program.rank > 1).flat_map(|one| vec![one; effort()]) {
        let seed = random.u64(..);
        compare(&mut random, program.rank, program.source, |device, shape, steps| {
            Ok((program.run)(device, shape, steps, seed)?.iter().flat_map(|numbers| numbers.bits().to_vec()).collect())
        })?;
    }
    Ok(())
}

/// The bits that the program with this `number`, of five, leaves in its grids.
pub fn with_rules_and_regions(number: usize, device: &Device, shape: [usize; 3], steps: usize) -> Result<Vec<u64>> {
    let grid = |n: usize| Grid::from_fn(device, shape, |[i, j, k]| ((n * i + j * j + 5 * k * k) % 13) as f32);
    let (mut u, mut v) = (grid(2)?, grid(7)?);
    [images, constants, around, mixed, walls][number](&mut u, &mut v, steps)?;
    Ok([u.to_vec()?, v.to_vec()?].concat().into_iter().map(float_bits).collect())
}

#[test]
fn every_rule_and_region_on_short_rows() -> Result<()> {
    let mut random = Rng::with_seed(4);
    (0..20 * effort()).map(|trial| trial % 5).try_for_each(|number| {
        compare(&mut random, 3, &format!("program {number}"), |device, shape, steps| {
            with_rules_and_regions(number, device, [shape[0], shape[1], shape[2]], steps)
        })
    })
}
