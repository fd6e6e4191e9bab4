//! Cuts the cells of a time tile's passes into trapezoids for threads, and each trapezoid into tiles for the cache.
//!
//! An axis that is cut is taken as a ring. Between two cuts lies a span that *narrows* on both sides by each pass's
//! lag, and so depends on nothing outside it. At each cut a span *widens* by as much, and depends on both neighbours:
//!
//! ```text
//! last pass    ww\nn/wwww\nn/ww
//! first pass   \nnnnnn/\nnnnnn/
//! ```
//!
//! A trapezoid has one span along each axis. Those with equally many widening spans are independent: a *phase*.

use super::Blocking;
use super::lags::Lags;
use std::array::from_fn;
use std::ops::Range;
use stencil_ir::{Cells, MAX_RANK};

#[derive(Clone, Copy, Debug)]
pub(super) enum Span {
    Whole,
    /// From the cut with this number to the next.
    Narrowing(usize),
    /// Around the cut with this number.
    Widening(usize),
}

pub(super) type Trapezoid = [Span; MAX_RANK];

pub(super) struct Trapezoids<'a> {
    lags: &'a Lags,
    passes: usize,
    blocking: &'a Blocking,
    greatest: [usize; MAX_RANK],
}

impl<'a> Trapezoids<'a> {
    /// Those of the first `passes`.
    pub fn new(lags: &'a Lags, passes: usize, blocking: &'a Blocking) -> Trapezoids<'a> {
        let greatest = lags.greatest(passes);
        for (axis, &lag) in greatest.iter().enumerate() {
            // Threads would race otherwise, or a tile would need a later one.
            let (length, cuts) = (lags.hull.length(axis), blocking.cuts[axis]);
            assert!(cuts == 0 || length / cuts / 2 >= lag);
            assert!(cuts > 0 || !lags.wraps[axis] || blocking.tile[axis] >= length);
        }
        Trapezoids { lags, passes, blocking, greatest }
    }

    /// In order, each with its trapezoids in row-major order.
    pub fn phases(&self) -> Vec<Vec<Trapezoid>> {
        let mut trapezoids = vec![[Span::Whole; MAX_RANK]];
        for (axis, &cuts) in self.blocking.cuts.iter().enumerate().filter(|&(_, &cuts)| cuts > 0) {
            let spans = (0..cuts).flat_map(|cut| [Span::Widening(cut), Span::Narrowing(cut)]);
            let spans = spans.filter(|span| self.greatest[axis] > 0 || matches!(span, Span::Narrowing(_)));
            let with_each = |trapezoid: Trapezoid| {
                spans.clone().map(move |span| from_fn(|at| if at == axis { span } else { trapezoid[at] }))
            };
            trapezoids = trapezoids.into_iter().flat_map(with_each).collect();
        }
        let mut phases = vec![Vec::new(); MAX_RANK + 1];
        for trapezoid in trapezoids {
            phases[trapezoid.iter().filter(|span| matches!(span, Span::Widening(_))).count()].push(trapezoid);
        }
        phases.retain(|phase| !phase.is_empty());
        phases
    }

    /// Calls `run` with a pass's number and a box of cells, for all of `trapezoid`, in an order that the lags allow.
    pub fn visit(&self, trapezoid: Trapezoid, run: &mut dyn FnMut(usize, &Cells)) {
        let hull = self.lags.hull;
        let lines: [Line; MAX_RANK] = from_fn(|axis| self.line(axis, trapezoid[axis]));
        // The first axis is the fastest, so that a tile finds most of its halo still in the cache.
        for mut number in 0..lines.iter().map(|line| line.tiles).product() {
            let tile: [i64; MAX_RANK] = from_fn(|axis| {
                let index = number % lines[axis].tiles;
                number /= lines[axis].tiles;
                index as i64
            });
            for (pass, lag) in self.lags.of_pass[..self.passes].iter().enumerate() {
                let ranges: [Range<i64>; MAX_RANK] = from_fn(|axis| lines[axis].cells(tile[axis], lag[axis]));
                if !ranges.iter().any(Range::is_empty) {
                    let area = Cells::between(from_fn(|axis| ranges[axis].start), from_fn(|axis| ranges[axis].end));
                    unwrap(area, &hull, 0, &mut |area| run(pass, area));
                }
            }
        }
    }

    fn line(&self, axis: usize, span: Span) -> Line {
        let (hull, cuts) = (&self.lags.hull, self.blocking.cuts[axis]);
        let cut = |number: usize| hull.start[axis] + (hull.length(axis) as u128 * number as u128 / cuts as u128) as i64;
        let (ends, slopes) = match span {
            Span::Whole => ([hull.start[axis], hull.end[axis]], [0, 0]),
            Span::Narrowing(number) => ([cut(number), cut(number + 1)], [1, -1]),
            Span::Widening(number) => ([cut(number); 2], [-1, 1]),
        };
        let size = self.blocking.tile[axis];
        if size >= hull.length(axis) {
            return Line { ends, slopes, tiles: 1, leaning: None };
        }
        let reach = (ends[1] - ends[0]) as usize + (slopes[1] + 1) as usize * self.greatest[axis];
        let tiles = reach.div_ceil(size).max(1);
        // One side of a trapezoid leans as the tiles do, and only those at the other are cut short.
        let first = if matches!(span, Span::Narrowing(_)) { ends[1] - (tiles * size) as i64 } else { ends[0] };
        Line { ends, slopes, tiles, leaning: Some((first, size as i64)) }
    }
}

/// A span and its tiles.
struct Line {
    /// Its start and its end at no lag, and how those move with the lag.
    ends: [i64; 2],
    slopes: [i64; 2],
    tiles: usize,
    /// The start of the first tile at no lag, and the size of each.
    leaning: Option<(i64, i64)>,
}

impl Line {
    fn cells(&self, tile: i64, lag: i64) -> Range<i64> {
        let [start, end] = from_fn(|side| self.ends[side] + self.slopes[side] * lag);
        match self.leaning {
            Some((first, size)) => start.max(first + tile * size - lag)..end.min(first + (tile + 1) * size - lag),
            None => start..end,
        }
    }
}

/// Visits `area`, with the cells before the start of `hull` moved to its end, along `axis` and the later ones.
fn unwrap(area: Cells, hull: &Cells, axis: usize, visit: &mut dyn FnMut(&Cells)) {
    let Some(axis) = (axis..MAX_RANK).find(|&axis| area.start[axis] < hull.start[axis]) else { return visit(&area) };
    let (mut before, mut after, length) = (area, area, hull.length(axis) as i64);
    (before.start[axis], before.end[axis]) = (area.start[axis] + length, area.end[axis].min(hull.start[axis]) + length);
    after.start[axis] = hull.start[axis];
    [before, after].into_iter().filter(|part| !part.is_empty()).for_each(|part| unwrap(part, hull, axis + 1, visit));
}
