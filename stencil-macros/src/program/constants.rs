//! Declares the constants and the types of a block.

use super::records;
use crate::error::{Errors, text};
use crate::host::{Binding, HostType, Scope};
use crate::scopes::names_among;
use crate::tree::Tree;
use crate::{evaluate, expand};
use quote::ToTokens;
use std::collections::HashMap;
use stencil_ir::{Type, Value};
use syn::visit::Visit;
use syn::{Attribute, Expr, Ident, Item, ItemConst, parse_quote};

/// Declares the constants, statics, type aliases, structs and enums among the items of one block.
pub fn declare(scope: &mut Scope, mut items: Vec<&mut Item>, errors: &mut Errors) {
    // An item shadows outer names in its whole block, also before it stands.
    let mut positions = HashMap::new();
    for (position, item) in items.iter().enumerate() {
        let name = match item {
            Item::Const(ItemConst { ident, .. }) | Item::Static(syn::ItemStatic { ident, .. }) => {
                scope.values.declare_item(ident, Binding::Variable(HostType::Unknown));
                ident
            }
            Item::Type(syn::ItemType { ident, .. })
            | Item::Struct(syn::ItemStruct { ident, .. })
            | Item::Enum(syn::ItemEnum { ident, .. }) => {
                scope.aliases.declare_item(ident, HostType::Unknown);
                ident
            }
            _ => continue,
        };
        positions.insert(name.clone(), position);
    }
    // Each comes after those that it names. The second visit declares it.
    let (mut open, mut is_seen) =
        (Vec::from_iter((0..items.len()).rev().map(|at| (at, false))), vec![false; items.len()]);
    while let Some((position, is_ready)) = open.pop() {
        if is_ready {
            declare_item(scope, items[position], errors);
        } else if !std::mem::replace(&mut is_seen[position], true) {
            let needed = names_needed(items[position]).into_iter().filter_map(|name| positions.get(&name).copied());
            open.extend([(position, true)].into_iter().chain(needed.map(|position| (position, false))));
        }
    }
}

fn names_needed(item: &Item) -> Vec<Ident> {
    match item {
        Item::Struct(item) => names_among(item.fields.to_token_stream()),
        Item::Type(syn::ItemType { ty, .. }) => names_among(ty.to_token_stream()),
        // One that is taken out of its turn brings the constants that it is made from.
        Item::Const(ItemConst { ty, expr, .. }) => names_among(quote::quote!(#ty #expr)),
        _ => Vec::new(),
    }
}

fn declare_item(scope: &mut Scope, item: &mut Item, errors: &mut Errors) {
    let (name, ty, attrs) = match item {
        Item::Const(constant) => return declare_constant(scope, constant),
        Item::Static(item) => {
            return scope.values.declare_item(&item.ident, Binding::Variable(scope.read_type(&item.ty)));
        }
        Item::Type(alias) => {
            let ty = if alias.generics.params.is_empty() { scope.read_type(&alias.ty) } else { HostType::Unknown };
            alias.attrs.push(used_by_bodies());
            return scope.aliases.declare_item(&alias.ident, ty);
        }
        Item::Struct(item) => {
            let ty = records::of_struct(scope, item, errors);
            (&item.ident, ty, &mut item.attrs)
        }
        Item::Enum(item) => {
            let ty = records::of_enum(scope, item);
            (&item.ident, ty, &mut item.attrs)
        }
        _ => return,
    };
    attrs.extend(ty.unusable_part().is_none().then(used_by_bodies));
    scope.aliases.declare_item(name, ty);
}

fn declare_constant(scope: &mut Scope, constant: &mut ItemConst) {
    let ty = scope.read_type(&constant.ty);
    // A `usize` past `i64::MAX` is passed like a variable, so that it is an error where it does not fit.
    let is_usize = text(&constant.ty).contains("usize");
    let fits = |value: &Tree<Value>| !is_usize || value.try_map(&mut |leaf| u64::try_from(leaf.as_i64())).is_ok();
    let value = evaluate::constant(scope, &constant.expr, &ty, Type::F64).filter(fits);
    let Some(value) = value else { return scope.values.declare_item(&constant.ident, Binding::Variable(ty)) };

    let mut calls = CallsMethod(false);
    calls.visit_expr(&constant.expr);
    if calls.0 && !ty.has_records() {
        // Rust evaluates few methods of floats in a constant.
        let (checks, value) = (expand::beliefs(scope, &constant.expr), expand::constant(&value, &ty));
        *constant.expr = Expr::Verbatim(quote::quote!({ #checks #value }));
    }
    constant.attrs.push(used_by_bodies());
    scope.values.declare_item(&constant.ident, Binding::Constant(ty, value));
}

/// Rust does not see the uses in a body.
fn used_by_bodies() -> Attribute {
    parse_quote!(#[allow(dead_code)])
}

struct CallsMethod(bool);

impl Visit<'_> for CallsMethod {
    fn visit_expr_method_call(&mut self, _: &syn::ExprMethodCall) {
        self.0 = true;
    }
}
