//! Expressions of host code, as uniform nodes.

use super::{HostValue, Lowerer, Passed, Reals, Setting};
use crate::check::ir::{Body, Statement};
use crate::error::Errors;
use crate::scopes::Key;
use stencil_ir::{NodeId, Nodes, Requirement, Subnormals};

pub struct Formulas {
    pub nodes: Nodes,
    /// The name of each host value, and how the nodes take it.
    pub hosts: Vec<(Key, Passed)>,
    /// The numbers of each expression, and what must hold for Rust not to panic in it.
    pub values: Vec<(Vec<NodeId>, Vec<Requirement>)>,
}

/// The statements of a `body` that [`formulas`](crate::check::formulas) has checked.
pub fn formulas(body: &Body, reals: Reals) -> Option<Formulas> {
    let (mut errors, mut values) = (Errors::default(), Vec::new());
    let setting = Setting { program: "", subnormals: Subnormals::Keep, functions: &[], copies: 1 };
    let mut lowerer = Lowerer::new(setting, reals, body, &mut errors);
    for statement in &body.block.statements {
        let Statement::Expr(expr) = statement else { return None };
        let numbers = lowerer.value(expr).ok()?.leaves().iter().map(|number| number.node).collect();
        values.push((numbers, lowerer.builder.take_requirements()));
    }
    let named = |host| if let HostValue::Number(key, _, passed) = host { Some((key, passed)) } else { None };
    let nodes = lowerer.nodes().clone();
    Some(Formulas { nodes, hosts: lowerer.hosts.into_values().map(named).collect::<Option<_>>()?, values })
}
