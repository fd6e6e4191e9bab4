//! Type inference. Each number has a set of types that it may still be, which its uses narrow.

use super::classes::{Class, Mismatch, Origin};
use crate::host::{Enum, HostType, Number, PointSignature, Scalar, Struct};
use ena::unify::{InPlaceUnificationTable, UnifyKey};
use std::rc::Rc;
use stencil_ir::Type;
use syn::Ident;

/// The type of one number, as far as it is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Var(u32);

impl UnifyKey for Var {
    type Value = Class;

    fn index(&self) -> u32 {
        self.0
    }

    fn from_index(index: u32) -> Var {
        Var(index)
    }

    fn tag() -> &'static str {
        "Var"
    }
}

#[derive(Clone, Debug)]
pub enum Ty {
    Number(Var),
    Array(Rc<Ty>, usize),
    Tuple(Rc<[Ty]>),
    Struct(Rc<Record>),
    /// It is held as its discriminant, an `i32`.
    Enum(Rc<Enum>, Var),
    /// That of a branch or a statement which always returns.
    Never,
}

/// A struct of numbers.
#[derive(Debug)]
pub struct Record {
    pub declared: Rc<Struct>,
    pub members: Vec<Ty>,
}

impl Ty {
    /// That of a struct or an enum.
    pub fn serial(&self) -> Option<usize> {
        match self {
            Ty::Struct(record) => Some(record.declared.serial),
            Ty::Enum(declared, _) => Some(declared.serial),
            _ => None,
        }
    }

    /// The type of the two parts of a complex number, or of those in an array.
    pub fn complex_part(&self) -> Option<&Ty> {
        if let Ty::Struct(record) = self.innermost() {
            record.members.first().filter(|_| record.declared.is_complex)
        } else {
            None
        }
    }

    /// The types of its numbers; of an array's, those of one item.
    pub fn leaves(&self) -> Vec<&Ty> {
        match self.innermost() {
            Ty::Struct(record) => record.members.iter().flat_map(Ty::leaves).collect(),
            other => vec![other],
        }
    }

    pub fn unit() -> Ty {
        Ty::Tuple(Rc::new([]))
    }

    /// How many numbers and lists a value of this type is made of.
    pub fn size(&self) -> usize {
        match self {
            Ty::Number(_) | Ty::Enum(..) | Ty::Never => 1,
            Ty::Array(element, length) => element.size().saturating_mul(*length.max(&1)).saturating_add(1),
            Ty::Struct(record) => record.members.iter().map(Ty::size).fold(1, usize::saturating_add),
            Ty::Tuple(members) => members.iter().map(Ty::size).fold(1, usize::saturating_add),
        }
    }

    /// How many numbers it has.
    pub fn numbers(&self) -> usize {
        match self {
            Ty::Number(_) | Ty::Enum(..) | Ty::Never => 1,
            Ty::Array(item, length) => item.numbers() * length,
            Ty::Struct(record) => record.members.iter().map(Ty::numbers).sum(),
            Ty::Tuple(members) => members.iter().map(Ty::numbers).sum(),
        }
    }

    /// The type of the item or the member at `position`.
    pub fn component(&self, position: usize) -> &Ty {
        match self {
            Ty::Number(_) | Ty::Enum(..) | Ty::Never => self,
            Ty::Array(item, _) => item,
            Ty::Tuple(members) => &members[position],
            Ty::Struct(record) => &record.members[position],
        }
    }

    /// The type of a number, or of those in a nested array.
    pub fn number(&self) -> Option<Var> {
        if let Ty::Number(var) = self.innermost() { Some(*var) } else { None }
    }

    /// The type of the numbers in a nested array.
    pub fn innermost(&self) -> &Ty {
        match self {
            Ty::Array(element, _) => element.innermost(),
            _ => self,
        }
    }
}

pub struct Inference {
    table: InPlaceUnificationTable<Var>,
    /// The names of the parameters `T: Real`.
    generics: Vec<Ident>,
}

