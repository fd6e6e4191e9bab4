//! A compiled graph, as engines run it.

use crate::error::{Error, Result};
use std::any::Any;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use stencil_ir::{Artifact, Call, Checks, Footprint};

/// The functions that `cargo build` generated, of a type that only the CPU's engine knows.
pub(crate) type Code = &'static (dyn Any + Sync);

pub(crate) struct Executable {
    /// Tells it from the others of this process.
    pub id: u64,
    pub artifact: Artifact,
    /// For the [`Artifact::schedules`], and for the [`Artifact::partitioned`] ones.
    pub code: [Code; 2],
    /// What each stage of the frozen graph reads.
    pub footprints: Vec<Footprint>,
    checks: Checks,
}

impl Executable {
    pub fn new(artifact: Artifact, code: [Code; 2]) -> Executable {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let footprints = artifact.frozen.stages.iter().map(|stage| Footprint::of(&artifact.frozen, stage)).collect();
        let checks = Checks::new(&artifact.written);
        Executable { id: MADE.fetch_add(1, Relaxed), artifact, code, footprints, checks }
    }

    /// Whether `call` may run.
    pub fn check(&self, call: &Call) -> Result<()> {
        self.checks.verify(&self.artifact.written, call).map_err(Error::refusal)
    }

    /// Tells what it computes from what any other does, in any run.
    #[cfg(feature = "kernels")]
    #[allow(dead_code, reason = "it is offered to layers that a build may leave out")]
    pub fn digest(&self) -> String {
        blake3::hash(&postcard::to_stdvec(&self.artifact.frozen).expect("a graph is plain data")).to_string()
    }
}
