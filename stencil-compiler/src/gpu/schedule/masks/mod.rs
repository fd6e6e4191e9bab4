//! Merges the stages on slabs of a grid, such as absorbing layers, into the large stage before them.
//!
//! ```text
//! forall i in u { u = f(v); }                     forall i in u {
//! forall i in 0..w {                        ->        let (new, inside) = (f(v), x <= i && i < x + w);
//!     memory = g(memory, v[i + x]);                   if inside { memory[i - x] = g(memory[i - x], v); }
//!     u[i + x] += memory;                             u = if inside { new + memory[i - x] } else { new };
//! }                                               }
//! ```
//!
//! A slab then costs no pass and no traffic but its own, across the contiguous axis too. A grid that only such slabs
//! use is loaded and stored under their masks, in place, through *windows*. Nothing here depends on the host's numbers.

mod group;
mod linear;
mod values;

use super::tiling::Tiling;
use group::Group;
use std::collections::{BTreeMap, BTreeSet};
use stencil_ir::{Call, Frozen, Graph, GridId, NodeId, Stage, Uniforms, Version};

/// The least that a stage covers of its grid to take in others. They then visit all of that.
const LARGE_PERCENT: f64 = 25.0;

/// `graph` with its slabs of under so many `percent` of a grid merged, if any can be; and `call` with a layout for each
/// window.
pub(crate) fn with_masks(graph: &Frozen, call: &Call, percent: u8) -> Option<(Frozen, Call)> {
    let tiling = (percent > 0 && graph.stages.len() > 1).then(|| Tiling::new(graph, call))?;
    // The grids that can have no windows.
    let mut barred = BTreeSet::new();
    loop {
        let mut merger = Merger {
            graph: Graph { stages: Vec::new(), ..Graph::clone(graph) },
            call: call.clone(),
            windows: BTreeMap::new(),
        };
        merger.merge(&tiling, percent, &barred);
        let misused = Vec::from_iter(merger.windows.keys().copied().filter(|&grid| !merger.has_only_windows(grid)));
        if misused.is_empty() {
            let Merger { mut graph, call, windows } = merger;
            windows.into_keys().for_each(|grid| graph.results[grid.0] = Version::initial(grid));
            return (graph.stages.len() < tiling.graph.stages.len()).then(|| (Frozen::new(graph), call));
        }
        barred.extend(misused);
    }
}

struct Merger {
    graph: Graph,
    call: Call,
    windows: BTreeMap<GridId, Vec<Windows>>,
}

/// Those of one grid in one stage.
struct Windows {
    stage: usize,
    /// What the grid would have held after them.
    last: Version,
    loads: BTreeSet<NodeId>,
}

impl Merger {
    fn merge(&mut self, tiling: &Tiling, percent: u8, barred: &BTreeSet<GridId>) {
        let (written, layouts, uniforms) =
            (tiling.graph, &tiling.call.layouts, Uniforms::new(tiling.graph, tiling.call));
        let only_assigns = |stage: &Stage| {
            let shapes =
                BTreeSet::from_iter(stage.updates().iter().map(|update| layouts[update.version.grid.0].shape()));
            shapes.len() == 1
                && stage.reductions().is_empty()
                && !(stage.is_edge() || written.is_scalar(stage))
                && stage.updates().iter().all(|update| !update.is_intermediate())
        };
        let mut position = 0;
        while let Some(first) = written.stages.get(position) {
            let leads = only_assigns(first) && tiling.suits(position) && !written.follows_stop(position);
            let cells = leads.then(|| layouts[tiling.grid(position).0].cell_count());
            let share = |stage: &Stage| Some(100.0 * uniforms.region(stage).count() as f64 / cells? as f64);
            let is_slab = |stage: &Stage| share(stage).is_some_and(|share| share < percent.into());
            let has_slabs =
                share(first) >= Some(LARGE_PERCENT) && written.stages.get(position + 1).is_some_and(is_slab);
            let mut group = has_slabs.then(|| Group::of(&mut self.graph, layouts, first)).flatten();
            let mut end = position + 1;
            while let Some(known) = &group
                && let Some(stage) = written.stages.get(end).filter(|&stage| only_assigns(stage) && is_slab(stage))
                && let Some(larger) = known.with(&mut self.graph, (stage, written.stages.get(end + 1)), barred)
            {
                (group, end) = (Some(larger), end + 1);
            }
            match group.filter(|_| end > position + 1) {
                Some(group) => {
                    let later = written.stages[end..].iter().flat_map(|stage| stage.versions_read(&written.nodes));
                    self.add(group, &later.chain(written.results.iter().copied()).collect());
                }
                None => self.graph.stages.push(first.clone()),
            }
            position = end;
        }
    }

    /// Appends the stage of `group`, which makes those of its versions that are `needed`.
    fn add(&mut self, group: Group, needed: &BTreeSet<Version>) {
        for (grid, last, loads) in group.windowed_grids() {
            self.windows.entry(grid).or_default().push(Windows { stage: self.graph.stages.len(), last, loads });
        }
        let stage = group.stage((&mut self.graph, &mut self.call.layouts), needed);
        self.graph.stages.push(stage);
    }

    /// Whether the windows of one stage are all that the graph does with `grid`. Its versions can then be one buffer.
    fn has_only_windows(&self, grid: GridId) -> bool {
        let ([Windows { stage: own, last, loads }], nodes) = (&self.windows[&grid][..], &self.graph.nodes) else {
            return false;
        };
        let keeps_off = |(position, stage): (usize, &Stage)| {
            let is_other_read = |node: &NodeId| {
                nodes[*node].version().is_some_and(|version| version.grid == grid)
                    && !(position == *own && loads.contains(node))
            };
            stage.changes().all(|(version, previous)| version.grid != grid && previous.grid != grid)
                && !nodes.footprint(stage.values()).keys().any(is_other_read)
        };
        let results = self.graph.results.iter().enumerate();
        results.filter(|(_, result)| result.grid == grid).eq([(grid.0, last)])
            && self.graph.stages.iter().enumerate().all(keeps_off)
    }
}
