//! Draws the text of a random `stencil!` program that is valid at every shape and stays finite.
//!
//! Every expression knows how far it reads without a boundary rule, and a loop's region is chosen last, to fit. Every
//! float expression also knows a bound on its size, and is scaled so that grids stay between -1 and 1.
//!
//! The same text also holds the program as [`plain`] Rust. `STENCIL_TEST_PROGRAMS`, `_SWEEPS` and `_SCRIPTS` say how
//! many are drawn, and `STENCIL_TEST_SEED` which. A program depends only on the seed and its own number, so a larger
//! count adds programs and changes none.

mod delicate;
mod elementary;
mod expression;
mod fields;
mod grids;
mod loops;
mod module;
mod plain;
mod points;
mod reductions;
mod scripts;
mod statements;
mod subscripts;
mod sums;
mod sweeps;
mod term;
mod types;

use std::collections::BTreeSet;
use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use fastrand::Rng;

use self::grids::Grid;
use self::loops::Scope;
use self::module::drawing;
use self::plain::either;
use self::reductions::Total;
use self::types::Type;

// What successive programs are like. The lengths of the cycles are coprime, also to the 4 of simple programs.
const RANKS: [usize; 11] = [2, 3, 2, 1, 3, 2, 3, 2, 4, 2, 3];
const FUSABLE: [bool; 5] = [true, true, false, true, false];
const ARITHMETIC: [Arithmetic; 7] = {
    use Arithmetic::*;
    [Smooth, Mixed, Mixed, Integer, Smooth, Strict, Mixed]
};
const GENERIC_EVERY: u64 = 9;
const FLUSHING: [bool; 13] = [false, true, false, false, true, true, false, false, false, true, false, false, false];
/// What a program that flushes begins with.
const FLUSH: &str = "#[subnormals(flush)]";

/// Writes one form of the programs, the sweeps and the scripts, for a build script.
pub fn write(form: fn(Drawn) -> String) -> Result<(), Box<dyn Error>> {
    let (folder, seed) = (PathBuf::from(env::var("OUT_DIR")?), setting("STENCIL_TEST_SEED", 1)?);
    fs::write(folder.join("programs.rs"), form(module::programs(seed, setting("STENCIL_TEST_PROGRAMS", 48)?)))?;
    fs::write(folder.join("sweeps.rs"), form(sweeps::sweeps(seed, setting("STENCIL_TEST_SWEEPS", 24)?)))?;
    fs::write(folder.join("scripts.rs"), form(scripts::scripts(seed, setting("STENCIL_TEST_SCRIPTS", 16)?)))?;
    Ok(())
}

fn setting(name: &str, default: u64) -> Result<u64, String> {
    println!("cargo::rerun-if-env-changed={name}");
    match env::var(name) {
        Ok(text) => text.parse().map_err(|_| format!("{name} must be a whole number, not `{text}`")),
        Err(_) => Ok(default),
    }
}

/// Rust items, in two forms.
pub struct Drawn {
    /// With `stencil!`.
    pub source: String,
    /// Without.
    pub plain: String,
}

impl Drawn {
    /// The items of one program, from the statements of its plain form.
    fn of(source: String, statements: &str, is_strict: bool, sums_floats: bool) -> Drawn {
        let (flushes, is_exact) = (source.contains(FLUSH), is_strict && !sums_floats);
        let plain = format!(
            "use crate::prelude::*;\n\
             pub const PROGRAM: Plain =\n\
             Plain {{ is_strict: {is_strict}, is_exact: {is_exact}, flushes: {flushes}, run }};\n\
             fn run(shape: &[usize], steps: usize, seed: u64) -> Vec<Vec<Expected>> {{\n\
             let mut inputs = Draws::new(seed, {flushes});\n{statements}\n}}\n"
        );
        Drawn { source, plain }
    }

    /// Named modules that each define a `PROGRAM`, of one type in each form, and a list of those.
    fn listed(name: &str, [ty, plain]: [&str; 2], modules: Vec<(String, Drawn)>) -> Drawn {
        let programs = list(modules.iter().map(|(module, _)| format!("{module}::PROGRAM")));
        let items = |ty: &str, form: fn(&Drawn) -> &String| {
            let modules = modules.iter().map(|(module, items)| format!("mod {module} {{\n{}}}\n", form(items)));
            format!("{}pub static {name}: &[super::{ty}] = &[{programs}];\n", String::from_iter(modules))
        };
        Drawn { source: items(ty, |items| &items.source), plain: items(plain, |items| &items.plain) }
    }
}

/// What a program computes with.
#[derive(Clone, Copy, PartialEq)]
enum Arithmetic {
    Mixed,
    /// Anything, under `#[strict]`.
    Strict,
    Integer,
    /// Floats, and no operation that jumps or is steep, so that no rounding is magnified.
    Smooth,
    /// One type of float, in formulas that [`delicate`] draws.
    Delicate,
}

