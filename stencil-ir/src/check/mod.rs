//! What is checked before a segment writes anything.
//!
//! `forall i in 0..n { v = 0.0 * u[i + 1]; }` is refused unless `u` has more than `n` cells, or a rule. The checks are
//! made on the graph as written, so a read counts even where its weight is zero.

mod narrow;
mod verdict;

pub use verdict::verdict;

use crate::boundary::Rule;
use crate::bounds::{Access, Footprint, Indices};
use crate::call::{Call, Inputs, Uniforms};
use crate::cells::Cells;
use crate::graph::{Face, Graph, GridId, NodeId, Nodes, Reduction, Requirement, Span, Stage, Sweep, Target};
use crate::number::Accumulator;
use crate::number::sum::FloatSum;
use narrow::Guarded;
use serde::{Deserialize, Serialize};
use std::fmt::Display;
use std::ops::Range;
use std::sync::OnceLock;

/// No grid limits the region of a reduction. This keeps engines' indices and counts from overflowing.
const MAX_REGION: u64 = 1 << 62;

/// Why a call is refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Violation {
    /// The kind of mistake.
    pub mistake: Mistake,
    /// Names the program, the grid and the numbers involved.
    pub message: String,
}

/// The kinds of [`Violation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mistake {
    /// Two grids that must have one shape do not.
    Shape,
    /// A read or a write is outside a grid or a host array.
    OutOfBounds,
    /// An integer divisor is zero.
    ZeroDivisor,
    /// A [`Requirement::Holds`] does not.
    Argument,
    /// An assertion in a body does not hold.
    Assertion,
}

/// The checks of one graph, gathered once so that each call pays only for the comparisons.
#[derive(Clone, Debug)]
pub struct Checks {
    /// In the order in which mistakes are reported.
    all: Vec<Check>,
    /// The positions of those that depend on the counter.
    timed: Vec<usize>,
    inputs: Inputs,
}

#[derive(Clone, Debug)]
enum Check {
    /// A condition on shapes or host values.
    Requirement(Requirement),
    /// A write under a guard, at the points of a loop.
    Write { region: Vec<Span>, write: Guarded },
    /// The reads and writes of a stage. `guarded` has the same reads, each with its guard, and the nodes that those
    /// need. It is made only when the box of one is outside.
    Stage { stage: Stage, accesses: Vec<Access>, guarded: OnceLock<Box<(Nodes, Vec<Guarded>)>> },
}

impl Checks {
    /// Gathers the checks of `graph`.
    pub fn new(graph: &Graph) -> Checks {
        let stages = graph.stages.iter().map(|stage| Check::Stage {
            stage: stage.clone(),
            accesses: Footprint::of(graph, stage).accesses.into_iter().filter(|access| access.is_checked).collect(),
            guarded: OnceLock::new(),
        });
        let requirements = graph.requirements.iter().map(|requirement| match requirement {
            Requirement::WrittenInside { region, grid, subscripts, when } => {
                let subscripts: Vec<_> = subscripts.iter().copied().map(Some).collect();
                Check::Write { region: region.clone(), write: Guarded::new(&graph.nodes, *grid, &subscripts, *when) }
            }
            _ => Check::Requirement(requirement.clone()),
        });
        let all: Vec<Check> = requirements.chain(stages).collect();
        let nodes = Vec::from_iter(all.iter().map(|check| check.nodes(graph)));
        let is_timed = |position: &usize| nodes[*position].iter().any(|&node| graph.nodes.uses_counter(node));
        Checks {
            timed: (0..all.len()).filter(is_timed).collect(),
            all,
            inputs: Inputs::of(&graph.nodes, nodes.concat()),
        }
    }

    /// Calls that are equal in these pass or fail alike.
    pub fn inputs(&self) -> &Inputs {
        &self.inputs
    }

