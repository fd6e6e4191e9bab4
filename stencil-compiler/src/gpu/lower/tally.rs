//! A thread's total of one reduction: how it takes terms, and how it is merged with those of other threads.

use super::builder::{Builder, Slot};
use super::context::Context;
use crate::gpu::kernel::{Address, Memory, Operand, Scope, Statement};
use crate::gpu::schedule::partials::SLOTS;
use std::ops::Range;
use stencil_ir::sum::FloatSum;
use stencil_ir::{Accumulator, Arithmetic, Op, Reduction, Type};

/// A total in variables.
pub(super) struct Tally {
    pub accumulator: Accumulator,
    pub reduction: Reduction,
    /// The position of that among those of the kernel, and of its stage in the graph.
    pub position: usize,
    pub stage: usize,
    words: Vec<Slot>,
    /// The terms that a sum of floats has taken since its last carry.
    uncarried: Option<Slot>,
}

/// The threads of a block, as they merge their totals.
#[derive(Clone, Copy)]
pub(super) struct Merging {
    /// The thread's number. Those of a team are as far apart as there are teams, and the first gets its total.
    pub place: Operand,
    pub threads: Operand,
    pub teams: Operand,
    pub rounds: Operand,
}

pub(super) fn get_all(code: &mut Builder, slots: &[Slot]) -> Vec<Operand> {
    slots.iter().map(|&slot| code.get(slot)).collect()
}

/// Has `change` work on the numbers in `slots`.
pub(super) fn update<T>(
    code: &mut Builder,
    slots: &[Slot],
    change: impl FnOnce(&mut Builder, &mut [Operand]) -> T,
) -> T {
    let old = get_all(code, slots);
    let mut new = old.clone();
    let result = change(code, &mut new);
    for ((&slot, new), _) in slots.iter().zip(new).zip(old).filter(|((_, new), old)| new != old) {
        code.set(slot, new);
    }
    result
}

impl Tally {
    /// One for each reduction of `stages`.
    pub fn all(context: &mut Context, stages: Range<usize>) -> Vec<Tally> {
        let (graph, code) = (context.graph, &mut context.code);
        let all = stages.flat_map(|stage| graph.stages[stage].reductions().iter().map(move |it| (stage, it.clone())));
        let tally = |(position, (stage, reduction)): (usize, (usize, Reduction))| {
            let accumulator = reduction.accumulator(&graph.nodes);
            let words = accumulator.start().into_iter().map(|word| code.slot(Operand::Constant(word))).collect();
            let uncarried = matches!(accumulator, Accumulator::Binned(_)).then(|| code.slot(0.into()));
            Tally { accumulator, reduction, position, stage, words, uncarried }
        };
        all.enumerate().map(tally).collect()
    }

    pub fn word_type(&self) -> Type {
        self.accumulator.word_type()
    }

    /// Has `change` work on its words.
    pub fn update(&self, code: &mut Builder, change: impl FnOnce(&mut Builder, &mut [Operand])) {
        update(code, &self.words, change);
    }

    pub fn set(&self, code: &mut Builder, words: impl IntoIterator<Item = Operand>) {
        self.words.iter().zip(words).for_each(|(&slot, word)| code.set(slot, word));
    }

    pub fn get(&self, code: &mut Builder) -> Vec<Operand> {
        get_all(code, &self.words)
    }

    /// Adds a batch of terms. [`Tally::end_terms`] must follow the last.
    pub fn add(&self, code: &mut Builder, terms: &[Operand]) {
        code.keeping_subnormals(|code| self.add_terms(code, terms));
    }

    /// Adds all the terms that it gets. The first of two copies of the code knows that the total is empty.
    pub fn add_all(&self, code: &mut Builder, terms: &[Operand]) {
        match self.accumulator {
            Accumulator::Binned(sum) if terms.len() <= sum.terms_between_carries() / 2 => {
                code.keeping_subnormals(|code| {
                    let mut lower = terms.to_vec();
                    let needs_lower = self.add_highest(code, sum, &mut lower);
                    code.open_if(needs_lower);
                    self.add_highest(code, sum, &mut lower);
                    code.close();
                })
            }
            _ => self.add(code, terms),
        }
    }

    fn add_terms(&self, code: &mut Builder, terms: &[Operand]) {
        let Accumulator::Binned(sum) = self.accumulator else {
            let add_all =
                |code: &mut _, total: &mut _| terms.iter().for_each(|&it| self.accumulator.add(code, total, it));
            return update(code, &self.words, add_all);
        };
        for batch in terms.chunks(sum.terms_between_carries() / 2) {
            if let [term] = *batch {
                self.add_highest(code, sum, &mut [term]);
                continue;
            }
            // No third bin can count.
            let (terms, goes_on) = (Vec::from_iter(batch.iter().map(|&term| code.slot(term))), code.slot(true.into()));
            code.open_loop(Type::I32, [0, 2, 1].map(Operand::from), 1);
            let is_needed = code.get(goes_on);
            code.open_if(is_needed);
            let mut lower = get_all(code, &terms);
            let needs_lower = self.add_highest(code, sum, &mut lower);
            code.set(goes_on, needs_lower);
            code.open_if(needs_lower);
            terms.iter().zip(lower).for_each(|(&slot, term)| code.set(slot, term));
            (0..3).for_each(|_| code.close());
        }
    }

