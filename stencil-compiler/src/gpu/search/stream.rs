//! The streaming kernels that are tried for a run of stages.

use super::{Choice, best_chunk, parallel};
use crate::gpu::cost::{Machine, Streaming};
use crate::gpu::kernel::LANES;
use crate::gpu::schedule::{Axes, Homes, Mapping, Pipeline, Stream, Tile, Timing, walks};
use std::ops::Range;
use stencil_ir::{Call, Frozen};

/// Longer iterations take seconds to compile, and overflow the instruction cache.
const MAX_ITERATION_INSTRUCTIONS: f64 = 3000.0;
const MAX_UNROLLED_INSTRUCTIONS: f64 = 2000.0;
const MAX_ROUND_OF_SLOTS: f64 = 1400.0;
/// Many lone warps are each at another place in the loop. A longer iteration of theirs gains more from the cache than
/// from unrolling.
const MAX_CROWDED_ITERATION: f64 = 750.0;
/// The warps on a multiprocessor that are tried.
const WARPS: [u32; 3] = [8, 12, 16];

/// The warps abreast in a block, each with the blocks on a multiprocessor. They are tried if a lone warp's tile has this
/// share of halo.
const ABREAST: [(u32, u32); 5] = [(4, 2), (4, 3), (4, 4), (8, 1), (8, 2)];
const WORTH_GOING_ABREAST: f64 = 0.12;
/// The shortest wait for which rings are tried.
const LONG_WAIT: u32 = 3;

/// Those of a flat kernel, and the most cells for each multiprocessor of a grid that it is tried on.
const FLAT_WARPS: [u32; 8] = [4, 8, 12, 16, 20, 24, 28, 32];
const MAX_FLAT_CELLS: usize = 16 << 10;

/// The homes of shared values that are tried. Of those that tie, the first is taken.
pub(super) const HOMES: [Homes; 5] = [
    Homes::USUAL,
    Homes { shared: 48, ..Homes::USUAL },
    Homes { shuffle: 3, ..Homes::USUAL },
    Homes { queue: 3, ..Homes::USUAL },
    Homes { queue: 12, ..Homes::USUAL },
];

/// Those for the `stages` of `graph`, whose `pipeline` is made for each way to walk.
pub(super) fn choices(
    (graph, call): (&Frozen, &Call),
    machine: &Machine,
    (stages, pipeline): (Range<usize>, impl Fn(Option<usize>) -> Pipeline),
    homes: &[Homes],
) -> Vec<Choice> {
    let walks = walks(graph, call, &graph.stages[stages.clone()]).into_iter();
    let walking = walks.flat_map(|walk| of_pipeline((graph, call), machine, &pipeline(Some(walk)), homes));
    let is_flat_too = stages.len() > 1 && graph.stages[stages.start].rank() > 1;
    walking.chain(if is_flat_too { flat((graph, call), machine, &pipeline(None)) } else { Vec::new() }).collect()
}

/// Those that do not walk, if the grid is small.
pub(super) fn flat((graph, call): (&Frozen, &Call), machine: &Machine, pipeline: &Pipeline) -> Vec<Choice> {
    let is_small = call.layouts[pipeline.grid.0].cell_count() <= MAX_FLAT_CELLS * machine.limits.processors as usize;
    of_pipeline((graph, call), machine, pipeline, if is_small { &HOMES[..1] } else { &[] })
}

fn of_pipeline(
    (graph, call): (&Frozen, &Call),
    machine: &Machine,
    pipeline: &Pipeline,
    homes: &[Homes],
) -> Vec<Choice> {
    let homes = if pipeline.steps.len() < MAX_ITERATION_INSTRUCTIONS as usize { homes } else { &[] };
    let lagged = homes.first().filter(|_| pipeline.axes.z.is_some()).map(|&homes| (homes, Timing::Lagged));
    let styles = Vec::from_iter(homes.iter().map(|&homes| (homes, Timing::Prompt)).chain(lagged));
    let all = parallel::map(&styles, |&(own, timing)| {
        let pipeline = pipeline.clone().with_homes(own).timed_for_exchange(timing);
        let [without, with] = [0, LONG_WAIT].map(|ring| Homes { ring, ..own });
        let has_long_waits = own == homes[0] && pipeline.long_waits(with).iter().any(|waits| !waits.is_empty());
        let of_homes = |homes: Homes| {
            let streaming = Streaming::new(graph, call, (&pipeline, homes), machine);
            parallel::map(&shapes(&streaming, homes, timing), |&shape| choice(&streaming, machine, shape))
        };
        Vec::from_iter([without].into_iter().chain(has_long_waits.then_some(with)).flat_map(of_homes))
    });
    let mut choices: Vec<Choice> = Vec::new();
    for new in all.into_iter().flatten().flatten() {
        // Homes that no value takes give the same kernel again. A lower limit on registers does not: it helps
        // where the compiler would take a few more than the estimate, and so seat fewer warps.
        let kernel = |choice: &Choice| (choice.seconds, machine.register_limit(&choice.profile));
        if choices.iter().all(|known| kernel(known) != kernel(&new)) {
            choices.push(new);
        }
    }
    choices
}

