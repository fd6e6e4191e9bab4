//! Interpolation at scattered points, and spreading from them.

use super::{line, refusal};
use stencil_runtime::{Grid, Points, Result, stencil};
use stencil_tests::on_every_device;

stencil! {
    fn sample(trace: &mut Grid<f32, 1>, u: &Grid<f32, 2>, receivers: &Points<2>, down: f64) -> Result<f32> {
        let mut total = 0.0;
        forall r in receivers {
            trace = u[receivers[r] - [0.0, 0.5] + [down, 0.0]];
            total += u[receivers[r]];
        }
        Ok(total)
    }

    fn shoot(u: &mut Grid<f64, 1>, wavelet: &Grid<f64, 2>, sources: &Points<1>) -> Result<()> {
        for t in 0..wavelet.shape()[0] {
            forall s in sources {
                if s != 2 { u[sources[s]] += wavelet[t, s]; } else { u[sources[s]] -= 100.0; }
            }
        }
        Ok(())
    }

    fn push(force: &mut Grid<[f64; 2], 2>, at: [f64; 2]) -> Result<()> {
        let marker: Points<2> = Points::from_vec(force.device(), vec![[0.0, 0.0], at])?;
        force[marker[1]] += [4.0, 8.0];
        forall s in 0..marker.len() - 1 { force[marker[s]][1] += 100.0; }
        Ok(())
    }
}

#[test]
fn interpolation_is_exact_on_a_plane() {
    on_every_device(|device| {
        let u = Grid::from_fn(device, [4, 4], |[i, j]| (10 * i + j) as f32)?;
        let (mut trace, receivers) =
            (line(device, &[0.0; 2])?, Points::from_vec(device, vec![[0.5, 1.25], [2.0, 3.0]])?);
        assert_eq!(sample(&mut trace, &u, &receivers, 1.0)?, 6.25 + 23.0);
        assert_eq!(trace.to_vec()?, [15.75, 32.5]);
        assert!(refusal(sample(&mut trace, &u, &receivers, 1.5).map(drop)).contains("`receivers`"));
        assert_eq!(sample(&mut line(device, &[])?, &u, &Points::from_vec(device, Vec::new())?, 0.0)?, 0.0);
        Ok(())
    });
}

#[test]
fn points_that_touch_one_cell_all_count() {
    on_every_device(|device| {
        let (mut u, sources) = (line(device, &[0.0; 4])?, Points::from_vec(device, vec![[1.0], [1.25], [3.0]])?);
        shoot(&mut u, &Grid::from_vec(device, [2, 3], vec![1.0, 4.0, 0.0, 2.0, 8.0, 0.0])?, &sources)?;
        assert_eq!(u.to_vec()?, [0.0, 12.0, 3.0, -200.0]);
        Ok(())
    });
}

#[test]
fn arrays_are_spread_whole_or_by_component() {
    on_every_device(|device| {
        let mut force = Grid::zeros(device, [2, 2])?;
        push(&mut force, [0.5, 0.5])?;
        assert_eq!(force.to_vec()?, [[1.0, 102.0], [1.0, 2.0], [1.0, 2.0], [1.0, 2.0]]);
        Ok(())
    });
}
