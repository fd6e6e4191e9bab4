//! Small buffers that kernels use beside the grids: tables of numbers, partial totals, and the lists of sweeps.

use crate::backend::Backend;
use crate::error::Failure;
use std::collections::BTreeMap;
use std::sync::Mutex;
use stencil_compiler::gpu::schedule::{ArgumentKind, KernelArgument, ScalarArgument};
use stencil_ir::{Type, Value};

/// Larger buffers are freed after their call, since they may be wanted for grids.
const MAX_KEPT_BYTES: usize = 64 << 20;

/// Buffers that earlier calls left, with their sizes. Allocating one takes longer than a short call.
pub(super) struct Pool<B: Backend>(Mutex<Vec<(usize, B::Buffer)>>);

impl<B: Backend> Default for Pool<B> {
    fn default() -> Self {
        Pool(Mutex::default())
    }
}

/// The buffers that one call has borrowed. They may hold anything.
pub(super) struct Workspace<'a, B: Backend> {
    pub backend: &'a B,
    pool: &'a Pool<B>,
    buffers: Vec<(usize, B::Buffer)>,
    tables: BTreeMap<usize, Vec<u8>>,
}

impl<B: Backend> Pool<B> {
    /// A run that repeats gets the same buffers, so its launches have the same arguments.
    pub fn borrow<'a>(&'a self, backend: &'a B, sizes: &[usize]) -> Result<Workspace<'a, B>, Failure> {
        let mut workspace = Workspace { backend, pool: self, buffers: Vec::new(), tables: BTreeMap::new() };
        for size in sizes.iter().copied().map(granted) {
            let mut kept = self.0.lock().unwrap();
            let latest = kept.iter().rposition(|kept| kept.0 == size).map(|position| kept.remove(position));
            drop(kept);
            workspace.buffers.push(latest.map_or_else(|| backend.allocate(size).map(|buffer| (size, buffer)), Ok)?);
        }
        Ok(workspace)
    }
}

/// The size of the buffer that is lent for so many bytes.
pub(super) fn granted(bytes: usize) -> usize {
    if bytes > MAX_KEPT_BYTES { bytes.next_multiple_of(128) } else { bytes.next_power_of_two().max(128) }
}

impl<B: Backend> Workspace<'_, B> {
    pub fn get(&self, position: usize) -> &B::Buffer {
        &self.buffers[position].1
    }

    pub fn bytes(&self, position: usize) -> usize {
        self.buffers[position].0
    }

    /// Frees its buffers, which would otherwise go back to the pool.
    pub fn discard(&mut self) {
        self.buffers.clear();
    }

    pub fn upload(&self, position: usize, bytes: &[u8]) -> Result<(), Failure> {
        if bytes.is_empty() { Ok(()) } else { self.backend.send(bytes, self.get(position)) }
    }

    /// Makes a buffer a table of `numbers`, unless an earlier call of this left those in it.
    pub fn set_table(&mut self, position: usize, numbers: impl Iterator<Item = Value>) -> Result<(), Failure> {
        let mut bytes = Vec::new();
        for (cell, number) in numbers.enumerate() {
            bytes.resize(bytes.len() + number.ty().size(), 0);
            number.store(&mut bytes, cell);
        }
        if self.tables.get(&position) != Some(&bytes) {
            self.upload(position, &bytes)?;
            self.tables.insert(position, bytes);
        }
        Ok(())
    }
}

/// The tables among a kernel's parameters, which hold the numbers that did not fit among the others.
pub(super) fn tables(entry: &[KernelArgument]) -> impl Iterator<Item = (Type, &[ScalarArgument])> {
    entry.iter().filter_map(|parameter| match &parameter.kind {
        ArgumentKind::Table(numbers) => Some((parameter.ty, &numbers[..])),
        _ => None,
    })
}

impl<B: Backend> Drop for Workspace<'_, B> {
    fn drop(&mut self) {
        for buffer in self.buffers.drain(..).rev().filter(|buffer| buffer.0 <= MAX_KEPT_BYTES) {
            self.pool.0.lock().unwrap().push(buffer);
        }
    }
}
