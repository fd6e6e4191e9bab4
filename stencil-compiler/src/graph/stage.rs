//! What one visit to each cell of a region does.

use super::{Element, MAX_RANK, NodeId, Nodes, Span, Subscript, Sweep, Version};
use crate::number::Reducer;
use serde::{Deserialize, Serialize};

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
    /// For one rank's part of a sum of floats: a uniform `i64`. Unless that is zero, the cell so much further along axis 0
    /// holds what rounding has taken from the target's.
    pub remainder: Option<NodeId>,
}

impl Reduction {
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
    /// The serial number of the set of points, a uniform `i64`.
    pub points: NodeId,
    /// What is added to their coordinates: a uniform `f64` for each of the grid's axes.
    pub shift: Vec<NodeId>,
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

/// Changes that happen at once over one region. None reads a version that another makes.
///
/// Where there are updates, the loop's axes are those of the grids written, whatever subscripts the
/// user wrote them by.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stage {
    /// The line of its first statement in the user's source.
    pub line: u32,
    /// One span for each axis.
    pub region: Vec<Span>,
    /// Whether the region is one cell thick, because a host value was a subscript on the left.
    pub is_edge: bool,
    /// Its assignments.
    pub updates: Vec<Update>,
    /// Its reductions. Those that keep any axes keep the same. One may replace the version that an
    /// earlier one makes, so their totals reach the targets in order.
    pub reductions: Vec<Reduction>,
    /// A stage that has one has one axis, and nothing else.
    pub scatter: Option<Scatter>,
    /// A stage that has one has nothing else. Its points do not go at once, and do read what it makes.
    pub sweep: Option<Sweep>,
}

