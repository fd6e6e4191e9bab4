//! Finds a kernel for each stage that is too small to repay a launch: scalar stages, and scatters.
//!
//! In `s = 0.0; forall i in u { s += u; }  a = 1.0 / s;` the thread that finishes the total runs the stages before and
//! after it too. Scalar stages with no reduction beside them share a kernel of one thread.
//!
//! That thread works while the device idles. So a short kernel *inherits* sums from the one before it where it can: each
//! of its blocks rounds them and runs those stages, while its cells are on their way from memory.

use super::time_tile::{Pass, Shape};
use super::trees;
use stencil_ir::{Accumulator, Frozen, Graph, Reduction, Stage};

/// Each sum takes registers and shared memory of the kernel that inherits it.
const MOST_INHERITED: usize = 4;
/// Each scatter takes a parameter that no pack can hold.
const MOST_SCATTERS: usize = 12;

/// Whether one thread of its kernel comes after all the others, and has the totals that keep no axis.
pub(crate) fn has_last_thread(stage: &Stage) -> bool {
    let trees = trees::of(std::slice::from_ref(stage));
    trees.last().is_some_and(|tree| tree.is_whole)
        && !trees.iter().any(|tree| tree.waits)
        && stage.reductions().iter().all(|reduction| reduction.ledger.is_none())
}

/// Whether a later kernel can finish all that the last thread of this stage's would.
pub(crate) fn may_bequeath(graph: &Graph, stage: &Stage) -> bool {
    let is_sum = |it: &Reduction| matches!(it.accumulator(&graph.nodes), Accumulator::Binned(_));
    has_last_thread(stage)
        && stage.reductions().len() <= MOST_INHERITED
        && stage.reductions().iter().all(|it| is_sum(it) && graph.scalars.contains(&it.version.grid))
}

/// Tells each of the `passes` what it carries and inherits.
pub(super) fn assign(graph: &Frozen, passes: &mut [Pass]) {
    widen_spans(graph, passes);
    let mut kernels = Vec::from_iter(passes.iter_mut().filter(|pass| pass.has_kernel()));
    for heir in 1..kernels.len() {
        let [.., earlier, heir] = &mut kernels[..=heir] else { unreachable!("there are two") };
        let is_short = matches!(&heir.shape, Shape::March(march, _) if march.is_at_once());
        if is_short && earlier.patched.is_empty() && may_bequeath(graph, &graph.stages[earlier.stages.start]) {
            (earlier.bequeaths, heir.inherits) = (true, Some((earlier.stages.start, earlier.span.clone())));
        }
    }
}

fn widen_spans(graph: &Frozen, passes: &mut [Pass]) {
    let stage = |pass: &Pass| &graph.stages[pass.stages.start];
    let carries = |pass: &Pass| !matches!(pass.shape, Shape::Stream(..)) && has_last_thread(stage(pass));
    let mut first = 0;
    while first < passes.len() {
        let end = (first..passes.len()).find(|&at| !graph.is_scalar(stage(&passes[at]))).unwrap_or(passes.len());
        let (before, rest) = passes.split_at_mut(first);
        let (mut run, after) = rest.split_at_mut(end - first);
        first = end + 1;
        run.iter_mut().for_each(|pass| pass.shape = Shape::Carried);
        let Some(last) = run.last() else { continue };

        // A patch is copied after its kernel, when those stages might have stopped the program.
        if let Some(pass) = before.last_mut().filter(|pass| carries(pass) && pass.patched.is_empty()) {
            pass.span.end = last.span.end;
            continue;
        }
        if let Some(pass) = after.first_mut().filter(|pass| carries(pass)) {
            let read = Vec::from_iter(graph.nodes.versions(stage(pass).values()));
            let is_needed = |own: &Stage| graph.may_stop(own) || own.changes().any(|(made, _)| read.contains(&made));
            let early = run.iter().rposition(|own| is_needed(stage(own))).map_or(0, |at| at + 1);
            pass.span.start -= run.len() - early;
            run = &mut run[..early];
        }
        if let Some(end) = run.last().map(|last| last.span.end) {
            (run[0].shape, run[0].span.end) = (Shape::Scalars, end);
        }
    }
}

/// Has the kernel of a scatter carry those after it, as long as none needs a grid that another adds to.
pub(super) fn share_scatters(graph: &Frozen, passes: &mut [Pass]) {
    let needs = |reader: &Stage, writer: &Stage| {
        let mut read = reader.versions_read(&graph.nodes);
        read.any(|version| writer.changes().any(|(made, replaced)| version == made || version == replaced))
    };
    let mut carrier = 0;
    for own in 1..passes.len() {
        let (others, stage) = (&graph.stages[passes[carrier].span.clone()], &graph.stages[passes[own].stages.start]);
        let is_apart = |other: &Stage| other.scatter().is_some() && !needs(stage, other) && !needs(other, stage);
        if stage.scatter().is_some() && others.len() < MOST_SCATTERS && others.iter().all(is_apart) {
            (passes[carrier].span.end, passes[own].shape) = (passes[own].span.end, Shape::Carried);
        } else {
            carrier = own;
        }
    }
}
