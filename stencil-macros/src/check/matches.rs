//! `match`, as a chain of `if`s.
//!
//! `match k { 0 | 2 => a, n if n < 0 => b, _ => c }` is `let v = k; if v == 0 || v == 2 { a } else if v < 0 { b } else { c }`.

use super::classes::Class;
use super::ir::{self, Block, Bound, Form, Kind, Operator, Pattern, Statement};
use super::patterns::Cases;
use super::types::Ty;
use super::{Checked, Checker};
use crate::error::{Fallible, Reported, all};
use crate::limits;
use crate::tree::Tree;
use stencil_ir::Op;
use syn::{ExprMatch, Pat};

struct Arm<'a> {
    pattern: &'a Pat,
    names: Pattern,
    cases: Cases,
    guard: Option<ir::Expr<'a>>,
    body: ir::Expr<'a>,
}

impl<'a> Checker<'a, '_> {
    pub(super) fn matching(&mut self, choice: &'a ExprMatch) -> Checked<'a> {
        if choice.arms.len() > limits::ARMS {
            let message = format!("a `match` may have at most {} arms", limits::ARMS);
            return self.errors.refuse(&choice.match_token, message, "look the value up in an array or a grid");
        }
        let (value, ty) = self.expr(&choice.expr)?;
        let (mut arms, mut result) = (Vec::new(), Ty::Never);
        for (arm, found) in all(choice.arms.iter().map(|arm| self.arm(arm, &ty)))? {
            self.expect(&found, &result, arm.body.source)?;
            result = self.types.common(&result, &found);
            arms.push(arm);
        }
        let certain = arms.iter().filter(|arm| arm.guard.is_none()).flat_map(|arm| &arm.cases);
        let mut effort = limits::EXPRESSIONS;
        if !self.cover(&Vec::from_iter(certain.map(Vec::as_slice)), &mut effort) {
            return self.errors.refuse(&choice.expr, "the arms may not cover every value", "end with `_ => ..`");
        }

        let local = self.fresh_local();
        let matched = || ir::Expr { kind: Kind::Local(local), source: &choice.expr };
        let within = |names: &Pattern, value: ir::Expr<'a>| Block {
            statements: vec![Statement::Let(names.clone(), matched())],
            value: Some(Box::new(value)),
        };
        // The last arm without a guard takes all that reaches it.
        arms.truncate(arms.iter().rposition(|arm| arm.guard.is_none()).map_or(0, |last| last + 1));
        let last = arms.pop().ok_or(Reported)?;
        let mut rest = ir::Expr { source: last.body.source, kind: Kind::Block(within(&last.names, last.body)) };
        for Arm { pattern: source, names, cases, guard, body } in arms.into_iter().rev() {
            let mut condition = ir::Expr { kind: Kind::Matches(Box::new(matched()), cases), source };
            if let Some(guard) = guard {
                let (ty, right) = (self.types.fresh(Class::BOOL), guard.source);
                let and = Operator { op: Op::And, form: Form::Lazy, ty, source, right };
                let guard = ir::Expr { kind: Kind::Block(within(&names, guard)), source: right };
                condition = ir::Expr { kind: Kind::Chain(Box::new(condition), vec![(and, guard)]), source };
            }
            let (condition, otherwise) = (Box::new(condition), Some(Box::new(rest)));
            rest = ir::Expr { kind: Kind::If { condition, then: within(&names, body), otherwise }, source };
        }
        let statements = vec![Statement::Let(Tree::Leaf(Some(local)), value)];
        Ok((Kind::Block(Block { statements, value: Some(Box::new(rest)) }), result))
    }

    fn arm(&mut self, arm: &'a syn::Arm, ty: &Ty) -> Fallible<(Arm<'a>, Ty)> {
        self.refuse_attributes(&arm.attrs)?;
        let (pattern, guard) = match &arm.pat {
            Pat::Guard(guarded) => (&*guarded.pat, Some(&*guarded.guard)),
            pattern => (pattern, None),
        };
        let scope = self.locals.enter();
        self.is_in_arm = true;
        let tested = self.pattern(pattern, Ok(ty.clone()), 0);
        self.is_in_arm = false;
        let guard = guard.map(|guard| self.expr_in(guard, Class::BOOL)).transpose();
        let body = self.branch(&arm.body);
        self.locals.leave(scope);
        let ((names, cases), (body, ty)) = (tested?, body?);
        Ok((Arm { pattern, names, cases, guard: guard?, body }, ty))
    }

    /// Whether every value is in one of the `cases`, whose bounds are in the order of their positions.
    pub(super) fn cover(&mut self, cases: &[&[Bound]], effort: &mut usize) -> bool {
        if cases.iter().any(|case| case.is_empty()) {
            return true;
        }
        let Some(first) = cases.iter().map(|case| case[0]).min_by_key(|bound| bound.position) else { return false };
        let own = |case: &[Bound]| Some(case[0].ends).filter(|_| case[0].position == first.position);
        // What a value is in can only shrink just after the end of a bound.
        let after = cases.iter().filter_map(|case| own(case)?[1].checked_add(1));
        let [least, most] = self.types.class(first.ty).ends();
        let numbers = || after.chain([least]).filter(|value| (least..=most).contains(value)).collect();
        let values: Vec<i64> = self.variants.get(&first.ty).cloned().unwrap_or_else(numbers);
        values.into_iter().all(|value| {
            let rest = cases.iter().filter_map(|case| match own(case) {
                Some([low, high]) => (low..=high).contains(&value).then(|| &case[1..]),
                None => Some(*case),
            });
            *effort = effort.saturating_sub(cases.len());
            *effort > 0 && self.cover(&Vec::from_iter(rest), effort)
        })
    }
}
