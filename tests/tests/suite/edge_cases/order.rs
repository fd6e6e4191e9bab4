//! Statements and steps that could overtake each other.

use crate::language::line;
use stencil_runtime::{Grid, Result, stencil};
use stencil_tests::on_every_device;

#[test]
fn two_updates_of_one_grid_both_count() {
    stencil! {
        fn add(u: &mut Grid<f64, 2>) -> Result<()> {
            forall (i, j) in u { u += 4.0; u += 8.0; }
            Ok(())
        }
    }
    on_every_device(|device| {
        let mut u = Grid::from_fn(device, [3, 5], |_| 1.0)?;
        add(&mut u)?;
        assert_eq!(u.to_vec()?, [13.0; 15]);
        Ok(())
    });
}

#[test]
fn a_grid_that_is_read_and_written_has_no_race() {
    stencil! {
        fn neighbours(#[boundary(periodic)] u: &mut Grid<i32, 1>) -> Result<()> {
            forall i in u { u = u[i - 1] + u[i + 1]; }
            Ok(())
        }
    }
    on_every_device(|device| {
        let mut u = line(device, &[1, 2, 3, 4])?;
        neighbours(&mut u)?;
        assert_eq!(u.to_vec()?, [6, 4, 6, 4]);
        Ok(())
    });
}

#[test]
fn the_last_step_is_recorded_and_run() {
    stencil! {
        fn record(history: &mut Grid<f64, 3>, u: &mut Grid<f64, 2>) -> Result<()> {
            for t in 0..4 {
                forall (i, j) in u { history[t, i, j] = u; u += 2.0; }
            }
            Ok(())
        }
    }
    on_every_device(|device| {
        let (mut history, mut u) = (Grid::zeros(device, [4, 2, 3])?, Grid::from_fn(device, [2, 3], |_| 10.0)?);
        record(&mut history, &mut u)?;
        assert_eq!(history.to_vec()?, [10.0, 12.0, 14.0, 16.0].map(|level| [level; 6]).as_flattened());
        assert_eq!(u.to_vec()?, [18.0; 6]);
        Ok(())
    });
}
