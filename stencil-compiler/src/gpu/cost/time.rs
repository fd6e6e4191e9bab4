//! From a profile to seconds.
//!
//! A multiprocessor's units work at the same time, so an iteration takes about as long as the busiest of them
//! needs for all resident blocks, or as one block waits if that is longer.

use super::profile::{Kind, Operations, Profile};
use super::{Bound, Compiled, Machine, Prediction};
use crate::gpu::kernel::{LANES, Processor};

/// The most blocks on a multiprocessor, and the shared memory that each takes beyond its own.
const MAX_BLOCKS: u32 = 32;
const RESERVED_SHARED_BYTES: f64 = 1024.0;

/// A norm of `times`: their sum for an `exponent` of one, and nearly the greatest for a large one.
fn overlapped(times: &[f64], exponent: f64) -> f64 {
    times.iter().map(|time| time.powf(exponent)).sum::<f64>().powf(exponent.recip())
}

/// The share of reads that miss a cache, when `bytes` have passed through it since the last.
fn misses(bytes: f64, capacity: f64) -> f64 {
    let load = (bytes / capacity).powi(3);
    load / (1.0 + load)
}

/// How a kernel sits on a multiprocessor.
struct Occupancy {
    registers: f64,
    spilled_bytes: f64,
    spilled_at_borders: f64,
    blocks: f64,
}

impl Machine {
    /// The registers that a thread needs so as not to spill.
    pub(crate) fn registers_needed(&self, profile: &Profile) -> f64 {
        let (fit, kind) = (&self.calibration, profile.kind as usize);
        let unrolled = fit.unrolled_registers * (profile.unroll - 1.0).max(0.0) * profile.iteration.loaded_bytes / 4.0;
        let values = fit.registers_per_word[kind] * profile.peak_words + fit.registers_per_rule * profile.rule_words;
        fit.base_registers[kind] + values + unrolled
    }

    /// The same for a streaming kernel with so many words live.
    pub(crate) fn stream_registers(&self, peak_words: f64) -> f64 {
        self.registers_needed(&Profile { kind: Kind::Stream, peak_words, ..Profile::default() })
    }

    /// How many times as many words as its profile says a kernel turned out to have live; one if it did not spill.
    pub(crate) fn underestimate(&self, profile: &Profile, compiled: Compiled) -> f64 {
        let (occupancy, kind) = (self.occupancy(profile, Some(compiled)), profile.kind as usize);
        if occupancy.spilled_bytes == 0.0 {
            return 1.0;
        }
        let missing = occupancy.registers + occupancy.spilled_bytes / 4.0 + 4.0 - self.registers_needed(profile);
        1.0 + missing.max(0.0) / (self.calibration.registers_per_word[kind] * profile.peak_words).max(1.0)
    }

    /// The seconds in which memory moves each of a kernel's cells once.
    pub(crate) fn least_seconds(&self, profile: &Profile) -> f64 {
        let traffic = profile.traffic;
        let bytes = profile.blocks * profile.iterations * traffic.filled * (traffic.own + traffic.stored);
        self.rates.launch + bytes / self.rates.memory.per_second
    }

    /// The most registers that a thread may take, if the kernel's blocks are to be resident.
    pub(crate) fn register_limit(&self, profile: &Profile) -> u32 {
        self.limits.processor.register_limit(profile.threads * profile.resident)
    }

    /// The most blocks that a multiprocessor holds if a thread takes so many `registers`.
    pub(crate) fn resident_blocks(&self, profile: &Profile, registers: f64) -> u32 {
        let (processor, threads) = (self.limits.processor, profile.threads.next_multiple_of(LANES));
        let registers = (registers.ceil() as u32).min(Processor::MAX_REGISTERS).next_multiple_of(8);
        let warps = processor.registers / (4 * LANES * registers);
        let by_shared_memory = processor.shared_bytes as f64 / (profile.shared_bytes + RESERVED_SHARED_BYTES);
        ((4 * LANES * warps).min(processor.threads) / threads).min(by_shared_memory as u32).min(MAX_BLOCKS)
    }

    /// Whether the device can run the kernel at all.
    pub(crate) fn fits(&self, profile: &Profile) -> bool {
        profile.threads <= self.limits.max_block_size && profile.shared_bytes <= self.limits.shared_bytes as f64
    }

    /// The registers that a thread takes, with those that it spills.
    #[cfg(feature = "testing")]
    pub(super) fn words(&self, profile: &Profile, compiled: Option<Compiled>) -> f64 {
        let Occupancy { registers, spilled_at_borders, .. } = self.occupancy(profile, compiled);
        registers + spilled_at_borders.max(0.0) / 4.0
    }

