//! Subscripts, and the reads of grids.

use super::{Loan, Lowerer, Values};
use crate::check::ir::{Cell, Expr, Location};
use crate::error::{Fallible, Source, all};
use crate::limits;
use stencil_ir::{Element, GridId, Node, Offset, Op, Requirement, Subscript, Type};

/// A read or a write, as it was written.
pub(super) struct Access<'a> {
    /// The first component.
    pub grid: GridId,
    /// `None` for one that is scaled or computed.
    pub subscripts: Vec<Option<Subscript>>,
    pub source: Source<'a>,
}

/// An `i64` subscript, and where it stands.
pub(super) type Coordinate<'a> = (Element, Source<'a>);

/// `scale * index + constant`, plus multiples of host values.
pub(super) struct Linear {
    pub axis: usize,
    pub scale: i64,
    pub constant: i64,
    pub multiples: Vec<(i64, Element)>,
}

impl<'a> Lowerer<'a, '_> {
    pub(super) fn offset(&mut self, cells: i64, at: Source) -> Fallible<i32> {
        let near = i32::try_from(cells).ok().filter(|_| cells.unsigned_abs() <= limits::REACH.unsigned_abs());
        near.ok_or_else(|| {
            let help = "pass a longer distance as a host value";
            self.errors.advise(at, format!("an offset may be at most {} cells", limits::REACH), help)
        })
    }

    /// `whole` as a host value or as an index plus a constant, if it is one.
    pub(super) fn plain_subscript(&mut self, (whole, at): Coordinate) -> Fallible<Option<Subscript>> {
        if self.nodes().is_uniform(whole.node) {
            return Ok(Some(Subscript::At(whole.node)));
        }
        match self.linear(whole) {
            Some(Linear { axis, scale: 1, constant, multiples }) if multiples.is_empty() => {
                Ok(Some(Subscript::Along { axis, offset: self.offset(constant, at)? }))
            }
            _ => {
                self.gains_by_unrolling |= self.nodes().uses_counter(whole.node);
                Ok(None)
            }
        }
    }

    pub(super) fn linear(&self, mut element: Element) -> Option<Linear> {
        let nodes = &self.builder.graph().nodes;
        let (mut scale, mut constant, mut multiples) = (1i64, 0i64, Vec::new());
        loop {
            let op = match nodes[element.node] {
                Node::Index(axis) => {
                    let constant = constant.wrapping_add(scale.wrapping_mul(element.shift[axis].into()));
                    return Some(Linear { axis, scale, constant, multiples });
                }
                Node::Apply(op, _) => op,
                _ => return None,
            };
            let operands = nodes.operands(element);
            let inner = operands.iter().position(|operand| !nodes.is_uniform(operand.node))?;
            let other = operands.get(usize::from(inner == 0)).copied().filter(|other| nodes.is_uniform(other.node));
            match op {
                Op::Group => {}
                Op::Neg => scale = scale.wrapping_neg(),
                Op::Mul => scale = scale.wrapping_mul(self.known_integer(other?)?),
                Op::Add | Op::Sub => {
                    let mut factors = [scale, if op == Op::Sub { scale.wrapping_neg() } else { scale }];
                    factors.rotate_left(inner);
                    match self.known_integer(other?) {
                        Some(term) => constant = constant.wrapping_add(factors[1].wrapping_mul(term)),
                        None => multiples.push((factors[1], other?)),
                    }
                    scale = factors[0];
                }
                _ => return None,
            }
            element = operands[inner];
        }
    }

    pub(super) fn coordinate(&mut self, expr: &'a Expr<'a>) -> Fallible<Coordinate<'a>> {
        Ok((self.index(expr)?, expr.source))
    }

    /// Where a cell that is not at a scattered point lies.
    pub(super) fn access(&mut self, cell: &'a Cell<'a>) -> Fallible<(Access<'a>, Vec<Coordinate<'a>>)> {
        let grid = self.grid(&cell.grid);
        let coordinates = match &cell.location {
            Location::Subscripts(subscripts) => all(subscripts.iter().map(|subscript| self.coordinate(subscript)))?,
            Location::Point(point) => {
                let indices = self
                    .value(point)?
                    .try_map(&mut |&index| self.apply(Op::Cast(Type::I64), &[index], point.source))?;
                indices.leaves().into_iter().map(|&index| (index, point.source)).collect()
            }
            _ => {
                self.require_shape_of_loop(grid);
                (0..cell.grid.ty.rank).map(|axis| (self.nodes().index(axis), cell.source)).collect()
            }
        };
        let subscripts = all(coordinates.iter().map(|&coordinate| self.plain_subscript(coordinate)))?;
        Ok((Access { grid, subscripts, source: cell.source }, coordinates))
    }

    fn require_shape_of_loop(&mut self, grid: GridId) {
        if let Some(looped) = &mut self.forall
            && let Some(&like) = looped.same_shape.first()
            && !looped.same_shape.contains(&grid)
        {
            looped.same_shape.push(grid);
            self.builder.require(Requirement::SameShape { grid, like });
        }
    }

    pub(super) fn read(&mut self, cell: &'a Cell<'a>) -> Fallible<Values> {
        let components = self.components(&cell.grid);
        self.spend(cell.grid.ty.components() - 1, cell.source)?;
        if let Location::Scattered(position) = &cell.location {
            return self.interpolate(cell, position);
        }
        let (access, coordinates) = self.access(cell)?;
        self.check_fixed_subscripts(&access, false)?;
        let value = match access.subscripts.iter().copied().collect::<Option<Vec<_>>>() {
            Some(subscripts) => components.try_map(&mut |&grid| Ok(self.builder.read(grid, &subscripts))),
            None => {
                let subscripts: Vec<Element> = coordinates.iter().map(|&(subscript, _)| subscript).collect();
                components.try_map(&mut |&grid| {
                    let gather = self.builder.gather(grid, &subscripts);
                    self.note_gather(gather, cell.source);
                    Ok(gather)
                })
            }
        };
        self.note_read(access);
        value
    }

    pub(super) fn note_read(&mut self, access: Access<'a>) {
        if let Some(looped) = &mut self.forall {
            if looped.is_sweep {
                self.uses.read(access.grid);
            }
            looped.reads.push(access);
        }
    }

    /// The user's name for the grid that has this component.
    pub(super) fn name_of(&self, component: GridId) -> String {
        let first = self.builder.graph().grids[component.0].first_component;
        let is_its = |loan: &Loan| matches!(loan, Loan::Grid(.., components) if *components.leaves()[0] == first);
        let lent = self.loans.iter().find(|(_, loan)| is_its(loan)).map(|(name, _)| name.to_string());
        lent.unwrap_or_else(|| self.builder.graph().grids[first.0].name.clone())
    }

    /// The offset from the loop's point that the subscripts of a value give.
    pub(super) fn neighbour(&mut self, subscripts: &'a [Expr<'a>]) -> Fallible<Offset> {
        let mut offset = Offset::ZERO;
        for (position, expr) in subscripts.iter().enumerate() {
            let coordinate = self.coordinate(expr)?;
            offset[position] = match self.plain_subscript(coordinate)? {
                Some(Subscript::Along { axis, offset }) if axis == position => offset,
                _ => {
                    self.miss_constant(coordinate.0);
                    let message =
                        "a value is read at a neighbour: each subscript is its own loop index plus a constant";
                    return self.errors.refuse(expr.source, message, "to read it elsewhere, store it in a grid");
                }
            };
        }
        Ok(offset)
    }
}
