//! A seismic shot in 3-D, shared among the processes that `mpiexec` starts.
//!
//! ```sh
//! cargo build --release -p stencil-examples --features mpi --example distributed
//! mpiexec -n 4 target/release/examples/distributed --output wave.npy --traces traces.npy
//! ```
//!
//! The files are the same, byte for byte, on any number of ranks and on any device.

use std::f32::consts::PI;
use std::path::PathBuf;

use clap::Parser;
use stencil_runtime::{Device, Distribution, Grid, Points, Report, Result, stencil};

const RECEIVERS: usize = 64;
/// Of the source's wavelet, in steps.
const PERIOD: f32 = 30.0;

stencil! {
    /// The cells at each side that stay at rest, since the stencil reaches that far.
    const BORDER: usize = 4;

    /// An acoustic wave of eighth order. `m` is the squared Courant number.
    fn shoot(
        u: &mut Grid<f32, 3>,
        m: &Grid<f32, 3>,
        sources: &Points<3>,
        wavelet: &Grid<f32, 2>,
        receivers: &Points<3>,
        traces: &mut Grid<f32, 2>,
    ) -> Result<()> {
        let mut previous: Grid<f32, 3> = Grid::zeros(u.device(), u.shape())?;
        let steps: usize = wavelet.shape()[0];
        for t in 0..steps {
            forall (i, j, k) in u.interior(BORDER) {
                previous = 2.0 * u - previous + m * laplace::<8>(u);
            }
            swap(u, previous);
            forall s in sources {
                u[sources[s]] += wavelet[t, s];
            }
            forall r in receivers {
                traces[t, r] = u[receivers[r]];
            }
        }
        Ok(())
    }
}

/// A seismic shot in a cube of two layers, shared among MPI ranks. STENCIL_DEVICE chooses each rank's device.
#[derive(Parser)]
struct Options {
    /// Cells along each axis
    #[arg(long, default_value_t = 96, value_parser = clap::value_parser!(u32).range(12..))]
    size: u32,
    /// Time steps
    #[arg(long, default_value_t = 150)]
    steps: usize,
    /// Ranks along each axis, such as 4,2,1 [default: the split of least surface]
    #[arg(long, value_delimiter = ',')]
    split: Vec<usize>,
    /// Time steps between exchanges of halos [default: chosen for the size]
    #[arg(long)]
    depth: Option<usize>,
    /// Where to save the last wave field
    #[arg(long, value_name = "FILE.npy")]
    output: Option<PathBuf>,
    /// Where to save what the receivers recorded
    #[arg(long, value_name = "FILE.npy")]
    traces: Option<PathBuf>,
}

impl Options {
    fn device(&self) -> Result<Device> {
        let mut distribution = Distribution::new();
        if !self.split.is_empty() {
            distribution = distribution.split(&self.split);
        }
        self.depth.into_iter().fold(distribution, Distribution::depth).open()
    }
}

fn ricker(step: usize) -> f32 {
    let phase = (PI * (step as f32 / PERIOD - 1.0)).powi(2);
    (1.0 - 2.0 * phase) * (-phase).exp()
}

fn main() -> Result<()> {
    let options = Options::parse();
    let (device, size, steps) = (options.device()?, options.size as usize, options.steps);
    let inside = |fractions: [f64; 3]| fractions.map(|way| BORDER as f64 + way * (size - 2 * BORDER - 1) as f64);
    let diagonal = (0..RECEIVERS).map(|receiver| (receiver as f64 + 0.5) / RECEIVERS as f64);

    // Each rank makes only its share of these,
    let mut u = Grid::zeros(&device, [size; 3])?;
    let m = Grid::from_fn(&device, [size; 3], |[i, j, _]| if 4 * i + j < 3 * size { 0.08 } else { 0.16 })?;
    // and all of these.
    let sources = Points::from_vec(&device, vec![inside([0.49, 0.5, 0.51])])?;
    let receivers = Points::from_vec(&device, diagonal.map(|way| inside([way, 1.0 - way, way])).collect())?;
    let wavelet = Grid::from_fn(&device.replicated(), [steps, 1], |[step, _]| ricker(step))?;
    let mut traces = Grid::zeros(&device.replicated(), [steps, RECEIVERS])?;

    let (outcome, report) = Report::of(|| shoot(&mut u, &m, &sources, &wavelet, &receivers, &mut traces));
    outcome?;
    if let Some(path) = &options.output {
        u.save_npy(path)?;
    }
    if let Some(path) = &options.traces {
        traces.save_npy(path)?;
    }

    if device.rank() == 0 {
        let (traffic, seconds) =
            (device.traffic(), report.segments().iter().map(|run| run.time().as_secs_f64()).sum::<f64>());
        let updates = ((size - 2 * BORDER) as f64).powi(3) * steps as f64;
        println!(
            "{report}\n{:.2} billion cell updates per second, on all ranks together",
            updates / seconds.max(1e-9) / 1e9
        );
        println!("rank 0 holds {:?}, in {:.1} MB at most", u.share(), device.peak_memory() as f64 / 1e6);
        println!(
            "it sent {} messages of {} bytes in all, and waited {:.2?}",
            traffic.messages, traffic.bytes, traffic.waited
        );
    }
    Ok(())
}
