//! The Rust body of a point function, for host code. It evaluates the function's graph, so it has a strict body's bits.

use super::{private, stands_for, value};
use crate::host::{HostType, Number, Scalar, Scope};
use crate::names::hidden;
use proc_macro2::{Literal, TokenStream, TokenTree};
use quote::{format_ident, quote};
use stencil_ir::{Formula, Type};

/// A function's graph, for one choice of its parameters `T: Real`.
pub struct Variant {
    pub reals: Vec<Type>,
    pub formula: Formula,
    /// The expression and the type of each host value.
    pub inputs: Vec<(TokenStream, Scalar)>,
}

/// `None` if a struct or an enum in the `result` cannot be made where the function stands.
pub fn function_body(
    runtime: &TokenTree,
    scope: &Scope,
    variants: &[Variant],
    result: &HostType,
) -> Option<TokenStream> {
    let (rt, numbers) = (private(runtime), hidden("numbers"));
    let branches = variants.iter().map(|Variant { reals, formula, inputs }| {
        let tests = reals.iter().zip(&scope.generics).map(|(&real, generic)| stands_for(&rt, generic, real));
        let inputs = inputs.iter().map(|(place, ty)| match *ty {
            // It may be a `usize` or the like.
            Scalar::Exact(Type::I64) => value(&rt, &quote!(#place as ::core::primitive::i64), *ty, &scope.generics),
            ty => value(&rt, place, ty, &scope.generics),
        });
        let (bytes, count) = (Literal::byte_string(&formula.to_bytes()), formula.results.len());
        quote!(if true #(&& #tests)* {
            static __STENCIL_FUNCTION: #rt::PointFunction = #rt::PointFunction::new(#bytes);
            __STENCIL_FUNCTION.call::<#count>(&[#(#inputs),*])
        } else)
    });
    let value = Maker { runtime, scope, taken: 0 }.value(result)?;
    Some(quote!({
        let #numbers = #(#branches)* { ::core::unreachable!() };
        #value
    }))
}

/// Puts a value together from its numbers.
struct Maker<'a> {
    runtime: &'a TokenTree,
    scope: &'a Scope,
    taken: usize,
}

impl Maker<'_> {
    fn next(&mut self) -> TokenStream {
        let (numbers, position) = (hidden("numbers"), self.taken);
        self.taken += 1;
        quote!(#numbers[#position])
    }

    fn all<'t>(&mut self, types: impl Iterator<Item = &'t HostType>) -> Option<Vec<TokenStream>> {
        types.map(|ty| self.value(ty)).collect()
    }

    fn value(&mut self, ty: &HostType) -> Option<TokenStream> {
        let (runtime, rt) = (self.runtime, private(self.runtime));
        Some(match ty {
            HostType::Number(number) => {
                let convert = if let Number::Generic(_) = number { quote!(of_real) } else { quote!(number) };
                let number = self.next();
                quote!(#rt::#convert(::core::marker::PhantomData, #number))
            }
            HostType::Array(item, length) => {
                let items = self.all(std::iter::repeat_n(&**item, (*length)?))?;
                quote!([#(#items),*])
            }
            HostType::Tuple(members) => {
                let members = self.all(members.iter())?;
                quote!((#(#members,)*))
            }
            HostType::Struct(record) => {
                let name = if record.is_complex { quote!(#runtime::Complex) } else { self.scope.name_of(ty)? };
                let (members, values) =
                    (record.fields.iter().map(|it| &it.member), self.all(record.fields.iter().map(|it| &it.ty))?);
                quote!(#name { #(#members: #values),* })
            }
            HostType::Enum(record) => {
                let (name, number) = (self.scope.name_of(ty)?, self.next());
                let arms = record.variants.iter().map(|(variant, discriminant)| {
                    let variant = format_ident!("r#{variant}");
                    quote!(#discriminant => #name::#variant,)
                });
                quote!(match #number.as_i64() as ::core::primitive::i32 { #(#arms)* _ => ::core::unreachable!() })
            }
            _ => return None,
        })
    }
}
