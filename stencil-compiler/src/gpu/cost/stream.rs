//! The profile of a streaming kernel.

use super::Machine;
use super::profile::{BlockBytes, Kind, Operations, Profile};
use super::reducing::Reducing;
use crate::gpu::kernel::Dialect;
use crate::gpu::lower::stream::Demand;
use crate::gpu::schedule::partials::SLOTS;
use crate::gpu::schedule::{Colouring, Homes, Pipeline, Step, Stream, Tile, Timing, Work};
use std::collections::BTreeMap;
use stencil_ir::{Call, Frozen, Op};

/// The loop's own instructions, and those that find a thread's place and its masks.
const ITERATION_INSTRUCTIONS: f64 = 20.0;
const START_INSTRUCTIONS: f64 = 250.0;
/// What a barrier that waits for no store costs, as a share of one that does.
const BARRIER_BEFORE_LOADS: f64 = 0.5;

/// About; only a call's last time tile stores all of a transient output.
const STEPS_OF_A_TIME_TILE: f64 = 4.0;

/// Profiles the streaming kernels of one pipeline.
pub(crate) struct Streaming<'a> {
    graph: &'a Frozen,
    pub pipeline: &'a Pipeline,
    pub shape: Vec<usize>,
    dialect: Dialect,
    operations: Vec<Operations>,
    /// The registers that wait between rows, or between the stages of a flat kernel, for each cell of a thread.
    held_words: u32,
    /// With the words of those that it spares.
    colouring: Option<(Colouring, f64)>,
    /// Whether all that waits between rows has one user, on the next iteration.
    pub holds_only_running_sums: bool,
    /// The most iterations that a value waits in registers, far from the borders.
    pub longest_queue: u32,
    /// The bytes of a cell that it has space for, those that it loads far from the borders, those that it stores, and
    /// those that it stores at most.
    bytes: [f64; 4],
    /// Those of the second that are broadcast.
    broadcast_bytes: f64,
}

impl<'a> Streaming<'a> {
    pub fn new(
        graph: &'a Frozen,
        call: &Call,
        (pipeline, homes): (&'a Pipeline, Homes),
        machine: &Machine,
    ) -> Streaming<'a> {
        let mut users = vec![0; pipeline.steps.len()];
        pipeline.steps.iter().flat_map(Step::interior_operands).for_each(|operand| users[operand.step] += 1);
        let bytes = |step: usize| pipeline.steps[step].ty.size() as f64;
        // A value that goes to a ring keeps its register until the iteration ends.
        let long_waits = pipeline.long_waits(homes);
        let in_registers = |holds: Vec<i32>| -> Vec<i32> {
            let of_step = |(hold, waits): (i32, &BTreeMap<i32, i32>)| {
                (hold - waits.range(..=hold).map(|(_, spared)| spared).sum::<i32>()).max(hold.min(1))
            };
            holds.into_iter().zip(&long_waits).map(of_step).collect()
        };
        let (anywhere, inside) = (
            in_registers(pipeline.holds(|step| &step.operands)),
            in_registers(pipeline.holds(Step::interior_operands)),
        );
        let holds = pipeline.steps.iter().zip(anywhere.iter().copied());
        let last_time_tiles = (STEPS_OF_A_TIME_TILE / call.step_count().max(1) as f64).min(1.0);
        let last_time_tiles = if pipeline.has_only_scratch_transients(graph) { 0.0 } else { last_time_tiles };
        let share_stored = |output| if pipeline.is_transient(output) { last_time_tiles } else { 1.0 };
        let shape = pipeline.hull(&call.layouts).lengths()[..pipeline.axes.rank()].to_vec();
        let used = || pipeline.loads().filter(|&step| users[step] > 0);
        let is_held = |step: &Step| Operations::before_the_stream(graph, pipeline, step).is_some();
        let held_words =
            holds.map(|(step, iterations)| step.words() as u32 * (iterations as u32 + u32::from(is_held(step)))).sum();
        let colouring = Colouring::of(graph, &call.layouts, pipeline).map(|colouring| {
            let holds = anywhere.iter().copied().enumerate();
            let spared = holds
                .map(|(step, count)| {
                    f64::from(count) * pipeline.steps[step].words() as f64 * (1.0 - colouring.share(step))
                })
                .sum();
            (colouring, spared)
        });
        let mut operations = Operations::of_steps(graph, pipeline, machine.limits.dialect);
        for (step, own) in pipeline.steps.iter().zip(&mut operations).filter(|_| pipeline.axes.is_flat()) {
            if let Work::Keep(_) | Work::Bound(_) = step.work {
                *own = Operations::of(Op::Select, step.ty);
            }
        }
        Streaming {
            graph,
            pipeline,
            broadcast_bytes: used().filter(|&step| pipeline.source(step).is_broadcast(&shape)).map(bytes).sum(),
            shape,
            dialect: machine.limits.dialect,
            operations,
            colouring,
            held_words: if pipeline.axes.is_flat() { words_between_stages(pipeline) } else { held_words },
            holds_only_running_sums: (inside.iter().zip(&users))
                .all(|(&iterations, users)| iterations == 0 || iterations * users == 1),
            longest_queue: inside.into_iter().max().unwrap_or(0) as u32,
            bytes: [
                pipeline.loads().map(bytes).sum(),
                used().map(bytes).sum(),
                pipeline.outputs.iter().map(|&(version, step)| share_stored(version) * bytes(step)).sum(),
                pipeline.stores().map(bytes).sum(),
            ],
        }
    }

