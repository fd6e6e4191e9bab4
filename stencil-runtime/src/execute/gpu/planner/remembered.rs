//! The plans that earlier processes chose. Any plan gives right results, so a stale one could only be slow.

use super::job::{Job, Ladder};
use crate::backend::Backend;
use crate::backend::cache::{Cache, Key};
use stencil_compiler::gpu::cost::Rates;
use stencil_compiler::gpu::schedule::Plan;

/// How plans were chosen.
#[derive(Clone, Copy)]
pub(super) enum Basis<'a> {
    /// By the model, at these rounded rates.
    Model(&'a Rates),
    Runoff,
    /// By the tuner.
    Timing,
}

pub(super) struct Remembered {
    pub by_model: Cache,
    pub by_timing: Cache,
}

impl Remembered {
    fn place<B: Backend>(&self, job: &Job<B>, steps: u64, basis: Basis<'_>) -> (&Cache, Key) {
        let (cache, basis) = match basis {
            Basis::Model(rates) => (&self.by_model, format!("{rates:?}")),
            Basis::Runoff => (&self.by_model, "runoff".to_owned()),
            Basis::Timing => (&self.by_timing, "timed".to_owned()),
        };
        (cache, Key::new(&["plans", stencil_compiler::gpu::DIGEST, &job.identity, &steps.to_string(), &basis]))
    }

    /// No plans mean that the baseline is as good as any.
    pub fn put<B: Backend>(&self, job: &Job<B>, steps: u64, basis: Basis<'_>, ladder: &Ladder<B>) {
        let ((cache, key), plans) = (self.place(job, steps, basis), ladder.iter().map(|compiled| &compiled.plan));
        cache.put(key, &postcard::to_stdvec(&Vec::from_iter(plans)).expect("plans are plain data"));
    }

    pub fn get<B: Backend>(&self, job: &Job<B>, steps: u64, basis: Basis<'_>) -> Option<Vec<Plan>> {
        let (cache, key) = self.place(job, steps, basis);
        postcard::from_bytes(&cache.get(key)?).ok()
    }
}
