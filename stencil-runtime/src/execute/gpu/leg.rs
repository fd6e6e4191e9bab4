//! Launches the rounds of one program.

use super::copier::Copier;
use super::program::{Kernels, Program};
use super::scatter::Scatters;
use super::scratch::Scratch;
use super::sweep::ReadySweep;
use crate::backend;
use crate::backend::{Argument, Backend};
use crate::error::Failure;
use crate::execute::boxes::{BoxCopy, Place};
use crate::execute::gpu::resources::Resources;
use crate::execute::grids::TimeLoop;
use std::collections::BTreeMap;
use std::sync::Arc;
use stencil_compiler::gpu::schedule::{Launch, Meaning, Windows};
use stencil_ir::call::{Call, Layout, Uniforms};
use stencil_ir::cells::Cells;
use stencil_ir::storage::Storage;

/// Consecutive steps of a call that one program runs.
pub(super) struct Leg<B: Backend> {
    pub program: Arc<Program<B>>,
    pub rounds: u64,
}

/// A leg with all the memory that it needs, but for the spare buffers.
pub(super) struct ReadyLeg<'a, B: Backend> {
    leg: &'a Leg<B>,
    backend: &'a B,
    copier: &'a Copier<B>,
    call: &'a Call,
    storage: Storage,
    windows: Windows,
    /// By the position of their stages.
    pub sweeps: BTreeMap<usize, ReadySweep<'a, B>>,
    scatters: Scatters<'a, B>,
    partials: Scratch<'a, B>,
    tables: Scratch<'a, B>,
    /// By kernel and parameter: which of `tables` is passed.
    table_of: BTreeMap<[usize; 2], usize>,
}

impl<B: Backend> Leg<B> {
    /// Adds the layouts of the spare buffers that it needs to `spares`, and moves `counter` past its steps.
    pub fn ready<'a>(
        &'a self,
        Resources { sweeps, points, pool, copier, backend }: &'a Resources<B>,
        call: &'a Call,
        counter: &mut i64,
        spares: &mut Vec<Layout>,
    ) -> Result<ReadyLeg<'a, B>, Failure> {
        let Kernels { round, arguments, .. } = &*self.program.kernels;
        let (mut table_of, mut sizes) = (BTreeMap::new(), Vec::new());
        for (kernel, arguments) in arguments.iter().enumerate() {
            for (position, parameter) in arguments.iter().enumerate() {
                if let Meaning::Table(numbers) = &parameter.meaning {
                    table_of.insert([kernel, position], sizes.len());
                    sizes.push(numbers.len() * parameter.ty.size());
                }
            }
        }
        let storage = Storage::assign(&round.graph, &round.traffic(call), call, spares);
        let (partials, tables) = (pool.borrow(backend, round.scratch_bytes(call))?, pool.borrow(backend, sizes)?);
        let steps = *counter..counter.wrapping_add_unsigned(self.rounds * u64::from(round.plan.depth));
        *counter = steps.end;
        let sweeps = sweeps.ready((backend, pool), &self.program, call, steps)?;
        let scatters = points.ready((backend, pool), &round.graph, call)?;
        let windows = round.windows(call, &Uniforms::new(&round.graph, call));
        Ok(ReadyLeg {
            leg: self,
            backend,
            copier,
            call,
            storage,
            windows,
            sweeps,
            scatters,
            partials,
            tables,
            table_of,
        })
    }
}

