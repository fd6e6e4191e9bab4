//! Many points in one cell are added in the order of their numbers, at a cost that is linear in them.

use super::plain::{Side, Space};
use fastrand::Rng;
use std::sync::mpsc;
use stencil_runtime::testing::counting_emulator;
use stencil_runtime::{Device, Grid, Points, Result, stencil};
use stencil_tests::on_every_device;

const SHAPE: [usize; 2] = [6, 5];

stencil! {
    fn deposit(
        #[boundary(periodic, clamp)] density: &mut Grid<f64, 2>,
        at: &Points<2>,
        #[boundary(periodic)] charge: &Grid<f64, 1>,
    ) -> Result<()> {
        forall s in at { density[at[s]] += charge[s - 1]; }
        Ok(())
    }
}

fn deposited(device: &Device, positions: &[[f64; 2]], charges: &[f64]) -> Result<Vec<f64>> {
    let (mut density, charge) =
        (Grid::zeros(device, SHAPE)?, Grid::from_vec(device, [charges.len()], charges.to_vec())?);
    deposit(&mut density, &Points::from_vec(device, positions.to_vec())?, &charge)?;
    density.to_vec()
}

/// Between two cells along each axis, in a square of this `side` that starts outside the grid.
fn crowd(count: usize, side: f64) -> Vec<[f64; 2]> {
    let mut random = Rng::with_seed(1);
    (0..count).map(|_| [0; 2].map(|_| side * random.f64() - 1.0)).collect()
}

#[test]
fn sums_round_as_those_of_a_plain_loop() {
    let (positions, mut random) = (crowd(5000, 8.0), Rng::with_seed(2));
    let charges: Vec<f64> = positions.iter().map(|_| (20.0 * random.f64()).exp() * (random.f64() - 0.5)).collect();
    let (space, mut expected) = (Space { shape: SHAPE, rules: [[Side::Periodic; 2], [Side::Clamp; 2]] }, vec![0.0; 30]);
    for (point, &position) in positions.iter().enumerate() {
        space.spread(&mut expected, position, charges[(point + charges.len() - 1) % charges.len()]);
    }
    on_every_device(|device| {
        assert_eq!(deposited(device, &positions, &charges)?, expected);
        Ok(())
    });
}

#[test]
fn one_launch_does_the_same_work_for_each_point_however_they_crowd() -> Result<()> {
    let (sender, launches) = mpsc::channel();
    let device = counting_emulator(move |accesses| sender.send(accesses).unwrap());
    // All over the grid, and all in one cell.
    for (side, for_each_cell) in [8.0, 1.0].into_iter().flat_map(|side| [4, 40, 160].map(|count| (side, count))) {
        let count = 30 * for_each_cell;
        deposited(&device, &crowd(count, side), &vec![1.0; count])?;
        let [accesses] = launches.try_iter().collect::<Vec<_>>()[..] else {
            panic!("several launches for {count} points")
        };
        // Each of four additions reads its number, two coordinates, a charge and its cell, and writes that.
        assert!((24 * count..26 * count).contains(&(accesses as usize)), "{accesses} accesses for {count} points");
    }
    Ok(())
}

#[test]
fn the_components_of_a_cell_share_a_launch_unless_one_reads_another() -> Result<()> {
    stencil! {
        fn push(v: &mut Grid<[f64; 3], 2>, p: &mut Grid<f64, 2>, few: &Points<2>, many: &Points<2>, count: usize) -> Result<()> {
            forall s in 0..count { v[few[s]] += [1.0, 2.0, 3.0]; }
            forall s in many { p[many[s]] += 0.5; }
            forall s in few { v[few[s]][1] += p[few[s]]; }
            forall s in many { p[many[s]] += 0.25; }
            Ok(())
        }
    }
    let cells = |device: &Device, count| {
        let (mut v, mut p) = (Grid::zeros(device, [40, 30])?, Grid::zeros(device, [31, 33])?);
        let [few, many] = [3, 500]
            .map(|count| Points::from_vec(device, crowd(count, 8.0).iter().map(|at| at.map(f64::abs)).collect()));
        push(&mut v, &mut p, &few?, &many?, count)?;
        Ok((v.to_vec()?, p.to_vec()?))
    };
    for count in [0, 3] {
        let expected = cells(&Device::open("reference")?, count)?;
        on_every_device(|device| cells(device, count).map(|found| assert!(found == expected)));
    }
    let (sender, launches) = mpsc::channel();
    cells(&counting_emulator(move |accesses| sender.send(accesses).unwrap()), 3)?;
    assert_eq!(launches.try_iter().count(), 3);
    Ok(())
}
