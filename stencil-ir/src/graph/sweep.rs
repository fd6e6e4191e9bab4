//! The stage whose points depend on earlier ones.

use super::{Element, MAX_RANK, Subscript, Version};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// A visit to one point after another, in row-major order. A point reads all that it needs, and then writes.
///
/// The values read a grid that is written *as it then stands*. Such a read names the version that
/// is being made, and keeps its offsets in its subscripts, so each offset is a node of its own. No
/// value that depends on one is therefore a shift of another, and none can be shared between points.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sweep {
    /// The axes along which the points go from the last to the first.
    pub reversed: [bool; MAX_RANK],
    /// The grids that it writes.
    pub grids: Vec<Swept>,
}

/// A grid that a [`Sweep`] changes in place. The subscripts of its reads and writes differ only in
/// their offsets, and have each of the loop's axes once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Swept {
    /// The version that is made.
    pub version: Version,
    /// The version that it replaces. In a frozen graph nothing reads it from this stage on.
    pub previous: Version,
    /// In order. In a frozen graph each is to another cell.
    pub writes: Vec<Write>,
}

/// `grid[subscripts] = value`, at each point of a [`Sweep`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Write {
    pub subscripts: Vec<Subscript>,
    pub value: Element,
    /// Whether the cell may be outside the grid, where the write is dropped. The value then reads that cell.
    pub is_guarded: bool,
}

impl Sweep {
    /// Its writes, each with the version that it goes to, in the order of [`Stage::values`](super::Stage::values).
    pub fn writes(&self) -> impl Iterator<Item = (Version, &Write)> {
        self.grids.iter().flat_map(|grid| grid.writes.iter().map(|write| (grid.version, write)))
    }

    /// Drops each write to a cell that the same point writes again.
    pub fn drop_overwritten(&mut self) {
        for Swept { writes, .. } in &mut self.grids {
            let last: IndexMap<_, _> = writes.drain(..).map(|write| (write.subscripts.clone(), write)).collect();
            writes.extend(last.into_values());
        }
    }
}
