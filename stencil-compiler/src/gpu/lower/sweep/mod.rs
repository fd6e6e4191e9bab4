//! The kernel of a sweep. Every size is an argument, so one kernel serves all tiles.
//!
//! A block copies its tile to shared memory, gives each thread a line of it, and copies back what was
//! written. The copies go along the rows of memory, whichever way the lines run. In a wavefront the
//! threads run each iteration together, with a barrier after it; columns need none. Columns that lie side by
//! side in memory need no copies either.

mod copy;
#[cfg(feature = "testing")]
mod diagonals;
mod point;

#[cfg(feature = "testing")]
pub(crate) use diagonals::diagonal_kernel;

use super::context::Context;
use crate::gpu::kernel::{Address, Coordinate, Memory, Operand, Scope, Statement};
use crate::gpu::lower::builder::Lowered;
use crate::gpu::schedule::{ArgumentKind, ScalarArgument};
use point::{Access, Point};
use std::collections::BTreeMap;
use stencil_ir::sweep::{Body, Kind, List, Number, Sizes, TIME, Vector};
use stencil_ir::{Arithmetic, GridId, Op, Subscript, Type};

struct Lowering<'a> {
    context: Context<'a>,
    body: &'a Body<'a>,
    /// The sizes, if they are to be constants.
    constants: Option<&'a Sizes>,
    /// The block's shared memory, as cells of each type.
    shared_views: BTreeMap<Type, Memory>,
}

/// A tile that is being run.
struct Tile {
    /// Its first step, an `i64`.
    step: Operand,
    /// The index of its origin along each axis, an `i64`.
    origin: Vec<Operand>,
    /// Likewise of the least cell of its box in shared memory.
    corner: Vec<Operand>,
}

/// A thread's line of a tile.
struct Line {
    /// Where it would be in iteration zero.
    start: Point,
    /// The iterations in which it has a point.
    iterations: [Operand; 2],
    /// Those in which no read needs a rule.
    inside: [Operand; 2],
}

pub(crate) fn kernel(body: &Body, constants: Option<&Sizes>) -> Lowered {
    let mut lowering = Lowering::new(body, constants);
    let origin = lowering.origin();
    if body.kind == Kind::Wavefronts {
        lowering.run_tile(&origin);
        return lowering.context.code.finish();
    }
    let (chain, length) = (lowering.wide(Number::Chain), lowering.size(Number::Side(body.rank())));
    let code = &mut lowering.context.code;
    let link = code.open_loop(Type::I64, [wide(0), chain, wide(1)], 1);
    let step = code.index(Op::Mul, length, body.direction(body.line_axis()));
    let mut moved = origin.clone();
    moved[body.rank()] = code.mul_add(link, step, origin[body.rank()]);
    lowering.run_tile(&moved);
    // The next tile reads what this one wrote, and takes its shared memory.
    lowering.if_staging([Statement::Barrier(Scope::Global)]);
    lowering.context.code.close();
    lowering.context.code.finish()
}

fn wide(n: i64) -> Operand {
    Operand::Constant(Type::I64.of(n))
}

