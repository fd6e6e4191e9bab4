//! The Rust that stands in for a segment.
//!
//! `for _ in 0..n { forall i in u { u *= a; } }` becomes a static with the compiled graph and, roughly,
//! `run(&SEGMENT, &mut [Binding::write(&mut *u)], &[Value::F64(a)], 0..n)?`.

mod constants;
mod outermost;

pub use constants::{beliefs, constant};
pub use outermost::within_call;

use crate::check::ir::{Points, Segment};
use crate::error::text;
use crate::host::{GridType, Scalar};
use crate::lower::{HostValue, Loan, Lowered, Passed};
use crate::names::hidden;
use crate::parse::forms::Bounds;
use proc_macro2::{Literal, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use stencil_ir::{Embedded, Graph, Program, Type};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Ident, Item, ItemFn, parse_quote};

/// How often a segment's step runs.
pub enum Steps<'a> {
    Once,
    /// For each value of a counter of this type.
    Range(Bounds<'a>, Scalar),
}

/// A segment's code, but for where its statics live.
pub struct Compiled {
    runtime: TokenTree,
    mentions: TokenStream,
    steps: TokenStream,
    variants: Vec<Variant>,
}

/// A segment for one choice of its parameters `T: Real`.
struct Variant {
    /// What holds for that choice.
    conditions: Vec<TokenStream>,
    program: Program<Graph>,
    hosts: Vec<TokenStream>,
    bindings: Vec<Lent>,
}

/// A binding, with the statements that go before and after the run.
#[derive(Default)]
struct Lent {
    before: TokenStream,
    binding: TokenStream,
    after: TokenStream,
}

