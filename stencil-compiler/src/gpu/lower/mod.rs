//! Turns the passes of a plan into kernel IR.

mod boundary_region;
mod box_copy;
mod builder;
mod context;
pub(super) mod march;
pub(super) mod order;
mod packs;
mod plain;
mod reduce;
mod scatter;
mod stop;
pub(super) mod stream;
pub(super) mod sweep;
mod tally;

pub(super) use box_copy::box_copy;
pub(super) use builder::Lowered;

use super::kernel::Target;
use super::schedule::{Pass, Shape};
use stencil_ir::sweep::Body;
use stencil_ir::{Frozen, Layout};

/// The kernels of `pass`, each with a word for its kind. A plain pass needs no `layouts`.
pub(super) fn pass(graph: &Frozen, layouts: &[Layout], pass: &Pass, target: Target) -> Vec<(&'static str, Lowered)> {
    let stage = pass.stages.start;
    let kernel = match &pass.shape {
        Shape::Plain(_) => match graph.stages[stage].scatter() {
            Some(scatter) => scatter::kernel(graph, layouts, pass, scatter),
            None => plain::kernel(graph, layouts, pass),
        },
        Shape::BoundaryRegion => boundary_region::kernel(graph, layouts, pass),
        Shape::Sweep => sweep::kernel(&Body::of(graph, stage).expect("the stage is a sweep"), None),
        &Shape::Reduce { batch } => reduce::kernel(graph, layouts, pass, batch),
        Shape::March(plan, pipeline) => march::kernel(graph, layouts, stage, pipeline, plan).with_reciprocals(target),
        Shape::Stream(plan, pipeline) => stream::kernel(graph, layouts, pipeline, *plan).with_reciprocals(target),
    };
    let all = [(pass.kind(graph), kernel)].into_iter().chain(reduce::folds(graph, stage).map(|fold| ("folding", fold)));
    all.map(|(kind, kernel)| (kind, kernel.unless_stopped(graph.stop))).collect()
}
