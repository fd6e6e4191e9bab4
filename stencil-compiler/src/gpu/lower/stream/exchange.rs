//! Hands an item's outer rows to the neighbouring warps, through local memory.

use super::turn::{Site, Source, Turn};
use super::{Streamer, Visit};
use crate::gpu::kernel::{Address, LANES, Memory, Operand, Scope, Statement};
use crate::gpu::lower::builder::Builder;
use crate::gpu::schedule::flow::Flow;
use crate::gpu::schedule::tile::{Tile, pack_cells};
use std::collections::{BTreeMap, BTreeSet};
use stencil_ir::number::{Op, Type};

/// The local memory that rows pass through, for each type.
///
/// Each round of a turn has places of its own, so the next round's barrier protects them until they
/// are written again. A turn with one barrier alternates between two sets.
#[derive(Default)]
pub(super) struct Rims(BTreeMap<Type, Memory>);

/// Where each pack of a round lies for warp 0, by the site of its first cell.
pub(super) type Places = BTreeMap<Site, Address>;

/// The first site of the access that `site` is part of, and the cells in that.
fn pack_of(flow: &Flow, tile: Tile, site: Site) -> (Site, usize) {
    let cells = pack_cells(flow.steps[site.step].ty, tile.cells as u32);
    (Site { x: site.x - site.x % cells as i32, ..site }, cells)
}

/// C has no vectors of `bool`.
fn stored_type(flow: &Flow, site: Site) -> Type {
    flow.steps[site.step].ty.max(Type::U8)
}

/// The packs that are handed over before each round, with their offsets; and the cells that takes.
fn layout(flow: &Flow, tile: Tile, turn: &Turn) -> (Vec<BTreeMap<Site, i32>>, BTreeMap<Type, i32>) {
    let mut sizes: BTreeMap<Type, i32> = BTreeMap::new();
    let mut rounds = Vec::new();
    for sites in &turn.rounds {
        let packs: BTreeSet<(Site, usize)> = (sites.iter())
            .filter_map(|(_, source)| match source {
                Source::Warp(from, _) => Some(pack_of(flow, tile, *from)),
                _ => None,
            })
            .collect();
        let place = |(site, cells): (Site, usize)| {
            let size = sizes.entry(stored_type(flow, site)).or_default();
            (site, std::mem::replace(size, *size + cells as i32 * LANES as i32 * tile.warps))
        };
        rounds.push(packs.into_iter().map(place).collect());
    }
    (rounds, sizes)
}

fn alternates(turn: &Turn) -> bool {
    turn.rounds.len() == 2
}

impl Rims {
    pub fn new(code: &mut Builder, flow: &Flow, tile: Tile, turns: [&Turn; 2]) -> Rims {
        let lengths = Rims::lengths(flow, tile, turns).into_iter();
        Rims(lengths.map(|(ty, length)| (ty, code.local(ty, length as usize))).collect())
    }

    /// The cells of each type that either turn takes.
    pub fn lengths(flow: &Flow, tile: Tile, turns: [&Turn; 2]) -> BTreeMap<Type, i32> {
        let mut lengths: BTreeMap<Type, i32> = BTreeMap::new();
        for turn in turns {
            for (ty, size) in layout(flow, tile, turn).1 {
                let length = lengths.entry(ty).or_default();
                *length = (*length).max(if alternates(turn) { 2 * size } else { size });
            }
        }
        lengths
    }
}

impl Streamer<'_> {
    /// Separates two loops, whose turns may place their rows differently.
    pub(super) fn settle_rims(&mut self, turn: &Turn) {
        if turn.shares_loads || !self.rims.0.is_empty() {
            self.context.code.push(Statement::Barrier(Scope::Group));
        }
    }

    /// Stores what the neighbours need in `round`, and waits for theirs.
    pub(super) fn publish(&mut self, turn: &Turn, round: usize, visit: &Visit) -> Places {
        let (rounds, sizes) = layout(self.flow, self.tile, turn);
        let mut places = Places::new();
        for (&first, &offset) in &rounds[round] {
            let (ty, cells) = (stored_type(self.flow, first), pack_of(self.flow, self.tile, first).1 as i32);
            let code = &mut self.context.code;
            let side = if alternates(turn) { code.compare(Op::And, visit.z, 1) } else { 0.into() };
            let lane = code.index(Op::Mul, self.lane, cells);
            let place = Address { memory: self.rims.0[&ty], index: code.mul_add(side, sizes[&ty], lane), offset };
            let value = |x: i32| visit.values.get(&Site { x: first.x + x, ..first }).copied();
            let values: Vec<Operand> =
                (0..cells).map(|x| code.cast(ty, value(x).unwrap_or(Operand::Constant(ty.of(0))))).collect();
            let index = code.mul_add(self.warp, cells * LANES as i32, place.index);
            code.store(Address { index, ..place }, &values);
            places.insert(first, place);
        }
        if round > 0 {
            self.context.code.push(Statement::Barrier(Scope::Group));
        }
        places
    }

    /// The warp that is `warps` further on. The outermost warps get what they get: those cells are rim.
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
    pub(super) fn receive(&mut self, places: &Places, from: Site, warps: i32) -> Operand {
        let (first, cells) = pack_of(self.flow, self.tile, from);
        let (warp, code) = (self.neighbour(warps), &mut self.context.code);
        let index = code.mul_add(warp, cells as i32 * LANES as i32, places[&first].index);
        let value = code.load(Address { index, ..places[&first] }, cells, true.into())[(from.x - first.x) as usize];
        if self.flow.steps[from.step].ty == Type::Bool { code.compare(Op::Ne, value, 0) } else { value }
    }
}
