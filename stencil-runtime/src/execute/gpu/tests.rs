//! Graphs with scalars, which only the runtime makes.

use super::Gpu;
use crate::backend::emulator::Emulator;
use crate::execute::engine::{Engine, Executor};
use crate::execute::executable::Executable;
use crate::execute::grids::{Grids, Loan};
use crate::execute::memory::Buffer;
use crate::execute::policy::Forced;
use crate::execute::reference::Reference;
use crate::transfer::Rows;
use stencil_compiler::Builder;
use stencil_compiler::gpu::kernel::{Capabilities, Dialect, Target as Device};
use stencil_compiler::gpu::schedule::{Cut, Homes, Mapping, March, Plan, Strategy, Stream, Timing};
use stencil_compiler::transform::reuse;
use stencil_ir::{
    Call, Element, Frozen, Graph, GridId, Layout, Op, Reducer, Rule, Span, Subscript, Target, Type, Value, Write,
};

const STOP: GridId = GridId(0);
const PASSED: GridId = GridId(1);
const TOTAL: GridId = GridId(2);
const FACTOR: GridId = GridId(3);
const U: GridId = GridId(4);
const V: GridId = GridId(5);
const COORDINATES: [GridId; 2] = [GridId(6), GridId(7)];
const POINTS: usize = 3;

/// Statements over four scalars, two grids of two axes, and some points.
struct Statements(Builder);

impl Statements {
    fn new() -> Statements {
        let mut builder = Builder::new("test", Default::default());
        for ty in [Type::I64, Type::I64, Type::F64, Type::F64] {
            builder.grid("scalar", ty, vec![[Rule::None; 2]]);
        }
        for _ in [U, V] {
            builder.grid("grid", Type::F64, vec![[Rule::Periodic; 2]; 2]);
        }
        Statements(builder)
    }

    fn span(&mut self, start: i64, end: i64) -> Span {
        let [start, end] = [start, end].map(|index| self.0.nodes().constant(Value::I64(index)).node);
        Span { start, end }
    }

    /// The first rows, or all.
    fn rows(&mut self, count: Option<i64>) -> [Span; 2] {
        let mut spans = [0, 1].map(|axis| Span { end: self.0.nodes().extent(U, axis).node, ..self.span(0, 0) });
        count.inspect(|&count| spans[0] = self.span(0, count));
        spans
    }

    fn at(&mut self, grid: GridId, offsets: [i32; 2]) -> Element {
        self.0.read(grid, &[0, 1].map(|axis| Subscript::Along { axis, offset: offsets[axis] }))
    }

    fn scalar(&mut self, grid: GridId) -> Element {
        let zero = self.span(0, 0).start;
        self.0.read(grid, &[Subscript::At(zero)])
    }

    /// `FACTOR * u[offsets] + v`.
    fn formula(&mut self, offsets: [i32; 2]) -> Element {
        let operands = [self.scalar(FACTOR), self.at(U, offsets), self.at(V, [0; 2])];
        self.0.nodes().apply(Op::Fma, &operands)
    }

    fn assign(&mut self, region: &[Span], grid: GridId, value: Element) {
        let offset = self.span(0, 0).start;
        let target = Vec::from_iter((0..region.len()).map(|axis| Target::Along { axis, scale: 1, offset }));
        self.0.assign(region, grid, &target, value);
    }

    /// `to = from op number`.
    fn set(&mut self, to: GridId, from: GridId, op: Op, number: i64) {
        let (region, old) = ([self.span(0, 1)], self.0.read(from, &[Subscript::Along { axis: 0, offset: 0 }]));
        let value = self.0.nodes().with_constant(op, old, number);
        self.assign(&region, to, value);
    }

    fn spread(&mut self, rows: Option<i64>) {
        let (region, value) = (self.rows(rows), self.formula([1, -1]));
        self.assign(&region, U, value);
    }

    fn sum(&mut self) {
        let (region, term, zero) = (self.rows(None), self.formula([0; 2]), self.span(0, 0).start);
        self.assign(&region, V, term);
        self.0.reduce(&region, TOTAL, &[Target::At(zero)], Reducer::Sum, term);
    }

    /// Reads a row of `u` as it was before it was assigned to.
    fn exchange(&mut self) {
        let (region, old) = (self.rows(Some(1)), self.at(U, [0; 2]));
        self.spread(Some(1));
        let (next, old) = ([self.span(1, 2), region[1]], self.0.nodes().shifted(old, stencil_ir::Offset::along(0, -1)));
        self.assign(&next, U, old);
    }

