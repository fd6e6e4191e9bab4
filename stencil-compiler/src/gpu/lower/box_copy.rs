//! The kernel that copies a box of cells from one buffer to another.

use super::builder::{Builder, Lowered};
use crate::gpu::kernel::{Address, Coordinate};
use crate::gpu::schedule::{Area, Meaning, Quantity};
use stencil_ir::graph::{GridId, MAX_RANK, Version};
use stencil_ir::number::{Op, Type};

pub(crate) fn box_copy(ty: Type) -> Lowered {
    let mut code = Builder::new(None);
    let [group, size, item] = [Coordinate::Group, Coordinate::GroupSize, Coordinate::Item].map(|of| code.place(of, 0));
    let mut rest = code.mul_add(group, size, item);
    let mut places = [0, 1].map(|grid| code.number(Quantity::Bound(Area::Window, 0, grid), Type::I64));
    for axis in (0..MAX_RANK).rev() {
        let length = code.number(Quantity::Extent(GridId(0), axis), Type::I32);
        let index = code.index(Op::Rem, rest, length);
        rest = code.index(Op::Div, rest, length);
        for (grid, place) in places.iter_mut().enumerate() {
            let stride = code.number(Quantity::Stride(GridId(grid), axis), Type::I64);
            *place = code.mul_add(index, stride, *place);
        }
    }
    let is_inside = code.compare(Op::Eq, rest, 0);
    let source = code.buffer(Meaning::Input(Version::initial(GridId(0))), ty);
    let target = code.buffer(Meaning::Output(Version::initial(GridId(1))), ty);
    code.open();
    let cell = code.load(Address { memory: source, index: places[0], offset: 0 }, 1, true.into());
    code.store(Address { memory: target, index: places[1], offset: 0 }, &cell);
    code.close_if(is_inside);
    code.finish()
}
