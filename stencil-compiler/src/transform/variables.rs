//! What the passes over scripts know of variables.

use indexmap::IndexMap;
use std::collections::BTreeSet;
use stencil_ir::script::{Script, Statement, Variable};
use stencil_ir::{Node, NodeId, Nodes, SAME_AXES};

/// What some variables have become, in terms of what all were before.
#[derive(Clone, Default)]
pub(super) struct Changes(pub IndexMap<Variable, NodeId>);

impl Changes {
    /// What `value` is after them.
    pub fn of(&self, nodes: &mut Nodes, value: NodeId) -> NodeId {
        let changed = |nodes: &mut Nodes, leaf| match nodes[leaf] {
            Node::Host(position) => self.0.get(&Variable(position)).map(|&value| value.into()),
            _ => None,
        };
        nodes.substitute(&[value.into()], SAME_AXES, changed)[0].node
    }

    /// Adds assignments that come after them.
    pub fn then(&mut self, nodes: &mut Nodes, assignments: &[(Variable, NodeId)]) {
        let values = Vec::from_iter(assignments.iter().map(|&(variable, value)| (variable, self.of(nodes, value))));
        self.0.extend(values);
    }

    /// The statement that makes them, if there are any. None are left.
    pub fn take(&mut self) -> Option<Statement> {
        (!self.0.is_empty()).then(|| Statement::Assign(self.0.drain(..).collect()))
    }
}

/// The *late* variables: totals, and what follows from those. The host has to wait for a device to know them.
pub(super) struct Late(BTreeSet<Variable>);

impl Late {
    pub fn of<G>(script: &Script<G>) -> Late {
        let (mut late, mut flows) = (BTreeSet::new(), Vec::new());
        for statement in Statement::all(&script.body) {
            match statement {
                Statement::Run(run) => late.extend(run.totals()),
                Statement::Assign(all) => {
                    flows.extend(all.iter().map(|&(to, value)| (to, script.nodes.variables([value]))))
                }
                _ => {}
            }
        }
        while let Some(position) = flows.iter().position(|(_, from)| !from.is_disjoint(&late)) {
            late.insert(flows.swap_remove(position).0);
        }
        Late(late)
    }

    pub fn has(&self, variable: Variable) -> bool {
        self.0.contains(&variable)
    }

    pub fn add(&mut self, variable: Variable) {
        self.0.insert(variable);
    }

    /// Whether any of `values` depends on one.
    pub fn is_in(&self, nodes: &Nodes, values: impl IntoIterator<Item = NodeId>) -> bool {
        !nodes.variables(values).is_disjoint(&self.0)
    }
}
