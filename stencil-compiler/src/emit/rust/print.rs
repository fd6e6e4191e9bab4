//! Prints the functions of a stage, and notes what they ask the runtime for.
//!
//! A function's loop stands in an inner function that takes each row that it writes as a `&mut` slice. LLVM then knows
//! that no store changes what is loaded, and vectorises with no tests for overlap. The inner function is called
//! through a pointer, because rustc's own inlining would lose that knowledge and LLVM's keeps it.

use super::formula::Formula;
use super::operation::{literal, operation};
use super::parts::Parts;
use super::sharing::{Sharing, Values};
use super::{Bundle, Layer, Part, Place, Recipe, Window};
use crate::frozen::Frozen;
use crate::graph::{Element, Gather, GridId, MAX_RANK, Node, NodeId, Offset, Reach, Stage, Version};
use crate::number::Type;
use crate::storage::Footprint;
use indexmap::{IndexMap, IndexSet};
use std::collections::{BTreeMap, HashMap, HashSet};

const CACHE_LINE: usize = 64;

/// Shifts that are farther apart get separate windows, because a window may have to be copied whole.
const WINDOW_RADIUS: i32 = 8;

/// A longer formula takes too long to compile a second time for short rows.
const MOST_SPANNING_VALUES: usize = 500;

const ONE_ROW: Bundle = Bundle { axis: 0, rows: 1 };

pub(super) struct Function {
    pub name: String,
    pub source: String,
}

/// What tells one [`Place`] from another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Window(NodeId, [i32; MAX_RANK]),
    Shared(NodeId),
    Carried { layer: usize, value: Element },
    Index(usize),
    Value(usize),
}

/// What the functions of a stage have asked for so far.
#[derive(Default)]
struct Requests {
    places: IndexMap<Key, Place>,
    gathers: IndexSet<(Version, GridId)>,
    uniforms: IndexSet<NodeId>,
}

impl Requests {
    fn place(&mut self, key: Key, place: Place) -> usize {
        let entry = self.places.entry(key);
        let number = entry.index();
        if let (Place::Window(known), Place::Window(more)) = (entry.or_insert(place), place) {
            known.reach = known.reach.union(more.reach);
        }
        number
    }
}

/// A value that a loop stores.
#[derive(Clone, Copy)]
struct Output {
    value: Element,
    place: usize,
    ty: Type,
    /// The version whose cell is there before.
    revised: Option<Version>,
}

