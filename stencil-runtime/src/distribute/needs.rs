//! Walks back from the cells that a subdomain is to produce, to all that they are computed from.
//!
//! In `u = u[i - 1] + u[i + 1]`, cells 10..20 need cells 9..21 of the step before, and 7..23 in a time tile of three
//! steps. If `u` is periodic and has 100 cells, then 0..5 need 0..6 and 99..100.

use super::summary::{Reached, Reads, Visit};
use super::task::{Item, Target, Task};
use super::window::{ALL, hull, nearer, overlap};
use std::collections::BTreeMap;
use std::ops::Range;
use stencil_ir::{Boxes, Cells, GridId, Version, under_rules};

/// Both ends of an axis, a share and one more. Beyond that, a set takes in the cells of its smallest gap.
const MOST_STRETCHES: usize = 4;

/// The cells of a version that must be right: those with each index in its set, and not in the hole.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Need {
    axes: Vec<Boxes>,
    hole: Option<Cells>,
}

impl Need {
    fn of(cells: &Cells) -> Need {
        Need { axes: cells.ranges().map(Boxes::of).collect(), hole: None }
    }

    pub fn boxes(&self) -> Vec<Cells> {
        let hole = self.hole.unwrap_or(Cells::EMPTY);
        Boxes::product(&self.axes).iter().flat_map(|cells| cells.without(&hole)).collect()
    }
}

fn add<K: Ord>(needs: &mut BTreeMap<K, Need>, key: K, need: Need) {
    if !need.axes.iter().any(Boxes::is_empty) {
        let known = needs.entry(key).or_insert_with(|| need.clone());
        for (known, more) in known.axes.iter_mut().zip(need.axes) {
            known.extend(more);
            known.close_gaps(MOST_STRETCHES);
        }
        known.hole = known.hole.zip(need.hole).map(|(a, b)| a.intersection(&b));
    }
}

/// What a target takes, in a time tile of any number of steps up to some depth.
#[derive(Clone, Debug)]
pub(super) struct Needs {
    /// Of the grids, when the time tile begins.
    pub grids: BTreeMap<usize, Need>,
    /// Holds the cells at which each stage must be computed.
    pub stages: BTreeMap<usize, Cells>,
    /// What the window of each track must hold. That includes the way from a cell to what it reads.
    pub spans: Vec<Boxes>,
}

