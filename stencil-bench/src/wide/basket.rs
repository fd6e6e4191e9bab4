//! American puts on a basket of two stocks, for many strikes at once: Douglas's ADI scheme in logarithms of the prices,
//! with a tridiagonal solve along each axis.

use super::{Call, Scale};
use stencil_runtime::{Device, Grid, Result, stencil};

const VOLATILITY: f64 = 0.3;
const CORRELATION: f64 = 0.5;
const INTEREST: f64 = 0.05;

stencil! {
    #[point]
    fn payoff(strike: f64, a: f64, b: f64) -> f64 { (strike - 0.5 * (a + b)).max(0.0) }

    /// `weights` are those of a step along one axis. `pivots` are the reciprocals from the factors of its implicit half.
    fn price(
        #[boundary(clamp)] v: &mut Grid<f64, 3>,
        strikes: &Grid<f64, 1>,
        prices: &Grid<f64, 1>,
        pivots: &Grid<f64, 1>,
        weights: [f64; 3],
        mixed: f64,
        steps: usize,
    ) -> Result<()> {
        let ([count, n, _], [low, own, high]) = (v.shape(), weights);
        #[boundary(constant(0.0))]
        let mut d: Grid<f64, 3> = Grid::zeros(v.device(), v.shape())?;
        forall (k, i, j) in v { v = payoff(strikes[k], prices[i], prices[j]); }
        for _ in 0..steps {
            forall (k, i, j) in v {
                d = low * (v[k, i - 1, j] + v[k, i, j - 1]) + 2.0 * own * v + high * (v[k, i + 1, j] + v[k, i, j + 1])
                    + mixed * d1::<2>(d1::<2>(v, i), j);
            }
            sweep (k, i, j) in d { d = (d + 0.5 * low * d[k, i - 1, j]) * pivots[i]; }
            sweep (k, i, j) in (0..count, (0..n).rev(), 0..n) { d += 0.5 * high * pivots[i] * d[k, i + 1, j]; }
            sweep (k, i, j) in d { d = (d + 0.5 * low * d[k, i, j - 1]) * pivots[j]; }
            sweep (k, i, j) in (0..count, 0..n, (0..n).rev()) { d += 0.5 * high * pivots[j] * d[k, i, j + 1]; }
            forall (k, i, j) in v { v = (v + d).max(payoff(strikes[k], prices[i], prices[j])); }
        }
        Ok(())
    }
}

pub(super) fn prepare(device: &Device, scale: Scale) -> Result<Call> {
    let (count, n, steps) = scale.pick([(2, 9, 3), (16, 257, 50), (256, 257, 200)]);
    let (dx, dt) = (4.0 / (n - 1) as f64, 1.0 / steps as f64);
    let diffusion = 0.5 * VOLATILITY.powi(2) * dt / (dx * dx);
    let drift = 0.5 * (INTEREST - 0.5 * VOLATILITY.powi(2)) * dt / dx;
    let weights @ [low, own, high] = [diffusion - drift, -2.0 * diffusion - 0.5 * INTEREST * dt, diffusion + drift];
    let next = |pivot: &f64| Some(1.0 / (1.0 - 0.5 * own - 0.25 * low * high * pivot));
    let pivots = Grid::from_vec(device, [n], std::iter::successors(next(&0.0), next).take(n).collect())?;
    let strikes = Grid::from_fn(device, [count], |[k]| 0.8 + 0.4 * k as f64 / count as f64)?;
    let prices = Grid::from_fn(device, [n], |[i]| (dx * i as f64 - 2.0).exp())?;
    let mut v = Grid::zeros(device, [count, n, n])?;
    Ok(Box::new(move || {
        price(&mut v, &strikes, &prices, &pivots, weights, 2.0 * CORRELATION * diffusion, steps)?;
        v.get([count / 2, n / 2, n / 2])
    }))
}
