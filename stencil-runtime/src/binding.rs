//! What a program lends to a segment, and the graph's grids that each loan stands for.

use crate::backend::Rows;
use crate::device::Device;
use crate::engine::Loan;
use crate::error::{Error, Result};
use crate::grid::{AnyGrid, Element, Grid};
use crate::memory::Buffer;
use crate::points::Points;
use std::iter::repeat_n;
use stencil_compiler::call::Layout;
use stencil_compiler::graph::Graph;
use stencil_compiler::number::{Type, Value};

/// A host variable that a segment can reduce into.
pub trait Variable {
    /// The type that it has in a loop's body.
    fn body_type(&self) -> Type;

    /// `None` if that type cannot hold it.
    fn to_body(&self) -> Option<Value>;

    /// Takes `value`, or gives `None` if it cannot.
    fn set_from_body(&mut self, value: Value) -> Option<()>;
}

macro_rules! variables {
    ($($host:ty: $ty:ident),*) => {$(
        impl Variable for $host {
            fn body_type(&self) -> Type {
                Type::$ty
            }

            fn to_body(&self) -> Option<Value> {
                (*self).try_into().ok().map(Value::$ty)
            }

            fn set_from_body(&mut self, value: Value) -> Option<()> {
                let Value::$ty(number) = value else { return None };
                number.try_into().ok().map(|number| *self = number)
            }
        }
    )*};
}
variables!(f32: F32, f64: F64, i32: I32, u32: U32, i64: I64, u16: U16, u8: U8, usize: I64, isize: I64, u64: I64);

/// A grid, a set of points or a host variable, lent to a segment.
pub struct Binding<'a>(Lent<'a>);

enum Lent<'a> {
    /// Consecutive grids of the graph; at least one.
    Read(&'a [AnyGrid]),
    Write(&'a mut [AnyGrid]),
    /// To the graph, a grid of one cell.
    Total(&'a mut dyn Variable),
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
    pub fn total<T: Variable>(variable: &'a mut T) -> Binding<'a> {
        Binding(Lent::Total(variable))
    }

    /// The coordinates and the layers of `points`.
    pub fn points<const RANK: usize>(points: &'a Points<RANK>) -> Binding<'a> {
        Binding(Lent::Read(&points.lines))
    }

    fn grids(&self) -> &[AnyGrid] {
        match &self.0 {
            Lent::Read(grids) => grids,
            Lent::Write(grids) => grids,
            Lent::Total(_) => &[],
        }
    }

    fn variable(&self) -> Option<&dyn Variable> {
        match &self.0 {
            Lent::Total(variable) => Some(*variable),
            _ => None,
        }
    }

    pub(crate) fn layouts(&self) -> impl Iterator<Item = Layout> {
        let total = self.variable().map(|variable| one_cell(variable.body_type()));
        self.grids().iter().map(|grid| grid.layout().clone()).chain(total)
    }

    pub(crate) fn device(&self) -> Option<&Device> {
        self.grids().first().map(AnyGrid::device)
    }

    pub(crate) fn is_writable(&self) -> bool {
        !matches!(self.0, Lent::Read(_))
    }

    fn grid_count(&self) -> usize {
        self.grids().len().max(1)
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
pub(crate) fn lend<'b>(bindings: &'b mut [Binding<'_>], totals: &'b mut Totals<'_>) -> Vec<Loan<'b, Buffer>> {
    let (mut loans, mut totals) = (Vec::new(), totals.buffers.iter_mut());
    for binding in bindings {
        match &mut binding.0 {
            Lent::Read(grids) => loans.extend(grids.iter().map(|grid| Loan::Read(&grid.buffer))),
            Lent::Write(grids) => loans.extend(grids.iter_mut().map(|grid| Loan::Write(&mut grid.buffer))),
            Lent::Total(_) => loans.extend(totals.next().map(Loan::Write)),
        }
    }
    loans
}

/// The cells that stand in for host variables while a segment runs.
pub(crate) struct Totals<'a> {
    device: &'a Device,
    program: &'a str,
    names: Vec<&'a str>,
    buffers: Vec<Buffer>,
}

impl<'a> Totals<'a> {
    pub fn upload(device: &'a Device, graph: &'a Graph, bindings: &[Binding<'_>]) -> Result<Totals<'a>> {
        let program = &graph.program;
        let mut totals = Totals { device, program, names: Vec::new(), buffers: Vec::new() };
        for (binding, info) in for_each_grid(bindings).zip(&graph.grids) {
            let (Some(variable), name) = (binding.variable(), &info.name) else { continue };
            let too_large = || Error::Argument(format!("in `{program}`: `{name}` does not fit an {}", info.ty));
            let bytes = variable.to_body().ok_or_else(too_large)?.bits().to_le_bytes();
            let allocate = || device.allocate(one_cell(info.ty).bytes(), format_args!("in `{program}`: `{name}`"));
            let mut buffer = device.memory().take_total().map_or_else(allocate, Ok)?;
            let outcome = device.engine().upload(&bytes, &mut buffer, Self::CELL);
            outcome.map_err(|failure| device.error(format_args!("`{program}` failed"), failure))?;
            totals.names.push(name);
            totals.buffers.push(buffer);
        }
        Ok(totals)
    }

    /// Holds a number of any type.
    const CELL: Rows = Rows { offset: 0, width: 8, pitch: 8, count: 1 };

    pub fn download(self, bindings: &mut [Binding<'_>]) -> Result<()> {
        let Totals { device, program, names, buffers } = self;
        let variables = bindings.iter_mut().filter_map(|binding| match &mut binding.0 {
            Lent::Total(variable) => Some(variable),
            _ => None,
        });
        for ((variable, name), buffer) in variables.zip(names).zip(&buffers) {
            let mut bytes = [0; Self::CELL.width];
            let outcome = device.engine().download(buffer, Self::CELL, &mut bytes);
            outcome.map_err(|failure| device.error(format_args!("`{program}` failed"), failure))?;
            let value = Value::load(variable.body_type(), &bytes, 0);
            variable.set_from_body(value).ok_or_else(|| {
                Error::Overflow(format!("in `{program}`: `{name}` comes to {}, which it cannot hold", value.as_i64()))
            })?;
        }
        device.memory().keep_totals(buffers);
        Ok(())
    }
}
