//! The types of host values, as far as the macro knows them.

use super::{Enum, Field, Struct};
use crate::limits;
use crate::tree::Tree;
use proc_macro2::TokenStream;
use quote::quote;
use std::rc::Rc;
use stencil_ir::Type;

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
    /// A `Range` or a `RangeInclusive` of these.
    Range {
        item: Number,
        inclusive: bool,
    },
    Struct(Rc<Struct>),
    Enum(Rc<Enum>),
    Grid(GridType),
    /// Scattered points with this many coordinates.
    Points(usize),
    /// A grid that bodies cannot use, and why.
    UnsupportedGrid(Rc<Refusal>),
    /// Something else that bodies cannot use, and why.
    Unsupported(Rc<Refusal>),
    Unknown,
}

/// Why bodies cannot use a type, and the way out.
#[derive(Debug)]
pub struct Refusal {
    pub message: String,
    pub help: &'static str,
}

impl Refusal {
    pub fn new(message: impl Into<String>, help: &'static str) -> Rc<Refusal> {
        Rc::new(Refusal { message: message.into(), help })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Exact(Type),
    /// The parameter `T: Real` at this position.
    Generic(usize),
    /// A loop index that is passed to a point function.
    Axis,
    /// A `usize`, which bodies see as an `i64`.
    Size,
    /// A `usize` that may be past `i64::MAX`.
    WrappedSize,
    /// An `isize`.
    SignedSize,
    /// An integer whose type only Rust knows. Bodies see it as an `i64`.
    AnyInteger,
    /// An integer literal's type, which its uses decide.
    Integer,
    /// Likewise that of a counter between two literals.
    Counter,
    /// A float literal's type, likewise.
    Float,
    /// The type of a field or of an outside constant, which only its uses can tell.
    Any,
}

impl Number {
    /// Whether its uses decide it.
    pub fn is_open(self) -> bool {
        matches!(self, Number::Integer | Number::Counter | Number::Float | Number::Any)
    }

    pub fn is_integer(self) -> bool {
        match self {
            Number::Exact(ty) => ty.is_integer(),
            _ => !matches!(self, Number::Generic(_) | Number::Float | Number::Any),
        }
    }

    /// Whether a body holds it as an `i64`, though to Rust it is another integer.
    pub fn is_converted(self) -> bool {
        matches!(self, Number::Size | Number::WrappedSize | Number::SignedSize | Number::AnyInteger)
    }
}

/// The type of a number, once inference has decided it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Exact(Type),
    /// The parameter `T: Real` at this position.
    Generic(usize),
}

impl From<Scalar> for Number {
    fn from(scalar: Scalar) -> Number {
        match scalar {
            Scalar::Exact(ty) => Number::Exact(ty),
            Scalar::Generic(position) => Number::Generic(position),
        }
    }
}

impl Scalar {
    pub fn is_float(self) -> bool {
        if let Scalar::Exact(ty) = self { ty.is_float() } else { true }
    }
}

#[derive(Clone, Debug)]
pub struct GridType {
    /// The type of all the numbers in a cell.
    pub scalar: Scalar,
    pub cell: Rc<HostType>,
    pub rank: usize,
    /// Whether that is a constant parameter, so that a point is an array at any rank.
    pub has_generic_rank: bool,
}

impl GridType {
    /// How many numbers a cell holds.
    pub fn components(&self) -> usize {
        fn count(ty: &HostType) -> usize {
            match ty {
                HostType::Array(item, length) => count(item).saturating_mul(length.unwrap_or(0)),
                HostType::Struct(record) => record.fields.iter().map(|it| count(&it.ty)).fold(0, usize::saturating_add),
                _ => 1,
            }
        }
        count(&self.cell)
    }
}

impl HostType {
    pub fn unsupported(message: String, help: &'static str) -> HostType {
        HostType::Unsupported(Refusal::new(message, help))
    }

    /// The type of a number, if its uses need not decide it.
    pub fn scalar(&self) -> Option<Scalar> {
        match *self {
            HostType::Number(Number::Exact(ty)) => Some(Scalar::Exact(ty)),
            HostType::Number(Number::Generic(position)) => Some(Scalar::Generic(position)),
            _ => None,
        }
    }

    /// The type of all its numbers, if a grid can hold it.
    pub fn cell_scalar(&self) -> Option<Scalar> {
        match self {
            HostType::Array(item, Some(_)) => item.cell_scalar(),
            HostType::Struct(record) if record.is_cell => {
                let scalars = Vec::from_iter(record.fields.iter().map(|field| field.ty.cell_scalar()));
                scalars.iter().all(|scalar| *scalar == scalars[0]).then(|| *scalars.first()?)?
            }
            number => number.scalar().filter(|&scalar| scalar != Scalar::Exact(Type::Bool)),
        }
    }

