//! Combines the terms that a row function has written out.
//!
//! Each share of a region has its own totals, and those are merged in the shares' order. So a float
//! sum does not depend on which thread took which share, or when; nor on how many there are, since the shares do not.

use super::axes::{Strides, padded, position, relative};
use super::fold::{Fold, Folding};
use super::pass::Setting;
use super::simd::Simd;
use crate::execute::host::memory::HostMemory;
use std::any::Any;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use stencil_ir::{Cells, MAX_RANK, Point, Reducer, Target, Type};

/// A long run of terms is dealt out to this many totals, in a loop that vectorises. With fewer, LLVM
/// unrolls it first and leaves it scalar.
const STRANDS: usize = 64;

/// One reduction of a stage, with the numbers of one step.
#[derive(Clone, Copy)]
pub(super) struct Reduction {
    pub buffer: usize,
    /// The axes that tell the target's cells apart.
    pub kept: [bool; MAX_RANK],
    reducer: Reducer,
    ty: Type,
    simd: Simd,
    /// The position of the cell for point zero, which may be outside the buffer: these wrap.
    origin: i64,
    /// How far the position moves with each index.
    steps: [i64; MAX_RANK],
    /// From the position of a total to that of its remainder, if it has one.
    remainder: Option<usize>,
}

impl Reduction {
    pub fn new(setting: &Setting<'_>, reduction: &stencil_ir::Reduction, rank: usize) -> Reduction {
        let layout = &setting.call.layouts[reduction.version.grid.0];
        let buffer = setting.storage.buffer(reduction.version);
        assert_eq!(buffer, setting.storage.buffer(reduction.previous), "a reduction works in place");
        let (mut origin, mut steps) = (0_i64, [0; MAX_RANK]);
        for (own, target) in reduction.target.iter().enumerate() {
            let (Target::Along { offset, .. } | Target::At(offset)) = *target;
            let stride = layout.stride(own) as i64;
            origin = origin.wrapping_add(setting.uniforms.get(offset).as_i64().wrapping_mul(stride));
            if let Target::Along { axis, scale, .. } = *target {
                steps[axis + MAX_RANK - rank] += stride.wrapping_mul(scale.into());
            }
        }
        let kept = padded(false, reduction.kept_axes().into_iter().take(rank));
        let remainder = setting.uniforms.remainder_distance(reduction);
        Reduction {
            remainder,
            buffer,
            kept,
            reducer: reduction.reducer,
            ty: layout.ty(),
            simd: setting.simd,
            origin,
            steps,
        }
    }

    /// The totals of `share`, with no terms yet.
    pub fn begin(&self, share: Cells) -> Box<dyn Partial> {
        macro_rules! by_type {
            ($($ty:ident: $term:ty $(as $total:ty, $errors:literal)?;)*) => {
                match (self.reducer, self.ty) {
                    $(
                        (Reducer::Sum, Type::$ty) => {
                            Totals::<Folding<0, $term $(, $total, $errors)?>>::boxed(*self, share)
                        }
                        (Reducer::Min, Type::$ty) => Totals::<Folding<1, $term>>::boxed(*self, share),
                        (Reducer::Max, Type::$ty) => Totals::<Folding<2, $term>>::boxed(*self, share),
                    )*
                    (_, Type::Bool) => unreachable!("no grid is of `bool`"),
                }
            };
        }
        by_type! { U8: u8; U16: u16; U32: u32; I32: i32; I64: i64; F32: f32 as f64, 0; F64: f64 as f64, 1; }
    }

    /// Whether `share` has every term of the cells that it has any for.
    pub fn has_all_terms(&self, share: Cells, region: Cells) -> bool {
        (0..MAX_RANK).all(|axis| self.kept[axis] || share.length(axis) == region.length(axis))
    }

    fn position(&self, point: Point) -> usize {
        let moves = point.into_iter().zip(self.steps).map(|(index, step)| index.wrapping_mul(step));
        moves.fold(self.origin, i64::wrapping_add) as usize
    }
}

