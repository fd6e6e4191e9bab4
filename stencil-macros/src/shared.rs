//! Programs, point functions, constants and types that one block takes from another, with `#[shared] use`.
//!
//! A macro sees only its own tokens. So beside each public definition stands a `macro_rules!` macro of the same
//! name, which holds the definition's tokens and those of all that it uses. A block that lacks a definition
//! expands to a call of that macro, which starts the block again with the tokens added. They keep their spans,
//! and Rust does the resolving, the privacy and the rebuilds.

use crate::error::Errors;
use crate::host::error_spelling;
use crate::parse::attributes;
use indexmap::IndexSet;
use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use std::sync::atomic::{AtomicUsize, Ordering};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Ident, ImplItem, Item, ItemFn, ItemUse, UseTree, Visibility, braced, parse_quote};

/// A definition from another block.
pub struct Import {
    /// The name that this block gives it.
    pub name: Ident,
    /// Its name there.
    pub original: Ident,
    /// What it uses of that block's own imports.
    pub imports: Vec<Import>,
    /// It, and what else it uses of that block. There are none if that block has a mistake.
    pub items: Vec<Item>,
}

impl Parse for Import {
    fn parse(input: ParseStream) -> syn::Result<Import> {
        let (whole, imports, items);
        let name = input.parse()?;
        braced!(whole in input);
        let original = whole.parse()?;
        braced!(imports in whole);
        braced!(items in whole);
        Ok(Import { name, original, imports: repeated(&imports)?, items: repeated(&items)? })
    }
}

