//! Which arrays a tile holds in shared memory, and which of their cells it copies in and out.
//!
//! All arrays share one box around the tile. The boxes of a wavefront's tiles overlap, so a tile
//! copies only the cells that its own points use. Those are listed once, for a tile that no border
//! cuts: distances are the same everywhere, so no other tile of its wavefront writes one of them.

use super::dependence::{Reads, only};
use super::tiling::Tiling;
use super::{Body, TIME, Vector};
use crate::call::Call;
use crate::cells::Cells;
use crate::graph::{MAX_RANK, Offset};

/// The bits of each coordinate in an entry of a list of cells. The top one is zero.
pub fn coordinate_bits(rank: usize) -> usize {
    30 / rank
}

/// Where a tile's cells lie in shared memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Staging {
    /// The box's least cell, from the tile's origin.
    pub corner: Offset,
    /// The box's cells along each axis.
    sides: [i32; MAX_RANK],
    pub strides: [i32; MAX_RANK],
    /// For each array that may be in shared memory, where it starts there, in cells of its type.
    pub bases: Vec<Option<i32>>,
    pub bytes: u32,
    /// Whether an array was left out for lack of space.
    pub is_short: bool,
}

impl Staging {
    /// Admits the arrays in order, while they fit in `space` bytes.
    pub fn new(body: &Body, call: &Call, tiling: &Tiling, reads: &[Reads], space: u32) -> Staging {
        let candidates = || (0..body.stageable).filter(|&array| !reads[array].wraps);
        let mut staging = Staging { bases: vec![None; body.stageable], ..Staging::default() };
        let boxes = candidates().flat_map(|array| used(body, array, reads, true));
        // The box holds the points too, whichever cells they use.
        let reach = boxes.fold(only(Offset::ZERO, body.rank()), |hull, other| hull.hull(&other));
        if candidates().next().is_none() {
            return staging;
        }
        let Some(cells) = staging.lay_out(body, tiling, &reach, space) else {
            return Staging { is_short: true, ..staging };
        };
        for array in candidates() {
            let size = body.arrays[array].ty.size() as u32;
            let start = staging.bytes.next_multiple_of(8);
            let layout = &call.layouts[body.arrays[array].name.0];
            let span = |(axis, own)| (staging.sides[axis] as usize - 1).saturating_mul(layout.stride(own));
            let is_compact = body.arrays[array].axes().map(span).fold(0, usize::saturating_add) <= i32::MAX as usize;
            match is_compact && u64::from(start) + u64::from(cells * size) <= space.into() {
                true => (staging.bases[array], staging.bytes) = (Some((start / size) as i32), start + cells * size),
                false => staging.is_short = true,
            }
        }
        staging
    }

    /// Sets the box around the tile and its `reach`. Gives its cells, unless it cannot fit.
    fn lay_out(&mut self, body: &Body, tiling: &Tiling, reach: &Cells, space: u32) -> Option<u32> {
        let last = tiling.sizes.map(|size| size - 1);
        let (mut corner, mut sides) = (Offset::ZERO, [1; MAX_RANK]);
        for (dimension, axis) in body.dimensions() {
            let ends = [-tiling.skew.shear(dimension, &last), last[dimension]];
            let [a, b] = ends.map(|end| end * i64::from(body.direction(axis)));
            let (start, end) = (a.min(b) + reach.start[axis], a.max(b) + reach.end[axis]);
            (corner[axis], sides[axis]) = (start.try_into().ok()?, (end - start).try_into().ok()?);
        }
        let cells: i64 = sides.iter().try_fold(1, |cells: i64, &side| cells.checked_mul(side.into()))?;
        let longest = 1 << (coordinate_bits(body.rank()) - 1);
        if cells > i64::from(space.min(1 << 24)) || sides.iter().any(|&side| side > longest) {
            return None;
        }
        // Neighbouring threads use different banks if their cells are an odd distance apart.
        let apart = tiling.between_lines(body);
        let layouts: Vec<_> = (0..1 << (body.rank() - 1)).map(|padding| dense(body, sides, padding)).collect();
        let is_odd = |strides: &[i32]| strides.iter().zip(apart).map(|(&a, b)| i64::from(a) * b).sum::<i64>() % 2 != 0;
        let (strides, cells) = *layouts.iter().find(|(strides, _)| is_odd(strides)).unwrap_or(&layouts[0]);
        (self.corner, self.sides, self.strides) = (corner, sides, strides);
        Some(cells as u32)
    }

