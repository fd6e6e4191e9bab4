//! Expressions of host code, and the point functions that it calls, as uniform nodes.

use super::{HostValue, Lowerer, Passed, PointFunctions, Reals, Setting};
use crate::check::ir::{Body, Statement};
use crate::error::Errors;
use crate::host::{HostType, Number, Scalar};
use crate::scopes::Key;
use crate::tree::Tree;
use proc_macro2::TokenStream;
use std::convert::Infallible;
use stencil_ir::{Formula, NodeId, Nodes, Op, Requirement, Subnormals, Type};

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

/// The function at `position`, with the expression and the type of each host value. Its `parameters` are at some places.
pub fn function<'a>(
    functions: &'a PointFunctions<'a>,
    position: usize,
    parameters: &[Tree<(TokenStream, Number)>],
    reals: &[Type],
) -> Option<(Formula, Vec<(TokenStream, Scalar)>)> {
    let (body, mut errors) = (functions[position].as_ref().ok()?, Errors::default());
    let setting = Setting { program: "", subnormals: Subnormals::Keep, functions, copies: 1 };
    let mut lowerer = Lowerer::new(setting, std::array::from_fn(|at| reals.get(at).copied()), body, &mut errors);
    (lowerer.calls, lowerer.is_for_host) = (vec![position], true);
    for (pattern, places) in body.parameters.iter().zip(parameters) {
        let Ok(value) = places.try_map(&mut |(place, number)| {
            let scalar = HostType::Number(*number).scalar().unwrap_or(Scalar::Exact(Type::I64));
            Ok::<_, Infallible>(lowerer.host(Key::of(place), place.clone(), Passed::As(scalar)))
        });
        lowerer.bind(pattern, value);
    }
    let results = lowerer.returned(&body.block, &"").ok()?.leaves().iter().map(|number| number.node).collect();
    let checks =
        lowerer.builder.take_requirements().into_iter().map(|it| lowerer.condition(it)).collect::<Option<_>>()?;
    let formula = Formula { nodes: lowerer.nodes().clone(), results, checks };
    let input =
        |host| if let HostValue::Number(_, place, passed) = host { Some((place, passed.scalar())) } else { None };
    Some((formula, lowerer.hosts.into_values().map(input).collect::<Option<_>>()?))
}

impl Lowerer<'_, '_> {
    /// What holds if a `requirement` on numbers is met, and what is wrong otherwise.
    fn condition(&mut self, requirement: Requirement) -> Option<(NodeId, String)> {
        let nodes = self.nodes();
        Some(match requirement {
            Requirement::NonZero { value, text } => {
                (nodes.with_constant(Op::Ne, value.into(), 0).node, format!("the divisor `{text}` is zero"))
            }
            Requirement::Within { index, length, name } => {
                let tests = [length as i64, 0].map(|end| nodes.with_constant(Op::Lt, index.into(), end));
                (nodes.apply(Op::Ne, &tests).node, format!("a subscript is outside `{name}`"))
            }
            Requirement::Holds { condition, message } => (condition, message),
            _ => return None,
        })
    }
}
