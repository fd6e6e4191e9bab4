//! `cfg` and `cfg_attr`, which only Rust can evaluate.
//!
//! A block that has a condition expands to two calls of the macro, one under that condition and one under its
//! opposite, each with the answer written in. Rust keeps one, so the block that is compiled has no condition left.

use super::tokens::{ends_in_macro_name, is_punct};
use crate::limits;
use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Item, Meta};

/// The first condition in `block` that is still open.
pub fn first(block: &TokenStream) -> Option<TokenStream> {
    let mut found = None;
    rewrite(0, block.clone(), &mut |attribute| {
        found = found.take().or(Some(attribute.condition.clone()));
        None
    });
    found
}

/// `block` where `condition` is known to hold, or known not to. What it turns off is marked `#[cfg(false)]`.
pub fn assuming(block: &TokenStream, condition: &TokenStream, holds: bool) -> TokenStream {
    let condition = condition.to_string();
    rewrite(0, block.clone(), &mut |attribute| {
        (attribute.condition.to_string() == condition).then(|| match (&attribute.attributes, holds) {
            (Some(attributes), true) => quote!(#(#[#attributes])*),
            (None, false) => quote!(#[cfg(false)]),
            _ => TokenStream::new(),
        })
    })
}

/// A `#[cfg(..)]`, or a `#[cfg_attr(..)]` with its attributes.
struct Conditional {
    condition: TokenStream,
    attributes: Option<Vec<TokenStream>>,
}

impl Conditional {
    /// What the brackets of an attribute hold, if that is an open condition.
    fn read(brackets: &Group) -> Option<Conditional> {
        let Ok(Meta::List(list)) = syn::parse2(brackets.stream()) else { return None };
        let tokens: Vec<TokenTree> = list.tokens.into_iter().collect();
        let parts = tokens.split(|token| is_punct(token, ',')).filter(|part| !part.is_empty());
        let mut parts = parts.map(|part| part.iter().cloned().collect::<TokenStream>());
        let condition = parts.next()?;
        match list.path.get_ident()?.to_string().as_str() {
            "cfg" if condition.to_string() != "false" && parts.next().is_none() => {
                Some(Conditional { condition, attributes: None })
            }
            "cfg_attr" => Some(Conditional { condition, attributes: Some(parts.collect()) }),
            _ => None,
        }
    }
}

/// Puts what `replace` gives in the place of each conditional attribute. The arguments of macros are left alone.
fn rewrite(
    depth: usize,
    input: TokenStream,
    replace: &mut impl FnMut(&Conditional) -> Option<TokenStream>,
) -> TokenStream {
    let mut output: Vec<TokenTree> = Vec::new();
    for token in input {
        match token {
            TokenTree::Group(group) if depth < limits::NESTING && !ends_in_macro_name(&output) => {
                let is_attribute =
                    group.delimiter() == Delimiter::Bracket && output.last().is_some_and(|last| is_punct(last, '#'));
                let conditional = is_attribute.then(|| Conditional::read(&group)).flatten();
                if let Some(replacement) = conditional.and_then(|conditional| replace(&conditional)) {
                    output.pop();
                    output.extend(replacement);
                    continue;
                }
                let mut rewritten = Group::new(group.delimiter(), rewrite(depth + 1, group.stream(), replace));
                rewritten.set_span(group.span());
                output.push(rewritten.into());
            }
            other => output.push(other),
        }
    }
    output.into_iter().collect()
}

/// Removes what is marked `#[cfg(false)]`, wherever the macro would otherwise act on it.
pub fn remove_what_is_off(items: &mut Vec<Item>) {
    items.retain(is_on);
    items.iter_mut().for_each(|item| Remover.visit_item_mut(item));
}

fn is_on(node: &impl ToTokens) -> bool {
    let leading = |input: ParseStream| Ok((input.call(Attribute::parse_outer)?, input.parse::<TokenStream>()?));
    let is_off = |attribute: &Attribute| attribute.path().is_ident("cfg");
    !leading.parse2(node.to_token_stream()).is_ok_and(|(attributes, _)| attributes.iter().any(is_off))
}

fn keep_on<T: ToTokens, P>(list: &mut Punctuated<T, P>) {
    *list = std::mem::take(list).into_pairs().filter(|pair| is_on(pair.value())).collect();
}

struct Remover;

/// Defines each method of the visitor as these steps on its node, before the walk into it.
macro_rules! before_entering {
    ($($visit:ident($node:ident: $ty:ident) $steps:block)*) => {$(
        fn $visit(&mut self, $node: &mut syn::$ty) {
            $steps
            visit_mut::$visit(self, $node);
        }
    )*};
}

impl VisitMut for Remover {
    before_entering! {
        visit_item_mod_mut(module: ItemMod) { module.content.iter_mut().for_each(|(_, items)| items.retain(is_on)) }
        visit_item_impl_mut(block: ItemImpl) { block.items.retain(is_on) }
        visit_item_trait_mut(block: ItemTrait) { block.items.retain(is_on) }
        visit_signature_mut(signature: Signature) { keep_on(&mut signature.inputs) }
        visit_generics_mut(generics: Generics) { keep_on(&mut generics.params) }
        visit_block_mut(block: Block) { block.stmts.retain(is_on) }
        visit_pat_struct_mut(pattern: PatStruct) { keep_on(&mut pattern.fields) }
        visit_expr_match_mut(choice: ExprMatch) { choice.arms.retain(is_on) }
        visit_expr_closure_mut(closure: ExprClosure) { keep_on(&mut closure.inputs) }
        visit_expr_array_mut(array: ExprArray) { keep_on(&mut array.elems) }
        visit_expr_tuple_mut(tuple: ExprTuple) { keep_on(&mut tuple.elems) }
        visit_expr_call_mut(call: ExprCall) { keep_on(&mut call.args) }
        visit_expr_method_call_mut(call: ExprMethodCall) { keep_on(&mut call.args) }
    }
}
