//! Examples and benchmarks of `stencil!`.
