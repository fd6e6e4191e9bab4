//! What an iteration in the interior asks of the hardware.

use super::exchange::halo_lengths;
use super::iteration::{Iteration, Source};
use crate::gpu::schedule::{Colouring, Pipeline, Step, Tile, Work};
use stencil_ir::Op;

/// The work of one thread on one iteration.
#[derive(Clone, Debug, Default)]
pub(crate) struct Demand {
    /// How often it computes each step.
    pub computed: Vec<f64>,
    /// 32-bit words that it takes from other lanes.
    pub shuffled_words: f64,
    /// 32-bit words that it takes from other warps, by a store and a load. One that needs no store counts half.
    pub shared_words: f64,
    /// 32-bit words that move up a queue of registers. An unrolled loop moves them once for all its iterations.
    pub moved_words: f64,
    pub barriers: f64,
    /// Whether one of those comes before the loads, and so waits for no store.
    pub shares_loads: bool,
    /// The shared memory that the whole block takes for the words from other warps.
    pub halo_bytes: usize,
}

impl Demand {
    pub fn of(pipeline: &Pipeline, tile: Tile, colouring: Option<&Colouring>) -> Demand {
        let iteration = Iteration::new(pipeline, tile, pipeline.axes.is_flat());
        let barriers = iteration.barriers() as f64;
        let mut demand = Demand { computed: vec![0.0; pipeline.steps.len()], barriers, ..Demand::default() };
        demand.shares_loads = iteration.shares_loads;
        if tile.warps > 1 {
            let masked = (!pipeline.axes.is_flat()).then(|| Iteration::new(pipeline, tile, true));
            let lengths = halo_lengths(pipeline, tile, [&iteration, masked.as_ref().unwrap_or(&iteration)]);
            demand.halo_bytes = lengths.into_iter().map(|(ty, length)| ty.size() * length as usize).sum();
        }
        let is_decided = |step: &Step| {
            step.work == Work::Apply(Op::Select) && colouring.is_some_and(|it| it.share(step.operands[0].step) == 0.0)
        };
        for (site, source) in iteration.phases.iter().flatten() {
            let (step, share) = (&pipeline.steps[site.step], colouring.map_or(1.0, |it| it.share(site.step)));
            match source {
                Source::Computed(_) if step.is_load() && !(0..tile.rows).contains(&site.y) => {
                    demand.shared_words += step.words() as f64 / 2.0;
                }
                Source::Computed(_) => demand.computed[site.step] += share * f64::from(!is_decided(step)),
                Source::Lane(..) => demand.shuffled_words += share * step.words() as f64,
                Source::Warp(..) => demand.shared_words += step.words() as f64,
                Source::Held if site.lag > 1 => demand.moved_words += share * step.words() as f64,
                Source::Held => {}
            }
        }
        demand
    }
}
