//! The ways to run a segment.

pub(crate) mod cpu;
mod grids;
mod host;
mod reference;

pub(crate) use grids::{Grids, Loan, TimeLoop};

use crate::backend::{Failure, Rows};
use crate::device::Report;
use crate::error::Result;
use crate::memory::Buffer;
use crate::segment::Segment;
use cpu::Cpu;
use reference::Reference;
use std::any::Any;
use stencil_compiler::call::Call;

/// Memory of whichever type an engine likes. It gets that type back from [`Buffer::get`].
pub(crate) type Allocation = Box<dyn Any + Send + Sync>;

/// Holds cells and runs segments on them. Every method returns when its work is done.
pub(crate) trait Engine: Send + Sync {
    fn name(&self) -> &str;

    /// Zeros; `bytes` is a positive multiple of 128.
    fn allocate(&self, bytes: usize) -> Result<Allocation, Failure>;

    fn upload(&self, from: &[u8], to: &mut Buffer, rows: Rows) -> Result<(), Failure>;

    fn download(&self, from: &Buffer, rows: Rows, to: &mut [u8]) -> Result<(), Failure>;

    /// Copies all of a buffer to another of its size.
    fn copy(&self, from: &Buffer, to: &mut Buffer) -> Result<(), Failure>;

    /// Runs a call that has passed its checks and has at least one step. Takes the memory and the
    /// kernels that it needs before it writes to a grid.
    fn run(&self, segment: &'static Segment, call: &Call, grids: &mut Grids<'_>) -> Result<Report>;
}

/// The engine for a device's name, or the reason why there is none.
pub(crate) fn open(name: &str) -> Result<Box<dyn Engine>, String> {
    match name.split_once(':').unwrap_or((name, "")) {
        ("cpu", "") => Ok(Box::new(Cpu)),
        ("reference", "") => Ok(Box::new(Reference::Frozen)),
        ("reference", "written") => Ok(Box::new(Reference::Written)),
        (feature @ ("cuda" | "opencl"), _) => Err(format!("stencil-runtime was built without its `{feature}` feature")),
        _ => Err("the names are `cuda`, `cuda:N`, `opencl`, `opencl:N`, `cpu` and `reference`".to_owned()),
    }
}

/// The fastest engine that is present.
pub(crate) fn best() -> Box<dyn Engine> {
    Box::new(Cpu)
}