impl ToTokens for Import {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Import { name, original, imports, items } = self;
        tokens.extend(quote!(#name { #original { #(#imports)* } { #(#items)* } }));
    }
}

pub fn repeated<T: Parse>(input: ParseStream) -> syn::Result<Vec<T>> {
    std::iter::from_fn(|| (!input.is_empty()).then(|| input.parse())).collect()
}

/// One name in a `#[shared] use`.
pub struct Request {
    pub name: Ident,
    path: TokenStream,
}

impl Request {
    /// Expands to `block` again, with the definition added to the `imports` that it has so far.
    pub fn fetch(&self, runtime: &TokenTree, imports: &[Import], block: &TokenStream) -> TokenStream {
        let Request { name, path } = self;
        quote!(#path! { { #runtime::__private::compile } #runtime { #(#imports)* #name } #block })
    }
}

pub fn has_requests(items: &[Item]) -> bool {
    items.iter().any(|item| matches!(item, Item::Use(import) if attributes::has(&import.attrs, "shared")))
}

/// Makes each `#[shared] use` an ordinary one, and lists what they ask for.
pub fn take_requests(items: &mut Vec<Item>, errors: &mut Errors) -> Vec<Request> {
    let mut requests = Vec::new();
    items.retain_mut(|item| {
        let Item::Use(ItemUse { attrs, leading_colon, tree, .. }) = item else { return true };
        if !attributes::take_flag(attrs, "shared", errors) {
            return true;
        }
        if let Some(attribute) = attrs.iter().find(|attribute| !attributes::is_inert(attribute)) {
            errors.advise(attribute, "`#[shared] use` takes no such attribute", "put it on the whole `stencil!` block");
        }
        // Rust does not see the uses in a body.
        attrs.push(parse_quote!(#[allow(unused_imports)]));
        let before = requests.len();
        list(tree, leading_colon.to_token_stream(), &mut requests, errors);
        // A name without a path is in scope already, and Rust would find it defined twice.
        !requests[before..].iter().all(|Request { name, path }| *name == path.to_string())
    });
    requests
}

fn list(tree: &UseTree, prefix: TokenStream, requests: &mut Vec<Request>, errors: &mut Errors) {
    let mut request = |original: &Ident, name: &Ident| {
        if syn::parse2::<Ident>(original.to_token_stream()).and(syn::parse2::<Ident>(name.to_token_stream())).is_ok() {
            return requests.push(Request { name: name.clone(), path: quote!(#prefix #original) });
        }
        errors.advise(
            tree,
            "expected the name of a program, a point function, a constant or a type",
            "import this with a plain `use`",
        );
    };
    match tree {
        UseTree::Name(leaf) => request(&leaf.ident, &leaf.ident),
        UseTree::Rename(leaf) => request(&leaf.ident, &leaf.rename),
        UseTree::Path(syn::UsePath { ident, tree, .. }) => list(tree, quote!(#prefix #ident::), requests, errors),
        UseTree::Group(group) => group.items.iter().for_each(|tree| list(tree, prefix.clone(), requests, errors)),
        UseTree::Glob(star) => {
            errors.advise(star, "`#[shared] use` cannot take a `*`", "list the names, as in `physics::{G, flux}`");
        }
    }
}

/// The name and visibility of a constant, a type or a function.
fn declaration(item: &Item) -> Option<(&Ident, &Visibility)> {
    match item {
        // A macro of its name would clash with the one that it derives.
        Item::Struct(syn::ItemStruct { attrs, ident, vis, .. })
        | Item::Enum(syn::ItemEnum { attrs, ident, vis, .. }) => {
            let can_be_offered = !attributes::derives(attrs, &ident.to_string()) && !has_dollar(item);
            Some((ident, if can_be_offered { vis } else { &Visibility::Inherited }))
        }
        Item::Const(item) if item.ident != "_" => Some((&item.ident, &item.vis)),
        Item::Fn(item) => Some((&item.sig.ident, &item.vis)),
        Item::Type(item) => Some((&item.ident, &Visibility::Inherited)),
        _ => None,
    }
}

/// The functions among `items` that have grid statements, or name a program that has; but for point functions.
pub fn programs<'i>(items: &'i [Item], imports: &[Import]) -> Vec<&'i ItemFn> {
    let functions = items.iter().filter_map(|item| if let Item::Fn(function) = item { Some(function) } else { None });
    let functions = functions.filter(|it| !attributes::has(&it.attrs, "point") && error_spelling(&it.sig).is_some());
    let mut open = Vec::from_iter(functions.map(|function| (function, names_in(function.block.to_token_stream()))));
    let imported =
        imports.iter().filter(|it| programs(&it.items, &it.imports).iter().any(|own| own.sig.ident == it.original));
    let marks = ["forall", "sweep", "subscripts"].map(|mark| format_ident!("{mark}"));
    let (mut signs, mut found) = (Vec::from_iter(imported.map(|import| import.name.unraw()).chain(marks)), Vec::new());
    while let Some(sign) = signs.pop() {
        for (function, _) in open.extract_if(.., |(_, names)| names.contains(&sign)) {
            signs.push(function.sig.ident.unraw());
            found.push(function);
        }
    }
    found
}

/// The items of a block that a definition may need.
pub fn definitions(items: &[Item], imports: &[Import]) -> Vec<Item> {
    let is_plain = |item: &&Item| {
        declaration(item).is_some() && !matches!(item, Item::Fn(it) if !attributes::has(&it.attrs, "point"))
    };
    // A macro of such a name would hide the standard one.
    let is_free = |it: &&ItemFn| !STANDARD_MACROS.contains(&it.sig.ident.to_string().as_str());
    let programs = programs(items, imports).into_iter().filter(is_free).map(|function| {
        let mut function = function.clone();
        // Such a body cannot be inlined, nor stand in the macro that offers it.
        if has_dollar(&function.block) {
            function.block = parse_quote!({ forall!() });
        }
        Item::Fn(function)
    });
    let methods = items.iter().filter_map(|item| {
        let Item::Impl(block) = item else { return None };
        let mut block = block.clone();
        block.items.retain(|item| matches!(item, ImplItem::Type(_)) || is_point_method(item));
        block.items.iter().any(is_point_method).then_some(Item::Impl(block))
    });
    items.iter().filter(is_plain).cloned().chain(methods).chain(programs).collect()
}

fn is_point_method(item: &ImplItem) -> bool {
    matches!(item, ImplItem::Fn(method) if attributes::has(&method.attrs, "point"))
}

fn has_dollar(tokens: &impl ToTokens) -> bool {
    tokens.to_token_stream().into_iter().any(|token| match token {
        TokenTree::Group(group) => has_dollar(&group.stream()),
        other => matches!(other, TokenTree::Punct(punct) if punct.as_char() == '$'),
    })
}

/// The names that bring a definition along: its own, or those in the head of an `impl`.
fn keys(item: &Item) -> IndexSet<Ident> {
    match item {
        Item::Impl(syn::ItemImpl { trait_, self_ty, .. }) => {
            let path = trait_.as_ref().map(|(path, _)| path);
            let mut names = names_in(quote!(#path #self_ty));
            names.retain(|name| name != "f32" && name != "f64");
            names
        }
        _ => declaration(item).map(|(name, _)| name.unraw()).into_iter().collect(),
    }
}

const STANDARD_MACROS: [&str; 16] = [
    "assert", "cfg", "column", "concat", "dbg", "env", "file", "format", "include", "line", "matches", "panic",
    "print", "todo", "vec", "write",
];

fn names_in(tokens: TokenStream) -> IndexSet<Ident> {
    let of_token = |token| match token {
        TokenTree::Ident(name) => IndexSet::from([name.unraw()]),
        TokenTree::Group(group) => names_in(group.stream()),
        _ => IndexSet::new(),
    };
    tokens.into_iter().flat_map(of_token).collect()
}

/// The macros for the public ones among `definitions`. If they are not `sound`, the macros say only that.
pub fn offers(definitions: &[Item], imports: &[Import], sound: bool) -> Vec<Item> {
    let declarations = || definitions.iter().filter_map(declaration);
    let (mut offered, keys) = (IndexSet::new(), Vec::from_iter(definitions.iter().map(keys)));
    let public = declarations().filter(|(name, vis)| !matches!(vis, Visibility::Inherited) && offered.insert(*name));
    let offer = |(name, visibility): (&Ident, &Visibility)| {
        let needed = if sound { needed_by(name, definitions, &keys) } else { IndexSet::new() };
        let imports = imports.iter().filter(|import| needed.contains(&import.name.unraw()));
        let items = definitions.iter().zip(&keys).filter(|(_, keys)| !keys.is_disjoint(&needed)).map(|(item, _)| item);
        offer(name, visibility, quote!({ #name { #(#imports)* } { #(#items)* } }))
    };
    public.map(offer).collect()
}

/// Every name that stands in the definition of `root`, or in a definition that is named there, and so on.
fn needed_by(root: &Ident, definitions: &[Item], keys: &[IndexSet<Ident>]) -> IndexSet<Ident> {
    let (mut names, mut done) = (IndexSet::from([root.unraw()]), 0);
    while let Some(name) = names.get_index(done).cloned() {
        let named = definitions.iter().zip(keys).filter(|(_, keys)| keys.contains(&name));
        named.for_each(|(item, _)| names.extend(names_in(item.to_token_stream())));
        done += 1;
    }
    names
}

fn offer(name: &Ident, visibility: &Visibility, definition: TokenStream) -> Item {
    // Exported macros all live at a crate's root, where even one block may be expanded twice.
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    let serial = COUNT.fetch_add(1, Ordering::Relaxed);
    let unique = format_ident!("__stencil_shared_{serial}_{}", name, span = Span::call_site());
    let export = matches!(visibility, Visibility::Public(_)).then(|| quote!(#[macro_export]));
    Item::Verbatim(quote! {
        #[doc(hidden)]
        #[allow(non_local_definitions, unused_macros)]
        #export
        macro_rules! #unique {
            ({ $($compile:tt)* } $runtime:tt { $($imports:tt)* } $($block:tt)*) => {
                $($compile)*! { $runtime { $($imports)* #definition } $($block)* }
            };
        }
        #[doc(hidden)]
        #[allow(unused_imports)]
        #visibility use #unique as #name;
    })
}
