//! The intermediate representation of `stencil!`, and the analyses of it that every engine needs.
//!
//! The compiler makes and transforms what is defined here, and the runtime runs it. It has no stable interface.

#![forbid(unsafe_code)]

mod artifact;
mod boundary;
mod bounds;
mod call;
mod cells;
mod check;
pub mod cpu;
mod formula;
mod graph;
mod number;
mod overlap;

pub mod script;
mod storage;
mod surround;
pub mod sweep;
mod validate;

pub use artifact::{Artifact, Sources};
pub use boundary::{Folded, Rule, fold};
pub use bounds::{Access, Affine, Distance, Footprint, Indices, served, under_rules};
pub use call::{Call, Inputs, Layout, Uniforms};
pub use cells::{Boxes, Cells, Point};
pub use check::{Checks, Mistake, Violation, verdict};
pub use formula::Formula;
pub use graph::{
    Addition, Assurance, Cause, Element, Face, Fault, Forall, Frozen, Gather, Graph, GridId, GridInfo, Interpolation,
    Layer, MAX_FAULTS, MAX_RANK, NO_FAULT, Node, NodeId, Nodes, Obstacle, Offset, Reach, Read, Reduction, Renaming,
    Requirement, RulesDiffer, SAME_AXES, Scatter, Scratch, Site, Span, Stage, StageKind, Subscript, Sweep, Swept,
    Target, Update, Version, Write,
};
pub use number::{
    Accumulator, Arithmetic, Definition, Function, Immediate, Interval, Library, Numbers, Op, Reducer, Routine,
    Subnormals, Type, Value, divisor, estimate, exact, flush, substitute, sum,
};
pub use overlap::{OverlapGraph, operations};
pub use storage::{BufferUse, Overwritten, Storage, transient_results};
pub use surround::{Side, limits, sides};
pub use validate::{Invalid, Phase};
