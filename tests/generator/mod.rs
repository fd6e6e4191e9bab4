//! Draws the text of a random `stencil!` program that is valid at every shape and stays finite.
//!
//! Every expression knows how far it reads without a boundary rule, and a loop's region is chosen last, to fit. Every
//! float expression also knows a bound on its size, and is scaled so that grids stay between -1 and 1.

mod expression;
mod fields;
mod grids;
mod loops;
mod module;
mod points;
mod reductions;
mod rounding;
mod statements;
mod subscripts;
mod sums;
mod sweeps;
mod term;
mod types;

use std::collections::BTreeSet;

use fastrand::Rng;

use self::grids::Grid;
use self::loops::Scope;
pub use self::module::programs;
use self::reductions::Total;
use self::rounding::Rounding;
pub use self::sweeps::sweeps;
use self::term::Term;
use self::types::Type;

// What successive programs are like. The lengths of the cycles are coprime, also to the 4 of simple programs.
const RANKS: [usize; 11] = [2, 3, 2, 1, 3, 2, 3, 2, 4, 2, 3];
const FUSABLE: [bool; 5] = [true, true, false, true, false];
const ARITHMETIC: [Arithmetic; 7] = {
    use Arithmetic::*;
    [Smooth, Mixed, Mixed, Integer, Smooth, Strict, Mixed]
};
const GENERIC_EVERY: u64 = 9;

/// What a program computes with, which decides how close to its written form it must stay.
#[derive(Clone, Copy, PartialEq)]
enum Arithmetic {
    Mixed,
    /// Anything, under `#[strict]`.
    Strict,
    Integer,
    /// Floats, and no operation that jumps or is steep, so that [`Rounding`] holds.
    Smooth,
}

struct Generator {
    random: Rng,
    number: u64,
    rank: usize,
    arithmetic: Arithmetic,
    /// The types to draw from; the first is that of most grids.
    types: Vec<Type>,
    /// Whether to avoid everything that ends a kernel.
    fusable: bool,
    /// Whether to stay with a few linear statements, which fuse the deepest.
    simple: bool,
    /// The largest offset of a single read.
    radius: i64,
    grids: Vec<Grid>,
    /// Those after the grids.
    parameters: Vec<Parameter>,
    /// The parameters that are results, each with the Rust that makes it.
    outputs: Vec<(String, String)>,
    totals: Vec<Total>,
    /// Constants and point functions.
    items: BTreeSet<String>,
    /// Of all the statements, each run once.
    rounding: Rounding,
    /// Whether a statement of the time loop is an error on an empty grid.
    needs_cells: bool,
    in_time_loop: bool,
    scope: Scope,
    names: usize,
}

struct Parameter {
    name: String,
    ty: String,
    /// Rust that makes the argument.
    argument: String,
}

impl Generator {
    fn new(seed: u64, number: u64) -> Generator {
        let mut random = Rng::with_seed(Rng::with_seed(seed).u64(..) ^ number).fork();
        let rank = RANKS[number as usize % RANKS.len()];
        let radii: &[i64] = match rank {
            1 | 2 => &[1, 1, 1, 2, 2, 3, 4, 5],
            3 => &[1, 1, 1, 2, 2, 3],
            _ => &[1],
        };
        let mut generator = Generator {
            radius: radii[random.usize(..radii.len())],
            random,
            number,
            rank,
            arithmetic: ARITHMETIC[number as usize % ARITHMETIC.len()],
            types: Vec::new(),
            fusable: FUSABLE[number as usize % FUSABLE.len()],
            simple: number.is_multiple_of(4),
            grids: Vec::new(),
            parameters: Vec::new(),
            outputs: Vec::new(),
            totals: Vec::new(),
            items: BTreeSet::new(),
            rounding: Rounding::CELL,
            needs_cells: false,
            in_time_loop: false,
            scope: Scope::default(),
            names: 0,
        };
        generator.draw_types(number.is_multiple_of(GENERIC_EVERY));
        generator.draw_grids();
        generator
    }

    fn draw_types(&mut self, is_generic: bool) {
        let floats = [Type::F32, Type::F64];
        let float = if is_generic { Type::Real } else { self.pick(&floats) };
        self.types = match self.arithmetic {
            Arithmetic::Integer => [&[self.pick(&Type::INTEGERS)][..], &Type::INTEGERS].concat(),
            Arithmetic::Smooth => vec![float, self.pick(&floats)],
            Arithmetic::Mixed | Arithmetic::Strict => [&[float][..], &floats, &Type::INTEGERS].concat(),
        };
    }

