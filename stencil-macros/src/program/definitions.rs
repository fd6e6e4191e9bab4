//! Declares and checks the constants, point functions and programs of a block, and those that it imports.

use super::points::{self, PointFunction};
use super::{constants, host_functions, records};
use crate::check;
use crate::check::ir::Body;
use crate::error::{Errors, Fallible, Reported};
use crate::host::{Binding, HostType, PointSignature, Scope, Struct};
use crate::lower::PointFunctions;
use crate::parse;
use crate::script::Callee;
use crate::shared::{self, Import};
use proc_macro2::TokenTree;
use quote::quote;
use std::rc::Rc;
use syn::ext::IdentExt;
use syn::{Ident, Item, ItemFn, parse_quote};

/// What the bodies and the programs of a block can call, by position.
#[derive(Default)]
pub struct Declared<'a> {
    pub points: Vec<Fallible<Body<'a>>>,
    pub programs: Vec<Callee>,
}

/// The point functions, the programs and the imports of a block.
pub struct Definitions {
    functions: Vec<PointFunction>,
    programs: Vec<ItemFn>,
    imports: Vec<Imported>,
}

struct Imported {
    name: Ident,
    /// Its name in its own block.
    original: Ident,
    constants: Vec<Item>,
    block: Definitions,
}

impl Definitions {
    /// Takes the point functions out of `items`.
    pub fn take(items: &mut Vec<Item>, imports: &[Import], errors: &mut Errors) -> Definitions {
        let programs = shared::programs(items, imports).into_iter().cloned().collect();
        let functions = points::take(items, errors);
        let imports = imports.iter().map(|Import { name, original, imports, items }| {
            let mut constants = items.clone();
            let block = Definitions::take(&mut constants, imports, errors);
            Imported { name: name.clone(), original: original.clone(), constants, block }
        });
        Definitions { imports: imports.collect(), functions, programs }
    }

    /// Those of `Complex`, with its other items, if a block has word of it.
    pub fn of_complex(items: &[Item], imports: &[Import]) -> Option<(Definitions, Vec<Item>)> {
        quote!(#(#items)* #(#imports)*).to_string().contains("Complex").then(|| {
            let mut errors = Errors::default();
            let mut items = parse::items(include_str!("complex.stencil").parse().expect("it is Rust"), &mut errors);
            (Definitions::take(&mut items, &[], &mut errors), items)
        })
    }

    pub fn declare_complex<'a>(
        &'a self,
        outer: &mut Scope,
        items: &mut [Item],
        all: &mut Declared<'a>,
        errors: &mut Errors,
    ) {
        let mut scope = Scope::new(crate::evaluate::constant);
        constants::declare(&mut scope, items.iter_mut().collect(), errors);
        let name = quote::format_ident!("Complex");
        let Some(HostType::Struct(record)) = scope.aliases.get(&name) else { unreachable!("its text defines it") };
        let complex = HostType::Struct(Rc::new(Struct { is_complex: true, ..Struct::clone(record) }));
        scope.aliases.declare_item(&name, complex.clone());
        self.declare(&mut scope, &mut [], all, errors);
        (outer.complex, outer.methods) = (Some(complex), scope.methods);
    }

    /// Declares them, and the constants among `items`. Appends what can be called to `all`.
    pub fn declare<'a>(&'a self, scope: &mut Scope, items: &mut [Item], all: &mut Declared<'a>, errors: &mut Errors) {
        scope.shadow(items.iter());
        for import in &self.imports {
            import.declare(scope, all, errors);
        }
        scope.first_own_serial = records::serial();
        constants::declare(scope, items.iter_mut().collect(), errors);
        let declared = self.declare_points(scope, all.points.len(), errors);
        all.points.extend(self.functions.iter().zip(declared).map(|(point, is_declared)| {
            if !is_declared || parse::is_placeholder(&point.function.block) {
                return Err(Reported);
            }
            within(scope, point, |scope| check::point_function(scope, &point.function, errors))
        }));
        for (position, function) in (all.programs.len()..).zip(&self.programs) {
            if let Some(signature) = scope.program(&function.sig, position) {
                scope.programs.declare_item(&function.sig.ident, signature);
            }
        }
        let scope = Rc::new(scope.clone());
        all.programs
            .extend(self.programs.iter().map(|function| Callee { function: function.clone(), scope: scope.clone() }));
    }

    /// Rust's versions of the point functions, which are the last of `all`; and the positions of those that have none.
    pub fn for_host(&self, runtime: &TokenTree, scope: &mut Scope, all: &PointFunctions) -> (Vec<Item>, Vec<usize>) {
        let (mut items, mut left_out) = (Vec::new(), Vec::new());
        for (position, point) in (all.len() - self.functions.len()..).zip(&self.functions) {
            match within(scope, point, |scope| host_functions::item(runtime, scope, point, (all, position))) {
                Some(item) => items.push(item),
                None => left_out.push(position),
            }
        }
        (items, left_out)
    }

    /// Declares each point function, from position `first` on, and says whether its signature is sound.
    fn declare_points(&self, scope: &mut Scope, first: usize, errors: &mut Errors) -> Vec<bool> {
        let declared = (first..).zip(&self.functions).map(|(position, point)| {
            let (function, name) = (&point.function, &point.function.sig.ident);
            if point.block.is_some() {
                return declare_method(scope, point, position, errors).is_ok();
            }
            let signature = match scope.values.get(name) {
                None | Some(Binding::Foreign) => {
                    within(scope, point, |scope| check::signature(scope, function, position, errors))
                }
                Some(_) => errors.refuse(name, format!("the name `{name}` is defined twice"), "rename one of the two"),
            };
            let is_sound = signature.is_ok();
            let binding = signature.map_or(Binding::Broken, |signature| Binding::Point(Rc::new(signature)));
            scope.values.declare_item(name, binding);
            is_sound
        });
        declared.collect()
    }
}

