//! What the reductions of stages add to the profile of their kernel.

use super::profile::Operations;
use crate::gpu::kernel::Dialect;
use crate::gpu::schedule::{may_bequeath, partials};
use stencil_ir::{Accumulator, Graph, Nodes, Stage, Type};

/// The instructions of a sum of `f32` for each term, for each batch, and for a thread's share of its block's merges. One
/// of `f64` has half as many more, besides these on its own units for each term.
const INSTRUCTIONS: [f64; 3] = [18.0, 45.0, 350.0];
const DOUBLES: f64 = 11.0;
/// The same for any other reduction.
const PLAIN_INSTRUCTIONS: [f64; 3] = [3.0, 0.0, 100.0];

/// Those of a short sum for each term and at its end, and how many of the former are additions of floats.
const SHORT_INSTRUCTIONS: [f64; 2] = [12.0, 30.0];
const SHORT_ADDITIONS: f64 = 8.0;

/// In trips to the L2 cache: a wait for the stop before the first loads, and a last thread's work on sums.
const STOP_TRIPS: f64 = 2.0;
const FINISHING_TRIPS: f64 = 8.0;
/// The latter for any other reduction, whose parts it loads and stores.
const PLAIN_TRIPS: f64 = 4.0;

/// What a kernel for the stage at `position` loses on scalars, unless it loads all its cells at once. It then looks at
/// the stop meanwhile, and finishes the sums of the kernel before it too.
pub(crate) fn scalar_trips(graph: &Graph, position: usize, dialect: Dialect) -> f64 {
    let earlier = graph.stages[..position].iter().rfind(|stage| !graph.is_scalar(stage));
    let could_inherit = dialect.has_fences() && earlier.is_some_and(|stage| may_bequeath(graph, stage));
    STOP_TRIPS * f64::from(graph.stop.is_some()) + FINISHING_TRIPS * f64::from(could_inherit)
}

#[derive(Default)]
pub(super) struct Reducing {
    /// Those for the terms of one point.
    pub terms: Operations,
    /// Those at the end of a thread.
    pub merges: Operations,
    /// The trips to the L2 cache that the last thread takes as long as.
    pub finishing_trips: f64,
    /// The registers of the totals.
    pub words: f64,
    /// The bytes of a slot in shared memory.
    pub slot_bytes: f64,
}

impl Reducing {
    /// For a thread that has all the terms of its totals; see [`partials::short_sums`].
    pub fn of_short_sums(nodes: &Nodes, stage: &Stage) -> Reducing {
        let (mut all, [term, end]) = (Reducing::default(), SHORT_INSTRUCTIONS.map(Operations::instructions));
        for ty in stage.reductions().iter().map(|reduction| nodes.ty(reduction.value.node)) {
            all.terms += Operations { doubles: SHORT_ADDITIONS * f64::from(ty == Type::F64), ..term };
            all.merges += end;
            all.words += ty.size() as f64;
        }
        all
    }

    /// For threads that take the terms of so many points in a `batch`.
    pub fn new(nodes: &Nodes, stages: &[Stage], batch: usize) -> Reducing {
        let slot_bytes = partials::slot_words(nodes, stages).iter().map(|(ty, words)| ty.size() * words).sum::<usize>();
        let mut all = Reducing { slot_bytes: slot_bytes as f64, ..Reducing::default() };
        for accumulator in partials::reductions(stages).map(|reduction| reduction.accumulator(nodes)) {
            let ([term, of_batch, merges], doubles) = match accumulator {
                Accumulator::Plain(..) => (PLAIN_INSTRUCTIONS, 0.0),
                _ if accumulator.word_type() == Type::I32 => (INSTRUCTIONS, 0.0),
                _ => (INSTRUCTIONS.map(|count| 1.5 * count), DOUBLES),
            };
            all.terms += Operations { doubles, ..Operations::instructions(term + of_batch / batch as f64) };
            all.merges += Operations::instructions(merges);
            all.finishing_trips += if let Accumulator::Plain(..) = accumulator { PLAIN_TRIPS } else { FINISHING_TRIPS };
            all.words += (1 + accumulator.bytes().div_ceil(4)) as f64;
        }
        all
    }
}
