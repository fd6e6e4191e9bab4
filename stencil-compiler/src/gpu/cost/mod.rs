//! The performance model: how long a kernel takes on a device, and what bounds it.
//!
//! A kernel is first summed up in a profile, which counts what it asks of any device. Its time
//! then follows from the device's [`Rates`].

mod calibration;
mod march;
mod plain;
mod profile;
mod rates;
#[cfg(feature = "testing")]
mod sample;
mod stream;
mod time;

pub(crate) use march::Marching;
pub(crate) use profile::{Kind, Profile};
pub(crate) use stream::Streaming;

use crate::gpu::kernel::Limits;
use crate::gpu::lower::march::Route;
use crate::gpu::schedule::frame::Frame;
use crate::gpu::schedule::plan::{Plain, Plan};
use crate::gpu::schedule::round::Shape;
use crate::gpu::schedule::{Pass, Round};
pub use calibration::Calibration;
pub use rates::{Rates, Speed};
#[cfg(feature = "testing")]
pub use sample::Sample;
use std::fmt;
use stencil_ir::call::{Call, Uniforms};
use stencil_ir::graph::Frozen;

/// A device, as the model sees it.
#[derive(Clone, Debug)]
pub struct Machine {
    /// What it has.
    pub limits: Limits,
    /// How fast it is.
    pub rates: Rates,
    calibration: Calibration,
}

/// What a device's compiler made of a kernel, as far as it tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "testing", derive(serde::Serialize, serde::Deserialize))]
pub struct Compiled {
    /// The registers of an item.
    pub registers: Option<u32>,
    /// The bytes of an item that did not fit in them.
    pub spilled_bytes: u32,
}

/// What takes most of a kernel's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Bound {
    Memory,
    L2,
    /// The read-only cache, local memory and shuffles, which share their path.
    OnChip,
    /// Units for `f64` and divisions.
    Arithmetic,
    /// The issue of instructions of all kinds.
    Instructions,
    /// Too few items are resident to hide their waits.
    Latency,
    Launch,
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = ["memory", "the L2 cache", "on-chip memory", "arithmetic", "instructions", "latency", "launches"];
        f.write_str(names[*self as usize])
    }
}

/// The time of a kernel, or of several.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prediction {
    /// From its launch to that of the next.
    pub seconds: f64,
    /// What bounds it; of several kernels, the slowest.
    pub bound: Bound,
}

impl Prediction {
    /// Of kernels that run one after another.
    pub fn total(kernels: &[Prediction]) -> Prediction {
        let slowest = kernels.iter().max_by(|a, b| a.seconds.total_cmp(&b.seconds));
        Prediction {
            seconds: kernels.iter().map(|kernel| kernel.seconds).sum(),
            bound: slowest.map_or(Bound::Launch, |kernel| kernel.bound),
        }
    }
}

impl Machine {
    /// A device with measured `rates`. With none, its multiprocessors are taken to be like a recent GPU's.
    pub fn new(limits: Limits, rates: Option<Rates>) -> Machine {
        Machine { rates: rates.unwrap_or_else(|| nominal(&limits)), limits, calibration: Calibration::FITTED }
    }

    /// The time of each pass of `round`. `compiled` tells of as many of them as have been compiled.
    /// The model knows nothing of wavefronts, and takes a sweep for a plain kernel.
    pub fn predict(&self, round: &Round, call: &Call, compiled: &[Compiled]) -> Vec<Prediction> {
        let profiles = self.profiles(round, call).into_iter().enumerate();
        profiles.map(|(pass, profile)| self.time(&profile, compiled.get(pass).copied())).collect()
    }

    /// The seconds of one step under [`Plan::baseline`], and those of its compile. Sweeps are left out:
    /// their kernels take their sizes as arguments, and gain nothing from being specialised.
    pub fn baseline_seconds(&self, graph: &Frozen, call: &Call) -> [f64; 2] {
        let uniforms = Uniforms::new(graph, call);
        let stages = graph.stages.iter().filter(|stage| stage.sweep().is_none());
        let profiles = stages.map(|stage| Profile::plain(graph, &uniforms, stage, Plain::USUAL, true));
        let seconds = profiles.map(|profile| [self.time(&profile, None).seconds, profile.compile_seconds()]);
        seconds.fold([0.0; 2], |all, own| [all[0] + own[0], all[1] + own[1]])
    }

    /// The seconds that the frame around a core takes in a round.
    pub(crate) fn frame_seconds(&self, graph: &Frozen, frame: &Frame, call: &Call) -> f64 {
        let uniforms = Uniforms::new(graph, call);
        let windows = frame.windows(graph, call, &uniforms);
        let profiles = graph.stages.iter().enumerate().skip(frame.core_stages).map(|(position, stage)| {
            match windows.boxes.get(&position) {
                Some(boxes) => Profile::framing(graph, &uniforms, stage, boxes),
                None => Profile::plain(graph, &uniforms, stage, Plain::USUAL, false),
            }
        });
        profiles.map(|profile| self.time(&profile, None).seconds).sum()
    }

    pub(crate) fn profiles(&self, round: &Round, call: &Call) -> Vec<Profile> {
        let (graph, uniforms) = (&round.graph, Uniforms::new(&round.graph, call));
        let windows = round.windows(call, &uniforms);
        let profile = |pass: &Pass| {
            let stage = &graph.stages[pass.stages.start];
            match &pass.shape {
                Shape::Plain(plain) => Profile::plain(graph, &uniforms, stage, *plain, round.plan == Plan::baseline()),
                Shape::Reduce | Shape::Sweep => Profile::plain(graph, &uniforms, stage, Plain::USUAL, false),
                Shape::Frame => Profile::framing(graph, &uniforms, stage, &windows.boxes[&pass.stages.start]),
                Shape::March(march, flow) => {
                    let route = Route::new(flow);
                    Marching::new(graph, call, stage, &route, self).profile(march)
                }
                Shape::Stream(stream, flow) => Streaming::new(graph, call, flow, self).profile(*stream),
            }
        };
        round.passes.iter().map(profile).collect()
    }
}

/// The rates of a device whose multiprocessors are those of NVIDIA's Hopper, with memory between the H100's and the H200's.
fn nominal(limits: &Limits) -> Rates {
    let processors = limits.processors;
    let speed = |per_processor: f64, latency: f64| Speed { per_second: per_processor * f64::from(processors), latency };
    Rates {
        memory: speed(26e9, 340e-9),
        l2: speed(55e9, 146e-9),
        read_only: speed(250e9, 20e-9),
        local: speed(250e9, 15e-9),
        l2_bytes: 400_000 * u64::from(processors),
        read_only_bytes: 220 << 10,
        f32: speed(250e9, 2.05e-9),
        f64: speed(117e9, 4.1e-9),
        integer: speed(240e9, 2.6e-9),
        f32_division: speed(13.6e9, 30e-9),
        f64_division: speed(8.1e9, 64e-9),
        shuffle: if limits.dialect.has_shuffles() { speed(63e9, 12e-9) } else { speed(15e9, 20e-9) },
        barrier: 15e-9,
        launch: 4e-6,
    }
}
