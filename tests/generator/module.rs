//! The Rust around a program: what makes its arguments, calls it and gathers its results.

use super::grids::Grid;
use super::plain::{either, plain, source};
use super::reductions::Total;
use super::types::Type;
use super::{Arithmetic, Drawn, FLUSH, Generator, Parameter, block, list};

/// The modules of `count` programs and of a quarter as many delicate ones, and their lists.
pub fn programs(seed: u64, count: u64) -> Drawn {
    let usual = (0..count).map(|number| Generator::new(seed, number).module(seed, "program"));
    let delicate = (0..count.div_ceil(4)).map(|number| Generator::delicate(seed, number).module(seed, "delicate"));
    let [usual, delicate] = [
        Drawn::listed("PROGRAMS", ["RandomProgram", "Plain"], usual.collect()),
        Drawn::listed("DELICATE", ["RandomProgram", "Plain"], delicate.collect()),
    ];
    Drawn { source: usual.source + &delicate.source, plain: usual.plain + &delicate.plain }
}

impl Generator {
    /// The name of a module, and its items in each form. They define `PROGRAM`.
    fn module(mut self, seed: u64, kind: &str) -> (String, Drawn) {
        let body = self.body();
        let (program, run) = (source(&self.program(body.clone())), source(&self.run().join("\n")));
        let Generator { number, rank, fusable, .. } = self;
        let source = format!(
            r#"use crate::random::*;
use stencil_runtime::*;

{program}
{run}
pub const PROGRAM: RandomProgram =
    RandomProgram {{ name: "{kind} {number} of seed {seed}", source: {program:?}, rank: {rank}, fusable: {fusable}, run }};
"#
        );
        let is_strict = self.arithmetic == Arithmetic::Strict;
        let plain = plain(&self.plain_run(body).join("\n"));
        (format!("{kind}_{number}"), Drawn::of(source, &plain, is_strict, self.sums_floats))
    }

    /// The call of `stencil!`.
    fn program(&self, mut body: Vec<String>) -> String {
        let mut lines: Vec<String> = self.items.iter().cloned().collect();
        if self.arithmetic == Arithmetic::Strict {
            lines.push("#[strict]".into());
        }
        lines.extend(self.flushes().then(|| FLUSH.into()));
        lines.push(format!("fn program{}(", self.types[0].generics()));
        lines.extend(self.grids.iter().map(|grid| format!("    {},", grid.declaration())));
        lines.extend(self.parameters.iter().map(|Parameter { name, ty, .. }| format!("    {name}: {ty},")));
        lines.push("    steps: usize,".into());
        body.push(format!("Ok({})", self.each_total(|total| total.name.clone())));
        lines.extend(block(&format!(") -> Result<{}>", self.each_total(|total| total.ty.to_string())), body));
        block("stencil!", lines).join("\n")
    }

    /// A Rust tuple with an item for each of the totals.
    fn each_total(&self, item: fn(&Total) -> String) -> String {
        format!("({})", String::from_iter(self.totals.iter().map(|total| item(total) + ",")))
    }

    /// The names of the grids that are results.
    fn results(&self) -> impl Iterator<Item = &str> {
        self.grids.iter().map(|grid| grid.name).chain(self.outputs.iter().map(|output| output.name.as_str()))
    }

    /// Statements that draw the grids.
    fn constructions(&self) -> Vec<String> {
        let output = |Parameter { name, ty, argument }: &Parameter| format!("let mut {name}: {ty} = {argument};");
        self.grids.iter().map(Grid::construction).chain(self.outputs.iter().map(output)).collect()
    }

    /// The function that a `RandomProgram` points to.
    fn run(&self) -> Vec<String> {
        let inputs = format!("let mut inputs = Inputs::new(device, seed, {});", self.flushes());
        let mut body = [vec![inputs], self.constructions()].concat();
        let others = self.parameters.iter().map(|parameter| parameter.argument.clone());
        let arguments = list(self.grids.iter().map(Grid::argument).chain(others));
        let instance = if self.is_generic() { "::<T>" } else { "" };
        body.push(format!(
            "let {} = program{instance}({arguments}, steps)?;",
            self.each_total(|total| total.name.clone())
        ));
        let grids = self.results().map(|name| format!("numbers({name}.to_vec()?)"));
        let totals = self.totals.iter().map(|total| format!("numbers([{}])", total.name));
        body.push(format!("Ok(vec![{}])", list(grids.chain(totals))));
        let head = "fn run(device: &Device, shape: &[usize], steps: usize, seed: u64) -> Result<Vec<Numbers>>";
        block(head, self.for_each_real(body))
    }

    /// The statements of the function that a `Plain` points to.
    fn plain_run(&self, mut body: Vec<String>) -> Vec<String> {
        let mut lines: Vec<String> = self.items.iter().cloned().chain(self.constructions()).collect();
        let inputs = self.parameters.iter().filter(|input| self.outputs.iter().all(|output| output.name != input.name));
        lines.extend(inputs.map(|Parameter { name, ty, argument }| format!("let {name}: {ty} = {argument};")));
        lines.extend(self.grids.iter().map(Grid::plain_declaration));
        lines.push("let steps = steps as i64;".into());
        let results = self.results().chain(self.totals.iter().map(|total| total.name.as_str()));
        body.push(format!("vec![{}]", list(results.map(|name| format!("{name}.expected()")))));
        self.for_each_real([lines, block("", body)].concat())
    }

    /// A generic program takes `f32` for an even seed.
    fn for_each_real(&self, body: Vec<String>) -> Vec<String> {
        if !self.is_generic() {
            return body;
        }
        let with = |ty| [vec![format!("type T = {ty};")], body.clone()].concat();
        let mut even = block("if seed % 2 == 0", with(Type::F32));
        even.pop();
        [even, block("} else", with(Type::F64))].concat()
    }
}

/// A call that draws from the `inputs`, and can fail only on a device.
pub fn drawing(call: &str) -> String {
    format!("inputs.{call}{}", either("?", ""))
}
