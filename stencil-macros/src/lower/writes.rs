//! Assignments to grids, and reductions.

use super::regions::{Loop, Write};
use super::subscripts::{Access, Coordinate};
use super::{Lowerer, Passed, Values};
use crate::check::ir::{Cell, Expr, HostNumber, Location, Operator};
use crate::error::{Fallible, Source, all, each, line, text};
use crate::limits;
use crate::tree::Tree;
use std::collections::HashSet;
use std::rc::Rc;
use stencil_ir::{Element, GridId, Node, Op, Reducer, Span, Target};

/// How an assignment changes a variable or a cell.
#[derive(Clone, Copy)]
pub(super) struct Change<'a> {
    /// The positions that lead to a component.
    pub path: &'a [Expr<'a>],
    pub operator: Option<Operator<'a>>,
    pub left: Source<'a>,
    pub right: Source<'a>,
}

/// The cells `target` of a grid, at each point of `region`.
#[derive(Clone)]
struct Written {
    region: Vec<Span>,
    target: Vec<Target>,
}

/// Each leaf of `whole` with its part of `value`. One number goes to every component.
fn paired<T: Clone>(whole: &Tree<T>, value: &Values) -> Vec<(T, Element)> {
    whole.leaves().into_iter().cloned().zip(value.leaves().into_iter().copied().cycle()).collect()
}

