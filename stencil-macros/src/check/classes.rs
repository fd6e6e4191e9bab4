//! The sets of types that a number may be.

use crate::host::{Number, Scalar};
use crate::limits;
use crate::method::Receiver;
use ena::unify::UnifyValue;
use stencil_ir::{Reducer, Type};

/// In the order in which they are taken when no use decides.
const TYPES: [Type; 8] = [Type::I32, Type::I64, Type::U32, Type::U16, Type::U8, Type::F64, Type::F32, Type::Bool];

/// The types that a number may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class {
    pub(super) members: u16,
    /// Whether an integer that nothing decides is an `i64`, like an index, and not Rust's `i32`.
    pub is_wide: bool,
    pub(super) origin: Origin,
    /// Whether an operation may have passed the range of the type on purpose.
    pub(super) wraps: bool,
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

    pub(super) fn is_within(self, other: Class) -> bool {
        self.members & !other.members == 0
    }

    fn scalars(self) -> impl Iterator<Item = Scalar> {
        let all = TYPES.into_iter().map(Scalar::Exact).chain((0..limits::GENERICS).map(Scalar::Generic));
        all.filter(move |&scalar| Class::from(Number::from(scalar)).is_within(self))
    }

    pub(super) fn only(self) -> Option<Scalar> {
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

    /// The least and the greatest value that such an integer or `bool` may have.
    pub fn ends(self) -> [i64; 2] {
        let types = || TYPES.into_iter().filter(move |&ty| !ty.is_float() && Class::of(ty).is_within(self));
        let end = |ty, reducer: Reducer| match ty {
            Type::Bool => i64::from(reducer == Reducer::Min),
            _ => reducer.identity(ty).as_i64(),
        };
        let least = types().map(|ty| end(ty, Reducer::Max)).min().unwrap_or(0);
        [least, types().map(|ty| end(ty, Reducer::Min)).max().unwrap_or(0)]
    }

    pub(super) fn in_words(self) -> &'static str {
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
