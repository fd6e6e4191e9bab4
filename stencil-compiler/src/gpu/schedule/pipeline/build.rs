//! Makes the pipeline of a run of stages.

use super::{Axes, Pipeline, Source, Step, Use, Work};
use crate::gpu::schedule::fusion;
use crate::gpu::schedule::stagger::{Stagger, assigned};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;
use stencil_ir::{
    Element, Frozen, GridId, GridInfo, Layout, Node, NodeId, Offset, Op, Reach, Reduction, Rule, Span, Stage, Type,
    Value, Version,
};

/// A node or a version, at an offset along the batch axes.
type Batched<T> = (T, Offset);
type Needed<T> = BTreeSet<Batched<T>>;

struct Assembly<'a> {
    graph: &'a Frozen,
    pipeline: Pipeline,
    /// Whether it assigns to grids of different shapes.
    is_staggered: bool,
    /// The nodes that depend on a [`Source`].
    streamed: HashSet<NodeId>,
    /// The name whose rules serve the reads of a version that stay inside it.
    usual_name: HashMap<Version, GridId>,
    reaches: BTreeMap<NodeId, Reach>,
    of_node: HashMap<Batched<NodeId>, usize>,
    of_version: HashMap<Batched<Version>, usize>,
    of_read: HashMap<Batched<Source>, usize>,
}

impl Pipeline {
    /// The pipeline that makes `outputs`, from stages with no obstacle between them. It is not timed yet.
    /// An edge of one cell along the last axis is a whole column.
    pub fn new(
        (graph, layouts): (&Frozen, &[Layout]),
        stages: Range<usize>,
        outputs: &[Version],
        grid: GridId,
        walk: Option<usize>,
    ) -> Pipeline {
        let run = &graph.stages[stages.clone()];
        let axes = Axes::new(run[0].rank(), walk);
        let wrapped = fusion::wrapped_axes(graph, run);
        let (steps, transient, terms) = Default::default();
        let pipeline = Pipeline {
            axes,
            grid,
            wrapped,
            steps,
            outputs: Vec::new(),
            transient,
            stages: stages.clone(),
            terms,
            alignment: u32::MAX,
            is_partial: false,
            computed: Vec::new(),
        };
        let stagger = Stagger::of(layouts, assigned(run));
        let is_staggered = stagger.is_some_and(|it| (0..axes.rank()).any(|axis| it.is_along(axis)));
        let mut assembly = Assembly::new(graph, pipeline, run, is_staggered);

        let (versions, nodes) = assembly.demand(run, outputs);
        for (position, nodes) in stages.zip(nodes) {
            nodes.into_iter().for_each(|node| assembly.add_node(node));
            for Reduction { value, .. } in graph.stages[position].reductions() {
                let operands = vec![assembly.operand(*value, Offset::ZERO)];
                let term = assembly.push(Work::Apply(Op::Group), operands, graph.nodes.ty(value.node), Offset::ZERO);
                assembly.pipeline.terms.push(term);
            }
            let Span { start, end } = graph.stages[position].region[axes.x];
            let column = match [start, end].map(|bound| graph.nodes.as_constant(bound).map(Value::as_i64)) {
                [Some(start), Some(end)] if graph.stages[position].is_edge() && end - 1 == start => Some(start as i32),
                _ => None,
            };
            for update in graph.stages[position].updates() {
                for &(_, batch) in versions.iter().filter(|(version, _)| *version == update.version) {
                    let previous = (!update.is_intermediate()).then(|| assembly.read((update.previous, batch), None));
                    let value = assembly.operand(update.value, batch);
                    let (work, operands) = match (previous.map(Use::from), column) {
                        (None, _) => (Work::Apply(Op::Group), vec![value]),
                        (Some(previous), Some(index)) => (Work::Column(index), vec![previous, value]),
                        (Some(previous), None) => (Work::Keep(position), vec![value, previous]),
                    };
                    let step = assembly.push(work, operands, graph.nodes.ty(update.value.node), batch);
                    assembly.of_version.insert((update.version, batch), step);
                }
            }
        }
        let outputs = outputs.iter().map(|&version| (version, assembly.of_version[&(version, Offset::ZERO)])).collect();
        let mut pipeline = Pipeline { outputs, ..assembly.pipeline };
        if graph.is_reuse_off {
            return pipeline.unshared();
        }
        pipeline.centre_on_users();
        pipeline
    }
}

