//! Draws programs of loops, branches, jumps, calls and arithmetic on totals, around a few plain grid statements.
//!
//! They are `#[strict]` and sum no floats, so their plain form gives the same bits with Rust's own numbers.

use fastrand::Rng;

use super::plain::{as_written, either, source};
use super::{Drawn, block};

/// The modules of `count` such programs, and their list.
pub fn scripts(seed: u64, count: u64) -> Drawn {
    let modules = (0..count).map(|number| {
        let random = Rng::with_seed(Rng::with_seed(seed).u64(..) ^ number).fork();
        let text =
            Writer { random, floats: Vec::new(), counters: Vec::new(), loops: Vec::new(), names: 0, segments: 0 }
                .items();
        let (program, plain) = (source(&text), as_written(&text));
        let source = format!(
            "use stencil_runtime::*;\nstencil! {{\n{program}}}\n\
             pub const PROGRAM: crate::random::scripts::RandomScript =\n\
                 crate::random::scripts::RandomScript {{ source: {program:?}, program }};\n"
        );
        let plain =
            format!("use crate::planes::*;\n{plain}\npub const PROGRAM: super::super::PlainScript = program;\n");
        (format!("script_{number}"), Drawn { source, plain })
    });
    Drawn::listed("SCRIPTS", ["RandomScript", "PlainScript"], modules.collect())
}

/// Each is compiled, so no more are begun after so many.
const MOST_SEGMENTS: usize = 7;

struct Writer {
    random: Rng,
    /// The variables in scope, beside `x`, `y`, `k` and `count`.
    floats: Vec<String>,
    counters: Vec<String>,
    /// The labels of the loops around here, some of them empty.
    loops: Vec<String>,
    names: usize,
    segments: usize,
}

fn parameter(rule: &str, name: &str, mutable: &str) -> String {
    either(format!("#[boundary({rule})] {name}: &{mutable}Grid<f64, 2>"), format!("{name}: &{mutable}Plane"))
}

/// `forall (i, j) in grid { grid = value; }`, where `plain` is the value from `i` and `j`.
fn update(grid: &str, value: &str, plain: &str) -> String {
    either(
        format!("forall (i, j) in {grid} {{ {grid} = {value}; }}"),
        format!("*{grid} = {grid}.like(|i, j| {plain});"),
    )
}

fn reduce(grid: &str, statement: &str, plain: &str) -> String {
    either(format!("forall (i, j) in {grid} {{ {statement} }}"), format!("for (i, j) in {grid}.points() {{ {plain} }}"))
}

fn function(head: &str, body: Vec<String>) -> Vec<String> {
    [vec![either("#[strict]", "")], block(&format!("fn {head}"), body)].concat()
}