    fn occupancy(&self, profile: &Profile, compiled: Option<Compiled>) -> Occupancy {
        let (needed, limit) = (self.registers_needed(profile), self.register_limit(profile));
        let estimate = (self.calibration.greed * needed).min(limit.into());
        let registers = compiled.and_then(|kernel| kernel.registers).map_or(estimate, f64::from);
        let spilled = compiled.map_or(4.0 * (needed - registers), |kernel| kernel.spilled_bytes.into());
        let free = if compiled.is_some() { self.calibration.free_spill[profile.kind as usize] } else { 0.0 };
        let blocks = self.resident_blocks(profile, registers).max(1).into();
        Occupancy { registers, spilled_bytes: (spilled - free).max(0.0), spilled_at_borders: spilled, blocks }
    }

    pub(crate) fn time(&self, profile: &Profile, compiled: Option<Compiled>) -> Prediction {
        let (fit, kind) = (&self.calibration, profile.kind as usize);
        let launching = fit.launch * profile.launches * self.rates.launch + profile.trips * self.rates.l2.latency;
        if profile.blocks * profile.iterations <= 0.0 {
            return Prediction { seconds: launching, bound: Bound::Launch };
        }
        let occupancy = self.occupancy(profile, compiled);
        let blocks = profile.blocks / f64::from(self.limits.processors);
        let together = blocks.ceil().min(occupancy.blocks);
        let (units, waiting) = self.block_times(profile, &occupancy, together);
        let busy = overlapped(&units.map(|(time, _)| time), fit.unit_overlap);
        // A barrier keeps a block's warps in one phase, so they use the units in turn.
        let lockstep = fit.lockstep[kind] * profile.iteration.barriers.min(1.0);
        let wave_with =
            |blocks: f64, waiting: f64| overlapped(&[(blocks + lockstep) * busy, waiting], fit.wait_overlap[kind]);
        let wave = |blocks: f64| wave_with(blocks, waiting);

        // Blocks start together and drift apart, so the last wave is ragged only in a short launch.
        let (full, rest) = ((blocks / together).floor(), blocks % together);
        let ragged = full * wave(together) + if rest > 0.0 { wave(rest.ceil()) } else { 0.0 };
        let even = blocks / together * wave(together) + fit.tail[kind] * wave((together / 2.0).ceil());
        let drift = full / (full + 2.0);
        // Tiles at a border are the slowest, and the launch waits for them.
        let slowest = waiting * (1.0 + fit.border_wait + fit.border_spill * occupancy.spilled_at_borders / 100.0);
        let late = wave_with(together, slowest) - (1.0 - fit.late_tiles) * wave(together);
        let late = if profile.masked > 0.0 { (1.0 - profile.masked) * late } else { 0.0 };
        let burden: f64 = fit.burdens.iter().zip(profile.burdens).map(|(share, has)| share * f64::from(has)).sum();
        let running = (1.0 + burden) * ((1.0 - drift) * ragged + drift * even + late);

        let others = [(waiting / together, Bound::Latency), (launching / blocks, Bound::Launch)];
        let slowest = units.into_iter().chain(others).max_by(|a, b| a.0.total_cmp(&b.0));
        Prediction { seconds: launching + running, bound: slowest.map_or(Bound::Launch, |(_, bound)| bound) }
    }