    /// Whether two types of cells are the same.
    pub fn is_like(&self, other: &HostType) -> bool {
        match (self, other) {
            (HostType::Array(a, n), HostType::Array(b, m)) => n == m && a.is_like(b),
            (HostType::Struct(a), HostType::Struct(b)) => {
                a.is_named_like(b) && a.fields.iter().zip(&b.fields).all(|(a, b)| a.ty.is_like(&b.ty))
            }
            _ => self.scalar().is_some() && self.scalar() == other.scalar(),
        }
    }

    /// The type that Rust calls `name`, if that is a primitive.
    pub fn primitive(name: &str) -> Option<HostType> {
        Some(HostType::Number(match name {
            "bool" => Number::Exact(Type::Bool),
            "u8" => Number::Exact(Type::U8),
            "u16" => Number::Exact(Type::U16),
            "u32" => Number::Exact(Type::U32),
            "i32" => Number::Exact(Type::I32),
            "i64" => Number::Exact(Type::I64),
            "f32" => Number::Exact(Type::F32),
            "f64" => Number::Exact(Type::F64),
            "usize" => Number::Size,
            "isize" => Number::SignedSize,
            "u64" | "u128" | "i8" | "i16" | "i128" => {
                let help = "its integers are `u8`, `u16`, `u32`, `i32` and `i64`; convert before the loop";
                return Some(HostType::unsupported(format!("a body cannot use `{name}`"), help));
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

    /// The type of the numbers in a nested array.
    pub fn innermost(&self) -> &HostType {
        match self {
            HostType::Array(element, _) => element.innermost(),
            _ => self,
        }
    }

    /// The part that keeps a body from holding a value of this type.
    pub fn unusable_part(&self) -> Option<&HostType> {
        match self.referent() {
            array @ HostType::Array(element, length) => element.unusable_part().or(length.is_none().then_some(array)),
            HostType::Tuple(members) => members.iter().find_map(HostType::unusable_part),
            HostType::Struct(record) => record.fields.iter().find_map(|field| field.ty.unusable_part()),
            HostType::Number(_) | HostType::Enum(_) => None,
            other => Some(other),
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
            HostType::Struct(record) => record.fields.get(position).map_or(HostType::Unknown, |field| field.ty.clone()),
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

    /// The expression and the type of each number in a value of this type at `place`, if it has only numbers.
    pub fn places(&self, place: &TokenStream) -> Option<Tree<(TokenStream, Number)>> {
        let index = syn::Index::from;
        match self.referent() {
            &HostType::Number(number) => {
                Some(Tree::Leaf((self.references().fold(place.clone(), |it, _| quote!(*#it)), number)))
            }
            HostType::Array(item, Some(length @ ..=limits::COMPONENTS)) => (0..*length)
                .map(index)
                .map(|at| item.places(&quote!(#place[#at])))
                .collect::<Option<_>>()
                .map(Tree::list),
            HostType::Tuple(members) => {
                let members = members.iter().zip((0..).map(index));
                members.map(|(ty, at)| ty.places(&quote!(#place.#at))).collect::<Option<_>>().map(Tree::list)
            }
            HostType::Struct(record) => {
                let fields = record.fields.iter().map(|Field { member, ty, .. }| ty.places(&quote!(#place.#member)));
                fields.collect::<Option<_>>().map(Tree::list)
            }
            HostType::Enum(_) => {
                let value = self.references().fold(place.clone(), |it, _| quote!(*#it));
                Some(Tree::Leaf((quote!((#value as i32)), Number::Exact(Type::I32))))
            }
            &HostType::Range { item, inclusive: false } => {
                Some(Tree::list([quote!(#place.start), quote!(#place.end)].map(|end| Tree::Leaf((end, item))).into()))
            }
            _ => None,
        }
    }

    /// Whether each reference around it is mutable.
    pub fn references(&self) -> impl Iterator<Item = bool> {
        let mut ty = self;
        std::iter::from_fn(move || {
            let HostType::Reference { mutable, to } = ty else { return None };
            ty = to;
            Some(*mutable)
        })
    }

    /// The more telling of two descriptions of one type.
    pub fn or(self, other: HostType) -> HostType {
        match (&self, &other) {
            (HostType::Unknown, _) => other,
            (HostType::Number(number), HostType::Number(_) | HostType::Unsupported(_)) if number.is_open() => other,
            (HostType::Number(Number::AnyInteger), HostType::Number(number)) if !number.is_open() => other,
            _ => self,
        }
    }
}
