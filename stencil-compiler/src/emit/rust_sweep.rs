//! The Rust function of a sweep, which the CPU engine runs.
//!
//! It takes some turns along `LANES` lines at once, whose points in one turn are independent. The
//! runtime chooses the lines, and applies the boundary rules.

use super::rust::{literal, operation};
use crate::frozen::Frozen;
use crate::graph::{Element, Gather, GridId, Node, NodeId, Stage, Version};
use crate::number::Type;
use indexmap::IndexSet;
use std::hash::Hash;

/// The lines that advance together: one AVX-512 register of `f64`.
pub const LANES: usize = 8;

/// What the function of a sweep is given, in order. It writes the [`Stage::values`].
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// Each is a [`Node::Read`].
    pub reads: IndexSet<Element>,
    /// The versions that it gathers from, each with the grid whose rules apply.
    pub gathers: IndexSet<(Version, GridId)>,
    /// The numbers that the host computes for it.
    pub uniforms: IndexSet<NodeId>,
}

/// A Rust expression of type `&'static [rt::SweepFunctions]`, with an item for each sweep of `graph`.
pub(crate) fn functions(graph: &Frozen) -> String {
    let sweeps = graph.stages.iter().filter(|stage| stage.sweep.is_some()).enumerate();
    let (functions, items): (String, Vec<String>) = sweeps
        .map(|(number, stage)| {
            (function(graph, stage, number), format!("[sweep_{number}::<1>, sweep_{number}::<{LANES}>]"))
        })
        .unzip();
    format!("{{\n{functions}    &[{}]\n}}", items.join(", "))
}

impl Inputs {
    /// The inputs of `stage`, which is a sweep.
    pub fn of(graph: &Frozen, stage: &Stage) -> Inputs {
        let (nodes, mut inputs) = (&graph.nodes, Inputs::default());
        for element in nodes.elements(stage.values()) {
            match nodes[element.node] {
                Node::Const(_) => {}
                Node::Read(_) => _ = inputs.reads.insert(element),
                Node::Gather(Gather { version, grid, .. }, _) => _ = inputs.gathers.insert((version, grid)),
                _ if nodes.is_uniform(element.node) => _ = inputs.uniforms.insert(element.node),
                _ => {}
            }
        }
        inputs
    }
}

fn function(graph: &Frozen, stage: &Stage, number: usize) -> String {
    let (nodes, inputs) = (&graph.nodes, Inputs::of(graph, stage));
    let elements: IndexSet<Element> = nodes.elements(stage.values()).into_iter().collect();
    let name = |element: Element| format!("value_{}", position(&elements, element));
    let [mut per_run, mut loads, mut per_lane, mut stores] = [const { Vec::new() }; 4];
    for &element @ Element { node, shift } in &elements {
        let (ty, operands) = (nodes.ty(node), nodes.operands(element));
        let names = || operands.iter().map(|&operand| name(operand)).collect::<Vec<_>>();
        let expression = match nodes[node] {
            Node::Const(value) => literal(value),
            Node::Index(axis) => format!("run.index({axis}, turn, lane) + {}", shift[axis]),
            Node::Read(_) => {
                let read = position(&inputs.reads, element);
                per_run.push(format!("let read_{read} = run.read::<{ty}, LANES>({read});"));
                loads.push(format!("let cells_{read} = read_{read}.load(turn);"));
                format!("cells_{read}[lane]")
            }
            Node::Gather(Gather { version, grid, .. }, _) => {
                let gather = position(&inputs.gathers, (version, grid));
                format!("unsafe {{ run.gather({gather}).cell(&[{}]) }}", names().join(", "))
            }
            Node::Apply(op, _) if !nodes.is_uniform(node) => operation(op, nodes.ty(operands[0].node), &names()),
            _ if ty == Type::Bool => format!("run.uniform::<u8>({}) != 0", position(&inputs.uniforms, node)),
            _ => format!("run.uniform({})", position(&inputs.uniforms, node)),
        };
        let statements = if nodes.is_uniform(node) { &mut per_run } else { &mut per_lane };
        statements.push(format!("let {}: {ty} = {expression};", name(element)));
    }
    for (write, value) in stage.values().enumerate() {
        let ty = nodes.ty(value.node);
        per_run.push(format!("let write_{write} = run.write::<{ty}, LANES>({write});"));
        loads.push(format!("let mut results_{write} = [0_{ty}; LANES];"));
        per_lane.push(format!("results_{write}[lane] = {};", name(value)));
        stores.push(format!("write_{write}.store(turn, results_{write});"));
    }
    let [per_run, loads, per_lane, stores] = [(12, per_run), (16, loads), (20, per_lane), (16, stores)]
        .map(|(depth, lines)| lines.iter().map(|line| format!("{:depth$}{line}\n", "")).collect::<String>());
    format!(
        "    fn sweep_{number}<const LANES: usize>(run: &rt::Run<'_>) {{
        run.with_simd(#[inline(always)] || {{
{per_run}            for turn in 0..run.turns() {{
{loads}                for lane in 0..LANES {{
{per_lane}                }}
{stores}            }}
        }});
    }}\n"
    )
}

fn position<T: Hash + Eq>(list: &IndexSet<T>, item: T) -> usize {
    list.get_index_of(&item).expect("all that a sweep uses is listed")
}
