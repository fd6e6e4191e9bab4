//! Cuts a stage that is too large for one kernel into several, for the least traffic between them.
//!
//! `v = lap(a) * lap(b) + lap(c)` may become `t = lap(a) * lap(b)` and then `v = t + lap(c)`.
//!
//! What limits a kernel is the grids that it reads at neighbours: each needs registers, shared memory
//! or cache. So each piece takes some of those grids and does all that needs their neighbours. What
//! later pieces need of that is stored for each cell, at the narrowest place, which is a minimum cut;
//! all else is computed again. No operation changes, so no bit does.

mod dag;
mod grouping;
mod nests;
mod peel;
#[cfg(test)]
mod tests;

pub(crate) use grouping::cuts;

use super::plan::{Cut, entry};
use dag::ExpressionDag;
use peel::Progress;
use stencil_ir::Call;
use stencil_ir::{Element, Frozen, Graph, Layout, Node, Read, Stage, StageKind, Subscript, Update, Version};

/// `graph` with each stage cut as `cuts` says, and `call` with the layouts of the grids which that adds.
pub(crate) fn cut(graph: &Frozen, call: &Call, cuts: &[Cut]) -> (Frozen, Call) {
    let (layouts, mut call) = (&call.layouts, call.clone());
    let mut cut_graph = Graph { stages: Vec::new(), ..Graph::clone(graph) };
    let mut last_number = graph.last_version();
    for (position, stage) in graph.stages.iter().enumerate() {
        let stays_whole = graph.is_scalar(stage) || graph.follows_stop(position);
        match entry(cuts, position).filter(|cut| **cut != Cut::default() && !stays_whole && can_cut(stage, layouts)) {
            Some(&Cut { stored: Some(byte), .. }) => {
                last_number += 1;
                nests::cut(&mut cut_graph, &mut call.layouts, stage.clone(), byte, last_number);
            }
            Some(cut) => {
                let left = stage.updates().iter().copied().enumerate().collect();
                let cutter = Cutter { graph: &mut cut_graph, stage, last_number: &mut last_number, left };
                cutter.cut(&ExpressionDag::new(graph, stage), cut);
            }
            None => cut_graph.stages.push(stage.clone()),
        }
    }
    (Frozen::new(cut_graph), call)
}

/// Values that cross a cut take the shape of the stage's outputs, or are read from those. No layer can be.
fn can_cut(stage: &Stage, layouts: &[Layout]) -> bool {
    let shape = |update: &Update| layouts[update.version.grid.0].shape();
    let is_like = |first: &Update| stage.updates().iter().all(|update| shape(update) == shape(first));
    stage.updates().first().is_some_and(|first| first.layer.is_none() && is_like(first))
}

/// Appends the pieces of one stage to a graph.
struct Cutter<'a> {
    graph: &'a mut Graph,
    stage: &'a Stage,
    last_number: &'a mut usize,
    /// The updates that no piece has made yet, with their places among the stage's values.
    left: Vec<(usize, Update)>,
}

impl Cutter<'_> {
    fn cut(mut self, dag: &ExpressionDag, cut: &Cut) {
        let mut progress = Progress::new(dag);
        // For each element of the expression DAG, the version that an earlier piece has left it in.
        let mut homes: Vec<Option<Version>> = vec![None; dag.len()];
        let groups = dag.groups(&cut.pieces);
        for &functions in groups.split_last().map_or(&[][..], |(_, earlier)| earlier) {
            let values = self.rebuild(dag, &homes, &progress);
            let mut updates = Vec::new();
            for element in progress.peel(functions) {
                let value = values[element].expect("what is stored was needed");
                let outputs = self.left.extract_if(.., |(position, _)| dag.roots[*position] == Some(element));
                let made = updates.len();
                updates.extend(outputs.map(|(_, update)| Update { value, ..update }));
                if updates.len() == made {
                    updates.push(self.workspace(value));
                }
                homes[element] = Some(updates[made].version);
            }
            self.push(updates);
        }

        let values = self.rebuild(dag, &homes, &progress);
        let mut last = self.stage.clone();
        for (value, root) in last.values_mut().into_iter().zip(&dag.roots) {
            root.and_then(|root| values[root]).inspect(|new| *value = *new);
        }
        let updates: Vec<Update> = self.left.iter().map(|&(position, _)| last.updates()[position]).collect();
        let most = cut.outputs.map_or(usize::MAX, |outputs| outputs.max(1) as usize);
        let mut kernels: Vec<Vec<Update>> = updates.chunks(most).map(<[Update]>::to_vec).collect();
        last.forall_mut().expect("it has updates").updates = kernels.pop().unwrap_or_default();
        kernels.into_iter().for_each(|updates| self.push(updates));
        if last.changes().next().is_some() {
            self.graph.stages.push(last);
        }
    }

    fn push(&mut self, updates: Vec<Update>) {
        if !updates.is_empty() {
            let kind = StageKind::assigning(updates, self.stage.is_edge());
            self.graph.stages.push(Stage { kind, ..self.stage.clone() });
        }
    }

    fn workspace(&mut self, value: Element) -> Update {
        let ty = self.graph.nodes.ty(value.node);
        let mut grids = self.stage.updates().iter().map(|update| update.version.grid);
        let grid = grids.find(|grid| self.graph.grids[grid.0].ty == ty).expect("only the outputs' types are stored");
        *self.last_number += 1;
        let version = Version { grid, number: *self.last_number };
        Update::intermediate(version, value)
    }

    /// Each element that is still needed, in terms of what earlier pieces have stored.
    fn rebuild(&mut self, dag: &ExpressionDag, homes: &[Option<Version>], progress: &Progress) -> Vec<Option<Element>> {
        let nodes = &mut self.graph.nodes;
        let mut values: Vec<Option<Element>> = vec![None; dag.len()];
        for (position, _) in progress.needed().into_iter().enumerate().filter(|(_, is_needed)| *is_needed) {
            let element = dag.elements[position];
            values[position] = Some(match (homes[position], &nodes[element.node]) {
                (Some(version), _) => {
                    let subscripts = Subscript::aligned(self.stage.rank()).collect();
                    nodes.read(Read { version, grid: version.grid, subscripts }, nodes.ty(element.node))
                }
                (None, Node::Apply(..) | Node::Gather(..)) => {
                    let built = |old: Element| dag.position(old).and_then(|operand| values[operand]).unwrap_or(old);
                    let operands: Vec<Element> = nodes.operands(element).into_iter().map(built).collect();
                    nodes.rebuild(element.node, &operands)
                }
                (None, _) => element,
            });
        }
        values
    }
}
