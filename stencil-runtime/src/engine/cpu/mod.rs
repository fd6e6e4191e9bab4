//! The CPU engine: the row functions that `cargo build` generated, under one ordinary driver.
//!
//! Each stage is a pass over its region, cut into tiles that threads share. A tile's core is
//! computed straight from the grids' memory. Its frame, where a read may need a boundary rule, goes
//! through the same row function from a small copy with the rules applied.

mod area;
mod pass;
mod source;
mod tile;
mod tiling;

pub use tile::{RowFunction, Tile, with_simd};

use super::Grids;
use super::host::HostEngine;
use crate::error::Result;
use crate::report::Execution;
use crate::segment::Segment;
use pass::{Pass, Setting};
use stencil_compiler::call::{Call, Uniforms};
use stencil_compiler::storage::{Storage, Traffic};

pub(crate) struct Cpu;

impl HostEngine for Cpu {
    fn name(&self) -> &str {
        "cpu"
    }

    fn run(&self, segment: &Segment, call: &Call, grids: &mut Grids<'_>) -> Result<Execution> {
        let graph = &segment.artifact().frozen;
        let traffic: Vec<Traffic> = graph.stages.iter().map(|stage| Traffic::of_stage(graph, stage, call)).collect();
        let mut spares = Vec::new();
        let storage = Storage::assign(graph, &traffic, &call.layouts, &mut spares);
        let mut buffers = grids.time_loop(&spares)?;

        let mut setting = Setting { graph, call, storage: &storage, uniforms: Uniforms::new(graph, call) };
        let prepare = |setting: &Setting<'_>| -> Vec<Pass> {
            let stages = graph.stages.iter().zip(segment.row_functions());
            stages.map(|(stage, (function, inputs))| Pass::new(setting, stage, inputs, *function)).collect()
        };
        let mut passes = prepare(&setting);
        let plan = describe(&passes);
        let uses_threads = passes.iter().any(Pass::uses_threads);
        let mut run_steps = || {
            for counter in call.steps.clone() {
                if setting.uniforms.change_with_time() && counter != call.steps.start {
                    setting.uniforms.go_to(counter);
                    passes = prepare(&setting);
                }
                for pass in &passes {
                    // SAFETY: every round has this storage, and `buffers` has the only access to the
                    // spares and to the grids that are written.
                    unsafe { pass.run(&buffers) };
                }
                buffers.end_round(&storage);
            }
        };
        // From inside the pool, a pass starts without a thread having to be woken.
        if uses_threads {
            rayon::scope(|_| run_steps())
        } else {
            run_steps()
        }
        Ok(Execution { plan, ..Execution::default() })
    }
}

fn describe(passes: &[Pass]) -> String {
    match passes {
        [] => "buffers renamed".to_owned(),
        _ => passes.iter().map(|pass| format!("row function, {pass}")).collect::<Vec<_>>().join("; "),
    }
}
