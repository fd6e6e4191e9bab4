//! Declares and checks the constants, point functions and programs of a block, and those that it imports.

use super::constants;
use crate::check;
use crate::check::ir::Body;
use crate::error::{Errors, Fallible, Reported};
use crate::host::{Binding, Scope};
use crate::parse::{self, attributes};
use crate::script::Callee;
use crate::shared::{self, Import};
use std::rc::Rc;
use syn::{Ident, Item, ItemFn};

/// What the bodies and the programs of a block can call, by position.
#[derive(Default)]
pub struct Declared<'a> {
    pub points: Vec<Fallible<Body<'a>>>,
    pub programs: Vec<Callee>,
}

/// The point functions, the programs and the imports of a block.
pub struct Definitions {
    functions: Vec<ItemFn>,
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
        let (mut functions, programs) = (Vec::new(), shared::programs(items, imports).into_iter().cloned().collect());
        items.retain_mut(|item| {
            let Item::Fn(function) = item else { return true };
            let is_point = attributes::take_flag(&mut function.attrs, "point", errors);
            functions.extend(is_point.then(|| function.clone()));
            !is_point
        });
        let imports = imports.iter().map(|Import { name, original, imports, items }| {
            let mut constants = items.clone();
            let block = Definitions::take(&mut constants, imports, errors);
            Imported { name: name.clone(), original: original.clone(), constants, block }
        });
        Definitions { imports: imports.collect(), functions, programs }
    }

    /// Declares them, and the constants among `items`. Appends what can be called to `all`.
    pub fn declare<'a>(&'a self, scope: &mut Scope, items: &mut [Item], all: &mut Declared<'a>, errors: &mut Errors) {
        scope.shadow(items.iter());
        for import in &self.imports {
            import.declare(scope, all, errors);
        }
        constants::declare(scope, items.iter_mut().collect());
        let declared = self.declare_points(scope, all.points.len(), errors);
        all.points.extend(self.functions.iter().zip(declared).map(|(function, is_declared)| {
            if !is_declared || parse::is_placeholder(&function.block) {
                return Err(Reported);
            }
            within(scope, function, |scope| check::point_function(scope, function, errors))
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

    /// Declares each point function, from position `first` on, and says whether its signature is sound.
    fn declare_points(&self, scope: &mut Scope, first: usize, errors: &mut Errors) -> Vec<bool> {
        let declared = (first..).zip(&self.functions).map(|(position, function)| {
            let name = &function.sig.ident;
            let signature = match scope.values.get(name) {
                None | Some(Binding::Foreign) => {
                    within(scope, function, |scope| check::signature(scope, function, position, errors))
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

impl Imported {
    /// It has a scope of its own, so its names mean what they did in its block.
    fn declare<'a>(&'a self, outer: &mut Scope, all: &mut Declared<'a>, errors: &mut Errors) {
        let mut scope = Scope { is_imported: true, ..Scope::new(crate::evaluate::constant) };
        self.block.declare(&mut scope, &mut self.constants.clone(), all, errors);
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
fn within<T>(scope: &mut Scope, function: &ItemFn, check: impl FnOnce(&Scope) -> T) -> T {
    let marks = scope.enter();
    scope.is_in_point_function = true;
    scope.declare_generics(&function.sig.generics);
    let checked = check(scope);
    scope.is_in_point_function = false;
    scope.leave(marks);
    checked
}
