//! A compiled graph, as engines run it.

use crate::error::{Error, Result};
use std::any::Any;
use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use stencil_ir::{Artifact, Call, Checks, Footprint};

/// Enough for the levels of a multigrid cycle, each with a few regions.
const MOST_PASSED_CALLS: usize = 32;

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
    /// The latest calls that have passed those, the newest last.
    passed: Mutex<VecDeque<Call>>,
}

impl Executable {
    pub fn new(artifact: Artifact, code: [Code; 2]) -> Executable {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let footprints = artifact.frozen.stages.iter().map(|stage| Footprint::of(&artifact.frozen, stage)).collect();
        let checks = Checks::new(&artifact.written);
        Executable { id: MADE.fetch_add(1, Relaxed), artifact, code, footprints, checks, passed: Mutex::default() }
    }

    /// Whether `call` may run.
    pub fn check(&self, call: &Call) -> Result<()> {
        if self.passed.lock().unwrap().iter().rev().any(|known| self.checks.inputs().are_equal(known, call)) {
            return Ok(());
        }
        self.checks.verify(&self.artifact.written, call).map_err(Error::refusal)?;
        let mut passed = self.passed.lock().unwrap();
        if passed.len() == MOST_PASSED_CALLS {
            passed.pop_front();
        }
        passed.extend((!call.steps.is_empty()).then(|| call.clone()));
        Ok(())
    }

    /// Tells what it computes from what any other does, in any run.
    #[cfg(feature = "kernels")]
    #[allow(dead_code, reason = "it is offered to layers that a build may leave out")]
    pub fn digest(&self) -> String {
        blake3::hash(&postcard::to_stdvec(&self.artifact.frozen).expect("a graph is plain data")).to_string()
    }
}
