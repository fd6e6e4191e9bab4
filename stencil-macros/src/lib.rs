//! The `stencil!` macro. Use it through `stencil-runtime`.
