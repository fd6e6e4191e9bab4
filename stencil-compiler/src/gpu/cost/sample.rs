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
        Sample { limits: machine.limits.clone(), rates: machine.rates, depth: time_tile.plan.depth, kernels }
    }

    fn machine(&self, calibration: &Calibration) -> Machine {
        Machine { limits: self.limits.clone(), rates: self.rates, calibration: calibration.clone() }
    }

    /// The predicted seconds of a time step, given the registers and spills that the compiler reported.
    pub fn seconds(&self, calibration: &Calibration) -> f64 {
        let machine = self.machine(calibration);
        let kernels = self.kernels.iter().map(|(profile, compiled)| machine.time(profile, Some(*compiled)).seconds);
        kernels.sum::<f64>() / f64::from(self.depth)
    }

    /// The registers and spills that are predicted before the compile, over those reported, for the largest kernel.
    pub fn register_ratio(&self, calibration: &Calibration) -> f64 {
        let machine = self.machine(calibration);
        let largest = self.kernels.iter().max_by_key(|(_, compiled)| (compiled.spilled_bytes, compiled.registers));
        largest
            .map_or(1.0, |(profile, compiled)| machine.words(profile, None) / machine.words(profile, Some(*compiled)))
    }
}
