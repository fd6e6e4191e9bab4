//! Cuts a rank's share into the interior, which needs nothing from other ranks, and the bands around it.
//!
//! The interior is computed in the grids' own buffers while the halos travel, which spoils the cells near each cut.
//! Those are computed apart, in small buffers that hold a band with all that it needs, and are then copied in.

use super::division::Track;
use super::needs::Needs;
use super::task::{Item, Target, Task};
use super::window::{Window, overlap};
use std::collections::BTreeSet;
use std::ops::Range;
use stencil_compiler::transform::partition::{FAR, Setting};
use stencil_ir::{Boxes, Cells, Value};

/// The depths that are tried in turn, if the user gives none.
const DEPTHS: [u64; 6] = [2, 4, 8, 12, 16, 24];
/// Bands may grow to this fraction of a share, or of a small share to half, since messages then cost more than cells.
const SHARE_FOR_BANDS: u64 = 10;
const CELLS_OF_SMALL_BANDS: u64 = 1 << 14;

/// A box of the rank's share, for which the engine runs once in each time tile.
pub(super) struct Subdomain {
    pub target: Target,
    pub needs: Needs,
    /// For each track.
    windows: Vec<Window>,
}

impl Subdomain {
    /// For each axis of `grid`, the cells that the subdomain's buffer holds.
    pub fn windows(&self, task: &Task<'_>, grid: usize) -> Vec<Window> {
        let window =
            |&track: &usize| if task.phase.roles[grid].is_merged() { Window::WHOLE } else { self.windows[track] };
        task.form.tracks().of_grid[grid].iter().map(window).collect()
    }

    pub fn shape(&self, task: &Task<'_>, grid: usize) -> Vec<usize> {
        let axes = self.windows(task, grid).into_iter().zip(task.summary.shape(grid));
        axes.map(|(window, &whole)| window.extent(whole)).collect()
    }

    /// For a call from the step `first` on, in time tiles of this `depth`.
    pub fn setting(&self, task: &Task<'_>, (first, depth): (i64, Option<u64>), setting: Setting) -> Value {
        let bound = |range: &Range<i64>, end: usize| [range.start, range.end][end];
        let counted = |stage, axis| self.target.get(&Item::Counted(stage)).map_or(0..0, |cells| cells.range(axis));
        let clip = |stage, axis| self.needs.stages.get(&stage).map(|cells| cells.range(axis));
        let window = |stage: usize, axis: usize| self.windows[task.form.tracks().of_stage[stage][axis]];
        let is_counted = |stage| task.phase.counted.contains_key(&stage);
        let samples = |stage| is_counted(stage) && task.summary.division.sampled(task.form, stage).is_some();
        let reduces = |stage| is_counted(stage) && !samples(stage);
        Value::I64(match setting {
            Setting::Origin { track, stretch } => self.windows[track].origins[stretch],
            Setting::Seam { track } => self.windows[track].seam,
            Setting::Length { track } => self.windows[track].length,
            Setting::Extent { grid, axis } => task.summary.shape(grid.0)[axis] as i64,
            Setting::Entry { stage, reduction } => {
                let ledger = task.ledger(task.form.graph.stages[stage].reductions()[reduction].version.grid.0);
                ledger.and_then(|ledger| ledger.first_word(stage, reduction)).unwrap_or(0) as i64
            }
            Setting::Page { grid } => task.ledger(grid.0).map_or(0, |ledger| ledger.page) as i64,
            Setting::FirstStep => first,
            Setting::Period => task.period(depth).unwrap_or(1) as i64,
            Setting::Clip { stage, axis, end } => clip(stage, axis).map_or(0, |clip| bound(&clip, end)),
            Setting::Counted { stage, axis, end } if reduces(stage) => {
                window(stage, axis).local(bound(&counted(stage, axis), end))
            }
            Setting::CountedOrigin { stage, axis } if reduces(stage) => {
                let first = clip(stage, axis).map_or(0, |clip| overlap(&counted(stage, axis), &clip).start);
                first - window(stage, axis).local(first)
            }
            Setting::Sampled { stage, axis, end } if samples(stage) => {
                // The first and the last rank also take the points that lie beyond every index.
                let bound = bound(&counted(stage, axis), end);
                return Value::F64(if bound.abs() == FAR { bound as f64 * f64::INFINITY } else { bound as f64 });
            }
            Setting::Counted { end, .. } => [-FAR, FAR][end],
            Setting::Sampled { end, .. } => return Value::F64([f64::NEG_INFINITY, f64::INFINITY][end]),
            Setting::CountedOrigin { .. } => 0,
        })
    }
}

