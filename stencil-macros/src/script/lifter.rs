//! The names around a statement that is being lifted, and what they stand for in the script.

use super::draft::{Declared, Lifted, SlotId, Slots};
use crate::expand::driver;
use crate::host::{HostType, Number, Scope};
use crate::limits;
use crate::lower::PointFunctions;
use crate::scopes::{Key, Scopes, names_among};
use crate::segment::{Context, Modes};
use crate::tree::Tree;
use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use std::rc::Rc;
use stencil_ir::Obstacle;
use syn::{Ident, ItemFn, Pat};

/// What the programs of a block can call.
#[derive(Clone, Copy)]
pub struct Library<'a> {
    pub points: &'a PointFunctions<'a>,
    pub programs: &'a [Callee],
    /// The positions of the block's own point functions that host code cannot call.
    pub only_for_bodies: &'a [usize],
}

/// A program as it was written, with the names of its block.
pub struct Callee {
    pub function: ItemFn,
    pub scope: Rc<Scope>,
}

/// Where statements stand.
#[derive(Clone)]
pub struct Site<'a> {
    pub runtime: &'a TokenTree,
    pub library: Library<'a>,
    pub modes: Modes,
    /// How the function spells its `Result`.
    pub error: Option<String>,
    /// Or in an `async` block, where a `?` returns something else.
    pub is_in_closure: bool,
    /// Whether the function has items, which may hide those that the programs of its block see.
    pub has_items: bool,
    /// Whether it is one instance of a function with constant parameters.
    pub is_instance: bool,
    /// Why the innermost loop around them is no time loop.
    pub obstacle: Option<Obstacle>,
}

/// What a name stands for, if it is not just Rust's.
#[derive(Clone)]
pub(super) enum Name {
    Local(Rc<Declared>),
    /// In a program that is being inlined: this place of the outermost caller.
    Alias(TokenStream),
}

/// The call that is being inlined.
pub(super) struct Inlining {
    /// The positions of its program and of the inlined ones that called it.
    pub stack: Vec<usize>,
    /// The numbers of its success, and their type.
    pub result: Tree<SlotId>,
    pub ty: HostType,
    /// Whether the names from outside its block mean the same in the caller.
    pub sees_outside: bool,
}

pub(super) struct Lifter<'a> {
    pub site: Site<'a>,
    pub scope: &'a mut Scope,
    pub slots: &'a mut Slots,
    pub names: Scopes<Name>,
    /// The variables so far, of which some may have been shadowed or left.
    declared: Vec<Rc<Declared>>,
    /// The labels of the lifted loops around here, the outermost first.
    pub loops: Vec<Option<Key>>,
    /// Whether the script is one loop, so that Rust can run parts of it.
    pub may_yield: bool,
    /// Whether all that comes next is certain to be evaluated, and so may panic or have effects.
    pub is_first: bool,
    pub inlining: Option<Inlining>,
}

impl<'a> Lifter<'a> {
    pub fn new(site: Site<'a>, scope: &'a mut Scope, slots: &'a mut Slots) -> Lifter<'a> {
        let (names, declared, loops, inlining) = Default::default();
        Lifter { site, scope, slots, names, declared, loops, may_yield: false, is_first: true, inlining }
    }

    pub fn context(&self) -> Context<'_> {
        Context { modes: &self.site.modes, scope: self.scope, functions: self.site.library.points }
    }

    /// What `lift` gives, without the names that it declares.
    pub fn scoped<T>(&mut self, lift: impl FnOnce(&mut Self) -> T) -> T {
        let (outer, names) = (self.scope.enter(), self.names.enter());
        let lifted = lift(self);
        self.scope.leave(outer);
        self.names.leave(names);
        lifted
    }

    /// The variables that lifted statements have declared, and that can be named here.
    pub fn visible(&self) -> Vec<Declared> {
        let is_seen =
            |it: &&Rc<Declared>| matches!(self.names.get(&it.name), Some(Name::Local(own)) if Rc::ptr_eq(own, it));
        self.declared.iter().filter(is_seen).map(|it| Declared::clone(it)).collect()
    }

    /// New variables for a value of type `ty`, if that is a few numbers.
    pub fn locals(&mut self, ty: &HostType) -> Option<Tree<SlotId>> {
        let places = is_small(ty).then(|| ty.places(&TokenStream::new()))??;
        places.try_map(&mut |&(_, number)| Ok::<_, ()>(self.slots.local(number))).ok()
    }

