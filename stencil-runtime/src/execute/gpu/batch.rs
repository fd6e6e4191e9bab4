//! Launches the time tiles of one plan.

use super::compiled::{CompiledPlan, Kernels};
use super::packs::Packs;
use super::resources::Resources;
use super::scatter::Scatters;
use super::sweep::ReadySweep;
use super::workspace::{Workspace, tables};
use crate::backend::{self, Argument, Backend};
use crate::error::Failure;
use crate::execute::boxes::{Addressing, BoxCopy};
use crate::execute::grids::TimeLoop;
use std::collections::BTreeMap;
use std::sync::Arc;
use stencil_compiler::gpu::schedule::{ArgumentKind, KernelArgument, Launch, ScalarArgument, Slabs};
use stencil_ir::{Call, Cells, Layout, Storage, Uniforms};

/// Consecutive steps of a call that one plan runs.
pub(super) struct LaunchBatch<B: Backend> {
    pub compiled: Arc<CompiledPlan<B>>,
    pub time_tiles: u64,
}

/// A launch batch with all the memory that it needs, but for the temporary buffers.
pub(super) struct ReadyBatch<'a, B: Backend> {
    batch: &'a LaunchBatch<B>,
    resources: &'a Resources<B>,
    call: &'a Call,
    storage: Storage,
    slabs: Slabs,
    /// By the position of their stages.
    pub sweeps: BTreeMap<usize, ReadySweep<'a, B>>,
    scatters: Scatters<'a, B>,
    partials: Workspace<'a, B>,
    packs: Packs<'a, B>,
    tables: Workspace<'a, B>,
    /// For each kernel, the position of its first table among those.
    first_table: Vec<usize>,
}

impl<B: Backend> LaunchBatch<B> {
    /// Adds the layouts of the temporary buffers that it needs to `temporaries`, and moves `counter` past its steps.
    pub fn ready<'a>(
        &'a self,
        resources @ Resources { sweeps, points, pool, backend, .. }: &'a Resources<B>,
        call: &'a Call,
        counter: &mut i64,
        temporaries: &mut Vec<Layout>,
    ) -> Result<ReadyBatch<'a, B>, Failure> {
        let Kernels { time_tile, arguments, compiled, .. } = &*self.compiled.kernels;
        let (mut first_table, mut sizes) = (Vec::new(), Vec::new());
        for entry in arguments {
            first_table.push(sizes.len());
            sizes.extend(tables(entry).map(|(ty, numbers)| ty.size() * numbers.len()));
        }
        let storage = Storage::assign(&time_tile.graph, &time_tile.traffic(call), call, temporaries);
        let parts = time_tile.workspace_bytes(call, &storage, |kernel| compiled[kernel].1.max_block_size);
        let (partials, tables) = (pool.borrow(backend, parts)?, pool.borrow(backend, sizes)?);
        let most_bytes = |kind: &ArgumentKind| match kind {
            ArgumentKind::Partials(..) => partials.most_bytes(),
            cells => place(cells, &storage, call).1,
        };
        let packs = Packs::borrow((backend, pool), arguments, most_bytes)?;
        let steps = *counter..counter.wrapping_add_unsigned(self.time_tiles * u64::from(time_tile.plan.depth));
        *counter = steps.end;
        let sweeps = sweeps.ready((backend, pool), &self.compiled, call, steps)?;
        let scatters = points.ready((backend, pool), &time_tile.graph, call)?;
        let slabs = time_tile.slabs(call, &Uniforms::new(&time_tile.graph, call));
        Ok(ReadyBatch {
            batch: self,
            resources,
            call,
            storage,
            slabs,
            sweeps,
            scatters,
            partials,
            packs,
            tables,
            first_table,
        })
    }
}

