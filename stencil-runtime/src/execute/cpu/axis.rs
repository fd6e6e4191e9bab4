//! Boundary rules along one axis of a grid, applied to cells of any size.

use bytemuck::Pod;
use std::borrow::Cow;
use stencil_ir::{Folded, Layout, Rule, Subnormals, Type, Value, fold};

/// The most indices past each side of an axis that have their landing worked out in advance.
const NEAR: i64 = 16;

/// One axis of a grid that is read.
#[derive(Clone)]
pub(super) struct Axis {
    pub extent: i64,
    pub stride: usize,
    pub rules: [Rule<Value>; 2],
    subnormals: Subnormals,
    /// For each side, the landings of the first indices past it.
    near: [Vec<Landing>; 2],
}

impl Axis {
    pub fn new(layout: &Layout, axis: usize, rules: [Rule<Value>; 2], subnormals: Subnormals) -> Axis {
        Axis {
            extent: layout.shape()[axis] as i64,
            stride: layout.stride(axis),
            rules,
            subnormals,
            near: Default::default(),
        }
    }

    pub fn is_periodic(&self) -> bool {
        matches!(self.rules[0], Rule::Periodic)
    }

    /// Works out the landings of the first indices below and above the axis.
    pub fn prepare(&mut self, [below, above]: [i64; 2]) {
        self.near = [
            (0..below.min(NEAR)).map(|gap| self.follow_rules(-1 - gap)).collect(),
            (0..above.min(NEAR)).map(|gap| self.follow_rules(self.extent + gap)).collect(),
        ];
    }

    /// `index` is outside the axis.
    pub fn landing(&self, index: i64) -> Cow<'_, Landing> {
        let (side, gap) = if index < 0 { (0, -1 - index) } else { (1, index - self.extent) };
        self.near[side].get(gap as usize).map_or_else(|| Cow::Owned(self.follow_rules(index)), Cow::Borrowed)
    }

    fn follow_rules(&self, index: i64) -> Landing {
        if let Rule::Constant(value) = self.rules[usize::from(index >= 0)] {
            return Landing::Constant(value);
        }
        let mut subnormals = self.subnormals;
        let folded = fold(&mut subnormals, self.rules, Value::I64(index), Value::I64(self.extent));
        let index = folded.index.as_i64() as usize;
        Landing::Cell { index, changes: (!folded.is_plain()).then_some((folded, subnormals)) }
    }
}

/// What the rules make of an index outside an axis.
#[derive(Clone)]
pub(super) enum Landing {
    Constant(Value),
    Cell { index: usize, changes: Option<(Folded<Value>, Subnormals)> },
}

impl Landing {
    /// Fills `to`; `from` does that for an index inside the axis.
    pub fn read<T: Pod + Into<u64>>(&self, ty: Type, to: &mut [T], from: impl FnOnce(usize, &mut [T])) {
        match self {
            Landing::Constant(value) => to.fill(from_bits(value.bits())),
            Landing::Cell { index, changes } => {
                from(*index, to);
                if let &Some((ref changes, mut subnormals)) = changes {
                    for cell in to {
                        *cell = from_bits(changes.finish(&mut subnormals, Value::from_bits(ty, (*cell).into())).bits());
                    }
                }
            }
        }
    }
}

/// The `T` that has these [`Value::bits`].
#[inline(always)]
pub(super) fn from_bits<T: Pod>(bits: u64) -> T {
    bytemuck::pod_read_unaligned(&bits.to_le_bytes()[..size_of::<T>()])
}

/// Evaluates `$work` with `$bits` as the unsigned integer that is as large as a `$ty`.
macro_rules! with_bits {
    ($ty:expr, $bits:ident => $work:expr) => {
        match $ty.size() {
            1 => {
                type $bits = u8;
                $work
            }
            2 => {
                type $bits = u16;
                $work
            }
            4 => {
                type $bits = u32;
                $work
            }
            _ => {
                type $bits = u64;
                $work
            }
        }
    };
}
pub(super) use with_bits;
