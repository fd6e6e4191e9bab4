//! How the work of a call is divided among the ranks, and what cannot be.

use super::form::Form;
use super::partition::{Cut, Partition};
use crate::error::{Error, Result};
use stencil_ir::{Access, GridId, Indices, Layout, Sweep};

/// Where a grid's cells are between calls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Home {
    pub whole: Layout,
    pub partition: Partition,
    /// That of this rank's share.
    pub local: Layout,
}

/// How the cells along a track are divided.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Track {
    /// Every rank has them all.
    Whole,
    /// Like this `axis` of the grid that leads the track's family.
    Split { cut: Cut, axis: usize },
    /// Nothing is computed along it, so each rank fetches the cells that it reads.
    Fetched,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Division(pub Vec<Track>);

pub(super) fn refusal(form: &Form, stage: usize, problem: String, help: &str) -> Error {
    let (program, line) = (&form.graph.program, form.graph.stages[stage].line);
    Error::Distribution(format!("in `{program}`, line {line}: {problem}\nhelp: {help}"))
}

impl Division {
    /// Each family of tracks is divided like one of its grids, and its other grids are moved to match.
    pub fn new(form: &Form, homes: &[Home]) -> Division {
        let (graph, tracks) = (&form.graph, form.tracks());
        let family = |axes: &[usize]| tracks.family[axes[0]];
        let mut is_computed = vec![false; tracks.count()];
        let mut stays_whole = vec![false; tracks.count()];
        for ((stage, reads), own) in graph.stages.iter().zip(&form.reads).zip(&tracks.of_stage) {
            let sampled = reads.interpolations().flat_map(|access| &tracks.of_grid[access.grid.0]);
            own.iter().chain(sampled).for_each(|&track| is_computed[track] = true);
            // Points are divided by where they lie, and not by their numbers.
            stays_whole[family(own)] |= stage.scatter().is_some() || reads.interpolations().next().is_some();
        }
        for reduction in graph.stages.iter().flat_map(|stage| stage.reductions()) {
            let target = family(&tracks.of_grid[reduction.version.grid.0]);
            stays_whole[target] |= tracks.of_stage.iter().all(|own| family(own) != target);
        }

        let mut division = vec![Track::Whole; tracks.count()];
        for ((grid, home), axes) in graph.grids.iter().zip(homes).zip(&tracks.of_grid) {
            for (&track, cut) in axes.iter().zip(&home.partition.0) {
                is_computed[track] |= grid.written;
                if !is_computed[track] && cut.parts() > 1 {
                    division[track] = Track::Fetched;
                }
            }
        }
        let claim_to_lead = |&grid: &usize| {
            let (axes, mut stages) = (&tracks.of_grid[grid], graph.stages.iter().zip(&tracks.of_stage));
            let is_looped_over = stages.any(|(stage, own)| !stage.is_edge() && own == axes);
            (is_looped_over, axes.len(), graph.grids[grid].written, homes[grid].whole.cell_count())
        };
        for led in (0..tracks.count()).filter(|&led| !stays_whole[led]) {
            let members = (0..homes.len()).rev().filter(|&grid| family(&tracks.of_grid[grid]) == led);
            let split = members.filter(|&grid| homes[grid].partition.is_split());
            let Some(leader) = split.max_by_key(claim_to_lead) else { continue };
            for (axis, (&track, cut)) in tracks.of_grid[leader].iter().zip(&homes[leader].partition.0).enumerate() {
                if is_computed[track] && cut.parts() > 1 {
                    division[track] = Track::Split { cut: cut.clone(), axis };
                }
            }
        }
        Division(division)
    }

    pub fn cut(&self, track: usize) -> Option<&Cut> {
        match &self.0[track] {
            Track::Split { cut, .. } => Some(cut),
            _ => None,
        }
    }

    pub fn splits_any(&self, tracks: &[usize]) -> bool {
        tracks.iter().any(|&track| self.cut(track).is_some())
    }

    /// Into how many different boxes a grid or a stage with these tracks falls.
    pub fn parts(&self, tracks: &[usize]) -> usize {
        tracks.iter().filter_map(|&track| self.cut(track)).map(Cut::parts).product()
    }