impl<'a> Assembly<'a> {
    fn new(graph: &'a Frozen, pipeline: Pipeline, stages: &[Stage], is_staggered: bool) -> Assembly<'a> {
        let reaches = graph.nodes.footprint(stages.iter().flat_map(Stage::values));
        let (mut streamed, mut usual_name) = (HashSet::new(), HashMap::new());
        for (&node, &reach) in &reaches {
            match &graph.nodes[node] {
                Node::Read(read) if Source::of(graph, read, pipeline.axes).is_some() => {
                    streamed.insert(node);
                    if reach != Reach::default() && read.is_aligned(pipeline.axes.rank()) {
                        usual_name.entry(read.version).or_insert(read.grid);
                    }
                }
                other if other.operands().iter().any(|operand| streamed.contains(&operand.node)) => {
                    streamed.insert(node);
                }
                _ => {}
            }
        }
        let (of_node, of_version, of_read) = Default::default();
        Assembly { graph, pipeline, is_staggered, streamed, usual_name, reaches, of_node, of_version, of_read }
    }

    /// The versions that `outputs` need, and for each stage its streamed nodes.
    fn demand(&self, stages: &[Stage], outputs: &[Version]) -> (Needed<Version>, Vec<Needed<NodeId>>) {
        let mut versions: Needed<Version> = outputs.iter().map(|&version| (version, Offset::ZERO)).collect();
        let mut of_stages = vec![BTreeSet::new(); stages.len()];
        for (stage, nodes) in stages.iter().zip(&mut of_stages).rev() {
            let mut open: Vec<Batched<Element>> =
                stage.reductions().iter().map(|reduction| (reduction.value, Offset::ZERO)).collect();
            for update in stage.updates() {
                let batches: Vec<Offset> =
                    versions.iter().filter(|needed| needed.0 == update.version).map(|needed| needed.1).collect();
                versions.extend(batches.iter().map(|&batch| (update.previous, batch)));
                open.extend(batches.iter().map(|&batch| (update.value, batch)));
            }
            while let Some((element, batch)) = open.pop() {
                let batch = batch + self.pipeline.axes.split(element.shift).1;
                if self.streamed.contains(&element.node) && nodes.insert((element.node, batch)) {
                    let node = &self.graph.nodes[element.node];
                    open.extend(node.operands().iter().map(|&operand| (operand, batch)));
                    if let Node::Read(read) = node {
                        versions.insert((read.version, batch));
                    }
                }
            }
        }
        (versions, of_stages)
    }

    fn push(&mut self, work: Work, operands: Vec<Use>, ty: Type, batch: Offset) -> usize {
        self.pipeline.steps.push(Step { work, operands, ty, batch, delay: 0 });
        self.pipeline.steps.len() - 1
    }

    fn add_node(&mut self, (node, batch): Batched<NodeId>) {
        if self.of_node.contains_key(&(node, batch)) {
            return;
        }
        let step = match &self.graph.nodes[node] {
            Node::Read(read) if !read.is_aligned(self.pipeline.axes.rank()) => {
                self.load((Source::of(self.graph, read, self.pipeline.axes).expect("it is streamed"), batch))
            }
            Node::Read(read) => {
                // Only a version that is made here can be known to have the shape of the region's grid.
                let stays_inside = !self.is_staggered
                    && self.reaches[&node] == Reach::default()
                    && self.of_version.contains_key(&(read.version, batch));
                self.read((read.version, batch), Some(read.grid).filter(|_| !stays_inside))
            }
            Node::Apply(op, operands) => {
                let operands = operands.iter().map(|&operand| self.operand(operand, batch)).collect();
                self.push(Work::Apply(*op), operands, self.graph.nodes.ty(node), batch)
            }
            Node::Gather(gather, subscripts) => {
                let operands = subscripts.iter().map(|&subscript| self.operand(subscript, batch)).collect();
                self.push(Work::Gather(*gather), operands, self.graph.nodes.ty(node), batch)
            }
            _ => unreachable!("only reads and what uses them are streamed"),
        };
        self.of_node.insert((node, batch), step);
    }

    fn operand(&mut self, element: Element, batch: Offset) -> Use {
        let (shift, further) = self.pipeline.axes.split(element.shift);
        let key = (element.node, batch + further);
        if !self.of_node.contains_key(&key) {
            let step =
                self.push(Work::Direct(element.node.into()), Vec::new(), self.graph.nodes.ty(element.node), key.1);
            self.of_node.insert(key, step);
        }
        Use { step: self.of_node[&key], shift }
    }

    /// The step that reads a version by `name`; by any name, if the read stays inside the grid.
    /// Names with equal rules share a step, so that the version is held once.
    fn read(&mut self, (version, batch): Batched<Version>, name: Option<GridId>) -> usize {
        let grids = &self.graph.grids;
        let name = name.or(self.usual_name.get(&version).copied()).unwrap_or(version.grid);
        let is_alike = |grid: &GridInfo| grid.rules == grids[name.0].rules && grid.ty == grids[name.0].ty;
        let name = grids.iter().position(is_alike).map_or(name, GridId);
        self.load((Source::aligned(version, name, self.pipeline.axes.rank()), batch))
    }

    fn load(&mut self, key @ (source, batch): Batched<Source>) -> usize {
        if let Some(&step) = self.of_read.get(&key) {
            return step;
        }
        let GridInfo { ty, ref rules, .. } = self.graph.grids[source.name.0];
        let has_constants = rules.iter().flatten().any(|rule| matches!(rule, Rule::Constant(_)));
        let step = match self.of_version.get(&(source.version, batch)) {
            Some(&made) if has_constants => self.push(Work::Bound(source), vec![made.into()], ty, batch),
            Some(&made) => made,
            None => self.push(Work::Load(source), Vec::new(), ty, batch),
        };
        self.of_read.insert(key, step);
        step
    }
}
