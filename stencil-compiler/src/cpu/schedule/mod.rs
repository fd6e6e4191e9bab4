//! Decides how the CPU computes a stage: in which loops, and where each of those finds and leaves its values.
//!
//! ```text
//! let flux = u / u[i + 1];           layer 0, on a subtile and one more cell:   shared = view / view[+1]
//! v = flux - flux[i - 1];      ->    layer 1, on the subtile:                   v = shared - shared[-1]
//! ```
//!
//! A short stage is one loop. Values that neighbours share, and that cost more to compute again than to store, get
//! loops of their own (`sharing`), and a long formula is cut into several (`parts`). No loop knows of boundaries,
//! buffers or threads, nor does it reduce or scatter: it writes the terms out, and the runtime combines them in cache.

mod formula;
mod parts;
mod sharing;
#[cfg(test)]
mod tests;

pub(super) use formula::varies_in_row;

use formula::{Formula, may_be_repeated};
use indexmap::IndexMap;
use parts::Parts;
use sharing::{Sharing, Values};
use std::collections::{BTreeMap, HashMap, HashSet};
use stencil_ir::cpu::{ForallSchedule, Inputs, Layer, Location, Part, StageSchedule, UnrollAndJam, View};
use stencil_ir::{
    Element, Footprint, Frozen, Gather, MAX_RANK, Node, NodeId, Nodes, Offset, Reach, Stage, Type, Update, Version,
};

const CACHE_LINE: usize = 64;

/// Shifts that are farther apart get separate views, because a view may have to be copied whole.
const VIEW_RADIUS: i32 = 8;

/// A longer formula takes too long to compile a second time for short rows.
const MOST_SPANNING_VALUES: usize = 500;

/// One function's loop over the points of a stage.
#[derive(Clone)]
pub(super) struct Loop {
    pub nest: Nest,
    /// The rows that it computes at once.
    pub jam: UnrollAndJam,
    /// What it computes for each point, operands first.
    pub computed: Vec<Element>,
    /// What one row loads, each with the number of its array and the shift at which the point's cell of that has it.
    pub loaded: HashMap<Element, (usize, Offset)>,
    /// What one row stores.
    pub outputs: Vec<Output>,
    /// What the runtime passes besides arrays, in order.
    pub inputs: Inputs,
}

/// The points that one call of a function visits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Nest {
    /// Columns, in runs of so many `lanes`. If it `spans_rows`, it runs on from one row to the next.
    Row { lanes: usize, spans_rows: bool },
    /// Some iterations along several lines of a sweep at once, whose points in one iteration are independent.
    Lines,
}

const ONE_ROW: UnrollAndJam = UnrollAndJam { axis: 0, rows: 1 };

/// What tells one [`Location`] from another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    View(NodeId, [i32; MAX_RANK]),
    Shared(NodeId),
    Carried { layer: usize, value: Element },
    Index(usize),
    Value(usize),
}

/// What the functions of a stage have asked for so far.
#[derive(Default)]
struct Requests {
    places: IndexMap<Key, Location>,
    inputs: Inputs,
}

impl Requests {
    fn place(&mut self, key: Key, place: Location) -> usize {
        let entry = self.places.entry(key);
        let number = entry.index();
        if let (Location::View(known), Location::View(more)) = (entry.or_insert(place), place) {
            known.reach = known.reach.union(more.reach);
        }
        number
    }

