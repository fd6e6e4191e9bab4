//! Builds one segment from the runs of several, and from arithmetic of their script.

use super::merge;
use indexmap::IndexSet;
use std::borrow::Borrow;
use std::collections::BTreeMap;
use stencil_ir::script::{Place, Run, Script, Segment, Statement, Variable};
use stencil_ir::{
    Element, Frozen, Graph, GridId, GridInfo, Node, NodeId, Nodes, Obstacle, Op, Read, Rule, RulesDiffer, Scratch,
    Span, Stage, StageKind, Subnormals, Subscript, Type, Update, Version,
};

/// A graph as it was written, and with its rounding fixed.
#[derive(Clone)]
pub(crate) struct Rounded {
    pub written: Graph,
    pub frozen: Frozen,
}

impl Borrow<Graph> for Rounded {
    fn borrow(&self) -> &Graph {
        &self.frozen
    }
}

/// What a graph has in the place of a variable, if the host is not to pass it.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Counter,
    /// The grid of its [`Place::Scalar`].
    Device,
}

/// Gives the source of a variable within the host value at a position.
pub(super) type Sources<'a> = &'a dyn Fn(usize, Variable) -> Option<Source>;

/// A segment that is being built.
#[derive(Clone)]
pub(super) struct Chain {
    /// As written, and frozen.
    graphs: [Graph; 2],
    places: Vec<Place>,
    /// Nodes of the script.
    hosts: IndexSet<NodeId>,
    scratch: Vec<Scratch>,
    obstacle: Option<Obstacle>,
}

impl Chain {
    pub fn new(program: &str, subnormals: Subnormals) -> Chain {
        let graph = Graph { program: program.to_owned(), nodes: Nodes::new(subnormals), ..Graph::default() };
        let (places, hosts, scratch, obstacle) = Default::default();
        Chain { graphs: [graph.clone(), graph], places, hosts, scratch, obstacle }
    }

    /// One that has just the modes of `graph`.
    pub fn like(graph: &Graph) -> Chain {
        let mut chain = Chain::new(&graph.program, graph.nodes.subnormals());
        for own in &mut chain.graphs {
            (own.is_strict, own.is_reuse_off) = (graph.is_strict, graph.is_reuse_off);
        }
        chain
    }

    /// The segment so far, as written.
    pub fn written(&self) -> &Graph {
        &self.graphs[0]
    }

    /// The same with one step of `run` after it, if the two can be one graph.
    pub fn then(&self, script: &Script<Rounded>, run: &Run, source: Sources<'_>) -> Option<Chain> {
        let (own, next) = (self.written(), &script.segments[run.segment].graph.written);
        // A program may be given one grid under two names, and read it by different rules.
        let has_twins = |all: &[Place]| (0..all.len()).any(|at| all[at] != Place::Own && all[..at].contains(&all[at]));
        let are_apart = run.repeats
            || next.flag.is_some()
            || (own.nodes.subnormals(), own.is_reuse_off) != (next.nodes.subnormals(), next.is_reuse_off)
            || has_twins(&self.places)
            || has_twins(&run.grids);
        let mut both = (!are_apart).then(|| self.clone())?;
        both.add_run(script, run, source).ok()?;
        if own.program != next.program {
            both.graphs.iter_mut().for_each(|graph| script.program.clone_into(&mut graph.program));
        }
        Some(both)
    }

    /// The grid at `place`, if it is among so many first ones; or else a new one like `info`.
    fn grid(&mut self, place: Place, info: &GridInfo, among: usize) -> GridId {
        if let Some(known) = self.places[..among].iter().position(|&own| own == place && place != Place::Own) {
            return GridId(known);
        }
        self.places.push(place);
        let [grid, _] = self.graphs.each_mut().map(|graph| graph.add_grid(info));
        if let Place::Scalar(_) = place {
            self.graphs.iter_mut().for_each(|graph| _ = graph.scalars.insert(grid));
        }
        grid
    }

