//! Runs segments as kernels, on any back end.

mod programs;

use super::{Allocation, Engine, Grids, TimeLoop};
use crate::backend::{self, Argument, Backend, Failure, Rows};
use crate::error::{Error, Result};
use crate::memory::Buffer;
use crate::report::Execution;
use crate::segment::Segment;
use programs::{Leg, Programs, Request};
use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;
use stencil_compiler::call::{Call, Layout, Uniforms};
use stencil_compiler::graph::Graph;
use stencil_compiler::kernel::{Limits, Meaning};
use stencil_compiler::number::{Type, Value};
use stencil_compiler::plan::Plan;
use stencil_compiler::storage::Storage;

pub(crate) struct Gpu<B: Backend> {
    // Before the back end, so that kernels are unloaded while it still exists.
    programs: Programs<B>,
    backend: B,
    forced: Mutex<Option<Plan>>,
}

/// The buffers of numbers that did not fit among a kernel's parameters, by leg, pass and parameter,
/// each with what it holds now.
type Tables<B> = HashMap<[usize; 3], (<B as Backend>::Buffer, Vec<u8>)>;

impl<B: Backend> Gpu<B> {
    pub fn new(backend: B) -> Gpu<B> {
        Gpu { programs: Programs::default(), backend, forced: Mutex::default() }
    }

    /// Takes all the memory that `legs` need, and then runs them.
    fn travel(&self, legs: &[Leg<B>], call: &Call, grids: &mut Grids<'_>) -> Result<()> {
        let mut spares: Vec<Layout> = Vec::new();
        let storages: Vec<Storage> = (legs.iter().map(|leg| &leg.program.round))
            .map(|round| Storage::assign(&round.graph, &round.traffic(call), &call.layouts, &mut spares))
            .collect();
        let mut tables = self.allocate_tables(legs).map_err(|failure| grids.error(failure))?;
        let mut buffers = grids.time_loop(&spares)?;

        let mut counter = call.steps.start;
        let queued = legs.iter().zip(&storages).enumerate().try_for_each(|(position, (leg, storage))| {
            let round = &leg.program.round;
            let mut uniforms = Uniforms::new(&round.graph, call);
            for _ in 0..leg.rounds {
                uniforms.go_to(counter);
                self.launch_round((position, leg), (call, &uniforms), (storage, &buffers), &mut tables)?;
                buffers.end_round(storage);
                counter += i64::from(round.plan.depth);
            }
            Ok(())
        });
        let finished = self.backend.finish();
        // The work may be half done, so this is no error after which a smaller plan can be tried.
        queued.and(finished).map_err(|failure| buffers.error(Failure::Other(failure.to_string())))
    }

    fn allocate_tables(&self, legs: &[Leg<B>]) -> Result<Tables<B>, Failure> {
        let mut tables = HashMap::new();
        for (leg, program) in legs.iter().map(|leg| &leg.program).enumerate() {
            for (pass, entry) in program.entries.iter().enumerate() {
                for (position, parameter) in entry.parameters.iter().enumerate() {
                    if let Meaning::Table(numbers) = &parameter.meaning {
                        let bytes = (numbers.len() * parameter.ty.size()).next_multiple_of(128);
                        tables.insert([leg, pass, position], (self.backend.allocate(bytes)?, Vec::new()));
                    }
                }
            }
        }
        Ok(tables)
    }

