//! Declares the structs and the plain enums of a block.

use crate::boundaries;
use crate::error::Errors;
use crate::host::{Enum, Field, HostType, Number, Scalar, Scope, Struct, constants};
use crate::limits;
use crate::parse::attributes;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};
use stencil_ir::Type;
use syn::ext::IdentExt;
use syn::{GenericParam, ItemEnum, ItemStruct, Visibility};

/// A greater number at each call.
pub fn serial() -> usize {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    COUNT.fetch_add(1, Ordering::Relaxed)
}

/// Takes the language's attributes off it.
pub fn of_struct(scope: &mut Scope, item: &mut ItemStruct, errors: &mut Errors) -> HostType {
    // An item sees no generic parameter of the function around it.
    let (marks, outer) = (scope.enter(), std::mem::take(&mut scope.generics));
    scope.declare_generics(&item.generics);
    let parameters = item.generics.params.iter().filter_map(|parameter| match parameter {
        GenericParam::Lifetime(_) => None,
        GenericParam::Type(parameter) => Some(scope.generics.contains(&parameter.ident)),
        GenericParam::Const(_) => Some(false),
    });
    let (parameters, members) = (Vec::from_iter(parameters), Vec::from_iter(item.fields.members()));
    let fields = item.fields.iter().zip(members).map(|(field, member)| {
        let is_public = matches!(field.vis, Visibility::Public(_));
        Field { member, ty: scope.read_type(&field.ty), rules: None, is_public }
    });
    let mut fields = Vec::from_iter(fields);
    for (position, written) in item.fields.iter_mut().enumerate() {
        fields[position].rules = boundaries::of_field(scope, &mut written.attrs, (&fields, position), errors);
    }
    let reals = (0..scope.generics.len()).map(Scalar::Generic).collect();
    scope.generics = outer;
    scope.leave(marks);

    let (name, is_cell) = (item.ident.unraw().to_string(), attributes::take_flag(&mut item.attrs, "cell", errors));
    let record = Struct { name, serial: serial(), parameters, reals, fields, is_cell, is_complex: false };
    let ty = HostType::Struct(Rc::new(record));
    if is_cell && (ty.cell_scalar().is_none() || ty.structs() > limits::NESTED_STRUCTS) {
        let help = "use one of the types of cells, in numbers, arrays and other `#[cell]` structs";
        errors.advise(&item.ident, "the numbers of a `#[cell]` must all be of one type", help);
        return HostType::Unknown;
    }
    if let Some(layout) = is_cell.then(|| attributes::take(&mut item.attrs, "repr", errors)).flatten()
        && !layout.parse_args::<syn::Ident>().is_ok_and(|name| name == "C")
    {
        errors.advise(&layout, "a `#[cell]` is laid out as an array of its numbers", "remove this");
    }
    // They may double at each level.
    if ty.structs() > limits::NESTED_STRUCTS { HostType::Unknown } else { ty }
}

/// A body can use one whose variants hold nothing, and that Rust can convert with `as` wherever it lies.
pub fn of_enum(scope: &Scope, item: &ItemEnum) -> HostType {
    let mut next = Some(0);
    let variants = item.variants.iter().map(|variant| {
        let own = match &variant.discriminant {
            Some((_, value)) => constants::number(scope, value, Number::Exact(Type::I32))?.as_i64() as i32,
            None => next?,
        };
        next = own.checked_add(1);
        matches!(variant.fields, syn::Fields::Unit).then(|| (variant.ident.unraw().to_string(), own))
    });
    let name = item.ident.unraw().to_string();
    match variants.collect::<Option<Vec<_>>>().filter(|it| !it.is_empty() && attributes::derives(&item.attrs, "Copy")) {
        Some(variants) => {
            let has_equality = attributes::derives(&item.attrs, "PartialEq");
            HostType::Enum(Rc::new(Enum { name, serial: serial(), variants, has_equality }))
        }
        None => HostType::unsupported(
            format!("a body cannot use the enum `{name}`"),
            "derive `Clone` and `Copy`, and let no variant hold values",
        ),
    }
}
