//! What the report says of the stages of a call.

use super::steps::Times;
use crate::report::{KernelReport, Timing};
use stencil_ir::{Graph, Stage, Version};

/// The line of `stage` and the names that it changes, such as ``line 12: assigns `u`; reduces into `sum` ``.
pub(super) fn describe_stage(graph: &Graph, stage: &Stage) -> String {
    let clause = |verb: &str, versions: Vec<Version>| {
        // The components `f[0]`, `f[1]` and so on are listed as one `f`.
        let whole = |version: &Version| graph.grids[version.grid.0].name.split('[').next();
        let mut names: Vec<&str> = versions.iter().filter_map(whole).collect();
        names.dedup();
        (!names.is_empty()).then(|| format!("{verb} `{}`", names.join("`, `")))
    };
    let clauses = [
        clause("assigns", stage.updates().iter().map(|update| update.version).collect()),
        clause("reduces into", stage.reductions().iter().map(|reduction| reduction.version).collect()),
        clause("sweeps", stage.sweep().into_iter().flat_map(|sweep| &sweep.grids).map(|grid| grid.version).collect()),
        clause("spreads onto", stage.scatter().into_iter().map(|scatter| scatter.version).collect()),
    ];
    format!("line {}: {}", stage.line, clauses.into_iter().flatten().collect::<Vec<_>>().join("; "))
}

/// A row for all stages in the steps that were fused, and one for each in the others. `bytes` are those of one step.
pub(super) fn table(stages: &[String], bytes: &[u64], steps: u64, times: Times) -> Vec<KernelReport> {
    let ((time_tiles, fused, time), mut rows) = (times.fused, Vec::new());
    let mut add = |description: &str, launches, bytes, time| {
        rows.push(KernelReport { description: description.into(), launches, bytes, timing: Timing::Measured(time) });
    };
    if fused > 0 {
        add(
            &format!("fused: {}", stages.join("; ")),
            time_tiles,
            bytes.iter().sum::<u64>().saturating_mul(fused),
            time,
        );
    }
    if let left @ 1.. = steps - fused {
        for ((stage, bytes), time) in stages.iter().zip(bytes).zip(times.stages) {
            add(stage, left, bytes.saturating_mul(left), time);
        }
    }
    rows
}
