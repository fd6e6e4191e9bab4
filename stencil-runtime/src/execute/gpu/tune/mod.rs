//! Times the plans that the model ranks best, and keeps the fastest that gives the right bits.

mod bench;
mod clock;
#[cfg(feature = "testing")]
mod survey;

pub(super) use bench::Bench;
#[cfg(feature = "testing")]
pub(super) use survey::survey;

use super::compiled::{CompiledPlan, Task, unless_refused};
use super::sweep::block_limits;
use crate::backend::Backend;
use crate::background::{CORES, in_parallel};
use crate::error::{Failure, Result};
use crate::execute::memory::Buffer;
use crate::report::Trial;
use clock::Clock;
use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};
use stencil_compiler::gpu::schedule::Plan;
use stencil_compiler::gpu::search::Search;
use stencil_ir::Uniforms;
use stencil_ir::sweep::SweepPlan;

/// Plans that the model takes to be this many times as slow as its best are not tried.
const HOPELESS: f64 = 3.0;
/// The most plans that are compiled at once.
const MAX_BATCH: usize = 16;

struct Tuner<'a, 'g, B: Backend> {
    bench: &'a Bench<'a, 'g, B>,
    /// The steps that plans are ranked for.
    steps: u64,
    seen: HashSet<Plan>,
    /// With the measured seconds of a step.
    timed: Vec<(Arc<CompiledPlan<B>>, f64)>,
}

/// The fastest plan that gives the `baseline`'s bits, unless none could be timed, and all that was timed.
/// With no `search`, only the sizes of the sweeps in the `predicted` plan are varied.
pub(super) fn tune<B: Backend>(
    bench: &Bench<'_, '_, B>,
    predicted: &Arc<CompiledPlan<B>>,
    (search, steps): (Option<&Search>, u64),
    budget: Duration,
    baseline: impl FnOnce() -> Result<Arc<CompiledPlan<B>>, Failure>,
) -> (Option<Arc<CompiledPlan<B>>>, Vec<Trial>) {
    let (start, mut winner) = (Instant::now(), None);
    let timed = Tuner::run(bench, predicted, steps, |tuner| {
        if !tuner.timed.is_empty() {
            let clock = Clock::new(bench.task.program(), start, budget);
            tuner.explore(search, &clock, if predicted.kernels.has_sweep() { 0.5 } else { 1.0 })?;
            tuner.explore_sweeps(&clock)?;
            winner = Some(tuner.winner(&baseline().map_err(|failure| bench.grids.error(failure))?)?);
        }
        Ok(())
    });
    (winner, timed.iter().map(|(compiled, measured)| trial(compiled, *measured)).collect())
}

fn trial<B: Backend>(compiled: &CompiledPlan<B>, measured: f64) -> Trial {
    let predicted = compiled.prediction.map(|time_tile| time_tile.seconds / compiled.depth() as f64);
    Trial { plan: compiled.plan.to_string(), predicted, measured }
}

