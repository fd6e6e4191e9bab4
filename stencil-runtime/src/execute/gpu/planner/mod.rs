//! Chooses the plans of calls, without making them wait.
//!
//! A job starts on its baseline kernels. Once it has had enough work, another thread searches and compiles its plans. Until
//! those are settled, its calls run in short *stretches*, each under the best plans at hand:
//!
//! ```text
//! caller      | baseline | baseline | baseline | one step at a time | fused steps, to the end of the call |
//! background    search, compile, measure ......^ search, compile ...^
//! ```
//!
//! A long job then has a [`runoff`].

mod baselines;
mod job;
mod news;
mod remembered;
mod runoff;
mod search;
mod timed;

pub(super) use job::{Job, Stamp};

use super::batch::LaunchBatch;
use super::compiled::Task;
use super::probe::{Gauge, Turn};
use super::resources::Resources;
use crate::backend::cache::Cache;
use crate::backend::{Backend, Effort};
use crate::background::{CORES, Owner, Urgency};
use crate::error::Failure;
use crate::execute::executable::Executable;
use crate::execute::grids::Grids;
use crate::execute::policy::Policy;
use crate::report::{self, Cause, Trial, waiting};
use baselines::Baselines;
use job::{Choice, Jobs, Ladder, MANY_STEPS, Meter, Standing};
use news::News;
use remembered::{Basis, Remembered};
use runoff::Heat;
use search::Planning;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use stencil_compiler::gpu::cost::Machine;
use stencil_compiler::gpu::schedule::Plan;
use stencil_ir::{Artifact, Call};

/// Calls are planned once their baseline has had this much work. That costs only idle cores, and simulations repeat.
const LEAST_PLANNED_SECONDS: f64 = 1e-3;
/// A baseline that takes longer to compile is so large that the parts of a plan may be ready first.
const LONG_COMPILE_SECONDS: f64 = 3.0;
/// Such a baseline is not begun for this long, while remembered plans load.
const LOADING_TIME: Duration = Duration::from_secs(1);
/// While plans may still change, the host runs at most this much of a job's work ahead of the device.
const STRETCH_SECONDS: f64 = 0.02;
/// After this much work, a settled job looks whether the device's rates are still trusted.
const SECONDS_BETWEEN_LOOKS: f64 = 1.0;

pub(super) struct Planner<B: Backend> {
    // Before the back end, so that kernels are freed while it still exists.
    jobs: Jobs<B>,
    baselines: Baselines<B>,
    resources: Arc<Resources<B>>,
    gauge: Gauge<B>,
    remembered: Remembered,
    policy: Mutex<Policy>,
    /// Whether calls wait until their plans are settled.
    waits: AtomicBool,
    /// Counts the changes to those two.
    epoch: Arc<AtomicU64>,
    owner: Owner,
    /// The choices that are being made in the background.
    under_way: AtomicUsize,
    news: News,
}

/// The next steps of a call.
pub(super) struct Stretch<B: Backend> {
    pub batches: Vec<LaunchBatch<B>>,
    /// Whether their plan only has its turn in a runoff.
    pub is_heat: bool,
    /// If they are the whole call.
    pub stamp: Option<Stamp>,
    /// How long the call has waited for kernels.
    pub compile_time: Duration,
    /// What the tuner timed.
    pub trials: Vec<Trial>,
}

impl<B: Backend> Stretch<B> {
    pub fn steps(&self) -> u64 {
        self.batches.iter().map(|batch| batch.time_tiles * batch.compiled.depth()).sum()
    }
}

/// What another thread needs of a [`Task`].
struct Order(Artifact, Call);

impl Order {
    fn of<B>(task: &Task<'_, B>) -> Order {
        Order(task.artifact.clone(), task.call.clone())
    }

    fn task<'a, B: Backend>(&'a self, planner: &'a Planner<B>, machine: &'a Machine) -> Task<'a, B> {
        Task { backend: &planner.resources.backend, machine, artifact: &self.0, call: &self.1 }
    }
}

/// What is next to be done for a choice.
enum Work<B: Backend> {
    Search,
    /// Of rivals to this plan.
    Runoff(Plan),
    Judge(Box<Heat<B>>),
}

/// A choice that one thread is making. If that ends early, the plans that there are stay for good.
struct Claim<B: Backend> {
    planner: Arc<Planner<B>>,
    job: Arc<Job<B>>,
    steps: u64,
}