impl<B: Backend> ReadyBatch<'_, B> {
    /// Queues its time tiles, from the step at `counter`, which it moves on. Gives the bytes that they move.
    pub fn queue(&mut self, buffers: &mut TimeLoop<'_, '_>, counter: &mut i64) -> Result<u64, Failure> {
        let Kernels { time_tile, compiled, .. } = &*self.batch.compiled.kernels;
        let mut uniforms = Uniforms::new(&time_tile.graph, self.call);
        for left in (0..self.batch.time_tiles).rev() {
            uniforms.go_to(*counter);
            if self.slabs.move_with_time {
                self.slabs = time_tile.slabs(self.call, &uniforms);
            }
            self.scatters.advance(&time_tile.graph, &uniforms)?;
            let max_block_size = |kernel: usize| compiled[kernel].1.max_block_size;
            let launches: Vec<Vec<Launch<'_>>> = time_tile
                .launches((self.call, &uniforms), (&self.storage, &self.slabs), left > 0, max_block_size)
                .collect();
            for (pass, launches) in time_tile.passes.iter().zip(launches) {
                self.exchange(pass.first_stage(), &uniforms, buffers)?;
                for launch in launches {
                    if let Some(sweep) = launch.sweep.and_then(|stage| self.sweeps.get_mut(&stage)) {
                        sweep.queue((*counter, &uniforms), &launch, &self.packs, |kind| {
                            let (number, bytes) = place(kind, &self.storage, self.call);
                            (buffers.numbered(number).get(), bytes)
                        })?;
                        continue;
                    }
                    self.launch(&launch, buffers)?;
                }
                self.paste(pass.first_stage(), &uniforms, buffers)?;
            }
            buffers.end_time_tile(&self.storage);
            *counter += i64::from(time_tile.plan.depth);
        }
        let bytes = time_tile.bytes_moved(self.call, &uniforms, (&self.storage, &self.slabs));
        Ok(bytes.saturating_mul(self.batch.time_tiles))
    }

    /// Makes the exchanges that come before the stage at this position.
    fn exchange(&self, stage: usize, uniforms: &Uniforms<'_>, buffers: &mut TimeLoop<'_, '_>) -> Result<(), Failure> {
        for exchange in self.storage.exchanges().iter().filter(|exchange| exchange.stage == stage) {
            let layout = &self.call.layouts[exchange.version.grid.0];
            for cells in exchange.boxes(&self.batch.compiled.kernels.time_tile.graph, uniforms) {
                self.copy((layout, &cells), exchange.buffers, false, buffers)?;
            }
            buffers.exchange(exchange.buffers);
        }
        Ok(())
    }

    /// Copies the patches of the stage at this position to their grids.
    fn paste(&self, stage: usize, uniforms: &Uniforms<'_>, buffers: &TimeLoop<'_, '_>) -> Result<(), Failure> {
        let stage = &self.batch.compiled.kernels.time_tile.graph.stages[stage];
        for version in stage.updates().iter().map(|update| update.version) {
            if let Some(patch) = self.storage.patch(version) {
                let numbers = [patch.buffer, self.storage.buffer(version)];
                self.copy((&self.call.layouts[version.grid.0], &uniforms.region(stage)), numbers, true, buffers)?;
            }
        }
        Ok(())
    }

    /// Copies cells of a grid between the buffers with these `numbers`. One that `is_patch` holds nothing else.
    fn copy(
        &self,
        (layout, cells): (&Layout, &Cells),
        numbers: [usize; 2],
        is_patch: bool,
        buffers: &TimeLoop<'_, '_>,
    ) -> Result<(), Failure> {
        if cells.is_empty() {
            return Ok(());
        }
        let to = Addressing::in_grid(layout);
        let from = if is_patch { Addressing::packed(cells, 0) } else { to };
        let copy = BoxCopy { size: layout.ty().size(), cells: *cells, from, to };
        let ends = numbers.map(|number| buffers.numbered(number).get());
        let stop = self.batch.compiled.kernels.time_tile.graph.stop.map(|grid| buffers.numbered(grid.0).get());
        self.resources.copier.queue(&self.resources.backend, ends, stop, &copy)
    }

    fn launch(&mut self, launch: &Launch<'_>, buffers: &TimeLoop<'_, '_>) -> Result<(), Failure> {
        let kernels = &self.batch.compiled.kernels;
        let (entry, mut next_table) = (&kernels.arguments[launch.kernel], self.first_table[launch.kernel]..);
        let member = |kind: &ArgumentKind| match *kind {
            ArgumentKind::Partials(level, position) => {
                let position = launch.workspace(level, position);
                (self.partials.get(position), self.partials.bytes(position))
            }
            _ => {
                let (number, bytes) = place(kind, &self.storage, self.call);
                (buffers.numbered(number).get(), bytes)
            }
        };
        let (packs, mut next_pack) = (self.packs.fill(entry, member)?, 0..);
        let number = |scalar: ScalarArgument, ty| match scalar {
            ScalarArgument::Start(member) => packs.start(member),
            _ => launch.number(scalar, ty),
        };
        for (position, (ty, numbers)) in next_table.clone().zip(tables(entry)) {
            self.tables.set_table(position, numbers.iter().map(|&scalar| number(scalar, ty)))?;
        }
        let argument = |parameter: &KernelArgument| {
            Argument::Buffer(match parameter.kind {
                ArgumentKind::Table(_) => self.tables.get(next_table.next().expect("it has no end")),
                ArgumentKind::Pack { .. } => packs.get(next_pack.next().expect("it has no end")),
                ArgumentKind::Additions(stage) => self.scatters.buffer(stage),
                ArgumentKind::Number(scalar) => return Argument::Number(number(scalar, parameter.ty)),
                ref other => member(other).0,
            })
        };
        let arguments: Vec<Argument<'_, B::Buffer>> = entry.iter().map(argument).collect();
        let size = backend::Launch { blocks: launch.blocks, block_size: launch.block_size };
        // SAFETY: the arguments follow the entry's own parameters, the buffers have the layouts that the
        // numbers describe, and the call's checks have shown its regions and reads to be inside them.
        unsafe { self.resources.backend.launch(&kernels.compiled[launch.kernel].0, size, &arguments) }?;
        packs.copy_back()
    }
}

/// The number of the buffer for an argument that is cells of a grid, and the bytes of it that those take.
fn place(kind: &ArgumentKind, storage: &Storage, call: &Call) -> (usize, usize) {
    match *kind {
        ArgumentKind::Input(version) | ArgumentKind::Overwritable(version) | ArgumentKind::Output(version) => {
            (storage.buffer(version), call.layouts[version.grid.0].bytes())
        }
        ArgumentKind::Patch(version) => {
            let patch = storage.patch(version).expect("it has one");
            (patch.buffer, (patch.cells * call.layouts[version.grid.0].ty().size()).next_multiple_of(128))
        }
        _ => unreachable!("{kind:?} holds no cells of a grid"),
    }
}
