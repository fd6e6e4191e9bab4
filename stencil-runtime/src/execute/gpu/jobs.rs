//! Chooses the plans of a call, and keeps them for the next.

use super::batch::LaunchBatch;
use super::compiled::{CompiledPlan, Kernels, Task, unless_refused};
use super::tune::{self, Bench};
use crate::backend::Backend;
use crate::error::Failure;
use crate::execute::policy::Policy;
#[cfg(feature = "testing")]
use crate::execute::policy::Survey;
use crate::report::Trial;
use std::collections::hash_map::{Entry, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use stencil_compiler::gpu::cost::Rates;
use stencil_compiler::gpu::schedule::{Plan, obstacle};
use stencil_compiler::gpu::search::Search;
use stencil_ir::{Layout, Obstacle, Uniforms, Version};

/// Compiled kernels are kept on disk and simulations repeat their calls, so a compile is expected to
/// serve this many times the work that has been seen.
const EXPECTED_REPEATS: f64 = 200.0;
/// No specialised kernel compiles faster.
const LEAST_COMPILE_SECONDS: f64 = 0.2;
/// A baseline kernel that takes longer may be so large that its parts compile faster.
const LONG_COMPILE_SECONDS: f64 = 3.0;
/// A step must save this much of a launch. Less would be hidden behind the host, which sets the pace of tiny jobs.
const LEAST_SAVED_LAUNCHES: f64 = 0.25;
/// Past this many steps, their exact number no longer changes which plan is best.
const MANY_STEPS: u64 = 512;
/// A program that makes grids of ever new shapes must not keep kernels without end.
const MAX_JOBS: usize = 1024;
/// A shorter call is not tuned: it takes hardly longer than its launch.
const LEAST_TUNED_SECONDS: f64 = 1e-4;

/// The calls that share their plans: those of one segment, on equal grids, over regions of like size.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct JobKey {
    segment: u64,
    layouts: Vec<Layout>,
    magnitude: u32,
    patched: Vec<Version>,
}

/// The calls that share their baseline kernels: those of one segment that compute the same versions in patches.
type BaselineKey = (u64, Vec<Version>);

pub(super) struct Job<B: Backend> {
    baseline: BaselineKey,
    magnitude: u32,
    /// Its time steps so far.
    pub steps: f64,
    /// What its predictions and its choices rest on.
    rates: Rates,
    /// The seconds of a step under the baseline plan.
    step_seconds: f64,
    /// What compiling the baseline takes, which a job that specialises at once is spared.
    baseline_compile_seconds: f64,
    /// What kept the steps of its first call from being fused.
    pub obstacle: Option<Obstacle>,
    /// By the number of steps; zero stands for the plans that take the fewest buffers.
    choices: HashMap<u64, Choice<B>>,
    compiled: HashMap<Plan, Arc<CompiledPlan<B>>>,
}

impl<B: Backend> Job<B> {
    /// Predicts and chooses again if the device's rates have changed. Its kernels stay, and so do plans that were timed.
    pub fn follow_rates(&mut self, task: &Task<'_, B>) {
        if self.rates == task.machine.rates {
            return;
        }
        self.rates = task.machine.rates;
        [self.step_seconds, self.baseline_compile_seconds] = baseline_seconds(task);
        self.choices.retain(|_, choice| matches!(choice, Choice::Tuned(_)));
        for compiled in self.compiled.values_mut() {
            *compiled = Arc::new(CompiledPlan::new(task, compiled.kernels.clone()));
        }
    }

    /// The seconds of baseline work that a compile is expected to serve.
    fn expected_seconds(&self) -> f64 {
        EXPECTED_REPEATS * self.steps * self.step_seconds
    }
}

fn baseline_seconds<B>(task: &Task<'_, B>) -> [f64; 2] {
    task.machine.rounded().baseline_seconds(&task.segment.artifact.frozen, task.call)
}