/// The totals of the cells that one share has terms for.
pub(super) trait Partial: Any + Send {
    /// Equal for shares that have terms for the same cells; the others have none in common.
    fn first_cell(&self) -> usize;

    /// Adds the terms of `subtile`, which lie in `terms` in row-major order.
    fn add(&mut self, subtile: Cells, terms: &HostMemory);

    /// Adds the totals of another share, for the same reduction and cells.
    fn merge(&mut self, other: &dyn Any);

    /// Combines the totals into the target.
    ///
    /// # Safety
    /// Nothing else uses their cells in `target` meanwhile.
    unsafe fn finish(&self, target: &HostMemory);
}

/// Merges the totals that are for the same cells. Each comes with its reduction's number.
pub(super) fn merge_in_order(all: Vec<(usize, Box<dyn Partial>)>) -> impl Iterator<Item = (usize, Box<dyn Partial>)> {
    let mut merged: BTreeMap<(usize, usize), Box<dyn Partial>> = BTreeMap::new();
    for (number, totals) in all {
        match merged.entry((number, totals.first_cell())) {
            Entry::Vacant(entry) => _ = entry.insert(totals),
            Entry::Occupied(mut entry) => entry.get_mut().merge(&*totals),
        }
    }
    merged.into_iter().map(|((number, _), totals)| (number, totals))
}

struct Totals<F: Fold> {
    reduction: Reduction,
    /// A point for each total.
    area: Cells,
    strides: Strides,
    values: Vec<F::Value>,
    errors: Vec<F::Error>,
}

impl<F: Fold> Totals<F> {
    fn boxed(reduction: Reduction, share: Cells) -> Box<dyn Partial> {
        let area = share.flattened(reduction.kept);
        let (values, errors) = (vec![F::start(); area.count()], vec![F::Error::default(); area.count()]);
        Box::new(Totals::<F> { reduction, area, strides: area.dense_strides(reduction.kept), values, errors })
    }

    #[inline(always)]
    fn add_each(values: &mut [F::Value], errors: &mut [F::Error], terms: &[F::Term]) {
        for ((value, error), &term) in values.iter_mut().zip(errors).zip(terms) {
            F::add(value, error, term);
        }
    }

    #[inline(always)]
    fn add_all(value: &mut F::Value, error: &mut F::Error, terms: &[F::Term]) {
        if terms.len() < STRANDS {
            return terms.iter().for_each(|&term| F::add(value, error, term));
        }
        let (mut values, mut errors) = ([F::start(); STRANDS], [F::Error::default(); STRANDS]);
        for chunk in terms.chunks(STRANDS) {
            Self::add_each(&mut values, &mut errors, chunk);
        }
        for half in (0..STRANDS.ilog2()).rev().map(|power| 1 << power) {
            let ((values, other_values), (errors, other_errors)) =
                (values.split_at_mut(half), errors.split_at_mut(half));
            Self::merge_each(values, errors, other_values, other_errors);
        }
        F::merge(value, error, (values[0], errors[0]));
    }

    /// Deals `terms` out to a few totals, again and again.
    #[inline(always)]
    fn add_in_turn(totals: &mut [F::Value], their_errors: &mut [F::Error], terms: &[F::Term]) {
        let (mut values, mut errors) = ([F::start(); 4 * STRANDS], [F::Error::default(); 4 * STRANDS]);
        // Whole passes in whole vectors.
        let strands = values.len() - values.len() % (totals.len() * 8);
        terms.chunks(strands).for_each(|chunk| Self::add_each(&mut values, &mut errors, chunk));
        for first in (0..strands.min(terms.len())).step_by(totals.len()) {
            Self::merge_each(totals, their_errors, &values[first..], &errors[first..]);
        }
    }

