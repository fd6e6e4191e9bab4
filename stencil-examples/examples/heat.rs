//! Heat spreads into a plate from the middle of its top edge. Prints the speed and writes `heat.png`.

use std::time::Instant;

use stencil_runtime::{Device, Grid, Result, stencil};

stencil! {
    /// Explicit heat diffusion; the border keeps its values.
    pub fn heat(u: &mut Grid<f64, 2>, r: f64, steps: usize) -> Result<()> {
        for _ in 0..steps {
            forall (i, j) in u.interior(1) {
                u += r * (u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1] - 4.0 * u);
            }
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let (rows, columns, steps) = (256, 768, 30_000);
    let device = Device::auto()?;
    // So that all steps are timed under the final kernels.
    device.set_waiting_for_plans(true);
    let mut u = Grid::from_fn(&device, [rows, columns], |[i, j]| if i == 0 && j / 256 == 1 { 100.0 } else { 0.0 })?;

    let start = Instant::now();
    heat(&mut u, 0.2, steps)?;
    let compiling = device.last_report().map(|report| report.compile_time()).unwrap_or_default();
    let seconds = start.elapsed().saturating_sub(compiling).as_secs_f64();

    let updates = (rows - 2) as f64 * (columns - 2) as f64 * steps as f64;
    println!("{steps} steps of {rows} x {columns} cells on {} took {seconds:.2} s", device.name());
    println!("{:.1} billion cell updates per second", updates / seconds / 1e9);
    u.save_png("heat.png")?;
    println!("wrote heat.png");
    Ok(())
}