/// How far the choice of a plan has got.
enum Choice<B: Backend> {
    /// The job is too short to repay any compile yet.
    Short,
    /// The model has a faster plan, which repays its compile once so many seconds are expected.
    Waiting(Box<Search>, f64),
    Predicted(Arc<CompiledPlan<B>>),
    Tuned(Arc<CompiledPlan<B>>),
}

pub(super) struct Jobs<B: Backend> {
    baselines: Mutex<HashMap<BaselineKey, Arc<Kernels<B>>>>,
    jobs: Mutex<HashMap<JobKey, Arc<Mutex<Job<B>>>>>,
}

impl<B: Backend> Default for Jobs<B> {
    fn default() -> Self {
        Jobs { baselines: Mutex::default(), jobs: Mutex::default() }
    }
}

impl<B: Backend> Jobs<B> {
    pub fn find(&self, task: &Task<'_, B>) -> Arc<Mutex<Job<B>>> {
        let (graph, call) = (&task.segment.artifact.frozen, task.call);
        let uniforms = Uniforms::new(graph, call);
        let cells =
            graph.stages.iter().fold(0, |cells: usize, stage| cells.saturating_add(uniforms.region(stage).count()));
        let magnitude = cells.leading_zeros();
        let stages = graph.stages.iter().zip(&task.segment.footprints);
        let patched = stages.flat_map(|(stage, footprint)| footprint.patched(graph, stage, call, &uniforms)).collect();
        let key = JobKey { segment: task.segment.id, layouts: call.layouts.clone(), magnitude, patched };
        let mut jobs = self.jobs.lock().unwrap();
        if jobs.len() >= MAX_JOBS && !jobs.contains_key(&key) {
            jobs.clear();
        }
        let job = jobs.entry(key).or_insert_with_key(|key| {
            let [step_seconds, baseline_compile_seconds] = baseline_seconds(task);
            Arc::new(Mutex::new(Job {
                baseline: (key.segment, key.patched.clone()),
                magnitude,
                step_seconds,
                baseline_compile_seconds,
                steps: 0.0,
                rates: task.machine.rates,
                obstacle: obstacle(graph, &call.layouts),
                choices: HashMap::new(),
                compiled: HashMap::new(),
            }))
        });
        job.clone()
    }

    /// The seconds of compiling that `job` is spared if it specialises now.
    fn spared_seconds(&self, job: &Job<B>) -> f64 {
        if self.baselines.lock().unwrap().contains_key(&job.baseline) { 0.0 } else { job.baseline_compile_seconds }
    }

    /// Whether `job` is long enough for some plan to repay its compile.
    pub fn could_repay(&self, job: &Job<B>, backend: &B) -> bool {
        let gain = job.expected_seconds().max(self.spared_seconds(job) - LONG_COMPILE_SECONDS);
        backend.limits().is_gpu && gain >= LEAST_COMPILE_SECONDS
    }

    fn baseline(&self, task: &Task<'_, B>, key: &BaselineKey) -> Result<Arc<Kernels<B>>, Failure> {
        match self.baselines.lock().unwrap().entry(key.clone()) {
            Entry::Occupied(known) => Ok(known.get().clone()),
            Entry::Vacant(place) => Ok(place.insert(Kernels::build(task, &Plan::baseline())?.into()).clone()),
        }
    }
}

/// Makes the choices of one call.
pub(super) struct Chooser<'a, 'g, B: Backend> {
    jobs: &'a Jobs<B>,
    job: &'a mut Job<B>,
    policy: &'a Policy,
    bench: Bench<'a, 'g, B>,
    /// What the tuner timed.
    pub trials: Vec<Trial>,
    /// The ranking of the search that this call has made, if it is to time plans.
    ranking: Option<Vec<(Plan, f64)>>,
    /// Whether it has searched, compiled or tuned, and not just looked plans up.
    pub has_worked: bool,
}

