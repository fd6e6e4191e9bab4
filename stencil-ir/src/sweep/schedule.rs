//! The tiles of a sweep over one region, wavefront by wavefront.

use super::dependence::{Distances, Reads, Skew, only};
use super::staging::Staging;
use super::tiling::{MAX_SHEAR, Tiles, Tiling};
use super::{Body, Kind, SweepPlan, TIME, Variant, Vector};
use crate::call::Call;
use crate::cells::Cells;
use crate::graph::{GridId, MAX_RANK};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// A number that a sweep's kernel takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Number {
    /// The first tile of the launch's wavefront; or its diagonal.
    First,
    /// The start (0) or the end (1) of the region along an axis.
    Bound(usize, usize),
    /// The time steps that are run.
    Steps,
    /// The tiles along a column, which one block runs in order.
    Chain,
    /// How many diagonals lie between neighbours along an axis.
    Weight(usize),
    /// A tile's size along a dimension.
    Side(usize),
    /// The factor by which the second dimension shears the first.
    Shear(usize, usize),
    /// How many iterations a line lags behind its neighbour along a dimension.
    Lag(usize),
    /// The lines of a tile.
    Lines,
    /// The iterations that it takes for all lines to reach their ends.
    Iterations,
    /// The threads of a block.
    Threads,
    /// The least cell of the box in shared memory along an axis, from the tile's origin.
    Corner(usize),
    /// The cells between neighbours in that box along an axis.
    Stride(usize),
    /// Where an array starts in shared memory, or -1.
    Base(usize),
    /// The entries of a list of cells.
    Entries(List),
}

/// A list that a sweep's kernel takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum List {
    /// The cells that a tile copies to shared memory, as two `i32`s each.
    CopiedIn,
    /// Those that it copies back.
    CopiedOut,
    /// The origin of each tile, as a [`Vector`].
    Tiles,
}

impl List {
    /// Each, at the position of its discriminant.
    pub const ALL: [List; 3] = [List::CopiedIn, List::CopiedOut, List::Tiles];
}

/// The dependences of a sweep over one region.
pub(super) struct Analysis {
    reads: Vec<Reads>,
    distances: Distances,
    lengths: Vector,
    /// A swept grid that is read across a periodic edge.
    pub wrapped: Option<GridId>,
}

impl Analysis {
    pub fn new(body: &Body, call: &Call, region: &Cells) -> Analysis {
        let mut lengths = [1; MAX_RANK + 1];
        body.dimensions().for_each(|(dimension, axis)| lengths[dimension] = region.length(axis) as i64);
        let reads: Vec<Reads> = body.arrays.iter().map(|array| Reads::new(body, array, call, region)).collect();
        let mut distances = Distances::default();
        for (position, (array, reads)) in body.arrays.iter().zip(&reads).enumerate() {
            // What a tile copies is safe only if even the points that a border cuts off keep their order.
            let may_be_copied = position < body.stageable && !reads.wraps;
            distances.add(body, array, &reads.boxes, Some(&lengths).filter(|_| !may_be_copied));
        }
        let wrapped = body.arrays.iter().zip(&reads).find(|(_, reads)| reads.wraps).map(|(array, _)| array.name);
        Analysis { reads, distances, lengths, wrapped }
    }

    /// Whether tiles gain by spanning several steps.
    pub fn suits_time(&self) -> bool {
        self.wrapped.is_none() && self.distances.skew(true).steepest(TIME) <= MAX_SHEAR
    }

    /// Whether the periodic edges shear the tiles more than the offsets alone would.
    fn is_sheared_by_wrapping(&self, body: &Body) -> bool {
        let mut plain = Distances::default();
        for array in &body.arrays {
            let reads: Vec<Cells> = array.reads.iter().map(|&read| only(read, body.rank())).collect();
            plain.add(body, array, &reads, None);
        }
        let [with, without] = [&self.distances, &plain].map(|distances| distances.skew(false));
        (0..=MAX_RANK).any(|dimension| with.steepest(dimension) > without.steepest(dimension))
    }

    fn tiling(&self, body: &Body, steps: u64, plan: SweepPlan) -> (Tiling, Vector) {
        let mut lengths = self.lengths;
        lengths[TIME] = steps as i64;
        (Tiling::new(body, self.distances.skew(steps > 1), &lengths, plan), lengths)
    }
}

/// All that a kernel may have as constants.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sizes {
    rank: usize,
    tiling: Tiling,
    staging: Staging,
    entries: [usize; 2],
    threads: u32,
}

