//! Type inference. Each number has a set of types that it may still be, which its uses narrow.

use crate::host::{HostType, Number};
use ena::unify::{InPlaceUnificationTable, UnifyKey, UnifyValue};
use std::fmt;
use std::rc::Rc;
use stencil_compiler::number::Type;

const TYPES: [Type; 5] = [Type::Bool, Type::I32, Type::I64, Type::F32, Type::F64];

/// The types that a number may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class {
    members: u16,
    /// Whether an integer that nothing decides is an `i64`, like an index, and not Rust's `i32`.
    is_wide: bool,
}

impl Class {
    pub const BOOL: Class = Class::of(Type::Bool);
    pub const INDEX: Class = Class::of(Type::I64);
    pub const INTEGER: Class = Class::of(Type::I32).or(Class::INDEX);
    pub const WIDE_INTEGER: Class = Class { is_wide: true, ..Class::INTEGER };
    pub const FLOAT: Class = Class::of(Type::F32).or(Class::of(Type::F64));
    pub const NUMBER: Class = Class::INTEGER.or(Class::FLOAT);
    pub const BITS: Class = Class::INTEGER.or(Class::BOOL);
    pub const ANY: Class = Class::NUMBER.or(Class::BOOL);

    pub const fn of(ty: Type) -> Class {
        Class { members: 1 << ty as u16, is_wide: false }
    }

    const fn or(self, other: Class) -> Class {
        Class { members: self.members | other.members, is_wide: false }
    }

    fn is_within(self, other: Class) -> bool {
        self.members & !other.members == 0
    }

    fn only(self) -> Option<Type> {
        TYPES.into_iter().find(|&ty| Class::of(ty).members == self.members)
    }

    /// The type that is taken when no use decides.
    fn fallback(self) -> Option<Type> {
        let integer = if self.is_wide { Type::I64 } else { Type::I32 };
        self.only()
            .or(self.is_within(Class::INTEGER).then_some(integer))
            .or(self.is_within(Class::FLOAT).then_some(Type::F64))
    }
}

impl From<Number> for Class {
    fn from(number: Number) -> Class {
        match number {
            Number::Exact(ty) => Class::of(ty),
            Number::Size => Class::INDEX,
            Number::Integer => Class::WIDE_INTEGER,
            Number::Float => Class::FLOAT,
        }
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.only() {
            Some(ty) => write!(f, "`{ty}`"),
            None if self.is_within(Class::INTEGER) => f.write_str("an integer"),
            None if self.is_within(Class::FLOAT) => f.write_str("a float"),
            None if self.is_within(Class::BITS) => f.write_str("an integer or a `bool`"),
            None => f.write_str("a number"),
        }
    }
}

impl UnifyValue for Class {
    type Error = Mismatch;

    fn unify_values(a: &Class, b: &Class) -> Result<Class, Mismatch> {
        let both = Class { members: a.members & b.members, is_wide: a.is_wide || b.is_wide };
        if both.members == 0 { Err(Mismatch) } else { Ok(both) }
    }
}

#[derive(Debug)]
pub struct Mismatch;

/// The type of one number, as far as it is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
}

impl Ty {
    pub fn unit() -> Ty {
        Ty::Tuple(Rc::new([]))
    }

    /// How many numbers and lists a value of this type is made of.
    pub fn size(&self) -> usize {
        match self {
            Ty::Number(_) => 1,
            Ty::Array(element, length) => element.size().saturating_mul(*length.max(&1)).saturating_add(1),
            Ty::Tuple(members) => members.iter().map(Ty::size).fold(1, usize::saturating_add),
        }
    }

    /// The type of the numbers in a nested array.
    pub fn innermost(&self) -> &Ty {
        match self {
            Ty::Array(element, _) => element.innermost(),
            _ => self,
        }
    }
}

#[derive(Default)]
pub struct Inference(InPlaceUnificationTable<Var>);

impl Inference {
    pub fn fresh(&mut self, class: Class) -> Var {
        self.0.new_key(class)
    }

    pub fn number(&mut self, class: Class) -> Ty {
        Ty::Number(self.fresh(class))
    }

    /// How a body sees a host type, if it is one of numbers.
    pub fn import(&mut self, ty: &HostType) -> Option<Ty> {
        match ty.referent() {
            HostType::Number(number) => Some(self.number((*number).into())),
            HostType::Array(element, length) => Some(Ty::Array(Rc::new(self.import(element)?), (*length)?)),
            HostType::Tuple(members) => members.iter().map(|ty| self.import(ty)).collect::<Option<_>>().map(Ty::Tuple),
            _ => None,
        }
    }

    pub fn unify(&mut self, a: &Ty, b: &Ty) -> Result<(), Mismatch> {
        match (a, b) {
            (Ty::Number(a), Ty::Number(b)) => self.0.unify_var_var(*a, *b),
            (Ty::Array(a, n), Ty::Array(b, m)) if n == m => self.unify(a, b),
            (Ty::Tuple(a), Ty::Tuple(b)) if a.len() == b.len() => {
                a.iter().zip(b.iter()).try_for_each(|(a, b)| self.unify(a, b))
            }
            _ => Err(Mismatch),
        }
    }

    pub fn describe(&mut self, ty: &Ty) -> String {
        match ty {
            Ty::Number(var) => self.0.probe_value(*var).to_string(),
            _ => format!("`{}`", self.spell(ty)),
        }
    }

    fn spell(&mut self, ty: &Ty) -> String {
        match ty {
            Ty::Number(var) => self.0.probe_value(*var).only().map_or("_".to_owned(), |ty| ty.to_string()),
            Ty::Array(element, length) => format!("[{}; {length}]", self.spell(element)),
            Ty::Tuple(members) => {
                format!("({})", members.iter().map(|ty| self.spell(ty)).collect::<Vec<_>>().join(", "))
            }
        }
    }

    pub fn is_decided(&mut self, var: Var) -> bool {
        self.0.probe_value(var).fallback().is_some()
    }

    pub fn solve(mut self) -> Solution {
        let types = (0..self.0.len() as u32).map(|index| self.0.probe_value(Var(index)).fallback());
        // What is undecided by now is the type of no number, such as that of the items of `[]`.
        Solution(types.map(|ty| ty.unwrap_or(Type::F64)).collect())
    }
}

/// The type of every number in a body.
pub struct Solution(Vec<Type>);

impl Solution {
    pub fn of(&self, var: Var) -> Type {
        self.0[var.0 as usize]
    }
}
