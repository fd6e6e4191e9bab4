//! Stores the work that is the same in every step of a segment, once that has had enough steps and if memory allows.

use super::leaf::Leaf;
use super::scratch;
use crate::device::AnyGrid;
use crate::device::held::Held;
use crate::device::lent::{Lent, whole_call};
use crate::error::{Error, Result};
use std::collections::BTreeMap;
use std::ops::Range;
use stencil_ir::script::{Hoisted, Place, Run, Script};
use stencil_ir::{Inputs, Stage, Value};

/// A prologue takes about as long as a step or two.
const LEAST_STEPS: u64 = 4;

/// What a running script has stored, by segment.
#[derive(Default)]
pub(super) struct Hoists {
    all: BTreeMap<usize, Hoist>,
    is_memory_short: bool,
}

struct Hoist {
    /// What its grids are computed from.
    sources: Vec<Place>,
    inputs: Inputs,
    hosts: Vec<Value>,
    /// The steps since one of those changed.
    steps: u64,
    grids: Vec<AnyGrid>,
}

impl Hoist {
    fn new(prologue: &Leaf, run: &Run, hosts: &[Value]) -> Hoist {
        let graph = &prologue.artifact().frozen;
        let values = || graph.stages.iter().flat_map(Stage::values);
        let numbers = graph.nodes.reads(values()).flat_map(|(read, _)| &read.subscripts).filter_map(|it| it.position());
        let numbers = numbers.chain(graph.stages.iter().flat_map(Stage::uniforms)).chain(graph.rule_numbers());
        Hoist {
            sources: graph.nodes.versions(values()).map(|version| run.grids[version.grid.0]).collect(),
            inputs: Inputs::of(&graph.nodes, values().map(|value| value.node).chain(numbers)),
            hosts: hosts.to_vec(),
            steps: 0,
            grids: Vec::new(),
        }
    }
}

impl Hoists {
    pub fn forget(&mut self) {
        self.all.clear();
    }

    /// Queues the `steps` of a `run` in the better way.
    pub fn run(
        &mut self,
        (script, run): (&Script<Leaf>, &Run),
        (lent, hosts): (&mut [Lent<'_>], &[Value]),
        steps: Range<i64>,
        mut held: Option<&mut Held>,
    ) -> Result<()> {
        let leaf = &script.segments[run.segment].graph;
        let is_whole = || lent.iter().filter_map(Lent::grid).all(|grid| grid.device().ranks().is_none());
        if script.hoisted.is_empty() || self.is_memory_short || !is_whole() {
            return leaf.run(lent, hosts, steps, held);
        }
        let grids = || run.grids.iter().zip(&leaf.artifact().written.grids);
        self.all.retain(|_, hoist| !grids().any(|(place, grid)| grid.written && hoist.sources.contains(place)));
        let outcome = match script.hoisted.get(&run.segment).filter(|it| self.is_due((script, run), it, hosts, &steps))
        {
            Some(&hoisted) => {
                self.run_hoisted((script, run), hoisted, (lent, hosts), steps.clone(), held.as_deref_mut())
            }
            None => leaf.run(lent, hosts, steps.clone(), held.as_deref_mut()),
        };
        if let Err(Error::OutOfMemory(_)) = outcome {
            *self = Hoists { is_memory_short: true, ..Hoists::default() };
            return leaf.run(lent, hosts, steps, held);
        }
        outcome
    }

    /// Counts the `steps`, and tells whether there have been enough.
    fn is_due(
        &mut self,
        (script, run): (&Script<Leaf>, &Run),
        hoisted: &Hoisted,
        hosts: &[Value],
        steps: &Range<i64>,
    ) -> bool {
        let new = || Hoist::new(&script.segments[hoisted.prologue].graph, run, hosts);
        let hoist = self.all.entry(run.segment).or_insert_with(new);
        if !hoist.inputs.agree(&hoist.hosts, hosts) {
            (hoist.hosts, hoist.steps, hoist.grids) = (hosts.to_vec(), 0, Vec::new());
        }
        hoist.steps = hoist.steps.saturating_add(steps.end.abs_diff(steps.start));
        hoist.steps >= LEAST_STEPS
    }

    fn run_hoisted(
        &mut self,
        (script, run): (&Script<Leaf>, &Run),
        hoisted: Hoisted,
        (lent, hosts): (&mut [Lent<'_>], &[Value]),
        steps: Range<i64>,
        mut held: Option<&mut Held>,
    ) -> Result<()> {
        let [own, prologue, rest] = [run.segment, hoisted.prologue, hoisted.steps].map(|at| &script.segments[at]);
        let grids = &mut self.all.get_mut(&run.segment).expect("its steps have been counted").grids;
        let mut all = Vec::from_iter(lent.iter_mut().map(Lent::reborrow));
        if grids.is_empty() {
            own.graph.check(&all, &whole_call(&own.graph.artifact().written, &all, hosts, steps.clone()))?;
            let mut made = scratch::make(&prologue.graph.artifact().written, &prologue.scratch, &all, hosts)?;
            let mut both = Vec::from_iter(all.iter_mut().map(Lent::reborrow).chain(made.iter_mut().map(Lent::Write)));
            prologue.graph.run(&mut both, hosts, steps.start..steps.start + 1, held.as_deref_mut())?;
            *grids = made;
        }
        all.extend(grids.iter().map(Lent::Read));
        rest.graph.run(&mut all, hosts, steps, held)
    }
}
