//! The ways to run a segment.

#[cfg(feature = "kernels")]
mod boxes;
pub(crate) mod cpu;
#[cfg(feature = "kernels")]
mod gpu;
mod grids;
mod host;
mod reference;

#[cfg(feature = "kernels")]
pub(crate) use boxes::{BoxCopy, Place};
#[cfg(feature = "kernels")]
pub(crate) use gpu::Gpu;
pub(crate) use grids::{Grids, Loan, TimeLoop};

#[cfg(feature = "cuda")]
use crate::backend::cuda::Cuda;
#[cfg(feature = "kernels")]
use crate::backend::emulator::Emulator;
#[cfg(feature = "mpi")]
use crate::backend::ferry::{self, Ferry};
#[cfg(feature = "opencl")]
use crate::backend::opencl::OpenCl;
use crate::backend::{Failure, Rows};
use crate::error::Result;
use crate::memory::Buffer;
use crate::report::Execution;
use crate::segment::Segment;
use cpu::Cpu;
use reference::Reference;
use std::any::Any;
use std::time::Duration;
use stencil_compiler::call::{Call, Layout};
use stencil_compiler::kernel::{Dialect, Limits};
use stencil_compiler::number::Type;
#[cfg(feature = "kernels")]
use stencil_compiler::plan::Plan;
use stencil_compiler::sweep::Steering;

/// Memory of whichever type an engine likes. It gets that type back from [`Buffer::get`].
pub(crate) type Allocation = Box<dyn Any + Send + Sync>;

/// How an engine that runs kernels chooses its plans.
#[derive(Clone, Debug, Default)]
pub(crate) enum Policy {
    #[default]
    Model,
    /// The model's best with the fewest spare buffers.
    Lean,
    /// The fastest that the tuner finds in this time.
    Tuned(Duration),
    /// The model's choice, after plans of the program with this name have been timed.
    Survey(String, Survey),
    #[cfg(feature = "kernels")]
    Forced(Plan),
}

/// Which plans of a program a benchmark times. No plan is written to the kernel cache, or taken from it.
#[derive(Clone, Copy, Debug)]
pub enum Survey {
    /// All that the model ranks.
    All,
    /// Some from all over the range that the tuner considers, and then those that it tries.
    Promising {
        /// How many of the former.
        plans: usize,
        /// The tuner's time.
        budget: Duration,
    },
}

/// Holds cells and runs segments on them. Every method but `copy_box` returns when its work is done.
pub(crate) trait Engine: Send + Sync {
    fn name(&self) -> &str;

    /// That of its grids with this shape, or `None` if their size overflows.
    fn layout(&self, ty: Type, shape: &[usize]) -> Option<Layout> {
        Layout::new(ty, shape)
    }

    /// Zeros; `bytes` is a positive multiple of 128.
    fn allocate(&self, bytes: usize) -> Result<Allocation, Failure>;

    fn upload(&self, from: &[u8], to: &mut Buffer, rows: Rows) -> Result<(), Failure>;

    fn download(&self, from: &Buffer, rows: Rows, to: &mut [u8]) -> Result<(), Failure>;

    /// Copies all of a buffer to another of its size.
    fn copy(&self, from: &Buffer, to: &mut Buffer) -> Result<(), Failure>;

    /// Queues the copy of a box. Later work waits for it.
    #[cfg(feature = "mpi")]
    fn copy_box(&self, from: &Buffer, to: &mut Buffer, copy: &BoxCopy<'_>) -> Result<(), Failure>;

    /// A ferry that holds so many bytes on the host.
    #[cfg(feature = "mpi")]
    fn ferry(&self, bytes: usize) -> Result<Box<dyn Ferry>, Failure> {
        ferry::plain(bytes)
    }

    /// Waits for the copies of boxes.
    #[cfg(feature = "mpi")]
    fn finish(&self) -> Result<(), Failure> {
        Ok(())
    }

    /// What its kernels may use, if it runs any.
    fn limits(&self) -> Option<&Limits> {
        None
    }

    /// Sets how plans are chosen, if the engine runs kernels.
    fn set_policy(&self, _policy: Policy) {}

    /// Makes every sweep follow `steering`, if the engine cuts them into tiles.
    fn steer_sweeps(&self, _steering: Steering) {}

    /// Tells it of a set of points with `rank` coordinates each, which it may need on the host to spread them.
    fn keep_points(&self, _serial: i64, _coordinates: Vec<f64>, _rank: usize) {}

    /// Frees what it has kept for a set of points.
    fn forget_points(&self, _serial: i64) {}

    /// Runs a call that has passed its checks and has at least one step. Takes the memory and the
    /// kernels that it needs before it writes to a grid.
    fn run(&self, segment: &'static Segment, call: &Call, grids: &mut Grids<'_>) -> Result<Execution>;
}

/// The engine for a device's name, or the reason why there is none.
pub(crate) fn open(name: &str) -> Result<Box<dyn Engine>, String> {
    let (kind, detail) = name.split_once(':').unwrap_or((name, "0"));
    match (kind, detail.parse::<usize>()) {
        ("cpu", Ok(0)) => Ok(Box::new(Cpu::default())),
        ("reference", Ok(0)) => Ok(Box::new(Reference::Frozen)),
        ("reference", _) if detail == "written" => Ok(Box::new(Reference::Written)),
        #[cfg(feature = "kernels")]
        ("emulator", Ok(0)) => Ok(Box::new(Gpu::new(Emulator::new(Dialect::Cuda)))),
        #[cfg(feature = "cuda")]
        ("cuda", Ok(ordinal)) => on(Cuda::open(ordinal)),
        #[cfg(feature = "opencl")]
        ("opencl", Ok(ordinal)) => on(OpenCl::open(ordinal)),
        #[cfg(feature = "opencl")]
        ("opencl", _) if detail == "portable" => on(OpenCl::open(0).map(OpenCl::portable)),
        #[cfg(not(feature = "cuda"))]
        ("cuda", Ok(_)) => Err("stencil-runtime was built without its `cuda` feature".to_owned()),
        #[cfg(not(feature = "opencl"))]
        ("opencl", _) => Err("stencil-runtime was built without its `opencl` feature".to_owned()),
        _ => Err("the names are `cuda`, `cuda:N`, `opencl`, `opencl:N`, `cpu` and `reference`".to_owned()),
    }
}

/// The fastest engine that is present.
pub(crate) fn best() -> Box<dyn Engine> {
    #[cfg(feature = "cuda")]
    if let Ok(engine) = on(Cuda::open(0)) {
        return engine;
    }
    #[cfg(feature = "opencl")]
    if let Ok(engine) = on(OpenCl::open_gpu()) {
        return engine;
    }
    Box::new(Cpu::default())
}

#[cfg(any(feature = "cuda", feature = "opencl"))]
fn on(backend: Result<impl crate::backend::Backend, Failure>) -> Result<Box<dyn Engine>, String> {
    Ok(Box::new(Gpu::new(backend.map_err(|failure| failure.to_string())?)))
}
