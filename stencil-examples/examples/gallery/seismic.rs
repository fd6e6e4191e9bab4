//! An acoustic wave from one shot, of eighth order in space, inside a layer that absorbs it.
//!
//! The picture is the gather: what each receiver records, with time running down.

use crate::{Output, with_progress};
use anyhow::ensure;
use std::f32::consts::PI;
use std::ops::Range;
use std::path::PathBuf;
use stencil_runtime::{Device, Grid, Points, Result, stencil};

#[derive(clap::Args)]
pub struct Options {
    /// A .npy file of float32 speeds in m/s, depth first; by default, three layers, of which one dips.
    model: Option<PathBuf>,
    /// Metres between cells.
    #[arg(long, default_value_t = 5.0)]
    spacing: f32,
    /// The source's peak, in Hz.
    #[arg(long, default_value_t = 20.0)]
    frequency: f32,
    /// How long to record.
    #[arg(long, default_value_t = 1.4)]
    seconds: f32,
    #[arg(long, default_value = "seismic.png")]
    output: Output,
}

/// The cells of the absorbing layer around the model.
const LAYER: usize = 50;

/// The most cells that a wave crosses in a step.
const COURANT: f32 = 0.5;

stencil! {
    /// The fastest speed, and the number of cells that have none.
    fn survey(model: &Grid<f32, 2>) -> Result<(f32, i64)> {
        let (mut fastest, mut invalid): (f32, i64) = (0.0, 0);
        forall (i, j) in model {
            if model > 0.0 && model.is_finite() { fastest = fastest.max(model); } else { invalid += 1; }
        }
        Ok((fastest, invalid))
    }

    /// Continues the model into the layer, where the damping grows with the cube of the depth.
    fn surround(#[boundary(clamp)] model: &Grid<f32, 2>, layer: usize, dt_over_dx: f32) -> Result<Grid<[f32; 2], 2>> {
        let [rows, columns] = model.shape();
        let mut medium: Grid<[f32; 2], 2> = Grid::zeros(model.device(), [rows + 2 * layer, columns + 2 * layer])?;
        forall (i, j) in medium {
            let (y, x) = (i - layer, j - layer);
            let courant = model[i - layer, j - layer] * dt_over_dx;
            let outside = [y - y.clamp(0, rows - 1), x - x.clamp(0, columns - 1)];
            let depth = (outside.map(|cells| cells * cells).sum() as f32).sqrt() / layer as f32;
            medium = [courant * courant, 12.0 * courant * depth.powi(3) / layer as f32];
        }
        Ok(medium)
    }

    struct Shot {
        u: Grid<f32, 2>,
        previous: Grid<f32, 2>,
        /// For each cell, the squared Courant number and the damping in a step.
        medium: Grid<[f32; 2], 2>,
        source: Points<2>,
        wavelet: Grid<f32, 1>,
        receivers: Points<2>,
        gather: Grid<f32, 2>,
    }

    impl Shot {
        fn advance(&mut self, steps: Range<usize>) -> Result<()> {
            let Shot { u, previous, medium, source, wavelet, receivers, gather } = self;
            for t in steps {
                forall r in receivers { gather[t, r] = u[receivers[r]]; }
                forall (i, j) in u.interior(4) {
                    let [courant_squared, damping] = medium;
                    let pull = courant_squared * laplace::<8>(u);
                    previous = (2.0 * u - (1.0 - damping) * previous + pull) / (1.0 + damping);
                }
                swap(u, previous);
                forall s in source { u[source[s]] += wavelet[t]; }
            }
            Ok(())
        }
    }

    /// Every second row, made louder with time and clipped, so that the weak reflections show.
    fn display(gather: &Grid<f32, 2>) -> Result<Grid<f32, 2>> {
        let [steps, receivers] = gather.shape();
        let mut picture: Grid<f32, 2> = Grid::zeros(gather.device(), [steps / 2, receivers])?;
        let mut loudest: f32 = 0.0;
        forall (t, r) in picture {
            picture = t as f32 * gather[2 * t, r];
            loudest = loudest.max(picture.abs());
        }
        forall (t, r) in picture { picture = (3.0 * picture / loudest).tanh(); }
        Ok(picture)
    }
}

