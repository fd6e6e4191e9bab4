//! Values of structs and of enums, with their methods and operators.

use super::ir::{self, Block, Kind, Statement};
use super::types::{Record, Ty};
use super::{Checked, Checker, Typed};
use crate::error::{Fallible, Reported, Source, all, nearest, text};
use crate::host::{Binding, HostType, PointSignature, Struct};
use crate::method::OPERATOR_TRAITS;
use crate::parse::forms;
use crate::tree::Tree;
use std::rc::Rc;
use stencil_ir::Op;
use syn::ext::IdentExt;
use syn::{Expr, ExprCall, ExprMethodCall, ExprStruct, Member, Path};

impl<'a> Checker<'a, '_> {
    /// The struct of numbers that `path` names.
    pub(super) fn struct_named(&mut self, path: &Path) -> Fallible<Rc<Record>> {
        let Some(host) = self.scope.record_in(path, path.segments.len()) else {
            let help = "define it in this `stencil!` block, or take it with `#[shared] use`";
            return self.errors.refuse(path, format!("`{}` is no struct that the macro knows", text(path)), help);
        };
        match self.types.import_open(&host) {
            Some(Ty::Struct(record)) => Ok(record),
            _ => {
                let message = format!("`{}` is not a struct of numbers", text(path));
                self.errors.refuse(path, message, "a body makes values only of numbers, arrays and tuples")
            }
        }
    }

    /// The position of one of its fields.
    pub(super) fn field_position(&mut self, declared: &Struct, member: &Member) -> Fallible<usize> {
        declared.field(member).map(|(position, _)| position).ok_or_else(|| {
            let names = Vec::from_iter(declared.fields.iter().map(|field| text(&field.member)));
            let help = match nearest(&text(member), names.iter().map(String::as_str)) {
                Some(known) => format!("did you mean `{known}`?"),
                None => format!("its fields are `{}`", names.join("`, `")),
            };
            self.errors.advise(member, format!("no field `{}` on `{}`", text(member), declared.name), help)
        })
    }

    /// `State { rho, e: 1.0, ..other }`.
    pub(super) fn struct_value(&mut self, value: &'a ExprStruct) -> Checked<'a> {
        let record = self.struct_named(&value.path)?;
        // Each is named first, since Rust evaluates them in the order written.
        let mut locals = vec![None; record.members.len()];
        let mut statements = all(value.fields.iter().map(|field| {
            let (position, local) = (self.field_position(&record.declared, &field.member)?, self.fresh_local());
            let given = self.expr_of(&field.expr, &record.members[position])?;
            match locals[position].replace(local) {
                Some(_) => self.errors.refuse(&field.member, "this field is given twice", "remove one"),
                None => Ok(Statement::Let(Tree::Leaf(Some(local)), given)),
            }
        }))?;
        let ty = Ty::Struct(record.clone());
        if let Some(others) = &value.rest {
            let rest = Vec::from_iter(locals.iter().map(|own| own.is_none().then(|| self.fresh_local())));
            locals.iter_mut().zip(&rest).for_each(|(own, taken)| *own = own.or(*taken));
            let pattern = Tree::list(rest.into_iter().map(Tree::Leaf).collect());
            statements.push(Statement::Let(pattern, self.expr_of(others, &ty)?));
        }
        let fields = locals.into_iter().zip(&record.declared.fields).map(|(local, field)| match local {
            Some(local) => Ok(ir::Expr { kind: Kind::Local(local), source: value }),
            None => {
                let message = format!("the field `{}` has no value", text(&field.member));
                self.errors.refuse(&value.path, message, "give it one, or end with `..other`")
            }
        });
        let value = Some(Box::new(ir::Expr { kind: Kind::List(all(fields)?), source: value }));
        Ok((Kind::Block(Block { statements, value }), ty))
    }

    /// `Pair(a, b)`, if `call` is such.
    pub(super) fn tuple_struct(&mut self, call: &'a ExprCall) -> Option<Checked<'a>> {
        let Expr::Path(syn::ExprPath { path, .. }) = forms::unwrapped(&call.func) else { return None };
        let HostType::Struct(declared) = self.scope.record_in(path, path.segments.len())? else { return None };
        matches!(declared.fields.first()?.member, Member::Unnamed(_)).then(|| {
            let record = self.struct_named(path)?;
            self.require_count(path, record.members.len(), call.args.len())?;
            let fields = all(call.args.iter().zip(&record.members).map(|(field, ty)| self.expr_of(field, ty)))?;
            Ok((Kind::List(fields), Ty::Struct(record)))
        })
    }

    /// The call of a method of a struct or an enum.
    pub(super) fn record_method(&mut self, call: &'a ExprMethodCall, receiver: Typed<'a>) -> Checked<'a> {
        let name = call.method.unraw().to_string();
        match self.scope.methods.get(receiver.1.serial().ok_or(Reported)?, &name).first() {
            Some(Binding::Point(signature)) if signature.has_receiver => {
                self.require_count(&call.method, signature.parameters.len() - 1, call.args.len())?;
                let arguments = [Ok(receiver)].into_iter().chain(call.args.iter().map(|it| self.expr(it))).collect();
                let given = Vec::from_iter(call.turbofish.iter().flat_map(|list| &list.args));
                self.point_call((&call.method, &given), None, signature, arguments)
            }
            Some(Binding::Broken) => Err(Reported),
            _ => {
                let message = format!("{} has no point method `{name}`", self.types.describe(&receiver.1));
                self.errors.refuse(&call.method, message, "a body calls the `#[point]` functions of an `impl`")
            }
        }
    }

    /// The point function that is the operator `op` of these operands.
    fn overload(&mut self, op: Op, operands: &[&Ty], at: Source) -> Fallible<Rc<PointSignature>> {
        let name = OPERATOR_TRAITS.into_iter().find_map(|(own, name)| (own == op).then_some(name));
        let serials = operands.iter().filter_map(|ty| ty.serial());
        let candidates = serials.flat_map(|serial| self.scope.methods.get(serial, name.unwrap_or("")));
        for candidate in candidates {
            let Binding::Point(signature) = candidate else { return Err(Reported) };
            if self.types.would_take(signature, operands) {
                return Ok(signature.clone());
            }
        }
        let types = Vec::from_iter(operands.iter().map(|ty| self.types.describe(ty))).join(" and ");
        let help = match name {
            Some(name) => format!("implement `{name}` for them with a `#[point]` function, or apply it to each field"),
            None => "apply it to each field".to_owned(),
        };
        self.errors.refuse(at, format!("cannot apply `{}` to {types}", text(at)), help)
    }

    /// That operator, applied.
    pub(super) fn overloaded(&mut self, op: Op, operands: Vec<Typed<'a>>, at: Source) -> Checked<'a> {
        let signature = self.overload(op, &Vec::from_iter(operands.iter().map(|(_, ty)| ty)), at)?;
        self.point_call((at, &[]), None, &signature, operands.into_iter().map(Ok).collect())
    }
}
