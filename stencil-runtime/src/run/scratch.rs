//! Makes the grids that a segment needs for one call, and that its program has no name for.

use super::leaf::HOST;
use crate::device::AnyGrid;
use crate::device::lent::{Lent, whole_call};
use crate::error::Result;
use stencil_ir::{Graph, Scratch, Uniforms, Value};

/// Each is on the device of the grid that it is like, or else of the largest, or else on the host. That decides how
/// ranks divide it.
pub(super) fn make(graph: &Graph, wanted: &[Scratch], lent: &[Lent<'_>], hosts: &[Value]) -> Result<Vec<AnyGrid>> {
    let call = whole_call(graph, lent, hosts, 0..1);
    let uniforms = Uniforms::new(graph, &call);
    let largest = lent.iter().filter_map(Lent::grid).max_by_key(|grid| grid.shape().iter().product::<usize>());
    let made = wanted.iter().map(|Scratch { grid, shape, like }| {
        let shape: Vec<usize> = shape.iter().map(|&length| uniforms.get(length).as_i64().max(0) as usize).collect();
        let device = like.and_then(|like| lent[like.0].grid()).or(largest).map_or(&*HOST, AnyGrid::device);
        Ok(AnyGrid::components(device, (graph.grids[grid.0].ty, 1), &shape)?.remove(0))
    });
    made.collect()
}
