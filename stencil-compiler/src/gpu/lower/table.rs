//! Merges the sums of floats of a whole launch by atomic additions, in [tables](FloatSum::table_length).
//!
//! ```text
//! the block joins its headers, and then adds up the pieces of the two bins that count      in shared memory
//! a thread for each piece adds that to its row                                             in the table
//! ```
//!
//! NVIDIA's compiler makes one addition of those of a warp. A tree of merges takes four times as long.

use super::builder::Builder;
use super::tally::Tally;
use crate::gpu::kernel::{Address, Memory, Operand, Scope, Statement};
use crate::gpu::schedule::{ArgumentKind, Store};
use stencil_ir::sum::FloatSum;
use stencil_ir::{Accumulator, Arithmetic, Op, Type};

/// The tables of a stage's sums, as one thread of a block sees them. All threads must make the same calls.
pub(super) struct Tables<'a> {
    pub sums: Vec<(&'a Tally, FloatSum, Memory)>,
    thread: Operand,
    threads: Operand,
}

pub(super) fn at(memory: Memory, index: impl Into<Operand>, offset: usize) -> Address {
    Address { memory, index: index.into(), offset: offset as i32 }
}

impl<'a> Tables<'a> {
    /// For those of the `tallies` of `stage` that are sums of floats.
    pub fn new(code: &mut Builder, stage: usize, tallies: &[&'a Tally], [thread, threads]: [Operand; 2]) -> Self {
        let of_sum = |&tally: &&'a Tally| {
            let Accumulator::Binned(sum) = tally.accumulator else { return None };
            Some((tally, sum, code.buffer(ArgumentKind::Store(Store::Table(stage, tally.position)), Type::I64)))
        };
        Tables { sums: tallies.iter().filter_map(of_sum).collect(), thread, threads }
    }

    /// Has the threads share out the indices below `length`.
    pub fn for_each(&self, code: &mut Builder, length: usize, body: impl FnOnce(&mut Builder, Operand)) {
        let index = code.open_loop(Type::I32, [self.thread, (length as i32).into(), self.threads], 1);
        body(code, index);
        code.close();
    }

    /// Adds the totals of the block's threads.
    pub fn add(&self, code: &mut Builder) {
        let length = |sum: FloatSum| 1 + 2 * sum.row_length();
        let blocks = Vec::from_iter(self.sums.iter().map(|&(_, sum, _)| code.shared(Type::I32, length(sum))));
        let all = || self.sums.iter().copied().zip(blocks.iter().copied());
        if blocks.is_empty() {
            return;
        }
        for ((_, sum, _), block) in all() {
            self.for_each(code, length(sum), |code, index| code.store(at(block, index, 0), &[0.into()]));
        }
        code.push(Statement::Barrier(Scope::Block));
        for ((tally, ..), block) in all() {
            let header = tally.get(code)[0];
            let value = code.cast(Type::I32, header);
            code.push(Statement::Atomic { op: Op::Or, value, to: at(block, 0, 0) });
        }
        code.push(Statement::Barrier(Scope::Block));
        let rows = Vec::from_iter(all().map(|((tally, sum, _), block)| add_pieces(code, tally, sum, block)));
        code.push(Statement::Barrier(Scope::Block));
        for (((_, sum, table), block), [first, second]) in all().zip(rows) {
            self.for_each(code, length(sum), |code, index| {
                let (number, row_length) = (code.load_cell(at(block, index, 0)), sum.row_length() as i32);
                let (value, is_header) = (code.cast(Type::I64, number), code.compare(Op::Eq, index, 0));
                let (counts, is_second) = (code.compare(Op::Ne, number, 0), code.compare(Op::Lt, row_length, index));
                let moved = code.add(second, -1);
                let row = code.select(is_second, moved, first);
                let place = code.mul_add(row, row_length, index);
                code.open_if(counts);
                code.open_if(is_header);
                code.push(Statement::Atomic { op: Op::Or, value, to: at(table, 0, 0) });
                code.open_else();
                code.push(Statement::Atomic { op: Op::Add, value, to: at(table, place, 0) });
                code.close();
                code.close();
            });
        }
    }

