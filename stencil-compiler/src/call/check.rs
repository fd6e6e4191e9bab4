//! What is checked before a segment writes anything.
//!
//! The checks are made on the graph as written, so a read counts even where its weight is zero.

use super::affine::Affine;
use super::{Call, Cells, Uniforms};
use crate::boundary::Rule;
use crate::graph::{
    Element, Gather, Graph, GridId, Node, NodeId, Nodes, Reach, Read, Reduction, Requirement, Stage, Subscript, Sweep,
    Target, Write,
};
use std::fmt::Display;
use std::ops::Range;

/// No grid limits the region of a reduction. This keeps engines' indices and counts from overflowing.
const MAX_REGION: u64 = 1 << 62;

/// Why a call is refused.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// The kind of mistake.
    pub mistake: Mistake,
    /// Names the program, the grid and the numbers involved.
    pub message: String,
}

/// The kinds of [`Violation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mistake {
    /// Two grids that must have one shape do not.
    Shape,
    /// A read or a write is outside a grid or a host array.
    OutOfBounds,
    /// An integer divisor is zero.
    ZeroDivisor,
    /// A [`Requirement::Holds`] does not.
    Argument,
}

/// The checks of one graph, gathered once so that each call pays only for the comparisons.
#[derive(Clone, Debug)]
pub struct Checks {
    /// In the order in which mistakes are reported.
    all: Vec<Check>,
    /// The positions of those that depend on the counter.
    timed: Vec<usize>,
}

#[derive(Clone, Debug)]
enum Check {
    Requirement(Requirement),
    Stage { stage: Stage, reads: Vec<(Read, Reach)>, gathers: Vec<Gathered> },
}

/// A gather that nothing vouches for.
#[derive(Clone, Debug)]
struct Gathered {
    grid: GridId,
    /// `None` for one that is not affine.
    subscripts: Vec<Option<Affine>>,
}

impl Gathered {
    /// One for each shift, since `v[i + j]` need not be read at the corners of the box around them.
    fn all(nodes: &Nodes, stage: &Stage) -> Vec<Gathered> {
        if nodes.gathers(stage.values()).next().is_none() {
            return Vec::new();
        }
        let gathered = |element: Element| match nodes[element.node] {
            Node::Gather(Gather { grid, is_vouched: false, .. }, _) => {
                let subscripts = nodes.operands(element).into_iter().map(|index| Affine::new(nodes, index));
                Some(Gathered { grid, subscripts: subscripts.collect() })
            }
            _ => None,
        };
        nodes.elements(stage.values()).into_iter().filter_map(gathered).collect()
    }
}

impl Checks {
    /// Gathers the checks of `graph`.
    pub fn new(graph: &Graph) -> Checks {
        let stages = graph.stages.iter().map(|stage| Check::Stage {
            stage: stage.clone(),
            reads: graph.nodes.reads(stage.values()).map(|(read, reach)| (read.clone(), reach)).collect(),
            gathers: Gathered::all(&graph.nodes, stage),
        });
        let all: Vec<Check> = graph.requirements.iter().cloned().map(Check::Requirement).chain(stages).collect();
        let is_timed = |check: &Check| check.inputs().into_iter().any(|node| graph.nodes.uses_counter(node));
        Checks { timed: (0..all.len()).filter(|&position| is_timed(&all[position])).collect(), all }
    }