impl<'a, 'g, B: Backend> Chooser<'a, 'g, B> {
    pub fn new(jobs: &'a Jobs<B>, job: &'a mut Job<B>, policy: &'a Policy, bench: Bench<'a, 'g, B>) -> Self {
        Chooser { jobs, job, policy, bench, trials: Vec::new(), ranking: None, has_worked: false }
    }

    /// The plans that together run all steps of the call.
    pub fn batches(&mut self) -> Result<Vec<LaunchBatch<B>>, Failure> {
        let steps = self.bench.task.call.step_count();
        let mut batches: Vec<LaunchBatch<B>> = Vec::new();
        let mut left = steps;
        while left > 0 {
            let compiled = match self.policy {
                #[cfg(feature = "testing")]
                Policy::Forced(plan) => {
                    self.compile(&Plan { depth: left.min(plan.depth.into()) as u32, ..plan.clone() })?
                }
                Policy::Lean => self.predicted(0, false)?,
                // A few steps left over from a long run do not repay a fused kernel of their own.
                _ if left < steps => self.predicted(if steps > MANY_STEPS { 1 } else { left }, false)?,
                Policy::Tuned(budget) => self.tuned(steps.min(MANY_STEPS), *budget)?,
                #[cfg(feature = "testing")]
                Policy::Survey(survey) => self.surveyed(steps.min(MANY_STEPS), survey)?,
                Policy::Model => self.predicted(steps.min(MANY_STEPS), false)?,
            };
            let time_tiles = left / compiled.depth();
            left %= compiled.depth();
            batches.push(LaunchBatch { compiled, time_tiles });
        }
        Ok(batches)
    }

    /// The model's choice; the baseline, unless specialising repays its compile or `is_wanted`.
    fn predicted(&mut self, steps: u64, is_wanted: bool) -> Result<Arc<CompiledPlan<B>>, Failure> {
        let expected = if is_wanted { f64::INFINITY } else { self.job.expected_seconds() };
        let choice = self.job.choices.remove(&steps).or_else(|| self.remembered(steps).map(Choice::Tuned));

        let mut search = match choice {
            Some(choice @ (Choice::Predicted(_) | Choice::Tuned(_))) => return Ok(self.keep(steps, choice)),
            Some(Choice::Waiting(search, due)) if expected >= due => search,
            Some(waiting @ Choice::Waiting(..)) => return self.wait(steps, waiting),
            _ if is_wanted || self.jobs.could_repay(self.job, self.bench.task.backend) => {
                self.has_worked = true;
                let search = Box::new(self.search(steps, is_wanted));
                self.ranking = is_wanted.then(|| search.ranked());
                match self.repaying_seconds(&search, steps, self.jobs.spared_seconds(self.job)) {
                    due if expected >= due => search,
                    due => return self.wait(steps, Choice::Waiting(search, due)),
                }
            }
            _ => return self.wait(steps, Choice::Short),
        };

        let best = search.settle(|plan| Some(unless_refused(plan, self.compile(plan))?.kernels.usage()));
        let best = best.and_then(|plan| self.compile(&plan).ok());
        let compiled = best.map_or_else(|| self.compile(&Plan::baseline()), Ok)?;
        Ok(self.keep(steps, Choice::Predicted(compiled)))
    }

    /// The seconds of baseline work that repay the compile of the best plan, if so many are `spared` of it.
    fn repaying_seconds(&self, search: &Search, steps: u64, spared: f64) -> f64 {
        let Some((plan, seconds)) = search.best() else { return f64::INFINITY };
        let unseen = LEAST_SAVED_LAUNCHES * self.bench.task.machine.rounded().rates.launch;
        let saved_share = 1.0 - (seconds / steps.max(1) as f64 + unseen) / self.job.step_seconds;
        if saved_share > 0.0 { (search.compile_seconds(&plan) - spared) / saved_share } else { f64::INFINITY }
    }

    fn wait(&mut self, steps: u64, choice: Choice<B>) -> Result<Arc<CompiledPlan<B>>, Failure> {
        self.job.choices.insert(steps, choice);
        self.compile(&Plan::baseline())
    }

