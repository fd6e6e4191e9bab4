use super::{Homes, Pipeline, Step, Timing, Work};
use crate::fixtures::{distinct, filter, mirrored, star, update};
use crate::gpu::lower::stream::Demand;
use crate::gpu::schedule::plan::Stream;
use crate::gpu::schedule::tile::Tile;
use crate::transform::reuse::freeze;
use stencil_ir::{Graph, Offset, Op, Type};

type Weights = fn(Offset) -> Option<usize>;

fn pipeline(rank: usize, radius: i32, weights: Weights, depth: usize) -> Pipeline {
    let graph = freeze(&filter(Type::F64, rank, radius, weights)).unrolled(depth);
    Pipeline::new((&graph, &[]), 0..depth, &graph.results, graph.results[0].grid, Some(0))
}

#[test]
fn a_time_level_holds_two_values_for_each_row_of_reach_border_included() {
    for weights in [star as Weights, distinct, mirrored] {
        for (rank, radius, depth) in [(2, 1, 1), (2, 1, 6), (2, 3, 2), (3, 1, 3), (3, 2, 2)] {
            for timing in [Timing::Prompt, Timing::Deferred] {
                let pipeline = pipeline(rank, radius, weights, depth).timed_for_exchange(timing);
                let held: i32 = pipeline.holds(|step| &step.operands).iter().sum();
                assert_eq!(held, 2 * radius * depth as i32, "rank {rank}, radius {radius}, {timing:?}");
                assert_eq!(pipeline.halo_around(None), [radius * depth as i32; 2]);
            }
        }
    }
}

#[test]
fn a_marching_star_holds_no_more_than_its_column() {
    let pipeline = pipeline(3, 4, star, 1).timed_for_reloading();
    assert_eq!(pipeline.holds(Step::interior_operands).iter().sum::<i32>(), 8);
}

/// The sum of a flux at the six neighbours.
fn fluxes() -> Graph {
    update(Type::F32, 3, 2, |cell| {
        let u = cell.at(&[0, 0, 0]);
        let square = cell.apply(Op::Mul, &[u, u]);
        let flux = cell.apply(Op::Sqrt, &[square]);
        let around =
            (0..3).flat_map(|axis| [(axis, -1), (axis, 1)]).map(|(axis, d)| cell.shifted(flux, axis, d)).collect();
        cell.fold(Op::Add, around)
    })
}

/// The square roots of a thread on one iteration.
fn roots_taken(written: &Graph, homes: Homes) -> f64 {
    let graph = freeze(written);
    let pipeline = Pipeline::new((&graph, &[]), 0..1, &graph.results, graph.results[0].grid, Some(0))
        .with_homes(homes)
        .timed_for_exchange(Timing::Prompt);
    let timing = Timing::Prompt;
    let plan = Stream {
        walk: Some(0),
        cells: 1,
        rows: 1,
        warps: 8,
        resident: 1,
        ahead: 2,
        unroll: 1,
        chunk: 8,
        timing,
        homes,
    };
    let computed = Demand::of(&pipeline, Tile::new(&pipeline, plan), None).computed.into_iter().zip(&pipeline.steps);
    computed.filter(|(_, step)| step.work == Work::Apply(Op::Sqrt)).map(|(count, _)| count).sum()
}

#[test]
fn each_home_spares_the_computations_of_its_direction() {
    let fluxes_computed = |written: &Graph, [queue, shuffle, shared]: [u32; 3]| {
        roots_taken(written, Homes { queue, shuffle, shared, ring: 0 })
    };
    let choices = [[0, 0, 0], [1, 1, 1], [0, 2, 0], [0, 0, 2], [2, 0, 0], [2, 2, 2]];
    let with_reuse = choices.map(|homes| fluxes_computed(&fluxes(), homes));
    assert_eq!(with_reuse, [1.0, 1.0, 3.0, 3.0, 3.0, 6.0]);
    assert_eq!(fluxes_computed(&Graph { is_reuse_off: true, ..fluxes() }, [0; 3]), 6.0);
}

#[test]
fn the_first_time_level_takes_its_neighbours_from_where_they_arrive() {
    let (timing, homes) = (Timing::Prompt, Homes::USUAL);
    let plan = Stream {
        walk: Some(0),
        cells: 2,
        rows: 3,
        warps: 8,
        resident: 1,
        ahead: 2,
        unroll: 1,
        chunk: 8,
        timing,
        homes,
    };
    let found = [1, 2].map(|depth| {
        let pipeline = pipeline(3, 1, mirrored, depth).timed_for_exchange(timing);
        let demand = Demand::of(&pipeline, Tile::new(&pipeline, plan), None);
        (demand.barriers, demand.halo_bytes > 0)
    });
    assert_eq!(found, [(1.0, false), (2.0, true)]);
}

#[test]
fn doubled_windows_need_no_wider_halo_than_they_reach() {
    for (rank, radius) in [(1, 20), (2, 5), (2, 9), (3, 4)] {
        let pipeline = pipeline(rank, radius, |_| Some(0), 2).timed_for_exchange(Timing::Prompt);
        assert_eq!(pipeline.halo_around(None), [2 * radius; 2]);
        assert_eq!(pipeline.halo_of_rows(), [if rank > 2 { 2 * radius } else { 0 }; 2]);
    }
}