    /// Whether `call` may run. `graph` is the one that the checks were gathered from.
    pub fn verify(&self, graph: &Graph, call: &Call) -> Result<(), Violation> {
        let mut step = Step { graph, call, uniforms: Uniforms::new(graph, call) };
        let mut counters = call.steps.clone();
        let Some(first) = counters.next() else { return Ok(()) };
        let verify = |step: &Step, position: usize, counter: i64| {
            step.verify(&self.all[position]).map_err(|(mistake, problem)| {
                let counter = graph.counter.map_or(counter, |own| step.uniforms.get(own).as_i64());
                let when = match self.timed.contains(&position) {
                    true => format!(", when the loop's counter is {counter}"),
                    false => String::new(),
                };
                Violation { mistake, message: format!("in `{}`{when}: {problem}", graph.program) }
            })
        };
        (0..self.all.len()).try_for_each(|position| verify(&step, position, first))?;
        if self.timed.is_empty() {
            return Ok(());
        }
        counters.try_for_each(|counter| {
            step.uniforms.go_to(counter);
            self.timed.iter().try_for_each(|&position| verify(&step, position, counter))
        })
    }
}

impl Check {
    /// The values that the outcome may depend on, besides the shapes.
    fn nodes(&self, graph: &Graph) -> Vec<NodeId> {
        match self {
            Check::Requirement(Requirement::SameShape { .. } | Requirement::WrittenInside { .. }) => Vec::new(),
            Check::Write { region, write } => {
                region.iter().flat_map(|span| [span.start, span.end]).chain(write.nodes()).collect()
            }
            Check::Requirement(
                Requirement::NonZero { value: node, .. }
                | Requirement::Within { index: node, .. }
                | Requirement::PointsInside { condition: node, .. }
                | Requirement::Holds { condition: node, .. },
            ) => vec![*node],
            Check::Stage { stage, accesses, .. } => {
                let may_narrow = !graph.guarded_faces.is_empty() || !accesses.iter().all(Access::is_plain);
                let nodes = may_narrow.then(|| graph.nodes.footprint(stage.values()).into_keys());
                let guards = nodes.into_iter().flatten().filter_map(|node| graph.nodes.guard_of(node, 1));
                let indices = accesses.iter().flat_map(|access| &access.indices);
                let checked = indices.filter(|indices| !matches!(indices, Indices::Computed(_)));
                stage.uniforms().chain(guards).chain(checked.flat_map(Indices::nodes)).collect()
            }
        }
    }
}

type Outcome = Result<(), (Mistake, String)>;

/// Why a subscript may be any index.
#[derive(Clone, Copy)]
enum Unbounded {
    /// Where it lacks a rule, the device checks it.
    NotAffine,
    Overflows,
}

struct Step<'a> {
    graph: &'a Graph,
    call: &'a Call,
    uniforms: Uniforms<'a>,
}

