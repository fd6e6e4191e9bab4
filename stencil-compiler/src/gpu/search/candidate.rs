//! Maps a segment to passes: stages that are cut, stages that are fused, and steps that are.

use super::{Candidate, Choice, Choices, least_seconds, march, parallel, stream};
use crate::gpu::cost::{Machine, Profile, scalar_trips};
use crate::gpu::kernel::LANES;
use crate::gpu::schedule::{BoundaryRegion, Cut, Homes, Mapping, Plain, Tiling, fission, walks, with_selects};
use std::ops::Range;
use stencil_ir::{Call, Frozen, Stage, Uniforms};

/// The deepest fusion that is tried, by the rank of the problems that are independent of each other.
const MAX_DEPTH: [u32; 4] = [24, 12, 5, 2];
/// The depths between two of these are tried at the same time, although one that fails spares all deeper ones.
const DEPTHS_TOGETHER: [u64; 5] = [2, 3, 6, 13, 25];
/// The most stages of one step that are tried in one kernel.
const MAX_FUSED_STAGES: usize = 12;
/// A stage is cut only if it takes this many times as long as its least bytes would.
const WORTH_CUTTING: f64 = 1.5;
/// Rules are tried as selects only if a boundary region takes this share of a time tile.
const WORTH_SELECTS: f64 = 0.25;

/// An edge or a small part of a grid gains by a marching kernel only if it has so many cells.
const LEAST_MARCHED_PATCH: usize = 1 << 18;
const PLAIN_BLOCKS: [[u32; 2]; 3] = [[128, 2], [64, 4], [32, 8]];

/// One way to compute a stage.
#[derive(Clone)]
struct Way {
    cut: Cut,
    passes: Vec<Choices>,
}

/// Those of depth one. Unless they `may_take_buffers`, they take no more than the baseline.
pub(super) fn of_one_step(graph: &Frozen, call: &Call, machine: &Machine, may_take_buffers: bool) -> Vec<Candidate> {
    let tiling = Tiling::new(graph, call);
    let stages = Vec::from_iter(0..graph.stages.len());
    let ways = parallel::map(&stages, |&stage| ways(&tiling, machine, stage, may_take_buffers));
    let candidate = |chosen: Vec<Way>| {
        let mut cuts: Vec<Cut> = Vec::new();
        for way in &chosen {
            cuts.resize(cuts.len() + way.passes[0].stages as usize, way.cut.clone());
        }
        if cuts.iter().all(|cut| *cut == Cut::default()) {
            cuts.clear();
        }
        let passes = chosen.into_iter().flat_map(|way| way.passes).collect();
        Candidate { depth: 1, cuts, is_split: false, passes, boundary_seconds: 0.0 }
    };
    let ranked = |rank: usize| ways.iter().map(|ways| ways[rank.min(ways.len() - 1)].clone()).collect();
    let mut candidates: Vec<Candidate> =
        (0..ways.iter().map(Vec::len).max().unwrap_or(1)).map(ranked).map(candidate).collect();
    if !may_take_buffers {
        return candidates;
    }
    let fused = fuse_stages(&tiling, machine, ranked(0));
    if fused.len() < graph.stages.len() {
        candidates.push(candidate(fused));
    }
    candidates
}

/// The ways to compute one stage, the fastest first.
fn ways(tiling: &Tiling, machine: &Machine, stage: usize, may_take_buffers: bool) -> Vec<Way> {
    let (graph, call) = (tiling.graph, tiling.call);
    let passes = |cut: &Cut, buffers: bool| {
        let mut cuts = vec![Cut::default(); graph.stages.len()];
        cuts[stage] = cut.clone();
        let (cut_graph, call) = fission::cut(graph, call, &cuts);
        let (tiling, count) = (Tiling::new(&cut_graph, &call), cut_graph.stages.len() + 1 - graph.stages.len());
        let pieces = Vec::from_iter(stage..stage + count);
        parallel::map(&pieces, |&piece| alone(&tiling, machine, piece, buffers, may_take_buffers))
    };
    let mut ways = vec![Way { cut: Cut::default(), passes: passes(&Cut::default(), false) }];
    let floor = machine.least_seconds(&ways[0].passes[0].kernels[0].profile);
    if may_take_buffers && least_seconds(&ways[0].passes) > WORTH_CUTTING * floor {
        let cuts = fission::cuts(graph, &call.layouts, &graph.stages[stage]);
        ways.extend(parallel::map(&cuts, |cut| Way { passes: passes(cut, false), cut: cut.clone() }));
    }
    ways.sort_by(|a, b| least_seconds(&a.passes).total_cmp(&least_seconds(&b.passes)));
    // Only the best repays a strategy for each function.
    ways[0].passes = passes(&ways[0].cut, true);
    ways
}

