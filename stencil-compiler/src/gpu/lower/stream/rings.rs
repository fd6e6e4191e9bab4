//! Keeps the rows of a step in shared memory, from the iteration that computes them to those that use them.
//!
//! That spares the registers of a long wait. It also lets neighbours take their cells with no barrier but the one that
//! starts an iteration, however many time levels there are.

use super::exchange::Pack;
use super::iteration::{self, Iteration, Site};
use super::{Moment, Streamer, Visit};
use crate::gpu::kernel::{Address, Memory, Operand};
use crate::gpu::schedule::{Pipeline, Tile};
use std::collections::{BTreeMap, BTreeSet};
use stencil_ir::{Op, Type};

/// The latest rows of one step. Each iteration ends by writing the next slot.
pub(super) struct Ring {
    pub ty: Type,
    slots: i32,
    /// The cells of a thread in one access.
    cells: i32,
    /// Where each pack starts in a slot.
    offsets: BTreeMap<Pack, i32>,
    slot_length: i32,
}

impl Ring {
    /// Those of a kernel, by step. The `masked` iteration reads all that the other does.
    pub fn all(pipeline: &Pipeline, tile: Tile, masked: &Iteration) -> BTreeMap<usize, Ring> {
        let (mut rings, packs) = (BTreeMap::new(), iteration::packs(pipeline, tile, masked.ring_reads()));
        for (from, distance) in masked.ring_reads() {
            let (pack, cells) = (Pack::around(Site { lag: 0, ..from }, packs[&from.step]), packs[&from.step]);
            let empty =
                || Ring { ty: pack.stored_type(pipeline), slots: 0, cells, offsets: BTreeMap::new(), slot_length: 0 };
            let ring = rings.entry(from.step).or_insert_with(empty);
            // A neighbour may read a slot until the next barrier.
            ring.slots = ring.slots.max(from.lag + i32::from(distance != 0));
            let after = ring.slot_length + cells * tile.threads();
            ring.offsets.entry(pack).or_insert_with(|| std::mem::replace(&mut ring.slot_length, after));
        }
        // With a fourth, its slot is a constant in an unrolled loop. A single row takes little space.
        rings.values_mut().filter(|ring| ring.slots == 3 && pipeline.axes.y.is_none()).for_each(|ring| ring.slots = 4);
        rings
    }

    /// Its cells in all.
    pub fn length(&self) -> usize {
        (self.slots * self.slot_length) as usize
    }

    fn pack(&self, site: Site) -> Pack {
        Pack::around(Site { lag: 0, ..site }, self.cells)
    }
}

/// The rings of a kernel by step, each with its memory.
pub(super) type Rings = BTreeMap<usize, (Ring, Memory)>;

impl Streamer<'_> {
    /// Of so many `slots`, the one that serves the iteration `lag` before `now`. They count from a block's first
    /// iteration, so they are constants in an unrolled loop whose trip goes through all of them.
    pub(super) fn slot_of(&mut self, slots: i32, now: Moment, lag: i32) -> Operand {
        let (lag, turn) = (lag.rem_euclid(slots), now.turn.filter(|_| self.unroll() % slots == 0));
        let code = &mut self.context.code;
        let iteration = turn.unwrap_or_else(|| code.index(Op::Sub, now.z, self.iterations[0]));
        if slots.unsigned_abs().is_power_of_two() {
            let row = code.add(iteration, -lag);
            return code.compare(Op::And, row, slots - 1);
        }
        // One remainder serves all lags.
        let latest = code.index(Op::Rem, iteration, slots);
        if lag == 0 {
            return latest;
        }
        let wraps = code.compare(Op::Lt, latest, lag);
        let distance = code.select(wraps, (slots - lag).into(), (-lag).into());
        code.add(latest, distance)
    }

    /// The pack that `site` is in, and where that lies for the first thread.
    pub(super) fn in_ring(&mut self, site: Site, visit: &Visit) -> (Pack, Address) {
        let &(ref ring, memory) = &self.state.rings[&site.step];
        let (pack, slots, length) = (ring.pack(site), ring.slots, ring.slot_length);
        let (offset, slot) = (ring.offsets[&pack], self.slot_of(slots, visit.now, site.lag));
        (pack, Address { memory, index: self.context.code.index(Op::Mul, slot, length), offset })
    }

    /// Stores what later iterations will take. This comes last, since the oldest slot may have been read just before.
    pub(super) fn fill_rings(&mut self, iteration: &Iteration, visit: &Visit) {
        let packs = iteration.ring_reads().map(|(from, _)| self.state.rings[&from.step].0.pack(from));
        for pack in BTreeSet::from_iter(packs) {
            let (_, place) = self.in_ring(pack.first, visit);
            self.send(pack, place, visit);
        }
    }
}