impl Stage {
    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.region.len()
    }

    /// Whether its region depends on the counter.
    pub fn region_moves(&self, nodes: &Nodes) -> bool {
        self.region.iter().any(|span| nodes.uses_counter(span.start) || nodes.uses_counter(span.end))
    }

    /// All that it computes at a point: the updates' values, the reductions', and then each
    /// addition's condition, cell and amount; or what its sweep writes.
    pub fn values(&self) -> impl Iterator<Item = Element> + use<> {
        let mut values: Vec<Element> = self.updates.iter().map(|update| update.value).collect();
        values.extend(self.reductions.iter().map(|reduction| reduction.value));
        for Addition { when, cell, amount } in self.scatter.iter().flat_map(|scatter| &scatter.additions) {
            values.extend([when].into_iter().chain(cell).chain([amount]));
        }
        values.extend(self.sweep.iter().flat_map(Sweep::writes).map(|(_, write)| write.value));
        values.into_iter()
    }

    /// The [`values`](Self::values), in that order.
    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut Element> {
        let additions = self.scatter.iter_mut().flat_map(|scatter| &mut scatter.additions);
        let scattered =
            additions.flat_map(|Addition { when, cell, amount }| [when].into_iter().chain(cell).chain([amount]));
        let updated = self.updates.iter_mut().map(|update| &mut update.value);
        let writes = self.sweep.iter_mut().flat_map(|sweep| &mut sweep.grids).flat_map(|grid| &mut grid.writes);
        let reduced = self.reductions.iter_mut().map(|reduction| &mut reduction.value);
        updated.chain(reduced).chain(scattered).chain(writes.map(|write| &mut write.value))
    }

    /// Each version that it makes, with the one that it replaces.
    pub fn changes(&self) -> impl Iterator<Item = (Version, Version)> {
        let updated = self.updates.iter().map(|update| (update.version, update.previous));
        let reduced = self.reductions.iter().map(|reduction| (reduction.version, reduction.previous));
        let swept = self.sweep.iter().flat_map(|sweep| &sweep.grids).map(|grid| (grid.version, grid.previous));
        updated
            .chain(reduced)
            .chain(self.scatter.iter().map(|scatter| (scatter.version, scatter.previous)))
            .chain(swept)
    }

    /// The versions that it reads or replaces.
    pub fn versions_read(&self, nodes: &Nodes) -> impl Iterator<Item = Version> {
        nodes.versions(self.values()).chain(self.changes().map(|(_, previous)| previous))
    }

    pub(crate) fn versions_mut(&mut self) -> impl Iterator<Item = &mut Version> {
        let updated = self.updates.iter_mut().flat_map(|update| [&mut update.version, &mut update.previous]);
        let reduced =
            self.reductions.iter_mut().flat_map(|reduction| [&mut reduction.version, &mut reduction.previous]);
        let swept = self.sweep.iter_mut().flat_map(|sweep| &mut sweep.grids);
        updated
            .chain(reduced)
            .chain(swept.flat_map(|grid| [&mut grid.version, &mut grid.previous]))
            .chain(self.scatter.iter_mut().flat_map(|scatter| [&mut scatter.version, &mut scatter.previous]))
    }

    /// The uniform nodes of its region, and of the left of its reductions, of its sweep's writes and of its scatter.
    pub(crate) fn uniforms(&self) -> impl Iterator<Item = NodeId> {
        let targets = self.reductions.iter().flat_map(|reduction| &reduction.target);
        let offsets = targets.map(|&(Target::Along { offset: node, .. } | Target::At(node))| node);
        let writes = self.sweep.iter().flat_map(Sweep::writes);
        let positions = writes.flat_map(|(_, write)| &write.subscripts).filter_map(Subscript::position);
        let shift = self.scatter.iter().flat_map(|scatter| scatter.shift.iter().copied());
        self.region.iter().flat_map(|span| [span.start, span.end]).chain(offsets).chain(positions).chain(shift)
    }

    /// The [`uniforms`](Self::uniforms).
    pub(crate) fn uniforms_mut(&mut self) -> impl Iterator<Item = &mut NodeId> {
        let targets = self.reductions.iter_mut().flat_map(|reduction| &mut reduction.target);
        let offsets = targets.map(|(Target::Along { offset: node, .. } | Target::At(node))| node);
        let writes = self.sweep.iter_mut().flat_map(|sweep| &mut sweep.grids).flat_map(|grid| &mut grid.writes);
        let positions = writes.flat_map(|write| &mut write.subscripts).filter_map(|subscript| match subscript {
            Subscript::At(position) => Some(position),
            Subscript::Along { .. } => None,
        });
        let shift = self.scatter.iter_mut().flat_map(|scatter| &mut scatter.shift);
        let bounds = self.region.iter_mut().flat_map(|span| [&mut span.start, &mut span.end]);
        bounds.chain(offsets).chain(positions).chain(shift)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::{GridId, Swept, Write};

    #[test]
    fn what_is_read_and_what_is_changed_are_listed_alike() {
        let (version, value) = (Version::initial(GridId(0)), |number| Element::from(NodeId(number)));
        let (previous, target) = (version, vec![Target::At(NodeId(2))]);
        let additions = vec![Addition { when: value(2), cell: vec![value(3)], amount: value(4) }];
        let (points, shift, extents) = (NodeId(8), vec![NodeId(4)], vec![NodeId(9)]);
        let writes = vec![Write { subscripts: vec![Subscript::At(NodeId(3))], value: value(5), is_guarded: false }];
        let mut stage = Stage {
            region: vec![Span { start: NodeId(0), end: NodeId(1) }],
            updates: vec![Update { version, previous, value: value(0) }],
            reductions: vec![Reduction {
                version,
                previous,
                target,
                reducer: Reducer::Sum,
                value: value(1),
                remainder: None,
            }],
            scatter: Some(Scatter { version, previous, points, shift, extents, additions }),
            sweep: Some(Sweep { reversed: [false; MAX_RANK], grids: vec![Swept { version, previous, writes }] }),
            ..Stage::default()
        };
        assert!(stage.values().eq((0..6).map(value)));
        assert!(stage.values_mut().map(|value| *value).eq((0..6).map(value)));
        assert!(stage.uniforms().eq((0..5).map(NodeId)));
        assert!(stage.uniforms_mut().map(|node| *node).eq((0..5).map(NodeId)));
    }
}
