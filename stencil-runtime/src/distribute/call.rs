//! One call of a segment on a distributed device: what the ranks settle before any writes, and the order of its phases.

use super::Cluster;
use super::division::Home;
use super::environment::lock;
use super::form::Form;
use super::grids::{Held, held};
use super::link::Link;
use super::partition::Partition;
use super::phases::roots;
use super::schedule::{Placed, Schedule};
use super::summary::AccessSummary;
use super::task::Task;
use super::time_tiles::{Tally, TimeTiles};
use super::workspace::{Scheduled, Workspace};
use crate::device::Device;
use crate::device::lent::{Lent, Totals};
use crate::error::{Error, Result};
use crate::execute::executable::Executable;
use crate::execute::grids::Loan;
use crate::report::{self, Execution};
use std::sync::Arc;
use stencil_ir::{Call, Layout};

/// The buffers of a call that moves a grid of more cells to other ranks are freed after it.
const MOST_CELLS_MOVED_AND_KEPT: usize = 1 << 20;

/// Ends the MPI job if it is dropped by a panic, since the other ranks wait for messages and not for an error.
struct Protocol<'a>(&'a mut Link);

impl Drop for Protocol<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.abort();
        }
    }
}

impl Cluster {
    /// Runs a segment on all ranks. `layouts` are those of this rank's shares.
    pub(super) fn call(
        &self,
        device: &Device,
        (segment, form): (&Executable, &Arc<Form>),
        lent: &mut [Lent<'_>],
        Call { layouts, hosts, steps }: Call,
    ) -> Result<Execution> {
        let (mut link, mut kept) = (lock(&self.link), lock(&self.kept));
        let protocol = Protocol(&mut link);
        let link = &mut *protocol.0;
        let shares: Vec<Option<&Held>> = lent.iter().map(|lent| lent.grid().map(held)).collect();
        let stamps: Vec<u64> = shares.iter().map(|share| share.map_or(0, |share| share.stamp)).collect();
        let home = |(share, local): (&Option<&Held>, Layout)| match share {
            Some(share) => Home { whole: share.whole.clone(), partition: share.partition.clone(), local },
            None => Home { whole: local.clone(), partition: Partition::replicated(1), local },
        };
        let homes: Vec<Home> = shares.iter().zip(layouts).map(home).collect();
        let call = Call { layouts: homes.iter().map(|home| home.whole.clone()).collect(), hosts, steps };
        let partitions: Vec<Partition> = homes.iter().map(|home| home.partition.clone()).collect();
        let shapes: Vec<&[usize]> = call.layouts.iter().map(Layout::shape).collect();
        let task = (&form.digest, shapes, partitions, &call.hosts, &call.steps);

        let summary = segment.check(&call).and_then(|()| AccessSummary::new(form, homes, &call));
        let mut scheduled = match summary.as_ref().ok().and_then(|summary| kept.take(form, summary)) {
            Some(scheduled) => scheduled,
            None => {
                // Ranks that disagree may no longer keep the same schedules.
                let summary = link.agree(("schedule", &task), summary).inspect_err(|_| kept.clear(device))?;
                let schedule = |phase| self.task(form, &summary, phase).schedule(link, self.depth);
                let schedules = (0..summary.phases.len()).map(schedule).collect();
                Scheduled { form: form.clone(), summary, schedules, workspaces: Vec::new() }
            }
        };
        let ready = self.prepare(device, &mut scheduled, &call);
        let ready = ready.and_then(|calls| Ok((calls, Totals::upload(device.executor(), &form.graph, lent)?)));
        let outcome = link.agree(("run", &task), ready).and_then(|(calls, mut totals)| {
            for (lent, info) in lent.iter_mut().zip(&form.graph.grids) {
                if let (Lent::Write(grid), true) = (lent, info.written) {
                    grid.mark_written();
                }
            }
            let mut buffers = totals.loans(lent);
            let run = || self.run_phases((device, link), &mut scheduled, calls, (&mut buffers, &stamps), call.clone());
            let tally = report::apart(run);
            *lock(&self.traffic) += tally.traffic;
            // Some cells have been written, which no other kind of error allows.
            let outcome = tally.failure.map_or(Ok(()), |error| Err(Error::Device(error.to_string())));
            let outcome = outcome.and_then(|()| totals.download(lent));
            link.agree("finish", outcome).map(|()| tally.execution)
        });

        let Scheduled { summary, schedules, .. } = &scheduled;
        let outcome = outcome
            .map(|execution| Execution { plan: describe(schedules, self.ranks, &execution.plan).into(), ..execution });
        let is_bulky = |(phase, grid): (usize, usize)| {
            summary.homes[grid].whole.cell_count() > MOST_CELLS_MOVED_AND_KEPT
                && !self.task(form, summary, phase).is_at_home(grid)
        };
        if (0..schedules.len()).flat_map(|phase| (0..stamps.len()).map(move |grid| (phase, grid))).any(is_bulky) {
            scheduled.free_workspaces(device);
        }
        kept.keep(scheduled, device);
        outcome.inspect_err(|_| kept.clear(device))
    }

    fn task<'a>(&self, form: &'a Form, summary: &'a AccessSummary, phase: usize) -> Task<'a> {
        Task { form, summary, phase: &summary.phases[phase], rank: self.rank, ranks: self.ranks }
    }

    /// Takes the memory, and gives the checked call of each subdomain of each phase.
    fn prepare(&self, device: &Device, scheduled: &mut Scheduled, whole: &Call) -> Result<Vec<Vec<Call>>> {
        let Scheduled { form, summary, schedules, workspaces } = scheduled;
        let mut all = Vec::new();
        for (phase, schedule) in schedules.iter().enumerate() {
            let task = self.task(form, summary, phase);
            let checked = |Placed { subdomain, layouts, .. }: &Placed| {
                let hosts = form.relocatable.hosts(&whole.hosts, |setting| {
                    subdomain.setting(&task, (whole.steps.start, schedule.depth), setting)
                });
                let call = Call { layouts: layouts.clone(), hosts, steps: whole.steps.clone() };
                let bug = |wrong| Error::Distribution(format!("a bug in stencil!: on a part of the grids, {wrong}"));
                form.local.check(&call).map(|()| call).map_err(bug)
            };
            let calls = schedule.subdomains.iter().map(checked).collect::<Result<Vec<_>>>()?;
            if workspaces.len() == phase {
                workspaces.push(Workspace::new(device, form, summary, schedule, &calls)?);
            }
            all.push(calls);
        }
        workspaces.iter().try_for_each(|workspace| workspace.reserve_temporaries(device, &form.graph.program))?;
        Ok(all)
    }

    fn run_phases(
        &self,
        (device, link): (&Device, &mut Link),
        Scheduled { form, summary, schedules, workspaces }: &mut Scheduled,
        mut calls: Vec<Vec<Call>>,
        (homes, stamps): (&mut [Loan<'_>], &[u64]),
        mut whole: Call,
    ) -> Tally {
        let (phases, roots, mut tally) = (schedules.len(), roots(&form.graph), Tally::default());
        let (mut first, end) = (whole.steps.start, whole.steps.end);
        while first < end && !tally.is_stopped {
            whole.steps = first..if phases == 1 { end } else { first + 1 };
            for (phase, (workspace, calls)) in workspaces.iter_mut().zip(&mut calls).enumerate() {
                if phase > 0 {
                    undo_swaps(homes, &roots);
                }
                let (task, schedule) = (self.task(form, summary, phase), &schedules[phase]);
                TimeTiles::new((device, &self.threads, link), (task, schedule, calls), (homes, workspace), &mut tally)
                    .run(&whole, stamps);
            }
            first = whole.steps.end;
        }
        tally
    }
}

/// Each phase ends with the swaps of the whole step. This hands each grid's buffer back to its `root`.
fn undo_swaps(buffers: &mut [Loan<'_>], roots: &[usize]) {
    let mut roots = roots.to_vec();
    for grid in 0..roots.len() {
        while roots[grid] != grid {
            let root = roots[grid];
            let [a, b] = buffers.get_disjoint_mut([grid, root]).expect("they differ");
            std::mem::swap(a.get_mut(), b.get_mut());
            roots.swap(grid, root);
        }
    }
}

/// How the call was distributed, before the engine's own `plan` for the interior.
fn describe(schedules: &[Schedule], ranks: usize, plan: &str) -> String {
    let halos = match schedules {
        [Schedule { depth: None, .. }] => "no halos".to_owned(),
        [Schedule { depth: Some(depth), subdomains, .. }] => {
            format!("halos of depth {depth}, {} bands", subdomains.len() - 1)
        }
        _ => format!("{} phases in each step", schedules.len()),
    };
    format!("{ranks} ranks, {halos}; {plan}")
}
