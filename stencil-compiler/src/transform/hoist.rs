//! Takes the checks that are the same in every step out of a time loop, where they would keep steps from being fused.
//!
//! ```text
//! for _ in 0..n {                              forall i in k { check that k is inside table }
//!     forall i in u { u += table[k]; }    ->   for _ in 0..n { forall i in u { u += table[k]; } }
//! }
//! ```
//!
//! The checks that stay get their step into their codes, so that the flag tells of the earliest failure.

use stencil_ir::{Graph, GridId, Program, Reduction, Stage, Version};

pub(crate) fn checks(program: Program<Graph>) -> Program<Graph> {
    program.rewrite(&|mut part| {
        let Program::For { body, first_step } = &mut part else { return part };
        let Program::Stages(step @ Graph { flag: Some(_), .. }) = &mut **body else { return part };
        let steady = take_steady_checks(step);
        step.count_steps_in_codes(*first_step.insert(step.host_count()));
        match steady {
            Some(steady) => Program::Sequence(vec![Program::Stages(steady), part]),
            None => part,
        }
    })
}

fn take_steady_checks(step: &mut Graph) -> Option<Graph> {
    let flag = step.flag?;
    let is_steady = |stage: &Stage| {
        stage.reductions().iter().any(|reduction| reduction.version.grid == flag)
            && !stage.region_moves(&step.nodes)
            && !stage.values().any(|value| step.nodes.uses_counter(value.node))
            && !step.nodes.versions(stage.values()).any(|version| step.grids[version.grid.0].written)
    };
    let (stages, rest): (Vec<Stage>, _) = step.stages.iter().cloned().partition(is_steady);
    let results = (0..step.grids.len()).map(|grid| Version::initial(GridId(grid))).collect();
    let mut steady = Graph { stages, results, ..step.clone() };
    steady.grids.iter_mut().for_each(|grid| grid.written = false);
    step.stages = rest;
    [&mut steady, step].into_iter().for_each(|graph| chain_checks(graph, flag));
    (!steady.stages.is_empty()).then_some(steady)
}

/// Makes each reduction to the flag go on from the one before.
fn chain_checks(graph: &mut Graph, flag: GridId) {
    let mut latest = Version::initial(flag);
    let reductions = graph.stages.iter_mut().filter_map(Stage::forall_mut).flat_map(|forall| &mut forall.reductions);
    for Reduction { version, previous, .. } in reductions.filter(|it| it.version.grid == flag) {
        *previous = std::mem::replace(&mut latest, *version);
    }
    (graph.results[flag.0], graph.grids[flag.0].written) = (latest, latest.number != 0);
}
