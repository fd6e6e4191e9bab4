//! The streaming kernels that are tried for a run of stages.

use super::{Choice, best_chunk, parallel};
use crate::gpu::cost::{Machine, Streaming};
use crate::gpu::kernel::LANES;
use crate::gpu::schedule::{Homes, Mapping, Pipeline, Stream, Tile, Timing};
use stencil_ir::{Call, Frozen};

/// Longer iterations take seconds to compile, and overflow the instruction cache.
const MAX_ITERATION_INSTRUCTIONS: f64 = 3000.0;
const MAX_UNROLLED_INSTRUCTIONS: f64 = 2000.0;
/// Many lone warps are each at another place in the loop. A longer iteration of theirs gains more from the cache than
/// from unrolling.
const MAX_CROWDED_ITERATION: f64 = 750.0;
/// The warps on a multiprocessor that are tried.
const WARPS: [u32; 3] = [8, 12, 16];

/// The homes of shared values that are tried. Of those that tie, the first is taken.
pub(super) const HOMES: [Homes; 5] = [
    Homes::USUAL,
    Homes { shared: 48, ..Homes::USUAL },
    Homes { shuffle: 3, ..Homes::USUAL },
    Homes { queue: 3, ..Homes::USUAL },
    Homes { queue: 12, ..Homes::USUAL },
];

pub(super) fn choices(
    (graph, call): (&Frozen, &Call),
    machine: &Machine,
    pipeline: &Pipeline,
    homes: &[Homes],
) -> Vec<Choice> {
    let homes = if pipeline.steps.len() < MAX_ITERATION_INSTRUCTIONS as usize { homes } else { &[] };
    let all = parallel::map(homes, |&homes| {
        let pipeline = pipeline.clone().with_homes(homes).timed_for_exchange(Timing::Prompt);
        let streaming = Streaming::new(graph, call, &pipeline, machine);
        parallel::map(&Vec::from_iter(shapes(&streaming, homes)), |&shape| choice(&streaming, machine, shape))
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

/// The tiles that are tried. Their chunk, unrolling and timing are still to be chosen.
fn shapes(streaming: &Streaming, homes: Homes) -> impl Iterator<Item = Stream> + use<> {
    let (cells, rank) = (4 / streaming.widest_words(), streaming.shape.len());
    let usual =
        Stream { cells, rows: 1, warps: 1, resident: 1, ahead: 4, unroll: 1, chunk: 1, timing: Timing::Prompt, homes };
    let sizes: Vec<(u32, u32)> = match rank {
        1 => vec![(2 * cells, 1), (4 * cells, 1)],
        2 => vec![(cells / 2, 1), (cells, 1), (2 * cells, 1)],
        _ => (1..=6).map(|rows| (cells, rows)).collect(),
    };
    let shape = move |(cells, rows): (u32, u32), warps: u32| match rank {
        1 => Stream { cells, resident: warps, ahead: 2, ..usual },
        2 => Stream { cells, resident: warps, ..usual },
        _ => Stream { rows, warps, ahead: 3, ..usual },
    };
    // Two smaller blocks have more halo, but need less shared memory each and wait at different times.
    let halved = move |size| (rank > 2).then(|| Stream { resident: 2, ..shape(size, WARPS[0]) });
    sizes.into_iter().flat_map(move |size| WARPS.map(|warps| shape(size, warps)).into_iter().chain(halved(size)))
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
    plan.unroll = if streaming.holds_only_running_sums { 1 } else { streaming.longest_queue().clamp(2, 4) };
    // A lone warp has nothing but its own independent work to hide a shuffle behind.
    if streaming.shape.len() == 2 && plan.unroll > 1 {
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
    if streaming.shape.len() == 2 && plan.resident > WARPS[0] && profile.iteration.instructions > MAX_CROWDED_ITERATION
    {
        plan.unroll = 1;
    }
    Some(Choice::new(machine, Mapping::Stream(plan), profile))
}