    fn source(&mut self) -> String {
        let mut body = vec![format!("let [{}] = a.shape();", list((0..self.rank).map(|axis| format!("n{axis}"))))];
        let before = if self.chance(0.15) { self.full_loop(None) } else { Vec::new() };
        let time_loop = self.time_loop();
        let after = if self.chance(0.15) { self.full_loop(None) } else { Vec::new() };
        if self.needs_cells {
            body.push("let steps: usize = if a.shape().contains(&0) { 0 } else { steps };".into());
            body.extend((0..self.rank).map(|axis| format!("let middle{axis}: usize = n{axis} / 2;")));
        }
        if !self.fusable && self.rank > 1 {
            body.push("let side: usize = n0.min(n1);".into());
        }
        body.extend(self.totals.iter().map(|Total { name, ty, start }| format!("let mut {name}: {ty} = {start};")));
        let result = format!("Ok({})", self.each_total(|total| total.name.clone()));
        body.extend([before, time_loop, after, vec![result]].concat());

        let mut lines: Vec<String> = self.items.iter().cloned().collect();
        if self.arithmetic == Arithmetic::Strict {
            lines.push("#[strict]".into());
        }
        lines.push(format!("fn program{}(", self.types[0].generics()));
        lines.extend(self.grids.iter().map(|grid| format!("    {},", grid.declaration())));
        lines.extend(self.parameters.iter().map(|Parameter { name, ty, .. }| format!("    {name}: {ty},")));
        lines.push("    steps: usize,".into());
        lines.extend(block(&format!(") -> Result<{}>", self.each_total(|total| total.ty.to_string())), body));
        block("stencil!", lines).join("\n") + "\n"
    }

    /// A Rust tuple with an item for each of the totals.
    fn each_total(&self, item: fn(&Total) -> String) -> String {
        format!("({})", String::from_iter(self.totals.iter().map(|total| item(total) + ",")))
    }

    fn is_smooth(&self) -> bool {
        self.arithmetic == Arithmetic::Smooth
    }

    fn is_generic(&self) -> bool {
        self.types[0] == Type::Real
    }

    /// A subscript for an axis of `steps + 1` cells.
    fn step(&self) -> &'static str {
        if self.in_time_loop { "t" } else { "0" }
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.random.f64() < probability
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn any_type(&mut self) -> Type {
        if self.chance(0.5) { self.types[0] } else { self.pick(&self.types.clone()) }
    }

    fn fresh_name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    /// Notes that the current loop writes `value`.
    fn store(&mut self, value: &Term) {
        self.scope.require(value.margins);
        self.rounding = self.rounding.then(value.rounding);
    }

    /// Defines a function on `ty`, given all that follows its name, and returns the name.
    fn point_function(&mut self, stem: &str, ty: Type, definition: &str) -> String {
        let name = format!("{stem}_{ty}").to_lowercase();
        self.items.insert(format!("#[point] fn {name}{}{definition}", ty.generics()));
        name
    }

    /// A new parameter, whose argument is `argument`.
    fn parameter(&mut self, stem: &str, ty: String, argument: &str) -> String {
        let name = self.fresh_name(stem);
        self.parameters.push(Parameter { name: name.clone(), ty, argument: argument.into() });
        name
    }

    /// A new parameter that is a number or nested arrays of numbers; floats are between 0 and 1.
    fn host_value(&mut self, ty: Type, lengths: &[i64]) -> String {
        self.parameter(if lengths.is_empty() { "s" } else { "w" }, ty.nested(lengths), "inputs.host()")
    }

    /// A new parameter that is a grid to read.
    fn input_grid(&mut self, stem: &str, ty: Type, shape: Vec<String>) -> String {
        self.parameter(stem, format!("&Grid<{ty}, {}>", shape.len()), &format!("&inputs.grid([{}])?", list(shape)))
    }

    /// A new parameter that is a grid of small whole numbers, and one of the results.
    fn output_grid(&mut self, stem: &str, ty: Type, shape: Vec<String>) -> String {
        let name = self.fresh_name(stem);
        let ty = format!("&mut Grid<{ty}, {}>", shape.len());
        self.parameters.push(Parameter { name: name.clone(), ty, argument: format!("&mut {name}") });
        self.outputs.push((name.clone(), format!("inputs.whole_grid([{}])?", list(shape))));
        name
    }
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}

/// A list in parentheses, unless it has just one item.
fn tuple(items: Vec<String>) -> String {
    if items.len() == 1 { list(items) } else { format!("({})", list(items)) }
}

fn block(head: &str, body: Vec<String>) -> Vec<String> {
    let indented = body.into_iter().map(|line| format!("    {line}"));
    [format!("{head} {{")].into_iter().chain(indented).chain(["}".into()]).collect()
}
