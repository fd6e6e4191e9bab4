//! Boxes of cells.

use std::ops::{Deref, Range};

/// A box of cells: a range for each axis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cells(Vec<Range<i64>>);

impl Deref for Cells {
    type Target = [Range<i64>];

    fn deref(&self) -> &[Range<i64>] {
        &self.0
    }
}

impl FromIterator<Range<i64>> for Cells {
    fn from_iter<I: IntoIterator<Item = Range<i64>>>(ranges: I) -> Cells {
        Cells(ranges.into_iter().collect())
    }
}

impl Cells {
    /// Whether the box has no cell.
    pub fn is_empty(&self) -> bool {
        self.iter().any(Range::is_empty)
    }

    /// The number of cells along `axis`.
    pub fn length(&self, axis: usize) -> u64 {
        if self[axis].is_empty() { 0 } else { self[axis].end.abs_diff(self[axis].start) }
    }

    /// The number of cells, saturating.
    pub fn count(&self) -> u64 {
        (0..self.len()).fold(1, |count, axis| count.saturating_mul(self.length(axis)))
    }

    /// The cells that are in both boxes.
    pub fn intersection(&self, other: &Cells) -> Cells {
        self.iter().zip(other.iter()).map(|(a, b)| a.start.max(b.start)..a.end.min(b.end)).collect()
    }

    /// The smallest box that holds the cells of both.
    pub fn hull(&self, other: &Cells) -> Cells {
        match (self.is_empty(), other.is_empty()) {
            (true, _) => other.clone(),
            (_, true) => self.clone(),
            _ => self.iter().zip(other.iter()).map(|(a, b)| a.start.min(b.start)..a.end.max(b.end)).collect(),
        }
    }

    /// The same box, with another range along `axis`.
    pub(crate) fn with(&self, axis: usize, range: Range<i64>) -> Cells {
        let mut cells = self.clone();
        cells.0[axis] = range;
        cells
    }

    /// Boxes in the `whole` grid that hold whatever the rules lead to from these cells. Some may be empty.
    pub(crate) fn folded(&self, whole: &Cells, is_periodic: impl Fn(usize) -> bool) -> Vec<Cells> {
        let mut boxes = vec![self.intersection(whole)];
        for (axis, range) in self.iter().enumerate() {
            let extent = whole[axis].end;
            let [before, after] =
                [range.start.saturating_neg(), range.end.saturating_sub(extent)].map(|cells| cells.clamp(0, extent));
            // A mirror reaches one cell further than it is read.
            let image = |cells: i64| if cells > 0 { extent.min(cells + 1) } else { 0 };
            let [front, back] = if is_periodic(axis) { [after, before] } else { [image(before), image(after)] };
            let images = [0..front, extent - back..extent].into_iter().filter(|image| !image.is_empty());
            let images: Vec<Cells> =
                images.flat_map(|image| boxes.iter().map(move |cells| cells.with(axis, image.clone()))).collect();
            boxes.extend(images);
        }
        boxes
    }

    /// Its cells that are not in `hole`, as boxes that do not overlap.
    pub fn without(self, hole: &Cells) -> Vec<Cells> {
        let inner = self.intersection(hole);
        if inner.is_empty() {
            return vec![self];
        }
        let slabs = (0..self.len()).flat_map(|axis| {
            [self[axis].start..inner[axis].start, inner[axis].end..self[axis].end]
                .map(|side| [&inner[..axis], &[side], &self[axis + 1..]].concat())
        });
        slabs.map(Cells::from_iter).filter(|slab| !slab.is_empty()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_box_less_a_hole_has_each_other_cell_once() {
        let (cells, hole) = (Cells::from_iter([0..5, 0..4, 0..3]), Cells::from_iter([1..9, 1..3, 0..2]));
        let rest = cells.clone().without(&hole);
        assert_eq!(rest.iter().map(Cells::count).sum::<u64>(), cells.count() - 16);
        assert!(rest.iter().all(|slab| slab.intersection(&hole).is_empty()));
    }
}