impl Inference {
    pub fn new(generics: &[Ident]) -> Inference {
        Inference { table: InPlaceUnificationTable::new(), generics: generics.to_vec() }
    }

    pub fn fresh(&mut self, class: Class) -> Var {
        self.table.new_key(class)
    }

    pub fn number(&mut self, class: Class) -> Ty {
        Ty::Number(self.fresh(class))
    }

    /// How a body sees a host type, if it is one of numbers.
    pub fn import(&mut self, ty: &HostType) -> Option<Ty> {
        self.instantiate(ty, &[])
    }

    /// Likewise for a struct whose generic parameters may be left to its uses.
    pub fn import_open(&mut self, ty: &HostType) -> Option<Ty> {
        match ty {
            HostType::Struct(record) if !record.parameters.is_empty() => {
                let reals = self.reals(record.reals.len());
                self.instantiate(ty, &reals)
            }
            _ => self.import(ty),
        }
    }

    /// The types of so many parameters `T: Real`.
    pub fn reals(&mut self, count: usize) -> Vec<Var> {
        (0..count).map(|_| self.fresh(Class::FLOAT)).collect()
    }

    /// Whether a point function could be given such arguments. Asking decides nothing.
    pub fn would_take(&mut self, function: &PointSignature, arguments: &[&Ty]) -> bool {
        let snapshot = self.table.snapshot();
        let reals = self.reals(function.generics);
        let fits = function.parameters.len() == arguments.len()
            && function.parameters.iter().zip(arguments).all(|(parameter, argument)| {
                self.instantiate(parameter, &reals).is_some_and(|expected| self.unify(argument, &expected).is_ok())
            });
        self.table.rollback_to(snapshot);
        fits
    }

    /// How it sees a type in the signature of a point function, whose generic parameters are `given`.
    pub fn instantiate(&mut self, ty: &HostType, given: &[Var]) -> Option<Ty> {
        match ty.referent() {
            HostType::Number(Number::Generic(position)) if *position < given.len() => {
                Some(Ty::Number(given[*position]))
            }
            HostType::Number(number) => Some(self.number((*number).into())),
            HostType::Array(element, length) => Some(Ty::Array(Rc::new(self.instantiate(element, given)?), (*length)?)),
            HostType::Tuple(members) => {
                members.iter().map(|ty| self.instantiate(ty, given)).collect::<Option<_>>().map(Ty::Tuple)
            }
            HostType::Struct(declared) => {
                let members = declared.fields.iter().map(|field| self.instantiate(&field.ty, given));
                Some(Ty::Struct(Rc::new(Record {
                    declared: declared.clone(),
                    members: members.collect::<Option<_>>()?,
                })))
            }
            HostType::Enum(declared) => Some(Ty::Enum(declared.clone(), self.fresh(Class::of(Type::I32)))),
            _ => None,
        }
    }

    pub fn unify(&mut self, a: &Ty, b: &Ty) -> Result<(), Mismatch> {
        match (a, b) {
            (Ty::Number(a), Ty::Number(b)) if self.mix(*a, *b) => Ok(()),
            (Ty::Number(a), Ty::Number(b)) => self.table.unify_var_var(*a, *b),
            (Ty::Array(a, n), Ty::Array(b, m)) if n == m => self.unify(a, b),
            (Ty::Tuple(a), Ty::Tuple(b)) if a.len() == b.len() => {
                a.iter().zip(b.iter()).try_for_each(|(a, b)| self.unify(a, b))
            }
            // Two imports of one definition differ in their serial numbers.
            (Ty::Struct(a), Ty::Struct(b)) if a.declared.is_named_like(&b.declared) => {
                a.members.iter().zip(&b.members).try_for_each(|(a, b)| self.unify(a, b))
            }
            (Ty::Enum(a, _), Ty::Enum(b, _)) if (&a.name, &a.variants) == (&b.name, &b.variants) => Ok(()),
            (Ty::Never, _) | (_, Ty::Never) => Ok(()),
            _ => Err(Mismatch),
        }
    }

