//! Hands a thread's outer cells to its neighbours through shared memory, on the iteration that needs them.
//!
//! Phases take turns between two sets of places, so the next phase's barrier protects each until it is written again. An
//! iteration with one barrier alternates with the next, and the last of any other odd number has a third set.

use super::iteration::{self, Iteration, Site, Source};
use super::{Streamer, Visit};
use crate::gpu::kernel::{Address, LANES, Operand, Scope, Statement};
use crate::gpu::schedule::{Pipeline, Tile};
use std::collections::{BTreeMap, BTreeSet};
use stencil_ir::{Op, Type};

/// The cells of a thread in one access.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Pack {
    pub first: Site,
    pub cells: i32,
}

impl Pack {
    /// The one that `site` is part of.
    pub fn around(site: Site, cells: i32) -> Pack {
        Pack { first: Site { x: site.x - site.x % cells, ..site }, cells }
    }

    /// C has no vectors of `bool`.
    pub fn stored_type(self, pipeline: &Pipeline) -> Type {
        pipeline.steps[self.first.step].ty.max(Type::U8)
    }
}

/// Where each pack of a phase lies for the first thread, by the sites in it.
pub(super) type Addresses = BTreeMap<Site, (Pack, Address)>;

/// The packs that are handed over before each phase, with their offsets; and the cells that takes.
fn layout(pipeline: &Pipeline, tile: Tile, iteration: &Iteration) -> (Vec<BTreeMap<Pack, i32>>, BTreeMap<Type, i32>) {
    let barriers = iteration.phases.len() - 1;
    let is_apart = |phase: usize| phase == barriers && phase % 2 == 1 && pipeline.axes.z.is_some();
    let set = |phase: usize| if is_apart(phase) { 2 } else { (phase + 1) % 2 };
    let (mut phases, mut sets) = (Vec::new(), BTreeMap::<Type, [i32; 3]>::new());
    for (phase, sites) in iteration.phases.iter().enumerate() {
        let reads = sites.iter().filter_map(|(_, source)| match *source {
            Source::Neighbour(from, distance) => Some((from, distance)),
            _ => None,
        });
        let cells = iteration::packs(pipeline, tile, reads.clone());
        let packs = BTreeSet::from_iter(reads.map(|(from, _)| Pack::around(from, cells[&from.step])));
        let mut sizes = BTreeMap::<Type, i32>::new();
        let place = |pack: Pack| {
            let size = sizes.entry(pack.stored_type(pipeline)).or_default();
            (pack, std::mem::replace(size, *size + pack.cells * tile.threads()))
        };
        phases.push(BTreeMap::from_iter(packs.into_iter().map(place)));
        for (ty, size) in sizes {
            let largest = &mut sets.entry(ty).or_default()[set(phase)];
            *largest = size.max(*largest);
        }
    }
    for (phase, places) in phases.iter_mut().enumerate() {
        for (pack, offset) in places {
            *offset += sets[&pack.stored_type(pipeline)][..set(phase)].iter().sum::<i32>();
        }
    }
    (phases, sets.into_iter().map(|(ty, sizes)| (ty, sizes.iter().sum())).collect())
}

fn alternates(iteration: &Iteration) -> bool {
    iteration.phases.len() == 2
}

/// The cells of shared memory of each type that either iteration takes.
pub(super) fn halo_lengths(pipeline: &Pipeline, tile: Tile, iterations: [&Iteration; 2]) -> BTreeMap<Type, i32> {
    let mut lengths: BTreeMap<Type, i32> = BTreeMap::new();
    for iteration in iterations {
        for (ty, size) in layout(pipeline, tile, iteration).1 {
            let length = lengths.entry(ty).or_default();
            *length = (*length).max(if alternates(iteration) { 2 * size } else { size });
        }
    }
    lengths
}

impl Streamer<'_> {
    /// Separates two loops, whose iterations may place their rows differently.
    pub(super) fn settle_halos(&mut self, iteration: &Iteration) {
        if iteration.starts_with_barrier() || !self.state.halos.is_empty() {
            self.context.code.push(Statement::Barrier(Scope::Block));
        }
    }

    /// Stores what the neighbours need in `phase`, and waits for theirs.
    pub(super) fn publish(&mut self, iteration: &Iteration, phase: usize, visit: &Visit) -> Addresses {
        let (phases, sizes) = layout(self.pipeline, self.tile, iteration);
        let mut places = Addresses::new();
        for (&pack, &offset) in &phases[phase] {
            let side = if alternates(iteration) { self.slot_of(2, visit.now, 0) } else { 0.into() };
            let (ty, code) = (pack.stored_type(self.pipeline), &mut self.context.code);
            let place = Address { memory: self.state.halos[&ty], index: code.index(Op::Mul, side, sizes[&ty]), offset };
            self.send(pack, place, visit);
            places.extend((0..pack.cells).map(|x| (Site { x: pack.first.x + x, ..pack.first }, (pack, place))));
        }
        if phase > 0 {
            self.context.code.push(Statement::Barrier(Scope::Block));
        }
        places
    }

    /// The warp and the lane of the thread that is so many warps further on, or threads if the warps are abreast. That
    /// lane may be past the end of the warp. The outermost get what they get: those cells are halo.
    pub(super) fn neighbour(&mut self, distance: i32) -> [Operand; 2] {
        let (tile, code) = (self.tile, &mut self.context.code);
        let (own, count) = match tile.is_abreast {
            true => (code.mul_add(self.warp, LANES as i32, self.lane), tile.threads()),
            false => (self.warp, tile.warps),
        };
        let other = code.add(own, distance);
        let other = match distance {
            0 => other,
            ..0 => code.compare(Op::Max, other, 0),
            _ => code.compare(Op::Min, other, count - 1),
        };
        if tile.is_abreast { [0.into(), other] } else { [other, self.lane] }
    }

    /// Where a neighbour has its `pack`, if the first thread has its own at `place`.
    fn place_of(&mut self, distance: i32, pack: Pack, place: Address) -> Address {
        let ([warp, lane], code) = (self.neighbour(distance), &mut self.context.code);
        let thread = code.mul_add(warp, LANES as i32, lane);
        Address { index: code.mul_add(thread, pack.cells, place.index), ..place }
    }

    /// Stores the thread's `pack`.
    pub(super) fn send(&mut self, pack: Pack, place: Address, visit: &Visit) {
        let (ty, to) = (pack.stored_type(self.pipeline), self.place_of(0, pack, place));
        let value = |x: i32| visit.values.get(&Site { x: pack.first.x + x, ..pack.first }).copied();
        let code = &mut self.context.code;
        let values =
            Vec::from_iter((0..pack.cells).map(|x| code.cast(ty, value(x).unwrap_or(Operand::Constant(ty.of(0))))));
        code.store(to, &values);
    }

    /// The site `from` of the neighbour that is so far away.
    pub(super) fn receive(&mut self, from: Site, distance: i32, (pack, place): (Pack, Address)) -> Operand {
        let (place, code) = (self.place_of(distance, pack, place), &mut self.context.code);
        let value = code.load(place, pack.cells as usize, true.into())[(from.x - pack.first.x) as usize];
        if self.pipeline.steps[from.step].ty == Type::Bool { code.compare(Op::Ne, value, 0) } else { value }
    }
}