    fn launch_round(
        &self,
        (leg, Leg { program, .. }): (usize, &Leg<B>),
        step: (&Call, &Uniforms<'_>),
        (storage, buffers): (&Storage, &TimeLoop<'_, '_>),
        tables: &mut Tables<B>,
    ) -> Result<(), Failure> {
        for (pass, (entry, (kernel, usage))) in program.entries.iter().zip(&program.kernels).enumerate() {
            let round = &program.round;
            let Some(launch) = round.launch(&round.passes[pass], step, storage, usage.max_group_size) else { continue };
            for (position, parameter) in entry.parameters.iter().enumerate() {
                if let (Meaning::Table(numbers), ty) = (&parameter.meaning, parameter.ty) {
                    let values = numbers.iter().map(|&quantity| launch.number(quantity, ty));
                    self.refresh(
                        tables.get_mut(&[leg, pass, position]).expect("every table has a buffer"),
                        ty,
                        values,
                    )?;
                }
            }
            let arguments: Vec<Argument<'_, B::Buffer>> = (entry.parameters.iter().enumerate())
                .map(|(position, parameter)| match parameter.meaning {
                    Meaning::Input(version) | Meaning::Overwritable(version) | Meaning::Output(version) => {
                        Argument::Buffer(buffers.buffer(storage, version).get())
                    }
                    Meaning::Table(_) => Argument::Buffer(&tables[&[leg, pass, position]].0),
                    Meaning::Number(quantity) => Argument::Number(launch.number(quantity, parameter.ty)),
                })
                .collect();
            let size = backend::Launch { groups: launch.groups, group_size: launch.group_size };
            // SAFETY: the arguments follow the entry's own parameters, the buffers have the layouts that the
            // numbers describe, and the call's checks have shown its regions and reads to be inside them.
            unsafe { self.backend.launch(kernel, size, &arguments) }?;
        }
        Ok(())
    }

    fn refresh(
        &self,
        (buffer, held): &mut (B::Buffer, Vec<u8>),
        ty: Type,
        values: impl ExactSizeIterator<Item = Value>,
    ) -> Result<(), Failure> {
        let mut bytes = vec![0; values.len() * ty.size()];
        values.enumerate().for_each(|(position, value)| value.store(&mut bytes, position));
        if bytes != *held {
            self.backend.upload(
                &bytes,
                buffer,
                Rows { offset: 0, width: bytes.len(), pitch: bytes.len(), count: 1 },
            )?;
            *held = bytes;
        }
        Ok(())
    }
}

/// A float type that `graph` has the device compute with, and that the device gets wrong.
fn inexact_type(graph: &Graph, limits: &Limits) -> Option<Type> {
    let refused =
        [(Type::F32, limits.exact_f32), (Type::F64, limits.exact_f64)].into_iter().filter(|(_, exact)| !exact);
    refused.map(|(ty, _)| ty).find(|&ty| {
        let computed = graph.nodes.footprint(graph.stages.iter().flat_map(|stage| stage.values()));
        computed.into_keys().any(|node| graph.nodes.ty(node) == ty)
    })
}

impl<B: Backend> Engine for Gpu<B> {
    fn name(&self) -> &str {
        self.backend.name()
    }

    fn allocate(&self, bytes: usize) -> Result<Allocation, Failure> {
        Ok(Box::new(self.backend.allocate(bytes)?))
    }

    fn upload(&self, from: &[u8], to: &mut Buffer, rows: Rows) -> Result<(), Failure> {
        self.backend.upload(from, to.get(), rows)
    }

    fn download(&self, from: &Buffer, rows: Rows, to: &mut [u8]) -> Result<(), Failure> {
        self.backend.download(from.get(), rows, to)
    }

    fn copy(&self, from: &Buffer, to: &mut Buffer) -> Result<(), Failure> {
        self.backend.copy(from.get(), to.get())?;
        self.backend.finish()
    }

    fn force_plan(&self, plan: Option<Plan>) {
        *self.forced.lock().unwrap() = plan;
    }

    fn run(&self, segment: &'static Segment, call: &Call, grids: &mut Grids<'_>) -> Result<Execution> {
        if let Some(ty) = inexact_type(&segment.artifact().frozen, self.backend.limits()) {
            let reason = format!("the device lacks IEEE division, square root or subnormals for `{ty}`");
            return Err(grids.error(Failure::Other(reason)));
        }
        let mut compile_time = Duration::ZERO;
        let mut attempt = |request: Request| {
            let legs = self.programs.legs(&self.backend, segment, call, request, &mut compile_time);
            let legs = legs.map_err(|failure| grids.error(failure))?;
            self.travel(&legs, call, grids)?;
            Ok(legs.iter().map(|leg| leg.program.round.plan.to_string()).collect::<Vec<_>>().join(", then "))
        };
        let forced = *self.forced.lock().unwrap();
        let plan = match attempt(forced.map_or(Request::Fastest, Request::Forced)) {
            // Fused stages need a spare buffer for each grid that they write; single ones need fewer.
            Err(Error::OutOfMemory(_)) if forced.is_none() => attempt(Request::Leanest),
            outcome => outcome,
        }?;
        Ok(Execution { plan, compile_time, ..Execution::default() })
    }
}
