//! Finds and compiles the plans of a job, and hands each improvement to its calls.

use super::Planner;
use super::job::{Build, Job, Ladder, MANY_STEPS, Standing};
use super::remembered::Basis;
use crate::backend::{Backend, Effort};
use crate::background::{self, in_parallel, without_drivers};
use crate::error::Failure;
use crate::execute::gpu::compiled::{CompiledPlan, Kernels, Task, unless_refused};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use stencil_compiler::gpu::cost::{Machine, Prediction};
use stencil_compiler::gpu::schedule::{Plan, TimeTile};
use stencil_compiler::gpu::search::Search;

/// While better ones are sought, a plan takes over if a step takes at most this share of the time so far.
const WORTH_A_CHANGE: f64 = 0.95;

/// The work on a job's plans for calls of so many steps.
pub(super) struct Planning<'a, B: Backend> {
    pub planner: &'a Planner<B>,
    pub job: &'a Job<B>,
    pub task: Task<'a, B>,
    pub steps: u64,
    /// Whether a plan was passed over for a reason that will not last.
    pub was_hindered: AtomicBool,
}

impl<'a, B: Backend> Planning<'a, B> {
    pub fn new(planner: &'a Planner<B>, job: &'a Job<B>, task: Task<'a, B>, steps: u64) -> Self {
        Planning { planner, job, task, steps, was_hindered: AtomicBool::new(false) }
    }

    /// Settles the choice. The search does not wait for the device to be measured, since that often confirms the rates
    /// that were assumed; but its plans do.
    pub fn run(&self) {
        if let Some(ladder) = self.recall(Basis::Timing) {
            return self.publish(ladder, Standing::Tuned);
        }
        if let Some(ladder) = self.recall(Basis::Runoff) {
            return self.publish(ladder, Standing::Proven);
        }
        while !background::is_cancelled() {
            let machine = self.planner.machine();
            let planning = Planning::new(self.planner, self.job, Task { machine: &machine, ..self.task }, self.steps);
            if planning.settle_at(&machine.rounded()).is_some() {
                break;
            }
        }
    }

    /// `None` if the device turns out to have other rates.
    fn settle_at(&self, rounded: &Machine) -> Option<()> {
        let basis = Basis::Model(&rounded.rates);
        let (ladder, is_new) = self.recall(basis).map_or_else(|| (self.search(rounded), true), |found| (found, false));
        if !is_new && self.planner.gauge.is_measured() {
            self.publish(ladder.clone(), Standing::Planning);
        }
        self.has_rates(rounded).then_some(())?;
        if is_new && !self.was_hindered.load(Relaxed) && !background::is_cancelled() {
            self.planner.remembered.put(self.job, self.steps, basis, &ladder);
        }
        self.publish(ladder, Standing::Settled(rounded.rates));
        Some(())
    }

    fn has_rates(&self, rounded: &Machine) -> bool {
        self.planner.gauge.refresh(self.task.backend);
        self.planner.machine().rounded().rates == rounded.rates
    }

    fn recall(&self, basis: Basis<'_>) -> Option<Ladder<B>> {
        let plans = self.planner.remembered.get(self.job, self.steps, basis)?;
        in_parallel(&plans, |plan| unless_refused(plan, self.compile(plan))).into_iter().collect()
    }

    /// A choice that the tuner has made meanwhile stays.
    pub fn publish(&self, ladder: Ladder<B>, standing: Standing) {
        self.job.change(self.steps, |choice| {
            if choice.standing == Standing::Planning {
                choice.improve(ladder);
                choice.standing = standing;
            }
        });
        self.planner.news.announce();
    }