/// The kernels that compute one stage and no other.
fn alone(tiling: &Tiling, machine: &Machine, position: usize, buffers: bool, may_stream: bool) -> Choices {
    let (stage, uniforms) = (&tiling.graph.stages[position], Uniforms::new(tiling.graph, tiling.call));
    let blocks = if stage.reductions().is_empty() && stage.rank() > 1 { &PLAIN_BLOCKS[..] } else { &PLAIN_BLOCKS[..1] };
    let plain = |&block| {
        let profile = Profile::plain(tiling.graph, &uniforms, stage, Plain { block }, false);
        Choice::new(machine, Mapping::Plain(Plain { block }), profile)
    };
    let mut kernels: Vec<Choice> = blocks.iter().map(plain).collect();
    let region = uniforms.region(stage);
    let is_long = region.length(stage.rank() - 1) >= LANES as usize && region.count() >= LEAST_MARCHED_PATCH;
    if tiling.marches(position) && (is_long || tiling.suits(position) && !stage.is_edge()) {
        let walks = walks(tiling.graph, tiling.call, std::slice::from_ref(stage)).into_iter();
        kernels.extend(walks.flat_map(|walk| march::choices(tiling, machine, (position, walk), buffers)));
    }
    // A marching kernel reduces one stage with no halo to leave out.
    if may_stream && stage.reductions().is_empty() && tiling.streams(position..position + 1) {
        kernels.extend(streaming(tiling, machine, position..position + 1, &stream::HOMES));
    }
    if !tiling.graph.scalars.is_empty() {
        let trips = scalar_trips(tiling.graph, position, machine.limits.dialect);
        for kernel in kernels.iter_mut().filter(|_| !tiling.graph.is_scalar(stage)) {
            kernel.profile.trips = trips;
            kernel.seconds += trips * machine.rates.l2.latency;
        }
        kernels
            .extend(tiling.marches(position).then(|| march::at_once(tiling, machine, position)).into_iter().flatten());
    }
    Choices::new(1, kernels).expect("a plain kernel suits every stage")
}

fn streaming(tiling: &Tiling, machine: &Machine, stages: Range<usize>, homes: &[Homes]) -> Vec<Choice> {
    let pipeline = |walk| tiling.pipeline(stages.clone(), walk);
    stream::choices((tiling.graph, tiling.call), machine, (stages.clone(), pipeline), homes)
}

/// The fastest way through the stages, where runs of them may share a kernel and so keep their
/// versions on the chip.
fn fuse_stages(tiling: &Tiling, machine: &Machine, single: Vec<Way>) -> Vec<Way> {
    let seconds = |ways: &[Way]| ways.iter().map(|way| least_seconds(&way.passes)).sum::<f64>();
    // For each stage, the kernels that end with it, the shortest first.
    let runs = parallel::map(&Vec::from_iter(1..=single.len()), |&end| {
        let runs = (end.saturating_sub(MAX_FUSED_STAGES)..end - 1).rev().map(|first| first..end);
        let pass = |stages: Range<usize>| {
            let kernels =
                tiling.streams(stages.clone()).then(|| streaming(tiling, machine, stages.clone(), &stream::HOMES));
            Choices::new(stages.len(), kernels?)
        };
        runs.map_while(pass).collect::<Vec<_>>()
    });
    let mut up_to: Vec<Vec<Way>> = vec![Vec::new()];
    for (last, (way, runs)) in single.into_iter().zip(runs).enumerate() {
        let mut best = [&up_to[last][..], &[way]].concat();
        for pass in runs {
            let first = last + 1 - pass.stages as usize;
            let other = [&up_to[first][..], &[Way { cut: Cut::default(), passes: vec![pass] }]].concat();
            if seconds(&other) < seconds(&best) {
                best = other;
            }
        }
        up_to.push(best);
    }
    up_to.pop().unwrap_or_default()
}

