//! What the engines that run in the host's memory have in common.

pub(super) mod memory;
pub(super) mod threads;

use super::boxes::BoxCopy;
use super::engine::Engine;
use super::executable::Executable;
use super::grids::Grids;
use super::memory::{Allocation, Buffer};
use crate::error::{Failure, Result};
use crate::report::{self, Execution};
use crate::transfer::Rows;
use memory::HostMemory;
use std::collections::BTreeSet;
use stencil_ir::{Call, Footprint, Layout, Stage, Type, Uniforms};
#[cfg(feature = "testing")]
use {std::sync::Mutex, stencil_ir::sweep::Steering};

impl Buffer {
    /// The contents of a buffer of a [`HostEngine`].
    pub(crate) fn bytes(&self) -> &[u8] {
        self.get::<HostMemory>().bytes()
    }

    /// Like [`Buffer::bytes`].
    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        self.get_mut::<HostMemory>().bytes_mut()
    }
}

/// An engine whose buffers are in the host's memory, and which compiles nothing.
pub(crate) trait HostEngine: Send + Sync {
    fn name(&self) -> &str;

    /// Like [`Engine::steering`].
    #[cfg(feature = "testing")]
    fn steering(&self) -> Option<&Mutex<Steering>> {
        None
    }

    /// Like [`Engine::run`].
    fn run(&self, segment: &Executable, call: &Call, grids: &mut Grids<'_>) -> Result<Execution>;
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

    fn clear(&self, buffer: &mut Buffer) -> Result<(), Failure> {
        buffer.get_mut::<HostMemory>().clear();
        Ok(())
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

    fn copy_box(&self, from: &Buffer, to: &mut Buffer, copy: &BoxCopy) -> Result<(), Failure> {
        copy.on_host(from.bytes(), to.bytes_mut());
        Ok(())
    }

    #[cfg(feature = "testing")]
    fn steering(&self) -> Option<&Mutex<Steering>> {
        HostEngine::steering(self)
    }

    fn run(&self, segment: &Executable, call: &Call, grids: &mut Grids<'_>) -> Result<Execution> {
        report::apart(|| HostEngine::run(self, segment, call, grids))
    }
}

/// The bytes that each stage moves in the step of `uniforms`, if it visits memory once.
pub(crate) fn least_bytes(segment: &Executable, call: &Call, uniforms: &Uniforms<'_>) -> impl Iterator<Item = u64> {
    let of_stage = move |(stage, footprint): (&Stage, &Footprint)| {
        let (points, read) = (uniforms.region(stage).count(), BTreeSet::from_iter(footprint.versions()));
        let layouts =
            read.into_iter().chain(stage.changes().map(|(version, _)| version)).map(|it| &call.layouts[it.grid.0]);
        layouts.map(|layout| (points.min(layout.cell_count()) * layout.ty().size()) as u64).sum::<u64>()
    };
    segment.artifact.frozen.stages.iter().zip(&segment.footprints).map(of_stage)
}