impl Sizes {
    /// The value of `number`, if it is one of these.
    pub fn get(&self, number: Number) -> Option<i64> {
        let (Tiling { skew, sizes }, rank) = (&self.tiling, self.rank);
        Some(match number {
            Number::Side(dimension) => sizes[dimension],
            Number::Shear(_, by) if sizes[by] == 1 => 0,
            Number::Shear(dimension, by) => skew.factors[dimension][by],
            Number::Lag(dimension) => skew.lags[dimension],
            Number::Lines => sizes[..rank].iter().product(),
            Number::Iterations => {
                sizes[rank] + (0..rank).map(|across| skew.lags[across] * (sizes[across] - 1)).sum::<i64>()
            }
            Number::Threads => self.threads.into(),
            Number::Corner(axis) => self.staging.corner[axis].into(),
            Number::Stride(axis) => self.staging.strides[axis].into(),
            Number::Base(array) => self.staging.bases[array].unwrap_or(-1).into(),
            Number::Entries(list) => self.entries[list as usize] as i64,
            Number::First | Number::Bound(..) | Number::Steps | Number::Chain | Number::Weight(_) => return None,
        })
    }
}

/// What the inspector finds for some steps of a sweep over a region that is not empty.
#[derive(Clone, Debug)]
pub struct Schedule {
    /// The points of each step.
    pub region: Cells,
    /// The time steps.
    pub(crate) steps: u64,
    /// The kernel that runs it on a GPU.
    pub variant: Variant,
    /// The shape of its tiles.
    pub sizes: Sizes,
    /// The first point of each tile, which may lie outside the region: its step, and its index along
    /// the axis of each other dimension.
    pub origins: Vec<Vector>,
    /// In order, the ranges of `origins` that may run at once.
    pub wavefronts: Vec<Range<usize>>,
    /// How many tiles follow each other along the last dimension from each origin.
    pub chain: i64,
    /// What it comes to, in words for people.
    pub(crate) description: String,
    /// The [`Number::Weight`] of each axis.
    weights: [i64; MAX_RANK],
    /// The entries of [`List::CopiedIn`] and of [`List::CopiedOut`].
    pub cells: [Vec<[i32; 2]>; 2],
}

impl Schedule {
    pub(super) fn new(body: &Body, call: &Call, region: Cells, steps: u64, plan: SweepPlan, variant: Variant) -> Self {
        let analysis = Analysis::new(body, call, &region);
        let (tiling, lengths) = analysis.tiling(body, steps, plan);
        let has_tiles = variant != Variant::Diagonals;
        let staging = Staging::new(body, call, &tiling, &analysis.reads, if has_tiles { plan.shared_bytes } else { 0 });
        let cells = staging.lists(body, &tiling, &analysis.reads);
        // A block needs no more threads than have a line, or a few cells to copy.
        let busy = tiling.sizes[..body.rank()].iter().product::<i64>().max(i64::from(staging.bytes) / 16) as u32;
        let threads = if has_tiles { plan.threads.min(busy.next_multiple_of(32)) } else { plan.threads }.max(1);
        let sizes = Sizes { rank: body.rank(), tiling, staging, entries: cells.each_ref().map(Vec::len), threads };

        let (origins, wavefronts, description) = Default::default();
        let weights = weights(body, &tiling.skew);
        let mut schedule =
            Schedule { region, steps, variant, sizes, origins, wavefronts, chain: 1, description, weights, cells };
        if has_tiles {
            schedule.list_tiles(body, lengths);
        }
        schedule.description = schedule.describe(body);
        if let Some(grid) = analysis.wrapped.filter(|_| analysis.is_sheared_by_wrapping(body)) {
            let name = &body.graph.grids[grid.0].name;
            schedule.description += &format!(
                " (slow: `{name}` is read diagonally across a periodic edge, so a row waits for all of the one before)"
            );
        }
        schedule
    }

    /// Whether `plan` leaves no array out of shared memory for lack of space.
    pub(super) fn admits_all(body: &Body, call: &Call, region: &Cells, plan: SweepPlan) -> bool {
        let analysis = Analysis::new(body, call, region);
        let steps = if body.spans_time && analysis.suits_time() { call.step_count().min(plan.steps.into()) } else { 1 };
        !Staging::new(body, call, &analysis.tiling(body, steps, plan).0, &analysis.reads, plan.shared_bytes).is_short
    }

