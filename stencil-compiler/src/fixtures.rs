//! Small graphs for this crate's tests.

use crate::builder::Builder;
use stencil_ir::{Element, Graph, GridId, Offset, Op, Rule, Span, Subscript, Target, Type, Value};

/// One update of a grid `u` on its interior, with the value that `body` builds from a reader of `u`.
pub fn update(ty: Type, rank: usize, width: i64, body: impl FnOnce(&mut Cell) -> Element) -> Graph {
    let mut builder = Builder::new("fixture", Default::default());
    let grid = builder.grid("u", ty, vec![[Rule::None; 2]; rank]);
    let width = builder.nodes().constant(Value::I64(width));
    let span = |axis| {
        let extent = builder.nodes().extent(grid, axis);
        Span { start: width.node, end: builder.nodes().apply(Op::Sub, &[extent, width]).node }
    };
    let region: Vec<Span> = (0..rank).map(span).collect();
    let mut cell = Cell { builder, grid, ty, rank };
    let value = body(&mut cell);
    let offset = cell.builder.nodes().constant(Value::I64(0)).node;
    let target: Vec<Target> = (0..rank).map(|axis| Target::Along { axis, scale: 1, offset }).collect();
    cell.builder.assign(&region, grid, &target, value);
    cell.builder.finish().0
}

/// The weighted sum of the neighbours to which `weight` gives the position of a host number.
pub fn filter(ty: Type, rank: usize, radius: i32, weight: impl Fn(Offset) -> Option<usize>) -> Graph {
    update(ty, rank, radius.into(), |cell| {
        let terms: Vec<Element> = (box_offsets(rank, radius).into_iter())
            .filter_map(|offset| {
                let factors = [cell.host(weight(offset)?), cell.at(&offset.0)];
                Some(cell.apply(Op::Mul, &factors))
            })
            .collect();
        cell.fold(Op::Add, terms)
    })
}

/// The offsets within `radius` along each axis, in row-major order.
pub fn box_offsets(rank: usize, radius: i32) -> Vec<Offset> {
    (0..rank).fold(vec![Offset::ZERO], |offsets, axis| {
        offsets.iter().flat_map(|offset| (-radius..=radius).map(|d| offset.with(axis, d))).collect()
    })
}

/// A position of its own for each offset within a radius of 4.
pub fn distinct(offset: Offset) -> Option<usize> {
    Some(offset.0.iter().fold(0, |position, &d| position * 9 + (d + 4) as usize))
}

/// One position for the offsets that are mirror images.
pub fn mirrored(offset: Offset) -> Option<usize> {
    distinct(Offset(offset.0.map(i32::abs)))
}

/// Positions for the offsets on the axes only.
pub fn star(offset: Offset) -> Option<usize> {
    distinct(offset).filter(|_| offset.0.iter().filter(|&&d| d != 0).count() <= 1)
}

/// Builds the value of an [`update`].
pub struct Cell {
    builder: Builder,
    grid: GridId,
    ty: Type,
    rank: usize,
}

impl Cell {
    fn subscripts(&self, offset: Offset) -> Vec<Subscript> {
        (0..self.rank).map(|axis| Subscript::Along { axis, offset: offset[axis] }).collect()
    }

    /// `u` at an offset.
    pub fn at(&mut self, offset: &[i32]) -> Element {
        let offset = offset.iter().enumerate().fold(Offset::ZERO, |sum, (axis, &d)| sum.with(axis, d));
        self.builder.read(self.grid, &self.subscripts(offset))
    }

    /// A host number of the grid's type.
    pub fn host(&mut self, position: usize) -> Element {
        self.builder.nodes().host(position, self.ty)
    }

    /// A constant of the grid's type.
    pub fn constant(&mut self, value: i64) -> Element {
        self.number(self.ty.of(value))
    }

    /// Any constant.
    pub fn number(&mut self, value: Value) -> Element {
        self.builder.nodes().constant(value)
    }

    /// `element` at the neighbour that is `distance` further along `axis`.
    pub fn shifted(&mut self, element: Element, axis: usize, distance: i32) -> Element {
        self.builder.nodes().shifted(element, Offset::along(axis, distance))
    }

    /// The operands, combined from left to right.
    pub fn fold(&mut self, op: Op, operands: Vec<Element>) -> Element {
        operands.into_iter().reduce(|a, b| self.apply(op, &[a, b])).expect("there is an operand")
    }

    /// An operation.
    pub fn apply(&mut self, op: Op, operands: &[Element]) -> Element {
        self.builder.nodes().apply(op, operands)
    }
}
