//! The profile of a streaming kernel.

use super::Machine;
use super::profile::{Kind, Operations, Profile, Traffic};
use crate::gpu::kernel::{Dialect, LANES};
use crate::gpu::lower::stream::Demand;
use crate::gpu::schedule::flow::{Flow, Step, Work};
use crate::gpu::schedule::plan::Stream;
use crate::gpu::schedule::tile::Tile;
use stencil_ir::call::Call;
use stencil_ir::graph::Frozen;

/// The loop's own instructions, and those that find an item's place and its masks.
const TURN_INSTRUCTIONS: f64 = 20.0;
const START_INSTRUCTIONS: f64 = 250.0;
/// What a barrier that waits for no store costs, as a share of one that does.
const BARRIER_BEFORE_LOADS: f64 = 0.5;

/// About; only a call's last round stores all of a transient output.
const STEPS_OF_A_ROUND: f64 = 4.0;

/// Profiles the streaming kernels of one flow.
pub(crate) struct Streaming<'a> {
    pub flow: &'a Flow,
    pub shape: &'a [usize],
    dialect: Dialect,
    operations: Vec<Operations>,
    /// The registers that wait between rows, for each cell of an item.
    held_words: u32,
    /// Whether all that waits between rows has one user, on the next turn.
    pub holds_only_running_sums: bool,
    /// The bytes of a cell that it has room for, those that it loads far from the borders, those that it stores, and
    /// those that it stores at most.
    bytes: [f64; 4],
}

impl<'a> Streaming<'a> {
    pub fn new(graph: &Frozen, call: &'a Call, flow: &'a Flow, machine: &Machine) -> Streaming<'a> {
        let mut users = vec![0; flow.steps.len()];
        flow.steps.iter().flat_map(Step::core_operands).for_each(|operand| users[operand.step] += 1);
        let loads = || flow.steps.iter().zip(&users).filter(|(step, _)| matches!(step.work, Work::Load(..)));
        let holds = flow.holds(|step| &step.operands);
        let last_rounds = (STEPS_OF_A_ROUND / call.step_count().max(1) as f64).min(1.0);
        let share_stored = |output| if flow.is_transient(output) { last_rounds } else { 1.0 };
        Streaming {
            flow,
            shape: call.layouts[flow.outputs[0].0.grid.0].shape(),
            dialect: machine.limits.dialect,
            operations: Operations::of_steps(graph, flow, machine.limits.dialect),
            held_words: flow.steps.iter().zip(holds).map(|(step, turns)| step.words() as u32 * turns as u32).sum(),
            holds_only_running_sums: (flow.holds(Step::core_operands).into_iter().zip(&users))
                .all(|(turns, users)| turns == 0 || turns * users == 1),
            bytes: [
                loads().map(|(step, _)| step.ty.size() as f64).sum(),
                loads().filter(|(_, users)| **users > 0).map(|(step, _)| step.ty.size() as f64).sum(),
                flow.outputs
                    .iter()
                    .map(|&(version, step)| share_stored(version) * flow.steps[step].ty.size() as f64)
                    .sum(),
                flow.outputs.iter().map(|&(_, step)| flow.steps[step].ty.size() as f64).sum(),
            ],
        }
    }

    /// The most turns that a value waits far from the borders.
    pub fn longest_queue(&self) -> u32 {
        self.flow.holds(Step::core_operands).into_iter().max().unwrap_or(0) as u32
    }

    /// The words of its widest output.
    pub fn widest_words(&self) -> u32 {
        self.flow.outputs.iter().map(|&(_, step)| self.flow.steps[step].words() as u32).max().unwrap_or(1)
    }

    /// The most words that an item of this plan has live.
    pub fn peak_words(&self, plan: Stream) -> f64 {
        let tile = Tile::new(self.flow, plan);
        let on_their_way = if self.dialect.has_asynchronous_copies() { 0.0 } else { self.bytes[1] / 4.0 };
        f64::from(tile.cells * tile.rows) * (f64::from(self.held_words + 2 * self.widest_words()) + on_their_way)
    }

    pub fn profile(&self, plan: Stream) -> Profile {
        let (axes, tile) = (self.flow.axes, Tile::new(self.flow, plan));
        let demand = Demand::of(self.flow, tile);
        let ([staged, loaded, stored, outputs], cells) = (self.bytes, f64::from(tile.cells * tile.rows));
        let ([width, height], useful) = (tile.size().map(f64::from), tile.useful().map(f64::from));
        let items = tile.warps as u32 * LANES;

        let mut turn = Operations::instructions(TURN_INSTRUCTIONS + cells * (loaded + stored) / 4.0);
        demand.computed.iter().zip(&self.operations).for_each(|(&count, &each)| turn += each * count);
        let is_wide = plan.cells * self.widest_words() > 4;
        turn.cache_bytes += cells * (loaded + stored);
        turn.local_bytes += 2.0 * cells * (loaded + if is_wide { outputs } else { 0.0 }) + 8.0 * demand.shared_words;
        turn.shuffled_words = demand.shuffled_words;
        turn.barriers = demand.barriers - if demand.shares_loads { 1.0 - BARRIER_BEFORE_LOADS } else { 0.0 };
        turn.instructions += demand.shared_words / 2.0 + demand.shuffled_words;
        turn.instructions += demand.moved_words / f64::from(plan.unroll);
        if !self.dialect.has_shuffles() {
            turn.barriers += demand.shuffled_words / f64::from(2 * self.widest_words());
        }

        let counts = [Some(axes.x), axes.y].map(|axis| axis.map_or(1.0, |axis| self.shape[axis] as f64));
        let tiles = [0, 1].map(|direction| (counts[direction] / useful[direction]).ceil());
        let inner = (tiles[0] - 2.0).max(0.0) * if axes.y.is_some() { (tiles[1] - 2.0).max(0.0) } else { 1.0 };
        let (area, extra) = (useful[0] * useful[1], f64::from(self.flow.extra_turns().iter().sum::<i32>()));
        let rows = f64::from(plan.ahead) * staged + if is_wide { outputs } else { 0.0 };
        // Without shuffles, four values at a time pass through local memory.
        let transit = if self.dialect.has_shuffles() { 0.0 } else { f64::from(16 * self.widest_words() * items) };
        let profile = Profile {
            kind: Kind::Stream,
            launches: 1.0,
            items,
            resident: plan.resident,
            unroll: plan.unroll.into(),
            access_bytes: f64::from(4 * plan.cells * self.widest_words()),
            turn,
            start: Operations::instructions(START_INSTRUCTIONS),
            filling: turn,
            filling_turns: if axes.z.is_some() { extra } else { 0.0 },
            masked: 1.0 - inner / (tiles[0] * tiles[1]).max(1.0),
            peak_words: self.peak_words(plan),
            local_bytes: rows * width * height + demand.rim_bytes as f64 + transit,
            lead: if self.dialect.has_asynchronous_copies() { f64::from(plan.ahead - 1) } else { 1.0 },
            traffic: Traffic {
                own: loaded * area,
                halo: loaded * (width * height - area),
                ends: loaded * area * extra,
                stored: stored * area,
                ..Traffic::default()
            },
            ..Profile::default()
        };
        self.in_chunks(&profile, plan, plan.chunk)
    }

    /// `profile` with chunks of another length.
    pub fn in_chunks(&self, profile: &Profile, plan: Stream, chunk: u32) -> Profile {
        profile.tiled(self.flow.axes, self.shape, Tile::new(self.flow, plan).useful().map(i32::unsigned_abs), chunk)
    }
}