    fn keep(&mut self, steps: u64, choice: Choice<B>) -> Arc<CompiledPlan<B>> {
        let (Choice::Predicted(chosen) | Choice::Tuned(chosen)) = &choice else { unreachable!("it has been chosen") };
        let chosen = chosen.clone();
        self.job.choices.insert(steps, choice);
        chosen
    }

    /// The plan that the tuner found for this job, in this run or in another.
    fn remembered(&mut self, steps: u64) -> Option<Arc<CompiledPlan<B>>> {
        if self.policy.surveys() {
            return None;
        }
        let plan = tune::recall(self.bench.task, self.job.magnitude, steps)?;
        self.compile(&plan).ok().filter(|compiled| compiled.depth() <= steps)
    }

    fn is_tuned(&self, steps: u64) -> bool {
        matches!(self.job.choices.get(&steps), Some(Choice::Tuned(_)))
    }

    fn tuned(&mut self, steps: u64, budget: Duration) -> Result<Arc<CompiledPlan<B>>, Failure> {
        let (jobs, task) = (self.jobs, self.bench.task);
        let is_long = self.job.step_seconds * task.call.step_count() as f64 >= LEAST_TUNED_SECONDS;
        let predicted = self.predicted(steps, is_long)?;
        // Other sizes for a sweep need no compile, so even a short call tries those.
        if self.is_tuned(steps) || !(is_long || predicted.kernels.has_sweep()) {
            return Ok(predicted);
        }
        let ranked = if is_long { self.ranked(steps) } else { Vec::new() };
        let baseline =
            || jobs.baseline(task, &self.job.baseline).map(|kernels| Arc::new(CompiledPlan::new(task, kernels)));
        let (winner, trials) = tune::tune(&self.bench, &predicted, (&ranked, steps), budget, baseline);
        (self.trials, self.has_worked) = (trials, true);
        if let Some(winner) = &winner {
            tune::remember(task, self.job.magnitude, steps, &winner.plan);
        }
        Ok(self.keep(steps, Choice::Tuned(winner.unwrap_or(predicted))))
    }

    /// The model's choice, after the plans of `survey` have been timed.
    #[cfg(feature = "testing")]
    fn surveyed(&mut self, steps: u64, survey: &Survey) -> Result<Arc<CompiledPlan<B>>, Failure> {
        let predicted = self.predicted(steps, true)?;
        if !self.is_tuned(steps) {
            let ranked = self.ranked(steps);
            tune::survey(&self.bench, &predicted, (&ranked, steps), survey);
            self.has_worked = true;
        }
        Ok(predicted)
    }

    /// Plans that `are_timed` are ranked by the rates as they were measured.
    fn search(&self, steps: u64, are_timed: bool) -> Search {
        let Task { machine, segment, call, .. } = *self.bench.task;
        Search::new(&segment.artifact.frozen, call, &if are_timed { machine.clone() } else { machine.rounded() }, steps)
    }

    /// The model's ranking, before any compile has changed it.
    fn ranked(&mut self, steps: u64) -> Vec<(Plan, f64)> {
        self.ranking.take().unwrap_or_else(|| self.search(steps, true).ranked())
    }

    fn compile(&mut self, plan: &Plan) -> Result<Arc<CompiledPlan<B>>, Failure> {
        let task = self.bench.task;
        if !plan.sweeps.is_empty() {
            let compiled = self.compile(&Plan { sweeps: Default::default(), ..plan.clone() })?;
            return Ok(Arc::new(compiled.with_sweeps(plan.sweeps.clone())));
        }
        if !self.job.compiled.contains_key(plan) {
            self.has_worked = true;
            let kernels = match *plan == Plan::baseline() {
                true => self.jobs.baseline(task, &self.job.baseline)?,
                false => Arc::new(Kernels::build(task, plan)?),
            };
            self.job.compiled.insert(plan.clone(), Arc::new(CompiledPlan::new(task, kernels)));
        }
        Ok(self.job.compiled[plan].clone())
    }
}
