//! What a thread computes on one iteration, where each value comes from, and in which order.

use crate::gpu::schedule::{Pipeline, Tile, Work, pack_cells};
use indexmap::IndexSet;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};

/// A step as it was `lag` iterations ago, at a cell relative to the thread's first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Site {
    pub step: usize,
    pub lag: i32,
    pub y: i32,
    pub x: i32,
}

/// As one word: a search hashes millions.
impl Hash for Site {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u32(
            [self.lag, self.y, self.x]
                .iter()
                .fold(self.step as u32, |all, &own| all.wrapping_mul(61).wrapping_add_signed(own)),
        );
    }
}

impl Site {
    /// What is in this site's register on the next iteration.
    pub fn successor(self) -> Site {
        Site { lag: self.lag - 1, ..self }
    }

    /// The same cell as a site of the [neighbour](super::Streamer::neighbour) that has it, and how far away that is.
    pub fn owner(self, tile: Tile) -> (Site, i32) {
        match tile.is_abreast {
            true => (Site { x: self.x.rem_euclid(tile.cells), ..self }, self.x.div_euclid(tile.cells)),
            false => (Site { y: self.y.rem_euclid(tile.rows), ..self }, self.y.div_euclid(tile.rows)),
        }
    }

    /// Whether it is a cell of a row that arrives from memory on this iteration.
    fn is_fresh_load(self, pipeline: &Pipeline) -> bool {
        self.lag == 0 && pipeline.steps[self.step].is_load()
    }
}

/// Where a thread gets a value.
#[derive(Clone, Debug)]
pub(super) enum Source {
    /// It computes or loads it, from these operands.
    Computed(Vec<Site>),
    /// A register that an earlier iteration left.
    Held,
    /// A site of the lane this much further on.
    Lane(Site, i32),
    /// A site of the [neighbour](super::Streamer::neighbour) this much further on, through shared memory.
    Neighbour(Site, i32),
    /// The same from a ring, in which an earlier iteration left it. That may be the thread's own.
    Ring(Site, i32),
}

/// The sites of an iteration, in phases that barriers separate. Operands come first.
pub(super) struct Iteration {
    pub phases: Vec<Vec<(Site, Source)>>,
    /// Whether threads load other warps' rows of a grid from where those arrive. A barrier comes first then.
    pub shares_loads: bool,
    /// Whether they take from each other's rings, which needs the same barrier.
    shares_rings: bool,
}

impl Iteration {
    /// The iteration of a tile near a border, if `masked`; otherwise of one in the interior.
    pub fn new(pipeline: &Pipeline, tile: Tile, masked: bool) -> Iteration {
        let apart = Iteration::with(pipeline, tile, masked, false);
        let has_arrived =
            |(_, source): &(Site, Source)| matches!(source, Source::Neighbour(from, _) if from.is_fresh_load(pipeline));
        // Sharing spares a copy in shared memory, but is not worth one more barrier.
        let shared =
            apart.phases.iter().flatten().any(has_arrived).then(|| Iteration::with(pipeline, tile, masked, true));
        shared.filter(|shared| shared.barriers() <= apart.barriers()).unwrap_or(apart)
    }

    pub fn starts_with_barrier(&self) -> bool {
        self.shares_loads || self.shares_rings
    }

    pub fn barriers(&self) -> usize {
        self.phases.len() - 1 + usize::from(self.starts_with_barrier())
    }

    fn with(pipeline: &Pipeline, tile: Tile, masked: bool, shares_loads: bool) -> Iteration {
        let cheap = [tile.homes.shuffle, tile.homes.shared].map(|limit| pipeline.cheap_steps(limit));
        let long_waits = pipeline.long_waits(tile.homes);
        // Sites are numbered as they are found.
        let mut sites: IndexSet<Site> = pipeline.ends().flat_map(|step| own_sites(tile, step)).collect();
        let (mut ends, mut sources) = (Vec::from_iter(0..sites.len()), Vec::new());
        let (mut operands, mut first_operands) = (Vec::new(), vec![0]);
        while let Some(&site) = sites.get_index(sources.len()) {
            let [shuffle, shared] = cheap.each_ref().map(|cheap| cheap[site.step]);
            let is_at_hand = shared || (shares_loads && site.is_fresh_load(pipeline));
            let source = match source(pipeline, tile, site, masked, [shuffle, is_at_hand]) {
                Source::Held if long_waits[site.step].contains_key(&site.lag) => Source::Ring(site, 0),
                other => other,
            };
            operands.extend(source.operands().iter().map(|&operand| sites.insert_full(operand).0));
            first_operands.push(operands.len());
            match source {
                Source::Held => ends.push(sites.insert_full(site.successor()).0),
                Source::Ring(from, _) => ends.push(sites.insert_full(Site { lag: 0, ..from }).0),
                _ => {}
            }
            sources.push(source);
        }
        let operands = |number: usize| &operands[first_operands[number]..first_operands[number + 1]];
        let waits = Vec::from_iter(sources.iter().map(|source| usize::from(matches!(source, Source::Neighbour(..)))));
        let shares_rings = sources.iter().any(|source| matches!(source, Source::Ring(_, distance) if *distance != 0));
        let key = |at: usize| (sites[at].step, matches!(sources[at], Source::Lane(..)), waits[at], sites[at], at);
        let mut order = Vec::from_iter((0..sites.len()).map(key));
        order.sort_unstable();

        // What the iteration leaves behind comes as early as the barriers allow, and all else as late as
        // its users do, so that few values wait across a barrier.
        let (mut earliest, mut phase) = (vec![0; sites.len()], vec![usize::MAX; sites.len()]);
        for &(.., at) in &order {
            earliest[at] = operands(at).iter().map(|&operand| earliest[operand] + waits[at]).max().unwrap_or(0);
        }
        ends.into_iter().for_each(|end| phase[end] = earliest[end]);
        let mut phases = vec![Vec::new(); earliest.iter().max().map_or(0, |last| last + 1)];
        for (.., site, at) in order.into_iter().rev() {
            let own = if waits[at] == 1 { earliest[at] } else { phase[at] };
            operands(at).iter().for_each(|&operand| phase[operand] = phase[operand].min(own - waits[at]));
            phases[own].push((site, std::mem::replace(&mut sources[at], Source::Held)));
        }
        phases.iter_mut().for_each(|sites| sites.reverse());
        Iteration { phases, shares_loads, shares_rings }
    }

