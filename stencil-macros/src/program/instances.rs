//! The values of a program's constant parameters that it is compiled for.
//!
//! A macro cannot see a program's callers. So its body is there once for each *instance*, under `if RANK == 2`.

use super::walk::Walker;
use crate::error::{Errors, Fallible, all, text};
use crate::host::{Scope, constants};
use crate::limits;
use crate::parse::{attributes, forms};
use proc_macro2::TokenStream;
use quote::quote;
use stencil_ir::MAX_RANK;
use syn::punctuated::Punctuated;
use syn::{Attribute, Block, ConstParam, Expr, ExprAssign, Ident, Signature, Stmt, Token};

/// A value for each of some constant parameters.
#[derive(Clone, Default)]
pub struct Instance(pub Vec<(Ident, usize)>);

pub struct Instances {
    pub all: Vec<Instance>,
    /// Whether the user has listed them, so that each must compile.
    pub are_listed: bool,
}

impl Instance {
    pub fn condition(&self) -> TokenStream {
        let tests = self.0.iter().map(|(name, value)| quote!(#name == #value));
        quote!(#(#tests)&&*)
    }

    pub fn describe(&self) -> String {
        Vec::from_iter(self.0.iter().map(|(name, value)| format!("{name} = {value}"))).join(" and ")
    }
}

/// Takes `#[instances(..)]` off a function. A rank that it does not list takes every value, if there are grid statements.
pub fn take(
    scope: &Scope,
    attrs: &mut Vec<Attribute>,
    (signature, body): (&Signature, &Block),
    errors: &mut Errors,
) -> Instances {
    let attribute = attributes::take(attrs, "instances", errors);
    let mut values = attribute.as_ref().and_then(|it| listed(scope, it, signature, errors).ok()).unwrap_or_default();
    let ranks = signature.generics.const_params().map(|parameter| &parameter.ident).filter(|name| {
        values.iter().all(|(listed, _)| listed != *name)
            && signature.inputs.iter().any(|input| forms::has_rank(input, name))
            && forms::has_grid_loop(body)
    });
    let ranks = Vec::from_iter(ranks.map(|name| (name.clone(), Vec::from_iter(1..=MAX_RANK))));
    let are_listed = ranks.is_empty();
    values.extend(ranks);
    if values.iter().map(|(_, values)| values.len()).fold(1, usize::saturating_mul) > limits::INSTANCES {
        let message = format!("a program may have at most {} instances", limits::INSTANCES);
        errors.advise(&signature.generics, message, "list fewer values, as in `#[instances(RANK = [2, 3])]`");
        values.iter_mut().for_each(|(_, values)| values.truncate(1));
    }
    let all = values.iter().fold(vec![Instance::default()], |all, (name, values)| {
        let with = |Instance(others): &Instance, value| Instance([&others[..], &[(name.clone(), value)]].concat());
        all.iter().flat_map(|instance| values.iter().map(move |&value| with(instance, value))).collect()
    });
    Instances { all, are_listed }
}

fn listed(
    scope: &Scope,
    attribute: &Attribute,
    signature: &Signature,
    errors: &mut Errors,
) -> Fallible<Vec<(Ident, Vec<usize>)>> {
    let help = "write it as in `#[instances(ORDER = [2, 4, 8])]`";
    let lists = attribute.parse_args_with(Punctuated::<ExprAssign, Token![,]>::parse_terminated);
    let mut open = Vec::from_iter(signature.generics.const_params().filter(|it| text(&it.ty) == "usize"));
    all(lists.map_err(|error| errors.push(error, help))?.iter().map(|ExprAssign { left, right, .. }| {
        let is_named = |parameter: &&ConstParam| forms::name(left) == Some(&parameter.ident);
        let Some(parameter) = open.iter().position(is_named).map(|position| open.remove(position)) else {
            let message = format!("`{}` is no parameter of the form `const N: usize`, or is listed twice", text(left));
            return errors.refuse(left, message, help);
        };
        let values = match &**right {
            Expr::Array(list) => list.elems.iter().map(|value| constants::length(scope, value)).collect(),
            _ => None,
        };
        match values.filter(|values: &Vec<_>| !values.is_empty()) {
            Some(values) => Ok((parameter.ident.clone(), values)),
            None => errors.refuse(right, "expected an array of constants", help),
        }
    }))
}

impl Walker<'_> {
    /// An instance that nobody has listed may have a mistake. That is told only to a caller who asks for it.
    pub(super) fn bodies(
        &mut self,
        signature: &mut Signature,
        body: &mut Block,
        Instances { all, are_listed }: &Instances,
    ) {
        let (written, mut sound, mut failed) = (signature.clone(), Vec::new(), Vec::new());
        for instance in all {
            let (mut own, outer) = (body.clone(), std::mem::take(self.errors));
            *signature = written.clone();
            self.body(signature, &mut own, instance);
            let mistakes = std::mem::replace(self.errors, outer);
            if mistakes.count() == 0 { sound.push((instance, own)) } else { failed.push((instance, own, mistakes)) }
        }
        let problems = failed.iter().flat_map(|(instance, _, mistakes)| {
            mistakes.first().map(|(line, problem)| format!("\nfor {}, on line {line}: {problem}", instance.describe()))
        });
        let known = Vec::from_iter(sound.iter().map(|(instance, _)| instance.describe())).join(", or ");
        let message = format!("`{}` is compiled only for {known}{}", signature.ident, String::from_iter(problems));
        let message = format!("{message}\nhelp: list the values in its `#[instances(..)]`");
        if (*are_listed || sound.is_empty())
            && let Some((_, own, mistakes)) = failed.pop()
        {
            *body = own;
            return self.errors.append(mistakes);
        }
        self.function.has_mistakes &= !self.function.returns_value;
        let (conditions, bodies): (Vec<_>, Vec<_>) = sound.iter().map(|(it, body)| (it.condition(), body)).unzip();
        let choice = quote! {
            const { ::core::assert!(#((#conditions))||*, "{}", #message) };
            #(if #conditions #bodies else)* { ::core::unreachable!() }
        };
        *body = Block { brace_token: Default::default(), stmts: vec![Stmt::Expr(Expr::Verbatim(choice), None)] };
    }
}
