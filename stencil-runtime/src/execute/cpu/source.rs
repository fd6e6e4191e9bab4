//! Makes a read's view: in the grid's own memory where that can be, and otherwise as a copy to
//! which the boundary rules have been applied.

use super::axes::{ALONG, Halo, Strides, halo};
use super::axis::{Axis, Landing, with_bits};
use super::copy::copy;
use super::joint::Joint;
use super::pass::{Pass, Setting};
use super::row::Array;
use super::workspace::Workspace;
use crate::execute::host::memory::HostMemory;
use std::array::from_fn;
use std::ops::Range;
use std::slice;
use stencil_ir::cpu::View;
use stencil_ir::{Cells, Distance, MAX_RANK, Node, Point, Subscript, Type, under_rules};

/// One read of a stage, with the numbers of one step.
#[derive(Clone)]
pub(super) struct Source {
    /// The buffer's number.
    pub buffer: usize,
    /// The cells of the region whose reads need no rule.
    pub inside: Cells,
    /// Whether even those need a copy, because the stage overwrites the buffer.
    pub is_overwritten: bool,
    pub ty: Type,
    pub halo: Halo,
    /// How far the cell that is read moves along each of the loop's axes, where it needs no rule.
    pub strides: Strides,
    axes: Vec<Followed>,
    varies: [bool; MAX_RANK],
    /// Whether a row function loads it for each cell, and not once for a row.
    is_per_cell: bool,
}

impl Source {
    /// That of one of the views of `pass`, whose region is not empty.
    pub fn new(setting: &Setting<'_>, pass: &Pass<'_>, view: View) -> Source {
        let Node::Read(read) = &setting.graph.nodes[view.node] else { unreachable!("a view is of a read") };
        let (layout, uniforms) = (&setting.call.layouts[read.version.grid.0], &setting.uniforms);
        let (rank, region, buffer) = (pass.stage.rank(), pass.region, setting.storage.buffer(read.version));
        let is_overwritten = pass.targets.iter().any(|target| target.new.buffer == buffer);
        let halo = halo(view.reach, rank);
        let (mut inside, mut varies, mut strides) = (region, [false; MAX_RANK], [0; MAX_RANK]);
        let mut axes = Vec::with_capacity(read.subscripts.len());
        for (own, subscript) in read.subscripts.iter().enumerate() {
            let (follows, offset) = match *subscript {
                Subscript::Along { axis, offset } => (Some(axis + MAX_RANK - rank), i64::from(offset)),
                Subscript::At(position) => (None, uniforms.get(position).as_i64()),
            };
            let mut axis = Axis::new(layout, own, uniforms.rules(read.grid, own), uniforms.subnormals());
            let extent = axis.extent;
            match follows {
                Some(along) => {
                    let [low, high] = halo.map(|end| end[along] + offset);
                    varies[along] = true;
                    strides[along] += axis.stride;
                    inside.start[along] = inside.start[along].max(-low);
                    inside.end[along] = inside.end[along].min(extent - high);
                    axis.prepare([-(region.start[along] + low), region.end[along] + high - extent]);
                }
                None if (0..extent).contains(&offset) => {}
                None => inside = Cells::EMPTY,
            }
            axes.push(Followed { follows, offset, axis });
        }
        let is_per_cell = varies[ALONG] || (pass.schedule.spans_rows && varies.contains(&true));
        Source { buffer, inside, is_overwritten, ty: layout.ty(), halo, strides, axes, varies, is_per_cell }
    }

    /// How many planes one cell reads.
    pub fn planes(&self) -> usize {
        (self.halo[1][1] - self.halo[0][1]) as usize + 1
    }

    /// The cells of the view for `area`. It has one layer along an axis that it does not follow, unless that is joined.
    fn cells(&self, area: &Cells, joint: Option<&Joint>) -> Cells {
        let is_joined = |axis: usize| joint.is_some_and(|joint| self.is_per_cell && axis >= joint.axis);
        area.with_halo(self.halo).flattened(from_fn(|axis| self.varies[axis] || is_joined(axis)))
    }

    /// The strides of the view for `area`, if that can be in the grid's own memory.
    pub fn in_grid(&self, area: &Cells, joint: Option<&Joint>) -> Option<Strides> {
        let strides = Some(self.strides).filter(|_| !self.is_overwritten && self.inside.contains(area))?;
        match joint.filter(|_| self.is_per_cell) {
            Some(joint) => joint.adopt(strides, &self.cells(area, Some(joint))),
            None => Some(strides).filter(|_| !self.is_per_cell || strides[ALONG] == 1),
        }
    }

