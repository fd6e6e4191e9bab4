//! The code generator for the CPU: `schedule` decides on loops, `lower` makes `loops` of them, and `emit` prints Rust.

mod appender;
mod calls;
mod emit;
mod flush;
mod loops;
mod lower;
mod operation;
mod schedule;

use stencil_ir::cpu::{LANES, StageSchedule};
use stencil_ir::{Frozen, Subnormals};

/// The schedule of each stage, and its functions as a Rust expression of type `&'static [rt::Functions]`.
pub(crate) fn generate(graph: &Frozen) -> (Vec<StageSchedule>, String) {
    let (mut schedules, mut lines, mut lists) = (Vec::new(), Vec::new(), Vec::new());
    for (number, stage) in graph.stages.iter().enumerate() {
        let (schedule, loops) = schedule::stage(graph, stage);
        let names = Vec::from_iter((0..loops.len()).map(|position| format!("stage_{number}_loop_{position}")));
        for (name, looped) in names.iter().zip(&loops) {
            let function = lower::function(&graph.nodes, stage.rank(), looped);
            for function in calls::expanded(&function) {
                lines.extend(match graph.nodes.subnormals() {
                    Subnormals::Keep => emit::function(name, &[function]),
                    Subnormals::Flush => emit::function(name, &flush::forms(&function)),
                });
            }
        }
        lists.push(match schedule {
            StageSchedule::Rows(_) => format!("rt::Functions::Rows(&[{}])", names.join(", ")),
            StageSchedule::Sweep(_) => format!("rt::Functions::Sweep([{0}::<1>, {0}::<{LANES}>])", names[0]),
        });
        schedules.push(schedule);
    }
    lines.push(format!("&[{}]", lists.join(", ")));
    (schedules, emit::nested("{", lines, "}").join("\n"))
}
