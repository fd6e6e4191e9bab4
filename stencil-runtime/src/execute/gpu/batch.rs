//! Launches the time tiles of one plan.

use super::compiled::{CompiledPlan, Kernels};
use super::packs::{self, Packs};
use super::resources::Resources;
use super::scatter::Scatters;
use super::stores::{StoreSizes, Stores};
use super::sweep::ReadySweep;
use super::tape::{Command, Place, Recorded, Recorder, Scalar, Source, Tape, cells};
use super::workspace::{Workspace, granted, tables};
use crate::backend::{Argument, Backend, Timestamp};
use crate::error::Failure;
use crate::execute::grids::TimeLoop;
use crate::report::{Execution, KernelReport, Timing};
use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use stencil_compiler::gpu::schedule::{ArgumentKind, Launch, Slabs, TimeTile};
use stencil_ir::{Call, Indices, Inputs, Layout, NodeId, Storage, Uniforms, Value};

/// The counter of a step, and its uniforms.
type Step<'a> = (i64, &'a Uniforms<'a>);

/// Consecutive steps of a call that one plan runs.
pub(super) struct LaunchBatch<B: Backend> {
    pub compiled: Arc<CompiledPlan<B>>,
    pub time_tiles: u64,
}

/// A launch batch with its buffers assigned. It serves all calls that are equal in its `inputs`.
pub(super) struct AssignedBatch<B: Backend> {
    pub batch: LaunchBatch<B>,
    pub inputs: Inputs,
    assignment: Assignment,
    kept: Kept,
}

struct Assignment {
    storage: Storage,
    /// The sizes of the buffers that the batch borrows.
    stores: StoreSizes,
    packs: Vec<usize>,
    tables: Vec<usize>,
    /// For each kernel, the position of its first table among those.
    first_table: Vec<usize>,
    /// Whether the launches of one step differ from those of another in more than their numbers.
    moves: bool,
}

/// What the latest time tiles leave for the next.
struct Kept {
    slabs: Slabs,
    /// That of a batch's last time tile, and that of the others.
    tapes: [Option<Tape>; 2],
    /// What each pass of a time tile moves.
    bytes: Option<Vec<u64>>,
    /// Those of each pass, in this run.
    launches: Vec<u64>,
}

/// A launch batch with all the memory that it needs, but for the temporary buffers.
pub(super) struct ReadyBatch<'a, B: Backend> {
    batch: &'a LaunchBatch<B>,
    assignment: &'a Assignment,
    kept: &'a mut Kept,
    resources: &'a Resources<B>,
    call: Cow<'a, Call>,
    /// By the position of their stages.
    pub sweeps: BTreeMap<usize, ReadySweep<'a, B>>,
    scatters: Scatters<'a, B>,
    stores: Stores<'a, B>,
    packs: Packs<'a, B>,
    tables: Workspace<'a, B>,
}

impl<B: Backend> LaunchBatch<B> {
    /// Adds the layouts of the temporary buffers that it needs to `temporaries`.
    pub fn assign(self, call: &Call, temporaries: &mut Vec<Layout>) -> AssignedBatch<B> {
        let Kernels { time_tile, arguments, compiled, .. } = &*self.compiled.kernels;
        let call = &*time_tile.extend(call);
        let (mut first_table, mut sizes) = (Vec::new(), Vec::new());
        for entry in arguments {
            first_table.push(sizes.len());
            sizes.extend(tables(entry).map(|(ty, numbers)| ty.size() * numbers.len()));
        }
        let storage = Storage::assign(&time_tile.graph, &time_tile.traffic(call), call, temporaries);
        let stores = time_tile.store_bytes(call, &storage, |kernel| compiled[kernel].1.max_block_size);
        let stores = StoreSizes::new(stores, arguments);
        let packs = packs::sizes(arguments, |kind| match kind {
            &ArgumentKind::Store(store) => granted(stores.bytes(store)),
            _ => cells(kind, &storage, call).1,
        });
        let slabs = time_tile.slabs(call, &Uniforms::new(&time_tile.graph, call));

        let nodes = &time_tile.graph.nodes;
        let mut inputs = Inputs::of(nodes, deciding_nodes(time_tile, false));
        let moves = inputs.has_counter || slabs.move_with_time;
        if !slabs.is_empty() {
            inputs = Inputs::of(nodes, deciding_nodes(time_tile, true));
            inputs.has_counter = moves;
        }
        let assignment = Assignment { storage, stores, packs, tables: sizes, first_table, moves };
        AssignedBatch {
            batch: self,
            inputs,
            assignment,
            kept: Kept { slabs, tapes: [None, None], bytes: None, launches: Vec::new() },
        }
    }
}

