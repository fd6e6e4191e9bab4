//! Inlines the calls of programs. The callee's statements are lifted again, in its own scope, where each of its grids
//! stands for a place of the caller's and each of its numbers for a new variable.

use super::draft::{Lifted, SlotId, Step};
use super::lifter::{Inlining, Lifter, Name, Site};
use super::numbers::spelled;
use crate::boundaries::{Declarer, Saved};
use crate::error::Errors;
use crate::host::{HostType, Known, Number, Scalar, Scope, constants};
use crate::lower::Named;
use crate::parse::{attributes, forms};
use crate::segment::Modes;
use crate::tree::Tree;
use crate::{expand, limits};
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Expr, FnArg, ItemFn, Member, Stmt};

/// What a parameter is given.
enum Argument {
    Numbers(Tree<SlotId>),
    Place(TokenStream),
}

impl Lifter<'_> {
    /// Adds the steps of a call to `lifted`, and gives the numbers of its success.
    pub(super) fn call(&mut self, expr: &Expr, lifted: &mut Lifted) -> Option<(Tree<SlotId>, HostType)> {
        let Expr::Call(call) = forms::unwrapped(expr) else { return None };
        let (program, reals) = (self.scope.called(call)?.clone(), self.scope.reals_of(call)?);
        let (callee, outer) = (&self.site.library.programs[program.position], self.inlining.as_ref());
        let mut stack = outer.map_or(Vec::new(), |outer| outer.stack.clone());
        if stack.contains(&program.position)
            || self.site.is_in_closure
            || self.site.error.as_ref() != Some(&program.error)
        {
            return None;
        }
        stack.push(program.position);
        let sees_outside = !callee.scope.is_imported && outer.map_or(!self.site.has_items, |outer| outer.sees_outside);
        let (mut function, mut errors) = (callee.function.clone(), Errors::default());
        let modes = Modes::take(&function.sig.ident, &mut function.attrs, &mut errors);
        let mut scope = Scope {
            is_imported: false,
            is_in_function: true,
            generics: self.scope.generics.clone(),
            first_own_serial: self.scope.first_own_serial,
            ..Scope::clone(&callee.scope)
        };
        let generics = self.declare_reals(&function, &reals, &mut scope)?;
        for name in function.sig.generics.const_params().map(|parameter| &parameter.ident) {
            let (_, grid) =
                function.sig.inputs.iter().zip(&call.args).find(|(input, _)| forms::has_rank(input, name))?;
            let HostType::Grid(grid) = self.scope.type_of(grid).referent().clone() else { return None };
            scope.instantiate(name, grid.rank);
        }
        let mut saved = Saved::default();
        Declarer { scope: &mut scope, saved: &mut saved, errors: &mut errors }.parameters(&mut function.sig);
        (errors.count() == 0 && function.sig.inputs.len() == call.args.len()).then_some(())?;

        let mut parameters = Vec::new();
        for (input, argument) in function.sig.inputs.iter().zip(&call.args) {
            let FnArg::Typed(typed) = input else { return None };
            let ty = scope.read_type(&typed.ty);
            // The caller may be unable to name a private field.
            self.scope.can_reach(&ty).then_some(())?;
            parameters.push((&*typed.pat, self.argument(argument, &ty, lifted)?, ty));
        }
        let ty = self.scope.type_of(&syn::parse_quote!(#call?));
        let result = self.locals(&ty)?;
        let site = Site { modes, ..self.site.clone() };
        let mut inner = Lifter::new(site, &mut scope, self.slots);
        (inner.is_first, inner.inlining) =
            (false, Some(Inlining { stack, result: result.clone(), ty: ty.clone(), sees_outside }));
        generics.into_iter().for_each(|(name, real)| inner.names.declare_item(&name, Name::Alias(real)));
        for name in inner.scope.instantiated.clone() {
            let value = constants::length(inner.scope, &syn::parse_quote!(#name))?;
            inner.names.declare_item(&name, Name::Alias(quote!(#value)));
        }
        for (pattern, argument, ty) in parameters {
            match argument {
                Argument::Numbers(slots) => inner.bind(pattern, &ty, &slots, &mut Lifted::default())?,
                Argument::Place(place) => inner.names.declare_variable(forms::bound_name(pattern)?, Name::Alias(place)),
            }
        }
        saved.statements.retain(|statement| matches!(statement, Stmt::Local(_)));
        lifted.steps.extend(inner.whole_body(&saved.statements, &function.block.stmts)?);
        (self.slots.inlined <= limits::INLINED_SEGMENTS).then_some((result, ty))
    }

    /// Makes the parameters `T: Real` of a plain function stand for `reals`. Gives each with the caller's name for that.
    fn declare_reals(
        &self,
        function: &ItemFn,
        reals: &[Scalar],
        scope: &mut Scope,
    ) -> Option<Vec<(syn::Ident, TokenStream)>> {
        let signature = &function.sig;
        let is_known = |it: &syn::Attribute| {
            attributes::is_inert(it) || it.path().is_ident("kernels") || it.path().is_ident("instances")
        };
        let is_plain = signature.asyncness.is_none() && function.attrs.iter().all(is_known);
        (is_plain && signature.generics.type_params().count() == reals.len()).then_some(())?;
        let declared = signature.generics.type_params().zip(reals).map(|(parameter, &real)| {
            scope.aliases.declare_item(&parameter.ident, HostType::Number(Number::from(real)));
            let name = if let Scalar::Exact(ty) = real {
                ty.to_string().parse().ok()?
            } else {
                expand::scalar(real, &self.scope.generics)
            };
            Some((parameter.ident.clone(), name))
        });
        declared.collect()
    }

    fn argument(&mut self, argument: &Expr, ty: &HostType, lifted: &mut Lifted) -> Option<Argument> {
        let Some(slots) = self.locals(ty) else {
            return matches!(ty, HostType::Reference { .. }).then(|| self.referent(argument))?.map(Argument::Place);
        };
        // The caller would not see a change to the copy.
        (!ty.references().any(|is_mutable| is_mutable)).then_some(())?;
        let value =
            if let Expr::Reference(reference) = forms::unwrapped(argument) { &reference.expr } else { argument };
        let value = self.number(value, Some(lifted))?;
        lifted.steps.push(Lifter::assign(&slots, ty, &value, argument)?);
        Some(Argument::Numbers(slots))
    }

    /// The place that a reference leads to, if Rust lets the script borrow it together with any other.
    pub(super) fn referent(&self, reference: &Expr) -> Option<TokenStream> {
        let (mut place, is_borrowed) = match forms::unwrapped(reference) {
            Expr::Reference(reference) => (forms::unwrapped(&reference.expr), true),
            other => (other, false),
        };
        while let Expr::Unary(unary) = place {
            place = forms::unwrapped(&unary.expr);
        }
        let of_name = |name: &syn::Ident| match self.names.get(name) {
            Some(Name::Alias(place)) => Some(place.clone()),
            Some(Name::Local(_)) => None,
            None if self.inlining.is_some() => None,
            None => Some(expand::dereferenced(name, self.scope.type_of_name(name).references().count())),
        };
        match place {
            Expr::Field(_) if let Some(Known { place, ty, .. }) = self.scope.place(place) => {
                self.place(&Named { place, indirections: ty.references().count() })
            }
            Expr::Field(syn::ExprField { base, member: member @ Member::Named(_), .. }) if is_borrowed => {
                // Two fields behind a smart pointer cannot be borrowed at once.
                let name = forms::name(base)?;
                let is_plain = name == "self" || matches!(self.scope.type_of_name(name), HostType::Reference { .. });
                let whole = of_name(name).filter(|_| is_plain)?;
                let root = whole.into_iter().filter(|token| token.to_string() != "*").collect::<TokenStream>();
                (root.clone().into_iter().count() == 1).then(|| quote!(#root.#member))
            }
            _ => {
                let name = forms::name(place)?;
                let is_known = !matches!(self.scope.type_of_name(name), HostType::Unknown);
                let is_direct =
                    matches!(forms::unwrapped(reference), Expr::Reference(it) if forms::name(&it.expr).is_some());
                of_name(name).filter(|_| is_known || is_direct)
            }
        }
    }

    /// The steps of a program's body. A `return` in it is a `break` from a loop that runs once.
    fn whole_body(&mut self, saved: &[Stmt], body: &[Stmt]) -> Option<Vec<Step>> {
        let (last, others) = body.split_last()?;
        let mut lifted = self.all(saved)?;
        lifted.append(self.all(others)?);
        lifted.append(match last {
            Stmt::Expr(Expr::Return(jump), _) => self.result(jump.expr.as_deref()?)?,
            Stmt::Expr(Expr::Loop(_), None) => self.all(std::slice::from_ref(last))?,
            Stmt::Expr(value, None) => self.result(value)?,
            _ => return None,
        });
        if !Step::breaks(&lifted.steps, 0) {
            return Some(lifted.steps);
        }
        lifted.steps.push(Step::Break(0));
        Some(vec![Step::Loop(lifted.steps)])
    }

    /// The steps that give the call which is being inlined this `value`: `Ok(..)`, or the call of another program.
    pub(super) fn result(&mut self, value: &Expr) -> Option<Lifted> {
        let (mut lifted, inlining) = (Lifted::default(), self.inlining.as_ref()?);
        let (slots, ty) = (inlining.result.clone(), inlining.ty.clone());
        let success = match forms::unwrapped(value) {
            Expr::Call(call) if forms::name(&call.func).is_some_and(|name| name == "Ok") && call.args.len() == 1 => {
                self.number(&call.args[0], Some(&mut lifted))?
            }
            call => self.call(call, &mut lifted).map(|(slots, ty)| spelled(&slots, &ty))?,
        };
        lifted.steps.push(Lifter::assign(&slots, &ty, &success, value)?);
        Some(lifted)
    }
}
