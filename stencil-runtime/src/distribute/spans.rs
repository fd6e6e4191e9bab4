//! Sets of indices along one axis, and the windows that hold them.

use std::ops::Range;
use stencil_compiler::call::Cells;
use stencil_compiler::distribute::FAR;

/// Every index.
pub(super) const ALL: Range<i64> = -FAR..FAR;

/// Both ends of an axis, a share and one more. Beyond that, a set takes in the cells of its smallest gap.
const MOST_STRETCHES: usize = 4;

pub(super) fn overlap(a: &Range<i64>, b: &Range<i64>) -> Range<i64> {
    a.start.max(b.start)..a.end.min(b.end)
}

pub(super) fn hull(a: &Range<i64>, b: &Range<i64>) -> Range<i64> {
    a.start.min(b.start)..a.end.max(b.end)
}

/// Stretches of indices: in order, none empty, and with gaps between them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Spans(Vec<Range<i64>>);

impl FromIterator<Range<i64>> for Spans {
    fn from_iter<I: IntoIterator<Item = Range<i64>>>(ranges: I) -> Spans {
        let mut spans = Spans::default();
        ranges.into_iter().for_each(|range| spans.add(range));
        spans
    }
}

impl Spans {
    pub fn of(range: Range<i64>) -> Spans {
        [range].into_iter().collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<i64>> {
        self.0.iter().cloned()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, range: Range<i64>) {
        if range.is_empty() {
            return;
        }
        let first = self.0.partition_point(|known| known.end < range.start);
        let end = self.0.partition_point(|known| known.start <= range.end);
        let joined = self.0.drain(first..end).fold(range, |joined, known| hull(&joined, &known));
        self.0.insert(first, joined);
        self.close_gaps(MOST_STRETCHES);
    }

    pub fn add_all(&mut self, other: &Spans) {
        other.iter().for_each(|range| self.add(range));
    }

    fn close_gaps(&mut self, most_stretches: usize) {
        while self.0.len() > most_stretches {
            let gap = |&after: &usize| self.0[after].start.abs_diff(self.0[after - 1].end);
            let after = (1..self.0.len()).min_by_key(gap).expect("there is a gap");
            self.0[after - 1].end = self.0.remove(after).end;
        }
    }

    pub fn within(&self, bounds: &Range<i64>) -> Spans {
        self.iter().map(|range| overlap(&range, bounds)).collect()
    }

    pub fn lies_in(&self, bounds: &Range<i64>) -> bool {
        self.iter().all(|range| bounds.start <= range.start && range.end <= bounds.end)
    }

    pub fn hull(&self) -> Range<i64> {
        self.0.first().zip(self.0.last()).map_or(0..0, |(first, last)| first.start..last.end)
    }
}

/// The boxes of cells whose index along each axis is in its set.
pub(super) fn boxes(axes: &[Spans]) -> Vec<Cells> {
    let widen = |boxes: Vec<Vec<Range<i64>>>, axis: &Spans| {
        boxes.iter().flat_map(|ranges| axis.iter().map(|range| [&ranges[..], &[range]].concat())).collect()
    };
    axes.iter().fold(vec![Vec::new()], widen).into_iter().map(Cells::from_iter).collect()
}

/// The cells along a track that a buffer holds; see [`stencil_compiler::distribute`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Window {
    pub origins: [i64; 2],
    pub seam: i64,
    pub length: i64,
}

impl Window {
    pub const WHOLE: Window = Window { origins: [0; 2], seam: FAR, length: FAR };

    pub fn of(range: &Range<i64>) -> Window {
        Window::around(&Spans::of(range.clone()), 0)
    }

    /// The smallest that holds `spans`, and `margin` cells beside them.
    pub fn around(spans: &Spans, margin: i64) -> Window {
        let mut held: Spans =
            spans.iter().map(|span| (span.start - margin).max(0)..FAR.min(span.end + margin)).collect();
        held.close_gaps(2);
        let length = held.iter().map(|stretch| stretch.end - stretch.start).sum();
        match &held.0[..] {
            [first, second] => {
                let seam = first.end - first.start;
                Window { origins: [first.start, second.start - seam], seam, length }
            }
            _ => Window { origins: [held.hull().start; 2], seam: length, length },
        }
    }

    pub fn local(self, global: i64) -> i64 {
        (global - self.origins[0]).min((global - self.origins[1]).max(self.seam))
    }

    /// How many cells it holds of an axis of this length.
    pub fn extent(self, whole: usize) -> usize {
        self.local(whole as i64).clamp(0, self.length) as usize
    }

    /// Whether both hold the same cells of an axis of this length.
    pub fn is_like(self, other: Window, whole: usize) -> bool {
        let stretches = |window: Window| {
            let extent = window.extent(whole) as i64;
            let [first, second] = window.origins;
            Spans::from_iter([first..first + window.seam.min(extent), second + window.seam..second + extent])
        };
        stretches(self) == stretches(other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_with_both_ends_of_an_axis_closes_the_gap_between_them() {
        let window = Window::around(&Spans::from_iter([97..100, 0..20, 18..23]), 0);
        assert_eq!([-1, 0, 22, 23, 60, 97, 99, 100].map(|index| window.local(index)), [-1, 0, 22, 23, 23, 23, 25, 26]);
        assert_eq!([10, 50, 99, 200].map(|whole| window.extent(whole)), [10, 23, 25, 26]);
        assert!(window.is_like(Window::WHOLE, 23) && !window.is_like(Window::WHOLE, 24));
    }
}
