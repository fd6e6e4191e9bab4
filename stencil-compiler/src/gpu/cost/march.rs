//! The profile of a marching kernel.

use super::Machine;
use super::profile::{Kind, Operations, Profile, has_branches, plane_bytes};
use super::reducing::Reducing;
use crate::gpu::kernel::{Dialect, LANES};
use crate::gpu::lower::march::{NeededOffsets, Planes, Production, Route, Walk};
use crate::gpu::schedule::partials::SLOTS;
use crate::gpu::schedule::{March, Ranges, Shift, Strategy, Use, Work, pack_cells};
use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;
use stencil_ir::{Call, Element, Frozen, Layout, Rule, Stage, Uniforms};

/// The loop's own instructions, and those that find a thread's place.
const ITERATION_INSTRUCTIONS: f64 = 8.0;
const START_INSTRUCTIONS: f64 = 90.0;
/// Those that find the place of an item of computed planes.
const ITEM_INSTRUCTIONS: f64 = 12.0;
/// A warp can wait for only a few groups of loads apart. With more grids, it also waits for what it prefetches.
const FEW_GRIDS: usize = 4;
/// A lone warp takes about as long for so many as busy memory takes to answer.
const HIDING_INSTRUCTIONS: f64 = 800.0;

/// Profiles the marching kernels of one stage.
pub(crate) struct Marching<'a> {
    graph: &'a Frozen,
    stage: &'a Stage,
    pub route: &'a Route<'a>,
    /// That of the cells which its tiles cover.
    pub shape: Vec<usize>,
    layouts: &'a [Layout],
    dialect: Dialect,
    operations: Vec<Operations>,
    /// The direct steps that each cell computes for itself, since they gather or branch.
    of_each_cell: Vec<usize>,
    /// The words that are live beyond those held, by the thread's size and whether it has queues.
    /// Ordering an iteration takes far longer than counting it, and other strategies change this little.
    working_words: Mutex<HashMap<(i32, i32, bool), f64>>,
}

impl<'a> Marching<'a> {
    pub fn new(graph: &'a Frozen, call: &'a Call, stage: &'a Stage, route: &'a Route<'a>, machine: &Machine) -> Self {
        let (layouts, dialect) = (&call.layouts[..], machine.limits.dialect);
        let shape = match route.pipeline.is_partial {
            true => Uniforms::new(graph, call).region(stage).lengths()[..stage.rank()].to_vec(),
            false => layouts[route.pipeline.grid.0].shape().to_vec(),
        };
        let mut operations = Operations::of_steps(graph, route.pipeline, dialect);
        let (ranges, mut of_each_cell) = (Ranges::of(graph, &call.layouts, stage), Vec::new());
        for (position, step) in route.pipeline.steps.iter().enumerate() {
            if let (Work::Direct(element), Some(ranges)) = (step.work, ranges)
                && route.is_pointwise(position)
                && ranges.serves(element)
            {
                // What does not change along the stream is computed once, before it.
                let varies =
                    |part: &Element| route.pipeline.axes.z.is_none_or(|z| graph.nodes.varies_along(part.node, z));
                operations[position] = Operations::default();
                for part in graph.nodes.elements([element]).into_iter().filter(varies) {
                    operations[position] += Operations::of_element(graph, part, Some(ranges));
                }
                of_each_cell.push(position);
            } else if matches!(step.work, Work::Direct(element) if has_branches(&graph.nodes, element)) {
                of_each_cell.push(position);
            }
        }
        Marching {
            graph,
            stage,
            route,
            shape,
            layouts,
            dialect,
            operations,
            of_each_cell,
            working_words: Mutex::default(),
        }
    }

