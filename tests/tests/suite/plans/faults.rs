//! The comparison notices faults that are planted in the kernels.

use super::compare;
use stencil_runtime::testing::emulator;
use stencil_runtime::testing::kernel::{Dialect, Scope, Statement};
use stencil_tests::random::programs;

/// What goes wrong first when `plant` changes every block of every kernel.
fn noticed(dialect: Dialect, plant: fn(&mut Vec<Statement>)) -> String {
    fn visit(block: &mut Vec<Statement>, plant: fn(&mut Vec<Statement>)) {
        plant(block);
        block.iter_mut().flat_map(Statement::bodies_mut).for_each(|inner| visit(inner, plant));
    }
    let device =
        emulator(dialect, move |module| module.kernels.iter_mut().for_each(|kernel| visit(&mut kernel.body, plant)));
    compare(&device, programs().iter(), 6, 1).expect_err("the fault is noticed")
}

/// Drops the first statement of a block that is `wanted`.
fn drop_first(block: &mut Vec<Statement>, wanted: fn(&Statement) -> bool) {
    block.iter().position(wanted).map(|position| block.remove(position));
}

#[test]
fn a_dropped_barrier() {
    let of_block = noticed(Dialect::Cuda, |block| drop_first(block, |s| matches!(s, Statement::Barrier(Scope::Block))));
    assert!(of_block.contains("race"), "{of_block}");
    for dialect in [Dialect::Cuda, Dialect::OpenCl] {
        let of_warp = noticed(dialect, |block| drop_first(block, |s| matches!(s, Statement::Barrier(Scope::Warp))));
        assert!(of_warp.contains("race"), "{of_warp}");
    }
}

#[test]
fn a_fetch_that_is_not_awaited() {
    let problem = noticed(Dialect::Cuda, |block| {
        for statement in block {
            if let Statement::Await(unfinished) = statement {
                *unfinished += 1;
            }
        }
    });
    assert!(problem.contains("unfinished"), "{problem}");
}

#[test]
fn a_neighbour_from_the_wrong_lane() {
    let problem = noticed(Dialect::Cuda, |block| {
        if let Some(Statement::Shuffle(shifts)) = block.iter_mut().find(|s| matches!(s, Statement::Shuffle(_))) {
            shifts[0].distance += 1;
        }
    });
    assert!(problem.contains("the bits differ"), "{problem}");
}
