//! The stages of one kernel as a software pipeline along one axis. A [`Step`] here is one operation, with its delay.
//!
//! In `b = a[i - 1] + a[i + 1]; c = b[i - 1] + b[i + 1]`, the load of `a` has delay 0, `b` has 1 and `c` has 2.
//!
//! A kernel walks along that axis. On the iteration for row `z`, a step with delay `d` computes its row
//! `z - d`, and what a later iteration needs of it waits in registers. Versions that the kernel makes are
//! steps like any other, so several time steps are just a longer pipeline.

mod axes;
mod build;
mod carry;
mod colours;
mod computed;
mod homes;
mod retime;
mod schedule;
mod source;
#[cfg(test)]
mod tests;

pub(crate) use axes::{Axes, Hull, Shift, hull};
pub(crate) use colours::{Colouring, Fate};
pub use homes::Homes;
pub use schedule::Timing;
pub(crate) use source::Source;

use super::stagger::Stagger;
use std::collections::BTreeSet;
use std::ops::Range;
use stencil_ir::{Cells, Element, Gather, Graph, GridId, Layout, MAX_RANK, Offset, Op, Type, Version};

/// A step at a displacement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Use {
    pub step: usize,
    pub shift: Shift,
}

impl From<usize> for Use {
    fn from(step: usize) -> Use {
        Use { step, shift: Shift::default() }
    }
}

/// What a step computes from its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Work {
    /// A value that depends on no streamed grid. It is computed wherever it is needed, and never held.
    Direct(Element),
    /// A version from memory.
    Load(Source),
    /// The operand inside the grid of this source, and the constants of its rules outside it.
    Bound(Source),
    /// The cell of a version in memory that the operands name.
    Gather(Gather),
    /// An operation.
    Apply(Op),
    /// The first operand in the region of the stage at this position, and the second outside it.
    Keep(usize),
    /// The first operand; but the second at this index along the last axis, which may lie outside the grid.
    Column(i32),
}

#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub work: Work,
    pub operands: Vec<Use>,
    pub ty: Type,
    /// Its offset along the batch axes. Neighbours along those are computed again, not exchanged.
    pub batch: Offset,
    pub delay: i32,
}

impl Step {
    pub fn is_direct(&self) -> bool {
        matches!(self.work, Work::Direct(_))
    }

    pub fn is_load(&self) -> bool {
        matches!(self.work, Work::Load(..))
    }

    /// Its [interior operands](Step::interior_operands), when it is computed at `shift`.
    pub fn operands_at(&self, shift: Shift) -> impl Iterator<Item = Use> {
        self.interior_operands().iter().map(move |used| Use { shift: used.shift + shift, ..*used })
    }

    /// The operands that it needs far from every border.
    pub fn interior_operands(&self) -> &[Use] {
        if matches!(self.work, Work::Keep(_) | Work::Column(_)) { &self.operands[..1] } else { &self.operands }
    }

    /// The 32-bit registers that one cell of it takes.
    pub fn words(&self) -> usize {
        self.ty.size().div_ceil(4)
    }
}

/// The steps of a kernel, operands first.
#[derive(Clone, Debug)]
pub(crate) struct Pipeline {
    pub axes: Axes,
    /// A grid that its tiles cover. Those of its outputs may be [staggered](super::stagger) against it.
    pub grid: GridId,
    /// The axes along which tiles continue around a periodic edge.
    pub wrapped: [bool; MAX_RANK],
    pub steps: Vec<Step>,
    /// The versions that are stored, and their steps.
    pub outputs: Vec<(Version, usize)>,
    /// The outputs that the next time tile overwrites unread, each with the stage in whose region it does.
    pub transient: Vec<(Version, usize)>,
    /// The positions of its stages.
    pub stages: Range<usize>,
    /// The step of each reduction's term.
    pub terms: Vec<usize>,
    /// The cells that the rows of all its grids are aligned to. No access to them is wider.
    pub alignment: u32,
    /// Whether only the tiles that meet its slab are launched.
    pub is_partial: bool,
    /// The steps that a marching block computes into planes, where its threads find them.
    pub computed: Vec<usize>,
}

/// Cells before and after.
pub(crate) type Margins = [i32; 2];

impl Pipeline {
    /// The cells that its tiles cover.
    pub fn hull(&self, layouts: &[Layout]) -> Cells {
        let grids = self.outputs.iter().map(|(version, _)| version.grid).chain([self.grid]);
        Stagger::of(layouts, grids).expect("a kernel with tiles has layouts").hull
    }

    /// The steps that load a version from memory.
    pub fn loads(&self) -> impl Iterator<Item = usize> {
        (0..self.steps.len()).filter(|&step| self.steps[step].is_load())
    }

    /// The steps of its outputs.
    pub fn stores(&self) -> impl Iterator<Item = usize> {
        self.outputs.iter().map(|&(_, step)| step)
    }

    /// What a step loads.
    pub fn source(&self, step: usize) -> Source {
        let Work::Load(source) = self.steps[step].work else { unreachable!("only loads have a source") };
        source
    }

    /// The steps that it is there to compute.
    pub fn ends(&self) -> impl Iterator<Item = usize> {
        self.stores().chain(self.terms.iter().copied())
    }

    /// Whether `step` is an end that no other step uses: a term, or an intermediate version.
    pub fn is_observation(&self, step: usize) -> bool {
        self.steps[step].work == Work::Apply(Op::Group) && self.ends().any(|end| end == step)
    }