fn private(runtime: &TokenTree) -> TokenStream {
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

pub fn cell(grid: &GridType, generics: &[Ident]) -> TokenStream {
    grid.lengths.iter().rfold(scalar(grid.scalar, generics), |inner, length| quote!([#inner; #length]))
}

/// Writes the code of the segments of one program.
pub struct Expander<'a> {
    /// The crate `stencil-runtime`.
    pub runtime: &'a TokenTree,
    pub program: &'a str,
    pub generics: &'a [Ident],
}

impl Expander<'_> {
    pub fn segment(&self, variants: Vec<Lowered>, checked: &Segment, steps: Steps, beliefs: TokenStream) -> Compiled {
        let (is_loop, mentions) = (matches!(steps, Steps::Range(..)), &checked.mentions);
        Compiled {
            runtime: self.runtime.clone(),
            mentions: quote!(#beliefs #(let _ = &#mentions;)*),
            steps: self.step_range(steps),
            variants: variants.into_iter().map(|variant| self.variant(variant, is_loop)).collect(),
        }
    }

    fn variant(&self, Lowered { graph, scratch, reals, loans, hosts, .. }: Lowered, is_loop: bool) -> Variant {
        let rt = private(self.runtime);
        let conditions = reals.iter().zip(self.generics).filter_map(|(real, name)| {
            Some(if (*real)? == Type::F32 { quote!(#rt::is_f32::<#name>()) } else { quote!(!#rt::is_f32::<#name>()) })
        });
        let hosts = hosts.iter().map(|host| self.host_value(host)).collect();
        let bindings = loans.iter().map(|loan| self.lend(loan, &graph)).collect();
        let step = Program::Stages(graph);
        let program =
            if is_loop { Program::For { body: step.into(), first_step: None } } else { step }.with_scratch(scratch);
        Variant { conditions: conditions.collect(), program, hosts, bindings }
    }

    fn host_value(&self, host: &HostValue) -> TokenStream {
        let rt = private(self.runtime);
        match host {
            HostValue::Number(tokens, Passed::Unsigned) => {
                let (program, text) = (self.program, text(tokens));
                quote!(#rt::Value::I64(#rt::unsigned(#tokens, #program, #text)?))
            }
            HostValue::Number(tokens, Passed::As(Scalar::Exact(Type::I64))) => {
                let index = self.index(tokens, &text(tokens));
                quote!(#rt::Value::I64(#index))
            }
            HostValue::Number(tokens, Passed::As(Scalar::Exact(ty))) => {
                let variant = format_ident!("{}", format!("{ty:?}"));
                quote!(#rt::Value::#variant(#tokens))
            }
            HostValue::Number(tokens, Passed::As(generic)) => {
                let ty = scalar(*generic, self.generics);
                quote!(#rt::real::<#ty>(#tokens))
            }
            HostValue::OfPoints(points, position) => {
                let points = points_reference(points);
                quote!(#rt::point_value(#points, #position))
            }
        }
    }

    fn lend(&self, loan: &Loan, graph: &Graph) -> Lent {
        let rt = private(self.runtime);
        let binding = match loan {
            Loan::Grid(grid, components) => {
                let (cell, rank) = (cell(&grid.ty, self.generics), grid.ty.rank);
                let (span, place) = (beside(grid.name.span()), dereferenced(grid.name, grid.indirections));
                match components.leaves().iter().any(|component| graph.grids[component.0].written) {
                    true => quote_spanned!(span=> #rt::Binding::write::<#cell, #rank>(&mut #place)),
                    false => quote_spanned!(span=> #rt::Binding::read::<#cell, #rank>(&#place)),
                }
            }
            Loan::Points(points, _) => {
                let points = points_reference(points);
                quote!(#rt::Binding::points(#points))
            }
            // A copy is lent, as the variable may be a `usize`, or one of several items of an array.
            Loan::Total(number, passed, grid) => {
                let (place, copy) = (&number.tokens, hidden(&format!("total_{}", grid.0)));
                let (ty, old, new) = match *passed {
                    Passed::Unsigned => {
                        (Scalar::Exact(Type::I64), quote!(#rt::biased(#place)), quote!(#rt::unbiased(#copy)))
                    }
                    Passed::As(ty) if number.is_converted => (ty, self.index(place, &text(place)), quote!(#copy as _)),
                    Passed::As(ty) => (ty, quote!(#place), quote!(#copy)),
                };
                let (ty, span) = (scalar(ty, self.generics), beside(place.span()));
                return Lent {
                    before: quote!(let mut #copy: #ty = #old;),
                    binding: quote!(#rt::Binding::total(&mut #copy)),
                    after: quote_spanned!(span=> #place = #new;),
                };
            }
        };
        Lent { binding, ..Lent::default() }
    }

    fn index(&self, value: &TokenStream, text: &str) -> TokenStream {
        let (rt, program) = (private(self.runtime), self.program);
        quote!(#rt::index(#value, #program, #text)?)
    }

    fn step_range(&self, steps: Steps) -> TokenStream {
        let Steps::Range(Bounds { start, end, inclusive }, counter) = steps else { return quote!(0..1) };
        let ends = hidden("ends");
        // A counter that the body takes for a narrow integer must be one to Rust too.
        let ty = match counter {
            Scalar::Exact(narrow) if narrow != Type::I64 => primitive(narrow),
            _ => quote!(_),
        };
        let first = self.index(&quote!(#ends[0]), &text(start));
        let last = self.index(&quote!(#ends[1]), &text(end));
        let past = if inclusive { quote!(#last.saturating_add(1)) } else { last };
        quote!({
            let #ends: [#ty; 2] = [#start, #end];
            #first..#past
        })
    }
}

/// Errors point at `span`, while lints see that the code is a macro's.
fn beside(span: Span) -> Span {
    Span::call_site().located_at(span)
}

fn dereferenced(name: &Ident, indirections: usize) -> TokenStream {
    (0..indirections).fold(quote!(#name), |place, _| quote_spanned!(beside(name.span())=> *#place))
}

fn points_reference(points: &Points) -> TokenStream {
    let place = dereferenced(points.name, points.indirections);
    quote_spanned!(beside(points.name.span())=> &#place)
}

impl Compiled {
    /// The block that runs the segment. `name` takes each variant's program, and gives the static to hold it.
    pub fn call(self, mut name: impl FnMut(Program<Graph>) -> Ident) -> syn::Expr {
        let (Compiled { runtime, mentions, steps: range, variants }, steps) = (self, hidden("steps"));
        let (rt, numbers, last) = (private(&runtime), hidden("numbers"), variants.len() - 1);
        let branches = variants.into_iter().enumerate().map(|(position, variant)| {
            let Variant { conditions, program, hosts, bindings: lent } = variant;
            let (segment, bindings) = (name(program), lent.iter().map(|lent| &lent.binding));
            let (before, after) = (lent.iter().map(|lent| &lent.before), lent.iter().map(|lent| &lent.after));
            let run = quote!({
                let #numbers = [#(#hosts),*];
                #(#before)*
                #rt::run(&#segment, &mut [#(#bindings),*], &#numbers, #steps)?;
                #(#after)*
            });
            if position == last { run } else { quote!(if #(#conditions)&&* #run else) }
        });
        // A loop that never runs evaluates nothing of its body.
        syn::Expr::Verbatim(quote!({
            #mentions
            let #steps: ::core::ops::Range<::core::primitive::i64> = #range;
            if !#steps.is_empty() {
                #(#branches)*
            }
        }))
    }
}

/// `looped`, marked so that the reports of the programs that it calls on `line` can name it.
pub fn host_loop(runtime: &TokenTree, line: u32, looped: &syn::Expr) -> syn::Expr {
    let (rt, guard) = (private(runtime), hidden("loop"));
    syn::Expr::Verbatim(quote!({
        let #guard = #rt::HostLoop::enter(#line);
        #looped
    }))
}

/// The name of the static that holds a segment of a program, which may have `#[kernels(name)]`.
pub fn segment_name(kernels: Option<&Ident>, position: usize) -> Ident {
    let prefix = kernels.map_or("SEGMENT".to_owned(), |name| name.unraw().to_string());
    format_ident!("__STENCIL_{prefix}_{position}", span = Span::call_site())
}

/// Compiles a whole program, and gives the static of each of its segments.
pub fn segments(runtime: &TokenTree, kernels: Option<&Ident>, program: Program<Graph>) -> Vec<Item> {
    let (rt, compiled) = (private(runtime), stencil_compiler::compile(program, cfg!(feature = "partition")));
    let statics = compiled.segments(None).into_iter().enumerate().map(|(position, (segment, host_loop))| {
        let bytes =
            Literal::byte_string(&Embedded { program: segment.clone(), host_loop: host_loop.cloned() }.to_bytes());
        let functions = segment.graphs().into_iter().map(|artifact| {
            artifact.sources.rust.parse().unwrap_or_else(|error| {
                let message = format!("a bug in stencil!: the code for the CPU does not parse: {error}");
                quote!(::core::compile_error!(#message))
            })
        });
        let name = segment_name(kernels, position);
        let value = quote!({ use #rt as rt; rt::Segment::new(#bytes, &[#(#functions),*]) });
        Item::Verbatim(quote!(static #name: #rt::Segment = #value;))
    });
    statics.collect()
}

/// The static that `#[kernels(name)]` puts beside `program`, which has `count` segments.
pub fn kernels(runtime: &TokenTree, name: &Ident, program: &ItemFn, count: usize) -> Item {
    let (rt, visibility, names) =
        (private(runtime), &program.vis, (0..count).map(|position| segment_name(Some(name), position)));
    let doc = format!("The code that was generated for `{}`.", program.sig.ident);
    parse_quote! {
        #[doc = #doc]
        #visibility static #name: #runtime::Kernels = #rt::kernels(&[#(&#names),*]);
    }
}