    /// Gives the first thread the totals, and clears the tables. No other block may use them any more.
    pub fn take(&self, code: &mut Builder) {
        let Some(longest) = self.sums.iter().map(|(_, sum, _)| sum.table_length()).max() else { return };
        let (copy, is_first) = (code.shared(Type::I64, longest), code.compare(Op::Eq, self.thread, 0));
        for &(tally, sum, table) in &self.sums {
            code.push(Statement::Barrier(Scope::Global));
            // Two at a time, so that a block of the usual size waits for memory only once.
            let (length, step) = (sum.table_length() as i32, code.index(Op::Mul, self.threads, 2));
            let first = code.open_loop(Type::I32, [self.thread, length.into(), step], 1);
            let loaded = [first, code.add(first, self.threads)].map(|index| {
                let exists = code.compare(Op::Lt, index, length);
                (index, exists, code.load(at(table, index, 0), 1, exists))
            });
            for (index, exists, number) in loaded {
                code.open_if(exists);
                code.store(at(copy, index, 0), &number);
                code.store(at(table, index, 0), &[Operand::Constant(Type::I64.of(0))]);
                code.close();
            }
            code.close();
            code.push(Statement::Barrier(Scope::Block));
            code.open_if(is_first);
            read(code, tally, sum, copy);
            code.close();
        }
    }
}

/// Adds a thread's pieces to those of its `block`, whose header is complete. Gives the rows that they are for.
fn add_pieces(code: &mut Builder, tally: &Tally, sum: FloatSum, block: Memory) -> [Operand; 2] {
    let (header, own) = (code.load_cell(at(block, 0, 0)), tally.get(code)[0]);
    let (rows, header) = (code.keeping_subnormals(|code| sum.rows(code, header)), code.cast(sum.word_type(), header));
    let others = code.apply(Op::Xor, &[header, own]);
    let other_bins = code.compare(Op::And, others, (1 << sum.bins()) - 1);
    let lacks_bins = code.compare(Op::Ne, other_bins, 0);
    code.open_if(lacks_bins);
    tally.update(code, |code, total| sum.admit(code, total, header));
    code.close();
    let total = tally.get(code);
    for (bin, row) in rows.into_iter().enumerate() {
        let exists = has_row(code, sum, bin, row);
        code.open_if(exists);
        for (value, place) in sum.pieces(code, &total, bin).into_iter().zip(1 + bin * sum.row_length()..) {
            code.push(Statement::Atomic { op: Op::Add, value, to: at(block, 0, place) });
        }
        code.close();
    }
    rows
}

/// Gives `tally` the total of a `table` in shared memory.
pub(super) fn read(code: &mut Builder, tally: &Tally, sum: FloatSum, table: Memory) {
    let header = code.load_cell(at(table, 0, 0));
    let (first_word, zero) = (code.cast(sum.word_type(), header), Operand::Constant(sum.word_type().of(0)));
    tally.set(code, [first_word].into_iter().chain(std::iter::repeat(zero)));
    for (bin, row) in code.keeping_subnormals(|code| sum.rows(code, header)).into_iter().enumerate() {
        let (start, exists) = (code.index(Op::Mul, row, sum.row_length() as i32), has_row(code, sum, bin, row));
        code.open_if(exists);
        let pieces = Vec::from_iter((1..=sum.row_length()).map(|piece| code.load_cell(at(table, start, piece))));
        let limbs = sum.limbs_of(code, &pieces);
        tally.update(code, |_, total| total[1 + bin * limbs.len()..][..limbs.len()].copy_from_slice(&limbs));
        code.close();
    }
}

/// Whether the first or the second `bin` of a total, which has this `row`, is worth any work. Most totals have only one.
fn has_row(code: &mut Builder, sum: FloatSum, bin: usize, row: Operand) -> Operand {
    if bin == 0 { true.into() } else { code.compare(Op::Lt, row, sum.bins() as i32) }
}
