//! Rust row functions, which the CPU engine runs.
//!
//! A function computes one stage along each row of a tile, [`LANES`] cells at a time. It knows
//! nothing of boundaries or buffers: every cell that it reads lies in a [`Window`] that the
//! runtime has made ready.
//!
//! The innermost loop has a fixed length and writes only to local arrays. So rustc vectorises it
//! with no scalar tail and no test for overlap, which it gives up on when there are many rows.

use crate::frozen::Frozen;
use crate::graph::{Element, MAX_RANK, Node, NodeId, Nodes, Reach, Stage};
use crate::number::{Op, Type, Value};
use indexmap::{IndexMap, IndexSet};
use std::collections::{HashMap, HashSet};

/// The cells that are computed together: one AVX-512 register of `f32`, or two of `f64`.
pub const LANES: usize = 16;

/// Shifts that are farther apart get separate windows, because a window may have to be copied whole.
const WINDOW_RADIUS: i32 = 8;

/// The values of one read over a tile, and a rim around it.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// A [`Node::Read`].
    pub node: NodeId,
    /// The rim.
    pub reach: Reach,
}

/// What the row function of a stage is given, in order. Its outputs are the stage's updates.
#[derive(Clone, Debug)]
pub struct Inputs {
    windows: IndexMap<(NodeId, [i32; MAX_RANK]), Window>,
    uniforms: IndexSet<NodeId>,
}

impl Inputs {
    /// The inputs of `stage`.
    pub fn of(graph: &Frozen, stage: &Stage) -> Inputs {
        let mut inputs = Inputs { windows: IndexMap::new(), uniforms: IndexSet::new() };
        for element @ Element { node, shift } in graph.nodes.elements(stage.values()) {
            match graph.nodes[node] {
                Node::Const(_) => {}
                Node::Read(_) => {
                    let reach = Reach::at(shift);
                    let window = inputs.windows.entry(window_key(element)).or_insert(Window { node, reach });
                    window.reach = window.reach.union(reach);
                }
                _ if graph.nodes.is_uniform(node) => _ = inputs.uniforms.insert(node),
                _ => {}
            }
        }
        inputs
    }

    /// The cells that it reads.
    pub fn windows(&self) -> impl Iterator<Item = Window> {
        self.windows.values().copied()
    }

    /// The numbers that the host computes for it.
    pub fn uniforms(&self) -> impl Iterator<Item = NodeId> {
        self.uniforms.iter().copied()
    }
}

fn window_key(read: Element) -> (NodeId, [i32; MAX_RANK]) {
    (read.node, read.shift.0.map(|shift| shift.saturating_add(WINDOW_RADIUS).div_euclid(2 * WINDOW_RADIUS + 1)))
}

/// A Rust expression of type `&'static [rt::RowFunction]`, with one function for each stage.
/// It expects the name `rt` to stand for the runtime's `__private` module.
pub fn row_functions(graph: &Frozen) -> String {
    let names: Vec<String> = (0..graph.stages.len()).map(|number| format!("stage_{number}")).collect();
    let functions: String =
        graph.stages.iter().zip(&names).map(|(stage, name)| Function::of(graph, stage).print(name)).collect();
    format!("{{\n{functions}    &[{}]\n}}", names.join(", "))
}

/// The statements of a row function, by the loop that they stand in.
struct Function<'a> {
    nodes: &'a Nodes,
    rank: usize,
    inputs: Inputs,
    /// The rows of the windows that are read so far.
    lines: IndexSet<(usize, [i32; MAX_RANK - 1])>,
    /// The block's parts of those.
    parts: HashSet<(usize, &'static str)>,
    per_tile: Vec<String>,
    per_row: Vec<String>,
    per_block: Vec<String>,
    per_lane: Vec<String>,
    stores: Vec<String>,
}

