//! Runs the steps of one phase, time tile by time tile.
//!
//! A rank whose device fails goes on sending and receiving until the ranks next agree, so that none is left waiting.

use super::Traffic;
use super::link::Link;
use super::phases::Role;
use super::schedule::{End, Route, Schedule, Trip};
use super::staging::StagingBuffer;
use super::task::Task;
use super::workspace::{Workspace, message_bytes};
use crate::device::Device;
use crate::error::{Error, Failure, Result};
use crate::execute::boxes::{Addressing, BoxCopy};
use crate::execute::grids::{Grids, Loan};
use crate::report::Execution;
use rayon::ThreadPool;
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Instant;
use stencil_ir::{Call, Cells, GridId, Uniforms, Version};

/// A failure is heard of after the first time tile, in which kernels are compiled, and then after so many.
const TIME_TILES_BETWEEN_AGREEMENTS: u64 = 64;

/// How a call has gone so far on this rank.
#[derive(Default)]
pub(super) struct Tally {
    pub execution: Execution,
    pub traffic: Traffic,
    pub failure: Option<Error>,
    /// Whether all ranks know of a failure.
    pub is_stopped: bool,
    time_tiles: u64,
}

pub(super) struct TimeTiles<'a> {
    pub device: &'a Device,
    threads: &'a ThreadPool,
    pub link: &'a mut Link,
    pub task: Task<'a>,
    pub schedule: &'a Schedule,
    calls: &'a mut [Call],
    /// By their numbers in the schedule, and last the one for messages.
    pub buffers: Vec<Loan<'a>>,
    staging: &'a mut StagingBuffer,
    stamps: &'a mut [Option<u64>],
    tally: &'a mut Tally,
}

/// Gives the part of a box that is moved, if any is.
type Selection<'a> = dyn Fn(&End) -> Option<End> + 'a;

/// The boxes of a route's messages, one after another.
struct Parcels {
    /// Each with its first byte.
    boxes: Vec<(End, usize)>,
    /// The other rank and the length of each message.
    messages: Vec<(usize, usize)>,
    bytes: usize,
}

