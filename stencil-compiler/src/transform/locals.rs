//! Spares the stores to a program's own grids, where nothing reads them.
//!
//! ```text
//! let mut flux = Grid::zeros(..)?;
//! forall i in u { flux = a * u;  u -= flux; }      ->      forall i in u { u -= a * u; }
//! ```
//!
//! One that is read at neighbours becomes a scratch grid, which is not stored if a kernel holds all its readers.

use super::chain::Rounded;
use stencil_ir::script::{Place, Run, Script, Statement};
use stencil_ir::{Frozen, Graph, GridId, Stage, Version};

pub(crate) fn unstored(mut script: Script<Rounded>) -> Script<Rounded> {
    let (all, looped) = (Statement::all(&script.body), in_loops(&script.body));
    let has_rust = all.iter().any(|statement| matches!(statement, Statement::Host(_)));
    for &local in &script.locals {
        let places = runs(all.iter().copied()).flat_map(|run| run.grids.iter().enumerate().map(move |it| (run, it)));
        let [(run, (grid, _))] = Vec::from_iter(places.filter(|(_, (_, place))| **place == Place::Lent(local)))[..]
        else {
            continue;
        };
        let (Rounded { written, frozen }, grid) = (&mut script.segments[run.segment].graph, GridId(grid));
        // A later run could read the cells that this one leaves out, if its regions are others.
        let may_move = runs(looped.iter().copied()).any(|other| other.segment == run.segment)
            && (has_rust || !frozen.nodes.variables(frozen.stages.iter().flat_map(Stage::uniforms)).is_empty());
        let is_swapped =
            frozen.results.iter().enumerate().any(|(own, result)| (result.grid == grid) != (own == grid.0));
        if may_move || is_swapped {
            continue;
        }
        let mut graph = Graph::clone(frozen);
        drop_if_unread(&mut graph, grid);
        [written, &mut graph].into_iter().for_each(|graph| graph.grids[grid.0].is_scratch = true);
        *frozen = Frozen::new(graph);
    }
    script
}

fn runs<'a>(statements: impl Iterator<Item = &'a Statement>) -> impl Iterator<Item = &'a Run> {
    statements.filter_map(|statement| if let Statement::Run(run) = statement { Some(run) } else { None })
}

fn in_loops(block: &[Statement]) -> Vec<&Statement> {
    let loops = Statement::all(block).into_iter().filter(|it| matches!(it, Statement::For(_) | Statement::Loop(_)));
    loops.flat_map(Statement::blocks).flat_map(Statement::all).collect()
}

/// Drops the assignments to `grid`, if nothing else concerns its cells.
fn drop_if_unread(graph: &mut Graph, grid: GridId) {
    let mut rest = graph.stages.clone();
    for forall in rest.iter_mut().filter_map(Stage::forall_mut) {
        forall.updates.retain(|update| update.version.grid != grid);
    }
    rest.retain(|stage| stage.changes().next().is_some());
    if rest.iter().flat_map(|stage| stage.versions_read(&graph.nodes)).all(|version| version.grid != grid) {
        (graph.stages, graph.results[grid.0]) = (rest, Version::initial(grid));
    }
}
