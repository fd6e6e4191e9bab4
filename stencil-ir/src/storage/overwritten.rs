//! The grids whose old cells a graph does not need.
//!
//! `forall i in v { v = u[i - 1]; }` assigns to all of `v` and reads none of it, so a new `v` need not be cleared.

use crate::call::{Call, Uniforms};
use crate::graph::{Graph, GridId, Version};
use std::collections::BTreeSet;

/// The grids that a graph assigns to before it reads them, each with the position of the stage that does so; and with
/// none, the scratch grids that it has no use for.
#[derive(Clone, Debug)]
pub struct Overwritten(Vec<(GridId, Option<usize>)>);

impl Overwritten {
    /// Those of a `frozen` graph that the graph as `written` does not read either.
    pub fn new(written: &Graph, frozen: &Graph) -> Overwritten {
        let needed = |graph: &Graph| {
            let read = graph.nodes.versions(graph.stages.iter().flat_map(|stage| stage.values()));
            Vec::from_iter(read.chain(graph.results.iter().copied()))
        };
        let needed = BTreeSet::from_iter([needed(written), needed(frozen)].concat());
        let used =
            BTreeSet::from_iter(frozen.stages.iter().flat_map(|it| it.versions_read(&frozen.nodes)).map(|it| it.grid));
        let assigner = |grid: GridId| {
            if frozen.grids[grid.0].is_scratch && !used.contains(&grid) {
                return Some((grid, None));
            }
            let old = Some(Version::initial(grid)).filter(|old| !needed.contains(old) && frozen.stop.is_none())?;
            let changes =
                frozen.stages.iter().enumerate().flat_map(|(at, it)| it.changes().map(move |change| (at, change)));
            let mut successors = changes.filter(|(_, (_, previous))| *previous == old);
            let (Some((stage, _)), None) = (successors.next(), successors.next()) else { return None };
            frozen.stages[stage].updates().iter().any(|update| update.previous == old).then_some((grid, Some(stage)))
        };
        Overwritten((0..frozen.grids.len()).map(GridId).filter_map(assigner).collect())
    }

    /// Those among them that are `wanted`, and of which the first step of `call` assigns to every cell.
    pub fn wholly(&self, frozen: &Graph, call: &Call, wanted: impl Fn(GridId) -> bool) -> Vec<GridId> {
        let uniforms = std::cell::LazyCell::new(|| Uniforms::new(frozen, call));
        let is_whole = |&&(grid, stage): &&(GridId, Option<usize>)| {
            wanted(grid) && stage.is_none_or(|at| uniforms.region(&frozen.stages[at]) == call.layouts[grid.0].cells())
        };
        self.0.iter().filter(is_whole).map(|&(grid, _)| grid).collect()
    }
}
