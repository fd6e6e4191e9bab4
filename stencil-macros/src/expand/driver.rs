//! The Rust that stands in for a script.
//!
//! ```text
//! for round in 0..n {                     let mut cursor = Cursor::new(&SCRIPT);
//!     ..                                  loop {
//!     if change < limit {          ->         match cursor.resume(&mut [Binding::write(&mut *u)], &[n, limit])? {
//!         return Ok(round);                       Some(0) => { let round = cursor.get(2); return Ok(round); }
//!     }                                           _ => break,
//! }                                       }   }
//! ```
//!
//! Before that stands a *shadow* of the script's own statements, which never runs. Rust checks it, and infers from it the
//! types that it would have found in the program.

use super::{beside, cell, private, scalar, stands_for, value};
use crate::error::text;
use crate::host::{GridType, HostType, Scalar};
use crate::names::hidden;
use crate::tree::Tree;
use proc_macro2::{TokenStream, TokenTree};
use quote::{quote, quote_spanned};
use stencil_ir::Type;
use stencil_ir::script::Variable;
use syn::spanned::Spanned;
use syn::{Block, Ident, Label};

/// How a number of Rust's becomes a script's.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Conversion {
    /// It has this type. An `i64` may be of any integer type, if its value fits.
    Exact(Scalar),
    /// The bits of a `usize`.
    Unsigned,
    /// An integer that is only compared with, so that `i64::MAX` can stand for any greater one.
    Limit,
    /// The number at this position among those that describe scattered points.
    OfPoints(usize),
}

/// A number that Rust passes to a script.
pub struct Input {
    pub variable: Variable,
    pub place: TokenStream,
    pub conversion: Conversion,
    pub is_assigned: bool,
    /// Whether it may be a reference to the number, for all that the macro knows.
    pub is_unknown: bool,
}

/// A grid, or without a type a set of points.
#[derive(Clone)]
pub struct Lent {
    pub place: TokenStream,
    pub ty: Option<GridType>,
    pub is_written: bool,
    /// Those of its components among all that are lent.
    pub positions: std::ops::Range<usize>,
}

/// A variable that a script declares, and Rust uses.
pub struct Export {
    pub name: Ident,
    pub is_mutable: bool,
    pub ty: HostType,
    /// Each with the serial number of its [`witness`].
    pub numbers: Tree<(Variable, usize, Conversion)>,
}

/// Some of the user's Rust, which a script has run.
pub struct Arm {
    pub exports: Vec<Export>,
    pub block: Block,
    /// Whether a plain `break` or `continue` in it is of an inner loop.
    pub is_nested: bool,
}

/// What only Rust's part of a loop tells.
#[derive(Default)]
pub struct Surroundings {
    /// Statements that come first.
    pub setup: TokenStream,
    /// Without this, nothing else is evaluated.
    pub condition: Option<TokenStream>,
    pub label: Option<Label>,
    /// Whether only an arm can leave it.
    pub is_endless: bool,
}

pub struct Driver {
    pub program: String,
    pub generics: Vec<Ident>,
    /// Whether it is of one instance of its program, whose types Rust does not know.
    pub is_instance: bool,
    pub surroundings: Surroundings,
    pub shadow: TokenStream,
    /// The serial numbers of the witnesses in the shadow, each with what the macro believes of its type.
    pub witnesses: Vec<(usize, Conversion)>,
    pub inputs: Vec<Input>,
    pub lent: Vec<Lent>,
    pub arms: Vec<Arm>,
    /// The variables that it leaves to the statements after it.
    pub exports: Vec<Export>,
}

/// A value of no size whose type holds that of a variable in the shadow.
pub fn witness(serial: usize) -> Ident {
    hidden(&format!("type_{serial}"))
}

/// The statement of a shadow that gives the [`witness`] the type of `place`.
pub fn testify(runtime: &TokenTree, serial: usize, place: &TokenStream) -> TokenStream {
    let (rt, witness) = (private(runtime), witness(serial));
    quote_spanned!(beside(place.span())=> #rt::testify(#witness, #place);)
}

struct Writer<'a> {
    rt: TokenStream,
    cursor: Ident,
    program: &'a str,
    generics: &'a [Ident],
}