impl Task<'_> {
    pub fn needs(&self, target: &Target, depth: u64) -> Needs {
        let graph = &self.form.graph;
        let spans = vec![Boxes::default(); self.form.tracks().count()];
        let mut needs = Needs { grids: BTreeMap::new(), stages: BTreeMap::new(), spans };
        let mut after_step = BTreeMap::new();
        for (&item, cells) in target {
            if let Item::Result(grid) = item {
                let ranges = self.tracks_of(item).iter().zip(cells.ranges());
                ranges.for_each(|(&track, range)| needs.spans[track].extend([range]));
                after_step.insert(grid, Need::of(cells));
            }
        }
        for _ in 0..depth {
            let mut versions = after_step.iter().map(|(&grid, need)| (graph.results[grid], need.clone())).collect();
            (0..graph.stages.len()).rev().for_each(|stage| self.go_back(stage, target, &mut versions, &mut needs));
            let before: BTreeMap<_, _> = versions.into_iter().map(|(version, need)| (version.grid.0, need)).collect();
            before.iter().for_each(|(&grid, need)| add(&mut needs.grids, grid, need.clone()));
            if before == after_step {
                break;
            }
            after_step = before;
        }
        needs
    }

    /// Turns what is needed after a stage into what is needed before it.
    fn go_back(&self, position: usize, target: &Target, versions: &mut BTreeMap<Version, Need>, needs: &mut Needs) {
        let (stage, tracks) = (&self.form.graph.stages[position], self.form.tracks());
        let visit = self.summary.stages[position].as_ref().filter(|_| self.phase.stages.contains(&position));
        let own = &tracks.of_stage[position];
        let (mut cells, mut near) = (vec![Boxes::default(); own.len()], Vec::new());
        let mut compute = |along: &[usize], wanted: &[Boxes]| {
            let Some(Visit { region, .. }) = visit else { return };
            let of_axis = |(track, range): (&usize, Range<i64>)| {
                let is_split = self.summary.division.cut(*track).is_some();
                let axis = along.iter().position(|other| other == track).filter(|_| is_split);
                axis.map_or_else(|| Boxes::of(range.clone()), |axis| wanted[axis].within(&range.clone().into()))
            };
            let more: Vec<Boxes> = own.iter().zip(region.ranges()).map(of_axis).collect();
            if !more.iter().any(Boxes::is_empty) {
                cells.iter_mut().zip(&more).for_each(|(known, more)| known.extend(more.iter()));
                near = wanted.to_vec();
            }
        };
        // One reduction of a stage may replace what an earlier one makes.
        for (version, previous) in stage.changes().collect::<Vec<_>>().into_iter().rev() {
            let Some(mut need) = versions.remove(&version) else { continue };
            compute(&tracks.of_grid[version.grid.0], &need.axes);
            if stage.updates().iter().any(|update| update.version == version) {
                let holes = need.hole.take().into_iter().chain(visit.and_then(|visit| visit.overwritten));
                need.hole = holes.max_by_key(Cells::count);
            }
            add(versions, previous, need);
        }
        if let Some(counted) = target.get(&Item::Counted(position)) {
            compute(self.tracks_of(Item::Counted(position)), &Need::of(counted).axes);
        }
        let Some(visit) = visit.filter(|_| !cells[0].is_empty()) else { return };

        if let Some((scatter, spread)) = stage.scatter().zip(visit.spread.as_ref()) {
            self.add_folded_points(scatter.version.grid, spread, &mut near);
        }
        let clip = Cells::from_iter(cells.iter().map(|spans| spans.hull().range(0)));
        needs.stages.entry(position).and_modify(|known| *known = known.hull(&clip)).or_insert(clip);
        for (&track, spans) in own.iter().zip(&cells) {
            needs.spans[track].extend(spans.along(0).map(|range| range.start.max(0)..range.end.max(1)));
        }
        for access in visit.accesses.iter().filter(|access| !self.phase.roles[access.grid.0].is_merged()) {
            let axes = (0..access.axes.len()).map(|axis| self.read(access, axis, (&cells, &near), &mut needs.spans));
            add(versions, access.version, Need { axes: axes.collect(), hole: None });
        }
    }

    /// Adds to the `wanted` cells of `grid` those of `spread` outside it that its rules may fold onto them.
    fn add_folded_points(&self, GridId(grid): GridId, spread: &Cells, wanted: &mut [Boxes]) {
        for (axis, (range, wanted)) in spread.ranges().zip(wanted).enumerate() {
            let (extent, rules) = (self.summary.shape(grid)[axis] as i64, self.form.graph.grids[grid].rules[axis]);
            for outside in [range.start..0, extent..range.end].into_iter().filter(|outside| !outside.is_empty()) {
                if under_rules(outside.clone(), extent, rules).iter().any(|images| !wanted.within(&images).is_empty()) {
                    wanted.extend([outside]);
                }
            }
        }
    }

    /// The indices along `axis` that an access takes from these `cells` of its stage, or `near` these points.
    fn read(&self, access: &Reads, axis: usize, (cells, near): (&[Boxes], &[Boxes]), spans: &mut [Boxes]) -> Boxes {
        let GridId(grid) = access.grid;
        let (extent, spans) =
            (self.summary.shape(grid)[axis] as i64, &mut spans[self.form.tracks().of_grid[grid][axis]]);
        let moved = |range: Range<i64>, [low, high]: [i64; 2]| overlap(&(range.start + low..range.end + high), &ALL);
        let ranges: Vec<Range<i64>> = match &access.axes[axis] {
            Reached::Anywhere => std::iter::once(0..extent).collect(),
            Reached::Fixed(range) => vec![range.clone()],
            Reached::Near(ends, all) => near[axis].along(0).map(|range| overlap(&moved(range, *ends), all)).collect(),
            Reached::Shifted(own, ends) => {
                let ways = cells[*own].along(0).map(|range| hull(&range, &moved(range.clone(), *ends)));
                spans.extend(ways.map(|way| way.start.max(0)..way.end));
                cells[*own].along(0).map(|range| moved(range, *ends)).collect()
            }
            Reached::Affine(affine, settings) => {
                let regions = Boxes::product(cells);
                let over = |values: &BTreeMap<_, i64>, region| affine.range(|node| values[&node], &region);
                let ranges = settings.iter().flat_map(|values| regions.iter().map(|region| over(values, region)));
                ranges.map(|range| range.map_or(ALL, nearer)).collect()
            }
        };
        let mut read = Boxes::default();
        for range in ranges.into_iter().filter(|range| !range.is_empty()) {
            spans.extend([Cells::from(range.start.min(extent - 1).max(0)..range.end.max(1))]);
            read.extend(under_rules(range, extent, self.form.graph.grids[grid].rules[axis]));
        }
        spans.extend(read.iter());
        read
    }
}
