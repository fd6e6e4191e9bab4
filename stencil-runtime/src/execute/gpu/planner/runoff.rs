//! Lets the model's choice and its rivals each run a few of a long job's own steps, and keeps the fastest kernels.
//!
//! No plan changes a bit, so this takes no copies and repeats no work. The first *heat* has the rivals. The second has
//! the best kernel for each pass, and the neighbours of that plan.

use super::job::Standing;
use super::remembered::Basis;
use super::search::Planning;
use crate::backend::Backend;
use crate::background::{self, in_parallel, without_drivers};
use crate::execute::gpu::batch::LaunchBatch;
use crate::execute::gpu::compiled::{CompiledPlan, unless_refused};
use std::sync::Arc;
use stencil_compiler::gpu::schedule::Plan;
use stencil_compiler::gpu::search::Search;

/// A job has a runoff once it has had so much work, in so many time tiles that slow rivals cost it little.
const LEAST_SECONDS: f64 = 0.05;
const LEAST_TIME_TILES: f64 = 100.0;
/// One of its kernels takes as long as so many launches. Else rivals have little to gain, and compiling them slows it.
const LEAST_LAUNCHES: f64 = 10.0;
/// About what the timestamps around a pass add to it.
const STAMPING_SECONDS: f64 = 3e-6;
const MOST_RIVALS: usize = 15;
/// They promise to take at most so many times as long as the model's choice.
const HOPEFUL: f64 = 1.5;
/// The time tiles of each entrant. The first loads its kernels, and does not count.
const TURNS: u64 = 3;
/// What is timed later must take at most this share of the time to win, so that noise changes little.
const CLEAR_WIN: f64 = 0.985;

/// The steps after which a job that runs under `plan` has its runoff.
pub(super) fn due_steps<B: Backend>(plan: &CompiledPlan<B>) -> u64 {
    let depth = plan.depth() as f64;
    match plan.longest_seconds < LEAST_LAUNCHES * B::CONTENDED_LAUNCH_SECONDS {
        true => u64::MAX,
        false => (LEAST_SECONDS / plan.step_seconds).max(LEAST_TIME_TILES * depth) as u64,
    }
}

/// Plans that are being timed, the one to beat first.
pub(super) struct Heat<B: Backend> {
    /// Each with the turns that it has still to take.
    entrants: Vec<(Arc<CompiledPlan<B>>, u64)>,
    search: Search,
    is_final: bool,
}

/// A plan, with the seconds of each of its passes.
type Timed = (Plan, Vec<f64>);

impl<B: Backend> Heat<B> {
    pub fn is_over(&self) -> bool {
        self.entrants.iter().all(|&(_, turns)| turns == 0)
    }

    /// The next turns, if they fit in the steps that are `left` of a call. They follow each other closely, since what a
    /// step costs drifts with its cells and with the device's clock.
    pub fn next(&mut self, left: u64) -> Option<LaunchBatch<B>> {
        let (compiled, turns) = self.entrants.iter_mut().find(|(plan, turns)| *turns > 0 && plan.depth() <= left)?;
        let time_tiles = (left / compiled.depth()).min(*turns);
        *turns -= time_tiles;
        compiled.samples.iter().for_each(|samples| samples.want(time_tiles));
        Some(LaunchBatch { compiled: compiled.clone(), time_tiles })
    }
}

/// `None` if memory was too short for it to run, or if a stop may have had its kernels do nothing.
fn timed<B: Backend>(compiled: &CompiledPlan<B>) -> Option<Timed> {
    let seconds = |kernel: Option<usize>| {
        let times = kernel.map_or_else(Vec::new, |kernel| compiled.samples[kernel].latest(TURNS as usize - 1));
        times.iter().min().map_or(0.0, |time| (time.as_secs_f64() - STAMPING_SECONDS).max(1e-9))
    };
    let time_tile = &compiled.kernels.time_tile;
    let passes = Vec::from_iter(time_tile.kernels().map(seconds));
    let least = time_tile.graph.stop.map_or(0.0, |_| compiled.step_seconds * compiled.depth() as f64 / 3.0);
    (passes.iter().sum::<f64>() > least).then(|| (compiled.plan.clone(), passes))
}

