//! The components of arrays and tuples, and the methods of arrays.

use super::{Lowerer, Values};
use crate::check::ir::{Expr, Map, Operator};
use crate::error::{Fallible, Reported, Source, text};
use crate::tree::Tree;
use stencil_ir::{Element, Interval, Node, NodeId, Nodes, Op, Requirement};

/// How far below a subscript the operations that bound it are looked for.
const BOUNDING_DEPTH: usize = 12;

impl<'a> Lowerer<'a, '_> {
    /// The part of `whole` that constant positions lead to, and those positions.
    pub(super) fn component_at<T: Clone>(
        &mut self,
        mut whole: Tree<T>,
        positions: &'a [Expr<'a>],
    ) -> Fallible<(Vec<usize>, Tree<T>)> {
        let mut path = Vec::new();
        for position in positions {
            let index = self.constant_integer(position, "an array's subscript on the left")?;
            let index = self.within(index, whole.items().len(), position.source)?;
            whole = whole.items()[index].clone();
            path.push(index);
        }
        Ok((path, whole))
    }

    pub(super) fn component(&mut self, of: &'a Expr<'a>, position: &'a Expr<'a>) -> Fallible<Values> {
        let (array, index) = (self.stored(of), self.index(position));
        let (array, index, at) = (array?, index?, position.source);
        let (items, length) = (array.items(), array.items().len());
        if let Some(index) = self.known_integer(index) {
            return self.within(index, length, at).map(|index| items[index].clone());
        }
        if !self.nodes().is_uniform(index.node) {
            let [low, high] = ends(self.nodes(), index.node);
            if low < 0 || high >= length as i128 {
                self.miss_constant(index);
                let message = "this subscript varies from cell to cell, and may lie outside the array";
                let last = length.saturating_sub(1);
                let help = format!("limit it with `.clamp(0, {last})` or `.rem_euclid({length})`, or use a grid");
                return self.errors.refuse(at, message, help);
            }
            self.within(0, length, at)?;
            return self.pick(items, 0, index, at);
        }
        self.within(0, length, at)?;
        let zero = self.integer(0);
        let checked = self.where_reached(index, zero).node;
        self.builder.require(Requirement::Within { index: checked, length, name: text(of.source) });
        self.pick(items, 0, index, at)
    }

    pub(super) fn mapped(&mut self, Map { array, item, body }: &'a Map<'a>) -> Fallible<Values> {
        let (array, uses) = self.tracing(|lowerer| lowerer.argument(array))?;
        let items = array.items().iter().map(|value| {
            self.bind_using(item, value.clone(), &uses);
            self.argument(body)
        });
        items.collect::<Fallible<_>>().map(Tree::list)
    }

    pub(super) fn folded(&mut self, array: &'a Expr<'a>, operator: Operator) -> Fallible<Values> {
        let array = self.argument(array)?;
        let (first, rest) = array.items().split_first().ok_or(Reported)?;
        rest.iter().try_fold(first.clone(), |left, item| self.operate(&left, operator, item))
    }

    fn within(&mut self, index: i64, length: usize, at: Source) -> Fallible<usize> {
        usize::try_from(index).ok().filter(|&index| index < length).ok_or_else(|| {
            let message = format!("index out of bounds: the length is {length} but the index is {index}");
            self.errors.advise(at, message, "subscripts start at 0; guard the read with `if`")
        })
    }

    /// The item at `index`, of those from position `first` on. Halving keeps the graph shallow.
    fn pick(&mut self, items: &[Values], first: usize, index: Element, at: Source) -> Fallible<Values> {
        if let [only] = items {
            return self.grouped(only, at);
        }
        let (low, high) = items.split_at(items.len() / 2);
        let middle = first + low.len();
        let bound = self.integer(middle as i64);
        let is_low = self.apply(Op::Lt, &[index, bound], at)?;
        let (low, high) = (self.pick(low, first, index, at)?, self.pick(high, middle, index, at)?);
        low.try_zip(&high, &mut |&low, &high| self.select(is_low, low, high, at))
    }
}

/// A least and a greatest value of an integer, which hold at any cell.
pub(super) fn ends(nodes: &Nodes, node: NodeId) -> [i128; 2] {
    interval(nodes, node, BOUNDING_DEPTH).integers().unwrap_or([i128::MIN, i128::MAX])
}

fn interval(nodes: &Nodes, node: NodeId, depth: usize) -> Interval {
    match &nodes[node] {
        Node::Const(value) => Interval::Only(*value),
        Node::Apply(op, operands) if depth > 0 && nodes.ty(node).is_integer() => {
            let operands: Vec<_> = operands.iter().map(|operand| interval(nodes, operand.node, depth - 1)).collect();
            Interval::apply(nodes.subnormals(), *op, nodes.ty(node), &operands)
        }
        _ => Interval::all(nodes.ty(node)),
    }
}
