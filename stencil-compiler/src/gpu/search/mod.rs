//! Finds the plans that the model ranks best for a call.

mod buffering;

mod candidate;
mod march;
mod rivals;

mod stream;
#[cfg(test)]
mod tests;

use super::schedule::{Cut, Mapping, Part, Plan, with_layers};
use crate::gpu::cost::{Compiled, Kind, Machine, Profile};
use crate::gpu::kernel::Processor;
use crate::gpu::parallel;
use stencil_ir::{Call, Frozen};

/// Another compile is tried only if it promises this much more speed than what is at hand.
const WORTH_ANOTHER_COMPILE: f64 = 1.04;
/// The compiles that the model may ask for, as it learns what spills.
const MAX_COMPILES: usize = 4;
/// A kernel whose spill is not harmless may take far longer than predicted, so it counts as this much slower.
const DOUBT_OF_A_SPILL: f64 = 1.1;
/// A large spill has many more bytes than the registers that were missing.
const MAX_GROWTH: f64 = 1.3;

/// The promising plans for a call. It improves its ranking as it is told what compilers make of them.
#[derive(Clone)]
pub struct Search {
    machine: Machine,
    candidates: Vec<Candidate>,
    /// Those that plans are ranked for.
    steps: u64,
    /// The least seconds of a time tile, by its depth.
    least: Vec<f64>,
}

/// Plans that have the same passes.
#[derive(Clone)]
struct Candidate {
    depth: u32,
    cuts: Vec<Cut>,
    is_split: bool,
    passes: Vec<Choices>,
    /// The seconds of a time tile's boundary region.
    boundary_seconds: f64,
}

/// The kernels that one pass could have, the fastest first and the squeezed ones last.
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
    standing: Standing,
}

/// What the seconds of a kernel rest on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    /// The model's estimate of its registers.
    Estimated,
    /// The hope that it makes do with fewer.
    Squeezed,
    Compiled,
}

impl Choice {
    fn new(machine: &Machine, mapping: Mapping, profile: Profile) -> Choice {
        let seconds = machine.time(&profile, None).seconds;
        Choice { seconds, mapping, profile, standing: Standing::Estimated }
    }

    fn squeezed(machine: &Machine, mapping: Mapping, profile: Profile) -> Choice {
        let registers = Some(machine.register_limit(&profile));
        let seconds = machine.time(&profile, Some(Compiled { registers, spilled_bytes: 0 })).seconds;
        Choice { seconds, mapping, profile, standing: Standing::Squeezed }
    }
}

impl Choices {
    fn new(stages: usize, mut kernels: Vec<Choice>) -> Option<Choices> {
        kernels.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        kernels.sort_by_key(|kernel| kernel.standing == Standing::Squeezed);
        (!kernels.is_empty()).then_some(Choices { stages: stages as u32, kernels })
    }
}

fn least_seconds(passes: &[Choices]) -> f64 {
    passes.iter().map(|pass| pass.kernels[0].seconds).sum()
}

impl Candidate {
    /// The plan of these kernels, and the seconds of a time tile if each takes its `seconds`.
    fn plan<'a>(&self, kernels: impl Iterator<Item = (&'a Mapping, f64)>) -> (Plan, f64) {
        let (mut parts, mut seconds) = (Vec::new(), self.boundary_seconds);
        for (pass, (mapping, own)) in self.passes.iter().zip(kernels) {
            parts.push(Part { stages: pass.stages, mapping: mapping.clone() });
            seconds += own;
        }
        let Candidate { depth, is_split, .. } = *self;
        (Plan { depth, cuts: self.cuts.clone(), is_split, parts, sweeps: Default::default() }, seconds)
    }

    fn is_of(&self, plan: &Plan) -> bool {
        self.plan(self.passes.iter().map(|pass| (&pass.kernels[0].mapping, 0.0))).0.has_passes_of(plan)
    }
}

impl Search {
    /// The plans for `steps` steps of `call`. With no steps, those that take no more buffers than the baseline.
    pub fn new(graph: &Frozen, call: &Call, machine: &Machine, steps: u64) -> Search {
        Search::unfused(graph, call, machine, steps).with_fused_steps(graph, call)
    }

    /// Only those that take one step at a time, which are found much sooner.
    pub fn unfused(graph: &Frozen, call: &Call, machine: &Machine, steps: u64) -> Search {
        let (graph, call) = with_layers(graph, call);
        let candidates = candidate::of_one_step(&graph, &call, machine, steps > 0);
        let one_step = candidates.iter().map(|it| least_seconds(&it.passes)).fold(f64::INFINITY, f64::min);
        Search { machine: machine.clone(), candidates, steps: steps.max(1), least: vec![0.0, one_step] }
    }

    /// Adds the others to a search that is [`Search::unfused`].
    pub fn with_fused_steps(mut self, graph: &Frozen, call: &Call) -> Search {
        let (one_step, (graph, call)) = (self.least[1], with_layers(graph, call));
        for fused in candidate::of_fused_steps(&graph, &call, &self.machine, self.steps, one_step) {
            let seconds = least_seconds(&fused.passes) + fused.boundary_seconds;
            self.least.push(seconds.min(f64::from(fused.depth) * one_step));
            self.candidates.push(fused);
        }
        self
    }

    /// Ranks its plans for fewer `steps`, such as those that a time tile leaves over.
    pub fn shorten(&mut self, steps: u64) {
        self.candidates.retain(|candidate| u64::from(candidate.depth) <= steps);
        self.steps = steps;
    }

