//! Takes work that is the same in every step out of a time loop, where loading its result is cheaper.
//!
//! ```text
//! for _ in 0..n {                                  forall i in u { t = angle.sin(); }
//!     forall i in u { u *= angle.sin(); }    ->    for _ in 0..n { forall i in u { u *= t; } }
//! }
//! ```
//!
//! The script keeps both forms, since the second takes memory, and pays only after some steps.

use super::chain::Rounded;
use crate::gpu::schedule::materialise::{Price, Producer, cheapest, instructions, materialise};
use std::collections::BTreeSet;
use stencil_ir::script::{Hoisted, Place, Run, Script, Segment, Statement, Variable};
use stencil_ir::{Frozen, Graph, GridId, GridInfo, Node, NodeId, Scratch, Stage, Version};

/// The instructions that take as long as a byte from memory, and as one that is broadcast from a cache.
const BYTE: u64 = 5;
const CACHED_BYTE: u64 = 1;
/// What a stored value must save beyond its load, for the memory that it takes.
const STORING: u64 = 12;
/// A stage that would gain fewer instructions is left as it is.
const LEAST_SAVED: u64 = 16;

pub(crate) fn hoisted(mut script: Script<Rounded>) -> Script<Rounded> {
    let body = std::mem::take(&mut script.body);
    in_block(&mut script, &body, None);
    Script { body, ..script }
}

/// What may differ from one iteration of a loop to the next.
#[derive(Default)]
struct Changing {
    places: Vec<Place>,
    variables: BTreeSet<Variable>,
}

impl Changing {
    fn of(script: &Script<Rounded>, looped: &Statement) -> Changing {
        let mut changing = Changing::default();
        for statement in Statement::all(std::slice::from_ref(looped)) {
            match statement {
                Statement::Run(run) => {
                    let grids = run.grids.iter().zip(&script.segments[run.segment].graph.written.grids);
                    changing.places.extend(grids.filter(|(_, grid)| grid.written).map(|(&place, _)| place));
                    changing.variables.extend(run.totals());
                }
                Statement::Assign(all) => changing.variables.extend(all.iter().map(|&(variable, _)| variable)),
                Statement::For(inner) => changing.variables.extend([inner.index, inner.counter.0]),
                _ => {}
            }
        }
        changing
    }
}

fn in_block(script: &mut Script<Rounded>, block: &[Statement], looped: Option<&Changing>) {
    for statement in block {
        let own = matches!(statement, Statement::For(_) | Statement::Loop(_)).then(|| Changing::of(script, statement));
        statement.blocks().into_iter().for_each(|inner| in_block(script, inner, own.as_ref().or(looped)));
        let Statement::Run(run) = statement else { continue };
        let alone = Changing::default();
        let changing = if run.repeats { Some(&alone) } else { looped };
        if let Some(segments) = changing.and_then(|changing| split(script, run, changing)) {
            let first = script.segments.len();
            script.hoisted.insert(run.segment, Hoisted { prologue: first, steps: first + 1 });
            script.segments.extend(segments);
        }
    }
}

/// For each node of the graph of `run`, whether it is the same in every step.
fn steady(script: &Script<Rounded>, run: &Run, changing: &Changing) -> Vec<bool> {
    let (graph, mut is_steady) = (&script.segments[run.segment].graph.frozen, Vec::<bool>::new());
    let stays = |grid: GridId| {
        let place = run.grids[grid.0];
        matches!(place, Place::Lent(_)) && !graph.grids[grid.0].written && !changing.places.contains(&place)
    };
    let is_fixed = |node: NodeId| {
        let mut hosts = graph.nodes.variables([node]).into_iter().map(|position| run.hosts[position.0]);
        !graph.nodes.uses_counter(node) && hosts.all(|it| script.nodes.variables([it]).is_disjoint(&changing.variables))
    };
    let has_fixed_rules = |grid: GridId| {
        let mut all = true;
        graph.grids[grid.0].rules.iter().flatten().for_each(|rule| _ = rule.map(|number| all &= is_fixed(number)));
        all
    };
    for id in graph.nodes.ids() {
        let is_own_steady = match &graph.nodes[id] {
            Node::Host(_) | Node::Counter => is_fixed(id),
            Node::Read(read) => {
                let mut positions = read.subscripts.iter().filter_map(|subscript| subscript.position());
                stays(read.version.grid) && has_fixed_rules(read.grid) && positions.all(|at| is_steady[at.0])
            }
            Node::Gather(gather, _) => stays(gather.version.grid) && has_fixed_rules(gather.grid),
            _ => true,
        };
        is_steady.push(is_own_steady && graph.nodes[id].operands().iter().all(|operand| is_steady[operand.node.0]));
    }
    is_steady
}