    /// The grid that holds `variable` on the device.
    pub fn scalar(&mut self, variable: Variable, ty: Type) -> GridId {
        let (name, ty, rules) = ("a number".to_owned(), ty.in_cells(), vec![[Rule::None; 2]]);
        let info = GridInfo {
            name,
            ty,
            first_component: GridId(0),
            rules,
            written: false,
            holds_coordinates: false,
            is_scratch: false,
        };
        self.grid(Place::Scalar(variable), &info, self.places.len())
    }

    /// Has its stages do nothing while `variable` is not zero.
    pub fn stop_by(&mut self, variable: Variable) {
        let stop = self.scalar(variable, Type::I64);
        self.graphs.iter_mut().for_each(|graph| graph.stop = Some(stop));
    }

    /// A `value` of the script as a node of each graph. The host computes all that depends on no variable with a `source`.
    fn import(
        &mut self,
        from: &Nodes,
        value: NodeId,
        at: Option<Subscript>,
        source: &dyn Fn(Variable) -> Option<Source>,
    ) -> [NodeId; 2] {
        let mut built: BTreeMap<NodeId, [NodeId; 2]> = BTreeMap::new();
        for id in from.closure([value]) {
            let ty = from.ty(id);
            let own = match &from[id] {
                &Node::Host(position) => match source(Variable(position)) {
                    None => continue,
                    Some(Source::Counter) => self.graphs.each_mut().map(|graph| graph.nodes.counter().node),
                    Some(Source::Device) => {
                        let grid = self.scalar(Variable(position), ty);
                        self.graphs.each_mut().map(|graph| read_scalar(graph, grid, ty, at))
                    }
                },
                Node::Apply(op, operands) if operands.iter().any(|operand| built.contains_key(&operand.node)) => {
                    let operand =
                        |it: &Element| built.get(&it.node).copied().unwrap_or_else(|| self.operand(from, it.node));
                    let operands = Vec::from_iter(operands.iter().map(operand));
                    let of_graph = |which: usize| Vec::from_iter(operands.iter().map(|it| it[which].into()));
                    [0, 1].map(|which| self.graphs[which].nodes.apply(*op, &of_graph(which)).node)
                }
                _ => continue,
            };
            built.insert(id, own);
        }
        built.remove(&value).unwrap_or_else(|| self.host(from, value))
    }

    fn operand(&mut self, from: &Nodes, value: NodeId) -> [NodeId; 2] {
        let Some(constant) = from.as_constant(value) else { return self.host(from, value) };
        self.graphs.each_mut().map(|graph| graph.nodes.constant(constant).node)
    }

    fn host(&mut self, from: &Nodes, value: NodeId) -> [NodeId; 2] {
        let position = self.hosts.insert_full(value).0;
        self.graphs.each_mut().map(|graph| graph.nodes.host(position, from.ty(value)).node)
    }

    /// Adds the stages of `run`.
    pub fn add_run(&mut self, script: &Script<Rounded>, run: &Run, source: Sources<'_>) -> Result<(), RulesDiffer> {
        let Segment { graph: Rounded { written, frozen }, scratch, obstacle } = &script.segments[run.segment];
        let (earlier, grids) = (self.places.len(), run.grids.iter().zip(&written.grids));
        let grids = Vec::from_iter(grids.map(|(&place, info)| self.grid(place, info, earlier)));
        let import =
            |(position, &value)| self.import(&script.nodes, value, None, &|variable| source(position, variable));
        let hosts = Vec::from_iter(run.hosts.iter().enumerate().map(import));
        let [as_written, as_frozen] = [0, 1].map(|which| Vec::from_iter(hosts.iter().map(|host| host[which])));
        let new = self.graphs[0].append(written, &grids, &as_written)?;
        // The stand-in rules of a frozen graph would differ from another's lack of any. They come back at the end.
        let mut plain = Graph { guarded_faces: written.guarded_faces.clone(), ..(**frozen).clone() };
        written.guarded_faces.iter().for_each(|face| plain.grids[face.grid.0].rules[face.axis][face.side] = Rule::None);
        self.graphs[1].append(&plain, &grids, &as_frozen)?;
        self.scratch.extend(scratch.iter().map(|Scratch { grid, shape, like }| Scratch {
            grid: new.grid(*grid),
            shape: shape.iter().map(|&length| new.node(length)).collect(),
            like: like.map(|like| new.grid(like)),
        }));
        self.obstacle = self.obstacle.take().or(obstacle.clone());
        Ok(())
    }

