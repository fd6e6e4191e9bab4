//! Cells of every type: how they are drawn, and how they are compared.

use std::array;

use stencil_runtime::Element;

/// The components of a grid's cells, in order. Two are equal when their bits are, with all NaNs alike.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Numbers {
    is_float: bool,
    /// Those of the equal `f64` or `i64`.
    bits: Vec<u64>,
}

impl Numbers {
    /// Tells each number from every other.
    pub fn bits(&self) -> &[u64] {
        &self.bits
    }

    /// The numbers, to the nearest `f64`.
    pub fn values(&self) -> impl Iterator<Item = f64> {
        self.bits.iter().map(|&bits| if self.is_float { f64::from_bits(bits) } else { bits as i64 as f64 })
    }
}

pub(super) fn numbers<T: Cell>(cells: impl IntoIterator<Item = T>) -> Numbers {
    let mut bits = Vec::new();
    cells.into_iter().for_each(|cell| cell.push_bits(&mut bits));
    Numbers { is_float: T::IS_FLOAT, bits }
}

pub(super) trait Cell: Element {
    const IS_FLOAT: bool;
    const NUMBERS: usize = 1;

    /// From the next numbers, wrapped into the range of an integer type.
    fn take(next: &mut dyn FnMut() -> f64) -> Self;

    fn push_bits(self, bits: &mut Vec<u64>);
}

macro_rules! floats {
    ($($float:ty),*) => {$(
        impl Cell for $float {
            const IS_FLOAT: bool = true;

            fn take(next: &mut dyn FnMut() -> f64) -> Self {
                next() as $float
            }

            fn push_bits(self, bits: &mut Vec<u64>) {
                bits.push(crate::float_bits(self));
            }
        }
    )*};
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Cell for $integer {
            const IS_FLOAT: bool = false;

            fn take(next: &mut dyn FnMut() -> f64) -> Self {
                next() as i64 as $integer
            }

            fn push_bits(self, bits: &mut Vec<u64>) {
                bits.push(self as u64);
            }
        }
    )*};
}

floats!(f32, f64);
integers!(i32, u32, i64, u16, u8);

impl<T: Cell, const LENGTH: usize> Cell for [T; LENGTH] {
    const IS_FLOAT: bool = T::IS_FLOAT;
    const NUMBERS: usize = LENGTH * T::NUMBERS;

    fn take(next: &mut dyn FnMut() -> f64) -> Self {
        array::from_fn(|_| T::take(next))
    }

    fn push_bits(self, bits: &mut Vec<u64>) {
        self.into_iter().for_each(|component| component.push_bits(bits));
    }
}