    /// The pipeline, with those of `results` that it stores as its transient ones.
    pub fn with_transient(self, results: impl Iterator<Item = (Version, usize)>) -> Pipeline {
        let transient = results.filter(|(result, _)| self.outputs.iter().any(|output| output.0 == *result)).collect();
        Pipeline { transient, ..self }
    }

    /// Whether nothing reads its transient outputs even after a call's last time tile.
    pub fn has_only_scratch_transients(&self, graph: &Graph) -> bool {
        self.transient.iter().all(|(version, _)| graph.grids[version.grid.0].is_scratch)
    }

    /// The pipeline, for grids of these layouts.
    pub fn aligned_to(self, layouts: &[Layout]) -> Pipeline {
        let moved = self.sources().map(|source| source.version).chain(self.outputs.iter().map(|&(version, _)| version));
        let alignment = moved.map(|version| layouts[version.grid.0].alignment()).fold(self.alignment, u32::min);
        Pipeline { alignment, ..self }
    }

    /// What it streams from memory.
    pub fn sources(&self) -> impl Iterator<Item = Source> {
        self.loads().map(|step| self.source(step))
    }

    pub fn is_transient(&self, output: Version) -> bool {
        self.transient.iter().any(|(version, _)| *version == output)
    }

    /// Whether `step` serves only for the cells that lie outside a region.
    pub fn is_only_kept(&self, step: usize) -> bool {
        self.steps.iter().all(|user| {
            let operands = if matches!(user.work, Work::Keep(_)) { user.interior_operands() } else { &user.operands };
            operands.iter().all(|operand| operand.step != step)
        })
    }

    /// The indices of its [`Work::Column`]s.
    pub fn columns(&self) -> BTreeSet<i32> {
        let index = |step: &Step| if let Work::Column(index) = step.work { Some(index) } else { None };
        self.steps.iter().filter_map(index).collect()
    }

    /// The cells before and after `indices` along the last axis that it takes to get those right.
    /// With none, that is for cells far from every column.
    pub fn halo_around(&self, indices: Option<Range<i32>>) -> Margins {
        let [first, last] = indices.as_ref().map_or([0; 2], |indices| [indices.start, indices.end - 1]);
        let mut needed: Vec<Option<[i32; 2]>> = vec![None; self.steps.len()];
        self.ends().for_each(|step| needed[step] = Some([first, last]));
        let mut halo = [0; 2];
        for (position, step) in self.steps.iter().enumerate().rev().filter(|(_, step)| !step.is_direct()) {
            let Some([low, high]) = needed[position] else { continue };
            halo = [halo[0].max(first - low), halo[1].max(high - last)];
            for (number, operand) in step.operands.iter().enumerate() {
                let ends = match (step.work, number) {
                    (Work::Column(index), 1) if indices.is_some() && (low..=high).contains(&index) => [index; 2],
                    (Work::Column(_), 1) => continue,
                    _ => [low, high],
                };
                let [low, high] = ends.map(|end| end + operand.shift.x);
                needed[operand.step] =
                    Some(needed[operand.step].map_or([low, high], |[a, b]| [a.min(low), b.max(high)]));
            }
        }
        halo
    }

    /// How many iterations ago `user`'s operand was computed.
    pub fn lag(&self, user: &Step, operand: Use) -> i32 {
        user.delay - operand.shift.z - self.steps[operand.step].delay
    }

    /// For each step, the longest that it waits for the uses that `operands` lists.
    pub fn holds(&self, operands: impl Fn(&Step) -> &[Use]) -> Vec<i32> {
        let mut holds = vec![0; self.steps.len()];
        for user in &self.steps {
            for &operand in operands(user).iter().filter(|operand| !self.steps[operand.step].is_direct()) {
                holds[operand.step] = holds[operand.step].max(self.lag(user, operand));
            }
        }
        holds
    }

    /// For each step, the cells around an output cell at which it is needed, along one direction.
    fn needed(&self, along: impl Fn(Shift) -> i32) -> Vec<Margins> {
        let mut needed = vec![[i32::MIN / 2; 2]; self.steps.len()];
        self.ends().for_each(|step| needed[step] = [0; 2]);
        for (position, step) in self.steps.iter().enumerate().rev() {
            let [before, after] = needed[position];
            for operand in &step.operands {
                let (distance, [b, a]) = (along(operand.shift), needed[operand.step]);
                needed[operand.step] = [b.max(before - distance), a.max(after + distance)];
            }
        }
        needed
    }

    /// The halo of a tile across its warps: the rows whose outputs come out wrong.
    pub fn halo_of_rows(&self) -> Margins {
        let held = self.needed(|shift| shift.y).into_iter().zip(&self.steps).filter(|(_, step)| !step.is_direct());
        held.fold([0; 2], |[before, after], ([b, a], _)| [before.max(b), after.max(a)])
    }

    /// For each step, the rows before and after an output row that it is needed at.
    pub fn rows_needed(&self) -> Vec<Margins> {
        self.needed(|shift| shift.z)
    }

    /// The iterations that a chunk takes before its first row and after its last.
    pub fn extra_iterations(&self) -> Margins {
        let held = self.rows_needed().into_iter().zip(&self.steps).filter(|(_, step)| !step.is_direct());
        held.fold([0; 2], |[before, after], ([b, a], step)| [before.max(b - step.delay), after.max(a + step.delay)])
    }
}
