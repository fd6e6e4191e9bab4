//! Graphs with scalars, which only the runtime makes.

use super::Gpu;
use crate::backend::Backend;
use crate::backend::emulator::Emulator;
use crate::error::Result;
use crate::execute::engine::{Engine, Executor};
use crate::execute::executable::Executable;
use crate::execute::grids::{Grids, Loan};
use crate::execute::memory::Buffer;
use crate::execute::policy::Forced;
use crate::execute::reference::Reference;
use crate::transfer::Rows;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use stencil_compiler::Builder;
use stencil_compiler::gpu::kernel::{Capabilities, Dialect, Module, Scope, Statement, Target as Device};
use stencil_compiler::gpu::schedule::{Cut, Homes, Mapping, March, Plan, Strategy, Stream, Timing};
use stencil_compiler::transform::reuse;
use stencil_ir::{
    Call, Element, Frozen, Graph, GridId, Layout, Op, Reducer, Rule, Span, Subnormals, Subscript, Target, Type, Value,
    Write,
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
    fn new(subnormals: Subnormals) -> Statements {
        let mut builder = Builder::new("test", subnormals);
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
        self.reduce(None, Reducer::Sum);
    }

    fn reduce(&mut self, rows: Option<i64>, reducer: Reducer) {
        let (region, term, zero) = (self.rows(rows), self.formula([0; 2]), self.span(0, 0).start);
        self.assign(&region, V, term);
        self.0.reduce(&region, TOTAL, &[Target::At(zero)], reducer, term);
    }

    /// A total that starts from zero, and a step that depends on it.
    fn iteration(&mut self, rows: Option<i64>, reducer: Reducer) {
        self.set(TOTAL, TOTAL, Op::Min, 0);
        self.reduce(rows, reducer);
        self.set(FACTOR, TOTAL, Op::Div, 4096);
        self.set(PASSED, PASSED, Op::Add, 1);
        self.spread(None);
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
    let programs: [fn(&mut Statements); 12] = [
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
        |it| it.iteration(None, Reducer::Sum),
        |it| it.iteration(Some(3), Reducer::Max),
        |it| it.iteration(Some(0), Reducer::Sum),
        |it| {
            it.iteration(None, Reducer::Sum);
            it.spread(Some(0));
            it.sum();
            it.set(FACTOR, TOTAL, Op::Div, 1 << 20);
            it.sum();
            it.set(FACTOR, TOTAL, Op::Div, 1 << 21);
            it.spread(Some(0));
        },
        |it| {
            it.set(FACTOR, FACTOR, Op::Mul, 3);
            it.sum();
        },
    ];
    programs.map(written_by).into()
}

fn written_by(program: impl Fn(&mut Statements)) -> Frozen {
    let mut statements = Statements::new(Subnormals::Keep);
    program(&mut statements);
    statements.finish()
}

fn marching() -> March {
    March {
        walk: Some(0),
        cells: 2,
        rows: 1,
        block: [8, 1],
        resident: 1,
        unroll: 1,
        chunk: 5,
        prefetch: true,
        computes_planes: false,
        buffering: vec![Strategy::PlaneAndQueue],
    }
}

/// Its kernels inherit sums.
fn at_once() -> Plan {
    let buffering = vec![Strategy::ReadOnly];
    let march = March { block: [12, 1], unroll: 4, chunk: 3, prefetch: false, buffering, ..marching() };
    Plan::uniform(1, Mapping::March(march))
}

fn plans() -> [Plan; 6] {
    let march @ March { resident, unroll, chunk, .. } = marching();
    let (timing, homes) = (Timing::Prompt, Homes { queue: 0, shuffle: 0, shared: 0, ring: 0 });
    let stream =
        Stream { walk: Some(0), cells: 1, rows: 1, warps: 1, resident, ahead: 2, unroll, chunk, timing, homes };
    let cuts = vec![Cut { pieces: vec![0, 1], outputs: Some(1), stored: None }];
    let [march, stream] = [Mapping::March(march), Mapping::Stream(stream)].map(|mapping| Plan::uniform(2, mapping));
    [
        Plan::baseline(),
        Plan { cuts, ..march.clone() },
        march,
        Plan { is_split: true, ..stream.clone() },
        stream,
        at_once(),
    ]
}

/// Emulators with each plan. One has so little space for parameters that it packs buffers.
fn engines() -> impl Iterator<Item = Executor> {
    let targets = [(Dialect::Cuda, 4096), (Dialect::OpenCl, 4096), (Dialect::OpenClPtx, 80)];
    plans().into_iter().flat_map(move |plan| {
        let device = |(dialect, parameter_bytes)| Device { dialect, parameter_bytes, capabilities: Capabilities::ALL };
        let [first, second, third] = targets.map(device).map(Emulator::of);
        [first, second, third.by_regions()].map(|emulator| following(&plan, emulator))
    })
}

fn following(plan: &Plan, backend: impl Backend) -> Executor {
    let gpu = Gpu::new(backend);
    gpu.set_policy(Forced::policy(vec![(plan.clone(), u64::MAX)]));
    Executor { memory: Default::default(), engine: Box::new(gpu) }
}

fn reference() -> Executor {
    Executor { memory: Default::default(), engine: Box::new(Reference::Frozen) }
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
fn run(executor: &Executor, graph: &Frozen, shape: [usize; 2], stop: i64, steps: i64) -> [Vec<Vec<u64>>; 2] {
    attempt(executor, graph, shape, stop, steps).unwrap()
}

fn attempt(
    executor: &Executor,
    graph: &Frozen,
    shape: [usize; 2],
    stop: i64,
    steps: i64,
) -> Result<[Vec<Vec<u64>>; 2]> {
    let (layouts, cells) = first_cells(graph, shape, stop);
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
    executor.engine.run(&segment, &call, &mut Grids::new(executor, graph, &call.layouts, loans))?;

    let words = |buffer: &Buffer| {
        let mut words = vec![0; buffer.size() / 8];
        executor
            .engine
            .download(buffer, Rows::first_bytes(buffer.size()), bytemuck::cast_slice_mut(&mut words))
            .unwrap();
        words
    };
    let temporaries = std::iter::from_fn(|| executor.memory.take_temporary(call.layouts[U.0].bytes()));
    Ok([buffers.iter().map(words).collect(), temporaries.map(|buffer| words(&buffer)).collect()])
}

/// The second has short rows, which are joined. Neither has padding.
const SHAPES: [[usize; 2]; 2] = [[16, 32], [512, 4]];

#[test]
fn every_kind_of_kernel_reads_and_writes_scalars() {
    for (number, graph) in graphs().iter().enumerate() {
        for (turn, shape) in (number..).zip(SHAPES) {
            let [expected, _] = run(&reference(), graph, shape, 0, 3);
            assert_ne!(expected, first_cells(graph, shape, 0).1);
            for (other, engine) in engines().enumerate().skip(turn % 2).step_by(2) {
                assert!(run(&engine, graph, shape, 0, 3)[0] == expected, "graph {number}, engine {other}, {shape:?}");
            }
        }
    }
}

#[test]
fn nothing_changes_after_a_stop() {
    for (number, graph) in graphs().iter().enumerate() {
        for (shape, (other, engine)) in
            SHAPES.into_iter().cycle().zip(engines().enumerate().skip(number % 2).step_by(2))
        {
            let (mut before, mut after) = (first_cells(graph, shape, -1).1, run(&engine, graph, shape, -1, 3).concat());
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

/// Sums, and stops the third time.
fn stopping(it: &mut Statements) {
    it.set(TOTAL, TOTAL, Op::Min, 0);
    it.sum();
    it.set(PASSED, PASSED, Op::Add, 1);
    it.set(STOP, PASSED, Op::Div, 3);
}

#[test]
fn a_stop_takes_effect_from_the_next_stage() {
    let add = |it: &mut Statements| {
        let (region, value) = (it.rows(None), it.formula([0; 2]));
        it.assign(&region, U, value);
    };
    let graph = written_by(|it| {
        stopping(it);
        add(it);
        it.set(FACTOR, TOTAL, Op::Div, 4096);
    });
    // The same without a stop, which the interpreter knows nothing of.
    let unrolled = written_by(|it| {
        for _ in 0..2 {
            stopping(it);
            add(it);
            it.set(FACTOR, TOTAL, Op::Div, 4096);
        }
        stopping(it);
    });
    let [expected, _] = run(&reference(), &unrolled, SHAPES[0], 0, 1);
    assert_eq!([expected[STOP.0][0], expected[PASSED.0][0]], [1, 3]);
    for (number, executor) in engines().enumerate() {
        // A stopped call leaves counters and tables ready for the next.
        (0..2).for_each(|_| assert!(run(&executor, &graph, SHAPES[0], 0, 5)[0] == expected, "engine {number}"));
    }
}

#[test]
fn totals_and_scalar_stages_take_no_launch_of_their_own() {
    let launches = |dialect, plan: &Plan, program: fn(&mut Statements)| {
        let count = Arc::new(AtomicUsize::new(0));
        let own = count.clone();
        let emulator = Emulator::new(dialect).counted_by(move |_| _ = own.fetch_add(1, Relaxed));
        run(&following(plan, emulator), &written_by(program), [64, 512], 0, 1);
        count.load(Relaxed)
    };
    for plan in [Plan::baseline(), at_once()] {
        assert_eq!(launches(Dialect::Cuda, &plan, |it| it.iteration(None, Reducer::Sum)), 2);
        assert_eq!(launches(Dialect::OpenClPtx, &plan, |it| it.iteration(None, Reducer::Max)), 2);
    }
    assert_eq!(launches(Dialect::OpenCl, &Plan::baseline(), |it| it.iteration(None, Reducer::Sum)), 3);
    // All cells need the factor.
    let early = |it: &mut Statements| {
        it.set(FACTOR, FACTOR, Op::Mul, 3);
        it.sum();
    };
    assert_eq!(launches(Dialect::Cuda, &Plan::baseline(), early), 2);
}

#[test]
fn a_call_that_fails_between_two_kernels_leaves_no_sum_behind() {
    let (graph, is_broken) = (written_by(|it| it.iteration(None, Reducer::Sum)), Arc::new(AtomicBool::new(true)));
    let own = is_broken.clone();
    let damage = move |module: &mut Module| {
        if own.load(Relaxed) {
            // Its threads then race.
            module.kernels[1].body.iter_mut().flat_map(Statement::bodies_mut).for_each(|body| {
                body.retain(|statement| !matches!(statement, Statement::Barrier(Scope::Global)));
            });
        }
    };
    let executor = following(&at_once(), Emulator::default().inspected_by(damage));
    assert!(attempt(&executor, &graph, SHAPES[0], 0, 1).is_err_and(|error| error.to_string().contains("race")));
    is_broken.store(false, Relaxed);
    assert!(run(&executor, &graph, SHAPES[0], 0, 1)[0] == run(&reference(), &graph, SHAPES[0], 0, 1)[0]);
}

#[test]
fn a_subnormal_total_is_flushed_where_it_is_used() {
    let mut it = Statements::new(Subnormals::Flush);
    it.set(TOTAL, TOTAL, Op::Min, 0);
    let (zero, region) = (it.span(0, 0).start, [it.span(0, 1), it.span(0, 2)]);
    // Two normal numbers that nearly cancel.
    let (column, nodes) = (it.0.nodes().index(1), it.0.nodes());
    let [first, second] = [1.5, -1.0].map(|factor| nodes.constant(Value::F64(factor * f64::MIN_POSITIVE)));
    let is_first = nodes.with_constant(Op::Eq, column, 0);
    let term = nodes.apply(Op::Select, &[is_first, first, second]);
    it.0.reduce(&region, TOTAL, &[Target::At(zero)], Reducer::Sum, term);
    it.set(FACTOR, TOTAL, Op::Mul, 1 << 40);
    let graph = it.finish();
    let [expected, _] = run(&reference(), &graph, SHAPES[0], 0, 1);
    assert_eq!([expected[TOTAL.0][0], expected[FACTOR.0][0]], [(0.5 * f64::MIN_POSITIVE).to_bits(), 0]);
    assert!(run(&following(&Plan::baseline(), Emulator::default()), &graph, SHAPES[0], 0, 1)[0] == expected);
}

#[cfg(any(feature = "cuda", feature = "opencl"))]
#[test]
fn real_devices_agree() {
    let devices = std::env::var("STENCIL_TEST_DEVICES").unwrap_or_default();
    for plan in [Plan::baseline(), at_once()] {
        let mut executors = Vec::new();
        #[cfg(feature = "cuda")]
        executors.push(match devices.contains("cuda") {
            true => following(&plan, crate::backend::cuda::Cuda::open(0).unwrap()),
            false => {
                let compile = |module: &mut Module| _ = crate::backend::cuda::compile_cuda(&module.source, 90).unwrap();
                following(&plan, Emulator::default().inspected_by(compile))
            }
        });
        #[cfg(feature = "opencl")]
        executors.extend(
            devices.contains("opencl").then(|| following(&plan, crate::backend::opencl::OpenCl::open(0).unwrap())),
        );
        for graph in [Reducer::Sum, Reducer::Max].map(|reducer| written_by(|it| it.iteration(None, reducer))) {
            let [expected, _] = run(&reference(), &graph, [100, 96], 0, 3);
            executors
                .iter()
                .for_each(|executor| assert!(run(executor, &graph, [100, 96], 0, 3)[0] == expected, "{plan}"));
        }
    }
}
