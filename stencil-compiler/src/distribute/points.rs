//! Finds the scattered points behind a stage's computed subscripts.

use crate::graph::{Element, Gather, Node, NodeId, Nodes, Stage};
use crate::number::{Op, Type};

/// Where a scattered point lies along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// The read of the point's coordinate.
    pub coordinate: Element,
    /// The uniform `f64` that is added to it.
    pub shift: Option<NodeId>,
}

impl Position {
    /// That of the cells around which `subscript` is one.
    fn behind(nodes: &Nodes, mut subscript: Element) -> Position {
        let mut shift = None;
        while let Node::Apply(op, _) = nodes[subscript.node] {
            let (fixed, varying): (Vec<_>, Vec<_>) =
                nodes.operands(subscript).into_iter().partition(|operand| nodes.is_uniform(operand.node));
            if op == Op::Add && nodes.ty(subscript.node) == Type::F64 {
                shift = Some(fixed[0].node);
            }
            subscript = varying[0];
        }
        Position { coordinate: subscript, shift }
    }
}

/// What one stage does at scattered points.
#[derive(Clone, Debug, Default)]
pub struct Samples {
    /// The grids that it interpolates, each with a position for each axis.
    pub interpolated: Vec<(Gather, Vec<Position>)>,
    /// Where it spreads.
    pub spread: Option<Vec<Position>>,
}

impl Samples {
    /// Those of `stage`.
    pub fn of(nodes: &Nodes, stage: &Stage) -> Samples {
        let positions = |cell: &[Element]| cell.iter().map(|&index| Position::behind(nodes, index)).collect();
        let spread = stage.scatter.as_ref().map(|scatter| positions(&scatter.additions[0].cell));
        let mut interpolated = Vec::new();
        if nodes.gathers(stage.values()).any(|(gather, _)| gather.is_vouched) {
            for element in nodes.elements(stage.values()) {
                if let Node::Gather(gather @ Gather { is_vouched: true, .. }, _) = nodes[element.node] {
                    let sample = (gather, positions(&nodes.operands(element)));
                    if !interpolated.contains(&sample) {
                        interpolated.push(sample);
                    }
                }
            }
        }
        Samples { interpolated, spread }
    }

    /// The coordinates of the point, if each visit of the stage concerns just one.
    pub fn point(&self) -> Option<Vec<Element>> {
        let all = self.interpolated.iter().map(|(_, positions)| positions).chain(&self.spread);
        let mut points = all.map(|positions| positions.iter().map(|at| at.coordinate).collect::<Vec<_>>());
        points.next().filter(|first| points.all(|other| other == *first))
    }
}