impl<'a> Function<'a> {
    fn of(graph: &'a Frozen, stage: &Stage) -> Function<'a> {
        let nodes = &graph.nodes;
        let inputs = Inputs::of(graph, stage);
        let declare = |(number, window): (usize, Window)| {
            format!("let window_{number} = tile.window::<{}>({number});", nodes.ty(window.node))
        };
        let mut function = Function {
            nodes,
            rank: stage.rank(),
            per_tile: inputs.windows().enumerate().map(declare).collect(),
            inputs,
            lines: IndexSet::new(),
            parts: HashSet::new(),
            per_row: Vec::new(),
            per_block: Vec::new(),
            per_lane: Vec::new(),
            stores: Vec::new(),
        };
        let mut names: HashMap<Element, String> = HashMap::new();
        for element in nodes.elements(stage.values()) {
            let name = format!("value_{}", names.len());
            function.define(&name, element, &names);
            names.insert(element, name);
        }
        for (number, value) in stage.values().enumerate() {
            let ty = nodes.ty(value.node);
            function.per_row.push(format!("let output_{number} = tile_row.output::<{ty}>({number});"));
            function.per_block.push(format!("let mut results_{number} = [0_{ty}; {LANES}];"));
            function.per_lane.push(format!("results_{number}[lane] = {};", names[&value]));
            function.stores.push(format!("block.store(output_{number}, results_{number});"));
        }
        function
    }

    fn define(&mut self, name: &str, element: Element, names: &HashMap<Element, String>) {
        let (nodes, node) = (self.nodes, element.node);
        let ty = nodes.ty(node);
        let value = match &nodes[node] {
            Node::Const(value) => literal(*value),
            Node::Read(_) => self.read(element),
            &Node::Index(axis) if axis == self.rank - 1 => format!("block.index(lane, {})", element.shift[axis]),
            &Node::Index(axis) => format!("tile_row.index({}, {})", axis + MAX_RANK - self.rank, element.shift[axis]),
            Node::Apply(op, _) if !nodes.is_uniform(node) => {
                let operands = nodes.operands(element);
                let names: Vec<&str> = operands.iter().map(|operand| names[operand].as_str()).collect();
                operation(*op, nodes.ty(operands[0].node), &names)
            }
            _ => {
                let number = self.inputs.uniforms.get_index_of(&node).expect("every other node is uniform");
                match ty {
                    Type::Bool => format!("tile.flag({number})"),
                    _ => format!("tile.uniform({number})"),
                }
            }
        };
        let statements = match (nodes.is_uniform(node), nodes.varies_along(node, self.rank - 1)) {
            (true, _) => &mut self.per_tile,
            (false, false) => &mut self.per_row,
            (false, true) => &mut self.per_lane,
        };
        statements.push(format!("let {name}: {ty} = {value};"));
    }

    fn read(&mut self, element: Element) -> String {
        let (window, _, &Window { reach, .. }) =
            self.inputs.windows.get_full(&window_key(element)).expect("every read has a window");
        let (last, from_corner) = (self.rank - 1, element.shift - reach.low);
        let mut row = [0; MAX_RANK - 1];
        row[MAX_RANK - self.rank..].copy_from_slice(&from_corner.0[..last]);
        if !self.nodes.varies_along(element.node, last) {
            return format!("window_{window}.cell(tile_row, {row:?})");
        }
        let (rim, column) = (reach.high[last] - reach.low[last], from_corner[last]);
        let (line, is_new) = self.lines.insert_full((window, row));
        if is_new {
            self.per_row.push(format!("let line_{line} = window_{window}.line(tile_row, {row:?}, {rim});"));
        }
        let parity = if column % 2 == 0 { "even" } else { "odd" };
        if self.parts.insert((line, parity)) {
            self.per_block.push(format!("let {parity}_{line} = block.for_{parity}_columns(line_{line}, {rim});"));
        }
        match column {
            0 => format!("{parity}_{line}[lane]"),
            _ => format!("{parity}_{line}[lane + {column}]"),
        }
    }

    fn print(&self, name: &str) -> String {
        let indented = |depth: usize, statements: &[String]| -> String {
            statements.iter().map(|statement| format!("{}{statement}\n", "    ".repeat(depth))).collect()
        };
        format!(
            "    fn {name}(tile: &rt::Tile<'_>) {{
        rt::with_simd(#[inline(always)] || {{
{}            for tile_row in tile.rows() {{
{}                for block in tile_row.blocks() {{
{}                    for lane in 0..{LANES} {{
{}                    }}
{}                }}
            }}
        }});
    }}\n",
            indented(3, &self.per_tile),
            indented(4, &self.per_row),
            indented(5, &self.per_block),
            indented(6, &self.per_lane),
            indented(5, &self.stores),
        )
    }
}

