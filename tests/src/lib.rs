//! Tests of `stencil!`.
