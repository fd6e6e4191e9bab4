//! Turns the passes of a plan into kernel IR.

mod context;
mod march;
mod plain;
mod reduce;
mod stream;

pub(crate) use stream::{Demand, Tile};

use crate::call::Layout;
use crate::emit;
use crate::frozen::Frozen;
use crate::kernel::{Dialect, Module};
use crate::plan::{Pass, Shape};

/// The kernels of `passes`, in order. Plain passes need no `layouts`.
pub fn generate(graph: &Frozen, layouts: &[Layout], passes: &[Pass], dialect: Dialect) -> Module {
    let lower = |pass: &Pass| match &pass.shape {
        Shape::Plain(_) => vec![plain::kernel(graph, pass.stages.start)],
        Shape::Reduce => reduce::kernels(graph, pass.stages.start),
        Shape::March(plan, flow) => vec![march::kernel(graph, layouts, pass.stages.start, flow, *plan)],
        Shape::Stream(plan, flow) => vec![stream::kernel(graph, layouts, flow, *plan)],
    };
    emit::c::module(passes.iter().flat_map(lower).map(|kernel| kernel.fitted(dialect)).collect(), dialect)
}
