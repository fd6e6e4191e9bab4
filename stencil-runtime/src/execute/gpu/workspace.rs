//! Small buffers that kernels use beside the grids: tables of numbers, partial totals, and the lists of sweeps.

use crate::backend::Backend;
use crate::error::Failure;
use crate::transfer::Rows;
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
    pub fn borrow<'a>(&'a self, backend: &'a B, sizes: Vec<usize>) -> Result<Workspace<'a, B>, Failure> {
        let mut workspace = Workspace { backend, pool: self, buffers: Vec::new(), tables: BTreeMap::new() };
        for size in sizes {
            let size =
                if size > MAX_KEPT_BYTES { size.next_multiple_of(128) } else { size.next_power_of_two().max(128) };
            let kept = self.0.lock().unwrap().extract_if(.., |kept| kept.0 == size).next();
            workspace.buffers.push(kept.map_or_else(|| backend.allocate(size).map(|buffer| (size, buffer)), Ok)?);
        }
        Ok(workspace)
    }
}

impl<B: Backend> Workspace<'_, B> {
    pub fn get(&self, position: usize) -> &B::Buffer {
        &self.buffers[position].1
    }

    pub fn bytes(&self, position: usize) -> usize {
        self.buffers[position].0
    }

    /// Those of its largest buffer.
    pub fn most_bytes(&self) -> usize {
        self.buffers.iter().map(|buffer| buffer.0).max().unwrap_or(0)
    }

    pub fn upload(&self, position: usize, bytes: &[u8]) -> Result<(), Failure> {
        let rows = Rows::first_bytes(bytes.len());
        if bytes.is_empty() { Ok(()) } else { self.backend.upload(bytes, self.get(position), rows) }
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
        self.pool.0.lock().unwrap().extend(self.buffers.drain(..).filter(|buffer| buffer.0 <= MAX_KEPT_BYTES));
    }
}
