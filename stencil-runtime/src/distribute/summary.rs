//! All that decides how a call is distributed, as plain data. Calls with one access summary share their schedule.
//!
//! Numbers that matter only along whole tracks are left out, so a loop that the host runs, with another `t` in
//! `wavelet[t, s]` each time, is still scheduled once.

use super::division::{Division, Home, Track};
use super::form::Form;
use super::phases::{self, Phase};
use super::window::{ALL, hull, nearer, overlap};
use crate::error::Result;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use stencil_compiler::transform::partition::FAR;
use stencil_ir::{Access, Affine, Call, Cells, GridId, Indices, NodeId, Scatter, Uniforms, Version};

/// No halo serves more steps than this.
pub(super) const MAX_DEPTH: u64 = 1024;
/// A computed subscript that moves in more ways than this during a call is taken to reach everywhere.
const MOST_SUBSCRIPT_FORMS: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct AccessSummary {
    pub homes: Vec<Home>,
    pub division: Division,
    /// `None` for one whose region is always empty.
    pub stages: Vec<Option<Visit>>,
    pub phases: Vec<Phase>,
    /// The steps, up to [`MAX_DEPTH`].
    pub steps: u64,
}

/// A stage over all steps of a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Visit {
    /// Holds its region in every step.
    pub region: Cells,
    /// Cells that it overwrites in every step.
    pub overwritten: Option<Cells>,
    pub accesses: Vec<Reads>,
    /// If it spreads what it interpolates: holds the grid that it adds to, and the points' cells before the rules.
    pub spread: Option<Cells>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Reads {
    pub version: Version,
    /// The name whose rules apply.
    pub grid: GridId,
    pub axes: Vec<Reached>,
}

/// The indices that a subscript takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Reached {
    Anywhere,
    /// A loop index, plus any offset from the first to the second.
    Shifted(usize, [i64; 2]),
    Fixed(Range<i64>),
    /// With each set of values that its uniform nodes take.
    Affine(Affine, BTreeSet<BTreeMap<NodeId, i64>>),
    /// Within these distances of the points that a stage interpolates at, or of the cells that it spreads onto;
    /// and within a range, which holds the axis and what the points reach of its outside.
    Near([i64; 2], Range<i64>),
}

impl AccessSummary {
    /// `call` is on the whole grids, and has passed its checks.
    pub fn new(form: &Form, homes: Vec<Home>, call: &Call) -> Result<AccessSummary> {
        let division = Division::new(form, &homes);
        let mut stages: Vec<Option<Visit>> = vec![None; form.reads.len()];
        let mut uniforms = Uniforms::new(&form.graph, call);
        let moves = Vec::from_iter((0..stages.len()).map(|stage| form.moves(stage)));
        for counter in call.steps.clone().take(if moves.contains(&true) { usize::MAX } else { 1 }) {
            uniforms.go_to(counter);
            let is_first = counter == call.steps.start;
            for (stage, known) in stages.iter_mut().enumerate().filter(|(stage, _)| is_first || moves[*stage]) {
                let step = Step { form, division: &division, uniforms: &uniforms, stage };
                match (known.as_mut(), step.visit()) {
                    (Some(known), Some(visit)) => known.widen(visit),
                    (Some(known), None) => known.overwritten = None,
                    (None, visit) if is_first => *known = visit,
                    (None, visit) => *known = visit.map(|visit| Visit { overwritten: None, ..visit }),
                }
            }
        }
        let is_live: Vec<bool> = stages.iter().map(Option::is_some).collect();
        (0..stages.len()).filter(|&stage| is_live[stage]).try_for_each(|stage| division.verify(form, stage))?;
        let phases = phases::of(form, &division, &homes, &is_live)?;
        Ok(AccessSummary { homes, division, stages, phases, steps: call.step_count().min(MAX_DEPTH) })
    }

    pub fn shape(&self, grid: usize) -> &[usize] {
        self.homes[grid].whole.shape()
    }
}

impl Visit {
    fn widen(&mut self, other: Visit) {
        self.region = self.region.hull(&other.region);
        self.overwritten = self.overwritten.take().zip(other.overwritten).map(|(a, b)| a.intersection(&b));
        self.spread = self.spread.take().zip(other.spread).map(|(a, b)| a.hull(&b));
        let others = other.accesses.into_iter().flat_map(|access| access.axes);
        for (known, other) in self.accesses.iter_mut().flat_map(|access| &mut access.axes).zip(others) {
            match (&mut *known, other) {
                (Reached::Fixed(range), Reached::Fixed(other)) => *range = hull(range, &other),
                (Reached::Near(ends, range), Reached::Near([low, high], other)) => {
                    (*ends, *range) = ([ends[0].min(low), ends[1].max(high)], hull(range, &other));
                }
                (Reached::Affine(_, values), _) if values.len() > MOST_SUBSCRIPT_FORMS => *known = Reached::Anywhere,
                (Reached::Affine(_, values), Reached::Affine(_, others)) => values.extend(others),
                _ => {}
            }
        }
    }
}

