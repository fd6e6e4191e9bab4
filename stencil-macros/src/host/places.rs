//! A variable of the host, or a field of one whose struct the macro knows: `u`, `self.u`, `model.gas.gamma`.

use super::{Binding, HostType, RuleNumber, Rules, Scope, with_numbers};
use crate::error::{Fallible, Reported, text};
use crate::parse::forms;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use std::fmt;
use syn::{Expr, Ident, Member};

#[derive(Clone, Debug)]
pub struct Place {
    pub root: Ident,
    pub members: Vec<Member>,
}

/// A place, with what is known of it.
pub struct Known {
    pub place: Place,
    pub ty: HostType,
    pub rules: Option<Fallible<Rules>>,
    /// Whether no `&` lies on the way to its value.
    pub is_writable: bool,
}

impl Place {
    pub fn of(root: &Ident) -> Place {
        Place { root: root.clone(), members: Vec::new() }
    }

    pub fn field(&self, member: &Member) -> Place {
        Place { root: self.root.clone(), members: [&self.members[..], std::slice::from_ref(member)].concat() }
    }
}

impl ToTokens for Place {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Place { root, members } = self;
        tokens.extend(quote!(#root #(.#members)*));
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text(self))
    }
}

impl Scope {
    pub fn place(&self, expr: &Expr) -> Option<Known> {
        let is_writable = |ty: &HostType| ty.references().all(|mutable| mutable);
        let Expr::Field(syn::ExprField { base, member, .. }) = forms::unwrapped(expr) else {
            let name = forms::name(expr)?;
            let (ty, rules) = match self.values.get(name)? {
                Binding::Variable(ty) => (ty.clone(), None),
                Binding::Bounded(ty, rules) => (ty.clone(), Some(Ok(rules.clone()))),
                Binding::Broken => (HostType::Unknown, Some(Err(Reported))),
                Binding::Constant(..) | Binding::Point(_) | Binding::Foreign => return None,
            };
            return Some(Known { place: Place::of(name), is_writable: is_writable(&ty), ty, rules });
        };
        let whole = self.place(forms::dereferenced(base))?;
        let HostType::Struct(record) = whole.ty.referent() else { return None };
        let (_, field) = record.field(member)?;
        let beside = |number| match number {
            RuleNumber::Sibling(member, is_cell) => RuleNumber::Host(whole.place.field(&member), is_cell),
            other => other,
        };
        let moved = |rules: Rules| rules.iter().map(|sides| with_numbers(sides.clone(), &mut &beside)).collect();
        Some(Known {
            // As it is declared, for the sake of `r#`; but where it is written.
            place: whole.place.field(&match (&field.member, member) {
                (Member::Named(own), Member::Named(written)) => {
                    let mut name = own.clone();
                    name.set_span(written.span());
                    Member::Named(name)
                }
                _ => member.clone(),
            }),
            ty: field.ty.clone(),
            rules: field.rules.clone().map(|rules| rules.map(moved)),
            is_writable: whole.is_writable && is_writable(&field.ty),
        })
    }

    /// Whether `expr` is the place of a grid, though perhaps of one that bodies cannot use.
    pub fn names_grid(&self, expr: &Expr) -> bool {
        self.place(expr).is_some_and(|Known { ty, rules, .. }| {
            matches!(rules, Some(Err(_))) || matches!(ty.referent(), HostType::Grid(_) | HostType::UnsupportedGrid(_))
        })
    }
}