    fn sweep(&mut self) {
        self.0.open_sweep();
        let (value, region) = (self.formula([-1, 0]), [self.span(1, 9), self.rows(None)[1]]);
        self.0.write(U, Write { subscripts: Subscript::aligned(2).collect(), value, is_guarded: false });
        let body = self.0.close_sweep().unwrap();
        self.0.push_sweep(body, &region, [false; 4]);
    }

    fn scatter(&mut self) {
        let (points, span, amount) = (self.0.points("points", 2, 0), self.span(0, POINTS as i64), self.scalar(FACTOR));
        let [shift, always] = [Value::F64(0.0), Value::Bool(true)].map(|value| self.0.nodes().constant(value));
        self.0.spread(span, U, (&points, &[shift.node; 2]), always, amount);
    }

    fn finish(self) -> Frozen {
        let graph = Graph::clone(&reuse::search(&self.0.finish().0, reuse::Cost::default()).frozen);
        Frozen::new(Graph { scalars: [STOP, PASSED, TOTAL, FACTOR].into(), stop: Some(STOP), ..graph })
    }
}

/// One graph for each kind of kernel and of copy.
fn graphs() -> Vec<Frozen> {
    let programs: [fn(&mut Statements); 8] = [
        |it| it.spread(None),
        |it| it.spread(Some(2)),
        Statements::exchange,
        Statements::sweep,
        Statements::scatter,
        Statements::sum,
        |it| {
            it.spread(None);
            it.spread(Some(1));
        },
        |it| {
            it.set(TOTAL, TOTAL, Op::Min, 0);
            it.sum();
            it.set(FACTOR, TOTAL, Op::Div, 4096);
            it.set(PASSED, PASSED, Op::Add, 1);
            it.spread(None);
        },
    ];
    programs.map(written_by).into()
}

fn written_by(program: impl Fn(&mut Statements)) -> Frozen {
    let mut statements = Statements::new();
    program(&mut statements);
    statements.finish()
}

fn plans() -> [Plan; 5] {
    let (resident, unroll, chunk, buffering) = (1, 1, 5, vec![Strategy::PlaneAndQueue]);
    let march = March { cells: 2, rows: 1, block: [8, 1], resident, unroll, chunk, prefetch: true, buffering };
    let (timing, homes) = (Timing::Prompt, Homes { queue: 0, shuffle: 0, shared: 0 });
    let stream = Stream { cells: 1, rows: 1, warps: 1, resident, ahead: 2, unroll, chunk, timing, homes };
    let cuts = vec![Cut { pieces: vec![0, 1], outputs: Some(1) }];
    let [march, stream] = [Mapping::March(march), Mapping::Stream(stream)].map(|mapping| Plan::uniform(2, mapping));
    [Plan::baseline(), Plan { cuts, ..march.clone() }, march, Plan { is_split: true, ..stream.clone() }, stream]
}

/// Emulators with each plan. One has so little space for parameters that it packs buffers.
fn engines() -> impl Iterator<Item = Box<dyn Engine>> {
    let targets = [(Dialect::Cuda, 4096), (Dialect::OpenCl, 4096), (Dialect::OpenClPtx, 80)];
    plans().into_iter().flat_map(move |plan| {
        targets.map(|(dialect, parameter_bytes)| -> Box<dyn Engine> {
            let gpu = Gpu::new(Emulator::of(Device { dialect, parameter_bytes, capabilities: Capabilities::ALL }));
            gpu.set_policy(Forced::policy(vec![(plan.clone(), u64::MAX)]));
            Box::new(gpu)
        })
    })
}

/// The words of the grids' buffers before a call.
fn first_cells(graph: &Graph, shape: [usize; 2], stop: i64) -> (Vec<Layout>, Vec<Vec<u64>>) {
    let of_grid = |(position, grid): (usize, &stencil_ir::GridInfo)| {
        let length = if COORDINATES.contains(&GridId(position)) { POINTS } else { 1 };
        let layout = Layout::new(grid.ty, &if grid.rank() == 2 { shape.to_vec() } else { vec![length] }).unwrap();
        let cell = |cell: usize| match GridId(position) {
            _ if cell >= layout.cell_count() => 0,
            STOP => stop as u64,
            PASSED => 0,
            _ => (0.1 * ((7 * cell + position) % 19) as f64 + 0.05).to_bits(),
        };
        let words = (0..layout.bytes() / 8).map(cell).collect();
        (layout, words)
    };
    graph.grids.iter().enumerate().map(of_grid).unzip()
}

