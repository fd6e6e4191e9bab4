//! The plain interpreter, which every other engine is tested against.
//!
//! It gives each version a fresh array and computes one operation at a time along a row. The grids are touched only
//! after the last step.

mod formula;

use super::grids::Grids;
use super::host::{HostEngine, least_bytes};
use crate::error::Result;
use crate::execute::executable::Executable;
use crate::execute::memory::Buffer;
use crate::report::Execution;
use formula::{Formula, Row, World};
use rayon::prelude::*;
use std::collections::HashMap;
use stencil_ir::{
    Call, Cells, Graph, GridId, Immediate, Layout, Numbers, Op, Point, Reduction, Scatter, Stage, Subscript, Sweep,
    Target, Uniforms, Value, Version,
};

/// These keep the values in the cache, and small stages on one thread.
const LONGEST_ROW: usize = 2048;
const ROWS_AT_ONCE: usize = 64;
const POINTS_FOR_A_THREAD: usize = 4096;

/// Which of a segment's graphs is interpreted.
pub(crate) enum Reference {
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

    fn run(&self, segment: &Executable, call: &Call, grids: &mut Grids<'_>) -> Result<Execution> {
        let graph: &Graph = match self {
            Reference::Frozen => &segment.artifact.frozen,
            Reference::Written => &segment.artifact.written,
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
                match stage.sweep() {
                    Some(sweep) => state.run_sweep(stage, sweep, formula)?,
                    None => state.run_stage(stage, formula)?,
                }
            }
            let mut made = std::mem::take(&mut state.arrays);
            for &grid in &written {
                let result = made.remove(&graph.results[grid.0]).expect("each grid has a result of its own");
                state.arrays.insert(Version::initial(grid), result);
            }
        }
        let uniforms = Uniforms::new(&segment.artifact.frozen, call);
        let bytes = least_bytes(segment, call, &uniforms).sum::<u64>().saturating_mul(call.step_count());
        for (version, array) in state.arrays {
            grids.replace(version.grid, array);
        }
        Ok(Execution { plan: "interpreted".into(), bytes, ..Execution::default() })
    }
}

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
        let mut made =
            stage.updates().iter().map(|update| self.copy_of(update.previous)).collect::<Result<Vec<_>>>()?;
        let mut totals: Vec<HashMap<usize, Vec<Value>>> = vec![HashMap::new(); stage.reductions().len()];
        let mut scattered = Vec::new();
        self.for_each_row(stage, formula, |row, values| {
            for ((update, array), values) in stage.updates().iter().zip(&mut made).zip(values) {
                let first = self.layout(update.version).position(&row.first.map(|i| i as usize)[..stage.rank()]);
                values.store(array.bytes_mut(), first);
            }
            for ((reduction, totals), terms) in stage.reductions().iter().zip(&mut totals).zip(&values[made.len()..]) {
                self.add_terms(reduction, row, terms, totals);
            }
            if stage.scatter().is_some() {
                scattered.extend((0..row.length).map(|place| values.iter().map(|value| value.get(place)).collect()));
            }
        });
        self.arrays.extend(stage.updates().iter().map(|update| update.version).zip(made));
        for (reduction, totals) in stage.reductions().iter().zip(totals) {
            let mut array = self.copy_of(reduction.previous)?;
            let (accumulator, ty) = (reduction.accumulator(&self.graph.nodes), self.layout(reduction.version).ty());
            let (has_ledger, bytes) = (self.uniforms.destination(reduction).0 != 0, array.bytes_mut());
            for (position, mut total) in totals {
                if has_ledger {
                    let words = position..position + total.len();
                    let earlier = Vec::from_iter(words.map(|word| Value::load(accumulator.word_type(), bytes, word)));
                    accumulator.merge(&mut Immediate, &mut total, &earlier);
                    total.into_iter().zip(position..).for_each(|(word, position)| word.store(bytes, position));
                } else {
                    accumulator.finish(&mut Immediate, &total, Value::load(ty, bytes, position)).store(bytes, position);
                }
            }
            self.arrays.insert(reduction.version, array);
        }
        if let Some(scatter) = stage.scatter() {
            let mut array = self.copy_of(scatter.previous)?;
            self.scatter(scatter, scattered, array.bytes_mut());
            self.arrays.insert(scatter.version, array);
        }
        Ok(())
    }

    /// One point after another, each of which sees what the earlier ones wrote.
    fn run_sweep(&mut self, stage: &Stage, sweep: &Sweep, formula: &Formula) -> Result<()> {
        for (version, previous) in stage.changes() {
            self.arrays.insert(version, self.copy_of(previous)?);
        }
        let region = self.uniforms.region(stage);
        for mut point in rows(&region).flat_map(|row| (0..row.length).map(move |place| row.point(place))) {
            for (axis, range) in region.ranges().enumerate().filter(|&(axis, _)| sweep.reversed[axis]) {
                point[axis] = range.end - 1 - (point[axis] - range.start);
            }
            let cells = |version| self.cells(version);
            let world = World { graph: self.graph, call: self.call, uniforms: &self.uniforms, cells: &cells };
            let values = formula.evaluate(&world, Row { first: point, axis: 0, length: 1 });
            for ((version, write), value) in sweep.writes().zip(values) {
                let index = |subscript: &Subscript| match *subscript {
                    Subscript::Along { axis, offset } => (point[axis] + i64::from(offset)) as usize,
                    Subscript::At(position) => self.uniforms.get(position).as_i64() as usize,
                };
                let (layout, cell) = (self.layout(version), write.subscripts.iter().map(index).collect::<Vec<_>>());
                if write.is_guarded && cell.iter().zip(layout.shape()).any(|(index, extent)| index >= extent) {
                    continue;
                }
                let position = layout.position(&cell);
                value.get(0).store(self.arrays.get_mut(&version).expect("it was made above").bytes_mut(), position);
            }
        }
        Ok(())
    }

    /// Hands `take` each row of the stage's region with its values, in row-major order. Threads only compute them.
    fn for_each_row(&self, stage: &Stage, formula: &Formula, mut take: impl FnMut(Row, &[Numbers])) {
        let cells = |version| self.cells(version);
        let world = World { graph: self.graph, call: self.call, uniforms: &self.uniforms, cells: &cells };
        let region = self.uniforms.region(stage);
        let mut rows = rows(&region).peekable();
        while rows.peek().is_some() {
            let batch: Vec<Row> = rows.by_ref().take(ROWS_AT_ONCE).collect();
            let share = POINTS_FOR_A_THREAD.div_ceil(batch[0].length);
            let values: Vec<_> =
                batch.par_iter().with_min_len(share).map(|&row| formula.evaluate(&world, row)).collect();
            batch.into_iter().zip(&values).for_each(|(row, values)| take(row, values));
        }
    }

    /// `totals` has those of the target's cells so far, by position.
    fn add_terms(&self, reduction: &Reduction, row: Row, terms: &Numbers, totals: &mut HashMap<usize, Vec<Value>>) {
        let accumulator = reduction.accumulator(&self.graph.nodes);
        let run = if reduction.kept_axes()[row.axis] { 1 } else { row.length };
        for first in (0..row.length).step_by(run) {
            let total = totals.entry(self.target(reduction, &row.point(first))).or_insert_with(|| accumulator.start());
            (first..first + run).for_each(|place| accumulator.add(&mut Immediate, total, terms.get(place)));
        }
    }

    /// The position of the cell that takes the term of `point`, or of its total in the ledger.
    fn target(&self, reduction: &Reduction, point: &Point) -> usize {
        let index = |target: &Target| match *target {
            Target::Along { axis, scale, offset } => {
                point[axis].wrapping_mul(scale.into()).wrapping_add(self.uniforms.get(offset).as_i64()) as usize
            }
            Target::At(position) => self.uniforms.get(position).as_i64() as usize,
        };
        let (first, strides) = self.uniforms.destination(reduction);
        first + reduction.target.iter().zip(strides).map(|(target, stride)| index(target) * stride).sum::<usize>()
    }

    /// `points` has the [`Stage::values`] of each point.
    fn scatter(&self, scatter: &Scatter, points: Vec<Vec<Value>>, cells: &mut [u8]) {
        let layout = self.layout(scatter.version);
        for addition in points.iter().flat_map(|values| values.chunks(layout.shape().len() + 2)) {
            if let [Value::Bool(true), cell @ .., amount] = addition {
                let position = layout.position(&cell.iter().map(|i| i.as_i64() as usize).collect::<Vec<_>>());
                let terms = [Value::load(layout.ty(), cells, position), *amount];
                self.uniforms.subnormals().evaluate(Op::Add, &terms).store(cells, position);
            }
        }
    }
}

/// The rows of `region`, in row-major order; a long one in several chunks.
fn rows(region: &Cells) -> impl Iterator<Item = Row> {
    let axis = region.rank() - 1;
    region.chunks(LONGEST_ROW).flat_map(move |chunk| {
        let starts = chunk.flattened(std::array::from_fn(|own| own != axis)).points();
        starts.map(move |first| Row { first, axis, length: chunk.length(axis) })
    })
}