/// A candidate for each depth from two on at which all the steps fit one kernel, with a boundary region around
/// obstacles. `one_step` is the seconds of a step without that.
pub(super) fn of_fused_steps(
    graph: &Frozen,
    call: &Call,
    machine: &Machine,
    steps: u64,
    one_step: f64,
) -> Vec<Candidate> {
    let rank = |stage: &Stage| stage.rank() - walks(graph, call, std::slice::from_ref(stage)).pop().unwrap_or(0);
    let Some(rank) = graph.stages.iter().map(rank).max() else { return Vec::new() };
    let (mut candidates, mut homes) = (Vec::<Candidate>::new(), stream::HOMES.to_vec());
    for &[first, end] in DEPTHS_TOGETHER.array_windows() {
        let depths = Vec::from_iter(first..end.min(u64::from(MAX_DEPTH[rank - 1]).min(steps) + 1));
        for candidate in parallel::map(&depths, |&depth| of_depth((graph, call), machine, depth, &homes, one_step)) {
            let Some(candidate) = candidate else { return candidates };
            // The homes that are best for two steps are kept for more.
            if let Mapping::Stream(best) = candidate.passes[0].kernels[0].mapping {
                homes = vec![best.homes];
            }
            candidates.push(candidate);
        }
    }
    candidates
}

fn of_depth(
    (graph, call): (&Frozen, &Call),
    machine: &Machine,
    depth: u64,
    homes: &[Homes],
    one_step: f64,
) -> Option<Candidate> {
    let unrolled = graph.unrolled(depth as usize);
    let (fused, stages) = (Tiling::new(&unrolled, call), 0..unrolled.stages.len());
    let candidate = |kernels: Vec<Choice>, is_split: bool| {
        let passes = vec![Choices::new(stages.len(), kernels)?];
        Some(Candidate { depth: depth as u32, cuts: Vec::new(), is_split, passes, boundary_seconds: 0.0 })
    };
    if fused.streams(stages.clone()) {
        return candidate(streaming(&fused, machine, stages.clone(), homes), false);
    }
    let (graph, split_call, boundary_region) = BoundaryRegion::new(graph, call, depth as usize)?;
    let pipeline = |walk| boundary_region.pipeline(&graph, &split_call.layouts, walk);
    let interior = (0..boundary_region.interior_stages, pipeline);
    let interior = candidate(stream::choices((&graph, &split_call), machine, interior, homes), true);
    // Laying out a deep boundary region may take seconds.
    if interior.is_none() && with_selects(&fused).is_none() {
        return None;
    }
    let boundary_seconds = machine.boundary_region_seconds(&graph, &boundary_region, &split_call);
    let split = interior.filter(|_| boundary_seconds <= depth as f64 * one_step);
    let split = split.map(|interior| Candidate { boundary_seconds, ..interior });
    let seconds = |candidate: &Candidate| least_seconds(&candidate.passes) + candidate.boundary_seconds;
    let is_dear = boundary_seconds > WORTH_SELECTS * split.as_ref().map_or(depth as f64 * one_step, seconds);
    let selecting = is_dear.then(|| with_selects(&fused)).flatten().and_then(|graph| {
        let pipeline = Tiling::new(&graph, call).pipeline(stages.clone(), None);
        candidate(stream::flat((&graph, call), machine, &pipeline), false)
    });
    split.into_iter().chain(selecting).min_by(|a, b| seconds(a).total_cmp(&seconds(b)))
}
