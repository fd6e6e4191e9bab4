//! The size and the numbers of one launch of a pass.

use super::{Pass, Round, Shape};
use crate::call::{Call, Cells, Uniforms};
use crate::flow::Flow;
use crate::graph::Version;
use crate::kernel::{Area, LANES, Quantity};
use crate::lower::Tile;
use crate::number::{Type, Value};
use crate::storage::Storage;

/// The most groups along y and z that every device takes.
const MAX_GROUPS: u64 = 65_535;

/// One launch of a pass.
#[derive(Debug)]
pub struct Launch<'a> {
    /// Groups along x, y and z.
    pub groups: [u32; 3],
    /// Items along x, y and z.
    pub group_size: [u32; 3],
    round: &'a Round,
    call: &'a Call,
    uniforms: &'a Uniforms<'a>,
    copied: Vec<Version>,
    window: Cells,
    core: Cells,
    chunk: u32,
    tiles: Vec<u64>,
}

impl Round {
    /// The launch of `pass` at the step of `uniforms`; `None` if it has nothing to do. A plain
    /// kernel's groups shrink to `max_group_size`.
    pub fn launch<'a>(
        &'a self,
        pass: &Pass,
        (call, uniforms): (&'a Call, &'a Uniforms<'a>),
        storage: &Storage,
        max_group_size: u32,
    ) -> Option<Launch<'a>> {
        let stages = &self.graph.stages[pass.stages.clone()];
        let cells_of = |version: Version| call.layouts[version.grid.0].cells();
        let copied: Vec<Version> = match &pass.shape {
            Shape::Stream(_, flow) => flow.outputs.iter().map(|&(version, _)| version).collect(),
            _ => (stages[0].updates.iter())
                .filter(|update| storage.buffer(update.version) != storage.buffer(update.previous))
                .map(|update| update.version)
                .collect(),
        };
        let window =
            copied.iter().fold(uniforms.region(&stages[0]), |window, &version| window.hull(&cells_of(version)));
        if window.is_empty() {
            return None;
        }
        let whole = cells_of(stages[0].updates[0].version);
        let (groups, group_size) = ([1; 3], [1; 3]);
        let mut launch = Launch {
            groups,
            group_size,
            round: self,
            call,
            uniforms,
            copied,
            window,
            core: whole,
            chunk: 0,
            tiles: Vec::new(),
        };
        match &pass.shape {
            Shape::Plain(plain) => launch.cover_window(plain.group, max_group_size),
            Shape::March(march, flow) => {
                let [x, y] = march.group_size(flow.axes.rank());
                launch.cover_grid(flow, [x, y], [x * march.cells, y], march.chunk);
            }
            Shape::Stream(stream, flow) => {
                let tile = Tile::new(flow, *stream);
                launch.cover_grid(flow, [LANES, tile.warps as u32], tile.useful().map(i32::unsigned_abs), stream.chunk);
                let boxes = stages.iter().map(|stage| uniforms.region(stage)).chain(flow.loaded().map(cells_of));
                launch.core = boxes.fold(launch.core, |core, cells| core.intersection(&cells));
            }
        }
        Some(launch)
    }
}

impl Launch<'_> {
    fn cover_window(&mut self, [x, y]: [u32; 2], max_group_size: u32) {
        let rank = self.window.len();
        let lengths: [u64; 3] =
            std::array::from_fn(|direction| rank.checked_sub(direction + 1).map_or(1, |axis| self.window.length(axis)));
        // A thin window hands the items that it cannot use to the other directions.
        let mut items = u64::from((x * y).min(max_group_size));
        let wanted = [if lengths[1] == 1 { items } else { x.into() }, items, 64];
        for direction in 0..3 {
            let size = wanted[direction].min(lengths[direction].next_power_of_two()).min(items);
            items /= size;
            self.group_size[direction] = size as u32;
            let limit = if direction == 0 { i32::MAX as u64 / size } else { MAX_GROUPS };
            self.groups[direction] = lengths[direction].div_ceil(size).min(limit) as u32;
        }
    }

    fn cover_grid(&mut self, flow: &Flow, group: [u32; 2], [width, height]: [u32; 2], chunk: u32) {
        let axes = flow.axes;
        let mut sizes = vec![1; axes.rank()];
        for (axis, size) in [(Some(axes.x), width), (axes.y, height), (axes.z, chunk)] {
            axis.inspect(|&axis| sizes[axis] = u64::from(size));
        }
        self.tiles = sizes.iter().enumerate().map(|(axis, &size)| self.core.length(axis).div_ceil(size)).collect();
        self.chunk = chunk;
        self.groups[0] =
            self.tiles.iter().product::<u64>().try_into().expect("a grid in memory has fewer tiles than that");
        self.group_size = [group[0], group[1], 1];
    }

    /// The value of a number that the kernel takes as `ty`.
    pub fn number(&self, quantity: Quantity, ty: Type) -> Value {
        let layouts = &self.call.layouts;
        let bound = |cells: &Cells, axis: usize, end: usize| {
            if cells.is_empty() { 0 } else { [cells[axis].start, cells[axis].end][end] }
        };
        ty.of(match quantity {
            Quantity::Uniform(node) => return self.uniforms.get(node).cast(ty),
            Quantity::Extent(grid, axis) => layouts[grid.0].shape()[axis] as i64,
            Quantity::Stride(grid, axis) => layouts[grid.0].stride(axis) as i64,
            Quantity::Copies(version) => self.copied.contains(&version).into(),
            Quantity::Bound(Area::Region(stage), axis, end) => {
                bound(&self.uniforms.region(&self.round.graph.stages[stage]), axis, end)
            }
            Quantity::Bound(Area::Window, axis, end) => bound(&self.window, axis, end),
            Quantity::Bound(Area::Core, axis, end) => bound(&self.core, axis, end),
            Quantity::Chunk => self.chunk.into(),
            Quantity::Tiles(axis) => self.tiles[axis] as i64,
        })
    }
}
