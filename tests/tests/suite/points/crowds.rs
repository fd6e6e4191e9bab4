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
