//! Finds the plans that the model ranks best for a call.

mod march;
mod outline;
mod stream;
#[cfg(test)]
mod tests;

use super::{Cut, Mapping, Part, Plan};
use crate::call::Call;
use crate::frozen::Frozen;
use crate::model::{Compiled, Machine, Profile};

/// Another compile is tried only if it promises this much more speed than what is at hand.
const WORTH_ANOTHER_COMPILE: f64 = 1.04;
/// A kernel that spills more bytes than these may take far longer than predicted, so it counts as this much slower.
const HARMLESS_SPILL: u32 = 24;
const DOUBT_OF_A_SPILL: f64 = 1.1;

/// The promising plans for a call. It improves its ranking as it is told what compilers make of them.
pub struct Search {
    machine: Machine,
    outlines: Vec<Outline>,
    has_learnt: bool,
}

/// Plans that have the same passes.
#[derive(Clone)]
struct Outline {
    depth: u32,
    cuts: Vec<Cut>,
    is_framed: bool,
    passes: Vec<Choices>,
    /// The rounds of the call, and the seconds of their frames and of the steps that they leave over.
    rounds: f64,
    rest: f64,
}

/// The kernels that one pass could have, the fastest first.
#[derive(Clone)]
struct Choices {
    stages: u32,
    kernels: Vec<Choice>,
}

#[derive(Clone)]
struct Choice {
    mapping: Mapping,
    profile: Profile,
    seconds: f64,
    is_compiled: bool,
}

impl Choice {
    fn new(machine: &Machine, mapping: Mapping, profile: Profile) -> Choice {
        Choice { seconds: machine.time(&profile, None).seconds, mapping, profile, is_compiled: false }
    }
}

impl Choices {
    fn new(stages: usize, mut kernels: Vec<Choice>) -> Option<Choices> {
        kernels.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        (!kernels.is_empty()).then_some(Choices { stages: stages as u32, kernels })
    }
}

fn least_seconds(passes: &[Choices]) -> f64 {
    passes.iter().map(|pass| pass.kernels[0].seconds).sum()
}

impl Outline {
    /// The plan of these kernels, and the seconds of the whole call if each takes its `seconds`.
    fn plan<'a>(&self, kernels: impl Iterator<Item = (&'a Mapping, f64)>) -> (Plan, f64) {
        let (mut parts, mut seconds) = (Vec::new(), self.rest);
        for (pass, (mapping, own)) in self.passes.iter().zip(kernels) {
            parts.push(Part { stages: pass.stages, mapping: mapping.clone() });
            seconds += self.rounds * own;
        }
        let Outline { depth, is_framed, .. } = *self;
        (Plan { depth, cuts: self.cuts.clone(), is_framed, parts, sweeps: Default::default() }, seconds)
    }

    fn is_of(&self, plan: &Plan) -> bool {
        let stages = self.passes.iter().map(|pass| pass.stages);
        (self.depth, &self.cuts, self.is_framed) == (plan.depth, &plan.cuts, plan.is_framed)
            && stages.eq(plan.parts.iter().map(|part| part.stages))
    }
}

impl Search {
    /// The plans for `steps` steps of `call`. With no steps, those that take no more buffers than the baseline.
    pub fn new(graph: &Frozen, call: &Call, machine: &Machine, steps: u64) -> Search {
        Search { outlines: outline::outlines(graph, call, machine, steps), machine: machine.clone(), has_learnt: false }
    }

    /// The most promising plan, and the seconds that it should take for the call.
    pub fn best(&self) -> Option<(Plan, f64)> {
        self.best_with(if self.has_learnt { WORTH_ANOTHER_COMPILE } else { 1.0 })
    }

    /// The same among the plans whose kernels have all been compiled.
    pub fn best_compiled(&self) -> Option<(Plan, f64)> {
        self.best_with(f64::INFINITY)
    }

