//! A user's program as a tree, whose leaves are graphs.
//!
//! ```text
//! let dt = 0.1;                            Host
//! for _ in 0..n { forall .. forall .. }      For(Stages)       a segment
//! while error > 1e-6 {                       Host              Rust tests the condition
//!     forall ..                                Stages          a segment
//! }
//! ```
//!
//! A *segment* is a part that has no [`Program::Host`] in it, and that host code starts. All graphs of a segment have
//! the same grids and host values.

use crate::graph::{Obstacle, Scratch};
use serde::{Deserialize, Serialize};

/// A program or a part of one. `G` is how far its graphs have been compiled.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Program<G> {
    /// The stages of a graph, in order.
    Stages(G),
    /// One part after another.
    Sequence(Vec<Program<G>>),
    /// The time loop, over the steps that the host gives. Outside it, the counter is at the first of those.
    For {
        /// One step.
        body: Box<Program<G>>,
        /// The position of a host value, after all of the user's, that the loop sets to its first counter.
        first_step: Option<usize>,
    },
    /// A part with grids that live only while it runs.
    Scratch(Vec<Scratch>, Box<Program<G>>),
    /// Rust that the compiler cannot see into, such as a function's body, a branch or a loop. It starts its `parts` as
    /// often as it likes, and waits for each.
    Host {
        /// If it is a loop, why that is no [`Program::For`].
        obstacle: Option<Obstacle>,
        /// In the order in which they are written.
        parts: Vec<Program<G>>,
    },
}

impl<G> Program<G> {
    /// The same, within the life of these `grids`.
    pub fn with_scratch(self, grids: Vec<Scratch>) -> Program<G> {
        if grids.is_empty() { self } else { Program::Scratch(grids, self.into()) }
    }

    /// The parts directly inside it.
    pub fn parts(&self) -> &[Program<G>] {
        match self {
            Program::Stages(_) => &[],
            Program::Sequence(parts) | Program::Host { parts, .. } => parts,
            Program::For { body, .. } | Program::Scratch(_, body) => std::slice::from_ref(body),
        }
    }

    /// Its graphs, in order.
    pub fn graphs(&self) -> Vec<&G> {
        match self {
            Program::Stages(graph) => vec![graph],
            _ => self.parts().iter().flat_map(Program::graphs).collect(),
        }
    }

    /// Its segments in order, each with the obstacle of the innermost loop of the host around it, or else `outer`.
    pub fn segments<'a>(&'a self, outer: Option<&'a Obstacle>) -> Vec<(&'a Program<G>, Option<&'a Obstacle>)> {
        match self {
            Program::Host { obstacle, parts } => {
                parts.iter().flat_map(|part| part.segments(obstacle.as_ref().or(outer))).collect()
            }
            segment => vec![(segment, outer)],
        }
    }

    /// The same tree, with each graph replaced in order.
    pub fn map<H>(self, pass: &mut impl FnMut(G) -> H) -> Program<H> {
        match self {
            Program::Stages(graph) => Program::Stages(pass(graph)),
            Program::Sequence(parts) => Program::Sequence(parts.into_iter().map(|part| part.map(pass)).collect()),
            Program::For { body, first_step } => Program::For { body: body.map(pass).into(), first_step },
            Program::Scratch(grids, body) => Program::Scratch(grids, body.map(pass).into()),
            Program::Host { obstacle, parts } => {
                Program::Host { obstacle, parts: parts.into_iter().map(|part| part.map(pass)).collect() }
            }
        }
    }

    /// Replaces each part by what `rule` makes of it, from the leaves up.
    pub fn rewrite(self, rule: &impl Fn(Program<G>) -> Program<G>) -> Program<G> {
        let all = |parts: Vec<Program<G>>| parts.into_iter().map(|part| part.rewrite(rule)).collect();
        rule(match self {
            Program::Stages(_) => self,
            Program::Sequence(parts) => Program::Sequence(all(parts)),
            Program::For { body, first_step } => Program::For { body: body.rewrite(rule).into(), first_step },
            Program::Scratch(grids, body) => Program::Scratch(grids, body.rewrite(rule).into()),
            Program::Host { obstacle, parts } => Program::Host { obstacle, parts: all(parts) },
        })
    }
}
