//! Declares the constants of a block.

use crate::error::text;
use crate::host::{Binding, HostType, Scope};
use crate::tree::Tree;
use crate::{evaluate, expand};
use stencil_ir::{Type, Value};
use syn::visit::Visit;
use syn::{Attribute, Expr, Item, ItemConst, parse_quote};

/// Declares the constants, statics and type aliases among the items of one block.
pub fn declare(scope: &mut Scope, mut items: Vec<&mut Item>) {
    // An item shadows outer names in its whole block, also before it stands.
    for item in &items {
        match item {
            Item::Const(ItemConst { ident, .. }) | Item::Static(syn::ItemStatic { ident, .. }) => {
                scope.values.declare_item(ident, Binding::Variable(HostType::Unknown));
            }
            Item::Type(alias) => scope.aliases.declare_item(&alias.ident, HostType::Unknown),
            _ => {}
        }
    }
    for item in &mut items {
        match item {
            Item::Const(constant) => declare_constant(scope, constant),
            Item::Static(item) => scope.values.declare_item(&item.ident, Binding::Variable(scope.read_type(&item.ty))),
            Item::Type(alias) => {
                if alias.generics.params.is_empty() {
                    scope.aliases.declare_item(&alias.ident, scope.read_type(&alias.ty));
                }
                alias.attrs.push(used_by_bodies());
            }
            _ => {}
        }
    }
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
    if calls.0 {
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
