//! The items of a block: its constants, point functions and programs.

mod constants;
mod definitions;
mod host_functions;
mod instances;
mod locals;
mod points;
mod records;
mod scripts;
mod walk;

use crate::error::Errors;
use crate::host::Scope;
use crate::script::Library;
use crate::shared::{self, Import};
use definitions::{Declared, Definitions};
use proc_macro2::TokenTree;
use syn::Item;
use walk::Walker;

/// The Rust items that a block's items become. `runtime` names the crate `stencil-runtime`.
pub fn compile_items(runtime: &TokenTree, mut items: Vec<Item>, imports: &[Import], errors: &mut Errors) -> Vec<Item> {
    let as_written = shared::definitions(&items, imports);
    let (mut scope, mut all) = (Scope::new(crate::evaluate::constant), Declared::default());
    let complex = Definitions::of_complex(&items, imports);
    let definitions = Definitions::take(&mut items, imports, errors);
    if let Some((complex, items)) = &complex {
        complex.declare_complex(&mut scope, &mut items.clone(), &mut all, errors);
    }
    definitions.declare(&mut scope, &mut items, &mut all, errors);
    let offers = shared::offers(&as_written, imports, all.points.iter().all(Result::is_ok));
    let (functions, only_for_bodies) = definitions.for_host(runtime, &mut scope, &all.points);
    let library = Library { points: &all.points, programs: &all.programs, only_for_bodies: &only_for_bodies };
    let mut walker = Walker::new(runtime, scope, library, errors);
    items.into_iter().flat_map(|item| walker.item(item)).chain(functions).chain(offers).collect()
}
