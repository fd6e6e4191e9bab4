//! How an engine that runs kernels chooses its plans.

use std::time::Duration;

#[derive(Clone, Debug, Default)]
pub(crate) enum Policy {
    #[default]
    Model,
    /// The model's best with the fewest temporary buffers.
    Lean,
    /// The fastest that the tuner finds in this time.
    Tuned(Duration),
    /// The model's choice, after other plans have been timed.
    #[cfg(feature = "testing")]
    Survey(std::sync::Arc<Survey>),
    #[cfg(feature = "testing")]
    Forced(std::sync::Arc<Forced>),
}

/// Plans that take turns, within a call and from one to the next.
#[cfg(feature = "testing")]
#[derive(Debug)]
pub(crate) struct Forced {
    /// Each with the most steps of its turn.
    plans: Vec<(stencil_compiler::gpu::schedule::Plan, u64)>,
    turns: std::sync::atomic::AtomicUsize,
}

#[cfg(feature = "testing")]
impl Forced {
    pub fn policy(plans: Vec<(stencil_compiler::gpu::schedule::Plan, u64)>) -> Policy {
        assert!(!plans.is_empty() && plans.iter().all(|(_, steps)| *steps > 0), "each plan runs some steps");
        Policy::Forced(Forced { plans, turns: Default::default() }.into())
    }

    pub fn next(&self) -> &(stencil_compiler::gpu::schedule::Plan, u64) {
        &self.plans[self.turns.fetch_add(1, std::sync::atomic::Ordering::Relaxed) % self.plans.len()]
    }

    /// Whether one plan runs every call as a whole.
    pub fn is_steady(&self) -> bool {
        matches!(self.plans[..], [(_, u64::MAX)])
    }
}

/// What a benchmark wants timed. No plan is written to the kernel cache, or taken from it.
#[cfg(feature = "testing")]
#[derive(Debug)]
pub(crate) struct Survey {
    pub breadth: Breadth,
    /// What a job's calls must take in all, under the baseline, before its plans are timed.
    pub least_work: Duration,
    /// The seconds of those calls so far, by job.
    pub work: std::sync::Mutex<std::collections::HashMap<String, f64>>,
    /// For each job that was timed, the model's choice first.
    pub found: std::sync::Mutex<Vec<Vec<Surveyed>>>,
}

#[cfg(feature = "testing")]
impl Survey {
    /// Counts a call of so many `seconds`, and tells whether it is the one at which the job is timed.
    pub fn is_due(&self, job: String, seconds: f64) -> bool {
        let (mut work, least) = (self.work.lock().unwrap(), self.least_work.as_secs_f64());
        let before = work.get(&job).copied();
        let after = *work.entry(job).insert_entry(before.unwrap_or(0.0) + seconds).get();
        after >= least && before.is_none_or(|before| before < least)
    }
}

/// A plan that a survey timed.
#[cfg(feature = "testing")]
#[derive(Clone, Debug)]
pub struct Surveyed {
    /// What was run.
    pub plan: stencil_compiler::gpu::schedule::Plan,
    /// What the model knows of it.
    pub sample: stencil_compiler::gpu::cost::Sample,
    /// Whether the model covers all of its kernels.
    pub is_modelled: bool,
    /// The seconds of a time step.
    pub measured: f64,
}

/// Which plans a survey times.
#[derive(Clone, Copy, Debug)]
#[cfg(feature = "testing")]
pub enum Breadth {
    /// All that the model ranks.
    All,
    /// Some from all over the range that the tuner considers, and then those that it tries.
    Promising {
        /// How many of the former.
        plans: usize,
        /// The tuner's time.
        budget: Duration,
    },
}

impl Policy {
    /// Whether a benchmark wants plans timed.
    pub fn surveys(&self) -> bool {
        #[cfg(feature = "testing")]
        if let Policy::Survey(_) = self {
            return true;
        }
        false
    }

    /// Whether a call may take another plan if memory is short.
    pub fn may_yield(&self) -> bool {
        #[cfg(feature = "testing")]
        if let Policy::Forced(_) = self {
            return false;
        }
        !matches!(self, Policy::Lean)
    }
}