    /// The cells that are copied in, and those that are copied out. An entry has a cell's packed
    /// coordinates in the box, and a bit for each array whose cell it is.
    pub fn lists(&self, body: &Body, tiling: &Tiling, reads: &[Reads]) -> [Vec<[i32; 2]>; 2] {
        if self.bytes == 0 {
            return Default::default();
        }
        let points = self.points(body, tiling);
        let outer = body.memory_order[0];
        let mut marks = [(); 2].map(|()| vec![0; (self.strides[outer] * self.sides[outer]) as usize]);
        for array in (0..body.stageable).filter(|&array| self.bases[array].is_some()) {
            // A border may cut off the point that would write a cell. The region then tells that the cell is not
            // to be copied out, unless another offset or step may write it: in that case it is copied both ways.
            let writes = &body.arrays[array].writes;
            let copied_in = used(body, array, reads, writes.len() > 1 || tiling.sizes[TIME] > 1);
            let copied_out = writes.iter().map(|&write| only(write, body.rank())).collect();
            for (marks, boxes) in marks.iter_mut().zip([copied_in, copied_out]) {
                for distance in boxes.into_iter().flat_map(Cells::points).map(|offset| self.position(&offset)) {
                    points.iter().for_each(|point| marks[(point + distance) as usize] |= 1 << array);
                }
            }
        }
        marks.map(|mut marks| {
            if let Some(axis) = body.stacking_axis() {
                // An entry stands for all cells along that axis.
                for position in 0..marks.len() {
                    let level = self.cell(body, position as i32)[axis];
                    marks[position - (level * self.strides[axis]) as usize] |= std::mem::take(&mut marks[position]);
                }
            }
            let marked = (0..).zip(marks).filter(|&(_, arrays)| arrays != 0);
            marked.map(|(position, arrays)| [packed(self.cell(body, position), body.rank()), arrays]).collect()
        })
    }

    fn position(&self, cell: &[i64]) -> i32 {
        cell.iter().zip(self.strides).map(|(&index, stride)| index as i32 * stride).sum()
    }

    fn cell(&self, body: &Body, mut position: i32) -> Offset {
        let mut cell = Offset::ZERO;
        for &axis in &body.memory_order {
            (cell[axis], position) = (position / self.strides[axis], position % self.strides[axis]);
        }
        cell
    }

    /// The positions in the box of the points of a whole tile, each once.
    fn points(&self, body: &Body, tiling: &Tiling) -> Vec<i32> {
        let (line, origin) = (body.line_axis(), -self.position(&self.corner.0.map(i64::from)));
        let mut is_point = Vec::new();
        for start in tiling.lines(body.rank()).map(|y: Vector| tiling.displacement(body, &y)) {
            let (first, step) = (origin + self.position(&start), body.direction(line) * self.strides[line]);
            for position in (0..tiling.sizes[body.rank()] as i32).map(|place| (first + place * step) as usize) {
                is_point.resize(is_point.len().max(position + 1), false);
                is_point[position] = true;
            }
        }
        (0..).zip(is_point).filter_map(|(position, is_point)| is_point.then_some(position)).collect()
    }
}

fn packed(cell: Offset, rank: usize) -> i32 {
    (0..rank).map(|axis| cell[axis] << (axis * coordinate_bits(rank))).sum()
}

/// The boxes of offsets at which an array is read, and if asked, written.
fn used(body: &Body, array: usize, reads: &[Reads], with_writes: bool) -> Vec<Cells> {
    let writes = body.arrays[array].writes.iter().filter(|_| with_writes).map(|&write| only(write, body.rank()));
    reads[array].boxes.iter().cloned().chain(writes).collect()
}

/// The strides and the cells of a box. Each bit of `padding` lengthens an axis by one, from the innermost on.
fn dense(body: &Body, sides: [i32; MAX_RANK], padding: i32) -> ([i32; MAX_RANK], i32) {
    let (mut strides, mut cells) = ([0; MAX_RANK], 1);
    for (bit, &axis) in body.memory_order.iter().rev().enumerate() {
        strides[axis] = cells;
        cells *= sides[axis] + (padding >> bit & 1);
    }
    (strides, cells)
}
