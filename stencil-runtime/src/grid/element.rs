//! The types of cells.

use stencil_ir::Type;

/// A type that a grid's cells can have: `f32`, `f64`, `i32`, `u32`, `i64`, `u16`, `u8`, or a (nested)
/// array of one. A grid of arrays is stored component by component.
pub trait Element: sealed::Sealed {}

mod sealed {
    pub trait Sealed: bytemuck::Pod + Send + Sync {
        /// The type of the numbers that a cell is made of.
        const TYPE: super::Type;
        const COMPONENTS: usize;

        /// The lengths of the nested arrays, the outermost first.
        fn lengths() -> Vec<usize> {
            Vec::new()
        }
    }
}

/// An [`Element`], at run time.
pub(crate) struct CellType {
    pub number: Type,
    /// The lengths of the nested arrays, the outermost first.
    pub lengths: Vec<usize>,
    pub name: &'static str,
}

pub(crate) fn cell_type<T: Element>() -> CellType {
    CellType { number: T::TYPE, lengths: T::lengths(), name: std::any::type_name::<T>() }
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

    fn lengths() -> Vec<usize> {
        [vec![N], T::lengths()].concat()
    }
}
