//! Generic parameters, of which bodies understand those that are `Real`, and constants that have been given values.

use super::types::Refusal;
use super::{Binding, HostType, Number, Scope};
use crate::limits;
use crate::tree::Tree;
use stencil_ir::Value;
use syn::{GenericParam, Generics, Ident, TypeParam, TypeParamBound, WherePredicate};

impl Scope {
    pub fn declare_generics(&mut self, generics: &Generics) {
        for parameter in &generics.params {
            match parameter {
                GenericParam::Type(parameter) => {
                    let ty = self.generic_type(parameter, generics);
                    self.aliases.declare_item(&parameter.ident, ty);
                }
                GenericParam::Const(constant) => {
                    let ty = self.read_type(&constant.ty);
                    self.values.declare_item(&constant.ident, Binding::Variable(ty));
                }
                GenericParam::Lifetime(_) => {}
            }
        }
    }

    /// Gives a constant parameter a value.
    pub fn instantiate(&mut self, name: &Ident, value: usize) {
        let value = Tree::Leaf(Value::I64(value as i64));
        self.values.declare_item(name, Binding::Constant(HostType::Number(Number::Size), value));
        self.instantiated.push(name.clone());
    }

    /// Lets `Self` stand for the type of an `impl`.
    pub fn declare_self(&mut self, ty: &syn::Type) {
        self.aliases.declare_item(&quote::format_ident!("Self"), self.read_type(ty));
    }

    fn generic_type(&mut self, parameter: &TypeParam, generics: &Generics) -> HostType {
        let name = &parameter.ident;
        let why = if !is_real(parameter, generics) {
            Refusal::new(format!("a body cannot use a value of the generic type `{name}`"), "give it the bound `Real`")
        } else if self.generics.len() == limits::GENERICS {
            Refusal::new(format!("at most {} parameters may be `Real`", limits::GENERICS), "let two grids share one")
        } else {
            self.generics.push(name.clone());
            return HostType::Number(Number::Generic(self.generics.len() - 1));
        };
        HostType::Unsupported(why)
    }
}

fn is_real(parameter: &TypeParam, generics: &Generics) -> bool {
    let is_named = |ty: &syn::Type| matches!(ty, syn::Type::Path(ty) if ty.path.is_ident(&parameter.ident));
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let later = predicates.filter_map(|predicate| match predicate {
        WherePredicate::Type(predicate) if is_named(&predicate.bounded_ty) => Some(&predicate.bounds),
        _ => None,
    });
    parameter.bounds.iter().chain(later.flatten()).any(|bound| match bound {
        TypeParamBound::Trait(bound) => bound.path.segments.last().is_some_and(|last| last.ident == "Real"),
        _ => false,
    })
}
