//! Walks back from the cells that a job is to produce, to all that they are computed from.

use super::outline::{Access, Reached, Visit};
use super::spans::{ALL, Spans, boxes, hull, overlap};
use super::task::{Item, Target, Task};
use std::collections::BTreeMap;
use std::ops::Range;
use stencil_compiler::boundary::Rule;
use stencil_compiler::call::Cells;
use stencil_compiler::graph::{GridId, NodeId, Version};

/// The cells of a version that must be right: those with each index in its set, and not in the hole.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Need {
    axes: Vec<Spans>,
    hole: Option<Cells>,
}

impl Need {
    fn of(cells: &Cells) -> Need {
        Need { axes: cells.iter().cloned().map(Spans::of).collect(), hole: None }
    }

    pub fn boxes(&self) -> Vec<Cells> {
        let all = boxes(&self.axes);
        match &self.hole {
            Some(hole) => all.into_iter().flat_map(|cells| cells.without(hole)).collect(),
            None => all,
        }
    }
}

fn add<K: Ord>(needs: &mut BTreeMap<K, Need>, key: K, need: Need) {
    if need.axes.iter().any(Spans::is_empty) {
        return;
    }
    let Some(known) = needs.get_mut(&key) else { return drop(needs.insert(key, need)) };
    known.axes.iter_mut().zip(&need.axes).for_each(|(known, more)| known.add_all(more));
    known.hole = known.hole.take().zip(need.hole).map(|(a, b)| a.intersection(&b));
}

/// What a target takes, in a round of any number of steps up to some depth.
#[derive(Clone, Debug)]
pub(super) struct Needs {
    /// Of the grids, when the round begins.
    pub grids: BTreeMap<usize, Need>,
    /// Holds the cells at which each stage must be computed.
    pub stages: BTreeMap<usize, Cells>,
    /// What the window of each track must hold. That includes the way from a cell to what it reads.
    pub spans: Vec<Spans>,
}

