//! Gives what a stage computes at a cell its global meaning. Only integer operations and choices are added, so no
//! rounding changes.

use super::{Editor, Relocatable, Setting};
use std::collections::HashSet;
use stencil_ir::{Assurance, Element, Footprint, Gather, Graph, Node, Op, Scatter, StageKind, Value};

/// The stages that reduce, and that may have to update more cells than they count: because a later stage of the step
/// reads beside its own cell, or because several ranks hold each cell of a grid with fewer axes.
pub(super) fn stages_to_mask(graph: &Graph) -> Vec<bool> {
    let mut needed_beside = HashSet::new();
    let mut masked = vec![false; graph.stages.len()];
    for (stage, masked) in graph.stages.iter().zip(&mut masked).rev() {
        let is_wide = stage.changes().any(|(version, _)| needed_beside.contains(&version));
        let is_thin = graph.grids.iter().any(|grid| grid.rank() > stage.rank());
        *masked = (is_wide || is_thin) && !stage.reductions().is_empty() && !stage.updates().is_empty();
        for (read, reach) in graph.nodes.reads(stage.values()) {
            if is_wide || !read.is_own_cell(stage.rank(), reach) {
                needed_beside.insert(read.version);
            }
        }
        needed_beside.extend(graph.nodes.gathers(stage.values()).map(|(gather, _)| gather.version));
        needed_beside.extend(stage.changes().filter(|_| is_wide).map(|(_, previous)| previous));
    }
    masked
}

impl Relocatable {
    pub(super) fn relocate_values(&mut self, position: usize) {
        let (mut stage, tracks, is_masked) =
            (self.graph.stages[position].clone(), self.tracks.clone(), self.masked[position]);
        let point = Footprint::of(&self.graph, &stage).only_point(&stage);
        let Editor { nodes, first, settings } = self.editor();

        stage.substitute(nodes, |nodes, leaf| {
            let mut editor = Editor { nodes, first, settings };
            match editor.nodes[leaf].clone() {
                Node::Index(axis) => Some(editor.global(tracks.of_stage[position][axis], leaf.into())),
                Node::Gather(gather, subscripts) => {
                    let axes = subscripts.iter().zip(&tracks.of_grid[gather.grid.0]);
                    let local: Vec<Element> = axes.map(|(&index, &track)| editor.local(track, index)).collect();
                    // Engines keep every gather inside its grid, and a window leaves no subscript affine.
                    Some(nodes.gather(Gather { assurance: Assurance::Derived, ..gather }, &local, nodes.ty(leaf)))
                }
                _ => None,
            }
        });

        let mut editor = Editor { nodes, first, settings };
        if let StageKind::Scatter(scatter) = &mut stage.kind {
            editor.keep_in_window(&tracks.of_grid[scatter.version.grid.0], scatter);
        } else if let Some(point) = point.filter(|_| stage.sweep().is_none()) {
            // At the points of other parts the stage changes nothing.
            let is_own = editor.is_in_box(&point, |axis, end| Setting::Sampled { stage: position, axis, end });
            stage.mask_terms(editor.nodes, is_own);
            stage.mask_updates(editor.nodes, is_own);
        }
        if is_masked {
            let indices: Vec<Element> = (0..stage.rank()).map(|axis| editor.nodes.index(axis)).collect();
            let counts = editor.is_in_box(&indices, |axis, end| Setting::Counted { stage: position, axis, end });
            stage.mask_terms(editor.nodes, counts);
        }
        self.graph.stages[position] = stage;
    }
}

impl Editor<'_> {
    fn is_in_box(&mut self, numbers: &[Element], bound: impl Fn(usize, usize) -> Setting) -> Element {
        let tests = numbers.iter().enumerate().map(|(axis, &number)| {
            let bounds = [0, 1].map(|end| self.setting(bound(axis, end)));
            self.within(number, bounds)
        });
        let tests = tests.collect();
        self.all(tests).expect("a box has an axis")
    }

    /// Drops the additions to cells outside the window. Engines trust the others to be inside.
    fn keep_in_window(&mut self, tracks: &[usize], scatter: &mut Scatter) {
        for addition in &mut scatter.additions {
            let mut tests = vec![addition.when];
            for (index, &track) in addition.cell.iter_mut().zip(tracks) {
                let local = self.local(track, *index);
                let bounds = [self.nodes.constant(Value::I64(0)), self.setting(Setting::Length { track })];
                let back = self.global(track, local);
                tests.extend([self.within(local, bounds), self.apply(Op::Eq, [back, *index])]);
                *index = local;
            }
            addition.when = self.all(tests).expect("there is a test");
        }
    }
}
