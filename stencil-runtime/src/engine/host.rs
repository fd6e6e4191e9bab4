//! What the engines that run in the host's memory have in common.

use super::cpu::HostMemory;
use super::{Allocation, Engine, Grids};
use crate::backend::{Failure, Rows};
use crate::error::Result;
use crate::memory::Buffer;
use crate::report::{self, Execution};
use crate::segment::Segment;
use std::collections::BTreeSet;
use stencil_compiler::call::{Call, Layout, Uniforms};
use stencil_compiler::graph::{Graph, Stage, Version};
use stencil_compiler::number::Type;
use stencil_compiler::sweep::Steering;

impl Buffer {
    /// The contents of a buffer of a [`HostEngine`].
    pub(super) fn bytes(&self) -> &[u8] {
        self.get::<HostMemory>().bytes()
    }

    /// Like [`Buffer::bytes`].
    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        self.get_mut::<HostMemory>().bytes_mut()
    }
}

/// An engine whose buffers are in the host's memory, and which compiles nothing.
pub(super) trait HostEngine: Send + Sync {
    fn name(&self) -> &str;

    /// Like [`Engine::steer_sweeps`].
    fn steer_sweeps(&self, _steering: Steering) {}

    /// Like [`Engine::run`].
    fn run(&self, segment: &Segment, call: &Call, grids: &mut Grids<'_>) -> Result<Execution>;
}

impl<H: HostEngine> Engine for H {
    fn name(&self) -> &str {
        HostEngine::name(self)
    }

    fn layout(&self, ty: Type, shape: &[usize]) -> Option<Layout> {
        Layout::staggered(ty, shape)
    }

    fn allocate(&self, size: usize) -> Result<Allocation, Failure> {
        Ok(Box::new(HostMemory::zeros(size).ok_or(Failure::OutOfMemory)?))
    }

    fn upload(&self, from: &[u8], to: &mut Buffer, rows: Rows) -> Result<(), Failure> {
        to.get_mut::<HostMemory>().prepare_for(from.len());
        rows.scatter(from, to.bytes_mut());
        Ok(())
    }

    fn download(&self, from: &Buffer, rows: Rows, to: &mut [u8]) -> Result<(), Failure> {
        rows.gather(from.bytes(), to);
        Ok(())
    }

    fn copy(&self, from: &Buffer, to: &mut Buffer) -> Result<(), Failure> {
        to.get_mut::<HostMemory>().prepare_for(from.bytes().len());
        to.bytes_mut().copy_from_slice(from.bytes());
        Ok(())
    }

    #[cfg(feature = "mpi")]
    fn copy_box(&self, from: &Buffer, to: &mut Buffer, copy: &super::BoxCopy<'_>) -> Result<(), Failure> {
        copy.on_host(from.bytes(), to.bytes_mut());
        Ok(())
    }

    fn steer_sweeps(&self, steering: Steering) {
        HostEngine::steer_sweeps(self, steering);
    }

    fn run(&self, segment: &'static Segment, call: &Call, grids: &mut Grids<'_>) -> Result<Execution> {
        report::apart(|| HostEngine::run(self, segment, call, grids))
    }
}

/// The bytes that `call` moves if each stage visits memory once, and every step is like that of `uniforms`.
pub(super) fn least_bytes(graph: &Graph, call: &Call, uniforms: &Uniforms<'_>) -> u64 {
    let of_stage = |stage: &Stage| {
        let points = uniforms.region(stage).count();
        let read: BTreeSet<Version> = graph.nodes.versions(stage.values()).collect();
        let touched = read.into_iter().chain(stage.changes().map(|(version, _)| version));
        let layouts = touched.map(|version| &call.layouts[version.grid.0]);
        layouts.map(|layout| points.min(layout.cell_count() as u64) * layout.ty().size() as u64).sum::<u64>()
    };
    graph.stages.iter().map(of_stage).sum::<u64>().saturating_mul(call.step_count())
}
