//! Moves regions, fixed subscripts and the targets of reductions into a window.

use super::{Editor, Relocatable, Setting};
use stencil_ir::{Accumulator, Element, GridId, Node, NodeId, Op, Span, Stage, StageKind, Subscript, Target, Value};

impl Relocatable {
    /// The graph for grids that hold only a window. Every node that a row function uses keeps its number.
    pub fn localised(mut self) -> Relocatable {
        // They are checked on the whole grids, in global indices.
        self.graph.requirements.clear();
        let (mut stages, tracks) = (std::mem::take(&mut self.graph.stages), self.tracks.clone());
        let mut editor = self.editor();
        for id in editor.nodes.ids() {
            match editor.nodes[id].clone() {
                Node::Extent(grid, axis) => {
                    let position = editor.position(Setting::Extent { grid, axis });
                    editor.nodes.replace(id, Node::Host(position));
                }
                Node::Read(mut read) => {
                    editor.move_positions(&tracks.of_grid[read.grid.0], &mut read.subscripts);
                    editor.nodes.replace(id, Node::Read(read));
                }
                _ => {}
            }
        }
        for (position, stage) in stages.iter_mut().enumerate() {
            editor.move_region(position, &tracks.of_stage[position], stage);
            for (number, reduction) in stage.forall_mut().into_iter().flat_map(|it| &mut it.reductions).enumerate() {
                if let Accumulator::Binned(_) = reduction.accumulator(editor.nodes) {
                    reduction.ledger = Some(editor.entry(position, number, reduction.version.grid).node);
                }
            }
            if let StageKind::Sweep(sweep) = &mut stage.kind {
                for swept in &mut sweep.grids {
                    for write in &mut swept.writes {
                        editor.move_positions(&tracks.of_grid[swept.version.grid.0], &mut write.subscripts);
                    }
                }
            }
        }
        self.graph.stages = stages;
        self
    }
}

impl Editor<'_> {
    fn move_positions(&mut self, tracks: &[usize], subscripts: &mut [Subscript]) {
        for (subscript, &track) in subscripts.iter_mut().zip(tracks) {
            if let Subscript::At(position) = subscript {
                *position = self.local(track, (*position).into()).node;
            }
        }
    }

    /// Where the ledger of `grid` has the entry of a reduction, at the counter's step.
    fn entry(&mut self, stage: usize, reduction: usize, grid: GridId) -> Element {
        let counter = self.nodes.counter();
        let steps = [
            (Op::Sub, Setting::FirstStep),
            (Op::Rem, Setting::Period),
            (Op::Mul, Setting::Page { grid }),
            (Op::Add, Setting::Entry { stage, reduction }),
        ];
        steps.into_iter().fold(counter, |number, (op, setting)| {
            let other = self.setting(setting);
            self.apply(op, [number, other])
        })
    }

    fn clamp(&mut self, number: Element, [least, greatest]: [Element; 2]) -> Element {
        let raised = self.apply(Op::Max, [number, least]);
        self.apply(Op::Min, [raised, greatest])
    }

    fn move_region(&mut self, position: usize, tracks: &[usize], stage: &mut Stage) {
        let global = stage.region.clone();
        for (axis, span) in stage.region.iter_mut().enumerate() {
            let clip = [0, 1].map(|end| self.setting(Setting::Clip { stage: position, axis, end }));
            let [start, end] = [span.start, span.end].map(|bound| {
                let clipped = self.clamp(bound.into(), clip);
                self.local(tracks[axis], clipped).node
            });
            *span = Span { start, end };
        }
        let StageKind::Forall(forall) = &mut stage.kind else { return };
        for target in forall.reductions.iter_mut().flat_map(|reduction| &mut reduction.target) {
            if let Target::Along { axis, scale, offset } = target {
                let origin = self.counted_origin(position, *axis, [global[*axis], stage.region[*axis]]);
                let scale = self.nodes.constant(Value::I64((*scale).into()));
                let moved = self.apply(Op::Mul, [origin, scale]);
                *offset = self.apply(Op::Add, [moved, (*offset).into()]).node;
            }
        }
    }

    /// The clamp acts only in a step in which no term counts, and keeps the masked ones inside the target.
    fn counted_origin(&mut self, stage: usize, axis: usize, [global, local]: [Span; 2]) -> Element {
        let ends: [[NodeId; 2]; 2] = [[global.start, local.start], [global.end, local.end]];
        let bounds = ends.map(|pair| self.apply(Op::Sub, pair.map(Element::from)));
        let origin = self.setting(Setting::CountedOrigin { stage, axis });
        self.clamp(origin, bounds)
    }
}
