//! The tests that run programs, in one binary so that they link once.

#![forbid(unsafe_code)]

mod language;
mod random;
mod reference;
