//! Lets an engine compute a part of a program's grids as if that part were all of them.
//!
//! `v = u[i - 1] + f(i)` becomes `v = u[i - 1] + f(i + origin)`, where `i` counts from the part's first cell.
//!
//! Along each [track](Tracks) the engine holds a *window*: one stretch of cells, or two with the gap between them
//! closed at a *seam*. A window that has cells of both ends thus has them at its own ends, where the boundary rules,
//! `periodic` too, act as they do on the whole grid. What is read across a cut or the seam is wrong, and the runtime
//! uses no cell that depends on it.
//!
//! [`Relocatable::new`] changes what is computed at a cell, so row functions must be generated from it.
//! [`Relocatable::localised`] then changes only uniform nodes, which leaves those functions valid.

mod tracks;
mod uniforms;
mod values;
pub use tracks::Tracks;

use indexmap::IndexSet;
use stencil_ir::{Element, Frozen, Graph, GridId, Nodes, Op, Type, Value};

/// Beyond every index of a grid or a region, and still far from overflowing.
pub const FAR: i64 = 1 << 62;

/// A number that tells a [`Relocatable`] graph which part it computes. Ends are 0 for the start and 1 for the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Setting {
    /// A global index less the local one, in the window's first or second stretch.
    Origin {
        track: usize,
        stretch: usize,
    },
    /// The local index at which the second stretch begins.
    Seam {
        track: usize,
    },
    /// The cells in the window.
    Length {
        track: usize,
    },
    /// The length of a whole grid.
    Extent {
        grid: GridId,
        axis: usize,
    },
    /// The global box to which a stage's region is clipped.
    Clip {
        stage: usize,
        axis: usize,
        end: usize,
    },
    /// The local box whose terms count in a stage's reductions.
    Counted {
        stage: usize,
        axis: usize,
        end: usize,
    },
    /// The origin of the stretch that holds that box.
    CountedOrigin {
        stage: usize,
        axis: usize,
    },
    /// The word at which a sum of floats has its entry in the [ledger](stencil_ir::Reduction::ledger), in the first step.
    Entry {
        stage: usize,
        reduction: usize,
    },
    /// The words from the entries of one step to those of the next, in the ledger of a grid.
    Page {
        grid: GridId,
    },
    /// The counter of the first step, and after how many steps the ledgers are used again.
    FirstStep,
    Period,
    /// The box, in `f64`, of the scattered points at which a stage interpolates.
    Sampled {
        stage: usize,
        axis: usize,
        end: usize,
    },
}

impl Setting {
    fn ty(self) -> Type {
        if matches!(self, Setting::Sampled { .. }) { Type::F64 } else { Type::I64 }
    }
}

/// A frozen graph that takes [`Setting`]s after the program's own host values. Its stages are those of the original.
#[derive(Clone, Debug)]
pub struct Relocatable {
    graph: Graph,
    tracks: Tracks,
    /// For each stage, whether it reduces only over [`Setting::Counted`], whatever its region.
    masked: Vec<bool>,
    first_setting: usize,
    settings: IndexSet<Setting>,
}

impl Relocatable {
    /// `frozen`, with its indices global and its computed subscripts local.
    pub fn new(frozen: &Frozen) -> Relocatable {
        let mut graph = Graph::clone(frozen);
        // Ranks may run a step in phases, of which a later one reads what an earlier one has stored.
        graph.grids.iter_mut().for_each(|grid| grid.is_scratch = false);
        let mut relocatable = Relocatable {
            graph,
            tracks: Tracks::of(frozen),
            masked: values::stages_to_mask(frozen),
            first_setting: frozen.host_count(),
            settings: IndexSet::new(),
        };
        (0..frozen.stages.len()).for_each(|stage| relocatable.relocate_values(stage));
        relocatable
    }

    /// The graph, for planners and engines.
    pub fn frozen(&self) -> Frozen {
        Frozen::new(self.graph.clone())
    }

    /// Which axes share a window.
    pub fn tracks(&self) -> &Tracks {
        &self.tracks
    }

    /// Whether `stage` may be computed at more cells than it reduces over.
    pub fn is_masked(&self, stage: usize) -> bool {
        self.masked[stage]
    }

    /// Whether it differs from the original.
    pub(crate) fn has_settings(&self) -> bool {
        !self.settings.is_empty()
    }

    /// The host values of a call: the program's `own`, and then the settings.
    pub fn hosts(&self, own: &[Value], value: impl FnMut(Setting) -> Value) -> Vec<Value> {
        own[..self.first_setting].iter().copied().chain(self.settings.iter().copied().map(value)).collect()
    }

    fn editor(&mut self) -> Editor<'_> {
        Editor { nodes: &mut self.graph.nodes, first: self.first_setting, settings: &mut self.settings }
    }
}

/// Builds the nodes that relate global and local indices.
struct Editor<'a> {
    nodes: &'a mut Nodes,
    first: usize,
    settings: &'a mut IndexSet<Setting>,
}

impl Editor<'_> {
    fn position(&mut self, setting: Setting) -> usize {
        self.first + self.settings.insert_full(setting).0
    }

    fn setting(&mut self, setting: Setting) -> Element {
        let position = self.position(setting);
        self.nodes.host(position, setting.ty())
    }

    fn apply<const N: usize>(&mut self, op: Op, operands: [Element; N]) -> Element {
        self.nodes.apply(op, &operands)
    }

    /// The two origins and the seam.
    fn window(&mut self, track: usize) -> [Element; 3] {
        let [first, second] = [0, 1].map(|stretch| Setting::Origin { track, stretch });
        [first, second, Setting::Seam { track }].map(|setting| self.setting(setting))
    }

    fn global(&mut self, track: usize, local: Element) -> Element {
        let [first, second, seam] = self.window(track);
        let is_first = self.apply(Op::Lt, [local, seam]);
        let origin = self.apply(Op::Select, [is_first, first, second]);
        self.apply(Op::Add, [local, origin])
    }

    /// It never decreases, so a range stays a range. The gap lands on the seam.
    fn local(&mut self, track: usize, global: Element) -> Element {
        let [first, second, seam] = self.window(track);
        let [in_first, in_second] = [first, second].map(|origin| self.apply(Op::Sub, [global, origin]));
        let past_gap = self.apply(Op::Max, [in_second, seam]);
        self.apply(Op::Min, [in_first, past_gap])
    }

    /// Whether `start <= number < end`.
    fn within(&mut self, number: Element, [start, end]: [Element; 2]) -> Element {
        let tests = [self.apply(Op::Le, [start, number]), self.apply(Op::Lt, [number, end])];
        self.apply(Op::And, tests)
    }

    fn all(&mut self, conditions: Vec<Element>) -> Option<Element> {
        conditions.into_iter().reduce(|all, next| self.apply(Op::And, [all, next]))
    }
}
