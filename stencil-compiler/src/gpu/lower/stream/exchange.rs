//! Hands a thread's outer rows to the neighbouring warps, through shared memory.
//!
//! Phases take turns between two sets of places, so the next phase's barrier protects each until it is written again. An
//! iteration with one barrier alternates with the next, and the last of any other odd number has a third set.

use super::iteration::{Iteration, Site, Source};
use super::{Streamer, Visit};
use crate::gpu::kernel::{Address, LANES, Operand, Scope, Statement};
use crate::gpu::schedule::{Pipeline, Tile, pack_cells};
use std::collections::{BTreeMap, BTreeSet};
use stencil_ir::{Op, Type};

/// Where each pack of a phase lies for warp 0, by the site of its first cell.
pub(super) type Addresses = BTreeMap<Site, Address>;

/// The first site of the access that `site` is part of, and the cells in that.
fn pack_of(pipeline: &Pipeline, tile: Tile, site: Site) -> (Site, usize) {
    let cells = pack_cells(pipeline.steps[site.step].ty, tile.cells as u32);
    (Site { x: site.x - site.x % cells as i32, ..site }, cells)
}

/// C has no vectors of `bool`.
fn stored_type(pipeline: &Pipeline, site: Site) -> Type {
    pipeline.steps[site.step].ty.max(Type::U8)
}

/// The packs that are handed over before each phase, with their offsets; and the cells that takes.
fn layout(pipeline: &Pipeline, tile: Tile, iteration: &Iteration) -> (Vec<BTreeMap<Site, i32>>, BTreeMap<Type, i32>) {
    let barriers = iteration.phases.len() - 1;
    let is_apart = |phase: usize| phase == barriers && phase % 2 == 1 && pipeline.axes.z.is_some();
    let set = |phase: usize| if is_apart(phase) { 2 } else { (phase + 1) % 2 };
    let (mut phases, mut sets) = (Vec::new(), BTreeMap::<Type, [i32; 3]>::new());
    for (phase, sites) in iteration.phases.iter().enumerate() {
        let pack = |(_, source): &(Site, Source)| match source {
            Source::Warp(from, _) => Some(pack_of(pipeline, tile, *from)),
            _ => None,
        };
        let (packs, mut sizes) = (BTreeSet::from_iter(sites.iter().filter_map(pack)), BTreeMap::<Type, i32>::new());
        let place = |(site, cells): (Site, usize)| {
            let size = sizes.entry(stored_type(pipeline, site)).or_default();
            (site, std::mem::replace(size, *size + cells as i32 * LANES as i32 * tile.warps))
        };
        phases.push(BTreeMap::from_iter(packs.into_iter().map(place)));
        for (ty, size) in sizes {
            let largest = &mut sets.entry(ty).or_default()[set(phase)];
            *largest = size.max(*largest);
        }
    }
    for (phase, places) in phases.iter_mut().enumerate() {
        for (&site, offset) in places {
            *offset += sets[&stored_type(pipeline, site)][..set(phase)].iter().sum::<i32>();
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
        if iteration.shares_loads || !self.state.halos.is_empty() {
            self.context.code.push(Statement::Barrier(Scope::Block));
        }
    }

    /// Stores what the neighbours need in `phase`, and waits for theirs.
    pub(super) fn publish(&mut self, iteration: &Iteration, phase: usize, visit: &Visit) -> Addresses {
        let (phases, sizes) = layout(self.pipeline, self.tile, iteration);
        let mut places = Addresses::new();
        for (&first, &offset) in &phases[phase] {
            let (ty, cells) = (stored_type(self.pipeline, first), pack_of(self.pipeline, self.tile, first).1 as i32);
            let code = &mut self.context.code;
            let side = if alternates(iteration) { code.compare(Op::And, visit.z, 1) } else { 0.into() };
            let lane = code.index(Op::Mul, self.lane, cells);
            let place = Address { memory: self.state.halos[&ty], index: code.mul_add(side, sizes[&ty], lane), offset };
            let value = |x: i32| visit.values.get(&Site { x: first.x + x, ..first }).copied();
            let values: Vec<Operand> =
                (0..cells).map(|x| code.cast(ty, value(x).unwrap_or(Operand::Constant(ty.of(0))))).collect();
            let index = code.mul_add(self.warp, cells * LANES as i32, place.index);
            code.store(Address { index, ..place }, &values);
            places.insert(first, place);
        }
        if phase > 0 {
            self.context.code.push(Statement::Barrier(Scope::Block));
        }
        places
    }

    /// The warp that is `warps` further on. The outermost warps get what they get: those cells are halo.
    pub(super) fn neighbour(&mut self, warps: i32) -> Operand {
        let code = &mut self.context.code;
        let warp = code.add(self.warp, warps);
        match warps {
            0 => warp,
            ..0 => code.compare(Op::Max, warp, 0),
            _ => code.compare(Op::Min, warp, self.tile.warps - 1),
        }
    }

    /// The site `from` of the warp `warps` further on.
    pub(super) fn receive(&mut self, places: &Addresses, from: Site, warps: i32) -> Operand {
        let (first, cells) = pack_of(self.pipeline, self.tile, from);
        let (warp, code) = (self.neighbour(warps), &mut self.context.code);
        let index = code.mul_add(warp, cells as i32 * LANES as i32, places[&first].index);
        let value = code.load(Address { index, ..places[&first] }, cells, true.into())[(from.x - first.x) as usize];
        if self.pipeline.steps[from.step].ty == Type::Bool { code.compare(Op::Ne, value, 0) } else { value }
    }
}
