//! Runs one graph of a segment.

use crate::device::lent::{Lent, Totals};
use crate::device::{Device, outermost};
use crate::error::{Error, Result};
use crate::execute::cpu::{Cpu, Functions};
use crate::execute::executable::Executable;
use crate::execute::grids::Grids;
use crate::report::{Execution, Origin, SegmentReport};
use std::ops::Range;
use std::sync::{Arc, LazyLock};
use std::time::Instant;
use stencil_ir::{Artifact, Call, Graph, NO_FAULT, Obstacle, Type, Value, verdict};

/// Runs the graphs that have no grid, but only reduce into host variables.
pub(super) static HOST: LazyLock<Device> = LazyLock::new(|| Device::new(Box::new(Cpu::default()), None));

pub(super) struct Leaf {
    executable: Executable,
    origin: Arc<Origin>,
    hosts: Vec<(usize, Type)>,
}

impl Leaf {
    pub fn new(artifact: Artifact, [whole, part]: &'static [&[Functions]; 2], host_loop: Option<Obstacle>) -> Leaf {
        let graph = &artifact.written;
        let line = graph.stages.first().map(|stage| stage.line);
        let origin = Arc::new(Origin { program: graph.program.clone(), line, host_loop });
        Leaf { origin, hosts: graph.hosts().collect(), executable: Executable::new(artifact, [whole, part]) }
    }

    pub fn artifact(&self) -> &Artifact {
        &self.executable.artifact
    }

    /// Queues these `steps`, within a [`ProgramCall`](outermost::ProgramCall). It waits for the device only if the graph
    /// has a flag, or is lent a total.
    pub fn run(&self, lent: &mut [Lent<'_>], hosts: &[Value], steps: Range<i64>) -> Result<()> {
        let graph = &self.artifact().written;
        let Some(grid) = graph.flag else { return self.run_graph(lent, hosts, steps) };
        let (mut flag, mut all) = (NO_FAULT, Vec::from_iter(lent.iter_mut().map(Lent::reborrow)));
        all[grid.0] = Lent::Total(Type::I64, bytemuck::bytes_of_mut(&mut flag));
        self.run_graph(&mut all, hosts, steps)?;
        verdict(graph, flag, |grid| lent[grid.0].grid().map_or(&[1], |grid| grid.shape())).map_err(Error::refusal)
    }

    fn run_graph(&self, lent: &mut [Lent<'_>], hosts: &[Value], steps: Range<i64>) -> Result<()> {
        let start = Instant::now();
        let call = Call { layouts: lent.iter().map_while(Lent::layout).collect(), hosts: hosts.to_vec(), steps };
        self.verify_signature(lent, &call)?;
        if !lent.is_empty() {
            let device = the_one_device(&self.artifact().written, lent)?;
            outermost::uses(&device, Some(&self.origin));
            let execution = execute(&device, &self.executable, lent, &call)?;
            let (origin, steps) = (self.origin.clone(), call.step_count());
            let report = SegmentReport::new(origin, device.name(), steps, start.elapsed(), execution);
            report.publish();
            device.set_report(report);
        }
        Ok(())
    }

    /// Kernels trust the graph about every type and rank, so memory safety rests on this.
    fn verify_signature(&self, lent: &[Lent<'_>], Call { layouts, hosts, .. }: &Call) -> Result<()> {
        let graph = &self.executable.artifact.written;
        let grids_match = [lent.len(), layouts.len()] == [graph.grids.len(); 2]
            && lent.iter().zip(layouts).zip(&graph.grids).all(|((lent, layout), info)| {
                (layout.ty(), layout.shape().len()) == (info.ty, info.rank())
                    && !(info.written && matches!(lent, Lent::Read(_)))
            });
        if grids_match && self.hosts.iter().all(|&(position, ty)| hosts.get(position).is_some_and(|x| x.ty() == ty)) {
            return Ok(());
        }
        let what = if grids_match { "host values" } else { "grids" };
        Err(Error::Argument(format!("in `{}`: the {what} are not of the types it was compiled for", graph.program)))
    }
}

fn the_one_device(graph: &Graph, lent: &[Lent<'_>]) -> Result<Device> {
    let mut placed = lent.iter().zip(&graph.grids).filter_map(|(lent, info)| Some((&info.name, lent.grid()?.device())));
    let Some((first, device)) = placed.next() else { return Ok(HOST.clone()) };
    let Some((stray, other)) = placed.find(|(_, other)| *other != device) else { return Ok(device.clone()) };
    let [here, there] = [device, other].map(Device::name);
    let hint = if here == there { " that was opened separately; make both from one `Device`" } else { "" };
    let program = &graph.program;
    Err(Error::MixedDevices(format!(
        "in `{program}`: `{first}` is on {here}, but `{stray}` is on another device, {there}{hint}"
    )))
}

fn execute(device: &Device, segment: &Executable, lent: &mut [Lent<'_>], call: &Call) -> Result<Execution> {
    if let Some(ranks) = device.ranks() {
        return ranks.run(device, segment, lent, call);
    }
    segment.check(call)?;
    let (executor, graph) = (device.executor(), &segment.artifact.written);
    let mut totals = Totals::upload(executor, graph, lent)?;
    let execution =
        executor.engine.run(segment, call, &mut Grids::new(executor, graph, &call.layouts, totals.loans(lent)))?;
    totals.download(lent).map(|()| execution)
}
