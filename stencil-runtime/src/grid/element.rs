//! The types of cells.

use stencil_compiler::number::Type;

/// A type that a grid's cells can have: `f32`, `f64`, `i32`, `u32`, `i64`, `u16`, `u8`, or a (nested)
/// array of one. A grid of arrays is stored component by component.
pub trait Element: sealed::Sealed {}

mod sealed {
    pub trait Sealed: bytemuck::Pod + Send + Sync {
        /// The numbers that a cell is made of.
        type Component: bytemuck::Pod;
        const TYPE: super::Type;
        const COMPONENTS: usize = size_of::<Self>() / size_of::<Self::Component>();
    }
}

macro_rules! elements {
    ($($number:ty: $ty:ident),*) => {$(
        impl Element for $number {}

        impl sealed::Sealed for $number {
            type Component = $number;
            const TYPE: Type = Type::$ty;
        }
    )*};
}
elements!(f32: F32, f64: F64, i32: I32, u32: U32, i64: I64, u16: U16, u8: U8);

impl<T: Element, const N: usize> Element for [T; N] {}

impl<T: Element, const N: usize> sealed::Sealed for [T; N] {
    type Component = T::Component;
    const TYPE: Type = T::TYPE;
}
