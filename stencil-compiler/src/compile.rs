//! The passes that `cargo build` runs, in order.

use crate::transform::chain::Rounded;
use crate::transform::partition::Relocatable;
use crate::transform::{fuse, hoist, interpolate, invariants, locals, resident, reuse};
use crate::{check, cpu, gpu};
use stencil_ir::script::Script;
use stencil_ir::{Artifact, Frozen, Graph, Phase};

/// Optimises a script, and generates its code for every device. With `may_partition`, the CPU also gets the functions
/// that compute a part of the grids.
pub fn compile(script: Script<Graph>, may_partition: bool) -> Script<Artifact> {
    let script = check::script("lowering", Phase::Written, script);
    let script = check::script("interpolation", Phase::Expanded, script.map(|it| it.map(interpolate::expand)));
    let script = check::script("hoisting", Phase::Expanded, hoist::checks(script));
    // Each segment is rounded on its own, so a program has the same bits whether or not it is inlined.
    let script = script.map(|it| it.map(|written| Rounded { frozen: reuse::freeze(&written), written }));
    let script = check::script("reuse", Phase::Frozen, script);
    let script = check::script("fusing", Phase::Frozen, fuse::segments(script, may_partition));
    let script = check::script("sparing stores", Phase::Frozen, locals::unstored(script));
    invariants::hoisted(script).map(|segment| segment.map(|graph| generate(graph, may_partition)))
}

fn generate(Rounded { written, frozen }: Rounded, may_partition: bool) -> Artifact {
    // CPU schedule -> loop IR -> Rust
    let (schedules, whole) = cpu::generate(&frozen);
    let relocatable = may_partition.then(|| Relocatable::new(&frozen)).filter(Relocatable::has_settings);
    let (partitioned, part) = relocatable.map(|graph| cpu::generate(&graph.frozen())).unzip();
    let rust = format!("[{whole}, {}]", part.as_deref().unwrap_or("&[]"));
    // GPU schedule -> kernel IR -> CUDA C and OpenCL C. Faster kernels wait until the shapes are known.
    let sources = gpu::generate::sources(&frozen, rust);
    Artifact { written, frozen, schedules, partitioned, sources }
}

/// The artifact of a graph that the runtime has derived from a compiled one. It has no code for the CPU.
pub fn derive(written: Graph, frozen: Frozen) -> Artifact {
    check::graph("a pass at run time", &frozen);
    let sources = gpu::generate::sources(&frozen, String::new());
    Artifact { written, frozen, schedules: Vec::new(), partitioned: None, sources }
}

/// The script that keeps the totals of a compiled one on a GPU, if that uses any.
pub fn on_device(mut script: Script<Artifact>) -> Option<Script<Artifact>> {
    if !resident::uses_totals(&script) {
        return None;
    }
    script.hoisted.clear();
    let rounded = |Artifact { written, frozen, .. }| Rounded { written, frozen };
    let script = resident::scalars(script.map(|segment| segment.map(rounded)));
    let script = invariants::hoisted(check::script("moving scalars", Phase::Frozen, script));
    Some(script.map(|segment| segment.map(|Rounded { written, frozen }| derive(written, frozen))))
}
