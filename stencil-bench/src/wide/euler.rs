//! Compressible Euler: MUSCL (minmod, on primitives) + HLLC, SSP-RK2, dt from the CFL number at every step.

use super::{Call, Scale};
use stencil_runtime::{Device, Grid, Result, stencil};

stencil! {
    const GAMMA: f64 = 1.4;
    const CFL: f64 = 0.8;

    /// Density, momentum along axis 0 and 1, energy; or density, the two velocities, pressure.
    type State = [f64; 4];

    #[point]
    fn primitive([rho, mx, my, energy]: State) -> State {
        let (u, v) = (mx / rho, my / rho);
        [rho, u, v, (GAMMA - 1.0) * (energy - 0.5 * rho * (u * u + v * v))]
    }

    #[point]
    fn minmod(a: f64, b: f64) -> f64 {
        if a * b <= 0.0 { 0.0 } else if a.abs() < b.abs() { a } else { b }
    }

    /// The flux between primitive states, where velocity `n` is normal to the face.
    #[point]
    fn hllc(left: State, right: State, n: usize) -> State {
        let (cl, cr) = ((GAMMA * left[3] / left[0]).sqrt(), (GAMMA * right[3] / right[0]).sqrt());
        let (sl, sr) = ((left[n] - cl).min(right[n] - cr), (left[n] + cl).max(right[n] + cr));
        let (ml, mr) = (left[0] * (sl - left[n]), right[0] * (sr - right[n]));
        let contact = (right[3] - left[3] + ml * left[n] - mr * right[n]) / (ml - mr);
        let (w, s, m) = if contact >= 0.0 { (left, sl, ml) } else { (right, sr, mr) };
        let [rho, u, v, p] = w;
        let energy = p / (GAMMA - 1.0) + 0.5 * rho * (u * u + v * v);
        let q = [rho, rho * u, rho * v, energy];
        let mut flux = q * w[n];
        flux[n] += p;
        flux[3] += p * w[n];
        let mut star = [1.0, u, v, energy / rho + (contact - w[n]) * (contact + p / m)];
        star[n] = contact;
        if sl >= 0.0 || sr <= 0.0 { flux } else { flux + s * (star * (m / (s - contact)) - q) }
    }

    #[point]
    fn outflow(w: Field<State>, x: Axis, n: usize) -> State {
        let mut slope = [0.0; 4];
        for c in 0..4 {
            slope[c] = minmod(w[c] - w[c].shift(x, -1), w[c].shift(x, 1) - w[c]);
        }
        let flux = hllc(w + 0.5 * slope, (w - 0.5 * slope).shift(x, 1), n);
        flux - flux.shift(x, -1)
    }

    #[point]
    fn tendency(q: Field<State>, i: Axis, j: Axis) -> State {
        let w = primitive(q);
        -(outflow(w, i, 1) + outflow(w, j, 2))
    }

    /// Gives the time reached.
    fn advance(#[boundary(clamp)] q: &mut Grid<State, 2>, dx: f64, end: f64, most_steps: usize) -> Result<f64> {
        #[boundary(clamp)]
        let mut stage = q.try_clone()?;
        let (mut time, mut steps) = (0.0, 0);
        while time < end && steps < most_steps {
            let mut fastest: f64 = 0.0;
            forall (i, j) in q {
                let [rho, u, v, p] = primitive(q);
                fastest = fastest.max(u.abs() + v.abs() + 2.0 * (GAMMA * p / rho).sqrt());
            }
            let dt = (CFL * dx / fastest).min(end - time);
            forall (i, j) in q { stage = q + dt / dx * tendency(q, i, j); }
            forall (i, j) in q { q = 0.5 * (q + stage + dt / dx * tendency(stage, i, j)); }
            time += dt;
            steps += 1;
        }
        Ok(time)
    }
}

fn conserved([rho, u, v, p]: State) -> State {
    [rho, rho * u, rho * v, p / (GAMMA - 1.0) + 0.5 * rho * (u * u + v * v)]
}

pub(super) fn prepare(device: &Device, scale: Scale) -> Result<Call> {
    let (n, steps) = scale.pick([(10, 3), (512, 60), (4096, 500)]);
    // Lax and Liu's configuration 3.
    let quadrants = |[i, j]: [usize; 2]| {
        conserved(match (2 * i >= n, 2 * j >= n) {
            (true, true) => [1.5, 0.0, 0.0, 1.5],
            (false, true) => [0.5323, 1.206, 0.0, 0.3],
            (false, false) => [0.138, 1.206, 1.206, 0.029],
            (true, false) => [0.5323, 0.0, 1.206, 0.3],
        })
    };
    let initial = Grid::from_fn(device, [n, n], quadrants)?;
    Ok(Box::new(move || {
        let mut q = initial.try_clone()?;
        let time = advance(&mut q, 1.0 / n as f64, f64::INFINITY, steps)?;
        Ok(time + q.get([n / 2, n / 2])?[0])
    }))
}
