//! What the function of a sweep sees: some iterations along some lanes, and the cells that they use.
//!
//! What runs in each iteration is inlined into the generated code, so that it is compiled for each SIMD level.

use crate::execute::cpu::axis::from_bits;
use crate::execute::cpu::gather::Gather;
use crate::execute::cpu::pass::{Memory, Setting};
use crate::execute::cpu::simd::Simd;
use crate::execute::host::memory::HostMemory;
use bytemuck::Pod;
use std::array::from_fn;
use stencil_ir::{Cells, Point, Subscript, Version};

/// The function of a sweep with one lane, and with all.
pub type SweepFunctions = [fn(&Run<'_>); 2];

/// All that the function of a sweep is given at one step, in the order of its inputs.
pub(super) struct Operands<'a> {
    pub simd: Simd,
    pub uniforms: Vec<u64>,
    pub gathers: Vec<Gather<'a>>,
    pub reads: Vec<Access<'a>>,
    /// The grid of each read, for the points at which it needs a rule.
    pub by_rules: Vec<Gather<'a>>,
    pub writes: Vec<Access<'a>>,
}

/// The cell that each point reads or writes.
pub(super) struct Access<'a> {
    memory: &'a HostMemory,
    cell_size: usize,
    /// For each of the grid's axes: the loop's axis that it follows, what is added to that, and its length.
    axes: Vec<(Option<usize>, i64, i64)>,
    /// The position of the cell of point zero, and how far it moves with each index. These wrap.
    origin: i64,
    strides: Point,
}

impl<'a> Access<'a> {
    pub fn new(setting: &Setting<'_>, version: Version, subscripts: &[Subscript], memory: &Memory<'a>) -> Access<'a> {
        let layout = &setting.call.layouts[version.grid.0];
        let (mut axes, mut origin, mut strides) = (Vec::new(), 0_i64, Point::default());
        for (own, subscript) in subscripts.iter().enumerate() {
            let (follows, offset) = match *subscript {
                Subscript::Along { axis, offset } => (Some(axis), offset.into()),
                Subscript::At(position) => (None, setting.uniforms.get(position).as_i64()),
            };
            origin = origin.wrapping_add(offset.wrapping_mul(layout.stride(own) as i64));
            follows.inspect(|&axis| strides[axis] += layout.stride(own) as i64);
            axes.push((follows, offset, layout.shape()[own] as i64));
        }
        Access { memory: memory[setting.storage.buffer(version)], cell_size: layout.ty().size(), axes, origin, strides }
    }

    /// Takes the points at which the cell is outside its grid out of `bounds`.
    pub fn keep_inside(&self, bounds: &mut Cells) {
        for &(follows, offset, extent) in &self.axes {
            match follows {
                Some(axis) => *bounds = bounds.intersection(&bounds.with(axis, -offset..extent - offset)),
                None if (0..extent).contains(&offset) => {}
                None => bounds.end[0] = bounds.start[0],
            }
        }
    }

    #[inline(always)]
    fn distance(&self, moved: Point) -> i64 {
        let along = moved.into_iter().zip(self.strides);
        along.fold(0, |sum: i64, (cells, stride)| sum.wrapping_add(cells.wrapping_mul(stride)))
    }
}

/// Points that are visited iteration by iteration, one in each lane.
pub struct Run<'a> {
    operands: &'a Operands<'a>,
    first: Point,
    /// From iteration to iteration, and from lane to lane.
    moves: [Point; 2],
    iterations: usize,
    /// Whether its points may be outside the interior. If so, it has one lane.
    needs_rules: bool,
}

impl<'a> Run<'a> {
    /// # Safety
    /// While it lives, no other thread uses a cell that its points write, or writes one that they read.
    pub(super) unsafe fn new(
        operands: &'a Operands<'a>,
        first: Point,
        moves: [Point; 2],
        iterations: usize,
        needs_rules: bool,
    ) -> Self {
        Run { operands, first, moves, iterations, needs_rules }
    }

    /// Runs `work`, compiled for the engine's vectors.
    #[inline(always)]
    pub fn with_simd(&self, work: impl FnOnce()) {
        self.operands.simd.run(work);
    }

    /// The same for a program that flushes: with the form for the processor's mode, and the one that needs none.
    #[inline(always)]
    pub fn with_flushing_simd(&self, in_mode: impl FnOnce(), without_mode: impl FnOnce()) {
        self.operands.simd.run_either(in_mode, without_mode);
    }

    /// How many iterations there are; not zero.
    #[inline(always)]
    pub fn iterations(&self) -> usize {
        self.iterations
    }

    /// A number that is the same at every point.
    #[inline(always)]
    pub fn uniform<T: Pod>(&self, number: usize) -> T {
        from_bits(self.operands.uniforms[number])
    }

