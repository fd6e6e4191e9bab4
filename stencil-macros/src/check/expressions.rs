//! Literals, operators, casts, arrays and tuples.

use super::ir::{self, Form, Kind, Location, Operator};
use super::types::{Class, Ty};
use super::{Checked, Checker, Typed};
use crate::error::{Fallible, Reported, Source, all, counted, text};
use crate::host::{HostType, Known, Number, constants};
use crate::limits;
use crate::parse::forms;
use crate::tree::Tree;
use std::rc::Rc;
use stencil_ir::{Op, Type, Value};
use syn::{BinOp, Expr, ExprBinary, ExprCast, ExprField, ExprIndex, ExprUnary, Lit, Member, UnOp};

impl<'a> Checker<'a, '_> {
    pub(super) fn expr(&mut self, expr: &'a Expr) -> Fallible<Typed<'a>> {
        match self.branch(expr)? {
            (_, Ty::Never) => self.errors.refuse(expr, "this always returns, and has no value", "make it a statement"),
            typed => Ok(typed),
        }
    }

    /// An expression that may always return.
    pub(super) fn branch(&mut self, expr: &'a Expr) -> Fallible<Typed<'a>> {
        if self.depth == limits::NESTING {
            let message = format!("expressions are nested more than {} deep", limits::NESTING);
            return self.errors.refuse(expr, message, "name a part with `let`");
        }
        self.depth += 1;
        let checked = self.kind(expr);
        self.depth -= 1;
        if self.scope.is_imported && matches!(checked, Ok((Kind::Host(_), _))) {
            let message =
                format!("a point function that another block uses cannot take `{}` from the host", text(expr));
            let help = "pass it as an argument, or make it a constant that this `stencil!` block can evaluate";
            return self.errors.refuse(expr, message, help);
        }
        checked.map(|(kind, ty)| (ir::Expr { kind, source: expr }, ty))
    }

    fn kind(&mut self, expr: &'a Expr) -> Checked<'a> {
        self.refuse_attributes(forms::statement_attributes(expr))?;
        match expr {
            _ if self.may_hoist && self.is_for_rust(expr) => self.hoist(expr),
            Expr::Lit(literal) => self.literal(&literal.lit, ""),
            Expr::Path(path) => self.path(expr, path),
            Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
                self.branch(expr).map(|(inner, ty)| (Kind::Parenthesised(Box::new(inner)), ty))
            }
            Expr::Unary(unary) => self.unary(unary),
            Expr::Binary(binary) if forms::is_compound_assignment(&binary.op) => {
                self.in_language(|checker| checker.compound_assignment(binary))
            }
            Expr::Binary(binary) => self.chain(binary),
            Expr::Assign(assignment) => self.in_language(|checker| checker.assignment(assignment)),
            Expr::Cast(cast) => self.cast(cast),
            Expr::Tuple(tuple) => self.tuple(tuple),
            Expr::Array(array) => self.array(array),
            Expr::Repeat(array) => self.repeat(array),
            Expr::Index(index) => self.subscripted(expr, index),
            Expr::Field(field) => self.field(expr, field),
            Expr::Struct(value) => self.struct_value(value),
            Expr::Call(call) => self.call(call),
            Expr::MethodCall(call) => self.method_call(call),
            Expr::If(choice) => self.choice(choice),
            Expr::Match(choice) => self.matching(choice),
            Expr::Return(jump) => self.leave(jump),
            Expr::Block(block) => self.block(&block.block).map(|(block, ty)| (Kind::Block(block), ty)),
            Expr::ForLoop(looped) => Ok((self.any_loop(looped)?, Ty::unit())),
            _ => Err(self.refuse_expression(expr)),
        }
    }

    fn refuse_expression(&mut self, expr: &Expr) -> Reported {
        let (at, what, help): (Source, _, _) = match expr {
            Expr::While(looped) => (&looped.while_token, "`while`", "use `for` over a constant range"),
            Expr::Loop(looped) => (&looped.loop_token, "`loop`", "use `for` over a constant range"),
            Expr::Break(_) | Expr::Continue(_) => (expr, "a jump", "use `if` and `else`"),
            Expr::Closure(_) => (expr, "a closure", "use a `#[point]` function"),
            Expr::Reference(_) => (expr, "a reference", "use the value itself"),
            _ => (expr, "this kind of expression", "compute it in host code, before the loop"),
        };
        self.errors.advise(at, format!("a body cannot contain {what}"), help)
    }

    fn literal(&mut self, literal: &Lit, sign: &str) -> Checked<'a> {
        let (digits, class) = match literal {
            Lit::Bool(truth) => {
                return Ok((Kind::Constant(Tree::Leaf(Value::Bool(truth.value))), self.types.number(Class::BOOL)));
            }
            Lit::Int(int) => (int.base10_digits(), Class::INTEGER),
            Lit::Float(float) => (float.base10_digits(), Class::FLOAT),
            _ => {
                let help = "handle text in host code";
                return self.errors.refuse(literal, "a body's literals are numbers, `true` and `false`", help);
            }
        };
        let class = match HostType::primitive(literal.suffix()) {
            Some(HostType::Number(number)) => number.into(),
            Some(HostType::Unsupported(why)) => return self.errors.refuse(literal, &why.message, why.help),
            _ if literal.suffix().is_empty() => class,
            _ => {
                let help = "leave it out, or name a type such as `f64` or `i32`";
                return self.errors.refuse(literal, format!("invalid suffix `{}`", literal.suffix()), help);
            }
        };
        let ty = self.types.fresh(class);
        if matches!(literal, Lit::Int(_)) && digits.parse::<i64>().is_err() {
            self.types.wrap(ty);
        }
        Ok((Kind::Literal(format!("{sign}{digits}"), ty), Ty::Number(ty)))
    }

    fn unary(&mut self, unary: &'a ExprUnary) -> Checked<'a> {
        let (op, class) = match (&unary.op, &*unary.expr) {
            // The least integer has no positive counterpart to negate.
            (UnOp::Neg(_), Expr::Lit(syn::ExprLit { lit: Lit::Int(int), .. }))
                if !int.base10_digits().starts_with('-') =>
            {
                let (literal, ty) = self.literal(&Lit::Int(int.clone()), "-")?;
                return self.require(&ty, Class::SIGNED, unary).map(|()| (literal, ty));
            }
            (UnOp::Neg(_), _) => (Op::Neg, Class::SIGNED),
            (UnOp::Not(_), _) => (Op::Not, Class::BITS),
            // A body sees through the host's references.
            _ => return self.expr(&unary.expr).map(|(operand, ty)| (operand.kind, ty)),
        };
        let (operand, ty) = self.expr(&unary.expr)?;
        if let Ty::Struct(_) = ty {
            return self.overloaded(op, vec![(operand, ty)], &unary.op);
        }
        self.require(ty.innermost(), class, &unary.expr)?;
        if op == Op::Not {
            self.wrap(&ty, &unary.op);
        }
        Ok((Kind::Unary(op, Box::new(operand)), ty))
    }

    fn chain(&mut self, last: &'a ExprBinary) -> Checked<'a> {
        let mut links = vec![last];
        let mut first = &*last.left;
        while let Expr::Binary(link) = first {
            links.push(link);
            first = &link.left;
        }
        let mut chain = self.expr(first).map(|(first, ty)| (first, Vec::new(), ty));
        for link in links.into_iter().rev() {
            let right = self.expr(&link.right);
            chain = chain.and_then(|(first, mut rest, left)| {
                let (right, right_ty) = right?;
                if let Some(op) = overloaded_op(link, &left, &right_ty) {
                    let so_far = ir::Expr { kind: Kind::Chain(Box::new(first), rest), source: &link.left };
                    let (kind, ty) = self.overloaded(op, vec![(so_far, left), (right, right_ty)], &link.op)?;
                    return Ok((ir::Expr { kind, source: link }, Vec::new(), ty));
                }
                let (operator, result) = self.operation(link, &left, &right_ty)?;
                rest.push((operator, right));
                Ok((first, rest, result))
            });
        }
        chain.map(|(first, rest, ty)| (Kind::Chain(Box::new(first), rest), ty))
    }

    /// The operator of `binary`, and the type of its result.
    pub(super) fn operation(&mut self, binary: &'a ExprBinary, left: &Ty, right: &Ty) -> Fallible<(Operator<'a>, Ty)> {
        let (op, form, class) = meaning(&binary.op).ok_or_else(|| {
            self.errors.advise(&binary.op, "unknown operator", "use an arithmetic, bit or comparison operator")
        })?;
        let form = if self.rounds_down && matches!(op, Op::Div | Op::Rem) { Form::Floored } else { form };
        let operator = |ty| Operator { op, form, ty, source: &binary.op, right: &binary.right };
        if let (Ty::Enum(declared, ty), Op::Eq | Op::Ne) = (left, op)
            && declared.has_equality
        {
            return self.expect(right, left, &binary.right).map(|()| (operator(*ty), self.types.number(Class::BOOL)));
        }
        if let Some(part) = left.complex_part().or(right.complex_part()).filter(|_| is_by_parts(op, left, right)) {
            let expected = if op == Op::Add || op == Op::Sub { left } else { part };
            let found = if let Ty::Number(_) = left { left } else { right };
            self.expect(found, expected, &binary.right)?;
            return Ok((operator(part.number().ok_or(Reported)?), self.types.common(left, right)));
        }
        let by_element = matches!(op, Op::Add | Op::Sub | Op::Mul | Op::Div);
        let operand = self.types.number(class);
        if self.types.unify(if by_element { left.innermost() } else { left }, &operand).is_err() {
            let message = format!("cannot apply `{}` to {}", text(&binary.op), self.types.describe(left));
            let help = match left {
                Ty::Number(_) if class == Class::BOOL => "compare it with a number",
                Ty::Number(_) => "convert it to an integer, as in `x as i32`",
                Ty::Enum(..) => "use `match`; or derive `PartialEq` for `==`, or convert with `as i32`",
                _ => "apply it to each component",
            };
            return self.errors.refuse(&binary.op, message, help);
        }
        let at = &binary.right;
        match (op, left, right) {
            (Op::Shl | Op::Shr, ..) => self.require(right, Class::INTEGER, at)?,
            (_, Ty::Number(_), Ty::Array(..)) if by_element => self.expect(right.innermost(), left, at)?,
            (_, Ty::Array(..), Ty::Number(_)) => self.expect(right, left.innermost(), at)?,
            _ => self.expect(right, left, at)?,
        }
        let operands = if matches!(op, Op::Shl | Op::Shr) { left.clone() } else { self.types.common(left, right) };
        let ty = operands.number().ok_or(Reported)?;
        match op {
            Op::Shl => self.wrap(&operands, &binary.op),
            // Only in the language is a `usize` an `i64` before it is subtracted from.
            Op::Sub if self.is_host_code => self.types.wrap(ty),
            _ => {}
        }
        let is_test = matches!(op, Op::Eq | Op::Ne | Op::Lt | Op::Le);
        let result = if is_test { self.types.number(Class::BOOL) } else { operands };
        Ok((operator(ty), result))
    }

    fn cast(&mut self, cast: &'a ExprCast) -> Checked<'a> {
        let operand = self.expr(&cast.expr);
        let (to, from) = match self.scope.read_type(&cast.ty) {
            HostType::Number(to @ Number::Exact(ty)) if ty.is_integer() => (to, Class::ANY),
            HostType::Number(to @ (Number::Exact(Type::F32 | Type::F64) | Number::Generic(_))) => (to, Class::NUMBER),
            // It is held as an `i64`, to which a negative float would not convert alike.
            HostType::Number(Number::Size) => (Number::WrappedSize, Class::BITS),
            HostType::Number(Number::SignedSize) => (Number::SignedSize, Class::ANY),
            HostType::Unsupported(why) => return self.errors.refuse(&cast.ty, &why.message, why.help),
            _ => {
                let help = "name one of those; for a `bool`, compare with zero";
                let message = "`as` converts to a type of numbers, such as `f64` or `i32`";
                return self.errors.refuse(&cast.ty, message, help);
            }
        };
        let (operand, mut found) = operand?;
        if let Ty::Enum(_, discriminant) = found
            && to.is_integer()
        {
            found = Ty::Number(discriminant);
        }
        self.require(&found, from, &cast.expr)?;
        let to = self.types.fresh(to.into());
        if is_literal(&cast.expr) {
            // As in Rust, a literal takes the target type if it is of that kind.
            self.types.unify(&found, &Ty::Number(to)).ok();
        }
        Ok((Kind::Cast(Box::new(operand), [found.number().ok_or(Reported)?, to]), Ty::Number(to)))
    }

    fn tuple(&mut self, tuple: &'a syn::ExprTuple) -> Checked<'a> {
        let (members, types): (_, Vec<_>) = all(tuple.elems.iter().map(|item| self.expr(item)))?.into_iter().unzip();
        Ok((Kind::List(members), self.bounded(Ty::Tuple(types.into()), tuple)?))
    }

    fn array(&mut self, array: &'a syn::ExprArray) -> Checked<'a> {
        let items = all(array.elems.iter().map(|item| self.expr(item)))?;
        let element = items.first().map_or_else(|| self.types.number(Class::ANY), |(_, ty)| ty.clone());
        let items = all(items.into_iter().map(|(item, ty)| self.expect(&ty, &element, item.source).map(|()| item)))?;
        let ty = self.bounded(Ty::Array(Rc::new(element), items.len()), array)?;
        Ok((Kind::List(items), ty))
    }

    fn repeat(&mut self, array: &'a syn::ExprRepeat) -> Checked<'a> {
        let item = self.expr(&array.expr);
        let Some(length) = constants::length(self.scope, &array.len) else {
            let message = "an array's length must be a number, or a constant of this block";
            return self.errors.refuse(&array.len, message, "move its `const` into the `stencil!` block");
        };
        let (item, element) = item?;
        Ok((Kind::Repeat(Box::new(item), length), self.bounded(Ty::Array(Rc::new(element), length), array)?))
    }

    fn subscripted(&mut self, expr: &'a Expr, index: &'a ExprIndex) -> Checked<'a> {
        let subscripts = forms::subscripts(index);
        if self.is_cell(index) {
            return self.read(expr);
        }
        let base = self.expr(&index.expr);
        let names_point = self.is_local(&index.expr) && self.rank == Some(1) && self.is_moved_index(subscripts[0]);
        let is_component = matches!(base, Ok((_, Ty::Array(..)))) && subscripts.len() == 1 && !names_point;
        let subscripts = all(subscripts.into_iter().map(|subscript| self.integer(subscript, !is_component)));
        let ((base, ty), mut subscripts) = (base?, subscripts?);
        match (&ty, &base.kind) {
            (Ty::Array(element, _), _) if is_component => {
                Ok((Kind::Component(Box::new(base), Box::new(subscripts.remove(0))), (**element).clone()))
            }
            (Ty::Array(..), Kind::Host(_) | Kind::Constant(_)) => {
                self.errors.refuse(index, "an array takes one subscript", "write `w[a][b]`")
            }
            (_, Kind::Host(_) | Kind::Constant(_)) => {
                let message = format!("`{}` is not known to be a grid or an array", text(&index.expr));
                self.errors.refuse(&index.expr, message, "a table of constants belongs inside the `stencil!` block")
            }
            (Ty::Number(_), Kind::Read(cell)) if matches!(cell.location, Location::Subscripts(_)) => {
                let message = format!("the cells of `{}` are numbers, and have no components", cell.grid.place);
                self.errors.refuse(index, message, "a grid's subscripts share one pair of brackets, as in `u[i, j]`")
            }
            _ if self.rank == Some(subscripts.len()) => Ok((Kind::AtPoint(Box::new(base), subscripts), ty)),
            _ => {
                let indices = counted(self.rank.unwrap_or(0), "loop index", "loop indices");
                let message = format!("a value takes one subscript for each loop index, and has {indices} here");
                let help = "index every axis, as in `x[i - 1, j]`, or move along one with `x.shift(i, -1)`";
                self.errors.refuse(index, message, help)
            }
        }
    }

    fn field(&mut self, expr: &'a Expr, field: &'a ExprField) -> Checked<'a> {
        if let Some(Known { place, ty, .. }) = self.place(expr) {
            return self.value_at(expr, place, &ty);
        }
        match self.place(forms::dereferenced(&field.base)).map(|whole| whole.ty.referent().clone()) {
            Some(HostType::Struct(declared)) => {
                self.field_position(&declared, &field.member)?;
            }
            _ if self.is_unknown(&field.base) && matches!(field.member, Member::Named(_)) => {
                let help = "define its struct in this `stencil!` block, or give it a typed `let` before the loop";
                return self.errors.refuse(field, format!("cannot tell the type of `{}`", text(field)), help);
            }
            _ => {}
        }
        let (base, ty) = self.expr(&field.base)?;
        let (position, ty) = self.member(&ty, &field.member)?;
        Ok((Kind::Component(Box::new(base), Box::new(position)), ty))
    }

    /// Whether `expr` is a variable of the host, or a field of one, whose type the macro cannot tell.
    fn is_unknown(&self, expr: &Expr) -> bool {
        match forms::dereferenced(expr) {
            Expr::Field(field) if self.place(expr).is_none() => self.is_unknown(&field.base),
            place => {
                forms::root(place).is_some()
                    && !self.is_local(place)
                    && matches!(self.scope.type_of(place).referent(), HostType::Unknown | HostType::Range { .. })
            }
        }
    }

    /// The position and the type of a tuple's member, or of a struct's field.
    pub(super) fn member(&mut self, tuple: &Ty, member: &'a Member) -> Fallible<Typed<'a>> {
        let position = match (tuple, member) {
            (Ty::Struct(record), _) => Some(self.field_position(&record.declared, member)?),
            (Ty::Tuple(members), Member::Unnamed(it)) => Some(it.index as usize).filter(|&it| it < members.len()),
            _ => None,
        };
        if let Some(position) = position {
            let kind = Kind::Constant(Tree::Leaf(Value::I64(position as i64)));
            return Ok((ir::Expr { kind, source: member }, tuple.component(position).clone()));
        }
        let message = format!("no field `{}` on {}", text(member), self.types.describe(tuple));
        let help = "the members of a tuple are `.0`, `.1` and so on, and those of an array `[0]`, `[1]`";
        self.errors.refuse(member, message, help)
    }
}

/// Whether an operator on a complex number is one on each of its parts, so that stencil sums and totals see it as such.
fn is_by_parts(op: Op, left: &Ty, right: &Ty) -> bool {
    match (op, left.complex_part(), right.complex_part()) {
        (Op::Add | Op::Sub, Some(_), Some(_)) => true,
        (Op::Mul | Op::Div, Some(_), None) => matches!(right, Ty::Number(_)),
        (Op::Mul, None, Some(_)) => matches!(left, Ty::Number(_)),
        _ => false,
    }
}

/// The operator of `binary`, if only a point function can apply it to such operands.
pub(super) fn overloaded_op(binary: &ExprBinary, left: &Ty, right: &Ty) -> Option<Op> {
    let has_struct = matches!((left, right), (Ty::Struct(_), _) | (_, Ty::Struct(_)));
    meaning(&binary.op).map(|(op, ..)| op).filter(|&op| has_struct && !is_by_parts(op, left, right))
}

fn is_literal(expr: &Expr) -> bool {
    match forms::unwrapped(expr) {
        Expr::Unary(unary) => is_literal(&unary.expr),
        other => matches!(other, Expr::Lit(_)),
    }
}

fn meaning(operator: &BinOp) -> Option<(Op, Form, Class)> {
    use BinOp::*;
    Some(match operator {
        Add(_) | AddAssign(_) => (Op::Add, Form::Plain, Class::NUMBER),
        Sub(_) | SubAssign(_) => (Op::Sub, Form::Plain, Class::NUMBER),
        Mul(_) | MulAssign(_) => (Op::Mul, Form::Plain, Class::NUMBER),
        Div(_) | DivAssign(_) => (Op::Div, Form::Plain, Class::NUMBER),
        Rem(_) | RemAssign(_) => (Op::Rem, Form::Plain, Class::NUMBER),
        BitAnd(_) | BitAndAssign(_) => (Op::And, Form::Plain, Class::BITS),
        BitOr(_) | BitOrAssign(_) => (Op::Or, Form::Plain, Class::BITS),
        BitXor(_) | BitXorAssign(_) => (Op::Xor, Form::Plain, Class::BITS),
        Shl(_) | ShlAssign(_) => (Op::Shl, Form::Plain, Class::INTEGER),
        Shr(_) | ShrAssign(_) => (Op::Shr, Form::Plain, Class::INTEGER),
        And(_) => (Op::And, Form::Lazy, Class::BOOL),
        Or(_) => (Op::Or, Form::Lazy, Class::BOOL),
        Eq(_) => (Op::Eq, Form::Plain, Class::ANY),
        Ne(_) => (Op::Ne, Form::Plain, Class::ANY),
        Lt(_) => (Op::Lt, Form::Plain, Class::ANY),
        Le(_) => (Op::Le, Form::Plain, Class::ANY),
        Gt(_) => (Op::Lt, Form::Reversed, Class::ANY),
        Ge(_) => (Op::Le, Form::Reversed, Class::ANY),
        _ => return None,
    })
}
