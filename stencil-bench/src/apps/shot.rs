//! A seismic shot: an acoustic wave of eighth order, with a source and a plane of receivers between the cells.

use std::array;
use std::f32::consts::PI;
use std::ops::Range;

use stencil_runtime::{Device, Grid, Points, Result, stencil};

use super::App;
use crate::cases::wave;
use crate::check::probes;
use crate::field::Field;
use crate::problem::{Expected, State, Wave};
use crate::weights::indices;

pub(super) struct Shot {
    state: State<f32, 3>,
    survey: Survey,
}

struct Survey {
    sources: Points<3>,
    /// What each source adds at each step.
    wavelet: Grid<f32, 2>,
    receivers: Points<3>,
    /// What each receiver finds at each step.
    trace: Grid<f32, 2>,
}

stencil! {
    /// `m` is the squared Courant number.
    fn shoot(
        u: &mut Grid<f32, 3>,
        previous: &mut Grid<f32, 3>,
        m: &Grid<f32, 3>,
        survey: &mut Survey,
        steps: Range<usize>,
    ) -> Result<()> {
        let sources: &Points<3> = &survey.sources;
        let wavelet: &Grid<f32, 2> = &survey.wavelet;
        let receivers: &Points<3> = &survey.receivers;
        let trace: &mut Grid<f32, 2> = &mut survey.trace;
        for t in steps.start..steps.end {
            forall (i, j, k) in u.interior(4) {
                previous = 2.0 * u - previous + m * laplace::<8>(u);
            }
            swap(u, previous);
            forall s in sources {
                u[sources[s]] += wavelet[t, s];
            }
            forall r in receivers {
                trace[t, r] = u[receivers[r]];
            }
        }
        Ok(())
    }
}

/// The position that lies these shares of the way through the interior.
fn inside(side: usize, shares: [f64; 3]) -> [f64; 3] {
    shares.map(|share| Shot::BORDER as f64 + share * (side - 2 * Shot::BORDER - 1) as f64)
}

fn source(side: usize) -> [f64; 3] {
    inside(side, [0.03, 0.47, 0.56])
}

fn receivers(side: usize) -> Vec<[f64; 3]> {
    let position = |[row, column]: [usize; 2]| [0.02, (row as f64 + 0.5) / 25.0, (column as f64 + 0.5) / 40.0];
    indices([25, 40]).map(|place| inside(side, position(place))).collect()
}

/// Ricker's wavelet, wide enough to be felt at every step.
fn ricker(step: usize) -> f32 {
    let phase = (PI * (step as f32 / Shot::STEPS as f32 - 0.5)).powi(2);
    (1.0 - 2.0 * phase) * (-phase).exp()
}

/// The eight cells around a position.
fn corners(position: [f64; 3]) -> impl Iterator<Item = [usize; 3]> {
    indices([2; 3]).map(move |corner| array::from_fn(|axis| position[axis] as usize + corner[axis]))
}

/// The multilinear weight of `cell` for a position.
fn weight(position: [f64; 3], cell: [usize; 3]) -> f64 {
    (0..3).map(|axis| (1.0 - (position[axis] - cell[axis] as f64).abs()).max(0.0)).product()
}

impl App for Shot {
    const SIDE: usize = 768;
    const BORDER: usize = 4;
    const BYTES: usize = 4 * size_of::<f32>();

    fn start(device: &Device, side: usize) -> anyhow::Result<Shot> {
        let receivers = receivers(side);
        let survey = Survey {
            sources: Points::from_vec(device, vec![source(side)])?,
            wavelet: Grid::from_fn(device, [Self::STEPS, 1], |[step, _]| ricker(step))?,
            trace: Grid::zeros(device, [Self::STEPS, receivers.len()])?,
            receivers: Points::from_vec(device, receivers)?,
        };
        // From noise, since a field that is mostly zero would show few faults and draw little power.
        Ok(Shot { state: wave().start(device, [side; 3])?, survey })
    }

    fn updates(&self) -> usize {
        self.state.u.shape().iter().map(|length| length - 2 * Self::BORDER).product()
    }

    fn advance(&mut self, steps: Range<usize>) -> Result<()> {
        let Wave { previous, m } = self.state.wave.as_mut().expect("a shot starts as a wave");
        shoot(&mut self.state.u, previous, m, &mut self.survey, steps)
    }

    fn checked_step(&mut self, step: usize) -> anyhow::Result<()> {
        let (shape @ [side, ..], wave, epsilon) = (self.state.u.shape(), wave(), f64::from(f32::EPSILON));
        let mut cells = Vec::new();
        for cell in probes(shape, Self::BORDER).chain(corners(source(side))) {
            let Expected { value, tolerance } = wave.expected(&self.state, cell)?;
            let added = weight(source(side), cell) * f64::from(ricker(step));
            cells.push((cell, Expected { value: value + added, tolerance: tolerance + 4.0 * epsilon * added.abs() }));
        }
        self.advance(step..step + 1)?;
        for (cell, expected) in cells {
            expected.compare(format_args!("cell {cell:?}"), self.state.u.get(cell)?)?;
        }
        for (receiver, position) in receivers(side).into_iter().enumerate() {
            let terms = corners(position).map(|cell| Ok(weight(position, cell) * f64::from(self.state.u.get(cell)?)));
            let expected = Expected::sum(&terms.collect::<Result<Vec<_>>>()?, epsilon);
            expected.compare(format_args!("receiver {receiver}"), self.survey.trace.get([step, receiver])?)?;
        }
        Ok(())
    }

    fn cells(&self) -> anyhow::Result<Vec<f32>> {
        Ok([self.state.u.to_vec()?, self.survey.trace.to_vec()?].concat())
    }

    fn differences(&self, other: &Shot) -> anyhow::Result<i64> {
        Ok(self.state.u.differences(&other.state.u)? + self.survey.trace.differences(&other.survey.trace)?)
    }
}
