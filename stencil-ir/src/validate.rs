//! What every pass may rely on, and must leave true. Tests check it between passes.

use crate::graph::{Assurance, Gather, Graph, GridId, Interpolation, Node, Read, Stage, Version};
use crate::number::Type;
use crate::script::{Place, Script, Segment, Statement};
use std::borrow::Borrow;
use std::collections::HashSet;

/// How far a graph has been compiled. Each phase keeps the promises of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// Types and ranks agree, and each version is made once, before it is read.
    Written,
    /// No interpolation is left.
    Expanded,
    /// Nothing reads a version that has been changed in place.
    Frozen,
}

/// The promise that is broken.
pub type Invalid = &'static str;

fn ensure(holds: bool, otherwise: Invalid) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err(otherwise) }
}

impl<G: Borrow<Graph>> Script<G> {
    /// Whether its statements suit its variables and segments, and its graphs keep the promises of `phase`.
    pub fn validate(&self, phase: Phase) -> Result<(), Invalid> {
        let (ty, mut seen) = (|node| self.nodes.ty(node), HashSet::new());
        Statement::all(&self.body).into_iter().try_for_each(|statement| match statement {
            Statement::Run(run) => {
                let Segment { graph, scratch, .. } = &self.segments[run.segment];
                let graph: &Graph = graph.borrow();
                ensure(seen.insert(run.segment), "a segment has two runs")?;
                ensure(run.steps.map(ty) == [Type::I64; 2], "a step is no `i64`")?;
                let is_given =
                    |(position, wanted): (usize, Type)| run.hosts.get(position).copied().map(ty) == Some(wanted);
                ensure(graph.hosts().all(is_given), "a host value does not suit its segment")?;
                let is_own = |grid| graph.flag == Some(grid) || scratch.iter().any(|it| it.grid == grid);
                let own = (0..graph.grids.len()).map(|grid| is_own(GridId(grid)));
                ensure(own.eq(run.grids.iter().map(|&place| place == Place::Own)), "a grid has no place")?;
                graph.validate(phase)
            }
            Statement::Assign(all) => ensure(
                all.iter().all(|&(to, value)| self.variables[to.0] == ty(value)),
                "a value does not suit its variable",
            ),
            Statement::If(it) => ensure(it.condition.is_none_or(|it| ty(it) == Type::Bool), "a condition is no `bool`"),
            _ => Ok(()),
        })
    }
}

impl Graph {
    /// Whether it keeps the promises of `phase`.
    pub fn validate(&self, phase: Phase) -> Result<(), Invalid> {
        let mut live: HashSet<Version> = (0..self.results.len()).map(|grid| Version::initial(GridId(grid))).collect();
        let mut made = live.clone();
        for stage in &self.stages {
            self.validate_values(stage, phase)?;
            // A sweep reads what it makes.
            let is_known = |version| {
                live.contains(&version) || stage.sweep().is_some() && stage.changes().any(|(own, _)| own == version)
            };
            ensure(self.nodes.versions(stage.values()).all(is_known), "a version is read that no buffer holds")?;
            for (position, (version, previous)) in stage.changes().enumerate() {
                ensure(made.insert(version) && live.insert(version), "a version is made twice")?;
                ensure(live.contains(&previous), "a version is replaced that no buffer holds")?;
                if phase == Phase::Frozen && position >= stage.updates().len() {
                    live.remove(&previous);
                }
            }
        }
        ensure(self.results.iter().all(|result| live.remove(result)), "a result has no buffer of its own")?;
        self.validate_scalars()
    }

    fn validate_scalars(&self) -> Result<(), Invalid> {
        let is_scalar = |version: &Version| self.scalars.contains(&version.grid);
        let is_flag = |stop| self.scalars.contains(&stop) && self.grids[stop.0].ty == Type::I64;
        ensure(self.stop.is_none_or(is_flag), "the stop is no scalar `i64`")?;
        let mut latest: HashSet<Version> = self.scalars.iter().copied().map(Version::initial).collect();
        for stage in &self.stages {
            let mut read = self.nodes.versions(stage.values()).filter(is_scalar);
            ensure(read.all(|version| latest.contains(&version)), "a scalar is read that has been replaced")?;
            for (version, previous) in stage.changes().filter(|(version, _)| is_scalar(version)) {
                ensure(latest.remove(&previous) && latest.insert(version), "a scalar is replaced twice")?;
            }
            let mut totals = stage.reductions().iter().filter(|it| is_scalar(&it.version));
            ensure(totals.all(|it| !it.kept_axes().contains(&true)), "a reduction to a scalar keeps an axis")?;
            let is_at = |node, index| self.nodes.as_constant(node) == Some(Type::I64.of(index));
            let has_one_point = matches!(stage.region[..], [span] if is_at(span.start, 0) && is_at(span.end, 1));
            let is_plain = stage.reductions().is_empty() && stage.versions_read(&self.nodes).all(|it| is_scalar(&it));
            ensure(!self.is_scalar(stage) || has_one_point && is_plain, "a stage has scalars and more")?;
        }
        let stays = |last: &Version| self.results[last.grid.0] == *last;
        ensure(latest.iter().all(stays), "a scalar leaves its buffer")
    }

    fn validate_values(&self, stage: &Stage, phase: Phase) -> Result<(), Invalid> {
        let (nodes, grid) = (&self.nodes, |version: Version| &self.grids[version.grid.0]);
        let suits = |version, node, rank| (grid(version).ty, grid(version).rank()) == (nodes.ty(node), rank);
        let is_index = |node| nodes.is_uniform(node) && nodes.ty(node) == Type::I64;
        let mut bounds = stage.region.iter().flat_map(|span| [span.start, span.end]);
        ensure(bounds.all(is_index), "a bound is no uniform `i64`")?;
        let updated = stage.updates().iter().map(|it| (it.version, it.value, stage.rank()));
        let reduced = stage.reductions().iter().map(|it| (it.version, it.value, it.target.len()));
        let writes = stage.sweep().into_iter().flat_map(|sweep| sweep.writes());
        let swept = writes.map(|(version, it)| (version, it.value, it.subscripts.len()));
        for (version, value, rank) in updated.chain(reduced).chain(swept) {
            ensure(suits(version, value.node, rank), "a value does not suit its grid")?;
        }
        nodes.footprint(stage.values()).into_keys().try_for_each(|node| {
            let (version, rank) = match &nodes[node] {
                Node::Index(axis) => return ensure(*axis < stage.rank(), "an index is not one of the loop's"),
                Node::Gather(Gather { assurance: Assurance::Corner(of), .. }, _)
                    if !matches!(nodes[*of], Node::Interpolate(..)) =>
                {
                    return Err("a corner is of no interpolation");
                }
                Node::Interpolate(..) if phase >= Phase::Expanded => return Err("an interpolation is left"),
                Node::Read(Read { version, subscripts, .. }) => (*version, subscripts.len()),
                Node::Gather(Gather { version, .. }, at) | Node::Interpolate(Interpolation { version, .. }, at) => {
                    (*version, at.len())
                }
                _ => return Ok(()),
            };
            ensure(suits(version, node, rank), "a read does not suit its grid")
        })
    }
}
