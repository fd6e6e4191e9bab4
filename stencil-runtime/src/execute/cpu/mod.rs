//! The CPU engine: the row functions that `cargo build` generated, under one ordinary driver.
//!
//! Each stage is a pass over its region, cut into tiles that threads share. A tile's interior is
//! computed straight from the grids' memory. Its boundary region, where a read may need a boundary rule, goes
//! through the same row functions from a small copy with the rules applied. On large grids, a tile goes through
//! many passes before the next one begins.

mod axes;
mod axis;
mod blocking;
mod caches;
mod copy;
mod describe;
mod flush_mode;
mod gather;
mod joint;
mod pass;
mod reduce;
mod row;
mod scatter;
mod simd;
mod source;
mod steps;
mod stores;
mod subtile;
mod sweep;
mod target;
mod tiling;
mod workspace;

pub use blocking::Blocking;
pub use flush_mode::opaque;
#[allow(unused_imports, reason = "it is offered to layers that a build may leave out")]
pub(crate) use reduce::entries::Entries;
pub use row::{Line, Row, RowFunctions};
pub use simd::Simd;
pub use sweep::{Run, SweepFunctions};

use super::grids::Grids;
use super::host::{HostEngine, least_bytes};
use crate::error::Result;
use crate::execute::executable::Executable;
use crate::report::Execution;
use describe::{describe_stage, table};
use pass::{Pass, Setting};
use std::any::Any;
use std::sync::{Arc, Mutex, Once};
use stencil_ir::cpu::StageSchedule;
use stencil_ir::sweep::{Body, Inspector, Steering};
use stencil_ir::{Artifact, BufferUse, Call, Graph, Storage, Uniforms, Version};
use steps::Steps;
use stores::StoreTrials;
use sweep::Sweep;

/// The slots of a patch together take at most one cell for this many of its grid's, unless there is only one.
const CELLS_PER_SLOT: usize = 32;

/// What `cargo build` generated for one stage, in the order of its schedule.
pub enum Functions {
    /// Those of a `forall` or a scatter.
    Rows(RowFunctions),
    /// That of a sweep.
    Sweep(SweepFunctions),
}

pub(crate) struct Cpu {
    simd: Simd,
    /// What a test wants instead of the engine's own choice.
    blocking: Option<Blocking>,
    steering: Mutex<Steering>,
    store_trials: StoreTrials,
}

impl Default for Cpu {
    fn default() -> Cpu {
        Cpu::steered(Simd::best(), None)
    }
}

impl Cpu {
    pub fn steered(simd: Simd, blocking: Option<Blocking>) -> Cpu {
        Cpu { simd, blocking, steering: Mutex::default(), store_trials: StoreTrials::default() }
    }
}

impl HostEngine for Cpu {
    fn name(&self) -> &str {
        "cpu"
    }

    #[cfg(feature = "testing")]
    fn steering(&self) -> Option<&Mutex<Steering>> {
        Some(&self.steering)
    }