    /// Gives an array to each value that a loop of a layer needs, and does not compute.
    fn loads(
        &mut self,
        formula: &Formula<'_>,
        (layer, halo, anchors): (usize, Reach, &BTreeMap<NodeId, Offset>),
        computed: &[Element],
        outputs: &[Output],
    ) -> HashMap<Element, (usize, Offset)> {
        let Formula { nodes, spans_rows, .. } = *formula;
        let (own, mut loaded) = (HashSet::<&Element>::from_iter(computed), HashMap::new());
        let needed =
            computed.iter().flat_map(|&value| nodes.operands(value)).chain(outputs.iter().map(|output| output.value));
        // What is the same throughout a row is computed before it.
        let needed = needed
            .flat_map(|value| if formula.is_per_cell(value.node) { [value].into() } else { nodes.elements([value]) });
        computed.iter().for_each(|value| note_input(&mut self.inputs, nodes, value.node));
        for value @ Element { node, shift } in needed.filter(|value| !own.contains(value)) {
            let stored = |key: Key| self.places.get_index_of(&key).expect("an earlier loop stores it");
            let source = match &nodes[node] {
                _ if formula.stored.contains(&node) => (stored(Key::Shared(node)), anchors[&node]),
                _ if formula.is_computed(node) => (stored(Key::Carried { layer, value }), shift),
                Node::Read(read) if outputs.iter().all(|output| output.revised != Some(read.version)) => {
                    let vicinity =
                        shift.0.map(|shift| shift.saturating_add(VIEW_RADIUS).div_euclid(2 * VIEW_RADIUS + 1));
                    let view = Location::View(View { node, reach: halo.shifted(shift) });
                    (self.place(Key::View(node, vicinity), view), Offset::ZERO)
                }
                &Node::Index(axis) if spans_rows => (self.place(Key::Index(axis), Location::Index(axis)), shift),
                _ => {
                    note_input(&mut self.inputs, nodes, node);
                    continue;
                }
            };
            loaded.insert(value, source);
        }
        loaded
    }
}

/// A value that a loop stores.
#[derive(Clone, Copy)]
pub(super) struct Output {
    pub value: Element,
    pub place: usize,
    pub ty: Type,
    /// The version whose cell is there before.
    pub revised: Option<Version>,
}

/// How `stage` is computed, and its loops in order.
pub(super) fn stage(graph: &Frozen, stage: &Stage) -> (StageSchedule, Vec<Loop>) {
    if stage.sweep().is_some() {
        let only = lines(graph, stage);
        return (StageSchedule::Sweep(only.inputs.clone()), vec![only]);
    }
    let (mut schedule, mut loops) = rows(graph, stage, false);
    let is_short = || graph.nodes.elements(stage.values()).len() <= MOST_SPANNING_VALUES;
    if schedule.joinable_axes == 1 && stage.rank() > 1 && is_short() {
        let (spanning, more) = rows(graph, stage, true);
        schedule.for_short_rows = Some(spanning.into());
        loops.extend(more);
    }
    (StageSchedule::Rows(schedule.into()), loops)
}

fn lines(graph: &Frozen, stage: &Stage) -> Loop {
    let (nodes, mut inputs, mut loaded) = (&graph.nodes, Inputs::default(), HashMap::new());
    let elements = nodes.elements(stage.values());
    for &element in &elements {
        note_input(&mut inputs, nodes, element.node);
        if let Node::Read(_) = nodes[element.node] {
            loaded.insert(element, (inputs.reads.insert_full(element).0, element.shift));
        }
    }
    let computed =
        elements.into_iter().filter(|it| !nodes.is_uniform(it.node) && !nodes[it.node].operands().is_empty());
    let outputs =
        stage.values().zip(0..).map(|(value, place)| Output { value, place, ty: nodes.ty(value.node), revised: None });
    Loop { nest: Nest::Lines, jam: ONE_ROW, computed: computed.collect(), loaded, outputs: outputs.collect(), inputs }
}

fn note_input(inputs: &mut Inputs, nodes: &Nodes, node: NodeId) {
    match &nodes[node] {
        Node::Const(_) => {}
        &Node::Gather(Gather { version, grid, .. }, _) => _ = inputs.gathers.insert((version, grid)),
        _ => inputs.uniforms.extend(nodes.is_uniform(node).then_some(node)),
    }
}