impl<'a> Lowerer<'a, '_> {
    pub(super) fn write(&mut self, cell: &'a Cell<'a>, value: &Values, change: Change<'a>) -> Fallible<()> {
        self.builder.set_line(line(change.left));
        let components = self.components(&cell.grid);
        let (_, grids) = self.component_at(components, change.path)?;
        let pairs = paired(&grids, value);
        self.spend(pairs.len() * limits::EXPRESSIONS_IN_A_WRITE, change.left)?;
        let is_in_sweep = self.forall.as_ref().is_some_and(|looped| looped.is_sweep);
        if let Location::Scattered(position) = &cell.location {
            if is_in_sweep {
                return Err(self.refuse_swept_subscripts(cell.source, "written"));
            }
            let access = Access { grid: self.grid(&cell.grid), subscripts: Vec::new(), source: cell.source };
            let values = self.spread(&pairs, position, change)?;
            self.note_write(Write { access, values, is_reduction: false, is_guarded: false });
            return Ok(());
        }
        let (access, coordinates) = self.access(cell)?;
        self.check_fixed_subscripts(&access, true)?;
        let target = all(coordinates.into_iter().map(|coordinate| self.target(coordinate)))?;
        let is_reduction = self.leaves_out_an_index(&target, cell.source)?;
        // A sweep's dependences hold only for writes that no rule could have led elsewhere.
        let redirects = self.redirects(access.grid);
        let mut region = self.region();
        if self.is_guarded() && !region.is_empty() && !(is_in_sweep && (is_reduction || redirects)) {
            let when = self.is_reached();
            region = self.builder.guard_write(&region, access.grid, &target, when);
        }
        let (is_guarded, cells) = (region != self.region(), Written { region, target });
        let values = pairs.into_iter().map(|(grid, value)| {
            let written = match is_reduction {
                true => self.reduce(grid, &cells, value, change),
                false if is_in_sweep => self.write_in_sweep(grid, &access, (value, is_guarded), change),
                false => self.assign(grid, cells.clone(), value, change),
            }?;
            self.check_on_device(written, change.left).map(|()| written)
        });
        let values = values.collect::<Fallible<_>>()?;
        self.note_write(Write { access, values, is_reduction, is_guarded });
        Ok(())
    }

    pub(super) fn reduce_to_host(&mut self, to: &Tree<HostNumber>, value: &Values, change: Change<'a>) -> Fallible<()> {
        self.builder.set_line(line(change.left));
        let (_, numbers) = self.component_at(to.clone(), change.path)?;
        let cells = Written { region: self.region(), target: vec![Target::At(self.integer(0).node)] };
        for (number, value) in paired(&numbers, value) {
            self.spend(limits::EXPRESSIONS_IN_A_WRITE, change.left)?;
            let (grid, passed) = self.total(&number);
            let value = match change.operator {
                Some(Operator { op: op @ (Op::Min | Op::Max), ty, .. }) if passed == Passed::Unsigned => {
                    if op == Op::Min && !self.is_unsigned(ty) {
                        let zero = self.integer(0);
                        let fits = self.nodes().apply(Op::Le, &[zero, value]);
                        let message = format!("`{}` is a `usize`, and a term is negative", number.key);
                        self.assertion(fits, &message, change.left)?;
                    }
                    let term = if self.is_unsigned(ty) { value } else { self.nodes().with_constant(Op::Max, value, 0) };
                    self.biased(term)
                }
                _ => value,
            };
            let values = vec![self.reduce(grid, &cells, value, change)?];
            self.check_on_device(values[0], change.left)?;
            let access = Access { grid, subscripts: Vec::new(), source: change.left };
            self.note_write(Write { access, values, is_reduction: true, is_guarded: false });
        }
        Ok(())
    }

    /// Whether a rule leads to other cells, in any component of the grid that begins with `first`.
    fn redirects(&self, first: GridId) -> bool {
        let components = self.builder.graph().grids[first.0..].iter().take_while(|grid| grid.first_component == first);
        components.flat_map(|grid| grid.rules.as_flattened()).any(|rule| rule.redirects())
    }

    pub(super) fn note_write(&mut self, write: Write<'a>) {
        if let Some(looped) = &mut self.forall {
            looped.writes.push(write);
        }
    }

    fn assign(&mut self, grid: GridId, cells: Written, value: Element, change: Change<'a>) -> Fallible<Element> {
        let make = move |lowerer: &mut Lowerer<'a, '_>| {
            let old = lowerer.builder.cell(grid, &cells.target);
            let value = lowerer.changed(old, value, change)?;
            lowerer.builder.set_line(line(change.left));
            lowerer.builder.assign(&cells.region, grid, &cells.target, value);
            Ok(value)
        };
        self.change(grid, Rc::new(make))
    }

    /// What a cell that holds `old` becomes.
    pub(super) fn changed(&mut self, old: Element, mut value: Element, change: Change) -> Fallible<Element> {
        if let Some(operator) = change.operator {
            // Unlike in `+=` on a local, a sum on the right stays one of its own.
            if matches!(self.nodes()[value.node], Node::Apply(Op::Add | Op::Sub, _)) {
                value = self.apply(Op::Group, &[value], change.right)?;
            }
            value = self.binary(old, operator, value)?;
        }
        self.masked(0, value, old, change.right)
    }

    fn reduce(&mut self, grid: GridId, cells: &Written, value: Element, change: Change) -> Fallible<Element> {
        let (reducer, term) = match (self.addend(value, change), change.operator.map(|operator| operator.op)) {
            (Some(addend), _) => (Reducer::Sum, addend),
            (_, Some(Op::Max)) => (Reducer::Max, value),
            (_, Some(Op::Min)) => (Reducer::Min, value),
            _ => {
                let left = text(change.left);
                let message = "these subscripts leave out a loop index, so many points would write one cell";
                let help = format!("use every index, or reduce with `+=`, `= {left}.max(x)` or `= {left}.min(x)`");
                return self.errors.refuse(change.left, message, help);
            }
        };
        let identity = reducer.identity(self.nodes().ty(term.node));
        let identity = self.nodes().constant(identity);
        let term = self.masked(0, term, identity, change.right)?;
        self.builder.reduce(&cells.region, grid, &cells.target, reducer, term);
        Ok(term)
    }

    /// What `+= value` or `-= value` adds.
    pub(super) fn addend(&mut self, value: Element, change: Change) -> Option<Element> {
        match change.operator?.op {
            Op::Add => Some(value),
            Op::Sub => Some(self.nodes().negated(value)),
            _ => None,
        }
    }

    fn target(&mut self, (subscript, at): Coordinate) -> Fallible<Target> {
        if self.nodes().is_uniform(subscript.node) {
            return Ok(Target::At(subscript.node));
        }
        let help = "loop over the cells that are written, and compute the subscripts on the right";
        let Some(linear) = self.linear(subscript).filter(|linear| linear.scale != 0) else {
            self.miss_constant(subscript);
            let message = "on the left, a subscript is a host value, or `a * i + b` with a constant `a` other than 0";
            return self.errors.refuse(at, message, help);
        };
        if linear.scale.unsigned_abs() > limits::REACH.unsigned_abs() {
            return self.errors.refuse(at, format!("a stride may be at most {} cells", limits::REACH), help);
        }
        let mut offset = self.integer(linear.constant);
        for (factor, value) in linear.multiples {
            let factor = self.integer(factor);
            let multiple = self.nodes().apply(Op::Mul, &[factor, value]);
            offset = self.nodes().apply(Op::Add, &[offset, multiple]);
        }
        Ok(Target::Along { axis: linear.axis, scale: linear.scale as i32, offset: offset.node })
    }

    fn leaves_out_an_index(&mut self, target: &[Target], at: Source) -> Fallible<bool> {
        let mut is_used = vec![false; self.region().len()];
        for subscript in target {
            if let Target::Along { axis, .. } = *subscript
                && std::mem::replace(&mut is_used[axis], true)
            {
                let help = "loop over two indices, and write under `if i == j`";
                return self.errors.refuse(at, "a loop index appears twice on the left", help);
            }
        }
        Ok(is_used.contains(&false))
    }

    /// Refuses any other use of a grid that the loop reduces to.
    pub(super) fn refuse_uses_of_targets(&mut self, looped: &Loop<'a>) -> Fallible<()> {
        let writes = |is_reduction| looped.writes.iter().filter(move |write| write.is_reduction == is_reduction);
        let targets: HashSet<GridId> = writes(true).map(|write| write.access.grid).collect();
        let others = looped.reads.iter().chain(writes(false).map(|write| &write.access));
        each(others.filter(|access| targets.contains(&access.grid)).map(|access| {
            let message = format!("this loop reduces to `{}`, so it cannot also use it", self.name_of(access.grid));
            self.errors.refuse(access.source, message, "move this to a `forall` of its own")
        }))
    }
}
