//! Copies boxes of cells with a kernel.

use crate::backend::{Argument, Backend, Launch};
use crate::error::Failure;
use crate::execute::boxes::BoxCopy;
use std::collections::hash_map::{Entry, HashMap};
use std::sync::Mutex;
use stencil_compiler::gpu::Generated;
use stencil_compiler::gpu::schedule::{KernelArgument, Meaning, Quantity};
use stencil_ir::graph::{GridId, MAX_RANK};
use stencil_ir::number::Type;

const MOST_CELLS_IN_A_LAUNCH: usize = 1 << 28;
const GROUP_SIZE: u32 = 256;

/// A back end's kernels for that, by the size of a cell.
pub(super) struct Copier<B: Backend>(Mutex<HashMap<usize, Compiled<B>>>);

struct Compiled<B: Backend> {
    kernel: B::Kernel,
    parameters: Vec<KernelArgument>,
    group_size: u32,
}

impl<B: Backend> Default for Copier<B> {
    fn default() -> Self {
        Copier(Mutex::default())
    }
}

impl<B: Backend> Copier<B> {
    pub fn queue(&self, backend: &B, [from, to]: [&B::Buffer; 2], copy: &BoxCopy) -> Result<(), Failure> {
        let mut kernels = self.0.lock().unwrap();
        let Compiled { kernel, parameters, group_size } = match kernels.entry(copy.size) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                // Integers, so that no device alters a NaN.
                let bits = [Type::U8, Type::U16, Type::I32, Type::I64][copy.size.ilog2() as usize];
                let Generated { module, mut arguments } = Generated::box_copy(bits, backend.limits().dialect);
                let (kernel, usage) = backend.compile(&module)?.remove(0);
                place.insert(Compiled {
                    kernel,
                    parameters: arguments.remove(0),
                    group_size: GROUP_SIZE.min(usage.max_group_size),
                })
            }
        };
        copy.cells.chunks(MOST_CELLS_IN_A_LAUNCH).try_for_each(|cells| {
            // The kernel has four axes, and the last is the contiguous one.
            let (places, own) = ([copy.from, copy.to], |axis: usize| (axis + cells.rank()) % MAX_RANK);
            let argument = |parameter: &KernelArgument| {
                let number = match parameter.meaning {
                    Meaning::Input(_) => return Argument::Buffer(from),
                    Meaning::Output(_) => return Argument::Buffer(to),
                    Meaning::Number(Quantity::Extent(_, axis)) => cells.length(own(axis)),
                    Meaning::Number(Quantity::Stride(GridId(side), axis)) => places[side].strides[own(axis)],
                    Meaning::Number(Quantity::Bound(_, _, side)) => places[side].position(cells.start),
                    _ => unreachable!("the kernel takes nothing else"),
                };
                Argument::Number(parameter.ty.of(number as i64))
            };
            let groups = (cells.count() as u32).div_ceil(*group_size);
            let size = Launch { groups: [groups, 1, 1], group_size: [*group_size, 1, 1] };
            // SAFETY: the arguments follow the kernel's parameters, and the box is inside both buffers.
            unsafe { backend.launch(kernel, size, &parameters.iter().map(argument).collect::<Vec<_>>()) }
        })
    }
}