    /// A grid that is read at computed subscripts.
    #[inline(always)]
    pub fn gather(&self, number: usize) -> &Gather<'a> {
        &self.operands.gathers[number]
    }

    /// A point's index along `axis`.
    #[inline(always)]
    pub fn index(&self, axis: usize, iteration: usize, lane: usize) -> i64 {
        self.first[axis] + iteration as i64 * self.moves[0][axis] + lane as i64 * self.moves[1][axis]
    }

    /// The cells of one of the reads.
    #[inline(always)]
    pub fn read<T: Pod, const LANES: usize>(&self, number: usize) -> Cursor<'_, T, LANES, false> {
        self.cursor(&self.operands.reads, number)
    }

    /// The cells of one of the writes.
    #[inline(always)]
    pub fn write<T: Pod, const LANES: usize>(&self, number: usize) -> Cursor<'_, T, LANES, true> {
        self.cursor(&self.operands.writes, number)
    }

    #[inline(always)]
    fn cursor<T: Pod, const N: usize, const W: bool>(&self, all: &[Access<'_>], number: usize) -> Cursor<'_, T, N, W> {
        match N == 1 && self.needs_rules {
            true => Cursor::AtBorder(self, number),
            false => Cursor::Inside(Stretch::new(self, &all[number])),
        }
    }

    fn subscripts(&self, access: &Access<'_>, iteration: usize) -> Point {
        let mut index = Point::default();
        for (index, &(follows, offset, _)) in index.iter_mut().zip(&access.axes) {
            *index = offset + follows.map_or(0, |axis| self.index(axis, iteration, 0));
        }
        index
    }

    /// A guarded write may be outside its grid.
    #[inline(never)]
    fn store_if_inside<T: Pod>(&self, number: usize, iteration: usize, value: T) {
        let write = &self.operands.writes[number];
        let index = self.subscripts(write, iteration);
        if index.iter().zip(&write.axes).all(|(index, &(.., extent))| (0..extent).contains(index)) {
            let point = Run { first: from_fn(|axis| self.index(axis, iteration, 0)), iterations: 1, ..*self };
            Cursor::<T, 1, true>::Inside(Stretch::new(&point, write)).store(0, [value]);
        }
    }

    #[inline(never)]
    fn by_rules<T: Pod>(&self, number: usize, iteration: usize) -> T {
        let read = &self.operands.reads[number];
        // SAFETY: the read has this type and these axes.
        unsafe { self.operands.by_rules[number].cell(&self.subscripts(read, iteration)[..read.axes.len()]) }
    }
}

/// The cells of one access over a run, all of which are in their buffer.
pub struct Stretch<'r, T, const LANES: usize> {
    run: &'r Run<'r>,
    first: *mut T,
    iteration_stride: isize,
    lane_stride: isize,
}

impl<'r, T: Pod, const LANES: usize> Stretch<'r, T, LANES> {
    #[inline(always)]
    fn new(run: &'r Run<'r>, access: &Access<'_>) -> Self {
        assert_eq!(access.cell_size, size_of::<T>());
        let first = access.origin.wrapping_add(access.distance(run.first));
        let [iteration_stride, lane_stride] = run.moves.map(|moved| access.distance(moved));
        let spans =
            [iteration_stride.saturating_mul(run.iterations as i64 - 1), lane_stride.saturating_mul(LANES as i64 - 1)];
        let below = spans[0].min(0).saturating_add(spans[1].min(0));
        let count = spans[0].unsigned_abs().saturating_add(spans[1].unsigned_abs()).saturating_add(1);
        let least = access.memory.address::<T>(first.saturating_add(below) as usize, count as usize);
        let first = least.wrapping_add(below.unsigned_abs() as usize);
        Stretch { run, first, iteration_stride: iteration_stride as isize, lane_stride: lane_stride as isize }
    }

    /// The cell of the first lane.
    #[inline(always)]
    fn at(&self, iteration: usize) -> *mut T {
        assert!(iteration < self.run.iterations);
        self.first.wrapping_offset(iteration as isize * self.iteration_stride)
    }
}

/// The cells of a read; or those of a write, if it `WRITES`.
pub enum Cursor<'r, T, const LANES: usize, const WRITES: bool> {
    /// They are inside their grid.
    Inside(Stretch<'r, T, LANES>),
    /// They may be outside. It has the number of the read or the write.
    AtBorder(&'r Run<'r>, usize),
}

impl<T: Pod, const LANES: usize> Cursor<'_, T, LANES, false> {
    /// Each lane's cell in an iteration.
    #[inline(always)]
    pub fn load(&self, iteration: usize) -> [T; LANES] {
        let cells = match self {
            Cursor::Inside(cells) => cells,
            Cursor::AtBorder(run, number) => return [run.by_rules(*number, iteration); LANES],
        };
        let first = cells.at(iteration);
        // SAFETY: `Stretch::new` found each lane of each iteration in the buffer, and no other thread writes them.
        unsafe {
            match cells.lane_stride {
                1 => first.cast::<[T; LANES]>().read(),
                stride => from_fn(|lane| first.offset(lane as isize * stride).read()),
            }
        }
    }
}

impl<T: Pod, const LANES: usize> Cursor<'_, T, LANES, true> {
    /// Writes each lane's cell in an iteration.
    #[inline(always)]
    pub fn store(&self, iteration: usize, values: [T; LANES]) {
        let cells = match self {
            Cursor::Inside(cells) => cells,
            Cursor::AtBorder(run, number) => return run.store_if_inside(*number, iteration, values[0]),
        };
        let first = cells.at(iteration);
        // SAFETY: `Stretch::new` found each lane of each iteration in the buffer, and no other thread uses them.
        unsafe {
            match cells.lane_stride {
                1 => first.cast::<[T; LANES]>().write(values),
                stride => (0..LANES).for_each(|lane| first.offset(lane as isize * stride).write(values[lane])),
            }
        }
    }
}