impl Task<'_> {
    /// The subdomain on the rank's own buffers, which may have nothing to produce, and then those on bands.
    pub fn subdomains(&self, depth: u64) -> Vec<Subdomain> {
        let is_spread = |item: &Item| self.summary.division.parts(self.tracks_of(*item)) == self.ranks;
        // The cells of the others are on several ranks, such as those of a profile or of an edge. They are few.
        let (spread, repeated): (Vec<Item>, Vec<Item>) = self.items().into_iter().partition(is_spread);
        let share = |items: &[Item]| self.target(items.iter().copied(), |track| self.part(track));
        let (mut interior, mut bands) =
            self.peel(&spread, depth).unwrap_or_else(|| (Target::new(), vec![share(&spread)]));
        let mut with_repeated = interior.clone();
        with_repeated.extend(share(&repeated));
        match self.stays_inside(&with_repeated, depth, |_| true) {
            true => interior = with_repeated,
            false => bands.push(share(&repeated)),
        }
        let bands = bands.into_iter().filter(|target| !target.is_empty());
        let bands = bands.map(|target| self.band_subdomain(target, depth));
        [self.main_subdomain(interior, depth)].into_iter().chain(bands).collect()
    }

    /// The most steps for which this rank would take halos at once; `None` if it needs none.
    pub fn best_depth(&self, wanted: Option<u64>) -> Option<u64> {
        let (graph, relocatable) = (&self.form.graph, &self.form.relocatable);
        let cells = |subdomain: &Subdomain| {
            let split = (0..graph.grids.len())
                .filter(|&grid| self.summary.division.splits_any(&self.form.tracks().of_grid[grid]));
            split.map(|grid| subdomain.shape(self, grid).iter().product::<usize>() as u64).max().unwrap_or(0)
        };
        let subdomains = self.subdomains(1);
        let share = cells(&subdomains[0]);
        if subdomains.len() == 1 {
            return None;
        }
        // Such a stage would count the terms of the halo too.
        let counts_all = |&stage: &usize| {
            !graph.stages[stage].updates().is_empty()
                && !relocatable.is_masked(stage)
                && self.summary.division.sampled(self.form, stage).is_none()
        };
        if self.summary.phases.len() > 1 || self.phase.counted.keys().any(counts_all) {
            return Some(1);
        }
        let budget = (share / SHARE_FOR_BANDS).max(CELLS_OF_SMALL_BANDS.min(share / 2));
        let is_thin = |&depth: &u64| self.subdomains(depth)[1..].iter().map(cells).sum::<u64>() <= budget;
        let most = self.pages().unwrap_or(self.summary.steps);
        let tried = DEPTHS.into_iter().filter(|&depth| depth < 2 * self.summary.steps);
        Some(wanted.unwrap_or_else(|| tried.take_while(is_thin).last().unwrap_or(1)).min(most))
    }

    /// Whether `target` needs only this rank's part of each of the `chosen` tracks.
    fn stays_inside(&self, target: &Target, depth: u64, chosen: impl Fn(usize) -> bool) -> bool {
        let spans = self.needs(target, depth).spans;
        spans.iter().enumerate().all(|(track, spans)| !chosen(track) || are_inside(spans, self.part(track)))
    }

    /// This rank's part of a track, less a margin of cells at each end.
    fn inner(&self, track: usize, [low, high]: [i64; 2]) -> Range<i64> {
        let (part, held) = (self.part(track), self.held(track));
        let middle = held.start.midpoint(held.end);
        let start = if low == 0 { part.start } else { middle.min(held.start + low) };
        start..if high == 0 { part.end } else { middle.max(held.end - high) }
    }

    /// This rank's part of the longest grid along a track.
    fn held(&self, track: usize) -> Range<i64> {
        let of_grids = self.form.tracks().of_grid.iter().enumerate();
        let axes = of_grids.flat_map(|(grid, axes)| axes.iter().zip(self.summary.shape(grid)));
        let longest = axes.filter(|&(&own, _)| own == track).map(|(_, &length)| length as i64).max().unwrap_or(0);
        let Range { start, end } = self.part(track);
        start.clamp(0, longest)..end.clamp(0, longest)
    }

    /// The interior of `items` and their bands, unless there is no interior.
    fn peel(&self, items: &[Item], depth: u64) -> Option<(Target, Vec<Target>)> {
        let tracks = || items.iter().flat_map(|&item| self.tracks_of(item)).copied();
        let axes: BTreeSet<usize> = tracks().filter_map(|track| self.split_axis(track)).collect();
        let mut margins = [[0; 2]; stencil_ir::MAX_RANK];
        for &axis in &axes {
            let is_along = |track: usize| self.split_axis(track) == Some(axis);
            let held = tracks().filter(|&track| is_along(track)).map(|track| self.held(track));
            let widest = held.map(|held| held.end - held.start).max()? + 1;
            margins[axis] = [0, 1].map(|side| {
                least(widest, |margin| {
                    let half = if side == 0 { [margin, widest] } else { [widest, margin] };
                    let range = |track| if is_along(track) { self.inner(track, half) } else { self.part(track) };
                    self.stays_inside(&self.target(items.iter().copied(), range), depth, is_along)
                })
            });
        }
        let inner =
            |track: usize| self.split_axis(track).map_or(self.part(track), |axis| self.inner(track, margins[axis]));
        let interior = self.target(items.iter().copied(), inner);
        if interior.is_empty() || !self.stays_inside(&interior, depth, |_| true) {
            return None;
        }
        let band = |axis: usize, side: usize| {
            let is_cut = |item: &Item| self.tracks_of(*item).iter().any(|&track| self.split_axis(track) == Some(axis));
            self.target(items.iter().copied().filter(is_cut), |track| match self.split_axis(track) {
                Some(own) if own < axis => inner(track),
                Some(own) if own == axis && side == 0 => self.part(track).start..inner(track).start,
                Some(own) if own == axis => inner(track).end..self.part(track).end,
                _ => self.part(track),
            })
        };
        Some((interior, axes.iter().flat_map(|&axis| [band(axis, 0), band(axis, 1)]).collect()))
    }

    fn main_subdomain(&self, target: Target, depth: u64) -> Subdomain {
        let needs = self.needs(&target, depth);
        let mut windows: Vec<Window> = (0..needs.spans.len()).map(|track| Window::of(&self.part(track))).collect();
        for (home, axes) in self.summary.homes.iter().zip(&self.form.tracks().of_grid) {
            let cuts = home.partition.0.iter().zip(axes);
            for (cut, &track) in cuts.filter(|&(_, &track)| self.summary.division.0[track] == Track::Fetched) {
                let (own, spans) = (cut.of_rank(self.rank), &needs.spans[track]);
                windows[track] =
                    if are_inside(spans, own.clone()) { Window::of(&own) } else { Window::around(spans, 0) };
            }
        }
        Subdomain { target, needs, windows }
    }

    fn band_subdomain(&self, target: Target, depth: u64) -> Subdomain {
        let needs = self.needs(&target, depth);
        // An index that is taken across the seam would be that of another cell.
        let window = |(track, spans): (&Track, &Boxes)| match track {
            Track::Whole => Window::WHOLE,
            _ => Window::around(spans, if spans.iter().count() > 1 { self.form.index_reach } else { 0 }),
        };
        Subdomain { windows: self.summary.division.0.iter().zip(&needs.spans).map(window).collect(), target, needs }
    }
}

fn are_inside(spans: &Boxes, range: Range<i64>) -> bool {
    spans.iter().all(|cells| Cells::from(range.clone()).contains(&cells))
}

/// The least number that `suffices`, or else `most`. Small ones are found first.
fn least(most: i64, suffices: impl Fn(i64) -> bool) -> i64 {
    let (mut too_small, mut enough) = (-1, 0);
    while enough < most && !suffices(enough) {
        (too_small, enough) = (enough, most.min(2 * enough + 1));
    }
    while enough - too_small > 1 {
        let middle = too_small.midpoint(enough);
        *if suffices(middle) { &mut enough } else { &mut too_small } = middle;
    }
    enough
}