    pub fn profile(&self, plan: &March) -> Profile {
        let (pipeline, walk) = (self.route.pipeline, Walk::new(self.route, plan));
        let (places, block) = (walk.iteration(), plan.block_size(pipeline.axes));
        let (held, planes) = (walk.held(&places), Planes::new(&walk, &places, block));
        let held_words: f64 = held.iter().map(|place| pipeline.steps[place.step].words() as f64).sum();
        let cells = walk.own_cells().count();
        let reducing = Reducing::new(&self.graph.nodes, std::slice::from_ref(self.stage), cells);
        let mut profile = Profile {
            kind: Kind::March,
            launches: 1.0,
            threads: block[0] * block[1],
            resident: plan.resident,
            unroll: plan.unroll.into(),
            iteration: self.arithmetic(&places, &walk),
            peak_words: held_words + self.working_words(&walk, plan) + reducing.words,
            ..Profile::default()
        };
        profile.iteration += Operations::instructions(ITERATION_INSTRUCTIONS + held_words / f64::from(2 * plan.unroll));
        profile.iteration += reducing.terms * cells as f64;

        let filling = walk.filling_iteration(&held);
        profile.filling = self.arithmetic(&filling, &walk);
        profile.filling += Operations::instructions(held_words / 2.0);
        profile.filling_iterations = walk.filling_iterations(&filling).into();
        profile.start = Operations::instructions(START_INSTRUCTIONS);
        profile.start += reducing.merges;
        for (step, shifts) in pipeline.steps.iter().zip(&places) {
            if let Some(work) = Operations::before_the_stream(self.graph, pipeline, step) {
                profile.start += work * shifts.len() as f64;
                profile.peak_words += (step.words() * shifts.len()) as f64;
            }
        }
        let size = plan.tile_size(pipeline.axes).map(f64::from);
        for &step in &self.route.functions {
            profile.filling += self.loads(&walk, step, walk.fresh(&filling, step));
            self.add_function(&mut profile, plan, (&walk, &places, &planes), step);
        }
        profile.iteration += self.plane_reads(&walk, &places, &planes);
        let slots = planes.rings().map(|ring| f64::from(ring.cells()) * pipeline.steps[ring.step].ty.size() as f64);
        profile.shared_bytes += slots.sum::<f64>();
        if let Some(production) = &planes.production {
            let items = (production.items[0] * production.items[1]).unsigned_abs().next_multiple_of(LANES);
            let work = self.item(production, &planes) * (f64::from(items) / f64::from(profile.threads));
            profile.iteration += work;
            profile.filling += work;
            profile.filling_iterations += f64::from(production.lead());
        }
        // An iteration first loads all that its outputs may overwrite. It waits once for that, or never if it is long.
        let is_awaited = |&&step: &&usize| !walk.is_prefetched[step] && !walk.strategies[step].has_planes();
        let replaced =
            self.route.functions.iter().filter(is_awaited).filter(|&&step| self.route.is_replaced(self.stage, step));
        let waits = usize::from(profile.iteration.instructions < HIDING_INSTRUCTIONS);
        profile.awaited_grids -= replaced.count().saturating_sub(waits) as f64;
        for &(_, step) in &pipeline.outputs {
            let (ty, cells) = (pipeline.steps[step].ty, f64::from(walk.cells * walk.rows));
            let pack = pack_cells(ty, plan.cells) as f64;
            profile.iteration += Operations::store(pack * ty.size() as f64) * (cells / pack);
            // Several cells wait to be stored together, beside the old ones and an address for each row.
            profile.peak_words += (cells - 1.0) * pipeline.steps[step].words() as f64 + f64::from(2 * (walk.rows - 1));
            profile.access_bytes = profile.access_bytes.max(pack * ty.size() as f64);
            profile.traffic.stored += size[0] * size[1] * ty.size() as f64;
        }
        if pipeline.outputs.is_empty() {
            let pack = |&step: &usize| pack_cells(pipeline.steps[step].ty, plan.cells) * pipeline.steps[step].ty.size();
            profile.access_bytes = self.route.functions.iter().map(pack).fold(4, usize::max) as f64;
        }
        let unstaged = self.route.functions.iter().filter(|&&step| walk.strategies[step] != Strategy::Planes);
        profile.burdens[3] = plan.prefetch && unstaged.count() > FEW_GRIDS;
        if profile.shared_bytes > 0.0 {
            profile.iteration.barriers = 1.0;
            profile.lead = 1.0;
        }
        profile.shared_bytes += reducing.slot_bytes * SLOTS as f64;
        let profile = self.in_chunks(&profile, plan, plan.chunk);
        if plan.is_at_once() { profile.in_batches(profile.iterations.max(1.0)) } else { profile }
    }

    /// `profile` with chunks of another length.
    pub fn in_chunks(&self, profile: &Profile, plan: &March, chunk: u32) -> Profile {
        let axes = self.route.pipeline.axes;
        profile.tiled(axes, &self.shape, plan.tile_size(axes), chunk)
    }

    fn arithmetic(&self, places: &NeededOffsets, walk: &Walk) -> Operations {
        let mut all = Operations::default();
        for (step, shifts) in places.iter().enumerate().filter(|&(step, _)| self.operations[step].instructions > 0.0) {
            if walk.computed.contains(&step) {
                continue;
            }
            let count = match self.route.pipeline.steps[step].is_direct() && !self.of_each_cell.contains(&step) {
                true => shifts.chunk_by(|a, b| a.z == b.z).count(),
                false => shifts.iter().filter(|&&shift| !walk.is_held(Use { step, shift })).count(),
            };
            all += self.operations[step] * count as f64;
        }
        all
    }

