//! The end of a kernel with reductions: from the totals of its threads to the cells of the targets; see [`trees`].
//!
//! ```text
//! for each level {
//!     each team merges its totals; above the leaves, those are the parts of its node's children
//!     unless that is the root { store the part;  arrive at the next node;  if others are still to come { return } }
//! }
//! target = total and target, rounded;  the scalar stages that the kernel carries
//! ```

use super::builder::Builder;
use super::context::Context;
use super::table::Tables;
use super::tally::{Merging, Tally};
use crate::gpu::kernel::{Address, Coordinate, Dialect, Memory, Operand, Scope, Statement};
use crate::gpu::schedule::partials::{self, SLOTS};
use crate::gpu::schedule::trees::{self, FOLDED};
use crate::gpu::schedule::{Area, ArgumentKind, Level, Pass, ScalarArgument, Store, has_last_thread};
use std::collections::BTreeMap;
use std::ops::Range;
use stencil_ir::{Accumulator, Arithmetic, Offset, Op, Reduction, Stage, Target, Type};

/// A thread's place among those that share a total in its block.
#[derive(Clone, Copy)]
pub(super) struct Team {
    /// The number of the total, how many there are, and whether there is one with that number.
    pub total: Operand,
    pub totals: Operand,
    pub has_total: Operand,
    /// The same for the totals of the whole block, as one.
    pub group: Operand,
    pub groups: Operand,
    /// The number of the team among those of the total.
    pub part: Operand,
    pub member: Operand,
    pub members: Operand,
    pub merging: Merging,
}

impl Team {
    /// For a reduction that keeps no axis.
    pub fn of_block(code: &mut Builder, member: Operand, members: Operand, rounds: Operand) -> Team {
        let ([zero, one], part) = ([0, 1].map(Operand::from), code.coordinate(Coordinate::Block, 0));
        let merging = Merging { place: member, threads: members, teams: one, rounds };
        Team {
            total: zero,
            totals: one,
            has_total: true.into(),
            group: zero,
            groups: one,
            part,
            member,
            members,
            merging,
        }
    }

    /// The same, where the kernel's text fixes the number of `threads`.
    pub fn of_fixed_block(code: &mut Builder, member: Operand, threads: usize) -> Team {
        let [members, rounds] = [threads, partials::rounds(threads, 1)].map(|count| (count as i32).into());
        Team::of_block(code, member, members, rounds)
    }
}

/// Gives a point that has a term for the thread's total.
pub(super) type Locate<'a> = &'a dyn Fn(&mut Context) -> Vec<Operand>;