    fn run(&self, segment: &Executable, call: &Call, grids: &mut Grids<'_>) -> Result<Execution> {
        let Artifact { frozen: graph, schedules, .. } = &segment.artifact;
        let functions: &&[Functions] = (segment.code[0] as &dyn Any).downcast_ref().expect("the code is this engine's");
        assert!([functions.len(), schedules.len()] == [graph.stages.len(); 2], "the CPU has code for each stage");
        let uses = graph.stages.iter().zip(&segment.footprints).zip(schedules).map(|((stage, footprint), schedule)| {
            // Shared values are computed on a box, whose corners may read cells that no formula does.
            let shares = matches!(schedule, StageSchedule::Rows(schedule) if schedule.layers.len() > 1);
            footprint.traffic(graph, stage, call, !shares).patching(graph, stage, call)
        });
        let (mut uses, mut temporaries) = (Vec::from_iter(uses), Vec::new());
        let slots = add_slots(graph, call, &mut uses);
        let storage = Storage::assign(graph, &uses, call, &mut temporaries);
        let mut buffers = grids.time_loop(&temporaries)?;

        let setting = Setting {
            id: segment.id,
            graph,
            call,
            storage: &storage,
            uniforms: Uniforms::new(graph, call),
            step: 0,
            slots,
            simd: self.simd,
            store_trials: &self.store_trials,
        };
        let copied = graph.stages.iter().map(|stage| storage.copied_bytes(graph, stage, call, &setting.uniforms));
        let of_stages = Vec::from_iter(
            least_bytes(segment, call, &setting.uniforms).zip(copied).map(|(least, copied)| least + copied),
        );
        let bytes = of_stages.iter().sum::<u64>().saturating_mul(call.step_count());
        warn_of_debug_build(bytes);
        let (mut passes, mut sweeps) = (Vec::new(), Vec::new());
        for (position, code) in schedules.iter().zip(*functions).enumerate() {
            match (code, Body::of(graph, position)) {
                ((StageSchedule::Rows(schedule), Functions::Rows(rows)), None) => {
                    passes.push(Pass::new(&setting, &graph.stages[position], schedule, rows))
                }
                ((StageSchedule::Sweep(inputs), Functions::Sweep(lines)), Some(body)) => {
                    let steering = Steering { plan: self.steering.lock().unwrap().plan, ..Steering::default() };
                    let inspector = Inspector::new(body, call, (call.steps.clone(), 1), steering, None);
                    sweeps.push(Sweep { inspector, inputs, functions: *lines });
                }
                _ => unreachable!("the code of a stage is of its kind"),
            }
        }
        let layouts = call.layouts.iter().chain(&temporaries);
        let memory = (0..layouts.clone().count()).map(|number| buffers.numbered(number).get()).collect();
        let cell_sizes = layouts.map(|layout| layout.ty().size()).collect();
        let steps = Steps::new(setting, passes, sweeps, memory, cell_sizes);
        // SAFETY: `buffers` has the only access to the temporaries and to the grids that are written.
        let (plan, obstacle, times) = unsafe { steps.run(self.blocking) };
        for _ in call.steps.clone() {
            storage.exchanges().iter().for_each(|exchange| buffers.exchange(exchange.buffers));
            buffers.end_time_tile(&storage);
        }
        let kernels: Arc<[String]> = graph.stages.iter().map(|stage| describe_stage(graph, stage)).collect();
        let (table, obstacle) = (table(&kernels, &of_stages, call.step_count(), times), obstacle.map(Into::into));
        Ok(Execution { plan: plan.into(), kernels, table, bytes, obstacle, ..Execution::default() })
    }
}

/// Steps can be fused only if each position in a patch stands for one cell, which is not so if the region moves. This
/// gives such patches a slot for each of several steps, where that takes little memory, and tells for how many.
fn add_slots(graph: &Graph, call: &Call, uses: &mut [BufferUse]) -> usize {
    let moving = graph.stages.iter().zip(uses).filter(|(stage, _)| stage.region_moves(&graph.nodes));
    let patches: Vec<&mut (Version, usize)> = moving.flat_map(|(_, uses)| &mut uses.patches).collect();
    let slots_of = |(version, cells): &(Version, usize)| {
        (call.layouts[version.grid.0].cell_count() / CELLS_PER_SLOT / cells.max(&1)).clamp(1, blocking::MOST_STEPS)
    };
    let slots = patches.iter().map(|patch| slots_of(patch)).min().unwrap_or(usize::MAX);
    patches.into_iter().for_each(|(_, cells)| *cells *= slots);
    slots
}

/// Once, at the first call that moves enough bytes to be felt.
fn warn_of_debug_build(bytes: u64) {
    static ONCE: Once = Once::new();
    if cfg!(debug_assertions) && bytes >= 1 << 20 {
        ONCE.call_once(|| {
            tracing::warn!(
                "this is a debug build, in which stencils run up to a hundred times slower on the CPU, because rustc \
                 vectorises them only when it optimises; use `--release`, or put `opt-level = 3` and \
                 `debug-assertions = false` under `[profile.dev]` in Cargo.toml"
            );
        });
    }
}
