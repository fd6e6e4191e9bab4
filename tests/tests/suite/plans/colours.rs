//! A streaming kernel leaves out what a chequered condition does not choose, and no bit changes.

use super::{MOST_DRAWS, Trial, compiles_slowly, tiled_plans};
use fastrand::Rng;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use stencil_runtime::testing::kernel::Dialect;
use stencil_runtime::testing::plan::{Mapping, Plan, Stream};
use stencil_runtime::testing::{emulator, force_plan};
use stencil_runtime::{Device, Error, Grid, Result, stencil};
use stencil_tests::{devices, effort};

stencil! {
    fn red_black(u: &mut Grid<i32, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            for colour in 0..2 {
                forall (i, j) in u.interior(1) {
                    if (i + j) % 2 == colour { u += u[i - 1, j] * 7919 + (u[i + 1, j] ^ u[i, j - 1] ^ u[i, j + 1]); }
                }
            }
        }
        Ok(())
    }

    /// An odd axis has no colours across its seam.
    fn four_colours(#[boundary(periodic)] u: &mut Grid<i32, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u {
                u = if i & 1 == 0 && (3 * j + 1).rem_euclid(2) == 0 { u[i + 1, j - 1] } else { u + u[i - 1, j] };
                if j % 2 == 1 && u > 40 { u -= u[i, j + 1]; }
            }
        }
        Ok(())
    }

    /// The remainder of a negative number is not its parity.
    fn negative(#[boundary(constant(3))] u: &mut Grid<i32, 2>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u {
                let masked = if (i + j) % 2 == 1 { u } else { 5 };
                u = if (i - j) % 2 == 1 { masked[i - 1, j] } else { masked[i, j - 1] + u };
            }
        }
        Ok(())
    }

    fn between_walls(#[boundary(clamp)] u: &mut Grid<i32, 3>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j, k) in u {
                let masked = if (i + j + k) as i32 & 1 == 0 { u[i, j + 1, k] } else { u[i, j, k - 1] * 3 };
                if (i + k) % 2 == 0 { u += masked[i - 1, j, k] ^ masked[i, j - 1, k + 1]; }
            }
        }
        Ok(())
    }

    fn red_black_in_space(u: &mut Grid<i32, 3>, steps: usize) -> Result<()> {
        for _ in 0..steps {
            for colour in 0..2 {
                forall (i, j, k) in u.interior(1) {
                    if (i + j + k) % 2 == colour { u += u[i - 1, j, k] + u[i, j + 1, k] * 3 - u[i, j, k - 1]; }
                }
            }
        }
        Ok(())
    }
}

type Program<const RANK: usize> = fn(&mut Grid<i32, RANK>, usize) -> Result<()>;

fn cells<const RANK: usize>(
    device: &Device,
    program: Program<RANK>,
    shape: &[usize],
    steps: usize,
) -> Result<Vec<i32>> {
    let cell = |at: [usize; RANK]| at.iter().fold(0, |hash, index| (31 * hash + index * index) % 89) as i32;
    let mut u = Grid::from_fn(device, shape.try_into().unwrap(), cell)?;
    program(&mut u, steps)?;
    u.to_vec()
}

fn compare<const RANK: usize>(device: &Device, program: Program<RANK>, random: &mut Rng) -> Result<()> {
    let wanted = effort() * if device.name() == "emulator" { 16 / RANK } else { 2 };
    let mut done = 0;
    for trial in (0..MOST_DRAWS * wanted).map(|_| Trial::draw(random, RANK, compiles_slowly(device))) {
        if done < wanted && matches!(trial.plan.parts[0].mapping, Mapping::Stream(Stream { cells: 2.., .. })) {
            force_plan(device, Some(trial.plan.clone()));
            match cells(device, program, &trial.shape, trial.steps) {
                Err(Error::Device(message)) if message.contains("does not fit") => continue,
                found => assert!(
                    found? == cells(&Device::open("reference")?, program, &trial.shape, trial.steps)?,
                    "{trial:?}"
                ),
            }
            done += 1;
        }
    }
    assert_eq!(done, wanted, "too few plans fit");
    Ok(())
}

#[test]
fn no_plan_changes_their_results() -> Result<()> {
    let random = &mut Rng::with_seed(20);
    for device in devices().iter().filter(|device| !["reference", "cpu"].contains(&device.name())) {
        [red_black, four_colours, negative]
            .into_iter()
            .try_for_each(|program: Program<2>| compare(device, program, random))?;
        [between_walls, red_black_in_space]
            .into_iter()
            .try_for_each(|program: Program<3>| compare(device, program, random))?;
    }
    Ok(())
}

#[test]
fn a_row_of_a_red_black_step_has_one_update_for_each_cell() -> Result<()> {
    let count = Arc::new(AtomicUsize::new(0));
    let seen = count.clone();
    let device = emulator(Dialect::Cuda, move |module| seen.store(module.source.matches("7919").count(), Relaxed));
    let Mapping::Stream(stream) = tiled_plans()[0].parts[0].mapping else { unreachable!("the first streams") };
    force_plan(&device, Some(Plan::uniform(1, Mapping::Stream(Stream { cells: 4, ..stream }))));
    cells(&device, red_black, &[20, 200], 1)?;
    // The masked loop and the other each take two rows of four cells.
    assert_eq!(count.load(Relaxed), 2 * 2 * 4);
    Ok(())
}
