//! What a kernel asks of a device.

use crate::gpu::kernel::Dialect;
use crate::gpu::schedule::{Axes, Pipeline, Ranges, Shift, Step, Work, hull};
use std::ops::{AddAssign, Mul};
use stencil_ir::{Element, Frozen, Node, NodeId, Nodes, Op, Type};

/// Caches move this many bytes at a time.
const SECTOR: f64 = 32.0;
/// The quotients and roots that usually share a branch. More could, but they depend on each other.
const RESULTS_FOR_A_BRANCH: f64 = 4.0;

/// The kinds of kernel, which differ in ways that the counts do not show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "testing", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Kind {
    #[default]
    Plain,
    March,
    Stream,
}

/// A launch of equal blocks, each of which takes equal iterations.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "testing", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Profile {
    pub kind: Kind,
    pub launches: f64,
    /// The trips to the L2 cache, one after another, that it spends on scalars; see [`scalar_trips`](super::scalar_trips).
    #[cfg_attr(feature = "testing", serde(default))]
    pub trips: f64,
    pub blocks: f64,
    /// In a block.
    pub threads: u32,
    /// The blocks that the compiler is told to fit on a multiprocessor.
    pub resident: u32,
    /// The iterations in one trip of its compiled loop.
    pub unroll: f64,
    /// The bytes that a thread stores at once.
    pub access_bytes: f64,
    /// The iterations that produce a row, and those that only fill the registers.
    pub iterations: f64,
    pub filling_iterations: f64,
    /// What a thread does on each of those, and what it does once.
    pub iteration: Operations,
    pub filling: Operations,
    pub start: Operations,
    /// The share of the iterations that take a longer path, near a border.
    pub masked: f64,
    /// The most 32-bit values of a thread that are live at once.
    pub peak_words: f64,
    /// Of a block.
    pub shared_bytes: f64,
    /// The iterations that its copies to shared memory have to arrive in; zero if it has none.
    pub lead: f64,
    /// The grids whose loads it waits for.
    pub awaited_grids: f64,
    /// The indices and tests that boundary rules keep in registers.
    pub rule_words: f64,
    /// The bytes of an iteration's loads that the compiler cannot move ahead of stores.
    pub ordered_bytes: f64,
    pub traffic: BlockBytes,
    /// Whether a streaming kernel lags, has rings and reduces, and whether a marching one prefetches beside many other
    /// loads. The counts show only part of what those cost.
    pub burdens: [bool; 4],
}

impl Profile {
    /// The seconds that a device's compiler takes for the kernel, on one core.
    pub fn compile_seconds(&self) -> f64 {
        // A streaming kernel has a masked copy of its loop, which is twice as long.
        let filling = self.filling.instructions * if self.kind == Kind::Stream { 2.0 } else { 1.0 };
        let thousands = (self.iteration.instructions + filling + self.start.instructions) / 1000.0;
        0.05 + 0.4 * thousands + 0.2 * thousands * thousands
    }
}

/// The operations of one thread.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "testing", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Operations {
    /// Of every kind, those below included.
    pub instructions: f64,
    pub doubles: f64,
    pub f32_divisions: f64,
    pub f64_divisions: f64,
    /// Those to the rare cases of divisions and roots.
    pub branches: f64,
    /// Results that are picked by a comparison.
    pub selects: f64,
    /// Loads that it waits for.
    pub loaded_bytes: f64,
    /// What those, its stores and its copies take of the read-only cache's bandwidth.
    pub cache_bytes: f64,
    /// The loads that are shifted against its lines.
    pub shifted_loads: f64,
    pub shared_bytes: f64,
    pub shuffled_words: f64,
    pub barriers: f64,
}

/// The bytes that a block moves on an iteration.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "testing", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct BlockBytes {
    /// Cells of its tile that it is the first to read.
    pub own: f64,
    /// Cells beside its tile that it reads for the first time.
    pub halo: f64,
    /// The part of `own` and `halo` that a marching kernel copies to planes.
    pub copied: f64,
    /// Cells that it has read on an earlier iteration, and may still find in a cache.
    pub again: f64,
    /// Cells that it is sure to find in the L2 cache: those that are broadcast, or that it also reads into shared memory.
    pub twice: f64,
    /// Not for an iteration but once: the rows before and after its chunk, which other blocks read at another time.
    pub ends: f64,
    /// All that it reads through the read-only cache.
    pub cached: f64,
    pub stored: f64,
    /// What the whole device reads and writes between two blocks' reads of `ends`.
    pub ends_distance: f64,
    /// The share of the tiles' cells that lie in the grid.
    pub filled: f64,
}

