//! Turns the passes of a plan into kernel IR.

mod context;
pub(crate) mod frame;
pub(crate) mod march;
mod order;
mod plain;
mod reduce;
mod scatter;
mod stream;
pub(crate) mod sweep;

pub(crate) use context::pack_cells;
pub(crate) use order::Order;
pub(crate) use stream::{Demand, Tile};

use crate::call::Layout;
use crate::emit;
use crate::frozen::Frozen;
use crate::kernel::{Dialect, Module};
use crate::plan::{Pass, Shape};
use crate::sweep::Body;

/// The kernels of `passes`, in order. Plain passes need no `layouts`.
pub fn generate(graph: &Frozen, layouts: &[Layout], passes: &[Pass], dialect: Dialect) -> Module {
    let lower = |pass: &Pass| {
        let stage = pass.stages.start;
        let kernel = match &pass.shape {
            Shape::Plain(_) => match &graph.stages[stage].scatter {
                Some(scatter) => scatter::kernel(graph, layouts, pass, scatter),
                None => plain::kernel(graph, layouts, pass),
            },
            Shape::Frame => frame::kernel(graph, layouts, pass),
            Shape::Sweep => sweep::kernel(&Body::of(graph, stage).expect("the stage is a sweep"), None),
            Shape::Reduce => reduce::kernel(graph, layouts, pass),
            Shape::March(plan, flow) => march::kernel(graph, layouts, stage, flow, plan).with_reciprocals(dialect),
            Shape::Stream(plan, flow) => stream::kernel(graph, layouts, flow, *plan).with_reciprocals(dialect),
        };
        let folds = reduce::folds(graph, stage).map(|fold| ("folding", fold));
        [(pass.kind(graph), kernel)].into_iter().chain(folds)
    };
    emit::c::module(
        passes.iter().flat_map(lower).map(|(kind, kernel)| (kind, kernel.fitted(dialect))).collect(),
        dialect,
    )
}