/// The values that decide which buffers and launches a time tile takes: its regions, and where it reads what it writes.
/// The slabs of a boundary region follow from `all_reads`.
fn deciding_nodes(time_tile: &TimeTile, all_reads: bool) -> impl Iterator<Item = NodeId> {
    let graph = &time_tile.graph;
    let bounds = graph.stages.iter().flat_map(|stage| &stage.region).flat_map(|span| [span.start, span.end]);
    let accesses = time_tile.footprints.iter().flat_map(|footprint| &footprint.accesses);
    let accesses = accesses.filter(move |access| all_reads || graph.grids[access.version.grid.0].written);
    bounds.chain(accesses.flat_map(|access| &access.indices).flat_map(Indices::nodes))
}

impl<B: Backend> AssignedBatch<B> {
    /// Borrows its memory, and moves `counter` past its steps.
    pub fn ready<'a>(
        &'a mut self,
        resources @ Resources { sweeps, points, pool, backend, .. }: &'a Resources<B>,
        call: &'a Call,
        counter: &mut i64,
    ) -> Result<ReadyBatch<'a, B>, Failure> {
        let AssignedBatch { batch, assignment, kept, .. } = self;
        let steps = *counter..counter.wrapping_add_unsigned(batch.time_tiles * batch.compiled.depth());
        *counter = steps.end;
        // In the reverse of the order in which they are given back.
        let tables = pool.borrow(backend, &assignment.tables)?;
        let packs = Packs::borrow((backend, pool), &assignment.packs)?;
        let stores = assignment.stores.borrow(resources)?;
        let scatters = points.ready((backend, pool), &batch.compiled.kernels.time_tile.graph, call)?;
        let sweeps = match batch.compiled.kernels.has_sweep() {
            true => sweeps.ready((backend, pool), &batch.compiled, call, steps)?,
            false => BTreeMap::new(),
        };
        let call = batch.compiled.kernels.time_tile.extend(call);
        Ok(ReadyBatch { batch, assignment, kept, resources, call, sweeps, scatters, stores, packs, tables })
    }
}