    /// The loads from shared memory among `places`.
    fn plane_reads(&self, walk: &Walk, places: &NeededOffsets, planes: &Planes) -> Operations {
        let mut all = Operations::default();
        for ring in planes.rings() {
            let (step, ty) = (ring.step, self.route.pipeline.steps[ring.step].ty);
            let pack = pack_cells(ty, walk.cells as u32) as i32;
            let read = walk.fresh(places, step).filter(|&shift| ring.holds(Use { step, shift }));
            let mut accesses = Vec::from_iter(read.map(|at| Shift { x: at.x.div_euclid(pack), ..at }));
            accesses.dedup();
            let shared_bytes = (f64::from(walk.cells) * ty.size() as f64).max(4.0);
            all += Operations { shared_bytes, ..Operations::instructions(1.0) } * accesses.len() as f64;
            all += Operations::instructions(3.0 * accesses.chunk_by(|a, b| a.z == b.z).count() as f64);
        }
        all
    }

    /// The work of one item of computed planes.
    fn item(&self, Production { rings, walk, places, .. }: &Production, planes: &Planes) -> Operations {
        let bytes: usize = rings.iter().map(|ring| self.route.pipeline.steps[ring.step].ty.size()).sum();
        let instructions = ITEM_INSTRUCTIONS + 3.0 * rings.len() as f64;
        let mut all =
            Operations { shared_bytes: f64::from(walk.cells) * bytes as f64, ..Operations::instructions(instructions) };
        all += self.arithmetic(places, walk);
        all += self.plane_reads(walk, places, planes);
        all
    }

    fn working_words(&self, walk: &Walk, plan: &March) -> f64 {
        let has_queues = plan.buffering.iter().any(|strategy| strategy.has_queue());
        *self.working_words.lock().unwrap().entry((walk.cells, walk.rows, has_queues)).or_insert_with(|| {
            let strategy = if has_queues { Strategy::Queue } else { Strategy::ReadOnly };
            let uniform = Walk::new(self.route, &March { buffering: vec![strategy], prefetch: false, ..plan.clone() });
            let places = uniform.iteration();
            let held: usize =
                uniform.held(&places).iter().map(|place| self.route.pipeline.steps[place.step].words()).sum();
            (uniform.order(&places, true).1 - held) as f64
        })
    }

    /// Whether the grid that `step` loads has a rule that takes work, along x, along y and along z.
    fn rules(&self, step: usize) -> [bool; 3] {
        let (pipeline, [low, high]) = (self.route.pipeline, self.route.hulls[step].unwrap_or_default());
        let (source, x, pack) = (pipeline.source(step), pipeline.axes.x, pack_cells(pipeline.steps[step].ty, 4));
        let moves = [low.x != 0 || high.x != 0, low.y != 0 || high.y != 0, low.z != 0 || high.z != 0];
        let is_free = |axis: usize| match axis == x {
            true => source.keeps_accesses_whole((self.graph, self.layouts), x, pack),
            false => source.is_zero_outside(self.graph, axis),
        };
        let has_rule = |axis: usize| source.rules(self.graph, axis) != [Rule::None; 2] && !is_free(axis);
        let axes = [Some(x), pipeline.axes.y, pipeline.axes.z];
        std::array::from_fn(|direction| moves[direction] && axes[direction].is_some_and(has_rule))
    }

    /// Whether a rule of the grid that `step` loads gives numbers other than zeros, and not just other cells.
    fn changes_cells(&self, step: usize) -> bool {
        let source = self.route.pipeline.source(step);
        let changes = |axis| source.rules(self.graph, axis).iter().any(|rule| rule.changes_value());
        (0..self.shape.len()).any(|axis| changes(axis) && !source.is_zero_outside(self.graph, axis))
    }

