//! The items of a block: its constants, point functions and programs.

mod boundaries;
mod constants;
mod definitions;
mod walk;

use crate::error::Errors;
use crate::host::Scope;
use crate::shared::{self, Import};
use definitions::Definitions;
use proc_macro2::TokenTree;
use syn::Item;
use walk::Walker;

/// The Rust items that a block's items become. `runtime` names the crate `stencil-runtime`.
pub fn compile_items(runtime: &TokenTree, mut items: Vec<Item>, imports: &[Import], errors: &mut Errors) -> Vec<Item> {
    let as_written = shared::definitions(&items);
    let (mut scope, mut points) = (Scope::new(constants::evaluate), Vec::new());
    let definitions = Definitions::take(&mut items, imports, errors);
    definitions.declare(&mut scope, &mut items, &mut points, errors);
    let offers = shared::offers(&as_written, imports, points.iter().all(Result::is_ok));
    let mut walker = Walker::new(runtime, scope, &points, errors);
    items.into_iter().flat_map(|item| walker.item(item)).chain(offers).collect()
}
