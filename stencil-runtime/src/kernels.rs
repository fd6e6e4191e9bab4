//! The code that `cargo build` generated.

use crate::run::Embedded;
use std::fmt;
use stencil_ir::{Artifact, OverlapGraph};

/// What `cargo build` generated for a program, segment by segment.
#[derive(Clone, Copy)]
pub struct Kernels {
    scripts: &'static [&'static Embedded],
}

/// The operations that one cell of an endless grid takes, summed over a program's segments.
///
/// A fused multiply-add counts as two. Changes of sign, and what the host computes, count as none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operations {
    /// Before reuse: the formulas as written, with each cell on its own.
    pub written: usize,
    /// After it, with each shared value computed once. A plan may compute some again.
    pub compiled: usize,
}

/// The generated code of the program that has these scripts.
pub const fn kernels(scripts: &'static [&'static Embedded]) -> Kernels {
    Kernels { scripts }
}

impl Kernels {
    /// The baseline kernels in CUDA C.
    pub fn cuda(&self) -> String {
        self.listing(|artifact| &artifact.sources.kernels[0])
    }

    /// The baseline kernels in OpenCL C.
    pub fn opencl(&self) -> String {
        self.listing(|artifact| &artifact.sources.kernels[1])
    }

    /// The row functions that the CPU runs.
    pub fn rust(&self) -> String {
        self.listing(|artifact| &artifact.sources.rust)
    }

    /// The fewest instructions of float arithmetic that one cell of each grid statement takes: a fused multiply-add
    /// is one, and what neighbours share is counted once.
    pub fn float_instructions(&self) -> usize {
        use stencil_ir::Node;
        use stencil_ir::Op::{Add, Call, Div, Fma, Mul, Sqrt, Sub};
        let graphs = self.artifacts().map(|artifact| &artifact.frozen);
        let stages = graphs.flat_map(|graph| graph.stages.iter().map(|stage| (&graph.nodes, stage)));
        let counted = stages.flat_map(|(nodes, stage)| {
            nodes.footprint(stage.values()).into_keys().filter(move |&node| {
                matches!(nodes[node], Node::Apply(Add | Sub | Mul | Div | Fma | Sqrt | Call(_), _))
                    && nodes.ty(node).is_float()
                    && (0..stage.rank()).all(|axis| nodes.varies_along(node, axis))
            })
        });
        counted.count()
    }

    /// The operations before and after reuse.
    pub fn operations(&self) -> Operations {
        Operations {
            written: self.total(|artifact| OverlapGraph::of(&artifact.written).unshared_operations()),
            compiled: self.total(|artifact| stencil_ir::operations(&artifact.frozen)),
        }
    }

    /// The fewest [`Operations`] that the search finds if holding and exchanging a value are free.
    /// The compiled program aims at time instead. This runs the search again, so it needs the feature `kernels`.
    #[cfg(feature = "kernels")]
    pub fn fewest_operations(&self) -> usize {
        use stencil_compiler::transform::reuse::{Cost, search};
        self.total(|artifact| stencil_ir::operations(&search(&artifact.written, Cost::Count).frozen))
    }

    /// The computation overlap graph of each segment after reuse, in Graphviz's DOT language.
    pub fn overlap_graph(&self) -> String {
        self.listing(|artifact| OverlapGraph::graphviz(&artifact.frozen))
    }

    fn artifacts(&self) -> impl Iterator<Item = &'static Artifact> {
        self.scripts.iter().flat_map(|compiled| compiled.artifacts())
    }

    fn total(&self, count: impl Fn(&Artifact) -> usize) -> usize {
        self.artifacts().map(count).sum()
    }

    fn listing<T: fmt::Display>(&self, source: impl Fn(&'static Artifact) -> T) -> String {
        let titled = |(position, it): (usize, &'static Artifact)| {
            format!("// Segment {position} of `{}`\n{}\n", it.written.program, source(it))
        };
        self.artifacts().enumerate().map(titled).collect::<Vec<_>>().join("\n")
    }
}

impl fmt::Debug for Kernels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernels").field("segments", &self.artifacts().count()).finish()
    }
}
