//! The cells that a block covers.

use super::pipeline::{Colouring, Homes, Margins, Pipeline, Shift, Step, Timing, Work};
use super::plan::Stream;
use crate::gpu::kernel::{Dialect, LANES};
use std::collections::BTreeSet;
use stencil_ir::{Op, Type};

/// A block's share of a plane. Tiles overlap by their halos, which they compute and do not store.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tile {
    /// The cells of a thread along x.
    pub cells: i32,
    /// The rows of a thread along y.
    pub rows: i32,
    pub warps: i32,
    /// Whether those lie along x. Threads then take all their neighbours through shared memory, and none by shuffles.
    pub is_abreast: bool,
    /// Whether what passes through shared memory on a later iteration waits there too.
    pub shares_rings: bool,
    pub halo_x: Margins,
    pub halo_y: Margins,
    /// What its threads hand to each other, rather than compute again.
    pub homes: Homes,
}

impl Tile {
    pub fn new(pipeline: &Pipeline, plan: Stream) -> Tile {
        let (rows, warps) = (pipeline.axes.y.map_or(1, |_| plan.rows as i32), plan.warps as i32);
        let (is_abreast, shares_rings) = (pipeline.axes.y.is_none() && warps > 1, plan.timing != Timing::Prompt);
        // Whole accesses, so that each is aligned.
        let moved = pipeline.loads().chain(pipeline.stores());
        let pack = moved.map(|step| pack_cells(pipeline.steps[step].ty, plan.cells)).max().unwrap_or(1);
        let whole = |halo: Margins| halo.map(|cells| (cells as usize).next_multiple_of(pack) as i32);
        let (halo_x, halo_y) = (whole(pipeline.halo_around(None)), pipeline.halo_of_rows());
        let (cells, homes) = (plan.cells as i32, plan.homes);
        let mut tile = Tile { cells, rows, warps, is_abreast, shares_rings, halo_x, halo_y, homes };
        // A column takes its cells from beside it, and those may lie past the halo of a tile that only just has it.
        while let useful @ 1.. = tile.useful()[0] {
            let near = |index: i32| (index - tile.halo_x[1]).max(0) / useful..=(index + tile.halo_x[0]).max(0) / useful;
            let tiles: BTreeSet<i32> = pipeline.columns().into_iter().flat_map(near).collect();
            let halos =
                tiles.into_iter().map(|number| pipeline.halo_around(Some(number * useful..(number + 1) * useful)));
            let halo_x = whole(halos.fold(tile.halo_x, |a, b| [a[0].max(b[0]), a[1].max(b[1])]));
            if std::mem::replace(&mut tile.halo_x, halo_x) == halo_x {
                break;
            }
        }
        tile
    }

    /// Whether cell `x` of some thread has this index along the last axis.
    pub fn may_hold(self, x: i32, index: i32) -> bool {
        let period = 1 << (self.cells | self.useful()[0]).trailing_zeros();
        (index + self.halo_x[0] - x) % period == 0
    }

    /// Whether the cells of all threads and tiles have the same fates.
    pub fn suits(self, colouring: &Colouring) -> bool {
        let [width, height] = self.useful();
        let rows = if self.warps > 1 && !self.is_abreast { self.rows } else { 0 };
        let apart = [(0, self.cells), (0, width), (rows, 0), (height, 0)];
        apart.into_iter().all(|(y, x)| !colouring.changes_by(Shift { z: 0, y, x }))
    }

    /// Whether its interior takes guesses with no branch, and starts again where one was in doubt. Terms cannot be
    /// taken back. A larger block would have doubts too often, and so would `f32`, which underflows along every front.
    pub fn speculates(self, pipeline: &Pipeline, dialect: Dialect) -> bool {
        let is_guessed = |step: &Step| match step.work {
            Work::Apply(Op::Div | Op::Sqrt) => step.ty.is_float(),
            Work::Apply(Op::Call(function)) => function.definition(step.ty).shortcut.is_some(),
            _ => false,
        };
        let is_lone = self.warps == 1 && pipeline.axes.walks_by_rows();
        let mut guessed = pipeline.steps.iter().filter(|step| is_guessed(step)).peekable();
        let are_wide = guessed.peek().is_some() && guessed.all(|step| step.ty == Type::F64);
        is_lone && dialect.has_shuffles() && pipeline.terms.is_empty() && are_wide
    }

    /// The cells of a warp along x.
    pub fn warp_width(self) -> i32 {
        LANES as i32 * self.cells
    }

    pub fn threads(self) -> i32 {
        LANES as i32 * self.warps
    }

    /// How far each warp is from the one before it, along x and y.
    pub fn warp_distance(self) -> [i32; 2] {
        if self.is_abreast { [self.warp_width(), 0] } else { [0, self.rows] }
    }

    /// Its size along x and y.
    pub fn size(self) -> [i32; 2] {
        let [x, y] = self.warp_distance().map(|cells| (self.warps - 1) * cells);
        [x + self.warp_width(), y + self.rows]
    }

    /// Its size less the halos; not positive if they leave nothing.
    pub fn useful(self) -> [i32; 2] {
        let [width, height] = self.size();
        [width - self.halo_x[0] - self.halo_x[1], height - self.halo_y[0] - self.halo_y[1]]
    }
}

/// The cells in one access of a thread that owns `cells` of them: up to 16 bytes, and four cells.
pub(crate) fn pack_cells(ty: Type, cells: u32) -> usize {
    (16 / ty.size()).min(4).min(cells as usize)
}
