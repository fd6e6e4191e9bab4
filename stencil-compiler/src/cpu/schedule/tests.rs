use super::*;
use crate::fixtures::{distinct, filter, mirrored, star, update};
use crate::transform::reuse::freeze;
use stencil_ir::{Graph, Op, Type};

fn schedule(graph: &Graph) -> ForallSchedule {
    let frozen = freeze(graph);
    rows(&frozen, &frozen.stages[0], false).0
}

fn jams(schedule: &ForallSchedule) -> Vec<Option<UnrollAndJam>> {
    schedule.layers.iter().flat_map(|layer| &layer.parts).map(|part| part.jam).collect()
}

#[test]
fn small_stencils_share_in_registers_and_store_nothing() {
    for (rank, radius, weights, rows) in [(2, 1, star as fn(_) -> _, 4), (2, 2, mirrored, 8), (3, 1, mirrored, 4)] {
        let schedule = schedule(&filter(Type::F64, rank, radius, weights));
        assert_eq!(jams(&schedule), [Some(UnrollAndJam { axis: 0, rows })], "rank {rank}, radius {radius}");
    }
}

#[test]
fn a_dear_shared_value_is_stored_and_a_cheap_one_is_not() {
    let difference_of = |op: Op| {
        schedule(&update(Type::F64, 1, 2, |cell| {
            let neighbours = [cell.at(&[0]), cell.at(&[1]), cell.at(&[-1])];
            let flux = cell.fold(op, neighbours[..if op == Op::Div { 3 } else { 2 }].to_vec());
            let behind = cell.shifted(flux, 0, -1);
            cell.apply(Op::Copysign, &[flux, behind])
        }))
    };
    assert_eq!(difference_of(Op::Mul).shared_values(), 0);
    let dear = difference_of(Op::Div);
    assert_eq!(dear.shared_values(), 1);
    assert_eq!(dear.layers[0].halo.high[0] - dear.layers[0].halo.low[0], 1);
}

#[test]
fn a_wide_symmetric_filter_stores_its_planes() {
    let [shared, unshared] = [mirrored, distinct].map(|weights| schedule(&filter(Type::F32, 2, 4, weights)));
    assert!(shared.shared_values() > 0 && unshared.shared_values() == 0);
    assert!(shared.cost < 0.7 * unshared.cost, "{} and {}", shared.cost, unshared.cost);
}

#[test]
fn a_long_formula_takes_several_loops_that_share_workspaces() {
    let schedule = schedule(&filter(Type::F32, 3, 4, distinct));
    let carried = schedule.places.iter().filter(|place| matches!(place, Location::Carried { .. })).count();
    assert!(schedule.layers[0].parts.len() >= 6 && schedule.layers[0].workspaces < carried, "{:?}", schedule.layers);
}

#[test]
fn only_a_read_of_the_cell_itself_is_revised_in_place() {
    let squared = |shift: i32| {
        schedule(&update(Type::F32, 1, 1, |cell| {
            let factors = [cell.at(&[0]), cell.at(&[shift])];
            cell.apply(Op::Mul, &factors)
        }))
    };
    assert!(squared(0).revises == [true] && squared(0).views().count() == 0);
    assert!(squared(1).revises == [false] && squared(1).views().count() == 1);
}
