//! Evolves a gauge wave with Einstein's equations, which are in `scheme/equations.rs`, on finer and finer grids.

pub mod scheme;

use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use scheme::GaugeWave;
use stencil_runtime::Device;

/// Evolves a gauge wave along the diagonal of a periodic cube with the BSSN equations, and compares it with the exact
/// solution. Runs on the best device, or the one that STENCIL_DEVICE names.
#[derive(Parser)]
struct Options {
    /// Cells along each axis, for one run after another.
    #[arg(default_values_t = [16, 24, 32], value_parser = clap::value_parser!(u16).range(1..))]
    cells: Vec<u16>,
    /// For how long to evolve; light crosses the cube in 1.
    #[arg(long, default_value_t = 0.25)]
    time: f64,
    /// By what share the metric swings.
    #[arg(long, default_value_t = 0.1)]
    amplitude: f64,
}

fn main() -> Result<()> {
    let Options { cells, time, amplitude } = Options::parse();
    ensure!(time > 0.0 && time.is_finite(), "the time must be positive and finite, not {time}");
    ensure!(amplitude.abs() < 1.0, "the amplitude must be between -1 and 1, not {amplitude}");
    let wave = GaugeWave { amplitude, waves: [1; 3], drift: [0.1, 0.3, -0.2] };
    let device = Device::auto()?;
    println!("{}\ncells  largest error  order  seconds", device.name());

    let mut previous = None;
    for cells in cells {
        let start = Instant::now();
        let error = wave.error_after(time, &device, cells.into())?;
        let size = f64::from(cells);
        let order =
            previous.replace((size, error)).map(|(old_size, old_error)| (old_error / error).log(size / old_size));
        let order = order.map(|order| format!("{order:.2}")).unwrap_or_default();
        println!("{cells:>5}{error:>15.3e}{order:>7}{:>9.2}", start.elapsed().as_secs_f64());
    }
    Ok(())
}