/// Finishes the reductions of `pass`. Those that keep axes have a team of their own.
pub(super) fn conclude(
    context: &mut Context,
    pass: &Pass,
    tallies: &[Tally],
    dialect: Dialect,
    block: Team,
    kept: Option<(Team, Locate<'_>)>,
) {
    let (graph, position) = (context.graph, pass.stages.start);
    let (stages, span) = (&graph.stages[pass.stages.clone()], &graph.stages[pass.span.clone()]);
    let (trees, carries) =
        (trees::of(stages), has_last_thread(&stages[0]) && !context.scalars_changed(span).is_empty());
    let has_fences = dialect.has_fences() && !trees.iter().any(|tree| tree.waits);
    tallies.iter().for_each(|tally| tally.end_terms(&mut context.code));
    if carries {
        context.load_scalars(span);
    }
    let (words, mut slots) = (partials::slot_words(&graph.nodes, stages), BTreeMap::new());
    for (number, tree) in trees.iter().enumerate() {
        let (team, locate) = kept.filter(|_| !tree.is_whole).map_or((block, None), |(team, at)| (team, Some(at)));
        let (own, code) = (Vec::from_iter(tree.reductions.iter().map(|&at| &tallies[at])), &mut context.code);
        let is_tabled = |it: &&Tally| has_fences && tree.is_whole && matches!(it.accumulator, Accumulator::Binned(_));
        let (tabled, others): (Vec<&Tally>, Vec<&Tally>) = own.iter().copied().partition(is_tabled);
        let tables = Tables::new(code, position, &tabled, [team.member, team.members]);
        let with_slots = |tally| {
            let ty = Tally::word_type(tally);
            (tally, *slots.entry(ty).or_insert_with(|| code.shared(ty, words[&ty] * SLOTS)))
        };
        let folder = Folder { tree: number, team, tallies: others.into_iter().map(with_slots).collect() };

        tables.add(code);
        if has_fences && pass.bequeaths {
            return;
        }
        let has_root = if has_fences { folder.climb(code) } else { folder.take_one_level(code) };
        if carries {
            // The other threads have loaded the scalars that the first will replace.
            code.push(Statement::Barrier(Scope::Global));
        }
        code.open_if(has_root);
        tables.take(code);
        let is_first = code.compare(Op::Eq, team.member, 0);
        let delivers = code.all([is_first, team.has_total]);
        code.open_if(delivers);
        match locate {
            None if carries => {
                finish_with_scalars(context, (position, pass.span.clone()), &own);
                context.store_scalars(span);
            }
            _ => {
                let point = locate.map(|locate| locate(context));
                own.iter().for_each(|tally| deliver(context, stages, tally, point.as_deref()));
            }
        }
        context.code.close();
        context.code.close();
    }
}

/// What the last thread of a kernel does with the `tallies` that keep no axis, and with the scalar stages in the `span`
/// around theirs. The scalars stay in its registers.
pub(super) fn finish_with_scalars(context: &mut Context, (position, span): (usize, Range<usize>), tallies: &[&Tally]) {
    let stages = &context.graph.stages;
    context.run_scalar_stages(&stages[span.start..position]);
    for tally in tallies {
        let grid = tally.reduction.version.grid;
        let Some(&old) = context.scalars.get(&grid) else {
            deliver(context, &stages[position..=position], tally, None);
            continue;
        };
        let (new, has_terms) = (tally.finish(&mut context.code, old, true), has_points(context, position));
        context.scalars.insert(grid, context.code.select(has_terms, new, old));
    }
    context.run_scalar_stages(&stages[position + 1..span.end]);
}

fn has_points(context: &mut Context, stage: usize) -> Operand {
    let [start, end] = context.bounds(Area::Region(stage), 0);
    context.code.compare(Op::Lt, start, end)
}

/// A block's arrival at a counter, which so many are `expected` at. The last resets it.
pub(super) struct Arrival {
    answer: Address,
    others: Operand,
}

impl Arrival {
    /// It comes after all that the block's threads have done so far. The one that `is_chosen` waits for the counter.
    pub fn start(code: &mut Builder, is_chosen: Operand, counter: Address, expected: Operand) -> Arrival {
        let answer = Address { memory: code.shared(Type::I32, 1), index: 0.into(), offset: 0 };
        let others = code.add(expected, -1);
        code.push(Statement::Barrier(Scope::Global));
        code.open_if(is_chosen);
        let earlier = code.arrive(counter);
        code.store(answer, &[earlier]);
        let is_last = code.compare(Op::Eq, earlier, others);
        code.open_if(is_last);
        code.store(counter, &[0.into()]);
        code.close();
        code.close();
        Arrival { answer, others }
    }

    /// Tells all threads whether it was the last, after a barrier.
    pub fn was_last(self, code: &mut Builder) -> Operand {
        code.push(Statement::Barrier(Scope::Global));
        let earlier = code.load_cell(self.answer);
        code.compare(Op::Eq, earlier, self.others)
    }
}

/// A thread's work in one tree.
struct Folder<'a> {
    tree: usize,
    team: Team,
    /// Those that have parts, each with the shared memory that it merges through.
    tallies: Vec<(&'a Tally, Memory)>,
}

impl Folder<'_> {
    fn number(&self, code: &mut Builder, level: Level) -> Operand {
        code.number(ScalarArgument::Folding(self.tree, level), Type::I32)
    }

    /// Where a part of the thread's total lies, by its number among those of all levels.
    fn part(&self, code: &mut Builder, tally: &Tally, number: Operand) -> Address {
        let memory = code.buffer(ArgumentKind::Store(Store::Parts(tally.position)), tally.word_type());
        let number = code.cast(Type::I64, number);
        let place = code.mul_add(number, self.team.totals, self.team.total);
        Address { memory, index: code.index(Op::Mul, place, tally.accumulator.words() as i32), offset: 0 }
    }

    /// Gives each team's first thread the total of the `node` with this number, on a level with so many parts `below`
    /// it, of which it `takes` the last. That is stored as a part if it `is_inner`.
    fn fold(&self, code: &mut Builder, [node, below, takes]: [Operand; 3], is_inner: Operand) {
        let Team { has_total, member, members, merging, .. } = self.team;
        let is_above = code.compare(Op::Lt, 0, takes);
        let has_children = code.all([is_above, has_total]);
        code.open_if(has_children);
        let (children, lowest) = (code.index(Op::Mul, members, FOLDED as i32), code.index(Op::Sub, below, takes));
        let first = code.mul_add(node, children, lowest);
        let (own, end) = (code.add(first, member), code.add(first, children));
        let end = code.compare(Op::Min, end, below);
        for (tally, _) in &self.tallies {
            tally.set(code, tally.accumulator.start().into_iter().map(Operand::Constant));
            let unroll = if tally.accumulator.words() == 1 { 4 } else { 1 };
            let child = code.open_loop(Type::I32, [own, end, members], unroll);
            let part = self.part(code, tally, child);
            tally.merge(code, part, 1);
            code.close();
        }
        code.close();

        self.tallies.iter().for_each(|&(tally, slots)| tally.merge_teams(code, slots, merging));
        let is_first = code.compare(Op::Eq, member, 0);
        let leaves_part = code.all([is_first, has_total, is_inner]);
        code.open_if(leaves_part);
        for (tally, _) in &self.tallies {
            let number = code.add(below, node);
            let part = self.part(code, tally, number);
            tally.store(code, part, 1);
        }
        code.close();
    }

    /// Takes the level that the launch is for, and tells whether that is the root.
    fn take_one_level(&self, code: &mut Builder) -> Operand {
        let [below, takes, height] = [Level::Below, Level::Taken, Level::Height].map(|level| self.number(code, level));
        let is_inner = code.compare(Op::Lt, 1, height);
        self.fold(code, [self.team.part, below, takes], is_inner);
        code.compare(Op::Eq, height, 1)
    }

    /// Goes up for as long as the block is the last to arrive, and tells whether it has got to the root.
    fn climb(&self, code: &mut Builder) -> Operand {
        let Team { group, groups, part, members, merging, .. } = self.team;
        let (memory, leaves) =
            (code.buffer(ArgumentKind::Store(Store::Counters(self.tree)), Type::I32), self.number(code, Level::Made));
        let is_last = |code: &mut Builder, index: Operand, expected: Operand| {
            let is_first = code.compare(Op::Eq, merging.place, 0);
            Arrival::start(code, is_first, Address { memory, index, offset: 0 }, expected).was_last(code)
        };
        if self.tallies.is_empty() {
            return is_last(code, 0.into(), leaves);
        }
        let (height, state) =
            (self.number(code, Level::Height), [part, 0.into(), 0.into(), leaves].map(|it| code.slot(it)));
        let goes_on = code.slot(true.into());
        let level = code.open_loop(Type::I32, [0.into(), height, 1.into()], 1);
        let is_due = code.get(goes_on);
        code.open_if(is_due);
        let ([node, below, takes, makes], next) = (state.map(|slot| code.get(slot)), code.add(level, 1));
        let is_inner = code.compare(Op::Lt, next, height);
        self.fold(code, [node, below, takes], is_inner);

        code.open_if(is_inner);
        let (children, last) = (code.index(Op::Mul, members, FOLDED as i32), code.add(makes, -1));
        let [parent, last_parent] = [node, last].map(|child| code.index(Op::Div, child, children));
        let (number, earlier) = (code.add(below, parent), code.index(Op::Mul, parent, children));
        let (counter, left) = (code.mul_add(number, groups, group), code.index(Op::Sub, makes, earlier));
        let expected = code.compare(Op::Min, left, children);
        let is_last = is_last(code, counter, expected);
        code.set(goes_on, is_last);
        let above = [parent, code.add(below, makes), makes, code.add(last_parent, 1)];
        state.into_iter().zip(above).for_each(|(slot, number)| code.set(slot, number));
        (0..3).for_each(|_| code.close());
        code.get(goes_on)
    }
}

