//! The programs that a device cannot give the right bits for.

use std::collections::HashSet;
use stencil_compiler::gpu::kernel::Capabilities;
use stencil_ir::{Graph, Node, NodeId, Stage, Subnormals, Type};

/// Why a device with these `capabilities` cannot run `graph`, and what would help.
pub(super) fn reason(graph: &Graph, capabilities: Capabilities) -> Option<&'static str> {
    let (nodes, results) = (&graph.nodes, Vec::from_iter(graph.stages.iter().flat_map(Stage::values)));
    let mut positions = HashSet::<NodeId>::new();
    let (mut has_f32, mut has_f64) = (false, results.iter().any(|result| nodes.ty(result.node) == Type::F64));
    for node in nodes.footprint(results).into_keys() {
        // The host computes what is uniform, and integers can stand for the `f64`s that follow from coordinates.
        let is_position = match &nodes[node] {
            Node::Read(read) => graph.grids[read.grid.0].holds_coordinates,
            other => other.operands().iter().any(|operand| positions.contains(&operand.node)),
        };
        match nodes.ty(node) {
            Type::F64 if is_position => _ = positions.insert(node),
            Type::F64 => has_f64 |= !nodes.is_uniform(node),
            ty => has_f32 |= ty == Type::F32,
        }
    }
    if has_f64 && !capabilities.has_f64 {
        Some("the device has no `f64`; compute in `f32`, or use another device")
    } else if has_f32 && !capabilities.has_f32 {
        Some("the device's `f32` is not that of IEEE 754; use another device")
    } else if has_f32 && !capabilities.has_subnormals && nodes.subnormals() == Subnormals::Keep {
        Some(
            "the device's `f32` has no subnormal numbers; put `#[subnormals(flush)]` on the program, or use another device",
        )
    } else {
        None
    }
}
