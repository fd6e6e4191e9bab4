//! Replaces each interpolation by the cells that it reads, since no engine has such an operation.
//!
//! ```text
//! u[points[s]]   ->   (1.0 - past) * u[below] + past * u[below + 1]
//!                     where below = floor(x[s]), and past = x[s] - below
//! ```
//!
//! Each of those gathers names the interpolation that it came from, so bounds inference still sees the points. This
//! comes before reuse, which decides how the sum is rounded.

use crate::builder::weighted_corners;
use stencil_ir::Graph;

pub(crate) fn expand(mut graph: Graph) -> Graph {
    for stage in &mut graph.stages {
        stage.substitute(&mut graph.nodes, |nodes, leaf| weighted_corners(nodes, &graph.grids, leaf));
    }
    graph
}
