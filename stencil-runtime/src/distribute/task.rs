//! A rank's part of the work of one phase.

use super::division::Track;
use super::form::Form;
use super::partition::Partition;
use super::phases::{Phase, Role};
use super::summary::AccessSummary;
use super::window::ALL;
use std::collections::BTreeMap;
use std::ops::Range;
use stencil_ir::Cells;

/// One phase of a call, as one rank sees it.
#[derive(Clone, Copy)]
pub(super) struct Task<'a> {
    pub form: &'a Form,
    pub summary: &'a AccessSummary,
    pub phase: &'a Phase,
    pub rank: usize,
    pub ranks: usize,
}

/// Something of which the subdomains of all ranks share out the cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Item {
    /// A grid, as the last step of a time tile leaves it.
    Result(usize),
    /// The terms or the points of a stage, in every step.
    Counted(usize),
}

/// What a subdomain produces. No box is empty.
pub(super) type Target = BTreeMap<Item, Cells>;

impl Task<'_> {
    pub fn tracks_of(&self, item: Item) -> &[usize] {
        match item {
            Item::Result(grid) => &self.form.tracks().of_grid[grid],
            Item::Counted(stage) => &self.phase.counted[&stage],
        }
    }

    /// How `grid` is divided while the phase runs.
    pub fn partition(&self, grid: usize) -> Partition {
        let axes = &self.form.tracks().of_grid[grid];
        let is_merged = self.phase.roles[grid].is_merged();
        if is_merged { Partition::replicated(axes.len()) } else { self.summary.division.partition(axes) }
    }

    pub fn is_at_home(&self, grid: usize) -> bool {
        self.partition(grid) == self.summary.homes[grid].partition && self.ledger(grid).is_none()
    }

    /// This rank's part of a track, which may reach beyond the grids' ends.
    pub fn part(&self, track: usize) -> Range<i64> {
        self.summary.division.cut(track).map_or(ALL, |cut| cut.of_rank(self.rank))
    }

    /// The axis, of the grid that leads its family, along which a track is split.
    pub fn split_axis(&self, track: usize) -> Option<usize> {
        match self.summary.division.0[track] {
            Track::Split { axis, .. } => Some(axis),
            _ => None,
        }
    }

    /// All that this rank has a share of.
    pub fn items(&self) -> Vec<Item> {
        let written = self.phase.roles.iter().enumerate().filter(|(_, role)| matches!(role, Role::Written { .. }));
        let counted = self.phase.counted.iter().filter(|(_, tracks)| self.summary.division.is_first(self.rank, tracks));
        written.map(|(grid, _)| Item::Result(grid)).chain(counted.map(|(&stage, _)| Item::Counted(stage))).collect()
    }

    /// Of each item, the box with this range along each track.
    pub fn target(&self, items: impl IntoIterator<Item = Item>, range: impl Fn(usize) -> Range<i64>) -> Target {
        let boxes = items.into_iter().map(|item| {
            let cells: Cells = self.tracks_of(item).iter().map(|&track| range(track)).collect();
            match item {
                Item::Result(grid) => (item, cells.intersection(&self.summary.homes[grid].whole.cells())),
                Item::Counted(_) => (item, cells),
            }
        });
        boxes.filter(|(_, cells)| !cells.is_empty()).collect()
    }
}