/// One stage in one step.
struct Step<'a> {
    form: &'a Form,
    division: &'a Division,
    uniforms: &'a Uniforms<'a>,
    stage: usize,
}

impl Step<'_> {
    fn visit(&self) -> Option<Visit> {
        let (stage, reads) = (&self.form.graph.stages[self.stage], &self.form.reads[self.stage]);
        let region = Some(self.uniforms.region(stage)).filter(|region| !region.is_empty())?;
        let accesses = Vec::from_iter(reads.accesses.iter().map(|&Access { version, grid, ref indices, .. }| {
            // A sweep reads the version that it makes, which begins as the one that it replaces.
            let version = stage.changes().find(|&(made, _)| made == version).map_or(version, |(_, previous)| previous);
            let reached = |(axis, &track): (usize, &usize)| match self.division.0[track] {
                Track::Whole => Reached::Anywhere,
                _ => self.reached(&indices[axis], (grid, axis), &region),
            };
            Reads { version, grid, axes: self.form.tracks().of_grid[grid.0].iter().enumerate().map(reached).collect() }
        }));
        let is_affine = |reached: &Reached| matches!(reached, Reached::Affine(..));
        let all_matters = accesses.iter().flat_map(|access| &access.axes).any(is_affine);
        let own = region.ranges().zip(&self.form.tracks().of_stage[self.stage]);
        let matters = |track: usize| all_matters || self.division.cut(track).is_some();
        let spread = |Scatter { version, site, .. }: &Scatter| {
            let axes = site.bounds.iter().enumerate();
            axes.map(|(axis, &bounds)| self.with_overhang((version.grid, axis), bounds)).collect()
        };
        Some(Visit {
            region: own.map(|(range, &track)| if matters(track) { overlap(&range, &ALL) } else { ALL }).collect(),
            overwritten: (!stage.is_edge() && !stage.updates().is_empty()).then_some(region),
            accesses,
            spread: stage.scatter().filter(|_| reads.interpolations().next().is_some()).map(spread),
        })
    }

    fn reached(&self, indices: &Indices, (grid, axis): (GridId, usize), region: &Cells) -> Reached {
        match *indices {
            Indices::Shifted(axis, offsets) => Reached::Shifted(axis, offsets),
            Indices::Fixed(_) => {
                indices.over(self.uniforms, region).map_or(Reached::Anywhere, |range| Reached::Fixed(nearer(range)))
            }
            Indices::Affine(ref affine) => {
                let values = affine.uniforms().map(|node| (node, self.uniforms.get(node).as_i64())).collect();
                Reached::Affine(affine.clone(), BTreeSet::from([values]))
            }
            Indices::Around { shift, bounds, .. } => {
                let ([floor, ceiling], scatter) = (self.shift(shift), self.form.graph.stages[self.stage].scatter());
                // A point adds to the cells less than one away from where it spreads.
                let spread = scatter.and_then(|scatter| scatter.site.shift.get(axis));
                let [before, after] =
                    spread.map(|&at| self.shift(at)).map_or([0; 2], |[low, high]| [high + 1, 1 - low]);
                Reached::Near([floor - before, ceiling + 1 + after], self.with_overhang((grid, axis), bounds))
            }
            Indices::Computed(_) => Reached::Anywhere,
        }
    }

    /// The indices of an axis, and those outside it that the points within `bounds` reach. Sets of points that stay
    /// inside thus share an access summary.
    fn with_overhang(&self, (grid, axis): (GridId, usize), bounds: [NodeId; 2]) -> Range<i64> {
        hull(&(0..self.uniforms.extent(grid, axis)), &self.uniforms.cells_around(bounds))
    }

    /// The whole numbers around the shift of a position.
    fn shift(&self, shift: NodeId) -> [i64; 2] {
        let shift = self.uniforms.get(shift).as_f64();
        let [floor, ceiling] = [shift.floor(), shift.ceil()].map(|whole| (whole as i64).clamp(-FAR / 8, FAR / 8));
        // Adding a huge shift rounds away whole cells.
        let rounding = floor.abs() >> 50;
        [floor - rounding, ceiling + rounding]
    }
}
