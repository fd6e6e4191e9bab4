//! Totals of sums of floats. They lie in [`Block`]s, and terms are copied into the shapes that those take.

use super::block::{Block, Float, LANES, ROWS};
use super::{Partial, Reduction, Table};
use crate::execute::cpu::axes::{position, relative};
use crate::execute::host::memory::HostMemory;
use std::any::Any;
use stencil_ir::sum::FloatSum;
use stencil_ir::{Cells, MAX_RANK};

/// A run that stays in the first-level cache.
const LONGEST_RUN: usize = 1024;
/// Consecutive terms of one total are worth a run of their own from so many on.
const SHORTEST_RUN: usize = 48;
/// Fewer totals do not fill a vector.
const FEWEST_LANES: usize = 8;

/// The totals of `table`, with no terms yet.
pub(super) fn begin(table: Table, sum: FloatSum) -> Box<dyn Partial> {
    fn of<F: Float>(table: Table) -> Box<dyn Partial> {
        Box::new(Sums::<F> { table, blocks: vec![Block::new(); table.area.count().div_ceil(LANES)] })
    }
    if sum == FloatSum::F32 { of::<f32>(table) } else { of::<f64>(table) }
}

struct Sums<F: Float> {
    table: Table,
    blocks: Vec<Block<F>>,
}

/// Equally spaced terms of a subtile.
#[derive(Clone, Copy)]
struct Line {
    length: usize,
    stride: usize,
}

/// Copies the first of `terms`, and those after it that are `stride` apart.
fn gather<F: Float>(terms: &[F], stride: usize, to: &mut [F]) {
    match stride {
        1 => to.copy_from_slice(&terms[..to.len()]),
        _ => to.iter_mut().enumerate().for_each(|(place, own)| *own = terms[place * stride]),
    }
}

impl<F: Float> Sums<F> {
    /// The longest line of `subtile` along its last axes that are kept, whose totals are consecutive; or along those that
    /// are not. `starts` is left with one layer along each of them.
    fn line(&self, subtile: &Cells, is_kept: bool, starts: &mut Cells) -> Line {
        let (strides, mut line) = (subtile.dense_strides([true; MAX_RANK]), Line { length: 1, stride: 1 });
        for axis in (0..MAX_RANK).rev().filter(|&it| subtile.length(it) > 1 && self.table.reduction.kept[it] == is_kept)
        {
            line.stride = if line.length == 1 { strides[axis] } else { line.stride };
            if strides[axis] != line.length * line.stride || (is_kept && self.table.strides[axis] != line.length) {
                break;
            }
            line.length *= subtile.length(axis);
            starts.end[axis] = subtile.start[axis] + 1;
        }
        line
    }

    /// Gives one total after another, from `first` on, all of its own terms.
    fn add_runs(&mut self, first: usize, terms: &[F], [totals, own]: [Line; 2], buffer: &mut [F]) {
        let longest = buffer.len().min(F::SUM.terms_between_carries());
        for (number, start) in
            (0..totals.length).flat_map(|it| (0..own.length).step_by(longest).map(move |at| (it, at)))
        {
            let (run, total) = (&mut buffer[..longest.min(own.length - start)], first + number);
            gather(&terms[number * totals.stride + start * own.stride..], own.stride, run);
            self.blocks[total / LANES].add_run(self.table.reduction.simd, total % LANES, run);
        }
    }

    /// Gives the totals of one block after another, from `first` on, a few terms each at a time.
    fn add_columns(&mut self, first: usize, terms: &[F], [totals, own]: [Line; 2], rows: &mut [[F; LANES]; ROWS]) {
        let mut done = 0;
        while done < totals.length {
            let (block, lane) = ((first + done) / LANES, (first + done) % LANES);
            let lanes = lane..LANES.min(lane + totals.length - done);
            for start in (0..own.length).step_by(ROWS) {
                for (number, row) in (start..).zip(&mut *rows).map(|(number, row)| (number, &mut row[lanes.clone()])) {
                    match number < own.length {
                        true => gather(&terms[done * totals.stride + number * own.stride..], totals.stride, row),
                        false => row.fill(F::neg_zero()),
                    }
                }
                self.blocks[block].add_columns(self.table.reduction.simd, lanes.clone(), rows);
            }
            done += lanes.len();
        }
    }
}

impl<F: Float> Partial for Sums<F> {
    fn table(&self) -> &Table {
        &self.table
    }

    fn add(&mut self, subtile: Cells, terms: &HostMemory) {
        let (terms, strides) = (terms.cells::<F>(0, subtile.count()), subtile.dense_strides([true; MAX_RANK]));
        let mut starts = subtile;
        let lines @ [totals, own] = [true, false].map(|is_kept| self.line(&subtile, is_kept, &mut starts));
        let table = self.table;
        let parts = starts
            .points()
            .map(|start| (table.number(start), &terms[position(relative(start, subtile.start), strides)..]));
        if (own.stride == 1 && own.length >= SHORTEST_RUN) || totals.length < FEWEST_LANES.min(own.length) {
            let mut buffer = [F::zero(); LONGEST_RUN];
            parts.for_each(|(first, terms)| self.add_runs(first, terms, lines, &mut buffer));
        } else {
            let mut rows = [[F::zero(); LANES]; ROWS];
            parts.for_each(|(first, terms)| self.add_columns(first, terms, lines, &mut rows));
        }
    }

    fn merge(&mut self, other: &dyn Any) {
        let other: &Self = other.downcast_ref().expect("the totals are of one reduction");
        for (first, (block, other)) in (0..).step_by(LANES).zip(self.blocks.iter_mut().zip(&other.blocks)) {
            block.merge(self.table.reduction.simd, self.table.area.count() - first, other);
        }
    }

    unsafe fn finish(&self, target: &HostMemory) {
        let Reduction { has_ledger, simd, .. } = self.table.reduction;
        let size = if has_ledger { F::SUM.words() } else { 1 };
        let (starts, run) = self.table.runs(size);
        let mut positions = starts.flat_map(|start| (0..run).map(move |place| start + place * size));
        let mut places = Vec::with_capacity(LANES);
        for block in &self.blocks {
            places.clear();
            // SAFETY: the caller reserves the cells, and with them their totals in the ledger.
            places.extend(positions.by_ref().take(LANES).map(|at| unsafe { target.cells_to_write::<F>(at, size) }));
            if has_ledger {
                let mut sums = Block::<F>::of(places.len(), |lane, word| bytemuck::cast(places[lane][word].get()));
                sums.merge(simd, places.len(), block);
                sums.for_each(places.len(), |lane, word, bits| places[lane][word].set(bytemuck::cast(bits)));
            } else {
                let mut cells = [F::zero(); LANES];
                cells.iter_mut().zip(&places).for_each(|(cell, place)| *cell = place[0].get());
                block.finish(simd, &mut cells[..places.len()]);
                cells.iter().zip(&places).for_each(|(&cell, place)| place[0].set(cell));
            }
        }
    }
}
