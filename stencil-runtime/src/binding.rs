//! What a program lends to a segment, and the graph's grids that each loan stands for.

use crate::backend::Rows;
use crate::device::Device;
#[cfg(feature = "mpi")]
use crate::distribute::Share;
use crate::engine::Loan;
use crate::error::Result;
use crate::grid::{AnyGrid, Element, Grid};
use crate::memory::Buffer;
use crate::points::Points;
use std::iter::repeat_n;
use stencil_compiler::call::Layout;
use stencil_compiler::graph::{Graph, GridInfo};
use stencil_compiler::number::Type;

/// A grid, a set of points or a host variable, lent to a segment.
pub struct Binding<'a>(Lent<'a>);

enum Lent<'a> {
    /// Consecutive grids of the graph; at least one.
    Read(&'a [AnyGrid]),
    Write(&'a mut [AnyGrid]),
    /// The bytes of a number. To the graph it is a grid of one cell.
    Total(Type, &'a mut [u8]),
}

impl<'a> Binding<'a> {
    /// All components of a grid that the segment only reads.
    pub fn read<T: Element, const RANK: usize>(grid: &'a Grid<T, RANK>) -> Binding<'a> {
        Binding(Lent::Read(&grid.components))
    }

    /// All components of a grid, of which the segment assigns to or swaps any.
    pub fn write<T: Element, const RANK: usize>(grid: &'a mut Grid<T, RANK>) -> Binding<'a> {
        Binding(Lent::Write(&mut grid.components))
    }

    /// A variable that the segment reduces into. It changes only if the segment succeeds.
    pub fn total<T: Element>(variable: &'a mut T) -> Binding<'a> {
        const { assert!(T::COMPONENTS == 1, "a total is one number") };
        Binding(Lent::Total(T::TYPE, bytemuck::bytes_of_mut(variable)))
    }

    /// The coordinates of `points`.
    pub fn points<const RANK: usize>(points: &'a Points<RANK>) -> Binding<'a> {
        Binding(Lent::Read(&points.lines))
    }

    pub(crate) fn temporary(grid: &'a mut AnyGrid) -> Binding<'a> {
        Binding(Lent::Write(std::slice::from_mut(grid)))
    }

    /// The same loan, for a shorter time.
    pub(crate) fn reborrow(&mut self) -> Binding<'_> {
        Binding(match &mut self.0 {
            Lent::Read(grids) => Lent::Read(grids),
            Lent::Write(grids) => Lent::Write(grids),
            Lent::Total(ty, bytes) => Lent::Total(*ty, bytes),
        })
    }

    /// Each of the graph's grids that it stands for; `None` for a total.
    pub(crate) fn grids_or_total(&self) -> impl Iterator<Item = Option<&AnyGrid>> {
        (0..self.grid_count()).map(|position| self.grids().get(position))
    }

    fn grids(&self) -> &[AnyGrid] {
        match &self.0 {
            Lent::Read(grids) => grids,
            Lent::Write(grids) => grids,
            Lent::Total(..) => &[],
        }
    }

    pub(crate) fn layouts(&self) -> impl Iterator<Item = Layout> {
        let total = if let Lent::Total(ty, _) = self.0 { Some(one_cell(ty)) } else { None };
        self.grids().iter().map(|grid| grid.layout().clone()).chain(total)
    }

    pub(crate) fn device(&self) -> Option<&Device> {
        self.grids().first().map(AnyGrid::device)
    }

    pub(crate) fn is_writable(&self) -> bool {
        !matches!(self.0, Lent::Read(_))
    }

    pub(crate) fn grid_count(&self) -> usize {
        self.grids().len().max(1)
    }
}

#[cfg(feature = "mpi")]
impl Binding<'_> {
    /// For each of its grids on a distributed device; a total has none.
    pub(crate) fn shares(&self) -> impl Iterator<Item = Option<&Share>> {
        self.grids_or_total().map(|grid| grid?.share.as_ref())
    }

    /// Marks the grids for which `is_written` gives true, in turn.
    pub(crate) fn mark_written(&mut self, is_written: &mut impl Iterator<Item = bool>) {
        let flags: Vec<bool> = is_written.take(self.grid_count()).collect();
        if let Lent::Write(grids) = &mut self.0 {
            let written = grids.iter_mut().zip(flags).filter(|(_, is_written)| *is_written);
            written.flat_map(|(grid, _)| &mut grid.share).for_each(Share::mark_written);
        }
    }
}

fn one_cell(ty: Type) -> Layout {
    Layout::new(ty, &[1]).expect("one cell can be addressed")
}

/// The binding of each of the graph's grids.
pub(crate) fn for_each_grid<'b, 'a>(bindings: &'b [Binding<'a>]) -> impl Iterator<Item = &'b Binding<'a>> {
    bindings.iter().flat_map(|binding| repeat_n(binding, binding.grid_count()))
}

/// The buffer of each of the graph's grids.
pub(crate) fn lend<'b>(bindings: &'b mut [Binding<'_>], totals: &'b mut Totals<'_>) -> Vec<Loan<'b>> {
    let (mut loans, mut totals) = (Vec::new(), totals.buffers.iter_mut());
    for binding in bindings {
        match &mut binding.0 {
            Lent::Read(grids) => loans.extend(grids.iter().map(|grid| Loan::Read(&grid.buffer))),
            Lent::Write(grids) => loans.extend(grids.iter_mut().map(|grid| Loan::Write(&mut grid.buffer))),
            Lent::Total(..) => loans.extend(totals.next().map(Loan::Write)),
        }
    }
    loans
}

/// The cells that stand in for host variables while a segment runs.
pub(crate) struct Totals<'a> {
    device: &'a Device,
    program: &'a str,
    buffers: Vec<Buffer>,
}

impl<'a> Totals<'a> {
    pub fn upload(device: &'a Device, graph: &'a Graph, bindings: &[Binding<'_>]) -> Result<Totals<'a>> {
        let (program, mut buffers) = (&graph.program, Vec::new());
        for (binding, GridInfo { name, .. }) in for_each_grid(bindings).zip(&graph.grids) {
            let Lent::Total(ty, bytes) = &binding.0 else { continue };
            let allocate = || device.allocate(one_cell(*ty).bytes(), format_args!("in `{program}`: `{name}`"));
            let mut buffer = device.memory().take_spare(one_cell(*ty).bytes()).map_or_else(allocate, Ok)?;
            let outcome = device.engine().upload(bytes, &mut buffer, Rows::first_bytes(ty.size()));
            outcome.map_err(|failure| device.error_in(program, failure))?;
            buffers.push(buffer);
        }
        Ok(Totals { device, program, buffers })
    }

    pub fn download(self, bindings: &mut [Binding<'_>]) -> Result<()> {
        let Totals { device, program, buffers } = self;
        let variables = bindings.iter_mut().filter_map(|binding| match &mut binding.0 {
            Lent::Total(ty, bytes) => Some((*ty, bytes)),
            _ => None,
        });
        for ((ty, bytes), buffer) in variables.zip(&buffers) {
            let outcome = device.engine().download(buffer, Rows::first_bytes(ty.size()), bytes);
            outcome.map_err(|failure| device.error_in(program, failure))?;
        }
        buffers.into_iter().for_each(|buffer| device.memory().keep_spare(buffer));
        Ok(())
    }
}
