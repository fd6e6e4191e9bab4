//! How the parts that blocks leave of a kernel's totals are folded into one.
//!
//! The parts are the leaves of a *tree*. A team folds the children of a node, and leaves a part on the next level. With
//! fences, that is the work of whichever block arrives last at the node, so the stage takes one launch. Without, its
//! kernel is launched again for each level.

use super::partials::{self, Count, Teams};
use serde::{Deserialize, Serialize};
use stencil_ir::{Reduction, Stage};

/// The most parts that one thread folds at a node.
pub(crate) const FOLDED: usize = 8;

/// Reductions of a kernel whose parts are folded together.
pub(crate) struct Tree {
    /// Their positions, in the order in which their totals reach the targets.
    pub reductions: Vec<usize>,
    /// Whether they keep no axis, so that each block is one team.
    pub is_whole: bool,
    /// Whether its totals must wait until all those of the trees before it have reached their cells. That takes a launch.
    pub waits: bool,
}

/// Those of a kernel for `stages`, in the order in which they are finished.
pub(crate) fn of(stages: &[Stage]) -> Vec<Tree> {
    let all = Vec::from_iter(partials::reductions(stages));
    let is_whole = |reduction: &Reduction| !reduction.kept_axes().contains(&true);
    let earlier = |own: &Reduction| all.iter().find(|other| other.version == own.previous);
    // In `rows[i] += a; rows[i + 1] += b`, two threads have totals for one cell.
    let is_of_another =
        |own| earlier(own).is_some_and(|it| it.target != own.target && !(is_whole(it) && is_whole(own)));
    if all.iter().copied().any(is_of_another) {
        let alone = |(at, own)| Tree { reductions: vec![at], is_whole: is_whole(own), waits: earlier(own).is_some() };
        return all.iter().copied().enumerate().map(alone).collect();
    }
    let tree = |whole| {
        let reductions = (0..all.len()).filter(|&at| is_whole(all[at]) == whole).collect();
        Tree { reductions, is_whole: whole, waits: false }
    };
    [false, true].map(tree).into_iter().filter(|tree| !tree.reductions.is_empty()).collect()
}

/// A number that tells a kernel where in a tree it starts. All are zero if the launch has no work there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Level {
    /// The parts of each total on the level below, which it folds.
    Taken,
    /// Those on its own level.
    Made,
    /// Those on all lower levels.
    Below,
    /// How many levels it takes to the root, with both ends.
    Height,
}

/// The numbers of one level, by [`Level`].
pub(super) type Numbers = [usize; 4];

impl Tree {
    /// The threads of a launch, as they work for this tree.
    pub(super) fn teams(&self, teams: Teams) -> Teams {
        if self.is_whole { teams.whole() } else { teams }
    }

    /// Its levels from the leaves up, if `teams` take the terms.
    pub(super) fn levels(&self, teams: Teams) -> Vec<Numbers> {
        let (teams, mut levels) = (self.teams(teams), Vec::new());
        let (mut taken, mut made, mut below) = (0, teams.parts, 0);
        loop {
            levels.push([taken, made, below, 0]);
            if made == 1 && !(self.waits && taken == 0) {
                break;
            }
            (taken, made, below) = (made, made.div_ceil(FOLDED * teams.count(Count::Members)), below + made);
        }
        levels.iter_mut().rev().zip(1..).for_each(|(level, height)| level[Level::Height as usize] = height);
        levels
    }
}
