//! What a turn in the core asks of the hardware.

use super::exchange::Rims;
use super::turn::{Source, Turn};
use crate::gpu::schedule::flow::{Flow, Work};
use crate::gpu::schedule::tile::Tile;

/// The work of one item on one turn.
#[derive(Clone, Debug, Default)]
pub(crate) struct Demand {
    /// How often it computes each step.
    pub computed: Vec<f64>,
    /// 32-bit words that it takes from other lanes.
    pub shuffled_words: f64,
    /// 32-bit words that it takes from other warps, by a store and a load. One that needs no store counts half.
    pub shared_words: f64,
    /// 32-bit words that move up a queue of registers. An unrolled loop moves them once for all its turns.
    pub moved_words: f64,
    pub barriers: f64,
    /// Whether one of those comes before the loads, and so waits for no store.
    pub shares_loads: bool,
    /// The local memory that the whole group takes for the words from other warps.
    pub rim_bytes: usize,
}

impl Demand {
    pub fn of(flow: &Flow, tile: Tile) -> Demand {
        let turn = Turn::new(flow, tile, false);
        let barriers = turn.barriers() as f64;
        let mut demand = Demand { computed: vec![0.0; flow.steps.len()], barriers, ..Demand::default() };
        demand.shares_loads = turn.shares_loads;
        if tile.warps > 1 {
            let lengths = Rims::lengths(flow, tile, [&turn, &Turn::new(flow, tile, true)]);
            demand.rim_bytes = lengths.into_iter().map(|(ty, length)| ty.size() * length as usize).sum();
        }
        for (site, source) in turn.rounds.iter().flatten() {
            let step = &flow.steps[site.step];
            match source {
                Source::Computed(_) if matches!(step.work, Work::Load(..)) && !(0..tile.rows).contains(&site.y) => {
                    demand.shared_words += step.words() as f64 / 2.0;
                }
                Source::Computed(_) => demand.computed[site.step] += 1.0,
                Source::Lane(..) => demand.shuffled_words += step.words() as f64,
                Source::Warp(..) => demand.shared_words += step.words() as f64,
                Source::Held if site.lag > 1 => demand.moved_words += step.words() as f64,
                Source::Held => {}
            }
        }
        demand
    }
}
