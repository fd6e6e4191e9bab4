//! The performance model: how long a kernel takes on a device, and what bounds it.
//!
//! A kernel is first summed up in a profile, which counts what it asks of any device. Its time
//! then follows from the device's [`Rates`].

mod calibration;
mod march;
mod plain;
mod profile;
mod rates;
mod reducing;
#[cfg(feature = "testing")]
mod sample;
mod stream;
mod time;

pub(crate) use march::Marching;
pub(crate) use profile::{Kind, Profile};
pub(crate) use reducing::scalar_trips;
pub(crate) use stream::Streaming;

use crate::gpu::kernel::{Dialect, Limits};
use crate::gpu::lower::march::Route;
use crate::gpu::schedule::{BoundaryRegion, Pass, Plain, Plan, Shape, TimeTile};
pub use calibration::Calibration;
pub use rates::{Rates, Speed};
#[cfg(feature = "testing")]
pub use sample::Sample;
use std::fmt;
use stencil_ir::{Call, Frozen, Uniforms};

/// A device, as the model sees it.
#[derive(Clone, Debug)]
pub struct Machine {
    /// What it has.
    pub(crate) limits: Limits,
    /// How fast it is.
    pub rates: Rates,
    calibration: Calibration,
}

/// What a device's compiler made of a kernel, as far as it tells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "testing", derive(serde::Serialize, serde::Deserialize))]
pub struct Compiled {
    /// The registers of a thread.
    pub registers: Option<u32>,
    /// The bytes of a thread that did not fit in them.
    pub spilled_bytes: u32,
}

/// What takes most of a kernel's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Bound {
    Memory,
    L2,
    /// The read-only cache, shared memory and shuffles, which share their path.
    OnChip,
    /// Units for `f64` and divisions.
    Arithmetic,
    /// The issue of instructions of all kinds.
    Instructions,
    /// Too few threads are resident to hide their waits.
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
        let bound = slowest.map_or(Bound::Launch, |kernel| kernel.bound);
        Prediction { seconds: kernels.iter().map(|kernel| kernel.seconds).sum(), bound }
    }
}

impl Machine {
    /// A device with measured `rates`. With none, its multiprocessors are taken to be like a recent GPU's.
    pub fn new(limits: Limits, rates: Option<Rates>) -> Machine {
        Machine { rates: rates.unwrap_or_else(|| nominal(&limits)), limits, calibration: Calibration::FITTED }
    }

    /// The same device, for choosing plans that nothing will time. A rate that is near the nominal one is taken for it.
    ///
    /// The planner's rules were settled at those rates. A difference within the model's own error would only tip
    /// plans that nearly tie, and as often the wrong way.
    pub fn rounded(&self) -> Machine {
        Machine { rates: self.rates.rounded_to(nominal(&self.limits)), ..self.clone() }
    }

    /// The time of each pass of `time_tile`. `compiled` tells of as many of them as have been compiled.
    /// The model knows nothing of wavefronts, and takes a sweep for a plain kernel.
    pub fn predict(&self, time_tile: &TimeTile, call: &Call, compiled: &[Compiled]) -> Vec<Prediction> {
        let profiles = self.profiles(time_tile, call).into_iter().enumerate();
        profiles.map(|(pass, profile)| self.time(&profile, compiled.get(pass).copied())).collect()
    }

    /// The seconds of one step under [`Plan::baseline`], and those of its compile. Sweeps and scalar stages are
    /// left out: they gain nothing from being specialised.
    pub fn baseline_seconds(&self, graph: &Frozen, call: &Call) -> [f64; 2] {
        let uniforms = Uniforms::new(graph, call);
        let stages = graph.stages.iter().filter(|stage| stage.sweep().is_none() && !graph.is_scalar(stage));
        let profiles = stages.map(|stage| Profile::plain(graph, &uniforms, stage, Plain::USUAL, true));
        let seconds = profiles.map(|profile| [self.time(&profile, None).seconds, profile.compile_seconds()]);
        seconds.fold([0.0; 2], |all, own| [all[0] + own[0], all[1] + own[1]])
    }