impl Driver {
    /// The expression that runs a script. `variants` has its statics, each with what its parameters `T: Real` stand for.
    pub fn expression(&self, runtime: &TokenTree, variants: &[(Vec<(usize, Type)>, Ident)]) -> TokenStream {
        let Driver { program, generics, surroundings, shadow, .. } = self;
        let writer = Writer { rt: private(runtime), cursor: hidden("cursor"), program, generics };
        let (Writer { rt, cursor, .. }, numbers, outcome) = (&writer, hidden("numbers"), hidden("outcome"));
        let (script, inputs) = (writer.script(variants), self.inputs.iter().map(|input| writer.input(input)));
        let bindings = self.lent.iter().map(|lent| writer.binding(lent, self.is_instance));
        let results = self.inputs.iter().filter(|input| input.is_assigned).map(|input| writer.result(input));
        let resume = quote! {
            let #numbers = [#(#inputs),*];
            let #outcome = #cursor.resume(&mut [#(#bindings),*], &#numbers);
            #(#results)*
        };
        let Surroundings { setup, condition, label, is_endless } = surroundings;
        let run = if self.arms.is_empty() && !is_endless {
            let values = self.exports.iter().map(|export| writer.export(&export.numbers, &export.ty));
            let values = (!self.exports.is_empty()).then(|| quote!((#(#values,)*)));
            quote!(#resume #outcome?; #values)
        } else {
            let arms = self.arms.iter().map(|arm| writer.arm(arm));
            let (arms, positions) = (Vec::from_iter(arms), 0..self.arms.len());
            let is_named = |label: &&Label| arms.iter().any(|arm| arm.to_string().contains(&label.name.to_string()));
            let (label, end) = (
                label.as_ref().filter(is_named),
                if *is_endless { quote!(::core::unreachable!()) } else { quote!(break) },
            );
            quote!(#label loop {
                #resume
                match #outcome? {
                    #(::core::option::Option::Some(#positions) => #arms)*
                    _ => #end,
                }
            })
        };
        let witnesses = self.witnesses.iter().map(|&(serial, conversion)| writer.witness(serial, conversion));
        let condition = condition.iter();
        // The shadow lacks the statements that would use its variables, or end its loops.
        let allowance =
            (!self.witnesses.is_empty() || !self.arms.is_empty()).then(|| quote!(#[allow(unused, clippy::all)]));
        quote!({
            #setup
            #(#witnesses)*
            #allowance
            if false { #shadow }
            #(if #condition)* {
                let mut #cursor = #rt::Cursor::new(#script);
                #run
            }
        })
    }

    /// What goes before that in a statement, to declare the [`Driver::exports`].
    pub fn declaration(&self) -> Option<TokenStream> {
        let names = self.exports.iter().map(Export::pattern);
        (!self.exports.is_empty()).then(|| quote!(#[allow(unused)] let (#(#names,)*) =))
    }
}

impl Export {
    fn pattern(&self) -> TokenStream {
        let (name, mutability) = (&self.name, self.is_mutable.then(|| quote!(mut)));
        quote!(#mutability #name)
    }
}

impl Writer<'_> {
    fn script(&self, variants: &[(Vec<(usize, Type)>, Ident)]) -> TokenStream {
        let (rt, ((_, last), others)) = (&self.rt, variants.split_last().expect("there is one"));
        let branches = others.iter().map(|(reals, name)| {
            let tests = reals.iter().map(|&(position, ty)| stands_for(rt, &self.generics[position], ty));
            quote!(if #(#tests)&&* { &#name } else)
        });
        if others.is_empty() { quote!(&#last) } else { quote!(#(#branches)* { &#last }) }
    }

    fn witness(&self, serial: usize, conversion: Conversion) -> TokenStream {
        let ty = match conversion {
            Conversion::Exact(ty) if ty != Scalar::Exact(Type::I64) => scalar(ty, self.generics),
            _ => quote!(_),
        };
        let name = witness(serial);
        quote!(let #name = ::core::marker::PhantomData::<#ty>;)
    }

    fn input(&self, Input { place, conversion, is_unknown, .. }: &Input) -> TokenStream {
        let rt = &self.rt;
        let number = if *is_unknown {
            quote_spanned!(beside(place.span())=> #rt::Operand::number(#place))
        } else {
            place.clone()
        };
        self.value(&number, &text(place), *conversion)
    }

    fn value(&self, place: &TokenStream, text: &str, conversion: Conversion) -> TokenStream {
        let Writer { rt, program, .. } = self;
        match conversion {
            Conversion::Unsigned => quote!(#rt::Value::I64(#rt::unsigned(#place, #program, #text)?)),
            Conversion::Limit => quote!(#rt::Value::I64(#rt::limit(#place))),
            Conversion::Exact(Scalar::Exact(Type::I64)) => {
                quote!(#rt::Value::I64(#rt::index(#place, #program, #text)?))
            }
            Conversion::Exact(ty) => value(rt, place, ty, self.generics),
            Conversion::OfPoints(position) => {
                quote_spanned!(beside(place.span())=> #rt::point_value(&#place, #position))
            }
        }
    }

    fn binding(&self, Lent { place, ty, is_written, .. }: &Lent, is_instance: bool) -> TokenStream {
        let (rt, span) = (&self.rt, beside(place.span()));
        let Some(ty) = ty else { return quote_spanned!(span=> #rt::Binding::points(&#place)) };
        let (number, count, rank) = (scalar(ty.scalar, self.generics), ty.components(), ty.rank);
        let (lend, grid) = match is_written {
            true => (quote_spanned!(span=> write), quote_spanned!(span=> &mut #place)),
            false => (quote_spanned!(span=> read), quote_spanned!(span=> &#place)),
        };
        if is_instance || ty.cell.has_records() {
            return quote_spanned!(span=> #rt::Binding::#lend(#grid).verified::<#number>(#count, #rank)?);
        }
        let cell = cell(&ty.cell, self.generics);
        quote_spanned!(span=> #rt::Binding::#lend::<#cell, #rank>(#grid))
    }

    /// The value of `variable`, as a number of the type of `witness`.
    fn number(&self, Variable(position): Variable, witness: &TokenStream, conversion: Conversion) -> TokenStream {
        let Writer { rt, cursor, .. } = self;
        match conversion {
            Conversion::Exact(Scalar::Generic(_)) => quote!(#rt::of_real(#witness, #cursor.get(#position))),
            _ => quote!(#rt::number(#witness, #cursor.get(#position))),
        }
    }

    fn result(&self, Input { variable, place, conversion, .. }: &Input) -> TokenStream {
        let (rt, span) = (&self.rt, beside(place.span()));
        let number = self.number(*variable, &quote!(#rt::witness(#place)), *conversion);
        quote_spanned!(span=> #rt::assign(#number, &mut #place);)
    }

    fn export(&self, numbers: &Tree<(Variable, usize, Conversion)>, ty: &HostType) -> TokenStream {
        let items =
            numbers.items().iter().enumerate().map(|(position, item)| self.export(item, &ty.component(position)));
        match (numbers, ty) {
            (&Tree::Leaf((variable, serial, conversion)), _) => {
                let witness = witness(serial);
                self.number(variable, &quote!(#witness), conversion)
            }
            (_, HostType::Tuple(_)) => quote!((#(#items,)*)),
            _ => quote!([#(#items),*]),
        }
    }

    fn arm(&self, Arm { exports, block, is_nested }: &Arm) -> TokenStream {
        let (Writer { rt, cursor, .. }, exit, is_again) = (self, hidden("exit"), hidden("is_again"));
        let (names, values) =
            (exports.iter().map(Export::pattern), exports.iter().map(|it| self.export(&it.numbers, &it.ty)));
        let changed =
            exports.iter().filter(|export| export.is_mutable).flat_map(|Export { name, ty, numbers, .. }| {
                let places = ty
                    .places(&quote!(#name))
                    .map(|all| Vec::from_iter(all.leaves().into_iter().map(|it| it.0.clone())));
                let numbers = numbers.leaves().into_iter().zip(places.unwrap_or_default());
                numbers.map(|(&(Variable(position), _, conversion), place)| {
                    let value = self.value(&place, &text(&place), conversion);
                    quote!(#cursor.set(#position, #value);)
                })
            });
        let block = quote!(#[allow(clippy::diverging_sub_expression)] let () = #block;);
        // The driver's own loop stands for the outermost. An inner one has a stand-in, which tells how it was left.
        let run = match is_nested {
            false => quote!(let #exit = #rt::Exit::End; #block),
            true => quote! {
                let (mut #exit, mut #is_again) = (#rt::Exit::Break, false);
                loop {
                    if ::core::mem::replace(&mut #is_again, true) {
                        #exit = #rt::Exit::Continue;
                        break;
                    }
                    #block
                    #[allow(unreachable_code)]
                    {
                        #exit = #rt::Exit::End;
                        break;
                    }
                }
            },
        };
        quote!({
            #(#[allow(unused)] let #names = #values;)*
            #run
            #[allow(unreachable_code)]
            {
                #(#changed)*
                #cursor.leave(#exit);
            }
        })
    }
}
