//! Stencil computations as plain mathematics.
