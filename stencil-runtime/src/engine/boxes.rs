//! Copies of boxes of cells that stay on the device.

use crate::grid::part;
use stencil_compiler::call::{Cells, Layout};
use stencil_compiler::number::Type;

/// Where a box lies in a buffer, in cells. Its rows are unbroken.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub first: usize,
    pub strides: Vec<usize>,
}

impl Place {
    /// That of `cells`, which are inside a grid of this layout.
    pub fn in_grid(layout: &Layout, cells: &Cells) -> Place {
        let strides: Vec<usize> = (0..cells.len()).map(|axis| layout.stride(axis)).collect();
        Place { first: cells.iter().zip(&strides).map(|(range, stride)| range.start as usize * stride).sum(), strides }
    }
}

/// A box that lies inside both buffers.
pub(crate) struct BoxCopy<'a> {
    pub ty: Type,
    pub lengths: &'a [usize],
    pub from: &'a Place,
    pub to: &'a Place,
}

impl BoxCopy<'_> {
    /// Boxes of at most so many cells, each with where it begins in the two buffers.
    pub(super) fn pieces(&self, most: usize) -> impl Iterator<Item = (Vec<usize>, [usize; 2])> {
        part::chunks(&part::whole(self.lengths), most).map(|piece| {
            let first = |place: &Place| {
                place.first
                    + piece.iter().zip(&place.strides).map(|(range, stride)| range.start * stride).sum::<usize>()
            };
            (piece.iter().map(|range| range.len()).collect(), [first(self.from), first(self.to)])
        })
    }

    #[cfg(feature = "mpi")]
    pub fn on_host(&self, from: &[u8], to: &mut [u8]) {
        let (&(mut width), mut outer) = self.lengths.split_last().expect("a box has an axis");
        // Rows with no gaps between them in either buffer go as one.
        while let [rest @ .., rows] = outer
            && [self.from, self.to].iter().all(|place| place.strides[rest.len()] == width)
        {
            (width, outer) = (width * rows, rest);
        }
        let (size, rows) = (self.ty.size(), part::whole(outer));
        let starts = |place: &Place| {
            let (first, lines) = (place.first, part::lines(&rows, &place.strides[..outer.len()]));
            lines.flat_map(move |line| (0..line.count).map(move |row| (first + line.start + row * line.stride) * size))
        };
        for (source, target) in starts(self.from).zip(starts(self.to)) {
            to[target..][..width * size].copy_from_slice(&from[source..][..width * size]);
        }
    }
}
