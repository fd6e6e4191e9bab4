//! What `cargo build` makes of a script, and embeds for the runtime.

use crate::cpu::StageSchedule;
use crate::graph::{Frozen, Graph};
use crate::script::Script;
use serde::{Deserialize, Serialize};

/// A compiled graph.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Artifact {
    /// The graph as written, which the checks are made on.
    pub written: Graph,
    /// The graph that every engine computes.
    pub frozen: Frozen,
    /// How the CPU's functions are called, by stage.
    pub schedules: Vec<StageSchedule>,
    /// The same for the functions that compute a part of the grids, if those were asked for and differ.
    pub partitioned: Option<Vec<StageSchedule>>,
    /// The generated code.
    pub sources: Sources,
}

/// The code of a graph for each kind of device.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sources {
    /// The functions for the CPU, as one expression.
    pub rust: String,
    /// The baseline kernels in CUDA C, and in OpenCL C.
    pub kernels: [String; 2],
    /// What those are launched with, as bytes that only the compiler reads.
    pub signatures: Vec<u8>,
}

impl Script<Artifact> {
    /// The bytes to embed.
    // Only the macro calls it, so no other build generates the serialisers.
    #[inline]
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("a script is plain data")
    }

    /// The script that [`Script::to_bytes`] of this same version encoded.
    pub fn from_bytes(bytes: &[u8]) -> Script<Artifact> {
        postcard::from_bytes(bytes).expect("the macro and the runtime are of one version")
    }
}