    /// The view for `area`, which is in `workspace` if it is a copy.
    pub fn view(&self, area: &Cells, joint: Option<&Joint>, memory: &HostMemory, workspace: &mut Workspace) -> Array {
        let (cells, size) = (self.cells(area, joint), self.ty.size());
        if let Some(strides) = self.in_grid(area, joint) {
            let first = self.axes.iter().map(|own| own.index(&cells.start) as usize * own.axis.stride).sum();
            return Array::new(memory, size, first, &cells, strides);
        }
        let joint = joint.filter(|_| self.is_per_cell);
        let view = match joint {
            Some(joint) => joint.array(workspace, &cells, size, self.varies),
            None => {
                Array::new(workspace.holding(cells.count() * size), size, 0, &cells, cells.dense_strides(self.varies))
            }
        };
        // SAFETY: the view has these cells, in a workspace that is borrowed exclusively.
        unsafe {
            joint.inspect(|joint| joint.clear_gaps(&view, &cells, size));
            self.fill(&self.axes, memory, (0, [0; MAX_RANK]), cells, &view);
        }
        view
    }

    /// How far from the points of `region` the cells are that they read, along each of the grid's axes.
    pub fn distances(&self, region: &Cells) -> [Distance; MAX_RANK] {
        from_fn(|padded| {
            let points = region.start[padded]..region.end[padded];
            let Some(own) = (padded + self.axes.len()).checked_sub(MAX_RANK) else {
                return Distance::between(points, 0..1);
            };
            let Followed { follows, offset, axis } = &self.axes[own];
            let cells = match *follows {
                Some(along) if along == padded => {
                    let shifts = self.halo.map(|end| end[along] + offset);
                    return Distance::shifted(points, shifts, axis.extent, axis.rules);
                }
                Some(along) => {
                    region.start[along] + self.halo[0][along] + offset..region.end[along] + self.halo[1][along] + offset
                }
                None => *offset..offset.saturating_add(1),
            };
            Distance::between(points, under_rules(cells, axis.extent, axis.rules).hull().range(0))
        })
    }

    /// Gives `to` the values for `area`, under the rules of `axes`. The earlier axes have led to a `place` in the
    /// buffer: a position for point zero, which may wrap, and how far that moves along each of the loop's axes.
    ///
    /// # Safety
    /// `to` is a workspace that has these cells.
    unsafe fn fill(&self, axes: &[Followed], memory: &HostMemory, place: (usize, Strides), area: Cells, to: &Array) {
        let ((origin, strides), size) = (place, self.ty.size());
        let moved =
            |origin: usize, index: i64, stride: usize| origin.wrapping_add((index as usize).wrapping_mul(stride));
        let Some((&Followed { follows, offset, ref axis }, rest)) = axes.split_first() else {
            let first = (0..MAX_RANK).fold(origin, |first, along| moved(first, area.start[along], strides[along]));
            // SAFETY: the source is checked, and nothing writes a cell that is read.
            return unsafe { copy(&Array::new(memory, size, first, &area, strides), to, &area, size) };
        };
        let points = follows.map_or(0..1, |along| area.start[along]..area.end[along]);
        let part = |points: Range<i64>| follows.map_or(area, |along| area.with(along, points));
        let led_to = |offset: i64| {
            let stride = |along: usize| strides[along] + if follows == Some(along) { axis.stride } else { 0 };
            (moved(origin, offset, axis.stride), from_fn(stride))
        };
        let [first, past] = [0, axis.extent].map(|side| side.saturating_sub(offset).clamp(points.start, points.end));
        // SAFETY: these are parts of the area.
        unsafe {
            if first < past {
                self.fill(rest, memory, led_to(offset), part(first..past), to);
            }
            for mut side in [points.start..first, past..points.end] {
                while !side.is_empty() {
                    // A constant serves a whole side, and a periodic axis all of its cells in turn.
                    let landing = axis.landing(offset + side.start);
                    let count = match *landing {
                        Landing::Constant(_) => side.end - side.start,
                        Landing::Cell { index, .. } if axis.is_periodic() => (axis.extent - index as i64).max(1),
                        Landing::Cell { .. } => 1,
                    };
                    let layers = part(side.start..side.end.min(side.start + count));
                    match *landing {
                        Landing::Constant(x) => copy(&Array::repeating(&x.bits().to_le_bytes()), to, &layers, size),
                        Landing::Cell { index, ref changes } => {
                            self.fill(rest, memory, led_to(index as i64 - side.start), layers, to);
                            for row in layers.rows().take_while(|_| changes.is_some()) {
                                let (first, count) = (to.address(row), layers.length(ALONG));
                                with_bits!(self.ty, T => {
                                    let cells = slice::from_raw_parts_mut(first.cast::<T>(), count);
                                    landing.read(self.ty, cells, |_, _| {});
                                });
                            }
                        }
                    }
                    side.start += count;
                }
            }
        }
    }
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
