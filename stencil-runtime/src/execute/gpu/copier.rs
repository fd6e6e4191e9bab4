//! Copies boxes of cells with a kernel.

use super::compiled::SingleKernel;
use crate::backend::{Argument, Backend, Launch};
use crate::error::Failure;
use crate::execute::boxes::BoxCopy;
use std::collections::hash_map::{Entry, HashMap};
use std::sync::Mutex;
use stencil_compiler::gpu::Generated;
use stencil_compiler::gpu::schedule::{ArgumentKind, KernelArgument, ScalarArgument};
use stencil_ir::{GridId, MAX_RANK, Type};

const MOST_CELLS_IN_A_LAUNCH: usize = 1 << 28;
const BLOCK_SIZE: u32 = 256;

/// A back end's kernels for that, by the size of a cell and by whether they look at a stop.
pub(super) struct Copier<B: Backend>(Mutex<HashMap<(usize, bool), SingleKernel<B>>>);

impl<B: Backend> Default for Copier<B> {
    fn default() -> Self {
        Copier(Mutex::default())
    }
}

impl<B: Backend> Copier<B> {
    /// Nothing is copied if there is a `stop` whose first `i64` is then not zero.
    pub fn queue(
        &self,
        backend: &B,
        [from, to]: [&B::Buffer; 2],
        stop: Option<&B::Buffer>,
        copy: &BoxCopy,
    ) -> Result<(), Failure> {
        let mut kernels = self.0.lock().unwrap();
        let SingleKernel { entry, kernel: (kernel, usage) } = match kernels.entry((copy.size, stop.is_some())) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                // Integers, so that no device alters a NaN.
                let bits = [Type::U8, Type::U16, Type::I32, Type::I64][copy.size.ilog2() as usize];
                place.insert(SingleKernel::build(
                    backend,
                    Generated::box_copy(bits, stop.is_some(), backend.limits().dialect),
                )?)
            }
        };
        let block_size = BLOCK_SIZE.min(usage.max_block_size);
        copy.cells.chunks(MOST_CELLS_IN_A_LAUNCH).try_for_each(|cells| {
            // The kernel has four axes, and the last is the contiguous one.
            let (places, own) = ([copy.from, copy.to], |axis: usize| (axis + cells.rank()) % MAX_RANK);
            let argument = |parameter: &KernelArgument| {
                let number = match parameter.kind {
                    ArgumentKind::Input(_) => return Argument::Buffer(from),
                    ArgumentKind::Output(version) if version.grid == GridId(1) => return Argument::Buffer(to),
                    ArgumentKind::Output(_) => return Argument::Buffer(stop.expect("the kernel was made for one")),
                    ArgumentKind::Number(ScalarArgument::Extent(_, axis)) => cells.length(own(axis)),
                    ArgumentKind::Number(ScalarArgument::Stride(GridId(side), axis)) => places[side].strides[own(axis)],
                    ArgumentKind::Number(ScalarArgument::Bound(_, _, side)) => places[side].position(cells.start),
                    _ => unreachable!("the kernel takes nothing else"),
                };
                Argument::Number(parameter.ty.of(number as i64))
            };
            let blocks = (cells.count() as u32).div_ceil(block_size);
            let size = Launch { blocks: [blocks, 1, 1], block_size: [block_size, 1, 1] };
            // SAFETY: the arguments follow the kernel's parameters, and the box is inside both buffers.
            unsafe { backend.launch_soon(kernel, size, entry.iter().map(argument)) }
        })
    }
}
