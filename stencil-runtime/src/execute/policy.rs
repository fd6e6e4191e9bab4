//! How an engine that runs kernels chooses its plans.

use std::time::Duration;

#[derive(Clone, Debug, Default)]
pub(crate) enum Policy {
    #[default]
    Model,
    /// The model's best with the fewest spare buffers.
    Lean,
    /// The fastest that the tuner finds in this time.
    Tuned(Duration),
    /// The model's choice, after plans of the program with this name have been timed.
    #[cfg(feature = "testing")]
    Survey(String, Survey),
    #[cfg(feature = "testing")]
    Forced(stencil_compiler::gpu::schedule::Plan),
}

/// Which plans of a program a benchmark times. No plan is written to the kernel cache, or taken from it.
#[derive(Clone, Copy, Debug)]
#[cfg(feature = "testing")]
pub enum Survey {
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
    /// Whether a benchmark wants plans of `program` timed.
    #[cfg_attr(not(feature = "testing"), expect(unused_variables))]
    pub fn surveys(&self, program: &str) -> bool {
        match self {
            #[cfg(feature = "testing")]
            Policy::Survey(wanted, _) => wanted == program,
            _ => false,
        }
    }

    /// Whether a call may take another plan if memory is short.
    pub fn may_yield(&self) -> bool {
        #[cfg(feature = "testing")]
        if let Policy::Forced(_) = self {
            return false;
        }
        true
    }
}
