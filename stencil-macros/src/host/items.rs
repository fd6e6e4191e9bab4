//! The items that shadow a name which the macro knows, and mean something that only Rust does.

use super::{Binding, HostType, Scope};
use syn::{Ident, Item, UseTree};

impl Scope {
    /// Lets the imports and functions among the items of one block shadow the names around it.
    pub fn shadow<'i>(&mut self, items: impl Iterator<Item = &'i Item>) {
        for item in items {
            match item {
                Item::Use(import) => self.shadow_by_import(&import.tree, None),
                Item::Fn(function) => self.shadow_value(&function.sig.ident),
                _ => {}
            }
        }
    }

    fn shadow_by_import(&mut self, tree: &UseTree, module: Option<&Ident>) {
        match tree {
            UseTree::Path(path) => self.shadow_by_import(&path.tree, Some(&path.ident)),
            UseTree::Group(group) => group.items.iter().for_each(|tree| self.shadow_by_import(tree, module)),
            // On grids, the language's `swap` is this one.
            UseTree::Name(leaf) if leaf.ident == "swap" && module.is_some_and(|module| module == "mem") => {}
            UseTree::Name(syn::UseName { ident: name }) | UseTree::Rename(syn::UseRename { rename: name, .. }) => {
                self.shadow_value(name);
                self.shadow_type(name);
            }
            UseTree::Glob(_) => self.may_be_shadowed |= self.is_in_function,
        }
    }

    fn shadow_value(&mut self, name: &Ident) {
        if name == "swap" || self.values.get(name).is_some() || self.programs.get(name).is_some() {
            self.values.declare_item(name, Binding::Foreign);
        }
    }

    fn shadow_type(&mut self, name: &Ident) {
        if self.aliases.get(name).is_some() {
            self.aliases.declare_item(name, HostType::Unknown);
        }
    }
}
