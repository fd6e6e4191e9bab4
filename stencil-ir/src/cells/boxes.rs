//! Sets of cells, as boxes.

use super::Cells;
use crate::graph::MAX_RANK;
use std::ops::Range;

/// Boxes that may overlap, though no two make one box together. The faces of a grid thus stay whole, and few.
///
/// They are sorted by their first cells, so a set of one axis is a list of ranges with gaps between them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Boxes(Vec<Cells>);

impl<B: Into<Cells>> Extend<B> for Boxes {
    fn extend<I: IntoIterator<Item = B>>(&mut self, boxes: I) {
        for mut new in boxes.into_iter().map(B::into).filter(|cells| !cells.is_empty()) {
            // Most bring nothing new, and this is the quicker test.
            if self.0.iter().take_while(|known| known.start[0] <= new.start[0]).any(|known| known.contains(&new)) {
                continue;
            }
            while let Some(position) = self.0.iter().position(|known| make_one_box(known, &new)) {
                new = new.hull(&self.0.remove(position));
            }
            self.0.insert(self.0.partition_point(|known| known.start <= new.start), new);
        }
    }
}

impl<B: Into<Cells>> FromIterator<B> for Boxes {
    fn from_iter<I: IntoIterator<Item = B>>(boxes: I) -> Boxes {
        let mut set = Boxes::default();
        set.extend(boxes);
        set
    }
}

impl IntoIterator for Boxes {
    type Item = Cells;
    type IntoIter = std::vec::IntoIter<Cells>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

/// Neither is empty. This is most of the work of laying out a boundary region, so it makes one pass over the axes.
fn make_one_box(a: &Cells, b: &Cells) -> bool {
    let (mut holds, mut is_held, mut unlike) = (true, true, 0);
    for axis in 0..MAX_RANK {
        let ([a_start, a_end], [b_start, b_end]) = ([a.start[axis], a.end[axis]], [b.start[axis], b.end[axis]]);
        holds &= (a_start <= b_start) & (b_end <= a_end);
        is_held &= (b_start <= a_start) & (a_end <= b_end);
        unlike += u8::from((a_start != b_start) | (a_end != b_end)) + u8::from((a_start > b_end) | (b_start > a_end));
    }
    // They differ along one axis, and have no gap there.
    holds || is_held || unlike == 1
}

impl Boxes {
    /// The cells of one box.
    pub fn of(cells: impl Into<Cells>) -> Boxes {
        Boxes::from_iter([cells])
    }

    /// The cells whose index along each axis is in its set, which has one axis.
    pub fn product(axes: &[Boxes]) -> Boxes {
        let longer = |cells: Cells, range: Range<i64>| cells.ranges().chain([range]).collect();
        let widen = |all: Vec<Cells>, axis: &Boxes| {
            all.iter().flat_map(|&cells| axis.along(0).map(move |range| longer(cells, range))).collect()
        };
        Boxes(axes.iter().fold(vec![Cells::whole(&[])], widen))
    }

    /// The cells of `whole` that are not in `inner`.
    pub fn around(inner: &Cells, whole: &Cells) -> Boxes {
        let faces = (0..whole.rank()).flat_map(|axis| {
            let sides = [i64::MIN..inner.start[axis], inner.end[axis]..i64::MAX];
            sides.map(|side| whole.with(axis, side).intersection(whole))
        });
        if inner.is_empty() { Boxes::of(*whole) } else { faces.collect() }
    }

    /// Adds the cells of `other`.
    pub fn unite(&mut self, other: &Boxes) {
        if self.is_empty() { self.clone_from(other) } else { self.extend(other.iter()) }
    }

    /// Its boxes.
    pub fn iter(&self) -> impl Iterator<Item = Cells> {
        self.0.iter().copied()
    }

    /// The range of each box along `axis`.
    pub fn along(&self, axis: usize) -> impl Iterator<Item = Range<i64>> {
        self.0.iter().map(move |cells| cells.range(axis))
    }

    /// Whether it has no cell.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Its cells inside `bounds`.
    pub fn within(&self, bounds: &Cells) -> Boxes {
        self.iter().map(|cells| cells.intersection(bounds)).collect()
    }

    /// The smallest box that holds it.
    pub fn hull(&self) -> Cells {
        self.iter().fold(Cells::EMPTY, |hull, cells| hull.hull(&cells))
    }

    /// Takes in the smallest gaps along axis 0, until it has no more boxes than `most`.
    pub fn close_gaps(&mut self, most: usize) {
        while self.0.len() > most {
            let gap = |&after: &usize| self.0[after].start[0].abs_diff(self.0[after - 1].end[0]);
            let after = (1..self.0.len()).min_by_key(gap).expect("there is a gap");
            self.0[after - 1] = self.0.remove(after).hull(&self.0[after - 1]);
        }
    }

    /// The same cells in disjoint boxes of at most `most` cells. Those with the longest rows stay whole.
    pub fn apart(&self, most: usize) -> Vec<Cells> {
        let mut sorted = self.0.clone();
        sorted.sort_by_key(|cells| [1, 2].map(|back| cells.rank().checked_sub(back).map(|axis| !cells.length(axis))));
        let cut = |parts: Vec<Cells>, hole: &Cells| parts.into_iter().flat_map(|part| part.without(hole)).collect();
        let parts = (0..sorted.len()).flat_map(|position| sorted[..position].iter().fold(vec![sorted[position]], cut));
        parts.flat_map(|part| part.chunks(most)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn boxes_apart_hold_each_cell_once() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut range = |_| random.i64(0..5)..random.i64(2..7);
            let given: Vec<Cells> = (0..5).map(|_| (0..3).map(&mut range).collect()).collect();
            let apart = given.iter().cloned().collect::<Boxes>().apart(20);
            assert!(apart.iter().all(|cells| (1..=20).contains(&cells.count())), "{apart:?}");
            for number in 0..216 {
                let cell: Cells = [number / 36, number / 6 % 6, number % 6].into_iter().map(|i| i..i + 1).collect();
                let holders = |boxes: &[Cells]| boxes.iter().filter(|cells| cells.contains(&cell)).count();
                assert_eq!(holders(&apart), holders(&given).min(1), "{cell:?} of {given:?}");
            }
        }
    }

    #[test]
    fn the_faces_of_a_cube_are_six_boxes() {
        let [inner, whole] = [2..7, 0..9].map(|range| vec![range; 3].into_iter().collect::<Cells>());
        let mut counts: Vec<usize> = Boxes::around(&inner, &whole).apart(usize::MAX).iter().map(Cells::count).collect();
        counts.sort();
        assert_eq!(counts, [50, 50, 90, 90, 162, 162]);
    }
}
