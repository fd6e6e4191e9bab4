//! What the model knows of a compiled plan, so that it can predict that again under other constants.

use super::{Calibration, Compiled, Machine, Profile};
use crate::gpu::kernel::Limits;
use crate::gpu::schedule::TimeTile;
use serde::{Deserialize, Serialize};
use stencil_ir::Call;

/// The kernels of one plan for one call, and the device.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sample {
    limits: Limits,
    rates: super::Rates,
    depth: u32,
    kernels: Vec<(Profile, Compiled)>,
}

impl Sample {
    /// That of `time_tile`, whose passes have been `compiled`.
    pub fn new(machine: &Machine, time_tile: &TimeTile, call: &Call, compiled: Vec<Compiled>) -> Sample {
        let kernels = machine.profiles(time_tile, call).into_iter().zip(compiled).collect();
        Sample { limits: machine.limits.clone(), rates: machine.rates.clone(), depth: time_tile.plan.depth, kernels }
    }

    /// The predicted seconds of a time step.
    pub fn seconds(&self, calibration: &Calibration) -> f64 {
        let machine =
            Machine { limits: self.limits.clone(), rates: self.rates.clone(), calibration: calibration.clone() };
        self.kernels.iter().map(|(profile, compiled)| machine.time(profile, Some(*compiled)).seconds).sum::<f64>()
            / f64::from(self.depth)
    }
}
