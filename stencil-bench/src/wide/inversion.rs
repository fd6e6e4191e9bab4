//! The exact gradient of a least-squares misfit by the squared Courant number, for all shots at once (axis 0), with
//! two-level checkpoints: the state is kept every `span` steps, and each span is run again to fill the snapshots.

use super::survey::{energy, offsets, ricker};
use super::{Call, Scale};
use std::ops::Range;
use stencil_runtime::{Device, Grid, Points, Result, stencil};

struct Survey {
    damp: Grid<f32, 2>,
    wavelet: Grid<f32, 1>,
    /// Shot, depth, offset.
    sources: Points<3>,
    receivers: Points<3>,
    span: usize,
}

stencil! {
    #[shared]
    use super::survey::into_layer;

    /// A gradient in depth, and `amount` of a round anomaly.
    fn model(m: &mut Grid<f32, 2>, damp: &mut Grid<f32, 2>, layer: usize, amount: f32) -> Result<()> {
        let [nz, nx] = m.shape();
        forall (z, x) in m {
            let (down, right) = (z as f32 / nz as f32, x as f32 / nx as f32);
            m = (0.3 + 0.15 * down).powi(2) + amount * (-30.0 * ((down - 0.4).powi(2) + (right - 0.5).powi(2))).exp();
            damp = 0.1 * (into_layer(z, nz, layer).powi(2) + into_layer(x, nx, layer).powi(2));
        }
        Ok(())
    }

    fn forward(
        survey: &Survey, m: &Grid<f32, 2>, #[boundary(constant(0.0))] u: &mut Grid<f32, 3>, previous: &mut Grid<f32, 3>,
        gather: &mut Grid<f32, 2>, steps: Range<usize>,
    ) -> Result<()> {
        let (damp, wavelet): (&Grid<f32, 2>, &Grid<f32, 1>) = (&survey.damp, &survey.wavelet);
        let (sources, receivers): (&Points<3>, &Points<3>) = (&survey.sources, &survey.receivers);
        for t in steps {
            forall (s, z, x) in u {
                let curvature = d2::<8>(u, z) + d2::<8>(u, x);
                previous = (2.0 * u - (1.0 - damp[z, x]) * previous + m[z, x] * curvature) / (1.0 + damp[z, x]);
            }
            swap(u, previous);
            forall s in sources { u[sources[s]] += wavelet[t]; }
            forall r in receivers { gather[t, r] = u[receivers[r]]; }
        }
        Ok(())
    }

    /// `forward` again, but it keeps snapshots and records nothing.
    fn replay(
        survey: &Survey, m: &Grid<f32, 2>, #[boundary(constant(0.0))] u: &mut Grid<f32, 3>, previous: &mut Grid<f32, 3>,
        snapshots: &mut Grid<f32, 4>, first: usize,
    ) -> Result<()> {
        let (damp, wavelet): (&Grid<f32, 2>, &Grid<f32, 1>) = (&survey.damp, &survey.wavelet);
        let sources: &Points<3> = &survey.sources;
        for t in 0..survey.span {
            forall (s, z, x) in u {
                let curvature = d2::<8>(u, z) + d2::<8>(u, x);
                snapshots[t, s, z, x] = curvature;
                previous = (2.0 * u - (1.0 - damp[z, x]) * previous + m[z, x] * curvature) / (1.0 + damp[z, x]);
            }
            swap(u, previous);
            forall s in sources { u[sources[s]] += wavelet[first + t]; }
        }
        Ok(())
    }

    /// The transpose of `forward`, by hand, and the imaging condition.
    fn adjoint(
        survey: &Survey,
        #[boundary(clamp)] m: &Grid<f32, 2>,
        #[boundary(constant(0.0))] q: &mut Grid<f32, 3>,
        later: &mut Grid<f32, 3>,
        snapshots: &Grid<f32, 4>,
        residual: &Grid<f32, 2>,
        gradient: &mut Grid<f32, 2>,
        first: usize,
    ) -> Result<()> {
        #[boundary(clamp)]
        let damp: &Grid<f32, 2> = &survey.damp;
        let receivers: &Points<3> = &survey.receivers;
        let span: usize = survey.span;
        for t in (0..span).rev() {
            forall (s, z, x) in q {
                let scale = 1.0 / (1.0 + damp[z, x]);
                let weighted = scale * m[z, x] * q;
                later = scale * (2.0 * q - (1.0 - damp[z, x]) * later) + d2::<8>(weighted, z) + d2::<8>(weighted, x);
            }
            swap(q, later);
            forall r in receivers { q[receivers[r]] += residual[first + t, r]; }
            forall (s, z, x) in q { gradient[z, x] += q * snapshots[t, s, z, x] / (1.0 + damp[z, x]); }
        }
        Ok(())
    }

    /// Turns `gather` into the residual, and gives the misfit.
    fn subtract(gather: &mut Grid<f32, 2>, observed: &Grid<f32, 2>) -> Result<f64> {
        let mut misfit: f64 = 0.0;
        forall (t, r) in gather {
            gather -= observed;
            misfit += 0.5 * (gather as f64).powi(2);
        }
        Ok(misfit)
    }
}

