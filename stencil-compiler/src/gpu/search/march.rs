//! The marching kernels that are tried for a stage.

use super::buffering::{Cost, Needs, Seat};
use super::{Choice, best_chunk, buffering, parallel};
use crate::gpu::cost::{Machine, Marching, Profile};
use crate::gpu::kernel::{LANES, LEAST_COPY_BYTES, Processor};
use crate::gpu::lower::march::Route;
use crate::gpu::schedule::{Mapping, March, Pipeline, Strategy, Tiling, pack_cells};

/// A thread of several cells has at most so many steps in all.
const MAX_THREAD_STEPS: usize = 3000;
/// The tiles for which each function gets a strategy of its own, and the steps that may be visited for each.
const BUFFERED_TILES: usize = 2;
const BUFFERING_BUDGET: usize = 2_000_000;
/// In instructions.
const SHORT_ITERATION: f64 = 60.0;
/// In rows.
const SHORT_CHUNK: u32 = 8;
/// A spill costs more than a few resident threads gain.
const SPARE_REGISTERS: f64 = 1.08;
/// A compiler often makes do with fewer registers than estimated. That is tried where it lets this many times the
/// blocks in.
const SQUEEZE: f64 = 1.1;
const WORTH_A_SQUEEZE: f64 = 1.3;
/// A kernel that needs this many times its registers spills far more than predicted, so only a small block is tried.
const HOPELESS_SPILL: f64 = 1.5;
const LEAST_REGISTERS: f64 = 64.0;
/// A thread takes several rows at once only if that leaves a multiprocessor so many threads.
const FEWEST_THREADS: f64 = 384.0;

/// With `buffers`, the best tiles get a strategy for each function. All get one for all functions.
pub(super) fn choices(tiling: &Tiling, machine: &Machine, (stage, walk): (usize, usize), buffers: bool) -> Vec<Choice> {
    let pipeline = tiling.pipeline(stage..stage + 1, Some(walk));
    let computing = Some(pipeline.clone().with_computed_planes()).filter(|it| !it.computed.is_empty());
    let mut choices = of_pipeline(tiling, machine, (stage, &pipeline.timed_for_reloading()), buffers);
    choices.extend(
        computing.into_iter().flat_map(|it| of_pipeline(tiling, machine, (stage, &it.timed_for_reloading()), false)),
    );
    choices
}

fn of_pipeline(
    tiling: &Tiling,
    machine: &Machine,
    (stage, pipeline): (usize, &Pipeline),
    buffers: bool,
) -> Vec<Choice> {
    let route = Route::new(pipeline);
    let marching = Marching::new(tiling.graph, tiling.call, &tiling.graph.stages[stage], &route, machine);
    let buffering = Buffering::new(&marching, machine);

    let mut tried: Vec<(March, Vec<Strategy>)> = Vec::new();
    for (tile, all) in tiles(&marching).iter().flat_map(|tile| buffering.uniform().map(move |all| (tile, all))) {
        let can_prefetch = pipeline.axes.z.is_some() && all.iter().any(|strategy| strategy.has_queue());
        let variants = [false, true].into_iter().filter(|&prefetch| can_prefetch || !prefetch);
        tried.extend(variants.map(|prefetch| (March { prefetch, ..tile.clone() }, all.clone())));
    }
    let completed = parallel::map(&tried, |(tile, all)| buffering.complete(tile, all));
    let mut best: Vec<(March, Choice)> = completed.into_iter().flatten().collect();
    best.sort_by(|a, b| a.1.seconds.total_cmp(&b.1.seconds));
    let count = buffering.options.len();
    if buffers && 2 * count * (count + 1) * pipeline.steps.len() <= BUFFERING_BUDGET {
        let mut tiles: Vec<March> = Vec::new();
        for (plan, _) in &best {
            let is_new =
                !tiles.iter().any(|tile| (tile.cells, tile.rows, tile.block) == (plan.cells, plan.rows, plan.block));
            tiles.extend((is_new && tiles.len() < BUFFERED_TILES).then(|| plan.clone()));
        }
        let chosen = parallel::map(&tiles, |tile| buffering.complete(tile, &buffering.choose(tile)));
        let new: Vec<_> =
            chosen.into_iter().flatten().filter(|(plan, _)| best.iter().all(|(known, _)| known != plan)).collect();
        best.extend(new);
    }

    // Each also with fewer registers, and with more for when it spills.
    let mut choices = Vec::new();
    for (plan, choice) in best {
        let registers = (machine.registers_needed(&choice.profile) / SQUEEZE).max(LEAST_REGISTERS);
        let resident = machine.resident_blocks(&choice.profile, registers);
        if f64::from(resident) >= WORTH_A_SQUEEZE * f64::from(plan.resident) {
            let profile = Profile { resident, ..choice.profile.clone() };
            choices.push(Choice::squeezed(machine, Mapping::March(March { resident, ..plan.clone() }), profile));
        }
        let resident = plan.resident * 3 / 4;
        if resident > 0 {
            let profile = Profile { resident, ..choice.profile.clone() };
            choices.push(Choice::new(machine, Mapping::March(March { resident, ..plan }), profile));
        }
        choices.push(choice);
    }
    choices.reverse();
    choices
}

