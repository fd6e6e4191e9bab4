//! The types of cells.

use num_complex::Complex;
use stencil_ir::Type;

/// A type that a grid's cells can have: `f32`, `f64`, `i32`, `u32`, `i64`, `u16`, `u8`, a [`Complex`] float, a struct
/// with `#[cell]` in a `stencil!` block, or a (nested) array of one. A grid is stored component by component.
pub trait Element: sealed::Sealed {}

pub(crate) mod sealed {
    /// Only this crate and the macro implement it.
    pub trait Sealed: bytemuck::Pod + Send + Sync {
        /// The type of the numbers that a cell is made of.
        const TYPE: super::Type;
        /// How many of those.
        const COMPONENTS: usize;
        /// Whether a file holds it as an array of them.
        const IS_STRUCT: bool = false;
        /// Whether they are the parts of complex numbers, which are then the innermost arrays.
        const IS_COMPLEX: bool = false;

        /// The lengths of the nested arrays, the outermost first.
        fn lengths() -> Vec<usize> {
            Vec::from_iter(Self::IS_STRUCT.then_some(Self::COMPONENTS))
        }
    }
}

/// An [`Element`], at run time.
pub(crate) struct CellType {
    pub number: Type,
    /// The lengths of the nested arrays, the outermost first.
    pub lengths: Vec<usize>,
    pub is_complex: bool,
    pub name: &'static str,
}

pub(crate) fn cell_type<T: Element>() -> CellType {
    CellType { number: T::TYPE, lengths: T::lengths(), is_complex: T::IS_COMPLEX, name: std::any::type_name::<T>() }
}

macro_rules! elements {
    ($($number:ty: $ty:ident),*) => {$(
        impl Element for $number {}

        impl sealed::Sealed for $number {
            const TYPE: Type = Type::$ty;
            const COMPONENTS: usize = 1;
        }
    )*};
}
elements!(f32: F32, f64: F64, i32: I32, u32: U32, i64: I64, u16: U16, u8: U8);

impl<T: Element, const N: usize> Element for [T; N] {}

impl<T: Element, const N: usize> sealed::Sealed for [T; N] {
    const TYPE: Type = T::TYPE;
    const COMPONENTS: usize = N * T::COMPONENTS;
    const IS_COMPLEX: bool = T::IS_COMPLEX;

    fn lengths() -> Vec<usize> {
        [vec![N], T::lengths()].concat()
    }
}

impl<T: super::real::Real> Element for Complex<T> {}

impl<T: super::real::Real> sealed::Sealed for Complex<T> {
    const TYPE: Type = T::TYPE;
    const COMPONENTS: usize = 2;
    const IS_STRUCT: bool = true;
    const IS_COMPLEX: bool = true;
}

/// A field of a struct at this `offset`: that, with the type of its numbers and its size.
pub const fn field<T: Element>(offset: usize) -> (usize, Type, usize) {
    (offset, T::TYPE, size_of::<T>())
}

/// How many numbers a struct has. It does not compile unless those are of one type, in order, with nothing between them.
pub const fn packed<T>(mut fields: &[(usize, Type, usize)]) -> usize {
    let (number, mut end) = (fields[0].1, 0);
    while let [(offset, ty, size), rest @ ..] = fields {
        assert!(*offset == end && *ty as u8 == number as u8, "a `#[cell]` is laid out as an array of its numbers");
        (end, fields) = (end + *size, rest);
    }
    assert!(end == size_of::<T>(), "a `#[cell]` has no padding");
    end / number.size()
}