impl Profile {
    /// The same work, with so many `rows` in an iteration, whose loads are all on their way together.
    pub fn in_batches(&self, rows: f64) -> Profile {
        let BlockBytes { own, halo, stored, cached, .. } = self.traffic;
        let [own, halo, stored] = [own, halo, stored].map(|bytes| rows * bytes);
        Profile {
            iterations: self.iterations / rows,
            unroll: 1.0,
            iteration: self.iteration * rows,
            peak_words: self.peak_words + (rows - 1.0) * self.iteration.loaded_bytes / 4.0,
            awaited_grids: 1.0,
            traffic: BlockBytes { own, halo, stored, cached, again: 0.0, ..self.traffic },
            ..self.clone()
        }
    }

    /// The profile of a tile, with the blocks that cover `shape` in tiles of `size` and chunks of this length.
    pub fn tiled(&self, axes: Axes, shape: &[usize], size: [u32; 2], chunk: u32) -> Profile {
        let counts = axes.tiles(shape, size, chunk);
        let (rows, chunks) = axes.z.map_or((1.0, 1.0), |z| (shape[z] as f64, counts[z].max(1) as f64));
        let (blocks, iterations) = (counts.iter().map(|&count| count as f64).product::<f64>(), rows / chunks);
        // Tiles that hang over the edge move less.
        let filled = shape.iter().map(|&length| length as f64).product::<f64>()
            / (blocks * iterations * f64::from(size[0] * size[1])).max(1.0);
        let moved = iterations * (self.traffic.own + self.traffic.stored);
        let ends_distance = blocks / chunks * filled * (moved + self.traffic.ends);
        Profile { blocks, iterations, traffic: BlockBytes { filled, ends_distance, ..self.traffic }, ..self.clone() }
    }
}

impl AddAssign for Operations {
    fn add_assign(&mut self, other: Operations) {
        *self = self.combined(other, |own, other| own + other);
    }
}

impl Mul<f64> for Operations {
    type Output = Operations;

    fn mul(self, times: f64) -> Operations {
        self.combined(self, |own, _| own * times)
    }
}

impl Operations {
    fn combined(self, other: Operations, combine: impl Fn(f64, f64) -> f64) -> Operations {
        Operations {
            instructions: combine(self.instructions, other.instructions),
            doubles: combine(self.doubles, other.doubles),
            f32_divisions: combine(self.f32_divisions, other.f32_divisions),
            f64_divisions: combine(self.f64_divisions, other.f64_divisions),
            branches: combine(self.branches, other.branches),
            selects: combine(self.selects, other.selects),
            loaded_bytes: combine(self.loaded_bytes, other.loaded_bytes),
            cache_bytes: combine(self.cache_bytes, other.cache_bytes),
            shifted_loads: combine(self.shifted_loads, other.shifted_loads),
            shared_bytes: combine(self.shared_bytes, other.shared_bytes),
            shuffled_words: combine(self.shuffled_words, other.shuffled_words),
            barriers: combine(self.barriers, other.barriers),
        }
    }

    pub fn instructions(count: f64) -> Operations {
        Operations { instructions: count, ..Operations::default() }
    }