fn rows(graph: &Frozen, stage: &Stage, spans_rows: bool) -> (ForallSchedule, Vec<Loop>) {
    let Sharing { layers: all_values, anchors, subtile, cost } =
        Sharing::choose(&graph.nodes, stage, !graph.is_reuse_off, spans_rows);
    let (mut requests, mut layers, mut all, mut revises) = (Requests::default(), Vec::new(), Vec::new(), Vec::new());
    let footprint = Footprint::of(graph, stage);
    let runs_once = graph.nodes.footprint(stage.values()).into_keys().all(|node| !may_be_repeated(&graph.nodes, node));
    let reads_own_cell = |update: &Update| {
        let mut own = footprint.accesses.iter().filter(|access| access.version == update.previous).peekable();
        own.peek().is_some() && own.all(|access| access.is_own_cell(stage.rank()))
    };
    for (layer, Values { formula, roots, halo, jam }) in all_values.iter().enumerate() {
        let Parts { loops, stored_by, carried, workspaces } = Parts::of(formula, roots);
        let (is_last, is_whole, mut parts) = (layer + 1 == all_values.len(), loops.len() == 1, Vec::new());
        revises =
            stage.updates().iter().map(|update| is_last && is_whole && runs_once && reads_own_cell(update)).collect();
        for (number, computed) in loops.into_iter().enumerate() {
            let mut outputs = Vec::new();
            for (position, &value) in roots.iter().enumerate().filter(|&(position, _)| stored_by[position] == number) {
                let (place, ty) = match (is_last, graph.nodes.ty(value.node)) {
                    (true, Type::Bool) => (requests.place(Key::Value(position), Location::Value(position)), Type::U8),
                    (true, ty) => (requests.place(Key::Value(position), Location::Value(position)), ty),
                    (false, ty) => (requests.place(Key::Shared(value.node), Location::Shared { ty, layer }), ty),
                };
                let revised = (revises.get(position) == Some(&true)).then(|| stage.updates()[position].previous);
                outputs.push(Output { value, place, ty, revised });
            }
            for (value, workspace) in computed.iter().filter_map(|value| Some((*value, *carried.get(value)?))) {
                let ty = graph.nodes.ty(value.node);
                let place = requests.place(Key::Carried { layer, value }, Location::Carried { ty, workspace });
                outputs.push(Output { value, place, ty, revised: None });
            }
            let loaded = requests.loads(formula, (layer, *halo, &anchors), &computed, &outputs);
            let loaded_types =
                loaded.keys().filter(|it| formula.is_per_cell(it.node)).map(|it| graph.nodes.ty(it.node));
            let lanes = CACHE_LINE
                / loaded_types.chain(outputs.iter().map(|output| output.ty)).map(Type::size).max().unwrap_or(1);
            let (nest, inputs, jam) =
                (Nest::Row { lanes, spans_rows }, requests.inputs.clone(), jam.filter(|_| is_whole));
            let alone = Loop { nest, jam: ONE_ROW, computed, loaded, outputs, inputs };
            let together = jam.map(|jam| Loop { jam, computed: formula.streamed(roots, jam), ..alone.clone() });
            all.extend([alone].into_iter().chain(together));
            parts.push(Part { lanes, jam });
        }
        layers.push(Layer { halo: *halo, parts, workspaces });
    }
    let (places, inputs) = (requests.places.into_values().collect(), requests.inputs);
    let (joinable_axes, for_short_rows) = (if spans_rows { stage.rank() } else { joinable_axes(graph, stage) }, None);
    (ForallSchedule { places, inputs, layers, revises, subtile, cost, joinable_axes, spans_rows, for_short_rows }, all)
}

/// How many of the last axes a loop that knows only its own row can run through.
fn joinable_axes(graph: &Frozen, stage: &Stage) -> usize {
    let (nodes, last) = (&graph.nodes, stage.rank() - 1);
    let allowed = |node: NodeId| match (0..=last).rfind(|&axis| nodes.varies_along(node, axis)) {
        _ if nodes[node] == Node::Index(last) => 1,
        Some(axis) if axis < last => last - axis,
        _ => stage.rank(),
    };
    nodes.footprint(stage.values()).into_keys().map(allowed).min().unwrap_or(1)
}
