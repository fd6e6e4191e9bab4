//! Type inference. Each number has a set of types that it may still be, which its uses narrow.

use crate::host::{HostType, Number, Scalar};
use crate::limits;
use crate::method::Receiver;
use ena::unify::{InPlaceUnificationTable, UnifyKey, UnifyValue};
use std::rc::Rc;
use stencil_ir::Type;
use syn::Ident;

/// In the order in which they are taken when no use decides.
const TYPES: [Type; 8] = [Type::I32, Type::I64, Type::U32, Type::U16, Type::U8, Type::F64, Type::F32, Type::Bool];

/// The types that a number may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class {
    members: u16,
    /// Whether an integer that nothing decides is an `i64`, like an index, and not Rust's `i32`.
    pub is_wide: bool,
    origin: Origin,
    /// Whether an operation may have passed the range of the type on purpose.
    wraps: bool,
    /// Whether it is the type of a host variable that only a literal has given a value.
    pub is_hosts: bool,
}

/// Rust's type of an integer that a body holds as an `i64`. Where two mix, the result has the later variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// Nothing says yet, or it is no such integer.
    Open,
    /// Any integer type.
    Unknown,
    /// `usize`.
    Size,
    /// `i64` or `isize`.
    Signed,
}

impl From<Receiver> for Class {
    fn from(receiver: Receiver) -> Class {
        match receiver {
            Receiver::Number => Class::NUMBER,
            Receiver::Signed => Class::SIGNED,
            Receiver::Float => Class::FLOAT,
            Receiver::Integer => Class::INTEGER,
            Receiver::SignedInteger => Class::SIGNED_INTEGER,
            Receiver::Unsigned => Class::UNSIGNED,
            Receiver::NarrowInteger => Class::NARROW_INTEGER,
        }
    }
}

impl Class {
    pub const BOOL: Class = Class::of(Type::Bool);
    pub const INDEX: Class = Class::of(Type::I64);
    pub const UNSIGNED: Class = Class::of(Type::U8).or(Class::of(Type::U16)).or(Class::of(Type::U32));
    pub const SIGNED_INTEGER: Class = Class::of(Type::I32).or(Class::INDEX);
    pub const NARROW_INTEGER: Class = Class::of(Type::I32).or(Class::UNSIGNED);
    pub const INTEGER: Class = Class::SIGNED_INTEGER.or(Class::UNSIGNED);
    pub const WIDE_INTEGER: Class = Class { is_wide: true, ..Class::INTEGER };
    const GENERIC: Class = Class::with(((1 << limits::GENERICS) - 1) << TYPES.len());
    pub const FLOAT: Class = Class::of(Type::F32).or(Class::of(Type::F64)).or(Class::GENERIC);
    pub const SIGNED: Class = Class::SIGNED_INTEGER.or(Class::FLOAT);
    pub const NUMBER: Class = Class::INTEGER.or(Class::FLOAT);
    pub const BITS: Class = Class::INTEGER.or(Class::BOOL);
    pub const ANY: Class = Class::NUMBER.or(Class::BOOL);

    pub const fn of(ty: Type) -> Class {
        Class::with(1 << ty as u16)
    }

    const fn with(members: u16) -> Class {
        Class { members, is_wide: false, origin: Origin::Open, wraps: false, is_hosts: false }
    }

    const fn or(self, other: Class) -> Class {
        Class::with(self.members | other.members)
    }

    fn is_within(self, other: Class) -> bool {
        self.members & !other.members == 0
    }

    fn scalars(self) -> impl Iterator<Item = Scalar> {
        let all = TYPES.into_iter().map(Scalar::Exact).chain((0..limits::GENERICS).map(Scalar::Generic));
        all.filter(move |&scalar| Class::from(Number::from(scalar)).is_within(self))
    }

    fn only(self) -> Option<Scalar> {
        self.scalars().next().filter(|_| self.members.is_power_of_two())
    }

    /// The type that is taken when no use decides.
    pub fn fallback(self) -> Option<Scalar> {
        if self.is_wide && Class::INDEX.is_within(self) {
            return Some(Scalar::Exact(Type::I64));
        }
        let is_of_one_kind = [Class::INTEGER, Class::FLOAT, Class::BOOL].into_iter().any(|kind| self.is_within(kind));
        self.scalars().next().filter(|_| is_of_one_kind)
    }

    fn in_words(self) -> &'static str {
        let kinds = [
            (Class::UNSIGNED, "an unsigned integer"),
            (Class::SIGNED_INTEGER, "a signed integer"),
            (Class::NARROW_INTEGER, "an integer of at most 32 bits"),
            (Class::INTEGER, "an integer"),
            (Class::FLOAT, "a float"),
            (Class::BITS, "an integer or a `bool`"),
            (Class::SIGNED, "a signed number"),
        ];
        kinds.into_iter().find(|(kind, _)| self.is_within(*kind)).map_or("a number", |(_, words)| words)
    }
}

impl From<Number> for Class {
    fn from(number: Number) -> Class {
        match number {
            Number::Exact(Type::I64) | Number::SignedSize => Class { origin: Origin::Signed, ..Class::INDEX },
            Number::Exact(ty) => Class::of(ty),
            Number::Generic(position) => Class::with(1 << (TYPES.len() + position)),
            Number::Axis => Class::INDEX,
            Number::Size => Class { origin: Origin::Size, ..Class::INDEX },
            Number::WrappedSize => Class { origin: Origin::Size, wraps: true, ..Class::INDEX },
            Number::AnyInteger => Class { origin: Origin::Unknown, ..Class::INDEX },
            Number::Integer => Class { is_hosts: true, ..Class::WIDE_INTEGER },
            Number::Counter => Class::WIDE_INTEGER,
            Number::Float => Class::FLOAT,
            Number::Any => Class { is_hosts: true, is_wide: false, ..Class::ANY },
        }
    }
}

impl UnifyValue for Class {
    type Error = Mismatch;

    fn unify_values(a: &Class, b: &Class) -> Result<Class, Mismatch> {
        let both = Class {
            members: a.members & b.members,
            is_wide: a.is_wide || b.is_wide,
            origin: a.origin.max(b.origin),
            wraps: a.wraps || b.wraps,
            is_hosts: a.is_hosts || b.is_hosts,
        };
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

    /// The type of the item or the member at `position`.
    pub fn component(&self, position: usize) -> &Ty {
        match self {
            Ty::Number(_) => self,
            Ty::Array(item, _) => item,
            Ty::Tuple(members) => &members[position],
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

    /// Likewise for a type in the signature of a point function, whose generic parameters are `given`.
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
            (Ty::Number(_), Ty::Array(..)) => b.clone(),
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
