//! Cuts a step where it uses what the ranks must first combine.
//!
//! In `mean[k] += u; u -= mean[k];` each rank has only its own terms until they are added up. So the step runs
//! twice, each time with the regions of the other phase's stages empty.

use super::division::{Division, Home, refusal};
use super::form::Form;
use crate::error::{Error, Result};
use std::collections::BTreeMap;
use std::ops::Range;
use stencil_ir::{Element, Graph, GridId, Reducer, Version};

/// Consecutive stages that need no more than halos between them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Phase {
    pub stages: Range<usize>,
    pub roles: Vec<Role>,
    /// The stages of which each cell, or each point, must be counted once, with the tracks along which they are
    /// divided.
    pub counted: BTreeMap<usize, Vec<usize>>,
}

/// What a phase does with a grid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Read,
    /// Assigned, and perhaps read too.
    Written {
        is_read: bool,
    },
    /// Each rank reduces its own terms into a whole grid, and those are combined afterwards.
    Accumulated(Reducer),
    /// Each rank assigns to the cells of its own points, with these coordinates, in a whole grid.
    Sampled {
        point: Vec<Element>,
        tracks: Vec<usize>,
    },
}

impl Role {
    pub fn is_merged(&self) -> bool {
        matches!(self, Role::Accumulated(_) | Role::Sampled { .. })
    }

    fn and(&self, other: &Role) -> Option<Role> {
        match (self, other) {
            (Role::Written { is_read }, Role::Written { is_read: other }) => {
                Some(Role::Written { is_read: is_read | other })
            }
            _ => (self == other).then(|| self.clone()),
        }
    }
}

pub(super) fn of(form: &Form, division: &Division, homes: &[Home], is_live: &[bool]) -> Result<Vec<Phase>> {
    let (graph, group) = (&form.graph, &form.tracks().group);
    let finish = |stages: Range<usize>, uses: &BTreeMap<usize, Role>| {
        let role = |grid: usize| match graph.grids[grid].written {
            true => uses.get(&group[grid]).cloned().unwrap_or(Role::Written { is_read: false }),
            false => Role::Read,
        };
        let live = stages.clone().filter(|&stage| is_live[stage]);
        let counted = live.filter_map(|stage| Some((stage, counted_tracks(form, division, stage)?))).collect();
        Phase { stages, roles: (0..group.len()).map(role).collect(), counted }
    };
    // By group of grids, in the phase that is open.
    let (mut phases, mut start, mut uses) = (Vec::new(), 0, BTreeMap::<usize, Role>::new());
    for stage in (0..is_live.len()).filter(|&stage| is_live[stage]) {
        let own = uses_of(form, division, homes, stage)?;
        let clashes =
            |(grid, role): &&(GridId, Role)| uses.get(&group[grid.0]).is_some_and(|known| known.and(role).is_none());
        if let Some((grid, _)) = own.iter().find(clashes) {
            let is_moved_alike = |(grid, root): (usize, &usize)| homes[grid] == homes[*root];
            if !can_cut(graph, stage) || !roots(graph).iter().enumerate().all(is_moved_alike) {
                return Err(mixed_use(form, stage, *grid));
            }
            phases.push(finish(start..stage, &uses));
            (start, uses) = (stage, BTreeMap::new());
        }
        for (grid, role) in own {
            let joined = uses.get(&group[grid.0]).map_or(Some(role.clone()), |known| known.and(&role));
            uses.insert(group[grid.0], joined.ok_or_else(|| mixed_use(form, stage, grid))?);
        }
    }
    phases.push(finish(start..is_live.len(), &uses));
    Ok(phases)
}

fn mixed_use(form: &Form, stage: usize, grid: GridId) -> Error {
    let name = &form.graph.grids[grid.0].name;
    let problem = format!("`{name}` is combined from several ranks, and has another use in the same segment");
    refusal(form, stage, problem, "end the segment between the two with any host statement, or use another grid")
}

/// The tracks along which the ranks share out the terms or the points of `stage`, if they must.
fn counted_tracks(form: &Form, division: &Division, position: usize) -> Option<Vec<usize>> {
    let (stage, tracks) = (&form.graph.stages[position], form.tracks());
    if let Some(grid) = division.sampled(form, position).filter(|_| stage.scatter().is_none()) {
        return Some(tracks.of_grid[grid.0].clone());
    }
    let own = &tracks.of_stage[position];
    let mut targets = stage.reductions().iter().map(|reduction| &tracks.of_grid[reduction.version.grid.0]);
    targets.any(|target| division.splits_any(own) || division.splits_any(target)).then(|| own.clone())
}

/// The written grids that `stage` uses.
fn uses_of(form: &Form, division: &Division, homes: &[Home], position: usize) -> Result<Vec<(GridId, Role)>> {
    let (graph, reads) = (&form.graph, &form.reads[position]);
    let (stage, counted) = (&graph.stages[position], counted_tracks(form, division, position));
    let point = division.sampled(form, position).and(reads.only_point(stage));
    let assigned = match point.zip(counted.clone()) {
        Some((point, tracks)) => Role::Sampled { point, tracks },
        None => Role::Written { is_read: false },
    };

    let mut uses = Vec::new();
    for (version, _) in stage.changes() {
        let reduction = stage.reductions().iter().find(|reduction| reduction.version == version);
        let role = match (reduction, &counted) {
            (Some(reduction), Some(_)) => Role::Accumulated(reduction.reducer),
            _ => assigned.clone(),
        };
        let ranks = homes.iter().map(|home| home.partition.0.iter().map(|cut| cut.parts()).product()).max();
        // Ranks that hold the same cells must all assign them, but only one may count them.
        let is_counted_twice = reduction.is_some()
            && !stage.updates().is_empty()
            && !assigned.is_merged()
            && !form.relocatable.is_masked(position)
            && counted.as_ref().is_some_and(|tracks| Some(division.parts(tracks)) < ranks);
        if (role.is_merged() && form.is_swapped(version.grid.0)) || is_counted_twice {
            return Err(mixed_use(form, position, version.grid));
        }
        uses.push((version.grid, role));
    }
    let is_own_cell =
        |version: Version| assigned.is_merged() && stage.updates().iter().any(|update| update.previous == version);
    let read =
        reads.accesses.iter().filter(|it| !(is_own_cell(it.version) && it.is_own_cell(stage.rank()))).map(|it| it.grid);
    uses.extend(read.filter(|grid| graph.grids[grid.0].written).map(|grid| (grid, Role::Written { is_read: true })));
    Ok(uses)
}

/// What `version` comes from, of the versions that exist before `stage`.
fn ancestor(graph: &Graph, version: Version, stage: usize) -> Version {
    let changes = graph.stages[stage..].iter().flat_map(|stage| stage.changes()).collect::<Vec<_>>();
    changes.iter().rev().fold(version, |version, &(made, previous)| if made == version { previous } else { version })
}

/// For each grid, the one whose cells it has after a step.
pub(super) fn roots(graph: &Graph) -> Vec<usize> {
    graph.results.iter().map(|&result| ancestor(graph, result, 0).grid.0).collect()
}

/// Whether the stages from this one on use nothing of the earlier ones but what the grids then hold.
fn can_cut(graph: &Graph, stage: usize) -> bool {
    let mut held: Vec<Version> = graph.results.iter().map(|&result| ancestor(graph, result, stage)).collect();
    held.extend(graph.stages[stage..].iter().flat_map(|stage| stage.changes()).map(|(made, _)| made));
    let mut read = graph.stages[stage..].iter().flat_map(|stage| stage.versions_read(&graph.nodes));
    read.all(|version| held.contains(&version))
}
