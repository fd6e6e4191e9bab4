//! What an iteration in the interior asks of the hardware.

use super::exchange::halo_lengths;
use super::iteration::{Iteration, Site, Source};
use super::rings::Ring;
use crate::gpu::schedule::{Colouring, Pipeline, Step, Tile, Work};
use std::collections::BTreeSet;
use stencil_ir::Op;

/// The work of one thread on one iteration.
#[derive(Clone, Debug, Default)]
pub(crate) struct Demand {
    /// How often it computes each step.
    pub computed: Vec<f64>,
    /// 32-bit words that it takes from other lanes.
    pub shuffled_words: f64,
    /// 32-bit words that it takes through shared memory, by a store and a load. Either of those alone counts half.
    pub shared_words: f64,
    /// 32-bit words that move up a queue of registers. An unrolled loop moves them once for all its iterations.
    pub moved_words: f64,
    pub barriers: f64,
    /// Whether one of those comes before the loads, and so waits for no store.
    pub starts_with_barrier: bool,
    /// The shared memory that the whole block takes for those words.
    pub halo_bytes: usize,
}

impl Demand {
    pub fn of(pipeline: &Pipeline, tile: Tile, colouring: Option<&Colouring>) -> Demand {
        let iteration = Iteration::new(pipeline, tile, pipeline.axes.is_flat());
        let barriers = iteration.barriers() as f64;
        let mut demand = Demand { computed: vec![0.0; pipeline.steps.len()], barriers, ..Demand::default() };
        demand.starts_with_barrier = iteration.starts_with_barrier();
        if tile.warps > 1 || tile.homes.ring > 0 {
            let masked = (!pipeline.axes.is_flat()).then(|| Iteration::new(pipeline, tile, true));
            let masked = masked.as_ref().unwrap_or(&iteration);
            let halos = halo_lengths(pipeline, tile, [&iteration, masked]).into_iter();
            let rings = Ring::all(pipeline, tile, masked).into_values().map(|ring| ring.ty.size() * ring.length());
            demand.halo_bytes = halos.map(|(ty, length)| ty.size() * length as usize).chain(rings).sum();
        }
        let in_rings = BTreeSet::from_iter(iteration.ring_reads().map(|(from, _)| Site { lag: 0, ..from }));
        demand.shared_words = in_rings.iter().map(|site| pipeline.steps[site.step].words() as f64 / 2.0).sum();
        let is_decided = |step: &Step| {
            step.work == Work::Apply(Op::Select) && colouring.is_some_and(|it| it.share(step.operands[0].step) == 0.0)
        };
        for (site, source) in iteration.phases.iter().flatten() {
            let (step, share) = (&pipeline.steps[site.step], colouring.map_or(1.0, |it| it.share(site.step)));
            match source {
                Source::Computed(_) if step.is_load() && site.owner(tile).1 != 0 => {
                    demand.shared_words += step.words() as f64 / 2.0;
                }
                Source::Computed(_) => demand.computed[site.step] += share * f64::from(!is_decided(step)),
                Source::Lane(..) => demand.shuffled_words += share * step.words() as f64,
                Source::Neighbour(..) => demand.shared_words += step.words() as f64,
                Source::Ring(..) => demand.shared_words += step.words() as f64 / 2.0,
                Source::Held if site.lag > 1 => demand.moved_words += share * step.words() as f64,
                Source::Held => {}
            }
        }
        demand
    }
}
