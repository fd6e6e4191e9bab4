//! One graph after another, as one. No operation changes, so frozen graphs keep their bits.

use super::guards::approaches;
use super::{
    Assurance, Element, Face, Gather, Graph, GridId, GridInfo, Interpolation, Node, NodeId, Read, Requirement, Site,
    Span, Stage, StageKind, Subscript, Version,
};
use crate::boundary::Rule;
use std::collections::BTreeSet;

/// What the parts of a graph have become in another.
pub struct Renaming<'a> {
    grids: &'a [GridId],
    /// By [`NodeId`].
    pub nodes: Vec<NodeId>,
    /// The versions that the grids had before.
    before: Vec<Version>,
    last_version: usize,
}

/// Two graphs read outside one grid, by different rules.
#[derive(Debug)]
pub struct RulesDiffer;

impl Graph {
    /// Adds a grid like `other`, with no rules yet.
    pub fn add_grid(&mut self, other: &GridInfo) -> GridId {
        let (grid, rules) = (GridId(self.grids.len()), vec![[Rule::None; 2]; other.rank()]);
        self.grids.push(GridInfo { first_component: grid, rules, written: false, ..other.clone() });
        self.results.push(Version::initial(grid));
        grid
    }

    /// Adds the stages of `other`, which has no flag. Its grids are these `grids`, and its host values these nodes.
    pub fn append<'a>(
        &mut self,
        other: &Graph,
        grids: &'a [GridId],
        hosts: &[NodeId],
    ) -> Result<Renaming<'a>, RulesDiffer> {
        assert!(other.flag.is_none() && other.nodes.subnormals() == self.nodes.subnormals());
        let mut new =
            Renaming { grids, nodes: Vec::new(), before: self.results.clone(), last_version: self.last_version() };
        for id in other.nodes.ids() {
            let node = match other.nodes[id] {
                Node::Host(position) => hosts[position],
                ref node => self.nodes.adopt(new.of_node(node), other.nodes.ty(id)),
            };
            new.nodes.push(node);
        }
        let (mut passed, passed_next) = (self.axes_passed(), other.axes_passed());
        for (position, (info, &grid)) in other.grids.iter().zip(grids).enumerate() {
            let own = &mut self.grids[grid.0];
            (own.first_component, own.written) = (new.grid(info.first_component), own.written || info.written);
            for (axis, (own, next)) in own.rules.iter_mut().zip(&info.rules).enumerate() {
                let next = next.map(|rule| rule.map(|number| new.node(number)));
                if passed_next.contains(&(GridId(position), axis)) && passed.insert((grid, axis)) {
                    *own = next;
                } else if passed_next.contains(&(GridId(position), axis)) && *own != next {
                    return Err(RulesDiffer);
                }
            }
            if info.written {
                self.results[grid.0] = new.version(other.results[position]);
            }
        }
        self.stages.extend(other.stages.iter().map(|stage| new.stage(stage.clone())));
        for requirement in other.requirements.iter().map(|requirement| new.requirement(requirement.clone())) {
            self.requirements.extend((!self.requirements.contains(&requirement)).then_some(requirement));
        }
        self.guarded_faces.extend(other.guarded_faces.iter().map(|&face| Face { grid: new.grid(face.grid), ..face }));
        self.counter = self.counter.or(other.counter.map(|counter| new.node(counter)));
        Ok(new)
    }

    /// The axes of grids whose rules may matter.
    fn axes_passed(&self) -> BTreeSet<(GridId, usize)> {
        let (mut passed, mut anywhere) = (BTreeSet::new(), Vec::new());
        for stage in &self.stages {
            for (read, reach) in self.nodes.reads(stage.values()) {
                for ((face, from), cells) in approaches(read.grid, &read.subscripts, reach) {
                    let Subscript::Along { axis, .. } = from else {
                        passed.insert((face.grid, face.axis));
                        continue;
                    };
                    if self.margin(stage.region[axis], face) < Some(cells.into()) {
                        passed.insert((face.grid, face.axis));
                    }
                }
            }
            anywhere.extend(self.nodes.gathers(stage.values()).map(|(gather, _)| gather.grid));
            anywhere.extend(stage.changes().filter(|_| stage.forall().is_none()).map(|(version, _)| version.grid));
        }
        passed
            .extend(anywhere.into_iter().flat_map(|grid| (0..self.grids[grid.0].rank()).map(move |axis| (grid, axis))));
        passed
    }

    /// The nodes that the host must know to check a call and to launch its kernels.
    pub fn needed_by_host(&self) -> Vec<NodeId> {
        let (mut needed, mut has_gathers) = (Vec::new(), false);
        for id in self.nodes.ids() {
            match &self.nodes[id] {
                Node::Read(read) => needed.extend(read.subscripts.iter().filter_map(Subscript::position)),
                Node::Gather(_, at) => {
                    has_gathers = true;
                    needed.extend(at.iter().map(|it| it.node).filter(|&node| !self.nodes.reads_grids(node)));
                }
                Node::Interpolate(Interpolation { site, .. }, _) => {
                    needed.extend(site.clone().nodes_mut().map(|it| *it))
                }
                _ => {}
            }
        }
        if has_gathers || !self.guarded_faces.is_empty() {
            needed.extend(self.nodes.ids().filter_map(|id| self.nodes.guard_of(id, 1)));
        }
        needed.extend(self.stages.iter().flat_map(Stage::uniforms));
        for mut requirement in self.requirements.iter().cloned() {
            needed.extend(requirement.nodes_mut().into_iter().map(|node| *node));
        }
        needed.extend(self.rule_numbers());
        needed
    }

    /// The numbers of its boundary rules.
    pub fn rule_numbers(&self) -> Vec<NodeId> {
        let mut numbers = Vec::new();
        let rules = self.grids.iter().flat_map(|grid| grid.rules.as_flattened());
        rules.for_each(|rule| _ = rule.map(|number| numbers.push(number)));
        numbers
    }
}