    /// Gives each total a short row of `terms`, a column at a time.
    #[inline(always)]
    fn add_rows(values: &mut [F::Value], errors: &mut [F::Error], terms: &[F::Term], width: usize) {
        let mut column = [terms[0]; STRANDS];
        for (first, rows) in (0..).step_by(STRANDS).zip(terms.chunks(STRANDS * width)) {
            let column = &mut column[..rows.len() / width];
            for place in 0..width {
                column.iter_mut().zip(rows.chunks_exact(width)).for_each(|(term, row)| *term = row[place]);
                Self::add_each(&mut values[first..], &mut errors[first..], column);
            }
        }
    }

    #[inline(always)]
    fn merge_each(values: &mut [F::Value], errors: &mut [F::Error], others: &[F::Value], their_errors: &[F::Error]) {
        for ((value, error), (&other, &its_error)) in values.iter_mut().zip(errors).zip(others.iter().zip(their_errors))
        {
            F::merge(value, error, (other, its_error));
        }
    }
}

impl<F: Fold> Partial for Totals<F> {
    fn first_cell(&self) -> usize {
        self.reduction.position(self.area.start)
    }

    fn add(&mut self, subtile: Cells, terms: &HostMemory) {
        // A run is all consecutive terms of one total, or one term for each of consecutive totals.
        let (kept, strides, mut blocks, mut run) = (self.reduction.kept, self.strides, subtile, 1);
        let mut axes = (0..MAX_RANK).rev().filter(|&axis| subtile.length(axis) > 1).peekable();
        let is_kept = axes.peek().is_some_and(|&axis| kept[axis]);
        while let Some(axis) = axes.next_if(|&axis| strides[axis] == if is_kept { run } else { 0 }) {
            run *= subtile.length(axis);
            blocks.end[axis] = subtile.start[axis] + 1;
        }
        // Short runs go many at a time, if the next axis does the opposite.
        let across = axes.next().filter(|&axis| run < STRANDS / 2 && strides[axis] == usize::from(!is_kept));
        across.inspect(|&axis| blocks.end[axis] = subtile.start[axis] + 1);
        let terms = terms.cells::<F::Term>(0, subtile.count()).chunks(subtile.count() / blocks.count());
        self.reduction.simd.run(
            #[inline(always)]
            || {
                for (start, terms) in blocks.points().zip(terms) {
                    let first = position(relative(start, self.area.start), strides);
                    let (values, errors) = (&mut self.values[first..], &mut self.errors[first..]);
                    match (is_kept, across) {
                        (true, None) => Self::add_each(values, errors, terms),
                        (true, Some(_)) => Self::add_in_turn(&mut values[..run], errors, terms),
                        (false, None) => Self::add_all(&mut values[0], &mut errors[0], terms),
                        (false, Some(_)) => Self::add_rows(values, errors, terms, run),
                    }
                }
            },
        );
    }

    fn merge(&mut self, other: &dyn Any) {
        let other: &Self = other.downcast_ref().expect("the totals are of one reduction");
        Self::merge_each(&mut self.values, &mut self.errors, &other.values, &other.errors);
    }

    unsafe fn finish(&self, target: &HostMemory) {
        let (mut rows, mut run) = (self.area, 1);
        for axis in (0..MAX_RANK).rev().filter(|&axis| self.area.length(axis) > 1) {
            if self.reduction.steps[axis] != run as i64 {
                break;
            }
            run *= rows.length(axis);
            rows.end[axis] = rows.start[axis] + 1;
        }
        for ((start, values), errors) in rows.points().zip(self.values.chunks(run)).zip(self.errors.chunks(run)) {
            let position = self.reduction.position(start);
            // SAFETY: the caller reserves these cells, which lie side by side, and with them their remainders.
            let at = |distance: usize| unsafe { target.cells_to_write::<F::Term>(position + distance, run) };
            let (cells, remainders) = (at(0), self.reduction.remainder.map(at));
            for (place, ((cell, &value), &error)) in cells.iter().zip(values).zip(errors).enumerate() {
                F::finish(value, error, cell, remainders.map(|remainders| &remainders[place]));
            }
        }
    }
}