impl<B: Backend> Drop for Claim<B> {
    fn drop(&mut self) {
        let settled = Standing::Settled(self.planner.machine().rounded().rates);
        let mut choices = self.job.choices.lock().unwrap();
        let choice = choices.get_mut(&self.steps).filter(|choice| choice.standing == Standing::Planning);
        choice.into_iter().for_each(|choice| choice.standing = settled);
        drop(choices);
        self.planner.under_way.fetch_sub(1, Relaxed);
        self.planner.news.announce();
    }
}

type Duty<B> = (Claim<B>, Work<B>);

/// A choice as a call finds it.
struct Sight<B: Backend> {
    standing: Standing,
    ladder: Ladder<B>,
    meter: Arc<Meter>,
    changes: u64,
    awaited: u64,
    runoff_steps: u64,
    /// Whether its plans are about to change.
    is_open: bool,
}

impl<B: Backend> Planner<B> {
    /// The model's choices are kept in `plans`. The emulator's calls wait for theirs, so that tests can be repeated.
    pub fn new(resources: Arc<Resources<B>>, gauge: Gauge<B>, plans: Cache) -> Planner<B> {
        let (jobs, baselines, policy, epoch, owner, under_way, news) = Default::default();
        let (remembered, waits) = (Remembered { by_model: plans, by_timing: Cache::of_user() }, B::RUNS_IR.into());
        Planner { jobs, baselines, resources, gauge, remembered, policy, waits, epoch, owner, under_way, news }
    }

    pub fn policy(&self) -> Policy {
        self.policy.lock().unwrap().clone()
    }

    pub fn set_policy(&self, policy: Policy) {
        *self.policy.lock().unwrap() = policy;
        self.epoch.fetch_add(1, Relaxed);
    }

    pub fn set_waiting(&self, waits: bool) {
        self.waits.store(waits, Relaxed);
        self.epoch.fetch_add(1, Relaxed);
    }

    /// Gives up all work in the background.
    pub fn cancel(&self) {
        self.owner.cancel();
    }