impl Task<'_> {
    pub fn needs(&self, target: &Target, depth: u64) -> Needs {
        let graph = self.form.graph;
        let spans = vec![Spans::default(); self.form.tracks().count()];
        let mut needs = Needs { grids: BTreeMap::new(), stages: BTreeMap::new(), spans };
        let mut after_step = BTreeMap::new();
        for (&item, cells) in target {
            if let Item::Result(grid) = item {
                self.tracks_of(item)
                    .iter()
                    .zip(cells.iter())
                    .for_each(|(&track, range)| needs.spans[track].add(range.clone()));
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
        let visit = self.outline.stages[position].as_ref().filter(|_| self.phase.stages.contains(&position));
        let own = &tracks.of_stage[position];
        let (mut cells, mut near) = (vec![Spans::default(); own.len()], Vec::new());
        let mut compute = |along: &[usize], wanted: &[Spans]| {
            let Some(Visit { region, .. }) = visit else { return };
            let of_axis = |(track, range): (&usize, &Range<i64>)| {
                let axis = along
                    .iter()
                    .position(|other| other == track)
                    .filter(|_| self.outline.division.cut(*track).is_some());
                axis.map_or_else(|| Spans::of(range.clone()), |axis| wanted[axis].within(range))
            };
            let more: Vec<Spans> = own.iter().zip(region.iter()).map(of_axis).collect();
            if !more.iter().any(Spans::is_empty) {
                cells.iter_mut().zip(&more).for_each(|(known, more)| known.add_all(more));
                near = wanted.to_vec();
            }
        };
        // One reduction of a stage may replace what an earlier one makes.
        for (version, previous) in stage.changes().collect::<Vec<_>>().into_iter().rev() {
            let Some(mut need) = versions.remove(&version) else { continue };
            compute(&tracks.of_grid[version.grid.0], &need.axes);
            if stage.updates.iter().any(|update| update.version == version) {
                let holes = need.hole.take().into_iter().chain(visit.and_then(|visit| visit.overwritten.clone()));
                need.hole = holes.max_by_key(Cells::count);
            }
            add(versions, previous, need);
        }
        if let Some(counted) = target.get(&Item::Counted(position)) {
            compute(self.tracks_of(Item::Counted(position)), &Need::of(counted).axes);
        }
        let Some(visit) = visit.filter(|_| !cells[0].is_empty()) else { return };

        if let Some((scatter, spread)) = stage.scatter.as_ref().zip(visit.spread.as_ref()) {
            self.add_folded_points(scatter.version.grid, spread, &mut near);
        }
        let clip = Cells::from_iter(cells.iter().map(Spans::hull));
        needs.stages.entry(position).and_modify(|known| *known = known.hull(&clip)).or_insert(clip);
        for (&track, spans) in own.iter().zip(&cells) {
            spans.iter().for_each(|range| needs.spans[track].add(range.start.max(0)..range.end.max(1)));
        }
        for access in visit.accesses.iter().filter(|access| !self.phase.roles[access.grid.0].is_merged()) {
            let axes = (0..access.axes.len()).map(|axis| self.read(access, axis, (&cells, &near), &mut needs.spans));
            add(versions, access.version, Need { axes: axes.collect(), hole: None });
        }
    }

    /// Adds to the `wanted` cells of `grid` those of `spread` that lie outside it, and that its rules may fold onto them.
    fn add_folded_points(&self, GridId(grid): GridId, spread: &Cells, wanted: &mut [Spans]) {
        for (axis, (range, wanted)) in spread.iter().zip(wanted).enumerate() {
            let (extent, rules) = (self.outline.shape(grid)[axis] as i64, self.form.graph.grids[grid].rules[axis]);
            for outside in [range.start..0, extent..range.end].into_iter().filter(|outside| !outside.is_empty()) {
                if under_rules(&outside, extent, rules).iter().any(|images| !wanted.within(&images).is_empty()) {
                    wanted.add(outside);
                }
            }
        }
    }

    /// The indices along `axis` that an access takes from these `cells` of its stage, or `near` these points.
    fn read(&self, access: &Access, axis: usize, (cells, near): (&[Spans], &[Spans]), spans: &mut [Spans]) -> Spans {
        let GridId(grid) = access.grid;
        let (extent, spans) =
            (self.outline.shape(grid)[axis] as i64, &mut spans[self.form.tracks().of_grid[grid][axis]]);
        let moved = |range: Range<i64>, [low, high]: [i64; 2]| overlap(&(range.start + low..range.end + high), &ALL);
        let ranges: Vec<Range<i64>> = match &access.axes[axis] {
            Reached::Anywhere => Spans::of(0..extent).iter().collect(),
            Reached::Fixed(range) => vec![range.clone()],
            Reached::Near(ends, all) => near[axis].iter().map(|range| overlap(&moved(range, *ends), all)).collect(),
            Reached::Shifted(own, ends) => {
                let ways = cells[*own].iter().map(|range| hull(&range, &moved(range.clone(), *ends)));
                ways.for_each(|way| spans.add(way.start.max(0)..way.end));
                cells[*own].iter().map(|range| moved(range, *ends)).collect()
            }
            Reached::Affine(affine, settings) => {
                let regions = boxes(cells);
                let ranges = settings
                    .iter()
                    .flat_map(|values| regions.iter().map(|region| affine.range(|node| values[&node], region)));
                let inside = |range: Range<i64>| {
                    range.start.clamp(ALL.start, ALL.end - 1)..range.end.clamp(ALL.start + 1, ALL.end)
                };
                ranges.map(|range| range.map_or(ALL, inside)).collect()
            }
        };
        let mut read = Spans::default();
        for range in ranges.into_iter().filter(|range| !range.is_empty()) {
            spans.add(range.start.min(extent - 1).max(0)..range.end.max(1));
            read.add_all(&under_rules(&range, extent, self.form.graph.grids[grid].rules[axis]));
        }
        spans.add_all(&read);
        read
    }
}

/// Holds the cells of an axis that serve the reads of `range`.
fn under_rules(range: &Range<i64>, extent: i64, rules: [Rule<NodeId>; 2]) -> Spans {
    let mut cells = Spans::of(overlap(range, &(0..extent)));
    for (side, overhang) in [-range.start, range.end - extent].into_iter().enumerate().filter(|&(_, cells)| cells > 0) {
        let (side, count) = match rules[side] {
            Rule::Periodic => (1 - side, overhang),
            rule if rule.bounces() => (side, overhang + 1),
            _ => (side, 1),
        };
        cells.add(if side == 0 { 0..count.min(extent) } else { (extent - count).max(0)..extent });
    }
    cells
}
