//! The types of host values, as far as annotations tell them.

use super::Scope;
use crate::constants;
use crate::error::text;
use crate::parse::forms;
use std::rc::Rc;
use stencil_compiler::graph::MAX_RANK;
use stencil_compiler::number::Type;
use syn::{GenericArgument, PathArguments, PathSegment};

#[derive(Clone, Debug)]
pub enum HostType {
    Number(Number),
    /// An array; or, without a length, a slice, a `Vec` or an array whose length only Rust knows.
    Array(Rc<HostType>, Option<usize>),
    Tuple(Rc<[HostType]>),
    Reference {
        mutable: bool,
        to: Rc<HostType>,
    },
    Grid(GridType),
    /// A grid that bodies cannot use, and why.
    UnsupportedGrid(Rc<str>),
    /// Something else that bodies cannot use yet, in the plural.
    Unsupported(Rc<str>),
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Exact(Type),
    /// A `usize` or an `isize`, which bodies see as an `i64`.
    Size,
    /// An integer literal's type, which its uses decide.
    Integer,
    /// A float literal's type, likewise.
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GridType {
    pub element: Type,
    pub rank: usize,
}

impl HostType {
    /// The type that Rust calls `name`, if that is a primitive.
    pub fn primitive(name: &str) -> Option<HostType> {
        Some(HostType::Number(match name {
            "bool" => Number::Exact(Type::Bool),
            "i32" => Number::Exact(Type::I32),
            "i64" => Number::Exact(Type::I64),
            "f32" => Number::Exact(Type::F32),
            "f64" => Number::Exact(Type::F64),
            "usize" | "isize" => Number::Size,
            "u8" | "u16" | "u32" | "u64" | "u128" | "i8" | "i16" | "i128" => {
                return Some(HostType::Unsupported(format!("numbers of type `{name}`").into()));
            }
            _ => return None,
        }))
    }

    pub fn behind_reference(self, mutable: bool) -> HostType {
        HostType::Reference { mutable, to: Rc::new(self) }
    }

    /// The type behind every reference.
    pub fn referent(&self) -> &HostType {
        match self {
            HostType::Reference { to, .. } => to.referent(),
            _ => self,
        }
    }

    pub fn dereferenced(&self) -> HostType {
        match self {
            HostType::Reference { to, .. } => (**to).clone(),
            _ => HostType::Unknown,
        }
    }

    pub fn component(&self, position: usize) -> HostType {
        match self.referent() {
            HostType::Array(element, _) => (**element).clone(),
            HostType::Tuple(members) => members.get(position).cloned().unwrap_or(HostType::Unknown),
            _ => HostType::Unknown,
        }
    }

    /// What a pattern binds at `position`: through a reference, that is a reference.
    pub fn destructured(&self, position: usize) -> HostType {
        match self {
            HostType::Reference { mutable, .. } => self.component(position).behind_reference(*mutable),
            _ => self.component(position),
        }
    }

    /// The more telling of two descriptions of one type.
    pub fn or(self, other: HostType) -> HostType {
        match (&self, &other) {
            (HostType::Unknown, _) => other,
            (HostType::Number(Number::Integer | Number::Float), HostType::Number(_) | HostType::Unsupported(_)) => {
                other
            }
            _ => self,
        }
    }
}

impl Scope {
    pub fn read_type(&self, ty: &syn::Type) -> HostType {
        match ty {
            syn::Type::Paren(inner) => self.read_type(&inner.elem),
            syn::Type::Group(inner) => self.read_type(&inner.elem),
            syn::Type::Reference(to) => self.read_type(&to.elem).behind_reference(to.mutability.is_some()),
            syn::Type::Array(array) => {
                HostType::Array(Rc::new(self.read_type(&array.elem)), constants::length(self, &array.len))
            }
            syn::Type::Slice(slice) => HostType::Array(Rc::new(self.read_type(&slice.elem)), None),
            syn::Type::Tuple(tuple) => HostType::Tuple(tuple.elems.iter().map(|ty| self.read_type(ty)).collect()),
            syn::Type::Path(path) if path.qself.is_none() => {
                let alias = path.path.get_ident().and_then(|name| self.aliases.get(name)).cloned();
                alias
                    .or_else(|| path.path.segments.last().map(|last| self.named_type(last)))
                    .unwrap_or(HostType::Unknown)
            }
            _ => HostType::Unknown,
        }
    }

    pub(super) fn named_type(&self, segment: &PathSegment) -> HostType {
        let arguments: Vec<&GenericArgument> = match &segment.arguments {
            PathArguments::AngleBracketed(list) => list.args.iter().collect(),
            _ => Vec::new(),
        };
        match (segment.ident.to_string().as_str(), &arguments[..]) {
            ("Grid", [GenericArgument::Type(element), rank]) => self.grid_type(element, rank),
            ("Vec", [GenericArgument::Type(element)]) => HostType::Array(Rc::new(self.read_type(element)), None),
            ("Points", _) => HostType::Unsupported("`Points`".into()),
            ("Field" | "Axis", _) => HostType::Unsupported("`Field` and `Axis`".into()),
            (name, _) => HostType::primitive(name).unwrap_or(HostType::Unknown),
        }
    }

    fn grid_type(&self, element: &syn::Type, rank: &GenericArgument) -> HostType {
        let refused = |why: String| HostType::UnsupportedGrid(why.into());
        let rank = match rank {
            GenericArgument::Const(expr) => constants::length(self, expr),
            GenericArgument::Type(syn::Type::Infer(_)) => return HostType::Unknown,
            // The parser cannot tell a constant's name from a type's.
            GenericArgument::Type(name) => {
                syn::parse2(quote::quote!(#name)).ok().and_then(|expr| constants::length(self, forms::unwrapped(&expr)))
            }
            _ => None,
        };
        match (self.read_type(element), rank) {
            _ if matches!(element, syn::Type::Infer(_)) => HostType::Unknown,
            (_, None) => refused("a grid's rank must be a number, or a constant of this block".to_owned()),
            (_, Some(rank)) if !(1..=MAX_RANK).contains(&rank) => refused(format!("a grid has 1 to {MAX_RANK} axes")),
            (HostType::Number(Number::Exact(element @ (Type::F32 | Type::F64 | Type::I32))), Some(rank)) => {
                HostType::Grid(GridType { element, rank })
            }
            (HostType::Array(..), _) => refused("grids of arrays are not supported yet".to_owned()),
            _ => refused(format!(
                "grids of `{}` are not supported yet\nhelp: the cells may be `f32`, `f64` or `i32`",
                text(element)
            )),
        }
    }
}
