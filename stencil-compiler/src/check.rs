//! Runs the validator after a pass, in the builds that tests use.

use std::borrow::Borrow;
use stencil_ir::script::Script;
use stencil_ir::{Frozen, Graph, Invalid, Phase};

fn after(pass: &str, validate: impl FnOnce() -> Result<(), Invalid>) {
    if cfg!(all(debug_assertions, any(test, feature = "testing"))) {
        validate().unwrap_or_else(|invalid| panic!("after {pass}, {invalid}"));
    }
}

pub(crate) fn script<G: Borrow<Graph>>(pass: &str, phase: Phase, script: Script<G>) -> Script<G> {
    after(pass, || script.validate(phase));
    script
}

pub(crate) fn graph(pass: &str, graph: &Frozen) {
    after(pass, || graph.validate(Phase::Frozen));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Builder;
    use stencil_ir::{Rule, Span, Subscript, Target, Type, Update};

    /// `forall i in u { u = u[i]; }`, twice.
    fn valid() -> Graph {
        let mut builder = Builder::new("copy", Default::default());
        let u = builder.grid("u", Type::F64, vec![[Rule::None; 2]]);
        let (start, end) = (builder.nodes().constant(Type::I64.of(0)).node, builder.nodes().extent(u, 0).node);
        for _ in 0..2 {
            let cell = builder.read(u, &[Subscript::Along { axis: 0, offset: 0 }]);
            builder.assign(&[Span { start, end }], u, &[Target::Along { axis: 0, scale: 1, offset: start }], cell);
        }
        builder.finish().0
    }

    fn update(graph: &mut Graph, stage: usize) -> &mut Update {
        &mut graph.stages[stage].forall_mut().unwrap().updates[0]
    }

    #[test]
    fn each_broken_promise_is_refused() {
        let refusal = |damage: fn(&mut Graph)| {
            let mut graph = valid();
            damage(&mut graph);
            graph.validate(Phase::Frozen).err()
        };
        assert_eq!(refusal(|_| {}), None);
        assert_eq!(refusal(|it| it.stages.reverse()), Some("a version is read that no buffer holds"));
        assert_eq!(refusal(|it| update(it, 1).version.number = 1), Some("a version is made twice"));
        assert_eq!(refusal(|it| update(it, 1).previous.number = 9), Some("a version is replaced that no buffer holds"));
        assert_eq!(refusal(|it| it.results[0].number = 9), Some("a result has no buffer of its own"));
        assert_eq!(refusal(|it| it.grids[0].ty = Type::F32), Some("a value does not suit its grid"));
        let varying_bound = |it: &mut Graph| it.stages[0].region[0].end = it.nodes.index(0).node;
        assert_eq!(refusal(varying_bound), Some("a bound is no uniform `i64`"));
    }
}
