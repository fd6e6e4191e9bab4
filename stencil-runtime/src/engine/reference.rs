//! The plain interpreter, which every other engine is tested against.
//!
//! It gives each version a fresh array and computes one cell at a time. The grids are touched only
//! after the last step.

use super::Grids;
use super::host::HostEngine;
use crate::error::Result;
use crate::memory::Buffer;
use crate::report::{Execution, least_bytes};
use crate::segment::Segment;
use std::collections::HashMap;
use stencil_compiler::boundary::fold;
use stencil_compiler::call::{Call, Cells, Layout, Uniforms};
use stencil_compiler::graph::{
    Element, Gather, Graph, GridId, MAX_RANK, Node, Read, Reduction, Scatter, Stage, Subscript, Target, Version,
};
use stencil_compiler::number::{Immediate, Op, Total, Value};

/// Which of a segment's graphs is interpreted.
pub(super) enum Reference {
    Frozen,
    /// Checks the reuse pass itself.
    Written,
}

impl HostEngine for Reference {
    fn name(&self) -> &str {
        match self {
            Reference::Frozen => "reference",
            Reference::Written => "reference:written",
        }
    }

    fn run(&self, segment: &Segment, call: &Call, grids: &mut Grids<'_>) -> Result<Execution> {
        let graph: &Graph = match self {
            Reference::Frozen => &segment.artifact().frozen,
            Reference::Written => &segment.artifact().written,
        };
        let written: Vec<GridId> = (0..graph.grids.len()).map(GridId).filter(|id| graph.grids[id.0].written).collect();
        let formulas: Vec<Formula> = graph.stages.iter().map(|stage| Formula::new(graph, stage)).collect();
        let mut state = State { graph, call, grids, uniforms: Uniforms::new(graph, call), arrays: HashMap::new() };
        for initial in written.iter().map(|&grid| Version::initial(grid)) {
            state.arrays.insert(initial, state.copy_of(initial)?);
        }
        for counter in call.steps.clone() {
            state.uniforms.go_to(counter);
            for (stage, formula) in graph.stages.iter().zip(&formulas) {
                state.run_stage(stage, formula)?;
            }
            let mut made = std::mem::take(&mut state.arrays);
            for &grid in &written {
                let result = made.remove(&graph.results[grid.0]).expect("each grid has a result of its own");
                state.arrays.insert(Version::initial(grid), result);
            }
        }
        let bytes = least_bytes(graph, call, &Uniforms::new(graph, call));
        for (version, array) in state.arrays {
            grids.replace(version.grid, array);
        }
        Ok(Execution { plan: "interpreted, a cell at a time".to_owned(), bytes, ..Execution::default() })
    }
}

/// The elements that one cell of a stage needs, operands first.
struct Formula {
    /// Each with the positions of its operands.
    terms: Vec<(Element, Vec<usize>)>,
    /// The position of each of [`Stage::values`].
    results: Vec<usize>,
}

impl Formula {
    fn new(graph: &Graph, stage: &Stage) -> Formula {
        let elements: Vec<Element> = graph.nodes.elements(stage.values()).into_iter().collect();
        let position = |element: Element| elements.binary_search(&element).expect("operands are listed");
        let operands = |element: Element| match graph.nodes.is_uniform(element.node) {
            true => Vec::new(),
            false => graph.nodes.operands(element).into_iter().map(position).collect(),
        };
        Formula {
            terms: elements.iter().map(|&element| (element, operands(element))).collect(),
            results: stage.values().map(position).collect(),
        }
    }
}

type Point = [i64; MAX_RANK];

struct State<'a, 'g> {
    graph: &'a Graph,
    call: &'a Call,
    grids: &'a Grids<'g>,
    uniforms: Uniforms<'a>,
    /// This step's versions of the written grids.
    arrays: HashMap<Version, Buffer>,
}

impl State<'_, '_> {
    fn layout(&self, version: Version) -> &Layout {
        &self.call.layouts[version.grid.0]
    }

    fn cells(&self, version: Version) -> &[u8] {
        match self.arrays.get(&version) {
            None if version.number == 0 => self.grids.buffer(version.grid).bytes(),
            array => array.expect("a version is made before it is read").bytes(),
        }
    }

    fn copy_of(&self, version: Version) -> Result<Buffer> {
        let mut array = self.grids.allocate(self.layout(version))?;
        array.bytes_mut().copy_from_slice(self.cells(version));
        Ok(array)
    }