    /// Whether `rank` is the first of those that have its box of such a grid or stage.
    pub fn is_first(&self, rank: usize, tracks: &[usize]) -> bool {
        tracks.iter().filter_map(|&track| self.cut(track)).map(|cut| cut.place(rank)).sum::<usize>() == rank
    }

    pub fn partition(&self, tracks: &[usize]) -> Partition {
        Partition(tracks.iter().map(|&track| self.cut(track).cloned().unwrap_or(Cut::NONE)).collect())
    }

    /// Refuses a stage that ties cells together along a split axis at any distance.
    pub fn verify(&self, form: &Form, stage: usize) -> Result<()> {
        let (graph, tracks, reads) = (&form.graph, form.tracks(), &form.reads[stage]);
        let name = |grid: GridId| &graph.grids[grid.0].name;
        let refuse = |problem: String, help| Err(refusal(form, stage, problem, help));
        let refuse_along = |axis: usize, what: String| {
            let help = "leave that axis whole with `Distribution::split`, or make the grid on `Device::replicated`";
            refuse(format!("{what} along axis {axis}, which is split among ranks"), help)
        };

        let plain = || reads.accesses.iter().filter(|access| access.is_plain());
        let changed = graph.stages[stage].changes().map(|(version, _)| version.grid);
        for grid in changed.chain(plain().map(|read| read.grid)) {
            let axes = &tracks.of_grid[grid.0];
            let mut pairs = (0..axes.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
            if let Some((a, b)) = pairs.find(|&(a, b)| axes[a] == axes[b] && self.cut(axes[a]).is_some()) {
                let problem =
                    format!("axes {a} and {b} of `{}` follow one index, which is split among ranks", name(grid));
                return refuse(problem, "copy the grid in a segment of its own, and transpose the copy");
            }
        }
        let own = &tracks.of_stage[stage];
        if (1..own.len()).any(|axis| own[..axis].contains(&own[axis]) && self.cut(own[axis]).is_some()) {
            let grid = plain().map(|read| read.grid).find(|grid| self.splits_any(&tracks.of_grid[grid.0]));
            let grid = grid.map_or("a grid", |grid| name(grid));
            let problem = format!("two indices follow one axis of `{grid}`, which is split among ranks");
            return refuse(problem, "read a copy of the grid for one of them");
        }

        for Access { grid, indices, .. } in &reads.accesses {
            let is_far = |&axis: &usize| {
                matches!(indices[axis], Indices::Computed(_)) && self.0[tracks.of_grid[grid.0][axis]] != Track::Whole
            };
            if let Some(axis) = (0..indices.len()).find(is_far) {
                return refuse_along(axis, format!("`{}` is read at a computed subscript", name(*grid)));
            }
        }

        let sweep = graph.stages[stage].sweep();
        let is_swept = |version| sweep.is_some_and(|sweep| sweep.grids.iter().any(|grid| grid.version == version));
        let written =
            sweep.into_iter().flat_map(Sweep::writes).map(|(version, write)| Access::of_write(version, write));
        for Access { grid, indices, .. } in written.chain(plain().filter(|read| is_swept(read.version)).cloned()) {
            let crosses = |&axis: &usize| {
                self.cut(tracks.of_grid[grid.0][axis]).is_some()
                    && !matches!(indices[axis], Indices::Shifted(_, [0, 0]))
            };
            if let Some(axis) = (0..indices.len()).find(crosses) {
                return refuse_along(axis, format!("the sweep of `{}` reaches", name(grid)));
            }
        }

        let is_unfit = |_: &GridId| sweep.is_some() || reads.only_point(&graph.stages[stage]).is_none();
        if let Some(grid) = self.sampled(form, stage).filter(is_unfit) {
            let how = if sweep.is_some() { "in a sweep" } else { "in a loop that takes several points at once" };
            let problem = format!("`{}` is split among ranks, and is interpolated {how}", name(grid));
            return refuse(problem, "interpolate it into a grid first, in a `forall` over one set of points");
        }
        Ok(())
    }

    /// The first split grid that `stage` interpolates.
    pub fn sampled(&self, form: &Form, stage: usize) -> Option<GridId> {
        let mut grids = form.reads[stage].interpolations().map(|access| access.grid);
        grids.find(|grid| self.splits_any(&form.tracks().of_grid[grid.0]))
    }
}
