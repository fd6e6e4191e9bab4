use std::array::from_fn;

use stencil_runtime::{Device, Grid, Result};

use super::spacetime::{derivative, invert};
use super::*;

#[test]
fn a_drifting_diagonal_gauge_wave_converges_at_fourth_order() -> Result<()> {
    let wave = GaugeWave { amplitude: 0.1, waves: [0, 1, 1], drift: [0.1, 0.3, -0.2] };
    let device = Device::open("cpu")?;
    let (coarse, fine) = (wave.error_after(0.0625, &device, 16)?, wave.error_after(0.0625, &device, 32)?);
    let order = (coarse / fine).log2();
    assert!((3.8..4.3).contains(&order), "the errors {coarse} and {fine} give the order {order}");
    Ok(())
}

/// A spinning black hole, in Kerr-Schild coordinates that are bent in space and time, so that no term vanishes.
struct BentKerr;

impl Spacetime for BentKerr {
    fn slice(&self, event: [f64; 4]) -> Slice {
        const SPIN: f64 = 0.6;
        const BENDING: f64 = 0.1;
        const WAVES: [[f64; 4]; 4] =
            [[0.9, -1.1, 0.7, 0.8], [1.2, 0.6, -0.9, -0.7], [-0.8, 1.0, 1.3, 0.5], [0.7, -0.9, 1.1, 0.6]];
        let phases = WAVES.map(|wave| (0..4).map(|n| wave[n] * event[n]).sum::<f64>());
        let [x, y, z, _] = from_fn(|m| event[m] + BENDING * phases[m].sin());
        let jacobian: [[f64; 4]; 4] =
            from_fn(|m| from_fn(|n| f64::from(m == n) + BENDING * WAVES[m][n] * phases[m].cos()));

        let half = (x * x + y * y + z * z - SPIN * SPIN) / 2.0;
        let r = (half + half.hypot(SPIN * z)).sqrt();
        let ring = r * r + SPIN * SPIN;
        let null = [(r * x + SPIN * y) / ring, (r * y - SPIN * x) / ring, z / r, 1.0];
        let strength = 2.0 * r.powi(3) / (r.powi(4) + (SPIN * z).powi(2));
        let bent_null: [f64; 4] = from_fn(|n| (0..4).map(|m| null[m] * jacobian[m][n]).sum());
        let g = |p: usize, q: usize| {
            let flat = (0..4).map(|m| if m == 3 { -1.0 } else { 1.0 } * jacobian[m][p] * jacobian[m][q]).sum::<f64>();
            flat + strength * bent_null[p] * bent_null[q]
        };

        let metric = from_fn(|i| from_fn(|j| g(i, j)));
        let shift = invert(metric).0.map(|row| (0..3).map(|j| row[j] * g(j, 3)).sum());
        Slice { lapse: ((0..3).map(|i| shift[i] * g(i, 3)).sum::<f64>() - g(3, 3)).sqrt(), shift, metric }
    }
}

/// A gauge wave has a constant shift and no curvature, which leaves many terms untried.
#[test]
fn every_rate_converges_at_fourth_order_near_a_black_hole() -> Result<()> {
    // The shift has both signs here.
    let centre = [1.9, -1.4, 1.1, 0.3];
    let fields = |event: [f64; 4]| {
        let mut fields = BentKerr.fields(event);
        (0..3).for_each(|i| fields[DRIVER[i]] = (event[0] + (i + 1) as f64 * event[1] - event[2]).sin());
        fields
    };
    let (u, d): (_, [_; 4]) = (fields(centre), from_fn(|axis| derivative(fields, centre, axis)));
    let advection = |n: usize| (0..3).map(|i| u[SHIFT[i]] * d[i][n]).sum::<f64>();
    let mut exact = d[3];
    exact[LAPSE] = advection(LAPSE) - 2.0 * u[LAPSE] * u[K];
    for i in 0..3 {
        exact[SHIFT[i]] = advection(SHIFT[i]) + 0.75 * u[DRIVER[i]];
        exact[DRIVER[i]] = advection(DRIVER[i]) + exact[GAMMA[i]] - advection(GAMMA[i]) - u[DRIVER[i]];
    }

    let device = Device::open("cpu")?;
    let errors = |spacing: f64| -> Result<[f64; FIELDS]> {
        let event =
            |cell: [usize; 3]| from_fn(|n| centre[n] + cell.get(n).map_or(0.0, |&i| (i as f64 - 3.0) * spacing));
        let (u, mut rate) =
            (Grid::from_fn(&device, [7; 3], |cell| fields(event(cell)))?, Grid::zeros(&device, [7; 3])?);
        right_hand_side(&mut rate, &u, &Settings::moving_punctures(spacing))?;
        let rate = rate.get([3; 3])?;
        Ok(from_fn(|n| rate[n] - exact[n]))
    };
    let (coarse, fine) = (errors(0.04)?, errors(0.02)?);
    for (n, (coarse, fine)) in coarse.into_iter().zip(fine).enumerate() {
        let order = (coarse / fine).log2();
        // Dissipation and upwinding add errors of fifth order, of either sign.
        assert!(order > 3.5, "field {n} has the errors {coarse} and {fine}, and so the order {order}");
    }
    Ok(())
}

#[test]
fn the_shortest_wave_is_damped_by_dissipation_and_by_advection_either_way() -> Result<()> {
    let (device, settings) = (Device::open("cpu")?, Settings::moving_punctures(1.0));
    for speed in [-0.3, 0.0, 0.3] {
        let mut flat = GaugeWave { amplitude: 0.0, waves: [1; 3], drift: [0.0, speed, 0.0] }.fields([0.0; 4]);
        let cells = [1.0, -1.0].map(|sign| {
            flat[DRIVER[0]] = sign;
            flat
        });
        let mut rate = Grid::zeros(&device, [1, 2, 1])?;
        right_hand_side(&mut rate, &Grid::from_vec(&device, [1, 2, 1], cells.to_vec())?, &settings)?;
        let decay = -rate.get([0; 3])?[DRIVER[0]];
        let expected = settings.damping + settings.dissipation + 8.0 / 3.0 * speed.abs();
        assert!((decay - expected).abs() < 1e-12, "at the speed {speed} it decays at {decay}, not {expected}");
    }
    Ok(())
}