    /// Gives the names in `pattern` to the `slots` of a value of type `ty`. The scope is left to the caller.
    pub fn bind(&mut self, pattern: &Pat, ty: &HostType, slots: &Tree<SlotId>, lifted: &mut Lifted) -> Option<()> {
        match pattern {
            Pat::Wild(_) => Some(()),
            Pat::Paren(syn::PatParen { pat, .. }) | Pat::Type(syn::PatType { pat, .. }) => {
                self.bind(pat, ty, slots, lifted)
            }
            Pat::Ident(syn::PatIdent { ident, by_ref: None, subpat: None, mutability, .. }) if is_variable(ident) => {
                if self.inlining.is_none() {
                    for ((place, _), &slot) in ty.places(&quote!(#ident))?.leaves().into_iter().zip(slots.leaves()) {
                        lifted.shadow.extend(driver::testify(self.site.runtime, slot.0, place));
                        lifted.witnessed.push(slot);
                    }
                }
                let (name, is_mutable) = (ident.clone(), mutability.is_some());
                let declared = Rc::new(Declared { name, is_mutable, ty: ty.clone(), slots: slots.clone() });
                self.names.declare_variable(ident, Name::Local(declared.clone()));
                self.declared.push(declared);
                Some(())
            }
            Pat::Tuple(syn::PatTuple { elems, .. }) | Pat::Slice(syn::PatSlice { elems, .. })
                if elems.len() == slots.items().len() =>
            {
                let mut parts = elems.iter().zip(slots.items()).enumerate();
                parts.try_for_each(|(position, (part, slots))| self.bind(part, &ty.component(position), slots, lifted))
            }
            _ => None,
        }
    }

    /// `tokens` as the outermost caller would write them, if they use no variable of the script.
    pub fn outside(&self, tokens: TokenStream) -> Option<TokenStream> {
        let (mut is_member, tokens) = (false, Vec::from_iter(tokens));
        let rewritten = tokens.iter().enumerate().map(|(position, token)| {
            let has_member = tokens.get(position + 1).is_some_and(|next| next.to_string() == ".");
            let follows = std::mem::replace(
                &mut is_member,
                matches!(&token, TokenTree::Punct(it) if ".:".contains(it.as_char())),
            );
            Some(match &token {
                TokenTree::Group(group) => {
                    let mut inner = Group::new(group.delimiter(), self.outside(group.stream())?);
                    inner.set_span(group.span());
                    inner.into_token_stream()
                }
                TokenTree::Ident(name) => match (self.names.get(name), &self.inlining) {
                    // After two dots, a name is no member.
                    (Some(Name::Local(_)), _) if !follows || self.inlining.is_none() => return None,
                    _ if follows => token.into_token_stream(),
                    // As the caller spells the same field.
                    (Some(Name::Alias(place)), _) if has_member && self.scope.type_of_name(name).has_records() => {
                        before_member(place)
                    }
                    (Some(Name::Alias(place)), _)
                        if names_among(place.clone()).len() == place.clone().into_iter().count() =>
                    {
                        place.clone()
                    }
                    (Some(Name::Alias(place)), _) => quote!((#place)),
                    (_, Some(inlining)) if !inlining.sees_outside && !is_keyword_or_primitive(name) => return None,
                    _ => token.into_token_stream(),
                },
                _ => token.into_token_stream(),
            })
        });
        rewritten.collect()
    }

    /// The number at `place`, which is a name with subscripts or members, or else an expression that Rust evaluates.
    pub fn slot(&mut self, place: &TokenStream, number: Number) -> Option<SlotId> {
        let mut tokens = place.clone().into_iter().skip_while(|it| it.to_string() == "*");
        if let Some(TokenTree::Ident(root)) = tokens.next()
            && let Some(Name::Local(declared)) = self.names.get(&root)
        {
            let part = tokens.filter(|token| token.to_string() != ".").try_fold(&declared.slots, |whole, token| {
                let member =
                    if let TokenTree::Group(group) = token { group.stream().to_string() } else { token.to_string() };
                whole.items().get(["start", "end"].iter().position(|&end| end == member).or(member.parse().ok())?)
            });
            return if let Tree::Leaf(slot) = part? { Some(*slot) } else { None };
        }
        let home = self.outside(place.clone())?;
        Some(self.slots.at(Key::of(&home), home, number))
    }

    /// The numbers of a value of type `ty` at `place`.
    pub fn slots_at(&mut self, place: &TokenStream, ty: &HostType) -> Option<Tree<SlotId>> {
        is_small(ty)
            .then(|| ty.places(place))??
            .try_map(&mut |(place, number)| self.slot(place, *number).ok_or(()))
            .ok()
    }
}

/// A place without its `*`s: the way to a field follows references by itself.
pub(super) fn before_member(place: &TokenStream) -> TokenStream {
    place.clone().into_iter().skip_while(|token| token.to_string() == "*").collect()
}

/// A script reaches the fields of a struct one by one, where they lie.
fn is_small(ty: &HostType) -> bool {
    fn count(ty: &HostType) -> usize {
        match ty.referent() {
            HostType::Array(item, length) => count(item).saturating_mul(length.unwrap_or(1).max(1)),
            HostType::Tuple(members) => members.iter().map(count).fold(0, usize::saturating_add),
            _ => 1,
        }
    }
    !ty.has_records() && count(ty) <= limits::SCRIPT_COMPONENTS
}

/// In a pattern, a name in capitals may be a constant that is compared with.
fn is_variable(name: &Ident) -> bool {
    !name.to_string().starts_with(char::is_uppercase)
}

fn is_keyword_or_primitive(name: &Ident) -> bool {
    name == "as" || HostType::primitive(&name.to_string()).is_some()
}