    /// An operation whose widest operand or result is of `ty`.
    pub fn of(op: Op, ty: Type) -> Operations {
        let issued = Operations::instructions;
        let doubles = |count: f64, others: f64| Operations { doubles: count, ..issued(count + others) };
        let (words, branches) = (ty.size().div_ceil(4) as f64, f64::from(op == Op::Div));
        match (op, ty) {
            (Op::Group | Op::BitCast(_), _) | (Op::Neg | Op::Abs, Type::F32 | Type::F64) => Operations::default(),
            (Op::Div | Op::Sqrt, Type::F64) => Operations { f64_divisions: 1.0, branches, ..issued(18.0) },
            (Op::Div | Op::Sqrt, Type::F32) => Operations { f32_divisions: 1.0, branches, ..issued(10.0) },
            (Op::Call(function), _) => {
                let mut work = Operations::default();
                function
                    .definition(ty)
                    .usual_operations()
                    .into_iter()
                    .for_each(|(op, ty)| work += Operations::of(op, ty));
                work
            }
            (Op::Library(_) | Op::Rem | Op::RemEuclid, Type::F64) => doubles(22.0, 25.0),
            (Op::Library(_) | Op::Div | Op::DivEuclid | Op::Rem | Op::RemEuclid, _) => issued(18.0 * words),
            (Op::Min | Op::Max, Type::F64) => Operations { selects: 1.0, ..doubles(1.0, 5.0) },
            (Op::Select, _) => Operations { selects: 1.0, ..issued(1.5 * words) },
            (Op::Cast(_) | Op::Floor | Op::Ceil | Op::Round | Op::Trunc | Op::RoundTiesEven, Type::F64) => {
                Operations { doubles: 4.0, ..issued(1.0) }
            }
            (Op::Add | Op::Sub | Op::Mul | Op::Fma | Op::Eq | Op::Ne | Op::Lt | Op::Le, Type::F64) => doubles(1.0, 0.0),
            (Op::Add | Op::Sub | Op::Mul | Op::Fma, Type::F32) => issued(1.0),
            // Integers, selects and comparisons have half the units that `f32` has.
            _ => issued(1.5 * words),
        }
    }

    /// A load of `bytes` for each thread, which is shifted against the cache's lines unless it `is_aligned`.
    pub fn load(bytes: f64, is_aligned: bool) -> Operations {
        let shifted_loads = f64::from(!is_aligned);
        Operations { loaded_bytes: bytes, cache_bytes: bytes.max(4.0), shifted_loads, ..Operations::instructions(1.0) }
    }

    pub fn store(bytes: f64) -> Operations {
        Operations { cache_bytes: bytes.max(4.0), ..Operations::instructions(3.0) }
    }

    pub fn gather(ty: Type) -> Operations {
        Operations { instructions: 12.0, ..Operations::load(2.0 * ty.size() as f64, false) }
    }

    /// What a node takes, beyond its operands. Reads are taken to hit the cache.
    pub fn of_node(graph: &Frozen, node: NodeId) -> Operations {
        let (nodes, ty) = (&graph.nodes, graph.nodes.ty(node));
        match &nodes[node] {
            _ if nodes.is_uniform(node) => Operations::default(),
            // Compilers shift or multiply instead.
            Node::Apply(Op::Div | Op::DivEuclid | Op::Rem | Op::RemEuclid, operands)
                if let Some(divisor) = nodes.as_constant(operands[1].node).filter(|_| !ty.is_float()) =>
            {
                let is_shift = divisor.as_i64().unsigned_abs().is_power_of_two();
                Operations::of(Op::Add, ty) * if is_shift { 1.0 } else { 4.0 }
            }
            // Compilers make shifts of an index's quotient by a power of two.
            Node::Apply(Op::Div | Op::DivEuclid | Op::Rem | Op::RemEuclid, operands)
                if ty == Type::I64
                    && nodes.as_constant(operands[1].node).is_some_and(|it| it.as_i64().count_ones() == 1) =>
            {
                Operations::instructions(6.0)
            }
            Node::Apply(op, operands) => Operations::of(*op, nodes.ty(operands[operands.len() - 1].node).max(ty)),
            Node::Gather(..) => Operations::gather(ty),
            Node::Read(read) if graph.scalars.contains(&read.version.grid) => Operations::default(),
            Node::Read(_) => Operations { instructions: 3.0, ..Operations::load(4.0, true) },
            _ => Operations::instructions(1.0),
        }
    }

    /// The same at a cell of a region with these `ranges`.
    pub fn of_element(graph: &Frozen, element: Element, ranges: Option<Ranges>) -> Operations {
        let own = Operations::of_node(graph, element.node);
        if ranges.is_some_and(|ranges| ranges.is_inside(element)) {
            Operations { instructions: 2.0, loaded_bytes: own.loaded_bytes / 2.0, ..own }
        } else {
            own
        }
    }