/// The recipe of `stage`, and its functions in order, whose names begin with `prefix`.
pub(super) fn stage(graph: &Frozen, stage: &Stage, prefix: &str) -> (Recipe, Vec<Function>) {
    let (mut recipe, mut functions) = loops(graph, stage, prefix, false);
    if recipe.joinable_axes == 1
        && stage.rank() > 1
        && graph.nodes.elements(stage.values()).len() <= MOST_SPANNING_VALUES
    {
        let (spanning, more) = loops(graph, stage, &format!("{prefix}_spanning"), true);
        recipe.for_short_rows = Some(spanning.into());
        functions.extend(more);
    }
    (recipe, functions)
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

fn loops(graph: &Frozen, stage: &Stage, prefix: &str, spans_rows: bool) -> (Recipe, Vec<Function>) {
    let Sharing { layers: all_values, anchors, piece, cost } =
        Sharing::choose(&graph.nodes, stage, !graph.is_reuse_off, spans_rows);
    let (mut requests, mut layers, mut functions) = (Requests::default(), Vec::new(), Vec::new());
    let mut revises = Vec::new();
    for (layer, Values { formula, roots, rim, bundle }) in all_values.iter().enumerate() {
        let Parts { loops, stored_by, carried, rooms } = Parts::of(formula, roots);
        let (is_last, is_whole) = (layer + 1 == all_values.len(), loops.len() == 1);
        revises = stage
            .updates
            .iter()
            .map(|update| is_last && is_whole && reads_own_cell(graph, stage, update.previous))
            .collect();
        let mut parts = Vec::new();
        for (number, computed) in loops.iter().enumerate() {
            let mut outputs = Vec::new();
            for (position, &value) in roots.iter().enumerate().filter(|&(position, _)| stored_by[position] == number) {
                let (place, ty) = match (is_last, graph.nodes.ty(value.node)) {
                    (true, Type::Bool) => (requests.place(Key::Value(position), Place::Value(position)), Type::U8),
                    (true, ty) => (requests.place(Key::Value(position), Place::Value(position)), ty),
                    (false, ty) => (requests.place(Key::Shared(value.node), Place::Shared { ty, layer }), ty),
                };
                let revised = (revises.get(position) == Some(&true)).then(|| stage.updates[position].previous);
                outputs.push(Output { value, place, ty, revised });
            }
            for (value, room) in computed.iter().filter_map(|value| Some((*value, *carried.get(value)?))) {
                let ty = graph.nodes.ty(value.node);
                let place = requests.place(Key::Carried { layer, value }, Place::Carried { ty, room });
                outputs.push(Output { value, place, ty, revised: None });
            }

            let bundle = bundle.filter(|_| is_whole);
            let mut part = Loop {
                formula,
                anchors: &anchors,
                requests: &mut requests,
                layer,
                rim: *rim,
                outputs,
                windows: HashMap::new(),
                widest: 1,
            };
            let name = format!("{prefix}_loop_{}", functions.len());
            functions.push(Body::of(&mut part, computed, ONE_ROW).print(name.clone()));
            if let Some(bundle) = bundle {
                let body = Body::of(&mut part, &formula.streamed(roots, bundle), bundle);
                functions.push(body.print(format!("{name}_on_{}_rows", bundle.rows)));
            }
            parts.push(Part { lanes: part.lanes(), bundle });
        }
        layers.push(Layer { rim: *rim, parts, rooms });
    }
    let Requests { places, gathers, uniforms } = requests;
    let (places, footprint) = (places.into_values().collect(), Footprint::of(graph, stage));
    let (joinable_axes, for_short_rows) = (if spans_rows { stage.rank() } else { joinable_axes(graph, stage) }, None);
    let recipe = Recipe {
        places,
        gathers,
        uniforms,
        layers,
        revises,
        piece,
        cost,
        footprint,
        joinable_axes,
        spans_rows,
        for_short_rows,
    };
    (recipe, functions)
}

/// Whether `stage` reads `version`, and only at the cell that it computes.
fn reads_own_cell(graph: &Frozen, stage: &Stage, version: Version) -> bool {
    let mut reads = graph.nodes.reads(stage.values()).filter(|(read, _)| read.version == version).peekable();
    reads.peek().is_some()
        && reads.all(|(read, reach)| read.is_own_cell(stage.rank(), reach))
        && graph.nodes.gathers(stage.values()).all(|(gather, _)| gather.version != version)
}

/// What the functions of one loop have in common.
struct Loop<'a> {
    formula: &'a Formula<'a>,
    anchors: &'a BTreeMap<NodeId, Offset>,
    requests: &'a mut Requests,
    layer: usize,
    rim: Reach,
    outputs: Vec<Output>,
    /// The window of each read of a single row.
    windows: HashMap<Element, usize>,
    /// The size of the widest number that is loaded or stored for each cell.
    widest: usize,
}

impl Loop<'_> {
    fn lanes(&self) -> usize {
        CACHE_LINE / self.widest
    }

    /// A bundle reads nothing that one of its rows would not read alone.
    fn window(&mut self, read: Element, Bundle { axis, rows }: Bundle) -> usize {
        let seen_from = |row: i32| self.formula.nodes.shifted(read, Offset::along(axis, -row));
        if let Some(&known) = (0..rows as i32).find_map(|row| self.windows.get(&seen_from(row))) {
            return known;
        }
        let vicinity = read.shift.0.map(|shift| shift.saturating_add(WINDOW_RADIUS).div_euclid(2 * WINDOW_RADIUS + 1));
        let window = Window { node: read.node, reach: self.rim.shifted(read.shift) };
        let place = self.requests.place(Key::Window(read.node, vicinity), Place::Window(window));
        self.windows.insert(read, place);
        place
    }
}

/// The statements of one function.
struct Body<'l, 'a> {
    part: &'l mut Loop<'a>,
    bundle: Bundle,
    /// The outputs of each row in turn.
    outputs: Vec<Output>,
    /// The number in each value's name.
    values: IndexSet<Element>,
    /// The rows that are read, by their place and offset.
    lines: IndexSet<(usize, [i32; MAX_RANK - 1])>,
    per_row: Vec<String>,
    per_cell: Vec<String>,
}

