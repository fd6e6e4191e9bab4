//! Takes the checks that are the same in every step out of a time loop, where they would keep steps from being fused.
//!
//! ```text
//! for _ in 0..n {                              forall i in k { check that k is inside table }
//!     forall i in u { u += table[k]; }    ->   for _ in 0..n { forall i in u { u += table[k]; } }
//! }
//! ```
//!
//! The checks that stay get their step into their codes, so that the flag tells of the earliest failure.

use stencil_ir::script::{Run, Script, Segment, Statement};
use stencil_ir::{Graph, GridId, Op, Reduction, Stage, Version};

pub(crate) fn checks(mut script: Script<Graph>) -> Script<Graph> {
    let mut body = std::mem::take(&mut script.body);
    in_block(&mut script, &mut body);
    Script { body, ..script }
}

fn in_block(script: &mut Script<Graph>, block: &mut Vec<Statement>) {
    for mut statement in std::mem::take(block) {
        statement.blocks_mut().into_iter().for_each(|inner| in_block(script, inner));
        if let Statement::Run(run @ Run { repeats: true, .. }) = &mut statement {
            block.extend(before(script, run).map(Statement::Run));
        }
        block.push(statement);
    }
}

/// The run of the checks that it takes out of a time loop.
fn before(script: &mut Script<Graph>, run: &mut Run) -> Option<Run> {
    let (step, [first, end]) = (&mut script.segments[run.segment], run.steps);
    step.graph.flag?;
    let steady = take_steady_checks(&mut step.graph);
    step.graph.count_steps_in_codes(run.hosts.len());
    run.hosts.push(first);
    let steady = Segment { graph: steady?, scratch: step.scratch.clone(), obstacle: None };
    let second = script.nodes.with_constant(Op::Add, first.into(), 1);
    let steps = [first, script.nodes.apply(Op::Min, &[second, end.into()]).node];
    Some(Run { steps, repeats: true, ..script.once(steady, run.grids.clone(), run.hosts.clone()) })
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
