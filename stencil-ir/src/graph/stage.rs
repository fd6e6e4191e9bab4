//! What one visit to each cell of a region does.

use super::{Element, GridId, MAX_RANK, NodeId, Nodes, Read, SAME_AXES, Site, Span, Subscript, Sweep, Version};
use crate::number::{Accumulator, Op, Reducer};
use serde::{Deserialize, Serialize};
use std::iter::once;

/// One subscript on the left of a statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Target {
    /// `scale * index + offset`.
    Along {
        /// The loop's axis.
        axis: usize,
        /// Not zero, and at most 65,536 in magnitude.
        scale: i32,
        /// A uniform `i64`.
        offset: NodeId,
    },
    /// A uniform `i64`.
    At(NodeId),
}

/// A new version of a grid: `value` inside a region, and `previous` outside it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Update {
    /// The version that is made.
    pub version: Version,
    /// The version that it replaces.
    pub previous: Version,
    /// The value of the cell at each point of the region.
    pub value: Element,
    /// Where its region goes, if that is not a buffer of its own. Such an update is intermediate, and nothing reads it.
    pub layer: Option<Layer>,
}

/// The cells of a grid at one index along an axis.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Layer {
    /// The grid, which stays in its buffer.
    pub grid: GridId,
    /// Not its last.
    pub axis: usize,
    /// A uniform `i64`.
    pub index: NodeId,
}

impl Update {
    /// One that has a buffer of its own.
    pub fn new(version: Version, previous: Version, value: Element) -> Update {
        Update { version, previous, value, layer: None }
    }

    /// One that [is intermediate](Update::is_intermediate).
    pub fn intermediate(version: Version, value: Element) -> Update {
        Update::new(version, version, value)
    }

    /// Whether it only hands a value to a later stage over the same region, or to a layer. It replaces nothing, and
    /// its other cells may hold anything.
    pub fn is_intermediate(&self) -> bool {
        self.previous == self.version
    }
}

/// A new version of a grid: `previous`, with each point's `value` combined into its `target` cell.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reduction {
    /// The version that is made.
    pub version: Version,
    /// The version that it replaces. In a frozen graph nothing reads it from this stage on.
    pub previous: Version,
    /// One for each of the grid's axes.
    pub target: Vec<Target>,
    /// How terms are combined.
    pub reducer: Reducer,
    /// The term of each point, of the grid's type.
    pub value: Element,
    /// For one rank's part of a sum of floats: a uniform `i64`. Unless it is zero, the target's cells stay as they are,
    /// and their totals are merged unrounded into an entry of the *ledger*, which starts at this word of their buffer.
    pub ledger: Option<NodeId>,
}

impl Reduction {
    /// How its totals are held.
    pub fn accumulator(&self, nodes: &Nodes) -> Accumulator {
        self.reducer.accumulator(nodes.ty(self.value.node))
    }

    /// The target's axes that an entry of the ledger has. It has a total for each index along those, in row-major order.
    pub fn ledger_axes(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.target.len()).filter(|&axis| matches!(self.target[axis], Target::Along { .. }))
    }

    /// The loop's axes that tell the target's cells apart.
    pub fn kept_axes(&self) -> [bool; MAX_RANK] {
        std::array::from_fn(|kept| {
            self.target.iter().any(|target| matches!(target, Target::Along { axis, .. } if *axis == kept))
        })
    }
}

/// A new version of a grid: `previous`, plus what the points of a line add to computed cells.
///
/// Each cell takes its additions in the order of the points, and those of one point in theirs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scatter {
    /// The version that is made.
    pub version: Version,
    /// The version that it replaces. In a frozen graph nothing reads it from this stage on.
    pub previous: Version,
    /// Where the points are.
    pub site: Site,
    /// The coordinates of the loop's point, before the shift.
    pub coordinates: Vec<Element>,
    /// The lengths that the grid's rules go by, as uniform `i64`s. A rank holds only a part of those cells.
    pub extents: Vec<NodeId>,
    /// What each point adds to the cells around it, in row-major order.
    pub additions: Vec<Addition>,
}

/// `if when { grid[cell] += amount }`. Such a cell is inside the grid.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Addition {
    /// A `bool`.
    pub when: Element,
    /// An `i64` for each of the grid's axes.
    pub cell: Vec<Element>,
    /// Of the grid's type.
    pub amount: Element,
}

