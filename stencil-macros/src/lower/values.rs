//! Expressions.

use super::{Lowerer, Values};
use crate::check::ir::{Expr, Kind};
use crate::error::{Fallible, Reported, Source, all};
use crate::limits;
use crate::method::Method;
use crate::tree::Tree;
use stencil_ir::{Element, Function, Offset, Op, Type, Value};

impl<'a> Lowerer<'a, '_> {
    pub(super) fn value(&mut self, expr: &'a Expr<'a>) -> Fallible<Values> {
        let value = self.stored(expr)?;
        match expr.kind {
            Kind::Local(_) | Kind::Component(..) | Kind::Parenthesised(_) | Kind::Call { .. } | Kind::Fold(..) => {
                self.grouped(&value, expr.source)
            }
            _ => Ok(value),
        }
    }

    pub(super) fn number(&mut self, expr: &'a Expr<'a>) -> Fallible<Element> {
        let Tree::Leaf(element) = self.value(expr)? else {
            return self.errors.refuse(expr.source, "expected a number", "take one component, as in `x[0]` or `x.0`");
        };
        Ok(element)
    }

    /// An integer of any type, as an `i64`.
    pub(super) fn index(&mut self, expr: &'a Expr<'a>) -> Fallible<Element> {
        let element = self.number(expr)?;
        self.apply(Op::Cast(Type::I64), &[element], expr.source)
    }

    pub(super) fn constant_integer(&mut self, expr: &'a Expr<'a>, what: &str) -> Fallible<i64> {
        let element = self.number(expr)?;
        self.require_constant(element, expr.source, what)
    }

    pub(super) fn require_constant(&mut self, element: Element, at: Source, what: &str) -> Fallible<i64> {
        self.known_integer(element).ok_or_else(|| {
            self.miss_constant(element);
            let help = "use literals, the constants of this block, and the counters of loops over constant ranges";
            self.errors.advise(at, format!("{what} must be a constant"), help)
        })
    }

    /// The value of `expr` before it is grouped, so that reading one component groups no other.
    pub(super) fn stored(&mut self, expr: &'a Expr<'a>) -> Fallible<Values> {
        if self.has_left {
            return Err(Reported);
        }
        self.spend(1, expr.source)?;
        if self.depth == limits::INLINED_NESTING {
            let message = format!("inlined, expressions are nested more than {} deep", limits::INLINED_NESTING);
            let help = "call point functions one after another, and name their results with `let`";
            return Err(self.give_up(expr.source, &message, help));
        }
        self.depth += 1;
        let value = self.evaluate(expr);
        self.depth -= 1;
        value
    }

    fn evaluate(&mut self, expr: &'a Expr<'a>) -> Fallible<Values> {
        let at = expr.source;
        match &expr.kind {
            Kind::Literal(digits, ty) => {
                if let Some(bits) = digits.parse::<u64>().ok().filter(|_| self.is_unsigned(*ty)) {
                    return Ok(Tree::Leaf(self.integer(bits.cast_signed())));
                }
                let ty = self.type_of(*ty);
                self.literal(digits, ty, at).map(Tree::Leaf)
            }
            Kind::Constant(table) => self.table(table, |lowerer, value| lowerer.nodes().constant(*value)),
            Kind::Host(table) => self.table(table, Self::host_number),
            Kind::Local(local) => {
                let slot = self.frame.locals[local.0].as_ref().ok_or(Reported)?;
                self.uses.add(&slot.uses);
                Ok(slot.value.clone())
            }
            Kind::Read(cell) => self.read(cell),
            Kind::Shape(grid) => Ok(Tree::list(self.extents(grid).into_iter().map(Tree::Leaf).collect())),
            Kind::Parenthesised(inner) => self.value(inner),
            Kind::Unary(op, operand) => self.value(operand)?.try_map(&mut |&operand| self.apply(*op, &[operand], at)),
            Kind::Cast(operand, [from, to]) => {
                let (operand, to) = (self.number(operand)?, self.type_of(*to));
                if to.is_float() && self.is_unsigned(*from) {
                    return Ok(Tree::Leaf(self.unsigned_to_float(operand, to)));
                }
                self.apply(Op::Cast(to), &[operand], at).map(Tree::Leaf)
            }
            Kind::Axes(axes) => self.value(axes)?.try_map(&mut |&index| self.axis_of(index, at).map(|_| index)),
            Kind::Chain(first, rest) => self.chain(first, rest),
            Kind::Method(Method::SinCos, _, operands) => {
                let angle = self.number(&operands[0])?;
                let both = [Function::Sin, Function::Cos].map(|function| self.apply(Op::Call(function), &[angle], at));
                all(both.into_iter().map(|value| value.map(Tree::Leaf))).map(Tree::list)
            }
            Kind::Method(method, ty, operands) => self.method(*method, *ty, operands, at).map(Tree::Leaf),
            Kind::List(items) => all(items.iter().map(|item| self.value(item))).map(Tree::list),
            Kind::Repeat(item, length) => {
                self.spend(*length, at)?;
                Ok(Tree::list(vec![self.value(item)?; *length]))
            }
            Kind::Component(of, position) => self.component(of, position),
            Kind::AtPoint(value, subscripts) => {
                self.neighbour(subscripts).and_then(|offset| self.moved(value, offset, at))
            }
            Kind::Shift { value, axis, distance } => {
                let cells = self.constant_integer(distance, "the distance of a shift")?;
                let offset = Offset::along(self.axis(axis)?, self.offset(cells, distance.source)?);
                self.moved(value, offset, at)
            }
            Kind::Derivative(derivative) => self.derivative(derivative, at),
            Kind::Random(random) => self.random(random, at),
            Kind::Call { function, generics, arguments } => self.inline(*function, generics, arguments, at),
            Kind::If { condition, then, otherwise } => self.choice(condition, then, otherwise.as_deref()),
            Kind::Matches(value, cases) => self.matches(value, cases, at).map(Tree::Leaf),
            Kind::Return(value) => self.leave(value),
            Kind::Map(map) => self.mapped(map),
            Kind::Fold(array, operator) => self.folded(array, *operator),
            Kind::Block(block) => self.block(block),
            Kind::Assign(place, value) => self.assignment(place, value).map(|()| Tree::unit()),
            Kind::For(looped) => self.unroll(looped).map(|()| Tree::unit()),
            Kind::Forall(forall) => self.forall(forall).map(|()| Tree::unit()),
            Kind::Assertion(condition, message) => {
                let holds = self.number(condition)?;
                self.assertion(holds, message, at).map(|()| Tree::unit())
            }
            Kind::Bounded(bounded) => self.bounded(bounded),
            Kind::Swap(grids) => {
                let [a, b] = grids.each_ref().map(|grid| self.grid(grid));
                self.builder.swap(a, b, grids[0].ty.components());
                Ok(Tree::unit())
            }
        }
    }

    fn literal(&mut self, digits: &str, ty: Type, at: Source) -> Fallible<Element> {
        let value = match ty {
            Type::F32 => digits.parse().ok().filter(|x: &f32| x.is_finite()).map(Value::F32),
            Type::F64 => digits.parse().ok().filter(|x: &f64| x.is_finite()).map(Value::F64),
            Type::U8 => digits.parse().ok().map(Value::U8),
            Type::U16 => digits.parse().ok().map(Value::U16),
            Type::U32 => digits.parse().ok().map(Value::U32),
            Type::I32 => digits.parse().ok().map(Value::I32),
            Type::I64 => digits.parse().ok().map(Value::I64),
            Type::Bool => None,
        };
        let help = "convert to a wider type first, with `as`";
        let value = value.ok_or_else(|| self.errors.advise(at, format!("literal out of range for `{ty}`"), help))?;
        Ok(self.nodes().constant(value))
    }

    fn table<T>(&mut self, table: &'a Tree<T>, node: impl Fn(&mut Self, &T) -> Element) -> Fallible<Values> {
        if let Tree::Leaf(leaf) = table {
            return Ok(Tree::Leaf(node(self, leaf)));
        }
        let address = table.items().as_ptr().addr();
        if !self.tables.contains_key(&address) {
            let nodes = table.try_map(&mut |leaf| Ok(node(self, leaf)))?;
            self.tables.insert(address, nodes);
        }
        Ok(self.tables[&address].clone())
    }
}
