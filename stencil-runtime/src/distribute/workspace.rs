//! The memory that a schedule takes beside the grids, and the schedules that are kept for later calls.

use super::form::Form;
use super::schedule::{End, Schedule};
use super::staging::StagingBuffer;
use super::summary::AccessSummary;
use crate::device::Device;
use crate::error::Result;
use crate::execute::memory::Buffer;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use stencil_ir::{BufferUse, Call, Layout, Storage};

/// Enough for each segment of a multigrid cycle on each of its levels.
const MOST_KEPT: usize = 64;

/// The bytes of a box in a message. The next begins where any type may.
pub(super) fn message_bytes(summary: &AccessSummary, end: &End) -> usize {
    (end.cells.count() * summary.homes[end.grid].whole.ty().size()).next_multiple_of(8)
}

/// The buffers of one phase.
pub(super) struct Workspace {
    /// Those of [`Schedule::workspace`], and last the one in which messages are packed and unpacked.
    pub buffers: Vec<Buffer>,
    pub staging: StagingBuffer,
    /// For each grid that is only read, its stamp when the bands last took it.
    pub stamps: Vec<Option<u64>>,
    /// What the engine will ask for. Each size is entered with the device's pool, so that it keeps them.
    temporaries: Vec<Vec<Layout>>,
}

impl Workspace {
    /// `calls` are those of the subdomains.
    pub fn new(
        device: &Device,
        form: &Form,
        summary: &AccessSummary,
        schedule: &Schedule,
        calls: &[Call],
    ) -> Result<Workspace> {
        let (graph, program) = (&form.local.artifact.frozen, &form.graph.program);
        let allocate = |(grid, layout): &(usize, Layout)| {
            let (name, shape) = (&graph.grids[*grid].name, layout.shape());
            device.executor().allocate(layout.bytes(), format_args!("in `{program}`: a part {shape:?} of `{name}`"))
        };
        let mut buffers = schedule.workspace.iter().map(allocate).collect::<Result<Vec<_>>>()?;

        let bytes = |messages: &BTreeMap<usize, Vec<End>>| {
            messages.values().flatten().map(|end| message_bytes(summary, end)).sum::<usize>()
        };
        let all = schedule.routes.iter().map(|route| [bytes(&route.sends), bytes(&route.receives)]);
        let (on_device, on_host) = all.fold((1, 0), |(one, both): (usize, usize), [sent, received]| {
            (one.max(sent).max(received), both.max(sent + received))
        });
        let purpose = format_args!("in `{program}`: a buffer for messages");
        buffers.push(device.executor().allocate(on_device.next_multiple_of(128), purpose)?);
        let staging = StagingBuffer::new(device.engine(), on_host)
            .map_err(|failure| device.executor().error(format_args!("{purpose} of {on_host} bytes failed"), failure))?;

        let temporaries_of = |call: &Call| {
            let uses = Vec::from_iter(graph.stages.iter().map(|stage| BufferUse::of_stage(graph, stage, call)));
            let mut temporaries = Vec::new();
            Storage::assign(graph, &uses, call, &mut temporaries);
            temporaries
        };
        let running = calls.iter().zip(&schedule.subdomains).filter(|(_, placed)| !placed.subdomain.target.is_empty());
        let temporaries: Vec<Vec<Layout>> = running.map(|(call, _)| temporaries_of(call)).collect();
        temporaries.iter().flatten().for_each(|layout| device.memory().add_grid(layout.bytes()));
        Ok(Workspace { buffers, staging, stamps: vec![None; summary.homes.len()], temporaries })
    }

    /// Puts the fewest temporary buffers that each subdomain can do with in the pool. A rank that is short of memory
    /// then finds out before any has written.
    pub fn reserve_temporaries(&self, device: &Device, program: &str) -> Result<()> {
        let mut held: BTreeMap<usize, Vec<Buffer>> = BTreeMap::new();
        for temporaries in &self.temporaries {
            for (position, layout) in temporaries.iter().enumerate() {
                let (bytes, shape) = (layout.bytes(), layout.shape());
                let alike = held.entry(bytes).or_default();
                if alike.len() <= temporaries[..position].iter().filter(|other| other.bytes() == bytes).count() {
                    let purpose = format_args!("in `{program}`: a temporary buffer of shape {shape:?}");
                    alike.push(device.executor().reuse(bytes, purpose)?);
                }
            }
        }
        held.into_values().flatten().for_each(|buffer| device.memory().keep_temporary(buffer));
        Ok(())
    }

    fn release(self, device: &Device) {
        self.temporaries.iter().flatten().for_each(|layout| device.memory().remove_grid(layout.bytes()));
    }
}

/// The schedules of the calls of one segment that have one access summary.
pub(super) struct Scheduled {
    pub form: Arc<Form>,
    pub summary: AccessSummary,
    /// For each phase.
    pub schedules: Vec<Schedule>,
    /// For each phase; none before the first call, or if they are too large to keep.
    pub workspaces: Vec<Workspace>,
}

impl Scheduled {
    pub fn free_workspaces(&mut self, device: &Device) {
        self.workspaces.drain(..).for_each(|workspace| workspace.release(device));
    }
}

/// The latest first. Every rank keeps the same ones.
#[derive(Default)]
pub(super) struct Kept(VecDeque<Scheduled>);

impl Kept {
    pub fn take(&mut self, form: &Form, summary: &AccessSummary) -> Option<Scheduled> {
        let is_same = |kept: &Scheduled| kept.form.local.id == form.local.id && kept.summary == *summary;
        self.0.remove(self.0.iter().position(is_same)?)
    }

    pub fn keep(&mut self, scheduled: Scheduled, device: &Device) {
        self.0.push_front(scheduled);
        self.0.drain(MOST_KEPT.min(self.0.len())..).for_each(|mut old| old.free_workspaces(device));
    }

    pub fn clear(&mut self, device: &Device) {
        self.0.drain(..).for_each(|mut old| old.free_workspaces(device));
    }
}
