//! Literals, casts, arrays, tuples and fields.

use super::classes::Class;
use super::ir::{self, Kind, Location};
use super::types::Ty;
use super::{Checked, Checker, Typed};
use crate::error::{Fallible, Reported, Source, all, counted, text};
use crate::host::{HostType, Known, Number, constants};
use crate::limits;
use crate::parse::forms;
use crate::tree::Tree;
use std::rc::Rc;
use stencil_ir::{Type, Value};
use syn::{Expr, ExprCast, ExprField, ExprIndex, Lit, Member};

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

    pub(super) fn literal(&mut self, literal: &Lit, sign: &str) -> Checked<'a> {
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

fn is_literal(expr: &Expr) -> bool {
    match forms::unwrapped(expr) {
        Expr::Unary(unary) => is_literal(&unary.expr),
        other => matches!(other, Expr::Lit(_)),
    }
}
