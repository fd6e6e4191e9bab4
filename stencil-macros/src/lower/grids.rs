//! Regions, subscripts, and the reads and writes of grids.

use super::Lowerer;
use crate::check::ir::{Cell, Expr, Forall, Grid, Operator, Range, Region};
use crate::error::{Fallible, Reported, Source, all};
use crate::host::RuleNumber;
use crate::tree::Tree;
use crate::{expand, limits};
use quote::ToTokens;
use stencil_compiler::boundary::Rule;
use stencil_compiler::graph::{Element, GridId, Node, Offset, Requirement, Span, Subscript, Target};
use stencil_compiler::number::{Op, Type};
use syn::ext::IdentExt;

/// The `forall` that is being lowered.
pub(super) struct Loop<'a> {
    pub region: Vec<Span>,
    /// The grid that is looped over, then those known to have its shape. Empty for a box.
    pub same_shape: Vec<GridId>,
    /// The reads as they were written, for errors to point at.
    pub reads: Vec<Access<'a>>,
    pub writes: Vec<(Access<'a>, Element)>,
}

pub(super) struct Access<'a> {
    pub grid: GridId,
    pub subscripts: Vec<Subscript>,
    pub source: Source<'a>,
}

impl<'a> Lowerer<'a, '_> {
    pub(super) fn grid(&mut self, grid: &Grid<'a>) -> GridId {
        let name = grid.name.unraw().to_string();
        if let Some(position) = self.grids.get_index_of(&name) {
            return GridId(position);
        }
        let mut number = |number| match number {
            RuleNumber::Constant(value) => self.nodes().constant(value).node,
            RuleNumber::Saved(serial) => {
                let variable = expand::saved_number(serial);
                self.host(variable.to_string(), variable.into_token_stream(), grid.ty.element).node
            }
        };
        let rules = match &grid.rules {
            Some(rules) => rules.iter().map(|sides| sides.map(|rule| rule.map(&mut number))).collect(),
            None => vec![[Rule::None; 2]; grid.ty.rank],
        };
        self.grids.insert(name.clone(), grid.clone());
        self.builder.grid(&name, grid.ty.element, rules)
    }

    pub(super) fn extents(&mut self, grid: &Grid<'a>) -> Vec<Element> {
        let id = self.grid(grid);
        (0..grid.ty.rank).map(|axis| self.nodes().extent(id, axis)).collect()
    }

    pub(super) fn forall(&mut self, forall: &'a Forall<'a>) -> Fallible<()> {
        let (region, same_shape) = match &forall.region {
            Region::Interior(grid, width) => (self.interior(grid, width.as_ref())?, vec![self.grid(grid)]),
            Region::Box(ranges) => (all(ranges.iter().map(|range| self.span(range)))?, Vec::new()),
        };
        for (axis, pattern) in forall.indices.iter().enumerate() {
            let index = self.nodes().index(axis);
            self.bind(pattern, Tree::Leaf(index));
        }
        self.forall = Some(Loop { region, same_shape, reads: Vec::new(), writes: Vec::new() });
        let body = self.block(&forall.body);
        let looped = self.forall.take().ok_or(Reported)?;
        self.check_bounds(&looped).and(body.map(drop))
    }

    fn interior(&mut self, grid: &Grid<'a>, width: Option<&'a Expr<'a>>) -> Fallible<Vec<Span>> {
        let at = width.map_or(grid.name as Source, |width| width.source);
        let widths = match width {
            Some(width) => self.value(width)?,
            None => Tree::Leaf(self.integer(0)),
        };
        let extents = self.extents(grid).into_iter().enumerate();
        let spans = extents.map(|(axis, extent)| {
            let &Tree::Leaf(width) = widths.items().get(axis).unwrap_or(&widths) else { return Err(Reported) };
            let width = self.bound(width, at)?;
            let end = match self.known_integer(width) {
                Some(..0) => return Err(self.errors.report(at, "a border's width cannot be negative")),
                Some(0) => extent,
                _ => self.apply(Op::Sub, &[extent, width], at)?,
            };
            Ok(Span { start: width.node, end: end.node })
        });
        spans.collect()
    }

    fn span(&mut self, range: &'a Range<'a>) -> Fallible<Span> {
        let [start, end] = [&range.start, &range.end].map(|expr| {
            let bound = self.number(expr)?;
            self.bound(bound, expr.source)
        });
        let (start, mut end) = (start?, end?);
        if range.inclusive {
            // An end that wrapped would turn a bad region into an empty one.
            let [last, one] = [i64::MAX - 1, 1].map(|n| self.integer(n));
            end = self.nodes().apply(Op::Min, &[end, last]);
            end = self.nodes().apply(Op::Add, &[end, one]);
        }
        Ok(Span { start: start.node, end: end.node })
    }

    fn bound(&mut self, bound: Element, at: Source) -> Fallible<Element> {
        if !self.nodes().is_uniform(bound.node) {
            return Err(self.errors.advise(
                at,
                "a region cannot depend on a grid's cells",
                "read the cell with `get` first",
            ));
        }
        self.apply(Op::Cast(Type::I64), &[bound], at)
    }

    pub(super) fn offset(&mut self, cells: i64, at: Source) -> Fallible<i32> {
        let near = i32::try_from(cells).ok().filter(|_| cells.unsigned_abs() <= limits::REACH.unsigned_abs());
        near.ok_or_else(|| self.errors.report(at, format!("an offset may be at most {} cells", limits::REACH)))
    }

    fn subscript(&mut self, expr: &'a Expr<'a>) -> Fallible<Subscript> {
        let whole = self.index(expr)?;
        if self.nodes().is_uniform(whole.node) {
            return Ok(Subscript::At(whole.node));
        }
        if let Some((axis, cells)) = self.index_plus_constant(whole) {
            return Ok(Subscript::Along { axis, offset: self.offset(cells, expr.source)? });
        }
        self.miss_constant(whole);
        let help = "a subscript is a loop index plus a constant, or a host value";
        Err(self.errors.advise(expr.source, "scaled and computed subscripts are not supported yet", help))
    }

    fn index_plus_constant(&self, mut element: Element) -> Option<(usize, i64)> {
        let nodes = &self.builder.graph().nodes;
        let mut cells = 0i64;
        loop {
            let operands = nodes.operands(element);
            let known = |position: usize| self.known_integer(operands[position]);
            let (inner, moved) = match nodes[element.node] {
                Node::Index(axis) => return Some((axis, cells.wrapping_add(element.shift[axis].into()))),
                Node::Apply(Op::Group, _) => (0, 0),
                Node::Apply(Op::Add, _) => known(1).map(|n| (0, n)).or(known(0).map(|n| (1, n)))?,
                Node::Apply(Op::Sub, _) => (0, known(1)?.wrapping_neg()),
                _ => return None,
            };
            (element, cells) = (operands[inner], cells.wrapping_add(moved));
        }
    }

    pub(super) fn at_point(
        &mut self,
        value: &'a Expr<'a>,
        subscripts: &'a [Expr<'a>],
        at: Source,
    ) -> Fallible<Tree<Element>> {
        let mut offset = Offset::ZERO;
        for (position, expr) in subscripts.iter().enumerate() {
            offset[position] = match self.subscript(expr)? {
                Subscript::Along { axis, offset } if axis == position => offset,
                _ => {
                    let message =
                        "subscripts of a `let` other than its own index plus a constant are not supported yet";
                    return Err(self.errors.advise(expr.source, message, "store the value in a grid"));
                }
            };
        }
        self.moved(value, offset, at)
    }

    pub(super) fn moved(&mut self, value: &'a Expr<'a>, offset: Offset, at: Source) -> Fallible<Tree<Element>> {
        self.travelled += offset.0.iter().map(|cells| i64::from(cells.abs())).sum::<i64>();
        if self.travelled > i64::from(i32::MAX / 4) {
            self.expressions_left = Err(self.errors.report(at, "the shifts of this segment add up to too many cells"));
            return Err(Reported);
        }
        self.value(value)?.try_map(&mut |&element| Ok(self.nodes().shifted(element, offset)))
    }

    fn access(&mut self, cell: &'a Cell<'a>) -> Fallible<Access<'a>> {
        let grid = self.grid(&cell.grid);
        let subscripts = match &cell.subscripts {
            Some(subscripts) => all(subscripts.iter().map(|subscript| self.subscript(subscript)))?,
            None => {
                if let Some(Loop { same_shape, .. }) = &mut self.forall
                    && let Some(&like) = same_shape.first()
                    && !same_shape.contains(&grid)
                {
                    same_shape.push(grid);
                    self.builder.require(Requirement::SameShape { grid, like });
                }
                (0..cell.grid.ty.rank).map(|axis| Subscript::Along { axis, offset: 0 }).collect()
            }
        };
        Ok(Access { grid, subscripts, source: cell.source })
    }

    pub(super) fn read(&mut self, cell: &'a Cell<'a>) -> Fallible<Element> {
        let access = self.access(cell)?;
        self.check_fixed_subscripts(&access, false)?;
        let element = self.builder.read(access.grid, &access.subscripts);
        if let Some(looped) = &mut self.forall {
            looped.reads.push(access);
        }
        Ok(element)
    }

    pub(super) fn write(
        &mut self,
        cell: &'a Cell<'a>,
        operator: Option<Operator>,
        value: &Tree<Element>,
        at: Source,
    ) -> Fallible<()> {
        let access = self.access(cell)?;
        let region = self.forall.as_ref().map_or(Vec::new(), |looped| looped.region.clone());
        self.check_fixed_subscripts(&access, true)?;
        self.check_one_to_one(&access, region.len())?;
        let old = self.builder.read(access.grid, &access.subscripts);
        let new = match operator {
            Some(operator) => self.operate(&Tree::Leaf(old), operator, value, at)?,
            None => value.clone(),
        };
        let Tree::Leaf(new) = new else { return Err(self.errors.report(at, "expected a number")) };
        let new = self.masked(0, new, old, at)?;
        let target: Vec<Target> = (access.subscripts.iter())
            .map(|subscript| match *subscript {
                Subscript::Along { axis, offset } => Target::Along {
                    axis,
                    scale: 1,
                    offset: self.builder.nodes().constant(stencil_compiler::number::Value::I64(offset.into())).node,
                },
                Subscript::At(position) => Target::At(position),
            })
            .collect();
        self.builder.assign(&region, access.grid, &target, new);
        if let Some(looped) = &mut self.forall {
            looped.writes.push((access, new));
        }
        Ok(())
    }

    /// Each point must write a cell of its own.
    fn check_one_to_one(&mut self, access: &Access, rank: usize) -> Fallible<()> {
        for index in 0..rank {
            let is_along =
                |subscript: &&Subscript| matches!(subscript, Subscript::Along { axis, .. } if *axis == index);
            let (message, help) = match access.subscripts.iter().filter(is_along).count() {
                0 => (
                    "these subscripts leave out a loop index: reductions are not supported yet",
                    "use every index of the loop, or loop over fewer",
                ),
                1 => continue,
                _ => ("a loop index appears twice on the left", "loop over two indices, and write under `if i == j`"),
            };
            return Err(self.errors.advise(access.source, message, help));
        }
        Ok(())
    }
}
