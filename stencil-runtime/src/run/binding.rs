//! What a program lends to a segment.

use crate::device::AnyGrid;
use crate::device::lent::Lent;
use crate::grid::points::Points;
use crate::grid::{Element, Grid};
use stencil_ir::Type;

/// A grid, a set of points or a host variable, lent to a segment.
pub struct Binding<'a>(Bound<'a>);

enum Bound<'a> {
    /// Consecutive grids of the graph; at least one.
    Read(&'a [AnyGrid]),
    Write(&'a mut [AnyGrid]),
    /// The bytes of a number. To the graph it is a grid of one cell.
    Total(Type, &'a mut [u8]),
}

impl<'a> Binding<'a> {
    /// All components of a grid that the segment only reads.
    pub fn read<T: Element, const RANK: usize>(grid: &'a Grid<T, RANK>) -> Binding<'a> {
        Binding(Bound::Read(&grid.components))
    }

    /// All components of a grid, of which the segment assigns to or swaps any.
    pub fn write<T: Element, const RANK: usize>(grid: &'a mut Grid<T, RANK>) -> Binding<'a> {
        Binding(Bound::Write(&mut grid.components))
    }

    /// A variable that the segment reduces into. It changes only if the segment succeeds.
    pub fn total<T: Element>(variable: &'a mut T) -> Binding<'a> {
        const { assert!(T::COMPONENTS == 1, "a total is one number") };
        Binding(Bound::Total(T::TYPE, bytemuck::bytes_of_mut(variable)))
    }

    /// The coordinates of `points`.
    pub fn points<const RANK: usize>(points: &'a Points<RANK>) -> Binding<'a> {
        Binding(Bound::Read(&points.lines))
    }

    /// Adds the graph's grids that it stands for.
    pub(super) fn lend<'b>(&'b mut self, lent: &mut Vec<Lent<'b>>) {
        match &mut self.0 {
            Bound::Read(grids) => lent.extend(grids.iter().map(Lent::Read)),
            Bound::Write(grids) => lent.extend(grids.iter_mut().map(Lent::Write)),
            Bound::Total(ty, bytes) => lent.push(Lent::Total(*ty, bytes)),
        }
    }
}
