//! Programs whose points depend on earlier ones.

mod alignment;
mod seidel;
mod thomas;

use std::time::Instant;

use anyhow::{Result, ensure};
use stencil_runtime::Device;
use stencil_runtime::testing::sweep::{Steering, Variant};
use stencil_runtime::testing::{limits, steer_sweeps};

use self::alignment::Alignment;
use self::seidel::Seidel;
use self::thomas::Thomas;
use crate::cases::Case;
use crate::measure::{Bench, Measurement};
use crate::timer::Timer;

/// The state of a program that sweeps.
trait Sweeping: Sized + 'static {
    const NAME: &'static str;
    /// The cells along each axis.
    const SIDE: usize;
    /// The time steps in a call.
    const STEPS: usize = 1;
    /// For columns, the bytes that the sweeps read and write for one cell. Wavefronts are set against other kernels.
    const BYTES: Option<usize> = None;

    /// The same state every time, and on every device.
    fn start(device: &Device, side: usize) -> Result<Self>;

    /// How many cells a step updates.
    fn updates(&self) -> usize;

    fn call(&mut self) -> stencil_runtime::Result<()>;

    /// Makes a call, and compares every result with plain Rust.
    fn checked_call(&mut self) -> Result<()>;

    /// How many results differ from those of `other`, without copying large grids to the host.
    fn differences(&self, other: &Self) -> stencil_runtime::Result<i64>;
}

/// How wavefronts of tiles whose sizes are arguments compare with other kernels.
#[derive(Clone, Copy, Debug, serde::Serialize)]
pub struct Comparison {
    /// How many times faster they are than one launch for each diagonal of each step.
    pub gain: f64,
    /// Their time as a multiple of that with the same sizes as constants.
    pub cost_of_parameters: f64,
}

pub(crate) fn cases() -> Vec<Case> {
    fn case<S: Sweeping>() -> Case {
        Case { name: S::NAME, measure: Box::new(measure::<S>) }
    }
    vec![case::<Seidel>(), case::<Alignment>(), case::<Thomas<0>>(), case::<Thomas<1>>(), case::<Thomas<2>>()]
}

fn measure<S: Sweeping>(bench: &mut Bench) -> Result<Measurement> {
    let (side, device) = (bench.side(S::SIDE, 2)?, &bench.device.clone());
    let (mut timed, mut untiled) = (S::start(device, side)?, S::start(device, side)?);
    // One call may take seconds, so it is not repeated. The small one compiles its kernel.
    let untiled_time = with_variant(device, Variant::Diagonals, || {
        S::start(device, 3)?.call()?;
        let start = Instant::now();
        untiled.call()?;
        anyhow::Ok(start.elapsed().as_secs_f64())
    })?;
    let mut timer = Timer::new(device);
    timer.run(&mut || timed.call())?;
    check(device, side, &untiled)?;
    let time = timer.median(&mut || timed.call())?;

    let mut compare = || {
        let (mut timer, mut constant) = (Timer::new(device), S::start(device, side)?);
        constant.call()?;
        ensure!(constant.differences(&untiled)? == 0, "the results differ with the sizes as constants");
        let constant_time = timer.median(&mut || timed.call())?;
        Ok(Comparison { gain: untiled_time / time, cost_of_parameters: time / constant_time })
    };
    let is_compared = S::BYTES.is_none() && limits(device).is_some();
    let comparison = is_compared.then(|| with_variant(device, Variant::Constant, &mut compare)).transpose()?;
    let (updates, bytes) = (timed.updates(), S::BYTES.unwrap_or(2 * size_of::<f64>()));
    let (gcells, copy_gcells) =
        ((updates * S::STEPS) as f64 / time / 1e9, bench.copy_rate(updates * bytes)? / bytes as f64 / 1e9);
    Ok(Measurement {
        copy_gcells,
        fraction: S::BYTES.map(|_| gcells / copy_gcells),
        comparison,
        ..timer.measurement(S::NAME, gcells, S::STEPS)
    })
}

/// Does `work` with another kernel for each sweep.
fn with_variant<T>(device: &Device, variant: Variant, work: impl FnOnce() -> T) -> T {
    steer_sweeps(device, Steering { variant, ..Steering::default() });
    let result = work();
    steer_sweeps(device, Steering::default());
    result
}

/// A small grid must match plain Rust. At the full size, one call with tiles must give what `trusted` holds.
fn check<S: Sweeping>(device: &Device, side: usize, trusted: &S) -> Result<()> {
    S::start(device, side.min(if S::BYTES.is_some() { 37 } else { 301 }))?.checked_call()?;
    let mut tiled = S::start(device, side)?;
    tiled.call()?;
    let wrong = tiled.differences(trusted)?;
    ensure!(wrong == 0, "{wrong} results differ from those of a sweep with no tiles");
    Ok(())
}