/// The kernels without a loop whose blocks are all resident together, for a stage with scalars around it.
pub(super) fn at_once(tiling: &Tiling, machine: &Machine, stage: usize) -> Vec<Choice> {
    let pipeline = tiling.pipeline(stage..stage + 1, Some(0)).timed_for_reloading();
    let route = Route::new(&pipeline);
    let marching = Marching::new(tiling.graph, tiling.call, &tiling.graph.stages[stage], &route, machine);
    let sizes = tiles(&marching).into_iter().filter(|tile| tile.rows == 1).map(|tile| match marching.shape[..] {
        // Each block may have sums to round, so there should be few.
        [.., width] if pipeline.axes.y.is_none() && tile.block[0] > LANES => March {
            block: [width.div_ceil(tile.cells as usize).next_power_of_two().clamp(LANES as usize, 256) as u32, 1],
            ..tile
        },
        _ => tile,
    });
    let mut choices = Vec::new();
    for (tile, chunk) in sizes.flat_map(|tile| [1, 2, 4].map(|chunk| (tile.clone(), chunk))) {
        let plan = March { chunk, unroll: 2 * chunk, buffering: vec![Strategy::ReadOnly], ..tile };
        let profile = marching.profile(&plan);
        let resident = (profile.blocks / f64::from(machine.limits.processors)).ceil() as u32;
        let registers = (SPARE_REGISTERS * machine.registers_needed(&profile)).max(LEAST_REGISTERS);
        let threads = profile.blocks * f64::from(profile.threads) / f64::from(machine.limits.processors);
        let has_rows = chunk == 1 || pipeline.axes.z.is_some() && threads >= FEWEST_THREADS;
        if has_rows && machine.fits(&profile) && (1..=machine.resident_blocks(&profile, registers)).contains(&resident)
        {
            choices.push(Choice::new(
                machine,
                Mapping::March(March { resident, ..plan }),
                Profile { resident, ..profile },
            ));
        }
    }
    choices
}

/// The sizes of thread and block that are tried.
pub(super) fn tiles(marching: &Marching) -> Vec<March> {
    let (pipeline, shape) = (marching.route.pipeline, &marching.shape);
    let moved = pipeline.stores().chain(pipeline.loads().filter(|_| pipeline.outputs.is_empty()));
    let widest = moved.map(|step| pack_cells(pipeline.steps[step].ty, 4)).min().unwrap_or(1) as u32;
    let has_rows = marching.route.hulls.iter().flatten().any(|[low, high]| low.y != high.y);
    let mut tiles = Vec::new();
    for cells in [4, 2, 1].into_iter().filter(|&cells| cells <= widest.min(pipeline.alignment)) {
        let across = shape[shape.len() - 1].div_ceil(cells as usize).next_power_of_two().min(LANES as usize) as u32;
        let blocks = match (pipeline.axes.z, pipeline.axes.y) {
            (None, None) => vec![[256, 1]],
            (Some(_), None) => vec![[128, 1], [LANES, 1]],
            _ => vec![[across, 256 / across], [across, 128 / across], [across, 512 / across]],
        };
        let fits = |rows: u32| cells * rows == 1 || (cells * rows) as usize * pipeline.steps.len() <= MAX_THREAD_STEPS;
        for rows in [1, 2, 4].into_iter().filter(|&rows| (rows == 1 || has_rows) && fits(rows)) {
            let (walk, resident, unroll, chunk, prefetch) = (pipeline.axes.z.or(Some(0)), 1, 1, 32, false);
            let computes_planes = !pipeline.computed.is_empty();
            let tile = |&block| March {
                walk,
                cells,
                rows,
                block,
                resident,
                unroll,
                chunk,
                prefetch,
                computes_planes,
                buffering: Vec::new(),
            };
            tiles.extend(blocks.iter().map(tile));
        }
    }
    tiles
}

/// The choices of strategy in one stage. The grids that are read only at the cell itself share one.
pub(super) struct Buffering<'a> {
    marching: &'a Marching<'a>,
    machine: &'a Machine,
    /// For each choice, the strategies that differ from plain loads and from each other.
    pub options: Vec<&'static [Strategy]>,
    /// For each function, its choice.
    choices: Vec<usize>,
    pointwise: Option<usize>,
}