    fn search(&self, machine: &Machine) -> Ladder<B> {
        let (graph, call) = (&self.task.artifact.frozen, self.task.call);
        let (unfused, baseline) = without_drivers(|| {
            let time_tile = TimeTile::new(graph, call, &Plan::baseline()).expect("the baseline fits every call");
            let baseline = Prediction::total(&machine.predict(&time_tile, call, &[])).seconds;
            (Search::unfused(graph, call, machine, self.steps), baseline)
        });

        let offer = |compiled: &Arc<CompiledPlan<B>>| self.offer(compiled, machine, baseline);

        // Fused steps may take seconds to find. The calls meanwhile get the best plan without them.
        let is_awaited = self.steps > 1 && background::is_this_thread();
        let meanwhile = unfused.best().filter(|_| is_awaited).map(|(plan, _)| plan);
        let searches = in_parallel(&[None, Some(meanwhile)], |work| match work {
            None => Some(without_drivers(|| unfused.clone().with_fused_steps(graph, call))),
            Some(plan) => {
                plan.iter().filter_map(|plan| unless_refused(plan, self.compile(plan))).for_each(|it| offer(&it));
                None
            }
        });
        let mut search = searches.into_iter().flatten().next().expect("the first is the search");
        let first = self.settle(&mut search, offer);
        first.map_or_else(Vec::new, |first| self.ladder(first, Some(search)))
    }

    /// Lets the calls have a plan until a better one is found.
    fn offer(&self, compiled: &Arc<CompiledPlan<B>>, machine: &Machine, baseline_seconds: f64) {
        if background::is_this_thread() && self.has_rates(machine) {
            let choices = self.job.choices.lock().unwrap();
            // A call that has no kernels yet takes any.
            let baseline_seconds = if self.planner.has_baseline(self.job) { baseline_seconds } else { f64::INFINITY };
            let so_far = choices[&self.steps].ladder.first().map_or(baseline_seconds, |plan| plan.step_seconds);
            drop(choices);
            if compiled.step_seconds < WORTH_A_CHANGE * so_far {
                self.publish(vec![compiled.clone()], Standing::Planning);
            }
        }
    }

    /// The best plan of `search` after a few compiles, each of which is shown to `offer`.
    pub fn settle(&self, search: &mut Search, offer: impl Fn(&Arc<CompiledPlan<B>>)) -> Option<Arc<CompiledPlan<B>>> {
        // A measurement that has ended meanwhile may have made the search pointless.
        let is_current = || self.planner.machine().rounded().rates == self.task.machine.rounded().rates;
        let compile = |plan: &Plan| is_current().then(|| unless_refused(plan, self.compile(plan)))?;
        compile(&search.settle(|plan| Some(compile(plan).inspect(&offer)?.kernels.usage()))?)
    }

    /// `first`, and the plans of `search` for the steps that it leaves over.
    pub fn ladder(&self, first: Arc<CompiledPlan<B>>, search: Option<Search>) -> Ladder<B> {
        let (mut ladder, mut left, Some(mut search)) = (vec![first.clone()], self.steps, search) else {
            return vec![first];
        };
        loop {
            let depth = ladder[ladder.len() - 1].depth();
            // A few steps left over from a long run do not repay a fused kernel of their own.
            left = if left == MANY_STEPS { u64::from(depth > 1) } else { left % depth };
            if left == 0 {
                return ladder;
            }
            search.shorten(left);
            let Some(next) = self.settle(&mut search, |_| {}) else { return ladder };
            ladder.push(next);
        }
    }

    /// With the time that it took, unless the job had it already.
    pub fn compile_and_time(&self, build: Build) -> Result<(Arc<CompiledPlan<B>>, Duration), Failure> {
        let start = (!self.job.has_compiled(&build)).then(Instant::now);
        Ok((self.compile_with(build)?, start.map_or(Duration::ZERO, |start| start.elapsed())))
    }

    pub fn compile(&self, plan: &Plan) -> Result<Arc<CompiledPlan<B>>, Failure> {
        self.compile_with((plan.clone(), if *plan == Plan::baseline() { Effort::Quick } else { Effort::Full }))
    }

    fn compile_with(&self, (mut plan, effort): Build) -> Result<Arc<CompiledPlan<B>>, Failure> {
        let sweeps = std::mem::take(&mut plan.sweeps);
        if !sweeps.is_empty() {
            return Ok(Arc::new(self.compile(&plan)?.with_sweeps(sweeps)));
        }
        let build = || match effort {
            Effort::Quick => self.planner.baseline(&self.task, self.job),
            Effort::Full => Kernels::build(&self.task, &plan, effort).map(Arc::new),
        };
        let compiled = self.job.compiled(&self.task, &(plan.clone(), effort), build);
        self.was_hindered.fetch_or(matches!(compiled, Err(Failure::OutOfMemory)), Relaxed);
        compiled
    }
}
