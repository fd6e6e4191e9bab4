//! Which rank holds which box of a grid.

use super::window::overlap;
use std::ops::Range;
use stencil_compiler::transform::partition::FAR;
use stencil_ir::Cells;

/// How one axis is divided. The first and the last part reach beyond its ends.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Cut {
    /// The difference between the numbers of ranks with neighbouring parts.
    stride: usize,
    /// Where each part but the first begins.
    starts: Vec<i64>,
}

impl Cut {
    pub const NONE: Cut = Cut { stride: 1, starts: Vec::new() };

    pub fn parts(&self) -> usize {
        self.starts.len() + 1
    }

    /// What the part of `rank` adds to its number.
    pub fn place(&self, rank: usize) -> usize {
        rank / self.stride % self.parts() * self.stride
    }

    pub fn of_rank(&self, rank: usize) -> Range<i64> {
        self.part(self.place(rank) / self.stride)
    }

    fn part(&self, part: usize) -> Range<i64> {
        part.checked_sub(1).map_or(-FAR, |before| self.starts[before])..self.starts.get(part).copied().unwrap_or(FAR)
    }
}

/// A cut for each axis. Where their parts multiply to fewer than there are ranks, several ranks hold each box.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Partition(pub Vec<Cut>);

impl Partition {
    pub fn replicated(axes: usize) -> Partition {
        Partition(vec![Cut::NONE; axes])
    }

    /// So many parts along each axis, which differ by a cell at most. Ranks count fastest along the last.
    pub fn new(shape: &[usize], parts: &[usize]) -> Partition {
        let cut = |axis: usize| {
            let start = |part: usize| (shape[axis] as u128 * part as u128).div_ceil(parts[axis] as u128) as i64;
            match parts[axis] {
                1 => Cut::NONE,
                count => Cut { stride: parts[axis + 1..].iter().product(), starts: (1..count).map(start).collect() },
            }
        };
        Partition((0..shape.len()).map(cut).collect())
    }

    pub fn is_split(&self) -> bool {
        self.0.iter().any(|cut| cut.parts() > 1)
    }

    pub fn share(&self, rank: usize, shape: &[usize]) -> Cells {
        let inside = |(cut, &length): (&Cut, &usize)| {
            let Range { start, end } = cut.of_rank(rank);
            start.clamp(0, length as i64)..end.clamp(0, length as i64)
        };
        self.0.iter().zip(shape).map(inside).collect()
    }

    /// `cells` in chunks, each with the rank nearest to `asker` that holds it.
    pub fn holders(&self, asker: usize, cells: &Cells) -> Vec<(usize, Cells)> {
        let mut chunks = vec![(asker, Vec::new())];
        for (cut, range) in self.0.iter().zip(cells.ranges()) {
            let [first, last] =
                [range.start, range.end - 1].map(|end| cut.starts.partition_point(|&start| start <= end));
            let divide = |(rank, ranges): &(usize, Vec<Range<i64>>)| -> Vec<_> {
                let chunk = |part| [&ranges[..], &[overlap(&range, &cut.part(part))]].concat();
                (first..=last).map(|part| (rank - cut.place(*rank) + part * cut.stride, chunk(part))).collect()
            };
            chunks = chunks.iter().flat_map(divide).collect();
        }
        let chunks = chunks.into_iter().map(|(rank, ranges)| (rank, Cells::from_iter(ranges)));
        chunks.filter(|(_, chunk)| !chunk.is_empty()).collect()
    }
}

/// The parts along each axis, `ranks` in all, whose cuts have the least area. A split that leaves no rank without
/// cells comes first. Of equal ones, that which cuts the earlier axes does, since their faces have longer rows.
pub(super) fn least_surface(shape: &[usize], ranks: usize) -> Vec<usize> {
    let mut splits = vec![Vec::new()];
    for _ in 1..shape.len() {
        let extend = |parts: &Vec<usize>| -> Vec<Vec<usize>> {
            let left = ranks / parts.iter().product::<usize>();
            let divisors = (1..=left).rev().filter(|&count| left.is_multiple_of(count));
            divisors.map(|count| [parts, &[count][..]].concat()).collect()
        };
        splits = splits.iter().flat_map(extend).collect();
    }
    splits.iter_mut().for_each(|parts| parts.push(ranks / parts.iter().product::<usize>()));
    let cost = |parts: &Vec<usize>| {
        let face = |axis: usize| {
            (0..shape.len()).filter(|&other| other != axis).map(|other| shape[other] as u128).product::<u128>()
        };
        let busy: usize = parts.iter().zip(shape).map(|(&count, &length)| count.min(length)).product();
        (ranks - busy, (0..shape.len()).map(|axis| (parts[axis] as u128 - 1) * face(axis)).sum::<u128>())
    };
    splits.into_iter().min_by_key(cost).expect("the last axis can take all ranks")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_split_has_the_least_surface() {
        assert_eq!(least_surface(&[64, 64, 64], 8), [2, 2, 2]);
        assert_eq!(least_surface(&[64, 64, 64], 6), [3, 2, 1]);
        assert_eq!(least_surface(&[10, 1000], 4), [1, 4]);
        assert_eq!(least_surface(&[768, 768, 768], 1024), [16, 8, 8]);
        assert_eq!(least_surface(&[1, 2, 3], 6), [1, 2, 3]);
    }

    #[test]
    fn uneven_shares_are_the_chunks_of_the_whole() {
        let (shape, whole) = ([7, 2], Cells::from_iter([0..7, 0..2]));
        let partition = Partition::new(&shape, &[2, 3]);
        let shares = (0..6).map(|rank| (rank, partition.share(rank, &shape))).filter(|(_, share)| !share.is_empty());
        assert_eq!(partition.holders(4, &whole), shares.collect::<Vec<_>>());
        assert_eq!(partition.share(4, &shape), Cells::from_iter([4..7, 1..2]));
        assert_eq!(Partition::replicated(2).holders(4, &whole), [(4, whole)]);
    }
}
