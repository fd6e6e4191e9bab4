//! Makes a read's window: in the grid's own memory where that can be, and otherwise as a copy to
//! which the boundary rules have been applied.

use super::area::{ALONG, Area, Point, padded};
use super::axis::{Axis, Bits, with_bits};
use super::tile::Window;
use crate::engine::host::HostMemory;
use std::array::from_fn;
use stencil_compiler::call::{Layout, Uniforms};
use stencil_compiler::emit::rust::LANES;
use stencil_compiler::graph::{MAX_RANK, Reach, Read, Subscript};
use stencil_compiler::number::Type;

/// One read of a stage, with the numbers of one step.
pub(super) struct Source {
    /// The buffer's number.
    pub buffer: usize,
    /// The cells of the region whose reads need no rule.
    pub inside: Area,
    /// Whether even those need a copy: the stage overwrites the buffer, or the rows are not the loop's.
    pub always_copied: bool,
    ty: Type,
    axes: Vec<Followed>,
    /// The least and the greatest shift along each of the loop's axes.
    rim: [Point; 2],
    varies: [bool; MAX_RANK],
    /// Whether the loop's last axis runs along the grid's last, and along no other.
    follows_rows: bool,
}

impl Source {
    pub fn new(read: &Read, reach: Reach, layout: &Layout, uniforms: &Uniforms<'_>, place: Place) -> Source {
        let Place { rank, region, buffer, is_overwritten } = place;
        let rim = [reach.low, reach.high].map(|end| padded(0, end.0[..rank].iter().map(|&shift| i64::from(shift))));
        let (mut inside, mut varies) = (region, [false; MAX_RANK]);
        let mut axes = Vec::with_capacity(read.subscripts.len());
        for (own, subscript) in read.subscripts.iter().enumerate() {
            let (follows, offset) = match *subscript {
                Subscript::Along { axis, offset } => (Some(axis + MAX_RANK - rank), i64::from(offset)),
                Subscript::At(position) => (None, uniforms.get(position).as_i64()),
            };
            let mut axis = Axis::new(layout, own, uniforms.rules(read.grid, own));
            let extent = axis.extent;
            match follows {
                Some(along) => {
                    let [low, high] = rim.map(|end| end[along] + offset);
                    varies[along] = true;
                    inside.start[along] = inside.start[along].max(-low);
                    inside.end[along] = inside.end[along].min(extent - high);
                    axis.prepare([-(region.start[along] + low), region.end[along] + high - extent]);
                }
                None if (0..extent).contains(&offset) => {}
                None => inside = Area::EMPTY,
            }
            axes.push(Followed { follows, offset, axis });
        }
        let follows_rows = axes.iter().position(|axis| axis.follows == Some(ALONG)) == Some(axes.len() - 1);
        let always_copied = is_overwritten || (varies[ALONG] && !follows_rows);
        Source { buffer, inside, always_copied, ty: layout.ty(), axes, rim, varies, follows_rows }
    }

    /// How many planes one cell reads.
    pub fn planes(&self) -> usize {
        (self.rim[1][1] - self.rim[0][1]) as usize + 1
    }

    /// Whether the window for `area` has to be a copy. One that is narrower than a block needs slack.
    pub fn is_copied(&self, area: &Area) -> bool {
        self.always_copied || area.length(ALONG) < LANES || !self.inside.contains(area)
    }

    pub fn window<'a>(&self, area: &Area, memory: &'a HostMemory, scratch: &'a mut Vec<u64>) -> Window<'a, u8> {
        let with_rim = Area {
            start: from_fn(|axis| if self.varies[axis] { area.start[axis] + self.rim[0][axis] } else { 0 }),
            end: from_fn(|axis| if self.varies[axis] { area.end[axis] + self.rim[1][axis] } else { 1 }),
        };
        if !self.is_copied(area) {
            let (mut corner, mut strides) = (0, [0; MAX_RANK]);
            for followed @ Followed { follows, axis, .. } in &self.axes {
                corner += followed.index(&with_rim.start) as usize * axis.stride;
                follows.inspect(|&along| strides[along] += axis.stride);
            }
            return Window { cells: &memory.bytes()[corner * self.ty.size()..], strides };
        }
        let words = (with_rim.count() + LANES).div_ceil(size_of::<u64>() / self.ty.size());
        if scratch.len() < words {
            scratch.resize(words, 0);
        }
        with_bits!(self.ty, T => self.copy::<T>(with_rim, memory, bytemuck::cast_slice_mut(scratch)));
        Window { cells: bytemuck::cast_slice(scratch), strides: with_rim.dense_strides(self.varies) }
    }

    fn copy<T: Bits>(&self, area: Area, memory: &HostMemory, to: &mut [T]) {
        for (mut point, row) in area.rows().zip(to.chunks_mut(area.length(ALONG))) {
            for run in row.chunks_mut(if self.follows_rows { usize::MAX } else { 1 }) {
                self.fill(&self.axes, memory, 0, &point, run);
                point[ALONG] += 1;
            }
        }
    }

    /// Follows `axes` from `position`, for the cells from `point` on along the row.
    fn fill<T: Bits>(&self, axes: &[Followed], memory: &HostMemory, position: usize, point: &Point, to: &mut [T]) {
        let (followed, rest) = axes.split_first().expect("a grid has an axis");
        let (first, axis) = (followed.index(point), &followed.axis);
        if !rest.is_empty() {
            let from = |index: usize, to: &mut [T]| self.fill(rest, memory, position + index * axis.stride, point, to);
            return match (0..axis.extent).contains(&first) {
                true => from(first as usize, to),
                false => axis.landing(first).read(self.ty, to, from),
            };
        }
        let from = |index: usize, to: &mut [T]| to.copy_from_slice(memory.cells(position + index, to.len()));
        let [start, end] = [0, axis.extent].map(|side| side.saturating_sub(first).clamp(0, to.len() as i64) as usize);
        if start < end {
            from((first + start as i64) as usize, &mut to[start..end]);
        }
        for column in (0..start).chain(end..to.len()) {
            axis.landing(first + column as i64).read(self.ty, &mut to[column..=column], from);
        }
    }
}

/// Where a read is made.
#[derive(Clone, Copy)]
pub(super) struct Place {
    /// The loop's rank.
    pub rank: usize,
    /// Not empty.
    pub region: Area,
    pub buffer: usize,
    /// Whether the stage also writes that buffer.
    pub is_overwritten: bool,
}

/// One axis of the grid that is read, with its subscript.
struct Followed {
    /// The loop's axis whose index is added to `offset`.
    follows: Option<usize>,
    offset: i64,
    axis: Axis,
}

impl Followed {
    fn index(&self, point: &Point) -> i64 {
        self.offset + self.follows.map_or(0, |axis| point[axis])
    }
}
