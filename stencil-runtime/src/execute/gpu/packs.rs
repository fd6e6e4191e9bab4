//! Copies the buffers that do not fit among a kernel's parameters into packs before it runs, and back afterwards.

use super::workspace::{Pool, Workspace};
use crate::backend::{At, Backend};
use crate::error::Failure;
use stencil_compiler::gpu::schedule::{ArgumentKind, KernelArgument};
use stencil_ir::Value;

/// A buffer, and how many of its bytes a kernel may use: a multiple of 128, which keeps the next in a pack aligned.
pub(super) type Member<'a, B> = (&'a <B as Backend>::Buffer, usize);

/// The memory for the packs of some kernels, which take turns with it.
pub(super) struct Packs<'a, B: Backend>(Workspace<'a, B>);

/// The packs of one kernel, filled.
pub(super) struct Filled<'a, B: Backend> {
    workspace: &'a Workspace<'a, B>,
    /// The first cell of each member.
    starts: Vec<usize>,
    /// The members that may change, each with its place in a pack.
    written: Vec<(Member<'a, B>, At<'a, B::Buffer>)>,
}

/// The packs among a kernel's parameters: their members, the bytes of a cell, and whether they are written.
fn packs(entry: &[KernelArgument]) -> impl Iterator<Item = (&[ArgumentKind], usize, bool)> {
    entry.iter().filter_map(|parameter| match &parameter.kind {
        ArgumentKind::Pack { members, is_written } => Some((&members[..], parameter.ty.size(), *is_written)),
        _ => None,
    })
}

/// The sizes of the packs of the kernels with these `entries`. No member has more than its `most_bytes`.
pub(super) fn sizes(entries: &[Vec<KernelArgument>], most_bytes: impl Fn(&ArgumentKind) -> usize) -> Vec<usize> {
    let mut sizes = Vec::new();
    for (position, (members, ..)) in entries.iter().flat_map(|entry| packs(entry).enumerate()) {
        sizes.resize(sizes.len().max(position + 1), 0);
        sizes[position] = members.iter().map(&most_bytes).sum::<usize>().max(sizes[position]);
    }
    sizes
}

/// What all packs of a kernel hold, in order.
pub(super) fn members(entry: &[KernelArgument]) -> impl Iterator<Item = &ArgumentKind> {
    packs(entry).flat_map(|(members, ..)| members)
}

impl<'a, B: Backend> Packs<'a, B> {
    /// Those of these `sizes`.
    pub fn borrow((backend, pool): (&'a B, &'a Pool<B>), sizes: &[usize]) -> Result<Self, Failure> {
        pool.borrow(backend, sizes).map(Packs)
    }

    /// Queues the copies into the packs of `entry`, which has these [`members`]. An output is copied too, since a kernel
    /// may write only some of it.
    pub fn fill<'f>(
        &'f self,
        entry: &[KernelArgument],
        mut members: impl Iterator<Item = Member<'f, B>>,
    ) -> Result<Filled<'f, B>, Failure> {
        let mut filled = Filled { workspace: &self.0, starts: Vec::new(), written: Vec::new() };
        for (position, (own, cell_bytes, is_written)) in packs(entry).enumerate() {
            let (pack, mut offset) = (self.0.get(position), 0);
            for (buffer, bytes) in members.by_ref().take(own.len()) {
                self.0.backend.copy((buffer, 0), (pack, offset), bytes)?;
                filled.starts.push(offset / cell_bytes);
                filled.written.extend(is_written.then_some(((buffer, bytes), (pack, offset))));
                offset += bytes;
            }
        }
        Ok(filled)
    }
}

impl<'a, B: Backend> Filled<'a, B> {
    /// The pack at this position among the kernel's.
    pub fn get(&self, position: usize) -> &'a B::Buffer {
        self.workspace.get(position)
    }

    /// The value of a `ScalarArgument::Start`.
    pub fn start(&self, member: usize) -> Value {
        Value::I64(self.starts[member] as i64)
    }

    /// Queues the copies of what the kernel has written back to where it belongs.
    pub fn copy_back(self) -> Result<(), Failure> {
        let backend = self.workspace.backend;
        self.written.into_iter().try_for_each(|((buffer, bytes), place)| backend.copy(place, (buffer, 0), bytes))
    }
}
