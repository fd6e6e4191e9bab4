//! What a thread does at one point of a sweep.

use super::Lowering;
use crate::gpu::kernel::{Address, Memory, Operand};
use crate::gpu::lower::context::Reads;
use crate::gpu::schedule::ArgumentKind;
use indexmap::IndexSet;
use std::collections::{HashMap, HashSet};
use stencil_ir::sweep::{Array, Number};
use stencil_ir::{Arithmetic, Element, Node, Offset, Op, Subscript, Type, Version, Write};

/// These bound the registers and the code of the points of a column that a thread takes at once.
const MAX_LOADS_AHEAD: usize = 20;
const MAX_UNROLLED: usize = 400;

/// An array, and an offset from a point.
type ArrayOffset = (usize, Offset);

pub(super) struct Point {
    /// Its index along each axis, an `i64`.
    pub cell: Vec<Operand>,
    /// Its position in the tile's box.
    pub shared: Operand,
}

/// What is known of the cells that a point uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    /// They are inside their grids, and in shared memory if they can be.
    Staged,
    /// They are inside their grids.
    Inside,
    /// They may need rules.
    Anywhere,
    /// They are inside their grids or not, as this says, and nothing is in shared memory.
    #[cfg(feature = "testing")]
    Global(Reads),
}

impl Access {
    fn reads(self) -> Reads {
        match self {
            Access::Staged | Access::Inside => Reads::Inside,
            Access::Anywhere => Reads::Anywhere,
            #[cfg(feature = "testing")]
            Access::Global(reads) => reads,
        }
    }
}

