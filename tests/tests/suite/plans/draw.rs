//! Random plans, shapes and step counts.

use fastrand::Rng;
use stencil_runtime::testing::plan::{Cut, Homes, Mapping, March, Part, Plain, Plan, Strategy, Stream, Timing};

/// One run of a program.
#[derive(Debug)]
pub struct Trial {
    pub plan: Plan,
    pub shape: Vec<usize>,
    pub steps: usize,
    pub seed: u64,
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// A plan with small tiles, and the size of its first kernel's along the last two axes. No size that
/// multiplies its code is over `most`.
fn plan(random: &mut Rng, rank: usize, most: u32) -> (Plan, [usize; 2]) {
    let (depth, first, tile) = mapping(random, rank, most);
    let is_fused = matches!(first, Mapping::Stream(_));
    let mut plan = Plan::uniform(depth, first);
    plan.is_split = is_fused && random.usize(0..3) == 0;
    if random.usize(0..4) == 0 {
        plan.parts[0].stages = random.u32(1..=3);
        plan.parts.push(Part { stages: random.u32(1..=3), mapping: mapping(random, rank, most).1 });
    }
    if random.usize(0..if is_fused { 8 } else { 2 }) == 0 {
        let mut cut = || Cut {
            pieces: (0..random.usize(0..5)).map(|_| random.u8(0..3)).collect(),
            outputs: pick(random, &[None, None, Some(1), Some(2)]),
            stored: pick(random, &[None, None, Some(0), Some(1)]),
        };
        plan.cuts = vec![cut(), cut()];
    }
    (plan, tile)
}

/// A kernel, with a depth that suits it and the size of its tile.
fn mapping(random: &mut Rng, rank: usize, most: u32) -> (u32, Mapping, [usize; 2]) {
    let cells = if rank > 2 { pick(random, &[1, 1, 1, 2, 2, 4]) } else { pick(random, &[1, 2, 4, 8]) }.min(most);
    let (unroll, chunk) = (pick(random, &[1, 1, 2, 2, 2, 4]).min(most - 1), pick(random, &[3, 9, 17, 64, 64]));
    let walk = pick(random, &[Some(0), Some(0), Some(0), Some(1), Some(1), Some(2), None, None]);
    let (depth, mapping, tile) = match random.u32(0..8) {
        0 => (1, Mapping::Plain(Plain { block: [random.u32(1..=16), random.u32(1..=5)] }), [8, 4]),
        1..=3 => {
            let (block, rows) = ([random.u32(1..=9), random.u32(1..=4)], pick(random, &[1, 1, 2, 3]).min(most));
            let buffering = (0..random.usize(1..=4)).map(|_| pick(random, &Strategy::ALL)).collect();
            let (prefetch, computes_planes) = (random.bool(), random.bool());
            let march =
                March { walk, cells, rows, block, resident: 1, unroll, chunk, prefetch, computes_planes, buffering };
            let march = match random.u32(0..4) {
                0 => March {
                    unroll: 4,
                    chunk: random.u32(1..=3).min(most),
                    prefetch: false,
                    computes_planes: false,
                    buffering: vec![Strategy::ReadOnly],
                    ..march
                },
                _ => march,
            };
            (random.u32(1..=2), Mapping::March(march), [cells * block[0], rows * block[1]])
        }
        _ => {
            let (rows, warps, ahead) = (random.u32(1..=4).min(most), random.u32(1..=4), random.u32(2..=4));
            let timing = pick(random, &[Timing::Prompt, Timing::Deferred, Timing::Lagged]);
            let [queue, shuffle, shared] = [(); 3].map(|()| pick(random, &[0, 0, 2, 12]));
            let homes = Homes { queue, shuffle, shared, ring: pick(random, &[0, 0, 1, 2]) };
            let stream = Stream { walk, cells, rows, warps, resident: 1, ahead, unroll, chunk, timing, homes };
            // Without rows, warps are abreast.
            let (tile, stream) = match rank > 1 && walk != Some(rank - 2) {
                true => ([32 * cells, rows * warps], stream),
                false if random.bool() => ([32 * cells, 1], Stream { warps: 1, ..stream }),
                false => ([32 * cells * warps.min(most), 1], Stream { warps: warps.min(most), ..stream }),
            };
            (random.u32(1..=[6, 5, 3, 2][rank - 1]).min(most), Mapping::Stream(stream), tile)
        }
    };
    (depth, mapping, tile.map(|cells| cells as usize))
}

impl Trial {
    /// One with a boundary region, and with steps for two rounds or more.
    pub fn split(random: &mut Rng, rank: usize, is_brief: bool) -> Trial {
        let mut trials = std::iter::repeat_with(|| Trial::draw(random, rank, is_brief));
        let trial = trials.find(|trial| trial.plan.is_split && trial.plan.cuts.is_empty()).unwrap();
        Trial { steps: 2 * trial.plan.depth as usize + random.usize(0..2), ..trial }
    }

    /// With `is_brief`, the plan's code is short.
    pub fn draw(random: &mut Rng, rank: usize, is_brief: bool) -> Trial {
        let (plan, [width, height]) = plan(random, rank, if is_brief { 2 } else { u32::MAX });
        // A roomy shape has tiles that touch no border, and so take the path without masks.
        let mut shape: Vec<usize> = match rank {
            1 => vec![3 * width],
            2 => vec![24 + 6 * plan.depth as usize, 2 * width + 3],
            3 => vec![12 + 5 * plan.depth as usize, 2 * height + 3, 2 * width + 3],
            _ => vec![14, 4, 2 * height + 2, 2 * width + 1],
        };
        if let Mapping::March(March { walk: Some(axis), .. }) | Mapping::Stream(Stream { walk: Some(axis), .. }) =
            plan.parts[0].mapping
            && axis < rank - 1
        {
            shape.swap(0, axis);
        }
        shape.iter_mut().for_each(|cells| *cells += random.usize(0..4));
        // Those of three and four axes are costly, so they are drawn less often.
        if random.usize(0..rank.max(2) * 2 - 2) > 0 {
            for cells in &mut shape {
                *cells = pick(random, &[*cells, *cells / 2, *cells / 3, 7, 5, 3, 2, 1, 1, 0]);
            }
        }
        let steps =
            pick(random, &[plan.depth, plan.depth, plan.depth + 1, 2 * plan.depth, random.clone().u32(0..4)]) as usize;
        Trial { plan, shape, steps, seed: random.u64(..) }
    }
}
