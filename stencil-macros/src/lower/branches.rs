//! `if` and `else`. Each branch masks its writes, and sees the grids as they were at the `if`.
//!
//! In `if c { u = a; } else { u = u[i + 1]; }`, the first write is taken back while the second branch is lowered. Then
//! both are made again in order: `u1 = select(c, a, u0)`, and `u2 = select(c, u1, u0[i + 1])`.

use super::{Lowerer, Mask, Values};
use crate::check::ir::{Block, Expr, Operator};
use crate::error::{Fallible, Reported, Source};
use crate::tree::Tree;
use std::collections::BTreeMap;
use std::rc::Rc;
use stencil_ir::{Element, GridId, Node, Nodes, Op, Value, Version};

/// How far into a condition its uniform parts are looked for.
const CONDITION_DEPTH: usize = 6;

/// Adds the stage that changes a grid, from values that are lowered already.
type Maker<'a> = Rc<dyn Fn(&mut Lowerer<'a, '_>) -> Fallible<Element> + 'a>;

/// A change to a grid that was made in a branch.
pub(super) struct Made<'a> {
    grid: GridId,
    replaced: Version,
    masks: Vec<Mask>,
    make: Maker<'a>,
}

impl<'a> Lowerer<'a, '_> {
    pub(super) fn choice(
        &mut self,
        condition: &'a Expr<'a>,
        then: &'a Block<'a>,
        otherwise: Option<&'a Expr<'a>>,
    ) -> Fallible<Values> {
        let (at, condition) = (condition.source, self.number(condition)?);
        let second = |lowerer: &mut Self| otherwise.map_or(Ok(Tree::unit()), |branch| lowerer.value(branch));
        // The branch that is not taken may hold what would be a mistake, such as `w[q - 1]` for `q` = 0.
        if let Some(known) = self.nodes().as_constant(condition.node) {
            let value = if known.is_true() { self.block(then) } else { second(self) }?;
            return self.grouped(&value, at);
        }
        let start = self.made.len();
        let first = self.under(Mask { condition, holds: true }, |lowerer| lowerer.branch(|it| it.block(then)));
        let (middle, hidden) = (self.made.len(), self.take_back(start));
        let second = self.under(Mask { condition, holds: false }, |lowerer| lowerer.branch(second));
        self.join(start, middle, &hidden)?;
        match (first?, second?) {
            (Some(first), Some(second)) => first.try_zip(&second, &mut |&a, &b| self.select(condition, a, b, at)),
            (Some(only), None) | (None, Some(only)) => self.grouped(&only, at),
            (None, None) => {
                self.has_left = true;
                Err(Reported)
            }
        }
    }

    /// `left && right`, or `left || right`.
    pub(super) fn lazily(&mut self, left: Element, operator: Operator, right: &'a Expr<'a>) -> Fallible<Element> {
        let holds = operator.op == Op::And;
        match self.nodes().as_constant(left.node) {
            Some(known) if known.is_true() == holds => return self.number(right),
            Some(_) => return Ok(left),
            None => {}
        }
        let fallible = self.fallible;
        let right = self.under(Mask { condition: left, holds }, |lowerer| lowerer.branch(|it| it.number(right)))?;
        let Some(right) = right else { return Ok(left) };
        // Only a choice tells the checks that the right side does not always count.
        if self.fallible > fallible || (self.nodes().is_guard(left.node) && self.nodes().reads_grids(right.node)) {
            let known = self.nodes().constant(Value::Bool(!holds));
            let [then, otherwise] = if holds { [right, known] } else { [known, right] };
            return self.apply(Op::Select, &[left, then, otherwise], operator.source);
        }
        self.apply(operator.op, &[left, right], operator.source)
    }

    /// Whether the host may know that the masks keep some cells from here.
    pub(super) fn is_guarded(&self) -> bool {
        self.masks.iter().any(|mask| self.builder.graph().nodes.is_guard(mask.condition.node))
    }

    /// Changes `grid` by `make`, which may be called again.
    pub(super) fn change(&mut self, grid: GridId, make: Maker<'a>) -> Fallible<Element> {
        let replaced = self.builder.graph().results[grid.0];
        let value = make(self);
        if !self.masks.is_empty() {
            self.made.push(Made { grid, replaced, masks: self.masks.clone(), make });
        }
        value
    }

    /// Takes back the changes from position `start` on. Gives, for each grid, the versions before and after them.
    fn take_back(&mut self, start: usize) -> BTreeMap<GridId, [Version; 2]> {
        let mut versions = BTreeMap::new();
        for &Made { grid, replaced, .. } in &self.made[start..] {
            versions.entry(grid).or_insert_with(|| [replaced, self.builder.restore(grid, replaced)]);
        }
        versions
    }

    /// Leaves the grids with the changes of both branches, whose own begin at `start` and at `middle`.
    fn join(&mut self, start: usize, middle: usize, hidden: &BTreeMap<GridId, [Version; 2]>) -> Fallible<()> {
        for (&grid, &[before, after]) in hidden {
            let is_in_both = self.made[middle..].iter().any(|made| made.grid == grid);
            self.builder.restore(grid, if is_in_both { before } else { after });
        }
        let is_to_make =
            |grid: GridId, results: &[Version]| hidden.get(&grid).is_some_and(|[before, _]| *before == results[grid.0]);
        let again: Vec<Made> =
            self.made.extract_if(start.., |made| is_to_make(made.grid, &self.builder.graph().results)).collect();
        for Made { grid, masks, make, .. } in again {
            let outer = std::mem::replace(&mut self.masks, masks);
            let outcome = self.change(grid, make);
            self.masks = outer;
            outcome?;
        }
        if self.masks.is_empty() {
            self.made.clear();
        }
        Ok(())
    }

    pub(super) fn under<T>(&mut self, mask: Mask, lower: impl FnOnce(&mut Self) -> T) -> T {
        self.masks.push(mask);
        let lowered = lower(self);
        self.masks.pop();
        lowered
    }

    /// `new` where the masks from position `first` on all hold, and `old` elsewhere.
    pub(super) fn masked(&mut self, first: usize, new: Element, old: Element, at: Source) -> Fallible<Element> {
        let masks = self.masks[first..].to_vec();
        self.selected(&masks, new, old, at)
    }

    /// `new` where all `masks` hold, and `old` elsewhere.
    pub(super) fn selected(&mut self, masks: &[Mask], mut new: Element, old: Element, at: Source) -> Fallible<Element> {
        for &Mask { condition, holds } in masks.iter().rev() {
            let (then, otherwise) = if holds { (new, old) } else { (old, new) };
            new = self.select(condition, then, otherwise, at)?;
        }
        Ok(new)
    }

    /// The uniform `value` if the host's conditions lead here, and else `harmless`. A check of it
    /// respects a guard such as `if t < 3`.
    pub(super) fn where_reached(&mut self, mut value: Element, harmless: Element) -> Element {
        let nodes = self.builder.nodes();
        let opposite = |mask: &Mask| Mask { holds: !mask.holds, ..*mask };
        let past_returns = self.returns.iter().map(|passed| Vec::from_iter(passed.masks.iter().map(opposite)));
        for ways in self.masks.iter().map(|&mask| vec![mask]).chain(past_returns) {
            let ways = Vec::from_iter(ways.into_iter().map(|mask| may_hold(nodes, mask, CONDITION_DEPTH)));
            if let Some(is_possible) = ways.into_iter().reduce(|a, b| nodes.apply(Op::Or, &[a, b])) {
                value = nodes.apply(Op::Select, &[is_possible, value, harmless]);
            }
        }
        value
    }

    /// Whether every mask holds.
    pub(super) fn is_reached(&mut self) -> Element {
        let nodes = self.builder.nodes();
        let always = nodes.constant(Value::Bool(true));
        self.masks.iter().fold(always, |outer, &Mask { condition, holds }| {
            let condition = if holds { condition } else { nodes.apply(Op::Not, &[condition]) };
            nodes.apply(Op::And, &[outer, condition])
        })
    }
}

