//! The memory that a schedule takes beside the grids, and the schedules that are kept for later calls.

use super::ferry::Ferry;
use super::form::Form;
use super::outline::Outline;
use super::schedule::{End, Schedule};
use crate::device::Device;
use crate::distribute::Arc;
use crate::error::Result;
use crate::execute::memory::Buffer;
use std::collections::{BTreeMap, VecDeque};
use stencil_ir::call::{Call, Layout};
use stencil_ir::storage::{Storage, Traffic};

/// Enough for each segment of a multigrid cycle on each of its levels.
const MOST_KEPT: usize = 64;

/// The bytes of a box in a message. The next begins where any type may.
pub(super) fn message_bytes(outline: &Outline, end: &End) -> usize {
    (end.cells.count() * outline.homes[end.grid].whole.ty().size()).next_multiple_of(8)
}

/// The buffers of one phase.
pub(super) struct Room {
    /// Those of [`Schedule::scratch`], and last the one in which messages are packed and unpacked.
    pub buffers: Vec<Buffer>,
    pub ferry: Ferry,
    /// For each grid that is only read, its stamp when the bands last took it.
    pub stamps: Vec<Option<u64>>,
    /// What the engine will ask for. Each size is entered with the device's pool, so that it keeps them.
    spares: Vec<Vec<Layout>>,
}

impl Room {
    /// `calls` are those of the jobs.
    pub fn new(device: &Device, form: &Form, outline: &Outline, schedule: &Schedule, calls: &[Call]) -> Result<Room> {
        let (graph, program) = (&form.local.artifact.frozen, &form.graph.program);
        let allocate = |(grid, layout): &(usize, Layout)| {
            let (name, shape) = (&graph.grids[*grid].name, layout.shape());
            device.executor().allocate(layout.bytes(), format_args!("in `{program}`: a part {shape:?} of `{name}`"))
        };
        let mut buffers = schedule.scratch.iter().map(allocate).collect::<Result<Vec<_>>>()?;

        let bytes = |messages: &BTreeMap<usize, Vec<End>>| {
            messages.values().flatten().map(|end| message_bytes(outline, end)).sum::<usize>()
        };
        let all = schedule.routes.iter().map(|route| [bytes(&route.sends), bytes(&route.receives)]);
        let (on_device, on_host) = all.fold((1, 0), |(one, both): (usize, usize), [sent, received]| {
            (one.max(sent).max(received), both.max(sent + received))
        });
        let purpose = format_args!("in `{program}`: a buffer for messages");
        buffers.push(device.executor().allocate(on_device.next_multiple_of(128), purpose)?);
        let ferry = Ferry::new(device.engine(), on_host)
            .map_err(|failure| device.executor().error(format_args!("{purpose} of {on_host} bytes failed"), failure))?;

        let spares_of = |call: &Call| {
            let traffic: Vec<Traffic> =
                graph.stages.iter().map(|stage| Traffic::of_stage(graph, stage, call)).collect();
            let mut spares = Vec::new();
            Storage::assign(graph, &traffic, call, &mut spares);
            spares
        };
        let running = calls.iter().zip(&schedule.jobs).filter(|(_, placed)| !placed.job.target.is_empty());
        let spares: Vec<Vec<Layout>> = running.map(|(call, _)| spares_of(call)).collect();
        spares.iter().flatten().for_each(|layout| device.memory().add_grid(layout.bytes()));
        Ok(Room { buffers, ferry, stamps: vec![None; outline.homes.len()], spares })
    }

    /// Puts the fewest spare buffers that each job can do with in the pool. A rank that is short of memory then finds
    /// out before any has written.
    pub fn reserve_spares(&self, device: &Device, program: &str) -> Result<()> {
        let mut held: BTreeMap<usize, Vec<Buffer>> = BTreeMap::new();
        for spares in &self.spares {
            for (position, layout) in spares.iter().enumerate() {
                let (bytes, shape) = (layout.bytes(), layout.shape());
                let alike = held.entry(bytes).or_default();
                if alike.len() <= spares[..position].iter().filter(|other| other.bytes() == bytes).count() {
                    alike.push(
                        device
                            .executor()
                            .reuse(bytes, format_args!("in `{program}`: a spare buffer of shape {shape:?}"))?,
                    );
                }
            }
        }
        held.into_values().flatten().for_each(|buffer| device.memory().keep_spare(buffer));
        Ok(())
    }

    fn release(self, device: &Device) {
        self.spares.iter().flatten().for_each(|layout| device.memory().remove_grid(layout.bytes()));
    }
}

/// The schedules of the calls of one segment that have one outline.
pub(super) struct Scheduled {
    pub form: Arc<Form>,
    pub outline: Outline,
    /// For each phase.
    pub schedules: Vec<Schedule>,
    /// For each phase; none before the first call, or if they are too large to keep.
    pub rooms: Vec<Room>,
}

impl Scheduled {
    pub fn free_rooms(&mut self, device: &Device) {
        self.rooms.drain(..).for_each(|room| room.release(device));
    }
}

/// The latest first. Every rank keeps the same ones.
#[derive(Default)]
pub(super) struct Kept(VecDeque<Scheduled>);

impl Kept {
    pub fn take(&mut self, form: &Form, outline: &Outline) -> Option<Scheduled> {
        let position =
            self.0.iter().position(|kept| kept.form.local.id == form.local.id && kept.outline == *outline)?;
        self.0.remove(position)
    }

    pub fn keep(&mut self, scheduled: Scheduled, device: &Device) {
        self.0.push_front(scheduled);
        self.0.drain(MOST_KEPT.min(self.0.len())..).for_each(|mut old| old.free_rooms(device));
    }

    pub fn clear(&mut self, device: &Device) {
        self.0.drain(..).for_each(|mut old| old.free_rooms(device));
    }
}