/// The fastest for calls of so many `steps`, where plans with the same passes may swap kernels.
fn winner(all: &[Timed], steps: u64) -> Option<Plan> {
    let at_its_best = |(own, passes): &Timed| {
        let (mut plan, mut passes) = (own.clone(), passes.clone());
        for (other, theirs) in
            all.iter().filter(|(other, theirs)| own.has_passes_of(other) && theirs.len() == own.parts.len())
        {
            for (pass, (least, &seconds)) in passes.iter_mut().zip(theirs).enumerate() {
                if seconds < CLEAR_WIN * *least - STAMPING_SECONDS / 3.0 {
                    (plan.parts[pass], *least) = (other.parts[pass].clone(), seconds);
                }
            }
        }
        // Steps that are left over are taken to cost as much as a whole time tile.
        (steps.div_ceil(plan.depth.into()) as f64 * passes.iter().sum::<f64>(), plan)
    };
    let better = |best: (f64, Plan), next: (f64, Plan)| if next.0 < CLEAR_WIN * best.0 { next } else { best };
    all.iter().map(at_its_best).reduce(better).map(|(_, plan)| plan)
}

impl<B: Backend> Planning<'_, B> {
    /// Compiles the first heat, beside the model's `choice`.
    pub fn start_runoff(&self, choice: &Plan) {
        let (graph, machine) = (&self.task.artifact.frozen, self.task.machine.rounded());
        let search = without_drivers(|| Search::new(graph, self.task.call, &machine, self.steps));
        let rivals = search.rivals(HOPEFUL).into_iter().filter(|rival| rival != choice).take(MOST_RIVALS);
        self.hold([choice.clone()].into_iter().chain(rivals).collect(), search, false);
    }

    /// Goes on after a heat whose kernels have all ended.
    pub fn judge(&self, Heat { entrants, search, is_final }: Heat<B>) {
        let all = Vec::from_iter(entrants.iter().filter_map(|(compiled, _)| timed(compiled)));
        all.iter().for_each(|(plan, seconds)| tracing::debug!(%plan, ?seconds, "a plan ran in a runoff"));
        let Some(best) = winner(&all, self.steps).and_then(|plan| unless_refused(&plan, self.compile(&plan))) else {
            return;
        };
        let ladder = self.ladder(best.clone(), Some(search.clone()));
        if !is_final {
            self.publish(ladder, Standing::Planning);
            return self.hold([vec![best.plan.clone()], best.plan.neighbours()].concat(), search, true);
        }
        if !background::is_cancelled() {
            self.planner.remembered.put(self.job, self.steps, Basis::Runoff, &ladder);
        }
        self.job.forget_all_but(&ladder);
        self.publish(ladder, Standing::Proven);
    }

    fn hold(&self, plans: Vec<Plan>, search: Search, is_final: bool) {
        let compiled = in_parallel(&plans, |plan| unless_refused(plan, self.compile(plan)));
        let entrants = compiled.into_iter().flatten().map(|compiled| (compiled, TURNS)).collect();
        self.job.change(self.steps, |choice| {
            if choice.standing == Standing::Planning {
                (choice.standing, choice.heat) = (Standing::Racing, Some(Heat { entrants, search, is_final }));
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use stencil_compiler::gpu::schedule::{Mapping, Part, Plain};

    /// Each of its kernels is known by the width of its blocks, and takes so many milliseconds.
    fn timed(depth: u32, kernels: &[(u32, f64)]) -> Timed {
        let part = |&(width, _): &(u32, f64)| Part { stages: 1, mapping: Mapping::Plain(Plain { block: [width, 1] }) };
        let plan = Plan { depth, parts: kernels.iter().map(part).collect(), ..Plan::baseline() };
        (plan, kernels.iter().map(|(_, time)| time * 1e-3).collect())
    }

    #[test]
    fn each_pass_gets_its_fastest_kernel_unless_that_wins_by_a_hair() {
        let all = [timed(1, &[(1, 5.0), (2, 5.0), (3, 5.0)]), timed(1, &[(4, 9.0), (5, 4.0), (6, 4.99)])];
        assert_eq!(winner(&all, 1), Some(timed(1, &[(1, 0.0), (5, 0.0), (3, 0.0)]).0));
    }

    #[test]
    fn a_deeper_plan_keeps_its_own_kernels_and_pays_for_the_steps_that_it_leaves_over() {
        let all = [timed(1, &[(1, 1.0)]), timed(4, &[(2, 3.0)])];
        assert_eq!([5, 8].map(|steps| winner(&all, steps)), all.map(|(plan, _)| Some(plan)));
    }
}