/// One visit to each point of a region.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stage {
    /// The line of its first statement in the user's source.
    pub line: u32,
    /// One span for each axis.
    pub region: Vec<Span>,
    /// What it does there.
    pub kind: StageKind,
}

/// What a [`Stage`] does at its points.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum StageKind {
    /// Changes that happen at all points at once.
    Forall(Forall),
    /// Changes at one point after another, which read what earlier points have written.
    Sweep(Sweep),
    /// Additions around scattered points. The region has one axis, which counts the points.
    Scatter(Scatter),
}

/// Changes of which none reads a version that another makes.
///
/// Where there are updates, the loop's axes are those of the grids written, whatever subscripts the user wrote them by.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Forall {
    /// Its assignments.
    pub updates: Vec<Update>,
    /// Its reductions. Those that keep any axes keep the same. One may replace the version that an
    /// earlier one makes, so their totals reach the targets in order.
    pub reductions: Vec<Reduction>,
    /// Whether the region is one cell thick, because a host value was a subscript on the left.
    pub is_edge: bool,
}

impl StageKind {
    /// A `forall` that only assigns.
    pub fn assigning(updates: Vec<Update>, is_edge: bool) -> StageKind {
        StageKind::Forall(Forall { updates, reductions: Vec::new(), is_edge })
    }
}

impl Stage {
    /// Its changes, if it is a `forall`.
    pub fn forall(&self) -> Option<&Forall> {
        if let StageKind::Forall(forall) = &self.kind { Some(forall) } else { None }
    }

    /// The same, to be changed.
    pub fn forall_mut(&mut self) -> Option<&mut Forall> {
        if let StageKind::Forall(forall) = &mut self.kind { Some(forall) } else { None }
    }

    /// Its writes, if it is a sweep.
    pub fn sweep(&self) -> Option<&Sweep> {
        if let StageKind::Sweep(sweep) = &self.kind { Some(sweep) } else { None }
    }

    /// Its additions, if it is a scatter.
    pub fn scatter(&self) -> Option<&Scatter> {
        if let StageKind::Scatter(scatter) = &self.kind { Some(scatter) } else { None }
    }

    /// The [`Forall::updates`], if any.
    pub fn updates(&self) -> &[Update] {
        self.forall().map_or(&[], |forall| &forall.updates)
    }

    /// The [`Forall::reductions`], if any.
    pub fn reductions(&self) -> &[Reduction] {
        self.forall().map_or(&[], |forall| &forall.reductions)
    }

    /// Whether it is a `forall` that [is an edge](Forall::is_edge).
    pub fn is_edge(&self) -> bool {
        self.forall().is_some_and(|forall| forall.is_edge)
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.region.len()
    }

    /// Whether its region depends on the counter.
    pub fn region_moves(&self, nodes: &Nodes) -> bool {
        self.region.iter().any(|span| nodes.uses_counter(span.start) || nodes.uses_counter(span.end))
    }

    /// All that it computes at a point: the updates' values and then the reductions'; what it writes, in order; or each
    /// addition's condition, cell and amount.
    pub fn values(&self) -> std::vec::IntoIter<Element> {
        let values: Vec<Element> = match &self.kind {
            StageKind::Forall(Forall { updates, reductions, .. }) => {
                updates.iter().map(|it| it.value).chain(reductions.iter().map(|it| it.value)).collect()
            }
            StageKind::Sweep(sweep) => sweep.writes().map(|(_, write)| write.value).collect(),
            StageKind::Scatter(Scatter { additions, .. }) => {
                additions.iter().flat_map(|it| once(&it.when).chain(&it.cell).chain([&it.amount])).copied().collect()
            }
        };
        values.into_iter()
    }

    /// The [`values`](Self::values), in that order.
    pub fn values_mut(&mut self) -> Vec<&mut Element> {
        match &mut self.kind {
            StageKind::Forall(Forall { updates, reductions, .. }) => {
                let updated = updates.iter_mut().map(|it| &mut it.value);
                updated.chain(reductions.iter_mut().map(|it| &mut it.value)).collect()
            }
            StageKind::Sweep(sweep) => {
                sweep.grids.iter_mut().flat_map(|it| &mut it.writes).map(|it| &mut it.value).collect()
            }
            StageKind::Scatter(Scatter { additions, .. }) => {
                let additions = additions.iter_mut();
                additions.flat_map(|it| once(&mut it.when).chain(&mut it.cell).chain([&mut it.amount])).collect()
            }
        }
    }

