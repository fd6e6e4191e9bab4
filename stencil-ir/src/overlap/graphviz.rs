//! Draws an overlap graph.

use super::OverlapGraph;
use crate::graph::{Element, Graph, MAX_RANK, Node, NodeId, Stage, Subscript};
use crate::number::{Op, Value};
use std::collections::BTreeMap;

const INDICES: [&str; MAX_RANK] = ["i", "j", "k", "l"];

/// `text` as a string of the DOT language.
fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

fn index(axis: usize, distance: i32) -> String {
    if distance == 0 { INDICES[axis].to_owned() } else { format!("{}{distance:+}", INDICES[axis]) }
}

struct Drawing<'a> {
    graph: &'a Graph,
    /// For each function that is computed, the number in its name, and the element that is called the cell's own.
    functions: BTreeMap<NodeId, (usize, Element)>,
}

impl OverlapGraph<'_> {
    /// The overlap graph of `graph` in Graphviz's DOT language. A box holds the elements of a function
    /// that cells share: each computes one of them, and gets the others from its neighbours.
    pub fn graphviz(graph: &Graph) -> String {
        let overlaps = OverlapGraph::of(graph);
        let computed = overlaps.functions().filter(|&node| !graph.nodes[node].operands().is_empty());
        let middle = |node| overlaps.elements_of(node).nth(overlaps.elements_of(node).len() / 2);
        let named = computed.filter_map(middle).zip(1..).map(|(own, number)| (own.node, (number, own)));
        let drawing = Drawing { graph, functions: named.collect() };
        let ids: BTreeMap<Element, usize> = overlaps.elements().zip(0..).collect();

        let mut lines = vec!["rankdir=LR".to_owned(), "node [shape=box, style=rounded, fontname=Helvetica]".to_owned()];
        for node in overlaps.functions() {
            let vertex = |element: Element| format!("e{} [label={}]", ids[&element], quoted(&drawing.label(element)));
            let vertices = overlaps.elements_of(node).map(vertex);
            match drawing.functions.get(&node) {
                Some((number, _)) if overlaps.overlaps(node) && !graph.is_reuse_off => {
                    lines.push(format!("subgraph cluster_{number} {{"));
                    lines.push("    graph [style=filled, color=lightblue]".to_owned());
                    lines.extend(vertices.map(|vertex| format!("    {vertex}")));
                    lines.push("}".to_owned());
                }
                _ => lines.extend(vertices),
            }
        }
        for element in overlaps.elements() {
            let edge = |operand| format!("e{} -> e{}", ids[&operand], ids[&element]);
            lines.extend(overlaps.dependences(element).map(edge));
        }
        let changes = graph.stages.iter().flat_map(|stage: &Stage| {
            let updates = stage.updates().iter().map(|update| (update.version, update.value));
            updates.chain(stage.reductions().iter().map(|reduction| (reduction.version, reduction.value)))
        });
        for (number, (version, value)) in changes.enumerate() {
            lines.push(format!("out{number} [label={}, style=bold]", quoted(&graph.grids[version.grid.0].name)));
            lines.extend(ids.get(&value).map(|id| format!("e{id} -> out{number}")));
        }
        let body: String = lines.iter().map(|line| format!("    {line}\n")).collect();
        format!("digraph {} {{\n{body}}}\n", quoted(&graph.program))
    }
}

impl Drawing<'_> {
    fn name(&self, Element { node, shift }: Element) -> String {
        let nodes = &self.graph.nodes;
        match &nodes[node] {
            Node::Const(Value::F32(x)) => format!("{x:?}"),
            Node::Const(Value::F64(x)) => format!("{x:?}"),
            Node::Const(value) => value.as_i64().to_string(),
            _ if nodes.is_uniform(node) => format!("host{}", node.0),
            Node::Index(axis) => index(*axis, shift[*axis]),
            Node::Read(read) => {
                let subscript = |subscript: &Subscript| match *subscript {
                    Subscript::Along { axis, offset } => index(axis, shift[axis] + offset),
                    Subscript::At(position) => self.name(position.into()),
                };
                let subscripts: Vec<String> = read.subscripts.iter().map(subscript).collect();
                format!("{}[{}]", self.graph.grids[read.grid.0].name, subscripts.join(", "))
            }
            _ => {
                let (number, own) = self.functions[&node];
                let axes = (0..MAX_RANK).filter(|&axis| nodes.varies_along(node, axis));
                let subscripts: Vec<String> = axes.map(|axis| index(axis, shift[axis] - own.shift[axis])).collect();
                format!("t{number}[{}]", subscripts.join(", "))
            }
        }
    }

    fn label(&self, element: Element) -> String {
        let name = self.name(element);
        self.formula(element).map_or(name.clone(), |formula| format!("{name} =\n{formula}"))
    }

    /// What an element is computed from; nothing for an input.
    fn formula(&self, element: Element) -> Option<String> {
        let nodes = &self.graph.nodes;
        let names: Vec<String> = nodes.operands(element).into_iter().map(|operand| self.name(operand)).collect();
        let call = |function: &str| format!("{}({})", function.to_lowercase(), names.join(", "));
        Some(match nodes[element.node] {
            Node::Gather(gather, _) => format!("{}[{}]", self.graph.grids[gather.grid.0].name, names.join(", ")),
            Node::Apply(Op::Add, _) => names.join(" + "),
            Node::Apply(Op::Sub, _) => names.join(" - "),
            Node::Apply(Op::Mul, _) => names.join(" * "),
            Node::Apply(Op::Div, _) => names.join(" / "),
            Node::Apply(Op::Fma, _) => format!("{} * {} + {}", names[0], names[1], names[2]),
            Node::Apply(Op::Cast(ty), _) => format!("{} as {ty}", names[0]),
            Node::Apply(Op::Call(function), _) => call(function.method()),
            Node::Apply(op, _) => call(&format!("{op:?}")),
            _ => return None,
        })
    }
}