/// The cell that `reduction` gives the term of this `point`.
pub(super) fn target_cell(context: &mut Context, reduction: &Reduction, point: &[Operand]) -> Vec<Operand> {
    let index = |target: &Target| match *target {
        Target::Along { axis, scale, offset } => {
            let offset = context.uniform(offset);
            context.code.mul_add(point[axis], scale, offset)
        }
        Target::At(position) => context.uniform(position),
    };
    reduction.target.iter().map(index).collect()
}

/// Combines a finished total of the kernel for `stages` into its cell of the target, or into the ledger. One that keeps
/// axes has a `point`.
fn deliver(context: &mut Context, stages: &[Stage], tally: &Tally, point: Option<&[Operand]>) {
    let (reduction, stage) = (&tally.reduction, tally.stage);
    let (grid, kept, is_whole, point) =
        (reduction.version.grid, reduction.kept_axes(), point.is_none(), point.unwrap_or(&[]));
    // Totals that go on from each other take one parameter, so that a pack has one copy of their grid.
    let mut version = reduction.version;
    while let Some(next) = partials::reductions(stages).find(|next| next.previous == version) {
        version = next.version;
    }
    let mut tests = vec![has_points(context, stage)];
    let axes = (0..point.len()).filter(|&axis| kept[axis]);
    tests.extend(axes.map(|axis| context.in_area(Area::Region(stage), axis, point[axis])));
    let in_region = context.code.all(tests);
    context.code.open_if(in_region);
    let cell = target_cell(context, reduction, point);

    if let Some(entry) = reduction.ledger.map(|node| context.uniform(node)) {
        let has_ledger = context.code.compare(Op::Ne, entry, 0);
        context.code.open_if(has_ledger);
        let number = reduction.ledger_axes().fold(0.into(), |number, axis| {
            let extent = context.extent(grid, axis);
            context.code.mul_add(number, extent, cell[axis])
        });
        let code = &mut context.code;
        let memory = code.buffer(ArgumentKind::Output(version), tally.word_type());
        let index = code.mul_add(number, tally.accumulator.words() as i32, entry);
        tally.merge(code, Address { memory, index, offset: 0 }, 1);
        tally.store(code, Address { memory, index, offset: 0 }, 1);
        code.open_else();
    }
    // A sum of floats sees the buffer as words, since the ledger is in it too.
    let (ty, word) = (context.graph.grids[grid.0].ty, tally.word_type());
    let memory = context.code.buffer(ArgumentKind::Output(version), word);
    let (address, code) = (context.address(memory, grid, &cell, Offset::ZERO), &mut context.code);
    let recast = |code: &mut Builder, to, number| {
        if ty == word { number } else { code.keeping_subnormals(|code| code.apply(Op::BitCast(to), &[number])) }
    };
    let old = code.load_cell(address);
    let old = recast(code, ty, old);
    let new = tally.finish(code, old, is_whole);
    let new = recast(code, word, new);
    code.store(address, &[new]);
    (0..1 + usize::from(reduction.ledger.is_some())).for_each(|_| code.close());
}