    /// Whether two numbers are `i64`s to a body and of different types to Rust. Each keeps its own.
    fn mix(&mut self, a: Var, b: Var) -> bool {
        let [a, b] = [a, b].map(|var| self.origin(var));
        a != b && a.min(b) != Origin::Open
    }

    /// The type of a result of two operands that have been unified.
    pub fn common(&mut self, a: &Ty, b: &Ty) -> Ty {
        let origins = a.number().zip(b.number()).map(|(a, b)| (self.origin(a), self.origin(b)));
        match (a, b) {
            (Ty::Number(_), Ty::Array(..) | Ty::Struct(_)) | (Ty::Never, _) => b.clone(),
            (Ty::Array(..), Ty::Number(_)) => a.clone(),
            _ => if origins.is_some_and(|(a, b)| a < b) { b } else { a }.clone(),
        }
    }

    /// What is known of a number so far.
    pub fn class(&mut self, var: Var) -> Class {
        self.table.probe_value(var)
    }

    pub fn origin(&mut self, var: Var) -> Origin {
        self.class(var).origin
    }

    pub fn wrap(&mut self, var: Var) {
        self.table.unify_var_value(var, Class { wraps: true, ..Class::ANY }).expect("every number is of this class");
    }

    /// Makes a number an `i64` if it is an integer that nothing decides.
    pub fn widen(&mut self, var: Var) {
        self.table.unify_var_value(var, Class { is_wide: true, ..Class::ANY }).expect("every number is of this class");
    }

    pub fn describe(&mut self, ty: &Ty) -> String {
        match ty {
            Ty::Number(var) if self.name(*var).is_none() => self.class(*var).in_words().to_owned(),
            _ => format!("`{}`", self.spell(ty)),
        }
    }

    /// How Rust spells the type of a number, once only one is left.
    pub fn name(&mut self, var: Var) -> Option<String> {
        match self.class(var).only()? {
            Scalar::Exact(ty) => Some(ty.to_string()),
            Scalar::Generic(position) => self.generics.get(position).map(Ident::to_string),
        }
    }

    pub fn is_within(&mut self, var: Var, class: Class) -> bool {
        self.class(var).is_within(class)
    }

    pub fn spell(&mut self, ty: &Ty) -> String {
        match ty {
            Ty::Number(var) => self.name(*var).unwrap_or_else(|| "_".to_owned()),
            Ty::Struct(record) if record.declared.reals.is_empty() => record.declared.name.clone(),
            Ty::Struct(record) => {
                let first = ty
                    .leaves()
                    .into_iter()
                    .find(|leaf| leaf.number().is_some_and(|it| self.is_within(it, Class::FLOAT)));
                format!("{}<{}>", record.declared.name, first.map_or("_".to_owned(), |leaf| self.spell(leaf)))
            }
            Ty::Enum(declared, _) => declared.name.clone(),
            Ty::Never => "!".to_owned(),
            Ty::Array(element, length) => format!("[{}; {length}]", self.spell(element)),
            Ty::Tuple(members) => {
                format!("({})", members.iter().map(|ty| self.spell(ty)).collect::<Vec<_>>().join(", "))
            }
        }
    }

    pub fn solve(&mut self) -> Solution {
        Solution((0..self.table.len() as u32).map(|index| self.table.probe_value(Var(index))).collect())
    }
}

/// The type of every number in a body.
pub struct Solution(Vec<Class>);

impl Solution {
    pub fn of(&self, var: Var) -> Scalar {
        // What is undecided by now is the type of no number, such as that of the items of `[]`.
        self.0[var.0 as usize].fallback().unwrap_or(Scalar::Exact(Type::F64))
    }

    pub fn is_size(&self, var: Var) -> bool {
        self.0[var.0 as usize].origin == Origin::Size
    }

    /// Whether the bits of this `i64` stand for a `usize`, which may be past `i64::MAX`.
    pub fn is_unsigned(&self, var: Var) -> bool {
        self.is_size(var) && self.0[var.0 as usize].wraps
    }
}