    /// Builds its values again, with what `leaf` replaces as in [`Nodes::substitute`].
    pub fn substitute(&mut self, nodes: &mut Nodes, leaf: impl FnMut(&mut Nodes, NodeId) -> Option<Element>) {
        let values = nodes.substitute(self.values().as_slice(), SAME_AXES, leaf);
        self.values_mut().into_iter().zip(values).for_each(|(old, new)| *old = new);
    }

    /// Has its updates keep the old value of each cell at which a `bool` fails.
    pub fn mask_updates(&mut self, nodes: &mut Nodes, holds: Element) {
        let subscripts = Vec::from_iter(Subscript::aligned(self.rank()));
        for update in self.forall_mut().into_iter().flat_map(|forall| &mut forall.updates) {
            let cell = Read { version: update.previous, grid: update.version.grid, subscripts: subscripts.clone() };
            let old = nodes.read(cell, nodes.ty(update.value.node));
            update.value = nodes.apply(Op::Select, &[holds, update.value, old]);
        }
    }

    /// Has its reductions take no term from the cells at which a `bool` fails.
    pub fn mask_terms(&mut self, nodes: &mut Nodes, holds: Element) {
        for reduction in self.forall_mut().into_iter().flat_map(|forall| &mut forall.reductions) {
            let nothing = nodes.constant(reduction.reducer.identity(nodes.ty(reduction.value.node)));
            reduction.value = nodes.apply(Op::Select, &[holds, reduction.value, nothing]);
        }
    }

    /// Each version that it makes, with the one that it replaces.
    pub fn changes(&self) -> impl Iterator<Item = (Version, Version)> {
        let updated = self.updates().iter().map(|it| (it.version, it.previous));
        let reduced = self.reductions().iter().map(|it| (it.version, it.previous));
        let swept = self.sweep().into_iter().flat_map(|sweep| &sweep.grids).map(|it| (it.version, it.previous));
        updated.chain(reduced).chain(swept).chain(self.scatter().map(|it| (it.version, it.previous)))
    }

    /// The [`changes`](Self::changes), in that order.
    pub fn changes_mut(&mut self) -> Vec<[&mut Version; 2]> {
        match &mut self.kind {
            StageKind::Forall(Forall { updates, reductions, .. }) => {
                let updated = updates.iter_mut().map(|it| [&mut it.version, &mut it.previous]);
                updated.chain(reductions.iter_mut().map(|it| [&mut it.version, &mut it.previous])).collect()
            }
            StageKind::Sweep(sweep) => sweep.grids.iter_mut().map(|it| [&mut it.version, &mut it.previous]).collect(),
            StageKind::Scatter(scatter) => vec![[&mut scatter.version, &mut scatter.previous]],
        }
    }

    /// The versions that it reads or replaces.
    pub fn versions_read(&self, nodes: &Nodes) -> impl Iterator<Item = Version> {
        nodes.versions(self.values()).chain(self.changes().map(|(_, previous)| previous))
    }

    /// The uniform nodes of its region and of the cells that it writes.
    pub fn uniforms(&self) -> impl Iterator<Item = NodeId> + use<> {
        Vec::from_iter(self.clone().uniforms_mut().map(|node| *node)).into_iter()
    }

    /// The [`uniforms`](Self::uniforms).
    pub(crate) fn uniforms_mut(&mut self) -> impl Iterator<Item = &mut NodeId> {
        let written: Vec<&mut NodeId> = match &mut self.kind {
            StageKind::Forall(forall) => {
                let of_reductions = forall.reductions.iter_mut().flat_map(|Reduction { target, ledger, .. }| {
                    target.iter_mut().map(|(Target::Along { offset: node, .. } | Target::At(node))| node).chain(ledger)
                });
                let layers = forall.updates.iter_mut().filter_map(|update| update.layer.as_mut());
                of_reductions.chain(layers.map(|layer| &mut layer.index)).collect()
            }
            StageKind::Sweep(sweep) => {
                let writes = sweep.grids.iter_mut().flat_map(|grid| &mut grid.writes);
                writes.flat_map(|write| &mut write.subscripts).filter_map(Subscript::position_mut).collect()
            }
            StageKind::Scatter(scatter) => scatter.site.shift.iter_mut().collect(),
        };
        self.region.iter_mut().flat_map(|span| [&mut span.start, &mut span.end]).chain(written)
    }
}
