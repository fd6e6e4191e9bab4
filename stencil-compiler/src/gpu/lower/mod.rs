//! Turns the passes of a plan into kernel IR.

mod boundary_region;
mod box_copy;
mod builder;
mod context;
mod fold;
mod inheritance;
mod line;
pub(super) mod march;
pub(super) mod order;
mod packs;
mod plain;
mod reduce;
mod scalars;
mod scatter;
mod short_sums;
mod stop;
pub(super) mod stream;
pub(super) mod sweep;
mod table;
mod tally;

pub(super) use box_copy::box_copy;
pub(super) use builder::Lowered;

use super::kernel::Target;
use super::schedule::{Pass, Shape, partials};
use stencil_ir::sweep::Body;
use stencil_ir::{Frozen, Layout};

/// The kernel of `pass`, if it has one, with a word for its kind. A plain pass needs no `layouts`.
pub(super) fn pass(graph: &Frozen, layouts: &[Layout], pass: &Pass, target: Target) -> Option<(&'static str, Lowered)> {
    let stage = pass.stages.start;
    let kernel = match &pass.shape {
        Shape::Plain(_) if graph.stages[stage].scatter().is_some() => scatter::kernel(graph, layouts, pass),
        Shape::Plain(_) => plain::kernel(graph, layouts, pass),
        Shape::BoundaryRegion | Shape::Slab => boundary_region::kernel(graph, layouts, pass),
        Shape::Sweep => sweep::kernel(&Body::of(graph, stage).expect("the stage is a sweep"), None),
        &Shape::Reduce { batch } if layouts.is_empty() => reduce::kernel(graph, layouts, pass, batch, target.dialect),
        Shape::Reduce { .. }
            if target.capabilities.has_subnormals
                && let Some(terms) = partials::short_sums(graph, layouts, &graph.stages[stage]) =>
        {
            short_sums::kernel(graph, layouts, pass, terms).with_reciprocals(target)
        }
        &Shape::Reduce { batch } => {
            reduce::kernel(graph, layouts, pass, batch, target.dialect).with_reciprocals(target)
        }
        Shape::Scalars => scalars::kernel(graph, pass),
        Shape::Carried => return None,
        Shape::March(plan, pipeline) => {
            march::kernel(graph, layouts, pass, pipeline, plan, target.dialect).with_reciprocals(target)
        }
        Shape::Stream(plan, pipeline) => {
            stream::kernel(graph, layouts, pass, pipeline, *plan, target.dialect).with_reciprocals(target)
        }
    };
    Some((pass.kind(graph), kernel.unless_stopped(graph.stop)))
}
