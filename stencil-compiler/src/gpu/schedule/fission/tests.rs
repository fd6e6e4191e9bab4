use super::grouping::pieces;
use super::*;
use crate::gpu::Search;
use crate::gpu::fixtures::{Formula, gpu, star};
use crate::gpu::schedule::TimeTile;
use crate::gpu::schedule::plan::{Mapping, Plain, Plan};
use stencil_ir::{Call, Op, Storage, Uniforms};

/// The grids that each kernel reads and writes.
fn traffic(graph: &Frozen, call: &Call, cut: Cut) -> Vec<[usize; 2]> {
    let (graph, _) = super::cut(graph, call, &[cut]);
    graph.stages.iter().map(|stage| [graph.nodes.versions(stage.values()).count(), stage.updates().len()]).collect()
}

#[test]
fn a_piece_hands_on_its_fewest_values() {
    // Two derivatives of the first grid fan out into six products; the second grid scales them all.
    let mut formula = Formula::new(2);
    let [a, b] = [[0, 0, 1], [0, 1, 0]].map(|radii| formula.stencil(0, star(radii)));
    let scale = formula.stencil(1, star([1, 1, 1]));
    let fan = [Op::Add, Op::Sub, Op::Mul, Op::Div, Op::Min, Op::Max].map(|op| formula.apply(op, &[a, b]));
    let outputs = fan.map(|value| formula.apply(Op::Div, &[value, scale]));
    let (graph, call) = formula.finish(&outputs);

    let cut = |pieces: [u8; 2]| traffic(&graph, &call, Cut { pieces: pieces.into(), outputs: None, stored: None });
    assert_eq!(cut([0, 1]), [[1, 2], [3, 6]]);
    assert_eq!(cut([1, 0]), [[1, 1], [2, 6]]);
    assert_eq!(pieces(&ExpressionDag::new(&graph, &graph.stages[0]), 1), [1, 0]);
}

#[test]
fn what_needs_no_neighbour_is_computed_again() {
    let mut formula = Formula::new(3);
    let own = formula.at(2, [0; 3]);
    let root = formula.apply(Op::Sqrt, &[own]);
    let outputs = [0, 1].map(|input| {
        let derivative = formula.stencil(input, star([1, 1, 1]));
        formula.apply(Op::Div, &[derivative, root])
    });
    let (graph, call) = formula.finish(&outputs);
    assert_eq!(traffic(&graph, &call, Cut { pieces: vec![0, 1], outputs: None, stored: None }), [[2, 1], [2, 1]]);
    assert_eq!(traffic(&graph, &call, Cut { pieces: Vec::new(), outputs: Some(1), stored: None }), [[2, 1], [2, 1]]);
}

/// Each output combines wide stencils of `each` grids, which lie `apart` among the inputs.
fn systems(count: usize, each: usize) -> (Frozen, Call) {
    let mut formula = Formula::new(count * each);
    let system = |first: usize| {
        let parts: Vec<Element> = (0..each).map(|n| formula.stencil(first + n * count, star([4, 4, 4]))).collect();
        parts.into_iter().reduce(|all, part| formula.apply(Op::Max, &[all, part])).expect("a system has a grid")
    };
    let outputs: Vec<Element> = (0..count).map(system).collect();
    formula.finish(&outputs)
}

#[test]
fn grids_that_meet_share_a_piece() {
    let (graph, call) = systems(3, 4);
    let pieces = pieces(&ExpressionDag::new(&graph, &graph.stages[0]), 4);
    assert_eq!(traffic(&graph, &call, Cut { pieces, outputs: None, stored: None }), [[4, 1]; 3]);
}

#[test]
fn the_model_cuts_a_stage_only_if_it_is_too_large() {
    let best = |(graph, call): (Frozen, Call)| {
        let time_tile = |plan: &Plan| TimeTile::new(&graph, &call, plan).unwrap();
        let bytes = |time_tile: &TimeTile| {
            let storage = Storage::assign(&time_tile.graph, &time_tile.traffic(&call), &call, &mut Vec::new());
            time_tile
                .bytes_moved(&call, &Uniforms::new(&time_tile.graph, &call), (&storage, &Default::default()))
                .into_iter()
                .sum::<u64>()
        };
        let best = time_tile(&Search::new(&graph, &call, &gpu(), 1).best().unwrap().0);
        assert_eq!(bytes(&best), bytes(&time_tile(&Plan::uniform(1, Mapping::Plain(Plain::USUAL)))));
        best.passes.len()
    };
    assert_eq!(best(systems(1, 2)), 1);
    assert!(best(systems(6, 4)) > 1);
}