impl<'a, 'g, B: Backend> Tuner<'a, 'g, B> {
    /// Times the `predicted` plan if memory allows, and goes on with `work`. Gives all that was timed, even if
    /// that fails.
    fn run(
        bench: &'a Bench<'a, 'g, B>,
        predicted: &Arc<CompiledPlan<B>>,
        steps: u64,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Vec<(Arc<CompiledPlan<B>>, f64)> {
        let mut tuner = Tuner { bench, steps, seen: HashSet::from([predicted.plan.clone()]), timed: Vec::new() };
        if let Err(error) = tuner.time([predicted.clone()]).and_then(|()| work(&mut tuner)) {
            tracing::warn!(program = bench.task.program(), %error, "tuning was given up");
        }
        tuner.timed
    }

    /// Tries other kernels, until this `share` of the budget is spent.
    fn explore(&mut self, search: Option<&Search>, clock: &Clock, share: f64) -> Result<()> {
        let mut waiting = VecDeque::from(search.map_or_else(Vec::new, |search| search.rivals(HOPELESS)));
        let mut batch_time = Duration::ZERO;
        while !waiting.is_empty() && clock.spent(batch_time / 2) < share {
            let batch_start = Instant::now();
            // The leader's neighbours come first, though never alone.
            let mut batch = self.fastest()[0].plan.neighbours();
            batch.retain(|plan| !self.seen.contains(plan));
            batch.truncate(batch_size() / 2);
            while let Some(plan) = (batch.len() < batch_size()).then(|| waiting.pop_front()).flatten() {
                batch.extend((!self.seen.contains(&plan) && !batch.contains(&plan)).then_some(plan));
            }
            if batch.is_empty() {
                break;
            }
            self.compile_and_time(&batch)?;
            batch_time = batch_start.elapsed();
            clock.show(self.timed.iter().map(|timed| timed.1));
        }
        Ok(())
    }

    /// Tries other sizes for one sweep after another, with the leader's kernels.
    fn explore_sweeps(&mut self, clock: &Clock) -> Result<()> {
        let (Task { backend, call, .. }, kernels) = (self.bench.task, self.fastest()[0].kernels.clone());
        let (graph, uniforms) = (&kernels.time_tile.graph, Uniforms::new(&kernels.time_tile.graph, call));
        let bodies: Vec<_> = kernels.sweeps().collect();
        for (done, (stage, body)) in bodies.iter().enumerate() {
            let region = uniforms.region(&graph.stages[*stage]);
            let spent = clock.spent(Duration::ZERO);
            let share = spent + (1.0 - spent) / (bodies.len() - done) as f64;
            let limits = block_limits(backend.limits());
            let candidates =
                if region.is_empty() { Vec::new() } else { SweepPlan::candidates(body, call, &region, &limits) };
            let (leader, mut copies) = (self.fastest()[0].clone(), self.bench.grids.copies()?);
            for &sizes in candidates.iter().skip(1).take_while(|_| clock.spent(Duration::ZERO) < share) {
                let mut sweeps = leader.plan.sweeps.clone();
                sweeps.insert(*stage, sizes);
                self.time_on(Arc::new(leader.with_sweeps(sweeps)), &mut copies)?;
                clock.show(self.timed.iter().map(|timed| timed.1));
            }
        }
        Ok(())
    }

    fn compile_and_time(&mut self, plans: &[Plan]) -> Result<()> {
        self.seen.extend(plans.iter().cloned());
        let task = self.bench.task;
        let built = in_parallel(plans, |plan| unless_refused(plan, CompiledPlan::build(task, plan)));
        self.time(built.into_iter().flatten().map(Arc::new))
    }

    fn time(&mut self, plans: impl IntoIterator<Item = Arc<CompiledPlan<B>>>) -> Result<()> {
        let mut copies = self.bench.grids.copies()?;
        plans.into_iter().try_for_each(|compiled| self.time_on(compiled, &mut copies))
    }

    fn time_on(&mut self, compiled: Arc<CompiledPlan<B>>, copies: &mut [Option<Buffer>]) -> Result<()> {
        if let Some(measured) = self.bench.step_seconds(&compiled, copies)? {
            let predicted = trial(&compiled, measured).predicted;
            tracing::info!(plan = %compiled.plan, predicted, measured, "timed a plan");
            self.timed.push((compiled, measured));
        }
        Ok(())
    }

    /// All that was timed, the fastest for the whole call first.
    fn fastest(&self) -> Vec<&Arc<CompiledPlan<B>>> {
        // Steps that are left over are taken to cost as much as a whole time tile.
        let seconds = |(compiled, step): &(Arc<CompiledPlan<B>>, f64)| {
            step * self.steps.next_multiple_of(compiled.depth()) as f64
        };
        let mut timed: Vec<_> = self.timed.iter().collect();
        timed.sort_by(|a, b| seconds(a).total_cmp(&seconds(b)));
        timed.into_iter().map(|(compiled, _)| compiled).collect()
    }

    fn winner(&self, baseline: &Arc<CompiledPlan<B>>) -> Result<Arc<CompiledPlan<B>>> {
        for compiled in self.fastest() {
            let steps = self.bench.steps(compiled);
            if self.bench.digest(compiled, steps)? == self.bench.digest(baseline, steps)? {
                return Ok(compiled.clone());
            }
            tracing::error!(plan = %compiled.plan, "a plan gave other bits than the baseline, and is not used");
        }
        Ok(baseline.clone())
    }
}

fn batch_size() -> usize {
    (*CORES).clamp(2, MAX_BATCH)
}
