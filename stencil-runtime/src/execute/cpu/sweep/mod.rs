//! Runs a sweep: the tiles of a wavefront on threads, and neighbouring lines of a tile in SIMD lanes.
//!
//! Lanes advance together wherever all of them have a point that needs no rule. What is left of each
//! line before and after that goes through the same function with one lane.

mod run;

pub use run::{Run, SweepFunctions};

use super::gather::GatherSource;
use super::pass::{Memory, Setting};
use rayon::prelude::*;
use run::{Access, Operands};
use std::array::from_fn;
use std::ops::Range;
use stencil_ir::cpu::{Inputs, LANES};
use stencil_ir::sweep::{Body, Inspector, Kind, Number, Schedule, Vector};
use stencil_ir::{Cells, MAX_RANK, Node, Point, Subnormals};

/// A sweep with fewer points is done sooner than other threads wake.
const FEWEST_POINTS_FOR_THREADS: usize = 1 << 14;

pub(super) struct Sweep<'a> {
    pub inspector: Inspector<'a>,
    pub inputs: &'a Inputs,
    pub functions: SweepFunctions,
}

impl Sweep<'_> {
    pub fn uses_threads(&self, setting: &Setting<'_>) -> bool {
        setting.uniforms.region(self.inspector.body.stage).count() >= FEWEST_POINTS_FOR_THREADS
    }

    /// # Safety
    /// `setting` is at the step with this `counter`, `memory` has the buffers of that step, and nothing else
    /// uses the buffers that the sweep writes meanwhile.
    pub unsafe fn run(&mut self, setting: &Setting<'_>, counter: i64, memory: &Memory<'_>) {
        let Some(schedule) = self.inspector.at(counter, &setting.uniforms) else { return };
        let (body, inputs) = (&self.inspector.body, &self.inputs);
        let reads = inputs.reads.iter().map(|element| match &body.graph.nodes[element.node] {
            Node::Read(read) => (read, read.subscripts_at(element.shift)),
            _ => unreachable!("only reads are listed"),
        });
        let named = inputs.gathers.iter().copied().chain(reads.clone().map(|(read, _)| (read.version, read.grid)));
        let sources: Vec<GatherSource> = named.map(|named| GatherSource::new(setting, named)).collect();
        let mut gathers: Vec<_> = sources.iter().map(|source| source.within(memory)).collect();
        let access = |version, subscripts: &[_]| Access::new(setting, version, subscripts, memory);
        let operands = Operands {
            simd: setting.simd,
            uniforms: inputs.uniforms.iter().map(|&node| setting.uniforms.get(node).bits()).collect(),
            reads: reads.map(|(read, subscripts)| access(read.version, &subscripts)).collect(),
            writes: body.sweep.writes().map(|(version, write)| access(version, &write.subscripts)).collect(),
            by_rules: gathers.split_off(inputs.gathers.len()),
            gathers,
        };
        let tiles = Tiles::new(body, &schedule, operands, self.functions);
        let uses_threads = self.uses_threads(setting);
        for origins in schedule.wavefronts.iter().map(|wavefront| &schedule.origins[wavefront.clone()]) {
            // SAFETY: the tiles of a wavefront are independent, and those before it are done.
            let run = |origin: &Vector| unsafe { tiles.run(*origin) };
            if uses_threads { origins.par_iter().for_each(run) } else { origins.iter().for_each(run) }
        }
    }
}

/// What the tiles of a schedule share.
struct Tiles<'a> {
    body: &'a Body<'a>,
    schedule: &'a Schedule,
    operands: Operands<'a>,
    functions: SweepFunctions,
    subnormals: Subnormals,
    region: Cells,
    /// The points of the region whose reads need no rule.
    interior: Cells,
    /// The points of a line, and the iterations that it lags behind the one before.
    length: i64,
    lag: i64,
}

/// Points that one lane visits: `start + iteration * forward`, for some iterations.
#[derive(Clone)]
struct Lane {
    start: Point,
    iterations: Range<i64>,
}

/// The direction of a lane: an axis, and the cells of an iteration along it.
type Forward = (usize, i64);

impl Lane {
    /// Those of its iterations whose points are in `bounds`.
    fn iterations_in(&self, bounds: &Cells, (along, step): Forward) -> Range<i64> {
        let Range { start: first, end: past } = self.iterations;
        if (0..MAX_RANK).any(|axis| axis != along && !bounds.range(axis).contains(&self.start[axis])) {
            return first..first;
        }
        let (index, Range { start, end }) = (self.start[along], bounds.range(along));
        let ahead = if step > 0 { [start - index, end - index] } else { [index + 1 - end, index + 1 - start] };
        let [from, to] =
            ahead.map(|cells| (cells.max(0).unsigned_abs().div_ceil(step.unsigned_abs()) as i64).clamp(first, past));
        from..to.max(from)
    }

    fn at(&self, iteration: i64, (along, step): Forward) -> Point {
        let mut point = self.start;
        point[along] += iteration * step;
        point
    }
}

