//! The Rust that stands in for a segment.

use crate::error::text;
use crate::host::HostType;
use crate::lower::Lowered;
use crate::parse::forms::Bounds;
use crate::tree::Tree;
use proc_macro2::{Literal, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use stencil_compiler::Artifact;
use stencil_compiler::number::{Type, Value};
use syn::{Ident, Item, ItemFn, parse_quote};

/// How often a segment's step runs.
pub enum Steps<'a> {
    Once,
    /// For each value of a counter of this type.
    Range(Bounds<'a>, Type),
}

/// A segment's code, but for where its static lives.
pub struct Compiled {
    /// A constant expression of the runtime's `Segment`.
    pub definition: TokenStream,
    mentions: TokenStream,
    steps: TokenStream,
    hosts: Vec<TokenStream>,
    bindings: Vec<TokenStream>,
}

fn private() -> TokenStream {
    quote!(::stencil_runtime::__private)
}

/// A variable that the user's code can neither see nor shadow.
fn hidden(name: &str) -> Ident {
    format_ident!("__stencil_{name}", span = Span::mixed_site())
}

pub fn primitive(ty: Type) -> TokenStream {
    let name = format_ident!("{ty}");
    quote!(::core::primitive::#name)
}

/// The variable that holds the number of a boundary rule.
pub fn saved_number(serial: usize) -> Ident {
    hidden(&format!("boundary_{serial}"))
}

pub fn segment(lowered: Lowered, mentions: &[TokenStream], steps: Steps) -> Compiled {
    let (rt, program) = (private(), lowered.graph.program.clone());
    let hosts = lowered.hosts.iter().map(|(tokens, ty)| match ty {
        Type::I64 => {
            let index = index(tokens, &program, &text(tokens));
            quote!(#rt::Value::I64(#index))
        }
        Type::Bool => quote!(#rt::Value::Bool(#tokens)),
        Type::U8 => quote!(#rt::Value::U8(#tokens)),
        Type::U16 => quote!(#rt::Value::U16(#tokens)),
        Type::U32 => quote!(#rt::Value::U32(#tokens)),
        Type::I32 => quote!(#rt::Value::I32(#tokens)),
        Type::F32 => quote!(#rt::Value::F32(#tokens)),
        Type::F64 => quote!(#rt::Value::F64(#tokens)),
    });
    let bindings = lowered.grids.iter().zip(&lowered.graph.grids).map(|(grid, info)| {
        let (name, element, rank) = (grid.name, primitive(grid.ty.element), grid.ty.rank);
        let span = Span::call_site().located_at(name.span());
        let place = (0..grid.indirections).fold(quote!(#name), |place, _| quote_spanned!(span=> *#place));
        match info.written {
            true => quote_spanned!(span=> #rt::Binding::write::<#element, #rank>(&mut #place)),
            false => quote_spanned!(span=> #rt::Binding::read::<#element, #rank>(&#place)),
        }
    });
    let (hosts, bindings) = (hosts.collect(), bindings.collect());
    let artifact = Artifact::compile(lowered.graph);
    let bytes = Literal::byte_string(&artifact.to_bytes());
    let rows = artifact.rust.parse().unwrap_or_else(|error| {
        let message = format!("a bug in stencil!: the code for the CPU does not parse: {error}");
        quote!(::core::compile_error!(#message))
    });
    Compiled {
        definition: quote!({ use #rt as rt; rt::Segment::new(#bytes, #rows) }),
        mentions: quote!(#(let _ = &#mentions;)*),
        steps: step_range(steps, &program),
        hosts,
        bindings,
    }
}

fn index(value: &TokenStream, program: &str, text: &str) -> TokenStream {
    let rt = private();
    quote!(#rt::index(#value, #program, #text)?)
}

fn step_range(steps: Steps, program: &str) -> TokenStream {
    let Steps::Range(Bounds { start, end, inclusive }, counter) = steps else { return quote!(0..1) };
    let ends = hidden("ends");
    // A counter that the body takes for an `i32` must be one to Rust too.
    let ty = if counter == Type::I32 { primitive(counter) } else { quote!(_) };
    let first = index(&quote!(#ends[0]), program, &text(start));
    let last = index(&quote!(#ends[1]), program, &text(end));
    let past = if inclusive { quote!(#last.saturating_add(1)) } else { last };
    quote!({
        let #ends: [#ty; 2] = [#start, #end];
        #first..#past
    })
}

impl Compiled {
    /// The block that runs the segment, which is in the static `named` or else in one of its own.
    pub fn call(&self, named: Option<&Ident>) -> syn::Expr {
        let Compiled { definition, mentions, steps: range, hosts, bindings } = self;
        let (rt, steps, numbers) = (private(), hidden("steps"), hidden("numbers"));
        let segment = match named {
            Some(name) => quote!(&#name),
            None => quote!({
                static __STENCIL_SEGMENT: #rt::Segment = #definition;
                &__STENCIL_SEGMENT
            }),
        };
        // A loop that never runs evaluates nothing of its body.
        syn::Expr::Verbatim(quote!({
            #mentions
            let #steps: ::core::ops::Range<::core::primitive::i64> = #range;
            if !#steps.is_empty() {
                let #numbers = [#(#hosts),*];
                #rt::run(#segment, &mut [#(#bindings),*], &#numbers, #steps)?;
            }
        }))
    }
}

/// The name of the static that holds a segment of a program with `#[kernels(name)]`.
pub fn segment_name(kernels: &Ident, position: usize) -> Ident {
    format_ident!("__STENCIL_{kernels}_{position}", span = Span::call_site())
}

/// The statics that `#[kernels(name)]` puts beside `program`.
pub fn kernels(name: &Ident, program: &ItemFn, definitions: &[TokenStream]) -> Vec<Item> {
    let (rt, visibility) = (private(), &program.vis);
    let conditions: Vec<_> = program.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg")).collect();
    let names: Vec<Ident> = (0..definitions.len()).map(|position| segment_name(name, position)).collect();
    let segments = names
        .iter()
        .zip(definitions)
        .map(|(name, definition)| Item::Verbatim(quote!(#(#conditions)* static #name: #rt::Segment = #definition;)));
    let doc = format!("The code that was generated for `{}`.", program.sig.ident);
    let kernels = parse_quote! {
        #(#conditions)*
        #[doc = #doc]
        #visibility static #name: ::stencil_runtime::Kernels = #rt::kernels(&[#(&#names),*]);
    };
    segments.chain([kernels]).collect()
}

/// An evaluated constant of type `ty`, bit for bit.
pub fn constant(value: &Tree<Value>, ty: &HostType) -> TokenStream {
    let items = value.items().iter().enumerate().map(|(position, item)| constant(item, &ty.component(position)));
    match (value, ty) {
        (_, HostType::Reference { to, .. }) => {
            let value = constant(value, to);
            quote!(&#value)
        }
        (Tree::List(_), HostType::Tuple(_)) => quote!((#(#items,)*)),
        (Tree::List(_), _) => quote!([#(#items),*]),
        (Tree::Leaf(Value::Bool(truth)), _) => quote!(#truth),
        (Tree::Leaf(float), _) if float.ty().is_float() => {
            let (ty, bits) = (primitive(float.ty()), Literal::u64_unsuffixed(float.bits()));
            quote!(#ty::from_bits(#bits))
        }
        (Tree::Leaf(integer), _) => {
            let digits = Literal::i64_unsuffixed(integer.as_i64());
            quote!(#digits)
        }
    }
}
