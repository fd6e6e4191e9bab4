//! The Rust around a program: what makes its arguments, calls it and gathers its results.

use super::grids::Grid;
use super::types::Type;
use super::{Arithmetic, Generator, block, list};

/// The modules of `count` programs, and their list.
pub fn programs(seed: u64, count: u64) -> String {
    let modules: String = (0..count).map(|number| module(seed, number)).collect();
    let list: String = (0..count).map(|number| format!("program_{number}::PROGRAM, ")).collect();
    format!("{modules}pub static PROGRAMS: &[super::RandomProgram] = &[{list}];\n")
}

/// A Rust module that defines `PROGRAM`.
fn module(seed: u64, number: u64) -> String {
    let mut generator = Generator::new(seed, number);
    let source = generator.source();
    let (rank, fusable, run, rounding) = (generator.rank, generator.fusable, generator.run(), generator.tolerance());
    let run = run.join("\n    ");
    format!(
        r#"mod program_{number} {{
    use crate::random::*;
    use stencil_runtime::*;

{source}
    {run}

    pub const PROGRAM: RandomProgram = RandomProgram {{
        name: "program {number} of seed {seed}",
        source: {source:?},
        rank: {rank},
        fusable: {fusable},
        rounding: {rounding:?},
        run,
    }};
}}

"#
    )
}

impl Generator {
    /// The function that a `RandomProgram` points to.
    fn run(&self) -> Vec<String> {
        let mut body = vec!["let mut inputs = Inputs::new(device, seed);".to_owned()];
        body.extend(self.grids.iter().map(Grid::construction));
        body.extend(self.outputs.iter().map(|(name, making)| format!("let mut {name} = {making};")));

        let others = self.parameters.iter().map(|parameter| parameter.argument.clone());
        let arguments = list(self.grids.iter().map(Grid::argument).chain(others));
        let instance = if self.is_generic() { "::<T>" } else { "" };
        body.push(format!(
            "let {} = program{instance}({arguments}, steps)?;",
            self.each_total(|total| total.name.clone())
        ));

        let grids = self.grids.iter().map(|grid| grid.name).chain(self.outputs.iter().map(|(name, _)| name.as_str()));
        let totals = self.totals.iter().map(|total| format!("numbers([{}])", total.name));
        body.push(format!("Ok(vec![{}])", list(grids.map(|name| format!("numbers({name}.to_vec()?)")).chain(totals))));

        if self.is_generic() {
            let with = |ty| [vec![format!("type T = {ty};")], body.clone()].concat();
            let mut even = block("if seed % 2 == 0", with(Type::F32));
            even.pop();
            body = [even, block("} else", with(Type::F64))].concat();
        }
        block("fn run(device: &Device, shape: &[usize], steps: usize, seed: u64) -> Result<Vec<Numbers>>", body)
    }

    /// How far one step as compiled may be from one step as written.
    fn tolerance(&self) -> Option<f64> {
        let is_double = self.types.iter().all(|&ty| ty == Type::F64);
        match self.arithmetic {
            Arithmetic::Mixed => None,
            Arithmetic::Integer | Arithmetic::Strict => Some(0.0),
            Arithmetic::Smooth => {
                Some(self.rounding.epsilons() * if is_double { f64::EPSILON } else { f32::EPSILON.into() })
            }
        }
    }
}