impl<'a> TimeTiles<'a> {
    pub fn new(
        (device, threads, link): (&'a Device, &'a ThreadPool, &'a mut Link),
        (task, schedule, calls): (Task<'a>, &'a Schedule, &'a mut [Call]),
        (homes, workspace): (&'a mut [Loan<'_>], &'a mut Workspace),
        tally: &'a mut Tally,
    ) -> TimeTiles<'a> {
        let Workspace { buffers, staging, stamps, .. } = workspace;
        let buffers = homes.iter_mut().map(Loan::lend).chain(buffers.iter_mut().map(Loan::Write)).collect();
        TimeTiles { device, threads, link, task, schedule, calls, buffers, staging, stamps, tally }
    }

    /// Runs the steps of a call on the `whole` grids. `stamps` tells which have changed since the last.
    pub fn run(mut self, whole: &Call, stamps: &[u64]) {
        if self.tally.is_stopped {
            return;
        }
        let (schedule, roles, steps) = (self.schedule, &self.task.phase.roles, &whole.steps);
        self.travel(Trip::Out, &|end| Some(*end));
        let mut before = self.begin_merges(whole);
        let (period, mut settled) = (self.task.period(schedule.depth), steps.start);
        let (mut first, mut changed) = (steps.start, vec![None; roles.len()]);
        while first < steps.end {
            let last = schedule
                .depth
                .or(period)
                .map_or(steps.end, |depth| steps.end.min(first.saturating_add_unsigned(depth)));
            self.calls.iter_mut().for_each(|call| call.steps = first..last);
            let is_stale = |grid: usize| match roles[grid] {
                Role::Read => self.stamps[grid] != Some(stamps[grid]),
                Role::Written { is_read } => is_read || first == steps.start,
                _ => false,
            };
            let stale: Vec<bool> = (0..roles.len()).map(is_stale).collect();
            // The bands still have the cells that the last time tile left alone.
            self.travel(Trip::Halo, &|end| part(end, &changed).filter(|_| stale[end.grid]));
            changed = self.changed(whole, first..last);
            self.stamps.iter_mut().zip(stamps).for_each(|(taken, &stamp)| *taken = Some(stamp));

            for band in 1..schedule.subdomains.len() {
                if self.tally.failure.is_none() {
                    let (numbers, call) = (&schedule.subdomains[band].buffers, &self.calls[band]);
                    let run = lend_to_subdomain((self.device, self.task), numbers, call, &mut self.buffers);
                    let outcome = self.threads.install(run);
                    self.note(outcome, false);
                }
            }
            let is_wanted =
                |[end, _]: &&[End; 2]| last == steps.end || roles[end.grid] == Role::Written { is_read: true };
            let mut returns = schedule.returns.iter().filter(is_wanted);
            self.attempt(|this| returns.try_for_each(|ends| this.copy_part(ends, &|end| part(end, &changed))));
            first = last;
            if !self.goes_on(last == steps.end && self.task.summary.phases.len() == 1) {
                return;
            }
            if last == steps.end || period == Some(last.abs_diff(settled)) {
                self.settle(&mut before, whole, std::mem::replace(&mut settled, last)..last);
            }
        }
        self.finish_merges(before);
        self.travel(Trip::Back, &|end| Some(*end));
        self.attempt(|this| this.device.engine().finish());
    }

    /// For each grid that is read and written, a box around all that `steps` assign to, if that is under half of it.
    fn changed(&self, whole: &Call, steps: Range<i64>) -> Vec<Option<Cells>> {
        let (form, roles, graph) = (self.task.form, &self.task.phase.roles, &self.task.form.graph);
        let is_tracked = |grid: usize| roles[grid] == Role::Written { is_read: true } && !form.is_swapped(grid);
        let nothing = |grid: usize| whole.layouts[grid].shape().iter().map(|_| 0..0).collect();
        let mut boxes: Vec<Option<Cells>> = (0..roles.len()).map(|it| is_tracked(it).then(|| nothing(it))).collect();
        let mut uniforms = Uniforms::new(graph, whole);
        for counter in steps {
            uniforms.go_to(counter);
            for stage in &graph.stages {
                for (made @ Version { grid: GridId(grid), .. }, _) in stage.changes() {
                    let is_update = stage.updates().iter().any(|it| it.version == made);
                    let grown = boxes[grid].take().filter(|_| is_update).map(|it| it.hull(&uniforms.region(stage)));
                    boxes[grid] = grown.filter(|cells| cells.count() < whole.layouts[grid].cell_count() / 2);
                }
            }
            if boxes.iter().all(Option::is_none) {
                break;
            }
        }
        boxes
    }

    fn goes_on(&mut self, is_last: bool) -> bool {
        self.tally.time_tiles += 1;
        if !is_last && self.tally.time_tiles % TIME_TILES_BETWEEN_AGREEMENTS == 1 {
            let outcome = self.tally.failure.take().map_or(Ok(()), Err);
            self.tally.failure = self.link.agree("time tile", outcome).err();
            self.tally.is_stopped = self.tally.failure.is_some();
        }
        !self.tally.is_stopped
    }

    /// Has the device do `work`, unless it has failed.
    pub fn attempt(&mut self, work: impl FnOnce(&mut Self) -> Result<(), Failure>) {
        if self.tally.failure.is_none() {
            let outcome = work(self);
            self.tally.failure =
                outcome.err().map(|failure| self.device.executor().error_in(&self.task.form.graph.program, failure));
        }
    }

    fn note(&mut self, outcome: Result<Execution>, is_interior: bool) {
        let so_far = &mut self.tally.execution;
        match outcome {
            Ok(latest) => {
                so_far.add(&latest);
                if so_far.plan.is_empty() || (is_interior && self.tally.time_tiles == 0) {
                    (so_far.plan, so_far.kernels, so_far.obstacle) = (latest.plan, latest.kernels, latest.obstacle);
                }
            }
            Err(error) => self.tally.failure = Some(error),
        }
    }

    fn copy(&mut self, from: &End, to: &End) -> Result<(), Failure> {
        let ty = self.task.summary.homes[from.grid].whole.ty();
        let [source, target] =
            self.buffers.get_disjoint_mut([from.buffer, to.buffer]).expect("a box moves to another buffer");
        let copy = BoxCopy { size: ty.size(), cells: from.cells, from: from.place, to: to.place };
        self.device.engine().copy_box(source.get(), target.get_mut(), &copy)
    }

    fn copy_part(&mut self, [from, to]: &[End; 2], goes: &Selection<'_>) -> Result<(), Failure> {
        goes(from).zip(goes(to)).map_or(Ok(()), |(from, to)| self.copy(&from, &to))
    }

    /// Where a box lies in the buffer for messages.
    fn packed(&self, end: &End, byte: usize) -> End {
        let first = byte / self.task.summary.homes[end.grid].whole.ty().size();
        End { buffer: self.buffers.len() - 1, place: Addressing::packed(&end.cells, first), ..*end }
    }

    fn parcels(&self, messages: &BTreeMap<usize, Vec<End>>, goes: &Selection<'_>) -> Parcels {
        let mut parcels = Parcels { boxes: Vec::new(), messages: Vec::new(), bytes: 0 };
        for (&rank, ends) in messages {
            let start = parcels.bytes;
            for end in ends.iter().filter_map(goes) {
                let bytes = message_bytes(self.task.summary, &end);
                parcels.boxes.push((end, parcels.bytes));
                parcels.bytes += bytes;
            }
            parcels.messages.extend((parcels.bytes > start).then_some((rank, parcels.bytes - start)));
        }
        parcels
    }

    /// Moves the parts of the boxes that go, in one message to each rank. While halos travel, it computes the interior.
    fn travel(&mut self, trip: Trip, goes: &Selection<'_>) {
        let Route { local, sends, receives } = &self.schedule.routes[trip as usize];
        let [sent, received] = [sends, receives].map(|messages| self.parcels(messages, goes));
        self.attempt(|this| {
            sent.boxes.iter().try_for_each(|(end, byte)| this.copy(end, &this.packed(end, *byte)))?;
            // The staging buffer does not wait for the packing, nor for the last unpacking.
            if sent.bytes + received.bytes > 0 {
                this.device.engine().finish()?;
            }
            local.iter().try_for_each(|ends| this.copy_part(ends, goes))
        });

        let (main, is_well) = (&self.schedule.subdomains[0], self.tally.failure.is_none());
        let (staging, buffers) = self.buffers.split_last_mut().expect("there is a buffer for messages");
        let interior = (trip == Trip::Halo && is_well && !main.subdomain.target.is_empty())
            .then(|| lend_to_subdomain((self.device, self.task), &main.buffers, &self.calls[0], buffers));
        let (mut computed, mut idle_since) = (None, Instant::now());
        // Most MPIs move a long message only while they are being called, so this thread does nothing else.
        let (carried, arrival) = self.threads.in_place_scope(|scope| {
            if let Some(subdomain) = interior {
                // It waits, to know for how long the device is idle.
                let (executor, program) = (self.device.executor(), &self.task.form.graph.program);
                let finished = || executor.engine.finish().map_err(|failure| executor.error_in(program, failure));
                let run = move || subdomain().and_then(|execution| finished().map(|()| execution));
                scope.spawn(|_| (computed, idle_since) = (Some(run()), Instant::now()));
            }
            let messages = [&sent.messages[..], &received.messages];
            (self.staging.carry(self.device.engine(), staging.get_mut(), self.link, messages), Instant::now())
        });
        let waited = arrival.saturating_duration_since(idle_since);
        self.tally.traffic += Traffic { messages: sent.messages.len() as u64, bytes: sent.bytes as u64, waited };
        computed.into_iter().for_each(|outcome| self.note(outcome, true));
        self.attempt(|this| {
            carried?;
            received.boxes.iter().try_for_each(|(end, byte)| this.copy(&this.packed(end, *byte), end))
        });
    }
}

/// The part of `end` in the box that its grid has among `boxes`; all of it if that has none.
fn part(end: &End, boxes: &[Option<Cells>]) -> Option<End> {
    boxes[end.grid].as_ref().map_or_else(|| Some(*end), |cells| end.within(cells))
}

/// The run of the engine on the buffers with these `numbers`.
fn lend_to_subdomain<'b>(
    (device, task): (&'b Device, Task<'b>),
    numbers: &[usize],
    call: &'b Call,
    buffers: &'b mut [Loan<'_>],
) -> impl FnOnce() -> Result<Execution> + Send + use<'b> {
    let mut all: Vec<Option<Loan<'b>>> = buffers.iter_mut().map(|loan| Some(loan.lend())).collect();
    let loans = numbers.iter().map(|&number| all[number].take().expect("each grid has a buffer of its own")).collect();
    let mut grids = Grids::new(device.executor(), &task.form.graph, &call.layouts, loans);
    move || device.engine().run(&task.form.local, call, &mut grids)
}

impl Loan<'_> {
    /// The same loan, for a shorter time.
    fn lend(&mut self) -> Loan<'_> {
        match self {
            Loan::Read(buffer) => Loan::Read(buffer),
            Loan::Write(buffer) => Loan::Write(buffer),
        }
    }
}
