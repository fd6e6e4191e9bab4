//! One source, compiled with reuse and without.

/// Defines the modules `on` and `off`. Each pair of braces holds a program, and then its point functions.
macro_rules! twice {
    ($({ $($items:tt)* })*) => {
        /// The programs as they are written.
        pub mod on {
            use stencil_runtime::{Grid, Result, stencil};
            $(stencil! { $($items)* })*
        }

        /// The same under `#[reuse(off)]`.
        pub mod off {
            use stencil_runtime::{Grid, Result, stencil};
            $(stencil! { #[reuse(off)] $($items)* })*
        }
    };
}

pub(crate) use twice;
