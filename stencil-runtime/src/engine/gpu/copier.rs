//! Copies boxes of cells with a kernel.

use crate::backend::{Argument, Backend, Failure, Launch};
use crate::engine::BoxCopy;
use std::collections::hash_map::{Entry, HashMap};
use std::sync::Mutex;
use stencil_compiler::distribute::box_copy;
use stencil_compiler::graph::{GridId, MAX_RANK};
use stencil_compiler::kernel::{Meaning, Parameter, Quantity};
use stencil_compiler::number::Type;

const MOST_CELLS_IN_A_LAUNCH: usize = 1 << 28;
const GROUP_SIZE: u32 = 256;

/// A back end's kernels for that, by the size of a cell.
pub(super) struct Copier<B: Backend>(Mutex<HashMap<usize, Compiled<B>>>);

struct Compiled<B: Backend> {
    kernel: B::Kernel,
    parameters: Vec<Parameter>,
    group_size: u32,
}

impl<B: Backend> Default for Copier<B> {
    fn default() -> Self {
        Copier(Mutex::default())
    }
}

impl<B: Backend> Copier<B> {
    pub fn queue(&self, backend: &B, [from, to]: [&B::Buffer; 2], copy: &BoxCopy<'_>) -> Result<(), Failure> {
        let mut kernels = self.0.lock().unwrap();
        let Compiled { kernel, parameters, group_size } = match kernels.entry(copy.ty.size()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                // Integers, so that no device alters a NaN.
                let bits = [Type::U8, Type::U16, Type::I32, Type::I64][copy.ty.size().ilog2() as usize];
                let mut module = box_copy(bits, backend.limits().dialect);
                let (kernel, usage) = backend.compile(&module)?.remove(0);
                place.insert(Compiled {
                    kernel,
                    parameters: module.entries.remove(0).parameters,
                    group_size: GROUP_SIZE.min(usage.max_group_size),
                })
            }
        };
        copy.pieces(MOST_CELLS_IN_A_LAUNCH).try_for_each(|(lengths, firsts)| {
            let of_axis = |numbers: &[usize], axis: usize| {
                (axis + numbers.len()).checked_sub(MAX_RANK).map_or(1, |own| numbers[own])
            };
            let argument = |parameter: &Parameter| {
                let number = match parameter.meaning {
                    Meaning::Input(_) => return Argument::Buffer(from),
                    Meaning::Output(_) => return Argument::Buffer(to),
                    Meaning::Number(Quantity::Extent(_, axis)) => of_axis(&lengths, axis),
                    Meaning::Number(Quantity::Stride(GridId(side), axis)) => {
                        of_axis(&[copy.from, copy.to][side].strides, axis)
                    }
                    Meaning::Number(Quantity::Bound(_, _, side)) => firsts[side],
                    _ => unreachable!("the kernel takes nothing else"),
                };
                Argument::Number(parameter.ty.of(number as i64))
            };
            let groups = (lengths.iter().product::<usize>() as u32).div_ceil(*group_size);
            let size = Launch { groups: [groups, 1, 1], group_size: [*group_size, 1, 1] };
            // SAFETY: the arguments follow the kernel's parameters, and the box is inside both buffers.
            unsafe { backend.launch(kernel, size, &parameters.iter().map(argument).collect::<Vec<_>>()) }
        })
    }
}
