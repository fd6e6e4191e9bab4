//! Ranges of indices along one axis, and the windows that hold them.

use std::ops::Range;
use stencil_compiler::transform::partition::FAR;
use stencil_ir::Boxes;

/// Every index.
pub(super) const ALL: Range<i64> = -FAR..FAR;

pub(super) fn overlap(a: &Range<i64>, b: &Range<i64>) -> Range<i64> {
    a.start.max(b.start)..a.end.min(b.end)
}

pub(super) fn hull(a: &Range<i64>, b: &Range<i64>) -> Range<i64> {
    a.start.min(b.start)..a.end.max(b.end)
}

/// `range`, within [`ALL`] and still not empty.
pub(super) fn nearer(range: Range<i64>) -> Range<i64> {
    range.start.clamp(ALL.start, ALL.end - 1)..range.end.clamp(ALL.start + 1, ALL.end)
}

/// The cells along a track that a buffer holds; see [`stencil_compiler::transform::partition`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Window {
    pub origins: [i64; 2],
    pub seam: i64,
    pub length: i64,
}

impl Window {
    pub const WHOLE: Window = Window { origins: [0; 2], seam: FAR, length: FAR };

    pub fn of(range: &Range<i64>) -> Window {
        Window::around(&Boxes::of(range.clone()), 0)
    }

    /// The smallest that holds `spans`, and `margin` cells beside them.
    pub fn around(spans: &Boxes, margin: i64) -> Window {
        let mut held: Boxes =
            spans.along(0).map(|span| (span.start - margin).max(0)..FAR.min(span.end + margin)).collect();
        held.close_gaps(2);
        let length = held.along(0).map(|stretch| stretch.end - stretch.start).sum();
        match &Vec::from_iter(held.along(0))[..] {
            [first, second] => {
                let seam = first.end - first.start;
                Window { origins: [first.start, second.start - seam], seam, length }
            }
            _ => Window { origins: [held.hull().start[0]; 2], seam: length, length },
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
            Boxes::from_iter([first..first + window.seam.min(extent), second + window.seam..second + extent])
        };
        stretches(self) == stretches(other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_with_both_ends_of_an_axis_closes_the_gap_between_them() {
        let window = Window::around(&Boxes::from_iter([97..100, 0..20, 18..23]), 0);
        assert_eq!([-1, 0, 22, 23, 60, 97, 99, 100].map(|index| window.local(index)), [-1, 0, 22, 23, 23, 23, 25, 26]);
        assert_eq!([10, 50, 99, 200].map(|whole| window.extent(whole)), [10, 23, 25, 26]);
        assert!(window.is_like(Window::WHOLE, 23) && !window.is_like(Window::WHOLE, 24));
    }
}