/// The words of each grid after so many steps, and then those of the temporaries.
fn run(engine: Box<dyn Engine>, graph: &Frozen, shape: [usize; 2], stop: i64, steps: i64) -> [Vec<Vec<u64>>; 2] {
    let (executor, (layouts, cells)) =
        (Executor { memory: Default::default(), engine }, first_cells(graph, shape, stop));
    let filled = |words: &Vec<u64>| {
        let mut buffer = executor.allocate(8 * words.len(), "a grid").unwrap();
        executor.engine.upload(bytemuck::cast_slice(words), &mut buffer, Rows::first_bytes(8 * words.len())).unwrap();
        buffer
    };
    let mut buffers = Vec::from_iter(cells.iter().map(filled));
    if cells.len() > COORDINATES[0].0 {
        let points = (0..POINTS).flat_map(|point| COORDINATES.map(|grid| f64::from_bits(cells[grid.0][point])));
        executor.engine.keep_points(1, points.collect(), 2);
    }
    let hosts = [0.0, 2.0, 0.0, 2.0].map(Value::F64).into_iter().chain([Value::I64(1)]).collect();
    let call = Call { layouts, hosts, steps: 0..steps };
    let segment = Executable::new(stencil_compiler::derive(Graph::clone(graph), graph.clone()), [&(); 2]);
    let loans = buffers.iter_mut().map(Loan::Write).collect();
    executor.engine.run(&segment, &call, &mut Grids::new(&executor, graph, &call.layouts, loans)).unwrap();

    let words = |buffer: &Buffer| {
        let mut words = vec![0; buffer.size() / 8];
        executor
            .engine
            .download(buffer, Rows::first_bytes(buffer.size()), bytemuck::cast_slice_mut(&mut words))
            .unwrap();
        words
    };
    let temporaries = std::iter::from_fn(|| executor.memory.take_temporary(call.layouts[U.0].bytes()));
    [buffers.iter().map(words).collect(), temporaries.map(|buffer| words(&buffer)).collect()]
}

/// The second has short rows, which are joined. Neither has padding.
const SHAPES: [[usize; 2]; 2] = [[16, 32], [512, 4]];

#[test]
fn every_kind_of_kernel_reads_and_writes_scalars() {
    for (number, graph) in graphs().iter().enumerate() {
        for shape in SHAPES {
            let [expected, _] = run(Box::new(Reference::Frozen), graph, shape, 0, 3);
            assert_ne!(expected, first_cells(graph, shape, 0).1);
            for (other, engine) in engines().enumerate() {
                assert!(run(engine, graph, shape, 0, 3)[0] == expected, "graph {number}, engine {other}, {shape:?}");
            }
        }
    }
}

#[test]
fn nothing_changes_after_a_stop() {
    for (number, graph) in graphs().iter().enumerate() {
        for (shape, (other, engine)) in SHAPES.into_iter().cycle().zip(engines().enumerate()) {
            let (mut before, mut after) = (first_cells(graph, shape, -1).1, run(engine, graph, shape, -1, 3).concat());
            assert_eq!(before[..U.0], after[..U.0], "scalars stay in their buffers");
            // Other grids may have been given a temporary, which is new.
            for buffers in [&mut before, &mut after] {
                buffers.retain(|words| words.iter().any(|&word| word != 0));
                buffers.sort();
            }
            assert!(before == after, "graph {number}, engine {other}, {shape:?}");
        }
    }
}

#[test]
fn a_stop_takes_effect_from_the_next_stage() {
    let graph = written_by(|it| {
        it.set(TOTAL, TOTAL, Op::Min, 0);
        it.sum();
        it.set(PASSED, PASSED, Op::Add, 1);
        it.set(STOP, PASSED, Op::Div, 3);
    });
    let [expected, _] = run(Box::new(Reference::Frozen), &graph, SHAPES[0], 0, 3);
    assert_eq!([expected[STOP.0][0], expected[PASSED.0][0]], [1, 3]);
    for (other, engine) in engines().enumerate() {
        assert!(run(engine, &graph, SHAPES[0], 0, 6)[0] == expected, "engine {other}");
    }
}
