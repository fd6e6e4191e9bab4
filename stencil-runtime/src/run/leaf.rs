//! Runs one graph of a segment.

use super::pace::with_pauses;
use crate::device::held::Held;
use crate::device::lent::{Lent, Totals};
use crate::device::{AnyGrid, Device, outermost};
use crate::error::{Error, Result};
use crate::execute::cpu::{Cpu, Functions};
use crate::execute::executable::Executable;
use crate::execute::grids::Grids;
use crate::report::{self, Cause, Execution, Origin, SegmentReport};
use std::ops::Range;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Instant;
use stencil_ir::{Artifact, Call, Graph, GridId, NO_FAULT, Obstacle, Overwritten, Type, Value, verdict};

/// Runs the graphs that have no grid, but only reduce into host variables.
pub(super) static HOST: LazyLock<Device> = LazyLock::new(|| Device::new(Box::new(Cpu::default()), None));

pub(super) struct Leaf {
    executable: Executable,
    origin: Arc<Origin>,
    hosts: Vec<(usize, Type)>,
    /// Worked out when it first meets a blank grid.
    overwritten: OnceLock<Overwritten>,
}

impl Leaf {
    pub fn new(artifact: Artifact, [whole, part]: &'static [&[Functions]; 2], host_loop: Option<Obstacle>) -> Leaf {
        let graph = &artifact.written;
        let line = graph.stages.first().map(|stage| stage.line);
        let origin = Arc::new(Origin::new(graph.program.clone(), line, host_loop));
        Leaf {
            origin,
            hosts: graph.hosts().collect(),
            overwritten: OnceLock::new(),
            executable: Executable::new(artifact, [whole, part]),
        }
    }

    pub fn executable(&self) -> &Executable {
        &self.executable
    }

    pub fn line(&self) -> Option<u32> {
        self.origin.line
    }

    pub fn artifact(&self) -> &Artifact {
        &self.executable.artifact
    }

    /// Whether a run would start.
    pub fn check(&self, lent: &[Lent<'_>], call: &Call) -> Result<()> {
        the_one_device(&self.artifact().written, lent)?;
        self.executable.check(call)
    }

    /// Queues these `steps`, within a [`ProgramCall`](outermost::ProgramCall). It waits for the device only if the graph
    /// has a flag, or is lent a total.
    /// Its temporaries are `held`, if the caller may have to take the run back.
    pub fn run(
        &self,
        lent: &mut [Lent<'_>],
        hosts: &[Value],
        steps: Range<i64>,
        mut held: Option<&mut Held>,
    ) -> Result<()> {
        with_pauses((&self.executable, &HOST), (lent, hosts), steps, |lent, steps| {
            self.run_and_check(lent, hosts, steps, held.as_deref_mut())
        })
    }

    fn run_and_check(
        &self,
        lent: &mut [Lent<'_>],
        hosts: &[Value],
        steps: Range<i64>,
        held: Option<&mut Held>,
    ) -> Result<()> {
        let graph = &self.artifact().written;
        let Some(grid) = graph.flag else { return self.run_graph(lent, hosts, steps, held) };
        let (mut flag, mut all) = (NO_FAULT, Vec::from_iter(lent.iter_mut().map(Lent::reborrow)));
        all[grid.0] = Lent::Total(Type::I64, bytemuck::bytes_of_mut(&mut flag));
        self.run_graph(&mut all, hosts, steps, held)?;
        verdict(graph, flag, |grid| lent[grid.0].grid().map_or(&[1], |grid| grid.shape())).map_err(Error::refusal)
    }

    fn run_graph(
        &self,
        lent: &mut [Lent<'_>],
        hosts: &[Value],
        steps: Range<i64>,
        held: Option<&mut Held>,
    ) -> Result<()> {
        let start = Instant::now();
        let mut call = Call { layouts: Vec::with_capacity(lent.len()), hosts: hosts.to_vec(), steps };
        call.layouts.extend(lent.iter().map_while(Lent::layout));
        self.verify_signature(lent, &call)?;
        if !lent.is_empty() {
            let device = the_one_device(&self.artifact().written, lent)?;
            outermost::uses(&device, Some(&self.origin));
            let execution = self.execute(&device, lent, &call, held)?;
            let (origin, steps) = (self.origin.clone(), call.step_count());
            let report =
                SegmentReport::new(origin, device.shared_name(), (call.layouts, steps), start.elapsed(), execution);
            report::publish(&report);
            device.set_report(report);
        }
        Ok(())
    }

    fn execute(
        &self,
        device: &Device,
        lent: &mut [Lent<'_>],
        call: &Call,
        held: Option<&mut Held>,
    ) -> Result<Execution> {
        if let Some(ranks) = device.ranks() {
            return ranks.run(device, &self.executable, lent, call);
        }
        self.executable.check(call)?;
        let (executor, graph) = (device.executor(), &self.artifact().written);
        let (mut totals, uncleared) = (Totals::upload(executor, graph, lent)?, self.uncleared(lent, call));
        let outcome = clear_blanks(lent, &uncleared).and_then(|()| {
            let grids = Grids::new(executor, graph, &call.layouts, totals.loans(lent));
            executor.engine.run(&self.executable, call, &mut grids.holding(held.map(|held| &mut held.buffers)))
        });
        for grid in uncleared.iter().filter(|_| outcome.is_err()) {
            if let Lent::Write(grid) = &mut lent[grid.0] {
                grid.make_blank();
            }
        }
        let execution = outcome?;
        if lent.iter().any(|lent| matches!(lent, Lent::Total(..))) {
            let cause = if graph.flag.is_some() { Cause::Check } else { Cause::Totals };
            report::blaming((Some(&graph.program), self.line(), cause), || totals.download(lent))?;
        }
        Ok(execution)
    }

    /// The blank grids that need not be cleared. A call of several steps may end between them, so it has none.
    fn uncleared(&self, lent: &[Lent<'_>], call: &Call) -> Vec<GridId> {
        let is_blank = |grid: GridId| lent[grid.0].grid().is_some_and(AnyGrid::is_blank);
        if call.step_count() > 1 || !(0..lent.len()).map(GridId).any(is_blank) {
            return Vec::new();
        }
        let Artifact { written, frozen, .. } = self.artifact();
        self.overwritten.get_or_init(|| Overwritten::new(written, frozen)).wholly(frozen, call, is_blank)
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

/// Gives each blank grid a buffer of zeros; or of anything, if it may stay `uncleared`.
fn clear_blanks(lent: &mut [Lent<'_>], uncleared: &[GridId]) -> Result<()> {
    lent.iter_mut().enumerate().try_for_each(|(position, lent)| match lent {
        Lent::Read(grid) => grid.buffer().map(drop),
        Lent::Write(grid) => grid.buffer_mut(uncleared.contains(&GridId(position))).map(drop),
        Lent::Total(..) | Lent::Absent => Ok(()),
    })
}
