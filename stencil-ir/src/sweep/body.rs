//! What is known of a sweep at compile time.

use crate::graph::{Element, Frozen, GridId, Node, NodeId, Offset, Stage, Subscript, Sweep, Version};
use crate::number::Type;
use indexmap::IndexMap;
use std::cmp::Reverse;

/// An array that is read farther from the point stays in global memory: a tile would be mostly halo.
const MAX_STAGED_REACH: i32 = 16;

/// Each array that can be in shared memory adds code to the kernel.
const MAX_STAGED_ARRAYS: usize = 12;

/// How the points of a sweep run side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// All dependences lie along one axis, so the lines along it are independent.
    Columns,
    /// Tiles run once those before them along each dimension have.
    Wavefronts,
}

/// The accesses to one version by one pattern of subscripts, which has each of the loop's axes once.
#[derive(Clone, Debug)]
pub struct Array {
    /// The cells before the sweep.
    pub version: Version,
    /// The name whose rules apply.
    pub name: GridId,
    /// The type of the cells.
    pub ty: Type,
    /// The subscripts of the cell at offset zero.
    pub pattern: Vec<Subscript>,
    /// Where a point reads it, along the loop's axes.
    pub reads: Vec<Offset>,
    /// Where a point writes it.
    pub writes: Vec<Offset>,
}

impl Array {
    /// Whether the sweep changes it.
    pub fn is_swept(&self) -> bool {
        !self.writes.is_empty()
    }

    /// The loop's axes, each with the grid's axis that follows it.
    pub fn axes(&self) -> impl Iterator<Item = (usize, usize)> {
        self.pattern.iter().enumerate().filter_map(|(own, subscript)| match *subscript {
            Subscript::Along { axis, .. } => Some((axis, own)),
            Subscript::At(_) => None,
        })
    }

    /// Where a point reads or writes it.
    pub fn offsets(&self) -> impl Iterator<Item = Offset> {
        self.reads.iter().chain(&self.writes).copied()
    }

    fn is_near(&self) -> bool {
        self.offsets().flat_map(|offset| offset.0).all(|distance| distance.abs() <= MAX_STAGED_REACH)
    }

    /// Whether two different points along `axis` can use one cell, and one of them writes it.
    fn carries_along(&self, axis: usize) -> bool {
        self.writes.first().is_some_and(|write| self.offsets().any(|offset| offset[axis] != write[axis]))
    }
}

/// The pattern of subscripts and their offset, if they have each of `rank` axes once.
fn split(mut subscripts: Vec<Subscript>, rank: usize) -> Option<(Vec<Subscript>, Offset)> {
    let (mut uses, mut whole) = (vec![0; rank], Offset::ZERO);
    for subscript in &mut subscripts {
        if let Subscript::Along { axis, offset } = subscript {
            uses[*axis] += 1;
            whole[*axis] = std::mem::take(offset);
        }
    }
    uses.iter().all(|&count| count == 1).then_some((subscripts, whole))
}

/// A stage that is a sweep.
#[derive(Clone, Debug)]
pub struct Body<'a> {
    /// The graph that it is in.
    pub graph: &'a Frozen,
    /// The stage.
    pub stage: &'a Stage,
    /// Its writes and directions.
    pub sweep: &'a Sweep,
    /// How its points run side by side.
    pub kind: Kind,
    /// The loop's axis of each dimension after time. Lines run along the last.
    pub axes: Vec<usize>,
    /// Whether it is all that a time loop does, and the same at each step, so that tiles may span steps.
    pub spans_time: bool,
    /// Those that gain most from shared memory come first.
    pub arrays: Vec<Array>,
    /// How many of the first arrays may be in shared memory.
    pub stageable: usize,
    /// The loop's axes as the first grid that is written lays them out, the contiguous one last.
    pub(crate) memory_order: Vec<usize>,
}

