//! What a device offers to kernels.

use super::{Capabilities, LANES};
use serde::{Deserialize, Serialize};
use stencil_ir::Type;

/// The language that a device compiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Dialect {
    /// CUDA C, with shuffles and asynchronous copies.
    Cuda,
    /// CUDA C for cards below compute capability 8, which have shuffles only.
    CudaBeforeAmpere,
    /// OpenCL C 1.2, which has neither.
    OpenCl,
    /// OpenCL C that has both as inline PTX, which NVIDIA's driver takes from compute capability 8 on.
    OpenClPtx,
}

impl Dialect {
    /// Whether lanes hand each other values without shared memory.
    pub(crate) fn has_shuffles(self) -> bool {
        matches!(self, Dialect::Cuda | Dialect::CudaBeforeAmpere | Dialect::OpenClPtx)
    }

    /// Whether a copy to shared memory goes on while its thread computes.
    pub(crate) fn has_asynchronous_copies(self) -> bool {
        matches!(self, Dialect::Cuda | Dialect::OpenClPtx)
    }

    /// Whether it has instructions for the sums and products of `f32`s that flush as the language does.
    pub(crate) fn has_flushing_instructions(self) -> bool {
        matches!(self, Dialect::Cuda | Dialect::CudaBeforeAmpere | Dialect::OpenClPtx)
    }

    /// Whether a block can be sure to see what another of its launch has written, and has atomics on `i64`s.
    pub(crate) fn has_fences(self) -> bool {
        matches!(self, Dialect::Cuda | Dialect::CudaBeforeAmpere | Dialect::OpenClPtx)
    }

    /// Whether it has estimates of a known accuracy.
    pub(crate) fn has_estimates(self) -> bool {
        matches!(self, Dialect::Cuda | Dialect::CudaBeforeAmpere | Dialect::OpenClPtx)
    }
}

/// What kernels are generated for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// Their language.
    pub dialect: Dialect,
    /// The most bytes of a kernel's parameters.
    pub parameter_bytes: usize,
    /// What they may rely on of IEEE arithmetic.
    pub capabilities: Capabilities,
}

impl Target {
    /// A device that takes any number of buffers, and has all of IEEE arithmetic.
    pub(crate) fn unbounded(dialect: Dialect) -> Target {
        Target { dialect, parameter_bytes: usize::MAX, capabilities: Capabilities::ALL }
    }

    /// Whether quotients and roots of `ty` are best made from estimates. A device's own are such if it rounds them
    /// wrongly.
    pub(super) fn has_estimates(self, ty: Type) -> bool {
        self.dialect.has_estimates() || ty == Type::F32 && !self.capabilities.rounds_division
    }

    /// How many parameters a kernel may have. None takes more than 8 bytes.
    pub fn max_parameters(self) -> usize {
        self.parameter_bytes / size_of::<u64>()
    }

    /// The same, less one table for each type that numbers are passed as.
    pub(crate) fn max_buffers(self) -> usize {
        self.max_parameters().saturating_sub(4)
    }

    /// The parameters past which numbers go to tables. Few enough for the usual devices, so that they share their code.
    pub(super) fn max_direct_parameters(self) -> usize {
        self.max_buffers().min(match self.dialect {
            Dialect::Cuda | Dialect::CudaBeforeAmpere => 500,
            Dialect::OpenCl | Dialect::OpenClPtx => 120,
        })
    }
}

/// The resources of one multiprocessor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "testing", derive(serde::Serialize, serde::Deserialize))]
pub struct Processor {
    /// Registers of 32 bits.
    pub registers: u32,
    /// The most threads that are resident at once.
    pub threads: u32,
    /// The shared memory of all resident blocks together.
    pub shared_bytes: usize,
}

impl Processor {
    /// The most registers that a thread can have.
    pub(crate) const MAX_REGISTERS: u32 = 255;

    /// The registers of each thread when `threads` of them are resident.
    pub fn register_limit(self, threads: u32) -> u32 {
        // Each of four schedulers has a quarter of the registers, for its own warps.
        (self.registers / threads.next_multiple_of(4 * LANES) / 8 * 8).min(Processor::MAX_REGISTERS)
    }

    /// For a device that tells only what one block may have: the 65,536 registers and 2,048 threads that are usual in
    /// GPUs, and no more shared memory than that block's.
    pub fn assumed(block_shared_bytes: usize) -> Processor {
        Processor { registers: 65_536, threads: 2048, shared_bytes: block_shared_bytes }
    }
}

/// The properties of a device that plans depend on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "testing", derive(serde::Serialize, serde::Deserialize))]
pub struct Limits {
    /// The language of its kernels.
    pub dialect: Dialect,
    /// Whether it is a GPU, and so gains from kernels that are shaped for one.
    pub is_gpu: bool,
    /// Multiprocessors, or compute units.
    pub processors: u32,
    /// The most threads in a block.
    pub max_block_size: u32,
    /// The most shared memory that a block can have.
    pub shared_bytes: usize,
    /// The most bytes of a kernel's parameters. The model does not ask, so timings are kept without it.
    #[cfg_attr(feature = "testing", serde(skip))]
    pub parameter_bytes: usize,
    /// What the blocks on one multiprocessor share.
    pub processor: Processor,
    /// What it has of IEEE arithmetic. Timings are kept without this too.
    #[cfg_attr(feature = "testing", serde(skip))]
    pub capabilities: Capabilities,
}

impl Limits {
    /// What its kernels are generated for.
    pub fn target(&self) -> Target {
        Target { dialect: self.dialect, parameter_bytes: self.parameter_bytes, capabilities: self.capabilities }
    }
}