    /// Whether `call` may run. `graph` is the one that the checks were gathered from.
    pub fn verify(&self, graph: &Graph, call: &Call) -> Result<(), Violation> {
        let mut step = Step { graph, call, uniforms: Uniforms::new(graph, call) };
        let mut counters = call.steps.clone();
        let Some(first) = counters.next() else { return Ok(()) };
        let verify = |step: &Step, position: usize, counter: i64| {
            step.verify(&self.all[position]).map_err(|(mistake, problem)| {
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
    /// The uniform nodes that decide the outcome.
    fn inputs(&self) -> Vec<NodeId> {
        match self {
            Check::Requirement(Requirement::SameShape { .. }) => Vec::new(),
            Check::Requirement(
                Requirement::NonZero { value: node, .. }
                | Requirement::Within { index: node, .. }
                | Requirement::PointsInside { condition: node, .. }
                | Requirement::Holds { condition: node, .. },
            ) => vec![*node],
            Check::Stage { stage, reads, gathers } => {
                let positions = reads.iter().flat_map(|(read, _)| &read.subscripts).filter_map(Subscript::position);
                let gathered =
                    gathers.iter().flat_map(|gather| &gather.subscripts).flatten().flat_map(Affine::uniforms);
                stage.uniforms().chain(positions).chain(gathered).collect()
            }
        }
    }
}

type Outcome = Result<(), (Mistake, String)>;

struct Step<'a> {
    graph: &'a Graph,
    call: &'a Call,
    uniforms: Uniforms<'a>,
}

impl Step<'_> {
    fn verify(&self, check: &Check) -> Outcome {
        match check {
            Check::Requirement(requirement) => self.requirement(requirement),
            Check::Stage { stage, reads, gathers } => {
                let region = self.uniforms.region(stage);
                if region.is_empty() {
                    return Ok(());
                }
                stage.updates.iter().try_for_each(|update| self.write(update.version.grid, &region))?;
                for (version, Write { subscripts, .. }) in stage.sweep.iter().flat_map(Sweep::writes) {
                    let cell = Read { version, grid: version.grid, subscripts: subscripts.clone() };
                    self.write(version.grid, &self.uniforms.cells_read(&region, &cell, Reach::default()))?;
                }
                stage.reductions.iter().try_for_each(|reduction| self.reduction(reduction, &region))?;
                let bounds = region.iter().flat_map(|range| [range.start, range.end]);
                if bounds.map(i64::unsigned_abs).chain([region.count()]).any(|size| size > MAX_REGION) {
                    return Err((Mistake::Argument, format!("the region {:?} is too large", &region[..])));
                }
                for (read, reach) in reads {
                    self.read(read.grid, self.uniforms.cells_read(&region, read, *reach).iter().cloned().map(Ok))?;
                }
                gathers.iter().try_for_each(|Gathered { grid, subscripts }| {
                    let range = |subscript: &Option<Affine>| {
                        let affine = subscript.as_ref().ok_or("is not affine")?;
                        affine.range(|node| self.uniforms.get(node).as_i64(), &region).ok_or("overflows")
                    };
                    self.read(*grid, subscripts.iter().map(range))
                })
            }
        }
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
        for (axis, (range, &extent)) in region.iter().zip(self.shape(grid)).enumerate() {
            if let Some((_, index)) = overhangs(range, extent as i64).next() {
                return Err((Mistake::OutOfBounds, self.outside(grid, "written", index, axis)));
            }
        }
        Ok(())
    }

    fn reduction(&self, reduction: &Reduction, region: &Cells) -> Outcome {
        let (grid, number) = (reduction.version.grid, |node| i128::from(self.uniforms.get(node).as_i64()));
        for (own, (target, &extent)) in reduction.target.iter().zip(self.shape(grid)).enumerate() {
            let ends = match *target {
                Target::Along { axis, scale, offset } => [region[axis].start, region[axis].end - 1]
                    .map(|index| i128::from(scale) * i128::from(index) + number(offset)),
                Target::At(position) => [number(position); 2],
            };
            if let Some(index) = ends.into_iter().find(|index| !(0..extent as i128).contains(index)) {
                return Err((Mistake::OutOfBounds, self.outside(grid, "written", index, own)));
            }
        }
        Ok(())
    }

    /// For each axis, `ranges` has the indices that are read, or why they may be any.
    fn read(&self, grid: GridId, ranges: impl Iterator<Item = Result<Range<i64>, &'static str>>) -> Outcome {
        for (axis, (range, &extent)) in ranges.zip(self.shape(grid)).enumerate() {
            let (rules, extent) = (self.graph.grids[grid.0].rules[axis], extent as i64);
            let range = &match range {
                Ok(range) => range,
                Err(why) => self.anywhere(grid, axis, why)?,
            };
            for (side, index) in overhangs(range, extent) {
                if let Some(reason) = uncovered(rules, side, index, extent) {
                    return Err((
                        Mistake::OutOfBounds,
                        format!("{}, {reason}", self.outside(grid, "read", index, axis)),
                    ));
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
    fn anywhere(&self, grid: GridId, axis: usize, why: &str) -> Result<Range<i64>, (Mistake, String)> {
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
        let (name, shape) = (self.name(grid), self.shape(grid));
        format!("`{name}` is {verb} at index {index} of axis {axis}, outside its shape {shape:?}")
    }

    fn name(&self, grid: GridId) -> &str {
        &self.graph.grids[grid.0].name
    }

    fn shape(&self, grid: GridId) -> &[usize] {
        self.call.layouts[grid.0].shape()
    }
}

/// The sides of an axis that `range` passes, each with the farthest index there.
fn overhangs(range: &Range<i64>, extent: i64) -> impl Iterator<Item = (usize, i64)> {
    [(range.start < 0).then_some((0, range.start)), (range.end > extent).then(|| (1, range.end - 1))]
        .into_iter()
        .flatten()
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