    /// The words of its widest output.
    pub fn widest_words(&self) -> u32 {
        self.pipeline.stores().map(|step| self.pipeline.steps[step].words() as u32).max().unwrap_or(1)
    }

    fn colouring(&self, tile: Tile) -> Option<&(Colouring, f64)> {
        self.colouring.as_ref().filter(|(colouring, _)| tile.suits(colouring))
    }

    fn reducing(&self, tile: Tile) -> Reducing {
        Reducing::new(
            &self.graph.nodes,
            &self.graph.stages[self.pipeline.stages.clone()],
            (tile.cells * tile.rows) as usize,
        )
    }

    /// The most words that a thread of this plan has live.
    pub fn peak_words(&self, plan: Stream) -> f64 {
        let tile = Tile::new(self.pipeline, plan);
        let on_their_way = if self.dialect.has_asynchronous_copies() { 0.0 } else { self.bytes[1] / 4.0 };
        let spared = self.colouring(tile).map_or(0.0, |(_, words)| *words);
        f64::from(tile.cells * tile.rows)
            * (f64::from(self.held_words + 2 * self.widest_words()) - spared + on_their_way)
            + self.reducing(tile).words
    }

    pub fn profile(&self, plan: Stream) -> Profile {
        let (axes, tile) = (self.pipeline.axes, Tile::new(self.pipeline, plan));
        let demand = Demand::of(self.pipeline, tile, self.colouring(tile).map(|(colouring, _)| colouring));
        let ([staged, loaded, stored, outputs], cells) = (self.bytes, f64::from(tile.cells * tile.rows));
        let ([width, height], useful) = (tile.size().map(f64::from), tile.useful().map(f64::from));
        let threads = tile.threads() as u32;

        let mut iteration = Operations::instructions(ITERATION_INSTRUCTIONS + cells * (loaded + stored) / 4.0);
        demand.computed.iter().zip(&self.operations).for_each(|(&count, &each)| iteration += each * count);
        let (reducing, mut start) = (self.reducing(tile), Operations::instructions(START_INSTRUCTIONS));
        iteration += reducing.terms * cells;
        start += reducing.merges;
        if tile.speculates(self.pipeline, self.dialect) {
            iteration.branches = 0.0;
        }
        let is_wide = plan.cells * self.widest_words() > 4;
        iteration.cache_bytes += cells * (loaded + stored);
        iteration.shared_bytes +=
            2.0 * cells * (loaded + if is_wide { outputs } else { 0.0 }) + 8.0 * demand.shared_words;
        iteration.shuffled_words = demand.shuffled_words;
        iteration.barriers =
            demand.barriers - if demand.starts_with_barrier { 1.0 - BARRIER_BEFORE_LOADS } else { 0.0 };
        iteration.instructions += demand.shared_words / 2.0 + demand.shuffled_words;
        iteration.instructions += demand.moved_words / f64::from(plan.unroll);
        if !self.dialect.has_shuffles() {
            iteration.barriers += demand.shuffled_words / f64::from(2 * self.widest_words());
        }

        let counts = [Some(axes.x), axes.y].map(|axis| axis.map_or(1.0, |axis| self.shape[axis] as f64));
        let tiles = [0, 1].map(|direction| (counts[direction] / useful[direction]).ceil());
        let inner = (tiles[0] - 2.0).max(0.0) * if axes.y.is_some() { (tiles[1] - 2.0).max(0.0) } else { 1.0 };
        let (area, extra) = (useful[0] * useful[1], f64::from(self.pipeline.extra_iterations().iter().sum::<i32>()));
        let rows = f64::from(plan.slots(axes)) * staged + if is_wide { outputs } else { 0.0 };
        // Without shuffles, four values at a time pass through shared memory.
        let transit = if self.dialect.has_shuffles() { 0.0 } else { f64::from(16 * self.widest_words() * threads) };
        let streamed = loaded - self.broadcast_bytes;
        let profile = Profile {
            kind: Kind::Stream,
            launches: 1.0,
            threads,
            resident: plan.resident,
            unroll: plan.unroll.into(),
            access_bytes: f64::from(4 * plan.cells * self.widest_words()),
            iteration,
            start,
            trips: reducing.finishing_trips,
            filling: iteration,
            filling_iterations: if axes.z.is_some() { extra } else { 0.0 },
            masked: if axes.is_flat() { 0.0 } else { 1.0 - inner / (tiles[0] * tiles[1]).max(1.0) },
            peak_words: self.peak_words(plan),
            shared_bytes: rows * width * height
                + demand.halo_bytes as f64
                + transit
                + reducing.slot_bytes * SLOTS as f64,
            lead: if self.dialect.has_asynchronous_copies() { f64::from(plan.ahead - 1) } else { 1.0 },
            traffic: BlockBytes {
                own: streamed * area,
                halo: streamed * (width * height - area),
                ends: streamed * area * extra,
                twice: self.broadcast_bytes * width * height,
                stored: stored * area,
                ..BlockBytes::default()
            },
            burdens: [plan.timing == Timing::Lagged, plan.homes.ring > 0, !self.pipeline.terms.is_empty(), false],
            ..Profile::default()
        };
        self.in_chunks(&profile, plan, plan.chunk)
    }

    /// `profile` with chunks of another length.
    pub fn in_chunks(&self, profile: &Profile, plan: Stream, chunk: u32) -> Profile {
        let useful = Tile::new(self.pipeline, plan).useful().map(i32::unsigned_abs);
        profile.tiled(self.pipeline.axes, &self.shape, useful, chunk)
    }
}

/// The most words of a cell that a version and all before it leave for later steps.
fn words_between_stages(pipeline: &Pipeline) -> u32 {
    let mut last_use = Vec::from_iter(0..pipeline.steps.len());
    for (user, step) in pipeline.steps.iter().enumerate() {
        step.operands.iter().for_each(|operand| last_use[operand.step] = user);
    }
    let words_after = |version: usize| {
        let waiting = (0..=version).filter(|&step| last_use[step] > version && !pipeline.steps[step].is_direct());
        waiting.map(|step| pipeline.steps[step].words() as u32).sum()
    };
    let versions = (0..pipeline.steps.len()).filter(|&step| matches!(pipeline.steps[step].work, Work::Keep(_)));
    versions.map(words_after).max().unwrap_or(0)
}