impl<'a, B: Backend> ReadyBatch<'a, B> {
    /// Queues its time tiles, from the step at `counter`, which it moves on. Adds their figures to `execution`.
    pub fn queue(
        &mut self,
        buffers: &mut TimeLoop<'_, '_>,
        counter: &mut i64,
        execution: &mut Execution,
    ) -> Result<(), Failure> {
        let (time_tile, call) = (&self.batch.compiled.kernels.time_tile, &*self.call.clone());
        self.kept.launches.clear();
        self.kept.launches.resize(time_tile.passes.len(), 0);
        // A run that repeats the one before needs none.
        let mut uniforms = LazyCell::new(|| Uniforms::new(&time_tile.graph, call));
        for left in (0..self.batch.time_tiles).rev() {
            let is_repeated = left > 0;
            let tape = match self.kept.tapes[usize::from(is_repeated)].take().filter(|_| !self.assignment.moves) {
                Some(mut tape) => {
                    if !tape.is_current(&call.hosts, *counter) {
                        tape.update(&call.hosts, *counter, at(&mut uniforms, *counter));
                    }
                    #[cfg(all(feature = "testing", debug_assertions))]
                    self.assert_is_right(&tape, at(&mut uniforms, *counter), *counter, is_repeated);
                    tape
                }
                None => self.record(at(&mut uniforms, *counter), *counter, is_repeated),
            };
            if self.scatters.move_with_time() {
                self.scatters.advance(&time_tile.graph, at(&mut uniforms, *counter))?;
            }
            let of_sweeps = (!self.sweeps.is_empty()).then(|| (*counter, at(&mut uniforms, *counter)));
            self.play(&tape, call, of_sweeps, buffers).inspect_err(|_| self.stores.discard())?;
            self.kept.tapes[usize::from(is_repeated)] = Some(tape);
            buffers.end_time_tile(&self.assignment.storage);
            *counter += i64::from(time_tile.plan.depth);
        }
        let Kept { slabs, bytes, launches, .. } = self.kept;
        let bytes =
            bytes.get_or_insert_with(|| time_tile.bytes_moved(call, &uniforms, (&self.assignment.storage, slabs)));
        let CompiledPlan { descriptions, samples, .. } = &*self.batch.compiled;
        for ((kernel, bytes), &launches) in time_tile.kernels().zip(&*bytes).zip(&*launches) {
            let bytes = bytes.saturating_mul(self.batch.time_tiles);
            execution.bytes = execution.bytes.saturating_add(bytes);
            execution.table.extend(kernel.filter(|_| launches > 0).map(|kernel| {
                let (description, timing) = (descriptions[kernel].clone(), Timing::Sampled(samples[kernel].clone()));
                KernelReport { description, launches, bytes, timing }
            }));
        }
        Ok(())
    }

