use super::*;
use crate::fixtures::{distinct, filter, mirrored, star, update};
use crate::transform::reuse::freeze;
use stencil_ir::graph::Graph;
use stencil_ir::number::{Op, Type};

fn recipe(graph: &Graph) -> Recipe {
    let frozen = freeze(graph);
    rows(&frozen, &frozen.stages[0], false).0
}

fn bundles(recipe: &Recipe) -> Vec<Option<Bundle>> {
    recipe.layers.iter().flat_map(|layer| &layer.parts).map(|part| part.bundle).collect()
}

#[test]
fn small_stencils_share_in_registers_and_store_nothing() {
    for (rank, radius, weights, rows) in [(2, 1, star as fn(_) -> _, 4), (2, 2, mirrored, 8), (3, 1, mirrored, 4)] {
        let recipe = recipe(&filter(Type::F64, rank, radius, weights));
        assert_eq!(bundles(&recipe), [Some(Bundle { axis: 0, rows })], "rank {rank}, radius {radius}");
    }
}

#[test]
fn a_dear_shared_value_is_stored_and_a_cheap_one_is_not() {
    let difference_of = |op: Op| {
        recipe(&update(Type::F64, 1, 2, |cell| {
            let neighbours = [cell.at(&[0]), cell.at(&[1]), cell.at(&[-1])];
            let flux = cell.fold(op, neighbours[..if op == Op::Div { 3 } else { 2 }].to_vec());
            let behind = cell.shifted(flux, 0, -1);
            cell.apply(Op::Copysign, &[flux, behind])
        }))
    };
    assert_eq!(difference_of(Op::Mul).shared_values(), 0);
    let dear = difference_of(Op::Div);
    assert_eq!(dear.shared_values(), 1);
    assert_eq!(dear.layers[0].rim.high[0] - dear.layers[0].rim.low[0], 1);
}

#[test]
fn a_wide_symmetric_filter_stores_its_planes() {
    let [shared, unshared] = [mirrored, distinct].map(|weights| recipe(&filter(Type::F32, 2, 4, weights)));
    assert!(shared.shared_values() > 0 && unshared.shared_values() == 0);
    assert!(shared.cost < 0.7 * unshared.cost, "{} and {}", shared.cost, unshared.cost);
}

#[test]
fn a_long_formula_takes_several_loops_that_share_rooms() {
    let recipe = recipe(&filter(Type::F32, 3, 4, distinct));
    let carried = recipe.places.iter().filter(|place| matches!(place, Place::Carried { .. })).count();
    assert!(recipe.layers[0].parts.len() >= 6 && recipe.layers[0].rooms < carried, "{:?}", recipe.layers);
}

#[test]
fn only_a_read_of_the_cell_itself_is_revised_in_place() {
    let squared = |shift: i32| {
        recipe(&update(Type::F32, 1, 1, |cell| {
            let factors = [cell.at(&[0]), cell.at(&[shift])];
            cell.apply(Op::Mul, &factors)
        }))
    };
    assert!(squared(0).revises == [true] && squared(0).windows().count() == 0);
    assert!(squared(1).revises == [false] && squared(1).windows().count() == 1);
}