impl<'a> Body<'a> {
    /// The stage at `position`, if it is a sweep.
    pub fn of(graph: &'a Frozen, position: usize) -> Option<Body<'a>> {
        let stage = &graph.stages[position];
        let (sweep, rank) = (stage.sweep()?, stage.rank());
        let mut arrays = arrays(graph, stage, sweep);
        let memory_order: Vec<usize> = arrays[0].axes().map(|(axis, _)| axis).collect();
        arrays.sort_by_key(|array| (!array.is_near(), !array.is_swept(), Reverse(array.reads.len())));

        let carrying: Vec<usize> = (0..rank).filter(|&axis| arrays.iter().any(|one| one.carries_along(axis))).collect();
        // A single column has no parallelism but that of its steps.
        let spans_time = (carrying.len() > 1 || rank == 1) && is_whole_step(graph, stage, sweep);
        let (kind, line) = match carrying[..] {
            [] if !spans_time => (Kind::Columns, 0),
            [axis] if !spans_time => (Kind::Columns, axis),
            _ => (Kind::Wavefronts, rank - 1),
        };
        // Threads that walk side by side already use whole cache lines.
        let most = if kind == Kind::Columns && line != memory_order[rank - 1] { 0 } else { MAX_STAGED_ARRAYS };
        let stageable = arrays.iter().take(most).filter(|array| array.is_near()).count();
        // Columns may be taken in any order, so neighbouring threads take neighbours in memory.
        let across = if kind == Kind::Columns { memory_order.clone() } else { (0..rank).collect() };
        let axes = across.into_iter().filter(|&axis| axis != line).chain([line]).collect();
        Some(Body { graph, stage, sweep, kind, axes, spans_time, arrays, stageable, memory_order })
    }

    /// The number of the loop's axes, which is also the dimension that lines run along.
    pub fn rank(&self) -> usize {
        self.axes.len()
    }

    /// The axis that lines run along.
    pub fn line_axis(&self) -> usize {
        self.axes[self.rank() - 1]
    }

    /// The axis along which the first grid that is written is contiguous.
    pub fn inner_axis(&self) -> usize {
        self.memory_order[self.rank() - 1]
    }

    /// For columns, the axis along which a tile's lines are neighbours. It uses the same cells of each.
    pub fn stacking_axis(&self) -> Option<usize> {
        self.axes.iter().rev().nth(1).copied().filter(|_| self.kind == Kind::Columns)
    }

    /// Each dimension but time, with its axis.
    pub fn dimensions(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> {
        self.axes.iter().enumerate().map(|(position, &axis)| (position + 1, axis))
    }

    /// Whether a write may be outside its grid, and is then to be dropped.
    pub fn has_guarded_writes(&self) -> bool {
        self.sweep.writes().any(|(_, write)| write.is_guarded)
    }

    /// 1, or -1 where the range is reversed.
    pub fn direction(&self, axis: usize) -> i32 {
        if self.sweep.reversed[axis] { -1 } else { 1 }
    }

    /// The position of the array and the offset of a cell of `version`, if it is of an array.
    pub fn locate(&self, version: Version, name: GridId, subscripts: Vec<Subscript>) -> Option<(usize, Offset)> {
        let (pattern, offset) = split(subscripts, self.rank())?;
        let is_it = |array: &Array| (array.version, array.name, &array.pattern) == (version, name, &pattern);
        Some((self.arrays.iter().position(is_it)?, offset))
    }
}

/// Those that are written come first.
fn arrays(graph: &Frozen, stage: &Stage, sweep: &Sweep) -> Vec<Array> {
    let writes = sweep.writes().map(|(version, write)| (version, version.grid, write.subscripts.clone(), true));
    let read = |Element { node, shift }| match &graph.nodes[node] {
        Node::Read(read) => Some((read.version, read.grid, read.subscripts_at(shift), false)),
        _ => None,
    };
    let reads = graph.nodes.elements(stage.values()).into_iter().filter_map(read);
    let mut arrays: IndexMap<_, Array> = IndexMap::new();
    for (version, name, subscripts, is_write) in writes.chain(reads) {
        let Some((pattern, offset)) = split(subscripts, stage.rank()) else { continue };
        let (key, ty) = ((version, name, pattern.clone()), graph.grids[name.0].ty);
        let array = arrays.entry(key).or_insert(Array { version, name, ty, pattern, reads: vec![], writes: vec![] });
        if is_write { &mut array.writes } else { &mut array.reads }.push(offset);
    }
    arrays.into_values().collect()
}

fn is_whole_step(graph: &Frozen, stage: &Stage, sweep: &Sweep) -> bool {
    let nodes = &graph.nodes;
    let mut numbers: Vec<NodeId> = stage.values().map(|value| value.node).chain(stage.uniforms()).collect();
    for rule in graph.grids.iter().flat_map(|grid| grid.rules.as_flattened()) {
        rule.map(|number| numbers.push(number));
    }
    let keeps_names = graph.results.iter().enumerate().all(|(grid, result)| result.grid == GridId(grid))
        && sweep.grids.iter().all(|swept| swept.previous == Version::initial(swept.version.grid));
    graph.stages.len() == 1
        && keeps_names
        && nodes.ids().any(|node| nodes[node] == Node::Counter)
        && !numbers.into_iter().any(|node| nodes.uses_counter(node))
}