impl Site {
    fn nodes_mut(&mut self) -> impl Iterator<Item = &mut NodeId> {
        self.shift.iter_mut().chain(self.bounds.as_flattened_mut()).chain([&mut self.set])
    }
}

impl Requirement {
    fn nodes_mut(&mut self) -> Vec<&mut NodeId> {
        match self {
            Requirement::SameShape { .. } => Vec::new(),
            Requirement::NonZero { value: node, .. }
            | Requirement::Within { index: node, .. }
            | Requirement::Holds { condition: node, .. } => vec![node],
            Requirement::PointsInside { condition, bounds, .. } => bounds.iter_mut().chain([condition]).collect(),
            Requirement::WrittenInside { region, subscripts, when, .. } => {
                let bounds = region.iter_mut().flat_map(|Span { start, end }| [start, end]);
                bounds.chain(subscripts.iter_mut().chain([when]).map(|element| &mut element.node)).collect()
            }
        }
    }
}

impl Renaming<'_> {
    /// What a grid has become.
    pub fn grid(&self, grid: GridId) -> GridId {
        self.grids[grid.0]
    }

    /// What a node has become.
    pub fn node(&self, node: NodeId) -> NodeId {
        self.nodes[node.0]
    }

    fn rename<'n>(&self, nodes: impl IntoIterator<Item = &'n mut NodeId>) {
        nodes.into_iter().for_each(|node| *node = self.node(*node));
    }

    fn version(&self, Version { grid, number }: Version) -> Version {
        match number {
            0 => self.before[self.grid(grid).0],
            _ => Version { grid: self.grid(grid), number: number + self.last_version },
        }
    }

    fn of_node(&self, node: &Node) -> Node {
        let moved = |operand: &Element| Element { node: self.node(operand.node), ..*operand };
        let operands = node.operands().iter().map(moved).collect();
        match node.clone() {
            Node::Extent(grid, axis) => Node::Extent(self.grid(grid), axis),
            Node::Read(Read { version, grid, mut subscripts }) => {
                self.rename(subscripts.iter_mut().filter_map(Subscript::position_mut));
                Node::Read(Read { version: self.version(version), grid: self.grid(grid), subscripts })
            }
            Node::Gather(Gather { version, grid, mut assurance }, _) => {
                if let Assurance::Corner(of) = &mut assurance {
                    *of = self.node(*of);
                }
                Node::Gather(Gather { version: self.version(version), grid: self.grid(grid), assurance }, operands)
            }
            Node::Interpolate(Interpolation { version, grid, mut site }, _) => {
                self.rename(site.nodes_mut());
                Node::Interpolate(
                    Interpolation { version: self.version(version), grid: self.grid(grid), site },
                    operands,
                )
            }
            Node::Apply(op, _) => Node::Apply(op, operands),
            leaf @ (Node::Const(_) | Node::Host(_) | Node::Counter | Node::Index(_)) => leaf,
        }
    }

    fn stage(&self, mut stage: Stage) -> Stage {
        self.rename(stage.uniforms_mut());
        self.rename(stage.values_mut().into_iter().map(|value| &mut value.node));
        stage.changes_mut().into_iter().flatten().for_each(|version| *version = self.version(*version));
        if let StageKind::Scatter(scatter) = &mut stage.kind {
            self.rename(scatter.site.bounds.as_flattened_mut().iter_mut().chain([&mut scatter.site.set]));
            self.rename(scatter.coordinates.iter_mut().map(|it| &mut it.node).chain(&mut scatter.extents));
        }
        stage
    }

    fn requirement(&self, mut requirement: Requirement) -> Requirement {
        self.rename(requirement.nodes_mut());
        match &mut requirement {
            Requirement::SameShape { grid, like } => [*grid, *like] = [*grid, *like].map(|grid| self.grid(grid)),
            Requirement::PointsInside { grid, .. } | Requirement::WrittenInside { grid, .. } => {
                *grid = self.grid(*grid)
            }
            _ => {}
        }
        requirement
    }
}
