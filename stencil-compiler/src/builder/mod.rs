//! Turns statements, given in program order, into versions.

mod faults;
mod guards;
mod points;
mod sweep;
mod targets;

pub use points::PointSet;
pub(crate) use points::weighted_corners;
pub use sweep::OpenSweep;

use stencil_ir::{
    Assurance, Element, Forall, Gather, Graph, GridId, GridInfo, NodeId, Nodes, Read, Reducer, Reduction, Requirement,
    Rule, Scratch, Span, Stage, StageKind, Subnormals, Subscript, Target, Type, Update, Version, Write,
};

use std::collections::HashSet;

/// Builds a [`Graph`] from checked statements.
#[derive(Clone, Debug)]
pub struct Builder {
    graph: Graph,
    line: u32,
    sweep: Option<OpenSweep>,
    scratch: Vec<Scratch>,
}

impl Builder {
    /// An empty segment of the program with this name.
    pub fn new(program: &str, subnormals: Subnormals) -> Builder {
        let graph = Graph { program: program.to_owned(), nodes: Nodes::new(subnormals), ..Graph::default() };
        Builder { graph, line: 0, sweep: None, scratch: Vec::new() }
    }

    /// The graph so far.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Where values are built.
    pub fn nodes(&mut self) -> &mut Nodes {
        &mut self.graph.nodes
    }

    /// The grids so far that the host does not lend.
    pub fn scratch(&self) -> &[Scratch] {
        &self.scratch
    }

    /// Adds a grid, with one pair of rules for each axis.
    pub fn grid(&mut self, name: &str, ty: Type, rules: Vec<[Rule<NodeId>; 2]>) -> GridId {
        let grid = GridId(self.graph.grids.len());
        let (name, first_component) = (name.to_owned(), grid);
        self.graph.grids.push(GridInfo {
            name,
            ty,
            first_component,
            rules,
            written: false,
            holds_coordinates: false,
            is_scratch: false,
        });
        self.graph.results.push(Version::initial(grid));
        grid
    }

    /// Says that `grid` is a component of the grid of arrays that begins with `first`.
    pub fn set_first_component(&mut self, grid: GridId, first: GridId) {
        self.graph.grids[grid.0].first_component = first;
    }

    /// Has the runtime make one of the grids, which each step assigns to before it reads it.
    pub fn make_scratch(&mut self, scratch: Scratch) {
        self.graph.grids[scratch.grid.0].is_scratch = true;
        self.scratch.push(scratch);
    }

    /// The version that a read of `grid` names after the statements so far.
    fn version(&self, grid: GridId) -> Version {
        self.sweep.as_ref().map_or(self.graph.results[grid.0], |sweep| sweep.version(grid))
    }

    /// A cell of `grid` as it is after the statements so far.
    pub fn read(&mut self, grid: GridId, subscripts: &[Subscript]) -> Element {
        let read = Read { version: self.version(grid), grid, subscripts: subscripts.to_vec() };
        self.graph.nodes.read(read, self.graph.grids[grid.0].ty)
    }

    /// The same, at one `i64` for each axis. Those that are not affine need rules.
    pub fn gather(&mut self, grid: GridId, subscripts: &[Element]) -> Element {
        let gather = Gather { version: self.version(grid), grid, assurance: Assurance::Checked };
        self.graph.nodes.gather(gather, subscripts, self.graph.grids[grid.0].ty)
    }

    /// Says what the user's loop counts, if that is not the number of the step.
    pub fn set_counter(&mut self, counter: NodeId) {
        self.graph.counter = Some(counter);
    }

    /// Says which line of the user's source the next statements are on.
    pub fn set_line(&mut self, line: u32) {
        self.line = line;
    }

    /// `grid[target] = value` at every point of `region`. Each of the region's axes appears in
    /// `target` exactly once.
    pub fn assign(&mut self, region: &[Span], grid: GridId, target: &[Target], value: Element) {
        let (region, value) = self.in_cells_written(region, grid, target, value);
        let (version, previous) = self.next_version(grid);
        let is_edge = target.iter().any(|subscript| matches!(subscript, Target::At(_)));
        self.push(region, StageKind::assigning(vec![Update::new(version, previous, value)], is_edge));
    }

    /// Adds a write to `grid` to the sweep that is open.
    pub fn write(&mut self, grid: GridId, write: Write) {
        self.sweep.as_mut().expect("a sweep is open").write(self.line, grid, write);
    }

    /// Combines `value` at every point of `region` into `grid[target]`. The axes that `target` leaves
    /// out are reduced along. A host variable is a grid of one cell here. Where a condition masks a
    /// term, `value` is [`Reducer::identity`].
    pub fn reduce(&mut self, region: &[Span], grid: GridId, target: &[Target], reducer: Reducer, value: Element) {
        let value = self.nodes().computed(value);
        if let Some(sweep) = &mut self.sweep {
            return sweep.reduce(grid, target, reducer, value);
        }
        let (version, previous) = self.next_version(grid);
        let reductions = vec![Reduction { version, previous, target: target.to_vec(), reducer, value, ledger: None }];
        self.push(region.to_vec(), StageKind::Forall(Forall { reductions, ..Forall::default() }));
    }

    /// Gives `grid` the version that the next stage makes; returns that, and the one that it had.
    fn next_version(&mut self, grid: GridId) -> (Version, Version) {
        let version = Version { grid, number: self.graph.stages.len() + 1 };
        self.graph.grids[grid.0].written = true;
        (version, self.restore(grid, version))
    }

    /// Lets `grid` go on from an earlier `version` of its own, and gives the one that it had.
    pub fn restore(&mut self, grid: GridId, version: Version) -> Version {
        std::mem::replace(&mut self.graph.results[grid.0], version)
    }

    fn push(&mut self, region: Vec<Span>, kind: StageKind) {
        self.graph.stages.push(Stage { line: self.line, region, kind });
    }

    /// Exchanges the cells of two grids of one type and rank, whose `count` components begin at `a` and at `b`.
    pub fn swap(&mut self, a: GridId, b: GridId, count: usize) {
        self.require(Requirement::SameShape { grid: b, like: a });
        for (a, b) in (a.0..a.0 + count).zip(b.0..) {
            self.graph.results.swap(a, b);
            self.graph.grids[a].written = true;
            self.graph.grids[b].written = true;
        }
    }

    /// Adds a check to those made before the segment runs.
    pub fn require(&mut self, requirement: Requirement) {
        if !self.graph.requirements.contains(&requirement) {
            self.graph.requirements.push(requirement);
        }
    }

    /// Removes the checks so far, and gives them.
    pub fn take_requirements(&mut self) -> Vec<Requirement> {
        std::mem::take(&mut self.graph.requirements)
    }

    /// The finished graph, and the grids that must be made for it.
    pub fn finish(mut self) -> (Graph, Vec<Scratch>) {
        // What was taken back by `restore` stays only if something read it.
        let mut needed: HashSet<Version> = self.graph.results.iter().copied().collect();
        let mut stages = std::mem::take(&mut self.graph.stages);
        stages.reverse();
        stages.retain(|stage| {
            let is_needed = stage.changes().any(|(version, _)| needed.contains(&version));
            needed.extend(is_needed.then(|| stage.versions_read(&self.graph.nodes)).into_iter().flatten());
            is_needed
        });
        self.graph.stages = stages.into_iter().rev().collect();
        self.graph.guarded_faces = self.graph.faces_passed();
        (self.graph, self.scratch)
    }
}
