//! Joins short rows into long ones, so that a row function's vectors are full and its calls are few.
//!
//! If all arrays have a row every ten cells, a neighbour is at the same distance in each of them, and a hundred rows
//! are one of a thousand cells. An array that has other strides is copied to a workspace that has these. The rows may
//! have *gaps* between them: a border, a halo or padding. The function computes those too, and their values are
//! dropped. For `v = u[i, j - 1] + u[i, j + 1]` on the inner cells of three rows of five:
//!
//! ```text
//! read      r r r r r|r r r r r|r r r r r
//! computed    x x x . . x x x . . x x x        one call; `.` is a gap
//! ```

use super::axes::{ALONG, Shape, Strides, halo};
use super::pass::Pass;
use super::row::Array;
use super::workspace::Workspace;
use std::array::from_fn;
use std::cmp::Ordering;
use stencil_ir::cpu::ForallSchedule;
use stencil_ir::{Cells, MAX_RANK};

/// Rows of so many cells gain nothing from being joined.
const LONG_ROW: usize = 192;

/// Rows of fewer cells repay loading what is the same throughout each of them.
const SHORT_ROW: usize = 48;

/// Fewer rows are computed sooner than a way to join them is chosen.
const FEWEST_ROWS: usize = 24;

/// In a CPU schedule's instructions: the call of a row function, what each of its arrays adds, and the copy of a row.
const CALL: f64 = 60.0;
const CALL_FOR_EACH_ARRAY: f64 = 10.0;
const COPY: f64 = 4.0;
/// The bytes that an instruction copies.
const COPIED_BYTES: f64 = 8.0;

/// How the rows of an area are joined.
#[derive(Clone, Copy, Debug)]
pub(super) struct Joint {
    /// The first of the axes that make one row.
    pub axis: usize,
    /// Those that all arrays have along these axes.
    strides: Strides,
    /// The first axis from which on no other thread has a part of the grids, so that gaps may be touched.
    uncut: usize,
    /// Whether joining makes any array need a copy.
    pub copies: bool,
}

/// The CPU schedule that suits the rows of `region`, and how many functions come before its own.
pub(super) fn schedule_for<'a>(schedule: &'a ForallSchedule, region: &Cells) -> (&'a ForallSchedule, usize) {
    match &schedule.for_short_rows {
        Some(other) if region.length(ALONG) < SHORT_ROW && region.count() >= FEWEST_ROWS * region.length(ALONG) => {
            (other, schedule.layers.iter().map(|layer| layer.function_count()).sum())
        }
        _ => (schedule, 0),
    }
}

impl Joint {
    /// The cells from the first of `area` to its last, along the joined axes.
    fn span(&self, area: &Cells) -> usize {
        (self.axis..MAX_RANK).map(|axis| (area.length(axis) - 1) * self.strides[axis]).sum::<usize>() + 1
    }

    fn has_gaps(&self, area: &Cells) -> bool {
        self.span(area) > (self.axis..MAX_RANK).map(|axis| area.length(axis)).product()
    }

    /// `area` as long rows, which run on past its last axis.
    pub fn rows(&self, area: &Cells) -> Cells {
        let mut rows = area.flattened(from_fn(|axis| axis < self.axis));
        rows.end[ALONG] = rows.start[ALONG] + self.span(area) as i64;
        rows
    }

    /// The strides by which an array that has its `own` can be used over `area`, if it can.
    pub fn adopt(&self, own: Strides, area: &Cells) -> Option<Strides> {
        let fits = (self.axis..MAX_RANK).all(|axis| area.length(axis) == 1 || own[axis] == self.strides[axis]);
        (fits && (self.uncut <= self.axis + 1 || !self.has_gaps(area)))
            .then(|| from_fn(|axis| if axis < self.axis { own[axis] } else { self.strides[axis] }))
    }

    /// Whether the gaps of `area` hold no cell of `other`, which contains it.
    pub fn skips_none_of(&self, area: &Cells, other: &Cells) -> bool {
        !self.has_gaps(area) || (self.axis + 1..MAX_RANK).all(|axis| area.length(axis) == other.length(axis))
    }

    /// An array over `area` in `workspace`. Along an outer axis that `varies` leaves out, it has one layer for all.
    pub fn array(&self, workspace: &mut Workspace, area: &Cells, size: usize, varies: [bool; MAX_RANK]) -> Array {
        let array = workspace.array(&self.rows(area), size);
        let stride = |axis: usize| match axis < self.axis {
            true => array.stride(axis) * usize::from(varies[axis]),
            false => self.strides[axis] * size,
        };
        array.restrided(area.start, from_fn(stride))
    }

    /// Zeroes the gaps of an [`array`](Joint::array) whose cells are still to be filled. What an earlier subtile left
    /// there could be a subnormal float, which is slow to compute with.
    ///
    /// # Safety
    /// The array was made for `area` and `size`, and nothing else uses it meanwhile.
    pub unsafe fn clear_gaps(&self, array: &Array, area: &Cells, size: usize) {
        if self.has_gaps(area) {
            let rows = self.rows(area);
            // SAFETY: the array has these rows.
            rows.rows().for_each(|row| unsafe { array.address(row).write_bytes(0, rows.length(ALONG) * size) });
        }
    }