impl<'l, 'a> Body<'l, 'a> {
    fn of(part: &'l mut Loop<'a>, computed: &[Element], bundle: Bundle) -> Body<'l, 'a> {
        let values = part.formula.repeated(&Vec::from_iter(part.outputs.iter().map(|output| output.value)), bundle);
        let outputs =
            values.into_iter().zip(part.outputs.iter().cycle()).map(|(value, &rest)| Output { value, ..rest });
        let outputs = outputs.collect();
        let (values, lines, per_row, per_cell) = Default::default();
        let mut body = Body { part, bundle, outputs, values, lines, per_row, per_cell };
        let mut stored = HashSet::new();
        for &value in computed {
            body.define(value, true);
            // A cell that is revised may yet be read, so those are stored last.
            for number in 0..body.outputs.len() {
                if body.outputs[number].value == value && body.outputs[number].revised.is_none() {
                    body.store(number);
                    stored.insert(number);
                }
            }
        }
        let rest: Vec<usize> = (0..body.outputs.len()).filter(|number| !stored.contains(number)).collect();
        rest.iter().for_each(|&number| _ = body.name(body.outputs[number].value));
        rest.into_iter().for_each(|number| body.store(number));
        body
    }

    fn store(&mut self, number: usize) {
        let Output { value, ty, .. } = self.outputs[number];
        let cast = if ty == self.part.formula.nodes.ty(value.node) { String::new() } else { format!(" as {ty}") };
        let statement = format!("output_{number}.set(column, {}{cast});", self.name(value));
        self.per_cell.push(statement);
        self.part.widest = self.part.widest.max(ty.size());
    }

    /// The name of a value. One that this loop does not compute is fetched where it is first used.
    fn name(&mut self, value: Element) -> String {
        let formula = self.part.formula;
        if !self.values.contains(&value) && formula.is_per_cell(value.node) {
            self.define(value, false);
        } else if !self.values.contains(&value) {
            for operand in formula.nodes.elements([value]) {
                if !self.values.contains(&operand) {
                    self.define(operand, true);
                }
            }
        }
        format!("value_{}", self.values.get_index_of(&value).expect("it has been defined"))
    }

    fn define(&mut self, value: Element, is_computed_here: bool) {
        let formula = self.part.formula;
        let expression = match self.part.anchors.get(&value.node).filter(|_| formula.stored.contains(&value.node)) {
            Some(&anchor) => self.load_scratch(Key::Shared(value.node), value, value.shift - anchor),
            None if formula.is_computed(value.node) && !is_computed_here => {
                self.load_scratch(Key::Carried { layer: self.part.layer, value }, value, Offset::ZERO)
            }
            None => self.expression(value),
        };
        let (number, ty) = (self.values.insert_full(value).0, formula.nodes.ty(value.node));
        let statements = if formula.is_per_cell(value.node) { &mut self.per_cell } else { &mut self.per_row };
        statements.push(format!("let value_{number}: {ty} = {expression};"));
    }

    fn expression(&mut self, value @ Element { node, shift }: Element) -> String {
        let Formula { nodes, rank, .. } = *self.part.formula;
        match &nodes[node] {
            Node::Const(number) => literal(*number),
            Node::Read(read) => {
                let rows = self.part.outputs.len();
                match self.part.outputs.iter().position(|output| output.revised == Some(read.version)) {
                    Some(own) => format!("output_{}.get(column, 0)", shift[self.bundle.axis] as usize * rows + own),
                    None => {
                        let window = self.part.window(value, self.bundle);
                        self.load(window, node, shift)
                    }
                }
            }
            &Node::Index(axis) if self.part.formula.spans_rows => {
                let place = self.part.requests.place(Key::Index(axis), Place::Index(axis));
                format!("{}.wrapping_add({})", self.load(place, node, Offset::ZERO), shift[axis])
            }
            &Node::Index(axis) if axis == rank - 1 => format!("row.index_along(column, {})", shift[axis]),
            &Node::Index(axis) => format!("row.index({}, {})", axis + MAX_RANK - rank, shift[axis]),
            &Node::Gather(Gather { version, grid, .. }, _) => {
                let source = self.part.requests.gathers.insert_full((version, grid)).0;
                let declaration = format!("let gather_{source} = row.gather({source});");
                if !self.per_row.contains(&declaration) {
                    self.per_row.push(declaration);
                }
                format!("gather_{source}.cell(&[{}])", self.operands(value).join(", "))
            }
            Node::Apply(op, operands) if !nodes.is_uniform(node) => {
                operation(*op, nodes.ty(operands[0].node), &self.operands(value))
            }
            _ => {
                let number = self.part.requests.uniforms.insert_full(node).0;
                if nodes.ty(node) == Type::Bool {
                    format!("row.flag({number})")
                } else {
                    format!("row.uniform({number})")
                }
            }
        }
    }

