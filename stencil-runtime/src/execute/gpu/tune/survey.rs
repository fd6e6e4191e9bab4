//! Times plans for the benchmark, good and bad alike.

use super::{Bench, Clock, HOPELESS, Tuner, batch_size};
use crate::backend::Backend;
use crate::error::Result;
use crate::execute::gpu::compiled::{CompiledPlan, Task};
use crate::execute::policy::{Breadth, Survey, Surveyed};
use std::sync::Arc;
use std::time::Instant;
use stencil_compiler::gpu::cost::Sample;
use stencil_compiler::gpu::schedule::Plan;
use stencil_compiler::gpu::search::Search;

/// Times the `predicted` plan, and those of `search` that `survey` wants.
pub(in crate::execute::gpu) fn survey<B: Backend>(
    bench: &Bench<'_, '_, B>,
    predicted: &Arc<CompiledPlan<B>>,
    (search, steps): (&Search, u64),
    survey: &Survey,
) {
    let Task { machine, call, .. } = *bench.task;
    let ranked = &search.ranked();
    let timed = Tuner::run(bench, predicted, steps, |tuner| match survey.breadth {
        Breadth::All => sample(tuner, ranked, ranked.len()),
        Breadth::Promising { .. } if tuner.timed.is_empty() => Ok(()),
        Breadth::Promising { plans, budget } => {
            sample(tuner, promising(ranked), plans)?;
            tuner.explore(Some(search), &Clock::new(bench.task.program(), Instant::now(), budget), 1.0)
        }
    });
    let surveyed = timed.into_iter().map(|(compiled, measured)| {
        let sample = Sample::new(machine, &compiled.kernels.time_tile, call, compiled.kernels.usage());
        Surveyed { plan: compiled.plan.clone(), sample, is_modelled: compiled.prediction.is_some(), measured }
    });
    survey.found.lock().unwrap().push(surveyed.collect());
}

/// Times `count` plans, evenly spaced in `ranked`.
fn sample<B: Backend>(tuner: &mut Tuner<'_, '_, B>, ranked: &[(Plan, f64)], count: usize) -> Result<()> {
    let mut plans: Vec<Plan> =
        (0..count).filter_map(|k| Some(ranked.get(k * ranked.len() / count)?.0.clone())).collect();
    plans.dedup();
    plans.retain(|plan| !tuner.seen.contains(plan));
    plans.chunks(batch_size()).try_for_each(|batch| tuner.compile_and_time(batch))
}

fn promising(ranked: &[(Plan, f64)]) -> &[(Plan, f64)] {
    &ranked[..ranked.partition_point(|(_, seconds)| *seconds < HOPELESS * ranked[0].1)]
}