type State = (Grid<f32, 3>, Grid<f32, 3>);

impl Survey {
    fn at_rest(&self) -> Result<State> {
        let [nz, nx] = self.damp.shape();
        let u = Grid::zeros(self.damp.device(), [self.sources.len(), nz, nx])?;
        Ok((u.try_clone()?, u))
    }

    fn record(&self, m: &Grid<f32, 2>, mut checkpoints: Option<&mut Vec<State>>) -> Result<Grid<f32, 2>> {
        let ([steps], (mut u, mut previous)) = (self.wavelet.shape(), self.at_rest()?);
        let mut gather = Grid::zeros(m.device(), [steps, self.receivers.len()])?;
        for first in (0..steps).step_by(self.span) {
            if let Some(checkpoints) = &mut checkpoints {
                checkpoints.push((u.try_clone()?, previous.try_clone()?));
            }
            forward(self, m, &mut u, &mut previous, &mut gather, first..first + self.span)?;
        }
        Ok(gather)
    }

    fn gradient(&self, m: &Grid<f32, 2>, observed: &Grid<f32, 2>) -> Result<Grid<f32, 2>> {
        let ([nz, nx], mut checkpoints) = (m.shape(), vec![]);
        let mut residual = self.record(m, Some(&mut checkpoints))?;
        subtract(&mut residual, observed)?;
        let mut snapshots = Grid::zeros(m.device(), [self.span, self.sources.len(), nz, nx])?;
        let (mut gradient, (mut q, mut later)) = (Grid::zeros(m.device(), [nz, nx])?, self.at_rest()?);
        while let Some((mut u, mut previous)) = checkpoints.pop() {
            let first = checkpoints.len() * self.span;
            replay(self, m, &mut u, &mut previous, &mut snapshots, first)?;
            adjoint(self, m, &mut q, &mut later, &snapshots, &residual, &mut gradient, first)?;
        }
        Ok(gradient)
    }
}

pub(super) fn prepare(device: &Device, scale: Scale) -> Result<Call> {
    let sizes = [[2, 10, 18, 2, 8, 4], [4, 600, 1800, 40, 100, 10], [32, 600, 1800, 40, 2000, 50]];
    let [shots, nz, nx, layer, steps, span] = scale.pick(sizes);
    let plane = || Grid::zeros(device, [nz, nx]);
    let (mut m, mut truth, mut damp) = (plane()?, plane()?, plane()?);
    model(&mut m, &mut damp, layer, 0.0)?;
    model(&mut truth, &mut damp, layer, 0.02)?;
    let top = layer as f64;
    let sources = offsets(shots, nx, layer).enumerate().map(|(s, x)| [s as f64, top + 1.5, x]);
    let receivers = (0..shots).flat_map(|s| offsets(nx / 3, nx, layer).map(move |x| [s as f64, top + 2.25, x]));
    let (sources, receivers) =
        (Points::from_vec(device, sources.collect())?, Points::from_vec(device, receivers.collect())?);
    let survey = Survey { damp, wavelet: ricker(device, steps)?, sources, receivers, span };
    let observed = survey.record(&truth, None)?;
    Ok(Box::new(move || energy(&survey.gradient(&m, &observed)?)))
}