impl<'a> Buffering<'a> {
    pub fn new(marching: &'a Marching<'a>, machine: &'a Machine) -> Buffering<'a> {
        let (route, mut options, mut pointwise) = (marching.route, Vec::new(), None);
        let choose = |&step: &usize| {
            let [low, high] = route.hulls[step].unwrap_or_default();
            let mut add = || {
                let without_queues = &[Strategy::ReadOnly, Strategy::Planes];
                options.push(if low.z < high.z { &Strategy::ALL[1..] } else { without_queues });
                options.len() - 1
            };
            if low == high { *pointwise.get_or_insert_with(add) } else { add() }
        };
        let choices = route.functions.iter().map(choose).collect();
        Buffering { marching, machine, options, choices, pointwise }
    }

    /// Each strategy for all the functions that have neighbours, and planes for the others too.
    fn uniform(&self) -> std::vec::IntoIter<Vec<Strategy>> {
        let mut all: Vec<Vec<Strategy>> = Vec::new();
        let needs_planes = !self.marching.route.pipeline.computed.is_empty();
        let wanted = Strategy::ALL[1..].iter().filter(|strategy| strategy.has_planes() || !needs_planes);
        let wanted = wanted.map(|&strategy| (strategy, Strategy::ReadOnly));
        for (strategy, at_the_cell) in wanted.chain([(Strategy::PlaneAndQueue, Strategy::Planes)]) {
            let mut strategies = buffering::alike(&self.options, strategy);
            self.pointwise.inspect(|&choice| strategies[choice] = at_the_cell);
            if !all.contains(&strategies) {
                all.push(strategies);
            }
        }
        all.into_iter()
    }

    /// The kernel with these strategies, and as many blocks resident as its registers allow.
    fn kernel(&self, tile: &March, strategies: &[Strategy]) -> (March, Profile) {
        let mut plan =
            March { buffering: self.choices.iter().map(|&choice| strategies[choice]).collect(), ..tile.clone() };
        let mut profile = self.marching.profile(&plan);
        plan.resident = self.resident(&profile, self.machine.registers_needed(&profile));
        profile.resident = plan.resident;
        (plan, profile)
    }

    fn resident(&self, profile: &Profile, registers: f64) -> u32 {
        self.machine.resident_blocks(profile, (SPARE_REGISTERS * registers).max(LEAST_REGISTERS)).max(1)
    }

    pub fn seat(&self, tile: &March, [registers, shared_bytes]: Needs) -> Seat {
        let (processor, [x, y]) = (self.machine.limits.processor, tile.block);
        let profile = Profile { threads: x * y, shared_bytes, ..Profile::default() };
        let resident = self.resident(&profile, registers);
        let register_share = registers * f64::from(x * y) / f64::from(processor.registers);
        Seat {
            blocks: if self.machine.fits(&profile) { resident } else { 0 },
            spilled_registers: (registers - f64::from(processor.register_limit(x * y * resident))).max(0.0),
            share: register_share.max(shared_bytes / processor.shared_bytes as f64),
        }
    }

    pub fn cost(&self, tile: &March, strategies: &[Strategy]) -> Cost {
        let (machine, (_, profile)) = (self.machine, self.kernel(tile, strategies));
        let seconds = if machine.fits(&profile) { machine.time(&profile, None).seconds } else { f64::INFINITY };
        Cost { seconds, needs: [machine.registers_needed(&profile), profile.shared_bytes] }
    }

    fn choose(&self, tile: &March) -> Vec<Strategy> {
        buffering::choose(&self.options, |strategies| self.cost(tile, strategies), |needs| self.seat(tile, needs))
    }

    /// The kernel with its best chunk, if it fits.
    fn complete(&self, tile: &March, strategies: &[Strategy]) -> Option<(March, Choice)> {
        let prefetch = tile.prefetch && strategies.iter().any(|strategy| strategy.has_queue());
        let tile = &March { prefetch, ..tile.clone() };
        let (marching, machine, (mut plan, mut profile)) = (self.marching, self.machine, self.kernel(tile, strategies));
        let limit = machine.register_limit(&profile);
        let is_starved =
            limit < Processor::MAX_REGISTERS && machine.registers_needed(&profile) > HOPELESS_SPILL * f64::from(limit);
        if !machine.fits(&profile) || is_starved {
            return None;
        }
        // The loads of a short iteration are too few to keep memory busy.
        if marching.route.pipeline.axes.walks_by_rows()
            && profile.iteration.barriers == 0.0
            && profile.iteration.instructions < SHORT_ITERATION
        {
            (plan, profile) = self.kernel(&March { unroll: 4, ..plan }, strategies);
        }
        let rows = marching.route.pipeline.axes.z.map_or(1, |z| marching.shape[z]);
        plan.chunk = best_chunk(rows, |chunk| machine.time(&marching.in_chunks(&profile, &plan, chunk), None).seconds);
        // A narrower copy is not asynchronous, so a block waits for each of its first rows in turn.
        let steps = marching.route.functions.iter().map(|&step| &marching.route.pipeline.steps[step]);
        let mut copied = steps.zip(&plan.buffering).filter(|(_, strategy)| strategy.has_planes());
        if plan.chunk < SHORT_CHUNK && copied.any(|(step, _)| step.ty.size() * (plan.cells as usize) < LEAST_COPY_BYTES)
        {
            return None;
        }
        let profile = marching.profile(&plan);
        Some((plan.clone(), Choice::new(machine, Mapping::March(plan), profile)))
    }
}