    /// A plan with the seconds of the whole call, from those of its time tile.
    fn of_call(&self, (plan, time_tile): (Plan, f64)) -> (Plan, f64) {
        let depth = u64::from(plan.depth);
        (plan, (self.steps / depth) as f64 * time_tile + self.least[(self.steps % depth) as usize])
    }

    /// The most promising plan, and the seconds that it should take for the call.
    pub fn best(&self) -> Option<(Plan, f64)> {
        self.best_with(Standing::Estimated, 1.0)
    }

    /// The best plan after a few compiles, unless the device refused them all. `compile` tells what the device's
    /// compiler makes of each pass of a plan.
    pub fn settle(&mut self, mut compile: impl FnMut(&Plan) -> Option<Vec<Compiled>>) -> Option<Plan> {
        let mut tried: Vec<Plan> = Vec::new();
        for standing in [Standing::Estimated; MAX_COMPILES].into_iter().chain([Standing::Squeezed]) {
            let doubt = if tried.is_empty() { 1.0 } else { WORTH_ANOTHER_COMPILE };
            if let Some((plan, _)) = self.best_with(standing, doubt).filter(|(plan, _)| !tried.contains(plan)) {
                self.learn(&plan, compile(&plan).as_deref());
                tried.push(plan);
            }
        }
        self.best_with(Standing::Compiled, 1.0).map(|(plan, _)| plan)
    }

    /// The best of the kernels that are compiled, and of those of this `standing` if they take `doubt` times as long.
    fn best_with(&self, standing: Standing, doubt: f64) -> Option<(Plan, f64)> {
        let doubted = |kernel: &Choice| match kernel.standing {
            Standing::Compiled => kernel.seconds,
            own if own == standing => kernel.seconds * doubt,
            _ => f64::INFINITY,
        };
        let plans = self.candidates.iter().map(|candidate| {
            candidate.plan(candidate.passes.iter().filter_map(|pass| {
                pass.kernels.iter().map(|kernel| (&kernel.mapping, doubted(kernel))).min_by(|a, b| a.1.total_cmp(&b.1))
            }))
        });
        plans
            .map(|plan| self.of_call(plan))
            .filter(|(_, seconds)| seconds.is_finite())
            .min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// Takes in what the compiler made of each pass of one of its plans; `None` if the device refused it.
    fn learn(&mut self, plan: &Plan, compiled: Option<&[Compiled]>) {
        let machine = &self.machine;
        let Some(found) = self.candidates.iter().position(|candidate| candidate.is_of(plan)) else { return };
        for (position, part) in plan.parts.iter().enumerate() {
            let kernels = &mut self.candidates[found].passes[position].kernels;
            let Some(kernel) = kernels.iter_mut().find(|kernel| kernel.mapping == part.mapping) else { continue };
            if kernel.standing == Standing::Compiled {
                continue;
            }
            let Some(compiled) = compiled.map(|passes| passes[position]) else {
                kernel.seconds = f64::INFINITY;
                continue;
            };
            kernel.standing = Standing::Compiled;
            let kind = kernel.profile.kind;
            let doubt = if spills_harmlessly(kind, compiled) { 1.0 } else { DOUBT_OF_A_SPILL };
            kernel.seconds = doubt * machine.time(&kernel.profile, Some(compiled)).seconds;

            // What spilled more than expected tells that its like will, at other depths too.
            let growth = machine.underestimate(&kernel.profile, compiled).min(MAX_GROWTH);
            let is_alike = |other: &&mut Candidate| other.cuts == plan.cuts && other.passes.len() == plan.parts.len();
            let alike = self.candidates.iter_mut().filter(is_alike);
            for other in alike.flat_map(|candidate| &mut candidate.passes[position].kernels) {
                let is_open = other.standing != Standing::Compiled && other.seconds.is_finite();
                if growth > 1.0 && other.profile.kind == kind && is_open {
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
        for candidate in &self.candidates {
            let count = candidate.passes.iter().map(|pass| pass.kernels.len()).max().unwrap_or(0);
            plans.extend((0..count).map(|rank| {
                let kernels = candidate.passes.iter().map(|pass| &pass.kernels[rank.min(pass.kernels.len() - 1)]);
                self.of_call(candidate.plan(kernels.map(|kernel| (&kernel.mapping, kernel.seconds))))
            }));
        }
        plans.retain(|(_, seconds)| seconds.is_finite());
        plans.sort_by(|a, b| a.1.total_cmp(&b.1));
        plans
    }
}

/// A streaming kernel first spills on its masked path, and one with all registers has few threads to share the cache.
fn spills_harmlessly(kind: Kind, Compiled { registers, spilled_bytes }: Compiled) -> bool {
    let most = match kind {
        Kind::March => 8,
        Kind::Stream if registers.is_some_and(|count| count.next_multiple_of(8) > Processor::MAX_REGISTERS) => 48,
        Kind::Stream | Kind::Plain => 24,
    };
    spilled_bytes <= most
}

/// A kernel that takes less is bound by latency, and chunks of one row shorten that.
const BRIEF_SECONDS: f64 = 30e-6;

/// The length of chunk with the least `seconds`, for so many `rows`.
fn best_chunk(rows: usize, seconds: impl Fn(u32) -> f64) -> u32 {
    let rows = rows.max(1) as u32;
    let counts =
        std::iter::successors(Some(1), |&count| Some(count + 1 + count / 8)).take_while(|&count| count <= rows);
    // The model misses what so many more blocks cost a long kernel: up to a tenth.
    let single_rows = (seconds(1) < BRIEF_SECONDS).then_some(rows);
    let timed = counts.chain(single_rows).map(|count| rows.div_ceil(count)).map(|chunk| (seconds(chunk), chunk));
    timed.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(1, |(_, chunk)| chunk)
}
