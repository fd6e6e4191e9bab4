//! Makes the grids that a segment needs for one call, and that its program has no name for.

use super::leaf::HOST;
use crate::device::AnyGrid;
use crate::device::lent::Lent;
use crate::error::Result;
use stencil_ir::{Call, Graph, GridInfo, Layout, Scratch, Uniforms, Value};

/// Each is on the device of the grid that it is like, or else of the largest, or else on the host. That decides how
/// ranks divide it.
pub(super) fn make(graph: &Graph, wanted: &[Scratch], lent: &[Lent<'_>], hosts: &[Value]) -> Result<Vec<AnyGrid>> {
    let whole = |(info, lent): (&GridInfo, &Lent<'_>)| {
        Layout::new(info.ty, lent.grid().map_or(&vec![1; info.rank()], |grid| grid.shape()))
    };
    let layouts = graph.grids.iter().zip(lent).map(|grid| whole(grid).expect("it exists")).collect();
    let call = Call { layouts, hosts: hosts.to_vec(), steps: 0..1 };
    let uniforms = Uniforms::new(graph, &call);
    let largest = lent.iter().filter_map(Lent::grid).max_by_key(|grid| grid.shape().iter().product::<usize>());
    let made = wanted.iter().map(|Scratch { grid, shape, like }| {
        let shape: Vec<usize> = shape.iter().map(|&length| uniforms.get(length).as_i64().max(0) as usize).collect();
        let device = like.and_then(|like| lent[like.0].grid()).or(largest).map_or(&*HOST, AnyGrid::device);
        Ok(AnyGrid::components(device, (graph.grids[grid.0].ty, 1), &shape)?.remove(0))
    });
    made.collect()
}
