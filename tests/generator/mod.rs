//! Draws the text of a random `stencil!` program that is valid at every shape and stays finite.
//!
//! Every expression knows how far it reads without a boundary rule, and a loop's region is chosen last, to fit. Every
//! float expression also knows a bound on its size, and is scaled so that grids stay between -1 and 1.

mod expression;
mod grids;
mod loops;
mod statements;
mod sums;
mod term;

use std::collections::BTreeSet;

use fastrand::Rng;

use self::grids::Grid;
use self::loops::Scope;
use self::term::Type;

/// The ranks of successive programs. Its length is coprime to that of the cycle of barriers.
const RANKS: [usize; 11] = [2, 3, 2, 1, 3, 2, 3, 2, 4, 2, 3];

struct Generator {
    random: Rng,
    rank: usize,
    /// Whether to avoid everything that ends a kernel.
    fusable: bool,
    /// Whether to stay with a few linear statements, which fuse the deepest.
    simple: bool,
    /// The largest offset of a single read.
    radius: i64,
    grids: Vec<Grid>,
    /// Those after the grids.
    parameters: Vec<Parameter>,
    /// Constants and point functions.
    items: BTreeSet<String>,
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

/// A Rust module that defines `PROGRAM`.
pub fn module(seed: u64, number: u64) -> String {
    let mut generator = Generator::new(seed, number);
    let source = generator.source();
    let Generator { rank, fusable, grids, parameters, .. } = generator;
    let make: String = grids.iter().map(|grid| format!("        {}\n", grid.construction())).collect();
    let arguments = grids.iter().map(Grid::argument).chain(parameters.into_iter().map(|parameter| parameter.argument));
    let arguments = list(arguments);
    let bits = list(grids.iter().map(|grid| format!("bits(&{})?", grid.name)));
    format!(
        r#"mod program_{number} {{
    use crate::random::{{Inputs, RandomProgram, bits}};
    use stencil_runtime::{{Device, Grid, Result, stencil}};

{source}
    fn run(device: &Device, shape: &[usize], steps: usize, seed: u64) -> Result<Vec<Vec<u64>>> {{
        let mut inputs = Inputs::new(device, seed);
{make}        program({arguments}, steps)?;
        Ok(vec![{bits}])
    }}

    pub const PROGRAM: RandomProgram = RandomProgram {{
        name: "program {number} of seed {seed}",
        source: {source:?},
        rank: {rank},
        fusable: {fusable},
        kernels: &KERNELS,
        run,
    }};
}}

"#
    )
}

impl Generator {
    fn new(seed: u64, number: u64) -> Generator {
        let mut random = Rng::with_seed(Rng::with_seed(seed).u64(..) ^ number).fork();
        let rank = RANKS[number as usize % RANKS.len()];
        let radii: &[i64] = match rank {
            1 | 2 => &[1, 1, 1, 2, 2, 3, 3, 5],
            3 => &[1, 1, 1, 2, 2, 3],
            _ => &[1],
        };
        let mut generator = Generator {
            radius: radii[random.usize(..radii.len())],
            random,
            rank,
            fusable: number % 3 != 2,
            simple: number.is_multiple_of(4),
            grids: Vec::new(),
            parameters: Vec::new(),
            items: BTreeSet::new(),
            needs_cells: false,
            in_time_loop: false,
            scope: Scope::default(),
            names: 0,
        };
        generator.draw_grids();
        generator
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
        body.extend([before, time_loop, after, vec!["Ok(())".into()]].concat());

        let mut lines: Vec<String> = self.items.iter().cloned().collect();
        lines.extend(["#[kernels(KERNELS)]".into(), "fn program(".into()]);
        lines.extend(self.grids.iter().map(|grid| format!("    {},", grid.declaration())));
        lines.extend(self.parameters.iter().map(|Parameter { name, ty, .. }| format!("    {name}: {ty},")));
        lines.push("    steps: usize,".into());
        lines.extend(block(") -> Result<()>", body));
        block("stencil!", lines).join("\n") + "\n"
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.random.f64() < probability
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn fresh_name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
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