    fn operands(&mut self, value: Element) -> Vec<String> {
        self.part.formula.nodes.operands(value).into_iter().map(|operand| self.name(operand)).collect()
    }

    fn load_scratch(&mut self, key: Key, value: Element, shift: Offset) -> String {
        let place = self.part.requests.places.get_index_of(&key).expect("an earlier loop stores it");
        self.load(place, value.node, shift)
    }

    fn load(&mut self, place: usize, node: NodeId, shift: Offset) -> String {
        let (formula, offset) = (self.part.formula, self.row_offset(shift));
        let (line, is_new) = self.lines.insert_full((place, offset));
        let ty = formula.nodes.ty(node);
        if is_new {
            self.per_row.push(format!("let line_{line} = row.line::<{ty}>({place}, {offset:?});"));
        }
        if !formula.is_per_cell(node) {
            return format!("line_{line}.get(0, 0)");
        }
        self.part.widest = self.part.widest.max(ty.size());
        format!("line_{line}.get(column, {})", shift[formula.rank - 1])
    }

    /// `shift` along the first three of the runtime's four axes.
    fn row_offset(&self, shift: Offset) -> [i32; MAX_RANK - 1] {
        let (rank, mut offset) = (self.part.formula.rank, [0; MAX_RANK - 1]);
        offset[MAX_RANK - rank..].copy_from_slice(&shift.0[..rank - 1]);
        offset
    }

    fn print(self, name: String) -> Function {
        let [mut parameters, mut types, mut arguments] = [const { String::new() }; 3];
        let [mut opening, mut saves, mut restores] = [const { Vec::new() }; 3];
        for (number, &Output { place, ty, .. }) in self.outputs.iter().enumerate() {
            let offset = self.row_offset(Offset::along(self.bundle.axis, (number / self.part.outputs.len()) as i32));
            parameters += &format!(", output_{number}: &mut [{ty}]");
            types += &format!(", &mut [{ty}]");
            arguments += &format!(", row.output({place}, {offset:?})");
            opening.push(format!("let output_{number} = rt::Line::of(output_{number});"));
            if self.part.outputs.iter().any(|output| output.revised.is_some()) {
                saves.push(format!("let saved_{number} = run.save::<{ty}, {}>(output_{number});", self.part.lanes()));
                restores.push(format!("run.restore(output_{number}, saved_{number});"));
            }
        }
        let cells = nested("for column in run.columns() {", self.per_cell, "}");
        let runs = nested("for run in row.runs() {", [saves, cells, restores].concat(), "}");
        let inner = nested("unsafe {", [opening, self.per_row, runs].concat(), "}");
        let call = format!("(cells as unsafe fn(&rt::Row<'_>{types}))(row{arguments})");
        let outer = [
            vec!["#[allow(clippy::too_many_arguments)]".to_owned()],
            nested(&format!("#[inline(always)] unsafe fn cells(row: &rt::Row<'_>{parameters}) {{"), inner, "}"),
            vec![format!("row.with_simd(#[inline(always)] || unsafe {{ {call} }});")],
        ];
        let lines = nested(&format!("unsafe fn {name}(row: &rt::Row<'_>) {{"), outer.concat(), "}");
        Function { name, source: lines.iter().map(|line| format!("    {line}\n")).collect() }
    }
}

fn nested(opening: &str, lines: Vec<String>, closing: &str) -> Vec<String> {
    let indented = lines.into_iter().map(|line| format!("    {line}"));
    [opening.to_owned()].into_iter().chain(indented).chain([closing.to_owned()]).collect()
}
