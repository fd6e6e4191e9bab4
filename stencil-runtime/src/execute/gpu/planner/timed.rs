//! The tuner's choices. They are made on the caller's thread, since they need its grids and the whole device.

use super::job::Standing;
use super::remembered::Basis;
use super::search::Planning;
use crate::backend::Backend;
use crate::error::Failure;
use crate::execute::gpu::compiled::CompiledPlan;
use crate::execute::gpu::tune::{self, Bench};
use crate::execute::grids::Grids;
use crate::report::Trial;
use std::sync::Arc;
use std::time::Duration;
use stencil_compiler::gpu::schedule::Plan;
use stencil_compiler::gpu::search::Search;

/// A shorter call is not tuned: it takes hardly longer than its launch.
const LEAST_TUNED_SECONDS: f64 = 1e-4;

impl<B: Backend> Planning<'_, B> {
    /// Tunes the job unless that has been done, or would gain nothing. Gives what was timed.
    pub fn tune(&self, grids: &Grids<'_>, budget: Duration) -> Result<Option<Vec<Trial>>, Failure> {
        let is_long = self.job.step_seconds * self.task.call.step_count() as f64 >= LEAST_TUNED_SECONDS;
        // Other sizes for a sweep need no compile, so even a short call tries those.
        let has_sweep = self.task.artifact.frozen.stages.iter().any(|stage| stage.sweep().is_some());
        let standing = self.job.choices.lock().unwrap().get(&self.steps).map(|choice| choice.standing);
        if standing == Some(Standing::Tuned)
            || !(is_long || has_sweep)
            || self.planner.remembered.get(self.job, self.steps, Basis::Timing).is_some()
        {
            return Ok(None);
        }
        let mut search = is_long.then(|| self.search_as_measured());

        let predicted = self.predicted(search.as_mut())?;
        let baseline = || self.compile(&Plan::baseline());
        let (winner, trials) =
            tune::tune(&self.bench(grids), &predicted, (search.as_ref(), self.steps), budget, baseline);
        let ladder = self.ladder(winner.clone().unwrap_or(predicted), search);
        if winner.is_some() {
            self.planner.remembered.put(self.job, self.steps, Basis::Timing, &ladder);
        }
        self.job.change(self.steps, |choice| (choice.ladder, choice.standing) = (ladder, Standing::Tuned));
        Ok(Some(trials))
    }

    /// Makes the model's choice, and times the plans of `survey`, if that is due.
    #[cfg(feature = "testing")]
    pub fn survey(&self, grids: &Grids<'_>, survey: &crate::execute::policy::Survey) -> Result<(), Failure> {
        let seconds = self.job.step_seconds * self.task.call.step_count() as f64;
        if !survey.is_due(format!("{} {}", self.job.identity, self.steps), seconds) {
            return Ok(());
        }
        let mut search = self.search_as_measured();
        let (as_modelled, predicted) = (search.clone(), self.predicted(Some(&mut search))?);
        tune::survey(&self.bench(grids), &predicted, (&as_modelled, self.steps), survey);
        let chosen = (self.ladder(predicted, Some(search)), Standing::Settled(self.task.machine.rounded().rates));
        self.job.change(self.steps, |choice| (choice.ladder, choice.standing) = chosen);
        Ok(())
    }

    fn search_as_measured(&self) -> Search {
        Search::new(&self.task.artifact.frozen, self.task.call, self.task.machine, self.steps)
    }

    fn predicted(&self, search: Option<&mut Search>) -> Result<Arc<CompiledPlan<B>>, Failure> {
        search.and_then(|search| self.settle(search, |_| {})).map_or_else(|| self.compile(&Plan::baseline()), Ok)
    }

    fn bench<'b, 'g>(&'b self, grids: &'b Grids<'g>) -> Bench<'b, 'g, B> {
        Bench { task: &self.task, resources: &self.planner.resources, grids }
    }
}
