//! The structs and the plain enums of a block, and the point functions that belong to them.

use super::{Binding, GridType, HostType, Number, PointSignature, Rules, Scalar, Scope};
use crate::error::Fallible;
use crate::parse::forms;
use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use std::collections::HashMap;
use std::rc::Rc;
use syn::ext::IdentExt;
use syn::{Expr, GenericArgument, Ident, Member, Path, PathSegment};

#[derive(Clone, Debug)]
pub struct Struct {
    pub name: String,
    /// Tells it from others of its name. Each block that imports it has another.
    pub serial: usize,
    /// While its generic parameters are still to be given: whether each is a `T: Real`.
    pub parameters: Vec<bool>,
    /// What those that are stand for.
    pub reals: Vec<Scalar>,
    pub fields: Vec<Field>,
    /// Whether a grid can hold it.
    pub is_cell: bool,
    /// Whether `+` and `-` go field by field, so that it can be summed.
    pub is_complex: bool,
}

#[derive(Clone, Debug)]
pub struct Field {
    pub member: Member,
    pub ty: HostType,
    pub rules: Option<Fallible<Rules>>,
    pub is_public: bool,
}

#[derive(Debug)]
pub struct Enum {
    pub name: String,
    pub serial: usize,
    /// Each with its discriminant.
    pub variants: Vec<(String, i32)>,
    /// Whether it derives `PartialEq`.
    pub has_equality: bool,
}

/// The point functions in `impl`s, by the serial number of their type and by their name. Operators may have several.
#[derive(Clone, Default)]
pub struct Methods(Rc<HashMap<(usize, String), Vec<Binding>>>);

impl Methods {
    pub fn get(&self, serial: usize, name: &str) -> &[Binding] {
        self.0.get(&(serial, name.to_owned())).map_or(&[], Vec::as_slice)
    }

    pub fn declare(&mut self, serial: usize, name: String, function: Fallible<PointSignature>) {
        let binding = function.map_or(Binding::Broken, |signature| Binding::Point(Rc::new(signature)));
        Rc::make_mut(&mut self.0).entry((serial, name)).or_default().push(binding);
    }
}

impl Struct {
    /// Whether it and its fields have the names of the `other`'s.
    pub fn is_named_like(&self, other: &Struct) -> bool {
        self.name == other.name && self.fields.iter().map(|it| &it.member).eq(other.fields.iter().map(|it| &it.member))
    }

    /// With its position.
    pub fn field(&self, member: &Member) -> Option<(usize, &Field)> {
        self.fields.iter().enumerate().find(|(_, field)| match (&field.member, member) {
            (Member::Named(own), Member::Named(other)) => own.unraw() == other.unraw(),
            (own, other) => own == other,
        })
    }
}

impl Enum {
    pub fn discriminant(&self, variant: &Ident) -> Option<i32> {
        self.variants.iter().find(|(name, _)| variant.unraw() == name).map(|&(_, discriminant)| discriminant)
    }
}

impl HostType {
    /// That of a struct or an enum.
    pub fn serial(&self) -> Option<usize> {
        match self.referent() {
            HostType::Struct(record) => Some(record.serial),
            HostType::Enum(record) => Some(record.serial),
            _ => None,
        }
    }

    /// `Unknown` for a struct whose generic parameters are still to be given.
    pub fn if_complete(self) -> HostType {
        if matches!(&self, HostType::Struct(record) if !record.parameters.is_empty()) {
            HostType::Unknown
        } else {
            self
        }
    }

    /// How many structs its definition holds.
    pub fn structs(&self) -> usize {
        match self.referent() {
            HostType::Array(item, _) => item.structs(),
            HostType::Tuple(members) => members.iter().map(HostType::structs).sum(),
            HostType::Struct(record) => 1 + record.fields.iter().map(|field| field.ty.structs()).sum::<usize>(),
            _ => 0,
        }
    }

    /// Whether it is a struct or an enum, or holds one.
    pub fn has_records(&self) -> bool {
        match self.referent() {
            HostType::Array(item, _) => item.has_records(),
            HostType::Tuple(members) => members.iter().any(HostType::has_records),
            other => other.serial().is_some(),
        }
    }

    /// What it is where its parameters `T: Real` stand for `reals`.
    pub fn with(&self, reals: &[Scalar]) -> HostType {
        let scalar = |scalar| if let Scalar::Generic(position) = scalar { reals[position] } else { scalar };
        match self {
            HostType::Number(Number::Generic(position)) => HostType::Number(reals[*position].into()),
            HostType::Array(item, length) => HostType::Array(Rc::new(item.with(reals)), *length),
            HostType::Tuple(members) => HostType::Tuple(members.iter().map(|ty| ty.with(reals)).collect()),
            HostType::Reference { mutable, to } => to.with(reals).behind_reference(*mutable),
            HostType::Grid(grid) => {
                HostType::Grid(GridType { scalar: scalar(grid.scalar), cell: Rc::new(grid.cell.with(reals)), ..*grid })
            }
            HostType::Struct(record) => HostType::Struct(Rc::new(Struct {
                parameters: Vec::new(),
                reals: record.reals.iter().copied().map(scalar).collect(),
                fields: record.fields.iter().map(|field| Field { ty: field.ty.with(reals), ..field.clone() }).collect(),
                ..Struct::clone(record)
            })),
            other => other.clone(),
        }
    }
}