    /// The shape of a subtile of `area` with about as many cells as `usual`. It has all of the inner axes.
    pub fn subtile(&self, area: &Cells, usual: Shape) -> Shape {
        // More planes of shorter rows have less halo.
        let planes = if self.axis > 0 && usual[self.axis - 1] > 1 { 2 } else { 1 };
        from_fn(|axis| match axis.cmp(&self.axis) {
            Ordering::Less => usual[axis] * if axis + 1 == self.axis { planes } else { 1 },
            Ordering::Equal => usual[axis..].iter().product::<usize>().div_ceil(planes * self.strides[axis]),
            Ordering::Greater => area.length(axis),
        })
    }
}

impl Pass<'_> {
    /// The cheapest way to join the rows of `area`, unless they are best left apart. `tile` is the thread's.
    pub(super) fn joint(&self, area: &Cells, tile: &Cells) -> Option<Joint> {
        let is_uncut = |axis: usize| tile.start[axis] == i64::MIN && tile.end[axis] == i64::MAX;
        let uncut = (0..MAX_RANK).rfind(|&axis| !is_uncut(axis)).map_or(0, |axis| axis + 1);
        let apart = Joint { axis: ALONG, strides: [0, 0, 0, 1], uncut, copies: true };
        let (mut best, mut row) = (None, area.length(ALONG));
        let mut dense = apart.strides;
        for axis in (MAX_RANK - self.schedule.joinable_axes..ALONG).rev() {
            if row >= LONG_ROW || row == area.count() || area.count() < FEWEST_ROWS * area.length(ALONG) {
                break;
            }
            let (inner, halos) = (axis + 1, self.halos(axis + 1));
            dense[axis] = dense[inner] * (area.length(inner) + halos);
            // A grid's own strides save copying it, if they leave room for the halos.
            let has_room = |own: &Strides| {
                own[ALONG] == 1
                    && (axis..ALONG).all(|at| own[at] >= own[at + 1] * (area.length(at + 1) + self.halos(at + 1)))
            };
            let grids =
                self.targets.iter().map(|target| target.strides()).chain(self.sources.iter().map(|it| it.strides));
            for strides in grids.into_iter().find(has_room).into_iter().chain([dense]) {
                let (cost, joint) = self.priced(Joint { axis, strides, ..apart }, area);
                let (least, _) = best.get_or_insert_with(|| self.priced(apart, area));
                if cost < *least {
                    best = Some((cost, joint));
                }
            }
            row *= area.length(axis);
        }
        let joined = best.map(|(_, joint)| joint).filter(|joint| joint.axis < ALONG);
        joined.or(self.schedule.spans_rows.then_some(apart))
    }

    /// Whether it would join the rows of its whole region.
    pub(super) fn joins_rows(&self) -> bool {
        !self.region.is_empty() && self.joint(&self.region, &Cells::EVERYWHERE).is_some()
    }

    /// The most cells by which any array is longer than its subtile along `axis`.
    fn halos(&self, axis: usize) -> usize {
        let layers = self.schedule.layers.iter().map(|layer| halo(layer.halo, self.stage.rank()));
        let halos = layers.chain(self.sources.iter().map(|source| source.halo));
        halos.map(|[low, high]| (high[axis] - low[axis]) as usize).max().unwrap_or(0)
    }

    /// About how many instructions `area` takes that way; and the joint, which now knows whether it copies.
    fn priced(&self, joint: Joint, area: &Cells) -> (f64, Joint) {
        let (rows, schedule) = (joint.rows(area), self.schedule);
        let parts = schedule.layers.iter().flat_map(|layer| &layer.parts);
        let lanes =
            parts.clone().map(|part| part.lanes).min().filter(|_| schedule.inputs.gathers.is_empty()).unwrap_or(1);
        let width = rows.length(ALONG);
        let iterations = if width < lanes { width } else { width / lanes + 1 };
        let call = parts.count() as f64 * CALL + schedule.places.len() as f64 * CALL_FOR_EACH_ARRAY;
        let computing = (rows.count() / width) as f64 * (call + iterations as f64 * schedule.cost);

        let views = self.sources.iter().filter(|source| source.in_grid(area, Some(&joint)).is_none());
        let targets = self.targets.iter().filter(|target| self.in_grid(target, area, &joint).is_none());
        let sizes = views.map(|source| source.ty.size()).chain(targets.map(|target| target.ty.size()));
        let of_row = |size: usize| COPY + (area.length(ALONG) * size) as f64 / COPIED_BYTES;
        let copying = (area.count() / area.length(ALONG)) as f64 * sizes.map(of_row).sum::<f64>();
        (computing + copying, Joint { copies: copying > 0.0 || schedule.spans_rows, ..joint })
    }
}