impl<'a> Lowering<'a> {
    fn new(body: &'a Body<'a>, constants: Option<&'a Sizes>) -> Lowering<'a> {
        let mut context = Context::new(body.graph, &[], None);
        context.start_scalars(std::slice::from_ref(body.stage));
        Lowering { context, body, constants, shared_views: BTreeMap::new() }
    }

    /// A size of the tiles, an `i32`.
    fn size(&mut self, number: Number) -> Operand {
        match self.constants.and_then(|sizes| sizes.get(number)) {
            Some(size) => Operand::Constant(Type::I32.of(size)),
            None => self.context.code.number(ScalarArgument::Sweep(number), Type::I32),
        }
    }

    fn wide(&mut self, number: Number) -> Operand {
        self.context.code.number(ScalarArgument::Sweep(number), Type::I64)
    }

    fn region(&mut self, axis: usize) -> [Operand; 2] {
        [0, 1].map(|end| self.wide(Number::Bound(axis, end)))
    }

    /// The cells between neighbours along `axis` in shared memory.
    fn stride(&mut self, axis: usize) -> Operand {
        if axis == self.body.inner_axis() { 1.into() } else { self.size(Number::Stride(axis)) }
    }

    /// The position in the box of a cell. It wraps, since a line may be far outside in an iteration that it sits out.
    fn in_box(&mut self, cell: &[Operand], start: Operand) -> Operand {
        cell.iter().enumerate().fold(start, |sum, (axis, &index)| {
            let (stride, code) = (self.stride(axis), &mut self.context.code);
            let distance = code.apply(Op::Mul, &[index, stride]);
            code.apply(Op::Add, &[sum, distance])
        })
    }

    /// Adds statements that only a kernel with shared memory needs.
    fn if_staging<const COUNT: usize>(&mut self, statements: [Statement; COUNT]) {
        if self.body.stageable > 0 {
            statements.into_iter().for_each(|statement| self.context.code.push(statement));
        }
    }

    /// The block's entry in the list of tiles.
    fn origin(&mut self) -> Vec<Operand> {
        let (first, dimensions) = (self.wide(Number::First), size_of::<Vector>() as i32 / 8);
        let code = &mut self.context.code;
        let (memory, block) =
            (code.buffer(ArgumentKind::List(List::Tiles), Type::I64), code.coordinate(Coordinate::Block, 0));
        let tile = code.add(first, block);
        let index = code.index(Op::Mul, tile, dimensions);
        (0..=self.body.rank() as i32).map(|offset| code.load_cell(Address { memory, index, offset })).collect()
    }

    /// `origin` has a number for each dimension.
    fn run_tile(&mut self, origin: &[Operand]) {
        let mut tile = Tile { step: origin[TIME], origin: origin[1..].to_vec(), corner: Vec::new() };
        self.body.dimensions().for_each(|(dimension, axis)| tile.origin[axis] = origin[dimension]);
        for (axis, &index) in tile.origin.iter().enumerate() {
            let corner = self.size(Number::Corner(axis));
            tile.corner.push(self.context.code.add(index, corner));
        }
        self.copy(&tile, List::CopiedIn);
        self.if_staging([Statement::Commit, Statement::Await(0), Statement::Barrier(Scope::Block)]);

        // With more lines than threads, the earlier lines are finished first.
        let (lines, threads) = (self.size(Number::Lines), self.size(Number::Threads));
        let code = &mut self.context.code;
        let first = code.open_loop(Type::I32, [0.into(), lines, threads], 1);
        let thread = code.coordinate(Coordinate::Thread, 0);
        let number = code.add(first, thread);
        match self.body.kind {
            Kind::Columns => self.walk_column(&tile, number),
            Kind::Wavefronts => self.walk_wavefronts(&tile, number),
        }
        self.context.code.close();
        self.if_staging([Statement::Barrier(Scope::Global)]);
        self.copy(&tile, List::CopiedOut);
    }

    /// The line's skewed place in its tile along each dimension but the last; none along time if tiles have one step.
    fn places(&mut self, number: Operand) -> Vec<(usize, Operand)> {
        let (first, mut rest, mut places) = (usize::from(!self.body.spans_time), number, Vec::new());
        for dimension in (first..self.body.rank()).rev() {
            let (side, code) = (self.size(Number::Side(dimension)), &mut self.context.code);
            places.insert(0, (dimension, code.index(Op::Rem, rest, side)));
            rest = code.index(Op::Div, rest, side);
        }
        places
    }

    /// The sum of the `places` before `dimension`, each times its `factor`.
    fn weighted(&mut self, places: &[(usize, Operand)], dimension: usize, factor: impl Fn(usize) -> Number) -> Operand {
        // Columns are neither sheared nor do they lag.
        let counted = places.iter().filter(|&&(by, _)| by < dimension && self.body.kind == Kind::Wavefronts);
        counted.collect::<Vec<_>>().into_iter().fold(0.into(), |sum, &(by, place)| {
            let factor = self.size(factor(by));
            self.context.code.mul_add(place, factor, sum)
        })
    }

    fn line(&mut self, tile: &Tile, number: Operand) -> Line {
        let (body, places, lines) = (self.body, self.places(number), self.size(Number::Lines));
        let mut exists = vec![self.context.code.compare(Op::Lt, number, lines)];
        if let Some(&(TIME, step)) = places.first() {
            let (steps, step) = (self.wide(Number::Steps), self.context.code.add(tile.step, step));
            exists.push(self.context.code.compare(Op::Lt, step, steps));
        }
        let lag = self.weighted(&places, body.rank(), Number::Lag);
        let (mut cell, mut in_box) = (tile.origin.clone(), tile.origin.clone());
        for (dimension, axis) in body.dimensions() {
            let shear = self.weighted(&places, dimension, |by| Number::Shear(dimension, by));
            let (corner, region) = (self.size(Number::Corner(axis)), self.region(axis));
            let code = &mut self.context.code;
            let place = places.iter().find(|&&(own, _)| own == dimension).map(|&(_, place)| place);
            let skewed = place.unwrap_or_else(|| code.index(Op::Sub, 0, lag));
            let moved = code.index(Op::Sub, skewed, shear);
            let moved = code.index(Op::Mul, moved, body.direction(axis));
            (cell[axis], in_box[axis]) = (code.add(tile.origin[axis], moved), code.index(Op::Sub, moved, corner));
            exists.extend(place.map(|_| code.within(cell[axis], region)));
        }
        let start = Point { shared: self.in_box(&in_box, 0.into()), cell };

        let (length, region) = (self.size(Number::Side(body.rank())), self.region(body.line_axis()));
        let whole = [lag, self.context.code.add(lag, length)];
        let iterations = self.narrowed(whole, &start, region);
        let iterations = self.only_if(iterations, exists);
        Line { inside: self.inside(&start, iterations), start, iterations }
    }

    /// Whether every array that can be in shared memory is.
    fn is_staged(&mut self) -> Operand {
        let admitted: Vec<Operand> = (0..self.body.stageable).map(|array| self.is_admitted(array)).collect();
        self.context.code.all(admitted)
    }

    /// The iterations of a wavefront's tile. The usual case has a loop of its own, free of the other's addresses.
    fn walk_wavefronts(&mut self, tile: &Tile, number: Operand) {
        let (line, iterations, is_staged) = (self.line(tile, number), self.size(Number::Iterations), self.is_staged());
        let staged = self.context.code.select(is_staged, iterations, 0.into());
        for (access, from, to) in [(Access::Staged, 0.into(), staged), (Access::Inside, staged, iterations)] {
            let iteration = self.context.code.open_loop(Type::I32, [from, to, 1.into()], 1);
            self.any_iteration(tile, &line, iteration, access);
            self.context.code.push(Statement::Barrier(Scope::Global));
            self.context.code.close();
        }
    }

    /// Those of the `iterations` in which the line from `start` has an index in `range`.
    fn narrowed(&mut self, iterations: [Operand; 2], start: &Point, range: [Operand; 2]) -> [Operand; 2] {
        let (axis, code) = (self.body.line_axis(), &mut self.context.code);
        let ends = match self.body.sweep.reversed[axis] {
            false => range.map(|end| code.index(Op::Sub, end, start.cell[axis])),
            true => {
                let past = code.add(start.cell[axis], 1);
                [range[1], range[0]].map(|end| code.index(Op::Sub, past, end))
            }
        };
        ends.map(|end| {
            let end = code.clamp(end, iterations);
            code.cast(Type::I32, end)
        })
    }

    fn only_if(&mut self, [from, to]: [Operand; 2], conditions: Vec<Operand>) -> [Operand; 2] {
        let holds = self.context.code.all(conditions);
        [from, self.context.code.select(holds, to, from)]
    }

    /// Those of the `iterations` in which no read needs a rule. The call's checks cover the axes that have none.
    fn inside(&mut self, start: &Point, iterations: [Operand; 2]) -> [Operand; 2] {
        let (body, mut tests) = (self.body, Vec::new());
        // By the loop's axis, the grid and its own axis: the least and the greatest offset.
        let mut reaches: BTreeMap<(usize, GridId, usize), [i32; 2]> = BTreeMap::new();
        for (read, reach) in body.graph.nodes.reads(body.stage.values()) {
            for (own, &subscript) in read.subscripts.iter().enumerate() {
                match subscript {
                    _ if !self.context.has_rule(read.grid, own) => {}
                    Subscript::Along { axis, offset } => {
                        let [low, high] = reaches.entry((axis, read.grid, own)).or_insert([i32::MAX, i32::MIN]);
                        (*low, *high) = ((*low).min(reach.low[axis] + offset), (*high).max(reach.high[axis] + offset));
                    }
                    Subscript::At(position) => {
                        let index = self.context.uniform(position);
                        tests.push(self.context.in_grid(read.grid, own, index));
                    }
                }
            }
        }
        let mut along: Option<[Operand; 2]> = None;
        for ((axis, grid, own), [low, high]) in reaches {
            let (extent, code) = (self.context.extent(grid, own), &mut self.context.code);
            let range = [wide((-low).into()), code.index(Op::Sub, extent, high)];
            if axis != body.line_axis() {
                tests.push(code.within(start.cell[axis], range));
                continue;
            }
            let [first, past] = along.unwrap_or(range);
            let (first, past) = (code.compare(Op::Max, first, range[0]), code.compare(Op::Min, past, range[1]));
            along = Some([first, code.compare(Op::Max, first, past)]);
        }
        let iterations = along.map_or(iterations, |range| self.narrowed(iterations, start, range));
        self.only_if(iterations, tests)
    }

    /// Takes whole stretches of a line where [`Access::Staged`] holds, and single points before and after those.
    fn walk_column(&mut self, tile: &Tile, number: Operand) {
        let lines = self.size(Number::Lines);
        let exists = self.context.code.compare(Op::Lt, number, lines);
        self.context.code.open_if(exists);
        let (line, is_staged) = (&self.line(tile, number), self.is_staged());
        let [start, end] = self.only_if(line.inside, vec![is_staged]);
        let (stretch, code) = (self.stretch(), &mut self.context.code);
        let length = code.index(Op::Sub, end, start);
        let rest = code.index(Op::Rem, length, stretch);
        let end = code.index(Op::Sub, end, rest);

        self.walk_singly(tile, line, [line.iterations[0], start]);
        let iteration = self.context.code.open_loop(Type::I32, [start, end, stretch.into()], 1);
        let first = self.advanced(&line.start, iteration);
        self.visit_stretch(&first, stretch);
        self.context.code.close();
        self.walk_singly(tile, line, [end, line.iterations[1]]);
        self.context.code.close();
    }

    fn walk_singly(&mut self, tile: &Tile, line: &Line, [from, to]: [Operand; 2]) {
        let iteration = self.context.code.open_loop(Type::I32, [from, to, 1.into()], 1);
        self.any_iteration(tile, line, iteration, Access::Inside);
        self.context.code.close();
    }

    /// Visits the line's point of an iteration, if it has one. `access` holds if it needs no rule.
    fn any_iteration(&mut self, tile: &Tile, line: &Line, iteration: Operand, access: Access) {
        let open_and_visit = |lowering: &mut Self, iterations: [Operand; 2], access: Access| {
            let is_due = lowering.context.code.within(iteration, iterations);
            lowering.context.code.open_if(is_due);
            let point = lowering.advanced(&line.start, iteration);
            lowering.visit(&point, &tile.corner, access);
        };
        open_and_visit(self, line.inside, access);
        if line.inside != line.iterations {
            self.context.code.open_else();
            open_and_visit(self, line.iterations, Access::Anywhere);
            self.context.code.close();
        }
        self.context.code.close();
    }

    fn advanced(&mut self, start: &Point, iteration: Operand) -> Point {
        let axis = self.body.line_axis();
        let mut moved = vec![0.into(); self.body.rank()];
        moved[axis] = self.context.code.index(Op::Mul, iteration, self.body.direction(axis));
        let mut cell = start.cell.clone();
        cell[axis] = self.context.code.add(cell[axis], moved[axis]);
        Point { cell, shared: self.in_box(&moved, start.shared) }
    }
}
