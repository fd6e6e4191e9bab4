//! Runs the validator after a pass, in the builds that tests use.

use std::borrow::Borrow;
use stencil_ir::{Frozen, Graph, Invalid, Phase, Program};

fn after(pass: &str, validate: impl FnOnce() -> Result<(), Invalid>) {
    if cfg!(all(debug_assertions, any(test, feature = "testing"))) {
        validate().unwrap_or_else(|invalid| panic!("after {pass}, {invalid}"));
    }
}

pub(crate) fn program<G: Borrow<Graph>>(pass: &str, phase: Phase, program: Program<G>) -> Program<G> {
    after(pass, || program.validate(phase));
    program
}

pub(crate) fn graph(pass: &str, graph: &Frozen) {
    after(pass, || graph.validate(Phase::Frozen));
}