    fn run_stage(&mut self, stage: &Stage, formula: &Formula) -> Result<()> {
        let mut made = stage.changes().map(|(_, previous)| self.copy_of(previous)).collect::<Result<Vec<_>>>()?;
        let sources: Vec<&[u8]> = (formula.terms.iter())
            .map(|(element, _)| match self.graph.nodes[element.node] {
                Node::Read(Read { version, .. }) | Node::Gather(Gather { version, .. }, _) => self.cells(version),
                _ => &[],
            })
            .collect();
        let mut totals: Vec<HashMap<usize, Total<Value>>> = vec![HashMap::new(); stage.reductions.len()];
        let (mut values, mut scattered) = (Vec::new(), Vec::new());
        for point in points(&self.uniforms.region(stage)) {
            self.evaluate(formula, &sources, &point, &mut values);
            let mut results = formula.results.iter().map(|&result| values[result]);
            for ((update, array), value) in stage.updates.iter().zip(&mut made).zip(&mut results) {
                let position = self.layout(update.version).position(&point.map(|i| i as usize)[..stage.rank()]);
                value.store(array.bytes_mut(), position);
            }
            for ((reduction, totals), term) in stage.reductions.iter().zip(&mut totals).zip(&mut results) {
                let start = || reduction.reducer.start(&mut Immediate, term.ty());
                let total = totals.entry(self.target(reduction, &point)).or_insert_with(start);
                *total = reduction.reducer.add(&mut Immediate, *total, term);
            }
            if stage.scatter.is_some() {
                scattered.push(results.collect());
            }
        }
        for ((reduction, totals), array) in stage.reductions.iter().zip(totals).zip(&mut made[stage.updates.len()..]) {
            for (position, total) in totals {
                let old = Value::load(self.layout(reduction.version).ty(), array.bytes(), position);
                reduction.reducer.finish(&mut Immediate, total, old).store(array.bytes_mut(), position);
            }
        }
        if let Some(scatter) = &stage.scatter {
            self.scatter(scatter, scattered, made[0].bytes_mut());
        }
        self.arrays.extend(stage.changes().map(|(version, _)| version).zip(made));
        Ok(())
    }

    /// Fills `values` with those of the formula's terms. `sources` has the cells that each reads.
    fn evaluate(&self, formula: &Formula, sources: &[&[u8]], point: &Point, values: &mut Vec<Value>) {
        values.clear();
        for ((element, operands), cells) in formula.terms.iter().zip(sources) {
            let at = |axis: usize| point[axis].wrapping_add(element.shift[axis].into());
            let mut index = [0; MAX_RANK];
            values.push(match &self.graph.nodes[element.node] {
                Node::Index(axis) => Value::I64(at(*axis)),
                Node::Read(read) => {
                    for (index, subscript) in index.iter_mut().zip(&read.subscripts) {
                        *index = match *subscript {
                            Subscript::Along { axis, offset } => at(axis).wrapping_add(offset.into()),
                            Subscript::At(node) => self.uniforms.get(node).as_i64(),
                        };
                    }
                    self.read(read.grid, cells, &index, 0, 0)
                }
                Node::Gather(gather, _) => {
                    index.iter_mut().zip(operands).for_each(|(index, &operand)| *index = values[operand].as_i64());
                    self.read(gather.grid, cells, &index, 0, 0)
                }
                Node::Apply(op, _) if !operands.is_empty() => {
                    let mut numbers = [Value::Bool(false); 3];
                    numbers.iter_mut().zip(operands).for_each(|(number, &operand)| *number = values[operand]);
                    op.evaluate(&numbers[..operands.len()])
                }
                _ => self.uniforms.get(element.node),
            });
        }
    }

    /// Follows `index` under the rules of `grid` from `axis` on, starting at `position` in `cells`.
    fn read(&self, grid: GridId, cells: &[u8], index: &Point, axis: usize, position: usize) -> Value {
        let layout = &self.call.layouts[grid.0];
        let Some(&extent) = layout.shape().get(axis) else { return Value::load(layout.ty(), cells, position) };
        let cell_at = |own: i64| self.read(grid, cells, index, axis + 1, position + own as usize * layout.stride(axis));
        let (own, extent) = (index[axis], extent as i64);
        if (0..extent).contains(&own) {
            return cell_at(own);
        }
        let folded = fold(&mut Immediate, self.uniforms.rules(grid, axis), Value::I64(own), Value::I64(extent));
        folded.finish(&mut Immediate, cell_at(folded.index.as_i64()))
    }

    /// The position of the cell that takes the term of `point`.
    fn target(&self, reduction: &Reduction, point: &Point) -> usize {
        let index = |target: &Target| match *target {
            Target::Along { axis, scale, offset } => {
                point[axis].wrapping_mul(scale.into()).wrapping_add(self.uniforms.get(offset).as_i64()) as usize
            }
            Target::At(position) => self.uniforms.get(position).as_i64() as usize,
        };
        self.layout(reduction.version).position(&reduction.target.iter().map(index).collect::<Vec<_>>())
    }

    /// `points` has the [`Stage::values`] of each point.
    fn scatter(&self, scatter: &Scatter, mut points: Vec<Vec<Value>>, cells: &mut [u8]) {
        let layout = self.layout(scatter.version);
        points.sort_by_key(|values| values[0].as_i64());
        for addition in points.iter().flat_map(|values| values[1..].chunks(layout.shape().len() + 2)) {
            if let [Value::Bool(true), cell @ .., amount] = addition {
                let position = layout.position(&cell.iter().map(|i| i.as_i64() as usize).collect::<Vec<_>>());
                Op::Add.evaluate(&[Value::load(layout.ty(), cells, position), *amount]).store(cells, position);
            }
        }
    }
}

/// The points of `region`, in row-major order.
fn points(region: &Cells) -> impl Iterator<Item = Point> {
    (0..region.count()).map(|mut number| {
        let mut point = [0; MAX_RANK];
        for axis in (0..region.len()).rev() {
            point[axis] = region[axis].start.wrapping_add_unsigned(number % region.length(axis));
            number /= region.length(axis);
        }
        point
    })
}
