//! Which planes a marching block keeps in shared memory, and how far each reaches past its tile.

use super::{NeededOffsets, Walk};
use crate::gpu::schedule::{Hull, Shift, Use, hull, pack_cells};

/// Consecutive planes of one step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ring {
    pub step: usize,
    /// The first cell of the oldest plane, relative to the block's first.
    pub first: Shift,
    /// The planes that an iteration reads.
    pub planes: i32,
    pub height: i32,
    pub width: i32,
    /// The cells of an aligned access.
    pub pack: i32,
}

impl Ring {
    fn around(step: usize, [low, high]: Hull, pack: i32) -> Ring {
        let first = Shift { x: low.x - low.x.rem_euclid(pack), ..low };
        let Shift { z, y, x } = high - first;
        Ring { step, first, planes: z + 1, height: y + 1, width: x / pack * pack + pack, pack }
    }

    fn cover(self) -> Hull {
        [self.first, self.first + Shift { z: self.planes - 1, y: self.height - 1, x: self.width - 1 }]
    }

    pub fn holds(self, place: Use) -> bool {
        place.step == self.step && (0..self.planes).contains(&(place.shift.z - self.first.z))
    }

    /// The cells of all its slots.
    pub fn cells(self) -> i32 {
        (self.planes + 1) * self.height * self.width
    }
}

/// How a block fills the next plane of each computed step: in *items* of a thread's width, taken row by row.
pub(crate) struct Production<'a> {
    pub rings: Vec<Ring>,
    /// That of one item.
    pub walk: Walk<'a>,
    pub places: NeededOffsets,
    /// The first cell of the first item, relative to the block's first.
    pub first: Shift,
    /// The items along x and y.
    pub items: [i32; 2],
}

impl<'a> Production<'a> {
    fn new(walk: &Walk<'a>, places: &NeededOffsets, block: [u32; 2]) -> Option<Production<'a>> {
        let of_step = |&step: &usize| Some((step, of_block(walk, block, hull(walk.fresh(places, step))?)));
        let covers = Vec::from_iter(walk.route.pipeline.computed.iter().filter_map(of_step));
        let newest = covers.iter().map(|(_, [_, high])| high.z).max()?;
        let ring =
            |(step, [low, high]): (usize, Hull)| Ring::around(step, [low, Shift { z: newest, ..high }], walk.cells);
        let rings = Vec::from_iter(covers.into_iter().map(ring));
        let [low, high] = hull(rings.iter().flat_map(|ring| ring.cover()))?;
        let items = [(high.x - low.x + 1) / walk.cells, high.y - low.y + 1];
        let walk = walk.of_planes(newest + 1);
        Some(Production { rings, places: walk.iteration(), walk, first: Shift { z: 0, ..low }, items })
    }

    /// The iterations that pass until its rings are full.
    pub fn lead(&self) -> i32 {
        self.rings.iter().map(|ring| ring.planes).max().unwrap_or(0)
    }

    /// The cells of `step` that all its items read, relative to the block's first.
    fn cover(&self, step: usize) -> Option<Hull> {
        let last = Shift { z: 0, y: self.items[1] - 1, x: (self.items[0] - 1) * self.walk.cells };
        hull(self.places[step].iter().copied()).map(|[low, high]| [self.first + low, self.first + last + high])
    }
}

/// All planes of a block.
pub(crate) struct Planes<'a> {
    /// Those that are copied from grids.
    pub fetched: Vec<Ring>,
    pub production: Option<Production<'a>>,
}

impl<'a> Planes<'a> {
    /// Those of a block of this size, whose iteration needs `places`.
    pub fn new(walk: &Walk<'a>, places: &NeededOffsets, block: [u32; 2]) -> Planes<'a> {
        let (pipeline, production, mut fetched) =
            (walk.route.pipeline, Production::new(walk, places, block), Vec::new());
        let aligned = pipeline.alignment.min(1 << (block[0] * walk.cells as u32).trailing_zeros());
        for &step in walk.route.functions.iter().filter(|&&step| walk.strategies[step].has_planes()) {
            let cover = |wanted: &dyn Fn(Shift) -> bool| {
                hull(walk.fresh(places, step).filter(|&shift| wanted(shift))).map(|own| of_block(walk, block, own))
            };
            let produced = production.as_ref().and_then(|production| production.cover(step));
            let with_produced = |own: Option<Hull>| hull(own.into_iter().chain(produced).flatten());
            let is_beside = |shift| !walk.strategies[step].has_queue() || !walk.is_in_column(Use { step, shift });
            let Some([low, high]) = with_produced(cover(&is_beside)).or_else(|| cover(&|_| true)) else { continue };
            let is_within = |shift: Shift| (low.z..=high.z).contains(&shift.z);
            // A queue's newest cells have a ring of their own, with no halo, unless they come through registers.
            let newest = cover(&|shift| !is_within(shift)).filter(|_| !walk.is_prefetched[step]);
            let pack = pack_cells(pipeline.steps[step].ty, aligned) as i32;
            fetched.extend(
                with_produced(cover(&is_within)).into_iter().chain(newest).map(|it| Ring::around(step, it, pack)),
            );
        }
        Planes { fetched, production }
    }

    pub fn rings(&self) -> impl Iterator<Item = Ring> {
        self.fetched.iter().chain(self.production.iter().flat_map(|production| &production.rings)).copied()
    }
}

/// The cells that a block needs, if each thread needs this hull around its first.
fn of_block(walk: &Walk, block: [u32; 2], [low, high]: Hull) -> Hull {
    let [across, down] = block.map(|threads| threads as i32 - 1);
    [low, high + Shift { z: 0, y: down * walk.rows, x: across * walk.cells }]
}
