use super::{Flow, Step, Timing};
use crate::fixtures::{distinct, filter, mirrored, star};
use crate::graph::Offset;
use crate::number::Type;
use crate::reuse::freeze;

type Weights = fn(Offset) -> Option<usize>;

fn flow(rank: usize, radius: i32, weights: Weights, depth: usize) -> Flow {
    let graph = freeze(&filter(Type::F64, rank, radius, weights)).unrolled(depth);
    Flow::new(&graph, 0..depth, &graph.results)
}

#[test]
fn a_time_level_holds_two_values_for_each_row_of_reach_border_included() {
    for weights in [star as Weights, distinct, mirrored] {
        for (rank, radius, depth) in [(2, 1, 1), (2, 1, 6), (2, 3, 2), (3, 1, 3), (3, 2, 2)] {
            for timing in [Timing::Prompt, Timing::Deferred] {
                let flow = flow(rank, radius, weights, depth).timed_for_exchange(timing);
                let held: i32 = flow.holds(|step| &step.operands).iter().sum();
                assert_eq!(held, 2 * radius * depth as i32, "rank {rank}, radius {radius}, {timing:?}");
                assert_eq!(flow.rim(|shift| shift.x), [radius * depth as i32; 2]);
            }
        }
    }
}

#[test]
fn a_marching_star_holds_no_more_than_its_column() {
    let flow = flow(3, 4, star, 1).timed_for_reloading();
    assert_eq!(flow.holds(Step::core_operands).iter().sum::<i32>(), 8);
}
