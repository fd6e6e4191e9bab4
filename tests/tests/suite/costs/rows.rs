//! Grids whose last axis is short.

use crate::cpu::random_device;
use crate::plans::compiles_slowly;
use fastrand::Rng;
use stencil_runtime::{Device, Element, Grid, Result, stencil};
use stencil_tests::random::programs;
use stencil_tests::{devices, on_every_device};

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
fn the_cpu_takes_many_short_rows_as_one() -> Result<()> {
    let device = Device::open("cpu")?;
    let is_joined =
        |outcome: Result<()>| outcome.map(|()| device.last_report().unwrap().plan().contains("rows joined"));
    for (width, expected) in [(1, true), (3, true), (10, true), (300, false)] {
        assert_eq!(is_joined(blur(&mut Grid::zeros(&device, [9, 90, width])?))?, expected);
        assert_eq!(is_joined(diffuse(&mut Grid::zeros(&device, [9, 90, width + 2])?))?, expected);
        assert_eq!(is_joined(weigh(&mut Grid::zeros(&device, [90, width])?, &Grid::zeros(&device, [90])?))?, expected);
    }
    Ok(())
}

/// Room for regions along the first axes, and a last axis that is too short to be padded or just long enough.
fn short_shape(random: &mut Rng, rank: usize) -> Vec<usize> {
    let longest = [60, 20, 9][rank - 2];
    let mut shape: Vec<usize> = (1..rank).map(|_| random.usize(longest / 2..longest)).collect();
    if rank > 2 && random.usize(..4) == 0 {
        shape[rank - 2] = random.usize(1..4);
    }
    shape.extend(random.choice([1, 2, 3, 3, 4, 7, 10, 10, 12, 15, 17]));
    shape
}

#[test]
fn random_programs_on_short_rows() -> Result<()> {
    let (interpreter, mut random) = (Device::open("reference")?, Rng::with_seed(3));
    for (number, program) in programs().iter().enumerate().filter(|(_, program)| program.rank > 1) {
        for _ in 0..2 {
            let (shape, steps, seed) = (short_shape(&mut random, program.rank), random.usize(1..4), random.u64(..));
            let expected = (program.run)(&interpreter, &shape, steps, seed)?;
            let others = devices().into_iter().filter(|device| number % 6 == 2 || !compiles_slowly(device));
            for device in others.filter(|device| device.name() != "reference").chain([random_device(&mut random).0]) {
                let is_same = (program.run)(&device, &shape, steps, seed)? == expected;
                assert!(is_same, "{shape:?}, {steps} steps: {:?}\n{}", device.last_report(), program.source);
            }
        }
    }
    Ok(())
}