    /// Adds a stage that assigns to variables on the device.
    pub fn add_scalars(
        &mut self,
        script: &Script<Rounded>,
        line: u32,
        assignments: impl IntoIterator<Item = (Variable, NodeId)>,
        source: &dyn Fn(Variable) -> Option<Source>,
    ) {
        let mut values = Vec::new();
        for (variable, value) in assignments {
            let own = self.import(&script.nodes, value, Subscript::aligned(1).next(), source);
            values.push((self.scalar(variable, script.nodes.ty(value)), own));
        }
        for (which, graph) in self.graphs.iter_mut().enumerate().filter(|_| !values.is_empty()) {
            let number = graph.last_version() + 1;
            let updates = values.iter().map(|&(grid, value)| {
                let value = graph.nodes.apply(Op::Cast(graph.grids[grid.0].ty), &[value[which].into()]);
                let version = Version { grid, number };
                graph.grids[grid.0].written = true;
                Update::new(version, std::mem::replace(&mut graph.results[grid.0], version), value)
            });
            let kind = StageKind::assigning(updates.collect(), false);
            let [start, end] = [0, 1].map(|n| graph.nodes.constant(Type::I64.of(n)).node);
            graph.stages.push(Stage { line, region: vec![Span { start, end }], kind });
        }
    }

    /// Has errors give this `value` of the script for the loop's counter.
    pub fn set_counter(&mut self, from: &Nodes, value: NodeId, source: &dyn Fn(Variable) -> Option<Source>) {
        let nodes = self.import(from, value, None, source);
        self.graphs.iter_mut().zip(nodes).for_each(|(graph, node)| graph.counter = Some(node));
    }

    /// Adds the segment to `script`, and gives its run.
    pub fn finish(self, script: &mut Script<Rounded>) -> Run {
        let Chain { graphs: [written, mut frozen], places, hosts, scratch, obstacle } = self;
        frozen.add_stand_in_rules();
        // The GPU's schedule finds the best kernel for the stages of scalars.
        let frozen = Frozen::new(if frozen.scalars.is_empty() { merge::stages(frozen) } else { frozen });
        script.once(
            Segment { graph: Rounded { written, frozen }, scratch, obstacle },
            places,
            hosts.into_iter().collect(),
        )
    }
}

/// The value of type `ty` that a grid of one cell holds by now. A stage of scalars reads it `at` its own point.
fn read_scalar(graph: &mut Graph, grid: GridId, ty: Type, at: Option<Subscript>) -> NodeId {
    let nodes = &mut graph.nodes;
    let at = at.unwrap_or_else(|| Subscript::At(nodes.constant(Type::I64.of(0)).node));
    let cell = nodes.read(Read { version: graph.results[grid.0], grid, subscripts: vec![at] }, ty.in_cells());
    match ty {
        Type::Bool => nodes.with_constant(Op::Ne, cell, 0).node,
        // A host value would have been flushed.
        _ => nodes.computed(cell).node,
    }
}

/// Drops the segments of `script` that no statement runs, and numbers the others in order.
pub(super) fn drop_unused<G>(script: &mut Script<G>) {
    fn keep<G>(block: &mut [Statement], all: &mut [Option<Segment<G>>], kept: &mut Vec<Segment<G>>) {
        for statement in block {
            if let Statement::Run(run) = statement {
                kept.extend(all[run.segment].take());
                run.segment = kept.len() - 1;
            }
            statement.blocks_mut().into_iter().for_each(|inner| keep(inner, all, kept));
        }
    }
    let mut all = Vec::from_iter(script.segments.drain(..).map(Some));
    keep(&mut script.body, &mut all, &mut script.segments);
}
