//! The time loop: in time tiles of fused steps where that pays, and otherwise one stage at a time.

use super::blocking::{self, Blocking, MOST_STEPS, Step, TimeTile};
use super::pass::{Pass, Setting};
use super::sweep::Sweep;
use super::target::Target;
use crate::execute::host::memory::HostMemory;
use std::ops::Range;
use std::time::{Duration, Instant};
use stencil_ir::cpu::ForallSchedule;
use stencil_ir::{Cells, Obstacle, Stage};

/// A call that is ready to run, with the numbers of its first step.
pub(super) struct Steps<'a> {
    setting: Setting<'a>,
    /// One for each stage that is no sweep, and after it its paste if it has one.
    passes: Vec<Pass<'a>>,
    sweeps: Vec<Sweep<'a>>,
    /// The buffers by their numbers in the current step, and the size of their cells.
    memory: Vec<&'a HostMemory>,
    cell_sizes: Vec<usize>,
    change_with_time: bool,
    times: Times,
}

/// How a call's steps were run.
pub(super) struct Times {
    /// The time tiles, their steps and their time.
    pub fused: (u64, u64, Duration),
    /// That of each stage in the other steps.
    pub stages: Vec<Duration>,
}

impl<'a> Steps<'a> {
    pub fn new(
        setting: Setting<'a>,
        passes: Vec<Pass<'a>>,
        sweeps: Vec<Sweep<'a>>,
        memory: Vec<&'a HostMemory>,
        cell_sizes: Vec<usize>,
    ) -> Steps<'a> {
        let with_paste = |pass: Pass<'a>| [pass.paste(), Some(pass)].into_iter().rev().flatten();
        let passes: Vec<Pass<'a>> = passes.into_iter().flat_map(with_paste).collect();
        let change_with_time = setting.call.step_count() > 1
            && setting.uniforms.change_with_time()
            && (!sweeps.is_empty() || passes.iter().any(|pass| pass.changes_with_time(&setting)));
        let times = Times { fused: Default::default(), stages: vec![Duration::ZERO; setting.graph.stages.len()] };
        Steps { setting, passes, sweeps, memory, cell_sizes, change_with_time, times }
    }

    /// Gives the plan in words, what kept steps from being fused, and where the time went.
    ///
    /// # Safety
    /// Nothing else uses the buffers that the call writes meanwhile.
    pub unsafe fn run(mut self, forced: Option<Blocking>) -> (String, Option<Obstacle>, Times) {
        let is_large = blocking::is_large(&self.passes);
        let uses_threads = is_large || self.sweeps.iter().any(|sweep| sweep.uses_threads(&self.setting));
        let mut run = || {
            let Setting { graph, call, storage, .. } = self.setting;
            let mut counters = call.steps.clone();
            // A sweep's inspector tells whether its tiles span the steps.
            let mut others = graph.stages.iter().filter(|stage| stage.sweep().is_none());
            let exchange = storage.exchanges().first().map(|exchange| Obstacle {
                line: graph.stages[exchange.stage].line,
                reason: "a few cells are read after they have been replaced".to_owned(),
            });
            let may_fuse = exchange.is_none() && graph.stages.iter().all(|stage| obstacle_in(stage).is_none());
            let mut obstacle = others.find_map(obstacle_in).or(exchange).filter(|_| call.step_count() > 1);
            let mut plan = None;
            if (is_large || forced.is_some()) && may_fuse {
                // SAFETY: the caller reserves the buffers.
                (plan, obstacle) = unsafe { self.run_time_tiles(&mut counters, forced) };
            }
            let plan = plan.unwrap_or_else(|| self.describe());
            let mut borders = self.has_one_region().then(|| Vec::from_iter(0..self.memory.len()));
            let mut clock = Instant::now();
            for counter in counters {
                if let Some(borders) = &mut borders {
                    self.note_borders(borders);
                }
                // SAFETY: likewise.
                unsafe { self.run_step(counter, &mut clock) };
            }
            let of_sweeps = self.sweeps.iter_mut().find_map(|sweep| sweep.inspector.obstacle());
            (plan, of_sweeps.or(obstacle))
        };
        // From inside the pool, a pass starts without a thread having to be woken.
        let (plan, obstacle) = if uses_threads { rayon::scope(|_| run()) } else { run() };
        (plan, obstacle, self.times)
    }

    /// Whether all that any step writes is inside one region.
    fn has_one_region(&self) -> bool {
        let is_alike = |pass: &Pass<'_>| {
            // Joined rows overwrite the border between them.
            pass.region == self.passes[0].region
                && pass.stage.changes().count() == pass.targets.len()
                && !pass.joins_rows()
        };
        let is_steady = !self.change_with_time && self.sweeps.is_empty() && self.setting.storage.exchanges().is_empty();
        is_steady && self.setting.call.step_count() > 1 && self.passes.iter().all(is_alike)
    }

    /// Saves the next step from copying a border to a buffer that has it from an earlier step. `borders` has, for each
    /// buffer, the one whose cells it holds outside the region.
    fn note_borders(&mut self, borders: &mut [usize]) {
        for pass in &mut self.passes {
            let pairs = pass.targets.iter().map(|target| (target.new.buffer, target.previous.buffer));
            pass.has_borders = pairs.clone().all(|(new, previous)| borders[new] == borders[previous]);
            pairs.for_each(|(new, previous)| borders[new] = borders[previous]);
        }
        self.setting.storage.renumber(borders);
    }

    fn go_to(&mut self, counter: i64) {
        if self.change_with_time {
            self.setting.uniforms.go_to(counter);
            self.setting.step = counter.abs_diff(self.setting.call.steps.start) as usize;
            for position in 0..self.passes.len() {
                match self.passes[position].is_paste {
                    true => self.passes[position] = self.passes[position - 1].paste().expect("it has had one"),
                    false => self.passes[position].advance(&self.setting),
                }
            }
        }
    }

    /// # Safety
    /// As for [`Steps::run`]; the earlier steps are done.
    unsafe fn run_step(&mut self, counter: i64, clock: &mut Instant) {
        self.go_to(counter);
        let (mut passes, mut sweeps) = (self.passes.chunk_by(|_, next| next.is_paste), self.sweeps.iter_mut());
        let setting @ Setting { graph, call, storage, uniforms, .. } = &self.setting;
        for (position, stage) in graph.stages.iter().enumerate() {
            for exchange in storage.exchanges().iter().filter(|exchange| exchange.stage == position) {
                let temporary = Target::copying(&call.layouts[exchange.version.grid.0], exchange.buffers);
                for cells in exchange.boxes(graph, uniforms) {
                    // SAFETY: no other thread is at work.
                    unsafe { temporary.keep(&cells.padded(), &Cells::EMPTY, &self.memory) };
                }
                self.memory.swap(exchange.buffers[0], exchange.buffers[1]);
            }
            // SAFETY: every step has the same storage.
            unsafe {
                match stage.sweep() {
                    None => passes.next().expect("it has a pass").iter().for_each(|it| it.run(setting, &self.memory)),
                    Some(_) => sweeps.next().expect("it has a sweep").run(setting, counter, &self.memory),
                }
            }
            let start = std::mem::replace(clock, Instant::now());
            self.times.stages[position] += *clock - start;
        }
        self.setting.storage.renumber(&mut self.memory);
    }

    /// Takes steps off `counters` while they can be fused. Gives the first time tile's plan, or what was in its way.
    ///
    /// # Safety
    /// As for [`Steps::run`]; no stage has an obstacle.
    unsafe fn run_time_tiles(
        &mut self,
        counters: &mut Range<i64>,
        forced: Option<Blocking>,
    ) -> (Option<String>, Option<Obstacle>) {
        let mut plan = None;
        loop {
            let left = usize::try_from(counters.end.abs_diff(counters.start)).unwrap_or(usize::MAX);
            if left.saturating_mul(self.passes.len()) <= 1 {
                return (plan, None);
            }
            let depth = forced.map_or(MOST_STEPS, |forced| forced.depth.max(1));
            let ahead = counters.clone().take(depth.min(self.setting.slots));
            let mut later = Vec::new();
            for counter in ahead.clone().take(if self.change_with_time { usize::MAX } else { 0 }) {
                self.go_to(counter);
                later.push(self.passes.clone());
            }
            let (storage, mut buffers) = (self.setting.storage, Vec::from_iter(0..self.memory.len()));
            let step = |(number, _)| {
                let passes = later.get(number).map_or(&self.passes[..], Vec::as_slice);
                let step = Step { passes, buffers: buffers.clone() };
                storage.renumber(&mut buffers);
                step
            };
            let steps: Vec<Step<'_>> = ahead.enumerate().map(step).collect();
            let time_tile = match TimeTile::plan(&steps, left, &self.cell_sizes, forced) {
                Ok(time_tile) => time_tile,
                Err(obstacle) => {
                    let obstacle = obstacle.filter(|_| plan.is_none() && left > 1);
                    return (plan, obstacle);
                }
            };
            let (start, (count, done, time)) = (Instant::now(), self.times.fused);
            // SAFETY: the caller reserves the buffers.
            unsafe { time_tile.run(&steps, &self.memory) };
            self.times.fused = (count + 1, done + time_tile.depth() as u64, time + start.elapsed());
            (0..time_tile.depth()).for_each(|_| storage.renumber(&mut self.memory));
            counters.start += time_tile.depth() as i64;
            plan.get_or_insert_with(|| {
                let passes = Vec::from_iter(self.computing().map(|pass| self.describe_rows(pass.schedule)));
                format!("{time_tile}: {}", passes.join("; "))
            });
        }
    }

    fn computing(&self) -> impl Iterator<Item = &Pass<'a>> {
        self.passes.iter().filter(|pass| !pass.is_paste)
    }

    fn describe(&mut self) -> String {
        let of_pass = |pass: &Pass<'_>| format!("{}, {pass}", self.describe_rows(pass.schedule));
        let mut passes = Vec::from_iter(self.computing().map(of_pass)).into_iter();
        let mut sweeps = self.sweeps.iter_mut().map(|sweep| sweep.inspector.describe());
        let of_stage = |stage: &Stage| if stage.sweep().is_some() { sweeps.next() } else { passes.next() };
        let plans = self.setting.graph.stages.iter().filter_map(of_stage);
        plans.reduce(|all, next| format!("{all}; {next}")).unwrap_or_else(|| "buffers renamed".to_owned())
    }

    fn describe_rows(&self, schedule: &ForallSchedule) -> String {
        let jams = schedule.layers.iter().flat_map(|layer| &layer.parts).filter_map(|part| part.jam);
        let rows = jams.map(|jam| jam.rows).max().map(|rows| format!(", {rows} rows at once"));
        let shared = Some(schedule.shared_values()).filter(|&count| count > 0);
        let shared = shared.map(|count| format!(", shared values stored: {count}"));
        let simd = self.setting.simd.name();
        format!("row functions in {simd}{}{}", rows.unwrap_or_default(), shared.unwrap_or_default())
    }
}

/// What makes `stage` need all earlier ones to be complete, or keeps it from being cut into any tiles.
fn obstacle_in(stage: &Stage) -> Option<Obstacle> {
    let reason = if stage.sweep().is_some() {
        "a sweep is made"
    } else if stage.scatter().is_some() {
        "points are added to a grid"
    } else if stage.reductions().iter().any(|reduction| reduction.kept_axes().contains(&true)) {
        "a reduction keeps an axis"
    } else {
        return None;
    };
    Some(Obstacle { line: stage.line, reason: reason.to_owned() })
}