    fn launches<'u>(&self, at: (&'u Call, &'u Uniforms<'u>), is_repeated: bool) -> impl Iterator<Item = Vec<Launch<'u>>>
    where
        'a: 'u,
    {
        let Kernels { time_tile, compiled, .. } = &*self.batch.compiled.kernels;
        let max_block_size = |kernel: usize| compiled[kernel].1.max_block_size;
        time_tile.launches(at, (&self.assignment.storage, &self.kept.slabs), is_repeated, max_block_size)
    }

    fn record(&mut self, uniforms: &Uniforms<'_>, counter: i64, is_repeated: bool) -> Tape {
        let (Kernels { time_tile, arguments: entries, .. }, call) = (&*self.batch.compiled.kernels, &*self.call);
        if self.kept.slabs.move_with_time {
            self.kept.slabs = time_tile.slabs(call, uniforms);
        }
        let recorder = Recorder { time_tile, entries, storage: &self.assignment.storage, call, uniforms, counter };
        recorder.record(self.launches((call, uniforms), is_repeated))
    }

    /// So that every test shows whether [`deciding_nodes`] leaves anything out.
    #[cfg(all(feature = "testing", debug_assertions))]
    fn assert_is_right(&mut self, tape: &Tape, uniforms: &Uniforms<'_>, counter: i64, is_repeated: bool) {
        self.kept.slabs = self.batch.compiled.kernels.time_tile.slabs(&self.call, uniforms);
        let fresh = self.record(uniforms, counter, is_repeated);
        assert!(tape.commands == fresh.commands && tape.numbers == fresh.numbers, "a tape is out of date");
    }

    /// Queues a time tile. If it has sweeps, they need the `step`.
    fn play(
        &mut self,
        tape: &Tape,
        call: &Call,
        step: Option<Step<'_>>,
        buffers: &mut TimeLoop<'_, '_>,
    ) -> Result<(), Failure> {
        let launches =
            step.map_or(Vec::new(), |(_, uniforms)| self.launches((call, uniforms), false).flatten().collect());
        let (compiled, backend, step) =
            (&self.batch.compiled, &self.resources.backend, step.map(|step| (step, &*launches)));
        for (pass, (kernel, commands)) in compiled.kernels.time_tile.kernels().zip(&tape.commands).enumerate() {
            let samples =
                kernel.map(|kernel| &compiled.samples[kernel]).filter(|it| !commands.is_empty() && it.is_due());
            let (start, mut count) = (samples.map(|_| backend.timestamp()).transpose()?, 0);
            for command in commands {
                count += self.obey(command, &tape.numbers, step, buffers)?;
            }
            if let Some((samples, start)) = samples.zip(start) {
                let end = backend.timestamp()?;
                samples.add(move || end.since(&start), count);
            }
            self.kept.launches[pass] += u64::from(count);
        }
        Ok(())
    }

    /// Gives the number of the kernel's launches. A sweep needs its `step`, with the launches of that.
    fn obey(
        &mut self,
        command: &Command,
        numbers: &[Value],
        step: Option<(Step<'_>, &[Launch<'_>])>,
        buffers: &mut TimeLoop<'_, '_>,
    ) -> Result<u32, Failure> {
        let (Resources { copier, backend, .. }, graph) = (self.resources, &self.batch.compiled.kernels.time_tile.graph);
        match *command {
            Command::Launch(ref launch) => self.launch(launch, numbers, buffers).map(|()| 1),
            Command::Copy(numbers, ref copy) => {
                let buffer = |number: usize| buffers.numbered(number).get();
                copier.queue(backend, numbers.map(buffer), graph.stop.map(|grid| buffer(grid.0)), copy).map(|()| 0)
            }
            Command::Exchange(numbers) => {
                buffers.exchange(numbers);
                Ok(0)
            }
            Command::Sweep(stage) => {
                let ((step, launches), sweep) = step.zip(self.sweeps.get_mut(&stage)).expect("it is ready");
                let launch = launches.iter().find(|launch| launch.sweep == Some(stage)).expect("it was recorded");
                sweep.queue(step, launch, &self.packs, |kind| {
                    let (number, bytes) = cells(kind, &self.assignment.storage, &self.call);
                    (buffers.numbered(number).get(), bytes)
                })
            }
        }
    }

    fn launch(&mut self, launch: &Recorded, numbers: &[Value], buffers: &TimeLoop<'_, '_>) -> Result<(), Failure> {
        let (kernels, first_table) = (&self.batch.compiled.kernels, self.assignment.first_table[launch.kernel]);
        let member = |place: &Place| match *place {
            Place::Cells(number, bytes) => (buffers.numbered(number).get(), bytes),
            Place::Store(store) => self.stores.get(store),
        };
        let packs = self.packs.fill(&kernels.arguments[launch.kernel], launch.members.iter().map(member))?;
        let number = |scalar: &Scalar| match *scalar {
            Scalar::Number(position) => numbers[position],
            Scalar::Start(member) => packs.start(member),
        };
        for (position, table) in (first_table..).zip(&launch.tables) {
            self.tables.set_table(position, table.iter().map(number))?;
        }
        let arguments = launch.arguments.iter().map(|source| match source {
            Source::Scalar(scalar) => Argument::Number(number(scalar)),
            Source::Place(place) => Argument::Buffer(member(place).0),
            Source::Table(position) => Argument::Buffer(self.tables.get(first_table + position)),
            Source::Pack(position) => Argument::Buffer(packs.get(*position)),
            Source::Additions(stage) => Argument::Buffer(self.scatters.buffer(*stage)),
        });
        // SAFETY: the arguments follow the entry's own parameters, the buffers have the layouts that the
        // numbers describe, and the call's checks have shown its regions and reads to be inside them.
        unsafe { self.resources.backend.launch_soon(&kernels.compiled[launch.kernel].0, launch.size, arguments) }?;
        packs.copy_back()
    }
}

fn at<'u, 'a>(uniforms: &'u mut Uniforms<'a>, counter: i64) -> &'u Uniforms<'a> {
    uniforms.go_to(counter);
    uniforms
}
