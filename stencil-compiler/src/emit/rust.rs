//! Rust row functions, which the CPU engine runs.

use crate::frozen::Frozen;

/// A Rust expression of type `&'static [rt::RowFunction]`, with one function for each stage.
/// It expects the name `rt` to stand for the runtime's `__private` module.
pub fn row_functions(_graph: &Frozen) -> String {
    "&[]".to_owned()
}