impl<'a> Tiles<'a> {
    fn new(body: &'a Body<'a>, schedule: &'a Schedule, operands: Operands<'a>, functions: SweepFunctions) -> Self {
        let (region, mut interior) = (schedule.region, schedule.region);
        operands.reads.iter().for_each(|read| read.keep_inside(&mut interior));
        let [length, lag] =
            [Number::Side(body.rank()), Number::Lag(body.rank() - 1)].map(|size| schedule.number(size, 0));
        Tiles {
            body,
            schedule,
            operands,
            functions,
            subnormals: body.graph.nodes.subnormals(),
            region,
            interior,
            length,
            lag,
        }
    }

    /// Runs the tile at `origin`, and those that follow it along a column.
    ///
    /// # Safety
    /// The tiles that it depends on are done, and none that depends on it has begun.
    unsafe fn run(&self, mut origin: Vector) {
        let (body, line) = (self.body, self.body.line_axis());
        let is_across_rows = body.kind == Kind::Columns && body.rank() > 1 && line != body.inner_axis();
        for _ in 0..self.schedule.chain {
            // SAFETY: the tiles of a column run in order.
            unsafe { if is_across_rows { self.run_rows(&origin) } else { self.run_lines(&origin) } };
            origin[body.rank()] += self.length * i64::from(body.direction(line));
        }
    }

    /// Each lane takes a line.
    unsafe fn run_lines(&self, origin: &Vector) {
        let (along, apart) = (self.body.line_axis(), self.schedule.between_lines(self.body));
        let forward = (along, self.body.direction(along).into());
        let mut lanes: Vec<Lane> = Vec::with_capacity(LANES);
        for (place, start) in self.schedule.lines(self.body, origin) {
            if place % LANES as i64 == 0 {
                // SAFETY: the lines come in an order in which they may run.
                unsafe { self.run_lanes(&lanes, forward, apart) };
                lanes.clear();
            }
            let (mut lane, lag) = (Lane { start, iterations: 0..0 }, lanes.len() as i64 * self.lag);
            (lane.start, lane.iterations) = (lane.at(-lag, forward), lag..lag + self.length);
            lanes.push(lane);
        }
        // SAFETY: as above.
        unsafe { self.run_lanes(&lanes, forward, apart) };
    }

    /// For columns that lie side by side: the lanes go along each row of the tile, as its memory does.
    unsafe fn run_rows(&self, origin: &Vector) {
        let (body, along) = (self.body, self.body.axes[self.body.rank() - 2]);
        let width = self.schedule.number(Number::Side(body.rank() - 1), 0);
        let apart = self.schedule.between_lines(body);
        let forward = (along, LANES as i64 * i64::from(body.direction(along)));
        for (_, mut first) in self.schedule.lines(body, origin).step_by(width as usize) {
            for _ in 0..self.length {
                let lanes: [Lane; LANES] = from_fn(|lane| Lane {
                    start: from_fn(|axis| first[axis] + lane as i64 * apart[axis]),
                    iterations: 0..(width + (LANES - 1 - lane) as i64) / LANES as i64,
                });
                // SAFETY: the points of a row are independent, and the rows come in order.
                unsafe { self.run_lanes(&lanes, forward, apart) };
                first[body.line_axis()] += i64::from(body.direction(body.line_axis()));
            }
        }
    }

    /// # Safety
    /// A point depends only on points that are done, and on earlier iterations of its own lane or of an earlier one.
    unsafe fn run_lanes(&self, lanes: &[Lane], forward: Forward, apart: Point) {
        let inside = lanes.iter().map(|lane| lane.iterations_in(&self.interior, forward));
        let together = inside.reduce(|all, own| all.start.max(own.start)..all.end.min(own.end));
        let together =
            together.filter(|iterations| lanes.len() == LANES && !iterations.is_empty()).unwrap_or(i64::MAX..i64::MAX);
        let run = |lane: &Lane, iterations: Range<i64>, apart: Option<Point>, needs_rules: bool| {
            if !iterations.is_empty() {
                let (mut step, count) = ([0; MAX_RANK], (iterations.end - iterations.start) as usize);
                step[forward.0] = forward.1;
                let moves = [step, apart.unwrap_or_default()];
                // SAFETY: the points are in the region, and in the interior unless they are said to need rules.
                let run =
                    unsafe { Run::new(&self.operands, lane.at(iterations.start, forward), moves, count, needs_rules) };
                self.functions[usize::from(apart.is_some())](&run);
            }
        };
        let alone = |lane: &Lane, within: Range<i64>| {
            let Range { start, end } = lane.iterations_in(&self.region, forward);
            let lane = Lane { iterations: within.start.clamp(start, end)..within.end.clamp(start, end), ..*lane };
            let interior = lane.iterations_in(&self.interior, forward);
            run(&lane, lane.iterations.start..interior.start, None, true);
            run(&lane, interior.clone(), None, false);
            run(&lane, interior.end..lane.iterations.end, None, true);
        };
        let all = || {
            lanes.iter().for_each(|lane| alone(lane, 0..together.start));
            if !together.is_empty() {
                run(&lanes[0], together.clone(), Some(apart), false);
                lanes.iter().for_each(|lane| alone(lane, together.end..i64::MAX));
            }
        };
        // SAFETY: only the sweep's functions are called, which are written for that mode.
        unsafe { self.operands.simd.in_mode(self.subnormals, all) };
    }
}
