//! Turns statements, given in program order, into versions.

use super::{
    Element, Graph, GridId, GridInfo, Node, NodeId, Nodes, Offset, Read, Requirement, SAME_AXES, Span, Stage,
    Subscript, Update, Version,
};
use crate::boundary::Rule;
use crate::number::{Op, Type, Value};

/// Builds a [`Graph`] from checked statements.
#[derive(Clone, Debug)]
pub struct Builder {
    graph: Graph,
}

impl Builder {
    /// An empty segment of the program with this name.
    pub fn new(program: &str) -> Builder {
        Builder { graph: Graph { program: program.to_owned(), ..Graph::default() } }
    }

    /// The graph so far.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Where values are built.
    pub fn nodes(&mut self) -> &mut Nodes {
        &mut self.graph.nodes
    }

    /// Adds a grid, with one pair of rules for each axis.
    pub fn grid(&mut self, name: &str, ty: Type, rules: Vec<[Rule<NodeId>; 2]>) -> GridId {
        let grid = GridId(self.graph.grids.len());
        self.graph.grids.push(GridInfo { name: name.to_owned(), ty, rules, written: false });
        self.graph.results.push(Version::initial(grid));
        grid
    }

    /// A cell of `grid` as it is after the statements so far.
    pub fn read(&mut self, grid: GridId, subscripts: &[Subscript]) -> Element {
        let read = Read { version: self.graph.results[grid.0], grid, subscripts: subscripts.to_vec() };
        self.graph.nodes.read(read, self.graph.grids[grid.0].ty)
    }

    /// `grid[target] = value` at every point of `region`. Each of the region's axes appears in
    /// `target` exactly once.
    pub fn assign(&mut self, region: &[Span], grid: GridId, target: &[Subscript], value: Element) {
        let region = target.iter().map(|&subscript| self.cells_written(region, subscript)).collect();
        let value = self.in_axes_of(target, value);
        let version = Version { grid, number: self.graph.stages.len() + 1 };
        let previous = std::mem::replace(&mut self.graph.results[grid.0], version);
        let is_edge = target.iter().any(|subscript| matches!(subscript, Subscript::At(_)));
        self.graph.stages.push(Stage { region, is_edge, updates: vec![Update { version, previous, value }] });
        self.graph.grids[grid.0].written = true;
    }

    /// Exchanges the cells of two grids of one type and rank.
    pub fn swap(&mut self, a: GridId, b: GridId) {
        self.require(Requirement::SameShape { grid: b, like: a });
        self.graph.results.swap(a.0, b.0);
        self.graph.grids[a.0].written = true;
        self.graph.grids[b.0].written = true;
    }

    /// Adds a check to those made before the segment runs.
    pub fn require(&mut self, requirement: Requirement) {
        if !self.graph.requirements.contains(&requirement) {
            self.graph.requirements.push(requirement);
        }
    }

    /// The finished graph.
    pub fn finish(self) -> Graph {
        self.graph
    }

    fn cells_written(&mut self, region: &[Span], subscript: Subscript) -> Span {
        match subscript {
            Subscript::Along { axis, offset } => {
                Span { start: self.moved(region[axis].start, offset), end: self.moved(region[axis].end, offset) }
            }
            Subscript::At(position) => {
                let nodes = self.nodes();
                let last = nodes.constant(Value::I64(i64::MAX - 1));
                let start = nodes.apply(Op::Min, &[position.into(), last]).node;
                Span { start, end: self.moved(position, 1) }
            }
        }
    }

    /// `bound + distance`, saturating: a bound that wrapped would turn a bad region into an empty one.
    fn moved(&mut self, bound: NodeId, distance: i32) -> NodeId {
        let distance = i64::from(distance);
        let (op, limit) = match distance {
            0 => return bound,
            1.. => (Op::Min, i64::MAX - distance),
            _ => (Op::Max, i64::MIN - distance),
        };
        let nodes = self.nodes();
        let [limit, distance] = [limit, distance].map(|n| nodes.constant(Value::I64(n)));
        let limited = nodes.apply(op, &[bound.into(), limit]);
        nodes.apply(Op::Add, &[limited, distance]).node
    }

    /// Restates a function of the loop's indices as one of the indices of the cell written.
    fn in_axes_of(&mut self, target: &[Subscript], value: Element) -> Element {
        let mut axes = SAME_AXES;
        let mut back = Offset::ZERO;
        for (written, subscript) in target.iter().enumerate() {
            if let Subscript::Along { axis, offset } = *subscript {
                axes[axis] = written;
                back[written] = -offset;
            }
        }
        let turn = |nodes: &mut Nodes, leaf: NodeId| match nodes[leaf].clone() {
            Node::Index(axis) => Some(nodes.index(axes[axis])),
            Node::Read(mut read) => {
                let same_rank = read.subscripts.len() == target.len();
                for (position, subscript) in read.subscripts.iter_mut().enumerate() {
                    match subscript {
                        Subscript::Along { axis, .. } => *axis = axes[*axis],
                        // `u[k, j] += ..` reads the very cell that it writes.
                        Subscript::At(_) if same_rank && target[position] == *subscript => {
                            *subscript = Subscript::Along { axis: position, offset: 0 };
                        }
                        Subscript::At(_) => {}
                    }
                }
                Some(nodes.read(read, nodes.ty(leaf)))
            }
            _ => None,
        };
        let turned = self.graph.nodes.substitute(&[value], axes, turn)[0];
        self.graph.nodes.shifted(turned, back)
    }
}
