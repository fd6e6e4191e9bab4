//! The engines, which hold cells and run compiled graphs on them.

pub(crate) mod boxes;
pub(crate) mod choice;
pub(crate) mod cpu;
pub(crate) mod engine;
pub(crate) mod executable;
#[cfg(feature = "gpu")]
pub(crate) mod gpu;
pub(crate) mod grids;
mod host;
pub(crate) mod memory;
#[cfg(feature = "gpu")]
pub(crate) mod policy;
mod reference;
mod reserve;

#[cfg(feature = "cuda")]
use crate::backend::cuda::Cuda;
#[cfg(feature = "opencl")]
use crate::backend::opencl::OpenCl;
use cpu::Cpu;
use engine::Engine;
use reference::Reference;

/// The engine for a device's name, or the reason why there is none.
pub(crate) fn open(name: &str) -> Result<Box<dyn Engine>, String> {
    let (kind, detail) = name.split_once(':').unwrap_or((name, "0"));
    match (kind, detail.parse::<usize>()) {
        ("cpu", Ok(0)) => Ok(Box::new(Cpu::default())),
        ("reference", Ok(0)) => Ok(Box::new(Reference::Frozen)),
        ("reference", _) if detail == "written" => Ok(Box::new(Reference::Written)),
        #[cfg(feature = "testing")]
        ("emulator", Ok(0)) => Ok(Box::new(gpu::Gpu::new(crate::backend::emulator::Emulator::default()))),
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

/// The fastest engine that is present and runs every program. Of several GPUs, processes take one each in `turn`.
pub(crate) fn best(turn: usize) -> Box<dyn Engine> {
    let opened = [choice::cuda_gpus, || choice::opencl_devices(true)].into_iter().find_map(|list| {
        let name = choice::in_turn(list(), turn)?;
        open(&name).inspect_err(|reason| choice::pass_over(&name, reason)).ok()
    });
    opened.unwrap_or_else(|| Box::new(Cpu::default()))
}

#[cfg(any(feature = "cuda", feature = "opencl"))]
fn on(backend: Result<impl crate::backend::Backend, crate::error::Failure>) -> Result<Box<dyn Engine>, String> {
    Ok(Box::new(gpu::Gpu::new(backend.map_err(|failure| failure.to_string())?)))
}
