//! Makes a read's window: in the grid's own memory where that can be, and otherwise as a copy to
//! which the boundary rules have been applied.

use super::area::{ALONG, Area, Point, Rim, Strides, position, relative, rim};
use super::axis::{Axis, Bits, Landing, with_bits};
use super::blocking::Distance;
use super::memory::HostMemory;
use super::row::Array;
use super::scratch::Room;
use std::array::from_fn;
use std::borrow::Cow;
use std::slice;
use stencil_compiler::call::{Layout, Uniforms};
use stencil_compiler::graph::{MAX_RANK, Reach, Read, Subscript};
use stencil_compiler::number::Type;

/// One read of a stage, with the numbers of one step.
#[derive(Clone)]
pub(super) struct Source {
    /// The buffer's number.
    pub buffer: usize,
    /// The cells of the region whose reads need no rule.
    pub inside: Area,
    /// Whether even those need a copy: the stage overwrites the buffer, or the rows are not the loop's.
    pub always_copied: bool,
    ty: Type,
    axes: Vec<Followed>,
    rim: Rim,
    varies: [bool; MAX_RANK],
    /// Whether the loop's last axis runs along the grid's last, and along no other.
    follows_rows: bool,
}

impl Source {
    pub fn new(read: &Read, reach: Reach, layout: &Layout, uniforms: &Uniforms<'_>, site: Site) -> Source {
        let Site { rank, region, buffer, is_overwritten } = site;
        let rim = rim(reach, rank);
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

    /// Whether the window for `area` has to be a copy.
    pub fn is_copied(&self, area: &Area) -> bool {
        self.always_copied || !self.inside.contains(area)
    }

    /// The window for `area`, which is in `scratch` if it is a copy.
    pub fn window(&self, area: &Area, memory: &HostMemory, scratch: &mut Room) -> Array {
        let with_rim = area.with_rim(self.rim).flattened(self.varies);
        if self.is_copied(area) {
            let (scratch, mut strides) =
                (scratch.holding(with_rim.count() * self.ty.size()), with_rim.dense_strides([true; MAX_RANK]));
            with_bits!(self.ty, T => self.copy::<T>(with_rim, memory, bytemuck::cast_slice_mut(scratch.bytes_mut())));
            (0..MAX_RANK).filter(|&axis| !self.varies[axis]).for_each(|axis| strides[axis] = 0);
            return Array::new(scratch, self.ty.size(), 0, &with_rim, strides);
        }
        let (corner, strides) = self.locate(&with_rim.start);
        Array::new(memory, self.ty.size(), corner, &with_rim, strides)
    }

    /// How far from the points of `region` the cells are that they read, along each of the grid's axes.
    pub fn distances(&self, region: &Area) -> [Distance; MAX_RANK] {
        from_fn(|padded| {
            let points = region.start[padded]..region.end[padded];
            let Some(own) = (padded + self.axes.len()).checked_sub(MAX_RANK) else {
                return Distance::between(points, 0..1);
            };
            let Followed { follows, offset, axis } = &self.axes[own];
            let cells = match *follows {
                Some(along) if along == padded => {
                    let shifts = self.rim.map(|end| end[along] + offset);
                    return Distance::shifted(points, shifts, axis.extent, axis.is_periodic());
                }
                Some(along) => {
                    region.start[along] + self.rim[0][along] + offset..region.end[along] + self.rim[1][along] + offset
                }
                None => *offset..offset.saturating_add(1),
            };
            Distance::between(points, if cells.start < 0 || cells.end > axis.extent { 0..axis.extent } else { cells })
        })
    }

    /// Where the cell for `point` is, which needs no rule, and how far that moves along each of the loop's axes.
    fn locate(&self, point: &Point) -> (usize, Strides) {
        let (mut position, mut strides) = (0, [0; MAX_RANK]);
        for followed @ Followed { follows, axis, .. } in &self.axes {
            position += followed.index(point) as usize * axis.stride;
            follows.inspect(|&along| strides[along] += axis.stride);
        }
        (position, strides)
    }

    /// Fills `to` with the values for `area`, in row-major order.
    fn copy<T: Bits>(&self, area: Area, memory: &HostMemory, to: &mut [T]) {
        let (dense, width) = (area.dense_strides([true; MAX_RANK]), area.length(ALONG));
        let place = |point: Point| position(relative(point, area.start), dense);
        let plain = self.plain_rows(area);
        if !plain.is_empty() {
            for start in plain.flattened([true, true, false, true]).rows() {
                self.copy_plane(start, width, memory, &mut to[place(start)..][..plain.length(ALONG - 1) * width]);
            }
        }
        area.around(&plain, |rest| {
            for mut point in rest.rows() {
                for run in to[place(point)..][..width].chunks_mut(if self.follows_rows { usize::MAX } else { 1 }) {
                    self.fill(&self.axes, memory, 0, &point, run);
                    point[ALONG] += 1;
                }
            }
        });
    }

    /// The rows of `area` that are rows of the grid, and so need rules only at their ends.
    fn plain_rows(&self, mut area: Area) -> Area {
        for Followed { follows, offset, axis } in &self.axes[..self.axes.len() - 1] {
            match *follows {
                Some(along) => {
                    area.start[along] = area.start[along].max(-offset);
                    area.end[along] = area.end[along].min(axis.extent - offset);
                }
                None if (0..axis.extent).contains(offset) => {}
                None => return Area::EMPTY,
            }
        }
        if self.follows_rows && self.axes[self.axes.len() - 1].axis.extent > 0 { area } else { Area::EMPTY }
    }

    /// Fills `to` with plain rows from `start` on. Each column outside the grid takes its rule once for all of them.
    fn copy_plane<T: Bits>(&self, start: Point, width: usize, memory: &HostMemory, to: &mut [T]) {
        let last @ Followed { axis, .. } = &self.axes[self.axes.len() - 1];
        let (first, [a, b, c, d]) = (last.index(&start), start);
        let (origin, strides) = self.locate(&[a, b, c, d - first]);
        let row_starts = || (0..).map(|row| origin + row * strides[ALONG - 1]);
        let [inside, past] = [0, axis.extent].map(|side| side.saturating_sub(first).clamp(0, width as i64) as usize);
        // A frame is mostly short rows, for which a call of `memcpy` would be most of the time.
        let whole = if past - inside > 4 { inside..past } else { 0..0 };
        for (row, at) in to.chunks_exact_mut(width).zip(row_starts()).filter(|_| !whole.is_empty()) {
            row[inside..past].copy_from_slice(memory.cells(at + (first + inside as i64) as usize, past - inside));
        }
        for column in (0..whole.start).chain(whole.end..width) {
            let (cells, index) = (to[column..].iter_mut().step_by(width).zip(row_starts()), first + column as i64);
            let inside = Cow::Owned(Landing::Cell { index: index as usize, changes: None });
            match &*if (0..axis.extent).contains(&index) { inside } else { axis.landing(index) } {
                Landing::Cell { index, changes: None } => {
                    cells.for_each(|(cell, at)| *cell = memory.cells(at + index, 1)[0])
                }
                landing => cells.for_each(|(cell, at)| {
                    landing.read(self.ty, slice::from_mut(cell), |index, to| to[0] = memory.cells(at + index, 1)[0]);
                }),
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
pub(super) struct Site {
    /// The loop's rank.
    pub rank: usize,
    /// Not empty.
    pub region: Area,
    pub buffer: usize,
    /// Whether the stage also writes that buffer.
    pub is_overwritten: bool,
}

/// One axis of the grid that is read, with its subscript.
#[derive(Clone)]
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