    /// The seconds for which a block keeps each unit of its multiprocessor busy, and those that it takes alone.
    fn block_times(&self, profile: &Profile, occupancy: &Occupancy, together: f64) -> ([(f64, Bound); 5], f64) {
        let (fit, rates, kind) = (&self.calibration, &self.rates, profile.kind as usize);
        let (processors, threads) =
            (f64::from(self.limits.processors), f64::from(profile.threads.next_multiple_of(LANES)));
        let (traffic, iterations) = (profile.traffic, profile.iterations + profile.filling_iterations);

        let (mut iteration, mut filling) = (profile.iteration, profile.filling);
        let moved = fit.spill_moves[kind] * 100.0 * (occupancy.spilled_bytes / 100.0).powf(fit.spill_power);
        iteration +=
            Operations { cache_bytes: moved, loaded_bytes: moved / 2.0, ..Operations::instructions(moved / 8.0) };
        iteration.instructions *= 1.0 + fit.masks * profile.masked;
        iteration.instructions *=
            1.0 + fit.code_misses * misses(iteration.instructions * profile.unroll, fit.code_size);
        filling.instructions *= 1.0 + fit.masks * profile.masked;
        let mut all = iteration * profile.iterations;
        all += filling * profile.filling_iterations;
        all += profile.start;

        // The read-only cache has what shared memory leaves of their common store.
        let space = (rates.read_only_bytes as f64 - together * profile.shared_bytes).max(16_384.0);
        let in_cache = traffic.cached + threads * occupancy.spilled_bytes;
        let cache_misses = misses(together * in_cache, fit.read_only_share * space);
        // A spill is written through to the L2 cache.
        let repeated =
            (traffic.again + threads * moved) * cache_misses + traffic.twice + fit.spill_writes * threads * moved;
        let per_iteration = traffic.own + traffic.halo + repeated + traffic.stored;
        let l2_bytes = iterations * traffic.halo + profile.iterations * (per_iteration - traffic.halo) + traffic.ends;

        let l2 = fit.l2_share * rates.l2_bytes as f64;
        let in_flight = together * processors * (per_iteration + threads * occupancy.spilled_bytes);
        let least = traffic.own + fit.stores * traffic.stored;
        // Blocks that stream for long drift apart, and no longer find each other's halos.
        let apart = profile.iterations / (profile.iterations + fit.drifting_iterations[kind]);
        let halo_misses = (fit.halo_misses[kind] + apart).min(1.0);
        let read_again = halo_misses * traffic.halo + fit.copies * traffic.copied + repeated * misses(in_flight, l2);
        let ends = traffic.ends * misses(traffic.ends_distance, fit.ends_share[kind] * l2);
        // Memory serves scattered rows and narrow accesses more slowly.
        let narrow = fit.narrow_access[kind] * (16.0 / profile.access_bytes).log2().max(0.0);
        let scattered = 1.0 + fit.drift[kind] * profile.iterations.log2().max(0.0) + narrow;
        let far = misses(profile.blocks * profile.iterations * (traffic.own + traffic.stored), fit.resident_share * l2);
        let memory_bytes = far * scattered * (profile.iterations * (least + read_again) + ends);

        let on_chip = (fit.cache[kind] * all.cache_bytes + fit.shifted_load * all.shifted_loads)
            / rates.read_only.per_second
            + fit.shared * (all.shared_bytes / rates.shared.per_second + all.shuffled_words / rates.shuffle.per_second);
        let arithmetic = all.doubles / rates.f64.per_second
            + all.f64_divisions / rates.f64_division.per_second
            + all.f32_divisions / rates.f32_division.per_second;
        let units = [
            (fit.memory[kind] * traffic.filled * memory_bytes / rates.memory.per_second, Bound::Memory),
            (fit.l2 * traffic.filled * l2_bytes / rates.l2.per_second, Bound::L2),
            (threads * on_chip, Bound::OnChip),
            (threads * fit.arithmetic * arithmetic, Bound::Arithmetic),
            (threads * fit.instructions[kind] * all.instructions / rates.f32.per_second, Bound::Instructions),
        ];

        let trip = far * rates.memory.latency + (1.0 - far) * rates.l2.latency;
        let free_bytes = 4.0 * (occupancy.registers - profile.peak_words).max(24.0);
        let batches = (iteration.loaded_bytes + 0.25 * profile.ordered_bytes) / free_bytes;
        // Beside cells that were prefetched, only a halo is still far away.
        let first_wait = if profile.awaited_grids > 0.0 { fit.first_wait[kind] } else { fit.halo_wait };
        let loading = first_wait * (iteration.loaded_bytes / 4.0).min(1.0) * trip
            + (fit.later_wait * batches + fit.crowded_wait[kind] * (batches - 1.0).max(0.0)) * rates.l2.latency;
        let grid_wait = if iteration.barriers > 0.0 { fit.grid_wait_at_barrier } else { fit.grid_wait };
        let loading = loading + grid_wait * (profile.awaited_grids - 1.0).max(0.0) * trip;
        let loading = loading + fit.select_wait[kind] * iteration.selects.min(iteration.loaded_bytes / 4.0) * trip;
        let chains = iteration.instructions * rates.f32.latency
            + iteration.doubles * (rates.f64.latency - rates.f32.latency).max(0.0)
            + iteration.f64_divisions * rates.f64_division.latency
            + iteration.f32_divisions * rates.f32_division.latency;
        let stops = fit.branch_wait[kind] * iteration.branches * rates.f32.latency
            + fit.barrier * iteration.barriers * rates.barrier;
        let working = loading + fit.dependence[kind] * chains + stops;
        let arrival = if profile.lead > 0.0 { fit.copy_wait * trip / profile.lead } else { 0.0 };
        let waits =
            profile.iterations + profile.filling_iterations * (filling.instructions / iteration.instructions).min(1.0);
        let starting =
            fit.start_wait[kind] * trip + fit.dependence[kind] * profile.start.instructions * rates.f32.latency;
        (units.map(|(time, bound)| (time * processors, bound)), starting + waits * overlapped(&[working, arrival], 3.0))
    }
}