impl Step<'_> {
    fn verify(&self, check: &Check) -> Outcome {
        match check {
            Check::Requirement(requirement) => self.requirement(requirement),
            Check::Write { region, write } => {
                let region = self.uniforms.cells(region);
                let check =
                    |ranges: &[Option<Range<i64>>]| self.write(write.grid, &ranges.iter().flatten().cloned().collect());
                if region.is_empty() {
                    return Ok(());
                }
                write.verify(&self.graph.nodes, &self.uniforms, &region, check)
            }
            Check::Stage { stage, accesses, guarded } => {
                let region = self.uniforms.region(stage);
                if region.is_empty() {
                    return Ok(());
                }
                stage.updates().iter().try_for_each(|update| self.write(update.version.grid, &region))?;
                let swept = stage.sweep().into_iter().flat_map(Sweep::writes);
                for (version, write) in swept.filter(|(_, write)| !write.is_guarded) {
                    self.write(version.grid, &Access::of_write(version, write).aimed(&self.uniforms, &region))?;
                }
                stage.reductions().iter().try_for_each(|reduction| self.reduction(reduction, &region))?;
                let bounds = region.ranges().flat_map(|range| [range.start, range.end]);
                if bounds.map(i64::unsigned_abs).chain([region.count() as u64]).any(|size| size > MAX_REGION) {
                    return Err((Mistake::Argument, format!("the region {region:?} is too large")));
                }
                let Err(mistake) = self.reads(&region, accesses) else { return Ok(()) };
                let (nodes, guarded) = &**guarded.get_or_init(|| Box::new(Guarded::reads(self.graph, stage)));
                if !guarded.iter().any(|read| read.has_guard(nodes)) || !self.engines_have_rules(&region, accesses) {
                    return Err(mistake);
                }
                guarded.iter().try_for_each(|read| {
                    let check = |ranges: &[Option<Range<i64>>]| {
                        self.read(read.grid, ranges.iter().map(|range| range.clone().ok_or(Unbounded::NotAffine)))
                    };
                    read.verify(nodes, &self.uniforms, &region, check)
                })
            }
        }
    }

    /// Whether each read that is outside, even where its value is not used, meets a rule or a stand-in for one. Engines
    /// would read outside their memory otherwise.
    fn engines_have_rules(&self, region: &Cells, accesses: &[Access]) -> bool {
        accesses.iter().filter(|access| access.is_plain()).all(|access @ Access { grid, .. }| {
            let cells = access.aimed(&self.uniforms, region);
            self.shape(*grid).iter().enumerate().all(|(axis, &extent)| {
                overhangs(&cells.range(axis), extent as i64).all(|(side, _)| {
                    self.graph.grids[grid.0].rules[axis][side] != Rule::None
                        || self.graph.guarded_faces.contains(&Face { grid: *grid, axis, side })
                })
            })
        })
    }

    /// Checks the reads of a stage at all points of its `region`.
    fn reads(&self, region: &Cells, accesses: &[Access]) -> Outcome {
        let range = |indices: &Indices| match indices {
            Indices::Computed(_) => Err(Unbounded::NotAffine),
            _ => indices.over(&self.uniforms, region).ok_or(Unbounded::Overflows),
        };
        accesses.iter().try_for_each(|access| self.read(access.grid, access.indices.iter().map(range)))
    }

    fn requirement(&self, requirement: &Requirement) -> Outcome {
        let number = |node: &NodeId| self.uniforms.get(*node).as_i64();
        Err(match requirement {
            Requirement::SameShape { grid, like } if self.shape(*grid) != self.shape(*like) => {
                let [name, other] = [grid, like].map(|grid| self.name(*grid));
                let [shape, wanted] = [grid, like].map(|grid| self.shape(*grid));
                (Mistake::Shape, format!("`{name}` has shape {shape:?}, but must have that of `{other}`, {wanted:?}"))
            }
            Requirement::NonZero { value, text } if number(value) == 0 => {
                (Mistake::ZeroDivisor, format!("the divisor `{text}` is zero"))
            }
            Requirement::Within { index, length, name } if !(0..*length as i64).contains(&number(index)) => {
                (Mistake::OutOfBounds, format!("`{name}` is read at {}, but its length is {length}", number(index)))
            }
            Requirement::PointsInside { condition, name, grid, axis, bounds } if number(condition) == 0 => {
                let [least, greatest] = bounds.map(|bound| self.uniforms.get(bound).as_f64());
                let (grid, shape) = (self.name(*grid), self.shape(*grid));
                let problem = format!(
                    "`{name}` reaches from {least} to {greatest} along axis {axis}, outside `{grid}` of shape {shape:?}"
                );
                (Mistake::OutOfBounds, problem)
            }
            Requirement::Holds { condition, message } if number(condition) == 0 => (Mistake::Argument, message.clone()),
            _ => return Ok(()),
        })
    }

    fn write(&self, grid: GridId, region: &Cells) -> Outcome {
        for (axis, (range, &extent)) in region.ranges().zip(self.shape(grid)).enumerate() {
            if let Some((_, index)) = overhangs(&range, extent as i64).next() {
                return Err((Mistake::OutOfBounds, self.outside(grid, "written", index, axis)));
            }
        }
        Ok(())
    }

    fn reduction(&self, reduction: &Reduction, region: &Cells) -> Outcome {
        let (grid, number) = (reduction.version.grid, |node| i128::from(self.uniforms.get(node).as_i64()));
        for (own, (target, &extent)) in reduction.target.iter().zip(self.shape(grid)).enumerate() {
            let ends = match *target {
                Target::Along { axis, scale, offset } => [region.start[axis], region.end[axis] - 1]
                    .map(|index| i128::from(scale) * i128::from(index) + number(offset)),
                Target::At(position) => [number(position); 2],
            };
            if let Some(index) = ends.into_iter().find(|index| !(0..extent as i128).contains(index)) {
                return Err((Mistake::OutOfBounds, self.outside(grid, "written", index, own)));
            }
        }
        match reduction.accumulator(&self.graph.nodes) {
            Accumulator::Binned(_) if region.count() as u64 > FloatSum::MOST_TERMS => {
                Err((Mistake::Argument, format!("the region {region:?} is too large for a sum of floats")))
            }
            _ => Ok(()),
        }
    }

    /// For each axis, `ranges` has the indices that are read, or why they may be any.
    fn read(&self, grid: GridId, ranges: impl Iterator<Item = Result<Range<i64>, Unbounded>>) -> Outcome {
        for (axis, (range, &extent)) in ranges.zip(self.shape(grid)).enumerate() {
            let (rules, extent) = (self.graph.grids[grid.0].rules[axis], extent as i64);
            let range = &match range {
                Ok(range) => range,
                Err(Unbounded::NotAffine) if rules.contains(&Rule::None) => continue,
                Err(why) => self.anywhere(grid, axis, why)?,
            };
            for (side, index) in overhangs(range, extent) {
                if let Some(reason) = uncovered(rules, side, index, extent) {
                    let problem = self.outside(grid, "read", index, axis);
                    return Err((Mistake::OutOfBounds, format!("{problem}, {reason}")));
                }
            }
            // What a constant replaces never meets the later axes' rules.
            let misses_the_grid = range.end <= 0 || range.start >= extent || extent == 0;
            if misses_the_grid && overhangs(range, extent).all(|(side, _)| matches!(rules[side], Rule::Constant(_))) {
                break;
            }
        }
        Ok(())
    }

    /// Every index, if the rules give each a value.
    fn anywhere(&self, grid: GridId, axis: usize, why: Unbounded) -> Result<Range<i64>, (Mistake, String)> {
        let why = match why {
            Unbounded::NotAffine => "is not affine",
            Unbounded::Overflows => "overflows",
        };
        let (rules, name, shape) = (self.graph.grids[grid.0].rules[axis], self.name(grid), self.shape(grid));
        let need = if rules.contains(&Rule::None) {
            "a boundary rule on both sides"
        } else if shape[axis] == 0 && rules.iter().any(|rule| rule.redirects()) {
            "a cell, or `constant` on both sides"
        } else {
            return Ok(i64::MIN..i64::MAX);
        };
        let problem =
            format!("`{name}` of shape {shape:?} is read at a subscript that {why}, so axis {axis} needs {need}");
        Err((Mistake::OutOfBounds, problem))
    }

    fn outside(&self, grid: GridId, verb: &str, index: impl Display, axis: usize) -> String {
        outside(self.name(grid), self.shape(grid), verb, index, axis)
    }

    fn name(&self, grid: GridId) -> &str {
        &self.graph.grids[grid.0].name
    }

    fn shape(&self, grid: GridId) -> &[usize] {
        self.call.layouts[grid.0].shape()
    }
}

