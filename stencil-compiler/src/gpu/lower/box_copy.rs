//! The kernel that copies a box of cells from one buffer to another.

use super::builder::{Builder, Lowered};
use crate::gpu::kernel::{Address, Coordinate};
use crate::gpu::schedule::{Area, ArgumentKind, ScalarArgument};
use stencil_ir::{GridId, MAX_RANK, Op, Subnormals, Type, Version};

pub(crate) fn box_copy(ty: Type) -> Lowered {
    let mut code = Builder::new(None, Subnormals::Keep);
    let [block, size, thread] =
        [Coordinate::Block, Coordinate::BlockSize, Coordinate::Thread].map(|of| code.coordinate(of, 0));
    let mut rest = code.mul_add(block, size, thread);
    let mut places = [0, 1].map(|grid| code.number(ScalarArgument::Bound(Area::Slab, 0, grid), Type::I64));
    for axis in (0..MAX_RANK).rev() {
        let length = code.number(ScalarArgument::Extent(GridId(0), axis), Type::I32);
        let index = code.index(Op::Rem, rest, length);
        rest = code.index(Op::Div, rest, length);
        for (grid, place) in places.iter_mut().enumerate() {
            let stride = code.number(ScalarArgument::Stride(GridId(grid), axis), Type::I64);
            *place = code.mul_add(index, stride, *place);
        }
    }
    let is_inside = code.compare(Op::Eq, rest, 0);
    let source = code.buffer(ArgumentKind::Input(Version::initial(GridId(0))), ty);
    let target = code.buffer(ArgumentKind::Output(Version::initial(GridId(1))), ty);
    code.open_if(is_inside);
    let cell = code.load(Address { memory: source, index: places[0], offset: 0 }, 1, true.into());
    code.store(Address { memory: target, index: places[1], offset: 0 }, &cell);
    code.close();
    code.finish()
}
