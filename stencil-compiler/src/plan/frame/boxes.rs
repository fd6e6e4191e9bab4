//! Sets of cells, as boxes.

use crate::call::Cells;
use std::ops::Range;

/// Boxes that may overlap, though none lies inside another. The faces of a grid thus stay whole, and few.
#[derive(Clone, Debug, Default)]
pub(crate) struct Boxes(Vec<Cells>);

impl Extend<Cells> for Boxes {
    fn extend<I: IntoIterator<Item = Cells>>(&mut self, boxes: I) {
        for new in boxes {
            if !new.is_empty() && !self.0.iter().any(|known| holds(known, &new)) {
                self.0.retain(|known| !holds(&new, known));
                self.0.push(new);
            }
        }
    }
}

impl FromIterator<Cells> for Boxes {
    fn from_iter<I: IntoIterator<Item = Cells>>(boxes: I) -> Boxes {
        let mut set = Boxes::default();
        set.extend(boxes);
        set
    }
}

impl Boxes {
    /// The cells of `whole` that are not in `inner`.
    pub fn around(inner: &Cells, whole: &Cells) -> Boxes {
        if inner.is_empty() {
            return [whole.clone()].into_iter().collect();
        }
        let faces = (0..whole.len()).flat_map(|axis| sides(inner, whole, axis).map(|side| whole.with(axis, side)));
        faces.collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = Cells> {
        self.0.iter().cloned()
    }

    pub fn within(&self, bounds: &Cells) -> Boxes {
        self.0.iter().map(|cells| cells.intersection(bounds)).collect()
    }

    /// The same cells in boxes that do not overlap, and have at most `most` cells. Those with the longest rows stay whole.
    pub fn apart(&self, most: u64) -> Vec<Cells> {
        let mut sorted: Vec<&Cells> = self.0.iter().collect();
        sorted.sort_by_key(|cells| [1, 2].map(|back| cells.len().checked_sub(back).map(|axis| !cells.length(axis))));
        let mut open = Vec::new();
        for (position, &cells) in sorted.iter().enumerate() {
            let cut =
                |pieces: Vec<Cells>, hole: &&Cells| pieces.into_iter().flat_map(|piece| piece.without(hole)).collect();
            open.extend(sorted[..position].iter().fold(vec![cells.clone()], cut));
        }
        let mut done = Vec::new();
        while let Some(cells) = open.pop() {
            match (0..cells.len()).find(|&axis| cells.length(axis) > 1).filter(|_| cells.count() > most) {
                Some(axis) => {
                    let Range { start, end } = cells[axis];
                    open.extend(
                        [start..start.midpoint(end), start.midpoint(end)..end].map(|half| cells.with(axis, half)),
                    );
                }
                None => done.push(cells),
            }
        }
        done
    }
}

fn holds(outer: &Cells, inner: &Cells) -> bool {
    outer.iter().zip(inner.iter()).all(|(outer, inner)| outer.start <= inner.start && inner.end <= outer.end)
}

/// What lies before and after `inner` in `outer`, along `axis`.
fn sides(inner: &Cells, outer: &Cells, axis: usize) -> [Range<i64>; 2] {
    let (inner, outer) = (&inner[axis], &outer[axis]);
    [outer.start..inner.start.min(outer.end), inner.end.max(outer.start)..outer.end]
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
                let holders = |boxes: &[Cells]| boxes.iter().filter(|cells| holds(cells, &cell)).count();
                assert_eq!(holders(&apart), holders(&given).min(1), "{cell:?} of {given:?}");
            }
        }
    }

    #[test]
    fn the_faces_of_a_cube_are_six_boxes() {
        let [inner, whole] = [2..7, 0..9].map(|range| vec![range; 3].into_iter().collect::<Cells>());
        let mut counts: Vec<u64> = Boxes::around(&inner, &whole).apart(u64::MAX).iter().map(Cells::count).collect();
        counts.sort();
        assert_eq!(counts, [50, 50, 90, 90, 162, 162]);
    }
}