    /// Takes the terms of the highest bin out of `terms`, and tells whether the others may count.
    fn add_highest(&self, code: &mut Builder, sum: FloatSum, terms: &mut [Operand]) -> Operand {
        let first = sum.peaks(code, terms[0]);
        let peaks = terms[1..].iter().fold(first, |peaks, &term| sum.raise(code, peaks, term));
        let (bin, mut digits) = (sum.bin(code, peaks), sum.digits(code, terms.len()));
        terms.iter_mut().for_each(|term| *term = sum.split(code, &bin, &mut digits, *term));

        // Most batches bring no new bin, and fit in the limbs as they are.
        let uncarried = self.uncarried.expect("a sum of floats counts its terms");
        let (header, count) = (code.get(self.words[0]), code.get(uncarried));
        let (joined, count) = (code.apply(Op::Or, &[header, bin.header]), code.add(count, terms.len() as i32));
        code.set(uncarried, count);
        let tests =
            [code.apply(Op::Ne, &[joined, header]), code.compare(Op::Lt, sum.terms_between_carries() as i32, count)];
        let needs_room = code.apply(Op::Or, &tests);
        code.open_if(needs_room);
        update(code, &self.words, |code, total| {
            sum.admit(code, total, bin.header);
            sum.carry(code, total);
        });
        code.set(uncarried, (terms.len() as i32).into());
        code.close();

        update(code, &self.words, |code, total| {
            sum.deposit(code, total, &bin, &digits);
            sum.needs_lower(code, total, &bin, &digits)
        })
    }

    /// Makes it ready to be merged or finished.
    pub fn end_terms(&self, code: &mut Builder) {
        if let Accumulator::Binned(sum) = self.accumulator {
            update(code, &self.words, |code, total| sum.carry(code, total));
        }
    }

    /// Merges the total whose words lie so far apart from `first` on into this one.
    pub fn merge(&self, code: &mut Builder, first: Address, stride: usize) {
        let other = Vec::from_iter(self.places(first, stride).map(|place| code.load_cell(place)));
        update(code, &self.words, |code, total| self.accumulator.merge(code, total, &other));
    }

    pub fn store(&self, code: &mut Builder, first: Address, stride: usize) {
        self.places(first, stride).zip(self.get(code)).for_each(|(place, word)| code.store(place, &[word]));
    }

    fn places(&self, first: Address, stride: usize) -> impl Iterator<Item = Address> {
        (0..self.words.len()).map(move |word| Address { offset: first.offset + (word * stride) as i32, ..first })
    }

    /// What a cell that holds `old` becomes. A thread that `is_alone` in its warp takes a shortcut where it can.
    pub fn finish(&self, code: &mut Builder, old: Operand, is_alone: bool) -> Operand {
        code.keeping_subnormals(|code| {
            let (Accumulator::Binned(sum), true) = (self.accumulator, is_alone) else {
                let total = self.get(code);
                return self.accumulator.finish(code, &total, old);
            };
            let bits = code.apply(Op::BitCast(sum.word_type()), &[old]);
            let size = code.apply(Op::Add, &[bits, bits]);
            let is_zero = code.compare(Op::Eq, size, 0);
            code.open_if(is_zero);
            update(code, &self.words, |code, total| total[0] = sum.header_with_zero(code, total, old));
            code.open_else();
            update(code, &self.words, |code, total| sum.add_without_carry(code, total, old));
            code.close();
            let total = self.get(code);
            let (new, is_short) = (code.slot(old), sum.is_in_one_bin(code, &total));
            code.open_if(is_short);
            let rounded = sum.rounded_from_one_bin(code, &total);
            code.set(new, rounded);
            code.open_else();
            let rounded = sum.rounded(code, &total);
            code.set(new, rounded);
            code.close();
            code.get(new)
        })
    }

    /// Gives the first thread of each team the total of all. In each round the last threads hand theirs to the first.
    /// Every thread of the block must come here. `memory` has [`SLOTS`] totals.
    pub fn merge_teams(&self, code: &mut Builder, memory: Memory, Merging { place, threads, teams, rounds }: Merging) {
        let holders = code.slot(threads);
        // PoCL copies all that follows a barrier which may be skipped, so there is always a round.
        let rounds = code.compare(Op::Max, rounds, 1);
        code.open_loop(Type::I32, [0.into(), rounds, 1.into()], 1);
        let before = code.get(holders);
        let half = code.index(Op::Div, before, 2);
        let (most, spare) = (code.compare(Op::Min, half, SLOTS as i32), code.index(Op::Sub, before, teams));
        let moved = code.compare(Op::Min, most, spare);
        let after = code.index(Op::Sub, before, moved);
        code.set(holders, after);

        let gives = code.within(place, [after, before]);
        code.open_if(gives);
        let index = code.index(Op::Sub, place, after);
        self.store(code, Address { memory, index, offset: 0 }, SLOTS);
        code.close();
        code.push(Statement::Barrier(Scope::Block));

        let takes = code.compare(Op::Lt, place, moved);
        code.open_if(takes);
        self.merge(code, Address { memory, index: place, offset: 0 }, SLOTS);
        code.close();
        code.push(Statement::Barrier(Scope::Block));
        code.close();
    }
}