struct Generator {
    random: Rng,
    /// Chooses among ways to write one thing, so that those choices change no other.
    spelling: Rng,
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
    /// The parameters that are results, as the variables that are lent for them.
    outputs: Vec<Parameter>,
    totals: Vec<Total>,
    /// Whether a reduction sums floats.
    sums_floats: bool,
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

impl Generator {
    fn new(seed: u64, number: u64) -> Generator {
        let (rank, arithmetic) = (RANKS[number as usize % RANKS.len()], ARITHMETIC[number as usize % ARITHMETIC.len()]);
        Generator::with(seed, number, rank, arithmetic)
    }

    fn delicate(seed: u64, number: u64) -> Generator {
        Generator::with(!seed, number, 1 + number as usize % 2, Arithmetic::Delicate)
    }

    fn with(seed: u64, number: u64, rank: usize, arithmetic: Arithmetic) -> Generator {
        let mut random = Rng::with_seed(Rng::with_seed(seed).u64(..) ^ number).fork();
        let radii: &[i64] = match rank {
            1 | 2 => &[1, 1, 1, 2, 2, 3, 4, 5],
            3 => &[1, 1, 1, 2, 2, 3],
            _ => &[1],
        };
        let mut generator = Generator {
            radius: radii[random.usize(..radii.len())],
            random,
            spelling: Rng::with_seed(seed ^ number << 32),
            number,
            rank,
            arithmetic,
            types: Vec::new(),
            fusable: FUSABLE[number as usize % FUSABLE.len()],
            simple: number.is_multiple_of(4),
            grids: Vec::new(),
            parameters: Vec::new(),
            outputs: Vec::new(),
            totals: Vec::new(),
            sums_floats: false,
            items: BTreeSet::new(),
            needs_cells: false,
            in_time_loop: false,
            scope: Scope::default(),
            names: 0,
        };
        generator.draw_types(arithmetic != Arithmetic::Delicate && number.is_multiple_of(GENERIC_EVERY));
        generator.draw_grids();
        generator
    }

    fn draw_types(&mut self, is_generic: bool) {
        let floats = [Type::F32, Type::F64];
        let float = if is_generic { Type::Real } else { self.pick(&floats) };
        self.types = match self.arithmetic {
            Arithmetic::Integer => [&[self.pick(&Type::INTEGERS)][..], &Type::INTEGERS].concat(),
            Arithmetic::Smooth => vec![float, self.pick(&floats)],
            Arithmetic::Delicate => vec![float],
            Arithmetic::Mixed | Arithmetic::Strict => [&[float][..], &floats, &Type::INTEGERS].concat(),
        };
    }

    /// The program's statements.
    fn body(&mut self) -> Vec<String> {
        let mut body = vec![format!("let [{}] = a.shape();", list((0..self.rank).map(|axis| format!("n{axis}"))))];
        if self.arithmetic == Arithmetic::Delicate {
            return [body, self.delicate_body()].concat();
        }
        let before = if self.chance(0.15) { self.full_loop(None) } else { Vec::new() };
        let time_loop = self.time_loop();
        let after = if self.chance(0.15) { self.full_loop(None) } else { Vec::new() };
        let size = either("usize", "i64");
        if self.needs_cells {
            body.push(format!("let steps: {size} = if a.shape().contains(&0) {{ 0 }} else {{ steps }};"));
            body.extend((0..self.rank).map(|axis| format!("let middle{axis}: {size} = n{axis} / 2;")));
        }
        if !self.fusable && self.rank > 1 {
            body.push(format!("let side: {size} = n0.min(n1);"));
        }
        body.extend(self.totals.iter().map(Total::declaration));
        [body, before, time_loop, after].concat()
    }

    fn flushes(&self) -> bool {
        self.arithmetic != Arithmetic::Delicate && FLUSHING[self.number as usize % FLUSHING.len()]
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

    /// Defines a function on `ty`, given all that follows its name, and returns the name.
    fn point_function(&mut self, stem: &str, ty: Type, definition: &str) -> String {
        let name = format!("{stem}_{ty}").to_lowercase();
        // The plain form of one that moves a field is written out at each call.
        let plain = if definition.contains("Field<") { String::new() } else { format!("fn {name}{definition}") };
        self.items.insert(either(format!("#[point] fn {name}{}{definition}", ty.generics()), plain));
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
        let ty = format!("&Grid<{ty}, {}>", shape.len());
        self.parameter(stem, ty, &format!("&{}", drawing(&format!("grid([{}])", list(shape)))))
    }

    /// A new parameter that is a grid of small whole numbers, and one of the results.
    fn output_grid(&mut self, stem: &str, ty: Type, shape: Vec<String>) -> String {
        let name = self.fresh_name(stem);
        let (ty, argument) =
            (format!("Grid<{ty}, {}>", shape.len()), drawing(&format!("whole_grid([{}])", list(shape))));
        self.parameters.push(Parameter {
            name: name.clone(),
            ty: format!("&mut {ty}"),
            argument: format!("&mut {name}"),
        });
        self.outputs.push(Parameter { name: name.clone(), ty, argument });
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
