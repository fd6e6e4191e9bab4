//! Bounds inference: which cells of which versions it takes to compute a box of cells.
//!
//! ```text
//! forall i in 0..4 { v = u[i - 1] + u[i + 2]; }      with `u` periodic, of 100 cells
//!
//! the access to `u` aims at -1..6, and the rules serve that from 0..6 and 99..100
//! ```
//!
//! A call's checks and buffers, a GPU's boundary regions, the CPU's tiles and the ranks' halos all start from here.

mod affine;
mod rules;

pub use affine::Affine;
pub use rules::{Distance, redirected, under_rules};

use crate::call::Uniforms;
use crate::cells::{Boxes, Cells};
use crate::graph::{
    Assurance, Element, Graph, GridId, Node, NodeId, Nodes, Reach, Read, Site, Stage, Subscript, Version, Write,
};
use crate::number::Interval;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::ops::Range;

/// What a stage reads. Finding that walks its whole graph, which takes longer than a short call.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Footprint {
    /// One for each read, with all its shifts; and then one for each gather or interpolation at each shift, since
    /// `v[i + j]` need not be read at the corners of the box around them.
    pub accesses: Vec<Access>,
}

/// The cells of one version that a point uses.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Access {
    /// The cells.
    pub version: Version,
    /// The name whose rules apply.
    pub grid: GridId,
    /// For each of the grid's axes.
    pub indices: Vec<Indices>,
    /// Whether a call has to check that they are inside the grid, or under a rule.
    pub(crate) is_checked: bool,
}

/// The indices that one subscript takes, before any boundary rule.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Indices {
    /// The loop's index along an axis, plus any offset from the first to the second.
    Shifted(usize, [i64; 2]),
    /// A uniform `i64`.
    Fixed(NodeId),
    /// An affine function of the loop's indices.
    Affine(Affine),
    /// Those around a scattered point.
    Around {
        /// The point's coordinate.
        coordinate: Element,
        /// What is added to that, a uniform `f64`.
        shift: NodeId,
        /// The least and the greatest position of all points, as uniform `f64`s.
        bounds: [NodeId; 2],
    },
    /// Any other `i64`.
    Computed(Element),
}

impl Footprint {
    /// That of `stage`.
    pub fn of(graph: &Graph, stage: &Stage) -> Footprint {
        let nodes = &graph.nodes;
        let reads = nodes.reads(stage.values()).map(|(read, reach)| Access::of_read(read, reach));
        let elements = nodes.gathers(stage.values()).next().map(|_| nodes.elements(stage.values()));
        let gathers = elements.into_iter().flatten().filter_map(|element| Access::of_gather(nodes, element));
        Footprint { accesses: reads.chain(IndexSet::<Access>::from_iter(gathers)).collect() }
    }

    /// The versions that it reads.
    pub fn versions(&self) -> impl Iterator<Item = Version> {
        self.accesses.iter().map(|access| access.version)
    }

    /// Its interpolations.
    pub fn interpolations(&self) -> impl Iterator<Item = &Access> {
        self.accesses.iter().filter(|access| matches!(access.indices[0], Indices::Around { .. }))
    }

    /// The coordinates of the point at which it interpolates, if each visit of the stage concerns just one.
    pub fn only_point(&self, stage: &Stage) -> Option<Vec<Element>> {
        let coordinate =
            |indices: &Indices| if let Indices::Around { coordinate, .. } = *indices { Some(coordinate) } else { None };
        let read = self.interpolations().map(|access| access.indices.iter().filter_map(coordinate).collect::<Vec<_>>());
        let mut points = read.chain(stage.scatter().map(|scatter| scatter.coordinates.clone()));
        points.next().filter(|first| points.all(|other| other == *first))
    }
}

impl Access {
    /// That of `read` at the shifts within `reach`.
    pub(crate) fn of_read(read: &Read, reach: Reach) -> Access {
        let indices = read.subscripts.iter().map(|subscript| match *subscript {
            Subscript::Along { axis, offset } => {
                Indices::Shifted(axis, [reach.low, reach.high].map(|end| (end[axis] + offset).into()))
            }
            Subscript::At(position) => Indices::Fixed(position),
        });
        Access { version: read.version, grid: read.grid, indices: indices.collect(), is_checked: true }
    }

    /// That of a sweep's `write`, which makes `version`.
    pub fn of_write(version: Version, write: &Write) -> Access {
        Access::of_read(&Read { version, grid: version.grid, subscripts: write.subscripts.clone() }, Reach::default())
    }

    /// That of the cells around the point of `site` that has these `coordinates`.
    pub fn at_point((version, grid): (Version, GridId), site: &Site, coordinates: &[Element]) -> Access {
        let along = |axis: usize| Indices::Around {
            coordinate: coordinates[axis],
            shift: site.shift[axis],
            bounds: site.bounds[axis],
        };
        Access { version, grid, indices: (0..coordinates.len()).map(along).collect(), is_checked: false }
    }

