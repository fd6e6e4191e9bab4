//! Finds the computation that neighbouring cells share, and fixes the rounding.

use crate::frozen::Frozen;
use crate::graph::Graph;

/// The graph with its sums ordered and shared.
pub fn freeze(written: &Graph) -> Frozen {
    Frozen::seal(written.clone())
}
