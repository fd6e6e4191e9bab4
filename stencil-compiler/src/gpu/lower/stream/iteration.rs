//! What a thread computes on one iteration, where each value comes from, and in which order.

use crate::gpu::schedule::{Pipeline, Tile, Work};
use indexmap::IndexSet;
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
    /// A site of the warp this much further on.
    Warp(Site, i32),
}

/// The sites of an iteration, in phases that barriers separate. Operands come first.
pub(super) struct Iteration {
    pub phases: Vec<Vec<(Site, Source)>>,
    /// Whether threads load other warps' rows of a grid from where those arrive. A barrier comes first then.
    pub shares_loads: bool,
}

impl Iteration {
    /// The iteration of a tile near a border, if `masked`; otherwise of one in the interior.
    pub fn new(pipeline: &Pipeline, tile: Tile, masked: bool) -> Iteration {
        let apart = Iteration::with(pipeline, tile, masked, false);
        let has_arrived =
            |(_, source): &(Site, Source)| matches!(source, Source::Warp(from, _) if from.is_fresh_load(pipeline));
        // Sharing spares a copy in shared memory, but is not worth one more barrier.
        let shared =
            apart.phases.iter().flatten().any(has_arrived).then(|| Iteration::with(pipeline, tile, masked, true));
        shared.filter(|shared| shared.barriers() <= apart.barriers()).unwrap_or(apart)
    }

    pub fn barriers(&self) -> usize {
        self.phases.len() - 1 + usize::from(self.shares_loads)
    }

    fn with(pipeline: &Pipeline, tile: Tile, masked: bool, shares_loads: bool) -> Iteration {
        let cheap = [tile.homes.shuffle, tile.homes.shared].map(|limit| pipeline.cheap_steps(limit));
        // Sites are numbered as they are found.
        let mut sites: IndexSet<Site> = pipeline.ends().flat_map(|step| own_sites(tile, step)).collect();
        let (mut ends, mut sources) = (Vec::from_iter(0..sites.len()), Vec::new());
        let (mut operands, mut first_operands) = (Vec::new(), vec![0]);
        while let Some(&site) = sites.get_index(sources.len()) {
            let [shuffle, shared] = cheap.each_ref().map(|cheap| cheap[site.step]);
            let is_at_hand = shared || (shares_loads && site.is_fresh_load(pipeline));
            let source = source(pipeline, tile, site, masked, [shuffle, is_at_hand]);
            operands.extend(source.operands().iter().map(|&operand| sites.insert_full(operand).0));
            first_operands.push(operands.len());
            ends.extend(matches!(source, Source::Held).then(|| sites.insert_full(site.successor()).0));
            sources.push(source);
        }
        let operands = |number: usize| &operands[first_operands[number]..first_operands[number + 1]];
        let waits = Vec::from_iter(sources.iter().map(|source| usize::from(matches!(source, Source::Warp(..)))));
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
        Iteration { phases, shares_loads }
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
            Source::Held => &[],
            Source::Lane(site, _) | Source::Warp(site, _) => std::slice::from_ref(site),
        }
    }
}

/// A thread's own cells of `step`, row by row.
pub(super) fn own_sites(tile: Tile, step: usize) -> impl Iterator<Item = Site> {
    (0..tile.rows).flat_map(move |y| (0..tile.cells).map(move |x| Site { step, lag: 0, y, x }))
}

/// `is_cheap` says whether the site is cheaper to compute or load again than to shuffle, and than to
/// take from another warp.
fn source(pipeline: &Pipeline, tile: Tile, site: Site, masked: bool, is_cheap: [bool; 2]) -> Source {
    let step = &pipeline.steps[site.step];
    let misses_column = matches!(step.work, Work::Column(index) if !(masked && tile.may_hold(site.x, index)));
    // The operands of an earlier row are gone.
    let [spares_shuffle, spares_shared] = is_cheap.map(|is_cheap| (is_cheap || misses_column) && site.lag == 0);
    let (lanes, warps) = (site.x.div_euclid(tile.cells), site.y.div_euclid(tile.rows));
    if step.is_direct() {
        Source::Computed(Vec::new())
    } else if lanes != 0 && !spares_shuffle {
        Source::Lane(Site { x: site.x.rem_euclid(tile.cells), ..site }, lanes)
    } else if warps != 0 && !spares_shared && lanes == 0 {
        Source::Warp(Site { y: site.y.rem_euclid(tile.rows), ..site }, warps)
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