impl Lowering<'_> {
    /// Whether the inspector has put an array in shared memory.
    pub(super) fn is_admitted(&mut self, array: usize) -> Operand {
        let base = self.size(Number::Base(array));
        self.context.code.compare(Op::Le, 0, base)
    }

    fn is_shared(&mut self, array: usize, access: Access) -> Operand {
        match access {
            _ if array >= self.body.stageable => false.into(),
            #[cfg(feature = "testing")]
            Access::Global(_) => false.into(),
            Access::Staged => true.into(),
            Access::Inside | Access::Anywhere => self.is_admitted(array),
        }
    }

    pub(super) fn global(&mut self, array: &Array) -> Memory {
        if array.is_swept() { self.context.output(array.version) } else { self.context.input(array.version) }
    }

    /// The cell of an array at `offset` from a position in the box.
    pub(super) fn shared_address(&mut self, array: usize, position: Operand, offset: Offset) -> Address {
        let (ty, code) = (self.body.arrays[array].ty, &mut self.context.code);
        code.buffer(ArgumentKind::SharedMemory, Type::I64);
        let memory = *self.shared_views.entry(ty).or_insert_with(|| code.shared(ty, 0));
        // Cells of one row share all of their address but a constant.
        let (base, inner) = (self.size(Number::Base(array)), self.body.inner_axis());
        let row = self.in_box(&offset.with(inner, 0).0.map(Operand::from)[..self.body.rank()], base);
        Address { memory, index: self.context.code.apply(Op::Add, &[position, row]), offset: offset[inner] }
    }

    /// The subscripts of an array for these indices along the loop's axes.
    pub(super) fn subscripts(&mut self, array: &Array, cell: &[Operand]) -> Vec<Operand> {
        let index = |subscript: &Subscript| match *subscript {
            Subscript::Along { axis, .. } => cell[axis],
            Subscript::At(position) => self.context.uniform(position),
        };
        array.pattern.iter().map(index).collect()
    }

    fn global_address(&mut self, array: &Array, cell: &[Operand], offset: Offset) -> Address {
        let own = array.axes().fold(Offset::ZERO, |all, (axis, own)| all.with(own, offset[axis]));
        let (memory, subscripts) = (self.global(array), self.subscripts(array, cell));
        self.context.address(memory, array.version.grid, &subscripts, own)
    }

    /// The cell at `offset` from `point`, which is inside its grid if `when` holds.
    fn load(&mut self, array: usize, point: &Point, offset: Offset, access: Access, when: Operand) -> Operand {
        let (body, is_shared) = (self.body, self.is_shared(array, access));
        let is_global = self.context.code.apply(Op::Not, &[is_shared]);
        let mut from = |is_there: Operand, address: &dyn Fn(&mut Self) -> Address| {
            if is_there == false.into() {
                return Operand::Constant(body.arrays[array].ty.of(0));
            }
            let (address, when) = (address(self), self.context.code.all([is_there, when]));
            self.context.code.load(address, 1, when)[0]
        };
        let shared = from(is_shared, &|lowering| lowering.shared_address(array, point.shared, offset));
        let global = from(is_global, &|lowering| lowering.global_address(&body.arrays[array], &point.cell, offset));
        self.context.code.select(is_shared, shared, global)
    }

    /// A cell of a swept grid under its rules. One that a constant replaces is not loaded, as it may be another tile's.
    fn load_by_rules(&mut self, place: ArrayOffset, point: &Point, corner: &[Operand], access: Access) -> Operand {
        let (body, (array, offset)) = (self.body, place);
        let swept = &body.arrays[array];
        let (mut cell, mut folds, mut tests) = (point.cell.clone(), Vec::new(), Vec::new());
        for (axis, own) in swept.axes() {
            let index = self.context.code.add(point.cell[axis], offset[axis]);
            let folded = self.context.fold(swept.version.grid, swept.name, own, index);
            if !body.graph.grids[swept.name.0].rules[own].iter().any(|rule| rule.redirects()) {
                tests.push(self.context.in_grid(swept.version.grid, own, index));
            }
            cell[axis] = folded.index;
            folds.push(folded);
        }
        let code = &mut self.context.code;
        let from_corner = |(&index, &corner): (&Operand, &Operand)| {
            let distance = code.index(Op::Sub, index, corner);
            code.cast(Type::I32, distance)
        };
        let in_box: Vec<Operand> = cell.iter().zip(corner).map(from_corner).collect();
        let (when, shared) = (self.context.code.all(tests), self.in_box(&in_box, 0.into()));
        let found = self.load(array, &Point { cell, shared }, Offset::ZERO, access, when);
        self.context.finish(&folds, found)
    }

    /// The array and the offset of an element that is a cell of one.
    fn locate(&self, element: Element) -> Option<ArrayOffset> {
        match &self.body.graph.nodes[element.node] {
            Node::Read(read) => self.body.locate(read.version, read.grid, read.subscripts_at(element.shift)),
            _ => None,
        }
    }

    /// What the point at `cell` writes, and where. `read` gives an array's cell, or leaves it to the context.
    fn compute(
        &mut self,
        cell: &[Operand],
        reads: Reads,
        mut read: impl FnMut(&mut Self, ArrayOffset) -> Option<Operand>,
    ) -> Vec<(ArrayOffset, Operand)> {
        let (body, nodes) = (self.body, &self.body.graph.nodes);
        let mut values: HashMap<Element, Operand> = HashMap::new();
        for element in nodes.elements(body.stage.values()) {
            let cell_read = self.locate(element).and_then(|place| read(self, place));
            let value = cell_read.unwrap_or_else(|| self.context.value(element, &values, cell, reads));
            values.insert(element, value);
        }
        let written = |(version, write): (Version, &Write)| {
            let place = body.locate(version, version.grid, write.subscripts.clone());
            (place.expect("a write has each of the loop's axes once"), values[&write.value])
        };
        body.sweep.writes().map(written).collect()
    }

    fn store(&mut self, (array, offset): ArrayOffset, point: &Point, value: Operand, access: Access) {
        let (body, is_shared) = (self.body, self.is_shared(array, access));
        let mut is_global = vec![self.context.code.apply(Op::Not, &[is_shared])];
        if access.reads() != Reads::Inside && body.has_guarded_writes() {
            let (swept, cell) = (&body.arrays[array], self.context.moved(&point.cell, offset));
            for (own, index) in self.subscripts(swept, &cell).into_iter().enumerate() {
                is_global.push(self.context.in_grid(swept.version.grid, own, index));
            }
        }
        for (is_there, in_shared) in [(is_shared, true), (self.context.code.all(is_global), false)] {
            if is_there != false.into() {
                self.context.code.open_if(is_there);
                let address = match in_shared {
                    true => self.shared_address(array, point.shared, offset),
                    false => self.global_address(&body.arrays[array], &point.cell, offset),
                };
                self.context.code.store(address, &[value]);
                self.context.code.close();
            }
        }
    }

    /// Reads all that the point needs, and then writes. `corner` is the least cell of the tile's box.
    pub(super) fn visit(&mut self, point: &Point, corner: &[Operand], access: Access) {
        let read = |lowering: &mut Self, (array, offset): ArrayOffset| match access.reads() {
            Reads::Inside => Some(lowering.load(array, point, offset, access, true.into())),
            _ => (lowering.body.arrays[array].is_swept())
                .then(|| lowering.load_by_rules((array, offset), point, corner, access)),
        };
        for (place, value) in self.compute(&point.cell, access.reads(), read) {
            self.store(place, point, value, access);
        }
    }

    /// The cells that `count` points of a column read and that none of them has written before, from the first.
    fn first_reads(&self, count: i32) -> IndexSet<ArrayOffset> {
        let (mut loaded, mut written) = (IndexSet::new(), HashSet::new());
        for moved in (0..count).map(|iteration| self.along_line(iteration)) {
            for (position, array) in self.body.arrays.iter().enumerate() {
                let places =
                    |offsets: &[Offset]| offsets.iter().map(|&offset| (position, offset + moved)).collect::<Vec<_>>();
                loaded.extend(places(&array.reads).into_iter().filter(|place| !written.contains(place)));
                written.extend(places(&array.writes));
            }
        }
        loaded
    }

    fn along_line(&self, iterations: i32) -> Offset {
        Offset::along(self.body.line_axis(), iterations * self.body.direction(self.body.line_axis()))
    }

    /// The points of a column that a thread takes at once.
    pub(super) fn stretch(&self) -> i32 {
        let operations = self.body.graph.nodes.elements(self.body.stage.values()).len();
        let fits = |&count: &i32| {
            self.first_reads(count).len() <= MAX_LOADS_AHEAD && count as usize * operations <= MAX_UNROLLED
        };
        // Shared memory answers soon, and its tiles are short.
        let counts: &[i32] = if self.body.stageable > 0 { &[4, 2] } else { &[16, 8, 4, 2] };
        counts.iter().copied().find(fits).unwrap_or(1)
    }

    /// Visits `count` points of a column from `first` on, with [`Access::Staged`]. All loads come first, so that
    /// they wait together, and what one point writes reaches the next in a register.
    pub(super) fn visit_stretch(&mut self, first: &Point, count: i32) {
        let mut cells: HashMap<ArrayOffset, Operand> = HashMap::new();
        for place @ (array, offset) in self.first_reads(count) {
            cells.insert(place, self.load(array, first, offset, Access::Staged, true.into()));
        }
        for moved in (0..count).map(|iteration| self.along_line(iteration)).collect::<Vec<_>>() {
            let cell = self.context.moved(&first.cell, moved);
            let read = |_: &mut Self, (array, offset): ArrayOffset| Some(cells[&(array, offset + moved)]);
            for ((array, offset), value) in self.compute(&cell, Reads::Inside, read) {
                cells.insert((array, offset + moved), value);
                self.store((array, offset + moved), first, value, Access::Staged);
            }
        }
    }
}
