//! Unary and binary operators.

use super::classes::Class;
use super::ir::{self, Form, Kind, Operator};
use super::types::Ty;
use super::{Checked, Checker};
use crate::error::{Fallible, Reported, text};
use stencil_ir::Op;
use syn::{BinOp, Expr, ExprBinary, ExprUnary, Lit, UnOp};

impl<'a> Checker<'a, '_> {
    pub(super) fn unary(&mut self, unary: &'a ExprUnary) -> Checked<'a> {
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

    pub(super) fn chain(&mut self, last: &'a ExprBinary) -> Checked<'a> {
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
