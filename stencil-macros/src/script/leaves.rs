//! Puts a segment into a script: finds the variables and the grids that its names stand for.

use super::draft::{Given, Lending, Lifted, Range, Run, Step, Variant};
use super::lifter::{Lifter, Name, before_member};
use super::numbers::is_harmless;
use crate::error::text;
use crate::expand;
use crate::host::{HostType, Number, Scalar};
use crate::lower::{HostValue, Loan, Lowered, Named, Passed};
use crate::names::progression;
use crate::scopes::{Key, names_among};
use crate::segment::Leaf;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use stencil_ir::Type;
use stencil_ir::script::Segment;
use syn::Expr;

impl Lifter<'_> {
    /// A time loop has a `range`.
    pub(super) fn leaf(&mut self, leaf: Leaf, range: Option<Box<Range>>) -> Option<Lifted> {
        let mut shadow = leaf.mentions;
        let variants = leaf.variants.into_iter().map(|Lowered { graph, scratch, reals, loans, hosts, .. }| {
            let hosts = hosts.iter().map(|host| self.given(host)).collect::<Option<_>>()?;
            let grids = loans.into_iter().map(|loan| self.lending(loan, &mut shadow)).collect::<Option<_>>()?;
            let obstacle = self.site.obstacle.clone();
            Some(Variant { reals, segment: Segment { graph, scratch, obstacle }, grids, hosts })
        });
        let variants = variants.collect::<Option<_>>()?;
        (self.is_first, self.slots.inlined) = (false, self.slots.inlined + usize::from(self.inlining.is_some()));
        Some(Lifted { steps: vec![Step::Run(Run { variants, range })], shadow, ..Lifted::default() })
    }

    fn given(&mut self, host: &HostValue) -> Option<Given> {
        match host {
            HostValue::OfPoints(points, position) => Some(Given::OfPoints(self.place(points)?, *position)),
            HostValue::Number(key, tokens, passed) => {
                if let Some(position) = progression().iter().position(|name| Key::of(name) == *key) {
                    return Some(Given::Progression(position));
                }
                let expr: Expr = syn::parse2(tokens.clone()).ok()?;
                let number = self.number_at(&expr);
                let slot = match *key == Key::of(tokens) {
                    true if self.is_first || is_harmless(&expr) || self.is_item(&expr) => self.slot(tokens, number)?,
                    // It is a call, and two of those may give two numbers.
                    false if self.is_first => self.slots.at(key.clone(), tokens.clone(), number),
                    _ => return None,
                };
                Some(Given::Number(slot, *passed, text(tokens)))
            }
        }
    }

    fn number_at(&self, place: &Expr) -> Number {
        if let HostType::Number(number) = self.scope.type_of(place) { number } else { Number::Any }
    }

    /// Whether `expr` is a number of an array or a tuple that the macro has taken apart.
    fn is_item(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Unary(unary) => self.is_item(&unary.expr),
            Expr::Field(field) => self.is_item(&field.base),
            Expr::Index(index) => {
                let is_array =
                    !matches!(self.scope.type_of(&index.expr).referent(), HostType::Array(_, None) | HostType::Unknown);
                let is_saved = || text(expr).starts_with("__stencil_");
                matches!(*index.index, Expr::Lit(_)) && (is_array || is_saved()) && self.is_item(&index.expr)
            }
            other => matches!(other, Expr::Path(_)),
        }
    }

    /// Where the outermost caller has a grid or a set of points.
    pub(super) fn place(&self, Named { place, indirections }: &Named) -> Option<TokenStream> {
        let members = &place.members;
        let whole = match self.names.get(&place.root) {
            Some(Name::Alias(alias)) if members.is_empty() => return Some(alias.clone()),
            Some(Name::Alias(alias)) => before_member(alias),
            _ => self.inlining.is_none().then(|| place.root.to_token_stream())?,
        };
        Some(expand::dereferenced(&quote!(#whole #(.#members)*), *indirections))
    }

    fn lending(&mut self, loan: Loan, shadow: &mut TokenStream) -> Option<Lending> {
        Some(match loan {
            Loan::Grid(grid, ty, components) => {
                let components = components.leaves().into_iter().copied().collect();
                Lending::Grids { place: self.place(&grid)?, ty: Some(ty), components }
            }
            Loan::Points(points, set) => {
                Lending::Grids { place: self.place(&points)?, ty: None, components: set.coordinates().to_vec() }
            }
            Loan::Total(number, passed, grid) => {
                let (place, is_converted) = (&number.tokens, number.is_converted);
                let slot = self.slot(place, self.number_at(&syn::parse2(place.clone()).ok()?))?;
                if passed == Passed::As(Scalar::Exact(Type::I64)) && !is_converted {
                    shadow.extend(quote!(let _: ::core::primitive::i64 = #place;));
                }
                // Rust is to refuse a variable of the script that is not `mut`, as it does one of its own.
                if names_among(place.clone()).iter().any(|name| self.names.get(name).is_some()) {
                    shadow.extend(quote!(let _ = &mut #place;));
                }
                Lending::Total { slot, passed, is_converted, grid }
            }
        })
    }
}