fn literal(value: Value) -> String {
    match value {
        Value::Bool(x) => x.to_string(),
        Value::I32(x) => x.to_string(),
        Value::I64(x) => x.to_string(),
        Value::F32(x) => format!("f32::from_bits({:#x}) /* {x:?} */", x.to_bits()),
        Value::F64(x) => format!("f64::from_bits({:#x}) /* {x:?} */", x.to_bits()),
    }
}

/// What [`Op::evaluate`] computes, on the variables `operands`, of which the first has type `ty`.
fn operation(op: Op, ty: Type, operands: &[&str]) -> String {
    let a = operands[0];
    let method = |name: &str| format!("{a}.{name}({})", operands[1..].join(", "));
    let exact = |path: &str| format!("rt::{path}({})", operands.join(", "));
    let infix = |symbol: &str| format!("{a} {symbol} {}", operands[1]);
    match (op, ty.is_integer()) {
        (Op::Group, _) => a.to_owned(),
        (Op::Cast(to), _) => format!("{a} as {to}"),
        (Op::Select, _) => format!("if {a} {{ {} }} else {{ {} }}", operands[1], operands[2]),
        (Op::Not, _) => format!("!{a}"),
        (Op::And, _) => infix("&"),
        (Op::Or, _) => infix("|"),
        (Op::Xor, _) => infix("^"),
        (Op::Eq, _) => infix("=="),
        (Op::Ne, _) => infix("!="),
        (Op::Lt, _) => infix("<"),
        (Op::Le, _) => infix("<="),
        (Op::Shl, _) => format!("{a}.wrapping_shl({} as u32)", operands[1]),
        (Op::Shr, _) => format!("{a}.wrapping_shr({} as u32)", operands[1]),
        (Op::Signum, _) => method("signum"),
        (Op::Sqrt, _) => method("sqrt"),
        (Op::Floor, _) => method("floor"),
        (Op::Ceil, _) => method("ceil"),
        (Op::Round, _) => method("round"),
        (Op::Trunc, _) => method("trunc"),
        (Op::Fma, _) => method("mul_add"),
        (Op::Call(function), _) => method(function.method()),

        (Op::Neg, true) => method("wrapping_neg"),
        (Op::Abs, true) => method("wrapping_abs"),
        (Op::Add, true) => method("wrapping_add"),
        (Op::Sub, true) => method("wrapping_sub"),
        (Op::Mul, true) => method("wrapping_mul"),
        (Op::Div, true) => exact("Division::quotient"),
        (Op::Rem, true) => exact("Division::remainder"),
        (Op::RemEuclid, true) => exact("Division::modulo"),
        (Op::Min, true) => method("min"),
        (Op::Max, true) => method("max"),

        (Op::Neg, false) => format!("-{a}"),
        (Op::Abs, false) => method("abs"),
        (Op::Add, false) => infix("+"),
        (Op::Sub, false) => infix("-"),
        (Op::Mul, false) => infix("*"),
        (Op::Div, false) => infix("/"),
        (Op::Rem, false) => infix("%"),
        (Op::RemEuclid, false) => method("rem_euclid"),
        (Op::Min, false) => exact("Extremes::least"),
        (Op::Max, false) => exact("Extremes::greatest"),
    }
}