impl Writer {
    fn items(mut self) -> String {
        let (a, b) = (parameter("periodic", "a", "mut "), parameter("clamp", "b", "mut "));
        let turn =
            [update("a", "0.5 * a[i, j - 1] - w * a", "0.5 * a.wrapped(i, j - 1) - w * a.at(i, j)"), "Ok(())".into()];
        let lift = [update("u", "0.8 * u + 0.1", "0.8 * u.at(i, j) + 0.1"), "Ok(())".into()];
        let peak = [
            "let mut top: f64 = -2.0;".into(),
            reduce("u", "top = top.max(u);", "top = top.max(u.at(i, j));"),
            "Ok(top)".into(),
        ];
        let settle = "for round in 0..most { if peak(a)? < limit { return Ok(round); } turn(a, 0.25)?; } Ok(most)";
        let start = "let (mut x, mut y): (f64, f64) = (0.3, -0.4); let mut k: i64 = 0; let mut count: usize = 1;";
        let body = [vec![start.into()], self.repeated(2), self.statements(0, 2), vec![END.into()]].concat();
        let items = [
            function(&format!("turn({a}, w: f64) -> Result<()>"), turn.into()),
            function(&format!("lift({}) -> Result<()>", parameter("none", "u", "mut ")), lift.into()),
            function(&format!("peak({}) -> Result<f64>", parameter("none", "u", "")), peak.into()),
            function(&format!("settle({a}, limit: f64, most: usize) -> Result<usize>"), vec![settle.into()]),
            function(&format!("program({a}, {b}, n: usize, log: &mut Vec<f64>) -> Result<[f64; 4]>"), body),
        ];
        items.concat().join("\n")
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names)
    }

    fn variable(&mut self) -> String {
        let latest = self.floats.last().filter(|_| self.random.bool()).cloned();
        latest.unwrap_or_else(|| self.pick(&[&self.floats[..], &["x".into(), "y".into()]].concat()))
    }

    /// A `usize`.
    fn counter(&mut self) -> String {
        self.pick(&[&self.counters[..], &self.counters, &["count".into()]].concat())
    }

    /// A float between -1 and 1.
    fn float(&mut self) -> String {
        let (p, q, t) = (self.variable(), self.variable(), self.counter());
        match self.random.u32(..6) {
            0 => format!("({p} - 0.7 * {q}).clamp(-1.0, 1.0)"),
            1 => format!("{p} / (0.5 + {p}.abs() + {q} * {q})"),
            2 => format!("({p} * 37.0).fract()"),
            3 => "(k % 7) as f64 * 0.125".into(),
            4 => format!("(({t} % 9) as f64).sqrt() / 3.0"),
            _ => format!("if {} {{ 0.25 }} else {{ -({p} * 5.0).fract() }}", self.condition()),
        }
    }

    /// One that mostly fails.
    fn condition(&mut self) -> String {
        let (p, t) = (self.variable(), self.counter());
        match self.random.u32(..6) {
            0 => format!("{t} % 3 == 2"),
            1 => "k % 4 == 1".into(),
            2 => format!("{t} > 0 && {p} < {}", self.variable()),
            _ => format!("({p} * 91.0).fract().abs() < 0.25"),
        }
    }

    /// Some statements, with loops and branches so deep.
    fn statements(&mut self, depth: u32, most: usize) -> Vec<String> {
        let (known, count) = (self.floats.len(), self.random.usize(most.div_ceil(2)..=most));
        let statements = Vec::from_iter((0..count).flat_map(|_| self.statement(depth)));
        self.floats.truncate(known);
        statements
    }

    fn statement(&mut self, depth: u32) -> Vec<String> {
        match self.random.u32(..12) {
            0..3 if self.segments < MOST_SEGMENTS => self.reduction(),
            3..6 if self.segments < MOST_SEGMENTS => self.work(),
            6 | 7 if depth > 0 && self.segments < MOST_SEGMENTS => self.repeated(depth - 1),
            8 if depth > 0 => {
                let (condition, then) = (self.condition(), self.statements(depth - 1, 2));
                let mut lines = block(&format!("if {condition}"), then);
                lines.extend(
                    self.random.bool().then(|| block("else", self.statements(depth - 1, 2))).into_iter().flatten(),
                );
                lines
            }
            9 | 10 if !self.loops.is_empty() => self.jump(),
            _ => vec![match self.random.u32(..4) {
                0 => format!("count += {} % 3;", self.counter()),
                1 => format!("(x, y) = (y, {});", self.float()),
                _ => format!("{} = {};", self.pick(&["x", "y"]), self.float()),
            }],
        }
    }

    /// Statements that change grids.
    fn work(&mut self) -> Vec<String> {
        self.segments += 1;
        let (value, w, t) = (self.float(), self.name("w"), self.counter());
        let statement = match self.random.u32(..11) {
            0 | 1 => update(
                "a",
                &format!("0.6 * a[i - 1, j] - 0.3 * {w} * b"),
                &format!("0.6 * a.wrapped(i - 1, j) - 0.3 * {w} * b.at(i, j)"),
            ),
            2 | 3 => {
                update("a", &format!("0.5 * a + 0.5 * {w} * b"), &format!("0.5 * a.at(i, j) + 0.5 * {w} * b.at(i, j)"))
            }
            4 => update(
                "b",
                &format!("0.7 * b[i + 1, j] - 0.05 * ({t} % 5) as f64"),
                &format!("0.7 * b.clamped(i + 1, j) - 0.05 * ({t} % 5) as f64"),
            ),
            5 => either("swap(a, b);", "std::mem::swap(a, b);"),
            6 => either(format!("b[{t} % 2, 1] = {w};"), format!("b.set({t} as i64 % 2, 1, {w});")),
            7 => either(
                format!("sweep (i, j) in b {{ b = 0.5 * b[i, j - 1] + 0.4 * {w} * a; }}"),
                format!(
                    "for (i, j) in b.points() {{ b.set(i, j, 0.5 * b.clamped(i, j - 1) + 0.4 * {w} * a.at(i, j)); }}"
                ),
            ),
            8 => format!("count += settle(a, 0.2 * {w}, 3)?;"),
            _ => format!("turn({}, 0.5 * {w})?; lift({})?;", self.pick(&["a", "b"]), self.pick(&["a", "b"])),
        };
        vec![format!("let {w}: f64 = {value};"), statement]
    }

    fn reduction(&mut self) -> Vec<String> {
        self.segments += 1;
        let total = self.name("total");
        let lines = match self.random.u32(..7) {
            0 => return vec![reduce("a", "if a > b { k += 1; }", "if a.at(i, j) > b.at(i, j) { k += 1; }")],
            1 => return vec![reduce("b", "if b > x { count += 1; }", "if b.at(i, j) > x { count += 1; }")],
            2 => return vec![reduce("a", "assert!(a.abs() < 9.0); y = y.min(a);", "y = y.min(a.at(i, j));")],
            3 => vec![format!("let {total} = peak({})?;", self.pick(&["a", "b"]))],
            _ => vec![
                format!("let mut {total}: f64 = -1.0;"),
                either(
                    format!("forall (i, j) in b {{ b = 0.5 * (b[i, j + 1] - a); {total} = {total}.max(b); }}"),
                    format!(
                        "*b = b.like(|i, j| 0.5 * (b.clamped(i, j + 1) - a.at(i, j))); for (i, j) in b.points() {{ {total} = {total}.max(b.at(i, j)); }}"
                    ),
                ),
            ],
        };
        self.floats.push(total);
        lines
    }

    /// An `if` that leaves a loop, or has something that only Rust can run, or both.
    fn jump(&mut self) -> Vec<String> {
        let (label, seen) = (self.pick(&self.loops.clone()), self.variable());
        let rust = self.pick(&[
            "".into(),
            "".into(),
            format!("log.push({seen});"),
            format!("x = {seen}.cos(); log.push(count as f64);"),
        ]);
        let jump = match self.random.u32(..8) {
            0..3 => format!("break {label};"),
            3..5 => format!("continue {label};"),
            5 => format!("return {END};"),
            _ => "k += 1;".into(),
        };
        block(&format!("if {}", self.condition()), vec![rust, jump])
    }

    fn repeated(&mut self, depth: u32) -> Vec<String> {
        let (t, label) = (self.name("t"), if self.random.u32(..3) == 0 { self.name("'again") } else { String::new() });
        let end = if self.loops.is_empty() { "n" } else { self.pick(&["n / 3", "2_usize", "count % 3", "n.min(4)"]) };
        let (before, head, first) = match self.random.u32(..8) {
            0 => (
                format!("let mut {t}: usize = 0;"),
                format!("while {t} < {end} && !({})", self.condition()),
                format!("{t} += 1;"),
            ),
            1 => (format!("let mut {t}: usize = 0;"), "loop".into(), format!("{t} += 1; if {t} > {end} {{ break; }}")),
            kind => {
                let range = [
                    "0..END",
                    "1..=END",
                    "(0..END).rev()",
                    "(1..END).step_by(2)",
                    "(0..=END).rev().step_by(3)",
                    "0..END",
                ];
                (String::new(), format!("for {t} in {}", range[kind as usize - 2].replace("END", end)), String::new())
            }
        };
        self.counters.push(t);
        self.loops.push(label.clone());
        let known = self.floats.len();
        let start = if self.random.bool() { self.reduction() } else { self.work() };
        let body = [vec![first], start, self.statements(depth, if self.loops.len() == 1 { 6 } else { 3 })].concat();
        self.floats.truncate(known);
        self.counters.pop();
        self.loops.pop();
        [vec![before], block(&if label.is_empty() { head } else { format!("{label}: {head}") }, body)].concat()
    }
}

const END: &str = "Ok([x, y, k as f64, count as f64])";