/// Ricker's wavelet, `periods` after it begins.
fn ricker(periods: f32) -> f32 {
    let phase = (PI * (periods - 1.0)).powi(2);
    (1.0 - 2.0 * phase) * (-phase).exp()
}

/// Records a shot in the middle of the model's top row, along that row.
fn shoot(model: &Grid<f32, 2>, dt_over_dx: f32, periods_per_step: f32, steps: usize) -> anyhow::Result<Grid<f32, 2>> {
    let (device, [_, columns]) = (model.device(), model.shape());
    let medium = surround(model, LAYER, dt_over_dx)?;
    let on_top = |x: f64| [LAYER as f64, LAYER as f64 + x];
    let mut shot = Shot {
        u: Grid::zeros(device, medium.shape())?,
        previous: Grid::zeros(device, medium.shape())?,
        medium,
        source: Points::from_vec(device, vec![on_top((columns - 1) as f64 / 2.0)])?,
        wavelet: Grid::from_fn(device, [steps], |[t]| ricker(t as f32 * periods_per_step))?,
        receivers: Points::from_vec(device, (0..columns).map(|x| on_top(x as f64)).collect())?,
        gather: Grid::zeros(device, [steps, columns])?,
    };
    with_progress(steps, |steps| shot.advance(steps))?;
    Ok(shot.gather)
}

pub fn run(device: &Device, Options { model, spacing, frequency, seconds, output }: Options) -> anyhow::Result<()> {
    ensure!([spacing, frequency, seconds].iter().all(|&x| x > 0.0), "spacing, frequency and seconds must be positive");
    let layers = |[i, j]: [usize; 2]| {
        if i < 60 {
            1500.0
        } else if i < 110 + j / 10 {
            2100.0
        } else {
            3000.0
        }
    };
    let model = match model {
        Some(path) => Grid::load_npy(device, path)?,
        None => Grid::from_fn(device, [240, 601], layers)?,
    };
    let (fastest, invalid) = survey(&model)?;
    ensure!(fastest > 0.0 && invalid == 0, "the model needs positive, finite speeds, and {invalid} cells have none");
    let dt = COURANT * spacing / fastest;
    let gather = shoot(&model, dt / spacing, frequency * dt, (seconds / dt).ceil() as usize)?;
    println!("{} samples, {:.4} ms apart", gather.shape()[0], 1e3 * dt);
    match output {
        Output::Png(_) => output.save(&display(&gather)?),
        _ => output.save(&gather),
    }
}

#[test]
fn in_uniform_ground_a_trace_is_the_analytic_one_and_no_echo_follows() -> anyhow::Result<()> {
    let (steps, periods_per_step, distance) = (320, 0.03, 15.0);
    let model = Grid::from_fn(&crate::test_device(), [1, 31], |_| 1.0)?;
    let trace = shoot(&model, COURANT, periods_per_step, steps)?.read_part([0..steps, 0..1])?;
    // The wavelet convolved with the Green's function of the plane, whose singularity a cosh removes.
    let exact = |t: usize| {
        let delayed = |n: u16| t as f32 - distance / COURANT * (0.005 * (f32::from(n) + 0.5)).cosh();
        (0..800).map(|n| 0.005 * ricker(periods_per_step * delayed(n))).sum::<f32>() / (2.0 * PI * COURANT * COURANT)
    };
    let peak = (0..steps).map(exact).fold(0.0, f32::max);
    // Without the damping, echoes would be nearly as loud as the peak.
    for (t, found) in trace.into_iter().enumerate() {
        assert!((found - exact(t)).abs() < 0.025 * peak, "{found} at step {t}, not {}", exact(t));
    }
    Ok(())
}
