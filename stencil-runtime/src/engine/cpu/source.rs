//! Makes a read's window: in the grid's own memory where that can be, and otherwise as a copy to
//! which the boundary rules have been applied.

use super::area::{ALONG, Area, Point, Strides, padded};
use super::tile::Window;
use crate::engine::host::HostMemory;
use bytemuck::Pod;
use std::array::from_fn;
use std::borrow::Cow;
use stencil_compiler::boundary::{Folded, Rule, fold};
use stencil_compiler::call::{Layout, Uniforms};
use stencil_compiler::emit::rust::LANES;
use stencil_compiler::graph::{MAX_RANK, Reach, Read, Subscript};
use stencil_compiler::number::{Immediate, Type, Value};

/// How many indices past each side of an axis have their landing worked out in advance.
const NEAR: i64 = 16;

/// One read of a stage, with the numbers of one step.
pub(super) struct Source {
    /// The buffer's number.
    pub buffer: usize,
    /// The cells of the region whose reads need no rule.
    pub inside: Area,
    /// Whether even those need a copy: the stage overwrites the buffer, or the rows are not the loop's.
    pub always_copied: bool,
    ty: Type,
    axes: Vec<Axis>,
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
            let (extent, stride) = (layout.shape()[own] as i64, layout.stride(own));
            let rules = uniforms.rules(read.grid, own);
            let mut axis = Axis { follows, offset, extent, stride, rules, near: Default::default() };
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
            axes.push(axis);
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
            for axis in &self.axes {
                corner += axis.index(&with_rim.start) as usize * axis.stride;
                axis.follows.inspect(|&along| strides[along] += axis.stride);
            }
            return Window { cells: &memory.bytes()[corner * self.ty.size()..], strides };
        }
        let words = (with_rim.count() + LANES).div_ceil(size_of::<u64>() / self.ty.size());
        if scratch.len() < words {
            scratch.resize(words, 0);
        }
        match self.ty.size() {
            4 => self.gather::<u32>(with_rim, memory, bytemuck::cast_slice_mut(scratch)),
            _ => self.gather::<u64>(with_rim, memory, scratch),
        }
        let dense = |axis: usize| (axis + 1..MAX_RANK).map(|later| with_rim.length(later)).product();
        let strides: Strides = from_fn(|axis| if self.varies[axis] { dense(axis) } else { 0 });
        Window { cells: bytemuck::cast_slice(scratch), strides }
    }

    fn gather<T: Bits>(&self, area: Area, memory: &HostMemory, to: &mut [T]) {
        for (mut point, row) in area.rows().zip(to.chunks_mut(area.length(ALONG))) {
            for run in row.chunks_mut(if self.follows_rows { usize::MAX } else { 1 }) {
                self.fill(&self.axes, memory, 0, &point, run);
                point[ALONG] += 1;
            }
        }
    }

    /// Follows `axes` from `position`, for the cells from `point` on along the row.
    fn fill<T: Bits>(&self, axes: &[Axis], memory: &HostMemory, position: usize, point: &Point, to: &mut [T]) {
        let (axis, rest) = axes.split_first().expect("a grid has an axis");
        let first = axis.index(point);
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
struct Axis {
    /// The loop's axis whose index is added to `offset`.
    follows: Option<usize>,
    offset: i64,
    extent: i64,
    stride: usize,
    rules: [Rule<Value>; 2],
    /// For each side, the landings of the first indices past it.
    near: [Vec<Landing>; 2],
}

impl Axis {
    fn index(&self, point: &Point) -> i64 {
        self.offset + self.follows.map_or(0, |axis| point[axis])
    }

    fn prepare(&mut self, [below, above]: [i64; 2]) {
        self.near = [
            (0..below.min(NEAR)).map(|gap| self.follow_rules(-1 - gap)).collect(),
            (0..above.min(NEAR)).map(|gap| self.follow_rules(self.extent + gap)).collect(),
        ];
    }

    /// `index` is outside the axis.
    fn landing(&self, index: i64) -> Cow<'_, Landing> {
        let (side, gap) = if index < 0 { (0, -1 - index) } else { (1, index - self.extent) };
        self.near[side].get(gap as usize).map_or_else(|| Cow::Owned(self.follow_rules(index)), Cow::Borrowed)
    }

    fn follow_rules(&self, index: i64) -> Landing {
        if let Rule::Constant(value) = self.rules[usize::from(index >= 0)] {
            return Landing::Constant(value);
        }
        let folded = fold(&mut Immediate, self.rules, Value::I64(index), Value::I64(self.extent));
        Landing::Cell { index: folded.index.as_i64() as usize, changes: Some(folded).filter(|all| !all.is_plain()) }
    }
}

/// What the rules make of an index outside an axis.
#[derive(Clone)]
enum Landing {
    Constant(Value),
    Cell { index: usize, changes: Option<Folded<Value>> },
}

impl Landing {
    /// Fills `to`; `from` does that for an index inside the axis.
    fn read<T: Bits>(&self, ty: Type, to: &mut [T], from: impl FnOnce(usize, &mut [T])) {
        match self {
            Landing::Constant(value) => to.fill(T::of(*value)),
            Landing::Cell { index, changes } => {
                from(*index, to);
                if let Some(changes) = changes {
                    for cell in to {
                        *cell = T::of(changes.finish(&mut Immediate, Value::from_bits(ty, (*cell).into())));
                    }
                }
            }
        }
    }
}

/// A cell of any type of this size.
trait Bits: Pod + Into<u64> {
    fn of(value: Value) -> Self;
}

impl Bits for u32 {
    fn of(value: Value) -> u32 {
        value.bits() as u32
    }
}

impl Bits for u64 {
    fn of(value: Value) -> u64 {
        value.bits()
    }
}