    fn best_with(&self, doubt: f64) -> Option<(Plan, f64)> {
        let plans = self.outlines.iter().map(|outline| {
            outline.plan(outline.passes.iter().filter_map(|pass| {
                let doubted = |kernel: &Choice| kernel.seconds * if kernel.is_compiled { 1.0 } else { doubt };
                pass.kernels.iter().map(|kernel| (&kernel.mapping, doubted(kernel))).min_by(|a, b| a.1.total_cmp(&b.1))
            }))
        });
        plans.filter(|(_, seconds)| seconds.is_finite()).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// Takes in what the compiler made of each pass of one of its plans; `None` if the device refused it.
    pub fn learn(&mut self, plan: &Plan, compiled: Option<&[Compiled]>) {
        self.has_learnt = true;
        let machine = &self.machine;
        let Some(found) = self.outlines.iter().position(|outline| outline.is_of(plan)) else { return };
        for (position, part) in plan.parts.iter().enumerate() {
            let kernels = &mut self.outlines[found].passes[position].kernels;
            let Some(kernel) = kernels.iter_mut().find(|kernel| kernel.mapping == part.mapping) else { continue };
            let Some(compiled) = compiled.map(|passes| passes[position]) else {
                kernel.seconds = if kernel.is_compiled { kernel.seconds } else { f64::INFINITY };
                continue;
            };
            if std::mem::replace(&mut kernel.is_compiled, true) {
                continue;
            }
            let doubt = if compiled.spilled_bytes > HARMLESS_SPILL { DOUBT_OF_A_SPILL } else { 1.0 };
            kernel.seconds = doubt * machine.time(&kernel.profile, Some(compiled)).seconds;

            // What spilled more than expected tells that its like will, at other depths too.
            let (kind, growth) = (kernel.profile.kind, machine.underestimate(&kernel.profile, compiled));
            let alike = self
                .outlines
                .iter_mut()
                .filter(|outline| outline.cuts == plan.cuts && outline.passes.len() == plan.parts.len());
            for other in alike.flat_map(|outline| &mut outline.passes[position].kernels) {
                if growth > 1.0 && other.profile.kind == kind && !other.is_compiled && other.seconds.is_finite() {
                    other.profile.peak_words *= growth;
                    other.seconds = machine.time(&other.profile, None).seconds;
                }
            }
        }
    }

    /// All its plans, with the seconds that each should take for the call, the most promising first.
    /// Where there are several passes, the second plan has the second kernel of each, and so on.
    pub fn ranked(&self) -> Vec<(Plan, f64)> {
        let mut plans = Vec::new();
        for outline in &self.outlines {
            let count = outline.passes.iter().map(|pass| pass.kernels.len()).max().unwrap_or(0);
            plans.extend((0..count).map(|rank| {
                let kernels = outline.passes.iter().map(|pass| &pass.kernels[rank.min(pass.kernels.len() - 1)]);
                outline.plan(kernels.map(|kernel| (&kernel.mapping, kernel.seconds)))
            }));
        }
        plans.retain(|(_, seconds)| seconds.is_finite());
        plans.sort_by(|a, b| a.1.total_cmp(&b.1));
        plans
    }

    /// The seconds that it should take to compile one of its plans.
    pub fn compile_seconds(&self, plan: &Plan) -> f64 {
        let passes =
            self.outlines.iter().find(|outline| outline.is_of(plan)).map_or(&[][..], |outline| &outline.passes);
        let chosen = passes.iter().zip(&plan.parts);
        let kernels =
            chosen.filter_map(|(pass, part)| pass.kernels.iter().find(|kernel| kernel.mapping == part.mapping));
        kernels.map(|kernel| kernel.profile.compile_seconds()).sum()
    }
}

/// The length of chunk with the least `seconds`, for so many `rows`.
fn best_chunk(rows: usize, seconds: impl Fn(u32) -> f64) -> u32 {
    let rows = rows.max(1) as u32;
    let counts =
        std::iter::successors(Some(1), |&count| Some(count + 1 + count / 8)).take_while(|&count| count <= rows);
    let timed = counts.map(|count| rows.div_ceil(count)).map(|chunk| (seconds(chunk), chunk));
    timed.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(1, |(_, chunk)| chunk)
}