    /// Loads from memory at `places`, in accesses as wide as the rules allow.
    fn loads(&self, walk: &Walk, step: usize, places: impl Iterator<Item = Shift>) -> Operations {
        let (ty, rules) = (self.route.pipeline.steps[step].ty, self.rules(step));
        let pack = pack_cells(ty, walk.cells as u32) as i32;
        let is_folded = |place: &Shift| rules[0] && !(0..walk.cells).contains(&place.x);
        let aligned = |place: Shift| Shift { x: place.x - place.x.rem_euclid(pack), ..place };
        let mut accesses: Vec<Shift> =
            places.map(|place| if is_folded(&place) { place } else { aligned(place) }).collect();
        accesses.dedup();
        let mut all = Operations::instructions(if accesses.is_empty() { 0.0 } else { 2.0 });
        for access in &accesses {
            // Threads that are wider than an access stride through the cache's lines.
            let mut load = Operations::load(f64::from(walk.cells) * ty.size() as f64, access.x == 0);
            load.loaded_bytes = f64::from(if is_folded(access) { 1 } else { pack }) * ty.size() as f64;
            let folded = [is_folded(access), rules[1] && access.y != 0, rules[2] && access.z != 0];
            load.instructions += if folded.contains(&true) { 3.0 } else { 0.0 };
            if self.changes_cells(step) {
                load.instructions += 0.4 * load.loaded_bytes * folded.into_iter().map(f64::from).sum::<f64>();
            }
            all += load;
        }
        all
    }

    fn add_function(
        &self,
        profile: &mut Profile,
        plan: &March,
        (walk, places, planes): (&Walk, &NeededOffsets, &Planes),
        step: usize,
    ) {
        let (ty, axes) = (self.route.pipeline.steps[step].ty, self.route.pipeline.axes);
        let (cell, size) = (ty.size() as f64, plan.tile_size(axes).map(f64::from));
        let rings = Vec::from_iter(planes.fetched.iter().filter(|ring| ring.step == step));
        let direct =
            || walk.fresh(places, step).filter(|&shift| !rings.iter().any(|ring| ring.holds(Use { step, shift })));
        let loads = self.loads(walk, step, direct());
        profile.iteration += loads;
        if walk.is_prefetched[step] {
            let early = self.loads(walk, step, direct().filter(|&shift| walk.is_in_column(Use { step, shift })));
            profile.iteration.loaded_bytes -= early.loaded_bytes;
            profile.peak_words += early.loaded_bytes / 4.0;
            profile.lead = 1.0;
        } else {
            profile.awaited_grids += f64::from(loads.loaded_bytes > 0.0);
        }
        if walk.strategies[step] == Strategy::Loads {
            profile.ordered_bytes += loads.loaded_bytes;
        }

        // Each column that a rule may redirect has an address of its own.
        let rules = self.rules(step);
        let is_redirected = |at: &Shift| (rules[0] && !(0..walk.cells).contains(&at.x)) || (rules[1] && at.y != 0);
        let columns: BTreeSet<(i32, i32)> = direct().filter(is_redirected).map(|at| (at.y, at.x)).collect();
        profile.rule_words = profile.rule_words.max(columns.len() as f64);

        let own = size[0] * size[1] * cell;
        let thread = [walk.cells, walk.rows];
        let depths: BTreeSet<i32> = direct().map(|shift| shift.z).collect();
        let cached: f64 =
            depths.iter().map(|&z| plane_bytes(direct().filter(|shift| shift.z == z), size, thread, cell)).sum();
        let mut first_reads = plane_bytes(direct(), size, thread, cell).min(cached);
        profile.traffic.cached += cached;
        profile.traffic.again += cached - first_reads;
        for ring in rings {
            let plane = f64::from(ring.height * ring.width) * cell;
            let copied = f64::from(if self.rules(step)[0] { 1 } else { ring.pack }) * cell;
            let copies = (plane / copied / f64::from(profile.threads)).ceil();
            let share = plane / f64::from(profile.threads);
            profile.iteration +=
                Operations { cache_bytes: share, shared_bytes: share, ..Operations::instructions(6.0 * copies) };
            profile.peak_words += copies + if self.dialect.has_asynchronous_copies() { 0.0 } else { share / 4.0 };
            if self.changes_cells(step) && rules.contains(&true) {
                profile.iteration += Operations { loaded_bytes: share, ..Operations::instructions(8.0 * copies) };
                profile.rule_words += 2.0 * copies;
            }
            profile.traffic.copied += plane;
            profile.traffic.twice += first_reads.min(plane);
            first_reads = first_reads.max(plane);
        }
        let rows = self.route.hulls[step].map_or(0, |[low, high]| high.z - low.z);
        if self.route.pipeline.source(step).is_broadcast(&self.shape) {
            profile.traffic.twice += first_reads;
            return;
        }
        profile.traffic.own += own;
        profile.traffic.halo += (first_reads - own).max(0.0);
        profile.traffic.ends += f64::from(rows) * own;
    }
}