    /// Must be held to give the device any work.
    pub fn turn(&self) -> Turn<'_> {
        self.gauge.turns.shared()
    }

    fn machine(&self) -> Arc<Machine> {
        self.gauge.known(&self.resources.backend)
    }

    pub fn job(&self, segment: &Executable, call: &Call) -> Arc<Job<B>> {
        let (backend, artifact) = (&self.resources.backend, &segment.artifact);
        self.jobs.find(segment, &Task { backend, machine: &self.machine(), artifact, call })
    }

    /// The next of the steps that are `left` of a call. The caller has no [`Planner::turn`].
    pub fn next(
        self: &Arc<Self>,
        (job, artifact, call): (&Arc<Job<B>>, &Artifact, &Call),
        left: u64,
        grids: &Grids<'_>,
        policy: &Policy,
    ) -> Result<Stretch<B>, Failure> {
        let (start, backend, epoch) = (Instant::now(), &self.resources.backend, self.epoch.load(Relaxed));
        let is_timed = matches!(policy, Policy::Tuned(_)) || policy.surveys();
        let has_measured = is_timed && self.gauge.refresh(backend);
        let task = Task { backend, machine: &self.machine(), artifact, call };
        let steps = if matches!(policy, Policy::Lean) { 0 } else { call.step_count().min(MANY_STEPS) };
        let planning = Planning::new(self, job, task, steps);
        let trials = match policy {
            Policy::Model | Policy::Lean => None,
            Policy::Tuned(budget) => planning.tune(grids, *budget)?,
            #[cfg(feature = "testing")]
            Policy::Survey(survey) => planning.survey(grids, survey).map(|()| Some(Vec::new()))?,
            #[cfg(feature = "testing")]
            Policy::Forced(forced) => return self.forced(&planning, forced, left, epoch),
        };
        let timing = if trials.is_some() || has_measured { start.elapsed() } else { Duration::ZERO };
        let stretch = self.at_hand(job, &planning, left, (is_timed || self.waits.load(Relaxed), epoch))?;
        let stamp = stretch.stamp.filter(|_| !policy.surveys());
        Ok(Stretch {
            compile_time: stretch.compile_time + timing,
            trials: trials.unwrap_or_default(),
            stamp,
            ..stretch
        })
    }

    /// The stretch under the best plans that there are; if the call `waits`, under the final ones.
    fn at_hand(
        self: &Arc<Self>,
        job: &Arc<Job<B>>,
        planning: &Planning<'_, B>,
        left: u64,
        (waits, epoch): (bool, u64),
    ) -> Result<Stretch<B>, Failure> {
        let (Planning { task, .. }, start, mut compile_time) = (planning, Instant::now(), Duration::ZERO);
        let mut is_loading = false;
        loop {
            let (news, since) = (self.news.count(), Instant::now());
            let (sight, claim) = self.look(job, planning, left, waits);
            is_loading |= sight.standing == Standing::Remembered;
            if let Some((claim, work)) = claim {
                self.plan(claim, work, planning, waits)?;
                compile_time += if waits { since.elapsed() } else { Duration::ZERO };
                continue;
            }

            let step_seconds = sight.ladder.first().map_or(job.step_seconds, |plan| plan.step_seconds);
            let steps_in = |seconds: f64| (seconds / step_seconds).ceil() as u64;
            let (done, depth) = (sight.meter.steps.load(Relaxed), sight.ladder.first().map_or(1, |plan| plan.depth()));
            if let Some(batch) = (!waits).then(|| job.entrant(planning.steps, left)).flatten() {
                sight.meter.steps.store(done.saturating_add(batch.time_tiles * batch.compiled.depth()), Relaxed);
                return Ok(Stretch {
                    batches: vec![batch],
                    is_heat: true,
                    stamp: None,
                    compile_time,
                    trials: Vec::new(),
                });
            }
            let (mut steps, ahead) = (left, steps_in(STRETCH_SECONDS).min(1 << 32).next_multiple_of(depth).max(depth));
            if sight.is_open && !waits {
                if done.saturating_sub(sight.awaited) >= ahead {
                    self.catch_up()?;
                    job.choices.lock().unwrap().entry(planning.steps).and_modify(|choice| choice.awaited = done);
                    continue;
                }
                steps = left.min(ahead);
            }

            let (mut batches, over) = job::batches(&sight.ladder, steps);
            let may_start =
                !is_loading || job.baseline_compile_seconds < LONG_COMPILE_SECONDS || start.elapsed() > LOADING_TIME;
            if sight.is_open && (waits || over > 0 && self.awaits_baseline(task, job, may_start)) {
                self.news.wait(news, LOADING_TIME);
                compile_time += since.elapsed();
                continue;
            }
            if over > 0 {
                let (compiled, waited) = planning.compile_and_time((Plan::baseline(), Effort::Quick))?;
                batches.push(LaunchBatch { compiled, time_tiles: over });
                compile_time += waited;
            }

            sight.meter.steps.store(done.saturating_add(steps), Relaxed);
            let due = match sight.standing {
                Standing::Racing if !waits => 0,
                _ if sight.is_open => sight.awaited.saturating_add(ahead),
                Standing::Short if task.backend.limits().is_gpu => steps_in(LEAST_PLANNED_SECONDS),
                _ => done.saturating_add(steps).saturating_add(steps_in(SECONDS_BETWEEN_LOOKS)).min(sight.runoff_steps),
            };
            let (meter, seen) = (sight.meter, [sight.changes, epoch]);
            let stamp = Stamp { meter, epoch: self.epoch.clone(), seen, call_steps: steps, due };
            let stamp = (steps == task.call.step_count()).then_some(stamp);
            return Ok(Stretch { batches, is_heat: false, stamp, compile_time, trials: Vec::new() });
        }
    }

    /// The choice of a call that has so many steps `left`; and the claim to make it, if this thread is to see to that.
    fn look(
        self: &Arc<Self>,
        job: &Arc<Job<B>>,
        &Planning { ref task, steps, .. }: &Planning<'_, B>,
        left: u64,
        waits: bool,
    ) -> (Sight<B>, Option<Duty<B>>) {
        let (rates, mut choices) = (self.machine().rounded().rates, job.choices.lock().unwrap());
        if !choices.contains_key(&steps) {
            let is_known = |basis| self.remembered.get(job, steps, basis).is_some();
            let is_remembered = [Basis::Timing, Basis::Runoff, Basis::Model(&rates)].into_iter().any(is_known);
            let mut choice = Choice::new(if is_remembered { Standing::Remembered } else { Standing::Short });
            // Until it has its own, it borrows the plans for the nearest number of steps. Those take more buffers.
            let others = choices.iter().filter(|(_, other)| steps > 0 && !other.ladder.is_empty());
            let nearest = others.min_by_key(|&(&own, _)| (own.abs_diff(steps), own));
            choice.ladder = nearest
                .iter()
                .flat_map(|(_, other)| &other.ladder)
                .filter(|plan| plan.depth() <= steps)
                .cloned()
                .collect();
            choices.insert(steps, choice);
        }
        let choice = choices.get_mut(&steps).expect("it has been made");
        let all_steps = choice.meter.steps.load(Relaxed).saturating_add(left);
        let seconds = job.step_seconds * all_steps as f64;
        // Calls that wait are to have the same plans in each run. Rivals may take more buffers.
        let may_race = !waits && steps > 0 && matches!(choice.standing, Standing::Settled(own) if own == rates);
        let runoff_steps = if may_race { choice.runoff_steps() } else { u64::MAX };
        let is_runoff_due = all_steps > runoff_steps;
        let is_large = job.baseline_compile_seconds > LONG_COMPILE_SECONDS && !self.has_baseline(job);
        let is_due = match choice.standing {
            Standing::Short => task.backend.limits().is_gpu && (seconds >= LEAST_PLANNED_SECONDS || is_large),
            Standing::Remembered => true,
            Standing::Settled(own) => is_runoff_due || own != rates || self.gauge.is_stale(),
            Standing::Racing => !waits && choice.heat.as_ref().is_some_and(Heat::is_over),
            Standing::Planning | Standing::Proven | Standing::Tuned => false,
        };
        let Choice { standing, awaited, .. } = *choice;
        let (ladder, meter, changes) =
            (choice.ladder.clone(), choice.meter.clone(), choice.meter.changes.load(Relaxed));
        let is_open = is_due || standing == Standing::Planning || standing == Standing::Racing && !waits;
        let has_room = waits || standing == Standing::Remembered || self.under_way.load(Relaxed) < (*CORES).max(2);
        let claim = (is_due && has_room).then(|| {
            choice.standing = Standing::Planning;
            self.under_way.fetch_add(1, Relaxed);
            let work = match choice.heat.take() {
                Some(heat) => Work::Judge(heat.into()),
                None if is_runoff_due => Work::Runoff(choice.ladder[0].plan.clone()),
                None => Work::Search,
            };
            choice.awaits_runoff &= !is_runoff_due;
            (Claim { planner: self.clone(), job: job.clone(), steps }, work)
        });
        (Sight { standing, ladder, meter, changes, awaited, runoff_steps, is_open }, claim)
    }

    /// Makes a choice: in the background, unless the call `waits`.
    fn plan(
        self: &Arc<Self>,
        claim: Claim<B>,
        work: Work<B>,
        planning: &Planning<'_, B>,
        waits: bool,
    ) -> Result<(), Failure> {
        if waits {
            self.gauge.refresh(planning.task.backend);
            planning.run();
            return Ok(());
        }
        if let Work::Judge(_) = work {
            self.catch_up()?;
        }
        if self.gauge.is_stale() {
            let planner = self.clone();
            self.owner.spawn(Urgency::Needed, move || _ = planner.gauge.refresh(&planner.resources.backend));
        }
        let order = Order::of(&planning.task);
        self.owner.spawn(Urgency::Optional, move || {
            let (Claim { planner, job, steps }, machine) = (&claim, claim.planner.machine());
            let planning = Planning::new(planner, job, order.task(planner, &machine), *steps);
            match work {
                Work::Search => planning.run(),
                Work::Runoff(choice) => planning.start_runoff(&choice),
                Work::Judge(heat) => planning.judge(*heat),
            }
        });
        Ok(())
    }

    /// Waits for the device, so that plans can change.
    fn catch_up(&self) -> Result<(), Failure> {
        report::blaming((None, None, Cause::Plans), || waiting(|| self.resources.backend.finish()))
    }

    #[cfg(feature = "testing")]
    fn forced(
        &self,
        planning: &Planning<'_, B>,
        forced: &crate::execute::policy::Forced,
        left: u64,
        epoch: u64,
    ) -> Result<Stretch<B>, Failure> {
        let ((plan, most), mut batches, mut compile_time) = (forced.next(), Vec::new(), Duration::ZERO);
        let mut steps = left.min(*most);
        while steps > 0 {
            // A benchmark that compares with the baseline must have it at its best.
            let build = (Plan { depth: steps.min(plan.depth.into()) as u32, ..plan.clone() }, Effort::Full);
            let (compiled, waited) = planning.compile_and_time(build)?;
            let time_tiles = steps / compiled.depth();
            steps %= compiled.depth();
            compile_time += waited;
            batches.push(LaunchBatch { compiled, time_tiles });
        }
        let (meter, seen) = (Arc::default(), [0, epoch]);
        let stamp = Stamp { meter, epoch: self.epoch.clone(), seen, call_steps: 0, due: u64::MAX };
        Ok(Stretch {
            batches,
            is_heat: false,
            stamp: forced.is_steady().then_some(stamp),
            compile_time,
            trials: Vec::new(),
        })
    }
}