fn declare_method(scope: &mut Scope, point: &PointFunction, position: usize, errors: &mut Errors) -> Fallible<()> {
    let (function, mut name) = (&point.function, point.function.sig.ident.unraw().to_string());
    let block = point.block.as_ref().ok_or(Reported)?;
    let (is_operator, outer_generics) = (block.trait_.is_some(), block.generics.type_params().count());
    let (owner, signature) = within(scope, point, |scope| {
        (scope.read_type(&parse_quote!(Self)), check::signature(scope, function, position, errors))
    });
    // An operator of a number belongs to its other operand.
    let operands = signature.iter().flat_map(|signature| &signature.parameters).filter(|_| is_operator);
    let Some(serial) = [&owner].into_iter().chain(operands).find_map(HostType::serial) else {
        let message = "a point function belongs to a struct or an enum that the macro knows";
        let help = "define the type in this `stencil!` block, or make this a function of its own";
        return signature.and_then(|_| errors.refuse(&function.sig.ident, message, help));
    };
    if is_operator {
        // Under the name of its trait, which no method has.
        name.get_mut(..1).iter_mut().for_each(|first| first.make_ascii_uppercase());
    } else if !scope.methods.get(serial, &name).is_empty() {
        return errors.refuse(
            &function.sig.ident,
            format!("the name `{name}` is defined twice"),
            "rename one of the two",
        );
    }
    let outcome = signature.as_ref().map(drop).map_err(|_| Reported);
    scope.methods.declare(
        serial,
        name,
        signature.map(|signature| PointSignature { owner: Some(owner), outer_generics, ..signature }),
    );
    outcome
}

impl Imported {
    /// It has a scope of its own, so its names mean what they did in its block.
    fn declare<'a>(&'a self, outer: &mut Scope, all: &mut Declared<'a>, errors: &mut Errors) {
        let mut scope = Scope { is_imported: true, ..Scope::new(crate::evaluate::constant) };
        (scope.complex, scope.methods) = (outer.complex.clone(), std::mem::take(&mut outer.methods));
        self.block.declare(&mut scope, &mut self.constants.clone(), all, errors);
        outer.methods = scope.methods.clone();
        if let Some(ty) = scope.aliases.get(&self.original) {
            return outer.aliases.declare_item(&self.name, ty.clone());
        }
        if let Some(program) = scope.programs.get(&self.original) {
            return outer.programs.declare_item(&self.name, program.clone());
        }
        let binding = scope.values.get(&self.original).cloned().unwrap_or_else(|| {
            let message = format!("the block that defines `{}` has a mistake", self.original);
            errors.advise(&self.name, message, "mend that first");
            Binding::Broken
        });
        outer.values.declare_item(&self.name, binding);
    }
}

/// Checks a part of a point function, with its generic parameters in scope.
fn within<T>(scope: &mut Scope, point: &PointFunction, check: impl FnOnce(&Scope) -> T) -> T {
    let marks = scope.enter();
    scope.is_in_point_function = true;
    scope.declare_generics(&point.function.sig.generics);
    point.block.iter().for_each(|block| scope.declare_self(&block.self_ty));
    let checked = check(scope);
    scope.is_in_point_function = false;
    scope.leave(marks);
    checked
}
