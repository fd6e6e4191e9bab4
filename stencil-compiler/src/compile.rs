//! The passes that `cargo build` runs, in order.

use crate::transform::partition::Relocatable;
use crate::transform::{hoist, interpolate, reuse};
use crate::{check, cpu, gpu};
use stencil_ir::{Artifact, Frozen, Graph, Phase, Program};

/// Optimises a program, and generates its code for every device. With `may_partition`, the CPU also gets the functions
/// that compute a part of the grids.
pub fn compile(program: Program<Graph>, may_partition: bool) -> Program<Artifact> {
    let program = check::program("lowering", Phase::Written, program);
    let program = check::program("interpolation", Phase::Expanded, program.map(&mut interpolate::expand));
    let program = check::program("hoisting", Phase::Expanded, hoist::checks(program));
    program.map(&mut |written| {
        let frozen = reuse::freeze(&written);
        check::graph("reuse", &frozen);

        // CPU schedule -> loop IR -> Rust
        let (schedules, whole) = cpu::generate(&frozen);
        let relocatable = may_partition.then(|| Relocatable::new(&frozen)).filter(Relocatable::has_settings);
        let (partitioned, part) = relocatable.map(|graph| cpu::generate(&graph.frozen())).unzip();
        let rust = format!("[{whole}, {}]", part.as_deref().unwrap_or("&[]"));

        // GPU schedule -> kernel IR -> CUDA C and OpenCL C. Faster kernels wait until the shapes are known.
        let sources = gpu::generate::sources(&frozen, rust);
        Artifact { written, frozen, schedules, partitioned, sources }
    })
}

/// The artifact of a graph that the runtime has derived from a compiled one. It has no code for the CPU.
pub fn derive(written: Graph, frozen: Frozen) -> Artifact {
    check::graph("a pass at run time", &frozen);
    let sources = gpu::generate::sources(&frozen, String::new());
    Artifact { written, frozen, schedules: Vec::new(), partitioned: None, sources }
}
