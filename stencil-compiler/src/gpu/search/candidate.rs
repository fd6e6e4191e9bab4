//! Maps a segment to passes: stages that are cut, stages that are fused, and steps that are.

use super::{Candidate, Choice, Choices, least_seconds, march, stream};
use crate::gpu::cost::{Machine, Profile};
use crate::gpu::schedule::{BoundaryRegion, Cut, Mapping, Plain, Tiling, fission};
use stencil_ir::{Call, Frozen, Stage, Uniforms};

/// The deepest fusion that is tried, by rank.
const MAX_DEPTH: [u32; 4] = [24, 12, 5, 2];
/// The most stages of one step that are tried in one kernel.
const MAX_FUSED_STAGES: usize = 12;
/// A stage is cut only if it takes this many times as long as its least bytes would.
const WORTH_CUTTING: f64 = 1.5;
const PLAIN_BLOCKS: [[u32; 2]; 3] = [[128, 2], [64, 4], [32, 8]];

/// One way to compute a stage.
#[derive(Clone)]
struct Way {
    cut: Cut,
    passes: Vec<Choices>,
}

pub(super) fn candidates(graph: &Frozen, call: &Call, machine: &Machine, steps: u64) -> Vec<Candidate> {
    let tiling = Tiling::new(graph, call);
    let ways: Vec<Vec<Way>> = (0..graph.stages.len()).map(|stage| ways(&tiling, machine, stage, steps > 0)).collect();
    let candidate = |chosen: Vec<Way>| {
        let mut cuts: Vec<Cut> = Vec::new();
        for way in &chosen {
            cuts.resize(cuts.len() + way.passes[0].stages as usize, way.cut.clone());
        }
        if cuts.iter().all(|cut| *cut == Cut::default()) {
            cuts.clear();
        }
        let passes = chosen.into_iter().flat_map(|way| way.passes).collect();
        Candidate { depth: 1, cuts, is_split: false, passes, time_tiles: steps.max(1) as f64, rest: 0.0 }
    };
    let ranked = |rank: usize| ways.iter().map(|ways| ways[rank.min(ways.len() - 1)].clone()).collect();
    let mut candidates: Vec<Candidate> =
        (0..ways.iter().map(Vec::len).max().unwrap_or(1)).map(ranked).map(candidate).collect();
    if steps == 0 {
        return candidates;
    }
    let fused = fuse_stages(&tiling, machine, ranked(0));
    if fused.len() < graph.stages.len() {
        candidates.push(candidate(fused));
    }
    fuse_steps(&tiling, machine, steps, &mut candidates);
    candidates
}

/// The ways to compute one stage, the fastest first.
fn ways(tiling: &Tiling, machine: &Machine, stage: usize, may_take_buffers: bool) -> Vec<Way> {
    let (graph, call) = (tiling.graph, tiling.call);
    let passes = |cut: &Cut, buffers: bool| {
        let mut cuts = vec![Cut::default(); graph.stages.len()];
        cuts[stage] = cut.clone();
        let cut_graph = fission::cut(graph, &call.layouts, &cuts);
        let (tiling, count) = (Tiling::new(&cut_graph, call), cut_graph.stages.len() + 1 - graph.stages.len());
        let pieces = (stage..stage + count).map(|piece| alone(&tiling, machine, piece, buffers, may_take_buffers));
        pieces.collect::<Vec<Choices>>()
    };
    let mut ways = vec![Way { cut: Cut::default(), passes: passes(&Cut::default(), false) }];
    let floor = machine.least_seconds(&ways[0].passes[0].kernels[0].profile);
    if may_take_buffers && least_seconds(&ways[0].passes) > WORTH_CUTTING * floor {
        let cuts = fission::cuts(graph, &call.layouts, &graph.stages[stage]);
        ways.extend(cuts.into_iter().map(|cut| Way { passes: passes(&cut, false), cut }));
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
    if tiling.marches(position) {
        kernels.extend(march::choices(tiling, machine, position, buffers));
    }
    if may_stream && tiling.streams(position..position + 1) {
        let pipeline = tiling.pipeline(position..position + 1);
        kernels.extend(stream::choices((tiling.graph, tiling.call), machine, &pipeline, &stream::HOMES));
    }
    Choices::new(1, kernels).expect("a plain kernel suits every stage")
}

/// The fastest way through the stages, where runs of them may share a kernel and so keep their
/// versions on the chip.
fn fuse_stages(tiling: &Tiling, machine: &Machine, single: Vec<Way>) -> Vec<Way> {
    let seconds = |ways: &[Way]| ways.iter().map(|way| least_seconds(&way.passes)).sum::<f64>();
    let mut up_to: Vec<Vec<Way>> = vec![Vec::new()];
    for (last, way) in single.into_iter().enumerate() {
        let mut best = [&up_to[last][..], &[way]].concat();
        for first in (last.saturating_sub(MAX_FUSED_STAGES - 1)..last).rev() {
            let stages = first..last + 1;
            if !tiling.streams(stages.clone()) {
                break;
            }
            let kernels =
                stream::choices((tiling.graph, tiling.call), machine, &tiling.pipeline(stages.clone()), &stream::HOMES);
            let Some(pass) = Choices::new(stages.len(), kernels) else { break };
            let other = [&up_to[first][..], &[Way { cut: Cut::default(), passes: vec![pass] }]].concat();
            if seconds(&other) < seconds(&best) {
                best = other;
            }
        }
        up_to.push(best);
    }
    up_to.pop().unwrap_or_default()
}

/// Adds a candidate for each depth at which all the steps fit one kernel, with a boundary region around obstacles.
fn fuse_steps(tiling: &Tiling, machine: &Machine, steps: u64, candidates: &mut Vec<Candidate>) {
    let Some(rank) = tiling.graph.stages.iter().map(Stage::rank).max() else { return };
    let call = tiling.call;
    // By the number of steps.
    let one_step = candidates.iter().map(|candidate| least_seconds(&candidate.passes)).fold(f64::INFINITY, f64::min);
    let (mut least, mut homes) = (vec![0.0, one_step], stream::HOMES.to_vec());
    for depth in 2..=u64::from(MAX_DEPTH[rank - 1]).min(steps) {
        let unrolled = tiling.graph.unrolled(depth as usize);
        let (fused, stages) = (Tiling::new(&unrolled, call), 0..unrolled.stages.len());
        let is_split = !fused.streams(stages.clone());
        let (kernels, boundary_seconds) = if is_split {
            let Some((graph, boundary_region)) = BoundaryRegion::new(&fused) else { return };
            let seconds = machine.boundary_region_seconds(&graph, &boundary_region, call);
            if seconds > depth as f64 * one_step {
                return;
            }
            let pipeline = boundary_region.pipeline(&graph, &call.layouts);
            (stream::choices((&graph, call), machine, &pipeline, &homes), seconds)
        } else {
            (stream::choices((&unrolled, call), machine, &fused.pipeline(stages.clone()), &homes), 0.0)
        };
        let Some(pass) = Choices::new(stages.len(), kernels) else { return };
        // The homes that are best for two steps are kept for more.
        if let Mapping::Stream(best) = pass.kernels[0].mapping {
            homes = vec![best.homes];
        }
        least.push((pass.kernels[0].seconds + boundary_seconds).min(depth as f64 * one_step));
        let (time_tiles, passes) = ((steps / depth) as f64, vec![pass]);
        let rest = time_tiles * boundary_seconds + least[(steps % depth) as usize];
        candidates.push(Candidate { depth: depth as u32, cuts: Vec::new(), is_split, passes, time_tiles, rest });
    }
}