    /// The sites that it takes from rings, each with the neighbour that has it.
    pub fn ring_reads(&self) -> impl Iterator<Item = (Site, i32)> {
        self.phases.iter().flatten().filter_map(|(_, source)| match *source {
            Source::Ring(from, distance) => Some((from, distance)),
            _ => None,
        })
    }

    /// The sites that wait in registers between iterations.
    pub fn held(&self) -> impl Iterator<Item = Site> {
        self.phases.iter().flatten().filter(|(_, source)| matches!(source, Source::Held)).map(|(site, _)| *site)
    }
}

impl Source {
    fn operands(&self) -> &[Site] {
        match self {
            Source::Computed(operands) => operands,
            Source::Held | Source::Ring(..) => &[],
            Source::Lane(site, _) | Source::Neighbour(site, _) => std::slice::from_ref(site),
        }
    }
}

/// A thread's own cells of `step`, row by row.
pub(super) fn own_sites(tile: Tile, step: usize) -> impl Iterator<Item = Site> {
    (0..tile.rows).flat_map(move |y| (0..tile.cells).map(move |x| Site { step, lag: 0, y, x }))
}

/// For each step, the cells in one access to shared memory, so that these `reads` of neighbours' sites waste none.
pub(super) fn packs(pipeline: &Pipeline, tile: Tile, reads: impl Iterator<Item = (Site, i32)>) -> BTreeMap<usize, i32> {
    let (reads, mut packs) = (BTreeSet::from_iter(reads), BTreeMap::new());
    for &(site, distance) in &reads {
        let widest = pack_cells(pipeline.steps[site.step].ty, tile.cells as u32) as i32;
        let cells = packs.entry(site.step).or_insert(widest);
        while !(0..*cells).all(|other| reads.contains(&(Site { x: site.x ^ other, ..site }, distance))) {
            *cells /= 2;
        }
    }
    packs
}

/// `is_cheap` says whether the site is cheaper to compute or load again than to shuffle, and than to
/// take from another warp.
fn source(pipeline: &Pipeline, tile: Tile, site: Site, masked: bool, is_cheap: [bool; 2]) -> Source {
    let step = &pipeline.steps[site.step];
    let misses_column = matches!(step.work, Work::Column(index) if !(masked && tile.may_hold(site.x, index)));
    // The operands of an earlier row are gone.
    let spares_shuffle = (is_cheap[0] || misses_column) && site.lag == 0;
    // The two paths take over each other's rings, so they must hand on the same steps.
    let spares_shared = (is_cheap[1] || misses_column && !tile.shares_rings) && site.lag == 0;
    let (from, distance) = site.owner(tile);
    let lanes = from.x.div_euclid(tile.cells);
    if step.is_direct() {
        Source::Computed(Vec::new())
    } else if lanes != 0 && !spares_shuffle {
        Source::Lane(Site { x: site.x.rem_euclid(tile.cells), ..site }, lanes)
    } else if distance != 0 && !spares_shared && lanes == 0 {
        if tile.shares_rings && site.lag > 0 { Source::Ring(from, distance) } else { Source::Neighbour(from, distance) }
    } else if site.lag > 0 {
        Source::Held
    } else {
        let operands = if masked && !misses_column { &step.operands } else { step.interior_operands() };
        let sites = operands.iter().map(|&operand| Site {
            step: operand.step,
            lag: pipeline.lag(step, operand),
            y: site.y + operand.shift.y,
            x: site.x + operand.shift.x,
        });
        Source::Computed(sites.collect())
    }
}