fn outside(name: &str, shape: &[usize], verb: &str, index: impl Display, axis: usize) -> String {
    format!("`{name}` is {verb} at index {index} of axis {axis}, outside its shape {shape:?}")
}

/// The sides of an axis that `range` passes, each with the farthest index there.
fn overhangs(range: &Range<i64>, extent: i64) -> impl Iterator<Item = (usize, i64)> {
    let sides = [(range.start < 0).then_some((0, range.start)), (range.end > extent).then(|| (1, range.end - 1))];
    sides.into_iter().flatten()
}

/// Why the rules give no value at `index`, which is past `side`.
fn uncovered(rules: [Rule<NodeId>; 2], side: usize, index: i64, extent: i64) -> Option<&'static str> {
    match rules[side] {
        Rule::None => Some("and has no boundary rule on that side"),
        Rule::Constant(_) => None,
        _ if extent == 0 => Some("and only `constant` gives a value on an empty axis"),
        rule if rule.bounces() && rules[1 - side] == Rule::None => {
            let distance = index.abs_diff(if side == 0 { 0 } else { extent - 1 });
            let images = extent - i64::from(rule.is_mirror() && extent > 1);
            (distance > images.unsigned_abs()).then_some("and its image lies past the other side, which has no rule")
        }
        _ => None,
    }
}
