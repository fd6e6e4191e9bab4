//! Chooses which grids each piece reads at neighbours, and the order of the pieces.

use super::can_cut;
use super::dag::{ExpressionDag, Functions};
use super::nests::shared_values;
use super::peel::Progress;
use crate::gpu::schedule::plan::Cut;
use stencil_ir::{Frozen, Layout, Stage};

/// A stage of fewer elements fits one kernel easily.
const MIN_ELEMENTS: usize = 150;
/// The most grids to a piece that are tried.
const PIECE_SIZES: [usize; 3] = [13, 7, 4];
/// The instructions that a stored byte has to spare, in the cuts that are tried; and the most values that one stores.
const STORED_BYTES: [u32; 2] = [24, 12];
const MOST_STORED: usize = 16;
/// The elements that the search for one cut's order may visit.
const BUDGET: usize = 600_000;

/// The ways to cut `stage` that are worth a prediction: for each size of piece, the one with the least traffic.
pub(crate) fn cuts(graph: &Frozen, layouts: &[Layout], stage: &Stage) -> Vec<Cut> {
    if !can_cut(stage, layouts) {
        return Vec::new();
    }
    let dag = ExpressionDag::new(graph, stage);
    if dag.len() < MIN_ELEMENTS {
        return Vec::new();
    }
    let sizes = PIECE_SIZES.into_iter().filter(|&size| size < dag.function_count);
    let mut cuts: Vec<Cut> = sizes.map(|size| Cut { pieces: pieces(&dag, size), ..Cut::default() }).collect();
    let shares = [2, 4].into_iter().filter(|&kernels| kernels <= dag.outputs);
    cuts.extend(shares.map(|kernels| Cut { outputs: Some(dag.outputs.div_ceil(kernels) as u32), ..Cut::default() }));
    let mut nests = Vec::from(STORED_BYTES.map(|byte| (byte, shared_values(&graph.nodes, stage, byte))));
    nests.dedup_by(|a, b| a.1 == b.1);
    nests.retain(|(_, values)| (1..=MOST_STORED).contains(&values.len()));
    cuts.extend(nests.into_iter().map(|(byte, _)| Cut { stored: Some(byte), ..Cut::default() }));
    cuts.dedup();
    cuts
}

/// The piece of each function, with at most `size` in each.
pub(crate) fn pieces(dag: &ExpressionDag, size: usize) -> Vec<u8> {
    let groups = order(dag, cluster(dag, size));
    let piece = |function: usize| groups.iter().position(|group| group >> function & 1 == 1).unwrap_or(0) as u8;
    (0..dag.function_count).map(piece).collect()
}

fn members(group: Functions) -> impl Iterator<Item = usize> + Clone {
    (0..Functions::BITS as usize).filter(move |function| group >> function & 1 == 1)
}

/// Groups the functions whose neighbours are combined soonest.
fn cluster(dag: &ExpressionDag, size: usize) -> Vec<Functions> {
    let count = dag.function_count;
    let mut affinity = vec![vec![0.0; count]; count];
    for (&all, operands) in dag.functions.iter().zip(&dag.operands) {
        let is_meeting = all.count_ones() > 1 && operands.iter().all(|&operand| dag.functions[operand] != all);
        if is_meeting && all.count_ones() as usize <= 2 * size {
            let weight = f64::from(all.count_ones()).powi(-2);
            members(all).for_each(|a| members(all).for_each(|b| affinity[a][b] += weight));
        }
    }
    let mut groups: Vec<Functions> = (0..count).map(|function| 1 << function).collect();
    loop {
        let pairs = (0..groups.len()).flat_map(|b| (0..b).map(move |a| (a, b)));
        let fitting = pairs.filter(|&(a, b)| (groups[a] | groups[b]).count_ones() as usize <= size);
        let scored = fitting.map(|(a, b)| {
            let total: f64 = members(groups[a]).map(|a| members(groups[b]).map(|b| affinity[a][b]).sum::<f64>()).sum();
            (total / f64::from(groups[a].count_ones() * groups[b].count_ones()), a, b)
        });
        // Of equal pairs the first, so that the components of one grid stay together.
        let Some((_, a, b)) = scored.min_by(|x, y| y.0.total_cmp(&x.0)) else { return groups };
        groups[a] |= groups.remove(b);
    }
}

/// Moves one group at a time to where the traffic is least.
fn order(dag: &ExpressionDag, mut groups: Vec<Functions>) -> Vec<Functions> {
    let traffic = |groups: &[Functions]| {
        let mut progress = Progress::new(dag);
        groups[..groups.len() - 1].iter().for_each(|&group| _ = progress.peel(group));
        progress.final_bytes()
    };
    let mut trials = BUDGET / (dag.len() * groups.len());
    let mut least = traffic(&groups);
    for place in [groups.len() - 1, 0, groups.len() / 2] {
        for group in groups.clone() {
            let mut trial: Vec<Functions> = groups.iter().copied().filter(|&other| other != group).collect();
            trial.insert(place, group);
            if trial != groups && trials > 0 {
                trials -= 1;
                let bytes = traffic(&trial);
                if bytes < least {
                    (least, groups) = (bytes, trial);
                }
            }
        }
    }
    groups
}
