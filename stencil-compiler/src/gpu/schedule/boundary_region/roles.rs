//! Which stages the interior takes, and which it leaves to the boundary region.

use crate::gpu::schedule::stagger::{Stagger, are_near};
use crate::gpu::schedule::tiling::{MAX_TILED_EXTENT, Tiling, intermediates};
use std::collections::{BTreeMap, BTreeSet};
use stencil_ir::{Cells, GridId, GridInfo, NodeId, Reach, Read, Rule, Stage, Subscript, Uniforms, Update};

/// An edge that reads further from its column is left to the boundary region.
const MAX_COLUMN_REACH: u64 = 8;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// It assigns to much of the largest grids.
    Large,
    /// It assigns to one index along the last axis. The interior has that as a constant, and is right only in a
    /// call where these nodes, which give it and the columns that are read, have these values.
    Column(i64, Vec<(NodeId, i64)>),
    BoundaryRegion,
}

#[derive(Clone, Debug)]
pub(super) struct Roles {
    pub stages: Vec<Role>,
    /// The cells of the interior's grids.
    pub stagger: Stagger,
    /// The cells of each grid that is one of those, or has the shape of one.
    pub like: BTreeMap<GridId, Cells>,
    /// Whether the interior follows the rules and the edges of the last axis. From three axes up those faces
    /// are so many short rows that a boundary region would take half as long as the interior for them.
    pub has_columns: bool,
}

impl Roles {
    /// `None` if some stage needs all cells of a step for the next, or none is large.
    pub fn of(tiling: &Tiling) -> Option<Roles> {
        let (graph, layouts, uniforms) = (tiling.graph, &tiling.call.layouts, Uniforms::new(tiling.graph, tiling.call));
        let is_tiled = |position: usize| tiling.suits(position) && !graph.stages[position].is_edge();
        let tiled = || (0..graph.stages.len()).filter(|&position| is_tiled(position)).map(|at| &graph.stages[at]);
        let updated = || tiled().flat_map(|stage| stage.updates()).map(|update| layouts[update.version.grid.0].cells());
        let largest = updated().max_by_key(Cells::count)?;
        let shapes = Vec::from_iter(updated().filter(|cells| are_near(cells, &largest)));
        let all = layouts.iter().enumerate().map(|(grid, layout)| (GridId(grid), layout.cells()));
        let like = BTreeMap::from_iter(all.filter(|(_, cells)| shapes.contains(cells)));
        let is_like = |grid: GridId| like.contains_key(&grid);
        let stagger = Stagger::of(layouts, like.keys().copied())?;
        let (whole, x) = (stagger.hull, largest.rank() - 1);
        let has_two_periods = |grid: &GridId| {
            let GridInfo { written, rules, .. } = &graph.grids[grid.0];
            *written && (0..=x).any(|axis| rules[axis][0] == Rule::Periodic && stagger.is_along(axis))
        };
        let handed_on = BTreeSet::from_iter(intermediates(&graph.stages));
        let needs_all = |stage: &Stage| match stage.reductions() {
            [] => {
                graph.is_scalar(stage)
                    || stage.sweep().is_some()
                    || !handed_on.is_empty() && graph.nodes.versions(stage.values()).any(|it| handed_on.contains(&it))
            }
            reductions => reductions.iter().any(|reduction| is_like(reduction.version.grid)),
        };
        if graph.stages.iter().any(needs_all)
            || like.keys().any(has_two_periods)
            || whole.ranges().any(|all| all.end > MAX_TILED_EXTENT as i64)
        {
            return None;
        }

        let assigns_like = |stage: &Stage| {
            stage.scatter().is_none()
                && stage.reductions().is_empty()
                && stage.updates().iter().all(|to| is_like(to.version.grid))
        };
        let values = graph.stages.iter().filter(|stage| assigns_like(stage)).flat_map(Stage::values);
        let is_changed = |read: &Read| graph.grids[read.grid.0].written;
        let has_images = |(read, reach): (&Read, Reach)| {
            let shape = layouts[read.grid.0].shape();
            graph.grids[read.grid.0].rules[x][0] != Rule::Periodic
                && ((reach.high[x] + stagger.overhang(shape, x)).max(-reach.low[x]) as usize) < shape[x]
        };
        let has_columns = x > 1
            && graph.nodes.reads(values).filter(|(read, _)| is_changed(read) && is_like(read.grid)).all(has_images);

        // A tile sees what the time tile has changed only as it streams by.
        let is_streamed = |read: &Read| read.is_aligned(whole.rank()) && is_like(read.grid);
        let gathers_changed =
            |stage: &Stage| graph.nodes.gathers(stage.values()).any(|(from, _)| graph.grids[from.grid.0].written);
        let column = |stage: &Stage| {
            let (region, span) = (uniforms.region(stage), stage.region[x]);
            let mut positions = vec![span.start, span.end];
            let reads = graph.nodes.reads(stage.values());
            for (read, _) in reads.filter(|(read, _)| is_changed(read) && !is_streamed(read)) {
                let (position, _) = column_read(read, x).filter(|_| is_like(read.grid))?;
                let index = uniforms.get(position).as_i64();
                let is_near =
                    like[&read.grid].range(x).contains(&index) && index.abs_diff(region.start[x]) <= MAX_COLUMN_REACH;
                positions.push(is_near.then_some(position)?);
            }
            let is_face = region.length(x) == 1
                && whole.range(x).contains(&region.start[x])
                && region.count() >= whole.count() / whole.length(x) / 4;
            let is_fixed = positions.iter().all(|&node| !graph.nodes.uses_counter(node));
            let values = positions.into_iter().map(|node| (node, uniforms.get(node).as_i64()));
            (is_face && is_fixed && !gathers_changed(stage)).then(|| Role::Column(region.start[x], values.collect()))
        };
        let role = |(position, stage): (usize, &Stage)| match assigns_like(stage) {
            true if is_tiled(position) => {
                let mut reads = graph.nodes.reads(stage.values());
                (!gathers_changed(stage) && reads.all(|(read, _)| !is_changed(read) || is_streamed(read)))
                    .then_some(Role::Large)
            }
            true if has_columns && !stage.updates().iter().any(Update::is_intermediate) => {
                Some(column(stage).unwrap_or(Role::BoundaryRegion))
            }
            _ => Some(Role::BoundaryRegion),
        };
        let stages: Vec<Role> = graph.stages.iter().enumerate().map(role).collect::<Option<_>>()?;
        stages.contains(&Role::Large).then_some(Roles { stages, stagger, like, has_columns })
    }
}

/// If `read` is at the loop's subscripts but for one position along axis `x`, the last: that, and the read with none.
pub(super) fn column_read(read: &Read, x: usize) -> Option<(NodeId, Read)> {
    let mut aligned = read.clone();
    let own = Subscript::Along { axis: x, offset: 0 };
    let Subscript::At(position) = std::mem::replace(aligned.subscripts.get_mut(x)?, own) else { return None };
    aligned.is_aligned(x + 1).then_some((position, aligned))
}
