//! What a program lends to a script.

use crate::device::AnyGrid;
use crate::device::lent::Lent;
use crate::error::{Error, Result};
use crate::grid::points::Points;
use crate::grid::{Element, Grid};

/// A grid or a set of points, lent to a script.
pub struct Binding<'a>(Bound<'a>);

enum Bound<'a> {
    /// Consecutive grids of the graph; at least one.
    Read(&'a [AnyGrid]),
    Write(&'a mut [AnyGrid]),
}

impl<'a> Binding<'a> {
    /// All components of a grid that the script only reads.
    pub fn read<T: Element, const RANK: usize>(grid: &'a Grid<T, RANK>) -> Binding<'a> {
        Binding(Bound::Read(&grid.components))
    }

    /// All components of a grid, of which the script assigns to or swaps any.
    pub fn write<T: Element, const RANK: usize>(grid: &'a mut Grid<T, RANK>) -> Binding<'a> {
        Binding(Bound::Write(&mut grid.components))
    }

    /// The coordinates of `points`.
    pub fn points<const RANK: usize>(points: &'a Points<RANK>) -> Binding<'a> {
        Binding(Bound::Read(&points.lines))
    }

    /// The same grid, where rustc cannot verify what the macro believes: that it has so many `components` of type `T`.
    ///
    /// # Errors
    /// If it has not, as where a `use ..::*` hides the struct that the macro knows.
    pub fn verified<T: Element>(self, components: usize, rank: usize) -> Result<Binding<'a>> {
        let grids = match &self.0 {
            Bound::Read(grids) => grids,
            Bound::Write(grids) => &**grids,
        };
        let found = (grids.len(), grids[0].layout().ty(), grids[0].shape().len());
        let message = "a grid's cells are not of the type that stencil! knows by that name; does a `use` hide it?";
        (found == (components, T::TYPE, rank)).then_some(self).ok_or_else(|| Error::Argument(message.to_owned()))
    }

    /// Adds the graph's grids that it stands for.
    pub(super) fn lend<'b>(&'b mut self, lent: &mut Vec<Lent<'b>>) {
        match &mut self.0 {
            Bound::Read(grids) => lent.extend(grids.iter().map(Lent::Read)),
            Bound::Write(grids) => lent.extend(grids.iter_mut().map(Lent::Write)),
        }
    }
}