impl Scope {
    /// Whether code in this block can name every field of a value. It can those of the structs that the block defines.
    pub fn can_reach(&self, ty: &HostType) -> bool {
        match ty.referent() {
            HostType::Array(item, _) => self.can_reach(item),
            HostType::Tuple(members) => members.iter().all(|member| self.can_reach(member)),
            HostType::Struct(record) => {
                let is_own = record.serial >= self.first_own_serial;
                record.fields.iter().all(|field| (is_own || field.is_public) && self.can_reach(&field.ty))
            }
            _ => true,
        }
    }

    /// A name that a struct or an enum has here, which is no alias with generic arguments.
    pub fn name_of(&self, ty: &HostType) -> Option<TokenStream> {
        let is_it = |name: &Ident| {
            self.aliases.get(name).is_some_and(|own| match own {
                HostType::Struct(record) if record.parameters.is_empty() && !record.reals.is_empty() => false,
                _ => own.serial() == ty.serial() && own.references().count() == 0,
            })
        };
        let names = self.aliases.names().filter(|name| *name != "Self");
        names.map(|name| Ident::new_raw(name, Span::call_site())).find(is_it).map(Ident::into_token_stream)
    }

    /// The struct or the enum that `segment` names. If that gives no generic arguments, its parameters stay.
    pub fn record(&self, segment: &PathSegment) -> Option<HostType> {
        if self.is_in_point_function && (segment.ident == "Field" || segment.ident == "Axis") {
            return None;
        }
        let complex = |ty| Some(self.complex.as_ref()?.with(&[Scalar::Exact(ty)]));
        let declared = self.aliases.get(&segment.ident).cloned().or_else(|| match segment.ident.to_string().as_str() {
            "Complex" => self.complex.clone(),
            "Complex32" => complex(stencil_ir::Type::F32),
            "Complex64" => complex(stencil_ir::Type::F64),
            _ => None,
        });
        let declared = declared.filter(|ty| matches!(ty, HostType::Struct(_) | HostType::Enum(_)))?;
        let mut given = forms::generic_arguments(segment);
        given.retain(|argument| !matches!(argument, GenericArgument::Lifetime(_)));
        let (HostType::Struct(record), false) = (&declared, given.is_empty()) else { return Some(declared) };
        let real = |argument: &GenericArgument| match argument {
            GenericArgument::Type(ty) => self.read_type(ty).scalar().filter(|scalar| scalar.is_float()),
            _ => None,
        };
        let reals = given.iter().zip(&record.parameters).filter(|(_, is_real)| **is_real).map(|(it, _)| real(it));
        Some(declared.with(&reals.collect::<Option<Vec<_>>>().filter(|_| given.len() == record.parameters.len())?))
    }

    /// The struct or the enum that the first `count` segments of `path` name.
    pub fn record_in(&self, path: &Path, count: usize) -> Option<HostType> {
        let last = path.segments.get(count.checked_sub(1)?)?;
        // Of a longer path, only Rust knows where it leads.
        self.record(last).filter(|ty| count == 1 || matches!(ty, HostType::Struct(record) if record.is_complex))
    }

    /// The type of `Type::item`, and that item.
    pub fn owner<'e>(&self, expr: &'e Expr) -> Option<(HostType, &'e Ident)> {
        let Expr::Path(syn::ExprPath { qself: None, path, .. }) = forms::unwrapped(expr) else { return None };
        Some((self.record_in(path, path.segments.len() - 1)?, &path.segments.last()?.ident))
    }

    /// The enum and the discriminant of the variant that `expr` names.
    pub fn variant(&self, expr: &Expr) -> Option<(HostType, i32)> {
        let (ty, name) = self.owner(expr)?;
        let HostType::Enum(record) = &ty else { return None };
        record.discriminant(name).map(|discriminant| (ty.clone(), discriminant))
    }

    /// What the path of a function stands for.
    pub fn function(&self, expr: &Expr) -> Option<Binding> {
        if let Some((owner, name)) = self.owner(expr) {
            return self.methods.get(owner.serial()?, &name.unraw().to_string()).first().cloned();
        }
        let Expr::Path(syn::ExprPath { qself: None, path, .. }) = forms::unwrapped(expr) else { return None };
        self.values.get(&path.segments.first().filter(|_| path.segments.len() == 1)?.ident).cloned()
    }
}
