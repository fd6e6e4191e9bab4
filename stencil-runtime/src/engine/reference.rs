//! The plain interpreter, which every other engine is tested against.
//!
//! It gives each version a fresh array and computes one cell at a time. The grids are touched only
//! after the last step.

use super::Grids;
use super::host::HostEngine;
use crate::error::Result;
use crate::memory::Buffer;
use crate::segment::Segment;
use std::collections::HashMap;
use stencil_compiler::boundary::fold;
use stencil_compiler::call::{Call, Cells, Layout, Uniforms};
use stencil_compiler::graph::{Element, Graph, GridId, MAX_RANK, Node, Read, Stage, Subscript, Version};
use stencil_compiler::number::{Immediate, Value};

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

    fn run(&self, segment: &Segment, call: &Call, grids: &mut Grids<'_>) -> Result<String> {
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
        for (version, array) in state.arrays {
            grids.replace(version.grid, array);
        }
        Ok("interpreted, a cell at a time".to_owned())
    }
}

/// The elements that one cell of a stage needs, operands first.
struct Formula {
    /// Each with the positions of its operands.
    terms: Vec<(Element, Vec<usize>)>,
    /// The position of each update's value.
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
        let mut made = stage.updates.iter().map(|update| self.copy_of(update.previous)).collect::<Result<Vec<_>>>()?;
        let sources: Vec<&[u8]> = (formula.terms.iter())
            .map(|(element, _)| match &self.graph.nodes[element.node] {
                Node::Read(read) => self.cells(read.version),
                _ => &[],
            })
            .collect();
        let mut values = Vec::new();
        for point in points(&self.uniforms.region(stage)) {
            values.clear();
            for ((element, operands), cells) in formula.terms.iter().zip(&sources) {
                let at = std::array::from_fn(|axis| point[axis] + i64::from(element.shift[axis]));
                values.push(match &self.graph.nodes[element.node] {
                    Node::Index(axis) => Value::I64(at[*axis]),
                    Node::Read(read) => self.read(read, cells, &at, 0, 0),
                    Node::Apply(op, _) if !operands.is_empty() => {
                        let mut numbers = [Value::Bool(false); 3];
                        numbers.iter_mut().zip(operands).for_each(|(number, &operand)| *number = values[operand]);
                        op.evaluate(&numbers[..operands.len()])
                    }
                    _ => self.uniforms.get(element.node),
                });
            }
            for ((update, array), &result) in stage.updates.iter().zip(&mut made).zip(&formula.results) {
                let position = self.layout(update.version).position(&point.map(|i| i as usize)[..stage.rank()]);
                values[result].store(array.bytes_mut(), position);
            }
        }
        self.arrays.extend(stage.updates.iter().map(|update| update.version).zip(made));
        Ok(())
    }

    /// Follows the subscripts from `axis` on, starting at `position` in `cells`.
    fn read(&self, read: &Read, cells: &[u8], at: &Point, axis: usize, position: usize) -> Value {
        let layout = self.layout(read.version);
        let index = match read.subscripts.get(axis) {
            None => return Value::load(layout.ty(), cells, position),
            Some(&Subscript::Along { axis, offset }) => at[axis] + i64::from(offset),
            Some(&Subscript::At(node)) => self.uniforms.get(node).as_i64(),
        };
        let cell_at =
            |index: i64| self.read(read, cells, at, axis + 1, position + index as usize * layout.stride(axis));
        let extent = layout.shape()[axis] as i64;
        if (0..extent).contains(&index) {
            return cell_at(index);
        }
        let folded = fold(&mut Immediate, self.uniforms.rules(read.grid, axis), Value::I64(index), Value::I64(extent));
        folded.finish(&mut Immediate, cell_at(folded.index.as_i64()))
    }
}

/// The points of `region`, in row-major order.
fn points(region: &Cells) -> impl Iterator<Item = Point> {
    (0..region.count()).map(|mut number| {
        let mut point = [0; MAX_RANK];
        for axis in (0..region.len()).rev() {
            point[axis] = region[axis].start + (number % region.length(axis)) as i64;
            number /= region.length(axis);
        }
        point
    })
}