/// A uniform `bool` that is false only if `mask` holds at no cell.
fn may_hold(nodes: &mut Nodes, Mask { condition, holds }: Mask, depth: usize) -> Element {
    if nodes.is_uniform(condition.node) {
        return if holds { condition } else { nodes.apply(Op::Not, &[condition]) };
    }
    let op = match nodes[condition.node] {
        Node::Apply(op, _) if depth > 0 && nodes.is_guard(condition.node) => Some(op),
        _ => None,
    };
    let operands = nodes.operands(condition);
    let of = |nodes: &mut Nodes, position: usize, holds| {
        may_hold(nodes, Mask { condition: operands[position], holds }, depth - 1)
    };
    match op {
        Some(op @ (Op::Group | Op::Not)) => of(nodes, 0, holds == (op == Op::Group)),
        Some(op @ (Op::And | Op::Or)) => {
            let both = [0, 1].map(|position| of(nodes, position, holds));
            nodes.apply(if holds == (op == Op::And) { Op::And } else { Op::Or }, &both)
        }
        Some(Op::Select) => {
            let branches = [1, 2].map(|branch| {
                let both = [of(nodes, 0, branch == 1), of(nodes, branch, holds)];
                nodes.apply(Op::And, &both)
            });
            nodes.apply(Op::Or, &branches)
        }
        _ => nodes.constant(Value::Bool(true)),
    }
}