    fn of_gather(nodes: &Nodes, element: Element) -> Option<Access> {
        let Node::Gather(gather, _) = nodes[element.node] else { return None };
        if let Assurance::Corner(node) = gather.assurance
            && let Node::Interpolate(interpolation, _) = &nodes[node]
        {
            let coordinates = nodes.operands(Element { node, ..element });
            return Some(Access::at_point((gather.version, gather.grid), &interpolation.site, &coordinates));
        }
        let indices_of =
            |subscript| Affine::new(nodes, subscript).map_or(Indices::Computed(subscript), Indices::Affine);
        let indices = nodes.operands(element).into_iter().map(indices_of).collect();
        let is_checked = gather.assurance == Assurance::Checked;
        Some(Access { version: gather.version, grid: gather.grid, indices, is_checked })
    }

    /// Whether it is of a [`Read`].
    pub fn is_plain(&self) -> bool {
        matches!(self.indices[0], Indices::Shifted(..) | Indices::Fixed(_))
    }

    /// Whether it takes only the cell that a loop of `rank` axes is at.
    pub fn is_own_cell(&self, rank: usize) -> bool {
        self.indices.len() == rank && (0..rank).all(|axis| self.indices[axis] == Indices::Shifted(axis, [0; 2]))
    }

    /// Whether the cells that a point takes may depend on the counter.
    pub fn moves(&self, nodes: &Nodes) -> bool {
        self.indices.iter().any(|indices| indices.moves(nodes))
    }

    /// A box that holds all that it aims at from a `region` that is not empty, before any rule.
    pub(crate) fn aimed(&self, uniforms: &Uniforms<'_>, region: &Cells) -> Cells {
        self.indices.iter().map(|indices| indices.over(uniforms, region).unwrap_or(i64::MIN..i64::MAX)).collect()
    }

    /// Holds the cells of the grid that it takes from a `region` that is not empty.
    pub fn cells(&self, uniforms: &Uniforms<'_>, region: &Cells) -> Boxes {
        served(uniforms, self.grid, &self.aimed(uniforms, region))
    }
}

/// Holds the cells of `grid` that its rules give for those that are `aimed` at.
pub fn served(uniforms: &Uniforms<'_>, grid: GridId, aimed: &Cells) -> Boxes {
    let along = |axis: usize| under_rules(aimed.range(axis), uniforms.extent(grid, axis), uniforms.rules(grid, axis));
    Boxes::product(&Vec::from_iter((0..aimed.rank()).map(along)))
}

impl Indices {
    /// Whether they may depend on the counter.
    pub fn moves(&self, nodes: &Nodes) -> bool {
        self.nodes().into_iter().any(|node| nodes.uses_counter(node))
    }

    /// The values that they depend on.
    pub fn nodes(&self) -> Vec<NodeId> {
        match *self {
            Indices::Shifted(..) => Vec::new(),
            Indices::Affine(ref affine) => affine.uniforms().collect(),
            Indices::Around { coordinate, shift, bounds } => vec![coordinate.node, shift, bounds[0], bounds[1]],
            Indices::Fixed(node) | Indices::Computed(Element { node, .. }) => vec![node],
        }
    }

    /// A range that holds them over a `region` that is not empty; `None` if they overflow, or are not known in advance.
    pub fn over(&self, uniforms: &Uniforms<'_>, region: &Cells) -> Option<Range<i64>> {
        let number = |node| uniforms.get(node).as_i64();
        let [first, last] = match *self {
            Indices::Shifted(axis, [low, high]) => {
                return Some(region.start[axis].saturating_add(low)..region.end[axis].saturating_add(high));
            }
            Indices::Affine(ref affine) => return affine.range(number, region),
            Indices::Fixed(position) => [number(position); 2],
            // A graph of several steps has the bounds of only the first.
            Indices::Around { bounds, .. } if uniforms.nodes().uses_counter(bounds[0]) => return None,
            Indices::Around { bounds, .. } => return Some(uniforms.cells_around(bounds)),
            Indices::Computed(subscript) => interval(uniforms, subscript, region).integers()?.map(|end| end as i64),
        };
        Some(first.min(i64::MAX - 1)..last.saturating_add(1))
    }
}

fn interval(uniforms: &Uniforms<'_>, subscript: Element, region: &Cells) -> Interval {
    let (nodes, mut known) = (uniforms.nodes(), HashMap::new());
    for element in nodes.elements([subscript]) {
        let operands = || Some(nodes.operands(element).iter().map(|operand| known[operand]).collect());
        known.insert(element, uniforms.interval(nodes, element, region, operands));
    }
    known[&subscript]
}