    /// The seconds that the boundary region around an interior takes in a time tile.
    pub(crate) fn boundary_region_seconds(&self, graph: &Frozen, boundary_region: &BoundaryRegion, call: &Call) -> f64 {
        let uniforms = Uniforms::new(graph, call);
        let slabs = boundary_region.slabs(graph, call, &uniforms);
        let profile = |position: usize| match slabs.boxes.get(&position) {
            Some(boxes) => Profile::boundary(graph, &uniforms, &graph.stages[position], boxes),
            None => Profile::plain(graph, &uniforms, &graph.stages[position], Plain::USUAL, false),
        };
        (boundary_region.interior_stages..graph.stages.len()).map(|at| self.time(&profile(at), None).seconds).sum()
    }

    pub(crate) fn profiles(&self, time_tile: &TimeTile, call: &Call) -> Vec<Profile> {
        let call = &*time_tile.extend(call);
        let (graph, uniforms) = (&time_tile.graph, Uniforms::new(&time_tile.graph, call));
        let (slabs, is_baseline) = (time_tile.slabs(call, &uniforms), time_tile.plan == Plan::baseline());
        let profile = |pass: &Pass| {
            let stage = &graph.stages[pass.stages.start];
            match &pass.shape {
                Shape::Plain(plain) => Profile::plain(graph, &uniforms, stage, *plain, is_baseline),
                Shape::Carried => Profile::default(),
                Shape::Slab | Shape::Reduce { .. } | Shape::Sweep | Shape::Scalars => {
                    Profile::plain(graph, &uniforms, stage, Plain::USUAL, false)
                }
                Shape::BoundaryRegion => Profile::boundary(graph, &uniforms, stage, &slabs.boxes[&pass.stages.start]),
                Shape::March(march, pipeline) => {
                    Marching::new(graph, call, stage, &Route::new(pipeline), self).profile(march)
                }
                Shape::Stream(stream, pipeline) => {
                    Streaming::new(graph, call, (pipeline, stream.homes), self).profile(*stream)
                }
            }
        };
        let with_scalars = |pass: &Pass| match &pass.shape {
            Shape::Carried => profile(pass),
            Shape::March(march, _) if march.is_at_once() => profile(pass),
            _ => {
                let own = profile(pass);
                Profile { trips: own.trips + scalar_trips(graph, pass.stages.start, self.limits.dialect), ..own }
            }
        };
        time_tile.passes.iter().map(with_scalars).collect()
    }
}

/// The rates of a device with the multiprocessors of NVIDIA's Hopper, and memory between the H100's and the H200's.
fn nominal(limits: &Limits) -> Rates {
    let processors = limits.processors;
    let speed = |per_processor: f64, latency: f64| Speed { per_second: per_processor * f64::from(processors), latency };
    Rates {
        memory: speed(26e9, 340e-9),
        l2: speed(55e9, 146e-9),
        read_only: speed(250e9, 20e-9),
        shared: speed(250e9, 15e-9),
        l2_bytes: 400_000 * u64::from(processors),
        read_only_bytes: 220 << 10,
        f32: speed(250e9, 2.05e-9),
        f64: speed(117e9, 4.1e-9),
        integer: speed(240e9, 2.6e-9),
        f32_division: speed(13.6e9, 30e-9),
        f64_division: speed(8.1e9, 64e-9),
        shuffle: if limits.dialect.has_shuffles() { speed(63e9, 12e-9) } else { speed(15e9, 20e-9) },
        barrier: 15e-9,
        // CUDA's launches go as graphs.
        launch: if matches!(limits.dialect, Dialect::Cuda | Dialect::CudaBeforeAmpere) { 1.1e-6 } else { 4e-6 },
    }
}