/// The prologue of `run` and its steps, if that pays.
fn split(script: &Script<Rounded>, run: &Run, changing: &Changing) -> Option<[Segment<Rounded>; 2]> {
    let Segment { graph: Rounded { written, frozen }, obstacle, .. } = &script.segments[run.segment];
    let (is_steady, nodes) = (steady(script, run, changing), &frozen.nodes);
    let choose = |stage: &Stage| {
        let price = |node: NodeId| {
            let is_broadcast = (0..stage.rank()).any(|axis| !nodes.varies_along(node, axis));
            let load = nodes.ty(node).size() as u64 * if is_broadcast { CACHED_BYTE } else { BYTE };
            let is_read = matches!(nodes[node], Node::Read(_) | Node::Gather(..));
            let computed = if is_read { load } else { instructions(nodes, node) };
            Price { computed, loaded: is_steady[node.0].then_some(load + STORING) }
        };
        let stays = stage.region.iter().all(|span| is_steady[span.start.0] && is_steady[span.end.0]);
        let chosen = (stays && !stage.is_edge()).then(|| cheapest(nodes, stage, price));
        chosen.filter(|&(_, saved)| saved >= LEAST_SAVED).map_or_else(BTreeSet::new, |(values, _)| values)
    };
    let chosen = Vec::from_iter(frozen.stages.iter().map(choose));
    if chosen.iter().all(BTreeSet::is_empty) {
        return None;
    }

    let (mut steps, mut producers) = (Graph { stages: Vec::new(), ..Graph::clone(frozen) }, Vec::new());
    for (mut stage, values) in frozen.stages.iter().cloned().zip(chosen) {
        producers.extend(materialise(&mut steps, &mut stage, &values, 0));
        steps.stages.push(stage);
    }
    let initial = |grids| (0..grids).map(|grid| Version::initial(GridId(grid)));
    let (own, results) = (frozen.grids.len(), initial(steps.grids.len()).collect());
    let mut prologue = Graph { stages: Vec::new(), requirements: Vec::new(), results, stop: None, ..steps.clone() };
    prologue.grids[..own].iter_mut().for_each(|grid| grid.written = false);
    // The checks of the steps cover all that it reads.
    let (unchecked, mut stored) = (prologue.clone(), Vec::new());
    for Producer { mut stage, .. } in producers {
        for [version, _] in stage.changes_mut() {
            version.number = 1;
        }
        for (version, _) in stage.changes() {
            prologue.results[version.grid.0] = version;
            stored.push(Scratch {
                grid: version.grid,
                shape: stage.region.iter().map(|it| it.end).collect(),
                like: None,
            });
        }
        prologue.stages.push(stage);
    }
    stored.sort_by_key(|scratch| scratch.grid);

    let mut written = written.clone();
    let read_only = Vec::from_iter(steps.grids.drain(own..).map(|grid| GridInfo { written: false, ..grid }));
    for graph in [&mut written, &mut steps] {
        read_only.iter().for_each(|grid| _ = graph.add_grid(grid));
    }
    let segment = |written, graph, scratch, obstacle| Segment {
        graph: Rounded { written, frozen: Frozen::new(graph) },
        scratch,
        obstacle,
    };
    let both = [segment(unchecked, prologue, stored, None), segment(written, steps, Vec::new(), obstacle.clone())];
    both.iter().for_each(|segment| crate::check::graph("hoisting", &segment.graph.frozen));
    Some(both)
}
