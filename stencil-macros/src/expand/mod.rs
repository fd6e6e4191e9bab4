//! The Rust that the macro writes.

mod cells;
mod constants;
pub mod driver;
mod function;
mod outermost;

pub use cells::cell_struct;
pub use constants::{beliefs, constant};
pub use function::{Variant, function_body};
pub use outermost::within_call;

use crate::host::{HostType, Scalar};
use crate::names::hidden;
use proc_macro2::{Literal, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use stencil_ir::script::Script;
use stencil_ir::{Graph, Type};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Ident, Item, ItemFn, parse_quote};

/// What expansions call.
pub fn private(runtime: &TokenTree) -> TokenStream {
    quote!(#runtime::__private)
}

fn primitive(ty: Type) -> TokenStream {
    let name = format_ident!("{ty}");
    quote!(::core::primitive::#name)
}

/// How Rust spells a type, given the names of the parameters `T: Real`.
pub fn scalar(scalar: Scalar, generics: &[Ident]) -> TokenStream {
    match scalar {
        Scalar::Exact(ty) => primitive(ty),
        Scalar::Generic(position) => generics[position].to_token_stream(),
    }
}

/// Likewise for a cell. It leaves a struct to be inferred, since that may have no name here.
pub fn cell(ty: &HostType, generics: &[Ident]) -> TokenStream {
    match ty {
        HostType::Array(item, length) => {
            let item = cell(item, generics);
            quote!([#item; #length])
        }
        _ => ty.scalar().map_or(quote!(_), |number| scalar(number, generics)),
    }
}

/// The `Value` of a `number` that has this type.
fn value(rt: &TokenStream, number: &TokenStream, ty: Scalar, generics: &[Ident]) -> TokenStream {
    match ty {
        Scalar::Exact(ty) => {
            let variant = format_ident!("{}", format!("{ty:?}"));
            quote!(#rt::Value::#variant(#number))
        }
        Scalar::Generic(position) => {
            let real = &generics[position];
            quote!(#rt::real::<#real>(#number))
        }
    }
}

/// The test of whether a parameter `T: Real` stands for `ty`.
fn stands_for(rt: &TokenStream, generic: &Ident, ty: Type) -> TokenStream {
    let negation = (ty != Type::F32).then(|| quote!(!));
    quote!(#negation #rt::is_f32::<#generic>())
}

/// Errors point at `span`, while lints see that the code is a macro's.
fn beside(span: Span) -> Span {
    Span::call_site().located_at(span)
}

/// The place behind so many references.
pub fn dereferenced(place: &impl ToTokens, indirections: usize) -> TokenStream {
    (0..indirections).fold(quote!(#place), |inner, _| quote_spanned!(beside(place.span())=> *#inner))
}

/// `looped`, marked so that the reports of the programs that it calls on `line` can name it.
pub fn host_loop(runtime: &TokenTree, line: u32, looped: &syn::Expr) -> syn::Expr {
    let (rt, guard) = (private(runtime), hidden("loop"));
    syn::Expr::Verbatim(quote!({
        let #guard = #rt::HostLoop::enter(#line);
        #looped
    }))
}

/// The name of the static that holds a script of a program, which may have `#[kernels(name)]`.
pub fn script_name(kernels: Option<&Ident>, position: impl std::fmt::Display) -> Ident {
    let prefix = kernels.map_or("SCRIPT".to_owned(), |name| name.unraw().to_string());
    format_ident!("__STENCIL_{}_{}", prefix, position.to_string(), span = Span::call_site())
}

/// The name of the static that lists a program's scripts, so that a GPU can compile them all when the first is reached.
pub fn siblings_name(kernels: Option<&Ident>) -> Ident {
    script_name(kernels, "ALL")
}

/// That static.
pub fn siblings(runtime: &TokenTree, kernels: Option<&Ident>, scripts: &[Ident]) -> Item {
    let (rt, name, count) = (private(runtime), siblings_name(kernels), scripts.len());
    Item::Verbatim(quote!(static #name: [&#rt::Embedded; #count] = [#(&#scripts),*];))
}

/// Compiles a script, and gives the static that holds it.
pub fn embedded(runtime: &TokenTree, [name, siblings]: [&Ident; 2], script: Script<Graph>) -> Item {
    let (rt, compiled) = (private(runtime), stencil_compiler::compile(script, cfg!(feature = "partition")));
    let bytes = Literal::byte_string(&compiled.to_bytes());
    let functions = compiled.segments.iter().map(|segment| {
        segment.graph.sources.rust.parse().unwrap_or_else(|error| {
            let message = format!("a bug in stencil!: the code for the CPU does not parse: {error}");
            quote!(::core::compile_error!(#message))
        })
    });
    let value = quote!({ use #rt as rt; rt::Embedded::new(#bytes, &[#(#functions),*], &#siblings) });
    Item::Verbatim(quote!(static #name: #rt::Embedded = #value;))
}

/// The static that `#[kernels(name)]` puts beside `program`, which has `count` scripts.
pub fn kernels(runtime: &TokenTree, name: &Ident, program: &ItemFn, count: usize) -> Item {
    let (rt, visibility, names) =
        (private(runtime), &program.vis, (0..count).map(|position| script_name(Some(name), position)));
    let doc = format!("The code that was generated for `{}`.", program.sig.ident);
    parse_quote! {
        #[doc = #doc]
        #visibility static #name: #runtime::Kernels = #rt::kernels(&[#(&#names),*]);
    }
}