impl<B: Backend> ReadyLeg<'_, B> {
    /// Queues its rounds, from the step at `counter`, which it moves on. Gives the bytes that they move.
    pub fn queue(&mut self, buffers: &mut TimeLoop<'_, '_>, counter: &mut i64) -> Result<u64, Failure> {
        let Kernels { round, compiled, .. } = &*self.leg.program.kernels;
        let mut uniforms = Uniforms::new(&round.graph, self.call);
        for left in (0..self.leg.rounds).rev() {
            uniforms.go_to(*counter);
            if self.windows.move_with_time {
                self.windows = round.windows(self.call, &uniforms);
            }
            self.scatters.advance(self.backend, &round.graph, &uniforms)?;
            let max_group_size = |kernel: usize| compiled[kernel].1.max_group_size;
            let launches: Vec<Vec<Launch<'_>>> = round
                .launches((self.call, &uniforms), (&self.storage, &self.windows), left > 0, max_group_size)
                .collect();
            for (pass, launches) in round.passes.iter().zip(launches) {
                self.exchange(pass.first_stage(), &uniforms, buffers)?;
                for launch in launches {
                    if let Some(sweep) = launch.sweep.and_then(|stage| self.sweeps.get_mut(&stage)) {
                        sweep.queue((*counter, &uniforms), &launch, (buffers, &self.storage))?;
                        continue;
                    }
                    self.refresh_tables(&launch)?;
                    self.launch(&launch, buffers)?;
                }
                self.paste(pass.first_stage(), &uniforms, buffers)?;
            }
            buffers.end_round(&self.storage);
            *counter += i64::from(round.plan.depth);
        }
        Ok(round.bytes_moved(self.call, &uniforms, (&self.storage, &self.windows)).saturating_mul(self.leg.rounds))
    }

    /// Makes the exchanges that come before the stage at this position.
    fn exchange(&self, stage: usize, uniforms: &Uniforms<'_>, buffers: &mut TimeLoop<'_, '_>) -> Result<(), Failure> {
        for exchange in self.storage.exchanges().iter().filter(|exchange| exchange.stage == stage) {
            let layout = &self.call.layouts[exchange.version.grid.0];
            for cells in exchange.boxes(&self.leg.program.kernels.round.graph, uniforms) {
                self.copy((layout, &cells), exchange.buffers, false, buffers)?;
            }
            buffers.exchange(exchange.buffers);
        }
        Ok(())
    }

    /// Copies the patches of the stage at this position to their grids.
    fn paste(&self, stage: usize, uniforms: &Uniforms<'_>, buffers: &TimeLoop<'_, '_>) -> Result<(), Failure> {
        let stage = &self.leg.program.kernels.round.graph.stages[stage];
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
        let to = Place::in_grid(layout);
        let copy = BoxCopy {
            size: layout.ty().size(),
            cells: *cells,
            from: if is_patch { Place::packed(cells, 0) } else { to },
            to,
        };
        self.copier.queue(self.backend, numbers.map(|number| buffers.numbered(number).get()), &copy)
    }

    fn refresh_tables(&mut self, launch: &Launch<'_>) -> Result<(), Failure> {
        for (&[kernel, position], &table) in self.table_of.range([launch.kernel, 0]..[launch.kernel + 1, 0]) {
            let parameter = &self.leg.program.kernels.arguments[kernel][position];
            let Meaning::Table(numbers) = &parameter.meaning else { unreachable!("only tables are listed") };
            self.tables.set_table(
                self.backend,
                table,
                numbers.iter().map(|&quantity| launch.number(quantity, parameter.ty)),
            )?;
        }
        Ok(())
    }

    fn launch(&self, launch: &Launch<'_>, buffers: &TimeLoop<'_, '_>) -> Result<(), Failure> {
        let kernels = &self.leg.program.kernels;
        let arguments: Vec<Argument<'_, B::Buffer>> = (kernels.arguments[launch.kernel].iter().enumerate())
            .map(|(position, parameter)| match parameter.meaning {
                Meaning::Input(version) | Meaning::Overwritable(version) | Meaning::Output(version) => {
                    Argument::Buffer(buffers.numbered(self.storage.buffer(version)).get())
                }
                Meaning::Patch(version) => {
                    Argument::Buffer(buffers.numbered(self.storage.patch(version).expect("it has one").buffer).get())
                }
                Meaning::Table(_) => Argument::Buffer(self.tables.get(self.table_of[&[launch.kernel, position]])),
                Meaning::Partials(level, position) => {
                    Argument::Buffer(self.partials.get(launch.scratch(level, position)))
                }
                Meaning::Additions(stage) => Argument::Buffer(self.scatters.buffer(stage)),
                Meaning::List(_) | Meaning::LocalMemory => unreachable!("only a sweep takes these"),
                Meaning::Number(quantity) => Argument::Number(launch.number(quantity, parameter.ty)),
            })
            .collect();
        let size = backend::Launch { groups: launch.groups, group_size: launch.group_size };
        // SAFETY: the arguments follow the entry's own parameters, the buffers have the layouts that the
        // numbers describe, and the call's checks have shown its regions and reads to be inside them.
        unsafe { self.backend.launch(&kernels.compiled[launch.kernel].0, size, &arguments) }
    }
}