    /// What a step that reads grids takes for one cell, if it is computed once before the stream and then held.
    pub fn before_the_stream(graph: &Frozen, pipeline: &Pipeline, step: &Step) -> Option<Operations> {
        let (Work::Direct(element), nodes) = (step.work, &graph.nodes) else { return None };
        let is_held = is_out_of_the_loop(graph, pipeline, element);
        let varies = nodes.reads_grids(element.node) && nodes.varies_along(element.node, pipeline.axes.x);
        (is_held && varies).then(|| Operations::of_value(graph, element))
    }

    fn of_value(graph: &Frozen, value: Element) -> Operations {
        let mut work = Operations::default();
        graph.nodes.elements([value]).iter().for_each(|part| work += Operations::of_node(graph, part.node));
        work
    }

    /// What each step takes for one cell, beyond its operands. Loads are left to the kernel's kind.
    pub fn of_steps(graph: &Frozen, pipeline: &Pipeline, dialect: Dialect) -> Vec<Operations> {
        let (nodes, steps) = (&graph.nodes, &pipeline.steps);
        let is_uniform = |step: usize| matches!(steps[step].work, Work::Direct(value) if nodes.is_uniform(value.node));
        // So many multiply-adds and comparisons, and a share of the branch on those.
        let corrected = |ty: Type, count: f64| {
            let mut work = Operations::of(Op::Fma, ty) * count;
            work += Operations { branches: 1.0 / RESULTS_FOR_A_BRANCH, ..Operations::instructions(2.0) };
            work
        };
        let of_step = |step: &Step| match step.work {
            Work::Apply(Op::Div) if step.ty.is_float() && is_uniform(step.operands[1].step) => corrected(step.ty, 5.0),
            Work::Apply(Op::Div | Op::Sqrt) if step.ty.is_float() && dialect.has_estimates() => {
                corrected(step.ty, if step.ty == Type::F32 { 10.0 } else { 12.0 })
            }
            Work::Apply(op) => Operations::of(op, steps[step.operands[step.operands.len() - 1].step].ty.max(step.ty)),
            Work::Gather(_) => Operations::gather(step.ty),
            Work::Direct(element) if !is_out_of_the_loop(graph, pipeline, element) => {
                Operations::of_value(graph, element)
            }
            _ => Operations::default(),
        };
        pipeline.steps.iter().map(of_step).collect()
    }
}

/// Whether a value takes a quotient, a root or an elementary function of cells, each of which has a branch.
pub(crate) fn has_branches(nodes: &Nodes, value: Element) -> bool {
    let branches =
        |node| matches!(nodes[node], Node::Apply(Op::Div | Op::Sqrt | Op::Call(_), _)) && nodes.ty(node).is_float();
    nodes.footprint([value]).into_keys().any(|node| branches(node) && !nodes.is_uniform(node))
}

/// Whether a device's compiler computes a direct value once, before the stream. It moves no branch.
fn is_out_of_the_loop(graph: &Frozen, pipeline: &Pipeline, value: Element) -> bool {
    pipeline.axes.z.is_some_and(|z| !graph.nodes.varies_along(value.node, z)) && !has_branches(&graph.nodes, value)
}

/// The bytes of one plane that a tile of `size` cells covers when its threads, of `thread` cells, read at `places`.
pub(crate) fn plane_bytes(
    places: impl Iterator<Item = Shift> + Clone,
    size: [f64; 2],
    thread: [i32; 2],
    cell: f64,
) -> f64 {
    let Some([low, high]) = hull(places.clone()) else { return 0.0 };
    let width = |[low, high]: [Shift; 2]| {
        let [start, end] = [f64::from(low.x), size[0] + f64::from(high.x - thread[0] + 1)].map(|x| x * cell / SECTOR);
        (end.ceil() - start.floor()) * SECTOR
    };
    // A cross has no corners.
    let outer = hull(places.filter(|place| place.y == low.y || place.y == high.y)).unwrap_or([low, high]);
    size[1] * width([low, high]) + f64::from((high.y - low.y + 1 - thread[1]).max(0)) * width(outer)
}