    fn list_tiles(&mut self, body: &Body, mut lengths: Vector) {
        let (tiling, rank) = (self.sizes.tiling, body.rank());
        let first =
            |axis: usize| if body.sweep.reversed[axis] { self.region.end[axis] - 1 } else { self.region.start[axis] };
        // Columns begin their tiles where cache lines do.
        let mut phases = Vector::default();
        for (dimension, axis) in body.dimensions().filter(|&(_, axis)| axis == body.inner_axis()) {
            if body.kind == Kind::Columns && tiling.sizes[dimension] < lengths[dimension] {
                let before = if body.sweep.reversed[axis] { -self.region.end[axis] } else { self.region.start[axis] };
                phases[dimension] = before.rem_euclid(tiling.sizes[dimension]);
            }
        }
        if body.kind == Kind::Columns {
            self.chain = (lengths[rank] + phases[rank] - 1) / tiling.sizes[rank] + 1;
            lengths[rank] = 1;
        }
        let tiles = Tiles::list(&tiling, &lengths[..=rank], &phases);
        // Keys are sorted, which is quicker than moving the tiles.
        let mut order: Vec<(i64, usize)> = tiles.wavefronts.into_iter().zip(0..).collect();
        order.sort_unstable();
        let firsts =
            Vec::from_iter(body.dimensions().map(|(at, axis)| (at, first(axis), i64::from(body.direction(axis)))));
        let in_indices = |mut origin: Vector| {
            for &(at, first, direction) in &firsts {
                origin[at] = first + origin[at] * direction;
            }
            origin
        };
        self.origins = order.iter().map(|&(_, tile)| in_indices(tiles.origins[tile])).collect();
        for wavefront in order.chunk_by(|a, b| a.0 == b.0) {
            let start = self.wavefronts.last().map_or(0, |last| last.end);
            self.wavefronts.push(start..start + wavefront.len());
        }
    }

    fn describe(&self, body: &Body) -> String {
        let Sizes { tiling, staging, threads, .. } = &self.sizes;
        let mut sides = vec![String::new(); body.rank()];
        body.dimensions().for_each(|(dimension, axis)| sides[axis] = tiling.sizes[dimension].to_string());
        let mut text = match (self.variant, body.kind) {
            (Variant::Diagonals, _) => return format!("{} diagonals", self.diagonals()),
            (_, Kind::Columns) => format!("columns along axis {}", body.line_axis()),
            (_, Kind::Wavefronts) => format!("{} wavefronts steps={}", self.wavefronts.len(), tiling.sizes[TIME]),
        };
        text += &format!(" tile={}", sides.join("x"));
        if *threads > 1 || staging.bytes > 0 {
            let (admitted, all) = (staging.bases.iter().flatten().count(), body.arrays.len());
            text += &format!(" threads={threads} shared={admitted}/{all} arrays in {} bytes", staging.bytes);
        }
        text + if self.variant == Variant::Constant { " constant" } else { "" }
    }

    /// The value of a number, in the launch for the tiles or the diagonal from `first` on.
    pub fn number(&self, number: Number, first: i64) -> i64 {
        self.sizes.get(number).unwrap_or_else(|| match number {
            Number::Bound(axis, end) => [self.region.start[axis], self.region.end[axis]][end],
            Number::Steps => self.steps as i64,
            Number::Chain => self.chain,
            Number::Weight(axis) => self.weights[axis],
            _ => first,
        })
    }

    /// The threads of a block.
    pub fn threads(&self) -> u32 {
        self.sizes.threads
    }

    /// The shared memory of a block.
    pub fn shared_bytes(&self) -> usize {
        self.sizes.staging.bytes as usize
    }

    /// How many diagonals a step has. The points of each are independent.
    pub fn diagonals(&self) -> i64 {
        1 + (0..self.region.rank()).map(|axis| self.weights[axis] * (self.region.length(axis) as i64 - 1)).sum::<i64>()
    }

    /// The lines of the tile at `origin`, in an order in which they may run: each one's place among its
    /// neighbours along the last dimension but one, and its first point. Those outside the steps are left out.
    pub fn lines<'s>(&'s self, body: &'s Body, origin: &'s Vector) -> impl Iterator<Item = (i64, [i64; MAX_RANK])> {
        let tiling = &self.sizes.tiling;
        let in_time = tiling.lines(body.rank()).filter(|y| origin[TIME] + y[TIME] < self.steps as i64);
        in_time.map(|y| {
            let mut point = tiling.displacement(body, &y);
            body.dimensions().for_each(|(dimension, axis)| point[axis] += origin[dimension]);
            (y[body.rank() - 1], point)
        })
    }

    /// From a line's point to that of the next line in the same iteration.
    pub fn between_lines(&self, body: &Body) -> [i64; MAX_RANK] {
        self.sizes.tiling.between_lines(body)
    }
}

/// A point's diagonal is the sum of its skewed coordinates along the lines and wherever there is a lag.
fn weights(body: &Body, skew: &Skew) -> [i64; MAX_RANK] {
    let (mut pending, mut weights) = (skew.lags, [0; MAX_RANK]);
    pending[body.rank()] = 1;
    for (dimension, axis) in body.dimensions().rev() {
        weights[axis] = pending[dimension];
        (0..dimension).for_each(|by| pending[by] += pending[dimension] * skew.factors[dimension][by]);
    }
    weights
}
