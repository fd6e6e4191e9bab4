//! Copies the cells that the inspector has listed between a tile's box and the grids.

use super::{Lowering, Tile};
use crate::gpu::kernel::{Address, Coordinate, Operand, Statement};
use crate::gpu::schedule::{ArgumentKind, ScalarArgument};
use stencil_ir::sweep::{Array, List, Number, coordinate_bits};
use stencil_ir::{Arithmetic, Offset, Op, Subscript, Type};

/// A thread loads this many entries of a list at once, so that it waits for them only once.
const ENTRIES_AT_ONCE: i32 = 4;

/// An array under a tile's box.
struct Placed {
    array: usize,
    /// The box's least cell in the grid, which may lie outside it.
    corner: Address,
    /// The part of the box that may be copied, packed so that one test covers all axes: a cell is in it
    /// if the top bit of each coordinate is set both in `first + cell` and in `second - cell`.
    limits: [Operand; 2],
}

impl Lowering<'_> {
    pub(super) fn copy(&mut self, tile: &Tile, list: List) {
        let body = self.body;
        let arrays = (0..body.stageable).filter(|&array| list == List::CopiedIn || body.arrays[array].is_swept());
        let placed: Vec<Placed> = arrays.map(|array| self.place(tile, array, list)).collect();
        match body.stacking_axis() {
            _ if placed.is_empty() => {}
            Some(axis) => self.copy_stacks(tile, &placed, axis, list),
            None => self.copy_cells(&placed, list),
        }
    }

    /// An entry of a list: a packed cell of the box, and a bit for each array whose cell it is.
    fn entry(&mut self, list: List, number: Operand, exists: Operand) -> Vec<Operand> {
        let code = &mut self.context.code;
        let (memory, index) = (code.buffer(ArgumentKind::List(list), Type::I32), code.index(Op::Mul, number, 2));
        code.load(Address { memory, index, offset: 0 }, 2, exists)
    }

    fn copy_cells(&mut self, placed: &[Placed], list: List) {
        let (entries, threads) = (self.size(Number::Entries(list)), self.size(Number::Threads));
        let code = &mut self.context.code;
        let (thread, stride) = (code.coordinate(Coordinate::Thread, 0), code.index(Op::Mul, threads, ENTRIES_AT_ONCE));
        let first = code.open_loop(Type::I32, [thread, entries, stride], 1);
        let load = |place: i32| {
            let number = self.context.code.mul_add(threads, place, first);
            let exists = self.context.code.compare(Op::Lt, number, entries);
            self.entry(list, number, exists)
        };
        for entry in (0..ENTRIES_AT_ONCE).map(load).collect::<Vec<_>>() {
            let cell = self.unpacked(entry[0]);
            for placed in placed {
                let is_copied = self.is_copied(placed, &entry);
                self.context.code.open_if(is_copied);
                self.copy_cell(placed, &cell, list);
                self.context.code.close();
            }
        }
        self.context.code.close();
    }

    /// Each entry stands for a stack of cells along `axis`, which the threads that there are for it share.
    fn copy_stacks(&mut self, tile: &Tile, placed: &[Placed], axis: usize, list: List) {
        let (entries, threads) = (self.size(Number::Entries(list)), self.size(Number::Threads));
        let stacks: Vec<[Operand; 2]> =
            placed.iter().map(|placed| self.stack(tile, placed.array, axis, list)).collect();
        let code = &mut self.context.code;
        let (thread, divisor) = (code.coordinate(Coordinate::Thread, 0), code.compare(Op::Max, entries, 1));
        let sharers = code.index(Op::Div, threads, divisor);
        let sharers = code.compare(Op::Max, sharers, 1);
        let shares = code.index(Op::Mul, sharers, entries);
        let share = code.open_loop(Type::I32, [thread, shares, threads], 1);
        let [place, number] = [Op::Div, Op::Rem].map(|op| code.index(op, share, divisor));
        let entry = self.entry(list, number, true.into());
        let mut cell = self.unpacked(entry[0]);
        for (placed, [start, end]) in placed.iter().zip(stacks) {
            let (is_copied, code) = (self.is_copied(placed, &entry), &mut self.context.code);
            code.open_if(is_copied);
            let first = code.add(start, place);
            cell[axis] = code.open_loop(Type::I32, [first, end, sharers], 1);
            self.copy_cell(placed, &cell, list);
            self.context.code.close();
            self.context.code.close();
        }
        self.context.code.close();
    }

    /// The part of the box along the stacking `axis` that is copied of an array.
    fn stack(&mut self, tile: &Tile, array: usize, axis: usize, list: List) -> [Operand; 2] {
        let (body, side) = (self.body, self.size(Number::Side(self.body.rank() - 1)));
        let (array, corner) = (&body.arrays[array], self.size(Number::Corner(axis)));
        let own = array.axes().find(|&(along, _)| along == axis).expect("an array has each axis").1;
        let (limits, code) = (self.limits(tile, array, (axis, own), list), &mut self.context.code);
        let points =
            if body.sweep.reversed[axis] { [code.index(Op::Sub, 1, side), 1.into()] } else { [0.into(), side] };
        let offsets = || array.offsets().map(|offset| offset[axis]);
        let reach = [offsets().fold(i32::MAX, i32::min), offsets().fold(i32::MIN, i32::max)];
        [(0, Op::Max), (1, Op::Min)].map(|(end, op)| {
            let used = code.add(points[end], reach[end]);
            let used = code.index(Op::Sub, used, corner);
            code.compare(op, used, limits[end])
        })
    }

    fn unpacked(&mut self, packed: Operand) -> Vec<Operand> {
        let (bits, code) = (coordinate_bits(self.body.rank()) as i32, &mut self.context.code);
        let coordinate = |axis: i32| {
            let shifted = code.apply(Op::Shr, &[packed, (axis * bits).into()]);
            code.apply(Op::And, &[shifted, ((1 << bits) - 1).into()])
        };
        (0..self.body.rank() as i32).map(coordinate).collect()
    }

    /// The part of the box along an axis that may be copied. A tile reads within the grid, and writes back
    /// within what the whole region writes.
    fn limits(&mut self, tile: &Tile, array: &Array, (axis, own): (usize, usize), list: List) -> [Operand; 2] {
        let offsets = || array.writes.iter().map(|write| write[axis]);
        let (ends, reach) = match list {
            List::CopiedIn => ([0.into(), self.context.extent(array.version.grid, own)], [0; 2]),
            _ => (self.region(axis), [offsets().fold(i32::MAX, i32::min), offsets().fold(i32::MIN, i32::max)]),
        };
        let grid =
            self.body.has_guarded_writes().then(|| [super::wide(0), self.context.extent(array.version.grid, own)]);
        let (longest, code) = (1 << (coordinate_bits(self.body.rank()) - 1), &mut self.context.code);
        [0, 1].map(|end| {
            let index = code.add(ends[end], reach[end]);
            let index = grid.map_or(index, |grid| code.compare([Op::Max, Op::Min][end], index, grid[end]));
            let distance = code.index(Op::Sub, index, tile.corner[axis]);
            let distance = code.clamp(distance, [0.into(), longest.into()]);
            code.cast(Type::I32, distance)
        })
    }

    /// The packed cell whose coordinates have only their top bits set.
    fn top_bits(&self) -> i32 {
        let bits = coordinate_bits(self.body.rank());
        (1..=self.body.rank()).map(|axes| 1 << (axes * bits - 1)).sum()
    }

    fn place(&mut self, tile: &Tile, position: usize, list: List) -> Placed {
        let (body, bits, top_bits) = (self.body, coordinate_bits(self.body.rank()), self.top_bits());
        let array = &body.arrays[position];
        let mut limits: [Operand; 2] = [top_bits.into(), (top_bits - (top_bits >> (bits - 1))).into()];
        for (axis, own) in array.axes() {
            let is_stacked = body.stacking_axis() == Some(axis);
            let ends = if is_stacked { [0.into(), 1.into()] } else { self.limits(tile, array, (axis, own), list) };
            for ((limit, end), sign) in limits.iter_mut().zip(ends).zip([-1, 1]) {
                *limit = self.context.code.mul_add(end, sign << (axis * bits), *limit);
            }
        }
        let mut subscripts = self.subscripts(array, &tile.corner);
        for (own, index) in subscripts.iter_mut().enumerate() {
            if let Subscript::At(_) = array.pattern[own] {
                let is_inside = self.context.in_grid(array.version.grid, own, *index);
                *index = self.context.code.select(is_inside, *index, super::wide(0));
                limits[0] = self.context.code.select(is_inside, limits[0], 0.into());
            }
        }
        let memory = self.global(array);
        let corner = self.context.address(memory, array.version.grid, &subscripts, Offset::ZERO);
        Placed { array: position, corner, limits }
    }

    fn is_copied(&mut self, placed: &Placed, entry: &[Operand]) -> Operand {
        let (top_bits, code) = (self.top_bits().into(), &mut self.context.code);
        let sides = [code.add(placed.limits[0], entry[0]), code.index(Op::Sub, placed.limits[1], entry[0])];
        let both = code.apply(Op::And, &sides);
        let both = code.apply(Op::And, &[both, top_bits]);
        let bit = code.apply(Op::And, &[entry[1], (1 << placed.array).into()]);
        let tests = [code.apply(Op::Eq, &[both, top_bits]), code.apply(Op::Ne, &[bit, 0.into()])];
        code.all(tests)
    }

    fn copy_cell(&mut self, placed: &Placed, cell: &[Operand], list: List) {
        let (array, code) = (&self.body.arrays[placed.array], &mut self.context.code);
        // An array is admitted only if 32 bits span its box.
        let from_corner = array.axes().fold(0.into(), |sum, (axis, own)| {
            let stride = ScalarArgument::Stride(array.version.grid, own);
            let stride = if own + 1 == array.pattern.len() { 1.into() } else { code.number(stride, Type::I32) };
            code.mul_add(cell[axis], stride, sum)
        });
        let global = Address { index: code.add(placed.corner.index, from_corner), ..placed.corner };
        let position = self.in_box(cell, 0.into());
        let (shared, code) = (self.shared_address(placed.array, position, Offset::ZERO), &mut self.context.code);
        match list {
            List::CopiedIn => code.push(Statement::Fetch { from: global, to: shared, cells: 1, when: true.into() }),
            _ => {
                let value = code.load(shared, 1, true.into());
                code.store(global, &value);
            }
        }
    }
}