/// The tiles that are tried. Their chunk and unrolling are still to be chosen, and whether a lone warp defers.
fn shapes(streaming: &Streaming, homes: Homes, timing: Timing) -> Vec<Stream> {
    let (cells, Axes { z: walk, y, .. }) = (4 / streaming.widest_words(), streaming.pipeline.axes);
    let (resident, ahead, unroll, chunk) = (1, 2, 1, 1);
    let usual = Stream { walk, cells, rows: 1, warps: 1, resident, ahead, unroll, chunk, timing, homes };
    let lone = |cells: u32, ahead: u32| WARPS.map(|resident| Stream { cells, resident, ahead, ..usual });
    match (walk, y) {
        (None, None) => [2 * cells, 4 * cells].map(|cells| lone(cells, 2)).concat(),
        (Some(_), None) if timing == Timing::Lagged => {
            let halo = f64::from(streaming.pipeline.halo_around(None).iter().sum::<i32>());
            let widths = [cells / 2, cells, 2 * cells].into_iter();
            let widths = widths.filter(|&cells| halo >= WORTH_GOING_ABREAST * f64::from(cells * LANES));
            let with = |cells| ABREAST.map(|(warps, resident)| Stream { cells, warps, resident, ahead: 4, ..usual });
            widths.flat_map(with).collect()
        }
        (Some(_), None) => [cells / 2, cells, 2 * cells].map(|cells| lone(cells, 4)).concat(),
        (Some(_), Some(_)) => {
            // Two smaller blocks have more halo, but need less shared memory each and wait at different times.
            let blocks = WARPS.map(|warps| (warps, 1)).into_iter().chain([(WARPS[0], 2)]);
            // Long waits come with wide halos, of which a squarer tile has less.
            let widths = [cells].into_iter().chain((homes.ring > 0 && cells > 1).then_some(cells / 2));
            let with = |(cells, rows)| {
                blocks.clone().map(move |(warps, resident)| Stream { cells, rows, warps, resident, ahead: 3, ..usual })
            };
            widths.flat_map(|cells| (1..=6).map(move |rows| (cells, rows))).flat_map(with).collect()
        }
        (None, Some(_)) => {
            let sizes = [1, 2, 4].into_iter().flat_map(|rows| [(cells, rows), (cells / 2, 2 * rows)]);
            sizes.flat_map(|(cells, rows)| FLAT_WARPS.map(|warps| Stream { cells, rows, warps, ..usual })).collect()
        }
    }
}

fn choice(streaming: &Streaming, machine: &Machine, mut plan: Stream) -> Option<Choice> {
    let tile = Tile::new(streaming.pipeline, plan);
    let limit = f64::from(machine.limits.processor.register_limit(plan.warps * plan.resident * LANES));
    let pressure = machine.stream_registers(streaming.peak_words(plan)) / limit;
    if pressure > 1.0 || tile.useful().iter().zip(tile.size()).any(|(&useful, size)| 3 * useful < size) {
        return None;
    }
    // Running sums pass from register to register for free; other held values are moved, unless
    // the loop is unrolled so that their registers can rotate.
    plan.unroll = if streaming.holds_only_running_sums { 1 } else { streaming.longest_queue.clamp(2, 4) };
    // A lone warp has nothing but its own independent work to hide a shuffle behind.
    let is_lone = streaming.pipeline.axes.walks_by_rows() && plan.warps == 1;
    if is_lone && plan.unroll > 1 {
        if pressure < 0.9 {
            plan.timing = Timing::Deferred;
        } else if plan.resident > WARPS[0] {
            // Fewer warps have the registers to defer, which gains more than the model counts.
            return None;
        }
    }
    let mut profile = streaming.profile(plan);
    if plan.unroll > 2 && f64::from(plan.unroll) * profile.iteration.instructions > MAX_UNROLLED_INSTRUCTIONS {
        plan.unroll = 2;
        profile = streaming.profile(plan);
    }
    // A trip through all slots has them at constant addresses.
    let is_short = f64::from(plan.ahead) * profile.iteration.instructions <= MAX_ROUND_OF_SLOTS;
    if streaming.pipeline.axes.walks_by_rows() && plan.unroll > 1 && is_short {
        plan.unroll = plan.ahead;
        profile = streaming.profile(plan);
    }
    while (!machine.fits(&profile) || !machine.limits.dialect.has_asynchronous_copies()) && plan.ahead > 2 {
        plan.ahead -= 1;
        profile = streaming.profile(plan);
    }
    if !machine.fits(&profile) || profile.iteration.instructions > MAX_ITERATION_INSTRUCTIONS {
        return None;
    }
    let rows = streaming.pipeline.axes.z.map_or(1, |z| streaming.shape[z]);
    plan.chunk = best_chunk(rows, |chunk| machine.time(&streaming.in_chunks(&profile, plan, chunk), None).seconds);
    let profile = streaming.in_chunks(&profile, plan, plan.chunk);
    // This comes last since the model, which would charge for the moves, does not count what it gains.
    if is_lone && plan.resident > WARPS[0] && profile.iteration.instructions > MAX_CROWDED_ITERATION {
        plan.unroll = 1;
    }
    Some(Choice::new(machine, Mapping::Stream(plan), profile))
}
