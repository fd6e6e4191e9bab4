//! The numbers that a program keeps on the device; see [`Graph::scalars`](stencil_ir::Graph::scalars).
//!
//! A kernel loads each once, runs scalar stages on its registers, and at last stores those that have changed.

use super::builder::Lowered;
use super::context::{Context, Reads};
use crate::gpu::kernel::{Address, Operand};
use crate::gpu::schedule::{ArgumentKind, Pass};
use std::collections::BTreeSet;
use stencil_ir::{Arithmetic, Element, Frozen, GridId, MAX_RANK, Node, Op, Stage, Value, Version};

const ZERO: Operand = Operand::Constant(Value::I64(0));

/// All versions of a scalar are in one buffer. One pointer serves loads and stores, since each adds to the cost of a launch.
pub(super) fn argument(scalar: GridId) -> ArgumentKind {
    ArgumentKind::Output(Version::initial(scalar))
}

/// The kernel of one thread for scalar stages that no other carries.
pub(super) fn kernel(graph: &Frozen, pass: &Pass) -> Lowered {
    let (mut context, stages) = (Context::new(graph, &[], None), &graph.stages[pass.span.clone()]);
    context.load_scalars(stages);
    context.run_scalar_stages(stages);
    context.store_scalars(stages);
    context.code.finish()
}

impl Context<'_> {
    fn scalar_address(&mut self, grid: GridId) -> Address {
        let memory = self.code.buffer(argument(grid), self.graph.grids[grid.0].ty);
        Address { memory, index: 0.into(), offset: 0 }
    }

    fn load(&mut self, versions: impl Iterator<Item = Version>) {
        for grid in versions.map(|version| version.grid).filter(|grid| self.graph.scalars.contains(grid)) {
            if !self.scalars.contains_key(&grid) {
                let address = self.scalar_address(grid);
                self.scalars.insert(grid, self.code.load_cell(address));
            }
        }
    }

    /// Loads the scalars that `stages` read or replace.
    pub fn load_scalars(&mut self, stages: &[Stage]) {
        let nodes = &self.graph.nodes;
        self.load(stages.iter().flat_map(|stage| stage.versions_read(nodes)));
    }

    /// Loads the scalars that the cells of `stages` need.
    pub fn load_operands(&mut self, stages: &[Stage]) {
        if !self.graph.scalars.is_empty() {
            self.load(self.graph.nodes.versions(stages.iter().flat_map(Stage::values)));
        }
    }

    /// The same, and computes what depends on nothing else, so that no loop has to.
    pub fn start_scalars(&mut self, stages: &[Stage]) {
        self.load_operands(stages);
        if self.scalars.is_empty() {
            return;
        }
        let (nodes, mut fixed) = (&self.graph.nodes, BTreeSet::new());
        for node in nodes.footprint(stages.iter().flat_map(Stage::values)).into_keys() {
            let is_fixed = match &nodes[node] {
                Node::Read(read) => self.scalars.contains_key(&read.version.grid),
                Node::Apply(_, all) => all.iter().all(|it| nodes.is_uniform(it.node) || fixed.contains(&it.node)),
                _ => false,
            };
            fixed.extend((is_fixed && !nodes.is_uniform(node)).then_some(node));
        }
        self.evaluate(&Vec::from_iter(fixed.into_iter().map(Element::from)), &[ZERO; MAX_RANK], Reads::Inside);
    }

    /// Whether the program goes on after `stages`, if it did before them.
    pub fn goes_on(&mut self, stages: &[Stage]) -> Operand {
        let stop = self.graph.stop.filter(|_| stages.iter().any(|stage| self.graph.may_stop(stage)));
        stop.map_or(true.into(), |stop| self.code.apply(Op::Eq, &[self.scalars[&stop], ZERO]))
    }

    /// Runs scalar stages, until one stops the program.
    pub fn run_scalar_stages(&mut self, stages: &[Stage]) {
        for (position, stage) in stages.iter().enumerate() {
            let goes_on = self.goes_on(&stages[..position]);
            let values = self.evaluate(stage.values().as_slice(), &[ZERO], Reads::Inside);
            for (update, value) in stage.updates().iter().zip(values) {
                let grid = update.version.grid;
                self.scalars.insert(grid, self.code.select(goes_on, value, self.scalars[&grid]));
            }
        }
    }

    /// The scalars that `stages` change.
    pub fn scalars_changed(&self, stages: &[Stage]) -> BTreeSet<GridId> {
        let changed = stages.iter().flat_map(Stage::changes).map(|(version, _)| version.grid);
        changed.filter(|grid| self.graph.scalars.contains(grid)).collect()
    }

    pub fn store_scalars(&mut self, stages: &[Stage]) {
        for grid in self.scalars_changed(stages) {
            let address = self.scalar_address(grid);
            self.code.store(address, &[self.scalars[&grid]]);
        }
    }
}
