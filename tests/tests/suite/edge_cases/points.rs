//! Scattered points on a grid's first and last cells, where the cell beyond has no weight and does not exist.

use stencil_runtime::{Grid, Points, Result, stencil};
use stencil_tests::on_every_device;

#[test]
fn points_may_lie_on_the_ends_of_a_line() {
    stencil! {
        fn spread_and_sample(u: &mut Grid<f64, 1>, points: &Points<1>, found: &mut Grid<f64, 1>) -> Result<()> {
            forall s in points { u[points[s]] += 1.0; }
            forall s in points { found[s] = u[points[s]]; }
            Ok(())
        }
    }
    on_every_device(|device| {
        let (mut u, mut found) = (Grid::zeros(device, [8])?, Grid::zeros(device, [4])?);
        spread_and_sample(&mut u, &Points::from_vec(device, vec![[0.0], [3.0], [3.5], [7.0]])?, &mut found)?;
        assert_eq!(u.to_vec()?, [1.0, 0.0, 0.0, 1.5, 0.5, 0.0, 0.0, 1.0]);
        assert_eq!(found.to_vec()?, [1.0, 1.5, 1.0, 1.0]);
        Ok(())
    });
}

#[test]
fn points_on_the_last_column_do_not_spill_into_the_next_row() {
    stencil! {
        fn spread(u: &mut Grid<f32, 2>, points: &Points<2>) -> Result<()> {
            forall s in points { u[points[s]] += f32::INFINITY; }
            Ok(())
        }
    }
    on_every_device(|device| {
        // No padding follows a row of 32, and a weight of zero would turn infinity into NaN.
        let mut u = Grid::zeros(device, [3, 32])?;
        spread(&mut u, &Points::from_vec(device, vec![[0.5, 31.0], [2.0, 31.0]])?)?;
        let mut row = [0.0; 32];
        row[31] = f32::INFINITY;
        assert_eq!(u.to_vec()?, [row; 3].as_flattened());
        Ok(())
    });
}
